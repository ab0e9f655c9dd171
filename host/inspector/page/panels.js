// What stands around the list: the jobs, the `why` answer, processes, usage and files.

/** @import {Job, Process, Tone, Why} from './types.js' */
/** @import {Totals} from './totals.js' */
import { byId, el, setChildren, setText } from './dom.js';
import { count, dollars, duration, plural, size, tokens } from './format.js';

const LISTED_MAX = 200;
const DEPTH_MAX = 8;

const PROCESS_STATES = new Map(Object.entries({
  R: 'running', S: 'asleep', D: 'on disk', T: 'stopped', t: 'traced', Z: 'zombie',
}));

/** @param {number} total */
const leftOut = (total) =>
  (total > LISTED_MAX ? [el('p', 'dim', `and ${count(total - LISTED_MAX)} more`)] : []);

/** @param {Job} job @returns {Tone} */
function toneOfJob({ state, status }) {
  if (status === undefined) return state === 'running' ? 'busy' : 'warn';
  return status === 0 ? 'good' : 'bad';
}

/** Newest first; of very many, those around the current one. */
export function showJobs(/** @type {Job[]} */ jobs, /** @type {string} */ current) {
  const newest = jobs.toReversed();
  const place = newest.findIndex(({ id }) => id === current);
  const from = Math.max(0, Math.min(place - LISTED_MAX / 2, jobs.length - LISTED_MAX));
  const links = newest.slice(from, from + LISTED_MAX).map((job) => {
    const link = el('a', `job ${toneOfJob(job)}`,
      el('span', 'label', job.id),
      el('span', 'dim', job.status ? `status ${job.status}` : job.state),
      el('span', 'command', job.session ? `session ${job.session}` : job.command));
    link.href = `#${new URLSearchParams({ job: job.id })}`;
    if (job.id === current) link.ariaCurrent = 'page';
    return link;
  });
  const hadFocus = byId('jobs').contains(document.activeElement);
  setChildren(byId('jobs'), [...links, ...leftOut(jobs.length)]);
  if (hadFocus && !byId('jobs').contains(document.activeElement)) {
    links.find((link) => link.ariaCurrent)?.focus();
  }
}

/** A sentence of the library's, whose `quoted` parts are code. @param {string} sentence */
function prose(sentence) {
  const parts = sentence.split('`');
  if (parts.length % 2 === 0 || parts.length > 20) return el('p', '', sentence);
  return el('p', '', ...parts.map((part, i) => (i % 2 ? el('code', '', part) : part)));
}

/** @param {Job | undefined} job @param {Why | undefined} why */
export function showWhy(job, why) {
  const sentence = why?.sentence ?? job?.ending ?? '';
  byId('why').hidden = !sentence;
  byId('why').className = job ? toneOfJob(job) : '';
  setChildren(byId('why-answer'), [sentence, why?.advice ?? ''].map(prose));
}

/** @param {Process} process */
function processRow(process) {
  const { pid, depth, state, waiting, command } = process;
  const branch = depth > 0 ? `${'  '.repeat(Math.min(depth, DEPTH_MAX) - 1)}└ ` : '';
  const doing = state === 'S' && waiting ? `awaits ${waiting}` : PROCESS_STATES.get(state) ?? state;
  const row = el('tr', '',
    el('td', 'command', el('span', 'dim', branch), command.replace(/^\/\S*\//, '')),
    el('td', 'dim', String(pid)),
    el('td', state === 'S' ? 'dim' : '', doing),
    el('td', '', `${process.cpu_percent}%`),
    el('td', '', size(process.rss_bytes)));
  row.title = `${command}\n${duration(process.age_ms)} old, ${duration(process.cpu_ms)} of CPU`;
  return row;
}

/** @param {Why | undefined} why */
export function showProcesses(why) {
  const processes = why?.processes ?? [];
  byId('processes-panel').hidden = !processes.length;
  setChildren(byId('processes'), processes.slice(0, LISTED_MAX).map(processRow));
  setText(byId('process-count'), count(processes.length));
}

/** @param {Totals} totals @param {boolean} isAgent */
export function showUsage({ usage, turns }, isAgent) {
  byId('usage-panel').hidden = !isAgent;
  setText(byId('cost'), usage.cost_usd === undefined ? '–' : dollars(usage.cost_usd));
  setText(byId('tokens'), count(tokens(usage)));
  const parts = Object.entries({
    Input: usage.input_tokens,
    Output: usage.output_tokens,
    'Cache read': usage.cache_read_tokens,
    'Cache write': usage.cache_write_tokens,
    'Turns ended': turns,
  });
  setChildren(byId('usage'), parts.flatMap(([name, n]) => [el('dt', '', name), el('dd', '', count(n))]));
}

/** @param {Totals} totals */
export function showFiles({ files, filesLeftOut }) {
  const items = [...files].slice(0, LISTED_MAX).map(([path, { change, sign }]) => {
    const item = el('div', `file ${change}`, el('span', 'sign', sign), el('span', '', path));
    item.title = change;
    return item;
  });
  byId('files-panel').hidden = !files.size;
  setChildren(byId('files'), [...items, ...leftOut(files.size)]);
  setText(byId('file-count'), `${filesLeftOut ? 'over ' : ''}${plural(files.size, 'file')}`);
}
