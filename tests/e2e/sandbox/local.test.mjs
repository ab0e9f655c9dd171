// Local and linked sandboxes, the saved names, tokens, and --env.
import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { test } from 'node:test';
import { killForGood } from '../../fixtures/crashes.mjs';
import { listen } from '../../fixtures/e2b/http.mjs';
import {
  alive,
  command,
  defer,
  environment,
  paths,
  run,
  scratch,
  sha256,
  startBridge,
  waitFor,
} from '../../fixtures/harness.mjs';
import { info, jsonLines, refused, shell, states } from '../../fixtures/sandboxes.mjs';

const LOCAL = ['--provider', 'local'];
const folderOf = (gangway, ...path) => join(gangway.env.GANGWAY_HOME, 'sandboxes', ...path);
const modeOf = (path) => fs.statSync(path).mode & 0o777;

async function withLocal(t, args = [], env = {}) {
  const gangway = command(t, environment(t, env));
  const created = await gangway.ok('new', 'box', LOCAL, args);
  return { gangway, created };
}

test('a local sandbox says what it is, works, and leaves nothing behind', async (t) => {
  const { gangway, created } = await withLocal(t, ['--setup', 'echo 1 > n', '--setup', 'sleep 600 & echo $! >> n']);
  assert.equal(created.stdout, 'box\n');
  assert.match(created.stderr, /no isolation/);
  const [first, sleeper] = (await shell(gangway, 'box', 'cat n; mkdir -p a/b; chmod 500 a')).split('\n');
  assert.equal(first, '1');
  assert.ok(alive(Number(sleeper)));

  const { pid, ports, state } = await info(gangway, 'box');
  assert.equal(state, 'running');
  assert.equal((await gangway.ok('url', 'box')).stdout, `ws://127.0.0.1:${ports[0]}/gangway\n`);
  assert.match((await gangway.ok('ls')).stdout, /^box +local +running/m);
  assert.equal(modeOf(folderOf(gangway, 'box', 'sandbox.json')), 0o600);
  assert.equal(modeOf(folderOf(gangway, 'box')), 0o700);
  await refused(gangway('new', 'box', LOCAL), /already exists/);
  await refused(gangway('pause', 'box'), /only one on E2B can pause/);

  await gangway.ok('destroy', 'box');
  assert.ok(!alive(Number(sleeper)));
  await waitFor(() => !alive(pid));
  assert.deepEqual(fs.readdirSync(folderOf(gangway)), []);
  await refused(gangway('exec', 'box', '--', 'true'), /no sandbox named box/);
});

test('destroying spares --dir, and whatever a link in the scratch directory points to', async (t) => {
  const dir = scratch(t);
  const { gangway } = await withLocal(t, ['--dir', dir]);
  await gangway.ok('new', 'scratch', LOCAL, '--setup', `ln -s ${dir} link`);
  assert.equal(await shell(gangway, 'box', 'pwd; echo kept > file'), `${dir}\n`);
  await gangway.ok('destroy', '--all');
  assert.deepEqual(await states(gangway), {});
  assert.equal(fs.readFileSync(join(dir, 'file'), 'utf8'), 'kept\n');
});

test('a local sandbox inherits only harmless variables, and those asked for', async (t) => {
  const file = join(scratch(t), '.env');
  fs.writeFileSync(file, '\ufeff# keys\r\nexport E2B_API_KEY="e2b_00"\r\nGANGWAY_TOKEN=t0\r\n\r\nA=file\r\nB=file\r\n');
  const flags = ['--env-file', file, '--env', 'B=flag', '--env', 'PASSED'];
  const { gangway } = await withLocal(t, flags, { PASSED: 'on', UNASKED: 'x' });
  const env = await shell(gangway, 'box', 'env');
  for (const wanted of [/^A=file$/m, /^B=flag$/m, /^PASSED=on$/m, /^PATH=/m]) assert.match(env, wanted);
  assert.doesNotMatch(env, /^(E2B_|GANGWAY_|ANTHROPIC_|UNASKED)/m);
});

test('bad options are refused before anything is made', async (t) => {
  const gangway = command(t, environment(t, { E2B_API_KEY: 'e2b_0123' }));
  const cases = [
    [['a/b'], /letters, digits and hyphens/],
    [['x', '--port', '70000'], /not a port/],
    [['x', '--deny', 'all'], /cannot have a network policy/],
    [['x', '--env', 'E2B_API_KEY'], /must never enter/],
    [['x', '--env', 'OTHER=e2b_0123'], /OTHER holds the E2B key/],
    [['x', '--env', 'MISSING'], /not set here/],
    [['x', '--env-file', 'none.env'], /none\.env: No such file/],
    [['x', '--meta', 'novalue'], /key=value/],
    [['x', '--dir', '/no/such/place'], /as the working directory/],
    [['x', '--setup', 'echo broken >&2; exit 3'], /`echo broken >&2; exit 3` failed with exit code 3:\nbroken/],
  ];
  for (const [args, pattern] of cases) await refused(gangway('new', LOCAL, args), pattern);
  await refused(gangway('new', 'x', '--provider', 'docker'), /--provider is e2b, .*local, not "docker"/);
  assert.deepEqual(fs.readdirSync(folderOf(gangway)), []);
});

test('a dead bridge is launched again, even by several at once and with its port taken', async (t) => {
  const { gangway } = await withLocal(t, ['--env', 'A=1']);
  const { pid, ports } = await info(gangway, 'box');
  const token = () => JSON.parse(fs.readFileSync(folderOf(gangway, 'box', 'sandbox.json'))).token;
  const oldToken = token();
  await killForGood(pid);
  assert.deepEqual(await states(gangway), { box: 'bridge-down' });

  const squatter = createServer((_request, response) => response.writeHead(401).end());
  await new Promise((resolve) => squatter.listen(ports[0], '127.0.0.1', resolve));
  defer(t, () => squatter.close());
  await refused(gangway('new', 'late', LOCAL, '--bridge-port', ports[0]), new RegExp(`${ports[0]}`));
  const answers = await Promise.all([1, 2, 3, 4].map(() => shell(gangway, 'box', 'echo $A')));
  assert.deepEqual(answers, ['1\n', '1\n', '1\n', '1\n']);
  assert.notEqual(token(), oldToken);
  assert.deepEqual(await states(gangway), { box: 'running' });
});

test('a dead bridge is noticed by a process that ignores SIGCHLD', async (t) => {
  const { gangway } = await withLocal(t);
  const heedless = async (...args) =>
    (await run('env', ['--ignore-signal=CHLD', paths.gangway, ...args], { env: gangway.env })).stdout;
  const { pid } = await info(gangway, 'box');
  await killForGood(pid);
  assert.equal(JSON.parse(await heedless('info', 'box', '--json')).state, 'bridge-down');
  assert.equal(await heedless('exec', 'box', '--', 'echo', 'back'), 'back\n');
});

test('of metadata with one key, the last counts', async (t) => {
  const { created } = await withLocal(t, ['--meta', 'a=1', '--meta', 'ab=2', '--meta', 'a=3', '--json']);
  assert.match(created.stdout, /"metadata":\{"ab":"2","a":"3"\}/);
});

test('a bridge that is killed comes back with its recorded jobs, which destroy still ends', async (t) => {
  const { gangway } = await withLocal(t);
  const saved = () => JSON.parse(fs.readFileSync(folderOf(gangway, 'box', 'sandbox.json'))).token;
  const [{ pid }, token] = [await info(gangway, 'box'), saved()];
  const job = JSON.parse((await gangway.ok('exec', 'box', '--detach', '--json', '--', 'sleep', '600')).stdout);
  process.kill(pid, 'SIGKILL');
  await waitFor(() => !alive(pid));
  const { stdout, stderr } = await gangway.ok('jobs', 'box');
  assert.deepEqual([/running/.test(stdout), stderr, saved()], [true, '', token]);
  await killForGood((await info(gangway, 'box')).pid);
  assert.ok(alive(job.pid));
  await gangway.ok('destroy', 'box');
  assert.ok(!alive(job.pid));
});

test('relaunch keeps recorded jobs and their clients, ends added tokens, and stops others only when forced', async (t) => {
  const { gangway } = await withLocal(t);
  const { pid } = await info(gangway, 'box');
  await gangway.ok('token', 'new', 'box');
  const cat = gangway.start('exec', 'box', '-i', '--record', '--', 'cat');
  cat.stdin.write('one\n');
  await cat.waitForOutput('one');
  assert.equal((await gangway.ok('relaunch', 'box')).stderr, '');
  assert.deepEqual([alive(pid), alive((await info(gangway, 'box')).pid)], [false, true]);
  assert.equal(JSON.parse((await gangway.ok('token', 'ls', 'box', '--json')).stdout).length, 1);

  const plain = gangway.start('exec', 'box', '-c', 'echo up; exec sleep 600');
  await plain.waitForOutput('up');
  await refused(gangway('relaunch', 'box'), /1 running job.*--force/);
  assert.equal((await gangway.ok('relaunch', 'box', '--force')).stderr, '');
  assert.notEqual((await plain.done).code, 0);
  cat.stdin.end('two\n');
  assert.deepEqual(await cat.done, { code: 0, signal: null, stdout: 'one\ntwo\n', stderr: '' });
});

test('of many processes that claim one name, one wins', async (t) => {
  const gangway = command(t);
  const results = await Promise.all(Array.from({ length: 12 }, () => gangway('new', 'box', LOCAL)));
  assert.equal(results.filter(({ code }) => code === 0).length, 1);
  assert.equal(results.filter(({ stderr }) => /already exists/.test(stderr)).length, 11);
  assert.deepEqual(fs.readdirSync(folderOf(gangway)), ['box']);
});

test('names saved in version 1 open, and a bad record does not hide the rest', async (t) => {
  const gangway = command(t);
  fs.cpSync(join(paths.root, 'tests/fixtures/saved-v1'), gangway.env.GANGWAY_HOME, { recursive: true });
  for (const [name, text] of [
    ['torn', '{"version":1,"na'],
    ['later', '{"version":2}'],
  ]) {
    fs.mkdirSync(folderOf(gangway, name));
    fs.writeFileSync(folderOf(gangway, name, 'sandbox.json'), text);
  }
  const listing = await gangway.ok('ls', '--json');
  const [dev, here, theirs, ...rest] = JSON.parse(listing.stdout);
  assert.deepEqual(rest, []);
  assert.deepEqual([dev.id, dev.ports, dev.metadata, dev.on_expiry], ['isample0', [4000, 3000], { k: 'v' }, 'pause']);
  assert.deepEqual([here.state, here.directory], ['bridge-down', '/srv/project']);
  assert.equal(theirs.url, 'wss://bridge.e2b.test/gangway');
  assert.match(listing.stderr, /torn.*damaged/);
  assert.match(listing.stderr, /later.*upgrade/);
  assert.doesNotMatch(listing.stdout, /secret/);
  assert.equal((await gangway.ok('url', 'dev', '3000')).stdout, 'https://3000-isample0.e2b.test\n');
  assert.match((await gangway.ok('url', 'dev', '--headers')).stdout, /^e2b-traffic-access-token: secret-traffic$/m);
});

test('a bridge is linked by its URL or by an invitation, and only ever forgotten', async (t) => {
  const { url, token, dir, gangway, pid } = await startBridge(t);
  await refused(gangway('link', 'x', url, { env: { GANGWAY_TOKEN: 'wrong' } }), /token/);
  await refused(gangway('link', 'x', url, { env: { GANGWAY_TOKEN: undefined } }), /GANGWAY_TOKEN is not set/);
  await refused(gangway('link', 'x', { input: 'gangway1:eyJ1cmwi' }), /whole invitation/);
  assert.equal((await info(gangway, url)).directory, dir);

  const invitation = `gangway1:${Buffer.from(JSON.stringify({ url, token, headers: [] })).toString('base64')}`;
  await gangway.ok('link', 'by-url', url);
  await gangway.ok('link', 'invited', { input: `${invitation.replace(/.{40}/g, '$&\r\n')}\n` });
  const tokenless = command(t, { ...gangway.env, GANGWAY_TOKEN: undefined });
  for (const name of ['by-url', 'invited']) assert.equal(await shell(tokenless, name, 'pwd'), `${dir}\n`);

  await gangway.ok('destroy', '--all');
  assert.match((await gangway.ok('destroy', 'invited')).stderr, /left running/);
  assert.deepEqual(Object.keys(await states(gangway)), ['by-url']);
  assert.ok(alive(pid));
});

test('a restricted token runs commands, and cannot make tokens', async (t) => {
  const { url, gangway } = await startBridge(t);
  const [made] = await jsonLines(gangway.ok('token', 'new', url, '--scope', 'restricted', '--json'));
  assert.equal(made.sha256, sha256(made.token));
  const restricted = command(t, environment(t, { GANGWAY_TOKEN: made.token }));
  assert.equal(await shell(restricted, url, 'echo yes'), 'yes\n');
  await refused(restricted('token', 'new', url), /scope|restricted/);
  await refused(gangway('token', 'new', '--scope', 'restricted'), /name the sandbox/);
});

test('`bridge --out` writes the very bridge, ready to run', async (t) => {
  const gangway = command(t);
  const file = join(gangway.cwd, 'bridge');
  fs.writeFileSync(file, 'old', { mode: 0o600 });
  await gangway.ok('bridge', '--out', file);
  assert.equal(sha256(fs.readFileSync(file)), sha256(fs.readFileSync(paths.bridge)));
  assert.match((await run(file, ['--version'])).stdout, /^gangway-bridge \d/);
  await refused(gangway('bridge', '--out', '/no/such/place'), /cannot write the bridge/);
});

test('a server that is not E2B is named as the trouble', async (t) => {
  const { url, close } = await listen(createServer((_request, response) => response.end('<html>')));
  defer(t, close);
  const gangway = command(t, environment(t, { E2B_API_KEY: 'e2b_00', E2B_API_URL: url }));
  await refused(gangway('new', 'box'), /check E2B_API_URL/);
  await refused(gangway('ls', '--all'), /check E2B_API_URL/);
  await refused(gangway('new', 'box', { env: { E2B_API_URL: 'http://127.0.0.1:1' } }), /cannot reach E2B at/);
  await refused(gangway('new', 'box', { env: { E2B_DOMAIN: 'https://e2b.test' } }), /bare domain/);
  assert.deepEqual(await states(gangway), {});
});
