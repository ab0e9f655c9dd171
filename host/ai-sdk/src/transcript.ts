// A turn's events as stream parts. The same events always give the same list, so an index into it
// is a cursor that holds in another process.
import type { HarnessV1StreamPart } from '@ai-sdk/harness';
import type { AgentEvent, Call, Files, TurnEnd, Usage } from './events.js';
import type { Agent } from './settings.js';
import { declaredName } from './tools.js';

export type Part<T extends HarnessV1StreamPart['type'] = HarnessV1StreamPart['type']> = Extract<
  HarnessV1StreamPart,
  { type: T }
>;

/** The next piece of a call's input, with all that a reader needs who has not seen the others. */
export interface InputPiece {
  type: 'input-piece';
  start: Part<'tool-input-start'>;
  earlier: string;
  delta: string;
}

const FILE_EVENTS = [['added', 'create'], ['changed', 'modify'], ['removed', 'delete']] as const;

const CAPS = ['max_steps', 'max_tokens', 'max_cost'];

function convertUsage(usage: Usage = {}): Part<'finish'>['totalUsage'] {
  const { input_tokens: noCache, cache_read_tokens: cacheRead, cache_write_tokens: cacheWrite } = usage;
  const total = noCache === undefined ? undefined : noCache + (cacheRead ?? 0) + (cacheWrite ?? 0);
  return {
    inputTokens: { total, noCache, cacheRead, cacheWrite },
    outputTokens: { total: usage.output_tokens, text: undefined, reasoning: undefined },
  };
}

/** The command reports usage by turn, so only the last step has any. */
export function stepEnd(unified: 'tool-calls' | 'other'): Part<'finish-step'> {
  return { type: 'finish-step', finishReason: { unified, raw: undefined }, usage: convertUsage() };
}

export class Transcript {
  readonly parts: Part[] = [];
  readonly calls = new Map<string, Part<'tool-call'>>();
  /** The ids under which host tools' calls are answered, by call id. */
  readonly toolRequests = new Map<string, string>();
  readonly settledApprovals = new Set<string>();
  /** These are not yet shown. They are no `parts`, so that a saved cursor holds with or without them. */
  readonly asides: { after: number; part: Part<'raw' | 'file-change'> | InputPiece }[] = [];
  ended = false;
  private readonly running = new Set<string>();
  private stepText = '';
  private lastPiece: InputPiece | undefined;
  private files: Files | undefined;

  constructor(
    private readonly agent: Agent,
    private readonly hostTools: ReadonlySet<string>,
  ) {}

  /** An ACP agent calls host tools over a connection that ends with the host. */
  get callsOutliveHost(): boolean {
    return this.agent === 'claude' || this.agent === 'codex';
  }

  add(event: AgentEvent): void {
    switch (event.type) {
      case 'text':
      case 'reasoning':
        if (event.parent_id) return;
        if (event.type === 'text') this.stepText += event.text;
        this.parts.push({ type: `${event.type}-delta`, id: event.id ?? event.type, delta: event.text });
        return;
      case 'tool_input':
        return this.addInput(event, event.text);
      case 'tool_call':
        if (!event.parent_id && event.kind !== 'host') this.addBuiltinCall(event);
        return;
      case 'tool_request':
        this.toolRequests.set(event.call_id, event.id);
        return this.addCall(event, { providerExecuted: false });
      case 'approval_request':
        if (event.kind === 'host' && event.automatic) return; // Its request follows.
        this.addBuiltinCall(event);
        if (event.automatic) return;
        this.parts.push({ type: 'tool-approval-request', approvalId: event.id, toolCallId: event.call_id });
        return;
      case 'approval_outcome':
        this.settledApprovals.add(event.id);
        return;
      case 'tool_result':
        return this.addResult(event.call_id, event.text ?? '', event.failed);
      case 'warning':
        return this.warn(event);
      case 'files':
        this.files = event.files;
        return;
      case 'compaction':
        if (event.parent_id) return;
        this.parts.push({ type: 'compaction', trigger: 'auto', summary: '' });
        return;
      case 'gap':
        return this.fail(new Error("Part of the turn is no longer in the sandbox's journal."));
      case 'turn_end':
        return this.end(event);
    }
  }

  fail(error: Error): void {
    this.parts.push({ type: 'error', error });
    this.ended = true;
  }

  private addAside(part: (typeof this.asides)[number]['part']): void {
    this.asides.push({ after: this.parts.length, part });
  }

  private warn({ kind, name, text }: { kind: string; name?: string; text: string }): void {
    this.addAside({ type: 'raw', rawValue: { type: 'warning', kind, name, text } });
  }

  private addInput(call: Call, delta: string): void {
    const last = this.lastPiece?.start.id === call.call_id ? this.lastPiece : undefined;
    const identity = this.hostTools.has(call.name) ? { providerExecuted: false } : this.builtin(call);
    const start = { type: 'tool-input-start', id: call.call_id, toolName: call.name, ...identity } as const;
    this.lastPiece = { type: 'input-piece', start, earlier: last ? last.earlier + last.delta : '', delta };
    this.addAside(this.lastPiece);
  }

  /** They come in one go with the turn's end, so that no suspension falls between and repeats them. */
  private addFiles(files: Files): void {
    for (const [list, event] of FILE_EVENTS) {
      for (const name of files[list]) {
        const path = typeof name === 'string' ? name : Buffer.from(name.base64, 'base64').toString();
        this.addAside({ type: 'file-change', event, path });
      }
    }
    if (files.truncated) this.warn({ kind: 'other', text: 'the turn changed more files than are listed' });
  }

  private addCall({ call_id: toolCallId, name, input }: Call, details: Partial<Part<'tool-call'>>): void {
    if (this.calls.has(toolCallId)) return;
    const part = { type: 'tool-call', toolCallId, toolName: name, input: JSON.stringify(input ?? {}), ...details } as const;
    this.calls.set(toolCallId, part);
    this.running.add(toolCallId);
    this.parts.push(part);
  }

  private builtin(call: Call): { providerExecuted: true; toolName?: string; dynamic?: true } {
    const toolName = declaredName(this.agent, call);
    return { providerExecuted: true, ...(toolName ? { toolName } : { dynamic: true }) };
  }

  private addBuiltinCall(call: Call): void {
    const identity = this.builtin(call);
    this.addCall(call, { ...identity, ...(identity.toolName && { nativeName: call.name }) });
  }

  /** A step is what the model said, with the calls that it made and their results. */
  private addResult(toolCallId: string, result: string, isError: boolean | undefined): void {
    const call = this.calls.get(toolCallId);
    if (!call || !this.running.delete(toolCallId)) return;
    this.parts.push({ type: 'tool-result', toolCallId, toolName: call.toolName, dynamic: call.dynamic, result, isError });
    if (this.running.size > 0) return;
    this.parts.push(stepEnd('tool-calls'));
    this.stepText = '';
  }

  /** The framework parses the last step's text, and Claude Code gives the value through a tool. */
  private addOutput(output: unknown): void {
    try {
      JSON.parse(this.stepText);
    } catch {
      if (this.stepText) this.parts.push(stepEnd('other'));
      this.parts.push({ type: 'text-delta', id: 'output', delta: JSON.stringify(output) });
    }
  }

  private end({ outcome, error, output, usage }: TurnEnd): void {
    if (this.files) this.addFiles(this.files);
    if (outcome !== 'completed' && !CAPS.includes(outcome)) {
      return this.fail(new Error(`The turn ended as ${outcome}${error ? `: ${error}` : ''}`));
    }
    if (output !== undefined) this.addOutput(output);
    const finishReason = { unified: outcome === 'completed' ? 'stop' : 'length', raw: outcome } as const;
    const totalUsage = convertUsage(usage);
    const harnessMetadata = usage?.cost_usd === undefined ? undefined : { gangway: { costUsd: usage.cost_usd } };
    this.parts.push({ type: 'finish-step', finishReason, usage: totalUsage, harnessMetadata });
    this.parts.push({ type: 'finish', finishReason, totalUsage, harnessMetadata });
    this.ended = true;
  }
}
