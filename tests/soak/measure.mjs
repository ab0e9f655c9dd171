// Samples what the bridge and the host hold, and judges whether it has grown.
import * as fs from 'node:fs';
import { join } from 'node:path';
import { descendants, processInfo } from '../fixtures/harness.mjs';

const KIB = 1024;
const TICKS_PER_SECOND = 100;
/** Fewer samples than this after the warm-up show no trend. */
const TREND_SAMPLES_MIN = 4;

/** Gives `fallback` if the file or the process has just gone. */
function unlessGone(read, fallback) {
  try {
    return read();
  } catch (error) {
    if (error.code === 'ENOENT' || error.code === 'ESRCH') return fallback;
    throw error;
  }
}

/** Of everything at any depth. */
export function pathsUnder(dir) {
  return unlessGone(() => fs.readdirSync(dir, { withFileTypes: true }), []).flatMap((entry) => {
    const path = join(dir, entry.name);
    return entry.isDirectory() ? [path, ...pathsUnder(path)] : [path];
  });
}

export function bytesUnder(dir, ending = '') {
  const files = pathsUnder(dir).filter((path) => path.endsWith(ending)).map((path) => unlessGone(() => fs.lstatSync(path)));
  return files.reduce((sum, status) => sum + (status?.isFile() ? status.size : 0), 0);
}

/** Used by this process and all below it, living or reaped. */
export function cpuSeconds() {
  const ticks = (pid) => {
    const stat = fs.readFileSync(`/proc/${pid}/stat`, 'utf8');
    return stat.slice(stat.lastIndexOf(')') + 2).split(' ').slice(11, 15).reduce((sum, field) => sum + Number(field), 0);
  };
  return [process.pid, ...descendants(process.pid)].reduce((sum, pid) => sum + unlessGone(() => ticks(pid), 0), 0) / TICKS_PER_SECOND;
}

const statusField = (pid, name) => Number(fs.readFileSync(`/proc/${pid}/status`, 'utf8').match(`${name}:\\s+(\\d+)`)[1]);

/** Only root may list those of the bridge, but since Linux 6.2 anyone may count them. */
function descriptors(pid) {
  return fs.statSync(`/proc/${pid}/fd`).size || fs.readdirSync(`/proc/${pid}/fd`).length;
}

/** These must come back to what they were at the first quiet point. */
export function sampleCounts({ bridge, host }) {
  const below = [bridge.pid, host.program.pid].flatMap(descendants);
  const journals = join(bridge.state, 'jobs');
  const ownFolders = [bridge.gangway.env.GANGWAY_HOME, bridge.gangway.env.TMPDIR, bridge.state];
  const isSegment = (path) => path.startsWith(journals) && path.endsWith('.journal');
  return {
    'bridge descriptors': descriptors(bridge.pid),
    'bridge threads': statusField(bridge.pid, 'Threads'),
    'host descriptors': descriptors(host.program.pid),
    'host threads': statusField(host.program.pid, 'Threads'),
    'child processes': below.length,
    zombies: below.filter((pid) => processInfo(pid)?.state === 'Z').length,
    'files but journals': ownFolders.flatMap(pathsUnder).filter((path) => !isSegment(path)).length,
  };
}

/** By how much each size may drift over a run, in KiB. */
export const ALLOWANCES = { 'bridge memory, KiB': 256, 'host heap, KiB': 64, 'disk, KiB': 64 };

/** The disk leaves out the journal of the agent that runs all along, which is there to grow. */
export async function sampleSizes({ bridge, host }) {
  const journals = join(bridge.state, 'jobs');
  const lasting = join(journals, fs.readdirSync(journals).find((name) => name.endsWith('-claude.1')));
  const disk = bytesUnder(bridge.state) - bytesUnder(lasting) + bytesUnder(bridge.gangway.env.GANGWAY_HOME);
  return {
    'bridge memory, KiB': statusField(bridge.pid, 'RssAnon') + statusField(bridge.pid, 'VmSwap'),
    'host heap, KiB': Math.round((await host.lanes.jobs.text('heap')) / KIB),
    'disk, KiB': Math.round(disk / KIB),
  };
}

export const peakMemory = (pid) => statusField(pid, 'VmHWM') * KIB;

/**
 * How much a series has grown after its first quarter, or undefined if it is too short to tell. The
 * slope is the median of those between all pairs of samples (Theil and Sen), so that one odd sample
 * neither makes a leak nor hides one.
 */
export function growth(series) {
  const warm = series.slice(Math.ceil(series.length / 4));
  if (warm.length < TREND_SAMPLES_MIN) return undefined;
  const slopes = warm.flatMap((later, j) => warm.slice(0, j).map((earlier, i) => (later - earlier) / (j - i)));
  return Math.round(slopes.sort((a, b) => a - b)[slopes.length >> 1] * (warm.length - 1));
}

/** A row for each measure: `{name, first, last, most, grown, allowed, failed}`. */
export function judge(samples) {
  return Object.keys(samples[0]).map((name) => {
    const series = samples.map((sample) => sample[name]);
    const [first, last, most] = [series[0], series.at(-1), Math.max(...series)];
    const allowed = ALLOWANCES[name] ?? 0;
    const grown = name in ALLOWANCES ? growth(series) : most - (name === 'zombies' ? 0 : first);
    return { name, first, last, most, grown, allowed, failed: grown > allowed };
  });
}
