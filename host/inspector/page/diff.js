// A diff, file by file. A file's lines get elements only once it is opened, and a part at a time.

/** @import {Source} from './types.js' */
import { el } from './dom.js';
import { asArray, asText, count, plural } from './format.js';

/**
 * @typedef {object} DiffFile See docs/reference/recordings.md.
 * @property {string} path
 * @property {string} status
 * @property {number} added
 * @property {number} removed
 * @property {string} [old_path]
 * @property {string} [old_mode]
 * @property {string} [mode]
 * @property {boolean} [binary]
 * @property {boolean} [cut]
 * @property {string} [signs]
 * @property {string} [lines]
 */

/**
 * @typedef {object} Diff
 * @property {string} [session]
 * @property {number} [turn]
 * @property {string} [problem]
 * @property {DiffFile[]} [files]
 * @property {number} [added]
 * @property {number} [removed]
 * @property {number} [unlisted]
 * @property {boolean} [partial]
 * @property {boolean} [overlaps]
 */

const DIFF_OPEN_LINES = 600; // files start open until they have shown this many
const DIFF_PART_LINES = 1000;
const DIFF_LINE_MAX = 4000; // characters, until the rest is asked for

const DIFF_TONES = new Map([['added', 'good'], ['removed', 'bad'], ['renamed', 'busy']]);
const DIFF_MODES = new Map([
  ['100644', 'plain file'], ['100755', 'executable'], ['120000', 'symbolic link'], ['160000', 'submodule'],
]);
const DIFF_SIGNS = new Map([['+', 'good'], ['-', 'bad']]);

/** @param {{added?: number, removed?: number}} lines */
function diffCounts({ added, removed }) {
  return el('span', 'diff-counts',
    Boolean(added) && el('span', 'good', `+${count(Number(added))}`),
    Boolean(removed) && el('span', 'bad', `−${count(Number(removed))}`));
}

/** What its lines cannot tell of a file. @param {DiffFile} file */
function diffFacts({ status, mode, old_mode: oldMode, binary, added, removed, cut }) {
  const [before, after] = [oldMode, mode].map((bits) => bits && (DIFF_MODES.get(bits) ?? `mode ${asText(bits)}`));
  const kind = before && after && before !== after ? `${before} → ${after}` : after ?? before;
  const hasNoLines = !binary && !added && !removed && !cut;
  return [
    kind !== 'plain file' && kind,
    binary && 'binary',
    hasNoLines && (status === 'added' || status === 'removed' ? 'empty' : 'same content'),
  ].filter(Boolean).join(', ');
}

/** @param {string} text */
function diffText(text) {
  if (text.length <= DIFF_LINE_MAX) return el('span', 'diff-text', text);
  const more = el('button', '', `${count(text.length - DIFF_LINE_MAX)} more characters`);
  const start = el('span', 'diff-text', text.slice(0, DIFF_LINE_MAX), more);
  more.onclick = () => start.replaceWith(el('span', 'diff-text', text));
  return start;
}

/** Gives an element for each line, with its numbers in the old file and the new. @param {DiffFile} file */
function* diffRows({ signs = '', lines = '' }) {
  let [old, fresh] = [0, 0];
  const texts = asText(lines).split('\n');
  for (const [i, sign] of [...asText(signs)].entries()) {
    const text = texts[i] ?? '';
    if (sign === '@') {
      [old, fresh] = [/-(\d+)/, /\+(\d+)/].map((start) => Number(text.match(start)?.[1]));
      yield el('div', 'diff-hunk', `@@ ${text}@@`);
    } else if (sign === '\\') {
      yield el('div', 'diff-hunk', text.trim());
    } else {
      yield el('div', `diff-line ${DIFF_SIGNS.get(sign) ?? ''}`,
        el('span', 'diff-number', sign !== '+' && String(old++)),
        el('span', 'diff-number', sign !== '-' && String(fresh++)),
        el('span', 'diff-sign', sign),
        diffText(text));
    }
  }
}

/** @param {DiffFile} file */
function diffBody(file) {
  const rows = diffRows(file);
  const more = el('button', 'diff-more');
  let left = asText(file.signs ?? '').length;
  more.onclick = () => {
    const part = Math.min(left, DIFF_PART_LINES);
    more.before(...Array.from({ length: part }, () => rows.next().value ?? ''));
    left -= part;
    more.textContent = `Show more (${plural(left, 'line')} left)`;
    more.hidden = !left;
  };
  const cut = `${left ? 'The rest of this change is' : 'This change is'} past the limit of what is shown.`;
  const body = el('div', 'diff-body', more, file.cut && el('p', 'warn', cut));
  more.click();
  return body;
}

/** @param {DiffFile} file @param {boolean} isOpen */
export function diffFile(file, isOpen) {
  const hasBody = Boolean(file.signs || file.cut);
  const heading = el(hasBody ? 'summary' : 'div', 'diff-heading',
    el('span', `diff-status ${DIFF_TONES.get(file.status) ?? 'warn'}`, asText(file.status)),
    el('span', 'diff-path',
      file.old_path && el('bdi', 'dim', asText(file.old_path)), file.old_path && ' → ',
      el('bdi', '', asText(file.path))),
    el('span', 'diff-facts', diffFacts(file)),
    diffCounts(file));
  if (!hasBody) return el('div', 'diff-file', heading);
  const view = el('details', 'diff-file', heading);
  const fill = () => view.children.length === 1 && view.append(diffBody(file));
  view.addEventListener('toggle', fill);
  view.open = isOpen;
  if (isOpen) fill();
  return view;
}

/** Gives a function that tells, of each file in turn, whether it is to start open. */
export function diffAllowance() {
  let left = DIFF_OPEN_LINES;
  return (/** @type {DiffFile} */ file) => {
    const lines = Math.max(4, file.signs?.length ?? 0, (file.lines?.length ?? 0) / 200);
    if (lines > left) return false;
    left -= lines;
    return true;
  };
}

/** @param {Diff} diff @returns {DiffFile[]} */
export const diffFiles = (diff) => asArray(diff.files).filter(Boolean);

/** How much it holds, and what it lacks. @param {Diff} diff */
export function diffSummary(diff) {
  if (diff.problem) return el('p', 'diff-summary dim', `No diff: ${asText(diff.problem)}.`);
  // A file that has become a link is listed as removed, and as added.
  const files = new Set(diffFiles(diff).map(({ path }) => path)).size + Number(diff.unlisted ?? 0);
  const total = files || diff.partial ? `${diff.partial ? 'At least ' : ''}${plural(files, 'file')}` : 'No file changed.';
  return el('div', 'diff-summary',
    el('p', 'diff-total', total, diffCounts(diff)),
    Boolean(diff.unlisted) && el('p', 'warn', `Past the limit, and not listed: ${plural(Number(diff.unlisted), 'file')}.`),
    diff.partial && el('p', 'warn', 'The patch is too large or cut short, and was not read to its end. Later files may be missing.'),
    diff.overlaps && el('p', 'warn', 'Another session worked in the project meanwhile, and its changes are mixed in.'));
}

/**
 * A turn's own diff, or else the reason that its session has none, or that no session has.
 * @param {Diff[]} diffs
 * @param {string} session
 * @param {number} turn
 */
function chooseDiff(diffs, session, turn) {
  return diffs.find((diff) => diff.session === session && diff.turn === turn) ??
    diffs.find((diff) => diff.session === session && !diff.turn) ??
    diffs.find((diff) => !diff.session) ??
    { problem: 'the session was not found' };
}

/**
 * An element that fills itself with what a turn changed.
 * @param {Source} source
 * @param {string} session
 * @param {number} turn one that has ended
 */
export function turnDiff(source, session, turn) {
  const view = el('div', 'diff');
  const load = async () => {
    view.replaceChildren(el('p', 'diff-summary dim', 'Reading the diff…'));
    try {
      const diff = chooseDiff(await source.diffs(session, turn), session, turn);
      const startsOpen = diffAllowance();
      view.replaceChildren(diffSummary(diff), ...diffFiles(diff).map((file) => diffFile(file, startsOpen(file))));
    } catch (error) {
      const again = Object.assign(el('button', '', 'Try again'), { onclick: load });
      view.replaceChildren(el('p', 'diff-summary bad', `No diff: ${/** @type {Error} */ (error).message} `, again));
    }
  };
  load();
  return view;
}
