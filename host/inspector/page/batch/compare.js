// The diffs of one attempt or two. Side by side, each file stands beside its namesake.

/** @import {Diff, DiffFile} from '../diff.js' */
/** @import {BatchRow} from './attempts.js' */
/** @import {BatchSource} from './source.js' */
import { diffAllowance, diffFile, diffFiles, diffSummary } from '../diff.js';
import { el } from '../dom.js';
import { batchCost, batchName, batchOutcome, batchTime } from './cells.js';

/** @param {BatchRow} row @param {Diff} diff @param {BatchSource} source */
function batchHeading(row, diff, source) {
  return el('div', 'batch-side',
    el('p', 'batch-facts', batchName(row, source), batchOutcome(row),
      el('span', 'dim', [batchCost(row), batchTime(row)].filter(Boolean).join(' · '))),
    el('p', '', row.title),
    el('p', 'dim', row.text),
    diffSummary(diff));
}

/** For each path, its files on each side: two, if a file has become a link. @param {Diff[]} diffs */
function batchPairs(diffs) {
  /** @type {Map<string, DiffFile[][]>} */
  const pairs = new Map();
  diffs.forEach((diff, side) => {
    for (const file of diffFiles(diff)) {
      const pair = pairs.get(file.path) ?? diffs.map(() => /** @type {DiffFile[]} */ ([]));
      pair[side].push(file);
      pairs.set(file.path, pair);
    }
  });
  return [...pairs].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, pair]) => pair);
}

/** What is not shown may differ. @param {DiffFile[][]} pair */
const batchIsSame = ([ours, theirs]) =>
  JSON.stringify(ours) === JSON.stringify(theirs) && !ours.some(({ binary, cut }) => binary || cut);

/** @param {Diff} diff */
const batchAbsence = ({ problem, partial, unlisted }) => (problem || partial || unlisted ? 'Not known' : 'Not changed');

/** Opening a file opens its namesake. @param {HTMLElement} pair */
function batchOpenTogether(pair) {
  pair.addEventListener('toggle', ({ target }) => {
    for (const file of pair.querySelectorAll('details')) file.open = /** @type {HTMLDetailsElement} */ (target).open;
  }, true);
  return pair;
}

/** @param {BatchRow[]} rows @param {BatchSource} source */
export async function batchCompare(rows, source) {
  const diffs = await Promise.all(rows.map(source.patch));
  const allowances = rows.map(diffAllowance);
  const pairs = batchPairs(diffs).map((pair) => {
    const isSame = rows.length > 1 && batchIsSame(pair);
    const isOpen = !isSame && pair.every((files, side) => files.every(allowances[side]));
    const sides = pair.map((files, side) => el('div', 'diff',
      rows.length > 1 && el('p', 'batch-whose', rows[side].label, isSame && ' · the same in both'),
      ...files.map((file) => diffFile(file, isOpen)),
      !files.length && el('p', 'batch-absent', batchAbsence(diffs[side]))));
    return batchOpenTogether(el('div', 'batch-pair', ...sides));
  });
  return [el('div', 'batch-pair', ...rows.map((row, side) => batchHeading(row, diffs[side], source))), ...pairs];
}
