// The middle of the page: the tabs, the filters, the search and the list, with its details.

/** @import {Row, RowStore} from './rows.js' */
/** @import {Run} from './run.js' */
/** @import {Query} from './search.js' */
import { addressed, amendAddress } from './address.js';
import { Details } from './details.js';
import { Ingredients, byId, setText } from './dom.js';
import { count, plural } from './format.js';
import { VirtualList } from './list.js';
import { rowPainter } from './row_view.js';
import { FILTERS, matches, queryFor } from './search.js';

export class Explorer {
  search = /** @type {HTMLInputElement} */ (byId('search'));
  #details = new Details();
  #wantsRaw = false;
  #filter = 'all';
  /** @type {?Query} */
  #query = null;
  /** @type {Row[]} */
  #rows = [];
  #rowsMadeFrom = new Ingredients();
  #rowsReplaced = false;
  /** @type {?Run} */
  #run = null;
  #changed;

  /** @param {() => void} changed */
  constructor(changed) {
    this.#changed = changed;
    this.list = new VirtualList(byId('list'), changed);
    this.search.addEventListener('input', () => this.find(this.search.value));
    byId('tab-timeline').addEventListener('click', () => this.showRaw(false));
    byId('tab-raw').addEventListener('click', () => this.showRaw(true));
    byId('follow').addEventListener('click', () => this.toggleFollowing());
    for (const name of Object.keys(FILTERS)) {
      byId(`filter-${name}`).addEventListener('click', () => this.filter(name));
    }
    byId('close-details').addEventListener('click', () => {
      this.list.selected = null;
      changed();
    });
  }

  readAddress() {
    this.#wantsRaw = addressed('view') === 'raw';
    this.filter(Object.hasOwn(FILTERS, addressed('filter')) ? addressed('filter') : 'all');
    this.find(addressed('search'));
  }

  /** @param {string} words */
  find(words) {
    if (this.search.value !== words) this.search.value = words;
    this.#query = queryFor(words);
    if (words) this.list.following = false;
    this.#replaceRows();
    amendAddress('search', words);
  }

  /** @param {string} name */
  filter(name) {
    this.#filter = name;
    this.#replaceRows();
    amendAddress('filter', name === 'all' ? '' : name);
  }

  /** The selection goes along: from an event to its last line, and back. */
  showRaw(raw = !this.#wantsRaw) {
    const { selected } = this.list;
    if (!this.#run?.events || raw === this.#wantsRaw) return;
    this.#wantsRaw = raw;
    const counterpart = raw
      ? selected?.raw?.at(-1)
      : this.#run.timeline.rows.find((row) => selected && row.raw?.includes(selected));
    this.list.selected = counterpart ?? selected;
    this.#replaceRows();
    amendAddress('view', raw ? 'raw' : '');
  }

  toggleFollowing() {
    this.list.following = !this.list.following;
    this.#changed();
  }

  /** Undoes the search, or else the selection. */
  back() {
    if (!this.#query) this.list.selected = null;
    this.find('');
  }

  #replaceRows() {
    this.#rowsReplaced = true;
    this.#changed();
  }

  /** @param {Run} run @param {number} now @param {string} fate what has cut it off, if anything */
  show(run, now, fate) {
    if (run !== this.#run) Object.assign(this.list, { selected: null, following: !this.#query });
    this.#run = run;
    const isAgent = run.events > 0;
    const isRaw = this.#wantsRaw || !isAgent;
    const store = isRaw ? run.journal : run.timeline;
    const [wanted, query] = [FILTERS[isRaw ? 'all' : this.#filter], this.#query];
    const pattern = query?.any ?? null;
    const width = byId('list').clientWidth;
    if (this.#rowsMadeFrom.changedTo(store, run.revision, wanted, query, width)) {
      this.#rows = store.inOrder().filter((row) => !row.dropped && wanted(row) && matches(row, query));
    }
    this.list.show(this.#rows, rowPainter({ began: run.began, now, fate, width, pattern }));
    if (this.#rowsReplaced) this.list.revealSelection();
    this.#rowsReplaced = false;
    this.#details.show(this.list.selected, pattern);
    this.#showControls(isAgent, isRaw);
    this.#showTally(run, store);
  }

  /** @param {Run} run @param {RowStore} store */
  #showTally(run, store) {
    const rows = this.#rows;
    const all = plural(store.rows.length, store === run.journal ? 'line' : 'row');
    setText(byId('tally'), [
      rows.length < store.rows.length ? `${count(rows.length)} of ${all}` : all,
      run.events && plural(run.events, 'event'),
      store.dropped && `the first ${count(store.dropped)} are not held, to save memory`,
      run.loading && 'loading…',
    ].filter(Boolean).join(' · '));
    setText(byId('no-rows'), store.rows.length ? 'Nothing matches.' : 'Nothing is kept of it.');
    byId('no-rows').hidden = rows.length > 0 || run.loading;
  }

  /** @param {boolean} isAgent @param {boolean} isRaw */
  #showControls(isAgent, isRaw) {
    byId('tab-timeline').hidden = !isAgent;
    byId('tab-timeline').ariaPressed = String(!isRaw);
    byId('tab-raw').ariaPressed = String(isRaw);
    byId('filters').hidden = isRaw;
    for (const name of Object.keys(FILTERS)) {
      byId(`filter-${name}`).ariaPressed = String(name === this.#filter);
    }
    byId('follow').ariaPressed = String(this.list.following);
  }
}
