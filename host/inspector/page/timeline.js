// An agent's events as rows: the pieces of a message become one row, and so do a call and its
// result. The events come from the library's drivers; no agent's protocol is known here.

/** @import {AgentEvent, FeedLine, Kind, Tone} from './types.js' */
import { asText, dollars, duration, fields, plural, tokens } from './format.js';
import { Row, RowStore } from './rows.js';
import { CHANGE_SIGNS, listChanges } from './totals.js';
import { Turns } from './turns.js';

const OPEN_MAX = 4096; // calls, and approvals, that wait for their other half
const NESTING_MAX = 4;

/** @type {Record<string, Tone>} */
const OUTCOME_TONES = { completed: 'good', allowed: 'good', denied: 'warn', interrupted: 'warn', withdrawn: '' };

const timeOf = (/** @type {AgentEvent} */ event) => event.time_us / 1000;

/** @param {Row} row @param {number} to @param {Tone} tone */
const settle = (row, to, tone, note = '') => row.mark({ to, tone, note, isOpen: false });

/** @param {Row} call @param {number} from 0 if it waits @param {string} waiting what it then reads */
function setRunning(call, from, waiting = 'queued') {
  return call.mark({ from, to: 0, isOpen: true, tone: from ? 'busy' : '', note: from ? 'running' : waiting });
}

/** @param {Row} row @param {Row} parent */
function placeUnder(row, parent) {
  row.parent = parent;
  (parent.children ??= []).push(row);
}

/** @param {Map<string, Row>} open @param {string} id @param {Row} row */
function keepOpen(open, id, row) {
  open.delete(id);
  if (open.size === OPEN_MAX) open.delete(open.keys().next().value ?? '');
  open.set(id, row);
  return row;
}

export class Timeline extends RowStore {
  /** Those that wait for an answer, by id. @type {Map<string, Row>} */
  approvals = new Map();
  turns = new Turns();
  /** Those that have no result yet. @type {Map<string, Row>} */
  #calls = new Map();
  /** The latest that have one: a subagent may work on after its call. @type {Map<string, Row>} */
  #endedCalls = new Map();
  /** The row of each of the latest turns' ends, by number. @type {Map<string, Row>} */
  #turnEnds = new Map();
  /** @type {?{key: string, row: Row}} */
  #message = null;

  get isUnderWay() {
    return Boolean(this.turns.running) || this.approvals.size + this.#calls.size > 0;
  }

  /** Only the library knows which of a message's calls have begun. @param {FeedLine} line */
  catchUp({ caught_up: status, calls = [] }) {
    for (const { id, started_us: started } of calls) {
      const call = this.#calls.get(id);
      if (call && (started || call.from)) setRunning(call, started / 1000);
    }
    if (status?.usage) this.turns.at(status.turn).usage = status.usage;
  }

  /** Nothing of a job goes on in the next, even if its journal breaks off. @param {number} time */
  endJob(time) {
    this.#abandonCalls(time);
    for (const approval of this.approvals.values()) settle(approval, time, '', 'no answer');
    this.approvals.clear();
    this.#calls.clear();
    this.turns.running?.end(time, 'cut off');
  }

  /** @param {number} time */
  #abandonCalls(time) {
    for (const call of this.#calls.values()) if (call.isOpen) settle(call, time, '', 'no result');
  }

  /** @param {AgentEvent} event @returns {Row} the row that it began or changed */
  take(event) {
    switch (event.type) {
      case 'turn_start':
        return this.#beginTurn(event);
      case 'steer':
        return this.#begin(event, 'prompt', 'Steer', promptText(event));
      case 'text':
        return this.#continueMessage(event, 'text', event.parent_id === undefined ? 'Agent' : 'Subagent');
      case 'reasoning':
        return this.#continueMessage(event, 'reasoning', 'Reasoning');
      case 'tool_input':
      case 'tool_call':
      case 'tool_request':
        return this.#describeCall(event);
      case 'tool_result':
        return this.#endCall(event);
      case 'approval_request':
        return this.#ask(event);
      case 'approval_outcome':
        return this.#answer(event);
      case 'files':
        return this.#listFiles(event);
      case 'turn_end':
        return this.#endTurn(event);
      default:
        return this.#notice(event);
    }
  }

  /** @param {AgentEvent} event @param {Kind} kind @param {string} label */
  #begin(event, kind, label, text = event.text ?? '') {
    const row = this.add(new Row(kind, label, timeOf(event)), text);
    const id = event.parent_id;
    const caller = id === undefined ? this.#calls.get(event.call_id ?? '')?.parent : this.#calls.get(id) ?? this.#endedCalls.get(id);
    const parent = caller?.depth === NESTING_MAX ? caller.parent : caller;
    row.depth = parent ? parent.depth + 1 : Number(id !== undefined);
    if (parent && !parent.dropped) placeUnder(row, parent);
    if (kind === 'tool' || kind === 'approval') this.turns.running?.waitFor(row);
    if (parent && id !== undefined && this.#endedCalls.has(id)) keepOpen(this.#endedCalls, id, parent);
    return row;
  }

  /** @param {AgentEvent} event */
  #beginTurn(event) {
    const turn = Object.assign(this.turns.at(event.turn), { from: timeOf(event) });
    return this.#begin(event, 'prompt', `Prompt ${event.turn}`, promptText(event)).mark({ turn });
  }

  /** @param {AgentEvent} event @param {Kind} kind @param {string} label */
  #continueMessage(event, kind, label) {
    const key = `${kind} ${event.parent_id} ${event.id}`;
    if (this.#message?.key !== key || this.#message.row.dropped) {
      this.#message = { key, row: this.#begin(event, kind, label, '') };
    }
    this.append(this.#message.row, 'text', event.text ?? '');
    return this.#message.row;
  }

  /** @param {AgentEvent} event */
  #callOf(event) {
    const id = event.call_id ?? event.id ?? '';
    this.#message = null;
    return this.#calls.get(id) ??
      keepOpen(this.#calls, id, this.#begin(event, 'tool', event.name ?? 'Tool', ''));
  }

  /** @param {AgentEvent} event */
  #describeCall(event) {
    const row = this.#callOf(event);
    if (event.type === 'tool_input') {
      this.append(row, 'input', event.text ?? '');
      return row.mark({ isOpen: true });
    }
    setRunning(row, timeOf(event));
    this.write(row, 'text', event.summary ?? row.text);
    this.write(row, 'input', fields(event.input));
    return row;
  }

  /** @param {AgentEvent} event */
  #endCall(event) {
    const row = this.#callOf(event);
    this.#calls.delete(event.call_id ?? '');
    keepOpen(this.#endedCalls, event.call_id ?? '', row);
    this.write(row, 'output', event.text ?? '');
    row.from = (event.started_us ?? 0) / 1000;
    if (!event.failed) return settle(row, timeOf(event), 'good');
    if (!row.from) return settle(row, timeOf(event), 'warn', row.note === 'denied' ? row.note : 'not run');
    if (!event.outcome) return settle(row, timeOf(event), 'bad', 'failed');
    return settle(row, timeOf(event), 'warn', event.outcome === 'abandoned' ? 'no result' : event.outcome);
  }

  /** A call's clock starts once it is allowed. @param {AgentEvent} event */
  #ask(event) {
    const call = this.#calls.get(event.call_id ?? '');
    if (call) setRunning(call, 0, 'awaits approval');
    const text = [event.name, event.summary].filter(Boolean).join(': ');
    const row = this.#begin(event, 'approval', 'Approval', text);
    this.write(row, 'input', fields(event.input));
    row.mark({ from: timeOf(event), isOpen: true, tone: 'warn', note: 'waiting' });
    return keepOpen(this.approvals, event.id ?? '', row);
  }

  /** @param {AgentEvent} event */
  #answer(event) {
    const { id = '', outcome = '' } = event;
    const row = this.approvals.get(id) ?? this.#begin(event, 'approval', 'Approval', event.name);
    this.approvals.delete(id);
    const call = this.#calls.get(event.call_id ?? '');
    if (call && outcome === 'allowed') setRunning(call, timeOf(event));
    else if (call) settle(call, timeOf(event), 'warn', outcome === 'denied' ? outcome : 'not run');
    return settle(row, timeOf(event), OUTCOME_TONES[outcome] ?? 'bad', outcome);
  }

  /** The report may come after the next turn has begun. @param {AgentEvent} event */
  #listFiles(event) {
    const changes = listChanges(event.files).map(({ change, path }) => `${CHANGE_SIGNS.get(change)} ${path}`);
    const summary = changes.slice(0, 20).join('   ') || 'none changed';
    const row = this.#begin(event, 'files', 'Files', summary);
    this.write(row, 'output', changes.join('\n'));
    const end = this.#turnEnds.get(String(event.turn));
    if (end && !end.dropped) placeUnder(row, end);
    row.turn = this.turns.all.get(event.turn) ?? null;
    if (row.turn) row.turn.files = event.files;
    return row;
  }

  /** @param {AgentEvent} event */
  #endTurn(event) {
    const { outcome = '', usage } = event;
    const facts = [
      event.error,
      usage && plural(tokens(usage), 'token'),
      usage?.cost_usd !== undefined && dollars(usage.cost_usd),
    ];
    const row = this.#begin(event, 'turn', `Turn ${event.turn}`, facts.filter(Boolean).join(' · '));
    this.write(row, 'output', asText(event.output ?? event.text));
    this.#message = null;
    // A subagent in the background may still give its result, so the calls stay known.
    this.#abandonCalls(timeOf(event));
    const turn = Object.assign(this.turns.at(event.turn), { usage });
    turn.end(timeOf(event), outcome);
    keepOpen(this.#turnEnds, String(event.turn), row.mark({ turn, from: turn.from }));
    return settle(row, turn.to, OUTCOME_TONES[outcome] ?? 'bad', outcome.replace('_', ' '));
  }

  /** @param {AgentEvent} event */
  #rewind(event) {
    this.turns.rewindTo(Number(event.data.turn) || 0);
    return this.#begin(event, 'notice', event.name === 'fork' ? 'Fork' : 'Undo');
  }

  /** @param {AgentEvent} event */
  #notice(event) {
    if (event.type === 'warning' && event.kind === 'history' && event.data) return this.#rewind(event);
    const label = event.type[0].toUpperCase() + event.type.slice(1);
    const row = this.#begin(event, 'notice', label, noticeText(event));
    if (event.type !== 'raw') this.write(row, 'output', fields(event.data));
    if (['retry', 'stall', 'gap', 'warning'].includes(event.type)) row.tone = 'warn';
    if (event.type === 'exit' && event.data?.status && !event.data.stopped) row.tone = 'bad';
    return row;
  }
}

/** @param {AgentEvent} event */
function promptText({ text = '(unprompted)', images = [] }) {
  return [text, ...images.map((image) => `[${image.media_type}]`)].join(' ');
}

/** @param {AgentEvent} event */
function noticeText(event) {
  switch (event.type) {
    case 'ready':
      return `${event.name} has started`;
    case 'retry':
      return [
        event.status && `HTTP ${event.status}`,
        event.text,
        event.attempt && `attempt ${event.attempt}`,
        event.delay_ms && `next in ${duration(event.delay_ms)}`,
      ].filter(Boolean).join(' · ');
    case 'exit':
      return event.data?.stopped ? 'The CLI was stopped.' : `The CLI has ended: ${event.text}`;
    case 'plan':
      return (event.plan?.steps ?? []).map(({ id, text, status }) => [text ?? `step ${id}`, status].filter(Boolean).join(': ')).join(' · ');
    case 'compaction':
      return 'The history was summarized.';
    case 'gap':
      return 'Part of the journal is no longer kept.';
    default:
      return event.text ?? asText(event.data);
  }
}
