// The options of `gangway agent` for one turn. Text goes in files that are named for their content,
// so the options differ exactly when the CLI has to be restarted, whichever process gives them.
import type { HarnessV1ContinueTurnOptions, HarnessV1Skill, HarnessV1StartOptions } from '@ai-sdk/harness';
import { sha256 } from './bridge.js';
import type { Command } from './command.js';
import type { GangwaySettings } from './settings.js';
import { filterArgument } from './tools.js';

/** Harness 1.0.41 gives skills when a session starts, and 1.0.122 with each turn. */
export type StartOptions = HarnessV1StartOptions & { readonly skills?: readonly HarnessV1Skill[] };
export type TurnSettings = Partial<Omit<HarnessV1ContinueTurnOptions, 'emit' | 'abortSignal'>>;

const APPROVE = { 'allow-all': 'all', 'allow-edits': 'edits', 'allow-reads': 'ask' };

const digest = (text: string) => sha256(text).slice(0, 32);
const isPlainName = (name: string) => !['', '.', '..'].includes(name) && !name.includes('/');

async function writeSkill(command: Command, skill: HarnessV1Skill): Promise<string> {
  const { name, description, content, files = [] } = skill;
  if (!isPlainName(name)) throw new Error(`A skill cannot be named ${JSON.stringify(name)}: use a slug.`);
  const folder = `skills/${digest(JSON.stringify(skill))}/${name}`;
  for (const file of files) {
    if (file.path.startsWith('/') || file.path.split('/').includes('..')) {
      throw new Error(`The file ${file.path} of the skill ${name} must have a relative path with no "..".`);
    }
    await command.write(`${folder}/${file.path}`, file.content);
  }
  const header = `name: ${JSON.stringify(name)}\ndescription: ${JSON.stringify(description)}`;
  await command.write(`${folder}/SKILL.md`, `---\n${header}\n---\n\n${content}\n`);
  return folder;
}

function envFile(settings: GangwaySettings, start: StartOptions): string {
  const headers = Object.entries(start.headers ?? {}).map(([name, value]) => `${name}: ${value}`);
  const variables = {
    // With no variable, a turn that drops its last tool or skill would seem to leave them as they are.
    AI_SDK_HARNESS: 'gangway',
    ...(headers.length ? { ANTHROPIC_CUSTOM_HEADERS: headers.join('\n') } : {}),
    ...settings.env,
  };
  const escape = (value: string) => value.replace(/["\\$]/g, '\\$&').replaceAll('\n', '\\n').replaceAll('\r', '\\r');
  return Object.entries<string | undefined>(variables)
    .map(([name, value]) => (value === undefined ? '' : `${name}="${escape(value)}"\n`))
    .join('');
}

export async function agentFlags(
  command: Command,
  settings: GangwaySettings,
  start: StartOptions,
  turn: TurnSettings,
): Promise<string[]> {
  const flags = settings.fileChanges === false ? ['--no-changes'] : [];
  const add = (name: string, value: string | number | undefined) => {
    if (value !== undefined) flags.push(`--${name}=${value}`);
  };
  const store = (text: string) => command.write(`texts/${digest(text)}`, text);
  const addJson = async (name: string, value: unknown) => add(name, `@${await store(JSON.stringify(value))}`);

  add('agent', settings.agent ?? 'claude');
  add('agent-bin', settings.agentBin);
  for (const argument of settings.agentArgs ?? []) add('agent-arg', argument);
  if (start.builtinToolFiltering) add('agent-arg', filterArgument(start.builtinToolFiltering));
  add('cwd', start.sessionWorkDir);
  add('approve', APPROVE[start.permissionMode ?? 'allow-all']);
  add('model', turn.model ?? settings.model);
  add('max-steps', settings.maxSteps);
  if (settings.startupTimeoutMs !== undefined) add('startup-timeout', `${settings.startupTimeoutMs}ms`);
  if (settings.keyOnHost) flags.push('--key-on-host');
  if (settings.ownLogin) flags.push('--own-login');

  add('env-file', await store(envFile(settings, start)));
  if (turn.instructions) add('instructions', `@${await store(turn.instructions)}`);
  if (settings.mcpServers) await addJson('mcp-config', { mcpServers: settings.mcpServers });
  if (settings.hostMcpServers) await addJson('host-mcp-config', { mcpServers: settings.hostMcpServers });
  if (turn.responseFormat?.type === 'json') {
    await addJson('output-schema', turn.responseFormat.schema ?? { type: 'object' });
  }
  for (const { name, description, inputSchema } of turn.tools ?? []) {
    await addJson('tool', { name, description, input_schema: inputSchema });
  }
  for (const skill of turn.skills ?? start.skills ?? []) add('skill', await writeSkill(command, skill));
  return flags;
}
