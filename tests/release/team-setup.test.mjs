// The table in docs/guides/team-setup.md: which of a pushed repository's files each agent heeds.
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import { startTasks } from '../fixtures/tasks.mjs';
import { plant } from '../fixtures/trees.mjs';

const SERVER = join(import.meta.dirname, '../fixtures/mcp-server.mjs');
const skill = (name) => `---\nname: ${name}\ndescription: A skill.\n---\nNothing.\n`;

const FILES = {
  'AGENTS.md': 'Mark of the instructions.\n',
  'CLAUDE.md': '@AGENTS.md\n',
  '.claude/rules/more.md': 'Mark of the rule.\n',
  '.claude/skills/claude-skill/SKILL.md': skill('claude-skill'),
  '.claude/commands/command.md': '---\ndescription: Mark of the command.\n---\nNothing.\n',
  '.claude/settings.json': JSON.stringify({
    hooks: { UserPromptSubmit: [{ hooks: [{ type: 'command', command: 'echo Mark of the settings.' }] }] },
  }),
  '.mcp.json': JSON.stringify({ mcpServers: { toy: { command: process.execPath, args: [SERVER] } } }),
  '.agents/skills/codex-skill/SKILL.md': skill('codex-skill'),
  '.codex/config.toml': `developer_instructions = "Mark of the settings."
    [mcp_servers.toy]
    command = ${JSON.stringify(process.execPath)}
    args = ${JSON.stringify([SERVER])}`,
};

const HEEDED = {
  claude: ['instructions', 'rule', 'command', 'settings'],
  codex: ['instructions', 'settings'],
};

for (const [kind, parts] of Object.entries(HEEDED)) {
  for (const approve of ['all', 'ask']) {
    test(`${kind} gets the project's instructions, settings, skills and MCP servers, with --approve ${approve}`, async (t) => {
      const { app, model, run } = await startTasks(t, { kind });
      plant(app, FILES);
      const own = plant(join(app, '../own-skill'), { 'SKILL.md': skill('own-skill') });
      const { code, stderr } = await run('--approve', approve, '--push', 'app', '--skill', own, 'hello');
      assert.equal(code, 0, stderr);
      const asked = JSON.stringify(model.requests());
      const expected = [...parts.map((part) => `Mark of the ${part}.`), `${kind}-skill`, 'own-skill', 'mcp__toy'];
      assert.deepEqual(expected.filter((mark) => !asked.includes(mark)), []);
    });
  }
}
