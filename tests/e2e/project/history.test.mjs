// Turns, undo and fork, with a stand-in for the CLI. history.slow.mjs has the real ones.
import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { ofType, parseLines } from '../../fixtures/agents.mjs';
import { waitFor } from '../../fixtures/harness.mjs';
import { WHO, filesOf, listed, startHistory } from '../../fixtures/history.mjs';
import { assertRefused, plant, read, sh } from '../../fixtures/trees.mjs';

const PLAIN = 'echo one >a; echo two >b; echo deps >.gitignore';
const REPOSITORY = `${PLAIN}; git init -qb main; git add .; git commit -qm first`;
const MAIN = ['--session', 'main', '--cwd', 'app'];
const until = (name) => `until [ -e ${name} ]; do sleep 0.02; done`;

test('a turn that ends with no host has its own files, in a project and outside one', async (t) => {
  const { gangway, dir, turn, turns, diff, json } = await startHistory(t, 'fake', PLAIN);
  fs.mkdirSync(join(dir, 'loose'));
  for (const [session, cwd] of [['main', 'app'], ['loose', 'loose']]) {
    const ended = async (count) => (await turns(session))[count - 1].outcome === 'completed';
    await turn(`${until(`../${cwd}.go`)}; echo 1 >first`, '--session', session, '--cwd', cwd, '--detach');
    plant(dir, { [`${cwd}.go`]: '' });
    await waitFor(() => ended(1));
    plant(join(dir, cwd), { first: 'by hand\n', other: 'by hand\n' });
    await turn('echo 2 >second', '--session', session, '--detach');
    await gangway.ok('wait', 'box', session);
    plant(join(dir, cwd), { late: '' });

    assert.deepEqual((await turns(session)).map(({ files }) => listed(files)), [['added first'], ['added second']]);
    const events = parseLines((await gangway.ok('logs', 'box', session, '--json')).stdout);
    const told = events.filter(({ type }) => /^(files|turn_|raw)/.test(type)).map((event) => `${event.type} ${event.turn}`);
    assert.deepEqual(told, ['turn_start 1', 'files 1', 'turn_end 1', 'turn_start 2', 'files 2', 'turn_end 2']);
  }
  assert.match(await diff(1), /^diff --git a\/first b\/first\n[^]*@@ -0,0 \+1 @@\n\+1\n$/);
  assert.deepEqual(await json('diff', 'box', '--turn', 1, '--session', 'main'), { turn: 1, patch: await diff(1) });
  await gangway.ok('diff', 'box', '--turn', 2, '--session', 'main', '--patch', 'two.patch');
  assert.equal(read(gangway.cwd, 'two.patch'), await diff(2));
  assert.deepEqual(await json('sessions', 'box'), [
    { name: 'main', agent: 'claude', state: 'idle', turn: 2, job: 'main.1', project: 'app' },
    { name: 'loose', agent: 'claude', state: 'idle', turn: 2, job: 'loose.1' },
  ]);

  const outside = /the session loose works outside any project, so it has no history/;
  assert.match((await gangway.ok('turns', 'box', 'loose')).stderr, outside);
  assertRefused(await gangway('undo', 'box', 'loose'), outside);
  assertRefused(await gangway('fork', 'box', 'loose', '--as', 'x'), outside);
  assertRefused(await gangway('diff', 'box', '--turn', 1, '--session', 'loose'), outside);
  assertRefused(await gangway('diff', 'box', '--turn', 3, '--session', 'main'), /has had 2 turns/);
  assertRefused(await gangway('turns', 'box'), /several sessions, so name one: main, loose/);
});

test('undo takes back files and commits, asks about the rest, and can be taken back', async (t) => {
  const { gangway, theirs, turn, turns } = await startHistory(t, 'fake', `${REPOSITORY}; echo staged >b; git add b`);
  const all = () => [filesOf(theirs, ['deps']), sh(theirs, 'git branch --show-current; git log --format=%s; git status -s')];
  const start = all();
  await turn('echo more >>a');
  const first = all();
  await turn(`git checkout -qb idea; rm b; mkdir deps; echo x >deps/x; git add -A; git ${WHO} commit -qm second`);
  plant(theirs, { mine: 'by hand\n' });
  const second = all();

  assertRefused(await gangway('undo', 'box'), /others have changed since:\n {2}mine\n.*1 change.*--yes/);
  const dry = await gangway.ok('undo', 'box', '--dry-run');
  assert.deepEqual(all(), second);
  const { stdout, stderr } = await gangway.ok('undo', 'box', '--yes');
  assert.equal(stdout, 'changed  .git/HEAD\nadded    b\nremoved  mine\n');
  assert.equal(dry.stdout, stdout);
  assert.match(stderr, /ignored or very large files, such as deps\/x[^]*processes have ended/);
  assert.deepEqual(all(), first);
  assert.equal(read(theirs, 'deps/x'), 'x\n');
  assert.deepEqual((await turns()).map(({ undone }) => undone), [false, true]);

  await gangway.ok('undo', 'box');
  assert.deepEqual(all(), start);
  assertRefused(await gangway('undo', 'box'), /no turn left to undo/);
  await gangway.ok('undo', 'box', '--redo');
  assert.deepEqual(all(), first);
  await gangway.ok('undo', 'box', '--before', 1);
  assert.deepEqual(all(), second);
  assert.match((await gangway.ok('turns', 'box')).stdout,
    /^turn 1: shell echo more >>a\n.*, completed after .*\nchanged {2}a\n\nturn 2: [^]*\nundo 2: to the start\n/);
});

test('undo leaves what was ignored then, and keeps what stands in its way', async (t) => {
  const { gangway, theirs, turn } = await startHistory(t, 'fake', `${PLAIN}; echo file >out`);
  plant(theirs, { 'deps/secret': 'kept\n' });
  const before = filesOf(theirs);
  await turn('echo out/ >.gitignore; rm out; mkdir out; echo built >out/x');
  const after = filesOf(theirs);
  await gangway.ok('undo', 'box', '--yes');
  assert.deepEqual(filesOf(theirs), before);
  await gangway.ok('undo', 'box', '--redo');
  assert.deepEqual(filesOf(theirs), after);
});

test('turns that overlap in one project are marked, and are not undone', async (t) => {
  const { gangway, dir, ours, turn, turns } = await startHistory(t, 'fake', PLAIN);
  await gangway.ok('push', 'box', ours, '--project', 'apart');
  await turn('echo 0 >zero', '--session', 'rival', '--cwd', 'app');
  await turn(`echo 1 >one; ${until('../go')}`, MAIN, '--detach');
  assertRefused(await gangway('undo', 'box', 'main'), /main has a turn running/);
  assertRefused(await gangway('undo', 'box', 'rival'), /main has a turn running/);
  await turn('echo 2 >two', '--session', 'rival');
  await turn('echo 3 >three', '--session', 'apart', '--cwd', 'apart');
  plant(dir, { go: '' });
  await gangway.ok('wait', 'box', 'main');

  const marks = async (session) => (await turns(session)).map(({ overlaps }) => overlaps);
  assert.deepEqual([await marks('main'), await marks('rival'), await marks('apart')], [[true], [false, true], [false]]);
  assertRefused(await gangway('undo', 'box', 'main', '--yes'), /turn 1 overlaps with a turn of another session/);
  assert.deepEqual(listed((await turns('apart'))[0].files), ['added three']);
  await gangway.ok('undo', 'box', 'apart');
});

test('a fork of a part of a repository has its own copy, place and set-up', async (t) => {
  const make = `mkdir -p pkg/src; cd pkg; ${PLAIN}; echo s >src/s; git init -qb main ..; git add .; git commit -qm first`;
  const { gangway, dir, turn, turns, ask } = await startHistory(t, 'fake', make, { folder: 'pkg' });
  await turn('echo 1 >one; echo up >>../a', '--session', 'main', '--cwd', 'app/src', '--env', 'MODE=test');
  await turn(`mkdir ../deps; echo d >../deps/d; git add -A; git ${WHO} commit -qm second`, '--session', 'main');
  assert.deepEqual(listed((await turns())[0].files), ['added one']);
  const original = () => [filesOf(join(dir, 'app.repo')), sh(join(dir, 'app'), 'git log --format=%s')];
  const before = original();

  assert.equal((await gangway.ok('fork', 'box', '--as', 'other', '--at', 1)).stdout, 'app-other\n');
  const said = await ask('shell echo $MODE; pwd -P; git log --format=%s; cat ../deps/d; rm s', '--session', 'other');
  assert.equal(said, `test\n${fs.realpathSync(dir)}/app-other.repo/pkg/src\nfirst\nd\n`);
  assert.deepEqual(original(), before);
  const patch = await gangway.ok('diff', 'box', '--project', 'app-other');
  assert.deepEqual(patch.stdout.match(/(?<=^diff --git a\/)\S+/gm), ['pkg/a', 'pkg/src/one', 'pkg/src/s']);
  assert.equal(patch.stderr, '');

  await gangway.ok('undo', 'box', 'other');
  assert.equal(read(dir, 'app-other/src/s'), 's\n');
  assertRefused(await gangway('undo', 'box', 'other', '--to', 0), /before the fork, so it is in the session main/);
  assertRefused(await gangway('fork', 'box', 'main', '--as', 'other'), /a session other already/);
  assertRefused(await gangway('fork', 'box', 'main', '--as', '../x'), /a fork needs a name/);
  const events = parseLines((await gangway.ok('logs', 'box', 'other', '--json')).stdout);
  assert.deepEqual(ofType(events, 'warning').map(({ name }) => name), ['fork', 'undo']);
});

test('a turn whose CLI is killed still has its files and its snapshot', async (t) => {
  const { gangway, flags, theirs, turns } = await startHistory(t, 'fake', PLAIN);
  const before = filesOf(theirs);
  await gangway('agent', 'box', flags, MAIN, 'shell echo 1 >one; kill -9 $PPID');
  const [{ outcome, files }] = await turns();
  assert.deepEqual([outcome, listed(files)], ['crashed', ['added one']]);
  await gangway.ok('undo', 'box');
  assert.deepEqual(filesOf(theirs), before);
});
