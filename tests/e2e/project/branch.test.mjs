// `pull --branch`: the agent's work as commits. branch.slow.mjs has the rarer repositories.
import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { LEFT, pushed, UNCOMMITTED } from '../../fixtures/branches.mjs';
import { assertRefused, jsonLines } from '../../fixtures/trees.mjs';

const FILES = 'for f in a b c; do echo old >$f; done; commit first';

test('the agent’s commits arrive as they are, and the rest as one by the user', async (t) => {
  const { agent, user, pull, attempt } = await pushed(t, FILES);
  const id = agent(`echo 1 >a; commit one -m 'With a body.'; echo 2 >'new é'; commit two
    git rev-parse HEAD; rm b; chmod +x c; ln -s a link; printf '\\0\\1' >binary`);
  const planned = jsonLines((await attempt('fix', '--dry-run', '--json')).stdout);
  assert.deepEqual(planned.map(({ subject }) => subject), ['one', 'two', LEFT]);
  assert.equal(user('git branch --list fix; git cat-file -t ' + id.trim() + ' || :'), '');

  assert.deepEqual(await pull(), [
    'one: M a', 'two: A "new \\303\\251"', `${LEFT}: D b, A binary, M c, A link`,
  ]);
  assert.equal(user('git rev-parse fix^'), id);
  assert.equal(user('git log -1 --format="%an %ae %cn %ce" fix'), 'Ada ada@example.test Ada ada@example.test\n');
  assert.equal(user('git rev-parse fix^{tree}'), agent('git add -A; git write-tree'));
});

test('what was uncommitted at the push stays apart, and set-up’s changes stay out', async (t) => {
  const { agent, step, user, pull } = await pushed(t, `echo old >lock; ${FILES}
    echo mine >>a; echo mine >untracked; rm c; echo mine >staged; git add staged`);
  await step('setup', 'echo setup | tee lock >generated');
  agent('echo agent >b; git commit -qm one b; echo agent >>a; mkdir .claude; echo >.claude/settings.local.json; commit two');
  await step('agent', 'echo agent >last');
  await step('check', 'echo check | tee last >report');
  user('echo later >>a; echo later >b');
  assert.deepEqual(await pull(), [
    `${UNCOMMITTED}: M a, D c, A staged, A untracked`, 'one: M b', 'two: M a', `${LEFT}: A last`,
  ]);
  assert.equal(user('git show fix~3:a fix:a fix:last'), 'old\nmine\nold\nmine\nagent\nagent\n');
});

test('the library’s calls: a check before the push, and the branch with its commit', async (t) => {
  const { agent, user, api } = await pushed(t, FILES);
  agent('echo 1 >a');
  const { stdout } = await api('can-branch', 'branch');
  assert.equal(stdout, `whole ${user('git rev-parse fix')}`);
  assert.equal(user('git log -1 --format=%s fix'), 'From C\n');
  assert.match((await api('can-branch')).stderr, /fix exists already/);
});

test('a name that is bad or taken is refused, and so is a user without one', async (t) => {
  const { gangway, user, attempt } = await pushed(t, `${FILES}; git branch old; git branch dir/x; git pack-refs --all`);
  const refs = user('git for-each-ref');
  for (const name of ['', 'a b', 'a..b', '-f', 'HEAD', 'x.lock', '@{-1}', 'refs/heads/x', 'a\nb']) {
    assertRefused(await attempt(name), /cannot be the name of a branch/);
  }
  for (const name of ['main', 'old']) assertRefused(await attempt(name), /exists already/);
  for (const name of ['old/x', 'dir']) assertRefused(await attempt(name), /cannot be made: .*exists/);
  fs.writeFileSync(join(gangway.env.HOME, '.gitconfig'), '[user]\nuseConfigOnly = true\n');
  assertRefused(await attempt(), /set user\.name and user\.email/);
  assert.equal(user('git for-each-ref'), refs);
});

test('nothing of the agent’s runs here, and a commit that git would refuse is not stored', async (t) => {
  const { here, agent, user, pull, attempt } = await pushed(t, FILES);
  const ran = join(here, 'ran');
  user(`git config filter.mine.clean 'touch ${ran}; cat'; git config filter.mine.smudge 'touch ${ran}; cat'
    git config core.hooksPath hooks`);
  agent(`mkdir hooks; for hook in reference-transaction post-index-change pre-commit; do
      printf '#!/bin/sh\\ntouch ${ran}\\n' >hooks/$hook; chmod +x hooks/$hook; done
    echo '* filter=mine' >.gitattributes; commit one; echo 1 >a; echo '* filter=mine' >>.gitattributes`);
  assert.equal((await pull()).length, 2);
  assert.equal(fs.existsSync(ran), false);

  const objects = user('git count-objects -v; git for-each-ref');
  agent(`inner=$(printf '100644 blob %s\\tconfig\\n' $(git rev-parse HEAD:a) | git mktree)
    tree=$(printf '40000 tree %s\\t.git\\n' $inner | git mktree)
    git update-ref HEAD $(git commit-tree -p HEAD -m bad $tree)`);
  assertRefused(await attempt(), /git refused what came from the sandbox: .*hasDotgit/);
  assert.equal(user('git count-objects -v; git for-each-ref'), objects);
});
