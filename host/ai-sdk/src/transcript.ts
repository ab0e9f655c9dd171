// A turn's events as stream parts. The same events always give the same list, so an index into it
// is a cursor that holds in another process.
import type { HarnessV1StreamPart } from '@ai-sdk/harness';
import type { AgentEvent, Call, TurnEnd, Usage } from './events.js';
import type { Agent } from './settings.js';
import { declaredName } from './tools.js';

export type Part<T extends HarnessV1StreamPart['type'] = HarnessV1StreamPart['type']> = Extract<
  HarnessV1StreamPart,
  { type: T }
>;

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
  readonly warnings: { after: number; part: Part<'raw'> }[] = [];
  ended = false;
  private readonly running = new Set<string>();
  private stepText = '';

  constructor(private readonly agent: Agent) {}

  add(event: AgentEvent): void {
    switch (event.type) {
      case 'text':
      case 'reasoning':
        if (event.parent_id) return;
        if (event.type === 'text') this.stepText += event.text;
        this.parts.push({ type: `${event.type}-delta`, id: event.id ?? event.type, delta: event.text });
        return;
      case 'tool_call':
        if (!event.parent_id && event.kind !== 'host') this.addBuiltinCall(event);
        return;
      case 'tool_request':
        this.toolRequests.set(event.call_id, event.id);
        return this.addCall(event, { providerExecuted: false });
      case 'approval_request':
        this.addBuiltinCall(event);
        if (event.automatic) return;
        this.parts.push({ type: 'tool-approval-request', approvalId: event.id, toolCallId: event.call_id });
        return;
      case 'approval_outcome':
        this.settledApprovals.add(event.id);
        return;
      case 'tool_result':
        return this.addResult(event.call_id, event.text ?? '', event.failed);
      case 'warning': {
        const { type, kind, name, text } = event;
        this.warnings.push({ after: this.parts.length, part: { type: 'raw', rawValue: { type, kind, name, text } } });
        return;
      }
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

  private addCall({ call_id: toolCallId, name, input }: Call, details: Partial<Part<'tool-call'>>): void {
    if (this.calls.has(toolCallId)) return;
    const part = { type: 'tool-call', toolCallId, toolName: name, input: JSON.stringify(input ?? {}), ...details } as const;
    this.calls.set(toolCallId, part);
    this.running.add(toolCallId);
    this.parts.push(part);
  }

  private addBuiltinCall(call: Call): void {
    const toolName = declaredName(this.agent, call);
    this.addCall(call, { providerExecuted: true, ...(toolName ? { toolName, nativeName: call.name } : { dynamic: true }) });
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
