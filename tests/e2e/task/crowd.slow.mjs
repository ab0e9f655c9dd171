// What tasks need in order to run by the thousand: one queue at E2B, time limits, and whose fault a failure is.
import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseLines } from '../../fixtures/agents.mjs';
import { killForGood } from '../../fixtures/crashes.mjs';
import { noSandboxes } from '../../fixtures/e2b/index.mjs';
import { paths, start, waitFor } from '../../fixtures/harness.mjs';
import { info } from '../../fixtures/sandboxes.mjs';
import { resultOf, startTasks } from '../../fixtures/tasks.mjs';
import { plant, read } from '../../fixtures/trees.mjs';

const FAKE_AGENT = join(paths.root, 'tests/fixtures/fake-agent.mjs');
const CAUSES = [undefined, 'agent', 'task', 'infrastructure', 'key', 'host'];
const REMEDIES = [undefined, 'take_up', 'redo', 'redo_turn'];
const HELD = 'echo ran >>~/tally; touch ~/started; until [ -e ~/go ]; do sleep 0.05; done';
const LIMIT_MS = 6000;
const LONG = { timeout: 90_000 };

const verdict = ({ cause, remedy }) => [cause, remedy].join(' ').trim();
const started = (e2b) => waitFor(() => e2b.live().find((box) => fs.existsSync(box.path('/home/user/started'))), LONG);

/** `crowd(...)` gives the results of task-crowd.c, whose struct must say what its JSON does. */
async function onStandIn(t, settings) {
  const kit = await startTasks(t, { provider: 'e2b', kind: 'fake', settings });
  async function crowd({ count = 1, limit = 0, setup = 'true', prompt = 'steps' } = {}) {
    const args = [FAKE_AGENT, count, limit, setup, prompt].map(String);
    const { code, stdout, stderr } = await start(t, paths.fixture('task-crowd'), args, { env: kit.gangway.env }).done;
    assert.equal(code, 0, stderr);
    return parseLines(stdout).map(({ cause, remedy, result }) => {
      assert.deepEqual([CAUSES[cause], REMEDIES[remedy]], [result.cause, result.remedy]);
      return result;
    });
  }
  const occupy = async () => (await kit.e2b.api('POST', '/v2/sandboxes', { templateID: 'base', timeout: 3600 })).body.sandboxID;
  return { ...kit, crowd, occupy };
}

describe('the tasks of one process', { skip: noSandboxes, concurrency: 2 }, () => {
  test('wait for room in order, with only the first asking, and a destroy wakes the next', async (t) => {
    const { e2b, crowd, occupy } = await onStandIn(t, { maxSandboxes: 1 });
    const other = await occupy();
    const done = crowd({ count: 5 });
    await waitFor(() => e2b.sent('list').length === 5, LONG);
    const asked = async (more) => {
      const from = e2b.sent('create').length;
      await waitFor(() => e2b.sent('create').length >= from + more, LONG);
      return e2b.sent('create').slice(from).map(({ json }) => json.metadata['gangway.name']);
    };
    await asked(2);
    assert.deepEqual([...new Set(await asked(2))], ['t1']);
    await e2b.api('DELETE', `/sandboxes/${other}`);
    assert.deepEqual((await done).map(({ exit_code }) => exit_code), [0, 0, 0, 0, 0]);
    assert.deepEqual(e2b.sandboxes.slice(1).map(({ metadata }) => metadata['gangway.name']), ['t1', 't2', 't3', 't4', 't5']);
    // A poll would come up to 3 s later, by which time the destroyed task's process could be long done.
    const waits = e2b.sent('kill').slice(0, -1).map(({ time }) => e2b.sent('create').find((next) => next.status === 201 && next.time >= time).time - time);
    t.diagnostic(`from a destroy to the next create: ${waits.join(', ')} ms`);
  });

  test('all obey the Retry-After that one is given', async (t) => {
    const { e2b, crowd } = await onStandIn(t);
    const until = waitFor(() => e2b.sent('list').length === 3, LONG);
    e2b.fault('create', { until, status: 429, headers: { 'Retry-After': 3 } });
    const done = crowd({ count: 3 });
    await until;
    const [refused, before] = [Date.now(), e2b.sent('create').length];
    assert.deepEqual((await done).map(({ exit_code }) => exit_code), [0, 0, 0]);
    const early = e2b.sent('create').slice(Math.max(before, 1)).filter(({ time }) => time < refused + 2900);
    assert.deepEqual(early.map(({ time }) => time - refused), []);
  });

  test('one that wakes its sandbox waits for room too, and for longer than a step may take', async (t) => {
    const { e2b, crowd, occupy, run } = await onStandIn(t, { maxSandboxes: 1 });
    assert.equal((await run('--name', 'nap', '--detach', 'steps')).code, 0);
    await e2b.sandboxes[0].expire();
    const other = await occupy();
    const [woken, limited] = [run('--name', 'nap', 'steps'), crowd({ limit: LIMIT_MS })];
    await waitFor(() => ['connect', 'create'].every((route) => e2b.sent(route).some(({ status }) => status === 429)), LONG);
    await sleep(LIMIT_MS + 500);
    const refusals = e2b.sent('create').length;
    await waitFor(() => e2b.sent('create').length > refusals, LONG);
    e2b.settings.maxSandboxes = 3;
    assert.equal((await woken).code, 0);
    await limited;
    assert.deepEqual([e2b.sandboxes.length, e2b.sandboxes[1].id], [3, other]);
  });
});

describe('a sandbox that wedges', { skip: noSandboxes, concurrency: 3 }, () => {
  const STOP = 'for p in /proc/[0-9]*; do case $(cat $p/comm) in gangway*) kill -$signal ${p#/proc/};; esac; done 2>/dev/null';
  const signalBridge = (sandbox, signal) => sandbox.run(STOP, { env: { signal } });

  /** Stops the bridge once the task is held. On a busy machine an earlier step may overrun, and is taken up. */
  async function wedge({ e2b, crowd }, task) {
    for (const held = started(e2b); ;) {
      const done = crowd(task);
      const first = await Promise.race([held, done]);
      if (!Array.isArray(first)) return signalBridge(first, 'STOP').then(() => ({ sandbox: first, done }));
      assert.equal(first[0].code, 'timeout', first[0].error);
    }
  }

  test('at its launch ends the task, and is not left', async (t) => {
    const { e2b, crowd } = await onStandIn(t);
    e2b.fault('Start', { until: new Promise(() => {}) });
    const [result] = await crowd({ limit: 1500 });
    assert.deepEqual([result.code, result.error, verdict(result)], ['timeout', 'the step create had not ended after 1.5 s', 'infrastructure take_up']);
    assert.deepEqual(e2b.live(), []);
  });

  test('in set-up ends the task, which can be discarded', async (t) => {
    const { e2b, crowd, gangway } = await onStandIn(t);
    const { done } = await wedge({ e2b, crowd }, { limit: LIMIT_MS, setup: HELD });
    const [result] = await done;
    assert.deepEqual([result.error, verdict(result), result.kept], ['the step setup had not ended after 12 s', 'infrastructure redo', true]);
    const [{ outcome, exit_code }] = await crowd({ prompt: 'discard' });
    assert.deepEqual([outcome, exit_code, e2b.live(), fs.readdirSync(join(gangway.env.GANGWAY_HOME, 'tasks'))], ['discarded', 0, [], []]);
  });

  test('in the turn ends the task, which can be taken up with no second prompt', async (t) => {
    const { e2b, crowd } = await onStandIn(t);
    const task = { limit: LIMIT_MS, prompt: `shell ${HELD}; cat ~/tally` };
    const { sandbox, done } = await wedge({ e2b, crowd }, task);
    await sandbox.run('touch go');
    const [result] = await done;
    assert.deepEqual([result.error, verdict(result)], ['the step agent had not ended after 12 s', 'infrastructure take_up']);
    await signalBridge(sandbox, 'CONT');
    const [again] = await waitFor(() => crowd(task).then((results) => results[0].code !== 'timeout' && results), LONG);
    assert.equal(again.text, 'ran\n');
  });
});

describe('the cause of a failure', { concurrency: 2 }, () => {
  test('is the agent, the task or the host', async (t) => {
    const { run, gangway } = await startTasks(t, { kind: 'fake' });
    const of = async (...args) => verdict(resultOf(await run('--json', args)));
    assert.deepEqual([await of('steps'), await of('crash'), await of('--check', 'false', 'steps'), await of('--setup', 'false', 'steps')], ['', 'agent', 'agent', 'task']);
    fs.writeFileSync(join(gangway.env.GANGWAY_HOME, 'tasks'), '');
    assert.equal(await of('--name', 'nowhere', 'steps'), 'host take_up');
  });

  test('is the model\'s service or key, also in a saved result', async (t) => {
    const { run, gangway, flags } = await startTasks(t);
    const args = ['--name', 'down', '--json', '--env', 'CLAUDE_CODE_MAX_RETRIES=0', 'http 503'];
    for (const saved of [undefined, true]) {
      const result = resultOf(await run(args));
      assert.deepEqual([verdict(result), result.saved], ['infrastructure redo_turn', saved]);
    }
    assert.equal(verdict(resultOf(await run('--json', 'http 400'))), 'agent');
    assert.equal(verdict(resultOf(await gangway('run', flags, '--json', 'http 401'))), 'key redo');
  });

  test('is a bridge that stays dead, which costs a named task nothing', async (t) => {
    const { start: begin, run, gangway, here } = await startTasks(t, { kind: 'fake' });
    const args = ['--name', 'tough', '--json', `shell ${HELD.replaceAll('~', here)}; echo whole`];
    const task = begin(args);
    await waitFor(() => fs.existsSync(join(here, 'started')), LONG);
    await killForGood((await info(gangway, 'tough')).pid);
    assert.equal(verdict(resultOf(await task.done)), 'infrastructure take_up');
    fs.writeFileSync(join(here, 'go'), '');
    assert.deepEqual([resultOf(await run(args)).text, read(here, 'tally')], ['whole\n', 'ran\n']);
  });

  test('is E2B or its key; a sandbox that has gone took a turn with it only if it had the prompt', { skip: noSandboxes }, async (t) => {
    const { e2b, run, start: begin } = await onStandIn(t);
    for (const [name, args, remedy] of [['early', ['--setup', HELD, 'steps'], 'redo'], ['late', [`shell ${HELD}`], 'redo_turn']]) {
      const task = begin('--name', name, args);
      const sandbox = await started(e2b);
      task.kill('SIGKILL');
      await Promise.all([task.done, sandbox.kill()]);
      assert.equal(verdict(resultOf(await run('--name', name, '--json', args))), `infrastructure ${remedy}`);
    }
    e2b.fault('create', { status: 500 });
    assert.equal(verdict(resultOf(await run('--json', 'steps'))), 'infrastructure redo');
    e2b.settings.revoked = true;
    assert.equal(verdict(resultOf(await run('--name', 'refused', '--json', 'steps'))), 'key take_up');
  });
});

describe('a bridge that is killed while the work is fetched', { concurrency: 2 }, () => {
  /** Runs a task whose check fails, and kills its bridge in the `nth` git that makes a diff. */
  async function killIn(t, nth, kill, ...more) {
    const kit = await startTasks(t, { kind: 'fake' });
    const { here, gangway } = kit;
    const hold = `echo >>${here}/diffs; [ $(wc -l <${here}/diffs) = ${nth} ] && touch ${here}/started && sleep 600`;
    plant(here, { 'bin/git': `#!/bin/sh\ncase "$*" in *'diff-tree -p'*) ${hold};; esac\nPATH=\${PATH#*:} exec git "$@"\n` });
    fs.chmodSync(join(here, 'bin/git'), 0o755);
    const args = ['--env', `PATH=${here}/bin:${gangway.env.PATH}`, '--push', 'app', '--patch', 'p', '--save', 'run.gwr',
      '--check', 'false', '--json', more, 'shell echo more >>code.txt'];
    const task = kit.start(args);
    await waitFor(() => fs.existsSync(join(here, 'started')), LONG);
    await kill((await info(gangway, (await kit.sandboxes())[0])).pid);
    const end = async (ran) => [ran.code, kit.changes('p'), fs.existsSync(join(here, 'run.gwr')), await kit.sandboxes()];
    return { first: await task.done, again: () => kit.run(args), end, here };
  }
  const WHOLE = [2, ['1 0 code.txt'], true, []];

  for (const [nth, step] of [[1, 'patch'], [2, 'save']]) {
    test(`in the step ${step} only makes that begin again`, async (t) => {
      const { first, end, here } = await killIn(t, nth, (pid) => process.kill(pid, 'SIGKILL'));
      assert.deepEqual(parseLines(first.stdout).filter((event) => event.type === 'step_end' && event.step === step).map(({ failed }) => failed), [true, false]);
      assert.deepEqual(await end(first), WHOLE);
      assert.deepEqual(fs.readdirSync(here).filter((name) => name.includes('.part-')), []);
    });
  }

  test('with its guardian leaves a named task unfinished, even if only the recording is missing', async (t) => {
    const { first, again, end } = await killIn(t, 2, killForGood, '--name', 'job');
    assert.equal(verdict(resultOf(first)), 'infrastructure take_up');
    assert.deepEqual(await end(await again()), WHOLE);
  });
});

test('a check that is lost is run again, and the turn is not', async (t) => {
  const { run, here } = await startTasks(t, { kind: 'fake' });
  const check = `echo check >>${here}/tally; [ -e lost ] || { touch lost; kill -9 $PPID; sleep 600; }`;
  const ran = await run('--check', check, `shell echo turn >>${here}/tally`);
  assert.deepEqual([ran.code, read(here, 'tally')], [0, 'turn\ncheck\ncheck\n'], ran.stderr);
  assert.match(ran.stderr, /was lost with its bridge/);
});
