// The bridge's limits, from just below and just above: only the one thing past a limit is refused.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import * as fs from 'node:fs';
import * as net from 'node:net';
import { test } from 'node:test';
import { defer, plainTest, run, waitFor } from '../fixtures/harness.mjs';
import { MIB, assertRefused, connect, gate, memory, startBox } from '../fixtures/jobs.mjs';

const times = (count, make) => Promise.all(Array.from({ length: count }, (_, i) => make(i)));
const descriptors = (pid) => fs.readdirSync(`/proc/${pid}/fd`).map(Number);

/** A job that echoes. Gives a function that checks that it still does. */
async function startEcho(box) {
  const client = box.gangway.start('exec', box.url, '-i', '--id', 'echo', '--', 'cat');
  let sent = '';
  const check = async () => {
    const line = `line ${sent.length}\n`;
    sent += line;
    client.stdin.write(line);
    await client.waitForOutput(line);
    assert.equal(client.stdout, sent);
  };
  await check();
  return check;
}

/** Closes the connection without a goodbye, and gives the client. */
async function leave(client) {
  const { socket } = client;
  socket.close();
  await once(socket, 'close');
  return client;
}

async function isRemembered(client) {
  const { conversation } = client.hello;
  return (await client.connect()).hello.conversation === conversation;
}

test('at 256 connections, a client can still replace its own dead one', async (t) => {
  const box = await startBox(t);
  const relay = await box.relay();
  const client = await connect(t, { ...box, url: relay.url });
  for (let i = 1; i < 256; i++) await connect(t, box);
  assertRefused(await box.exec('--give-up', '500ms', '--', 'true'), /no bridge answered/);
  relay.freezeOpen();
  const answered = client.request('bridge.status');
  const refused = once(client, 'down').then(() => assert.fail('it was refused'));
  refused.catch(() => {});
  assert.ok(await Promise.race([isRemembered(client), refused]));
  assert.equal((await answered).pid, box.pid);
});

test('2,000 silent or slow callers without a token keep out no owner, and disturb no job', async (t) => {
  const box = await startBox(t);
  const echoes = await startEcho(box);
  const before = descriptors(box.pid).length;
  const callers = [];
  const trickle = setInterval(() => callers.forEach((caller, i) => i % 2 && caller.writable && caller.write('a')), 200);
  defer(t, () => {
    clearInterval(trickle);
    for (const caller of callers) caller.destroy();
  });
  for (let wave = 0; wave < 4; wave++) {
    await times(500, (i) => {
      const caller = net.connect(box.port, '127.0.0.1').on('error', () => {});
      callers.push(caller.resume());
      if (i % 2) caller.write('GET /gangway HTTP/1.1\r\nX-Slow: ');
      return once(caller, 'connect');
    });
    assert.equal((await box.exec('--', 'echo', 'in')).stdout, 'in\n');
    await echoes();
    await waitFor(() => descriptors(box.pid).length <= before + 256, { timeout: 4000 });
  }
  await waitFor(() => callers.every((caller) => caller.closed));
  await echoes();
  assert.doesNotMatch(box.program.stderr, /is back/);
});

plainTest('1,024 jobs run at once, and the next is refused until one ends', async (t) => {
  const box = await startBox(t);
  const echoes = await startEcho(box);
  const client = await connect(t, box);
  const started = await times(1023, (i) => client.request('job.spawn', { job: `j${i}`, argv: ['sleep', '600'] }));
  assert.deepEqual([...new Set(started.map((job) => job.state))], ['running']);
  assertRefused(await box.exec('-c', 'echo x >ran'), /already runs 1024 jobs/);
  assert.equal(box.read('ran'), '');
  assert.equal((await client.request('job.spawn', { job: 'j7', argv: ['sleep', '600'] })).pid, started[7].pid);
  await echoes();
  await client.request('job.stop', { job: 'j0' });
  assert.equal((await box.exec('--', 'echo', 'room')).stdout, 'room\n');
  assert.ok(memory(box.pid, 'VmHWM') < 32 * MIB);
  await client.request('bridge.stop');
  assert.equal((await box.program.done).code, 0);
});

for (const pty of [false, true]) {
  test(`running out of descriptors at any step of a spawn ${pty ? 'on a terminal ' : ''}fails only that`, async (t) => {
    const box = await startBox(t);
    const echoes = await startEcho(box);
    const client = await connect(t, box);
    const open = descriptors(box.pid);
    const free = Array.from({ length: 100 }, (_, fd) => fd).filter((fd) => !open.includes(fd));
    const leaveFree = async (count) => {
      assert.equal((await run('prlimit', ['--pid', String(box.pid), `--nofile=${free[count]}:`])).code, 0);
    };
    const attempt = async (job) => {
      const { journal } = await client.join('job.spawn', { job, argv: ['echo', 'ran'], pty });
      return (await journal.rest()).result;
    };
    let spare = 0;
    for (; ; spare++) {
      await leaveFree(spare);
      const outcome = await attempt(`j${spare}`).catch((error) => error);
      if (outcome.reason === 'exited') break;
      assert.match(outcome.message, /No file descriptors available|Too many open files/);
      await echoes();
      await waitFor(() => descriptors(box.pid).length === open.length);
    }
    assert.ok(spare > 5, `a job started with only ${spare} descriptors`);

    await leaveFree(0);
    const waiting = box.gangway.start('exec', box.url, '--', 'echo', 'let in');
    await echoes();
    await leaveFree(50);
    assert.equal((await waiting.done).stdout, 'let in\n');
  });
}

test('4,096 requests may wait for a job, and those of a client that has gone do not count', async (t) => {
  const box = await startBox(t);
  await box.detach('job', '-c', gate());
  const [first, second] = await times(2, () => connect(t, box));
  const waitOn = (client) => client.request('job.wait', { job: 'job' });
  let early = 0;
  for (let i = 0; i < 4095; i++) waitOn(first).catch(() => early++);
  await first.request('bridge.status');
  const last = waitOn(second);
  await assert.rejects(waitOn(second), { code: 'limit' });
  assert.equal(early, 0);
  first.send({ op: 'bye' });
  await once(first, 'down');
  const later = waitOn(second);
  await second.request('bridge.status');
  box.open();
  for (const { result } of await Promise.all([last, later])) assert.equal(result.code, 0);
});

test('clients that are away hold 16 MiB of replies in all, and the heaviest is forgotten first', async (t) => {
  const box = await startBox(t);
  const light = await connect(t, box);
  await light.request('job.spawn', { job: 'job', argv: ['true'], meta: { pad: 'x'.repeat(16_000) } });
  await leave(light);
  const leaveUnacknowledged = async (replies) => {
    const client = await connect(t, box);
    const { transmit } = client;
    client.transmit = (message) => message.includes('"ack"') || transmit.call(client, message);
    await times(replies, () => client.request('job.get', { job: 'job' }));
    return leave(client);
  };
  const [heavy, middling] = [await leaveUnacknowledged(600), await leaveUnacknowledged(400)];
  await waitFor(() => box.program.stderr.match(/disconnects/g)?.length === 3);
  assert.doesNotMatch(box.program.stderr, /forgotten/);
  const last = await leaveUnacknowledged(50);
  await box.program.waitForOutput('forgotten', 'stderr');
  assert.deepEqual(await Promise.all([light, heavy, middling, last].map(isRemembered)), [true, false, true, true]);
});
