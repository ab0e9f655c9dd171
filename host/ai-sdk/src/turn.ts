// Hands a turn's transcript to the framework, and its answers to the agent.
//
// The framework may stop reading at any request, without saying so, and what was emitted after that
// would be lost. So nothing follows a request until it has been answered.
import type { HarnessV1ContinueTurnOptions, HarnessV1PromptControl } from '@ai-sdk/harness';
import type { AgentEvent } from './events.js';
import type { Host, Listener } from './host.js';
import { Slice } from './slice.js';
import type { Part, Transcript } from './transcript.js';

/** With `stopWhen` the framework reads past a step's end, and pins that as the place to go on from. */
const CHECKPOINT = Symbol.for('vercel.ai.harness.sandboxChannelEventCheckpoint');

const OUTCOME_UNKNOWN = 'The host was replaced while this tool ran, so it may or may not have taken effect.';

export type Cursor = {
  turn: number;
  /** How many of the transcript's parts the framework has. */
  parts: number;
};

export class Turn implements Listener {
  private readonly outputs = new Map<string, unknown>();
  private readonly early: AgentEvent[] = [];
  private number: number | undefined;
  private slice: Slice | undefined;
  private shown = 0;
  private pinned: number | undefined;
  /** The approval's or the host tool call's id that holds the stream up. */
  private awaited: string | undefined;
  private interrupted = false;
  private wake = () => {};

  constructor(
    private readonly host: Host,
    private readonly transcript: Transcript,
  ) {
    host.listener = this;
  }

  get isRunning(): boolean {
    return !this.transcript.ended;
  }

  // ---- From the agent ----

  /** Events can overtake the reply that says which turn is ours. */
  begin({ turn, parts }: Cursor): void {
    this.number = turn;
    this.shown = parts;
    for (const event of this.early.splice(0)) this.take(event);
  }

  take(event: AgentEvent): void {
    if (this.number === undefined) return void this.early.push(event);
    if (this.transcript.ended) return;
    if (event.turn > this.number) return this.fail(new Error('The session has gone on to another turn.'));
    if (event.turn === this.number) this.transcript.add(event);
    this.advance();
  }

  fail(error: Error): void {
    if (this.transcript.ended) return;
    this.transcript.fail(error);
    this.shown = Math.min(this.shown, this.transcript.parts.length - 1);
    this.advance();
  }

  private async until(condition: () => boolean): Promise<void> {
    while (!condition() && !this.transcript.ended) await new Promise<void>((wake) => (this.wake = wake));
  }

  /** Waits for the turn's end, and throws if it failed. */
  async finish(): Promise<void> {
    await this.until(() => false);
    const last = this.transcript.parts.at(-1);
    if (last?.type === 'error') throw last.error;
  }

  /** Ends a turn that the framework has given up, which the next prompt would otherwise steer. */
  async abandon(): Promise<void> {
    this.interrupt();
    await this.until(() => false);
  }

  /** Reads the journal up to the cursor. `known` are the calls that the framework will answer. */
  async catchUp(known: ReadonlySet<string>): Promise<void> {
    const { state, behind } = await this.host.send('status');
    if (state !== 'working' && !behind) {
      this.fail(new Error('The sandbox no longer has the turn that was suspended.'));
    }
    await this.until(() => this.transcript.parts.length >= this.shown);
    const last = this.transcript.parts[this.shown - 1];
    if (last?.type !== 'tool-call' || last.providerExecuted) return;
    // An answer is refused if the last host gave one, which is as it should be.
    const wasOpen =
      known.has(last.toolCallId) ||
      (await this.answerTool(last.toolCallId, OUTCOME_UNKNOWN, true).then(() => true, () => false));
    if (!wasOpen || this.transcript.callsOutliveHost) return;
    await this.abandon();
    throw new Error(`The turn was ended: an ACP agent's call of ${last.toolName} cannot outlast a detach or a suspension.`);
  }

  // ---- To the framework ----

  attach({ emit, abortSignal }: HarnessV1ContinueTurnOptions, first: Part[] = []): HarnessV1PromptControl {
    this.slice?.close();
    const slice = (this.slice = new Slice(emit, abortSignal, () => this.advance()));
    for (const part of first) slice.show(part);
    this.advance();
    return {
      done: slice.done,
      submitToolResult: ({ toolCallId, output, isError }) => {
        this.outputs.set(toolCallId, output);
        return this.answer(toolCallId, () => this.answerTool(toolCallId, output, isError));
      },
      submitToolApproval: ({ approvalId: id, approved: allow, reason }) =>
        this.answer(id, () => this.host.send('approve', { id, allow, reason })),
      submitUserMessage: (text) => this.steer(text),
    };
  }

  suspend(): Cursor {
    const cursor = { turn: this.number ?? 0, parts: this.pinned ?? this.shown };
    this.slice?.close();
    this.slice = undefined;
    return cursor;
  }

  /** An abort also waits for the answer: the call whose signal it is may have returned long ago. */
  private advance(): void {
    this.wake();
    const { slice, transcript } = this;
    if (!slice || this.awaited) return;
    if (slice.signal?.aborted) {
      this.interrupt();
      if (transcript.ended) slice.fail(slice.signal.reason);
      return;
    }
    while (!this.awaited) {
      this.showAsides(slice);
      const part = transcript.parts[this.shown];
      if (!part) break;
      this.shown++;
      this.show(slice, part);
    }
    if (transcript.ended && !this.awaited) slice.close();
  }

  /** Those before the cursor were an earlier host's to show. */
  private showAsides(slice: Slice): void {
    const { asides } = this.transcript;
    const due = asides.findIndex(({ after }) => after > this.shown);
    for (const { after, part } of asides.splice(0, due < 0 ? asides.length : due)) {
      if (after < this.shown) continue;
      if (part.type === 'input-piece') slice.showInput(part);
      else slice.show(part);
    }
  }

  private show(slice: Slice, part: Part): void {
    if (part.type === 'tool-approval-request') {
      if (this.transcript.settledApprovals.has(part.approvalId)) return;
      const call = this.transcript.calls.get(part.toolCallId);
      if (call && !slice.callsShown.has(part.toolCallId)) slice.show(call);
      this.awaited = part.approvalId;
    } else if (part.type === 'tool-call' && !part.providerExecuted) {
      this.awaited = part.toolCallId;
    } else if (part.type === 'tool-result') {
      part = { ...part, result: (this.outputs.get(part.toolCallId) as typeof part.result) ?? part.result };
    } else if (part.type === 'finish-step') {
      const place = this.shown;
      const pin = () => {
        this.pinned = place;
        return () => (this.pinned = undefined);
      };
      part = Object.defineProperty({ ...part }, CHECKPOINT, { value: { pin } });
    }
    slice.show(part);
  }

  // ---- To the agent ----

  private async answer(id: string, send: () => Promise<unknown>): Promise<void> {
    if (!this.slice) return; // The turn has been suspended, and is another host's.
    const sent = this.slice.signal?.aborted ? undefined : send();
    if (this.awaited === id) this.awaited = undefined;
    this.advance();
    try {
      await sent;
    } catch (error) {
      // If the request went away by itself, the stream tells why.
      if (!this.transcript.ended && !this.transcript.settledApprovals.has(id)) throw error;
    }
  }

  private async answerTool(callId: string, output: unknown, failed: boolean | undefined): Promise<void> {
    await this.host.send('tool_result', { id: this.transcript.toolRequests.get(callId), output: output ?? '', failed });
  }

  private async steer(text: string): Promise<void> {
    if (!this.transcript.ended) {
      if ((await this.host.send('prompt', { text })).turn === this.number) return;
      await this.host.send('interrupt');
    }
    throw new Error('The turn had ended before the message could steer it.');
  }

  private interrupt(): void {
    if (this.interrupted || this.transcript.ended) return;
    this.interrupted = true;
    // A refusal means that the turn has just ended, and the host's death is reported by itself.
    this.host.send('interrupt').catch(() => {});
  }
}
