// A batch with the real CLIs, on several boxes and on the E2B stand-in, and all that can befall it.
import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import { createServer } from 'node:http';
import { describe, test } from 'node:test';
import { assertAtif } from '../../fixtures/atif.mjs';
import { listen } from '../../fixtures/e2b/http.mjs';
import { noSandboxes } from '../../fixtures/e2b/index.mjs';
import { defer, paths, scratch, start, waitFor } from '../../fixtures/harness.mjs';
import { refused } from '../../fixtures/sandboxes.mjs';
import { startBatches } from './kit.mjs';

const PUSH = ['--push', 'app'];
const ON_E2B = { provider: 'e2b', kind: 'fake' };
const HELD = 'shell echo ran >>tally; until [ -e /tmp/go ]; do sleep 0.05; done';
const NO_CREDIT = [
  ['claude', 400, { type: 'invalid_request_error', message: 'Your credit balance is too low to access the Anthropic API.' }],
  ['codex', 429, { type: 'insufficient_quota', code: 'insufficient_quota', message: 'You exceeded your current quota, please check your plan and billing details.' }],
];

describe('a batch on this machine', { concurrency: 2 }, () => {
  test('stops at a refused key and at its cost, and goes on from both', async (t) => {
    const { list, batch, states, results, changes, text, leftovers } = await startBatches(t, { kind: 'claude' });
    list('run: echo 1 >a.txt', 'run: echo 1 >b.txt');
    const wrong = await refused(batch(PUSH, '-j', 1, { env: { ANTHROPIC_API_KEY: 'wrong-key' } }), /not finished/);
    assert.deepEqual([wrong.stdout, wrong.stderr.match(/started as/g).length, leftovers()], ['0 passed, 0 failed, 2 waiting\n', 1, []]);
    await refused(batch(PUSH, '-j', 1, '--max-total-cost', '0.000001'), /reaches its cap/);
    assert.deepEqual(states(), { '1/1': 'passed' });
    assert.equal((await batch(PUSH, '--max-total-cost', 5)).code, 0);
    assert.deepEqual(changes('out/2/1/changes.patch'), ['1 0 b.txt']);
    const [one, two] = results().map(({ usage }) => usage.cost_usd);
    assert.equal(JSON.parse(text('out/summary.json')).cost_usd.toFixed(8), (one + two).toFixed(8));
    assertAtif(JSON.parse(text('out/1/1/trajectory.json')));
  });

  test("tries a turn again that the model's service has cut short, keeps its work, and counts its cost", async (t) => {
    const { list, batch, states, results, changes, text, leftovers } = await startBatches(t, { kind: 'claude' });
    // The check's output is the second prompt, which the service fails once.
    list('run: echo 1 >a.txt');
    const { code, stderr } = await batch(PUSH, '--retries', 1, '--check', 'test -e once || { touch once; printf "fla%s 500" ky; false; }',
      '--env', 'CLAUDE_CODE_MAX_RETRIES=0'); // or it would hide the fault
    assert.deepEqual([code, states(), leftovers()], [0, { '1/1': 'passed' }, []], stderr);
    const earlier = JSON.parse(text('out/1/earlier/1.1/result.json'));
    assert.deepEqual([earlier.cut_short, earlier.recording, changes(`out/${earlier.patch}`)], [true, '1/earlier/1.1/run.gwr', ['1 0 a.txt']]);
    assert.ok(earlier.usage.cost_usd > 0);
    assert.equal(JSON.parse(text('out/summary.json')).cost_usd.toFixed(8), (earlier.usage.cost_usd + results()[0].usage.cost_usd).toFixed(8));
  });

  for (const [kind, status, error] of NO_CREDIT) {
    test(`stops when the account of ${kind} has no credit, and counts that as no failure`, async (t) => {
      const { list, batch, leftovers } = await startBatches(t, { kind });
      const { url, close } = await listen(createServer((request, response) => {
        request.resume();
        response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify({ type: 'error', error }));
      }));
      defer(t, close);
      list('one', 'two');
      const { stdout, stderr } = await refused(batch('-j', 1, { env: { ANTHROPIC_BASE_URL: url, OPENAI_BASE_URL: `${url}/v1` } }), /balance|billing/);
      assert.deepEqual([stdout, stderr.match(/started as/g).length, leftovers()], ['0 passed, 0 failed, 2 waiting\n', 1, []], stderr);
    });
  }

  test("counts a model that does not exist as no failure of the agent's", async (t) => {
    const { list, batch, states } = await startBatches(t, { kind: 'claude' });
    list('http 404');
    assert.deepEqual([(await batch()).code, states()], [1, { '1/1': 'error' }]);
  });

  test('says at once what has changed under a running attempt', async (t) => {
    const { list, begin, batch, noted, held, release, untilRan, ran, events, app } = await startBatches(t);
    list(noted('a', held));
    const running = begin(PUSH);
    await untilRan(1);
    running.kill('SIGINT');
    await running.done;
    release();
    fs.writeFileSync(`${app}/gangway.json`, '{"model": "other"}');
    await refused(batch(PUSH, '--give-up', '1s'), /a: left running .* gangway.json.* has changed.*\(model\)/);
    fs.rmSync(`${app}/gangway.json`);
    assert.deepEqual([events('fault'), (await batch(PUSH)).code, ran()], [[], 0, ['a']]);
  });

  test("clones a line's URL, and with --keep leaves its sandbox until --abandon", async (t) => {
    const { list, batch, noted, changes, results, leftovers, sandboxes, here, app, path } = await startBatches(t);
    fs.writeFileSync(path('ssh'), '#!/bin/sh\nfor last; do :; done\nexec sh -c "$last"\n', { mode: 0o755 });
    list({ ...noted('a', 'echo new >code.txt'), id: 7, push: `git@127.0.0.1:${app}` });
    const { code, stderr } = await batch('--keep', { env: { GIT_SSH: `${here}/ssh` } });
    assert.deepEqual([code, changes('out/7/1/changes.patch'), await sandboxes()], [0, ['1 0 a.txt', '1 1 code.txt'], [results()[0].sandbox]], stderr);
    assert.deepEqual([(await batch('--abandon')).code, leftovers(), results().length], [0, [], 1]);
  });

  test('loses no work when its files cannot be written, or when it dies just after writing them', async (t) => {
    const { list, begin, batch, noted, held, release, untilRan, ran, changes, states, text, path, leftovers } = await startBatches(t);
    list(noted('a', held));
    const running = begin(PUSH, '--give-up', '1s');
    await untilRan(1);
    fs.mkdirSync(path('out/a/1/changes.patch/in-the-way'), { recursive: true });
    release();
    await refused(running.done, /a: left running .*changes\.patch/);
    assert.deepEqual([states(), text('out/a/1/result.json')], [{}, '']);
    fs.rmSync(path('out/a/1/changes.patch'), { recursive: true });
    assert.deepEqual([(await batch(PUSH)).code, changes('out/a/1/changes.patch')], [0, ['1 0 a.txt']]);

    fs.truncateSync(path('out/events.jsonl'), text('out/events.jsonl').indexOf('{"type":"done"') + 20);
    assert.deepEqual([(await batch(PUSH)).code, states(), ran(), leftovers()], [0, { 'a/1': 'passed' }, ['a'], []]);
  });

  test('spreads over its boxes, and avoids one that has gone', async (t) => {
    const { list, gangway, flags, noted, held, release, untilRan, results, events, ran } = await startBatches(t);
    for (const box of ['one', 'two']) await gangway.ok('new', box, '--provider', 'local');
    list(noted('a', held), noted('b', held), noted('c'), noted('d'));
    const rest = flags.toSpliced(flags.indexOf('--provider'), 2);
    const running = gangway.start('batch', 'tasks', '--out', 'out', PUSH, '-j', 2, '--in', 'one', '--in', 'two', rest);
    await untilRan(2);
    const { name } = events('start').find(({ id }) => id === 'a');
    assert.match((await gangway('why', name)).stdout, /task-[0-9a-f]{8}/);
    release();
    const { code, stderr } = await running.done;
    assert.deepEqual([code, ran()], [0, ['a', 'b', 'c', 'd']], stderr);
    assert.deepEqual(results().slice(0, 2).map(({ sandbox }) => sandbox).sort(), ['one', 'two']);

    list(noted('e', held), noted('f'));
    fs.rmSync(`${gangway.cwd}/go`);
    const second = gangway.start('batch', 'tasks', '--out', 'out', PUSH, '-j', 1, '--in', 'two', '--in', 'one', rest);
    await untilRan(5);
    await gangway.ok('destroy', 'two');
    const ended = await second.done;
    assert.deepEqual([ended.code, results().map(({ state, outcome, sandbox }) => [state, outcome === 'unknown' || sandbox])],
      [1, [['error', true], ['passed', 'one']]], ended.stderr);
  });

  test('shows a live table on a terminal, and --abandon destroys what Ctrl-C has left', async (t) => {
    const { list, gangway, flags, here, noted, held, untilRan, batch, states, leftovers } = await startBatches(t);
    list({ id: 'quick', prompt: 'escapes' }, { id: 'slow', prompt: 'block' }, noted('third', held));
    const line = [paths.gangway, 'batch', 'tasks', '--out', 'out', '-j', 2, ...flags].join(' ');
    const terminal = start(t, 'script', ['-qefc', `exec ${line}`, '/dev/null'], { env: { ...gangway.env, TERM: 'xterm' }, cwd: here });
    await untilRan(1);
    await terminal.waitForOutput(/NAME +TIME +STEP +DOING.*\s+slow-1-\w+ +\d+s +agent +Bash step.*\s+third-1-.*\s+1 passed, 0 failed, 2 running; \d+s, and about \d+s left.*\r\x1b\[4A/);
    terminal.stdin.write('\x03');
    const { code, stdout } = await terminal.done;
    assert.deepEqual([code, stdout.includes('\x1b[31m'), leftovers().length > 0], [130, false, true], stdout);
    assert.match(stdout, /slow: left running as slow-1-/);
    assert.equal(stdout.match(/no isolation/g).length, 1);
    assert.equal((await gangway.ok('batch', '--out', 'out', '--abandon')).stdout, '1 passed, 0 failed, 2 waiting\n');
    assert.deepEqual([states(), leftovers()], [{ 'quick/1': 'passed' }, []]);
    list({ id: 'quick', prompt: 'steps' });
    await refused(batch('--redo-failed'), /line 1: the task quick has changed since it passed/);
  });

  test('is held up by no task, and leaves one that waits for an approval', async (t) => {
    const { list, gangway, flags, results, leftovers } = await startBatches(t);
    list({ prompt: 'block' }, { prompt: 'steps', check: 'sleep 600', 'step-timeout': '200ms' }, { prompt: 'ask' });
    const asking = flags.toSpliced(flags.indexOf('--approve'), 2);
    await refused(gangway('batch', 'tasks', '--out', 'out', '--timeout', '5s', '--trust', asking), /3: left running .* waits for an approval.*--approve/);
    assert.deepEqual(results().map(({ state, outcome, check }) => [state, outcome, check?.timed_out]),
      [['failed', 'timed_out', undefined], ['failed', 'completed', true]]);
    await gangway.ok('batch', '--out', 'out', '--abandon');
    assert.deepEqual(leftovers(), []);
  });
});

describe('a batch on E2B', { skip: noSandboxes, concurrency: 2 }, () => {
  test('waits out a fault of the provider, and stops at its refusal of the key', async (t) => {
    const { e2b, list, batch, states, events } = await startBatches(t, ON_E2B);
    list('steps', 'steps', 'steps', 'steps', 'steps');
    e2b.settings.revoked = true;
    await refused(batch('-j', 1), /not finished/);
    assert.deepEqual([events('start').length, states()], [1, {}]);
    e2b.settings.revoked = false;
    const outage = e2b.fault('create', { status: 500, times: Infinity });
    await refused(batch('-j', 1, '--give-up', '1ms'), /3 attempts in a row could not be finished/);
    assert.deepEqual(states(), {});

    list('steps');
    const faults = events('fault').length;
    const running = batch();
    await waitFor(() => events('fault').length > faults, { timeout: 60_000 });
    outage.remove();
    assert.deepEqual([(await running).code, states(), e2b.live()], [0, { '1/1': 'passed' }, []]);
  });

  test('is continued by another host, which repeats no turn whose sandbox has gone', async (t) => {
    const { e2b, list, begin, batch, results, text } = await startBatches(t, ON_E2B);
    list({ id: 'kept', prompt: HELD }, { id: 'lost', prompt: HELD });
    const running = begin(PUSH);
    const hasBegun = (sandbox) => sandbox.state === 'running' && fs.existsSync(sandbox.path('/home/user/app/tally'));
    await waitFor(() => e2b.sandboxes.filter(hasBegun).length === 2 && running.stderr.match(/: agent\n/g)?.length === 2, { timeout: 90_000 });
    running.kill('SIGKILL');
    await running.done;
    const named = (id) => e2b.sandboxes.find(({ metadata }) => JSON.stringify(metadata).includes(`${id}-1-`));
    await named('lost').kill();
    await named('kept').run('touch /tmp/go');
    const { code, stderr } = await batch(PUSH, { env: { GANGWAY_HOME: scratch(t) } });
    assert.deepEqual([code, results().map(({ state, outcome }) => [state, outcome])], [1, [['passed', 'completed'], ['error', 'unknown']]], stderr);
    assert.deepEqual([text('out/kept/1/changes.patch').match(/^\+ran$/gm).length, e2b.sandboxes.length, e2b.live()], [1, 2, []]);
  });
});
