// A batch's attempts as rows, and the choosing and ordering of them.

/**
 * @typedef {object} BatchAttempt
 * @property {string} state one of BATCH_STATES
 * @property {string} [step] of one that runs
 * @property {string} [outcome] of one that is done
 * @property {string} [text] what it is doing, or why it did not pass
 * @property {string} [session]
 * @property {boolean} [shared] it runs in a sandbox beside others
 * @property {number} [ms]
 * @property {number} [tokens]
 * @property {number} [cost]
 */

/**
 * @typedef {object} Batch
 * @property {string} name
 * @property {boolean} active
 * @property {string} [error]
 * @property {number} attempts of each task
 * @property {number} ms_left or 0
 * @property {number} [cost]
 * @property {number} [pass_at] for all of a task's attempts
 * @property {{id: string, title?: string, best: number, attempts: BatchAttempt[]}[]} tasks
 */

/**
 * @typedef {object} BatchPlace
 * @property {string} name ID/NUMBER
 * @property {string} label its name, or where each task has one attempt, its id
 * @property {number} place in the batch's own order
 * @property {string} title
 * @property {boolean} isBest
 */

/** @typedef {BatchAttempt & BatchPlace} BatchRow */

/** Each with its tone, in the order of sorting. */
export const BATCH_STATES = new Map([
  ['failed', 'bad'], ['error', 'warn'], ['passed', 'good'], ['running', 'busy'], ['left', 'warn'], ['waiting', ''],
]);

export const batchIsDone = (/** @type {BatchRow} */ { state }) => ['failed', 'error', 'passed'].includes(state);

/** @param {Batch} batch @returns {BatchRow[]} */
export function batchRows({ tasks, attempts: each }) {
  return tasks.flatMap(({ id, title = '', best, attempts }, index) => attempts.map((attempt, i) => ({
    ...attempt,
    name: `${id}/${i + 1}`,
    label: each > 1 ? `${id}/${i + 1}` : id,
    place: index * each + i,
    title,
    isBest: each > 1 && best === i + 1 && attempt.state === 'passed',
  })));
}

/** A figure that is not known lies in no range. @param {URLSearchParams} view @param {string} name */
function batchRange(view, name, unit = 1) {
  const [from, to] = ['from', 'to'].map((end) => parseFloat(view.get(`${name}-${end}`) ?? '') * unit);
  return (/** @type {number | undefined} */ figure) =>
    (figure === undefined ? isNaN(from) && isNaN(to) : !(figure < from || figure > to));
}

/** The rows that pass each filter but that by state. @param {BatchRow[]} rows @param {URLSearchParams} view */
export function batchFilter(rows, view) {
  const words = (view.get('find') ?? '').toLowerCase().split(/\s+/).filter(Boolean);
  const [fitsCost, fitsTime] = [batchRange(view, 'cost'), batchRange(view, 'time', 1000)];
  const has = (/** @type {BatchRow} */ row, /** @type {string} */ word) =>
    [row.name, row.title, row.state, row.outcome, row.step, row.text].some((text) => text?.toLowerCase().includes(word));
  return rows.filter((row) => fitsCost(row.cost) && fitsTime(row.ms) && words.every((word) => has(row, word)));
}

const BATCH_NAMES = new Intl.Collator('en', { numeric: true });
const BATCH_RANKS = [...BATCH_STATES.keys()];

/** @type {Map<string, (row: BatchRow) => string | number | undefined>} */
const BATCH_ORDERS = new Map(Object.entries({
  task: (/** @type {BatchRow} */ row) => row.name,
  outcome: (/** @type {BatchRow} */ row) => `${BATCH_RANKS.indexOf(row.state)} ${row.outcome ?? ''}`,
  tokens: (/** @type {BatchRow} */ row) => row.tokens,
  cost: (/** @type {BatchRow} */ row) => row.cost,
  time: (/** @type {BatchRow} */ row) => row.ms,
}));

/**
 * Rows whose figure is not known come last, either way.
 * @param {BatchRow[]} rows
 * @param {string} order a column, with a minus before it to descend
 */
export function batchSort(rows, order) {
  const [keyOf, sign] = [BATCH_ORDERS.get(order.replace('-', '')), order.startsWith('-') ? -1 : 1];
  if (!keyOf) return rows;
  return rows.map((row) => ({ row, key: keyOf(row) })).sort(({ key: a }, { key: b }) => {
    if (a === undefined || b === undefined) return Number(a === undefined) - Number(b === undefined);
    return sign * (typeof a === 'number' ? a - Number(b) : BATCH_NAMES.compare(a, String(b)));
  }).map(({ row }) => row);
}
