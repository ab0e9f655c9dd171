// The bridge's limits, from just below and just above: only the one thing past a limit is refused.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import * as fs from 'node:fs';
import * as net from 'node:net';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { ofType, parseLines } from '../../fixtures/agents.mjs';
import { defer, paths, plainTest, run, scratch, sha256, waitFor } from '../../fixtures/harness.mjs';
import { hostileBridge } from '../../fixtures/hostile-files.mjs';
import { MIB, assertRefused, connect, gate, memory } from '../../fixtures/jobs.mjs';
import { IN_TIME, capMemory, capped, descriptors, startCappedBox, startEcho, startThrough } from '../../scarcity/kit.mjs';

const times = (count, make) => Promise.all(Array.from({ length: count }, (_, i) => make(i)));
const nested = (levels) => (levels ? [nested(levels - 1)] : 0);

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

/** A job whose description takes a little over 16,000 bytes. */
const spawnPadded = (client) => client.request('job.spawn', { job: 'job', argv: ['sh', '-c', gate()], meta: { pad: 'x'.repeat(16_000) } });

function stopAcknowledging(client) {
  const { transmit } = client;
  client.transmit = (message) => message.includes('"ack"') || transmit.call(client, message);
  return client;
}

/** Has the bridge keep that many descriptions of the padded job for the client. */
async function hoard(client, replies) {
  stopAcknowledging(client);
  await times(replies, () => client.request('job.get', { job: 'job' }));
  return client;
}

/** Gives an owner's client, and a function that connects an observer. */
async function admitObservers(t, box) {
  const owner = await connect(t, box);
  await owner.request('token.add', { sha256: sha256('observer'), scope: 'observer' });
  await spawnPadded(owner);
  return { owner, observer: () => connect(t, { ...box, token: 'observer' }) };
}

/** Starts a request to upgrade, and gives the socket and a function that finishes it and gives the status. */
function beginUpgrade(t, { port }) {
  const socket = net.connect(port, '127.0.0.1').on('error', () => {});
  defer(t, () => socket.destroy());
  socket.write(
    'GET /gangway HTTP/1.1\r\nHost: box\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n' +
      'Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\n',
  );
  const finish = async (token) => {
    socket.write(`Authorization: Bearer ${token}\r\n\r\n`);
    return Number(String((await once(socket, 'data'))[0]).split(' ')[1]);
  };
  return { socket, finish };
}

// ---- Sizes ----

describe('a control message may have 4 MiB and 32 levels', { concurrency: 2 }, () => {
  /** Members that bring a message with these others to exactly that size. */
  const padTo = (size, others) => ({ pad: ' '.repeat(size - JSON.stringify({ ...others, pad: '' }).length) });

  test('on its way to the bridge', IN_TIME, async (t) => {
    const box = await startCappedBox(t);
    const echoes = await startEcho(box);
    const head = { seq: 1, op: 'bridge.status' };
    for (const [within, past, reason] of [
      [padTo(4 * MIB, head), padTo(4 * MIB + 1, head), /4 MiB/],
      [{ pad: nested(31) }, { pad: nested(32) }, /32 levels/],
    ]) {
      const client = await connect(t, box);
      assert.equal((await client.request(head.op, within)).pid, box.pid);
      client.send({ op: head.op, ...past });
      assert.match((await once(client, 'down'))[1], reason);
    }
    await echoes();
  });

  test('on its way to the host', IN_TIME, async (t) => {
    const status = { type: 'file', mode: 0o644, uid: 0, gid: 0, size: 1234, mtime: 0, mtime_ns: 0 };
    const head = { seq: 1, op: 'reply', re: 1, ...status };
    const extras = { long: padTo(4 * MIB, head), longer: padTo(4 * MIB + 1, head), deep: { pad: nested(31) }, deeper: { pad: nested(32) } };
    const { env } = await hostileBridge(t, { 'fs.stat': ({ path }) => ({ ...status, ...extras[path] }) });
    const stat = (path) => run(...capped(32 * MIB, paths.gangway, 'fs', 'box', 'stat', '--json', path), { env });
    for (const path of ['long', 'deep']) assert.match((await stat(path)).stdout, /"size":1234/);
    assert.match((await stat('longer')).stderr, /longer than 4 MiB/);
    assert.match((await stat('deeper')).stderr, /32 levels/);
  });

  test('and the host sends none that is longer', IN_TIME, async (t) => {
    const box = await startCappedBox(t, 64 * MIB);
    const dir = scratch(t);
    const execWith = (size) => {
      const files = ['A', 'B'].map((name) => join(dir, name));
      for (const file of files) fs.writeFileSync(file, `${file.at(-1)}=${'x'.repeat(size / 2)}\n`);
      const args = ['exec', box.url, ...files.flatMap((file) => ['--env-file', file]), '--', 'true'];
      return run(...capped(64 * MIB, paths.gangway, ...args), { env: box.gangway.env });
    };
    assert.match((await execWith(4 * MIB - 1024)).stderr, /E2BIG/); // so it reached the sandbox
    assertRefused(await execWith(4 * MIB), /4 MiB/);
    assert.equal((await box.jobs()).length, 1);
  });
});

plainTest("an agent's line may have 64 MiB and 256 levels; one past that is passed on raw", IN_TIME, async (t) => {
  const box = await startCappedBox(t);
  const agent = join(scratch(t), 'agent');
  const body = (text) => `{"type":"assistant","message":{"id":"${text}","content":[{"type":"text","text":"${text}"}]},"pad":`;
  const long = (text, size) => `printf '%s"' '${body(text)}'; head -c ${size - body(text).length - 3} /dev/zero | tr '\\0' x; echo '"}'`;
  const deep = (text, levels) => `echo '${body(text)}${JSON.stringify(nested(levels - 1))}}'`;
  const script = [
    '#!/bin/sh',
    `head -n 1 | sed 's/.*\\("request_id":"[^"]*"\\).*/{"type":"control_response","response":{"subtype":"success",\\1}}/'`,
    'read -r prompt',
    ...[long('long', 64 * MIB), long('longer', 64 * MIB + 1), deep('deep', 256), deep('deeper', 257)],
    `echo '{"type":"result","subtype":"success","is_error":false,"result":"done"}'`,
    'exec cat >/dev/null',
  ];
  fs.writeFileSync(agent, script.join('\n'), { mode: 0o755 });
  const args = ['agent', box.url, '--agent', 'claude', '--agent-bin', agent, '--json', 'go'];
  const { code, stdout, stderr } = await run(...capped(256 * MIB, paths.gangway, ...args), { env: box.gangway.env });
  assert.equal(code, 0, stderr);
  const events = parseLines(stdout);
  assert.deepEqual(ofType(events, 'text').map(({ text }) => text), ['long', 'deep']);
  const [longer, deeper] = ofType(events, 'raw');
  assert.match(longer.error, /more than 64 MiB/);
  assert.ok(longer.text.startsWith(body('longer')) && deeper.text.startsWith(body('deeper')));
});

plainTest('a file and a stream of four times the memory of either end go both ways', IN_TIME, async (t) => {
  const box = await startCappedBox(t, 48 * MIB);
  await box.named();
  const size = 192 * MIB;
  const script = `set -eo pipefail; head -c ${size} /dev/zero | "$0" cp - box:big; "$0" cp box:big - | "$0" exec box -i -- cat | wc -c`;
  const { stdout, stderr } = await run(...capped(48 * MIB, 'bash', '-c', script, paths.gangway), { env: box.gangway.env });
  assert.equal(stdout, `${size}\n`, stderr);
});

test('by default the journals take a quarter of the disk, and one job half of that', IN_TIME, async (t) => {
  const dir = scratch(t);
  const onSmallDisk = ['unshare', '--map-root-user', '--mount', 'sh', '-c', `mount -t tmpfs -o size=128m tmpfs ${dir} && exec "$@"`, 'sh'];
  if ((await run(onSmallDisk[0], [...onSmallDisk.slice(1), 'true'])).code !== 0) return t.skip('this machine gives no mount namespace');
  const box = await startThrough(t, [...onSmallDisk, paths.bridge], { state: join(dir, 'state') });
  await capMemory(box.pid, 32 * MIB);
  const client = await connect(t, box);
  const write = async (job, size) => {
    await client.request('job.spawn', { job, argv: ['sh', '-c', `head -c ${size} /dev/zero; : >${job}; ${gate()}`], record: true });
    return waitFor(async () => {
      const isWritten = fs.existsSync(join(box.dir, job));
      const { blocked, end } = await client.request('job.get', { job });
      return (blocked || (isWritten && end > size)) && { blocked, mib: Math.floor(end / MIB) };
    });
  };
  assert.deepEqual(await write('over', 17 * MIB), { blocked: 'quota', mib: 16 });
  assert.deepEqual(await write('under', 15 * MIB), { blocked: undefined, mib: 15 });
  // The total is all but used up, and a running job may store 4 MiB regardless.
  assert.deepEqual(await write('late', 15 * MIB), { blocked: 'quota', mib: 4 });
  const { journal } = await client.join('job.spawn', { job: 'disk', argv: ['fallocate', '-l', '90M', join(dir, 'rest')] });
  assert.equal((await journal.rest()).result.code, 0);
});

// ---- Counts ----

test('at 256 connections, a client can still replace its own dead one', IN_TIME, async (t) => {
  const box = await startCappedBox(t, 48 * MIB);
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

describe('without a token', { concurrency: 2 }, () => {
  test('a caller has 5 s to show one', IN_TIME, async (t) => {
    const box = await startCappedBox(t);
    const began = performance.now();
    const [timely, late] = [beginUpgrade(t, box), beginUpgrade(t, box)];
    const lasted = once(late.socket.resume(), 'close').then(() => performance.now() - began);
    await sleep(3000);
    assert.equal(await timely.finish(box.token), 101);
    assert.ok((await lasted) > 4900);
    assert.equal(await beginUpgrade(t, box).finish(box.token), 101);
    assert.ok(!timely.socket.resume().closed);
  });

  test('2,000 silent or slow callers keep out no owner, and disturb no job', IN_TIME, async (t) => {
    const box = await startCappedBox(t);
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
});

plainTest('1,024 jobs run at once, and the next is refused until one ends', IN_TIME, async (t) => {
  const box = await startCappedBox(t);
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

test('8,192 requests may wait for jobs, and those of a client that has gone do not count', IN_TIME, async (t) => {
  const box = await startCappedBox(t);
  await box.detach('job', '-c', gate());
  const [first, second, third] = await times(3, () => connect(t, box));
  const waitOn = (client) => client.request('job.wait', { job: 'job' });
  let early = 0;
  for (const client of [first, second]) {
    for (let i = 0; i < 4095; i++) waitOn(client).catch(() => early++);
    await client.request('bridge.status');
  }
  const last = [waitOn(first), waitOn(third)];
  await assert.rejects(first.request('bridge.status'), /4096 requests waiting/);
  await assert.rejects(waitOn(third), /8192 requests already wait/);
  assert.equal(early, 0);
  second.send({ op: 'bye' });
  await once(second, 'down');
  const later = waitOn(third);
  await third.request('bridge.status');
  box.open();
  for (const { result } of await Promise.all([...last, later])) assert.equal(result.code, 0);
});

test('clients that are away hold 16 MiB of replies in all, and the heaviest is forgotten first', IN_TIME, async (t) => {
  const box = await startCappedBox(t);
  const light = await connect(t, box);
  await spawnPadded(light);
  await leave(light);
  const leaveUnacknowledged = async (replies) => leave(await hoard(await connect(t, box), replies));
  const [heavy, middling] = [await leaveUnacknowledged(600), await leaveUnacknowledged(400)];
  await waitFor(() => box.program.stderr.match(/disconnects/g)?.length === 3);
  assert.doesNotMatch(box.program.stderr, /forgotten/);
  const last = await leaveUnacknowledged(50);
  await box.program.waitForOutput('forgotten', 'stderr');
  assert.deepEqual(await Promise.all([light, heavy, middling, last].map(isRemembered)), [true, false, true, true]);
});

test('a client may leave 16 MiB of replies unacknowledged, however they come about', IN_TIME, async (t) => {
  const box = await startCappedBox(t);
  await spawnPadded(await connect(t, box));
  const asker = await hoard(await connect(t, box), 1000);
  hoard(asker, 30).catch(() => {});
  assert.match((await once(asker, 'down'))[1], /16 MiB/);

  // These replies would come to 64 MiB, all at one moment, and the client says nothing more.
  const waiter = stopAcknowledging(await connect(t, box));
  for (let i = 0; i < 4000; i++) waiter.send({ op: 'job.wait', job: 'job' });
  await waiter.request('bridge.status');
  box.open();
  assert.match((await once(waiter, 'down'))[1], /16 MiB/);
});

plainTest('all clients together hold 128 MiB of messages, and observers get only half of that', IN_TIME, async (t) => {
  const box = await startCappedBox(t, 160 * MIB);
  const { owner, observer } = await admitObservers(t, box);
  const isDropped = async (client, act) => {
    const outcome = await Promise.race([act(client).then(() => null), once(client, 'down')]);
    if (outcome) assert.match(outcome[1], /too many messages/);
    return Boolean(outcome);
  };
  const holdReplies = (client) => hoard(client, 900); // 14.1 MiB
  const holdHalfAMessage = ({ socket }) => {
    socket.send(Buffer.alloc(4 * MIB - 1, ' '), { binary: false, fin: false });
    socket.ping();
    return once(socket, 'pong');
  };
  const fill = async (arrive, act) => {
    let count = 0;
    while (!(await isDropped(await arrive(), act))) count++;
    return count;
  };
  assert.equal(await fill(observer, holdReplies), 4);
  assert.equal(await fill(observer, holdHalfAMessage), 1);
  assert.equal(await fill(() => connect(t, box), holdReplies), 4);
  for (const client of [owner, await observer()]) assert.equal((await client.request('job.get', { job: 'job' })).state, 'running');
});

describe('observers keep no owner', { concurrency: 2 }, () => {
  test('from connecting', IN_TIME, async (t) => {
    const box = await startCappedBox(t, 48 * MIB);
    await admitObservers(t, box);
    const knock = (token) => beginUpgrade(t, box).finish(token);
    for (let i = 1; i < 128; i++) assert.equal(await knock('observer'), 101);
    assert.equal(await knock('observer'), 503);
    for (let i = 128; i < 256; i++) assert.equal(await knock(box.token), 101);
    assert.equal(await knock(box.token), 503);
  });

  test('from coming back, though only 1,024 who are away are remembered', IN_TIME, async (t) => {
    const box = await startCappedBox(t);
    const { owner, observer } = await admitObservers(t, box);
    await leave(await hoard(owner, 500));
    const away = [];
    while (away.length < 1024) away.push(await leave(await observer()));
    await box.program.waitForOutput('forgotten', 'stderr');
    assert.deepEqual([await isRemembered(away[1]), await isRemembered(away[0])], [true, false]);
    const lighter = [await leave(await hoard(await observer(), 400)), await leave(await hoard(await observer(), 300))];
    await waitFor(() => box.program.stderr.includes(`client ${lighter[0].hello.conversation} is forgotten`));
    assert.deepEqual(await Promise.all([owner, ...lighter].map(isRemembered)), [true, false, true]);
  });

  test('from streams, waits or listings of processes', IN_TIME, async (t) => {
    const box = await startCappedBox(t);
    const { owner, observer } = await admitObservers(t, box);
    const [first, second] = await times(2, observer);
    const job = { job: 'small' };
    const { end } = await owner.request('job.spawn', { ...job, argv: ['sh', '-c', gate()] });
    await times(4096, (stream) => first.request('job.observe', { ...job, stream, from: end }, () => {}));
    await assert.rejects(second.join('job.observe', job), /4096 in all/);
    assert.equal((await box.exec('--', 'echo', 'in')).stdout, 'in\n');

    for (let i = 0; i < 4095; i++) first.send({ op: 'job.wait', ...job });
    await first.request('bridge.status');
    second.send({ op: 'job.wait', ...job });
    await assert.rejects(second.request('job.wait', job), /4096 requests already wait/);
    const waiting = owner.request('job.wait', job);

    // Stopped, the bridge finds them all at once.
    const list = (client) => client.request('job.get', { ...job, processes: true });
    process.kill(box.pid, 'SIGSTOP');
    const listings = Promise.allSettled([...Array(40).fill(second), owner].map(list));
    process.kill(box.pid, 'SIGCONT');
    const outcomes = (await listings).map(({ status }) => status === 'fulfilled');
    assert.deepEqual([outcomes.pop(), outcomes.includes(false)], [true, true]);

    for (const client of [first, second]) client.drop();
    box.open();
    assert.equal((await waiting).result.code, 0);
  });
});
