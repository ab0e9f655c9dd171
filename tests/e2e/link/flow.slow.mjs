// Flow control and bounds: stalled readers, the bridge's memory, quotas and a full disk.
import assert from 'node:assert/strict';
import { createCipheriv, createHash } from 'node:crypto';
import { once } from 'node:events';
import { spawn } from 'node:child_process';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { command, defer, environment, paths, plainTest, run, sanitized, scratch, sha256, start, waitFor } from '../../fixtures/harness.mjs';
import { MIB, assertRefused, gate, memory, seq, startBox } from '../../fixtures/jobs.mjs';
import { seededOffsets } from '../../fixtures/relay.mjs';
import { WireClient } from '../../fixtures/wire-client.mjs';

const GIB = 1024 * MIB;

/** The command, with a stdout that is read only when the test does so, and is not kept. */
function stream(t, box, ...args) {
  const child = spawn(paths.gangway, args.flat().map(String), { env: box.gangway.env, stdio: ['pipe', 'pipe', 'inherit'] });
  const exit = once(child, 'exit').then(([code]) => code);
  child.stdin.on('error', () => {});
  defer(t, () => child.kill('SIGKILL') && exit);
  return Object.assign(child, { exit });
}

async function digest(chunks) {
  const hash = createHash('sha1');
  let size = 0;
  for await (const chunk of chunks) {
    hash.update(chunk);
    size += chunk.length;
  }
  return { size, hash: hash.digest('hex') };
}

/** Bytes that never repeat, and are the same on each call. */
function* noise(size) {
  const cipher = createCipheriv('aes-128-ctr', Buffer.alloc(16), Buffer.alloc(16));
  const zeros = Buffer.alloc(MIB);
  for (let made = 0; made < size; made += MIB) yield cipher.update(zeros);
}

function assertPeakUnder(t, box, limit) {
  if (sanitized) return;
  const peak = memory(box.pid, 'VmHWM');
  t.diagnostic(`the bridge's peak RSS was ${(peak / MIB).toFixed(1)} MiB`);
  assert.ok(peak < limit, `the bridge held ${peak} bytes`);
}

/** Waits until `count` jobs are there and their journals have stopped growing. */
async function untilBlocked(box, count) {
  let before;
  await waitFor(async () => {
    await sleep(100);
    const ends = (await box.jobs()).map((job) => job.end);
    const same = String(ends) === before;
    before = String(ends);
    return same && ends.length === count && ends.every((end) => end > 10_000);
  });
}

plainTest('1 GiB goes each way through 200 cuts, with the bridge under 32 MiB', async (t) => {
  const box = await startBox(t);
  const relay = await box.relay();
  relay.cutAt('up', seededOffsets(1, 100, GIB));
  relay.cutAt('down', seededOffsets(2, 100, GIB));
  const cat = stream(t, box, 'exec', relay.url, '-i', '--', 'cat');
  const [got] = await Promise.all([digest(cat.stdout), pipeline(Readable.from(noise(GIB)), cat.stdin)]);
  assert.equal(await cat.exit, 0);
  assert.deepEqual(got, await digest(noise(GIB)));
  assert.equal(relay.cuts, 200);
  assertPeakUnder(t, box, 32 * MIB);
});

test('floods at once, recorded or not, each arrive with their own bytes', async (t) => {
  const box = await startBox(t);
  const file = join(scratch(t), 'noise');
  const bytes = Buffer.concat([...noise(48 * MIB)]);
  fs.writeFileSync(file, bytes);
  const floods = [[], ['--record'], [], ['--record']].map(async (options, skip) => {
    const client = stream(t, box, 'exec', box.url, options, '--', 'dd', `if=${file}`, 'bs=999983', `skip=${skip}`, 'status=none');
    assert.deepEqual(await digest(client.stdout), await digest([bytes.subarray(skip * 999983)]));
    assert.equal(await client.exit, 0);
  });
  await Promise.all(floods);
});

test('a flood that nobody reads waits in bounded memory, and then all arrives', async (t) => {
  const size = sanitized ? 64 * MIB : 512 * MIB;
  const box = await startBox(t);
  const first = box.gangway.start('exec', box.url, '--id', 'flood', '-c', `echo $$ >pids; ${gate()}; head -c ${size} /dev/zero`);
  await box.pids();
  first.kill('SIGKILL');
  await first.done;
  box.open();
  await untilBlocked(box, 1);
  assert.ok((await box.job('flood')).blocked);
  assert.equal((await box.exec('--', 'echo', 'hi')).stdout, 'hi\n');

  const second = stream(t, box, 'attach', box.url, 'flood');
  assert.equal((await digest(second.stdout)).size, size);
  assert.equal(await second.exit, 0);
  assertPeakUnder(t, box, 32 * MIB);
});

test('many stalled readers and writers hold up nobody else, in bounded memory', async (t) => {
  const count = sanitized ? 6 : 30;
  const box = await startBox(t);
  for (let i = 0; i < count; i++) {
    // Each takes data at full speed first, so that its windows are wide open when it stalls.
    const client = stream(t, box, 'exec', box.url, '-i', '-c', 'head -c 8M >/dev/null; yes');
    Readable.from(noise(GIB)).pipe(client.stdin);
    let taken = 0;
    client.stdout.on('data', (chunk) => (taken += chunk.length) > 8 * MIB && client.stdout.pause());
    await waitFor(() => client.stdout.isPaused());
  }
  await untilBlocked(box, count);
  const input = seq(1000000);
  assert.ok((await box.exec('-i', '--', 'cat', { input })).stdout === input);
  assertPeakUnder(t, box, 64 * MIB);
});

test('a reader that stalls for longer than the give-up time loses nothing', async (t) => {
  const box = await startBox(t);
  const client = stream(t, box, 'exec', box.url, '--give-up', '1s', '--', 'head', '-c', '32M', '/dev/zero');
  await sleep(2500);
  assert.equal((await digest(client.stdout)).size, 32 * MIB);
  assert.equal(await client.exit, 0);
});

test('a stalled observer does not slow the job, and is told of the gap', async (t) => {
  const box = await startBox(t);
  const consumer = stream(t, box, 'exec', box.url, '--id', 'job', '-c', `echo $$ >pids; ${gate()}; head -c 64M /dev/zero; echo end`);
  await box.pids();
  const observer = box.gangway.start('logs', box.url, 'job', '-f');
  await waitFor(() => fs.readdirSync(`/proc/${observer.pid}/fd`).length > 3);
  observer.kill('SIGSTOP');
  box.open();
  assert.equal((await digest(consumer.stdout)).size, 64 * MIB + 4);
  observer.kill('SIGCONT');
  assert.match((await observer.done).stderr, /no longer kept|gap/);
});

const diskUse = async (dir) => Number((await run('du', ['-sb', dir])).stdout.match(/^\d+/)[0]);

test('at its quota a recorded job blocks until it is read, and loses nothing', async (t) => {
  const box = await startBox(t, { args: ['--job-quota', String(MIB)] });
  await box.detach('job', '--', 'seq', 1000000);
  await waitFor(async () => (await box.job('job')).blocked === 'quota');
  assert.match((await box.gangway.ok('jobs', box.url)).stdout, /blocked \(quota\)/);
  assert.ok((await diskUse(box.state)) < 1.5 * MIB);
  assert.ok((await box.gangway.ok('attach', box.url, 'job')).stdout === seq(1000000));
  await waitFor(async () => (await diskUse(box.state)) < 1.5 * MIB);

  const kept = await box.gangway.ok('logs', box.url, 'job');
  assert.match(kept.stderr, /no longer kept/);
  assert.ok(kept.stdout.length > MIB / 2 && seq(1000000).endsWith(kept.stdout));
  assertRefused(await box.gangway('attach', box.url, 'job', '--from', 0), /no longer keeps/);
});

test('at the total quota, a job goes on as long as its output is delivered', async (t) => {
  const box = await startBox(t, { args: ['--total-quota', String(8 * MIB), '--job-quota', String(GIB)] });
  await box.detach('hoarder', '--', 'yes');
  await waitFor(async () => (await box.job('hoarder')).blocked === 'quota');
  const consumer = stream(t, box, 'exec', box.url, '--record', '--', 'head', '-c', '40M', '/dev/zero');
  assert.equal((await digest(consumer.stdout)).size, 40 * MIB);
  assert.equal(await consumer.exit, 0);
});

// O_DIRECT puts a pipe in packet mode, where a read that is too short discards the rest of a packet.
const packets = (size) => `dd if=/dev/zero bs=1M count=${size / MIB} oflag=direct status=none`;

test('packets that follow bulk output arrive whole', async (t) => {
  const box = await startBox(t);
  const consumer = stream(t, box, 'exec', box.url, '-c', `head -c 16M /dev/zero; ${packets(16 * MIB)}`);
  assert.equal((await digest(consumer.stdout)).size, 32 * MIB);
});

test('packets that meet a full journal arrive whole', async (t) => {
  const box = await startBox(t);
  const consumer = stream(t, box, 'exec', box.url, '--id', 'job', '-c', `echo $$ >pids; ${packets(32 * MIB)}`);
  await box.pids();
  await waitFor(async () => (await box.job('job')).blocked === 'unread');
  assert.equal((await digest(consumer.stdout)).size, 32 * MIB);
});

test('one input that is larger than the quota does not block a job for good', async (t) => {
  const box = await startBox(t, { args: ['--job-quota', String(MIB)] });
  const client = await new WireClient(box.url, box.token).connect();
  defer(t, () => client.drop());
  const argv = ['sh', '-c', 'head -c 2M >/dev/null; echo taken; exec sleep 1000'];
  const { journal } = await client.join('job.spawn', { job: 'j', argv, stdin: true, record: true, record_stdin: true });
  await client.request('job.input', { job: 'j', data: 'x'.repeat(2 * MIB) });
  let record;
  do record = await journal.next();
  while (record.type !== 'stdout');
  assert.equal(String(record.data), 'taken\n');
});

test('a blocked job can still be signalled, waited for and read to its end', async (t) => {
  const box = await startBox(t, { args: ['--job-quota', String(MIB)] });
  await box.detach('job', '--', 'yes');
  await waitFor(async () => (await box.job('job')).blocked === 'quota');
  await box.gangway.ok('kill', box.url, 'job', '--signal', 'INT');
  assert.equal((await box.gangway('wait', box.url, 'job')).code, 130);
  assert.equal((await box.gangway('attach', box.url, 'job')).code, 130);
});

test('a job that ended while it was blocked keeps its result across a restart', async (t) => {
  const box = await startBox(t, { args: ['--job-quota', String(MIB)] });
  await box.detach('job', '--', 'yes');
  await waitFor(async () => (await box.job('job')).blocked === 'quota');
  await box.program.stop();
  const next = await startBox(t, { state: box.state });
  assert.equal((await next.gangway('attach', next.url, 'job')).code, 143);
});

test('under the total quota the output of the oldest finished jobs makes way', async (t) => {
  const box = await startBox(t, { args: ['--total-quota', String(4 * MIB)] });
  await box.detach('running', '-c', 'echo kept; sleep 600');
  for (let i = 0; i < 8; i++) await box.gangway.ok('exec', box.url, '--record', '--id', `j${i}`, '--', 'head', '-c', '1M', '/dev/zero');
  await waitFor(async () => (await diskUse(box.state)) < 4.5 * MIB);
  assert.deepEqual((await box.jobs()).filter((job) => job.oldest !== job.exit_offset).map(({ job }) => job), ['running', 'j5', 'j6', 'j7']);
});

test('the last output of a job that is not recorded stays for later readers', async (t) => {
  const box = await startBox(t);
  await box.gangway.ok('exec', box.url, '--id', 'job', '-c', 'echo one; sleep 0.2; echo two; sleep 0.2');
  const { stdout, stderr } = await box.gangway.ok('logs', box.url, 'job');
  assert.deepEqual([stdout, stderr], ['one\ntwo\n', '']);
});

test('what finished jobs hold in memory is bounded', async (t) => {
  const box = await startBox(t);
  const client = await new WireClient(box.url, box.token).connect();
  defer(t, () => client.drop());
  const count = sanitized ? 40 : 600;
  for (let i = 0; i < count; i++) {
    const { journal } = await client.join('job.spawn', { job: `j${i}`, argv: ['head', '-c', '60K', '/dev/zero'] });
    await journal.rest();
  }
  await waitFor(async () => (await box.jobs()).reduce((sum, job) => sum + job.exit_offset - job.oldest, 0) <= 8 * MIB);
  assert.equal((await box.jobs()).at(-1).job, `j${count - 1}`);
  assertPeakUnder(t, box, 32 * MIB);
});

test('a full disk holds up one job, which says why and goes on when there is space', async (t) => {
  const dir = scratch(t);
  fs.mkdirSync(join(dir, 'disk'));
  const onSmallDisk = ['--map-root-user', '--mount', 'sh', '-c', 'mount -t tmpfs -o size=8m tmpfs disk && exec "$@"', 'sh'];
  if ((await run('unshare', [...onSmallDisk, 'true'], { cwd: dir })).code !== 0) return t.skip('this machine gives no mount namespace');
  const flags = ['--port', '0', '--bind', '127.0.0.1', '--state', join(dir, 'disk/state'), '--token-sha256', sha256('token')];
  const bridge = start(t, 'unshare', [...onSmallDisk, paths.bridge, ...flags], { cwd: dir });
  const url = `ws://127.0.0.1:${JSON.parse((await bridge.waitForOutput(/^.*\n/))[0]).port}`;
  const gangway = command(t, environment(t, { GANGWAY_TOKEN: 'token' }));

  await gangway.ok('exec', url, '--', 'fallocate', '-l', '7900K', 'disk/filler');
  const client = gangway.start('exec', url, '--record', '--id', 'job', '--', 'seq', 800000);
  await client.waitForOutput(/held up.*No space left/, 'stderr');
  await waitFor(async () => /blocked \(disk\)/.test((await gangway.ok('jobs', url)).stdout));
  assert.ok((await gangway.ok('exec', url, '--', 'seq', 500000)).stdout === seq(500000));
  assert.equal((await gangway('exec', url, '--record', '-c', 'exit 7')).code, 7);

  await gangway.ok('exec', url, '--', 'rm', 'disk/filler');
  const { code, stdout } = await client.done;
  assert.ok(code === 0 && stdout === seq(800000));
  assert.ok((await gangway.ok('logs', url, 'job')).stdout === seq(800000));
});
