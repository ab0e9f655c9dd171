// The link over a command's stdio: `gangway-bridge connect`, and a command that misbehaves.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { startBehindCommand } from '../../fixtures/behind-command.mjs';
import { paths, run, scratch, sha256, start, startBridge } from '../../fixtures/harness.mjs';
import { MIB, assertRefused, gate, seq } from '../../fixtures/jobs.mjs';

test('connect is a plain connection to the bridge, which still wants its token', async (t) => {
  const { state } = await startBridge(t);
  const ask = async (path) => {
    const connect = start(t, paths.bridge, ['connect', '--state', state]);
    connect.stdin.write(`GET ${path} HTTP/1.1\r\nHost: localhost\r\n\r\n`);
    const { code, stdout } = await connect.done;
    assert.equal(code, 0);
    return stdout;
  };
  assert.match(await ask('/health'), /^HTTP\/1.1 200 OK[^]*\r\n\r\nok\n$/);
  assert.match(await ask('/gangway'), /^HTTP\/1.1 401 /);

  const absent = await run(paths.bridge, ['connect', '--state', scratch(t)]);
  assert.deepEqual([absent.code, absent.stdout], [3, '']);
  assert.match(absent.stderr, /no bridge is running/);
});

test('a bridge with no port has no network socket, and is reached by a command', async (t) => {
  const { gangway, pid } = await startBehindCommand(t);
  assert.equal((await gangway.ok('exec', 'box', '-c', 'echo hi')).stdout, 'hi\n');
  assert.doesNotMatch((await run('ss', ['-Hltunp'])).stdout, new RegExp(`pid=${pid},`));
  assertRefused(await gangway('url', 'box'), /reached by a command, so it has no URL/);
  assertRefused(await gangway('link', 'both', 'ws://127.0.0.1:1', '--command', 'true'), /not by both/);
  assertRefused(await gangway('link', 'none', '--command', ' '), /is empty/);
});

test('banners do no harm, be they long, binary or without a line end', async (t) => {
  const { gangway, set } = await startBehindCommand(t);
  set(`head -c 700000 /dev/urandom; seq 200000 >&2; printf 'HTTP/1.1 500 No\\r\\n\\r\\n$ '; "$@"; echo bye`);
  assert.deepEqual(await gangway('exec', 'box', '-c', 'echo hi'), { code: 0, signal: null, stdout: 'hi\n', stderr: '' });
});

test('what a failing command said is shown', async (t) => {
  const { gangway, set } = await startBehindCommand(t);
  const attempt = (script) => (set(script), gangway('exec', 'box', 'true'));
  assertRefused(await attempt('echo banner; seq 9999 >&2; printf "no such \\033[1mbox\\n" >&2; exit 1'), /9999 no such \[1mbox\n$/);
  assertRefused(await attempt('echo said on stdout; exit 126'), /said on stdout/);
  assertRefused(await attempt('exit 9'), /printed nothing, and ended with code 9/);
  assertRefused(await attempt('no-such-program'), /no-such-program: not found/);
});

test('the command gets neither the token nor the E2B key', async (t) => {
  const { gangway, set } = await startBehindCommand(t);
  set('env >seen; exec "$@"');
  await gangway.ok('exec', 'box', 'true', { env: { E2B_API_KEY: 'e2b_0123456789', MINE: 'kept' } });
  const seen = fs.readFileSync(join(gangway.cwd, 'seen'), 'utf8');
  assert.match(seen, /^MINE=kept$/m);
  assert.doesNotMatch(seen, /E2B_API_KEY|GANGWAY_TOKEN/);
});

test('each byte arrives once though the command is cut short, with a farewell each time', async (t) => {
  const { gangway, set, runs } = await startBehindCommand(t);
  // That ends most connections in the middle of an envelope.
  set('"$@" | { stdbuf -o0 head -c 700001; seq 20000; kill -9 0; }');
  const input = randomBytes(4 * MIB);
  const { code, stdout } = await gangway('exec', 'box', '-i', 'cat', { input, encoding: 'buffer' });
  assert.equal(code, 0);
  assert.equal(sha256(stdout), sha256(input));
  assert.ok(runs().length > 5, `it ran ${runs().length} times`);
});

test('text that a background job of the profile prints does not get into the output', async (t) => {
  const { gangway, set } = await startBehindCommand(t);
  set('(while echo you have mail; do sleep 0.01; done) & "$@"; kill $!');
  const { stdout } = await gangway.ok('exec', 'box', '-c', 'sleep 0.1; seq 400000');
  assert.ok(stdout === seq(400000));
});

test('a job goes on while its command is killed and then fails for a while', async (t) => {
  const { gangway, set, runs, untilRuns, dir } = await startBehindCommand(t);
  const client = gangway.start('exec', 'box', '-c', `echo ready; ${gate()}; echo done; exit 7`);
  await client.waitForOutput('ready\n');
  const before = runs();
  set('echo the engine is restarting >&2; exit 1');
  process.kill(before.at(-1), 'SIGKILL');
  await untilRuns(before.length + 3);
  fs.writeFileSync(join(dir, 'go'), '');
  set('exec "$@"');
  const { code, stdout } = await client.done;
  assert.deepEqual([code, stdout], [7, 'ready\ndone\n']);
});
