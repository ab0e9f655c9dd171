// The pane that shows all of the selected row, and the raw stdio behind it.

/** @import {Row} from './rows.js' */
import { Ingredients, byId, el } from './dom.js';
import { count, duration, plural, uncoloured } from './format.js';
import { marked } from './search.js';

const RAW_LINE_MAX = 16 * 1024;

/** @type {Record<string, string>} */
const OUTPUT_TITLES = { tool: 'Result', turn: 'Answer', files: 'Files' };

/** @param {string} title @param {string} text @param {?RegExp} pattern */
function section(title, text, pattern) {
  return text && el('section', '', el('h3', '', title), el('pre', '', ...marked(text, pattern)));
}

/** @param {Row} line @param {?RegExp} pattern */
function rawLine(line, pattern) {
  const json = line.kind === 'notice' && line.output;
  const text = line.dropped ? '(no longer held by this page)' : json || line.text;
  const cut = text.length > RAW_LINE_MAX ? ' … (the Raw stdio tab has more)' : '';
  return el('div', 'raw-line',
    el('div', 'dim', `${line.label} · offset ${count(line.offset ?? 0)}`),
    el('pre', '', ...marked(text.slice(0, RAW_LINE_MAX), pattern), cut));
}

/** @param {Row} row @param {?RegExp} pattern */
function rawSection({ raw, rawLeftOut }, pattern) {
  if (!raw?.length) return undefined;
  const lines = raw.map((line) => rawLine(line, pattern));
  if (rawLeftOut) lines.splice(lines.length / 2, 0, el('div', 'dim', `… ${count(rawLeftOut)} more …`));
  const title = `Raw stdio · ${plural(raw.length + rawLeftOut, 'line')}`;
  return el('section', 'raw', el('h3', '', title), ...lines);
}

/** @param {Row} row */
function factsOf(row) {
  return [
    !row.isOpen && row.note,
    row.from && row.to && duration(row.to - row.from),
    row.depth && 'in a subagent',
    row.offset !== null && `offset ${count(row.offset)}`,
    row.time && new Date(row.time).toLocaleString(),
  ].filter(Boolean).join(' · ');
}

/** @param {Row} row @param {?RegExp} pattern */
function describeRow(row, pattern) {
  return el('div', '',
    el('header', row.tone, el('strong', 'label', row.label), el('span', 'dim', factsOf(row))),
    row.text && el('pre', `lead ${row.kind}`, ...marked(row.text, pattern)),
    section('Input', row.input, pattern),
    section(OUTPUT_TITLES[row.kind] ?? 'Data', uncoloured(row.output), pattern),
    row.clipped && el('p', 'warn', 'This is too long to show whole. `gangway logs` has all of it.'),
    rawSection(row, pattern));
}

export class Details {
  #element = byId('details');
  #content = new Ingredients();
  #subject = new Ingredients();

  /** @param {?Row} row @param {?RegExp} pattern */
  show(row, pattern) {
    const parts = [row?.text, row?.input, row?.output, row?.note, row?.raw?.at(-1)];
    if (!this.#content.changedTo(row, pattern, ...parts)) return;
    const hint = 'Select a row to see all of it, and the raw stdio behind it.';
    this.#element.replaceChildren(row ? describeRow(row, pattern) : el('p', 'empty', hint));
    if (!this.#subject.changedTo(row)) return;
    document.body.classList.toggle('has-selection', Boolean(row));
    byId('side-content').scrollTop = 0;
    this.#element.querySelector('mark')?.scrollIntoView({ block: 'nearest' });
  }
}
