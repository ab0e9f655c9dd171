// A harness session: one of Gangway's agent sessions, and the command that is its host for now.
import { randomBytes } from 'node:crypto';
import {
  HarnessCapabilityUnsupportedError,
  type HarnessV1ContinueTurnOptions,
  type HarnessV1PromptTurnOptions,
  type HarnessV1Session,
} from '@ai-sdk/harness';
import { z } from 'zod/v4';
import { BOX, connect, sha256 } from './bridge.js';
import { Command } from './command.js';
import { agentFlags, type StartOptions, type TurnSettings } from './flags.js';
import { Host } from './host.js';
import { readPrompt, type Prompt } from './prompt.js';
import type { Agent, GangwaySettings } from './settings.js';
import { Transcript, type Part } from './transcript.js';
import { Turn, type Cursor } from './turn.js';

/** It holds no secret: each session makes a token of its own, and revokes that of the one it resumes. */
export const savedState = z.object({
  version: z.literal(1),
  session: z.string().regex(/^[a-z][a-z0-9-]*$/),
  begun: z.boolean(),
  tokenSha256: z.string().regex(/^[0-9a-f]{64}$/),
  cursor: z.object({ turn: z.number(), parts: z.number() }).optional(),
});

export const harnessIdOf = (agent: Agent) => `gangway-${agent}`;

function unsupported(agent: Agent, message: string): never {
  throw new HarnessCapabilityUnsupportedError({ harnessId: harnessIdOf(agent), message });
}

async function link(settings: GangwaySettings, start: StartOptions, token: string): Promise<Command> {
  const { agent = 'claude', bind } = settings;
  const { sandboxSession: sandbox, abortSignal } = start;
  if (!('ports' in sandbox)) unsupported(agent, 'The bridge needs a network sandbox session, which has ports.');
  const port = settings.port ?? sandbox.ports[0] ?? unsupported(agent, 'The bridge needs a port: give the sandbox one.');
  const command = await Command.open(settings.command);
  try {
    await connect(command, { sandbox, port, token, bind, abortSignal });
    return command;
  } catch (error) {
    await command.close();
    throw error;
  }
}

export async function startSession(settings: GangwaySettings, start: StartOptions): Promise<HarnessV1Session> {
  const { agent = 'claude' } = settings;
  if (agent !== 'claude' && start.builtinToolFiltering) {
    unsupported(agent, "Only Claude Code's built-in tools can be filtered.");
  }
  if (agent !== 'claude' && Object.keys(start.headers ?? {}).length > 0) {
    unsupported(agent, 'Only Claude Code can send extra headers to its model.');
  }
  const from = start.continueFrom ?? start.resumeFrom?.continueFrom ?? start.resumeFrom;
  const saved = from && savedState.parse(from.data);
  const token = randomBytes(32).toString('hex');
  const command = await link(settings, start, token);
  // A bridge has room for only so many. One that was restarted has forgotten it already.
  if (saved) await command.run(['token', 'revoke', BOX, saved.tokenSha256]).catch(() => {});
  return new Session(command, saved, token, agent, settings, start);
}

class Session implements HarnessV1Session {
  readonly sessionId: string;
  readonly isResume: boolean;
  private readonly name: string;
  /** Whether the sandbox has heard of the session. */
  private begun: boolean;
  private host: Host | undefined;
  private hostFlags = '';
  private turnSettings: TurnSettings = {};
  private turn: Turn | undefined;
  private suspended: Cursor | undefined;
  private linked: Command | undefined;
  /** Calls from before a suspension whose results the framework will submit. */
  private readonly knownCalls: Set<string>;
  private readonly forNextTurn: Part[] = [];
  private opening: Promise<unknown> = Promise.resolve();

  constructor(
    command: Command,
    saved: z.infer<typeof savedState> | undefined,
    private readonly token: string,
    private readonly agent: Agent,
    private readonly settings: GangwaySettings,
    private readonly start: StartOptions,
  ) {
    const unfinished = start.continueFrom ?? start.resumeFrom?.continueFrom;
    const pending = [...(unfinished?.pendingToolApprovals ?? []), ...(unfinished?.pendingToolResults ?? [])];
    this.linked = command;
    this.sessionId = start.sessionId;
    this.isResume = saved !== undefined;
    this.name = saved?.session ?? `${agent}-${randomBytes(4).toString('hex')}`;
    this.begun = saved?.begun ?? false;
    this.suspended = saved?.cursor;
    this.knownCalls = new Set(pending.map((call) => call.toolCallId));
  }

  doPromptTurn(options: HarnessV1PromptTurnOptions) {
    return this.open(async () => {
      const prompt = readPrompt(options.prompt, (message) => unsupported(this.agent, message));
      await this.turn?.abandon();
      const host = await this.hostFor(options, 'now');
      await host.unlessAborted(options.abortSignal, () => host.send('start'));
      this.begun = true;
      this.turn = await this.beginTurn(host, 'prompt', prompt);
      return this.turn.attach(options, this.forNextTurn.splice(0));
    });
  }

  doContinueTurn(options: HarnessV1ContinueTurnOptions) {
    return this.open(async () => {
      if (this.suspended) {
        const host = await this.hostFor(options, 'turn');
        const turn = (this.turn = this.newTurn(host));
        turn.begin(this.suspended);
        this.suspended = undefined;
        await turn.catchUp(this.knownCalls); // Even if it is aborted: only a host can interrupt it.
      }
      if (!this.turn) throw new Error('The session has no turn to continue.');
      return this.turn.attach(options);
    });
  }

  async doCompact(instructions?: string) {
    if (this.suspended || this.turn?.isRunning) unsupported(this.agent, 'A session can be compacted only between turns.');
    const turn = await this.beginTurn(await this.hostFor(this.turnSettings, 'now'), 'compact', { text: instructions });
    await turn.finish();
    this.forNextTurn.push({ type: 'compaction', trigger: 'manual', summary: '' });
  }

  async doSuspendTurn() {
    await this.opening;
    this.suspended ??= this.turn?.suspend();
    await this.leave();
    return { type: 'continue-turn', ...this.state() } as const;
  }

  async doDetach() {
    await this.leave();
    return { type: 'resume-session', ...this.state() } as const;
  }

  async doStop() {
    await this.leave(['kill', BOX, this.name]);
    return { type: 'resume-session', ...this.state() } as const;
  }

  doDestroy() {
    this.turn?.fail(new Error('The session was destroyed.'));
    this.begun ||= this.host !== undefined; // A start that was aborted may have left its CLI.
    return this.leave(['kill', BOX, this.name, '--remove']);
  }

  /** A suspension has to wait until there is a turn to suspend. */
  private open<T>(work: () => Promise<T>): Promise<T> {
    const opened = work();
    this.opening = opened.catch(() => {});
    return opened;
  }

  private state() {
    const { name: session, begun, suspended: cursor } = this;
    const data = { version: 1, session, begun, tokenSha256: sha256(this.token), ...(cursor && { cursor }) };
    return { harnessId: harnessIdOf(this.agent), specificationVersion: 'harness-v1', data } as const;
  }

  /** After `stopWhen` has suspended a turn, the same session may go on with it, or be destroyed. */
  private async command(): Promise<Command> {
    return (this.linked ??= await link(this.settings, { ...this.start, abortSignal: undefined }, this.token));
  }

  /** A command's options are fixed, so other settings take another. It restarts the CLI if need be. */
  private async hostFor(turnSettings: TurnSettings, since: 'now' | 'turn'): Promise<Host> {
    const command = await this.command();
    const flags = await agentFlags(command, this.settings, this.start, turnSettings);
    if (this.host && !this.host.failure && since === 'now' && this.hostFlags === flags.join('\0')) return this.host;
    await this.host?.detach();
    this.turnSettings = turnSettings;
    this.hostFlags = flags.join('\0');
    this.host = new Host(command.start(['agent', BOX, '--json', '--session', this.name, '--since', since, ...flags]));
    return this.host;
  }

  private newTurn(host: Host): Turn {
    return new Turn(host, new Transcript(this.agent, new Set(this.turnSettings.tools?.map(({ name }) => name))));
  }

  private async beginTurn(host: Host, type: 'prompt' | 'compact', prompt: Prompt): Promise<Turn> {
    const turn = this.newTurn(host);
    turn.begin({ turn: (await host.send(type, prompt)).turn, parts: 0 });
    return turn;
  }

  /** Leaves nothing on this machine. */
  private async leave(lastCommand?: string[]): Promise<void> {
    try {
      await this.host?.detach();
      if (lastCommand && this.begun) await (await this.command()).run(lastCommand);
    } finally {
      await this.linked?.close();
      this.host = this.turn = this.linked = undefined;
    }
  }
}
