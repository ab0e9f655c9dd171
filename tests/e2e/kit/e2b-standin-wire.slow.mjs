// What the official SDK cannot vouch for in the E2B stand-in: its walls, its edge, its traps and its faults.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import * as fs from 'node:fs';
import { createServer, request } from 'node:http';
import { connect } from 'node:net';
import { join } from 'node:path';
import { buffer, text } from 'node:stream/consumers';
import { connect as connectTls } from 'node:tls';
import WebSocket from 'ws';
import { envelope, listen, parseJson } from '../../fixtures/e2b/http.mjs';
import { noSandboxes, realUsers, startE2B } from '../../fixtures/e2b/index.mjs';
import {
  alive,
  defer,
  descendants,
  environment,
  paths,
  plainTest,
  scope,
  start,
  waitFor,
} from '../../fixtures/harness.mjs';

function standInTest(name, options, body) {
  plainTest(name, { skip: noSandboxes }, async (t) => body(await startE2B(t, options), t));
}

async function create(e2b, fields) {
  const { status, body } = await e2b.api('POST', '/v2/sandboxes', { templateID: 'base', ...fields });
  assert.equal(status, 201, body.message);
  return e2b.sandboxes.find(({ id }) => id === body.sandboxID);
}

async function ask(e2b, method, path, headers, body) {
  const [res] = await once(request(e2b.url + path, { method, headers, agent: false }).end(body), 'response');
  const bytes = await buffer(res);
  return { status: res.statusCode, headers: res.headers, bytes, body: parseJson(bytes) ?? String(bytes) };
}

function callApi(e2b, method, path, json, headers) {
  const usual = { 'x-api-key': e2b.apiKey, 'content-type': 'application/json' };
  return ask(e2b, method, path, { ...usual, ...headers }, JSON.stringify(json));
}

const routeTo = ({ id }, port) => ({ 'e2b-sandbox-id': id, 'e2b-sandbox-port': port });
const toEnvd = (sandbox, type) => ({
  ...routeTo(sandbox, 49983),
  'x-access-token': sandbox.envdToken,
  'content-type': type,
});
const upload = (e2b, sandbox, path, data, type = 'application/octet-stream') =>
  ask(e2b, 'POST', `/files?path=${path}`, toEnvd(sandbox, type), data);

/** The messages of a whole Start stream. */
async function startProcess(e2b, sandbox, shell, headers) {
  const message = envelope(0, { process: { cmd: 'sh', args: ['-c', shell] }, stdin: false });
  const all = { ...toEnvd(sandbox, 'application/connect+json'), ...headers };
  let { bytes } = await ask(e2b, 'POST', '/process.Process/Start', all, message);
  const messages = [];
  for (; bytes.length; bytes = bytes.subarray(5 + bytes.readUInt32BE(1))) {
    messages.push(JSON.parse(bytes.subarray(5, 5 + bytes.readUInt32BE(1))));
  }
  return messages;
}

const ECHO_SERVER = `
  const server = require('node:http').createServer((req, res) => res.end(process.env.E2B_SANDBOX_ID + ' ' + req.headers.host));
  const sockets = new (require(process.env.WS).WebSocketServer)({ server });
  sockets.on('connection', (ws) => ws.on('error', () => {}).on('message', (data) => ws.send(data)));
  server.listen(4000, () => require('node:fs').writeFileSync('/tmp/listening', ''));`;

async function serveEcho(sandbox) {
  const env = { CODE: ECHO_SERVER, WS: join(paths.root, 'tests/node_modules/ws') };
  await sandbox.run('setsid node -e "$CODE" >/dev/null 2>&1 &', { env });
  await waitFor(() => fs.existsSync(sandbox.path('/tmp/listening')));
}

async function assertEchoes(ws) {
  if (ws.readyState !== WebSocket.OPEN) await once(ws, 'open');
  const sent = Buffer.alloc(3 << 20, 'echo');
  ws.send(sent);
  assert.ok(sent.equals((await once(ws, 'message'))[0]));
}

standInTest(
  'sandboxes share nothing with each other or with the machine',
  { diskMB: 8, memoryMB: 256 },
  async (e2b) => {
    const [first, second] = await Promise.all([create(e2b), create(e2b)]);
    const marks = ['/home/user', '/tmp', '/var/tmp', '/etc', '/usr', '/usr/local/bin'].map(
      (dir) => `${dir}/${first.id}`,
    );
    assert.equal((await first.run(`touch ${marks.join(' ')}`, { user: 'root' })).code, 0);
    assert.equal((await second.run(`ls ${marks.join(' ')}`)).stdout, '');
    assert.deepEqual(
      marks.filter((path) => fs.existsSync(path)),
      [],
    );
    assert.match((await first.run(`touch "${paths.root}/tests/mark"`, { user: 'root' })).stderr, /Read-only/);
    assert.equal((await first.run('command -v claude codex pnpm')).stdout, '');
    assert.match((await first.run('cat /proc/meminfo')).stdout, /^MemTotal: 262144 kB/);
    if (realUsers) assert.equal((await first.run('touch /etc/x || sudo -n id -u')).stdout, '0\n');

    await Promise.all([first, second].map(serveEcho));
    for (const sandbox of [first, second]) {
      const { body } = await ask(e2b, 'GET', '/', { host: `4000-${sandbox.id}.e2b.test` });
      assert.equal(body, `${sandbox.id} 4000-${sandbox.id}.e2b.test`);
    }
    assert.equal((await upload(e2b, first, 'big', Buffer.alloc(9 << 20))).status, 507);
  },
);

standInTest('a pause freezes processes and drops sockets without a goodbye', {}, async (e2b) => {
  const sandbox = await create(e2b);
  await serveEcho(sandbox);
  await sandbox.run('(while :; do echo >>ticks; sleep 0.01; done) >/dev/null 2>&1 &');
  const dial = () => new WebSocket(e2b.url, { headers: routeTo(sandbox, 4000) }).on('error', () => {});
  const ws = dial();
  await assertEchoes(ws);
  const closed = new Promise((resolve) => ws.on('close', resolve));

  await sandbox.pause();
  assert.equal(await closed, 1006);
  const frozen = await sandbox.processes();
  assert.ok(frozen.length >= 2 && frozen.every(({ state }) => 'TD'.includes(state)), JSON.stringify(frozen));
  const ticks = () => fs.statSync(sandbox.path('/home/user/ticks')).size;
  const before = ticks();
  const { status, body } = await ask(e2b, 'GET', '/', routeTo(sandbox, 4000));
  assert.deepEqual(
    [status, body],
    [502, { sandboxId: sandbox.id, message: 'The sandbox was not found', code: 502 }],
  );
  assert.equal(ticks(), before);

  await sandbox.resume();
  await waitFor(() => ticks() > before);
  await assertEchoes(dial());
  await sandbox.pause({ memory: false });
  await sandbox.resume();
  assert.deepEqual(await sandbox.processes(), []);
  assert.ok(ticks() > before);

  const everything = descendants(process.pid);
  await sandbox.kill();
  assert.ok(everything.length && !everything.some((pid) => alive(pid)));
});

plainTest('a test that is killed leaves no process, even a frozen one', { skip: noSandboxes }, async (t) => {
  const doomed = `
    import { startE2B } from './tests/fixtures/e2b/index.mjs';
    const e2b = await startE2B({ after() {} });
    await e2b.api('POST', '/v2/sandboxes', { templateID: 'base' });
    await e2b.sandboxes[0].run('setsid sleep 600 >/dev/null 2>&1 &');
    await e2b.sandboxes[0].pause();
    console.log('paused');`;
  const program = start(t, process.execPath, ['--input-type=module', '-e', doomed], {
    cwd: paths.root,
    env: environment(t),
  });
  await program.waitForOutput('paused');
  const everything = descendants(program.pid);
  assert.ok(everything.length >= 4);
  program.kill('SIGKILL');
  await waitFor(() => !everything.some((pid) => alive(pid)));
});

plainTest('a test may end while a sandbox is still starting', { skip: noSandboxes }, async () => {
  const t = scope();
  const e2b = await startE2B(t);
  const creating = e2b.api('POST', '/v2/sandboxes', { templateID: 'base' });
  await t.close();
  assert.equal((await creating).status, 503);
  assert.deepEqual(descendants(process.pid), []);
});

standInTest('the edge guards ports, and says why it cannot reach one', { tls: true }, async (e2b) => {
  const network = { allowPublicTraffic: false, maskRequestHost: 'localhost:${PORT}' };
  const sandbox = await create(e2b, { network, autoPause: true, autoResume: { enabled: true } });
  const token = { 'e2b-traffic-access-token': sandbox.trafficToken };
  const get = (headers) => ask(e2b, 'GET', '/', { ...routeTo(sandbox, 4000), ...headers });
  assert.match((await get()).body.message, /e2b-traffic-access-token.*missing$/);
  assert.match((await get({ 'e2b-traffic-access-token': 'x' })).body.message, /invalid$/);
  assert.match((await get({ 'user-agent': 'knowledge/1' })).body, /^<!DOCTYPE/);
  assert.equal((await ask(e2b, 'GET', '/', { 'e2b-sandbox-id': sandbox.id })).status, 400);
  assert.equal((await ask(e2b, 'POST', '/init', routeTo(sandbox, 49983))).body.path, '/init');
  const message = 'The sandbox is running but port is not open';
  assert.deepEqual((await get(token)).body, { sandboxId: sandbox.id, message, port: 4000, code: 502 });

  await serveEcho(sandbox);
  await sandbox.expire();
  assert.deepEqual([(await get()).status, sandbox.state], [403, 'paused']);
  assert.deepEqual([(await get(token)).body, sandbox.state], [`${sandbox.id} localhost:4000`, 'running']);

  const servername = `4000-${sandbox.id}.e2b.test`;
  const [, socket] = await once(
    request(e2b.env.HTTPS_PROXY, { method: 'CONNECT', path: `${servername}:443` }).end(),
    'connect',
  );
  const createConnection = () =>
    connectTls({ socket, servername, ca: fs.readFileSync(e2b.env.SSL_CERT_FILE) });
  const ws = new WebSocket(`wss://${servername}`, { headers: token, createConnection });
  await assertEchoes(ws);
  e2b.settings.maxConnections = 1;
  assert.equal((await get(token)).body.connectionLimit, 1);
  const closed = new Promise((resolve) => ws.on('error', () => {}).on('close', resolve));
  await sandbox.kill();
  assert.equal(await closed, 1006);
});

standInTest('envd has the traps of the real one', {}, async (e2b) => {
  const sandbox = await create(e2b);
  const endOf = async (...args) => (await startProcess(e2b, sandbox, ...args)).at(-2).event.end;
  assert.deepEqual(await endOf('true'), { exited: true, status: 'exit status 0' });
  assert.deepEqual(await endOf('kill -9 $$'), {
    exitCode: -1,
    status: 'signal: killed',
    error: 'signal: killed',
  });
  const late = await startProcess(e2b, sandbox, '(sleep 0.3; echo late) &');
  assert.deepEqual(late[1], { event: { data: { stdout: btoa('late\n') } } });
  const cut = await startProcess(e2b, sandbox, 'sleep 600 & wait', {
    'connect-timeout-ms': 2500,
    'keepalive-ping-interval': 1,
  });
  assert.deepEqual([cut[1], cut.at(-1).error.code], [{ event: { keepalive: {} } }, 'deadline_exceeded']);
  await waitFor(async () => String((await sandbox.processes()).map(({ argv }) => argv)) === 'sleep,600');

  assert.equal((await ask(e2b, 'GET', '/files?path=.npmrc', routeTo(sandbox, 49983))).status, 401);
  assert.equal((await upload(e2b, sandbox, 'f', 'x', 'application/x-www-form-urlencoded')).status, 400);
  assert.equal((await upload(e2b, sandbox, '/tmp', 'x')).status, 400);
  assert.equal((await upload(e2b, sandbox, 'sleep', fs.readFileSync('/bin/sleep'))).status, 200);
  assert.equal((await sandbox.run('./sleep 0')).code, 126);
  await sandbox.run('chmod +x sleep; ./sleep 600 >/dev/null 2>&1 &');
  await waitFor(async () => (await sandbox.processes()).some(({ argv }) => argv[0] === './sleep'));
  assert.deepEqual((await upload(e2b, sandbox, 'sleep', 'x')).body, { code: 500, message: 'text file busy' });

  e2b.template('base').envdVersion = '0.3.5';
  const old = await create(e2b);
  assert.equal((await startProcess(e2b, old, 'true'))[0].error.code, 'unauthenticated');
  assert.equal((await upload(e2b, old, 'f&username=user', 'x')).status, 400);
});

standInTest('lifetimes are capped, shortened and enforced', { maxLifetime: 1000 }, async (e2b) => {
  assert.equal((await e2b.api('POST', '/v2/sandboxes', { templateID: 'base', timeout: 1001 })).status, 400);
  const [mortal, sleeper] = [
    await create(e2b, { timeout: 900 }),
    await create(e2b, { timeout: 1, autoPause: true }),
  ];
  const change = (action, timeout) =>
    e2b.api('POST', `${action === 'connect' ? '/v2' : ''}/sandboxes/${mortal.id}/${action}`, { timeout });
  const { endAt } = mortal;
  assert.deepEqual([(await change('connect', 5)).status, mortal.endAt], [200, endAt]);
  assert.deepEqual(
    [(await change('timeout', 5000)).status, mortal.endAt],
    [204, mortal.startedAt + 1000_000],
  );
  await change('timeout', 1);
  await waitFor(() => mortal.state === 'killed' && sleeper.state === 'paused');
  assert.equal((await e2b.api('POST', `/sandboxes/${sleeper.id}/timeout`, { timeout: 9 })).status, 404);
});

standInTest('keys, limits and idempotency are checked', {}, async (e2b) => {
  const make = (key, fields) =>
    callApi(e2b, 'POST', '/v2/sandboxes', { templateID: 'base', ...fields }, { 'idempotency-key': key });
  const racing = await Promise.all([make('one'), make('one')]);
  assert.ok(racing.some(({ status }) => status === 201));
  assert.equal((await make('one')).body.sandboxID, e2b.sandboxes[0].id);
  assert.equal((await make('one', { timeout: 9 })).body.error_code, 'idempotency_request_mismatch');
  assert.equal(e2b.sandboxes.length, 1);
  e2b.settings.idempotency = false;
  await make('one', { metadata: { k: 'a&b' } });
  assert.equal(e2b.sandboxes.length, 2);

  const list = (query = '', headers) => callApi(e2b, 'GET', `/v2/sandboxes${query}`, undefined, headers);
  assert.equal((await list('?metadata=k%3Da%2526b')).status, 400);
  assert.equal((await list('?metadata=k%3Da%252526b')).body.length, 1);
  assert.equal((await list(`?nextToken=${(await list('?limit=1')).headers['x-next-token']}`)).status, 400);
  assert.equal((await list('', { 'x-api-key': e2b.apiKey.slice(4) })).status, 401);
  assert.deepEqual((await list('', { 'x-api-key': e2b.otherKey })).body, []);

  e2b.settings.maxSandboxes = 2;
  const full = await make('two');
  assert.deepEqual([full.status, full.headers['retry-after']], [429, undefined]);
  e2b.settings.rateLimit = { limit: 1, seconds: 600, route: 'list' };
  const [allowed, limited] = [await list(), await list()];
  assert.deepEqual([allowed.status, limited.status, limited.headers['retry-after'] > 500], [200, 429, true]);
});

standInTest('faults strike before or after the action', {}, async (e2b) => {
  const make = () => callApi(e2b, 'POST', '/v2/sandboxes', { templateID: 'base' });
  e2b.fault('create', { status: 502, headers: { 'Retry-After': 3 }, body: '<html>' });
  e2b.fault('create', { drop: true });
  const { status, headers, body } = await make();
  assert.deepEqual([status, headers['retry-after'], body], [502, '3', '<html>']);
  await assert.rejects(make(), { code: 'ECONNRESET' });
  assert.equal(e2b.sandboxes.length, 0);

  e2b.fault('create', { drop: true, after: true });
  await assert.rejects(make(), { code: 'ECONNRESET' });
  let release;
  e2b.fault('create', { after: true, delay: 10, until: new Promise((resolve) => (release = resolve)) });
  const held = make();
  await waitFor(() => e2b.sandboxes.length === 2);
  assert.equal(e2b.sent('create').at(-1).status, undefined);
  release();
  assert.equal((await held).status, 201);

  const [sandbox] = e2b.sandboxes;
  e2b.fault('Start', { drop: true, after: true, match: ({ json }) => json.process.args[1].includes('ran') });
  await startProcess(e2b, sandbox, 'true');
  await assert.rejects(startProcess(e2b, sandbox, 'sleep 0.1; echo lost; touch ran'), { code: 'ECONNRESET' });
  await waitFor(() => fs.existsSync(sandbox.path('/home/user/ran')));

  e2b.fault('upgrade', { status: 429 });
  const socket = connect(new URL(e2b.url).port, '127.0.0.1');
  socket.write(
    `GET / HTTP/1.1\r\nHost: 4000-${sandbox.id}.e2b.test\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n`,
  );
  assert.match(await text(socket), /^HTTP\/1.1 429/);
});

standInTest('network policy decides what reaches an exposed service', {}, async (e2b, t) => {
  const { url, close } = await listen(createServer((_req, res) => res.end('reached')));
  defer(t, close);
  const sandbox = await create(e2b, { allow_internet_access: false });
  const { port, address } = await e2b.expose(url, { host: 'api.model.example' });
  const fetchIt = `exec 3<>/dev/tcp/127.0.0.1/${port} && printf 'GET / HTTP/1.0\\r\\n\\r\\n' >&3 && cat <&3`;
  const reaches = async () => (await sandbox.run(fetchIt)).stdout.endsWith('reached');
  const put = async (policy) => (await e2b.api('PUT', `/sandboxes/${sandbox.id}/network`, policy)).status;
  assert.equal(await reaches(), false);

  const all = ['0.0.0.0/0'];
  for (const [policy, open] of [
    [{ denyOut: all }, false],
    [{ allowOut: ['*.example'], denyOut: all }, true],
    [{ allowOut: ['*.api.model.example'], denyOut: all }, false],
    [{ allowOut: ['203.0.113.0/24'], denyOut: [address] }, true],
    [{ denyOut: [address] }, false],
    [{ allowOut: ['192.0.2.0/24'] }, true],
  ]) {
    assert.deepEqual([await put(policy), await reaches()], [204, open], JSON.stringify(policy));
  }
  for (const policy of [
    { denyOut: ['a.example'] },
    { allowOut: ['a.example'] },
    { allowOut: ['1.2.3.4/33'], denyOut: all },
  ]) {
    assert.equal(await put(policy), 400);
  }

  // No PUT has named the flag, so the one from the create comes back.
  await sandbox.pause();
  await sandbox.resume();
  assert.equal(await reaches(), false);
  await put({ allow_internet_access: true });
  assert.equal(await reaches(), true);
});

standInTest('a sandbox from a snapshot can inherit a running program', {}, async (e2b) => {
  const original = await create(e2b);
  await original.run('echo kept >/var/tmp/state');
  const { body } = await e2b.api('POST', `/sandboxes/${original.id}/snapshots`, {});
  Object.assign(e2b.template(body.snapshotID), {
    startCmd: 'cp /var/tmp/state seen; exec sleep 600',
    readyCmd: 'test -s seen',
  });
  const copy = await create(e2b, { templateID: body.snapshotID });
  assert.equal((await copy.run('cat seen')).stdout, 'kept\n');
  await waitFor(async () => (await copy.processes()).some(({ argv }) => argv[0] === 'sleep'));
});

// install.slow.mjs installs them from the registry, through a broken download too.
standInTest('real CLIs come with their templates', {}, async (e2b) => {
  for (const name of ['claude', 'codex']) {
    const { stdout } = await (await create(e2b, { templateID: name })).run(`${name} --version`);
    assert.match(stdout, /\d+\.\d+\.\d+/);
  }
});
