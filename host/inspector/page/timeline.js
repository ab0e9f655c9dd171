// An agent's events as rows: the pieces of a message become one row, and so do a call and its
// result. The events come from the library's drivers; no agent's protocol is known here.

/** @import {AgentEvent, Kind, Tone} from './types.js' */
import { asText, dollars, duration, fields, plural, tokens } from './format.js';
import { listChanges } from './totals.js';
import { Row, RowStore } from './rows.js';

const OPEN_MAX = 4096; // calls, and approvals, that wait for their other half

/** @type {Record<string, Tone>} */
const OUTCOME_TONES = { completed: 'good', allowed: 'good', interrupted: 'warn', withdrawn: '' };

const timeOf = (/** @type {AgentEvent} */ event) => event.time_us / 1000;

/** @param {Row} row @param {AgentEvent} event @param {Tone} tone */
function settle(row, event, tone, note = '') {
  row.elapsed = row.openSince === null ? null : timeOf(event) - row.openSince;
  return Object.assign(row, { openSince: null, searched: null, tone, note });
}

/** @param {Map<string, Row>} open @param {string} id @param {Row} row */
function keepOpen(open, id, row) {
  if (open.size === OPEN_MAX) open.delete(open.keys().next().value ?? '');
  open.set(id, row);
  return row;
}

export class Timeline extends RowStore {
  /** Those that wait for an answer, by id. @type {Map<string, Row>} */
  approvals = new Map();
  /** @type {Map<string, Row>} */
  #calls = new Map();
  /** @type {?{key: string, row: Row}} */
  #message = null;
  /** @type {?number} */
  #turnBegan = null;

  /** @param {AgentEvent} event @returns {Row} the row that it began or changed */
  take(event) {
    switch (event.type) {
      case 'turn_start':
        this.#turnBegan = timeOf(event);
        return this.#begin(event, 'prompt', `Prompt ${event.turn}`, promptText(event));
      case 'steer':
        return this.#begin(event, 'prompt', 'Steer', promptText(event));
      case 'text':
        return this.#continueMessage(event, 'text', 'Agent');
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
    row.nested = event.parent_id !== undefined;
    return row;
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
    row.tone = 'busy';
    if (event.type === 'tool_input') {
      this.append(row, 'input', event.text ?? '');
      return row;
    }
    row.openSince = timeOf(event);
    this.write(row, 'text', event.summary ?? row.text);
    this.write(row, 'input', fields(event.input));
    return row;
  }

  /** @param {AgentEvent} event */
  #endCall(event) {
    const row = this.#callOf(event);
    this.#calls.delete(event.call_id ?? '');
    this.write(row, 'output', event.text ?? '');
    return event.failed ? settle(row, event, 'bad', 'failed') : settle(row, event, 'good');
  }

  /** A call's clock stands while it waits for approval. @param {AgentEvent} event */
  #ask(event) {
    const call = this.#calls.get(event.call_id ?? '');
    if (call) Object.assign(call, { openSince: null, tone: '' });
    const text = [event.name, event.summary].filter(Boolean).join(': ');
    const row = this.#begin(event, 'approval', 'Approval', text);
    this.write(row, 'input', fields(event.input));
    Object.assign(row, { openSince: timeOf(event), tone: 'warn', note: 'waiting' });
    return keepOpen(this.approvals, event.id ?? '', row);
  }

  /** @param {AgentEvent} event */
  #answer(event) {
    const { id = '', outcome = '' } = event;
    const row = this.approvals.get(id) ?? this.#begin(event, 'approval', 'Approval', event.name);
    this.approvals.delete(id);
    const call = this.#calls.get(event.call_id ?? '');
    if (call) Object.assign(call, { openSince: timeOf(event), tone: 'busy' });
    return settle(row, event, OUTCOME_TONES[outcome] ?? 'bad', outcome);
  }

  /** @param {AgentEvent} event */
  #listFiles(event) {
    const changes = listChanges(event.files).map(({ sign, path }) => `${sign} ${path}`);
    const summary = changes.slice(0, 20).join('   ') || 'none changed';
    const row = this.#begin(event, 'files', 'Files', summary);
    this.write(row, 'output', changes.join('\n'));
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
    row.openSince = this.#turnBegan;
    this.#turnBegan = this.#message = null;
    // A subagent in the background may still give its result, so the calls stay known.
    for (const call of this.#calls.values()) {
      Object.assign(call, { tone: '', note: 'no result', searched: null });
    }
    return settle(row, event, OUTCOME_TONES[outcome] ?? 'bad', outcome.replace('_', ' '));
  }

  /** @param {AgentEvent} event */
  #notice(event) {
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
    case 'compaction':
      return 'The history was summarized.';
    case 'gap':
      return 'Part of the journal is no longer kept.';
    default:
      return event.text ?? asText(event.data);
  }
}
