// All that the page knows of one job, read from its feed.

/** @import {AgentEvent, FeedLine, JournalRecord, Source} from './types.js' */
import { Journal } from './journal.js';
import { Timeline } from './timeline.js';
import { Totals } from './totals.js';

const WORK_SLICE_MS = 20;
const CHANGES_OF_STATE = new Set([
  'turn_start', 'tool_call', 'tool_result', 'approval_request', 'approval_outcome', 'retry',
  'turn_end',
]);

/** Lets the browser paint and take input. Timers would be slowed in a hidden tab. */
function breathe() {
  const { port1, port2 } = new MessageChannel();
  port2.postMessage(null);
  return new Promise((done) => {
    port1.onmessage = () => done(port1.close());
  });
}

export class Run {
  journal = new Journal();
  timeline = new Timeline();
  totals = new Totals();
  events = 0;
  /** Rises whenever a row may have changed. */
  revision = 0;
  /** When its first and its latest record were written, in milliseconds. */
  began = 0;
  latest = 0;
  loading = true;
  ended = false;
  /** Whether something has happened that may change the `why` answer. The reader clears it. */
  stirred = false;
  trouble = '';
  #reading = new AbortController();

  /** @param {string} job @param {Source} source @param {() => void} changed */
  constructor(job, source, changed) {
    this.job = job;
    this.#read(source.feed(job, this.#reading.signal), changed)
      .catch((error) => (this.trouble = error.message))
      .finally(() => {
        this.loading = false;
        changed();
      });
  }

  close() {
    this.#reading.abort();
  }

  /** @param {AsyncIterable<string>} pieces @param {() => void} changed */
  async #read(pieces, changed) {
    let rest = '';
    let rested = performance.now();
    for await (const piece of pieces) {
      if (this.#reading.signal.aborted) return;
      const lines = piece.split('\n');
      lines[0] = rest + lines[0];
      rest = lines.pop() ?? '';
      for (const line of lines) this.#take(JSON.parse(line));
      this.revision++;
      changed();
      if (performance.now() - rested < WORK_SLICE_MS) continue;
      await breathe();
      rested = performance.now();
    }
  }

  /** @param {FeedLine} line */
  #take({ record, event, clipped = false, caught_up: caughtUp, error }) {
    if (record) this.#takeRecord(record);
    if (event) this.#takeEvent(event, clipped);
    if (error) this.trouble = error;
    if (!caughtUp) return;
    this.loading = false;
    this.totals.setRunningTurn(caughtUp.usage);
  }

  /** @param {JournalRecord} record */
  #takeRecord(record) {
    this.began ||= record.time_us / 1000;
    this.latest = record.time_us / 1000 || this.latest;
    const begun = this.journal.take(record);
    // Drivers make no events of these, and they are often the clue.
    if (record.type === 'stderr' || record.type === 'signal') this.timeline.borrow(begun);
    if (record.data?.bridge === 'changes') this.totals.addFiles(record.data.changes);
    if (record.type === 'exited') this.ended = this.stirred = true;
  }

  /** @param {AgentEvent} event @param {boolean} clipped */
  #takeEvent(event, clipped) {
    this.events++;
    const row = this.timeline.take(event);
    row.clipped ||= clipped;
    row.cite(this.journal.latest);
    if (event.type === 'files') this.totals.addFiles(event.files);
    if (event.type === 'turn_end') this.totals.endTurn(event.usage);
    this.stirred ||= !this.loading && CHANGES_OF_STATE.has(event.type);
  }
}
