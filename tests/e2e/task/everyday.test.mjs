// The everyday job in one line, with the real Claude Code: push, setup, agent, check, patch, pull.
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import {
  CLAUDE_QUIET,
  command,
  environment,
  envFlags,
  paths,
  plainTest,
  scratch,
  startModel,
} from '../../fixtures/harness.mjs';
import { assertRefused, namesIn, plant, read, sh } from '../../fixtures/trees.mjs';

const BROKEN = 'export const sum = (a, b) => a - b;\n';
const FIXED = 'export const sum = (a, b) => a + b;\n';
const FIX = "run: sed -i 's/a - b/a + b/' sum.mjs && echo fixed >NOTES";
const SCRIPTS = {
  prepare: 'test ! -e .env && mkdir deps && cp sum.mjs deps/', // which `npm ci` runs
  test: 'test -e deps/sum.mjs && node test.mjs',
};

async function project(t) {
  const model = await startModel(t);
  const here = plant(join(scratch(t), 'app'), {
    '.gitignore': 'deps\nnode_modules\n.env\n',
    '.npmrc': 'offline=true\naudit=false\nupdate-notifier=false\n',
    'package.json': JSON.stringify({ scripts: SCRIPTS }),
    'package-lock.json': JSON.stringify({ lockfileVersion: 3, packages: { '': {} } }),
    '.env': 'SECRET=1',
    'sum.mjs': BROKEN,
    'test.mjs': "import { sum } from './sum.mjs'; process.exit(sum(1, 2) === 3 ? 0 : 1);\n",
  });
  sh(here, 'git init -q; git add .; git commit -qm first');
  const gangway = command(t, environment(t, { ANTHROPIC_BASE_URL: model.url }), here);
  const { CLAUDE_CODE_TMPDIR } = model.claudeEnv;
  const flags = [
    ['--provider', 'local', '--dir', scratch(t), '--approve', 'all', '--agent-bin', paths.claude],
    envFlags({ ...CLAUDE_QUIET, CLAUDE_CODE_TMPDIR }),
  ];
  const sandboxes = async () => (await gangway.ok('ls', '--json')).stdout.match(/"name"/g) ?? [];
  return { gangway, here, sandboxes, run: (...args) => gangway('run', flags, '--push', '.', ...args) };
}

plainTest('run pushes, sets up, has the agent work, checks, and writes a patch', async (t) => {
  const { run, here, sandboxes } = await project(t);
  const steps = ['--setup', 'npm ci', '--check', 'npm test', '--patch', 'fix.patch'];
  const { code, stderr } = await run(steps, FIX);
  assert.equal(code, 0, stderr);
  assert.match(stderr, /added +NOTES\n.*changed +sum\.mjs\n/);
  assert.equal(read(here, 'sum.mjs'), BROKEN);
  assert.equal(sh(here, 'git apply --numstat --apply fix.patch'), '1\t0\tNOTES\n1\t1\tsum.mjs\n');
  assert.equal(read(here, 'sum.mjs'), FIXED);
  assert.deepEqual(await sandboxes(), []);
});

test('when a pull is refused the sandbox is kept, and the advice works', async (t) => {
  const { gangway, run, here, sandboxes } = await project(t);
  // A local sandbox can reach the host's files, so the check can play the user who edits meanwhile.
  const result = await run('--check', `echo mine >'${here}/sum.mjs'`, '--pull', FIX);
  assertRefused(result, /nothing was pulled/);
  assert.equal(read(here, 'sum.mjs'), 'mine\n');
  assert.ok(!namesIn(here).includes('NOTES'));

  const advice = (verb) => result.stderr.match(new RegExp(`\`gangway (${verb} [^\`]+)\``))[1].split(' ');
  assert.match((await gangway.ok(advice('diff'))).stdout, /^\+.*a \+ b/m);
  sh(here, 'git checkout -q sum.mjs');
  await gangway.ok(advice('pull'));
  assert.deepEqual([read(here, 'sum.mjs'), read(here, 'NOTES')], [FIXED, 'fixed\n']);
  await gangway.ok(advice('destroy'));
  assert.deepEqual(await sandboxes(), []);
});
