// The keyboard. One table drives both the keys and their help.

/** @import {Approvals} from './approvals.js' */
/** @import {Explorer} from './explorer.js' */
import { byId, el } from './dom.js';
import { FILTERS } from './search.js';
import { toggleTheme } from './theme.js';

/** @typedef {{shown: string[], help: string, keys: Record<string, () => void>}} Binding */

/** Elsewhere these scroll what has the focus, or press it. */
const LIST_ONLY = new Set(['ArrowDown', 'ArrowUp', 'PageDown', 'PageUp', 'Home', 'End', 'Enter']);

const helpDialog = () => /** @type {HTMLDialogElement} */ (byId('help'));

/**
 * @param {Explorer} explorer
 * @param {Approvals} approvals
 * @param {(by: number) => void} stepEntry
 * @returns {Binding[]}
 */
function bindings(explorer, approvals, stepEntry) {
  const { list, search } = explorer;
  const move = (/** @type {number} */ rows) => () => {
    byId('list').focus();
    list.move(rows);
  };
  const [down, up, first, last] = [1, -1, -Infinity, Infinity].map(move);
  const filters = Object.keys(FILTERS).map((name, i) => [i + 1, () => explorer.filter(name)]);
  const back = () => {
    if (document.activeElement === byId('list') || document.activeElement === search) explorer.back();
    byId('list').focus();
  };
  return [
    { shown: ['j', 'k', '↓', '↑'], help: 'Next or previous row', keys: { j: down, k: up, ArrowDown: down, ArrowUp: up } },
    { shown: ['PgDn', 'PgUp'], help: 'A page of rows', keys: { PageDown: () => list.page(1), PageUp: () => list.page(-1) } },
    { shown: ['g', 'G'], help: 'First or last row', keys: { g: first, G: last, Home: first, End: last } },
    { shown: ['Enter'], help: 'Go to the details', keys: { Enter: () => byId('side-content').focus() } },
    { shown: ['/'], help: 'Search', keys: { '/': () => { search.focus(); search.select(); } } },
    { shown: ['Esc'], help: 'Back to the list; clear the search or the selection', keys: { Escape: back } },
    { shown: ['1', '2', '3', '4'], help: 'All, messages, tools or problems', keys: Object.fromEntries(filters) },
    { shown: ['r'], help: 'Timeline or raw stdio', keys: { r: () => explorer.showRaw() } },
    { shown: ['f'], help: 'Follow new rows', keys: { f: () => explorer.toggleFollowing() } },
    { shown: ['a'], help: 'Go to the approval; then Tab to Allow or Deny', keys: { a: () => approvals.focus() } },
    { shown: ['p'], help: 'Write a prompt; Enter sends it', keys: { p: () => byId('composer').querySelector('textarea')?.focus() } },
    { shown: ['[', ']'], help: 'Previous or next session or job', keys: { '[': () => stepEntry(-1), ']': () => stepEntry(1) } },
    { shown: ['t'], help: 'Light or dark', keys: { t: toggleTheme } },
    { shown: ['?'], help: 'This list', keys: { '?': () => helpDialog().showModal() } },
  ];
}

/** The key that an event stands for where the focus is, or '' if it is not ours. */
function keyOf(/** @type {KeyboardEvent} */ event) {
  const { key, target } = event;
  const isAltGraph = event.getModifierState('AltGraph');
  if (helpDialog().open || event.metaKey || ((event.ctrlKey || event.altKey) && !isAltGraph)) return '';
  if (target === byId('search') && (key === 'Enter' || key === 'ArrowDown')) return 'j';
  if (target instanceof HTMLInputElement || target instanceof HTMLTextAreaElement) return key === 'Escape' ? key : '';
  return LIST_ONLY.has(key) && target !== byId('list') && target !== document.body ? '' : key;
}

/** @param {Parameters<typeof bindings>} parts */
export function bindKeys(...parts) {
  const table = bindings(...parts);
  const actions = new Map(table.flatMap(({ keys }) => Object.entries(keys)));
  addEventListener('keydown', (event) => {
    const action = actions.get(keyOf(event));
    if (action) event.preventDefault();
    action?.();
  });
  byId('keys').append(...table.flatMap(({ shown, help }) =>
    [el('dt', '', ...shown.map((key) => el('kbd', '', key))), el('dd', '', help)]));
  byId('show-help').addEventListener('click', () => helpDialog().showModal());
  byId('toggle-theme').addEventListener('click', toggleTheme);
}
