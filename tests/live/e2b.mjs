// `make test-live`: the paths that matter most, against the real E2B. It needs E2B_API_KEY, runs two
// sandboxes for about a minute, and touches no others. It uses no model.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { before, test } from 'node:test';
import { command, defer, environment, fileScope, sha256 } from '../fixtures/harness.mjs';
import { info, refused, shell, states } from '../fixtures/sandboxes.mjs';

if (!process.env.E2B_API_KEY) {
  console.error('The live test needs E2B_API_KEY, and costs a few sandbox-minutes on that account.');
  process.exit(1);
}

const PASSED_ON = /^(E2B_|SSL_CERT_|CURL_CA_BUNDLE$|(https?|all|no)_proxy$)/i;
const settings = {
  // The harness points these at nothing.
  E2B_API_URL: undefined,
  E2B_SANDBOX_URL: undefined,
  E2B_DOMAIN: undefined,
  ...Object.fromEntries(Object.entries(process.env).filter(([name]) => PASSED_ON.test(name))),
};
const outside = process.env.GANGWAY_LIVE_URL ?? 'https://example.com/';
const box = `live-${randomBytes(4).toString('hex')}`;

const t = fileScope();
const machine = () => command(t, environment(t, settings));
const gangway = machine();
defer(t, () => gangway('destroy', box));

before(() => gangway.ok('new', box, '--lifetime', '5m', '--on-expiry', 'kill', '--env', 'A=1', '--setup', 'echo $A > setup; sleep 600 &'));

test('doctor', () => gangway.ok('doctor'));

test('setup has run, in the working directory', async () => {
  assert.equal(await shell(gangway, box, 'cat setup; pwd'), '1\n/home/user\n');
});

test('8 MiB go there and back unchanged', async () => {
  const input = randomBytes(8 << 20);
  const { stdout } = await gangway.ok('exec', box, '-i', '--', 'cat', { input, encoding: 'buffer' });
  assert.equal(sha256(stdout), sha256(input));
});

test('a job goes on across a pause, and a resume from another machine', async () => {
  const cat = gangway.start('exec', box, '-i', '--', 'cat');
  cat.stdin.write('before\n');
  await cat.waitForOutput('before\n');
  await gangway.ok('pause', box);
  await refused(gangway('exec', box, '--', 'true'), /is paused/);
  await machine().ok('resume', box);
  cat.stdin.end('after\n');
  assert.equal((await cat.done).stdout, 'before\nafter\n');
});

test('extend moves the deadline', async () => {
  await gangway.ok('extend', box, '10m');
  assert.ok((await info(gangway, box)).deadline_ms > Date.now() + 9 * 60_000);
});

test('a network policy takes hold, and leaves the link alone', async () => {
  const reach = () => shell(gangway, box, `curl -s -m 10 -o /dev/null '${outside}' && echo yes || echo no`);
  await gangway.ok('net', box, '--deny', 'all');
  assert.equal(await reach(), 'no\n');
  await gangway.ok('net', box, '--allow', 'all');
  assert.equal(await reach(), 'yes\n');
});

test('a new bridge can be launched', async () => {
  await gangway.ok('relaunch', box);
  assert.equal(await shell(gangway, box, 'echo $A'), '1\n');
});

test('destroying ends it', async () => {
  await gangway.ok('destroy', box);
  assert.equal((await states(gangway, '--all'))[box], undefined);
});
