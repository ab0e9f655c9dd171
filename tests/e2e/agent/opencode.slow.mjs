// OpenCode: the scenarios of all ACP agents, and what is its own.
import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { acpScenarios, lastRequest } from '../../fixtures/acp-scenarios.mjs';
import { ofType } from '../../fixtures/agents.mjs';
import { scratch } from '../../fixtures/harness.mjs';

test('OpenCode, with a key for Anthropic', async (t) => {
  const skill = join(scratch(t), 'juggling');
  fs.mkdirSync(skill);
  fs.writeFileSync(join(skill, 'SKILL.md'), '---\nname: juggling\ndescription: Keep three things in the air\n---\nThrow.\n');
  const own = JSON.stringify({ agent: { build: { prompt: 'OWN_MARK' } } });
  const flags = ['--skill', skill, '--model', 'claude-of-tomorrow', '--env', `OPENCODE_CONFIG_CONTENT=${own}`];

  await acpScenarios(t, 'opencode', { flags, more: async ({ box, agent, answer }) => {
    await t.test("a skill, a model that it does not list, and the user's own settings reach the model", async () => {
      await answer('hello');
      const { body } = lastRequest(box);
      assert.equal(agent.events.at(-1).usage.cost_usd, undefined, 'it has no price for it');
      assert.equal(body.model, 'claude-of-tomorrow');
      assert.match(JSON.stringify(body.system), /OWN_MARK[^]*juggling/);
      assert.ok(!body.tools.some(({ name }) => name === 'task'), 'a subagent could not ask');
    });

    await t.test('a prompt that it takes for an unknown command is no success', async () => {
      const end = await answer('/etc is full');
      assert.equal(end.outcome, 'failed');
      assert.match(end.error, /took the prompt for a command/);
    });

    await t.test('a call names its tool and its file', () => {
      const [{ name, summary }] = ofType(agent.events, 'tool_call');
      assert.deepEqual([name, summary.endsWith('fizzbuzz.js')], ['write', true]);
    });

    await t.test('nothing was left undecided, or warned of', () => {
      assert.deepEqual([ofType(agent.events, 'raw'), ofType(agent.events, 'warning')], [[], []]);
    });
  } });
});
