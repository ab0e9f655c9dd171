// Choosing rows by kind and by text, and showing where the text is.

/** @import {Row} from './rows.js' */
import { el } from './dom.js';

const MARKS_MAX = 100;
const EXCERPT_LEAD = 24;
const EXCERPT_MAX = 300;

/** @type {Record<string, (row: Row) => boolean>} */
export const FILTERS = {
  all: () => true,
  messages: ({ kind }) => kind === 'prompt' || kind === 'text' || kind === 'reasoning',
  tools: ({ kind }) => kind === 'tool' || kind === 'approval' || kind === 'files',
  problems: ({ tone }) => tone === 'bad' || tone === 'warn',
};

/** A pattern for the words as they are, in either case; null for none. @param {string} words */
export function patternFor(words) {
  return words ? new RegExp(words.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&'), 'i') : null;
}

/** Each row is searched once for each pattern. @param {Row} row @param {?RegExp} pattern */
export function matches(row, pattern) {
  if (!pattern) return true;
  if (row.searched !== pattern) {
    row.searched = pattern;
    row.found = pattern.test(row.text) || pattern.test(row.output) || pattern.test(row.input) ||
      pattern.test(row.label) || pattern.test(row.note);
  }
  return row.found;
}

/** The start of the text, or else the part around its first match. */
export function excerpt(/** @type {string} */ text, /** @type {?RegExp} */ pattern) {
  const from = Math.max(0, (pattern ? text.search(pattern) : 0) - EXCERPT_LEAD);
  return (from ? '…' : '') + text.slice(from, from + EXCERPT_MAX);
}

/** @param {string} text @param {?RegExp} pattern @returns {(Node | string)[]} */
export function marked(text, pattern) {
  const parts = [];
  let rest = text;
  for (let match; parts.length < 2 * MARKS_MAX && (match = pattern?.exec(rest));) {
    parts.push(rest.slice(0, match.index), el('mark', '', match[0]));
    rest = rest.slice(match.index + match[0].length);
  }
  return [...parts, rest];
}
