// One running `gangway agent --json`: the session's host. Ending it leaves the agent as it is.
import type { ChildProcessWithoutNullStreams } from 'node:child_process';
import { createInterface } from 'node:readline';
import type { AgentEvent, Reply, Status } from './events.js';

const STDERR_KEPT = 4000;

export interface Listener {
  take(event: AgentEvent): void;
  fail(error: Error): void;
}

export class Host {
  listener: Listener | undefined;
  /** Why it takes no more commands, once that is so. */
  failure: Error | undefined;
  private readonly waiting = new Map<number | undefined, PromiseWithResolvers<Status>>();
  private readonly closed: Promise<void>;
  private lastRef = 0;

  constructor(private readonly child: ChildProcessWithoutNullStreams) {
    let said = '';
    child.stderr.setEncoding('utf8').on('data', (text: string) => (said = (said + text).slice(-STDERR_KEPT)));
    child.stdin.on('error', () => {}); // its exit tells more than EPIPE
    child.on('error', (error) => this.fail(error));
    createInterface({ input: child.stdout }).on('line', (line) => this.read(line));
    this.closed = new Promise((resolve) => {
      child.on('close', (code, signal) => {
        this.fail(new Error(`gangway agent ended with ${signal ?? `code ${code}`}. ${said}`.trim()));
        resolve();
      });
    });
  }

  private read(line: string): void {
    let message;
    try {
      message = JSON.parse(line) as AgentEvent | Reply;
    } catch {
      return; // It was killed in mid-line, and its exit is about to be reported.
    }
    if (message.type !== 'done' && message.type !== 'error') return this.listener?.take(message);
    const caller = this.waiting.get(message.ref);
    this.waiting.delete(message.ref);
    if (message.type === 'done') caller?.resolve(message);
    else caller?.reject(new Error(message.error));
  }

  private fail(error: Error): void {
    this.failure ??= error;
    for (const caller of this.waiting.values()) caller.reject(this.failure);
    this.waiting.clear();
    this.listener?.fail(this.failure);
  }

  send(type: string, fields: object = {}): Promise<Status> {
    if (this.failure) return Promise.reject(this.failure);
    const ref = ++this.lastRef;
    const caller = Promise.withResolvers<Status>();
    this.child.stdin.write(`${JSON.stringify({ type, ref, ...fields })}\n`);
    this.waiting.set(ref, caller);
    return caller.promise;
  }

  /** Gives up on `work` if the signal fires, even in the middle of an install. */
  async unlessAborted<T>(signal: AbortSignal | undefined, work: () => Promise<T>): Promise<T> {
    const kill = () => {
      this.fail(signal?.reason as Error);
      this.child.kill();
    };
    signal?.throwIfAborted();
    signal?.addEventListener('abort', kill);
    try {
      return await work();
    } finally {
      signal?.removeEventListener('abort', kill);
    }
  }

  /** Commands that were sent before are carried out first. */
  detach(): Promise<void> {
    this.listener = undefined;
    this.child.stdin.end('{"type":"detach"}\n');
    return this.closed;
  }
}
