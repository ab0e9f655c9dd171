// Finding and installing the agents' CLIs, in sandboxes of the stand-in for E2B.
import assert from 'node:assert/strict';
import { readdirSync, realpathSync } from 'node:fs';
import { test } from 'node:test';
import { noSandboxes as skip, startE2B } from '../../fixtures/e2b/index.mjs';
import {
  CLAUDE_QUIET, FAKE_KEY, command, envFlags, environment, paths, plainTest, startModel,
} from '../../fixtures/harness.mjs';

const [claude, pnpm] = [paths.claude, paths.pnpm].map((path) => realpathSync(path));
const PROMPT = 'Write fizzbuzz';
const program = (name, script) => `printf '#!/bin/sh\\n%s\\n' '${script}' >/usr/local/bin/${name}; chmod +x /usr/local/bin/${name}`;
const PNPM = program('pnpm', `exec node ${pnpm} "$@"`);
const OUTDATED = program('claude', '[ "$1" = --version ] && echo 0.2.9 || { echo unknown option >&2; exit 1; }');

async function setUp(t, settings) {
  const [e2b, model] = await Promise.all([startE2B(t, { memoryMB: 2048, ...settings }), startModel(t)]);
  const { host } = await e2b.expose(model.url, { host: 'model.example' });
  const gangway = command(t, environment(t, {
    ...e2b.env, ANTHROPIC_BASE_URL: model.url, OPENAI_BASE_URL: `${model.url}/v1`, OPENAI_API_KEY: FAKE_KEY,
  }));
  const create = (...flags) => gangway.ok('new', 'box', envFlags(CLAUDE_QUIET), ...flags);
  const shell = async (text) => (await gangway.ok('exec', 'box', '-c', text)).stdout;
  return { e2b, gangway, create, shell, modelHost: host };
}

plainTest('an install that fails halfway is finished by a rerun, and then skipped', { skip }, async (t) => {
  const { e2b, gangway, create, shell } = await setUp(t);
  await create('--setup', PNPM);
  e2b.registry.breakDownload();
  const failed = await gangway('agent', 'box', PROMPT);
  assert.equal(failed.code, 125);
  assert.match(failed.stderr, /installing Claude Code [\d.]+ failed while downloading with pnpm: .*npm registry.*\n[^]*ECONNRESET/);

  // Two at once: one installs, and the other waits for it.
  const turns = await Promise.all(['a', 'b'].map((name) => gangway.ok('agent', 'box', '--session', name, PROMPT)));
  const progress = turns.map(({ stderr }) => stderr).join('');
  assert.equal(progress.match(/: downloading with pnpm/g).length, 1);
  assert.match(await shell('node fizzbuzz.js'), /FizzBuzz/);
  assert.doesNotMatch(await shell('ls .cache/gangway/claude-*/'), /cache/, 'the download is not kept');

  const asked = e2b.registry.requests.length;
  const third = await gangway.ok('agent', 'box', '--session', 'c', PROMPT);
  assert.doesNotMatch(third.stderr, /install/);
  assert.equal(e2b.registry.requests.length, asked);
});

plainTest('npm installs where memory is too short for pnpm', { skip }, async (t) => {
  const { gangway, create, shell } = await setUp(t, { memoryMB: 512 });
  await create('--setup', PNPM);
  const { stderr } = await gangway.ok('agent', 'box', '--agent', 'codex', PROMPT);
  assert.match(stderr, /installing Codex [\d.]+: downloading with npm\n[^]*installed Codex/);
  assert.match(await shell('node fizzbuzz.js'), /FizzBuzz/);
});

// In place of a download, this npm links to the copy that the tests have.
const QUICK_NPM = `rm /usr/local/bin/npm; ${program('npm', `mkdir -p node_modules/cli; ln -s ${claude} node_modules/cli`)}`;

test("the template's CLI is used if it gets ready, whatever its version", { skip }, async (t) => {
  const { e2b, gangway, create } = await setUp(t);
  await create('--setup', program('claude', `[ "$1" = --version ] && echo 9.9.9 || exec ${claude} "$@"`));
  const { stderr } = await gangway.ok('agent', 'box', PROMPT);
  assert.doesNotMatch(stderr, /install/);
  assert.deepEqual(e2b.registry.requests, []);
});

test('one that does not get ready gives way to the pinned one, for good', { skip }, async (t) => {
  const { gangway, create } = await setUp(t);
  await create('--setup', OUTDATED, '--setup', QUICK_NPM);
  const first = await gangway.ok('agent', 'box', PROMPT);
  assert.match(first.stderr, /pinned CLI will be used.*before it was ready[^]*unknown option[^]*installed Claude Code/);
  const second = await gangway.ok('agent', 'box', '--session', 'second', PROMPT);
  assert.doesNotMatch(second.stderr, /pinned|install/);
});

test('`run` finds that out before it closes the network', { skip }, async (t) => {
  const { e2b, gangway, modelHost } = await setUp(t);
  let installed = false;
  const look = () => (installed = readdirSync(e2b.sandboxes[0].path('/home/user/.cache/gangway')).length > 0);
  e2b.fault('network', { match: look });
  await gangway.ok('run', '--setup', OUTDATED, '--setup', QUICK_NPM, '--allow', modelHost, envFlags(CLAUDE_QUIET), PROMPT);
  assert.ok(installed);
});

plainTest('the host supplies a sandbox that has no network, though it has npm', { skip }, async (t) => {
  const { e2b, gangway, create, shell } = await setUp(t);
  await create('--deny', 'all');
  const env = { GANGWAY_NPM_REGISTRY: e2b.registry.url };
  const { stderr } = await gangway.ok('agent', 'box', '--key-on-host', PROMPT, { env });
  assert.match(stderr, /sending it from this machine/);
  assert.doesNotMatch(stderr, /downloading with/);
  assert.match(await shell('node fizzbuzz.js'), /FizzBuzz/);
});

const failing = (script) => ['--setup', `rm /usr/local/bin/npm; ${program('npm', script)}`];

for (const [lack, settings, flags, message] of [
  ['the network', {}, ['--deny', 'all'], /could not reach the npm registry.*network policy/],
  ['disk', { diskMB: 200 }, [], /needs \d+ MB of disk, and the sandbox has \d+ MB free/],
  ['memory', { memoryMB: 128 }, [], /needs 200 MB of memory, and the sandbox has 128 MB free/],
  ['disk, midway', {}, failing('cp /etc/passwd /dev/full'), /disk is full/],
  ['memory, midway', {}, failing('kill -9 $$'), /was killed, as happens when .* short of memory/],
  ['a program that runs', {}, failing('true'), /failed while checking that it runs/],
  ['npm, when the host has no registry either', {}, ['--env', 'PATH=/nowhere'], /this machine could not fetch Claude Code/],
]) {
  test(`a sandbox that lacks ${lack} is told so`, { skip }, async (t) => {
    const { gangway, create } = await setUp(t, settings);
    const forAgent = flags[0] === '--env';
    await create(forAgent ? [] : flags);
    const { code, stderr } = await gangway('agent', 'box', forAgent ? flags : [], PROMPT);
    assert.equal(code, 125);
    assert.match(stderr, message);
  });
}
