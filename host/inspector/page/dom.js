// Making elements. Strings only ever become text nodes, so nothing here can parse markup.

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} classes
 * @param {...(Node | string | false | undefined)} children
 */
export function el(tag, classes, ...children) {
  const element = document.createElement(tag);
  if (classes) element.className = classes;
  for (const child of children) {
    if (child) element.append(typeof child === 'string' ? visible(child) : child);
  }
  return element;
}

/** @param {string} id */
export function byId(id) {
  const element = document.getElementById(id);
  if (!element) throw new Error(`the page has no #${id}`);
  return element;
}

/**
 * Leaves equal text alone, so that a selection in it survives and it is not read aloud again.
 * @param {HTMLElement} element
 * @param {string} text
 */
export function setText(element, text) {
  const shown = visible(text);
  if (element.textContent !== shown) element.textContent = shown;
}

/**
 * Likewise for elements that hold no state of their own.
 * @param {HTMLElement} parent
 * @param {HTMLElement[]} children
 */
export function setChildren(parent, children) {
  const same = children.length === parent.children.length &&
    children.every((child, i) => child.isEqualNode(parent.children[i]));
  if (!same) parent.replaceChildren(...children);
}

/**
 * The second half of a double click would land on whatever has come in the button's place, unread.
 * @param {HTMLElement} button
 * @param {() => void} act
 */
export function onPress(button, act) {
  button.addEventListener('click', ({ detail }) => detail < 2 && act());
}

/** Remembers what something was made from, to tell whether it has to be made again. */
export class Ingredients {
  /** @type {unknown[]} */
  #last = [];

  /** @param {unknown[]} values */
  changedTo(...values) {
    const differ = values.some((value, i) => value !== this.#last[i]);
    this.#last = values;
    return differ;
  }
}

const HIDDEN_CHARACTERS =
  /[\0-\x08\x0b-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u202a-\u202e\u2066-\u2069]/g;

/**
 * Spells out control codes, and the marks that could make a command read as another.
 * @param {string} text
 */
function visible(text) {
  return text.replace(HIDDEN_CHARACTERS, (character) => {
    const code = character.charCodeAt(0);
    return code < 0x20 ? String.fromCharCode(0x2400 + code) : `\\u{${code.toString(16)}}`;
  });
}
