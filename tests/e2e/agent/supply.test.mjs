// The host's download of a pinned CLI, for a sandbox that has no npm: what can go wrong with it.
import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import * as fs from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { test } from 'node:test';
import { listen } from '../../fixtures/e2b/http.mjs';
import { command, defer, environment, paths, scratch } from '../../fixtures/harness.mjs';
import { toolsWithout } from '../../fixtures/path.mjs';

async function setUp(t, respond) {
  const asked = [];
  const { url, close } = await listen(createServer((req, res) => respond(res, asked.push(req.url))));
  defer(t, close);
  const gangway = command(t, environment(t, { GANGWAY_NPM_REGISTRY: url, PATH: toolsWithout(t, 'npm', 'pnpm') }));
  await gangway.ok('new', 'box', '--provider', 'local');
  defer(t, () => gangway('destroy', 'box'));
  const cached = () => fs.readdirSync(join(gangway.env.HOME, '.cache/gangway'), { recursive: true }).sort();
  return { gangway, url, asked, cached };
}

test('the pinned hashes are those of the packages that the tests run', () => {
  const read = (path) => fs.readFileSync(join(paths.root, path), 'utf8');
  const locked = Object.entries(JSON.parse(read('tests/package-lock.json')).packages)
    .filter(([path]) => /\/((claude-code|codex)-linux-|opencode-linux-(arm64|x64-baseline))/.test(path)).map(([, entry]) => entry.integrity);
  const sources = ['claude/claude', 'codex/codex', 'acp/opencode'].map((cli) => read(`host/agent/drivers/${cli}.c`)).join('');
  assert.equal(locked.length, 10);
  assert.deepEqual(sources.replace(/"\s+"/g, '').match(/sha512-[^"]+/g).sort(), locked.sort());
});

test('a package with another hash is thrown away, at each length of the last block', async (t) => {
  const bodies = [0, 111, 112, 128, 300_000].map((length) => Buffer.alloc(length, 'other'));
  const { gangway, asked, cached } = await setUp(t, (res, count) => res.end(bodies[count - 1]));
  for (const body of bodies) {
    const { code, stderr } = await gangway('agent', 'box', 'hello');
    assert.equal(code, 125);
    assert.match(stderr, /not the pinned package/);
    assert.ok(stderr.includes(`its hash is sha512-${createHash('sha512').update(body).digest('base64')},`), stderr);
  }
  assert.match(asked[0], /^\/@anthropic-ai\/(claude-code-linux-\w+)\/-\/\1-[\d.]+\.tgz$/);
  assert.deepEqual(cached(), ['clis', 'downloads']);
});

test('a registry that fails is named by its setting, and its password is not shown', async (t) => {
  const { gangway, url } = await setUp(t, (res) => res.writeHead(403).end());
  const said = async (env) => (await gangway('agent', 'box', 'hello', { env })).stderr;
  const refused = await said({ GANGWAY_NPM_REGISTRY: url.replace('//', '//me:hunter2@') });
  assert.match(refused, /could not fetch Claude Code .*GANGWAY_NPM_REGISTRY failed: .*403/);
  assert.doesNotMatch(refused, /hunter2/);
  assert.match(await said({ GANGWAY_NPM_REGISTRY: 'registry' }), /GANGWAY_NPM_REGISTRY must be a URL/);
  assert.match(await said({ GANGWAY_NPM_REGISTRY: undefined }), /it has no npm; install that, or set GANGWAY_NPM_REGISTRY/);
  const file = join(scratch(t), 'file');
  fs.writeFileSync(file, '');
  assert.match(await said({ XDG_CACHE_HOME: file }), /XDG_CACHE_HOME must be writable/);
});

test('Ctrl-C ends a download that has stalled, and leaves nothing of it', async (t) => {
  const { gangway, cached } = await setUp(t, (res) => res.writeHead(200).write('the start'));
  const agent = gangway.start('agent', 'box', 'hello');
  await agent.waitForOutput('downloading it once', 'stderr');
  agent.kill('SIGINT');
  await agent.done;
  assert.deepEqual(cached(), ['clis', 'downloads']);
});
