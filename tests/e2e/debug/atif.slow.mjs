// `gangway replay --format atif`, on recordings of the real CLIs.
import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { startAgentBox } from '../../fixtures/agents.mjs';
import { assertAtif } from '../../fixtures/atif.mjs';
import { FAKE_KEY, run, waitFor } from '../../fixtures/harness.mjs';
import { assertRefused } from '../../fixtures/trees.mjs';
import { pinned, startWrapBox } from '../../fixtures/wrappers.mjs';

const ofAgent = ({ steps }) => steps.filter(({ source }) => source === 'agent');
const outline = ({ steps }) => steps.map((step) => `${step.source} ${step.tool_calls?.length ?? 0}`);
const withSubagents = (one) => [one, ...(one.subagent_trajectories ?? []).flatMap(withSubagents)];

async function trajectoryOf({ gangway, url }, ...args) {
  await gangway.ok('save', url, 'run.gwr');
  const { stdout } = await gangway.ok('replay', 'run.gwr', ...args, '--format', 'atif');
  assert.ok(!stdout.includes(FAKE_KEY));
  return assertAtif(JSON.parse(stdout));
}

for (const kind of ['claude', 'codex', 'acp']) {
  test(`${kind}: a step for each call of the model`, async (t) => {
    const box = await startAgentBox(t, kind);
    const agent = box.drive('--approve', 'all');
    const prompts = ['fizzbuzz', `several: run: echo ${FAKE_KEY} ;; run: exit 3`, 'think', 'http 400'];
    for (const prompt of prompts) await agent.turn(prompt);
    const whole = await trajectoryOf(box);
    const steps = ofAgent(whole);

    assert.deepEqual(outline(whole).slice(0, 10), [
      ...['user 0', 'agent 1', 'agent 1', 'agent 0'],
      ...['user 0', 'agent 2', 'agent 0'],
      ...['user 0', 'agent 0', 'user 0'],
    ]);
    assert.deepEqual([whole.steps[0].message, whole.session_id], ['fizzbuzz', kind]);
    assert.match(whole.agent.version, /^\d+\.\d+/);
    assert.match(steps[1].tool_calls[0].arguments.command, /node fizzbuzz\.js/);
    assert.match(steps[1].observation.results[0].content, /FizzBuzz/);
    assert.match(steps[2].message, /^The tool said:/);
    const [printed, failed] = steps[3].observation.results.sort((a, b) => !!a.extra - !!b.extra);
    assert.match(printed.content, /\*{14}/);
    assert.deepEqual([printed.extra, failed.extra], [undefined, { is_error: true }]);
    assert.deepEqual(whole.extra.turns.map(({ outcome }) => outcome), ['completed', 'completed', 'completed', 'failed']);
    assert.deepEqual([whole.final_metrics.total_prompt_tokens, whole.final_metrics.total_completion_tokens], [600, 120]);
    assert.equal(whole.final_metrics.total_cost_usd > 0, kind !== 'codex');
    const metrics = kind === 'acp' ? undefined : { prompt_tokens: 100, completion_tokens: 20, cached_tokens: 0 };
    assert.deepEqual(steps.slice(0, 6).map((step) => step.metrics), Array(6).fill(metrics));
    if (kind === 'acp') return;
    assert.ok(steps[5].reasoning_content);
    const { model } = box.model.requests().at(-1).body;
    assert.deepEqual([whole.agent.model_name, steps[0].model_name], [model, model]);

    await t.test('each subagent lies within the one that called it', async () => {
      const before = box.model.requests().length;
      await agent.turn('delegate: delegate: run: echo deep');
      const all = withSubagents(await trajectoryOf(box));
      assert.deepEqual(all.map((one) => one.subagent_trajectories?.length), [1, 1, undefined]);
      for (const one of all.slice(0, 2)) {
        const refs = one.steps.flatMap((step) => step.observation?.results ?? []).flatMap((result) => result.subagent_trajectory_ref ?? []);
        assert.deepEqual(refs, [{ trajectory_id: one.subagent_trajectories[0].trajectory_id }]);
      }
      assert.match(ofAgent(all[2])[0].observation.results[0].content, /deep/);
      const calls = box.model.requests().slice(before).filter(({ body }) => body?.stream).length;
      const counted = all.flatMap(ofAgent).filter((step) => step.extra.turn === 5 && step.metrics?.prompt_tokens === 100);
      assert.equal(counted.length, calls);
      assert.equal(all[0].final_metrics.total_prompt_tokens, 600 + 100 * calls);
      const outputs = ofAgent(all[2]).map((step) => step.metrics.completion_tokens);
      assert.deepEqual(outputs, Array(2).fill(kind === 'codex' ? 20 : undefined));
    });
  });
}

test('a running turn, a new CLI, two sessions, and recordings that will not do', async (t) => {
  const box = await startAgentBox(t, 'claude');
  const { gangway, url } = box;
  const replay = (file, ...args) => gangway('replay', file, '--format', 'atif', ...args);
  await gangway.ok('exec', url, '--detach', '--', 'true');
  await gangway.ok('save', url, 'plain.gwr');
  assertRefused(await replay('plain.gwr'), /no agent's session/);

  await box.agent('hello');
  const agent = box.drive('--approve', 'all', '--instructions', 'These need a new CLI.');
  agent.send({ type: 'prompt', text: 'slow 600' });
  await agent.next('tool_call');
  await waitFor(() => box.running(/^sleep 600/).length > 0);
  await box.agent('--session', 'other', 'hi');
  const running = await trajectoryOf(box, 'claude');
  assert.deepEqual(outline(running), ['user 0', 'agent 0', 'user 0', 'agent 1']);
  assert.deepEqual(running.steps[3].observation.results, []);
  assert.deepEqual(running.extra.turns.map(({ turn, outcome }) => [turn, outcome]), [[1, 'completed'], [2, undefined]]);
  assert.equal(running.final_metrics.total_prompt_tokens, 200);

  assertRefused(await replay('run.gwr'), /several; name one, such as claude or other/);
  assertRefused(await replay('run.gwr', 'nobody'), /named nobody/);
  assertRefused(await replay('run.gwr', '--speed', '2'), /--speed does not go with --format/);
  assertRefused(await gangway('replay', 'run.gwr', '--format', 'csv'), /atif/);

  const bytes = fs.readFileSync(join(gangway.cwd, 'run.gwr'));
  fs.writeFileSync(join(gangway.cwd, 'cut.gwr'), bytes.subarray(0, bytes.indexOf('sleep 600')));
  const cut = await replay('cut.gwr');
  assert.equal(cut.code, 1, cut.stderr);
  assert.match(assertAtif(JSON.parse(cut.stdout)).notes, /cut short/);
});

for (const [kind, args] of [
  ['claude', ['-p', '--output-format=stream-json', '--verbose', '--allowedTools=Bash']],
  ['codex', ['exec', '--experimental-json', '--skip-git-repo-check', '--sandbox', 'danger-full-access']],
]) {
  test(`${kind}: a run through a wrapper`, async (t) => {
    const box = await startWrapBox(t);
    const { code, stderr } = await run(await box.wrap(kind, pinned(kind)), args, { env: box.env, input: 'run: echo one' });
    assert.equal(code, 0, stderr);
    const whole = await trajectoryOf(box);
    assert.deepEqual(outline(whole), ['user 0', 'agent 1', 'agent 0']);
    assert.deepEqual([whole.final_metrics.total_prompt_tokens, whole.final_metrics.total_completion_tokens], [200, 40]);
  });
}
