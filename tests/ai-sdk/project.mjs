// A user's project, with the packed tarball and one release of the framework installed in it.
import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { OPENCODE_QUIET } from '../fixtures/agents.mjs';
import { childProcessProvider } from '../fixtures/ai-sdk-provider.mjs';
import { FAKE_KEY, environment, paths, run, scratch, startModel } from '../fixtures/harness.mjs';

const LOCKED = join(paths.root, 'host/ai-sdk/node_modules');
const RELEASES = { '1.0.41': 'harness-oldest', '1.0.122': '@ai-sdk/harness' };

const PROGRAM = `
export { HarnessAgent } from '@ai-sdk/harness/agent';
export { createGangway } from 'gangway-ai-sdk';
export { z } from 'zod';
`;

const AGENTS = {
  claude: { agentBin: paths.claude },
  codex: { agentBin: paths.codex },
  opencode: { agentBin: paths.opencode, env: OPENCODE_QUIET },
  acp: { agentBin: process.execPath, agentArgs: [paths.acpAdapter] },
};

async function install(t, release) {
  const dir = scratch(t);
  const packed = join(paths.build, 'ai-sdk');
  const tarball = join(packed, fs.readdirSync(packed).find((name) => name.endsWith('.tgz')));
  fs.writeFileSync(join(dir, 'package.json'), '{}');
  const npm = await run('npm', ['install', '--offline', '--legacy-peer-deps', tarball], { cwd: dir, env: environment(t) });
  assert.equal(npm.code, 0, npm.stderr);

  const harness = join(LOCKED, RELEASES[release]);
  assert.equal(JSON.parse(fs.readFileSync(join(harness, 'package.json'))).version, release);
  fs.mkdirSync(join(dir, 'node_modules/@ai-sdk'));
  fs.symlinkSync(harness, join(dir, 'node_modules/@ai-sdk/harness'));
  fs.symlinkSync(join(LOCKED, 'zod'), join(dir, 'node_modules/zod'));
  fs.writeFileSync(join(dir, 'program.mjs'), PROGRAM);
  return { dir, ...(await import(join(dir, 'program.mjs'))) };
}

/** The package runs in this process and hands on its environment, so that is replaced first. */
export async function openProject(t, release) {
  const model = await startModel(t);
  const env = environment(t, {
    ANTHROPIC_BASE_URL: model.url, OPENAI_BASE_URL: `${model.url}/v1`, OPENAI_API_KEY: FAKE_KEY,
  });
  for (const name of Object.keys(process.env)) delete process.env[name];
  Object.assign(process.env, env);

  const project = await install(t, release);
  const acpEnv = { ANTHROPIC_API_KEY: FAKE_KEY, ANTHROPIC_BASE_URL: model.url, CLAUDE_CODE_EXECUTABLE: paths.claude };
  return {
    ...project,
    model,
    release,
    provider: (scope, variables) => childProcessProvider(scope, { gated: release !== '1.0.41', variables }),
    settingsFor: (agent) => ({ agent, bind: '127.0.0.1', ...AGENTS[agent], ...(agent === 'acp' && { env: acpEnv }) }),
    leftovers: () => fs.readdirSync(env.TMPDIR).filter((name) => name.startsWith('gangway-ai-sdk')),
  };
}
