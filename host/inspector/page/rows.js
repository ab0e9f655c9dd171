// Rows, which are what the lists show, and the store that keeps their memory bounded.

/** @import {Query} from './search.js' */
/** @import {Turn} from './turns.js' */
/** @import {Kind, Tone} from './types.js' */

const FIELD_MAX = 256 * 1024; // characters; feed.c clips at the same length
const RAW_MAX = 60; // lines behind one row: the first half, and the latest half
const STORE_ROWS_MAX = 300_000; // browsers cap the height of an element
const STORE_CHARACTERS_MAX = 100_000_000;

export class Row {
  text = '';
  input = '';
  output = '';
  note = '';
  /** @type {Tone} */
  tone = '';
  /** When a call began to run, an approval to wait, or a turn; and when that ended. Else 0. */
  from = 0;
  to = 0;
  /** Whether its note tells of something that is still under way. */
  isOpen = false;
  /** The turn that it begins or sums up. @type {?Turn} */
  turn = null;
  /** The row that it stands under, and those that stand under it. @type {?Row} */
  parent = null;
  /** @type {?Row[]} */
  children = null;
  /** Of subagents, one within the other. */
  depth = 0;
  clipped = false;
  dropped = false;
  /** @type {?RowStore} */
  owner = null;
  /** The lines of the journal that it was made from. @type {?Row[]} */
  raw = null;
  rawLeftOut = 0;
  /** Where a line of the journal starts. @type {?number} */
  offset = null;

  // What search.js and row_view.js have worked out. It holds until the text changes.
  /** @type {?Query} */
  searched = null;
  found = false;
  wrappedAt = 0;
  lines = 1;

  /** @param {Kind} kind @param {string} label @param {number} time milliseconds since 1970 */
  constructor(kind, label, time) {
    this.kind = kind;
    this.label = label.slice(0, 200);
    this.time = time;
  }

  /** @param {Partial<Row>} changes */
  mark(changes) {
    return Object.assign(this, changes, { searched: null });
  }

  /** @param {number} now @returns {?number} */
  elapsed(now) {
    return this.from ? (this.to || now) - this.from : null;
  }

  /** @param {?Row} line */
  cite(line) {
    this.raw ??= [];
    if (!line || this.raw.at(-1) === line) return;
    if (this.raw.length === RAW_MAX) this.rawLeftOut += this.raw.splice(RAW_MAX / 2, 1).length;
    this.raw.push(line);
  }
}

/** Holds rows in order, and lets the oldest go when there are too many. */
export class RowStore {
  /** @type {Row[]} */
  rows = [];
  dropped = 0;
  #characters = 0;

  /** @param {Row} row */
  add(row, text = '') {
    row.owner = this;
    this.rows.push(row);
    this.write(row, 'text', text);
    return row;
  }

  /** The rows as they are shown, each with those under it. @returns {Row[]} */
  inOrder() {
    const ordered = /** @type {Row[]} */ ([]);
    const place = (/** @type {Row} */ row) => {
      ordered.push(row);
      row.children?.forEach(place);
    };
    for (const row of this.rows) if (!row.parent || row.parent.dropped) place(row);
    return ordered;
  }

  /** Also shows rows that another store owns. @param {Row[]} rows */
  borrow(rows) {
    for (const row of rows) this.rows.push(row);
    if (this.#isFull(1)) this.#dropOldest();
  }

  /** @param {Row} row @param {'text' | 'input' | 'output'} field @param {string} text */
  write(row, field, text) {
    if (row.dropped) return;
    const kept = text.length > FIELD_MAX ? ownCopy(text.slice(0, FIELD_MAX)) : text;
    this.#characters += kept.length - row[field].length;
    row[field] = kept;
    row.clipped ||= kept.length < text.length;
    row.searched = null;
    row.wrappedAt = 0;
    if (this.#isFull(1)) this.#dropOldest();
  }

  /** @param {Row} row @param {'text' | 'input'} field @param {string} text */
  append(row, field, text) {
    if (row[field].length < FIELD_MAX) this.write(row, field, row[field] + text);
    else row.clipped ||= text !== '';
  }

  /** @param {number} share of the limits */
  #isFull(share, rows = this.rows.length) {
    return rows > STORE_ROWS_MAX * share || this.#characters > STORE_CHARACTERS_MAX * share;
  }

  #dropOldest() {
    let gone = 0;
    while (this.#isFull(0.9, this.rows.length - gone)) {
      const row = this.rows[gone++];
      if (row.owner !== this) continue;
      this.#characters -= row.text.length + row.input.length + row.output.length;
      Object.assign(row, { text: '', input: '', output: '', raw: null, children: row.children && [], clipped: true, dropped: true });
    }
    this.rows.splice(0, gone);
    this.dropped += gone;
  }
}

/** A slice keeps the whole of its string alive; this does not. @param {string} text */
const ownCopy = (text) => structuredClone(text);
