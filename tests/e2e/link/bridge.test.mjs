// Starting the bridge, and who gets in.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import * as fs from 'node:fs';
import http from 'node:http';
import net from 'node:net';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { alive, command, defer, environment, paths, plainTest, run, scratch, sha256, start, waitFor } from '../../fixtures/harness.mjs';
import { assertRefused, startBox } from '../../fixtures/jobs.mjs';

const LOOPBACK = ['--port', '0', '--bind', '127.0.0.1'];
const UPGRADE = {
  Connection: 'Upgrade',
  Upgrade: 'websocket',
  'Sec-WebSocket-Version': '13',
  'Sec-WebSocket-Key': 'dGhlIHNhbXBsZSBub25jZQ==',
  'Sec-WebSocket-Protocol': 'gangway.v1',
};

/** The status of the answer. A connection that was upgraded stays open until the test ends. */
function ask(t, port, path, headers = {}, method = 'GET') {
  return new Promise((resolve, reject) => {
    const request = http.request({ host: '127.0.0.1', port, path, headers, method, agent: false });
    request.on('response', (response) => resolve(response.resume().statusCode));
    request.on('upgrade', (response, socket) => {
      defer(t, () => socket.destroy());
      socket.on('error', () => {});
      resolve(response.statusCode);
    });
    request.on('error', reject).end();
  });
}

const knock = (t, port, token) => ask(t, port, '/gangway', { ...UPGRADE, Authorization: `Bearer ${token}` });

/** The call ends only when nothing holds the pipes any more. */
async function startDaemon(t, ...args) {
  const dir = scratch(t);
  const state = join(dir, 'state');
  const { code, stdout, stderr } = await run(paths.bridge, [...LOOPBACK, '--state', state, '--daemon', ...args], {
    cwd: dir,
    stdio: ['pipe', 'pipe', 'pipe', 'pipe'],
  });
  assert.equal(code, 0, stderr);
  assert.match(stdout, /^[^\n]+\n$/);
  const control = (verb, ...more) => run(paths.bridge, [verb, '--state', state, ...more]);
  return { ...JSON.parse(stdout), state, control };
}

function assertOneSentence({ code, stdout, stderr }, pattern) {
  assert.match(stderr, pattern);
  assert.match(stderr, /^gangway-bridge: [^\n]+\n$/);
  assert.ok(code > 0 && stdout === '');
}

describe('tokens', { concurrency: 2 }, () => {
  test('a missing or wrong token is refused before the upgrade, and only /health is open', async (t) => {
    const { port, token } = await startBox(t);
    assert.equal(await ask(t, port, '/health'), 200);
    for (const path of ['/', '/gangway', '/health/x', `/gangway?token=${token}`]) {
      assert.equal(await ask(t, port, path), 401, path);
      assert.equal(await ask(t, port, path, UPGRADE), 401, path);
    }
    assert.equal(await ask(t, port, '/health', UPGRADE), 401);
    assert.equal(await ask(t, port, '/health', {}, 'POST'), 401);
    for (const wrong of ['', token.slice(1), `${token}0`, sha256(token), 'x'.repeat(3000)]) {
      assert.equal(await knock(t, port, wrong), 401);
    }
    assert.equal(await knock(t, port, token), 101);
  });

  test('with a token, a wrong path, subprotocol or client id is still refused', async (t) => {
    const { port, token } = await startBox(t);
    const headers = { ...UPGRADE, Authorization: `Bearer ${token}` };
    assert.equal(await ask(t, port, '/other', headers), 404);
    assert.equal(await ask(t, port, '/gangway?client=short', headers), 400);
    assert.equal(await ask(t, port, '/gangway', { ...headers, 'Sec-WebSocket-Protocol': 'gangway.v2' }), 400);
  });

  test('the command names a missing token, a wrong one and a wrong address', async (t) => {
    const { exec, gangway } = await startBox(t);
    assertRefused(await exec('--', 'true', { env: { GANGWAY_TOKEN: undefined } }), /GANGWAY_TOKEN/);
    assertRefused(await exec('--', 'true', { env: { GANGWAY_TOKEN: 'wrong' } }), /refused the token.*authorize/);
    const server = http.createServer((_, response) => response.end('a web page'));
    await once(server.listen(0, '127.0.0.1'), 'listening');
    const url = `ws://127.0.0.1:${server.address().port}`;
    const atWebServer = await gangway('exec', url, '--', 'true');
    await once(server.close(), 'close');
    assertRefused(atWebServer, /HTTP 200.*bridge's URL/);
    assertRefused(await gangway('exec', url, '--', 'true'), /cannot reach.*running/);
  });

  test('two bridges with no secret refuse all work, and then each takes only its own token', async (t) => {
    const bridges = [await startDaemon(t), await startDaemon(t)];
    const answers = () => Promise.all(bridges.flatMap(({ port }) => ['t0', 't1', ''].map((token) => knock(t, port, token))));
    assert.deepEqual(await answers(), [401, 401, 401, 401, 401, 401]);
    for (const [i, { control }] of bridges.entries()) {
      assert.equal((await control('authorize', '--token-sha256', sha256(`t${i}`))).code, 0);
    }
    assert.deepEqual(await answers(), [101, 401, 401, 401, 101, 401]);
  });

  test('an observer reads jobs through the command, but cannot act on them', async (t) => {
    const box = await startBox(t);
    await run(paths.bridge, ['authorize', '--state', box.state, '--token-sha256', sha256('o'), '--scope', 'observer']);
    await box.detach('job', '--', 'echo', 'hi');
    const observer = command(t, environment(t, { GANGWAY_TOKEN: 'o' }));
    await observer.ok('wait', box.url, 'job');
    assert.equal((await observer.ok('logs', box.url, 'job')).stdout, 'hi\n');
    for (const [verb, ...rest] of [['exec', '--', 'true'], ['attach', 'job'], ['kill', 'job']]) {
      assertRefused(await observer(verb, box.url, rest), /scope observer/);
    }
  });

  test('256 connections are taken, and the next is refused until one leaves', async (t) => {
    const box = await startBox(t);
    const client = box.gangway.start('exec', box.url, '-i', '--', 'cat');
    client.stdin.write('up');
    await client.waitForOutput('up');
    for (let i = 1; i < 256; i++) assert.equal(await knock(t, box.port, box.token), 101);
    assert.equal(await knock(t, box.port, box.token), 503);
    client.stdin.end();
    assert.equal((await client.done).code, 0);
    await waitFor(async () => (await knock(t, box.port, box.token)) === 101);
  });

  test('what is not HTTP, or says nothing, is hung up on', async (t) => {
    const box = await startBox(t);
    const hangUps = ['', 'GET /gangway HTTP/1.1\r\n', '\x16\x03\x01\x02\x00\xff\r\n\r\n', `GET /${'a'.repeat(100_000)}`].map((text) => {
      const socket = net.connect(box.port, '127.0.0.1').on('error', () => {});
      socket.resume().write(text, 'latin1');
      return waitFor(() => socket.closed);
    });
    await Promise.all(hangUps);
    assert.equal((await box.exec('--', 'true')).code, 0);
  });
});

describe('starting', { concurrency: 2 }, () => {
  test("--daemon returns once it listens, and holds none of its caller's pipes", async (t) => {
    const { port, pid, state, control } = await startDaemon(t, '--token-sha256', sha256('token'));
    assert.equal(await knock(t, port, 'token'), 101);
    assert.equal(fs.statSync(state).mode & 0o777, 0o700);
    assert.equal(JSON.parse((await control('status')).stdout).pid, pid);
    assert.equal((await control('stop')).code, 0);
    await waitFor(() => !alive(pid));
    assertOneSentence(await control('authorize', '--token-sha256', sha256('x')), /no bridge is running.*--state/);
  });

  test('a taken port or state folder is named, with the cure', async (t) => {
    const { port, state, exec } = await startBox(t);
    for (const daemon of [[], ['--daemon']]) {
      const second = (...args) => run(paths.bridge, ['--bind', '127.0.0.1', ...args, ...daemon]);
      assertOneSentence(await second('--port', port, '--state', scratch(t)), new RegExp(`port ${port} .*in use.*--port`));
      assertOneSentence(await second('--port', 0, '--state', state), /another bridge.*--state/);
    }
    assert.equal((await exec('--', 'true')).code, 0);
  });

  test('bad arguments are named', async (t) => {
    const { state } = await startBox(t);
    const fresh = ['--bind', '127.0.0.1', '--state', scratch(t)];
    for (const [args, pattern] of [
      [fresh, /--port/],
      [[...fresh, '--port', '65536'], /65536/],
      [[...fresh, '--port', '0', '--token-sha256', 'abc'], /64 hex digits/],
      [[...fresh, '--port', '0', '--bind', 'nonsense'], /nonsense/],
      [[...fresh, '--frobnicate'], /frobnicate/],
      [[...LOOPBACK, '--state', '/dev/null/state'], /\/dev\/null\/state/],
      [['authorize', '--state', state], /--token-sha256/],
      [['authorize', '--state', state, '--token-sha256', sha256('x'), '--scope', 'king'], /owner, restricted or observer/],
    ]) {
      assertOneSentence(await run(paths.bridge, args), pattern);
    }
  });

  plainTest('in a root with nothing but itself, it serves files and runs jobs', async (t) => {
    const root = scratch(t);
    fs.copyFileSync(paths.bridge, join(root, 'bridge'));
    const jail = ['--map-root-user', `--root=${root}`, '/bridge'];
    if ((await run('unshare', [...jail, '--version'])).code !== 0) return t.skip('this machine gives no user namespace');

    const bridge = start(t, 'unshare', [...jail, ...LOOPBACK, '--token-sha256', sha256('token')]);
    const { port } = JSON.parse((await bridge.waitForOutput(/^.*\n/))[0]);
    const gangway = command(t, environment(t, { GANGWAY_TOKEN: 'token' }));
    await gangway.ok('link', 'bare', `ws://127.0.0.1:${port}`);
    await gangway.ok('cp', '-', 'bare:/file', { input: 'content' });
    assert.equal(fs.readFileSync(join(root, 'file'), 'utf8'), 'content');
    assert.equal((await gangway.ok('cp', 'bare:/file', '-')).stdout, 'content');
    assert.match((await gangway.ok('exec', 'bare', '--', '/bridge', '--version')).stdout, /^gangway-bridge /);
  });
});
