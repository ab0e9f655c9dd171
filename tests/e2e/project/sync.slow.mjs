// gangway/sync.h, with shell scripts for the user and the agent. Each step is a new process.
import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { defer, paths, run, start, waitFor } from '../../fixtures/harness.mjs';
import { Relay } from '../../fixtures/relay.mjs';
import { box, plant, read, sh, snapshot } from '../../fixtures/trees.mjs';

const FILES = { a: 'a\n', b: 'b\n', 'dir/c': 'c\n', '.gitignore': 'built/\n.env\n' };
const filesIn = (dir, skip = []) => snapshot(dir, { exact: false, skip: ['.git', ...skip] });
const linesOf = (text) => text.split('\n').filter(Boolean);

/** The repository "app", which `make` adds to, with its `folder` synced once. */
async function synced(t, make = '', { folder = '.', options = [] } = {}) {
  const bridge = await box(t);
  const top = plant(join(bridge.here, 'app'), FILES);
  sh(top, `git init -q\n${make}\ngit add -A; git commit -qm first`);
  const ours = join(top, folder);
  const how = { env: bridge.gangway.env, cwd: bridge.here };
  const api = (...words) => run(paths.fixture('sync-api'), [bridge.url, ours, ...options, ...words], how);
  const sync = async (...words) => {
    const { code, stdout, stderr } = await api(...words);
    assert.equal(code, 0, stderr);
    sync.said = stderr;
    return linesOf(stdout);
  };
  const [, theirs] = await sync('where');
  return {
    ...bridge,
    ours,
    theirs,
    api,
    sync,
    begin: (url, ...words) => start(t, paths.fixture('sync-api'), [url, ours, ...words], how),
    edit: (script, ...words) => (sh(ours, script), sync(...words, 'push')),
    turn: (script, ...words) => (sh(theirs, script), sync(...words, 'pull')),
    assertAlike: (...skip) => assert.deepEqual(filesIn(ours, skip), filesIn(theirs, skip)),
  };
}

test('only what differs goes in and comes back, turn after turn', async (t) => {
  const { sync, edit, turn, theirs, assertAlike } = await synced(t);
  assertAlike();
  const { ino } = fs.statSync(join(theirs, 'dir/c'));
  assert.deepEqual(await edit('echo A >a; rm b; touch dir/c; mkdir -p n/m; echo n >n/m/n; ln -s a l'), [
    'changed a',
    'removed b',
    'added l',
    'added n/m/n',
  ]);
  assert.equal(fs.statSync(join(theirs, 'dir/c')).ino, ino);
  assertAlike();
  assert.deepEqual(await turn('echo B >a; chmod +x dir/c; rm -r n; echo new >b'), [
    'changed a',
    'added b',
    'changed dir/c',
    'removed n/m/n',
  ]);
  assertAlike();
  assert.deepEqual(await sync('push', 'pull'), []);
  assert.deepEqual(await edit('echo a >a'), ['changed a'], 'back to what was first pushed');
  await edit('rm -r dir b; echo file >dir; mkdir b; echo in >b/in');
  assertAlike();
  await turn('rm -r dir b; echo file >b; mkdir dir; echo in >dir/in');
  assertAlike();
  assert.equal(sync.said, '');
});

test('an edit that keeps the size and the date is sent', async (t) => {
  const { edit } = await synced(t, 'touch -d 2020-01-01 a');
  assert.deepEqual(await edit('echo z >a; touch -d 2020-01-01 a'), ['changed a']);
});

test('each side keeps a file that both changed, until one is copied over the other', async (t) => {
  const { sync, turn, ours, theirs, gangway, assertAlike } = await synced(t);
  sh(ours, 'echo mine >a; echo mine >new; rm b; echo mine >dir/c');
  const conflicts = ['conflict a', 'conflict b', 'conflict dir/c', 'conflict new'];
  const theirTurn = 'echo agent >a; echo agent >new; echo agent >b; rm -r dir; echo fine >other';
  assert.deepEqual(await turn(theirTurn), [...conflicts, 'added other']);
  assert.match(sync.said, /^a was changed both here and in the sandbox/);
  assert.deepEqual(await sync('push'), conflicts);
  assert.equal(sh(ours, 'cat a new dir/c; test ! -e b'), 'mine\n'.repeat(3));
  assert.equal(sh(theirs, 'cat a new b; test ! -e dir/c'), 'agent\n'.repeat(3));

  await gangway.ok('cp', join(ours, 'a'), `box:${theirs}/a`);
  await gangway.ok('cp', `box:${theirs}/new`, join(ours, 'new'));
  sh(ours, 'echo b >b; rm -r dir');
  assert.deepEqual(await sync('push', 'pull'), ['changed b']);
  assertAlike();
  assert.deepEqual(await turn('echo again >a'), ['changed a']);
});

test('a turn that was never brought back survives the next push', async (t) => {
  const { sync, edit, theirs, assertAlike } = await synced(t);
  sh(theirs, 'echo agent >a; echo agent >dir/new');
  assert.deepEqual(await edit('echo mine >b; rm -r dir'), ['changed b', 'removed dir/c']);
  assert.deepEqual(await sync('pull'), ['changed a', 'added dir/new']);
  assertAlike();
});

test('what is ignored, excluded or private stays on its side', async (t) => {
  const options = ['exclude=*.log', 'include=built/wanted', 'private=app/keys'];
  const { edit, turn, ours, theirs } = await synced(t, '', { options });
  const mine = 'mkdir built; for f in .env x.log keys built/mine built/wanted; do echo mine >$f; done';
  assert.deepEqual(await edit(mine), ['added built/wanted']);
  assert.deepEqual(await turn('for f in built/mine built/out x.log keys; do echo agent >$f; done'), ['guarded keys']);
  assert.equal(sh(ours, 'cat built/mine x.log keys built/wanted; test ! -e built/out'), 'mine\n'.repeat(4));
  assert.deepEqual(await edit('echo b >>.gitignore'), ['changed .gitignore']);
  assert.equal(read(theirs, 'b'), 'b\n');
});

test("an editor's swap files stay on their side, and what they hold of ignored files", async (t) => {
  const { edit, turn, theirs } = await synced(t, 'echo secret >.env');
  const opened = 'cp .env .env.swp; cp .env dir/.c.swo; cp .env "#.env#"; ln -s me@here.1 .#a; echo film >a.swf';
  assert.deepEqual(await edit(opened), ['added a.swf']);
  sh(theirs, '! grep -r secret .');
  assert.deepEqual(await turn('echo stale >.b.swp'), []);
});

const GUARDED = [
  '.vscode/tasks.json',
  '.idea/workspace.xml',
  '.zed/settings.json',
  'app.code-workspace',
  '.envrc',
  'dir/.envrc',
  'mise.toml',
  'gangway.json',
  '.claude/settings.json',
  '.codex/config.toml',
  '.mcp.json',
  '.husky/pre-commit',
  '.pre-commit-config.yaml',
  '.cargo/config.toml',
  '.github/hooks/start.json',
  'eslint.config.mjs',
  'node_modules/.bin/tsc',
  'bare/HEAD',
  // As other file systems read them.
  '.VSCode/settings.json',
  'Gangway.JSON',
  '.envrc. ',
  '.v\u017fcode/tasks.json',
  '.en\u200cvrc',
];

test('what the host would run unasked is listed, and written only if allowed', async (t) => {
  const { sync, edit, turn, ours, theirs, assertAlike } = await synced(t, 'echo mine >.envrc; echo mine >.npmrc');
  const before = filesIn(ours);
  plant(theirs, Object.fromEntries(GUARDED.map((name) => [name, 'agent\n'])));
  const listed = await turn('rm .npmrc; echo agent >.git/hooks/pre-commit; git config core.pager agent');
  assert.deepEqual(listed.sort(), [...GUARDED, '.npmrc'].map((name) => `guarded ${name}`).sort());
  assert.match(sync.said, /the agent's change to \.envrc stays in the sandbox, since this machine may run/);
  const leaves = (files) => Object.entries(files).filter(([, what]) => what !== 'directory');
  assert.deepEqual(leaves(filesIn(ours)), leaves(before));

  assert.deepEqual(await edit('echo mine >a'), ['changed a']);
  assert.equal(read(theirs, '.envrc'), 'agent\n');
  const some = await sync('allow=.vscode/', 'allow=/.envrc', 'pull');
  assert.deepEqual(some.filter((line) => !line.startsWith('guarded')), ['changed .envrc', 'added .vscode/tasks.json']);
  await sync('allow=*', 'pull');
  assertAlike();
  sh(ours, 'test ! -e .git/hooks/pre-commit; ! grep agent .git/config');
});

test('ordinary files with like names come back', async (t) => {
  const { sync, theirs, assertAlike } = await synced(t);
  const names = ['src/head/index.js', '.github/workflows/ci.yml', '.env.example', 'hooks/use.js', 'CLAUDE.md'];
  plant(theirs, Object.fromEntries(names.map((name) => [name, 'agent\n'])));
  await sync('pull');
  assertAlike();
});

test("a guard holds wherever the user's links and git's settings lead", async (t) => {
  const { turn, ours } = await synced(
    t,
    `mkdir editor scripts; touch editor/tasks.json env.sh scripts/hook scripts/watch scripts/plain wrapper
     ln -s editor .vscode; ln -s env.sh .envrc; ln -s later/config .mcp.json
     ln -s ../../scripts/hook .git/hooks/post-merge
     git config include.path ../settings.conf; git config diff.external 'sh scripts/watch'`,
  );
  const names = ['editor/tasks.json', 'env.sh', 'later/config', 'scripts/hook', 'scripts/watch', 'settings.conf', 'wrapper'];
  const script = `mkdir later; for f in ${names.join(' ')} scripts/plain; do echo agent >$f; done`;
  assert.deepEqual(
    (await turn(script, 'guard=app/wrapper')).sort(),
    ['changed scripts/plain', ...names.map((name) => `guarded ${name}`)],
  );
  assert.equal(sh(ours, 'grep -rl agent . --exclude-dir .git'), './scripts/plain\n');
});

test("the agent's symlinks come back unless they lead out, or to what is guarded", async (t) => {
  const { turn } = await synced(t);
  const script = `ln -s ../a dir/fine; ln -s ../outside up; ln -s "$PWD/a" absolute; ln -s .git/config git
    ln -s dir .github; ln -s dir .vscode; ln -s dir/fine/../.. twisted`;
  assert.deepEqual(await turn(script), [
    'guarded .github',
    'guarded .vscode',
    'guarded absolute',
    'added dir/fine',
    'guarded git',
    'guarded twisted',
    'guarded up',
  ]);
});

test("a new .gitignore cannot bring the user's ignored files into the sandbox", async (t) => {
  const { sync, turn, theirs } = await synced(t, 'mkdir built; echo secret >built/key; echo secret >dir/.env');
  assert.deepEqual(await turn('echo "*.o" >>.gitignore'), ['changed .gitignore']);
  assert.deepEqual(await turn('echo .env >.gitignore; echo !.env >dir/.gitignore; mkdir built; echo x >built/run'), [
    'guarded .gitignore',
    'guarded built/run',
    'guarded dir/.gitignore',
  ]);
  assert.deepEqual(await sync('push'), []);
  sh(theirs, '! grep -r secret .');
});

test('a folder of a repository is synced alone, and guarded by the hooks above it', async (t) => {
  const { sync, edit, turn, theirs } = await synced(t, 'git config core.hooksPath dir/checks', { folder: 'dir' });
  assert.equal(fs.realpathSync(theirs), theirs);
  assert.deepEqual(await edit('echo mine >c; echo mine >../a; echo secret >.env'), ['changed c']);
  assert.deepEqual(await turn('echo agent >c; mkdir checks; echo agent >checks/pre-commit'), [
    'changed c',
    'guarded checks/pre-commit',
  ]);
  assert.equal((await sync('where'))[1], theirs);
});

test('a sync takes over an earlier push, and agrees with diff and pull', async (t) => {
  const { gangway, url, here, dir } = await box(t);
  const ours = plant(join(here, 'plain'), FILES);
  await gangway.ok('push', 'box', ours, '--project', 'work');
  sh(ours, 'echo mine >a');
  sh(dir, 'echo agent >work/b');
  const { stdout, stderr } = await run(paths.fixture('sync-api'), [url, ours, 'where', 'push', 'pull'], { env: gangway.env });
  assert.deepEqual(linesOf(stdout).slice(1), [join(fs.realpathSync(dir), 'work'), 'changed a', 'changed b'], stderr);
  assert.match((await gangway.ok('diff', 'box')).stdout, /^\+agent$/m);
  sh(ours, 'echo later >a');
  assert.equal((await gangway.ok('pull', 'box', ours, '--json')).stdout, '');
  assert.equal(read(ours, 'a'), 'later\n');
});

async function slowRelay(t, { port }) {
  const relay = await Relay.start(port, { bytesPerSecond: 1_000_000 });
  defer(t, () => relay.kill());
  return relay;
}

test('a sync that is killed partway is finished by the next, with no conflict', async (t) => {
  const project = await synced(t);
  const { sync, begin, ours, theirs, assertAlike } = project;
  for (const [step, from, to] of [
    ['push', ours, theirs],
    ['pull', theirs, ours],
  ]) {
    const relay = await slowRelay(t, project);
    sh(from, `echo ${step} >a; head -c 8000000 /dev/urandom >big; echo ${step} >z`);
    const program = begin(relay.url, step);
    await waitFor(() => read(to, 'a') === `${step}\n`);
    program.kill('SIGKILL');
    assert.equal((await program.done).signal, 'SIGKILL');
    await relay.kill();
    sh(from, `echo ${step} again >a`);
    assert.deepEqual((await sync(step)).map((line) => line.replace('added', 'changed')), ['changed a', 'changed big', 'changed z']);
  }
  await sync('push', 'pull');
  assertAlike();
});

test('a file that is edited while its replacement is on the way stays', async (t) => {
  const project = await synced(t);
  const { begin, ours, theirs } = project;
  for (const [step, from, to, name] of [
    ['push', ours, theirs, 'b'],
    ['pull', theirs, ours, 'dir/c'],
  ]) {
    const relay = await slowRelay(t, project);
    sh(from, `echo ${step} >a; head -c 8000000 /dev/urandom >${name}`);
    const program = begin(relay.url, step);
    await waitFor(() => read(to, 'a') === `${step}\n`);
    sh(to, `echo meanwhile >${name}`);
    relay.options.bytesPerSecond = Infinity;
    const { code, stdout, stderr } = await program.done;
    assert.equal(code, 0, stderr);
    assert.ok(linesOf(stdout).includes(`conflict ${name}`), stdout);
    assert.equal(read(to, name), 'meanwhile\n');
    assert.equal(fs.statSync(join(from, name)).size, 8_000_000);
  }
});

test('a name stays text in the notice, and bad input is refused at once', async (t) => {
  const { api, sync, theirs, url, gangway } = await synced(t);
  plant(theirs, { '.vscode/\x1b[2J\nx': '' });
  await sync('pull');
  assert.doesNotMatch(sync.said, /\x1b|\nx/);
  assert.match((await api('allow=a\nb')).stderr, /pattern/);
  const missing = await run(paths.fixture('sync-api'), [url, 'nowhere'], { env: gangway.env });
  assert.match(missing.stderr, /cannot read nowhere/);
  for (const folder of [gangway.env.HOME, join(gangway.env.HOME, '..')]) {
    const home = await run(paths.fixture('sync-api'), [url, folder], { env: gangway.env });
    assert.match(home.stderr, /would send your whole home folder/);
  }
});

test('a project that is deleted in the sandbox does not empty the folder', async (t) => {
  const { begin, url, ours, theirs } = await synced(t);
  const before = filesIn(ours);
  const program = begin(url, 'wait', 'pull');
  await program.waitForOutput('waiting');
  fs.rmSync(theirs, { recursive: true });
  program.stdin.end('\n');
  assert.equal((await program.done).code, 1);
  assert.deepEqual(filesIn(ours), before);
});
