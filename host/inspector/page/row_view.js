// How a row looks in the list. Its height is worked out, never measured, so that laying out all
// the rows costs little.

/** @import {Painter} from './list.js' */
/** @import {Row} from './rows.js' */
import { el } from './dom.js';
import { duration, stopwatch } from './format.js';
import { excerpt, marked } from './search.js';

// These follow style.css.
const LINE_PX = 20;
const PADDING_PX = 8;
const BESIDE_TEXT_PX = 200;
const CHARACTER_PX = 7;

const PROSE_LINES_MAX = 4;
const PROSE_MAX = 2000;
const COLOUR_CODES = /\x1b\[[0-9;?]*[A-Za-z]|\r$/g;

const isProse = (/** @type {Row} */ { kind }) =>
  kind === 'prompt' || kind === 'text' || kind === 'reasoning';

const proseOf = (/** @type {Row} */ row) =>
  row.text.slice(0, PROSE_MAX).trim().replace(/\n\s*\n/g, '\n');

/** @param {Row} row @param {number} columns */
function countLines(row, columns) {
  if (row.wrappedAt !== columns) {
    const wrapped = proseOf(row).split('\n').map((line) => Math.ceil(line.length / columns) || 1);
    row.lines = Math.min(PROSE_LINES_MAX, wrapped.reduce((sum, lines) => sum + lines));
    row.wrappedAt = columns;
  }
  return row.lines;
}

/** What follows the row's own text: a call's result, or else wherever the search matched. */
function asideOf(/** @type {Row} */ row, /** @type {?RegExp} */ pattern) {
  if (pattern && !pattern.test(row.text)) {
    const found = [row.output, row.input].find((text) => pattern.test(text));
    if (found) return excerpt(found, pattern);
  }
  if (row.kind !== 'tool') return '';
  return row.output ? `→ ${excerpt(row.output, null)}` : excerpt(row.text ? '' : row.input, null);
}

/** @param {Row} row @param {number} now @returns {?number} */
function elapsedOf(row, now) {
  const isOpen = row.openSince !== null && row.tone !== '';
  return isOpen ? now - (row.openSince ?? now) : row.elapsed;
}

/** A bar on a logarithmic scale, from 10 ms to about 17 minutes. @param {number} ms */
function timing(ms) {
  const bar = el('span', 'bar');
  bar.style.width = `${Math.min(100, Math.max(4, 20 * (Math.log10(Math.max(1, ms)) - 1)))}%`;
  return el('span', 'timing', duration(ms), bar);
}

/**
 * @param {{began: number, now: number, width: number, pattern: ?RegExp}} view
 * @returns {Painter}
 */
export function rowPainter({ began, now, width, pattern }) {
  const columns = Math.max(20, Math.floor((width - BESIDE_TEXT_PX) / CHARACTER_PX));
  const wraps = (/** @type {Row} */ row) => !pattern && isProse(row);
  const linesOf = (/** @type {Row} */ row) => (wraps(row) ? countLines(row, columns) : 1);
  const show = (/** @type {string} */ text) => marked(text.replace(COLOUR_CODES, ''), pattern);
  return {
    height: (row) => linesOf(row) * LINE_PX + (row.kind === 'line' ? 0 : PADDING_PX),
    paint(row) {
      const aside = asideOf(row, pattern);
      const own = wraps(row) ? proseOf(row) : excerpt(row.text, pattern);
      const text = el('span', wraps(row) ? 'what wraps' : 'what',
        el('span', 'own', ...show(own)), aside && el('span', 'aside', ...show(aside)));
      if (wraps(row)) text.style.webkitLineClamp = String(linesOf(row));
      const elapsed = elapsedOf(row, now);
      return el('div', `row ${row.kind} ${row.tone} ${row.nested ? 'nested' : ''}`,
        el('span', 'when', row.time ? stopwatch(row.time - began) : ''),
        el('span', 'label', ...marked(row.label, pattern)),
        text,
        row.note && el('span', 'note', row.note),
        elapsed !== null && timing(elapsed));
    },
  };
}
