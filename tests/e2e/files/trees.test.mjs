// Whole trees: gangway cp -r and gangway sync, in both directions.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { paths, run } from '../../fixtures/harness.mjs';
import { seededOffsets, seededRandom } from '../../fixtures/relay.mjs';
import {
  UNPRIVILEGED,
  assertRefused,
  box,
  jsonLines,
  modeOf,
  namesIn,
  needsNamespaces,
  plant,
  read,
  relayed,
  sh,
  snapshot,
  startConfinedBridge,
} from '../../fixtures/trees.mjs';

const AWKWARD_TREE = String.raw`
  mkdir -p src/empty 'src/a b/deep/er' src/a src/locked; cd src
  echo 1 >'a b/deep/er/file'; echo 2 >a/x; echo 3 >a.txt; echo 4 >a-; : >nothing; echo 5 >...
  echo 6 >"$(printf 'new\nline')"; echo 7 >'café'; echo 8 >"$(printf 'not\377\376utf8')"
  echo 9 >./-rf; echo 10 >'back\slash'; echo 11 >$(printf '%0255d' 0); echo 12 >locked/in
  head -c 300000 /dev/urandom >big
  ln -s a.txt link; ln -s /no/where dangling; ln -s .. up; ln -s "$(printf '\377')" odd
  chmod 755 a/x; chmod 400 a.txt; chmod 1777 empty; chmod 555 locked
  touch -d '2001-02-03 04:05:06.789012345' a.txt 'a b' empty; touch -d 1960-01-01 a-
  touch -h -d 2002-01-01 link`;

/** Runs a test once for each direction. `from` and `to` turn a name into an argument. */
function bothWays(name, body) {
  for (const upward of [true, false]) {
    test(`${name} (${upward ? 'up' : 'down'})`, async (t) => {
      const bridge = await box(t);
      const { gangway, dir, here } = bridge;
      const [near, far] = [(path) => path, (path) => `box:${path}`];
      const [source, target, from, to] = upward ? [here, dir, near, far] : [dir, here, far, near];
      const sync = async (...flags) => {
        const { stdout } = await gangway.ok('sync', from('src'), to('dst'), '--json', ...flags);
        return jsonLines(stdout).map(({ change, path }) => `${change} ${path}`);
      };
      const [src, dst] = [join(source, 'src'), join(target, 'dst')];
      await body({ t, bridge, gangway, upward, source, target, from, to, sync, src, dst });
    });
  }
}

bothWays('a tree keeps names, modes, mtimes and links', async ({ gangway, from, to, ...at }) => {
  sh(at.source, `${AWKWARD_TREE}; chmod 750 .`);
  await gangway.ok('cp', '-r', from('src'), to('dst'));
  assert.deepEqual(snapshot(at.dst), snapshot(at.src));
  assert.equal(modeOf(at.dst), 0o750);
  assert.deepEqual(await at.sync('--delete'), []);
});

bothWays('cp -r treats its target as cp does', async ({ gangway, from, to, source, target }) => {
  plant(source, { 'src/f': 'new' });
  plant(target, { 'there/src/f': 'old', 'there/src/other': '', 'contents/': '', file: '' });
  fs.chmodSync(join(target, 'contents'), 0o701);
  await gangway.ok('cp', '-r', from('src/'), to('there'));
  await gangway.ok('cp', '-r', from('src/.'), to('contents'));
  await gangway.ok('cp', '-r', from('src'), to('fresh/'));
  await gangway.ok('cp', '-r', from('src/f'), to('single'));
  assertRefused(await gangway('cp', '-r', from('src'), to('file')), /file.*: Not a directory/);
  const files = namesIn(target).filter((name) => fs.statSync(join(target, name)).isFile());
  const expected = ['contents/f', 'file', 'fresh/f', 'single', 'there/src/f', 'there/src/other'];
  assert.deepEqual(files, expected);
  assert.equal(read(target, 'there/src/f'), 'new');
  assert.equal(modeOf(target, 'contents'), 0o701);
});

bothWays('sync sends only what differs', async ({ sync, src, dst }) => {
  plant(src, { same: '1', edited: '2', mode: '3', 'sub/gone': '4', 'old/deep/f': '5' });
  await sync();
  const inodes = () => ['same', 'mode'].map((name) => fs.statSync(join(dst, name)).ino);
  const before = { inodes: inodes(), tree: snapshot(dst) };

  sh(src, 'printf X >edited; chmod 700 mode; rm -r sub/gone old; echo >sub/new');
  const changes = ['changed edited', 'changed mode', 'added sub/new'];
  const removals = ['removed old', 'removed old/deep', 'removed old/deep/f', 'removed sub/gone'];
  assert.deepEqual(await sync('--delete', '--dry-run'), [...removals, ...changes]);
  assert.deepEqual(snapshot(dst), before.tree);
  assert.deepEqual(await sync(), changes);
  assert.equal(read(dst, 'sub/gone'), '4');
  assert.deepEqual(await sync('--delete'), removals);
  assert.deepEqual(snapshot(dst), snapshot(src));
  assert.deepEqual(inodes(), before.inodes);
});

bothWays('sync swaps types, and never writes through a link', async ({ sync, src, dst, ...at }) => {
  plant(at.target, { 'outside/f': 'safe', 'dst/was-file': '', 'dst/was-dir/f': '' });
  sh(dst, 'ln -s ../outside was-link; ln -s ../outside/f file-link; echo >to-link');
  plant(src, { 'was-file/f': '1', 'was-dir': '2', 'was-link/f': '3', 'file-link': '4' });
  sh(src, 'ln -s elsewhere to-link');
  const before = snapshot(dst);
  assertRefused(await at.gangway('sync', at.from('src'), at.to('dst')), /was-dir.*--delete/);
  assert.deepEqual(snapshot(dst), before);
  await sync('--delete');
  assert.deepEqual(snapshot(dst), snapshot(src));
  assert.equal(read(at.target, 'outside/f'), 'safe');
});

bothWays('what is left out is neither sent nor deleted', async ({ sync, src, dst }) => {
  plant(src, { '.gitignore': 'deps/\n', 'deps/a': '', 'x.log': '', 'sub/y.log': '', keep: '' });
  plant(dst, { '.gitignore': 'deps/\n', 'deps/b': '', 'gone/z.log': '', 'gone/f': '' });
  await sync('--delete', '--gitignore', '--exclude', '*.log');
  const names = ['.gitignore', 'deps', 'deps/b', 'gone', 'gone/z.log', 'keep', 'sub'];
  assert.deepEqual(namesIn(dst), names);
});

bothWays('a source that is missing deletes nothing', async ({ gangway, from, to, dst }) => {
  plant(dst, { precious: '' });
  assertRefused(await gangway('sync', '--delete', from('src'), to('dst')), /src: No such file/);
  assert.deepEqual(namesIn(dst), ['precious']);
});

bothWays('a FIFO is skipped, with a word', async ({ gangway, from, to, src, dst }) => {
  sh(plant(src, { f: '' }), 'mkfifo fifo');
  assert.match((await gangway.ok('cp', '-r', from('src'), to('dst'))).stderr, /skipped fifo/);
  assert.deepEqual(namesIn(dst), ['f']);
});

bothWays('a tree arrives whole over a link that keeps breaking', async ({ t, upward, ...at }) => {
  const relay = await relayed(t, at.bridge);
  for (let i = 0; i < 600; i++) plant(at.src, { [`d${i % 20}/f${i}`]: randomBytes(i * 10) });
  relay.cutAt(upward ? 'up' : 'down', seededOffsets(3, 10, 1_500_000, 5000));
  await at.gangway.ok('sync', ...(upward ? ['src', 'far:dst'] : ['far:src', 'dst']));
  assert.equal(relay.cuts, 10);
  assert.deepEqual(snapshot(at.dst), snapshot(at.src));
});

test('without privilege, read-only directories are updated too', needsNamespaces, async (t) => {
  const { gangway, dir } = await startConfinedBridge(t, UNPRIVILEGED);
  const src = plant(join(gangway.cwd, 'src'), { 'ro/f': '1', 'ro/gone/g': '' });
  sh(src, 'chmod -R a-w ro');
  await gangway.ok('sync', 'src', 'box:dst');
  sh(src, 'chmod -R u+w ro; echo 22 >ro/f; rm -r ro/gone; chmod -R a-w ro');
  await gangway.ok('sync', '--delete', 'src', 'box:dst');
  assert.deepEqual(snapshot(join(dir, 'dst')), snapshot(src));

  // What cannot be read must not pass for empty, and be deleted from the target.
  sh(dir, 'chmod 0 dst/ro');
  assertRefused(await gangway('sync', '--delete', 'box:dst', 'src'), /dst\/ro: Permission denied/);
  assert.equal(read(src, 'ro/f'), '22\n');
});

test('a sync tidies away what a killed download left', async (t) => {
  const { gangway, dir, here } = await box(t);
  const dead = sh(here, 'echo $$').trim();
  const [stale, live] = [`.gangway-${dead}-0.tmp`, `.gangway-${process.pid}-0.tmp`];
  plant(dir, { 'src/f': '' });
  plant(join(here, 'dst'), { [stale]: '', [live]: '' });
  await gangway.ok('sync', '--delete', 'box:src', 'dst');
  assert.deepEqual(namesIn(join(here, 'dst')), [live, 'f']);
});

test('a long transfer shows progress on a terminal, and only there', async (t) => {
  const bridge = await box(t);
  const { gangway, here } = bridge;
  await relayed(t, bridge, { bytesPerSecond: 4 << 20 });
  plant(here, { 'src/big': randomBytes(3 << 20) });
  assert.equal((await gangway.ok('cp', '-r', 'src', 'far:a')).stderr, '');
  const args = ['-qec', `'${paths.gangway}' cp -r src far:b`, '/dev/null'];
  const { stdout } = await run('script', args, { cwd: here, env: { ...gangway.env, TERM: 'xterm' } });
  assert.match(stdout, /\d+% .* of 3\.0 MiB +[01]\/1 files/);
});

/** The files that git would take, which is what --gitignore must send. */
async function assertSameAsGit(gangway, dir, source, target) {
  await gangway.ok('sync', '--gitignore', '--exclude', '.git', source, `box:${target}`);
  const files = sh(join(dir, target), 'find . ! -type d -printf "%P\\0"').split('\0');
  const listed = sh(join(gangway.cwd, source), 'git ls-files -z -c -o --exclude-standard');
  assert.deepEqual(files.sort(), listed.split('\0').sort(), read(gangway.cwd, 'repo/.gitignore'));
}

for (const [version, hash] of [[2, 'sha1'], [3, 'sha256'], [4, 'sha1']]) {
  test(`--gitignore agrees with git on index version ${version} with ${hash}`, async (t) => {
    const { gangway, dir, here } = await box(t);
    const rules = String.raw`# note
*.log
!keep.log
/top
build/
pkg/app/secret
spaces\ ${' '}
\#hash
doc/**/*.pdf
[a-c]?.tmp
crlf${'\r'}
`;
    const names = ['a.log', 'keep.log', 'top', 'build/out', 'build/deep/forced', 'spaces ', '#hash'];
    const more = ['doc/a.pdf', 'doc/x/y/b.pdf', 'ab.tmp', 'db.tmp', 'crlf', 'private', 'secret'];
    const repo = plant(join(here, 'repo'), { '.gitignore': rules, 'pkg/.gitignore': '!a.log\n/app/top' });
    for (const under of ['.', 'pkg', 'pkg/app']) {
      for (const name of [...names, ...more]) plant(repo, { [join(under, name)]: '' });
    }
    sh(repo, `git init -q --object-format=${hash}; echo private >.git/info/exclude
      git add -f a.log db.tmp build/deep/forced pkg/app/build/deep/forced
      ${version === 3 ? 'git add -N -f top' : `git update-index --index-version ${version}`}`);
    await assertSameAsGit(gangway, dir, 'repo', 'whole');
    await assertSameAsGit(gangway, dir, 'repo/pkg/app', 'part');
  });
}

test('--gitignore agrees with git on seeded random rules', async (t) => {
  const { gangway, dir, here } = await box(t);
  const random = seededRandom(4);
  const pick = (...choices) => choices[Math.floor(random() * choices.length)];
  const some = (most, make) => Array.from({ length: 1 + Math.floor(random() * most) }, make);
  const part = () => pick('a', 'b', 'ab', 'f', '*', '**', '?', 'a*', '*b', '[ab]', '[!a]', '*.c');
  const rule = () => pick('', '', '!') + pick('', '/') + some(3, part).join('/') + pick('', '', '/');

  const repo = join(here, 'repo');
  for (const path of ['.', 'a', 'b', 'ab', 'a/a', 'a/b', 'b/ab', 'a/b/a', 'a/b/ab']) {
    plant(repo, { [`${path}/f`]: '', [`${path}/b.c`]: '' });
  }
  sh(repo, 'git init -q');
  for (let round = 0; round < 30; round++) {
    plant(repo, { '.gitignore': some(4, rule).join('\n'), 'a/.gitignore': some(3, rule).join('\n') });
    await assertSameAsGit(gangway, dir, 'repo', `round${round}`);
  }
});
