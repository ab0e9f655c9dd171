// `gangway forward`, each way. The bridge is on this machine, so "the sandbox" is loopback too.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import * as fs from 'node:fs';
import net from 'node:net';
import { networkInterfaces } from 'node:os';
import { test } from 'node:test';
import { defer, plainTest, sha256, startBridge, waitFor } from '../../fixtures/harness.mjs';
import { Relay, seededOffsets } from '../../fixtures/relay.mjs';
import { refused } from '../../fixtures/sandboxes.mjs';

const MIB = 1 << 20;

async function serve(t, handle, host = '127.0.0.1') {
  const sockets = new Set();
  const server = net.createServer({ allowHalfOpen: true }, (socket) => {
    sockets.add(socket.on('error', () => {}));
    handle(socket);
  });
  await once(server.listen(0, host), 'listening');
  defer(t, () => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  return server.address().port;
}

const echo = (socket) => socket.pipe(socket);

function connect(t, port, host = '127.0.0.1') {
  const socket = net.connect({ host, port, allowHalfOpen: true }).on('error', () => {});
  defer(t, () => socket.destroy());
  return socket;
}

/** All that arrives, and how it ended: "end", or an error's code. */
function receive(socket) {
  const chunks = [];
  socket.on('data', (chunk) => chunks.push(chunk));
  return new Promise((done) => {
    socket.on('end', () => done({ data: Buffer.concat(chunks), ending: 'end' }));
    socket.on('error', ({ code }) => done({ data: Buffer.concat(chunks), ending: code }));
  });
}

const exchange = async (t, port, data) => (await receive(connect(t, port).end(data))).data;

async function freePort() {
  const server = net.createServer();
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

async function forward(gangway, url, ...args) {
  const program = gangway.start('forward', url, '--json', args);
  const said = JSON.parse((await program.waitForOutput(/^.*\n/))[0]);
  return { program, said, port: said.reverse ? said.remote_port : said.local_port };
}

const memoryOf = (pid) => 1024 * fs.readFileSync(`/proc/${pid}/status`, 'utf8').match(/VmHWM:\s*(\d+)/)[1];

for (const way of ['forward', 'reverse']) {
  const to = (port) => (way === 'forward' ? [`0:${port}`] : ['--reverse', `${port}:0`]);
  const tunnelTo = async (t, handle, host) => {
    const bridge = await startBridge(t);
    return { bridge, ...(await forward(bridge.gangway, bridge.url, to(await serve(t, handle, host)))) };
  };

  test(`${way}: each side can close its half, and still hear the other`, async (t) => {
    let heard;
    const { port } = await tunnelTo(t, async (socket) => {
      if (heard) socket.end(sha256((await receive(socket)).data));
      else heard = receive(socket.end('bye'));
    });
    const socket = connect(t, port);
    assert.equal(String((await receive(socket)).data), 'bye');
    socket.end('still talking');
    assert.equal(String((await heard).data), 'still talking');

    const data = randomBytes(3 * MIB);
    assert.equal(String(await exchange(t, port, data)), sha256(data));
  });

  test(`${way}: more callers than are carried at once all get their own bytes, and leave nothing`, async (t) => {
    const { port, program } = await tunnelTo(t, echo);
    const descriptors = () => fs.readdirSync(`/proc/${program.pid}/fd`).length;
    const before = descriptors();
    const sent = Array.from({ length: 300 }, (_, i) => `caller ${i}`.repeat(i));
    const answers = await Promise.all(sent.map((text) => exchange(t, port, text)));
    assert.deepEqual(answers.map(String), sent);
    await waitFor(() => descriptors() === before);
  });

  test(`${way}: a connection outlives cuts of the link`, async (t) => {
    const bridge = await startBridge(t);
    const relay = await Relay.start(bridge.port);
    defer(t, () => relay.kill());
    const { port } = await forward(bridge.gangway, relay.url, to(await serve(t, echo)));
    const data = randomBytes(2 * MIB);
    relay.cutAt('up', seededOffsets(1, 6, data.length, 2000));
    relay.cutAt('down', seededOffsets(2, 6, data.length, 2000));
    assert.equal(sha256(await exchange(t, port, data)), sha256(data));
    assert.equal(relay.cuts, 12);
    relay.cut();
    assert.equal(String(await exchange(t, port, 'during the outage')), 'during the outage');
  });

  test(`${way}: a reset arrives as a reset, each way`, async (t) => {
    const accepted = [];
    const { port } = await tunnelTo(t, (socket) => accepted.push(socket));
    for (const resetter of [0, 1]) {
      const pair = [connect(t, port), await waitFor(() => accepted.pop())];
      const [ended, spoke] = [receive(pair[1 - resetter]), once(pair[1 - resetter], 'data')];
      pair[resetter].write('half');
      await spoke;
      pair[resetter].resetAndDestroy();
      assert.equal((await ended).ending, 'ECONNRESET');
    }
  });

  plainTest(`${way}: a reader that stalls holds up only its own sender`, async (t) => {
    const accepted = [];
    const { port, program, bridge } = await tunnelTo(t, (socket) => accepted.push(socket));
    const pair = [connect(t, port), await waitFor(() => accepted.pop())];
    const before = [memoryOf(program.pid), memoryOf(bridge.pid)];
    const block = Buffer.alloc(96 * MIB);
    for (const socket of pair) socket.end(block);
    for (let i = 0; i < 20; i++) {
      const answer = exchange(t, port, 'ping');
      echo(await waitFor(() => accepted.pop()));
      assert.equal(String(await answer), 'ping');
    }
    assert.ok(pair.every((socket) => !socket.writableFinished));
    for (const { data } of await Promise.all(pair.map(receive))) assert.equal(data.length, block.length);
    assert.ok(memoryOf(program.pid) - before[0] < 40 * MIB);
    assert.ok(memoryOf(bridge.pid) - before[1] < 32 * MIB);
  });

  test(`${way}: a port where nothing listens resets the caller, with a warning`, async (t) => {
    const { gangway, url } = await startBridge(t);
    const { port, program } = await forward(gangway, url, to(await freePort()));
    for (let i = 0; i < 2; i++) assert.equal((await receive(connect(t, port))).ending, 'ECONNRESET');
    await program.waitForOutput(way === 'forward' ? /nothing listens on port/ : /cannot connect to port/, 'stderr');
  });

  if (Object.values(networkInterfaces()).flat().some(({ address }) => address === '::1')) {
    test(`${way}: a server on ::1 alone is found`, async (t) => {
      const { port } = await tunnelTo(t, echo, '::1');
      assert.equal(String(await exchange(t, port, 'six')), 'six');
    });
  }

  test(`${way}: it binds 127.0.0.1 alone, and an interrupt closes the port`, async (t) => {
    const { port, program } = await tunnelTo(t, echo);
    assert.equal((await receive(connect(t, port, '127.0.0.2'))).ending, 'ECONNREFUSED');
    const socket = connect(t, port);
    const ended = receive(socket);
    socket.write('x');
    await once(socket, 'data');
    program.kill('SIGINT');
    assert.equal((await program.done).code, 130);
    assert.equal((await ended).ending, 'ECONNRESET');
    assert.equal((await receive(connect(t, port))).ending, 'ECONNREFUSED');
  });
}

test('callers wait for the next host, which takes the port from a live one too', async (t) => {
  const { gangway, url } = await startBridge(t);
  const local = await serve(t, echo);
  const first = await forward(gangway, url, '--reverse', `${local}:0`);
  const ports = `${local}:${first.port}`;
  assert.equal(String(await exchange(t, first.port, 'one')), 'one');
  first.program.kill('SIGKILL');
  await first.program.done;
  await gangway.ok('jobs', url); // by now the bridge has seen that connection end

  const waiting = exchange(t, first.port, 'two');
  const second = await forward(gangway, url, '--reverse', ports);
  assert.equal(String(await waiting), 'two');
  await forward(gangway, url, '--reverse', ports);
  await refused(second.program.done, /now served by another client/);
  assert.equal(String(await exchange(t, first.port, 'three')), 'three');
});

test('several ports, --bind, and the plain output', async (t) => {
  const { gangway, url } = await startBridge(t);
  const targets = await Promise.all(['a', 'b'].map((name) => serve(t, (socket) => socket.end(name))));
  const program = gangway.start('forward', url, '--bind', '127.0.0.2', targets.map((port) => `0:${port}`));
  const line = (port) => `127\\.0\\.0\\.2:(\\d+) -> port ${port} of the sandbox\n`;
  const [, ...ports] = await program.waitForOutput(new RegExp(targets.map(line).join('')));
  const answers = await Promise.all(ports.map((port) => receive(connect(t, port, '127.0.0.2'))));
  assert.deepEqual(answers.map(({ data }) => String(data)), ['a', 'b']);
});

test('a link that stays lost ends it, and resets its callers', async (t) => {
  const bridge = await startBridge(t);
  const relay = await Relay.start(bridge.port);
  defer(t, () => relay.kill());
  const { port, program } = await forward(bridge.gangway, relay.url, '--give-up', '1s', `0:${await serve(t, echo)}`);
  relay.freeze();
  const ended = receive(connect(t, port));
  await refused(program.done, /link lost/);
  assert.equal((await ended).ending, 'ECONNRESET');
});

test('mistakes are named', async (t) => {
  const { gangway, url } = await startBridge(t);
  const taken = await serve(t, echo);
  for (const ports of ['http', '1:2:3', '70000:1', '1:', '1:-2']) {
    await refused(gangway('forward', url, ports), /is not LOCAL:REMOTE/);
  }
  await refused(gangway('forward', url, '0'), /only the port that listens may be 0/);
  await refused(gangway('forward', url, '0:1', '--bind', 'localhost'), /not a numeric address/);
  await refused(gangway('forward', url, `${taken}:1`), /already in use here/);
  await refused(gangway('forward', url, '--reverse', `1:${taken}`), /in the sandbox: Address (already )?in use/);
  const { token } = JSON.parse((await gangway.ok('token', 'new', url, '--scope', 'restricted', '--json')).stdout);
  for (const way of [[], ['--reverse']]) {
    await refused(gangway('forward', url, way, '1:1', { env: { GANGWAY_TOKEN: token } }), /scope restricted may not/);
  }
});
