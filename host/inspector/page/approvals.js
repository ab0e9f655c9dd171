// The card for the oldest approval that waits. It stays as it is until it goes, so that what was read
// is what gets answered.

/** @import {Row} from './rows.js' */
import { Ingredients, byId, el, onPress, setText } from './dom.js';
import { count, oneLine } from './format.js';

const SETTLE_MS = 600;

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
  onPress(allow, () => send(true));
  onPress(deny, () => send(false));
  reason.addEventListener('keydown', ({ key, isComposing }) => key === 'Enter' && !isComposing && send(false));
  return controls;
}

/** @param {string} id @param {Row} row @param {?Answerer} answer */
function approvalCard(id, row, answer) {
  const card = el('div', 'card',
    el('header', '', el('strong', '', 'Approval needed'), el('span', 'command', oneLine(row.text))),
    row.input && el('pre', '', row.input),
    row.clipped && el('p', 'bad', 'The input is too long to show whole.'),
    answer ? answerControls(id, answer) : el('p', 'dim', 'Only an owner of the live sandbox can answer.'));
  return Object.assign(card, { tabIndex: -1, role: 'group', ariaLabel: 'Approval needed' });
}

/** A click that was meant for the card before must not answer this one. @param {HTMLElement} card */
function holdBack(card) {
  const controls = card.querySelector('fieldset');
  if (controls) {
    controls.disabled = true;
    setTimeout(() => (controls.disabled = false), SETTLE_MS);
  }
  return card;
}

export class Approvals {
  #madeFrom = new Ingredients();

  /** @param {Map<string, Row>} waiting @param {?Answerer} answer */
  show(waiting, answer) {
    const [id, row] = waiting.entries().next().value ?? [''];
    if (this.#madeFrom.changedTo(row)) {
      byId('approvals').replaceChildren(row ? holdBack(approvalCard(id, row, answer)) : '');
    }
    setText(byId('more-approvals'), waiting.size > 1 ? `${count(waiting.size - 1)} more after this one` : '');
  }

  /** The card, and not a button: one stray key must not allow anything. */
  focus() {
    byId('approvals').querySelector('div')?.focus();
  }
}
