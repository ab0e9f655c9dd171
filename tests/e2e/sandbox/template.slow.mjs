// `gangway template`, against the stand-in for E2B. Its build steps really run.
import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { gunzipSync } from 'node:zlib';
import { noSandboxes, normalise, startE2B } from '../../fixtures/e2b/index.mjs';
import { noSdk, startSdk } from '../../fixtures/e2b/sdk.mjs';
import {
  CLAUDE_QUIET, FAKE_KEY, command, envFlags, environment, paths, plainTest, run, startModel, waitFor,
} from '../../fixtures/harness.mjs';

const pinned = JSON.parse(fs.readFileSync(join(paths.root, 'tests/package.json')));
const skip = noSandboxes;

async function setUp(t, options) {
  const e2b = await startE2B(t, options);
  return { e2b, gangway: command(t, environment(t, e2b.env)) };
}

/** Makes E2B accept builds without running them, and answer for them with these pages in turn. */
function scriptBuild(e2b, ...pages) {
  e2b.fault('build', { status: 202, body: {} });
  for (const page of pages) {
    e2b.fault('buildStatus', typeof page.status === 'string' ? { status: 200, body: { logEntries: [], ...page } } : page);
  }
}

const logged = (status, ...messages) => ({ status, logEntries: messages.map((message) => ({ level: 'info', message })) });

test('print pins the releases that the tests run, and needs no key', async (t) => {
  const { stdout } = await command(t).ok('template', 'print', '--agent', 'claude', '--agent', 'codex');
  assert.match(stdout, /^FROM node:24$/m);
  assert.ok(stdout.includes(`pnpm@${pinned.devDependencies.pnpm} `));
  assert.ok(stdout.includes(`@${pinned.dependencies['@anthropic-ai/claude-code']} `));
  assert.ok(stdout.includes(`@openai/codex@${pinned.devDependencies['@openai/codex']}-linux`));
});

test('print keeps whole a command that Docker would take apart', async (t) => {
  const scripts = ['cat >f <<END\n"a"\nEND', '[ -e f ]', ' --version', 'touch a\\', 'touch a\\ '];
  const { stdout } = await command(t).ok('template', 'print', scripts.map((script) => ['--setup', script]));
  assert.deepEqual([...stdout.matchAll(/^RUN (\[.*)$/gm)].map(([, list]) => JSON.parse(list).at(-1)), scripts);
});

test('a setup command that is not UTF-8 is refused, and not altered', async (t) => {
  const script = String.raw`"$0" template print --setup $'touch \xff'`;
  const { code, stderr } = await run('bash', ['-c', script, paths.gangway], { env: environment(t) });
  assert.match(stderr, /only UTF-8/);
  assert.equal(code, 125);
});

test('mistakes are named before anything is sent', { skip }, async (t) => {
  const { e2b, gangway } = await setUp(t);
  for (const [args, message] of [
    [['build', 'two words'], /cannot name a template/],
    [['build', '--agent', 'acp'], /can install claude, codex and opencode, not "acp"/],
    [['build', '--from-image', 'a', '--from-template', 'b'], /not from both/],
    [['build', '--setup', ''], /setup command is empty/],
    [['print', '--from-template', 'base'], /not from an E2B template/],
    [['ls', '--agent', 'claude'], /--agent is for/],
    [['rm'], /say which/],
    [['rm', '..'], /names no template/],
    [['rm', 'mine:v1'], /every tag of mine/],
    [['make'], /build, print or ls/],
    [['build', { env: { E2B_API_KEY: undefined } }], /E2B_API_KEY/],
  ]) {
    const { code, stderr } = await gangway('template', ...args);
    assert.equal(code, 125);
    assert.match(stderr, message);
  }
  assert.deepEqual(e2b.requests, []);
});

test('a build sends what the official SDK sends for the same steps', { skip: noSdk }, async (t) => {
  const { e2b, gangway } = await setUp(t);
  const sdk = startSdk(t, e2b);
  const flags = ['--agent', 'claude', '--setup', 'echo "é"'];
  await gangway.ok('bridge', '--out', 'gangway-bridge', { cwd: sdk.cwd });
  fs.chmodSync(join(sdk.cwd, 'gangway-bridge'), 0o755);
  const dockerfile = (await gangway.ok('template', 'print', flags)).stdout;
  const commands = [...dockerfile.matchAll(/^RUN (.*)$/gm)].map(([, text]) => text);

  const record = async (action) => {
    const before = e2b.requests.length;
    scriptBuild(e2b, { status: 'ready' });
    e2b.fault('upload', { status: 200, body: '' }); // so that neither finds the other's file there
    await action();
    return e2b.requests.slice(before).map(normalise);
  };
  const ours = await record(() => gangway.ok('template', 'build', flags));
  const theirs = await record(() => sdk(async ({ Template }, _, fileContextPath, [pnpm, claude, setup]) => {
    const template = Template({ fileContextPath })
      .fromNodeImage('24')
      .runCmd(pnpm, { user: 'root' })
      .runCmd(claude, { user: 'root' })
      .runCmd(setup, { user: 'user' })
      .copy('gangway-bridge', '/usr/local/bin/gangway-bridge', { user: 'root', mode: 0o755 });
    await Template.build(template, 'pnpm-base', { cpuCount: 2, memoryMB: 2048 });
  }, sdk.cwd, commands));

  const unpacked = async ({ body, ...request }) => {
    if (!body) return request;
    const tar = (...args) => run('tar', args, { input: gunzipSync(body), encoding: 'latin1' });
    const [mode, , size, , , name] = (await tar('-tv')).stdout.trim().split(/\s+/);
    return { ...request, mode, size, name, content: (await tar('-xO')).stdout };
  };
  assert.equal(ours.length, 5);
  assert.deepEqual(await Promise.all(ours.map(unpacked)), await Promise.all(theirs.map(unpacked)));

  const parsed = await sdk(async ({ Template }, _, fileContextPath, text) =>
    JSON.parse(await Template.toJSON(Template({ fileContextPath }).fromDockerfile(text))), sdk.cwd, dockerfile);
  const work = ({ steps }) => steps.filter(({ type }) => ['RUN', 'COPY'].includes(type))
    .map(({ args, filesHash }) => [args[0], filesHash]);
  assert.deepEqual(work(parsed), work(ours[3].json), 'the SDK reads the same steps from the Dockerfile');
});

test('the log comes whole, in order and plain, through an outage', { skip }, async (t) => {
  const { e2b, gangway } = await setUp(t);
  e2b.fault('upload', { status: 503 });
  scriptBuild(e2b, logged('building', '\x1b[1;32mone\x1b[0m'), { status: 502, times: 5 },
    logged('ready', 'two\r\nthree\n'), logged('ready', '\x1b]0;four\x07'), { status: 'ready' });
  const { stdout, stderr } = await gangway.ok('template', 'build', 'mine:v1', '--no-cache', '--memory', 4096, '--json');
  assert.match(stderr, /: one\n.*: two\n.*: three\n.*four/);
  assert.ok(!stderr.includes('\x1b') && !stderr.includes('signature'));
  assert.equal(JSON.parse(stdout).memory_mb, 4096);
  assert.equal(e2b.sent('build')[0].json.force, true);
  assert.deepEqual(e2b.sent('upload').map(({ status }) => status), [503, 200]);
  assert.deepEqual(e2b.sent('buildStatus').map(({ path }) => path.at(-1)).join(''), '011111123');

  scriptBuild(e2b, { status: 'ready' });
  await gangway.ok('template', 'build', 'another');
  assert.equal(e2b.sent('upload').length, 2, 'E2B has the bridge by now');
  e2b.settings.pageSize = 1;
  const listed = JSON.parse((await gangway.ok('template', 'ls', '--json')).stdout);
  assert.deepEqual(listed.map(({ name, memory_mb }) => [name, memory_mb]), [['another', 2048], ['mine', 4096]]);
  assert.match((await gangway.ok('template', 'ls')).stdout, /^NAME .*\nanother +waiting +2 +2048 MB +\w+\nmine /);
});

test('a failed build, a refused upload and an interrupt each say what happened', { skip }, async (t) => {
  const { e2b, gangway } = await setUp(t);
  scriptBuild(e2b, { status: 'error', reason: { step: 'base', message: 'no such image' } });
  e2b.fault('layer', { status: 201, body: { present: true } });
  assert.match((await gangway('template', 'build')).stderr, /failed at step base: no such image/);

  e2b.fault('template', { status: 429, body: { code: 429, message: 'too many builds (20)' } });
  assert.match((await gangway('template', 'build')).stderr, /as many template builds as E2B allows.*\(20\)/);

  e2b.fault('upload', { status: 403 });
  assert.match((await gangway('template', 'build')).stderr, /storage answered 403/);
  assert.equal(e2b.sent('build').length, 1);

  scriptBuild(e2b, { status: 200, body: logged('building'), times: Infinity });
  const build = gangway.start('template', 'build');
  await waitFor(() => e2b.sent('buildStatus').length > 1);
  build.kill('SIGINT');
  const { code, stderr } = await build.done;
  assert.equal(code, 130);
  assert.match(stderr, /E2B goes on building pnpm-base/);
});

plainTest('a start whose answer is lost is not repeated, and a failed step is shown', { skip }, async (t) => {
  const { e2b, gangway } = await setUp(t);
  e2b.fault('build', { drop: true, after: true });
  const { code, stdout, stderr } = await gangway('template', 'build', '--setup', 'echo no $((6 * 7)) >&2; exit 3');
  assert.deepEqual([code, stdout, e2b.sent('build').length], [125, '', 1]);
  assert.match(stderr, /no 42\n[^]*pnpm-base failed at step 2: .*exit status 3/);
});

plainTest('a built template has pnpm, the bridge and both CLIs, and needs no registry', { skip }, async (t) => {
  const { e2b, gangway } = await setUp(t);
  const build = gangway.start('template', 'build', 'pnpm-base', '--agent', 'claude', '--agent', 'codex');
  await build.waitForOutput('npm install -g pnpm', 'stderr');
  assert.equal(e2b.template('pnpm-base').disk, undefined, 'the log is live');
  const { code, stdout, stderr } = await build.done;
  assert.deepEqual([code, stdout], [0, 'pnpm-base\n'], stderr);

  const model = await startModel(t);
  const { host } = await e2b.expose(model.url, { host: 'model.example' });
  const env = { ANTHROPIC_BASE_URL: model.url, OPENAI_BASE_URL: `${model.url}/v1`, OPENAI_API_KEY: FAKE_KEY };
  await gangway.ok('new', 'box', '--template', 'pnpm-base', '--allow', host, envFlags(CLAUDE_QUIET));
  assert.equal(e2b.sent('write').length, 0, 'the bridge was there');
  const version = await gangway.ok('exec', 'box', '--', 'pnpm', '--version');
  assert.equal(version.stdout.trim(), pinned.devDependencies.pnpm);
  for (const agent of ['claude', 'codex']) {
    const turn = await gangway.ok('agent', 'box', '--agent', agent, '--session', agent, 'Write fizzbuzz', { env });
    assert.doesNotMatch(turn.stderr, /installing/);
    await gangway.ok('exec', 'box', '-c', 'rm fizzbuzz.*');
  }
});
