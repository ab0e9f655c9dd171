// Downloads from a bridge that lies. Nothing outside the target may change.
import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { plainTest } from '../../fixtures/harness.mjs';
import { hostileBridge } from '../../fixtures/hostile-files.mjs';
import { DATA, Pieces } from '../../fixtures/pieces.mjs';
import { assertRefused, modeOf, namesIn, plant, read, sh, snapshot } from '../../fixtures/trees.mjs';

const directory = (path) => ({ path, type: 'directory' });
const link = (path, target) => ({ path, type: 'symlink', target });
const TOP = directory('');

function contents(entries) {
  const pieces = new Pieces();
  for (const entry of entries.filter(({ type = 'file' }) => type === 'file')) {
    pieces.entry({ ...entry, action: 'make' }).content('evil');
  }
  return pieces.end().bytes;
}

/** A bridge that lists `listed`, and sends the files among `sent`. Each is given the command's directory. */
async function offering(t, listed, sent = listed) {
  const gangway = await hostileBridge(t, {
    'fs.stat': () => ({ type: 'directory' }),
    'fs.scan': () => ({ output: new Pieces().list(listed(gangway.cwd)).bytes }),
    'fs.get': () => ({ output: contents(sent(gangway.cwd)) }),
  });
  return guarded(gangway);
}

/** Plants "outside" beside the target, and gives a check that only the target has changed. */
function guarded(gangway) {
  const here = plant(gangway.cwd, { 'outside/f': 'safe', 'target/': '' });
  const before = snapshot(here, { skip: ['target'] });
  const assertContained = () => assert.deepEqual(snapshot(here, { skip: ['target'] }), before);
  return { gangway, here, target: join(here, 'target'), assertContained };
}

test('the fake bridge can serve an honest tree, whose files lose setuid', async (t) => {
  const entries = () => [TOP, directory('d'), { path: 'd/f', mode: 0o6755, action: 'remove' }];
  const { gangway, target } = await offering(t, entries);
  await gangway.ok('sync', 'box:x', 'target');
  assert.deepEqual([read(target, 'd/f'), modeOf(target, 'd/f')], ['evil', 0o755]);
});

const LIES = {
  'a parent': () => [TOP, { path: '../outside/f' }],
  'a parent as a directory': () => [TOP, directory('..'), { path: '../new' }],
  'a parent further in': () => [TOP, directory('a'), { path: 'a/../../outside/f' }],
  'an absolute name': (here) => [TOP, { path: join(here, 'outside/f') }],
  'an empty name': () => [TOP, directory('a'), { path: 'a//f' }],
  'a last slash': () => [TOP, link('a', '../outside'), directory('a/')],
  'a file through a symlink': () => [TOP, link('a', '../outside'), { path: 'a/f' }],
  'a symlink that is a directory too': () => [TOP, link('a', '../outside'), directory('a'), { path: 'a/f' }],
  'a directory that is a symlink too': () => [TOP, directory('a'), link('a', '../outside'), { path: 'a/f' }],
  'a top that is a symlink': () => [link('', '../outside'), { path: 'f' }],
  'a second top': () => [TOP, link('', '../outside'), { path: 'f' }],
  'an excluded name': () => [TOP, directory('.git'), { path: '.git/config' }],
  'an excluded parent left unsaid': () => [TOP, { path: '.git/config' }],
  'no tree at all': () => [],
};

for (const [name, entries] of Object.entries(LIES)) {
  test(`a listing with ${name} is refused`, async (t) => {
    const { gangway, target, assertContained } = await offering(t, entries);
    plant(target, { mine: '' });
    for (const how of [['cp', '-r'], ['sync', '--delete']]) {
      assertRefused(await gangway(how, 'box:.', 'target', '--exclude', '.git'), /refused|no tree/);
    }
    assertContained();
    assert.deepEqual(namesIn(target), ['mine']);
  });
}

for (const path of ['../outside/f', 'a/f', 'other']) {
  test(`content for ${path}, which was not asked for, is refused`, async (t) => {
    const listed = () => [TOP, link('a', '../outside'), { path: 'f' }];
    const { gangway, target, assertContained } = await offering(t, listed, () => [{ path }]);
    assertRefused(await gangway('sync', 'box:x', 'target'), /refused|something else/);
    assertContained();
    assert.deepEqual(namesIn(target), ['a']);
  });
}

test('symlinks from an earlier download are not followed', async (t) => {
  const entries = () => [TOP, { ...directory('a'), mode: 0o777 }, { path: 'a/f' }, { path: 'f' }];
  const { gangway, target, assertContained } = await offering(t, entries);
  sh(target, 'ln -s ../outside a; ln -s ../outside/f f; ln -s ../outside x');
  assertRefused(await gangway('cp', '-r', 'box:.', 'target'), /target\/a: File exists/);
  assertRefused(await gangway('cp', '-r', 'box:x', 'target'), /target\/x: /);
  await gangway.ok('sync', 'box:x', 'target');
  assertContained();
  assert.deepEqual([read(target, 'a/f'), read(target, 'f')], ['evil', 'evil']);
});

test('one file replaces a symlink of its name, and is checked before it lands', async (t) => {
  const whole = new Pieces().content('evil').bytes;
  const flipped = Buffer.from(whole).fill('E', 8, 9);
  const huge = Buffer.from(whole).fill(0xff, 1, 4);
  const outputs = { f: whole, flipped, huge, short: new Pieces().piece(DATA, Buffer.from('e')).bytes };
  const { gangway, target, assertContained } = guarded(
    await hostileBridge(t, {
      'fs.stat': () => ({ type: 'file', mode: 0o6755, size: 4 }),
      'fs.read': ({ path }) => ({ output: outputs[path] }),
    }),
  );
  assertRefused(await gangway('cp', 'box:flipped', 'target'), /wrong checksum/);
  assertRefused(await gangway('cp', 'box:huge', 'target'), /malformed/);
  assertRefused(await gangway('cp', 'box:short', 'target'), /halfway/);
  assert.deepEqual(namesIn(target), []);
  fs.symlinkSync('../outside/f', join(target, 'f'));
  await gangway.ok('cp', 'box:f', 'target');
  assertContained();
  assert.deepEqual([read(target, 'f'), modeOf(target, 'f')], ['evil', 0o755]);
});

test('a forged record lets a pull neither into .git, nor through a link, nor over an edit', async (t) => {
  const digestOf = (text) => createHash('sha256').update(text).digest();
  const header = { version: 1, exclude: '', prefix: '', rules: '', diff_problem: 'this bridge runs no git' };
  const stored = (members, list) => new Pieces().content(JSON.stringify(members)).list(list).bytes;
  let shared = [];
  let asked = [];
  let mark = null;
  const fileAt = (path) =>
    path.endsWith('/record') ? stored(header, shared) : path.endsWith('/marks/1') && mark;
  const missing = { error: { code: 'not_found', message: 'no such file' } };
  const { gangway, target, assertContained } = guarded(
    await hostileBridge(t, {
      'fs.stat': () => ({ type: 'file' }),
      'fs.read': ({ path }) => (fileAt(path) ? { output: new Pieces().content(fileAt(path)).bytes } : missing),
      'fs.write': () => missing,
      'fs.scan': () => ({ output: new Pieces().list([TOP]).bytes }),
      'fs.get': ({ digests }) => ({ output: digests ? new Pieces().list(asked).bytes : contents(asked) }),
    }),
  );
  sh(plant(target, { '.git/config': 'known', mine: 'mine' }), 'ln -s ../outside link');
  const before = snapshot(target);
  const attempt = (path, was) => {
    shared = [{ path, digest: digestOf(was), mode: 0o644 }];
    asked = [...(path === 'link/f' ? [directory('link')] : []), { path, digest: digestOf('evil') }];
    return gangway('pull', 'box', 'target', '--project', 'app');
  };
  assert.match((await attempt('.git/config', 'known')).stderr, /0 added, 0 changed/);
  assertRefused(await attempt('../outside/f', 'safe'), /damaged/);
  assertRefused(await attempt('link/f', 'safe'), /nothing was pulled/);
  assertRefused(await attempt('mine', 'a guess'), /nothing was pulled/);
  const byAgent = { version: 1, by: 'agent', snapshot: '' };
  mark = stored(byAgent, [{ path: '.git/hooks/x', digest: digestOf('evil'), action: 'make' }]);
  assert.match((await attempt('.git/config', 'known')).stderr, /0 added, 0 changed/);
  mark = stored({ ...byAgent, snapshot: '--help' }, []);
  assertRefused(await attempt('mine', 'mine'), /marks\/1 is damaged/);
  mark = null;
  assertContained();
  assert.deepEqual(snapshot(target), before);
  assert.match((await attempt('mine', 'mine')).stderr, /1 changed/);
});

test('names and messages put no control codes on the terminal', async (t) => {
  const name = 'a\x1b[2J\u009b\r';
  const gangway = await hostileBridge(t, {
    'fs.stat': () => ({ type: 'directory' }),
    'fs.scan': () => ({ output: new Pieces().list([TOP, link(name, name)]).bytes }),
    'fs.list': ({ path }) => ({ entries: [{ name: path === '.' ? name : '../x', target: name }] }),
    'fs.mkdir': () => ({ error: { code: 'io', message: name } }),
  });
  const uses = [['sync', '--dry-run', 'box:', 'x'], ['fs', 'box', 'ls', '-l'], ['fs', 'box', 'mkdir', 'x']];
  for (const args of uses) {
    const { stdout, stderr } = await gangway(args);
    assert.match(stdout + stderr, /\[2J/);
    assert.doesNotMatch((stdout + stderr).replaceAll('\n', ''), /\p{Cc}/u);
  }
  assertRefused(await gangway('fs', 'box', 'ls', 'other'), /no directory can hold/);
});

plainTest('a listing without end is given up', async (t) => {
  function* endless() {
    const pieces = new Pieces().entry(TOP);
    for (let i = 1e8; ; i++) yield pieces.entry(link(String(i).padEnd(16_000), 'x')).take();
  }
  const gangway = await hostileBridge(t, {
    'fs.stat': () => ({ type: 'directory' }),
    'fs.scan': () => ({ output: endless() }),
  });
  assertRefused(await gangway('sync', 'box:', 'target'), /more than \d+ names/);
});
