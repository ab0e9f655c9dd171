// Undo and fork with the real CLIs, and seeded runs of edits, turns and undos (SEED, STEPS).
import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { flagsFor } from '../../fixtures/agents.mjs';
import { defer, paths, start } from '../../fixtures/harness.mjs';
import { WHO, filesOf, listed, startHistory } from '../../fixtures/history.mjs';
import { startTasks } from '../../fixtures/tasks.mjs';
import { UNPRIVILEGED, assertRefused, needsNamespaces, plant, read, sh, startConfinedBridge } from '../../fixtures/trees.mjs';

// Someone else's project, as npm delivers it.
const PACKAGE = join(paths.root, 'tests/node_modules/json-schema-traverse');
const IMPORT = `cp -r '${PACKAGE}/.' .; echo node_modules >.gitignore; git init -qb main; git add .; git commit -qm Import
  git config user.name Ada; git config user.email ada@example.test`;
const commit = (name) => `echo ${name} >>index.js; echo ${name} >${name}.txt; git add -A; git ${WHO} commit -qm ${name}`;
const remembered = (answer) => [...new Set(answer.match(/(?<=-qm )\w+/g))];

for (const kind of ['claude', 'codex']) {
  test(`${kind}: three turns, the second undone, and a fork from the first, fetched as branches`, async (t) => {
    const { gangway, dir, ours, theirs, ask, turn, turns, model } = await startHistory(t, kind, IMPORT);
    await turn(commit('one'));
    await turn(`mkdir node_modules; echo m >node_modules/m; rm LICENSE; ${commit('two')}`);
    await gangway.ok('undo', 'box');
    await turn(commit('three'));
    const history = await turns();
    assert.deepEqual(history.map(({ undone }) => undone), [false, true, false]);
    assert.deepEqual(listed(history[2].files), ['added three.txt', 'changed index.js']);
    assert.deepEqual(history[2].usage, history[0].usage);
    assert.deepEqual(remembered(await ask('recall')), ['one', 'three']);

    const original = filesOf(theirs);
    await gangway.ok('fork', 'box', '--as', 'other', '--at', 1);
    await turn(commit('four'), '--session', 'other');
    const fork = join(fs.realpathSync(dir), 'app-other');
    assert.ok(JSON.stringify(model.requests().at(-1)).includes(`Your project is now ${fork}.`));
    assert.deepEqual(remembered(await ask('recall', '--session', 'other')), ['one', 'four']);
    assert.equal(read(fork, 'node_modules/m'), 'm\n');
    assert.deepEqual(filesOf(theirs), original);

    for (const [project, last] of [['app', 'three'], ['app-other', 'four']]) {
      assert.equal((await gangway.ok('pull', 'box', ours, '--project', project, '--branch', last)).stderr.includes('warning'), false);
      assert.equal(sh(ours, `git log --format='%s by %an' ${last}`), `${last} by Agent\none by Agent\nImport by Test\n`);
      sh(gangway.cwd, `git clone -q app ${last}; cd ${last}; ${commit('one')}; ${commit(last)}`);
      assert.equal(sh(ours, `git diff main ${last}`), sh(join(gangway.cwd, last), 'git diff origin/main HEAD'));
    }

    await gangway.ok('undo', 'box', 'main', '--to', 2);
    assert.deepEqual(remembered(await ask('recall', '--session', 'main')), ['one', 'two']);
    await gangway.ok('undo', 'box', 'main', '--to', 0);
    assert.deepEqual(remembered(await ask('recall', '--session', 'main')), []);
  });

  test(`${kind}: a turn from before a compaction can be gone back to, and so can an interrupted one`, async (t) => {
    const { gangway, flags, ask, turn, turns, untilRunning } = await startHistory(t, kind, IMPORT);
    await turn(commit('one'));
    await turn(`${commit('two')}; sleep 601`, '--session', 'main', '--detach');
    await untilRunning(/^sleep 601/);
    await gangway.ok('interrupt', 'box');
    assert.deepEqual(listed((await turns())[1].files), ['added two.txt', 'changed index.js']);
    await turn(commit('three'));
    await gangway.ok('undo', 'box');
    assert.deepEqual(remembered(await ask('recall')), ['one', 'two']);
    await gangway.ok('agent', 'box', flags, '--compact');
    await gangway.ok('undo', 'box', '--to', 2);
    assert.deepEqual(remembered(await ask('recall')), ['one', 'two']);
  });

  test(`${kind}: the work of a subagent is its turn's`, async (t) => {
    const { gangway, theirs, ask, turns } = await startHistory(t, kind, IMPORT);
    const before = filesOf(theirs);
    await ask('delegate: run: sleep 1; echo 1 >one; rm LICENSE', '--session', 'main', '--cwd', 'app');
    assert.deepEqual(listed((await turns())[0].files), ['added one', 'removed LICENSE']);
    await gangway.ok('undo', 'box');
    assert.deepEqual(filesOf(theirs), before);
  });
}

test('an agent that cannot rewind is offered its files alone, and its CLI goes on', async (t) => {
  const { gangway, theirs, ask, turn, json } = await startHistory(t, 'acp', IMPORT);
  const before = filesOf(theirs);
  await turn(commit('one'));
  assertRefused(await gangway('undo', 'box'), /cannot take its conversation back; --files-only takes back the files alone/);
  assertRefused(await gangway('fork', 'box', '--as', 'other'), /so it cannot be forked/);
  await gangway.ok('undo', 'box', '--files-only');
  assert.deepEqual(filesOf(theirs), before);
  assert.deepEqual(remembered(await ask('recall')), ['one']);
  assert.equal((await json('sessions', 'box'))[0].job, 'main.1');
});

test('at a terminal, undo asks before it drops a change of yours', async (t) => {
  const { gangway, theirs, turn } = await startHistory(t, 'fake', 'echo a >a');
  await turn('echo 1 >one');
  plant(theirs, { a: 'mine\n' });
  for (const [answer, code, left] of [['n', 125, ['a', 'one']], ['y', 0, ['a']]]) {
    const terminal = start(t, 'script', ['-qefc', `'${paths.gangway}' undo box`, '/dev/null'], { env: gangway.env });
    await terminal.waitForOutput(/changed since:\s+a\s+Drop that too.*\[y\/N\] $/);
    terminal.stdin.write(`${answer}\n`);
    assert.equal((await terminal.done).code, code);
    assert.deepEqual(fs.readdirSync(theirs).sort(), left);
  }
  assert.equal(read(theirs, 'a'), 'a\n');
});

test('files that cannot be read, or are very large, cost a turn no snapshot', needsNamespaces, async (t) => {
  const { gangway, dir } = await startConfinedBridge(t, UNPRIVILEGED);
  await gangway.ok('push', 'box', plant(join(gangway.cwd, 'app'), { a: 'a\n' }));
  const script = 'echo 1 >one; echo 2 >shut; chmod 0 shut; truncate -s 300M large';
  await gangway.ok('agent', 'box', flagsFor('fake', gangway.cwd), '--cwd', 'app', `shell ${script}`);
  const { stdout, stderr } = await gangway.ok('undo', 'box');
  assert.equal(stdout, 'removed  one\n');
  assert.match(stderr, /very large files, such as large,/);
  assert.deepEqual(fs.readdirSync(join(dir, 'app')).sort(), ['a', 'large', 'shut']);
});

test("after a task, undo and fork leave set-up's changes out of the result", async (t) => {
  const { gangway, run, changes, sandboxes } = await startTasks(t, { kind: 'fake' });
  const steps = ['--setup', 'echo s >made', '--check', 'echo c >checked'];
  assert.equal((await run('--push', 'app', '--keep', steps, 'shell echo new >code.txt')).code, 0);
  const [box] = await sandboxes();
  defer(t, () => gangway('destroy', box));
  const result = async (...args) => (await gangway.ok('diff', box, '--patch', 'now.patch', args), changes('now.patch'));
  await gangway.ok('fork', box, '--as', 'other');
  assertRefused(await gangway('undo', box, 'claude'), /since:\n {2}checked\n/);
  await gangway.ok('undo', box, 'claude', '--yes');
  assert.deepEqual(await result(), []);
  assert.deepEqual(await result('--project', 'app-other'), ['1 1 code.txt']);
  await gangway.ok('undo', box, 'claude', '--redo');
  assert.deepEqual(await result(), ['1 1 code.txt']);
});

// ---- Any run of edits, turns and undos restores each tree exactly ----

function random(seed) {
  let state = seed;
  const below = (count) => Math.floor(((state = (Math.imul(state, 1664525) + 1013904223) >>> 0) / 2 ** 32) * count);
  return { below, pick: (list) => list[below(list.length)] };
}

// Few names, so that files, directories and symlinks often take each other's places.
const NAMES = ['a', 'b', '-c d', 'é"\n*', ':e'];

function edits({ below, pick }) {
  const name = () => `'./${pick(NAMES)}'`;
  const one = () => {
    const [top, other] = [name(), name()];
    const isDeep = below(2);
    const path = isDeep ? `${top}/${name()}` : top;
    const ready = isDeep ? `[ -d ${top} ] && [ ! -L ${top} ] || { rm -f ${top}; mkdir ${top}; }; ` : '';
    const isFile = `[ -f ${path} ] && [ ! -L ${path} ]`;
    return ready + pick([
      `rm -rf ${path}; echo ${below(1000)} >${path}`,
      `rm -rf ${path}; printf '\\0\\r\\n${below(10)}' >${path}; touch -d @1000 ${path}`,
      `rm -rf ${path}; ln -s ${other} ${path}`,
      `rm -rf ${path}`,
      `if ${isFile}; then echo more >>${path}; fi`,
      `if ${isFile}; then chmod ${pick(['+x', '-x'])} ${path}; fi`,
      `rm -rf moved; mv ${top} moved 2>/dev/null && rm -rf ${other} && mv moved ${other} || :`,
      `git init -q nested; echo ${below(1000)} >nested/${below(3)}`,
    ]);
  };
  return Array.from({ length: 1 + below(4) }, one).join('; ');
}

for (const seed of process.env.SEED ? [Number(process.env.SEED)] : [1, 2]) {
  test(`seed ${seed}: each undo restores its tree exactly`, async (t) => {
    const dice = random(seed);
    const { gangway, theirs, turn, diff } = await startHistory(t, 'fake', seed % 2 ? IMPORT : 'echo 1 >a');
    const afterTurn = [filesOf(theirs)];
    const beforeUndo = [];
    for (let step = 0; step < Number(process.env.STEPS ?? 30); step++) {
      const move = step === 0 ? 'turn' : dice.pick(['turn', 'turn', 'edit', 'undo', 'undo', 'redo']);
      if (move === 'edit') {
        sh(theirs, 'sh -e', Buffer.from(edits(dice)));
      } else if (move === 'turn') {
        sh(gangway.cwd, `rm -rf copy; cp -a '${theirs}' copy; rm -rf copy/.git copy/nested/.git`);
        await turn(edits(dice));
        afterTurn.push(filesOf(theirs));
        sh(join(gangway.cwd, 'copy'), 'git apply --allow-empty', Buffer.from(await diff(afterTurn.length - 1)));
        assert.deepEqual(filesOf(join(gangway.cwd, 'copy')), afterTurn.at(-1), `the patch of step ${step}`);
      } else {
        const [trees, flag, first] = move === 'redo' && beforeUndo.length ? [beforeUndo, '--before', 1] : [afterTurn, '--to', 0];
        const index = dice.below(trees.length);
        beforeUndo.push(filesOf(theirs));
        await gangway.ok('undo', 'box', flag, first + index, '--yes');
        assert.deepEqual(filesOf(theirs), trees[index], `step ${step}`);
      }
    }
    assert.ok(beforeUndo.length > 0 && afterTurn.length > 2);
  });
}
