// Tokens and their scopes, `share`, the trace of -v, the bridge's log, and tunnels on the wire.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import * as fs from 'node:fs';
import net from 'node:net';
import { join } from 'node:path';
import { test } from 'node:test';
import { noSandboxes as skip } from '../../fixtures/e2b/index.mjs';
import {
  FAKE_KEY, command, defer, environment, paths, run, scratch, sha256, start, startBridge, waitFor,
} from '../../fixtures/harness.mjs';
import { jsonLines, refused, withBox } from '../../fixtures/sandboxes.mjs';
import { WireClient } from '../../fixtures/wire-client.mjs';

async function connect(t, url, token) {
  const client = new WireClient(url, token);
  defer(t, () => client.drop());
  return client.connect();
}

const outcome = (reply) => reply.then(() => 'ok', ({ code }) => code);
const using = (token) => ({ env: { GANGWAY_TOKEN: token } });
const newToken = async ({ gangway, url }, ...args) => (await jsonLines(gangway.ok('token', 'new', url, '--json', args)))[0];
const tokensOf = async ({ gangway, url }) => (await jsonLines(gangway.ok('token', 'ls', url, '--json')))[0];

// ---- Scopes ----

// The least scope that may use each operation. A new operation fails the test until it is here.
const LEAST_SCOPE = {
  observer: 'job.observe job.wait job.get job.list bridge.status',
  restricted: `job.spawn job.attach job.signal job.resize job.stop job.remove
    fs.stat fs.list fs.mkdir fs.chmod fs.symlink fs.move fs.remove fs.read fs.write fs.scan fs.get fs.put fs.watch
    changes.start changes.report changes.forget`,
  owner: `job.input job.note tunnel.connect tunnel.listen tunnel.accept tunnel.unlisten
    token.add token.list token.revoke bridge.log bridge.stop`,
};

test('every operation, against every scope', async (t) => {
  const box = await startBridge(t);
  const owner = await connect(t, box.url, box.token);
  const all = owner.hello.capabilities.toSorted((a, b) => (a === 'bridge.stop') - (b === 'bridge.stop'));
  const allowed = [];
  for (const [scope, operations] of Object.entries(LEAST_SCOPE)) {
    allowed.push(...operations.split(/\s+/));
    await owner.request('token.add', { sha256: sha256(scope), scope });
    const client = await connect(t, box.url, scope);
    assert.deepEqual(client.hello.capabilities.toSorted(), allowed.toSorted(), scope);
    for (const op of all) {
      assert.equal((await outcome(client.request(op))) !== 'forbidden', allowed.includes(op), `${scope}: ${op}`);
    }
  }
  assert.equal((await box.program.done).code, 0);
});

// ---- Tokens ----

test('revoking ends connections, forgets clients, and leaves jobs and other tokens alone', async (t) => {
  const box = await startBridge(t);
  const { gangway, url } = box;
  const { token, id } = await newToken(box, '--scope', 'restricted', '--name', 'ci\x1b[2J');
  const running = gangway.start('exec', url, '--id', 'job', '-c', 'echo up; exec sleep 600', using(token));
  await running.waitForOutput('up');
  const away = await connect(t, url, token);
  const { conversation } = away.hello;
  away.drop();
  await waitFor(async () => (await tokensOf(box))[1].connections === 1);
  assert.match(
    (await gangway.ok('token', 'ls', url)).stdout,
    new RegExp(`^ID .*\n${sha256(box.token).slice(0, 12)} +owner +never +1 +\\(yours\\)\n${id} +restricted +never +1 +ci\\?\\[2J\n$`),
  );

  await gangway.ok('token', 'revoke', url, id);
  await refused(running.done, /revoked or has expired/);
  await refused(gangway('jobs', url, using(token)), /refused the token/);
  assert.equal((await tokensOf(box)).length, 1);

  const owner = await connect(t, url, box.token);
  const job = await owner.request('job.get', { job: 'job' });
  assert.deepEqual([job.state, Boolean(job.has_consumer)], ['running', false]);
  await owner.request('token.add', { sha256: sha256(token) });
  assert.notEqual((await away.connect()).hello.conversation, conversation);
  const down = once(away, 'down');
  await gangway.ok('token', 'revoke', url, sha256(token));
  assert.deepEqual(await down, [1008, 'the token was revoked']);
});

test('a token expires, also while its bridge is frozen, and not before its time', async (t) => {
  const box = await startBridge(t);
  const owner = await connect(t, box.url, box.token);
  const lasting = await newToken(box, '--ttl', '1h');
  const connectBriefly = async (token) => {
    await owner.request('token.add', { sha256: sha256(token) });
    const client = await connect(t, box.url, token);
    await owner.request('token.add', { sha256: sha256(token), ttl_ms: 500 });
    return { client, down: once(client, 'down'), due: performance.now() + 500 };
  };
  assert.deepEqual(await (await connectBriefly('idle')).down, [1008, 'the token has expired']);

  const { client, down, due } = await connectBriefly('frozen');
  process.kill(box.pid, 'SIGSTOP');
  await waitFor(() => performance.now() > due);
  client.send({ op: 'fs.mkdir', path: 'too-late' });
  process.kill(box.pid, 'SIGCONT');
  assert.deepEqual(await down, [1008, 'the token has expired']);
  await refused(box.gangway('jobs', box.url, using('frozen')), /refused the token/);

  await waitFor(async () => (await tokensOf(box)).length === 2);
  const [, left] = await tokensOf(box);
  assert.deepEqual([left.id, fs.readdirSync(box.dir)], [lasting.id, []]);
  assert.ok(left.left_ms > 3_000_000 && left.left_ms < 3_599_100, String(left.left_ms));
  await box.gangway.ok('jobs', box.url, using(lasting.token));
});

test('mistakes with tokens are named', async (t) => {
  const { gangway, url, token } = await startBridge(t);
  for (const [args, pattern] of [
    [['token', 'revoke', url, sha256(token)], /cannot revoke itself/],
    [['token', 'revoke', url, '0123456789ab'], /no token with that id/],
    [['token', 'revoke', url, 'gw_a-token-itself'], /by its id/],
    [['token', 'revoke', url], /usage: gangway token/],
    [['token', 'ls', url, '--ttl', '1h'], /are for `gangway token new`/],
    [['token', 'new', '--ttl', '1h'], /name the sandbox/],
    [['token', 'new', url, '--name', 'n'.repeat(65)], /at most 64 bytes/],
    [['share', url, '--ttl', '0'], /longer than 0/],
  ]) {
    await refused(gangway(args), pattern);
  }
});

// ---- Sharing ----

test('a colleague without the E2B key can watch, and do nothing else', { skip }, async (t) => {
  const { gangway, elsewhere, e2b, sandbox } = await withBox(t);
  await gangway.ok('exec', 'box', '--detach', '--id', 'job', '-c', 'echo watched; exec sleep 600');
  const { stdout, stderr } = await gangway.ok('share', 'box', '--ttl', '10m');
  assert.match(stdout, /^gangway1:\S+\n$/);
  assert.match(stderr, /for 10m,[^]*whatever the agent[^]*traffic token, which opens the sandbox's other ports.*cannot be revoked/);
  const contents = atob(stdout.trim().slice('gangway1:'.length));
  assert.ok(contents.includes(sandbox.trafficToken));
  assert.ok(!contents.includes(e2b.apiKey) && !contents.includes(sandbox.envdToken));

  const colleague = elsewhere({ E2B_API_KEY: undefined });
  await colleague.ok('link', 'theirs', { input: stdout });
  const watching = colleague.start('logs', 'theirs', 'job', '-f');
  await watching.waitForOutput('watched');
  for (const args of [['exec', 'theirs', '--', 'true'], ['kill', 'theirs', 'job'], ['share', 'theirs'], ['forward', 'theirs', '0:1']]) {
    await refused(colleague(args), /scope observer may not/);
  }
  await gangway.ok(stderr.match(/`gangway (token revoke [^`]+)`/)[1].split(' '));
  await refused(watching.done, /revoked or has expired/);
});

test('a bridge can be shared by its URL, for an hour unless told otherwise', async (t) => {
  const box = await startBridge(t);
  const { stdout, stderr } = await box.gangway.ok('share', box.url, '--json');
  const { invitation, id, holds_traffic_token: holdsTrafficToken } = JSON.parse(stdout);
  assert.match(stderr, /only on this machine/);
  assert.doesNotMatch(stderr, /traffic token/);
  const [, listed] = await tokensOf(box);
  assert.deepEqual([listed.id, listed.scope, listed.name, holdsTrafficToken], [id, 'observer', 'share', false]);
  assert.ok(listed.left_ms > 3_000_000 && listed.left_ms <= 3_600_000);
  const colleague = command(t);
  await colleague.ok('link', 'theirs', { input: invitation });
  await colleague.ok('jobs', 'theirs');
});

// ---- The trace and the log ----

test('-v shows the wire, and no secret', async (t) => {
  const { gangway, url, token } = await startBridge(t);
  const [value, unknownKey, content] = ['correct-horse-battery', 'sk-ant-0123456789abcdefghij', 'private-stdin'];
  const argv = ['sh', '-c', 'cat >/dev/null; echo out', value, token, FAKE_KEY, `--key=${unknownKey}`];
  const { stderr } = await gangway.ok('-v', 'exec', url, '-i', '--env', `A=${value}`, '--env', 'PIN=4x7', '--', argv, { input: content });
  for (const line of [
    /> connect 127\.0\.0\.1:\d+, Authorization: \*\*\*\n/,
    /< \{"op":"hello","protocol":1,/,
    /> \{"seq":1,"op":"job\.spawn",.*echo out","\*\*\*","\*\*\*","\*\*\*","--key=\*\*\*"\]/,
    /"env":\["A=\*\*\*","PIN=\*\*\*"\]/,
    /< \{"seq":1,"op":"reply","re":1,/,
    new RegExp(`> data stream=\\d+ offset=0 length=${content.length}\n`),
  ]) {
    assert.match(stderr, line);
  }
  for (const secret of [value, token, FAKE_KEY, unknownKey, content, '4x7']) assert.ok(!stderr.includes(secret), secret);

  const long = await gangway.ok('exec', url, '-v', '--', 'echo', Array(200).fill('x'.repeat(1000)));
  assert.match(long.stderr, /> credit stream=\d+ offset=\d+ consumed=\d+ limit=\d+\n/);
  assert.match(long.stderr, /> \{"seq":1,"op":"job\.spawn",.*\.\.\. \(20\d{4} bytes\)\n/);
  const minted = await gangway.ok('token', 'new', url, '-v', '--json');
  assert.match(minted.stderr, /"op":"token\.add","sha256":"\(64 bytes\)"/);
});

test('the log tells of connections, jobs and refusals, and of no secret', async (t) => {
  const box = await startBridge(t);
  const { gangway, url } = box;
  const following = gangway.start('bridge-log', url, '-f');
  const observer = await newToken(box, '--scope', 'observer');
  await gangway('exec', url, '--id', 'job', '--record', '--env', 'A=secret-value', '-c', 'exit 3 # secret-argument');
  await refused(gangway('exec', url, '--id', 'job', '--', 'other'), /another command/);
  await gangway('exec', url, '--', 'forged\n2000-01-01T00:00:00.000Z line');
  await gangway('exec', url, '--', 'true', using(observer.token));
  await gangway('jobs', url, using('secret-guess'));

  const { stdout } = await gangway.ok('bridge-log', url);
  for (const line of [
    `bridge \\S+ listens on port ${box.port}`,
    `token ${observer.id}: added with scope observer`,
    `client \\d+ connects with token ${observer.id} \\(observer\\)`,
    'client \\d+ disconnects: goodbye',
    'job job: starts \\S*sh',
    'job job: exited with code 3',
    'client \\d+ is refused job.spawn: conflict',
    'client \\d+ is refused job.spawn: a token of scope observer may not',
    'a caller is refused with 401',
  ]) {
    assert.match(stdout, new RegExp(`^\\d{4}-[\\d-]+T[\\d:.]+Z ${line}`, 'm'));
  }
  assert.doesNotMatch(stdout, new RegExp(`secret|^2000|${box.token}|${observer.token}`, 'm'));
  await following.waitForOutput(stdout);
  await box.program.waitForOutput(stdout, 'stderr');
  const [first] = await jsonLines(gangway.ok('bridge-log', url, '--json'));
  assert.equal(`${first.time} ${first.message}`, stdout.split('\n')[0]);
});

/** Makes the bridge log about 200 bytes for each of `count`. */
async function chatter(client, count) {
  const name = 'n'.repeat(128);
  for (let i = 0; i < count; i += 500) {
    await Promise.all(Array.from({ length: 500 }, () => client.request('tunnel.listen', { name })));
  }
}

test('the log is bounded, and a stderr that nobody reads holds nothing up', async (t) => {
  const { url, token, gangway, program, port } = await startBridge(t);
  const exited = once(program.child, 'exit');
  program.child.stderr.pause();
  const client = await connect(t, url, token);
  await chatter(client, 5000);
  const log = await client.request('bridge.log');
  assert.ok(log.next > 800_000 && log.next - log.from <= 128 << 10 && log.text.length === log.next - log.from);
  assert.match(log.text, /^\d{4}-/);
  assert.match((await gangway.ok('bridge-log', url)).stderr, /no longer kept/);

  const { next } = await client.request('bridge.log');
  for (let i = 0; i < 60; i++) await (await fetch(`http://127.0.0.1:${port}/`)).text();
  const refusals = (await client.request('bridge.log', { from: next })).text.match(/is refused/g).length;
  assert.ok(refusals >= 20 && refusals < 60, `${refusals} refusals`);

  await client.request('bridge.stop');
  assert.deepEqual(await exited, [0, null]);
  program.child.stderr.resume();
});

test("a daemon's log file is bounded too", async (t) => {
  const state = join(scratch(t), 'state');
  const flags = ['--port', '0', '--bind', '127.0.0.1', '--state', state, '--token-sha256', sha256('t'), '--daemon'];
  const { port } = JSON.parse((await run(paths.bridge, flags, { cwd: scratch(t), env: environment(t) })).stdout);
  await chatter(await connect(t, `ws://127.0.0.1:${port}`, 't'), 8000);
  await start(t, paths.bridge, ['stop', '--state', state]).done;
  const text = fs.readFileSync(join(state, 'log'), 'utf8');
  assert.ok(text.length < 1_060_000);
  assert.match(text, / stopped\n$/);
});

// ---- Tunnels, as docs/internals/protocol-tunnels.md has them ----

test('a listener keeps its port and cookie, and only its latest client may accept', async (t) => {
  const { url, token } = await startBridge(t);
  const [first, second] = [await connect(t, url, token), await connect(t, url, token)];
  const made = await first.request('tunnel.listen', { name: 'a', cookie: 'one' });
  const waiting = outcome(first.request('tunnel.accept', { name: 'a', up: 101, down: 102 }));
  assert.equal(await outcome(first.request('tunnel.accept', { name: 'a', up: 103, down: 103 })), 'invalid');
  const taken = await second.request('tunnel.listen', { name: 'a', cookie: 'two' });
  assert.deepEqual([taken.port, taken.cookie, await waiting], [made.port, 'one', 'displaced']);
  for (const [op, args, code] of [
    ['tunnel.unlisten', { name: 'a', epoch: made.epoch }, 'displaced'],
    ['tunnel.listen', { name: 'a', port: 1 }, 'conflict'],
    ['tunnel.listen', { name: 'n'.repeat(129) }, 'invalid'],
    ['tunnel.accept', { name: 'b', up: 104, down: 105 }, 'not_found'],
    ['tunnel.connect', { port: 65536, up: 106, down: 107 }, 'invalid'],
  ]) {
    assert.equal(await outcome(first.request(op, args)), code, op);
  }

  const accept = { name: 'a', epoch: taken.epoch, down: 100 };
  const { reply, sender } = second.requestWithSender('tunnel.accept', accept, 'up');
  sender.write('early').end();
  const caller = net.connect(taken.port, '127.0.0.1');
  assert.equal(String(Buffer.concat(await caller.toArray())), 'early');
  assert.deepEqual([await outcome(reply), await sender.closing()], ['ok', undefined]);
  await second.request('tunnel.unlisten', { name: 'a' });
  assert.equal(await outcome(first.request('tunnel.connect', { port: taken.port, up: 108, down: 109 })), 'not_found');
});
