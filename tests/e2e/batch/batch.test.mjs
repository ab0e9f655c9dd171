// A batch from its start to its results, and what a kill, a change or a second process does to it.
import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import { describe, test } from 'node:test';
import { parseLines } from '../../fixtures/agents.mjs';
import { refused } from '../../fixtures/sandboxes.mjs';
import { resultOf } from '../../fixtures/tasks.mjs';
import { startBatches } from './kit.mjs';

const PUSH = ['--push', 'app'];

describe('a batch', { concurrency: 2 }, () => {
  test('gives each task its own files, tells failures from errors, and redoes only those', async (t) => {
    const { list, batch, noted, ran, results, states, changes, text, leftovers, path } = await startBatches(t);
    const ready = `test -e ${path('ready')}`;
    list(noted('a'), { ...noted('b'), check: ready }, { ...noted('c'), setup: ready });
    const first = await batch(PUSH, '--trust');
    assert.deepEqual([first.code, states()], [1, { 'a/1': 'passed', 'b/1': 'failed', 'c/1': 'error' }], first.stderr);
    assert.match(first.stdout, /^a +passed +out\/a\/1\nb +failed .*\nc +error .*\n1 passed, 1 failed, 1 error\npass rate 50.0%/);
    assert.match(first.stderr, /b: failed after \d+s: the check exited with 1\n/);
    assert.deepEqual([changes('out/a/1/changes.patch'), changes('out/b/1/changes.patch')], [['1 0 a.txt'], ['1 0 b.txt']]);
    assert.deepEqual(fs.readdirSync(path('out/a/1')).sort(), ['changes.patch', 'result.json', 'run.gwr', 'trajectory.json']);
    assert.deepEqual(results()[1], JSON.parse(text('out/b/1/result.json')));
    assert.deepEqual([results()[1].patch, results()[1].check], ['b/1/changes.patch', { exit_code: 1 }]);

    fs.writeFileSync(path('ready'), '');
    assert.deepEqual([(await batch(PUSH)).code, ran()], [1, ['a', 'b']]);
    const again = await batch(PUSH, '--redo-failed', '--json');
    assert.deepEqual([again.code, ran(), results().length, leftovers()], [0, ['a', 'b', 'b', 'c'], 3, []], again.stderr);
    assert.deepEqual(parseLines(again.stdout).filter(({ type }) => type === 'result').map(({ id }) => id).sort(), ['b', 'c']);
    const earlier = JSON.parse(text('out/b/earlier/1.1/result.json'));
    assert.deepEqual([earlier.state, earlier.patch, changes(`out/${earlier.patch}`), fs.readdirSync(path('out/c'))], ['failed', 'b/earlier/1.1/changes.patch', ['1 0 b.txt'], ['1']]);
    assert.deepEqual(resultOf(again), JSON.parse(text('out/summary.json')));
  });

  for (const signal of ['SIGINT', 'SIGKILL']) {
    test(`continues after ${signal}, and repeats no turn`, async (t) => {
      const { list, batch, begin, noted, held, release, untilRan, ran, changes, leftovers, path, gangway, flags } = await startBatches(t);
      const tasks = [noted('a'), noted('b', held), noted('c', held), noted('d')];
      list(tasks);
      const running = begin(PUSH, '-j', 2);
      await untilRan(3);
      if (signal === 'SIGINT') await refused(batch(PUSH), /another process is running the batch in .*out/);
      running.kill(signal);
      const stopped = await running.done;
      assert.deepEqual([stopped.code, ran()], [signal === 'SIGINT' ? 130 : null, ['a', 'b', 'c']], stopped.stderr);
      for (const file of ['events', 'results']) fs.appendFileSync(path(`out/${file}.jsonl`), '{"type":"do');

      await refused(batch(PUSH, '--model', 'other'), /task b is still running, but with other settings \(model\).*--abandon/);
      fs.cpSync(path('out'), path('copy'), { recursive: true });
      await refused(gangway('batch', 'tasks', '--out', 'copy', flags, PUSH, '--give-up', '1ms'), /task b is still running, but the batch's folder was .*out;/);
      list(tasks.slice(2));
      await refused(batch(PUSH), /task b is still running, but its line has changed or gone/);
      list(tasks.toReversed());
      release();
      const { code, stderr } = await batch(PUSH, '-j', 1);
      assert.deepEqual([code, ran(), leftovers()], [0, ['a', 'b', 'c', 'd'], []], stderr);
      assert.match(stderr, /1 done before, and 2 to continue/);
      for (const { id } of tasks) assert.deepEqual(changes(`out/${id}/1/changes.patch`), [`1 0 ${id}.txt`]);
    });
  }

  test('names the best of several attempts, and their pass@k', async (t) => {
    const { list, batch, text, path } = await startBatches(t);
    const secondOnly = `echo >>${path('count')}; test $(wc -l <${path('count')}) = 2`;
    list({ id: 'some', prompt: 'steps', check: secondOnly }, { id: 'all', prompt: 'steps' });
    const { code, stdout, stderr } = await batch('--attempts', 3, '-j', 1, '--trust');
    assert.equal(code, 1, stderr);
    assert.match(stdout, /^some +passed +1 of 3 +best: out\/some\/2\nall +passed +3 of 3 +best: out\/all\/1\n/);
    assert.match(stdout, /pass rate 66.7%, pass@1 66.7%, pass@2 83.3%, pass@3 100.0%/);
    const { pass_at, tasks } = JSON.parse(text('out/summary.json'));
    assert.deepEqual([pass_at[2].toFixed(4), tasks[0]], ['0.8333', { id: 'some', passed: 1, failed: 2, best: 2, state: 'passed' }]);
  });

  test('masks secrets in every file, and keeps the exact patch elsewhere', async (t) => {
    const { list, batch, results, path } = await startBatches(t);
    const secret = 'hunter2-hunter2';
    list({ id: 'a', prompt: `shell echo $MY_TOKEN | tee leak.txt # ${secret}` });
    const { code, stdout, stderr } = await batch(PUSH, '--env', `MY_TOKEN=${secret}`);
    const files = fs.readdirSync(path('out'), { recursive: true }).map((name) => path(`out/${name}`)).filter((file) => fs.statSync(file).isFile());
    assert.deepEqual([code, files.filter((file) => fs.readFileSync(file).includes(secret))], [0, []], stderr);
    assert.equal(`${stdout}${stderr}`.includes(secret), false);
    assert.match(fs.readFileSync(path('out/a/1/changes.patch'), 'utf8'), /^\+\*{15}$/m);
    assert.match(fs.readFileSync(results()[0].exact_patch, 'utf8'), /^\+hunter2-hunter2$/m);
  });

  test('does not push its own results, and knows a plain line wherever it moves', async (t) => {
    const { list, gangway, flags, text, app, path } = await startBatches(t);
    const out = 'my [results]';
    const batch = () => gangway.ok('batch', '../tasks', '--out', out, '--push', '.', flags, { cwd: app });
    list('shell echo first');
    await batch();
    list('shell ls', '', 'shell echo first');
    assert.match((await batch()).stderr, /1 done before/);
    assert.deepEqual(parseLines(text(`app/${out}/results.jsonl`)).map(({ id, text }) => [id, text]), [['1', 'first\n'], ['2', 'code.txt\n']]);
    assert.equal(fs.existsSync(path(`app/${out}/3`)), false);
    list('shell ls');
    assert.match((await batch()).stderr, /warning: the list no longer has 1 of the tasks/);
  });
});
