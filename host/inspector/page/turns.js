// A session's turns: where the time of each went, and which of them an undo has taken back.

/** @import {Row} from './rows.js' */
/** @import {Usage} from './types.js' */

/** @typedef {{model: number, tools: number, approval: number}} Spent in milliseconds */

/** How long at least one of the rows was under way. @param {Row[]} rows @param {number} end */
function covered(rows, end) {
  let [sum, reached] = [0, 0];
  const begun = rows.filter(({ from }) => from).sort((a, b) => a.from - b.from);
  for (const { from, to } of begun) {
    const until = Math.min(to || end, end);
    sum += Math.max(0, until - Math.max(from, reached));
    reached = Math.max(reached, until);
  }
  return sum;
}

export class Turn {
  /** Milliseconds since 1970. Its start is 0 if the journal no longer has it. */
  from = 0;
  to = 0;
  outcome = '';
  /** @type {Usage | undefined} */
  usage;
  /** The report of what it changed. @type {unknown} */
  files;
  usedTools = false;
  undone = false;
  /** Its calls and approvals, while it runs. @type {Row[]} */
  #waits = [];
  /** @type {?Spent} */
  #spent = null;

  /** @param {number} number @param {number} after the last turn that was in effect when it began */
  constructor(number, after) {
    this.number = number;
    this.after = after;
  }

  /** @param {Row} row */
  waitFor(row) {
    this.usedTools = true;
    if (!this.to) this.#waits.push(row);
  }

  /**
   * Each moment counts once, and in the order in which `why` looks: approval, tools, model. A call
   * that started a subagent counts by what that does.
   * @param {number} now
   * @returns {Spent}
   */
  spent(now) {
    if (this.#spent) return this.#spent;
    const approval = covered(this.#waits.filter(({ kind }) => kind === 'approval'), now);
    const either = covered(this.#waits.filter(({ children }) => !children), now);
    return { model: Math.max(0, now - this.from - either), tools: either - approval, approval };
  }

  /** @param {number} time @param {string} outcome */
  end(time, outcome) {
    this.#spent = this.spent(time);
    this.#waits = [];
    Object.assign(this, { to: time, outcome });
  }
}

export class Turns {
  /** By number, oldest first. @type {Map<number, Turn>} */
  all = new Map();
  /** @type {?Turn} */
  latest = null;
  /** The number of the last that is in effect. */
  inEffect = 0;

  get running() {
    return this.latest?.to ? null : this.latest;
  }

  /** Finds it, or begins it. @param {number} number */
  at(number) {
    const known = this.all.get(number);
    if (known) return known;
    this.latest = new Turn(number, this.all.size || this.inEffect ? this.inEffect : number - 1);
    this.all.set(number, this.latest);
    this.inEffect = number;
    return this.latest;
  }

  /** An undo may also go to the end of a turn that was undone. @param {number} number */
  rewindTo(number) {
    this.inEffect = number;
    for (const turn of this.all.values()) turn.undone = true;
    for (let turn = this.all.get(number); turn?.undone; turn = this.all.get(turn.after)) turn.undone = false;
  }
}
