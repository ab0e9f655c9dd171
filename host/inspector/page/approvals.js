// Cards for the approvals that wait. A card stays as it is until it goes, so that what was read is
// what gets answered.

/** @import {Row} from './rows.js' */
import { byId, el, setText } from './dom.js';
import { count } from './format.js';

const CARDS_MAX = 2;

/** @typedef {(id: string, allow: boolean, reason: string) => Promise<void>} Answerer */

/** @param {string} id @param {Answerer} answer */
function answerControls(id, answer) {
  const reason = Object.assign(el('input', ''), {
    placeholder: 'Reason for denying (optional)', ariaLabel: 'Reason for denying', maxLength: 2000,
  });
  const [allow, deny] = [el('button', 'primary', 'Allow'), el('button', '', 'Deny')];
  const failure = Object.assign(el('p', 'bad'), { role: 'alert' });
  const controls = el('fieldset', '', allow, deny, reason, failure);
  const send = (/** @type {boolean} */ allowed) => {
    controls.disabled = true;
    byId('list').focus();
    answer(id, allowed, reason.value).catch((error) => {
      setText(failure, error.message);
      controls.disabled = false;
    });
  };
  // The second half of a double click would land on the next card, unread.
  allow.addEventListener('click', ({ detail }) => detail < 2 && send(true));
  deny.addEventListener('click', () => send(false));
  reason.addEventListener('keydown', ({ key }) => key === 'Enter' && send(false));
  return controls;
}

/** @param {string} id @param {Row} row @param {?Answerer} answer */
function approvalCard(id, row, answer) {
  const card = el('div', 'card',
    el('header', '', el('strong', '', 'Approval needed'), el('span', 'command', row.text)),
    row.input && el('pre', '', row.input),
    row.clipped && el('p', 'bad', 'The input is too long to show whole.'),
    answer ? answerControls(id, answer) : el('p', 'dim', 'Only an owner of the live sandbox can answer.'));
  return Object.assign(card, { tabIndex: -1, role: 'group', ariaLabel: 'Approval needed' });
}

export class Approvals {
  /** @type {Map<Row, HTMLElement>} */
  #cards = new Map();

  /** @param {Map<string, Row>} waiting @param {?Answerer} answer */
  show(waiting, answer) {
    const shown = new Map([...waiting].slice(0, CARDS_MAX).map(([id, row]) => [row, id]));
    for (const [row, card] of this.#cards) {
      if (shown.has(row)) continue;
      card.remove();
      this.#cards.delete(row);
    }
    for (const [row, id] of shown) {
      if (this.#cards.has(row)) continue;
      this.#cards.set(row, byId('approvals').appendChild(approvalCard(id, row, answer)));
    }
    const more = waiting.size - shown.size;
    setText(byId('more-approvals'), more ? `${count(more)} more after these` : '');
  }

  /** The card, and not a button: one stray key must not allow anything. */
  focus() {
    this.#cards.values().next().value?.focus();
  }
}
