// Where a batch's data comes from: the command's server, or blocks inside a report.

/** @import {Diff} from '../diff.js' */
/** @import {Batch, BatchRow} from './attempts.js' */
import { byId } from '../dom.js';
import { obtainKey, request } from '../source.js';
import { batchIsDone } from './attempts.js';

/**
 * @typedef {object} BatchSource
 * @property {boolean} isSaved
 * @property {() => Promise<Batch>} table
 * @property {(row: BatchRow) => Promise<Diff>} patch
 * @property {(row: BatchRow) => boolean} hasRun
 */

/** @returns {Batch | undefined} */
export const batchSaved = () => (document.getElementById('saved-batch') ? JSON.parse(byId('saved-batch').textContent) : undefined);

/** The blocks of an attempt's own saved page. @param {BatchRow} row */
export const batchSavedRun = ({ place }) =>
  /** @type {?HTMLTemplateElement} */ (document.getElementById(`saved-run-${place}`))?.content;

/** @param {Batch} batch @returns {BatchSource} */
function batchReport(batch) {
  return {
    isSaved: true,
    table: async () => batch,
    async patch(row) {
      const block = document.getElementById(`saved-patch-${row.place}`);
      if (block) return JSON.parse(block.textContent);
      return { problem: batchIsDone(row) ? 'this report had no room for it' : 'the attempt was not done' };
    },
    hasRun: (row) => Boolean(batchSavedRun(row)),
  };
}

/** @param {string} key @returns {BatchSource} */
function batchServer(key) {
  return {
    isSaved: false,
    table: async () => (await request('/batch', key)).json(),
    patch: async ({ name }) => (await request(`/patch?${new URLSearchParams({ of: name })}`, key)).json(),
    // Without a session of its own, the page would open on a neighbour's.
    hasRun: ({ state, shared, session }) => state !== 'waiting' && !(shared && !session),
  };
}

export async function batchOpenSource() {
  const saved = batchSaved();
  return saved ? batchReport(saved) : batchServer(await obtainKey());
}
