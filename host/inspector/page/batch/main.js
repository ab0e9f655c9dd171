// Ties a batch's page together: whether the table, some diffs or a run is shown, and when to ask.

/** @import {Batch, BatchRow} from './attempts.js' */
/** @import {BatchSource} from './source.js' */
import { byId, el, setText } from '../dom.js';
import { ADDRESSED_RUN } from '../source.js';
import { toggleTheme } from '../theme.js';
import { batchIsDone, batchRows } from './attempts.js';
import { batchCompare } from './compare.js';
import { batchOpenSource, batchSaved, batchSavedRun } from './source.js';
import { BatchTable } from './table.js';
import { batchAddress, batchPicks, batchView } from './view.js';

const BATCH_ASK_MS = 1000;
const BATCH_REST_FACTOR = 4; // after slow work, rest this many times as long

class BatchPage {
  #source;
  #table;
  /** @type {Batch | undefined} */
  #batch;
  /** @type {BatchRow[]} */
  #rows = [];
  #trouble = '';
  #compared = '';

  /** @param {BatchSource} source */
  constructor(source) {
    this.#source = source;
    this.#table = new BatchTable(source, () => this.#draw());
    addEventListener('popstate', () => this.#draw());
    byId('batch-compare').onclick = () => this.#goTo('diffs');
    byId('batch-leave').onclick = () => this.#goTo('');
    this.#follow();
  }

  /** @param {string} show */
  #goTo(show) {
    history.pushState(null, '', batchAddress({ show }));
    this.#draw();
  }

  /** Also one that has finished, since it may be started again. */
  async #follow() {
    const began = performance.now();
    if (!document.hidden || !this.#batch) await this.#ask();
    const rest = Math.max(BATCH_ASK_MS, BATCH_REST_FACTOR * (performance.now() - began));
    if (!this.#source.isSaved) setTimeout(() => this.#follow(), Math.min(rest, 10 * BATCH_ASK_MS));
  }

  async #ask() {
    try {
      this.#batch = await this.#source.table();
      this.#rows = batchRows(this.#batch);
      this.#trouble = '';
    } catch (error) {
      this.#trouble = /** @type {Error} */ (error).message;
    }
    this.#draw();
  }

  /** @returns {[string, string]} in words, and as a tone */
  #mode() {
    if (this.#trouble) return ['not connected', 'bad'];
    if (this.#batch?.active) return this.#source.isSaved ? ['saved while it ran', 'warn'] : ['running', 'busy'];
    return this.#rows.every(batchIsDone) ? ['finished', ''] : ['stopped', 'warn'];
  }

  /** @param {BatchRow[]} rows */
  async #drawDiffs(rows) {
    const compared = JSON.stringify(rows.map((row) => (batchIsDone(row) ? row : row.name)));
    if (compared === this.#compared) return;
    this.#compared = compared;
    const show = (/** @type {HTMLElement[]} */ ...parts) =>
      compared === this.#compared && byId('batch-pairs').replaceChildren(...parts);
    show(el('p', 'empty', 'Reading the diffs…'));
    show(...await batchCompare(rows, this.#source).catch((error) => [el('p', 'bad', error.message)]));
  }

  #draw() {
    const [batch, [mode, tone]] = [this.#batch, this.#mode()];
    setText(byId('trouble'), this.#trouble || batch?.error || '');
    setText(byId('mode'), mode);
    byId('mode').className = tone;
    if (!batch) return;
    setText(byId('source'), batch.name);
    document.title = `${batch.name} · ${mode} · Gangway`;

    const picked = batchPicks().flatMap((name) => this.#rows.find((row) => row.name === name) ?? []);
    const compares = batchView().has('show') && picked.length > 0;
    byId('batch-overview').hidden = compares;
    byId('batch-diffs').hidden = !compares;
    if (compares) {
      this.#drawDiffs(picked);
    } else {
      this.#compared = '';
      this.#table.draw(batch, this.#rows, picked);
    }
  }
}

/** Readies the page for the run that is addressed. False if a report does not hold it. */
function batchEnterRun() {
  const saved = batchSaved();
  const row = saved && batchRows(saved).find(({ name }) => name === ADDRESSED_RUN);
  const blocks = row && batchSavedRun(row);
  if (saved && !blocks) return false;
  if (blocks) document.body.append(blocks);
  byId('source').before(Object.assign(el('a', 'batch-back', '← Batch'), { href: batchAddress({ run: '' }) }));
  return true;
}

/** Takes over the page if it is about a batch as a whole, and tells whether it has. */
export function showBatch() {
  const markup = /** @type {?HTMLTemplateElement} */ (document.getElementById('batch-page'));
  if (!markup || (ADDRESSED_RUN && batchEnterRun())) return false;
  for (const part of document.querySelectorAll('body > :not(script, template)')) part.remove();
  document.body.className = 'batch';
  document.body.prepend(markup.content);
  byId('toggle-theme').onclick = toggleTheme;
  batchOpenSource().then((source) => new BatchPage(source), (error) => setText(byId('trouble'), error.message));
  return true;
}
