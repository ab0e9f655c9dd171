// The part of a turn that one call of doPromptTurn or doContinueTurn streams. The framework reads
// each afresh, so each opens and closes its own blocks and steps.
import { harnessV1StreamPartSchema } from '@ai-sdk/harness';
import { stepEnd, type InputPiece, type Part } from './transcript.js';

/** An older framework fails the turn at a part that it does not know. */
const TAKES_INPUT = harnessV1StreamPartSchema.safeParse({ type: 'tool-input-end', id: '' }).success;

export class Slice {
  readonly callsShown = new Set<string>();
  private readonly outcome = Promise.withResolvers<void>();
  readonly done = this.outcome.promise;
  private block: { kind: 'text' | 'reasoning' | 'tool-input'; id: string } | undefined;
  private stepIsOpen = false;

  constructor(
    private readonly emit: (part: Part) => void,
    readonly signal: AbortSignal | undefined,
    private readonly onAbort: () => void,
  ) {
    this.done.catch(() => {}); // It may fail before the framework has been given it.
    signal?.addEventListener('abort', onAbort);
    emit({ type: 'stream-start' });
  }

  show(part: Part): void {
    if (part.type === 'raw') return this.emit(part);
    if (part.type === 'text-delta') this.openBlock('text', part.id);
    else if (part.type === 'reasoning-delta') this.openBlock('reasoning', part.id);
    else this.closeBlock();
    if (part.type === 'tool-call') this.callsShown.add(part.toolCallId);
    this.stepIsOpen = part.type !== 'finish-step' && part.type !== 'finish' && part.type !== 'error';
    this.emit(part);
  }

  /** If another part broke the input off, it starts over. */
  showInput({ start, earlier, delta }: InputPiece): void {
    if (!TAKES_INPUT) return;
    const goesOn = this.block?.kind === 'tool-input' && this.block.id === start.id;
    if (!goesOn) this.show(start);
    this.block = { kind: 'tool-input', id: start.id };
    this.emit({ type: 'tool-input-delta', id: start.id, delta: goesOn ? delta : earlier + delta });
  }

  close(): void {
    if (this.stepIsOpen) this.show(stepEnd('other'));
    this.signal?.removeEventListener('abort', this.onAbort);
    this.outcome.resolve();
  }

  fail(error: unknown): void {
    this.closeBlock();
    this.signal?.removeEventListener('abort', this.onAbort);
    this.outcome.reject(error);
  }

  private openBlock(kind: 'text' | 'reasoning', id: string): void {
    if (this.block?.kind === kind && this.block.id === id) return;
    this.closeBlock();
    this.block = { kind, id };
    this.emit({ type: `${kind}-start`, id });
  }

  private closeBlock(): void {
    if (this.block) this.emit({ type: `${this.block.kind}-end`, id: this.block.id });
    this.block = undefined;
  }
}
