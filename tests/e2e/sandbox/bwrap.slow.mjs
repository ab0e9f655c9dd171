// The real agents in boxes of bwrap, with the real packages from a registry on loopback.
import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { BWRAP, CLOSED, WITH_NODE, commandAs, needsBwrap, users } from '../../fixtures/bwrap.mjs';
import { startRegistry } from '../../fixtures/e2b/registry.mjs';
import { CLAUDE_QUIET, FAKE_KEY, envFlags, plainTest, startModel } from '../../fixtures/harness.mjs';
import { shell, states } from '../../fixtures/sandboxes.mjs';
import { plant, read, sh } from '../../fixtures/trees.mjs';

async function setUp(t, variables) {
  const [model, registry] = await Promise.all([startModel(t), startRegistry(t)]);
  const gangway = commandAs(t, users.findLast(({ skip }) => !skip), {
    ANTHROPIC_BASE_URL: model.url, OPENAI_BASE_URL: `${model.url}/v1`, OPENAI_API_KEY: FAKE_KEY, ...variables(registry.url),
  });
  const downloads = () => registry.requests.filter((path) => /linux.*\.tgz$/.test(path)).length;
  return { gangway, registry, downloads };
}

plainTest('the everyday job needs no account, no root, and for the agent no network and no key', needsBwrap, async (t) => {
  const { gangway, registry, downloads } = await setUp(t, (url) => ({ GANGWAY_NPM_REGISTRY: url }));
  const online = `node -e 'fetch("${registry.url}/pnpm").then(() => console.log("online"), () => console.log("offline"))'`;
  const scripts = { prepare: `${online} >/tmp/set-up`, test: 'grep -x online /tmp/set-up && grep -x offline code.txt' };
  plant(gangway.cwd, {
    '.npmrc': 'offline=true\naudit=false\nupdate-notifier=false\n',
    'package.json': JSON.stringify({ scripts }),
    'package-lock.json': JSON.stringify({ lockfileVersion: 3, packages: { '': {} } }),
    'code.txt': 'old\n',
  });
  sh(gangway.cwd, 'chown $(id -u) .; git init -q; git add .; git commit -qm first');
  gangway.give();
  const prompt = `run: ${online} >code.txt; cat /proc/[0-9]*/environ | xargs -0n1 >variables`;
  const run = (name) => gangway.ok('run', '--provider', 'bwrap', '--deny', 'all', '--key-on-host', WITH_NODE,
    '--push', '.', '--setup', 'npm ci', '--check', 'npm test', '--patch', join(gangway.env.HOME, name), prompt);

  for (const { stderr } of await Promise.all(['a.patch', 'b.patch'].map(run))) assert.doesNotMatch(stderr, /warning|sending it/);
  const patch = read(gangway.env.HOME, 'a.patch');
  assert.match(patch, /^-old\n\+offline\n[^]*^\+ANTHROPIC_API_KEY=/m);
  assert.ok(!patch.includes(FAKE_KEY));
  assert.equal(downloads(), 1);
  assert.deepEqual(await states(gangway), {});

  await t.test('with the network shared, the command says so and the agent must ask', async () => {
    const { code, stderr } = await gangway('run', BWRAP, envFlags(CLAUDE_QUIET), 'run: touch file');
    assert.match(stderr, /shares this machine's network[^]*waiting for approval/);
    assert.deepEqual([code, downloads()], [4, 1]);
  });
});

plainTest("Codex comes by the user's npm, and the box runs the one copy, which it cannot change", needsBwrap, async (t) => {
  const { gangway, registry, downloads } = await setUp(t, () => ({ GANGWAY_NPM_REGISTRY: undefined }));
  plant(gangway.env.HOME, { '.npmrc': `registry=${registry.url}\n` });
  plant(gangway.cwd, { '.npmrc': 'registry=http://127.0.0.1:1\n', 'package.json': '{}' });
  await gangway.ok('new', 'box', CLOSED);
  await gangway.ok('agent', 'box', '--agent', 'codex', '--key-on-host', 'run: echo done >file');
  assert.doesNotMatch((await gangway.ok('agent', 'box', 'hello')).stderr, /only by --key-on-host/, 'the key stays on the host');
  const program = await shell(gangway, 'box', 'cat file; realpath .cache/gangway/codex-*/codex; [ ! -w .cache/gangway/codex-*/codex ]');
  assert.match(program, /^done\n\/run\/gangway\/clis\/codex-/);
  assert.equal(downloads(), 1);
  assert.deepEqual(fs.readdirSync(join(gangway.env.HOME, '.cache/gangway/downloads')), []);
});
