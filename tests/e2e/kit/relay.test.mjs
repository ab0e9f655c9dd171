// The fault relay does what the other tests rely on it for.

import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import net from 'node:net';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';

import { Relay, seededOffsets } from '../../fixtures/relay.mjs';

/** A relay in front of an echo server, which counts what reaches it. */
async function echoRelay(t, options) {
  const heard = { bytes: 0 };
  const server = net.createServer({ noDelay: true }, (socket) => {
    socket.on('data', (data) => (heard.bytes += data.length));
    socket.on('error', () => {}).pipe(socket);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const relay = await Relay.start(server.address().port, options);
  t.after(() => relay.kill().then(() => server.close()));
  return { relay, heard };
}

/** Sends `data`, and gives what came back by the time that all had, or that the link ended. */
function echo(relay, data, wanted = data.length) {
  const socket = net.connect(relay.port, '127.0.0.1').on('error', () => {});
  const pieces = [];
  socket.on('data', (piece) => {
    pieces.push(piece);
    if (socket.bytesRead >= wanted) socket.destroy();
  });
  socket.write(data);
  return new Promise((resolve) => socket.on('close', () => resolve(Buffer.concat(pieces))));
}

test('bytes pass unchanged, whole or one at a time, and are counted', async (t) => {
  for (const [options, size] of [[{}, 8 << 20], [{ split: true }, 300]]) {
    const { relay } = await echoRelay(t, options);
    const data = randomBytes(size);
    assert.ok(data.equals(await echo(relay, data)));
    assert.deepEqual(relay.bytes, { up: size, down: size, dropped: 0 });
    assert.equal(relay.connections, 1);
  }
});

test('planned cuts fall on the exact byte, across connections', async (t) => {
  const { relay } = await echoRelay(t);
  const offsets = seededOffsets(7, 5, 3000);
  relay.cutAt('down', offsets);
  let total = 0;
  for (const offset of offsets) {
    total += (await echo(relay, randomBytes(3000))).length;
    assert.equal(total, offset);
  }
  assert.equal(relay.cuts, 5);
});

test('a delay and a throttle take at least their time', async (t) => {
  for (const options of [{ delayMs: 100 }, { bytesPerSecond: 500_000 }]) {
    const { relay } = await echoRelay(t, options);
    const start = performance.now();
    assert.equal((await echo(relay, randomBytes(100_000))).length, 100_000);
    assert.ok(performance.now() - start >= 199);
  }
});

test('a freeze holds bytes back until the thaw', async (t) => {
  const { relay, heard } = await echoRelay(t);
  relay.freeze();
  const reply = echo(relay, 'hello');
  await sleep(100);
  assert.equal(heard.bytes, 0);
  relay.thaw();
  assert.equal(String(await reply), 'hello');
});

test('dropped replies never arrive, though the request does', async (t) => {
  const { relay, heard } = await echoRelay(t);
  relay.freeze();
  const reply = echo(relay, 'hello');
  while (relay.connections === 0) await sleep(5);
  relay.dropReplies();
  relay.thaw();
  while (relay.bytes.dropped < 5) await sleep(5);
  relay.cut();
  assert.deepEqual([heard.bytes, (await reply).length], [5, 0]);
});

test('an idle link is closed, and a killed relay refuses until it listens again', async (t) => {
  const { relay } = await echoRelay(t, { idleMs: 50 });
  await echo(relay, 'a', Infinity);
  assert.equal(relay.idleCuts, 1);
  relay.options.idleMs = 0;
  await relay.kill();
  assert.equal((await echo(relay, 'b')).length, 0);
  await relay.listen();
  assert.equal(String(await echo(relay, 'c')), 'c');
});
