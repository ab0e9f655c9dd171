// What the list on the left holds: each session with all its jobs, and each job that is no agent's.

/** @import {Job, Tone} from './types.js' */

/**
 * @typedef {object} Entry
 * @property {string} name
 * @property {string} address what `#job=` calls it
 * @property {boolean} isSession
 * @property {Job[]} jobs oldest first
 * @property {Job} latest
 */

/** What the causes of `why` are called. Any other goes by its own name, as a failure. */
const CAUSES = new Map(/** @type {[string, [string, Tone]][]} */ ([
  ['approval', ['needs approval', 'warn']],
  ['no_key', ['needs its key', 'warn']],
  ['model_error', ['model errors', 'warn']],
  ['turn_failed', ['turn unfinished', 'warn']],
  ['stopped', ['suspended', 'warn']],
  ['pipe_held', ['lingering', 'warn']],
  ['lingering', ['lingering', 'warn']],
  ['unread', ['blocked', 'warn']],
  ['journal_full', ['blocked', 'warn']],
  ['disk', ['blocked', 'warn']],
  ['host_tool', ['awaits a host tool', 'busy']],
  ['tool', ['working', 'busy']],
  ['model', ['working', 'busy']],
  ['busy', ['working', 'busy']],
  ['slow_reader', ['working', 'busy']],
  ['starting', ['starting', 'busy']],
  ['stopping', ['stopping', 'busy']],
  ['idle', ['idle', 'good']],
]));

/** Sessions first, and the newest of each kind first. @param {Job[]} jobs @returns {Entry[]} */
export function entriesOf(jobs) {
  const ids = new Set(jobs.map(({ id }) => id));
  /** @type {Map<string | Job, Entry>} */
  const entries = new Map();
  for (const job of jobs) {
    const name = job.session ?? job.id;
    const address = job.session && ids.has(name) ? job.id : name;
    const entry = entries.get(job.session ?? job) ??
      { name, address, isSession: job.session !== undefined, jobs: [], latest: job };
    entry.jobs.push(job);
    entry.latest = job;
    entries.set(job.session ?? job, entry);
  }
  return [...entries.values()].reverse().sort((a, b) => Number(b.isSession) - Number(a.isSession));
}

/** @param {Entry[]} entries @param {string} name of a job, or else of a session */
export function findEntry(entries, name) {
  return entries.find(({ jobs }) => jobs.some(({ id }) => id === name)) ??
    entries.find((entry) => entry.name === name);
}

/**
 * @param {Entry} entry
 * @param {string} fate the sandbox's, if it cannot be asked
 * @returns {[string, Tone]}
 */
export function stateOf({ latest: { state, status, stopped, blocked, cause } }, fate) {
  if (fate && state !== 'ended') return [fate, ''];
  const known = CAUSES.get(cause ?? '');
  if (known) return known;
  if (blocked) return ['blocked', 'warn'];
  if (status === undefined || state !== 'ended') return [state, state === 'running' ? 'busy' : 'warn'];
  if (stopped) return ['stopped', ''];
  if (cause && cause !== 'exited') return [cause.replaceAll('_', ' '), 'bad'];
  return status ? [`status ${status}`, 'bad'] : ['ended', 'good'];
}
