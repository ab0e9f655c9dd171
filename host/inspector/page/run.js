// All that the page knows of one session or job, read from the feeds of its jobs in turn.

/** @import {Entry} from './entries.js' */
/** @import {AgentEvent, FeedLine, Job, JournalRecord, Source, Why} from './types.js' */
import { Journal } from './journal.js';
import { Row } from './rows.js';
import { Timeline } from './timeline.js';
import { netChanges } from './totals.js';

const WORK_SLICE_MS = 20;
const TURNING_POINTS = new Set(['turn_start', 'approval_request', 'approval_outcome', 'turn_end']);
const CHANGES_OF_STATE = new Set([...TURNING_POINTS, 'tool_call', 'tool_result', 'retry', 'warning']);

/** Lets the browser paint and take input. Timers would be slowed in a hidden tab. */
function breathe() {
  const { port1, port2 } = new MessageChannel();
  port2.postMessage(null);
  return new Promise((done) => {
    port1.onmessage = () => done(port1.close());
  });
}

/** An id may be used again once its job is removed. @param {Job} job */
const identityOf = ({ id, started_us: started }) => `${started} ${id}`;

export class Run {
  journal = new Journal();
  timeline = new Timeline();
  /** @type {Why | undefined} */
  why;
  events = 0;
  lastTurn = 0;
  canSteer = false;
  /** Rises whenever a row may have changed. */
  revision = 0;
  /** When its first and its latest record were written, in milliseconds. */
  began = 0;
  latest = 0;
  /** When a turn or an approval last began or ended. An answer of `why` from before is outdated. */
  turned = 0;
  /** Whether the past is still being read. */
  loading = true;
  /** Whether something has happened that may change the `why` answer. The reader clears it. */
  stirred = false;
  /** Why the latest job could not be read to its end. */
  trouble = '';
  #source;
  #changed;
  #reading = new AbortController();
  #readSoFar = Promise.resolve();
  /** @type {Set<string>} */
  #known = new Set();
  #jobsToRead = 0;
  /** The report of a job that is no agent's. @type {unknown} */
  #files;
  /** @type {?ReturnType<typeof netChanges>} */
  #changes = null;

  /** @param {Entry} entry @param {Source} source @param {() => void} changed */
  constructor(entry, source, changed) {
    this.entry = entry;
    this.#source = source;
    this.#changed = changed;
    this.readOn(entry);
  }

  /** @param {Entry} entry */
  isOf(entry) {
    return entry.jobs.some((job) => this.#known.has(identityOf(job)));
  }

  /** Takes in the jobs that have come since. @param {Entry} entry */
  readOn(entry) {
    this.entry = entry;
    for (const job of entry.jobs.filter((each) => !this.#known.has(identityOf(each)))) {
      this.#known.add(identityOf(job));
      this.#jobsToRead++;
      this.#readSoFar = this.#readSoFar.then(() => this.#readJob(job));
    }
  }

  close() {
    this.#reading.abort();
  }

  get isClosed() {
    return this.#reading.signal.aborted;
  }

  /** What the turns that are in effect have changed. */
  get changes() {
    return (this.#changes ??= netChanges(
      [this.#files, ...[...this.timeline.turns.all.values()].map(({ files, undone }) => !undone && files)]));
  }

  /** @param {Job} job */
  async #readJob(job) {
    if (this.isClosed) return;
    this.timeline.endJob(this.latest);
    if (this.trouble) this.timeline.add(new Row('notice', 'Gap', this.latest), this.trouble).tone = 'warn';
    this.trouble = '';
    try {
      await this.#read(this.#source.feed(job.id, this.#reading.signal));
    } catch (error) {
      if (!this.isClosed) this.trouble = /** @type {Error} */ (error).message;
    }
    this.#jobsToRead--;
    this.loading &&= this.#jobsToRead > 0 && !this.isClosed;
    this.#changed();
  }

  /** @param {AsyncIterable<string>} pieces */
  async #read(pieces) {
    let rest = '';
    let rested = performance.now();
    for await (const piece of pieces) {
      if (this.isClosed) return;
      const lines = piece.split('\n');
      lines[0] = rest + lines[0];
      rest = lines.pop() ?? '';
      for (const line of lines) this.#take(JSON.parse(line));
      this.revision++;
      this.#changed();
      if (performance.now() - rested < WORK_SLICE_MS) continue;
      await breathe();
      rested = performance.now();
    }
  }

  /** @param {FeedLine} line */
  #take(line) {
    const { record, event, clipped = false, caught_up: caughtUp, error } = line;
    if (record) this.#takeRecord(record);
    if (event) this.#takeEvent(event, clipped);
    if (error) this.trouble = error;
    if (!caughtUp) return;
    this.loading &&= this.#jobsToRead > 1;
    this.lastTurn = caughtUp.turn;
    this.canSteer = Boolean(line.can_steer);
    this.timeline.catchUp(line);
  }

  /** @param {JournalRecord} record */
  #takeRecord(record) {
    this.began ||= record.time_us / 1000;
    this.latest = record.time_us / 1000 || this.latest;
    const begun = this.journal.take(record);
    // Drivers make no events of these, and they are often the clue.
    if (record.type === 'stderr' || record.type === 'signal') this.timeline.borrow(begun);
    if (record.data?.bridge === 'changes') [this.#files, this.#changes] = [record.data.changes, null];
    this.stirred ||= !this.loading && record.type === 'exited';
  }

  /** @param {AgentEvent} event @param {boolean} clipped */
  #takeEvent(event, clipped) {
    this.events++;
    const row = this.timeline.take(event);
    row.clipped ||= clipped;
    row.cite(this.journal.latest);
    if (event.type === 'files' || event.type === 'warning') this.#changes = null;
    if (TURNING_POINTS.has(event.type)) this.turned = event.time_us / 1000;
    if (event.type === 'exit') this.timeline.endJob(row.time);
    this.stirred ||= !this.loading && CHANGES_OF_STATE.has(event.type);
  }
}
