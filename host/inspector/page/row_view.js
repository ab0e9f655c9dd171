// How a row looks in the list. Its height is worked out, never measured, so that laying out all
// the rows costs little.

/** @import {Painter} from './list.js' */
/** @import {Row} from './rows.js' */
import { el } from './dom.js';
import { duration, oneLine, stopwatch, uncoloured } from './format.js';
import { excerpt, marked } from './search.js';
import { timeBar } from './turn_view.js';

// These follow style.css.
const LINE_PX = 20;
const PADDING_PX = 8;
const TURN_GAP_PX = 8;
const NARROW_PX = 520;
const BESIDE_TEXT_PX = 200;
const BESIDE_NARROW_TEXT_PX = 110;
const CHARACTER_PX = 7;

const PROSE_LINES_MAX = 4;
const PROSE_MAX = 2000;

const isProse = (/** @type {Row} */ { kind }) =>
  kind === 'prompt' || kind === 'text' || kind === 'reasoning';

const proseOf = (/** @type {Row} */ row) =>
  uncoloured(row.text.slice(0, PROSE_MAX)).trim().replace(/\n\s*\n/g, '\n');

/** A command is shown as it is, since a code could hide a part of it. */
function lineOf(/** @type {Row} */ { kind, text }, /** @type {?RegExp} */ pattern) {
  const isCommand = kind === 'tool' || kind === 'approval';
  return oneLine(excerpt(isCommand ? text : uncoloured(text), pattern));
}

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
    const found = [row.output, row.input].map(uncoloured).find((text) => pattern.test(text));
    if (found) return excerpt(found, pattern);
  }
  if (row.kind !== 'tool') return '';
  return row.output ? `→ ${oneLine(uncoloured(excerpt(row.output, null)))}` : excerpt(row.text ? '' : row.input, null);
}

/** A bar on a logarithmic scale, from 10 ms to about 17 minutes. @param {number} ms */
function timing(ms) {
  const bar = el('span', 'bar');
  bar.style.width = `${Math.min(100, Math.max(4, 20 * (Math.log10(Math.max(1, ms)) - 1)))}%`;
  return el('span', 'timing', duration(ms), bar);
}

/** The turn whose first row this is. @param {Row} row */
const turnBegunBy = ({ kind, turn }) => (kind === 'prompt' ? turn : null);

/**
 * @param {{began: number, now: number, fate: string, width: number, pattern: ?RegExp}} view
 * @returns {Painter}
 */
export function rowPainter({ began, now, fate, width, pattern }) {
  const isNarrow = width < NARROW_PX;
  const columns = Math.max(20, Math.floor((width - (isNarrow ? BESIDE_NARROW_TEXT_PX : BESIDE_TEXT_PX)) / CHARACTER_PX));
  const wraps = (/** @type {Row} */ row) => !pattern && isProse(row);
  const linesOf = (/** @type {Row} */ row) => (wraps(row) ? countLines(row, columns) : 1);
  const paddingOf = (/** @type {Row} */ row) =>
    (row.kind === 'line' ? 0 : turnBegunBy(row) ? PADDING_PX + TURN_GAP_PX + LINE_PX : PADDING_PX);
  return {
    height: (row) => linesOf(row) * LINE_PX + paddingOf(row),
    paint(row) {
      const aside = asideOf(row, pattern);
      const own = wraps(row) ? proseOf(row) : lineOf(row, pattern);
      const text = el('span', wraps(row) ? 'what wraps' : 'what',
        el('span', 'own', ...marked(own, pattern)), aside && el('span', 'aside', ...marked(aside, pattern)));
      if (wraps(row)) text.style.webkitLineClamp = String(linesOf(row));
      const [elapsed, turn, isCutOff] = [row.elapsed(now), turnBegunBy(row), row.isOpen && fate];
      const note = isCutOff || (turn?.undone ? 'undone' : row.note);
      const classes = [
        'row', row.kind, !isCutOff && row.tone, isNarrow && 'narrow', row.depth && `nested depth-${row.depth}`,
        turn && 'opening', row.turn?.undone && 'undone',
      ];
      return el('div', classes.filter(Boolean).join(' '),
        el('span', 'when', row.time ? stopwatch(row.time - began) : ''),
        el('span', 'label', ...marked(row.label, pattern)),
        text,
        note && el('span', 'note', note),
        elapsed !== null && timing(elapsed),
        turn !== null && timeBar(turn, now));
    },
  };
}
