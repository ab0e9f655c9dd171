// The table of a batch's attempts, a page at a time, with its figures and its filters.

/** @import {Batch, BatchRow} from './attempts.js' */
/** @import {BatchSource} from './source.js' */
import { byId, el, setChildren, setText } from '../dom.js';
import { count, dollars, duration, plural } from '../format.js';
import { BATCH_STATES, batchFilter, batchIsDone, batchSort } from './attempts.js';
import { batchCost, batchName, batchOutcome, batchTime } from './cells.js';
import { batchAddress, batchPicks, batchView } from './view.js';

const BATCH_PAGE_ROWS = 100;

const batchButton = (/** @type {string} */ id) => /** @type {HTMLButtonElement} */ (byId(id));
const batchPercent = (/** @type {number} */ share) => `${Number((100 * share).toFixed(1))}%`;

/** @param {BatchRow[]} rows @param {string} state */
const batchCount = (rows, state) => rows.reduce((sum, row) => sum + Number(row.state === state), 0);

/** @param {Batch} batch @param {BatchRow[]} rows */
function batchFigures(batch, rows) {
  const [passed, failed] = [batchCount(rows, 'passed'), batchCount(rows, 'failed')];
  const figures = [
    [count(batch.tasks.length), batch.tasks.length === 1 ? 'task' : 'tasks'],
    [`${count(rows.filter(batchIsDone).length)} of ${count(rows.length)}`, 'attempts done'],
    [passed + failed > 0 && batchPercent(passed / (passed + failed)), batchCount(rows, 'error') ? 'pass rate, errors aside' : 'pass rate'],
    [batch.attempts > 1 && batch.pass_at !== undefined && batchPercent(batch.pass_at), `pass@${batch.attempts}`],
    [batch.cost !== undefined && dollars(batch.cost), 'cost'],
    [batch.active && batch.ms_left > 0 && duration(batch.ms_left), 'left, by estimate'],
  ];
  return figures.filter(([figure]) => figure).map(([figure, name]) => el('p', '', el('strong', '', figure), name));
}

export class BatchTable {
  #source;
  #redraw;
  #page = 1;
  /** Rows keep their elements, so that news takes away no focus and no click. @type {Map<string, HTMLElement>} */
  #elements = new Map();
  #inputs = [...byId('batch-filters').querySelectorAll('input')];
  #headings = [...byId('batch-table').querySelectorAll('button')];
  #states = ['', ...BATCH_STATES.keys()].map((value) => Object.assign(el('button', ''), { value }));

  /** @param {BatchSource} source @param {() => void} redraw */
  constructor(source, redraw) {
    this.#source = source;
    this.#redraw = redraw;
    byId('batch-states').append(...this.#states);
    for (const button of this.#states) button.onclick = () => this.#turnTo(1, { state: button.value });
    for (const button of this.#headings) button.onclick = () => this.#sortBy(button.value);
    for (const input of this.#inputs) {
      input.value = batchView().get(input.name) ?? '';
      input.oninput = () => this.#turnTo(1, { [input.name]: input.value });
    }
    byId('batch-previous').onclick = () => this.#turnTo(this.#page - 1);
    byId('batch-next').onclick = () => this.#turnTo(this.#page + 1);
  }

  /** @param {Record<string, string>} changes */
  #choose(changes) {
    history.replaceState(null, '', batchAddress(changes));
    this.#redraw();
  }

  /** @param {number} page @param {Record<string, string>} [changes] */
  #turnTo(page, changes) {
    byId('batch-scroller').scrollTop = 0;
    this.#choose({ ...changes, page: page > 1 ? String(page) : '' });
  }

  /** Figures descend first, and a third click gives the batch's own order. @param {string} column */
  #sortBy(column) {
    const orders = ['task', 'outcome'].includes(column) ? [column, `-${column}`, ''] : [`-${column}`, column, ''];
    this.#turnTo(1, { sort: orders[orders.indexOf(batchView().get('sort') || 'none') + 1] });
  }

  /** A third takes the place of the first. @param {string} name */
  #toggle(name) {
    const picks = batchPicks();
    const fresh = picks.includes(name) ? picks.filter((other) => other !== name) : [...picks, name];
    this.#choose({ pick: fresh.slice(-2).join(' ') });
  }

  /** @param {BatchRow} row */
  #newRow({ name, label }) {
    const box = Object.assign(el('input', ''), { type: 'checkbox', ariaLabel: `Pick ${label}` });
    box.onchange = () => this.#toggle(name);
    const cells = ['task', 'outcome', 'about', 'tokens', 'cost', 'time'].map((column) => el('td', `batch-${column}`));
    return el('tr', '', el('td', 'batch-pick', el('label', '', box)), ...cells);
  }

  /** @param {BatchRow} row @param {string[]} picks */
  #drawRow(row, picks) {
    const element = this.#elements.get(row.name) ?? this.#newRow(row);
    const [, task, outcome, about, tokens, cost, time] = element.querySelectorAll('td');
    const checked = picks.includes(row.name);
    Object.assign(element.querySelector('input') ?? {}, { checked, disabled: !checked && !batchIsDone(row) });
    setChildren(task, [batchName(row, this.#source)]);
    setChildren(outcome, [batchOutcome(row)]);
    setChildren(about, [el('p', '', row.title), el('p', batchIsDone(row) ? 'dim batch-reason' : 'dim', row.text)]);
    setText(tokens, row.tokens ? count(row.tokens) : '');
    setText(cost, batchCost(row));
    setText(time, batchTime(row));
    return element;
  }

  /** @param {BatchRow[]} rows of every page @param {number} total */
  #drawPage(rows, total) {
    const pages = Math.max(1, Math.ceil(rows.length / BATCH_PAGE_ROWS));
    this.#page = Math.min(pages, Math.max(1, parseInt(batchView().get('page') ?? '') || 1));
    const [first, picks, body] = [(this.#page - 1) * BATCH_PAGE_ROWS, batchPicks(), byId('batch-rows')];
    const shown = rows.slice(first, first + BATCH_PAGE_ROWS);
    this.#elements = new Map(shown.map((row) => [row.name, this.#drawRow(row, picks)]));
    const elements = [...this.#elements.values()];
    for (const old of [...body.children]) if (!elements.some((element) => element === old)) old.remove();
    elements.forEach((element, i) => body.children[i] !== element && body.insertBefore(element, body.children[i] ?? null));

    const range = pages > 1 ? `${count(first + 1)}–${count(first + shown.length)} of ` : '';
    setText(byId('batch-tally'), range + plural(rows.length, 'attempt') + (rows.length < total ? ` (of ${count(total)})` : ''));
    byId('batch-none').hidden = rows.length > 0;
    Object.assign(batchButton('batch-previous'), { hidden: pages === 1, disabled: this.#page === 1 });
    Object.assign(batchButton('batch-next'), { hidden: pages === 1, disabled: this.#page === pages });
  }

  /** @param {BatchRow[]} rows @param {BatchRow[]} found @param {string} chosen */
  #drawStates(rows, found, chosen) {
    for (const button of this.#states) {
      const { value } = button;
      const name = value ? value[0].toUpperCase() + value.slice(1) : 'All';
      setText(button, `${name} ${count(value ? batchCount(found, value) : found.length)}`);
      button.ariaPressed = String(value === chosen);
      button.hidden = Boolean(value) && value !== chosen && !batchCount(rows, value);
    }
  }

  /** @param {Batch} batch @param {BatchRow[]} rows @param {BatchRow[]} picked */
  draw(batch, rows, picked) {
    const view = batchView();
    const [state, order] = [view.get('state') ?? '', view.get('sort') ?? ''];
    const found = batchFilter(rows, view);
    setChildren(byId('batch-figures'), batchFigures(batch, rows));
    const lacking = rows.filter((row) => batchIsDone(row) && !this.#source.hasRun(row)).length;
    setText(byId('batch-lack'), lacking
      ? `This report lacks the runs of ${plural(lacking, 'attempt')}, for want of room or of a recording.` : '');
    this.#drawStates(rows, found, state);
    for (const { value, parentElement: heading } of this.#headings) {
      if (heading) heading.ariaSort = order === value ? 'ascending' : order === `-${value}` ? 'descending' : null;
    }
    this.#drawPage(batchSort(found.filter((row) => !state || row.state === state), order), rows.length);
    batchButton('batch-compare').disabled = !picked.length;
    setText(byId('batch-compare'), picked.length === 1 ? 'Show diff' : 'Compare diffs');
    setText(byId('batch-picked'), picked.map(({ label }) => label).join(' and ') || 'Pick one attempt, or two');
  }
}
