// What a job adds up to: tokens, cost and changed files.

/** @import {Usage} from './types.js' */
import { asArray, asText } from './format.js';

const FILES_MAX = 10_000;
const SIGNS = { added: '+', changed: '~', removed: '−' };

/** @type {Usage} */
const NO_USAGE = { input_tokens: 0, output_tokens: 0, cache_read_tokens: 0, cache_write_tokens: 0 };

/** @param {any} report of the files that a turn or a job changed */
export function listChanges(report) {
  return Object.entries(SIGNS).flatMap(([change, sign]) =>
    asArray(report?.[change]).map((path) => ({ change, sign, path: asText(path) })));
}

/** @param {Usage} a @param {Usage} b @returns {Usage} */
function addUsage(a, b) {
  const costs = [a.cost_usd, b.cost_usd].filter((cost) => typeof cost === 'number');
  return {
    input_tokens: a.input_tokens + b.input_tokens,
    output_tokens: a.output_tokens + b.output_tokens,
    cache_read_tokens: a.cache_read_tokens + b.cache_read_tokens,
    cache_write_tokens: a.cache_write_tokens + b.cache_write_tokens,
    cost_usd: costs.length ? costs.reduce((sum, cost) => sum + cost) : undefined,
  };
}

export class Totals {
  turns = 0;
  /** The net change to each path. @type {Map<string, {change: string, sign: string}>} */
  files = new Map();
  filesLeftOut = false;
  #ofEndedTurns = NO_USAGE;
  #ofRunningTurn = NO_USAGE;

  get usage() {
    return addUsage(this.#ofEndedTurns, this.#ofRunningTurn);
  }

  setRunningTurn(usage = NO_USAGE) {
    this.#ofRunningTurn = usage;
  }

  endTurn(usage = NO_USAGE) {
    this.turns++;
    this.#ofEndedTurns = addUsage(this.#ofEndedTurns, usage);
    this.#ofRunningTurn = NO_USAGE;
  }

  /** @param {any} report */
  addFiles(report) {
    this.filesLeftOut ||= report?.truncated === true;
    for (const { change, sign, path } of listChanges(report)) {
      const isNew = this.files.get(path)?.change === 'added';
      if (isNew && change === 'removed') this.files.delete(path);
      else if (this.files.size >= FILES_MAX || path.length > 4096) this.filesLeftOut = true;
      else if (!isNew) this.files.set(path, { change, sign });
    }
  }
}
