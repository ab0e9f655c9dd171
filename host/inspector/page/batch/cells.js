// The ways in which an attempt is named and described, in the table and above its diff.

/** @import {BatchRow} from './attempts.js' */
/** @import {BatchSource} from './source.js' */
import { addressOf } from '../address.js';
import { el } from '../dom.js';
import { dollars, duration } from '../format.js';
import { BATCH_STATES } from './attempts.js';
import { batchAddress } from './view.js';

export const batchCost = (/** @type {BatchRow} */ { cost }) => (cost === undefined ? '' : dollars(cost));
export const batchTime = (/** @type {BatchRow} */ { ms }) => (ms === undefined ? '' : duration(ms));

/** Its name, as a link to its run if there is one. @param {BatchRow} row @param {BatchSource} source */
export function batchName(row, source) {
  const session = row.session ? addressOf(row.session) : '';
  const name = source.hasRun(row)
    ? Object.assign(el('a', '', row.label), { href: batchAddress({ run: row.name }) + session })
    : el('span', '', row.label);
  return el('span', 'batch-name', name, row.isBest && el('span', 'batch-best', 'best'));
}

/** An attempt can fail after its turn has completed, which is then no news. @param {BatchRow} row */
export function batchOutcome({ state, outcome, step }) {
  const detail = outcome === 'completed' || outcome === state ? '' : (step ?? outcome)?.replaceAll('_', ' ');
  return el('span', `batch-state ${BATCH_STATES.get(state) ?? ''}`,
    el('span', 'label', state === 'left' ? 'left running' : state), el('span', 'dim', detail));
}
