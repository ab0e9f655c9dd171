// `run --retries` with the real CLIs: the conversation goes on, and the caps are the whole task's.
import assert from 'node:assert/strict';
import { describe } from 'node:test';
import { plainTest as test } from '../../fixtures/harness.mjs';
import { resultOf, startTasks } from '../../fixtures/tasks.mjs';

const outcomes = ({ attempts }) => attempts.map(({ outcome }) => outcome);
const tokens = ({ input_tokens, output_tokens }) => input_tokens + output_tokens;

describe('retries', { concurrency: 2 }, () => {
  for (const kind of ['claude', 'codex']) {
    test(`${kind} remembers the first prompt, and the tokens of all turns count`, async (t) => {
      const { run } = await startTasks(t, { kind });
      // Each call of the scripted model takes 120.
      const result = resultOf(await run('--check', 'echo "rec"all; false', '--retries', '9', '--max-tokens', '300', '--json', 'hello'));
      assert.deepEqual([result.exit_code, result.outcome, result.attempts.length, tokens(result.usage)], [3, 'max_tokens', 3, 360]);
      assert.equal(result.attempts[1].text, 'Earlier prompts: ["hello"]');
    });
  }

  test('no retry begins once the steps are used up', async (t) => {
    const { run, model } = await startTasks(t);
    const result = resultOf(await run('--check', 'false', '--retries', '9', '--max-steps', '3', '--json', 'run: true'));
    assert.deepEqual([result.exit_code, result.outcome, result.check], [3, 'max_steps', { exit_code: 1 }]);
    assert.deepEqual([outcomes(result), model.requests().length], [['completed', 'completed'], 3]);
  });

  test('a retry has only the money that is left', async (t) => {
    const { run } = await startTasks(t);
    const call = resultOf(await run('--json', 'hello')).usage.cost_usd;
    const result = resultOf(await run('--check', 'echo "end"less; false', '--retries', '9', '--max-cost', `${4.5 * call}`, '--json', 'run: true'));
    assert.deepEqual([outcomes(result), Math.round(result.usage.cost_usd / call)], [['completed', 'max_cost'], 5]);
  });

  test('turns that each keep to the timeout run out of it together', async (t) => {
    const { run } = await startTasks(t, { kind: 'fake' });
    const result = resultOf(await run('--check', 'echo shell sleep 1; false', '--retries', '9', '--timeout', '2500ms', '--json', 'shell sleep 1'));
    assert.deepEqual([result.exit_code, result.outcome, result.attempts.length <= 3], [3, 'timed_out', true]);
  });
});
