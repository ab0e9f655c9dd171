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
  const servers = JSON.stringify({ near: { command: '/bin/true' }, far: { url: 'http://127.0.0.1:1/mcp' } });
  const agent = box.gangway.start('agent', box.url, flags, '--approve', 'all', '--mcp-config', servers,
    '--instructions', 'Be brief.', '--json', 'hello');
  await agent.waitForOutput('"type":"text"');
  agent.stdin.write('{"type":"prompt","text":"faster"}\n');
  await agent.waitForOutput('"type":"error"');
  fs.writeFileSync(join(box.dir, 'go'), '');
  const { code, stdout } = await agent.done;
  const events = parseLines(stdout);
  assert.deepEqual(ofType(events, 'error').map((error) => error.code), ['unsupported']);
  assert.deepEqual(JSON.parse(events.at(-1).text), { servers: ['near'], prompt: ['Be brief.', 'hello'] });
  assert.deepEqual(ofType(events, 'warning').map((warning) => [warning.kind, warning.name]), [['mcp', 'far']]);
  assert.deepEqual(ofType(events, 'tool_call').map((call) => [call.name, call.kind]), [['cat', 'read'], ['edit', 'edit']]);
  assert.deepEqual(ofType(events, 'approval_outcome').map((event) => event.outcome), ['allowed']);
  assert.deepEqual([code, events.at(-1).outcome], [0, 'completed']);

  const refused = await box.gangway('agent', box.url, flags, '--tool', '{"name": "add"}', '--json', 'hello');
  assert.match(refused.stdout + refused.stderr, /calls no MCP server over HTTP/);
}
