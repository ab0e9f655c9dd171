// What turns add up to: tokens, cost and changed files.

/** @import {Usage} from './types.js' */
import { asArray, asText } from './format.js';

const FILES_MAX = 10_000;
export const CHANGE_SIGNS = new Map([['added', '+'], ['changed', '~'], ['removed', '−']]);

/** @param {any} report of the files that a turn or a job changed */
export function listChanges(report) {
  return [...CHANGE_SIGNS.keys()].flatMap((change) =>
    asArray(report?.[change]).map((path) => ({ change, path: asText(path) })));
}

/** @param {Iterable<{usage?: Usage}>} turns */
export function totalUsage(turns) {
  /** @type {Usage} */
  const sum = { input_tokens: 0, output_tokens: 0, cache_read_tokens: 0, cache_write_tokens: 0 };
  for (const { usage } of turns) {
    if (!usage) continue;
    sum.input_tokens += usage.input_tokens;
    sum.output_tokens += usage.output_tokens;
    sum.cache_read_tokens += usage.cache_read_tokens;
    sum.cache_write_tokens += usage.cache_write_tokens;
    if (typeof usage.cost_usd === 'number') sum.cost_usd = (sum.cost_usd ?? 0) + usage.cost_usd;
  }
  return sum;
}

/** The change to each path, from before the first report to after the last. @param {any[]} reports */
export function netChanges(reports) {
  /** @type {Map<string, string>} */
  const files = new Map();
  let areMore = reports.some((report) => report?.truncated === true);
  for (const { change, path } of reports.flatMap(listChanges)) {
    const earlier = files.get(path);
    if (earlier === 'added' && change === 'removed') files.delete(path);
    else if (files.size >= FILES_MAX || path.length > 4096) areMore = true;
    else if (earlier !== 'added') files.set(path, earlier && change === 'added' ? 'changed' : change);
  }
  return { files, areMore };
}
