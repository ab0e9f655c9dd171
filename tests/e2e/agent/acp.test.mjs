// Claude's ACP adapter in the scenarios that all agents share, and a small agent on the ACP SDK.
import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { scenarios } from '../../fixtures/agent-scenarios.mjs';
import { ofType, parseLines, startAgentBox } from '../../fixtures/agents.mjs';
import { node22, paths } from '../../fixtures/harness.mjs';

scenarios('acp', {
  "an agent on the SDK, which has no modes and cannot be steered": exampleAgent,
});

async function exampleAgent(t) {
  const box = await startAgentBox(t, 'acp');
  const flags = ['--agent', 'acp', '--agent-bin', node22(), '--agent-arg', `${paths.root}/tests/fixtures/sdk-acp-agent.mjs`];
  const agent = box.gangway.start('agent', box.url, flags, '--approve', 'all', '--json', 'hello');
  await agent.waitForOutput('"type":"text"');
  agent.stdin.write('{"type":"prompt","text":"faster"}\n');
  await agent.waitForOutput('"type":"error"');
  fs.writeFileSync(join(box.dir, 'go'), '');
  const { code, stdout } = await agent.done;
  const events = parseLines(stdout);
  assert.deepEqual(ofType(events, 'error').map((error) => error.code), ['unsupported']);
  assert.deepEqual(ofType(events, 'tool_call').map((call) => call.kind), ['read', 'edit']);
  assert.deepEqual(ofType(events, 'approval_outcome').map((event) => event.outcome), ['allowed']);
  assert.deepEqual([code, events.at(-1).outcome], [0, 'completed']);
}
