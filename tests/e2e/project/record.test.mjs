// The record of a push copies what the project's repositories hold, and then needs them no more.
import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { box, plant, sh, snapshot } from '../../fixtures/trees.mjs';

const COMMIT = 'git init -q; git add .; git commit -qm first';
const lines = (name) => Array.from({ length: 200 }, (_, i) => `line ${i} of many\n`).join('') + name;
const FILES = { a: lines('a'), 'dir/b': lines('b'), 'dir/new\nline': lines('c'), 'inner/d': lines('d') };

/** Pushes `folder` of a tree that `script` has worked on. `loose` is what git had to compress. */
async function pushed(t, script, folder = '.') {
  const { gangway, dir, here } = await box(t);
  const ours = plant(join(here, 'app'), FILES);
  sh(ours, script);
  await gangway.ok('push', 'box', join('app', folder), '--project', 'app');
  const record = sh(dir, 'echo .gangway/pushes/*/git').trim();
  const ids = sh(join(dir, record, 'objects'), 'find . -path "./??/*" | tr -d ./').split('\n').filter(Boolean);
  const git = (args) => sh(dir, `git --git-dir ${record} ${args}`);
  const loose = ids.filter((id) => git(`cat-file -t ${id}`) === 'blob\n').map((id) => git(`cat-file blob ${id}`));
  return { gangway, ours: join(ours, folder), theirs: fs.realpathSync(join(dir, 'app')), loose, git };
}

/** Every file changes, so the patch needs every one that was pushed. */
async function assertPatches({ gangway, ours, theirs, git }) {
  sh(theirs, 'find . -name .git -prune -o -type f -exec sed -i 100d {} +');
  sh(ours, 'git apply', (await gangway.ok('diff', 'box')).stdout);
  const how = { exact: false, skip: ['.git', 'inner/.git'] };
  assert.deepEqual(snapshot(ours, how), snapshot(theirs, how));
  git('fsck --strict --no-dangling');
}

const HARMS = {
  'a new history, pruned': `git checkout -q --orphan new; git rm -rqf --cached .; git commit -q --allow-empty -m new
    git for-each-ref --format='delete %(refname)' | grep -v /new | git update-ref --stdin
    git reflog expire --expire=now --all; git gc -q --prune=now`,
  'its removal': 'rm -rf .git',
  'objects that are written over in place': `chmod -R u+w .git/objects
    find .git/objects -type f -exec sh -c 'for f; do head -c 300 /dev/zero 1<>"$f"; done' - {} +`,
};

for (const [harm, script] of Object.entries(HARMS)) {
  test(`the record compresses only what is not committed, and survives ${harm}`, async (t) => {
    const project = await pushed(t, `${COMMIT}; git gc -q; echo >>a; git commit -qam loose; echo edited >>dir/b`);
    assert.deepEqual(project.loose, [`${FILES['dir/b']}edited\n`]);
    sh(project.theirs, script);
    await assertPatches(project);
  });
}

for (const [what, script, folder] of [
  ['a repository within', `(cd inner; ${COMMIT}); git init -q; git add a dir`],
  ['the repository above', COMMIT, 'dir'],
]) {
  test(`the record copies from ${what}`, async (t) => {
    const project = await pushed(t, script, folder);
    assert.deepEqual(project.loose, []);
    await assertPatches(project);
  });
}

test("the pushed repository's index knows its new files, and what was edited", async (t) => {
  const { theirs } = await pushed(t, `touch -d 2020-01-01 a dir/* inner/d; ${COMMIT}; echo edited >>dir/b`);
  assert.equal(sh(theirs, 'git diff-files --name-only'), 'dir/b\n');
});

test('the record is whole though the repository has lost an object', async (t) => {
  const empty = 'f=.git/objects/$(git rev-parse HEAD:a | sed "s,..,&/,"); rm -f $f; : >$f';
  const project = await pushed(t, `${COMMIT}; ${empty}`);
  assert.deepEqual(project.loose.sort(), Object.values(FILES));
  await assertPatches(project);
});
