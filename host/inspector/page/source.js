// The two places that data comes from: the command's server, and blocks inside a saved page.

/** @import {Source, Survey} from './types.js' */
import { addressed, amendAddress } from './address.js';

const PIECE = 64 * 1024;
const NO_SERVER = '`gangway inspect` is no longer running. What it had sent is still shown.';

/** The attempt of a batch that the page is about, as ID/NUMBER. */
export const ADDRESSED_RUN = new URLSearchParams(location.search).get('run');

const parseLines = (/** @type {string} */ text) => text.split('\n').filter(Boolean).map((line) => JSON.parse(line));

/** @returns {Source} */
function savedSource() {
  const block = (/** @type {string} */ id) => document.getElementById(id)?.textContent ?? '';
  /** @type {Survey} */
  const survey = JSON.parse(block('saved-survey'));
  /** @type {import('./diff.js').Diff[]} */
  let diffs;
  const place = (/** @type {string} */ job) => survey.jobs.findIndex(({ id }) => id === job);
  return {
    survey: async (job) => ({ ...survey, ...JSON.parse(block(`saved-why-${place(job)}`) || '{}') }),
    async *feed(job) {
      const text = block(`saved-feed-${place(job)}`);
      for (let at = 0; at < text.length; at += PIECE) yield text.slice(at, at + PIECE);
    },
    diffs: async () => (diffs ??= parseLines(block('saved-diffs'))),
    answer: () => Promise.reject(new Error('A saved page cannot answer.')),
    act: () => Promise.reject(new Error('A saved page cannot act.')),
  };
}

/** @param {string} path @param {string} key @param {RequestInit} [options] */
export async function request(path, key, options) {
  const headers = { Authorization: `Bearer ${key}` };
  const url = new URL(path, location.href);
  if (ADDRESSED_RUN) url.searchParams.set('run', ADDRESSED_RUN);
  const response = await fetch(url, { ...options, headers }).catch(() => {
    throw new Error(NO_SERVER);
  });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

/**
 * Trades the address's one-time secret for a key. A cookie would also go to every other port of
 * this host, such as one that is forwarded to the sandbox; local storage stays with this one.
 */
export async function obtainKey() {
  const secret = addressed('secret');
  const kept = localStorage.getItem('key');
  if (!secret) return kept ?? '';
  amendAddress('secret', '');
  try {
    const key = await (await request('/enter', secret, { method: 'POST' })).text();
    localStorage.setItem('key', key);
    return key;
  } catch (error) {
    if (kept) return kept; // the same browser has opened the address again
    throw error;
  }
}

/** @param {string} key @returns {Source} */
function servedSource(key) {
  const about = (/** @type {string} */ job) => new URLSearchParams({ job });
  return {
    survey: async (job) => (await request(`/survey?${about(job)}`, key)).json(),
    async *feed(job, signal) {
      const { body } = await request(`/feed?${about(job)}`, key, { signal });
      const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
      while (reader) {
        const { done, value } = await reader.read().catch(() => {
          throw new Error(NO_SERVER);
        });
        if (done) return;
        yield value;
      }
    },
    async diffs(session, turn) {
      const response = await request(`/diffs?${new URLSearchParams({ session, turn: String(turn) })}`, key);
      return parseLines(await response.text());
    },
    async answer(answer) {
      await request('/answer', key, { method: 'POST', body: JSON.stringify(answer) });
    },
    act: async (action) => (await request('/act', key, { method: 'POST', body: JSON.stringify(action) })).json(),
  };
}

export async function openSource() {
  return document.getElementById('saved-survey') ? savedSource() : servedSource(await obtainKey());
}
