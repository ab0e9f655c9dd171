// OpenCode in sandboxes of the stand-in for E2B: its install, its keys, templates and snapshots.
import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { OPENCODE_QUIET, parseLines, startAgentBox } from '../fixtures/agents.mjs';
import { noSandboxes as skip } from '../fixtures/e2b/index.mjs';
import { FAKE_KEY, envFlags, paths, scratch, sha256, startModel, waitFor } from '../fixtures/harness.mjs';
import { onE2B } from '../fixtures/sandboxes.mjs';

const FLAGS = ['--agent', 'opencode', envFlags(OPENCODE_QUIET)];
const INSTALL_MS = 300_000;
const DOT = 'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==';

async function setUp(t) {
  const [{ e2b, elsewhere }, model] = await Promise.all([onE2B(t, { memoryMB: 2048 }), startModel(t)]);
  await e2b.expose(model.url);
  return { e2b, model, gangway: elsewhere({ ANTHROPIC_BASE_URL: model.url }) };
}

test('it is installed when it is first needed, takes each kind of key, and leaves none in a snapshot', { skip }, async (t) => {
  const { gangway, model } = await setUp(t);
  await gangway.ok('new', 'box');
  const wrong = await gangway('agent', 'box', '--agent', 'opencode', '--json', 'hello', { env: { ANTHROPIC_AUTH_TOKEN: 'wrong' }, timeout: INSTALL_MS });
  assert.match(wrong.stderr, /installing OpenCode [\d.]+: downloading with npm\n[^]*installed OpenCode/);
  assert.deepEqual([wrong.code, parseLines(wrong.stdout).at(-1).outcome], [1, 'unauthorized']);
  assert.equal(model.requests().at(-1).headers.authorization, '(set)');

  const { stdout } = await gangway.ok('agent', 'box', FLAGS, 'run: echo $ANTHROPIC_API_KEY', { env: { ANTHROPIC_CUSTOM_HEADERS: 'X-Team: blue' } });
  const { headers, keySha256, body } = model.requests().at(-1);
  assert.deepEqual([headers['x-team'], keySha256, stdout.includes(FAKE_KEY)], ['blue', sha256(FAKE_KEY), true]);
  assert.notEqual(body.output_config?.effort, 'low');

  const holding = async (box) => (await gangway('exec', box, '-c', `grep -rlsF ${FAKE_KEY.slice(1)} .local .config`)).stdout;
  assert.match(await holding('box'), /opencode\.db/);
  await gangway.ok('snapshot', 'box', '--name', 'clean');
  await gangway.ok('new', 'next', '--template', 'clean');
  assert.equal(await holding('next'), '');
});

test('a template has it, and it works with no network and no key', { skip }, async (t) => {
  const { e2b, gangway } = await setUp(t);
  await gangway.ok('template', 'build', 'ready', '--agent', 'opencode');
  const asked = e2b.registry.requests.length;
  const { stdout, stderr } = await gangway.ok('run', '--template', 'ready', '--agent', 'opencode', '--deny', 'all', '--key-on-host', 'fizzbuzz');
  assert.match(stdout, /FizzBuzz/);
  assert.doesNotMatch(stderr, /installing/);
  assert.equal(e2b.registry.requests.length, asked);
});

test('the host supplies it to a sandbox with no network', { skip }, async (t) => {
  const { e2b, gangway } = await setUp(t);
  await gangway.ok('new', 'box', '--deny', 'all');
  const env = { GANGWAY_NPM_REGISTRY: e2b.registry.url };
  const { stdout, stderr } = await gangway.ok('agent', 'box', FLAGS, '--key-on-host', 'hello', { env, timeout: INSTALL_MS });
  assert.match(stderr, /installing OpenCode [\d.]+: sending it from/);
  assert.equal(stdout, 'You said: hello\n');
});

test("it takes an image and the host's MCP servers, and with `edits` it edits with no controller", async (t) => {
  const box = await startAgentBox(t, 'opencode');
  const server = { command: process.execPath, args: [join(paths.root, 'tests/fixtures/mcp-server.mjs')], env: { WORD: 'HOST_MARK' } };
  const image = join(scratch(t), 'dot.png');
  fs.writeFileSync(image, Buffer.from(DOT, 'base64'));
  const first = await box.agent('--approve', 'edits', '--host-mcp-config', JSON.stringify({ toy: server }), '--image', image, 'hello');
  assert.equal(first.code, 0, first.stderr);
  assert.match(JSON.stringify(box.model.requests().at(-1).body), /"media_type":"image\/png"[^]*"toy_word"/);

  assert.equal((await box.agent('--detach', 'fizzbuzz')).code, 0);
  const pending = async () => JSON.parse((await box.gangway.ok('approve', box.url, '--json')).stdout)[0];
  assert.equal((await waitFor(pending, { timeout: 90_000 })).kind, 'command');
  assert.ok(fs.existsSync(join(box.dir, 'fizzbuzz.js')));
});
