// `run --in`: a task as a guest in a sandbox that exists, which it leaves as it found it.
import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { alive, waitFor } from '../../fixtures/harness.mjs';
import { refused } from '../../fixtures/sandboxes.mjs';
import { resultOf, startGuests } from '../../fixtures/tasks.mjs';
import { plant, read } from '../../fixtures/trees.mjs';

const PATCH = ['--push', 'app', '--patch', 'p'];
const EDIT = 'shell echo new >code.txt';
const fake = (t) => startGuests(t, { kind: 'fake' });

describe('a task in a sandbox that exists', { concurrency: 2 }, () => {
  test('runs beside others, and leaves no trace or process, and the latest push as it was', async (t) => {
    const { run, gangway, here, changes, traces } = await fake(t);
    await gangway.ok('push', 'box', 'app');
    await gangway.ok('exec', 'box', '-c', 'echo mine >app/own.txt');
    const before = await traces();
    const names = ['a', 'b', 'c'];
    const meet = `until [ ${names.map((name) => `-e ${here}/${name}.here`).join(' -a ')} ]; do sleep 0.05; done`;
    await Promise.all(names.map(async (name) => {
      const ran = await run('--push', 'app', '--patch', `${name}.patch`, '--save', `${name}.gwr`, '--env', `WHO=${name}`, '--json',
        '--setup', `sleep 600 >/dev/null 2>&1 & echo $! >${here}/${name}.pid`, '--check', `test -e ${name}.txt`,
        `shell echo 1 >$WHO.txt; touch ${here}/${name}.here; ${meet}`);
      const { exit_code, sandbox, kept, folder } = resultOf(ran);
      assert.deepEqual([exit_code, sandbox, kept, changes(`${name}.patch`)], [0, 'box', false, [`1 0 ${name}.txt`]], ran.stderr);
      assert.equal(alive(Number(read(here, `${name}.pid`))), false);
      const recorded = fs.readFileSync(join(here, `${name}.gwr`), 'latin1').match(/\b(?<=(?:task|setup-1)-)[0-9a-f]{8}\b/g);
      assert.deepEqual([...new Set(recorded)], [folder.slice('task-'.length)]);
    }));
    assert.deepEqual(await traces(), before);
    assert.match((await gangway.ok('diff', 'box')).stdout, /own\.txt/);
  });

  test('is what `why` and `inspect` show by its name, whatever else runs there', async (t) => {
    const { start, gangway, here } = await fake(t);
    const wait = (name) => `touch ${here}/${name}.began; until [ -e ${here}/go ]; do sleep 0.05; done`;
    const tasks = [];
    for (const [name, ...args] of [['early', '--setup', wait('early'), 'steps'], ['late', `shell ${wait('late')}`]]) {
      tasks.push(start('--name', name, args));
      await waitFor(() => fs.existsSync(join(here, `${name}.began`)), { timeout: 60_000 });
    }
    const jobOf = async (name) => JSON.parse((await gangway.ok('why', name, '--json')).stdout).job;
    assert.match(await jobOf('early'), /^setup-1-/);
    assert.match(await jobOf('late'), /^task-\w{8}\./);
    const { stdout: page } = await gangway.ok('inspect', 'early', '--html', '-');
    assert.deepEqual([page.includes(await jobOf('early')), page.includes(await jobOf('late'))], [true, false]);
    fs.writeFileSync(join(here, 'go'), '');
    for (const task of tasks) assert.equal((await task.done).code, 0, task.stderr);
    await refused(gangway('why', 'late'), /no sandbox named late/);
  });

  test('keeps work that could not be brought back, and the advice works', async (t) => {
    const { run, gangway, app, traces } = await fake(t);
    const before = await traces();
    const { stderr } = await refused(run('--push', 'app', '--pull', `${EDIT}; echo edited meanwhile >${app}/code.txt`), /is kept/);
    assert.doesNotMatch(stderr, /gangway destroy/);
    plant(app, { 'code.txt': 'old\n' });
    for (const verb of ['pull', 'clean']) await gangway.ok(stderr.match(new RegExp(`\`gangway (${verb} .*?)\``))[1].split(' '));
    assert.deepEqual([read(app, 'code.txt'), await traces()], ['new\n', before]);
  });

  test('takes no fork with it when it is cleaned away', async (t) => {
    const { run, gangway } = await fake(t);
    const { folder } = resultOf(await run('--push', 'app', '--keep', '--json', EDIT));
    assert.equal((await gangway.ok('fork', 'box', '--as', 'other')).stdout, 'app-other\n');
    await gangway.ok('clean', 'box', folder);
    assert.match((await gangway.ok('diff', 'box', '--project', 'app-other')).stdout, /^\+new$/m);
  });

  test('has a folder of its own with no push too, and cleans up after a failed set-up', async (t) => {
    const { run, gangway, traces } = await fake(t);
    const before = await traces();
    assert.match((await run('--setup', 'mkdir sub', '--cwd', 'sub', 'shell pwd')).stdout, /\/task-\w{8}\/sub\n/);
    await refused(run(PATCH, '--setup', 'false', EDIT), /failed with code 1/);
    await refused(run('--deny', 'all', EDIT), /--deny is for a new sandbox/);
    await refused(run('--session', 'claude', EDIT), /session of its own/);
    await refused(run('--name', 'box', EDIT), /in use for a sandbox/);
    await refused(run('--in', 'nowhere', '--name', 'job', EDIT), /nowhere/);
    await refused(gangway('clean', 'box', 'task-../../..'), /not a task's folder/);
    await refused(gangway('clean', 'box', 'task-0123abcd'), /holds no task/);
    assert.deepEqual([await traces(), fs.readdirSync(join(gangway.env.GANGWAY_HOME, 'tasks'))], [before, []]);
  });

  test('needs consent to a project\'s commands by the kind of that sandbox', async (t) => {
    const { run, gangway, app } = await fake(t);
    plant(app, { 'gangway.json': '{"check": "false", "template": "big"}' });
    plant(gangway.env.HOME, { '.config/gangway/config.json': '{"provider": "e2b"}' });
    await refused(run(PATCH, EDIT), /need your consent/);
    await gangway.ok('config', '--trust', '--push', 'app');
    assert.equal((await run(PATCH, EDIT)).code, 2);
  });

  test('with a name is taken up again, is not run again if its work has gone, and can be redone', async (t) => {
    const { run, start, gangway, here, changes, traces } = await fake(t);
    const before = await traces();
    const args = ['--name', 'job', '--json', PATCH, `${EDIT}; echo turn >>${here}/tally; until [ -e ${here}/go ]; do sleep 0.05; done`];
    const task = start(args);
    await waitFor(() => fs.existsSync(join(here, 'tally')));
    task.kill('SIGKILL');
    await task.done;
    plant(here, { go: '' });
    for (const saved of [undefined, true]) {
      assert.deepEqual([resultOf(await run(args)).saved, changes('p')], [saved, ['1 1 code.txt']]);
      assert.deepEqual([read(here, 'tally'), await traces()], ['turn\n', before]);
    }

    const held = ['--name', 'held', '--json', '--detach', 'block'];
    await run(held);
    const { folder } = resultOf(await run('--redo', held));
    await gangway.ok('clean', 'box', folder);
    assert.deepEqual([resultOf(await run(held)).outcome, await traces()], ['unknown', before]);
    await run('--redo', held);
    await gangway.ok('destroy', 'held');
    assert.deepEqual(await traces(), before);
  });
});
