// A store that is full or damaged: no job that is being read stalls, and no id is forgotten.
import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { command, environment, paths, run, scratch, sha256, start, waitFor } from '../../fixtures/harness.mjs';
import { assertRefused, connect, gate, MIB, seq, startBox } from '../../fixtures/jobs.mjs';
import { DATA, Pieces } from '../../fixtures/pieces.mjs';

const quotas = (job, total) => ({ args: ['--job-quota', String(job * MIB), '--total-quota', String(total * MIB)] });
const zerosThenIdle = (mib) => ['sh', '-c', `head -c ${mib}M /dev/zero; exec sleep 600`];

async function readOutput(journal, size) {
  for (let left = size; left > 0; ) left -= (await journal.nextOfType('stdout')).data.length;
}

async function fillTotal(box) {
  for (const id of ['hoarder1', 'hoarder2']) {
    await box.detach(id, '--', 'yes');
    await waitFor(async () => (await box.job(id)).blocked === 'quota');
  }
}

describe('at a quota', { concurrency: 3 }, () => {
  test('what idle jobs have delivered makes way for one that nobody reads', async (t) => {
    const box = await startBox(t, quotas(8, 16));
    const client = await connect(t, box);
    for (const job of ['idle1', 'idle2']) {
      await readOutput((await client.join('job.spawn', { job, argv: zerosThenIdle(8), record: true })).journal, 8 * MIB);
    }
    await box.detach('unread', '--', 'head', '-c', '6M', '/dev/zero');
    await box.gangway.ok('wait', box.url, 'unread');
    assert.equal((await box.job('unread')).oldest, 0);
  });

  test('a checkpoint holds up no job that is being read', async (t) => {
    const client = await connect(t, await startBox(t, quotas(1, 64)));
    const { journal } = await client.join('job.spawn', { job: 'j', argv: zerosThenIdle(3), record: true, checkpoints: true });
    await readOutput(journal, 3 * MIB);
    const { oldest, end } = await client.request('job.get', { job: 'j' });
    assert.ok(end - oldest < 2 * MIB);
  });

  test('a job that may drop its output goes on unread, and keeps the latest', async (t) => {
    const box = await startBox(t, quotas(1, 64));
    await box.detach('j', '--when-full', 'drop', '--', 'seq', 1000000);
    await box.gangway.ok('wait', box.url, 'j');
    const { stdout, stderr } = await box.gangway.ok('attach', box.url, 'j');
    assert.match(stderr, /no longer kept/);
    assert.ok(stdout.length > MIB / 2 && stdout.length < 4 * MIB && seq(1000000).endsWith(stdout));
    assertRefused(await box.exec('--when-full', 'drop', '--', 'true'), /needs --detach or --record/);
    assertRefused(await box.exec('--detach', '--when-full', 'wait', '--', 'true'), /block or drop/);
  });

  test('a reader that such a job leaves behind is told, and reads on', async (t) => {
    const box = await startBox(t, quotas(1, 64));
    const client = box.gangway.start('exec', box.url, '--record', '--id', 'j', '--when-full', 'drop', '-c', `echo up; ${gate()}; seq 3000000`);
    await client.waitForOutput('up');
    client.kill('SIGSTOP');
    box.open();
    await box.gangway.ok('wait', box.url, 'j');
    client.kill('SIGCONT');
    const { code, stdout, stderr } = await client.done;
    assert.match(stderr, /no longer kept/);
    assert.ok(code === 0 && stdout.endsWith('2999999\n3000000\n'));
  });

  test('jobs, why and wait say why a job is blocked, and their cure works', async (t) => {
    const box = await startBox(t, quotas(1, 64));
    await box.detach('j', '--', 'seq', 1000000);
    const waiting = box.gangway.start('wait', box.url, 'j');
    await waiting.waitForOutput(/job j is blocked: .*nobody has read.*gangway attach/, 'stderr');
    for (const args of [['jobs', box.url], ['why', box.url, 'j']]) {
      assert.match((await box.gangway(args)).stdout, /journal is full[^]*gangway attach/);
    }
    await box.gangway.ok('attach', box.url, 'j');
    assert.equal((await waiting.done).code, 0);
  });

  test('a job that has ended loses its output, but keeps its id, result and checkpoint', async (t) => {
    let box = await startBox(t, quotas(4, 8));
    await fillTotal(box);
    const client = await connect(t, box);
    const argv = ['sh', '-c', 'echo run >>runs; echo output; read line; exit 7'];
    await client.request('job.spawn', { job: 'once', argv, record: true, stdin: true, checkpoints: true });
    await client.request('job.note', { job: 'once', checkpoint: 0, data: { state: 1 } });
    await client.request('job.input', { job: 'once', data: '\n' });
    await waitFor(async () => (await box.job('once')).oldest > 0);
    for (const isRestarted of [false, true]) {
      if (isRestarted) box = await box.program.stop().then(() => startBox(t, { ...box, ...quotas(4, 8) }));
      const again = await box.exec('--record', '--id', 'once', '--', argv);
      assert.deepEqual([again.code, again.stdout, /no longer kept/.test(again.stderr)], [7, '', true]);
      assert.equal((await box.gangway('wait', box.url, 'once')).code, 7);
      assert.match((await box.gangway.ok('logs', box.url, 'once')).stderr, /no longer kept/);
      assert.deepEqual((await box.job('once')).checkpoint.data, { state: 1 });
      assert.equal(box.read('runs'), 'run\n');
    }
  });
});

test('among 1,024 ended jobs, the latest of each kind are remembered, by when they ended', async (t) => {
  const box = await startBox(t);
  await box.program.stop();
  const summary = (job, more) => JSON.stringify({ version: 1, job, record: true, argv_sha256: sha256(''), ended_us: 1, ...more });
  for (let i = 0; i < 1024; i++) {
    const folder = join(box.state, `jobs/${1000 + i}-old${i}`);
    fs.mkdirSync(folder);
    fs.writeFileSync(join(folder, 'job.json'), summary(`old${i}`, { checkpoints: i === 0, ended_us: i === 1 ? 2 : 1 }));
  }
  const next = await startBox(t, box);
  await next.gangway.ok('exec', next.url, '--id', 'plain', '--', 'true');
  const ids = await waitFor(async () => {
    const jobs = await next.jobs();
    return jobs.length === 1024 && jobs.map(({ job }) => job);
  });
  assert.deepEqual([...ids.slice(0, 3), ids.at(-1)], ['old0', 'old1', 'old3', 'plain']);
});

describe('after damage on disk', { concurrency: 3 }, () => {
  const SCRIPT = 'echo run >>runs; for i in 0 1 2 3 4 5 6 7; do seq ${i}00001 $((i + 1))00000; done; exit 7';
  const options = { args: ['--job-quota', String(8 * MIB)] };
  const overwrite = (position) => (file) => fs.writeFileSync(file, fs.readFileSync(file).fill('####', position, position + 4));
  const segment = (index, damage) => (folder) =>
    damage(join(folder, fs.readdirSync(folder).filter((name) => name.endsWith('.journal')).sort().at(index)));
  const summary = (damage) => (folder) => damage(join(folder, 'job.json'));

  for (const [what, lost, damage] of [
    ['bytes of output are overwritten', 'output', segment(1, overwrite(100))],
    ["a record's length is overwritten", 'output', segment(1, overwrite(24))],
    ["a segment's header is overwritten", null, segment(-1, overwrite(8))],
    ['a segment is cut short', 'output', segment(1, (file) => fs.truncateSync(file, 1000))],
    ['a segment is removed', 'output', segment(1, fs.rmSync)],
    ['the exit record is overwritten', 'exit', segment(-1, (file) => overwrite(fs.statSync(file).size - 4)(file))],
    ['job.json is emptied', null, summary((file) => fs.truncateSync(file))],
    ['job.json is removed', null, summary(fs.rmSync)],
  ]) {
    test(`when ${what}, the rest is read and the id stays taken`, async (t) => {
      const first = await startBox(t, options);
      await first.detach('once', '-c', SCRIPT);
      await first.gangway('wait', first.url, 'once');
      await first.program.stop();
      damage(join(first.state, 'jobs', fs.readdirSync(join(first.state, 'jobs'))[0]));

      const box = await startBox(t, { ...first, ...options });
      await box.gangway('exec', box.url, '--detach', '--id', 'once', '-c', SCRIPT);
      assert.equal((await box.gangway('wait', box.url, 'once')).code, 7);
      assert.equal(box.read('runs'), 'run\n');
      await box.gangway.ok('save', box.url, 'all.gwr');
      const { stdout, stderr } = await box.gangway.ok('logs', box.url, 'once');
      assert.equal(/were damaged/.test(stderr), lost !== null);
      assert.ok(stdout.startsWith('1\n2\n') && stdout.endsWith('799999\n800000\n'));
      assert.equal(stdout === seq(800000), lost !== 'output');
    });
  }
});

test('a command waits for a linked bridge whose tunnel is down, and says so', async (t) => {
  const box = await startBox(t);
  const relay = await box.relay();
  await box.gangway.ok('link', 'box', relay.url);
  const client = box.gangway.start('exec', 'box', '-c', `echo up; ${gate()}; echo done`);
  await client.waitForOutput('up');
  await relay.kill();
  await client.waitForOutput(/waiting for the bridge at/, 'stderr');
  await relay.listen();
  box.open();
  const { code, stdout } = await client.done;
  assert.deepEqual([code, stdout], [0, 'up\ndone\n']);
});

test('on a full disk, the upload of a client that is away makes way', async (t) => {
  const dir = scratch(t);
  fs.mkdirSync(join(dir, 'disk'));
  const onSmallDisk = ['--map-root-user', '--mount', 'sh', '-c', 'mount -t tmpfs -o size=8m tmpfs disk && exec "$@"', 'sh'];
  if ((await run('unshare', [...onSmallDisk, 'true'], { cwd: dir })).code !== 0) return t.skip('this machine gives no mount namespace');
  const flags = ['--port', '0', '--bind', '127.0.0.1', '--state', join(dir, 'disk/state'), '--token-sha256', sha256('token')];
  const bridge = start(t, 'unshare', [...onSmallDisk, paths.bridge, ...flags], { cwd: dir });
  const url = `ws://127.0.0.1:${JSON.parse((await bridge.waitForOutput(/^.*\n/))[0]).port}`;
  const gangway = command(t, environment(t, { GANGWAY_TOKEN: 'token' }));
  await gangway.ok('link', 'box', url);
  const used = async () => Number((await gangway.ok('exec', url, '-c', 'df -B1 --output=used disk | tail -1')).stdout);
  const abandonUpload = async () => {
    const client = await connect(t, { url, token: 'token' });
    const { sender } = client.requestWithSender('fs.write', { path: 'disk/abandoned' }, 'input');
    const pieces = new Pieces();
    for (let i = 0; i < 96; i++) pieces.piece(DATA, Buffer.alloc(65536));
    sender.write(pieces.bytes);
    await waitFor(async () => (await used()) > 5 * MIB);
    client.drop();
  };

  await abandonUpload();
  fs.writeFileSync(join(gangway.cwd, 'file'), seq(700000));
  await gangway.ok('cp', 'file', 'box:disk/file');
  assert.equal((await gangway.ok('exec', url, '-c', 'sha256sum <disk/file; rm disk/file')).stdout.slice(0, 64), sha256(seq(700000)));

  await abandonUpload();
  await gangway.ok('exec', url, '--detach', '--id', 'job', '--', 'seq', 700000);
  await gangway.ok('wait', url, 'job');
  assert.ok((await gangway.ok('logs', url, 'job')).stdout === seq(700000));
});
