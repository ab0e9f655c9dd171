// Recorded jobs outlive their bridge.
import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { bridgePid, crash, killForGood } from '../../fixtures/crashes.mjs';
import { alive, descendants, paths, plainTest, processInfo, run, waitFor } from '../../fixtures/harness.mjs';
import { assertRefused, connect, gate, seq, startBox } from '../../fixtures/jobs.mjs';
import { startTap } from '../../fixtures/tap.mjs';

const SLEEPER = 'echo $$ >pids; exec sleep 600';
const keepers = ({ state }) => fs.readdirSync(join(state, 'keepers'));

describe('when the bridge is killed', { concurrency: 4 }, () => {
  test('an attached command carries on, both ways, and a plain job is lost', async (t) => {
    const box = await startBox(t);
    const plain = box.gangway.start('exec', box.url, '-c', SLEEPER);
    const [plainPid] = await box.pids();
    const client = box.gangway.start('exec', box.url, '-i', '--record', '-c', 'cat; echo end >&2; exit 7');
    const input = seq(300000);
    for (let part = 0; part < 3; part++) {
      client.stdin.write(input.slice(part * 700000, (part + 1) * 700000));
      await waitFor(() => client.stdout.length > part * 700000);
      await crash(box);
    }
    client.stdin.end();
    const { code, stdout, stderr } = await client.done;
    assert.deepEqual([code, stdout === input, stderr], [7, true, 'end\n']);
    assertRefused(await plain.done, /is lost, and its outcome unknown/);
    await waitFor(() => !alive(plainPid) && keepers(box).length === 0);
  });

  test('a command that is behind reads the rest of a job that has ended', async (t) => {
    const box = await startBox(t);
    const client = box.gangway.start('exec', box.url, '-i', '--record', '--id', 'j', '-c', `head -1; ${gate()}; seq 300000; exit 7`);
    client.stdin.write('line\n');
    await client.waitForOutput('line');
    client.kill('SIGSTOP');
    box.open();
    await box.gangway('wait', box.url, 'j');
    await crash(box);
    client.kill('SIGCONT');
    const { code, stdout, stderr } = await client.done;
    assert.deepEqual([code, stdout === `line\n${seq(300000)}`, stderr], [7, true, '']);
  });

  test('tokens stay as they were', async (t) => {
    const box = await startBox(t);
    const add = async () => JSON.parse((await box.gangway.ok('token', 'new', box.url, '--scope', 'observer', '--json')).stdout);
    const [kept, revoked] = [await add(), await add()];
    await box.gangway.ok('token', 'revoke', box.url, revoked.id);
    await crash(box);
    const as = ({ token }, ...args) => box.gangway(args, { env: { GANGWAY_TOKEN: token } });
    await waitFor(async () => (await as(kept, 'jobs', box.url)).code === 0);
    assertRefused(await as(kept, 'exec', box.url, '--', 'true'), /observer/);
    assertRefused(await as(revoked, 'jobs', box.url), /refused the token/);
  });

  test('keys, request ids, queued input and the checkpoint are kept', async (t) => {
    const box = await startBox(t);
    let client = await connect(t, box);
    const argv = ['sh', '-c', `${gate()}; head -n 100001 | wc -c`];
    await client.request('job.spawn', { job: 'j', argv, stdin: true, record: true, record_stdin: true });
    await client.request('job.input', { job: 'j', key: 'k', request: 5, data: seq(100000) });
    await client.request('job.note', { job: 'j', checkpoint: 0, data: 1 });
    await waitFor(() => fs.readdirSync(join(box.state, 'jobs')).some((name) => fs.existsSync(join(box.state, 'jobs', name, 'job.json')) &&
      fs.readFileSync(join(box.state, 'jobs', name, 'job.json'), 'utf8').includes('"checkpoint"')));
    await crash(box);
    client = await connect(t, box);
    await client.request('job.input', { job: 'j', key: 'k', request: 5, data: seq(100000) });
    await assert.rejects(client.request('job.input', { job: 'j', key: 'k', data: 'again\n' }), { code: 'exists' });
    assert.equal((await client.request('job.get', { job: 'j' })).checkpoint.data, 1);
    await client.request('job.input', { job: 'j', data: 'x\n' });
    box.open();
    assert.equal((await box.gangway.ok('attach', box.url, 'j')).stdout, `${seq(100000).length + 2}\n`);
  });

  test('a terminal, a timeout, restarts and kept children go on', async (t) => {
    const box = await startBox(t);
    const terminal = box.gangway.start('exec', box.url, '-it', '--record', '-c', 'echo ready; read line; echo "got $line"');
    await terminal.waitForOutput('ready');
    await box.detach('timed', '--timeout', '2s', '--', 'sleep', 600);
    await box.detach('again', '--restart', '-c', `echo run; ${gate()}; test -e ran || { touch ran; exit 1; }`);
    await box.detach('parent', '--keep-children', '-c', 'sleep 600 >/dev/null 2>&1 & echo $! >pids');
    await box.gangway.ok('wait', box.url, 'parent');
    await crash(box);
    terminal.stdin.write('it\n');
    box.open();
    assert.match((await terminal.done).stdout, /^ready\r\nit\r\ngot it\r\n$/);
    assert.equal((await box.gangway('wait', box.url, 'timed')).code, 124);
    assert.equal((await box.gangway.ok('attach', box.url, 'again')).stdout, 'run\nrun\n');
    assert.equal((await box.job('parent')).state, 'lingering');
    await box.gangway.ok('kill', box.url, 'parent');
    assert.ok(!alive((await box.pids())[0]));
  });

  test('TERM still stops everything, and so does the death of a keeper', async (t) => {
    const box = await startBox(t);
    for (const id of ['a', 'b']) await box.detach(id, '-c', 'setsid sleep 600 & echo $$ >>pids; exec sleep 600');
    const [first] = await box.pids(2);
    await crash(box);
    await bridgePid(box.state);
    const keeper = processInfo(first).parent;
    const tree = descendants(keeper);
    process.kill(keeper, 'SIGKILL');
    await waitFor(() => !tree.some(alive));
    const everything = descendants(box.program.pid);
    box.program.kill('SIGTERM');
    assert.equal((await box.program.done).code, 0);
    await waitFor(() => !everything.some(alive));
  });

  test('the files that a job changes are still reported', async (t) => {
    const box = await startBox(t);
    fs.mkdirSync(join(box.dir, 'd'));
    fs.writeFileSync(join(box.dir, 'd/old'), '');
    const job = box.gangway.start('exec', box.url, '--record', '--changes', '--cwd', 'd', '-c', `touch one; echo up; cd ..; ${gate()}; touch d/two`);
    await job.waitForOutput('up');
    await crash(box);
    box.open();
    assert.deepEqual((await job.done).stderr.match(/\b(old|one|two)\b/g), ['one', 'two']);
  });

  test('one that dies five times before it listens is given up', async (t) => {
    const box = await startBox(t);
    fs.rmdirSync(join(box.state, 'jobs'));
    fs.writeFileSync(join(box.state, 'jobs'), '');
    await crash(box);
    const { code, stderr } = await box.program.done;
    assert.deepEqual([code, stderr.match(/cannot use/g).length], [1, 5]);
    assert.match(stderr, /giving up\n$/);
  });
});

describe('a spawn that is under way at a crash', { concurrency: 4 }, () => {
  const SCRIPT = 'echo run >>runs';

  for (const flags of [['-i'], ['-i', '--record'], ['--detach', '--id', 'j']]) {
    test(`and never arrived is sent again (${flags.join(' ')})`, async (t) => {
      const box = await startBox(t);
      const tap = await startTap(t, box, { swallows: true });
      const client = box.gangway.start('exec', tap.url, ...flags, '-c', `${SCRIPT}; cat #${'x'.repeat(2000)}`);
      client.stdin.end('input\n');
      await waitFor(() => tap.swallowed() > 2000);
      await crash(box);
      tap.cut();
      const { code, stdout } = await client.done;
      if (flags[0] === '--detach') await box.gangway.ok('wait', box.url, 'j');
      else assert.equal(stdout, 'input\n');
      assert.deepEqual([code, box.read('runs')], [0, 'run\n']);
    });
  }

  for (const [flags, code] of [[[], 125], [['--detach'], 0], [['--record'], 0]]) {
    test(`and was begun does not run again (${flags.join(' ')})`, async (t) => {
      const box = await startBox(t);
      const tap = await startTap(t, box, { holds: true });
      const client = box.gangway.start('exec', tap.url, ...flags, '-c', SCRIPT);
      await waitFor(() => fs.existsSync(join(box.dir, 'runs')) && box.read('runs'));
      await crash(box);
      tap.cut();
      assert.deepEqual([(await client.done).code, box.read('runs')], [code, 'run\n']);
    });
  }
});

// The successor aborts inside libuv, which a sanitizer would report.
plainTest('a bridge whose successor cannot start goes on, with its jobs and tokens', async (t) => {
  const box = await startBox(t);
  const cat = box.gangway.start('exec', box.url, '-i', '--record', '--', 'cat');
  cat.stdin.write('one\n');
  await cat.waitForOutput('one');
  // Enough descriptors to take the old one's place, but not to serve there.
  const failed = await run('prlimit', ['--nofile=12', paths.bridge, '--port', '0', '--state', box.state, '--replace', '--daemon']);
  assert.deepEqual([failed.code, failed.stdout], [1, '']);
  await box.program.waitForOutput('its successor did not start', 'stderr');
  cat.stdin.end('two\n');
  assert.deepEqual(await cat.done, { code: 0, signal: null, stdout: 'one\ntwo\n', stderr: '' });
});

describe('with no bridge', { concurrency: 3 }, () => {
  test('what a job prints, and how it ends, wait for the next', async (t) => {
    const box = await startBox(t);
    await box.detach('j', '-c', `echo $$ >pids; echo before; ${gate()}; echo after; exit 7`);
    const [pid] = await box.pids();
    await killForGood(box.pid);
    box.open();
    await waitFor(() => !alive(pid));
    const next = await startBox(t, box);
    const { code, stdout } = await next.gangway('attach', next.url, 'j');
    assert.deepEqual([code, stdout], [7, 'before\nafter\n']);
  });

  test('a keeper stops its job after the stated time, and it is lost', async (t) => {
    const box = await startBox(t, { args: ['--orphan-timeout', '1'] });
    await box.detach('j', '-c', SLEEPER);
    await box.pids();
    const everything = descendants(box.pid);
    await killForGood(box.pid);
    await waitFor(() => !everything.some(alive));
    assert.deepEqual(keepers(box), []);
    assert.equal((await (await startBox(t, box)).job('j')).result.reason, 'lost');
  });

  test('stop still leaves nothing', async (t) => {
    const box = await startBox(t);
    await box.detach('j', '-c', SLEEPER);
    const [pid] = await box.pids();
    await killForGood(box.pid);
    assert.equal((await run(paths.bridge, ['stop', '--state', box.state])).code, 3);
    assert.deepEqual([alive(pid), keepers(box)], [false, []]);
  });
});
