// What a history costs a turn that changes one file of 100,000, beside `git status` of that tree.
import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { startAgentBox } from '../fixtures/agents.mjs';
import { baseEnv } from '../fixtures/harness.mjs';
import { sh } from '../fixtures/trees.mjs';
import { plantTree, race, report, runParts, succeed } from './kit.mjs';

const RATIO_MAX = 3;

const ms = (value) => `${value.toFixed(0)} ms`;

async function oneOfMany(t) {
  const box = await startAgentBox(t, 'fake');
  const { gangway, dir } = box;
  const ours = join(gangway.cwd, 'app');
  plantTree(ours, 100_000, (i) => `${i % 100}\n`);
  sh(ours, 'git init -q; git add .; git -c gc.auto=0 commit -qm first');
  await gangway.ok('push', await box.named(), ours, { timeout: 600_000 });
  fs.mkdirSync(join(dir, 'empty'));
  const status = () => succeed('git', ['status', '--short'], { cwd: join(dir, 'app'), env: baseEnv });
  const turnIn = (session, cwd) => {
    const agent = box.drive('--session', session, '--cwd', cwd);
    return async () => assert.equal((await agent.turn('shell echo x >>file')).at(-2).type, 'files');
  };
  const rivals = [turnIn('kept', 'app'), turnIn('bare', 'empty'), turnIn('listed', ours), status];
  for (const rival of [status, ...rivals]) await rival();
  const [kept, bare, listed, git] = await race(...rivals);
  assert.match((await gangway.ok('diff', 'box', '--session', 'kept', '--turn', 2)).stdout, /^\+x$/m);

  // A list of changed files takes a scan after the turn. The one before it counts as the history's.
  const added = kept - bare - (listed - bare) / 2;
  report('A turn in 100,000 files', `${ms(kept)}; outside a project ${ms(listed)}; in an empty folder ${ms(bare)}`);
  report('What the history adds', `${ms(added)}: ${(added / git).toFixed(2)}x git status (${ms(git)})`, added <= RATIO_MAX * git);
}

await runParts({ turn: oneOfMany });
