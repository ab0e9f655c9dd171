// Numbers and values as people read them.

/** @import {Usage} from './types.js' */

const twoDigits = (/** @type {number} */ n) => String(Math.floor(n)).padStart(2, '0');

/** @param {number} ms */
export function duration(ms) {
  const seconds = Math.max(0, ms) / 1000;
  if (seconds < 1) return `${Math.floor(seconds * 1000)} ms`;
  if (seconds < 60) return `${(Math.floor(seconds * 10) / 10).toFixed(1)} s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)}m ${twoDigits(seconds % 60)}s`;
  return `${Math.floor(seconds / 3600)}h ${twoDigits((seconds / 60) % 60)}m`;
}

/** Time since a session or a job began, as on a stopwatch. @param {number} ms */
export function stopwatch(ms) {
  const seconds = Math.max(0, ms) / 1000;
  const [hours, minutes] = [Math.floor(seconds / 3600), Math.floor(seconds / 60) % 60];
  if (hours) return `${hours}:${twoDigits(minutes)}:${twoDigits(seconds % 60)}`;
  return `${minutes}:${twoDigits(seconds % 60)}.${Math.floor(seconds * 10) % 10}`;
}

const GROUPED = new Intl.NumberFormat('en');
export const count = (/** @type {number} */ n) => GROUPED.format(n);

/** @param {number} n @param {string} noun */
export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? '' : 's'}`;

/** @param {number} bytes */
export function size(bytes) {
  const mib = bytes / 2 ** 20;
  return mib < 1024 ? `${mib.toFixed(mib < 10 ? 1 : 0)} MiB` : `${(mib / 1024).toFixed(1)} GiB`;
}

export const dollars = (/** @type {number} */ usd) => `$${usd.toFixed(usd < 1 ? 4 : 2)}`;

/** @param {Usage} usage */
export const tokens = (usage) =>
  usage.input_tokens + usage.output_tokens + usage.cache_read_tokens + usage.cache_write_tokens;

/** @param {unknown} value */
export const asArray = (value) => (Array.isArray(value) ? value : []);

/** Any JSON value as text: String() would throw on some. @param {unknown} value */
export const asText = (value) => (typeof value === 'string' ? value : JSON.stringify(value) ?? '');

const COLOUR_CODES = /\x1b\[[0-9;?]*[A-Za-z]/g;

export const uncoloured = (/** @type {string} */ text) => (text.includes('\x1b') ? text.replace(COLOUR_CODES, '') : text);

/** Two lines of a command must not read as one. @param {string} text */
export const oneLine = (text) => text.trimEnd().replace(/\r?\n/g, ' ↵ ');

/**
 * An object's members, one to a line, with their strings unescaped so that code reads as code.
 * @param {unknown} value
 */
export function fields(value) {
  if (!value || typeof value !== 'object' || Array.isArray(value)) return asText(value);
  const lines = Object.entries(value).map(([name, member]) => {
    const text = asText(member);
    return text.includes('\n')
      ? `${name}:\n  ${text.trimEnd().replaceAll('\n', '\n  ')}`
      : `${name}: ${text}`;
  });
  return lines.join('\n');
}
