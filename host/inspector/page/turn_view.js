// One turn beside the list: where its time went, its diff, and the way back.

/** @import {Actor} from './actions.js' */
/** @import {Run} from './run.js' */
/** @import {Turn} from './turns.js' */
/** @import {Source} from './types.js' */
import { undoControls } from './actions.js';
import { turnDiff } from './diff.js';
import { Ingredients, byId, el, setChildren } from './dom.js';
import { duration } from './format.js';

/** @param {Turn} turn @param {number} now */
export function timeBar(turn, now) {
  const parts = Object.entries(turn.spent(now)).filter(([, ms]) => ms >= 1);
  const shares = parts.map(([name, ms]) => {
    const share = el('span', name);
    share.style.flexGrow = String(Math.round(ms));
    return share;
  });
  return el('div', 'spent',
    el('span', 'shares', ...shares),
    ...parts.map(([name, ms]) => el('span', `legend ${name}`, `${name} ${duration(ms)}`)));
}

export class TurnView {
  #source;
  #diffMadeFrom = new Ingredients();
  #undoMadeFrom = new Ingredients();

  /** @param {Source} source */
  constructor(source) {
    this.#source = source;
  }

  /** @param {?Turn} turn @param {Run} run @param {{now: number, fate: string, act: ?Actor}} view */
  show(turn, { entry, timeline: { turns } }, { now, fate, act }) {
    byId('turn').hidden = !turn;
    if (!turn) return;
    const facts = [
      turn.outcome.replace('_', ' ') || fate || 'running',
      turn.undone && 'undone',
      turn.from && duration((turn.to || now) - turn.from),
    ];
    setChildren(byId('turn-time'), [
      el('h2', '', `Turn ${turn.number}`, el('span', '', facts.filter(Boolean).join(' · '))),
      ...(turn.from ? [timeBar(turn, now)] : []),
    ]);
    if (this.#diffMadeFrom.changedTo(turn, turn.to, turn.files)) {
      byId('turn-diff').replaceChildren(turn.to && (turn.usedTools || !turn.from)
        ? turnDiff(this.#source, entry.name, turn.number)
        : el('p', 'dim', turn.to ? 'It used no tool, and changed no file.' : 'No diff: the turn has not ended.'));
    }
    const undoer = entry.latest.has_project && !turns.running ? act : null;
    if (this.#undoMadeFrom.changedTo(turn, turns.inEffect, undoer)) {
      byId('turn-undo').replaceChildren(undoer ? undoControls(turn, turns, undoer) : '');
    }
  }
}
