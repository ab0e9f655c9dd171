// What a run changed: gangway push, diff and pull.
import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { paths, scratch, waitFor } from '../../fixtures/harness.mjs';
import {
  assertRefused,
  box,
  jsonLines,
  modeOf,
  namesIn,
  plant,
  read,
  relayed,
  sh,
  snapshot,
} from '../../fixtures/trees.mjs';

const FILES = {
  '.gitignore': 'deps/\n.env\n*.gen\n',
  '.gitattributes': '*.txt text=auto\n',
  '.env': 'SECRET=1',
  'deps/lib': 'large',
  'src/main.c': 'one\ntwo\nthree\n',
  'src/same.c': 'same\n',
  'old/gone': 'gone\n',
  'tracked.gen': 'tracked, though ignored\n',
  'dos.bat': 'a\r\nb\r\n',
  'image.bin': Buffer.from([0, 1, 2, 255]),
  script: 'echo\n',
  'file-then-dir': 'file\n',
  'dir-then-file/f': 'f\n',
};

const WORK = String.raw`
  sed -i s/two/2/ src/main.c; echo more >>tracked.gen; printf 'c\r\n' >>dos.bat; rm -r old
  printf '\0\377new' >>image.bin; printf '\0\1' >new.bin; chmod +x script; ln -s src/main.c link
  mkdir new; printf 'no newline' >"new/$(printf 'é\n\377 x')"; : >new/empty; touch src/same.c
  rm -r file-then-dir dir-then-file; mkdir file-then-dir; echo >file-then-dir/f; echo >dir-then-file
  mkdir -p deps; echo >deps/installed; echo >junk.gen`;

async function pushed(t, { git = true, options } = {}) {
  const bridge = await box(t, options);
  const { gangway, dir, here } = bridge;
  const ours = plant(join(here, 'app'), FILES);
  if (git) sh(ours, 'git init -q; git add .; git add -f tracked.gen; git commit -qm first');
  assert.equal((await gangway.ok('push', 'box', 'app')).stdout, 'app\n');
  return { bridge, gangway, dir, here, ours, theirs: join(dir, 'app') };
}

function assertSameWork(ours, theirs, more = []) {
  const how = { exact: false, skip: ['.git', '.env', 'deps', 'junk.gen', ...more] };
  assert.deepEqual(snapshot(ours, how), snapshot(theirs, how));
}

async function applyDiff(gangway, where, ...args) {
  const { stdout } = await gangway.ok('diff', 'box', ...args, { encoding: 'buffer' });
  sh(where, 'git apply', stdout);
  return String(stdout);
}

const pull = async (gangway, ...args) =>
  jsonLines((await gangway.ok('pull', 'box', 'app', '--json', ...args)).stdout).map(
    ({ change, path }) => `${change} ${path}`,
  );

test('a push leaves out what git ignores, and takes a directory of its own', async (t) => {
  const { gangway, theirs, ours } = await pushed(t);
  assert.deepEqual(namesIn(theirs).filter((name) => /^(deps|\.env)/.test(name)), []);
  assert.equal(sh(theirs, 'git status --porcelain; git log --format=%s'), 'first\n');
  assert.equal((await gangway.ok('diff', 'box')).stdout, '');
  assert.deepEqual(await pull(gangway), []);

  assert.equal((await gangway.ok('push', 'box', { cwd: ours })).stdout, 'app-2\n');
  assertRefused(await gangway('push', 'box', 'app', '--project', 'app'), /app exists/);
  sh(theirs, 'echo >only-in-the-first');
  const latest = await gangway.ok('diff', 'box');
  assert.equal(latest.stdout, '');
  for (const { stderr } of [latest, await gangway.ok('pull', 'box', 'app')]) {
    assert.match(stderr, /latest push, app-2; an earlier one has 1 changed file: add `--project app`/);
  }
  assert.match((await gangway.ok('diff', 'box', '--project', `${theirs}/`)).stdout, /only-in/);
});

test('the patch holds new, deleted and binary files, and commits', async (t) => {
  const { gangway, ours, theirs, here } = await pushed(t);
  sh(theirs, `${WORK}; git add -A; git commit -qm second; echo uncommitted >>src/main.c
    mkdir nested; cd nested; git init -q; echo inner >f; git add f; git commit -qm inner`);
  await gangway.ok('diff', 'box', '--patch', 'out/fix.patch');
  const patch = await applyDiff(gangway, ours);
  assertSameWork(ours, theirs);
  assert.doesNotMatch(patch, /same\.c|installed|junk/);
  assert.equal(read(here, 'out/fix.patch'), patch);
  assert.equal(sh(theirs, 'git status --porcelain'), ' M src/main.c\n?? nested/\n');
  assert.deepEqual(jsonLines((await gangway.ok('jobs', 'box', '--json')).stdout).flat(), []);
});

test('a patch that is not read to its end leaves no copy of the index', async (t) => {
  const { gangway, dir, theirs } = await pushed(t, { git: false });
  const indexes = () => namesIn(join(dir, '.gangway')).filter((name) => /index\./.test(name));
  sh(theirs, 'seq 3000000 >long');
  const diff = gangway.start('diff', 'box');
  diff.child.stdout.destroy();
  assert.equal((await diff.done).code, 141);
  await waitFor(async () => (await gangway.ok('jobs', 'box', '--json')).stdout.trim() === '[]');
  assert.deepEqual(indexes(), []);
});

test('a patch needs no repository, and leaves out edits from before the push', async (t) => {
  const { gangway, ours, theirs } = await pushed(t, { git: false });
  sh(theirs, WORK);
  await applyDiff(gangway, ours);
  assertSameWork(ours, theirs, ['tracked.gen']);
});

test('a part of a repository is pushed by its rules, and patched in its place', async (t) => {
  const { gangway, dir, here } = await box(t);
  const ours = plant(join(here, 'repo'), { '.gitignore': 'deps\n', 'pkg/f': '1\n', 'pkg/deps/a': '' });
  sh(ours, 'git init -q');
  await gangway.ok('push', 'box', 'repo/pkg');
  assert.deepEqual(namesIn(join(dir, 'pkg')), ['f']);
  sh(join(dir, 'pkg'), 'echo 2 >f; mkdir deps; echo >deps/b');
  await applyDiff(gangway, join(ours, 'pkg'));
  assert.deepEqual([read(ours, 'pkg/f'), namesIn(join(ours, 'pkg/deps'))], ['2\n', ['a']]);
});

test('a pull brings back what changed, and nothing under .git', async (t) => {
  const { gangway, ours, theirs } = await pushed(t);
  sh(theirs, `${WORK}; git add -A; git commit -qm second; echo evil >.git/hooks/post-checkout
    mkdir -p new/.git .GIT; echo evil | tee new/.git/config >.GIT/config`);
  sh(ours, 'echo mine >src/same.c; chmod 600 src/main.c');
  const before = { all: snapshot(ours), git: snapshot(join(ours, '.git')) };
  const planned = await pull(gangway, '--dry-run');
  assert.deepEqual(snapshot(ours), before.all);

  assert.deepEqual(await pull(gangway), planned);
  assertSameWork(ours, theirs, ['same.c', '.GIT']);
  assert.deepEqual([read(ours, 'src/same.c'), modeOf(ours, 'src/main.c')], ['mine\n', 0o600]);
  assert.deepEqual(snapshot(join(ours, '.git')), before.git);
  assert.deepEqual(namesIn(ours).filter((name) => /\.GIT|new\/\.git|installed|junk/.test(name)), []);
  assert.equal(read(ours, '.env'), 'SECRET=1');

  sh(theirs, 'echo again >>src/main.c');
  assert.deepEqual(await pull(gangway), ['changed src/main.c']);
  assert.deepEqual(await pull(gangway), []);
});

test('a pull refuses to overwrite a local edit, and then writes nothing', async (t) => {
  const { gangway, ours, theirs } = await pushed(t);
  sh(theirs, 'echo t | tee src/main.c dos.bat both script .env >fine; rm old/gone; echo >.gitignore');
  sh(ours, 'echo o | tee src/main.c old/gone >both; rm dos.bat; echo t >script');
  const before = snapshot(ours);
  const result = await gangway('pull', 'box', 'app');
  assertRefused(result, /nothing was pulled/);
  const conflicts = ['.env', 'both', 'dos.bat', 'old/gone', 'src/main.c'];
  assert.equal(result.stdout, conflicts.map((name) => `conflict ${name}\n`).join(''));
  assert.deepEqual(snapshot(ours), before);
});

for (const [what, work, path] of [
  ['the file on its way', ':', 'image.bin'],
  ['a file that is new on both sides', 'echo >new', 'new'],
  ['what becomes a symlink', 'ln -sf image.bin script', 'script'],
]) {
  test(`a pull spares an edit made during the download to ${what}`, async (t) => {
    const { bridge, gangway, ours, theirs } = await pushed(t, { git: false });
    await relayed(t, bridge, { bytesPerSecond: 16 << 20 });
    sh(theirs, `echo first >dos.bat; head -c 8M /dev/urandom >image.bin; ${work}`);
    const pulling = gangway.start('pull', 'far', 'app');
    // The throttled relay runs in this process, so the download cannot get far ahead of us.
    await waitFor(() => read(ours, 'dos.bat') === 'first\n' && plant(ours, { [path]: 'mine' }));
    assertRefused(await pulling.done, new RegExp(`${path} was changed here meanwhile`));
    assert.equal(read(ours, path), 'mine');

    sh(ours, `rm ${path}`);
    if (FILES[path]) plant(ours, { [path]: FILES[path] });
    await pull(gangway);
    assertSameWork(ours, theirs, ['tracked.gen']);
  });
}

test('each folder is reckoned on its own, and one that was not pushed gets a warning', async (t) => {
  const { gangway, ours, theirs, here } = await pushed(t, { git: false });
  sh(theirs, 'echo 1 >new');
  assert.match((await gangway.ok('pull', 'box')).stderr, /not the folder that was pushed.*app\n/);
  assert.doesNotMatch((await gangway.ok('pull', 'box', 'app/.')).stderr, /warning/);
  assert.deepEqual([read(here, 'new'), read(ours, 'new')], ['1\n', '1\n']);
  sh(theirs, 'echo 2 >new');
  await gangway.ok('pull', 'box');
  assert.deepEqual(await pull(gangway), ['changed new']);
  sh(ours, 'echo mine >new');
  assert.deepEqual(await pull(gangway), []);
});

for (const [what, work, edit, conflict] of [
  ['a directory with an ignored file becomes a file', 'rm -r old; echo >old', 'echo >old/a.gen', 'old'],
  ['one with a repository becomes a symlink', 'rm -r old; ln -s src old', 'mkdir old/.git', 'old'],
  ['a new file’s directory is a file here', 'echo >old/new', 'rm -r old; echo >old', 'old/new'],
  ['it is a symlink here', 'mkdir old/a; echo >old/a/b', 'rm -r old; ln -s src old', 'old/a/'],
  ['an ignored file is in a new directory’s way', 'mkdir a; echo >a/b', 'echo >a', 'a/'],
]) {
  test(`a pull writes nothing if ${what}`, async (t) => {
    const { gangway, ours, theirs } = await pushed(t, { git: false });
    sh(theirs, `echo >dos.bat; rm script; ${work}`);
    sh(ours, edit);
    const before = snapshot(ours);
    const result = await gangway('pull', 'box', 'app');
    assertRefused(result, /nothing was pulled/);
    assert.equal(result.stdout, `conflict ${conflict}\n`);
    assert.deepEqual(snapshot(ours), before);
  });
}

test('a removed directory stays for an ignored file, and is not listed', async (t) => {
  const { gangway, ours, theirs } = await pushed(t, { git: false });
  sh(theirs, 'rm -r old');
  sh(ours, 'echo >old/a.gen');
  assert.deepEqual(await pull(gangway), ['removed old/gone']);
  assert.deepEqual(namesIn(join(ours, 'old')), ['a.gen']);
});

test('a pull goes on after one that was killed, whatever has changed since', async (t) => {
  const { bridge, gangway, ours, theirs } = await pushed(t, { git: false });
  await relayed(t, bridge, { bytesPerSecond: 16 << 20 });
  sh(theirs, `echo first | tee added src/main.c >dos.bat; head -c 8M /dev/urandom >image.bin
    rm -r old script; mkdir script; echo >script/f`);
  const pulling = gangway.start('pull', 'far', 'app');
  await waitFor(() => read(ours, 'dos.bat') === 'first\n' && pulling.child.kill('SIGKILL'));
  await pulling.done;
  assert.equal(read(ours, 'src/main.c'), FILES['src/main.c']);
  sh(theirs, 'echo second | tee src/main.c >dos.bat; rm added; mkdir old; echo back >old/gone');
  await pull(gangway);
  assertSameWork(ours, theirs, ['tracked.gen']);
});

test('a pull goes by content, not by times or new ignore rules', async (t) => {
  const { gangway, ours, theirs } = await pushed(t, { git: false });
  sh(theirs, 'cp -p script ../was; echo ECHO >script; touch -r ../was script; echo src >>.gitignore');
  assert.deepEqual(await pull(gangway), ['changed .gitignore', 'changed script']);
  assert.equal(read(ours, 'src/same.c'), 'same\n');
});

test('without git there is no patch, but there is a pull', async (t) => {
  const { gangway, theirs } = await pushed(t, { options: { env: { PATH: scratch(t) } } });
  sh(theirs, 'echo >new');
  assertRefused(await gangway('diff', 'box', '--patch', 'p'), /git is not installed.*pull/);
  assert.ok(!fs.existsSync(join(gangway.cwd, 'p')));
  assert.deepEqual(await pull(gangway), ['added new']);
});

test('a record of version 1 is still read, and a damaged one is named', async (t) => {
  const { gangway, dir, here } = await box(t);
  assertRefused(await gangway('diff', 'box'), /nothing was pushed/);
  const record = fs.readFileSync(join(paths.root, 'tests/fixtures/samples/push-record-1.bin'));
  const path = '.gangway/pushes/a172cedcae47474b/record';
  plant(dir, { [path]: record, '.gangway/pushes/latest': 'app', 'app/f': 'new\n', 'app/x.log': '' });
  plant(here, { 'app/f': 'old\n', 'app/sub/gone': 'gone\n' });
  assert.deepEqual(await pull(gangway), ['changed f', 'removed sub', 'removed sub/gone']);
  plant(dir, { [path]: record.subarray(0, -1) });
  assertRefused(await gangway('pull', 'box', 'app'), /record is damaged/);
});
