// Choosing rows by kind and by text, and showing where the text is.

/** @import {Row} from './rows.js' */
import { el } from './dom.js';
import { uncoloured } from './format.js';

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

/** @typedef {{words: RegExp[], any: RegExp}} Query `any` matches them all in a row, or else one */

/** The words as they are, in either case; null for none. @param {string} text @returns {?Query} */
export function queryFor(text) {
  const words = text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&').match(/\S+/g);
  return words && {
    words: words.map((word) => new RegExp(word, 'i')),
    any: new RegExp([words.join('\\s+'), ...words].join('|'), 'i'),
  };
}

/** Each word may be in any part of the row. It is searched once for each query. */
export function matches(/** @type {Row} */ row, /** @type {?Query} */ query) {
  if (!query) return true;
  if (row.searched !== query) {
    const parts = [row.text, row.output, row.input, row.label, row.note].map(uncoloured);
    row.searched = query;
    row.found = query.words.every((word) => parts.some((part) => word.test(part)));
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
