// The agents' own tools, under the names that the AI SDK shares among harnesses.
import { commonTool, type HarnessV1BuiltinToolFiltering } from '@ai-sdk/harness';
import { z } from 'zod/v4';
import type { Call } from './events.js';
import type { Agent } from './settings.js';

// Loose, so that whoever approves a call sees all of its input.
const fields = z.looseObject;
const text = z.string();
const native = { inputSchema: fields({}) };

export const builtinTools = {
  read: commonTool('read', { nativeName: 'Read', toolUseKind: 'readonly', inputSchema: fields({ file_path: text }) }),
  write: commonTool('write', {
    nativeName: 'Write',
    toolUseKind: 'edit',
    inputSchema: fields({ file_path: text, content: text }),
  }),
  edit: commonTool('edit', {
    nativeName: 'Edit',
    toolUseKind: 'edit',
    inputSchema: fields({ file_path: text, old_string: text, new_string: text }),
  }),
  bash: commonTool('bash', { nativeName: 'Bash', toolUseKind: 'bash', inputSchema: fields({ command: text }) }),
  glob: commonTool('glob', { nativeName: 'Glob', toolUseKind: 'readonly', inputSchema: fields({ pattern: text }) }),
  grep: commonTool('grep', { nativeName: 'Grep', toolUseKind: 'readonly', inputSchema: fields({ pattern: text }) }),
  webSearch: commonTool('webSearch', {
    nativeName: 'WebSearch',
    toolUseKind: 'readonly',
    inputSchema: fields({ query: text }),
  }),
  Agent: native,
  NotebookEdit: native,
  Skill: native,
  WebFetch: native,
};

const CLAUDE_NAMES = new Map(
  Object.entries(builtinTools).map(([name, tool]) => [name, ('nativeName' in tool && tool.nativeName) || name]),
);

/** Undefined for a call that fits no declared tool, which is then reported as a dynamic one. */
export function declaredName(agent: Agent, call: Call): string | undefined {
  if (agent === 'claude') return [...CLAUDE_NAMES].find(([, name]) => name === call.name)?.[0];
  const input = (call.input ?? {}) as Record<string, unknown>;
  if (call.kind === 'command' && typeof input.command === 'string') return 'bash';
  return call.name === 'web_search' && typeof input.query === 'string' ? 'webSearch' : undefined;
}

/** The argument with which Claude Code hides the inactive tools from its model. */
export function filterArgument({ mode, toolNames }: HarnessV1BuiltinToolFiltering): string {
  const names = toolNames.map((name) => CLAUDE_NAMES.get(name) ?? name);
  return `${mode === 'allow' ? '--tools' : '--disallowedTools'}=${names.join(',')}`;
}
