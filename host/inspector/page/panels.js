// What stands around the list: the sessions and jobs, the `why` answer, processes, usage and files.

/** @import {Entry} from './entries.js' */
/** @import {Run} from './run.js' */
/** @import {Process, Survey, Why} from './types.js' */
import { addressOf } from './address.js';
import { byId, el, setChildren, setText } from './dom.js';
import { stateOf } from './entries.js';
import { count, dollars, duration, plural, size, tokens } from './format.js';
import { CHANGE_SIGNS, totalUsage } from './totals.js';

const LISTED_MAX = 200;
const DEPTH_MAX = 8;
const STALE_MS = 5000;

const PROCESS_STATES = new Map(Object.entries({
  R: 'running', S: 'asleep', D: 'on disk', T: 'stopped', t: 'traced', Z: 'zombie',
}));

const leftOut = (/** @type {number} */ n) => (n > 0 ? [el('p', 'dim', `and ${count(n)} more`)] : []);

/** @param {Entry} entry @param {boolean} isCurrent @param {string} fate */
function entryLink(entry, isCurrent, fate) {
  const [state, tone] = stateOf(entry, fate);
  const link = el('a', `job ${tone}`,
    el('span', 'label', entry.name),
    el('span', 'state', state),
    !entry.isSession && el('span', 'command', entry.latest.command));
  link.href = addressOf(entry.address);
  if (isCurrent) link.ariaCurrent = 'page';
  return link;
}

/**
 * Of very many, those around the current one, and those that need attention.
 * @param {Entry[]} entries
 * @param {Entry | undefined} current
 * @param {string} fate
 */
export function showEntries(entries, current, fate) {
  const place = current ? entries.indexOf(current) : 0;
  const from = Math.max(0, Math.min(place - LISTED_MAX / 2, entries.length - LISTED_MAX));
  const listed = entries.filter((entry, i) => (i >= from && i < from + LISTED_MAX) || stateOf(entry, fate)[1] === 'warn');
  const links = listed.map((entry) => entryLink(entry, entry === current, fate));
  const sessions = listed.filter(({ isSession }) => isSession).length;
  const group = (/** @type {string} */ title, /** @type {HTMLElement[]} */ members) =>
    (members.length ? [el('h2', '', title), ...members] : []);
  const hadFocus = byId('jobs').contains(document.activeElement);
  setChildren(byId('jobs'), [
    ...group('Sessions', links.slice(0, sessions)), ...group('Jobs', links.slice(sessions)), ...leftOut(entries.length - links.length),
  ]);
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

/**
 * @param {Why | undefined} why
 * @param {Entry | undefined} entry
 * @param {Survey} survey
 * @param {{now: number, fate: string, turned: number}} view
 */
export function showWhy(why, entry, { name, live, is_recording: isRecording }, { now, fate, turned }) {
  const found = why ? why.time_us / 1000 : now;
  const sentence = why?.sentence ?? (entry?.isSession ? '' : entry?.latest.ending ?? '');
  const advice = why?.advice ?? '';
  const lines = [
    sentence,
    // A recording does not know the sandbox that a command would need.
    isRecording && advice.includes(' BOX ') ? '' : advice.replace(' BOX ', () => ` ${name} `),
    why && !live ? `As it was when this was saved: ${new Date(found).toLocaleString()}.` : '',
    live && now - found > STALE_MS ? `As it was ${plural(Math.floor((now - found) / 1000), 'second')} ago.` : '',
  ];
  byId('why').hidden = !sentence;
  byId('why').ariaBusy = String(found < turned);
  byId('why').className = entry ? stateOf(entry, fate)[1] : '';
  setChildren(byId('why-answer'), lines.filter(Boolean).map(prose));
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

/** Undone turns count too, since they were paid for. @param {Run} run */
export function showUsage({ entry, timeline: { turns } }) {
  const usage = totalUsage(turns.all.values());
  byId('usage-panel').hidden = !entry.isSession;
  setText(byId('cost'), usage.cost_usd === undefined ? '–' : dollars(usage.cost_usd));
  const costed = [...turns.all.values()].filter((turn) => turn.usage?.cost_usd !== undefined).length;
  setText(byId('cost-of'), costed && costed < turns.all.size ? `for ${count(costed)} of ${count(turns.all.size)} turns` : 'cost');
  setText(byId('tokens'), count(tokens(usage)));
  const parts = Object.entries({
    Input: usage.input_tokens,
    Output: usage.output_tokens,
    'Cache read': usage.cache_read_tokens,
    'Cache write': usage.cache_write_tokens,
    Turns: turns.all.size,
  });
  setChildren(byId('usage'), parts.flatMap(([name, n]) => [el('dt', '', name), el('dd', '', count(n))]));
}

/** @param {Run['changes']} changes */
export function showFiles({ files, areMore }) {
  const items = [...files].slice(0, LISTED_MAX).map(([path, change]) => {
    const item = el('div', `file ${change}`, el('span', 'sign', CHANGE_SIGNS.get(change)), el('span', '', path));
    item.title = change;
    return item;
  });
  byId('files-panel').hidden = !files.size;
  setChildren(byId('files'), [...items, ...leftOut(files.size - items.length)]);
  setText(byId('file-count'), `${areMore ? 'over ' : ''}${plural(files.size, 'file')}`);
}
