// What an owner can do to a session: prompt it, interrupt it and undo its turns.

/** @import {Turn, Turns} from './turns.js' */
/** @import {Action, Done, Source} from './types.js' */
import { byId, el, onPress, setText } from './dom.js';
import { count, plural } from './format.js';

const PROMPT_MAX = 500 * 1024; // bytes of JSON; routes.c takes a little more
const ASK_AGAIN_MS = 200;

/** @typedef {(action: Action) => Promise<Done>} Actor */

/**
 * An action is refused if a turn has begun that the page has not seen.
 * @param {Source} source
 * @param {string} session
 * @param {number} turn the last
 * @param {Action} action
 */
export async function perform(source, session, turn, action) {
  const request = { ...action, id: crypto.randomUUID(), session, turn };
  for (;;) {
    const progress = await source.act(request);
    if (progress.error) throw new Error(progress.error);
    if (progress.done) return progress;
    await new Promise((done) => setTimeout(done, ASK_AGAIN_MS));
  }
}

/** Does the work with the controls disabled, and says what went wrong. */
async function attempt(/** @type {HTMLFieldSetElement} */ controls, /** @type {HTMLElement} */ report,
  /** @type {() => Promise<Done>} */ work) {
  const say = (/** @type {string} */ tone, /** @type {string} */ text) => {
    report.className = tone;
    setText(report, text);
  };
  controls.disabled = true;
  say('', '');
  try {
    say('warn', (await work()).warnings.join('\n'));
  } catch (error) {
    say('bad', /** @type {Error} */ (error).message.replace('--files-only', '"Only the files"'));
  }
  controls.disabled = false;
}

/** The box for a prompt. Each session has its own, so that a draft never goes to another. */
class PromptBox {
  #text = el('textarea', '');
  #send = el('button', 'primary');
  #interrupt = el('button', '', 'Interrupt');
  #report = Object.assign(el('p', ''), { role: 'alert' });
  element = el('fieldset', '', this.#text, this.#send, this.#interrupt, this.#report);
  /** @type {?Actor} */
  #act = null;

  /** @param {string} session */
  constructor(session) {
    Object.assign(this.#text, { rows: 1, ariaLabel: 'Prompt', placeholder: `Prompt for ${session}` });
    this.#text.addEventListener('keydown', (event) => {
      if (event.key !== 'Enter' || event.shiftKey || event.isComposing) return;
      event.preventDefault();
      this.#prompt();
    });
    onPress(this.#send, () => this.#prompt());
    onPress(this.#interrupt, () => {
      const act = this.#act;
      if (act) attempt(this.element, this.#report, () => act({ kind: 'interrupt' }));
    });
  }

  async #prompt() {
    const [act, text] = [this.#act, this.#text.value];
    if (!act || !text.trim()) return;
    await attempt(this.element, this.#report, async () => {
      if (new Blob([JSON.stringify(text)]).size > PROMPT_MAX) {
        throw new Error('A prompt from here may have 500 KiB. `gangway agent` takes longer ones.');
      }
      const done = await act({ kind: 'prompt', text: text.toWellFormed() });
      this.#text.value = '';
      return done;
    });
    if (document.activeElement === document.body) this.#text.focus();
  }

  /** @param {?Actor} act @param {boolean} isWorking @param {boolean} canSteer */
  show(act, isWorking, canSteer) {
    this.#act = act;
    this.#send.disabled = !act || (isWorking && !canSteer);
    this.#interrupt.disabled = !act || !isWorking;
    setText(this.#send, isWorking && canSteer ? 'Steer' : 'Send');
  }
}

export class Composer {
  /** @type {Map<string, PromptBox>} */
  #boxes = new Map();

  /** @param {string} session or '' for no box @param {Parameters<PromptBox['show']>} state */
  show(session, ...state) {
    byId('composer').hidden = !session;
    if (!session) return;
    const box = this.#boxes.get(session) ?? new PromptBox(session);
    this.#boxes.set(session, box);
    box.show(...state);
    if (!box.element.isConnected) byId('composer').replaceChildren(box.element);
  }
}

/** @param {Done} plan @param {string} aim */
function describePlan({ changes, change_count: all }, aim) {
  const lines = changes.map(({ kind, path }) =>
    (kind === 'conflict' ? el('p', 'bad', `drops a change that was made since: ${path}`) : el('p', '', `${kind} ${path}`)));
  return el('div', 'plan',
    el('p', '', `This puts ${aim}.${all ? '' : ' No file changes.'}`),
    el('div', 'command', ...lines),
    all > changes.length && el('p', 'dim', `and ${count(all - changes.length)} more`));
}

/**
 * Undoes the turn with all that follow it, or brings back one that was undone. It first shows what
 * would change.
 * @param {Turn} turn
 * @param {Turns} turns
 * @param {Actor} act
 */
export function undoControls(turn, turns, act) {
  const to = turn.undone ? turn.number : turn.after;
  const later = [...turns.all.values()].filter(({ number, undone }) => number > turn.number && !undone).length;
  const begin = el('button', '',
    turn.undone ? 'Bring this turn back…' : `Undo this turn${later ? ` and ${plural(later, 'later one')}` : ''}…`);
  const filesOnly = Object.assign(el('input', ''), { type: 'checkbox' });
  const [question, report] = [el('div', 'question'), Object.assign(el('p', ''), { role: 'alert' })];
  const controls = el('fieldset', 'undo', begin, el('label', 'dim', filesOnly, ' Only the files'), question, report);
  const cancel = () => question.replaceChildren();
  filesOnly.addEventListener('change', cancel);

  onPress(begin, () => attempt(controls, report, async () => {
    /** @type {Action} */
    const undo = { kind: 'undo', to, files_only: filesOnly.checked };
    const plan = await act({ ...undo, dry_run: true });
    const dropsOthers = plan.changes.some(({ kind }) => kind === 'conflict');
    const [yes, no] = [el('button', 'primary', 'Go back'), el('button', '', 'Cancel')];
    onPress(no, cancel);
    onPress(yes, () => attempt(controls, report, () => act({ ...undo, drop_others: dropsOthers }).finally(cancel)));
    const what = filesOnly.checked ? 'the files' : 'the files and the conversation';
    const when = to ? `after turn ${to}` : 'before the first turn';
    question.replaceChildren(describePlan(plan, `${what} back as they were ${when}`), yes, no);
    return plan;
  }));
  return controls;
}
