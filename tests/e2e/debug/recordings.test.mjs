// `gangway save`, `replay` and `run --save`.
import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { ofType, parseLines, startAgentBox } from '../../fixtures/agents.mjs';
import {
  CLAUDE_QUIET, FAKE_KEY, command, envFlags, environment, paths, run, scratch, startBridge, startModel, waitFor,
} from '../../fixtures/harness.mjs';
import { Relay } from '../../fixtures/relay.mjs';

const SAMPLE = join(paths.root, 'tests/fixtures/samples/recording-1.gwr');
const stars = (text) => '*'.repeat(Buffer.byteLength(text));
const read = (gangway, name) => fs.readFileSync(join(gangway.cwd, name), 'latin1');

function refused({ code, stderr }, pattern) {
  assert.match(stderr, pattern);
  assert.equal(code, 125);
}

describe('the sample of version 1, which every release must read', { concurrency: 2 }, () => {
  test('its jobs, its gap, its session and its diagnoses', async (t) => {
    const gangway = command(t);
    const build = await gangway.ok('replay', SAMPLE, 'build', { encoding: 'latin1' });
    assert.equal(build.stdout, 'key: ************** \xe2\x82\xac \x1b[1m\xff\n');
    assert.equal(build.stderr, 'oops\ngangway: job build exited with code 3\n');

    const chatty = parseLines((await gangway.ok('replay', SAMPLE, 'chatty', '--json')).stdout);
    assert.deepEqual(chatty, [
      { type: 'gap', offset: 0, next: 370673, job: 'chatty' },
      { type: 'stdout', offset: 370673, next: 370701, time_us: 1798180069523945, data: 'the end\n', job: 'chatty' },
    ]);

    const events = parseLines((await gangway.ok('replay', SAMPLE, 'claude', '--json')).stdout);
    const turn = ['ready', 'turn_start', 'text', 'tool_call', 'tool_result', 'text', 'tool_call', 'tool_result', 'turn_end', 'exit'];
    assert.deepEqual(events.map(({ type }) => type).filter((type) => type !== 'files'), [...turn, ...turn]);
    assert.deepEqual(ofType(events, 'turn_end').map((end) => [end.job, end.turn, end.text]),
      [['claude.1', 1, 'finish'], ['claude.2', 2, 'finish']]);
    assert.match((await gangway.ok('replay', SAMPLE, 'claude.1', '--raw')).stdout, /^\{"type":"control_response"/);

    assert.match((await gangway.ok('why', SAMPLE)).stdout, /^Job asks is blocked reading stdin[^]*8625 +asleep +stdin/);
    refused(await gangway('replay', SAMPLE, 'nope'), /no job or session named nope/);
  });

  test('is not reported as shown when there is no room for it', async (t) => {
    for (const flag of ['--json', '']) {
      refused(await run('sh', ['-c', `'${paths.gangway}' why '${SAMPLE}' ${flag} >/dev/full`], { env: environment(t) }), /No space/);
    }
  });

  test('is paced as it ran, at any speed', async (t) => {
    const gangway = command(t);
    const timed = async (...flags) => {
      const began = performance.now();
      await gangway.ok('replay', SAMPLE, 'build', flags, { timeout: 60_000 });
      return performance.now() - began;
    };
    assert.ok((await timed('--speed', '0.5')) >= 790); // the job slept for 0.4 s
    await timed('--speed', '0.000001', '--max-pause', '10ms');
    refused(await gangway('replay', SAMPLE, '--speed', '-1'), /--speed takes a number above 0/);
  });

  test('cannot drive a terminal, and keeps a split character whole there', async (t) => {
    const line = `'${paths.gangway}' replay '${SAMPLE}' build`;
    const { stdout } = await run('script', ['-qec', line, '/dev/null'], { env: environment(t) });
    assert.match(stdout, /key: \*{14} € \?\[1m\?\r\n/);
  });

  test('torn, it shows all that is sound and says so; other files are refused', async (t) => {
    const gangway = command(t);
    const bytes = fs.readFileSync(SAMPLE);
    const replay = (content) => {
      fs.writeFileSync(join(gangway.cwd, 'file'), content);
      return gangway('replay', 'file');
    };
    const torn = await replay(bytes.subarray(0, bytes.indexOf('the end\n') + 3));
    assert.deepEqual([torn.code, /^key: /.test(torn.stdout), torn.stdout.includes('the')], [1, true, false]);
    assert.match(torn.stderr, /the recording is cut short at byte \d+/);

    refused(await replay(Buffer.concat([bytes.subarray(0, 11), Buffer.of(2), bytes.subarray(12)])), /version 2, which needs a later/);
    refused(await replay('a text that is long enough for a header'), /file is not a recording/);
    await run('mkfifo', [join(gangway.cwd, 'fifo')]);
    for (const path of ['fifo', '.', '/dev/zero']) refused(await gangway('replay', path), /is not a recording/);
    refused(await gangway('replay', 'absent'), /cannot read absent/);
  });
});

describe('saving', { concurrency: 3 }, () => {
  test('a job replays as its logs, and is left as it was', async (t) => {
    const { gangway, url } = await startBridge(t);
    await gangway.ok('exec', url, '--detach', '--id', 'j', '-c', 'head -c 3000000 /dev/urandom; echo no >&2; exit 4');
    await gangway('wait', url, 'j');
    const before = await gangway.ok('jobs', url, '--json');
    await gangway.ok('save', url, 'j', 'j.gwr');
    assert.equal((await gangway.ok('jobs', url, '--json')).stdout, before.stdout);
    assert.equal(fs.statSync(join(gangway.cwd, 'j.gwr')).mode & 0o777, 0o600);

    const live = parseLines((await gangway.ok('logs', url, 'j', '--json')).stdout);
    const again = parseLines((await gangway.ok('replay', 'j.gwr', '--json')).stdout);
    assert.deepEqual(again, live.map((record) => ({ ...record, job: 'j' })));

    refused(await gangway('save', url, 'nope', 'j.gwr'), /no job or session named nope/);
    refused(await gangway('save', url, '-'), /a recording cannot go to stdout/);
    refused(await gangway('save', url, 'j', '.'), /cannot write \.: it is a directory, not a regular file/);
    refused(await gangway('save', url, 'j', 'no/such/folder'), /cannot write no\/such\/folder/);
    assert.deepEqual(fs.readdirSync(gangway.cwd), ['j.gwr']);
    await gangway.ok('replay', 'j.gwr');
  });

  test('masks every secret that the process knows, and nothing else', async (t) => {
    const { gangway, token, named } = await startBridge(t);
    const box = await named();
    const env = {
      GANGWAY_TOKEN: undefined, PGPASSWORD: 'pg-password', DB: 'postgres://me:in-the-url@db/x', CUSTOMER: 'named-by-flag',
      MAX_TOKENS: 'not-a-secret', SSH_AUTH_SOCK: '/dev/null',
    };
    fs.writeFileSync(join(gangway.cwd, '.env'), 'NPM_TOKEN=from-the-file\nNODE_ENV=production\n');
    const secrets = [token, FAKE_KEY, 'pg-password', 'in-the-url', 'named-by-flag', 'from-the-file'];
    const plain = 'not-a-secret /dev/null production';
    await gangway.ok('exec', box, '--detach', '--id', 'j', '-c',
      `echo ${secrets.join(' ')} ${plain}; printf fake-mo; sleep 0.2; echo between >&2; echo del-key; sleep 600`);
    await waitFor(async () => (await gangway.ok('logs', box, 'j')).stdout.endsWith(`\n${FAKE_KEY}\n`));

    await gangway.ok('save', box, 'j.gwr', '--env-file', '.env', '--mask', 'CUSTOMER', { env });
    const { stdout } = await gangway.ok('replay', 'j.gwr');
    assert.equal(stdout, `${secrets.map(stars).join(' ')} ${plain}\n${stars(FAKE_KEY)}\n`);
    for (const secret of secrets) assert.ok(!read(gangway, 'j.gwr').includes(secret), secret);
    refused(await gangway('save', box, 'j.gwr', '--mask', 'UNSET'), /--mask takes a variable that is set/);
    refused(await gangway('save', box, 'j.gwr', '--mask', 'PIN=1234'), /PIN is too short to mask/);
  });

  test('when the link is lost, the old file stays and so does what came', async (t) => {
    const { gangway, url, port } = await startBridge(t);
    await gangway.ok('exec', url, '--detach', '--id', 'j', '--', 'seq', '3000000');
    await gangway.ok('wait', url, 'j');
    fs.writeFileSync(join(gangway.cwd, 'j.gwr'), 'old');
    const relay = await Relay.start(port, { bytesPerSecond: 500_000 });
    t.after(() => relay.kill());
    const saving = gangway.start('save', relay.url, 'j.gwr', '--give-up', '1s');
    await waitFor(() => relay.bytes.down > 4e5);
    await relay.kill();
    const saved = await saving.done;
    const part = fs.readdirSync(gangway.cwd).find((name) => name.startsWith('j.gwr.part-'));
    refused(saved, new RegExp(`the part that was saved is in .*${part}`));
    assert.equal(read(gangway, 'j.gwr'), 'old');
    const { code, stdout } = await gangway('replay', part);
    assert.deepEqual([code, stdout.slice(0, 6)], [1, '1\n2\n3\n']);
  });

  for (const kind of ['claude', 'codex']) {
    test(`a session of ${kind} replays as its logs, less a secret that its deltas split`, async (t) => {
      const box = await startAgentBox(t, kind);
      const { gangway, url } = box;
      const secret = 'Zq"9\\x/0123456789-é-abcdefghijklmnopqrstuvwxyz-END';
      assert.equal((await box.agent('--approve', 'all', 'fizzbuzz')).code, 0);
      await gangway.ok('kill', url, kind);
      assert.equal((await box.agent(`it is ${secret}, mind you`)).code, 0);
      await gangway.ok('kill', url, kind);
      await gangway.ok('exec', url, '--record', '--', 'echo', 'another job');
      const logs = async (...flags) => (await gangway.ok('logs', url, kind, flags)).stdout;
      const [view, json] = [await logs(), await logs('--json')];
      await gangway.ok('save', url, kind, 'open.gwr');
      await gangway.ok('save', url, kind, 'masked.gwr', { env: { MY_SECRET: secret } });
      await box.program.stop();

      assert.equal((await gangway.ok('replay', 'open.gwr')).stdout, view);
      assert.equal((await gangway.ok('replay', 'open.gwr', '--json')).stdout, json);
      const deltas = (text) => ofType(parseLines(text), 'text').filter(({ turn }) => turn === 2).map((event) => event.text);
      assert.ok(deltas(json).join('').includes(secret) && !deltas(json).some((text) => text.includes(secret)));

      const masked = (await gangway.ok('replay', 'masked.gwr', '--json')).stdout;
      assert.match(deltas(masked).join(''), /^You said: it is \*+, mind you$/);
      const shape = (text) => parseLines(text).map(({ type, offset }) => [type, offset]);
      assert.deepEqual(shape(masked), shape(json));
      assert.doesNotMatch(read(gangway, 'masked.gwr'), /Zq\\|x\/0123|jklmnop|z-END/);
    });
  }
});

describe('run --save', { concurrency: 2 }, () => {
  async function task(t) {
    const model = await startModel(t);
    const gangway = command(t, environment(t, { ANTHROPIC_BASE_URL: model.url }));
    const dir = scratch(t);
    const flags = [
      ['--provider', 'local', '--dir', dir, '--approve', 'all', '--agent-bin', paths.claude, '--save', 'run.gwr'],
      envFlags({ ...CLAUDE_QUIET, CLAUDE_CODE_TMPDIR: model.claudeEnv.CLAUDE_CODE_TMPDIR }),
    ];
    const isDestroyed = async () => !(await gangway.ok('ls', '--json')).stdout.includes('"name"');
    return { gangway, dir, flags, isDestroyed };
  }

  test('after a failed check, with the secrets that the run was given masked', async (t) => {
    const { gangway, flags, isDestroyed } = await task(t);
    const { code, stdout } = await gangway('run', flags, '--env', 'MY_TOKEN=given-to-the-run',
      '--check', 'echo 2 tests failed; exit 1', 'run: echo $ANTHROPIC_API_KEY $MY_TOKEN');
    assert.deepEqual([code, stdout.includes(`${FAKE_KEY} given-to-the-run`), await isDestroyed()], [2, true, true]);
    assert.match((await gangway.ok('replay', 'run.gwr')).stdout, /The tool said:\n\*{14} \*{16}\n[^]*2 tests failed/);
    assert.doesNotMatch(read(gangway, 'run.gwr'), /fake-model-key|given-to-the-run/);
  });

  test('after an interrupt', async (t) => {
    const { gangway, dir, flags, isDestroyed } = await task(t);
    const running = gangway.start('run', flags, 'run: touch started; sleep 600');
    await waitFor(() => fs.existsSync(join(dir, 'started')), { timeout: 60_000 });
    running.kill('SIGINT');
    const { code, signal } = await running.done;
    assert.deepEqual([code === 130 || signal === 'SIGINT', await isDestroyed()], [true, true]);
    assert.match((await gangway.ok('replay', 'run.gwr')).stdout, /\* Bash: touch started; sleep 600\n[^]*interrupted/);
  });

  test('that fails keeps the sandbox, from which the run can still be saved', async (t) => {
    const { flags } = await startAgentBox(t, 'fake');
    const [gangway, folder] = [command(t), scratch(t)];
    const result = await gangway('run', '--provider', 'local', '--dir', scratch(t), flags,
      '--save', join(folder, 'run.gwr'), '--check', `rmdir '${folder}'`, 'steps');
    refused(result, /cannot write .*run\.gwr[^]*is kept/);
    const [, name] = result.stderr.match(/`gangway save (\S+) FILE` writes it/);
    await gangway.ok('save', name, 'late.gwr');
    await gangway.ok('destroy', name);
    assert.match((await gangway.ok('replay', 'late.gwr', 'claude')).stdout, /^> steps\n[^]*finish/);
  });

  test('what could never be saved is refused before there is a sandbox', async (t) => {
    const gangway = command(t);
    refused(await gangway('run', '--save', 'no/such/run.gwr', 'hi'), /give --save a file in a folder that exists/);
    refused(await gangway('run', '--save', 'run.gwr', '--detach', 'hi'), /leave out --save/);
  });
});
