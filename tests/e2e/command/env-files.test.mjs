// Env files that are well formed, and still do not do what the user meant.
import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { startAgentBox } from '../../fixtures/agents.mjs';
import { command, environment, sha256, startBridge, startModel } from '../../fixtures/harness.mjs';
import { refused } from '../../fixtures/sandboxes.mjs';

const warnings = ({ stderr }) => stderr.match(/(?<=^gangway: warning: ).*/gm) ?? [];

function envFile(gangway, text) {
  fs.writeFileSync(join(gangway.cwd, 'my.env'), `# Settings\n${text}\n`);
  return ['--env-file', 'my.env'];
}

test('a PATH that needs a shell is refused by name, unless it is replaced or not sent', async (t) => {
  const { gangway, url } = await startBridge(t);
  for (const value of ['"$HOME/bin:$PATH"', "'${PATH}:/opt/bin'", '$(npm bin)', '~/bin']) {
    const attempt = gangway('exec', url, envFile(gangway, `export PATH=${value}`), '--', 'true');
    await refused(attempt, /my\.env, line 2: [$~] is not expanded, so with this PATH/);
  }
  await refused(gangway('exec', url, '--env', 'PATH=/opt:$PATH', '--', 'true'), /--env: \$ is not expanded.* PATH/);
  const file = envFile(gangway, 'PATH="$HOME/bin:$PATH"');
  await refused(gangway('run', '--provider', 'local', file, 'hello'), /\$ is not expanded.* PATH/);
  assert.equal((await gangway.ok('exec', url, file, '--env', 'PATH=/usr/bin:/bin', '--', 'true')).stderr, '');
  assert.equal((await gangway.ok('jobs', url, file)).stderr, '');
});

test('other values arrive as written, with a warning only where a variable was meant', async (t) => {
  const { gangway, url } = await startBridge(t);
  const meant = { PATH: '/usr/bin:/bin:$HOME/bin', PYTHONPATH: '${SRC}/lib', DATA_DIR: '~/data', URL: 'http://${HOST}/', KEY: '$HOME' };
  const plain = { HOST: 'db', PASSWORD: 'pa$$w0rd$HOMELY', HASH: '$2b$10$N9qo8uLO', PRICE: '5$', TEMPLATE: '${unset}' };
  const all = Object.entries({ ...meant, ...plain }).map((pair) => pair.join('='));
  const result = await gangway.ok('exec', url, envFile(gangway, all.join('\n')), '--env', 'SCRIPT=echo $HOME', '--', 'env');
  assert.deepEqual(all.filter((line) => !result.stdout.split('\n').includes(line)), []);
  assert.deepEqual(warnings(result).map((line) => line.match(/is not expanded, so (\w+)/)[1]), Object.keys(meant));
});

test("a file that redirects the shell's E2B key is named, with the address", async (t) => {
  const gangway = command(t, environment(t, { E2B_API_KEY: 'e2b_00' }));
  const said = async (text, env) => warnings(await gangway.ok('ls', envFile(gangway, text), { env }));
  for (const [line, shown] of [
    ['E2B_API_URL=http://me:hunter2@127.0.0.1:2/v1?token=hunter2', 'E2B_API_URL to http://127.0.0.1:2/v1,'],
    ['E2B_API_URL=http://me:hunter2/x@127.0.0.1:2', 'E2B_API_URL to an address that may hold a password,'],
    ['E2B_SANDBOX_URL=http://127.0.0.1:2\nE2B_API_KEY', 'E2B_SANDBOX_URL to http://127.0.0.1:2,'],
    ['E2B_DOMAIN=other.test\nE2B_API_KEY=', 'E2B_DOMAIN to other.test,'],
  ]) {
    const [warning, ...more] = await said(line);
    assert.ok(warning.startsWith(`my.env, line 2 sets ${shown} while E2B_API_KEY comes from your shell`), warning);
    assert.deepEqual(more, []);
  }
  assert.deepEqual(await said('E2B_API_URL=http://127.0.0.1:2\nE2B_API_KEY=e2b_00'), []);
  assert.deepEqual(await said('E2B_API_URL=http://127.0.0.1:2', { E2B_API_KEY: undefined }), []);
  assert.deepEqual(await said(`E2B_API_URL=${gangway.env.E2B_API_URL}`), []);
});

test("a file that redirects a model's key is named only where that key travels", async (t) => {
  const { gangway, url } = await startBridge(t);
  const there = 'http://127.0.0.1:2';
  const agent = ['agent', url, '--agent-bin', '/bin/false', 'hello'];
  const codex = [agent, '--agent', 'codex'];
  const exec = ['exec', url, '-c', 'true'];
  const bedrock = { CLAUDE_CODE_USE_BEDROCK: '1', AWS_SECRET_ACCESS_KEY: 'fake' };
  for (const [name, args, env, key, more = ''] of [
    ['ANTHROPIC_BASE_URL', agent, {}, 'ANTHROPIC_API_KEY'],
    ['ANTHROPIC_BASE_URL', agent, {}, 'ANTHROPIC_API_KEY', 'ANTHROPIC_API_KEY'],
    ['ANTHROPIC_BASE_URL', [exec, '--env', 'ANTHROPIC_API_KEY'], {}, 'ANTHROPIC_API_KEY'],
    ['https_proxy', agent, {}, 'ANTHROPIC_API_KEY'],
    ['OPENAI_BASE_URL', codex, { OPENAI_API_KEY: 'fake' }, 'OPENAI_API_KEY'],
    ['AI_GATEWAY_BASE_URL', codex, { AI_GATEWAY_API_KEY: 'fake' }, 'AI_GATEWAY_API_KEY'],
    ['ANTHROPIC_BEDROCK_BASE_URL', agent, bedrock, 'AWS_SECRET_ACCESS_KEY'],
    ['ANTHROPIC_VERTEX_BASE_URL', agent, { CLAUDE_CODE_USE_VERTEX: '1' }, 'CLAUDE_CODE_USE_VERTEX'],
    ['AWS_ENDPOINT_URL', agent, { AWS_SECRET_ACCESS_KEY: 'fake' }, null],
    ['ANTHROPIC_BASE_URL', agent, {}, null, 'ANTHROPIC_AUTH_TOKEN=its-own'],
    ['ANTHROPIC_BASE_URL', [agent, '--env', `ANTHROPIC_BASE_URL=${there}`], {}, null],
    ['ANTHROPIC_BASE_URL', codex, { OPENAI_API_KEY: 'fake' }, null],
    ['ANTHROPIC_BASE_URL', exec, {}, null],
  ]) {
    const said = warnings(await gangway(args, envFile(gangway, `${name}=${there}\n${more}`), { env }));
    const named = said.map((line) => line.match(/^my\.env, line 2 sets (\w+) to (\S+), while (\w+)/)?.slice(1)).filter(Boolean);
    assert.deepEqual(named, key ? [[name, there, key]] : [], `${name} ${args} ${more}`);
  }
});

test('`run` warns once, and the key does go there', async (t) => {
  const { gangway, flags } = await startAgentBox(t, 'claude');
  const other = await startModel(t);
  const file = envFile(gangway, `ANTHROPIC_BASE_URL=${other.url}`);
  const result = await gangway.ok('run', '--provider', 'local', flags, '--key-on-host', file, 'hello');
  assert.equal(warnings(result).filter((line) => line.includes(other.url)).length, 1, result.stderr);
  assert.ok(JSON.stringify(other.requests()).includes(sha256(gangway.env.ANTHROPIC_API_KEY)));
});
