// OpenCode in a task. opencode.slow.mjs has its sessions, and tests/release/opencode.test.mjs the rest.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { ofType, parseLines } from '../../fixtures/agents.mjs';
import { FAKE_KEY, sha256 } from '../../fixtures/harness.mjs';
import { startTasks } from '../../fixtures/tasks.mjs';

test("a task with a model of OpenAI's gives a patch, and no key but OpenAI's goes along", async (t) => {
  const { run, model, changes } = await startTasks(t, { kind: 'opencode' });
  const env = { ANTHROPIC_API_KEY: 'not-for-this-model', OPENAI_PROJECT: 'proj-1' };
  const { code, stdout, stderr } = await run('--model', 'openai/gpt-5.5', '--push', 'app', '--patch', 'p', '--json',
    'delegate: run: echo "new$ANTHROPIC_API_KEY" | tee code.txt', { env });
  assert.equal(code, 0, stderr + stdout);
  const events = parseLines(stdout);
  assert.deepEqual(ofType(events, 'tool_call').map((call) => call.name), ['task']);
  assert.match(events.at(-1).text, /\nnew\n/);
  assert.ok(events.at(-1).usage.cost_usd > 0);
  assert.deepEqual(changes('p'), ['1 1 code.txt']);
  for (const { url, body, headers, keySha256 } of model.requests()) {
    assert.deepEqual([url, body.model, headers['openai-project'], keySha256], ['/v1/responses', 'gpt-5.5', 'proj-1', sha256(FAKE_KEY)]);
    assert.notEqual(body.reasoning?.effort, 'none');
  }
});
