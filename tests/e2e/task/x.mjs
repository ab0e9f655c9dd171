// `gangway run --branch`, of a folder and of a URL. branch.slow.mjs has the rarer ends.
import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import { test } from 'node:test';
import { assertRefusedEarly, logOf, startBranchTasks, stateOf } from '../../fixtures/branches.mjs';
import { startGitServer, WRITER } from '../../fixtures/git-server.mjs';
import { resultOf } from '../../fixtures/tasks.mjs';
import { sh } from '../../fixtures/trees.mjs';

test('the work arrives as a branch, also if the check fails, and the name is then taken', async (t) => {
  const { run, app, sandboxes } = await startBranchTasks(t);
  const before = stateOf(app, 'fix');
  const prompt = 'shell echo new >code.txt; exec 2>&1; stat -c %y code.txt .git/index; git ls-files --debug; git add -Av; git commit -m one; echo >left-for-the-last-commit';
  const steps = ['--setup', 'echo >deps.lock', '--check', 'echo >report; false'];
  const ran = await run('--push', 'app', '--branch', 'fix', steps, '--json', prompt);
  console.error(resultOf(ran).text);assert.equal(ran.code, 2, ran.stderr);
  const { branch, commit } = resultOf(ran);
  assert.equal(`${branch} ${commit}\n`, `fix ${sh(app, 'git rev-parse fix')}`);
  assert.deepEqual(logOf(app, 'HEAD..fix'), [
    'one: M code.txt', 'shell echo new >code.txt; exec 2>&1; stat -c %y code.txt .git/index; git ls-files --debug; git add -Av; git commit -m one; echo...: A left-for-the-last-commit',
  ]);
  assert.equal(sh(app, 'git log -1 --format=%b fix').trim(), prompt);
  assert.deepEqual(stateOf(app, 'fix'), before);
  assert.deepEqual(await sandboxes(), []);
  assertRefusedEarly(await run('--push', 'app', '--branch', 'fix', '--json', prompt), /fix exists already/);
});

test('a URL sends only REF and its ancestors, and no password, and gets the branch', async (t) => {
  const { run, gangway, here, app, changes } = await startBranchTasks(t);
  sh(app, `git branch topic; echo private >other; git add .; git commit -qm private; git tag v2
    git clone -q --bare . ../origin.git; git reset -q --hard topic`);
  const url = await startGitServer(t, here);
  const prompt = `shell git status -sb; git remote get-url origin; git cat-file --batch-all-objects --batch-check | wc -l
    basename $PWD; grep -rl 'pw-[0-9a-f]\\{8\\}' .. /proc/self/environ; echo new >code.txt`;
  const ran = await run('--push', `${url('origin.git', WRITER)}#topic`, '--branch', 'fix', '--patch', 'p', '--json', prompt);
  assert.equal(ran.code, 0, ran.stderr);
  assert.equal(resultOf(ran).text.trim(), `## topic...origin/topic\n${url('origin.git')}\n3\norigin`);
  assert.doesNotMatch(ran.stdout + ran.stderr, /pw-4f9a/);
  assert.equal(sh(here, 'git -C origin.git diff --name-only topic fix; git -C origin.git rev-parse fix'),
    `code.txt\n${resultOf(ran).commit}\n`);
  assert.deepEqual(changes('p'), ['1 1 code.txt']);
  assert.deepEqual(fs.readdirSync(gangway.env.TMPDIR).filter((name) => /git/.test(name)), []);
});
