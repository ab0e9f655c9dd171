// A scrolling list that has elements only for the rows in sight.

/** @import {Row} from './rows.js' */
import { el } from './dom.js';

const OVERSCAN_PX = 200;

/**
 * @typedef {object} Painter
 * @property {(row: Row) => number} height
 * @property {(row: Row) => HTMLElement} paint
 */

export class VirtualList {
  /** @type {?Row} */
  selected = null;
  /** Whether the end is kept in sight as rows come. */
  following = true;
  /** @type {Row[]} */
  #rows = [];
  /** Where each row starts, and after them where the last one ends. */
  #tops = new Float64Array(1);
  /** @type {?Painter} */
  #painter = null;
  #canvas = el('div', 'canvas');
  #scrolledTo = 0;
  #element;
  #changed;

  /** @param {HTMLElement} element @param {() => void} changed the selection, size or following */
  constructor(element, changed) {
    this.#element = element;
    this.#changed = changed;
    element.append(this.#canvas);
    element.addEventListener('scroll', () => this.#onScroll());
    // Not on click: a live row may be replaced before the button comes up.
    this.#canvas.addEventListener('mousedown', (event) => {
      this.#select(this.#indexAt(event.clientY - this.#canvas.getBoundingClientRect().top));
    });
    new ResizeObserver(changed).observe(element);
  }

  /** Give another array whenever a row may have changed its height. */
  show(/** @type {Row[]} */ rows, /** @type {Painter} */ painter) {
    this.#painter = painter;
    if (rows !== this.#rows) this.#layOut(rows, painter);
    if (this.following) this.#scrollTo(this.#tops[rows.length]);
    this.#paint();
  }

  /** Keeps the reader's place, if that row is still there. */
  #layOut(/** @type {Row[]} */ rows, /** @type {Painter} */ painter) {
    const first = this.#indexAt(this.#element.scrollTop);
    const anchor = this.#rows[first];
    const within = this.#element.scrollTop - this.#tops[first];

    this.#rows = rows;
    if (this.#tops.length <= rows.length) this.#tops = new Float64Array(2 * rows.length + 1);
    for (let i = 0; i < rows.length; i++) this.#tops[i + 1] = this.#tops[i] + painter.height(rows[i]);
    this.#canvas.style.height = `${this.#tops[rows.length]}px`;

    const kept = this.following ? -1 : rows.indexOf(anchor);
    if (kept >= 0) this.#scrollTo(this.#tops[kept] + within);
  }

  /** Scrolls to the selected row, or to the top if it is not among these. */
  revealSelection() {
    if (this.following) return;
    const index = this.selected ? this.#rows.indexOf(this.selected) : -1;
    this.#scrollTo(index < 0 ? 0 : this.#tops[index] - this.#element.clientHeight / 3);
    this.#paint();
  }

  /** Moves the selection. With none, it starts from what is in sight. @param {number} rows */
  move(rows) {
    const { scrollTop, clientHeight } = this.#element;
    const index = this.selected ? this.#rows.indexOf(this.selected) : -1;
    if (index >= 0 || !Number.isFinite(rows)) this.#select(index + rows);
    else this.#select(this.#indexAt(rows > 0 ? scrollTop : scrollTop + clientHeight - 1));
  }

  /** @param {number} pages */
  page(pages) {
    const { scrollTop, clientHeight } = this.#element;
    this.move(pages * Math.max(1, this.#indexAt(scrollTop + clientHeight) - this.#indexAt(scrollTop)));
  }

  /** @param {number} wanted */
  #select(wanted) {
    if (!this.#rows.length) return;
    const index = Math.max(0, Math.min(this.#rows.length - 1, wanted));
    const { scrollTop, clientHeight } = this.#element;
    this.selected = this.#rows[index];
    this.following = false;
    const lowest = this.#tops[index + 1] - clientHeight;
    this.#scrollTo(Math.min(this.#tops[index], Math.max(scrollTop, lowest)));
    this.#changed();
  }

  /** @param {number} top */
  #scrollTo(top) {
    if (Math.abs(this.#element.scrollTop - top) < 1) return;
    this.#element.scrollTop = top;
    this.#scrolledTo = this.#element.scrollTop;
  }

  #onScroll() {
    const { scrollTop, scrollHeight, clientHeight } = this.#element;
    const isByReader = scrollTop !== this.#scrolledTo;
    const isAtEnd = scrollHeight - scrollTop - clientHeight < 2;
    if (isByReader && this.following !== isAtEnd && scrollHeight > clientHeight) {
      this.following = isAtEnd;
      this.#changed();
    }
    this.#scrolledTo = scrollTop;
    this.#paint();
  }

  /** @param {number} y */
  #indexAt(y) {
    let [low, high] = [0, Math.max(0, this.#rows.length - 1)];
    while (low < high) {
      const middle = (low + high + 1) >> 1;
      if (this.#tops[middle] <= y) low = middle;
      else high = middle - 1;
    }
    return low;
  }

  #paint() {
    if (!this.#painter) return;
    const { scrollTop, clientHeight } = this.#element;
    const last = Math.min(this.#rows.length - 1, this.#indexAt(scrollTop + clientHeight + OVERSCAN_PX));
    const options = [];
    this.#element.removeAttribute('aria-activedescendant');
    for (let i = this.#indexAt(scrollTop - OVERSCAN_PX); i <= last; i++) {
      const option = this.#painter.paint(this.#rows[i]);
      const isSelected = this.#rows[i] === this.selected;
      Object.assign(option, {
        id: `row-${i}`,
        role: 'option',
        ariaSelected: String(isSelected),
        ariaPosInSet: String(i + 1),
        ariaSetSize: String(this.#rows.length),
      });
      option.style.top = `${this.#tops[i]}px`;
      option.style.height = `${this.#tops[i + 1] - this.#tops[i]}px`;
      if (isSelected) this.#element.setAttribute('aria-activedescendant', option.id);
      options.push(option);
    }
    this.#update(options);
  }

  /** Rows that have not changed keep their elements, which spares their layout. */
  #update(/** @type {HTMLElement[]} */ options) {
    const wanted = new Map(options.map((option) => [option.id, option]));
    for (const old of [...this.#canvas.children]) {
      if (!old.isEqualNode(wanted.get(old.id) ?? null)) old.remove();
    }
    options.forEach((option, i) => {
      const there = this.#canvas.children.item(i);
      if (there?.id !== option.id) this.#canvas.insertBefore(option, there);
    });
  }
}
