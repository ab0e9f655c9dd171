// A wrapper as a process: its stdio, signals, arguments and environment. The CLI is mostly a script.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import * as fs from 'node:fs';
import { connect } from 'node:net';
import { dirname, join } from 'node:path';
import { test } from 'node:test';
import { parseLines } from '../../fixtures/agents.mjs';
import { FAKE_KEY, fileScope, paths, run, scratch, start, waitFor } from '../../fixtures/harness.mjs';
import { seededOffsets } from '../../fixtures/relay.mjs';
import { pinned, scripted, startWrapBox } from '../../fixtures/wrappers.mjs';

const box = await startWrapBox(fileScope());
const { env, gangway, relay } = box;
const STREAM = ['--input-format', 'stream-json', '--output-format=stream-json'];
const why = async () => JSON.parse((await gangway.ok('why', box.url, '--json')).stdout);

function plant(dir, files) {
  for (const [name, text] of Object.entries(files)) {
    fs.mkdirSync(dirname(join(dir, name)), { recursive: true });
    fs.writeFileSync(join(dir, name), text);
  }
  return dir;
}

test('a shell script gets the answer of the real CLI, and nothing else', async () => {
  const wrapper = await box.wrap('claude', pinned('claude'));
  const { code, stdout, stderr } = await run(wrapper, ['-p'], { env, input: 'good morning' });
  assert.deepEqual([code, stderr], [0, '']);
  assert.match(stdout, /^[^{\n]*good morning\n$/);
  assert.equal((await why()).cause, 'exited');
});

test('the version needs neither the sandbox nor a key', async (t) => {
  const wrapper = await box.wrap('claude', scripted(t, 'exit 9'));
  assert.doesNotMatch((await gangway.ok('jobs', 'box', '--json')).stdout, /--version/);
  const before = relay.connections;
  for (const flag of ['-v', '--version']) assert.equal((await run(wrapper, [flag])).stdout, "1.0 (it's a script)\n");
  assert.equal(relay.connections, before);
});

test('every byte passes both ways over a link that is cut, and no report of ours', async (t) => {
  const wrapper = await box.wrap('claude', scripted(t, 'cat; echo bye >&2; exit 7'));
  const lines = ['{"type":"user"}', '{"subtype":"init"}', '{"gangway', '{"gangway_cues":1}', '', '\r',
    `{"type":"result","result":"${'x'.repeat(5_000_000)}"}`, '{"gang'];
  const cases = [[STREAM, Buffer.from(lines.join('\n'))],
    [['-p'], Buffer.concat([Buffer.from('{"gangway_cue":"end"}\n'), randomBytes(1_000_000)])]];
  for (const [args, input] of cases) {
    const before = relay.cuts;
    for (const way of ['up', 'down']) relay.cutAt(way, seededOffsets(3, 2, relay.bytes[way] + 900_000, relay.bytes[way] + 9000));
    const { code, stdout, stderr } = await run(wrapper, args, { env, input, encoding: 'buffer' });
    assert.deepEqual([code, String(stderr), relay.cuts - before], [7, 'bye\n', 4]);
    assert.ok(stdout.equals(input));
  }
});

test('signals reach the CLI, and the wrapper dies of what the CLI dies of', async (t) => {
  const wrapper = await box.wrap('codex', scripted(t, 'trap "echo INT" INT; echo up; while :; do read -r _; done'));
  const program = start(t, wrapper, ['exec'], { env });
  await program.waitForOutput('up\n');
  for (const heard of ['up\nINT\n', 'up\nINT\nINT\n']) {
    program.kill('SIGINT');
    await program.waitForOutput(heard);
  }
  program.kill('SIGTERM');
  const { code, signal, stderr } = await program.done;
  assert.deepEqual([code, signal, stderr], [null, 'SIGTERM', '']);
});

test('a CLI whose output nobody reads any more is ended', async (t) => {
  const wrapper = await box.wrap('claude', scripted(t, 'exec yes unread'));
  const { stdout } = await run('bash', ['-c', '"$0" -p | head -1; echo "${PIPESTATUS[0]}"', wrapper], { env });
  assert.equal(stdout, 'unread\n141\n');
  assert.deepEqual(box.running(/yes unread/), []);
});

test('a caller that stops reading and signals the CLI sees it end', async (t) => {
  const program = start(t, await box.wrap('codex', scripted(t, 'head -c 3000000 /dev/zero; exec sleep 983')), ['exec'], { env });
  program.child.stdout.pause();
  await waitFor(() => box.running(/sleep 983/).length);
  program.kill();
  await waitFor(() => program.child.signalCode === 'SIGTERM');
  program.child.stdout.resume();
});

test('a wrapper that is killed, with all its group, leaves no CLI, port or file', async (t) => {
  const own = await startWrapBox(t);
  const wrapper = await own.wrap('claude', scripted(t, 'echo "$ANTHROPIC_BASE_URL $2 up"; exec sleep 981'), '--key-on-host');
  const cwd = plant(scratch(t), { settings: '{}' });
  const program = start(t, wrapper, ['--settings', 'settings', '-p'], { env: own.env, cwd, detached: true });
  const [, port, copy] = await program.waitForOutput(/:(\d+) (.*) up/);
  assert.ok(fs.existsSync(copy));
  process.kill(-program.pid, 'SIGKILL');
  await program.done;
  await waitFor(() => !fs.existsSync(copy));
  assert.deepEqual(own.running(/sleep 981/), []);
  await assert.rejects(once(connect(port, '127.0.0.1').unref(), 'connect'), { code: 'ECONNREFUSED' });
});

test('the sandbox stops a CLI whose wrapper stays out of reach, and no other', async (t) => {
  const own = await startWrapBox(t);
  const wrapper = await own.wrap('claude', scripted(t, 'sleep 1.5; echo up; exec sleep 982'), '--give-up', '1s');
  const program = start(t, wrapper, ['-p'], { env: own.env });
  await program.waitForOutput('up');
  await own.relay.kill();
  assert.equal((await program.done).code, 125);
  await waitFor(async () => /out of reach/.test((await own.gangway.ok('why', own.url)).stdout));
  assert.deepEqual(own.running(/sleep 982/), []);
});

test('only the stated variables go along, and the key only unless it stays on the host', async (t) => {
  const own = await startWrapBox(t);
  const mine = { ...own.env, CLAUDE_CODE_ENTRYPOINT: 'sdk-ts', ANTHROPIC_MODEL: 'm', ASKED: 'yes', PRIVATE: 'no',
    CLAUDE_CONFIG_DIR: '/mine', CLAUDE_CODE_OAUTH_TOKEN: 'other' };
  const seen = async (...flags) => {
    const { stdout } = await run(await own.wrap('claude', scripted(t, 'env'), flags, { env: { ASKED: '' } }), ['-p'], { env: mine });
    return Object.fromEntries(stdout.split('\n').map((line) => line.split('=')));
  };
  const passed = await seen('--env', 'ASKED');
  assert.deepEqual(
    ['CLAUDE_CODE_ENTRYPOINT', 'ANTHROPIC_MODEL', 'ASKED', 'ANTHROPIC_API_KEY', 'HOME'].map((name) => passed[name]),
    ['sdk-ts', 'm', 'yes', FAKE_KEY, own.home]);
  assert.deepEqual(['PRIVATE', 'CLAUDE_CONFIG_DIR', 'CLAUDE_CODE_OAUTH_TOKEN', 'OPENAI_API_KEY'].filter((name) => name in passed), []);
  const file = join(plant(scratch(t), { keys: 'E2B_API_KEY=e\nASKED=too\n' }), 'keys');
  const { E2B_API_KEY, ASKED } = await seen('--env-file', file);
  assert.deepEqual([E2B_API_KEY, ASKED], [undefined, 'too']);
  assert.match((await seen('--key-on-host')).ANTHROPIC_API_KEY, /^gangway-dummy-/);
  assert.match((await seen()).ANTHROPIC_API_KEY, /^gangway-dummy-/, 'the sandbox is remembered to get no key');

  const leaky = await run(await own.wrap('claude', scripted(t, 'env')), ['--settings', `{"k":"${FAKE_KEY}"}`], { env: mine });
  assert.deepEqual([leaky.code, leaky.stdout], [125, '']);
  assert.match(leaky.stderr, /holds the value of ANTHROPIC_API_KEY, which --key-on-host keeps out/);
});

// Prints each argument, or what it names, and writes to the file after -o.
const SHOW = `for word; do
  case $word in --config=*) continue ;; esac
  [ "$last" != -o ] || echo written >"$word"
  last=$word
  echo "\${word#*=}" | tr , '\\n' | while read -r path; do
    case $path in
    /*) if [ -d "$path" ]; then echo "folder:" $(cd "$path" && find . -type f | sort); else echo "file: $(cat "$path")"; fi ;;
    *) echo "$path"
    esac
  done
done`;

test('what the arguments name is carried over, and back', async (t) => {
  const cwd = plant(scratch(t), { a: 'A', 'b c': 'B', 'plugin/p': '', 'plugin/.git/config': '', 'lib/l': '' });
  const shown = async (agent, args) => {
    const { stdout, stderr } = await run(await box.wrap(agent, scripted(t, SHOW)), args, { env, cwd });
    return [stdout.split('\n').slice(0, -1), stderr];
  };
  const [claude] = await shown('claude', ['--mcp-config', 'a', '{}', 'b c', '--settings=a', '--plugin-dir', 'plugin/',
    '--system-prompt', '--agents', 'a', '--add-dir', 'lib', 'elsewhere', '--', '--settings', 'a']);
  assert.deepEqual(claude, ['--mcp-config', 'file: A', '{}', 'file: B', 'file: A', '--plugin-dir', 'folder: ./p',
    '--system-prompt', '--agents', 'a', '--add-dir', 'folder: ./l', 'elsewhere', '--', '--settings', 'a']);
  assert.deepEqual(await shown('codex', ['exec', '-i', 'a,b c', '-o', 'last', '--output-schema', 'a', 'a']),
    [['exec', '-i', 'file: A', 'file: B', '-o', 'file: written', '--output-schema', 'file: A', 'a'], '']);
  assert.equal(fs.readFileSync(join(cwd, 'last'), 'utf8'), 'written\n');
  const [inside] = await shown('codex', ['exec', '--cd', plant(join(box.dir, 'inside'), { i: '' })]);
  assert.equal(inside.at(-1), 'folder: ./i');
  await waitFor(() => fs.readdirSync(join(box.state, 'agents')).length === 0);
});

test('no stored login goes along, whatever the arguments name', async (t) => {
  const HOME = plant(scratch(t), { '.claude/.credentials.json': 'login', '.claude/skill': '', 'app/[x]/auth.json': 'login', 'app/main': '' });
  fs.symlinkSync(join(HOME, '.claude/.credentials.json'), join(HOME, 'app/link'));
  const options = { env: { ...env, HOME, CODEX_HOME: join(HOME, 'app/[x]') }, cwd: join(HOME, 'app') };
  const wrapper = await box.wrap('claude', scripted(t, SHOW), '--sync');
  const { stdout } = await run(wrapper, ['--plugin-dir=../.claude', '--add-dir=../.claude', '--add-dir=.'], options);
  assert.equal(stdout, 'folder: ./skill\nfolder: ./skill\nfolder: ./main\n');
  for (const [word, why] of [['--settings=link', /is a stored login/], ['--add-dir=..', /whole home/], ['--plugin-dir=/', /whole home/]]) {
    const { code, stderr } = await run(wrapper, [word], options);
    assert.equal(code, 125);
    assert.match(stderr, why);
  }
});

test('a sync brings back the work of a CLI that fails, but not to any wrapper or guarded files', async (t) => {
  const cwd = plant(scratch(t), { in: 'mine' });
  const cli = scripted(t, 'for name in out .envrc gangway.json agent other; do cp in $name; done; exit 3');
  await gangway.ok('wrap', 'claude', 'box', '--out', join(cwd, 'agent'), cli, '--sync', '--sync-allow', '.envrc');
  await gangway.ok('wrap', 'codex', 'box', '--out', join(cwd, 'other'), cli);
  const { code, stdout, stderr } = await run('./agent', ['-p'], { env, cwd });
  assert.deepEqual([code, stdout], [3, '']);
  assert.deepEqual(fs.readdirSync(cwd).sort(), ['.envrc', 'agent', 'in', 'other', 'out']);
  for (const name of ['agent', 'other']) assert.match(fs.readFileSync(join(cwd, name), 'utf8'), /^#!/);
  assert.match(stderr, /gangway\.json/);
});

test('one more folder does not take the place of the project', async (t) => {
  const cwd = join(plant(scratch(t), { 'app/main': '', 'lib/part': '' }), 'app');
  await run(await box.wrap('claude', scripted(t, 'echo new >main'), '--sync'), ['-p', '--add-dir', '../lib'], { env, cwd });
  assert.match((await gangway.ok('diff', 'box')).stdout, /b\/main\n[^]*\+new/);
});

test('a prompt among the arguments is in the record, and no other argument passes for one', async (t) => {
  const cli = scripted(t, `cat >/dev/null; echo '{"type":"thread.started"}'; echo '{"type":"system","subtype":"init"}'`);
  const wrappers = { claude: await box.wrap('claude', cli), codex: await box.wrap('codex', cli) };
  const file = join(scratch(t), 'run.gwr');
  for (const [agent, args, input, prompt] of [
    ['claude', ['-p', 'do it', '--output-format', 'stream-json', '--model', 'm', '--allowedTools', 'A', 'B'], '', 'do it'],
    ['codex', ['exec', '--json', 'resume', '--last', '-m', 'm', '--', '-do it'], '', '-do it'],
    ['codex', ['exec', '--json', 'resume', 'thread'], 'piped', 'piped'],
  ]) {
    await run(wrappers[agent], args, { env, input });
    await gangway.ok('save', 'box', (await why()).session, file);
    const events = parseLines((await gangway.ok('replay', file, '--json')).stdout);
    assert.deepEqual(events.filter(({ type }) => ['turn_start', 'steer'].includes(type)).map(({ text }) => text), [prompt]);
  }
});

test('a sync finds the turns in lines that come in pieces, as Python writes them', async (t) => {
  const cwd = scratch(t);
  const cli = scripted(t, `echo up; while read -r _; do cp in out; printf '{"type":"res'; sleep 0.1; echo 'ult"}'; done`);
  const program = start(t, await box.wrap('claude', cli, '--sync', '--no-changes'), STREAM, { env, cwd });
  await program.waitForOutput('up');
  for (const turn of [1, 2]) {
    program.stdin.write('{"type": "us');
    await gangway.ok('jobs', 'box');
    plant(cwd, { in: `turn ${turn}` });
    program.stdin.write('er"}\n');
    await program.waitForOutput('{"type":"result"}\n'.repeat(turn));
    assert.equal(fs.readFileSync(join(cwd, 'out'), 'utf8'), `turn ${turn}`);
  }
  program.stdin.end();
  assert.equal((await program.done).code, 0);
});

test('a wrapper finds the CLI again if it has moved', async (t) => {
  const [first, second] = [0, 1].map(() => scratch(t));
  fs.symlinkSync(paths.codex, join(first, 'codex'));
  const own = await startWrapBox(t, { env: { PATH: `${first}:${second}:${env.PATH}` } });
  const wrapper = await own.wrap('codex');
  fs.renameSync(join(first, 'codex'), join(second, 'codex'));
  assert.equal((await run(wrapper, ['--version'])).stdout, 'codex-cli 0.177.3\n');
  assert.match((await run(wrapper, ['exec', '--help'], { env: own.env })).stdout, /^Run Codex/);
});

test('`gangway agent` leaves the sessions of wrappers alone', async (t) => {
  const program = start(t, await box.wrap('claude', scripted(t, 'echo {}; cat')), STREAM, { env });
  await program.waitForOutput('{}');
  const { session } = await why();
  const named = await gangway('agent', 'box', '--session', session, 'hello');
  assert.match(named.stderr, /another program drives the session wrap-/);
  await gangway.ok('agent', 'box', pinned('claude'), 'hello');
  program.stdin.end();
  assert.equal((await program.done).code, 0);
});

test('`gangway interrupt` stops a CLI that reads no commands', async (t) => {
  const wrapper = await box.wrap('codex', scripted(t, `cat >/dev/null; echo '{"type":"thread.started"}'; exec sleep 984`));
  const program = start(t, wrapper, ['exec', '--json'], { env, input: 'work' });
  await program.waitForOutput('thread.started');
  const { session } = await why();
  await gangway.ok('interrupt', 'box', session);
  assert.equal((await program.done).signal, 'SIGTERM');
  assert.match((await gangway.ok('why', 'box', session)).stdout, /turn 1 was interrupted/);
});

test('mistakes are named, and nothing is overwritten', async (t) => {
  const cwd = plant(scratch(t), { claude: 'the real one' });
  const cases = [
    [['claude', 'box'], /give either --out FILE/],
    [['acp', 'box', '--out', 'w'], /is claude or codex, not "acp"/],
    [['claude', 'box', '--out', 'w.js'], /would take w.js for JavaScript/],
    [['claude', 'box', '--out', 'claude'], /exists and is no wrapper/],
    [['claude', 'box', '--out', 'w', '--agent-bin', '/no/such'], /\/no\/such in the sandbox/],
    [['claude', 'box', '--out', 'w', '--sync', '--cwd', 'x'], /leave --cwd out/],
    [['claude', 'box', '--out', 'w', '--key-on-host', '--own-login', scripted(t, '')].flat(), /--key-on-host/],
    [['claude', 'box', '--out', 'w', '--env', 'ANTHROPIC_API_KEY=k'], /ANTHROPIC_API_KEY would be written into the wrapper/],
    [['codex', 'box', '--sync', '--', 'exec', '--cd', 'nowhere'], /cannot sync nowhere/],
  ];
  for (const [args, message] of cases) {
    const { code, stdout, stderr } = await gangway('wrap', args.slice(0, 2), args[0] === 'codex' ? pinned('codex') : [], args.slice(2), { cwd });
    assert.deepEqual([code, stdout], [125, ''], stderr);
    assert.match(stderr, message);
  }
  assert.deepEqual(fs.readdirSync(cwd), ['claude']);
});
