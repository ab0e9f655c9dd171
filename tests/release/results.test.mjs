// The result of a project under git's many layouts and settings, and under random steps.
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import { scratch } from '../fixtures/harness.mjs';
import { project } from '../fixtures/projects.mjs';
import {
  UNPRIVILEGED,
  needsNamespaces,
  read,
  sh,
  snapshot,
  startConfinedBridge,
} from '../fixtures/trees.mjs';

const FILES = String.raw`mkdir a b; echo 1 | tee a/f a/gone b/f >top; printf '\0a' >a/bin; ln -s top link`;
const WORK = String.raw`echo 2 >>a/f; rm a/gone; printf '\0b' >a/bin; echo 3 >a/new; chmod +x top`;
const RESULT = {
  'changed a/bin': '\0b',
  'changed a/f': '1\n2\n',
  'removed a/gone': null,
  'added a/new': '3\n',
  'changed top': '1\n',
};
const SUBMODULE = `git -C a init -q; git -C a add .; git -C a commit -qm inner; mv a ../inner
  git -c protocol.file.allow=always submodule add -q ../inner a`;

for (const [name, make, how] of [
  ['SHA-256 objects', '', { init: '--object-format=sha256' }],
  ['core.fileMode off', '', { after: 'git config core.fileMode false; chmod +x b/f' }],
  ['core.symlinks off', '', { after: 'git config core.symlinks false; rm link; git checkout -q .' }],
  ['a sparse checkout', '', { after: 'git sparse-checkout set --sparse-index a' }],
  ['a submodule', SUBMODULE, {}],
  ['settings for diff', "echo '* diff=x -diff' >.gitattributes; git config diff.noprefix true", {}],
]) {
  test(`the patch applies with ${name}`, async (t) => {
    const { step, assertResult } = await project(t, `${FILES}; ${make}`, how);
    await step('agent', WORK);
    await assertResult(RESULT);
  });
}

test('the patch applies with odd names, and with symlinks that change their kind', async (t) => {
  const names = String.raw`' a ' '"q"' 'b\c' -x ':(top)y' '*' "$(printf 't\tn\nx\377')" é a/a b/b 'x	a'`;
  const make = `${FILES}; for n in ${names}; do echo 1 >"./$n"; done; ln -s a dir; ln -s b other`;
  const { step, theirs, applied } = await project(t, make);
  await step('agent', `for n in ${names}; do echo 2 | tee "./$n" >"./$n+"; done
    rm link dir top; echo >link; mkdir dir; echo >dir/f; ln -s a top; ln -sfn a other`);
  const how = { exact: false, skip: ['.git'] };
  assert.deepEqual(snapshot((await applied()).copy, how), snapshot(theirs, how));
});

test('a subfolder’s patch applies there and at the top, by the attributes above it', async (t) => {
  const make = String.raw`${FILES}; printf '*.c ident\n*.r filter=x\n' >.gitattributes
    git config filter.x.clean rev; git config filter.x.smudge rev; echo '$Id$' >a/id.c; echo ab >a/f.r`;
  const after = 'rm a/id.c; git checkout -q .';
  const { step, applied } = await project(t, make, { folder: 'a', after });
  await step('agent', 'echo 2 | tee -a id.c f.r >f');
  for (const where of ['.', 'a']) {
    const { copy, stderr } = await applied(where);
    assert.match(read(copy, 'f') + read(copy, 'id.c'), /^2\n\$Id: \w+ \$\n2\n$/);
    assert.match(stderr, /leaves out f\.r,/);
  }
});

test('what the agent writes above a pushed subfolder is named', async (t) => {
  const { step, api, gangway, applied } = await project(t, FILES, { folder: 'a' });
  await step('setup', 'echo >../made');
  await step('agent', 'echo 2 >f');
  assert.equal(await api.ok('whole'), 'whole\n');
  await step('agent', 'echo work >../notes');
  assert.equal(await api.ok('whole'), 'partial, with work outside\n');
  for (const { stderr } of [await applied(), await gangway.ok('pull', 'box', 'app/a')]) {
    const [, path] = stderr.match(/outside the pushed folder, such as (\S+);/);
    assert.equal((await gangway.ok('cp', `box:${path}`, '-')).stdout, 'work\n');
  }
});

test('a worktree that the agent’s CLI made is named, and not copied', async (t) => {
  const { step, api, applied } = await project(t, FILES);
  await step('agent', 'echo 2 >top; git worktree add -q .claude/worktrees/w; echo >.claude/worktrees/w/f');
  assert.equal(await api.ok('changes', 'whole'), 'changed top\npartial, with work outside\n');
  assert.match((await applied()).stderr, /git worktree app\/\.claude\/worktrees\/w;/);
  await step('agent', 'git worktree remove --force .claude/worktrees/w; rmdir .claude/worktrees; >.claude/worktrees');
  assert.equal(await api.ok('whole'), 'whole\n');
});

const FIX = 'git checkout -qb fix; echo new >top; git commit -qam fix; git checkout -q -';
const advice = (stderr) => stderr.match(/`gangway (.*)` gets it/)[1].replace('BOX', 'box').split(' ');

for (const [named, script, file = 'top'] of [
  ['branch fix', FIX],
  ['branch kept', 'echo new >top; git commit -qam x; git branch kept; git reset -q --hard @~'],
  ['commit ', FIX.replace('-qb fix', '-q --detach')],
  ['stash stash@{0}', 'echo new >top; git stash -q'],
  ['stash stash@{0}', 'echo new >made; git stash -qu', 'made'],
]) {
  test(`work that is left only in git is named: ${script}`, async (t) => {
    const { step, api, applied, gangway, ours } = await project(t, FILES);
    await step('agent', script);
    await step('check', 'true');
    assert.equal(await api.ok('changes', 'whole'), 'partial, with work outside\n');
    const { stderr } = await applied();
    assert.ok(stderr.includes(`work in the ${named}`), stderr);
    sh(ours, 'git apply', (await gangway.ok(...advice(stderr).slice(0, -1))).stdout);
    assert.equal(read(ours, file), 'new\n');
  });
}

test('everyday use of git is no work outside', async (t) => {
  const after = `${FIX.replace('fix', 'old')}; echo mine >top; git stash -q`;
  const { step, api } = await project(t, FILES, { after });
  await step('setup', `${FIX.replaceAll('fix', 'made')}; echo s >top; git stash -q`);
  for (const script of [
    'git fetch -q . old:fetched; git checkout -q old; git checkout -q -',
    `${FIX.replace('new', 'newer')}; git merge -q --squash fix`,
    'git commit -qm squashed; echo later >top; git commit -qam later',
    'git checkout -qb next; echo 2 >a/f; git commit -qam next',
    'git checkout -q -; git merge -q next; git worktree add -q ../look old',
  ]) {
    await step('agent', script);
    assert.equal(await api.ok('whole'), 'whole\n', script);
  }
});

for (const path of ['../wt', 'wt', 'trees/wt', '.claude/worktrees/wt']) {
  test(`a worktree at ${path} is left out, and the warning’s command gets it`, async (t) => {
    const { step, api, applied, gangway, here, pull } = await project(t, FILES);
    await step('agent', `git worktree add -q ${path} -b z; echo new >${path}/top`);
    assert.equal(await api.ok('changes', 'whole'), 'partial, with work outside\n');
    await gangway.ok(...advice((await applied()).stderr));
    assert.equal(read(here, 'wt/top'), 'new\n');
    assert.deepEqual(await pull(), []);
  });
}

test('an empty result names an ignored file that the agent made', async (t) => {
  const { step, api, applied } = await project(t, `${FILES}; echo build >.gitignore`);
  await step('setup', 'mkdir build; echo >build/made');
  await step('agent', 'touch top');
  assert.equal((await applied()).stderr.includes('leaves out'), false);
  await step('agent', 'echo src >build/new.c');
  assert.match((await applied()).stderr, /ignored or excluded, such as app\/build\/new\.c;/);
  assert.equal(await api.ok('whole'), 'whole\n');
});

test('a bare repository goes without its credentials', async (t) => {
  const after = `git clone -q --bare . m.git; git clone -q --bare . plain.git
    git -C m.git remote set-url origin https://me:SECRET@example.invalid/m`;
  const { theirs } = await project(t, FILES, { after });
  const look = 'grep -rl SECRET . || true; git -C m.git log --format=%s; ls */config';
  assert.equal(sh(theirs, look), 'first\nplain.git/config\n');
});

test('with Git LFS a new file is in the patch, and a changed one is named', async (t) => {
  const make = `${FILES}; git lfs install --local; git lfs track '*.dat'; echo old | tee gone.dat >big.dat`;
  const { step, applied, pull, ours } = await project(t, make);
  await step('agent', String.raw`echo 2 >top; printf '\0new' | tee new.dat >big.dat; rm gone.dat`);
  const { copy, stderr } = await applied();
  assert.deepEqual(stderr.match(/\w+\.dat/g), ['big.dat', 'gone.dat']);
  assert.equal(sh(copy, 'cat top new.dat big.dat'), '2\n\0newold\n');
  await pull();
  assert.equal(sh(ours, 'cat top *.dat'), '2\n\0new\0new');
});

for (const [what, script] of [
  ['the default file', 'mkdir -p $XDG/git; cat >$XDG/git/attributes'],
  ['core.attributesFile', 'git config core.attributesFile $XDG/mine; cat >$XDG/mine'],
]) {
  test(`the user’s own attributes count, from ${what}`, async (t) => {
    const { gangway, ours, dir } = await project(t, FILES);
    const env = { XDG_CONFIG_HOME: scratch(t) };
    sh(ours, `XDG=${env.XDG_CONFIG_HOME}; ${script}`, 'top filter=x\n');
    await gangway.ok('push', 'box', 'app', { env });
    sh(join(dir, 'app-2'), WORK);
    assert.match((await gangway.ok('diff', 'box')).stderr, /leaves out top,/);
  });
}

test('what another left unreadable holds nothing up', needsNamespaces, async (t) => {
  const start = () => startConfinedBridge(t, UNPRIVILEGED);
  const { step, assertResult, api, theirs } = await project(t, FILES, { start });
  await step('setup', `mkdir -m 0 shut; echo | tee secret >foreign; chmod 0 secret; chmod 600 foreign
    [ $(id -u) != 0 ] || chown 1:1 foreign`);
  await step('agent', WORK);
  await assertResult(RESULT);
  sh(theirs, 'mkdir mine; echo >mine/work; chmod 0 mine');
  assert.match((await api('agent')).stderr, /cannot read app\/mine/);
});

/** Makes `path` in `files` hold `text`, or with null go, and gives the shell command for it. */
function edit(files, path, text) {
  const gone = [...files.keys()].filter(
    (name) => `${name}/`.startsWith(`${path}/`) || (text && path.startsWith(`${name}/`)),
  );
  for (const name of gone) files.delete(name);
  if (text) files.set(path, text);
  const write = `mkdir -p "$(dirname ${path})"; [ ! -d ${path} ] || rm -r ${path}; printf ${text} >${path}`;
  return `rm -f ${gone.join(' ')}; ${text ? write : ':'}`;
}

for (let seed = 1; seed <= 8; seed++) {
  test(`random steps give the agent’s last version of each file, seed ${seed}`, async (t) => {
    let state = seed;
    const random = (n) => (state = (state * 48271) % 0x7fffffff) % n;
    const name = () => ['a', 'a-b', 'ab'][random(3)];
    const path = () => Array.from({ length: 1 + random(3) }, name).join('/');
    const disk = new Map();
    const edits = (count) =>
      Array.from({ length: count }, () => edit(disk, path(), [null, 'x', 'y', 'z'][random(4)])).join('\n');
    const { step, applied, pull, ours } = await project(t, `${edits(20)}; echo >.keep`);
    const work = new Map(disk);
    const filesIn = (dir) =>
      new Map(
        sh(dir, "find . -type f ! -path './.*' -printf '%P\\n'")
          .split('\n')
          .filter(Boolean)
          .map((one) => [one, read(join(dir, one))]),
      );

    for (const author of ['setup', 'agent', 'check', 'agent', 'check']) {
      const before = new Map(disk);
      await step(author, `${edits(6)}; find . -path ./.git -prune -o -type d -empty -exec rmdir -p --ignore-fail-on-non-empty {} + || :`);
      if (author !== 'agent') continue;
      for (const one of before.keys()) if (!disk.has(one)) work.delete(one);
      for (const [one, text] of disk) if (before.get(one) !== text) edit(work, one, text);
    }
    assert.deepEqual(filesIn((await applied()).copy), work);
    await pull();
    assert.deepEqual(filesIn(ours), work);
    assert.deepEqual(await pull(), []);
  });
}
