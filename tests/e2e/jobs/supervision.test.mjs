// Process trees, restarts, and what happens when a keeper or the bridge itself dies.
import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { alive, descendants, paths, processInfo, scratch, waitFor } from '../../fixtures/harness.mjs';
import { assertRefused, gate, seq, startBox } from '../../fixtures/jobs.mjs';

/** Four processes: the shell, a child, a child in a session of its own, and an orphan in one. */
const TREE = `echo $$ >>pids; sleep 601 & echo $! >>pids; setsid sleep 602 & echo $! >>pids
  (setsid sleep 603 & echo $! >>pids); wait`;

const assertReaped = (pids) => assert.deepEqual(pids.filter(processInfo), []);
const restart = (t, { dir, state, port, token }) => startBox(t, { dir, state, port, token });

async function records(box, id) {
  const { stdout } = await box.gangway.ok('logs', box.url, id, '--json');
  return stdout.trimEnd().split('\n').map((line) => JSON.parse(line));
}

describe('process trees', { concurrency: 4 }, () => {
  test('a kill reaps the whole tree before it replies, and spares other jobs', async (t) => {
    const box = await startBox(t);
    await box.detach('other', '-c', `${gate()}; exit 7`);
    await box.detach('tree', '-c', TREE);
    const pids = await box.pids(4);
    await box.gangway.ok('kill', box.url, 'tree');
    assertReaped(pids);
    box.open();
    assert.equal((await box.gangway('wait', box.url, 'tree')).code, 143);
    assert.equal((await box.gangway('wait', box.url, 'other')).code, 7);
    await box.gangway.ok('kill', box.url, 'tree');
    await waitFor(() => descendants(box.pid).length === 0);
  });

  test('a tree that ignores TERM and keeps forking is killed after the grace period', async (t) => {
    const box = await startBox(t);
    await box.detach('hydra', '--grace', '300ms', '-c', `trap '' TERM; for i in $(seq 400); do (setsid sleep 600 & echo $! >>pids); done; sleep 600`);
    await box.pids(20);
    await box.gangway.ok('kill', box.url, 'hydra');
    assertReaped(await box.pids());
    assert.equal((await box.gangway('wait', box.url, 'hydra')).code, 137);
  });

  test('a stopped job still gets to handle TERM', async (t) => {
    const box = await startBox(t);
    await box.detach('job', '--grace', '20s', '-c', `trap 'exit 9' TERM; echo $$ >pids; ${gate()}`);
    const [pid] = await box.pids();
    await box.gangway.ok('kill', box.url, 'job', '--signal', 'STOP');
    await waitFor(() => processInfo(pid).state === 'T');
    await box.gangway.ok('kill', box.url, 'job');
    assert.equal((await box.gangway('wait', box.url, 'job')).code, 9);
  });

  test('any signal can be sent by name or number, and is on record', async (t) => {
    const box = await startBox(t);
    await box.detach('job', '-c', `trap 'echo usr1 >>tally' USR1; trap 'exit 3' 40; echo $$ >pids; ${gate()}`);
    await box.pids();
    assertRefused(await box.gangway('kill', box.url, 'job', '--signal', 'NOPE'), /NOPE/);
    await box.gangway.ok('kill', box.url, 'job', '--signal', 'sigusr1');
    await waitFor(() => box.read('tally') === 'usr1\n');
    await box.gangway.ok('kill', box.url, 'job', '--signal', '40');
    assert.equal((await box.gangway('wait', box.url, 'job')).code, 3);
    assert.equal((await records(box, 'job')).filter(({ type }) => type === 'signal').length, 2);
  });

  test("a job that signals its own group reaches neither its keeper nor the bridge", async (t) => {
    const box = await startBox(t);
    assert.equal((await box.exec('-c', 'kill -9 0')).code, 137);
    assert.equal((await box.exec('--', 'true')).code, 0);
  });

  test('descendants that hold the pipe, quiet or loud, are stopped when the program exits', async (t) => {
    const box = await startBox(t);
    const script = 'setsid sleep 600 & echo $! >>pids; yes >&2 & echo $! >>pids; seq 100000; exit 7';
    const { code, stdout } = await box.exec('-c', script, { stdio: ['pipe', 'pipe', 'ignore'] });
    assert.ok(code === 7 && stdout === seq(100000));
    assertReaped(await box.pids(2));
  });

  test('with --keep-children they survive, may write, are listed and can be stopped', async (t) => {
    const box = await startBox(t);
    const script = `(${gate()}; seq 100000 && echo wrote >tally; exec sleep 600) & echo $! >pids; echo done`;
    const { code, stdout } = await box.exec('--id', 'server', '--keep-children', '-c', script);
    assert.deepEqual([code, stdout], [0, 'done\n']);
    box.open();
    await waitFor(() => box.read('tally'));
    const [pid] = await box.pids();
    assert.ok(alive(pid));
    assert.equal((await box.job('server')).state, 'lingering');
    assert.match((await box.gangway.ok('jobs', box.url)).stdout, /server.*lingering/);
    await box.gangway.ok('kill', box.url, 'server');
    assertReaped([pid]);
    assert.equal((await box.job('server')).state, 'ended');
  });

  test("if a keeper dies, the bridge stops that job's orphans and no others", async (t) => {
    const box = await startBox(t);
    await box.detach('other', '-c', `${gate()}; exit 7`);
    const client = box.gangway.start('exec', box.url, '--id', 'tree', '-c', TREE);
    const pids = await box.pids(4);
    process.kill(processInfo(pids[0]).parent, 'SIGKILL');
    assertRefused(await client.done, /lost|keeper/);
    assert.equal((await box.job('tree')).result.reason, 'lost');
    await waitFor(() => !pids.some(processInfo));
    box.open();
    assert.equal((await box.gangway('wait', box.url, 'other')).code, 7);
  });
});

describe('--restart', { concurrency: 4 }, () => {
  test('brings a failed job back until it succeeds, on record', async (t) => {
    const box = await startBox(t);
    await box.detach('job', '--restart', '-c', 'sleep 600 & echo $! >>pids; wc -l <pids; test $(wc -l <pids) = 3');
    await box.gangway.ok('wait', box.url, 'job');
    assertReaped(await box.pids(3));
    assert.equal((await box.gangway.ok('logs', box.url, 'job')).stdout, '1\n2\n3\n');
    const types = (await records(box, 'job')).map(({ type }) => type);
    assert.deepEqual(types.filter((type) => /restart|exited/.test(type)), ['restart', 'restart', 'exited']);
  });

  test('waits longer each time, and ends a crash loop', async (t) => {
    const box = await startBox(t);
    await box.detach('job', '--restart', '-c', 'exit 3');
    assert.equal((await box.gangway('wait', box.url, 'job')).code, 3);
    const delays = (await records(box, 'job')).filter(({ type }) => type === 'restart').map(({ data }) => data.delay_ms);
    assert.ok(delays.length >= 3 && delays.every((delay, i) => i === 0 || delay > delays[i - 1]), `${delays}`);
  });

  test('does not undo a kill, whether the job is running or waiting to', async (t) => {
    const box = await startBox(t);
    await box.detach('running', '--restart', '-c', 'echo $$ >>pids; sleep 600');
    await box.detach('waiting', '--restart', '-c', 'exit 3');
    await waitFor(async () => (await box.job('waiting')).state === 'restarting');
    for (const id of ['waiting', 'running']) {
      await box.gangway.ok('kill', box.url, id);
      assert.equal((await box.job(id)).state, 'ended');
    }
    assert.equal((await box.pids()).length, 1);
  });
});

describe("the bridge's end", { concurrency: 4 }, () => {
  test('TERM stops its jobs in order, and their clients hear how', async (t) => {
    const box = await startBox(t);
    await box.detach('stubborn', '--grace', '300ms', '-c', `trap '' TERM; ${TREE}`);
    const client = box.gangway.start('exec', box.url, '-c', `trap 'echo bye; exit 9' TERM; echo ready; sleep 600 & wait`);
    const pids = await box.pids(4);
    await client.waitForOutput('ready\n');
    box.program.kill('SIGTERM');
    assert.equal((await box.program.done).code, 0);
    assertReaped(pids);
    const { code, stdout } = await client.done;
    assert.deepEqual([code, stdout], [9, 'ready\nbye\n']);
    assert.equal((await (await restart(t, box)).job('stubborn')).result.signal, 'KILL');
  });

  test('KILL orphans nothing, and a waiting client soon learns of it', async (t) => {
    const box = await startBox(t);
    const client = box.gangway.start('exec', box.url, '--grace', '300ms', '-c', `trap '' TERM; ${TREE}`, { timeout: 30_000 });
    await box.pids(4);
    const everything = descendants(box.pid);
    box.program.kill('SIGKILL');
    await waitFor(() => !everything.some(alive));
    const { code, stderr } = await client.done;
    assert.match(stderr, /bridge/);
    assert.equal(code, 125);
  });

  test('a new bridge serves the old recordings, marks the rest lost and runs nothing again', async (t) => {
    const box = await startBox(t, { args: ['--orphan-timeout', '0'] });
    await box.detach('finished', '-c', 'echo done; exit 7');
    await box.gangway('wait', box.url, 'finished');
    const relay = await box.relay();
    const script = 'echo run >>runs; seq 50000; sleep 600';
    const client = box.gangway.start('exec', relay.url, '--id', 'cut-short', '--record', '-c', script);
    await client.waitForOutput('\n50000\n');
    relay.freeze();
    box.program.kill('SIGKILL');
    await box.program.done;

    const next = await restart(t, box);
    relay.thaw();
    const { code, stderr } = await client.done;
    assert.match(stderr, /restarted|lost/);
    assert.equal(code, 125);
    assert.equal((await next.gangway('wait', next.url, 'finished')).code, 7);
    assert.equal((await next.gangway.ok('logs', next.url, 'finished')).stdout, 'done\n');
    assert.ok((await next.gangway.ok('logs', next.url, 'cut-short')).stdout === seq(50000));
    assertRefused(await next.gangway('wait', next.url, 'cut-short'), /lost|unknown/);
    assert.equal((await next.exec('--id', 'cut-short', '--record', '-c', script)).code, 125);
    assert.equal(box.read('runs'), 'run\n');
  });
});

describe('a state folder of version 1', { concurrency: 4 }, () => {
  /** Starts a bridge on a copy of the sample, after `damage` has had its way with the copy. */
  function serveSample(t, damage = () => {}) {
    const state = join(scratch(t), 'state');
    fs.cpSync(join(paths.root, 'tests/fixtures/state-v1'), state, { recursive: true });
    fs.chmodSync(state, 0o700);
    damage(state);
    return startBox(t, { state });
  }

  const fileOf = (state, id, name) =>
    join(state, 'jobs', fs.readdirSync(join(state, 'jobs')).find((folder) => folder.endsWith(`-${id}`)), name);
  const SEGMENT = '0000000000000000.journal';
  const stdoutOf = async (box, id) => (await box.gangway.ok('logs', box.url, id)).stdout;

  test('is served by a new bridge, and by the one after that', async (t) => {
    const first = await serveSample(t);
    const check = async (box) => {
      assert.deepEqual((await box.jobs()).map(({ job, result }) => `${job} ${result.reason}`), ['finished exited', 'cut-short lost']);
      const { code, stdout, stderr } = await box.gangway('attach', box.url, 'finished', '--from', 0);
      assert.deepEqual([code, stdout, stderr], [7, 'from stdin\n', 'to stderr\n']);
      assert.equal(await stdoutOf(box, 'cut-short'), 'one\ntwo\n');
      assert.deepEqual((await records(box, 'cut-short')).map(({ type }) => type), ['spawned', 'stdout', 'stdout', 'exited']);
    };
    await check(first);
    await first.program.stop();
    await check(await restart(t, first));
  });

  for (const [what, damage, expected] of [
    ['a torn last record', (bytes) => bytes.subarray(0, -1), 'one\n'],
    ['a flipped bit in the last record', (bytes) => bytes.fill(bytes.at(-1) ^ 1, bytes.length - 1), 'one\n'],
    ['zeros at its end', (bytes) => Buffer.concat([bytes, Buffer.alloc(4096)]), 'one\ntwo\n'],
    ['a torn header', (bytes) => bytes.subarray(0, 7), ''],
  ]) {
    test(`a journal with ${what} loses no more than that`, async (t) => {
      const box = await serveSample(t, (state) => {
        const file = fileOf(state, 'cut-short', SEGMENT);
        fs.writeFileSync(file, damage(fs.readFileSync(file)));
      });
      assert.equal((await box.gangway('wait', box.url, 'cut-short')).code, 125);
      assert.equal(await stdoutOf(box, 'cut-short'), expected);
    });
  }

  test('a job from a later release is left alone, and the rest is served', async (t) => {
    const box = await serveSample(t, (state) => fs.writeFileSync(fileOf(state, 'cut-short', 'job.json'), '{"version":2}'));
    assert.deepEqual((await box.jobs()).map(({ job }) => job), ['finished']);
    assert.ok(fs.existsSync(fileOf(box.state, 'cut-short', SEGMENT)));
  });
});
