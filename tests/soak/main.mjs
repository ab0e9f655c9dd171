// Usage: node tests/soak/main.mjs SECONDS SEED
//
// What `make soak` runs. It starts itself again with only a loopback and none of our environment.
import { spawnSync } from 'node:child_process';
import { baseEnv, paths, sanitized, scope } from '../fixtures/harness.mjs';
import { findIsolation } from '../fixtures/isolation.mjs';
import { soak } from './soak.mjs';
import { MIB } from './stage.mjs';

const CORES = 0.48;
const ROUND_SECONDS = 60;

const sum = (counts) => Object.values(counts).reduce((total, count) => total + count, 0);
const inMiB = (bytes) => `${(bytes / MIB).toFixed(1)} MiB`;
const listed = (counts) => Object.entries(counts).map(([name, count]) => `${name} ${count}`).join(', ');

function printSample(sample, elapsedMs) {
  console.log(`${String(Math.round(elapsedMs / 1000)).padStart(5)} s: ${listed(sample).replaceAll(', KiB', '')}`);
}

function printReport({ books, faults, kept, elapsedMs, coresUsed, peaks, connections, rows }) {
  const most = (name) => Math.max(...kept.map((amounts) => amounts[name]));
  console.log(`
${Math.round(elapsedMs / 1000)} s at ${coresUsed.toFixed(2)} of a core
${sum(books.operations)} operations: ${listed(books.operations)}
${sum(faults)} link faults: ${listed(faults)}
${connections} connections made, and ${books.hostsKilled} hosts killed
${inMiB(books.bytesCompared)} compared, and ${books.effectsCounted} effects counted: none lost or repeated
Kept when overfilled: ${most('endedJobs')} ended jobs, ${inMiB(most('unreadBytes'))} unread, ${inMiB(most('journalBytes'))} of journals
Peak memory: bridge ${inMiB(peaks.bridge)}, host ${inMiB(peaks.host)}
`);
  const line = (name, ...cells) => console.log(name.padEnd(20) + cells.map((cell) => String(cell).padStart(9)).join(''));
  line(`${kept.length} quiet points`, 'first', 'last', 'most', 'growth', 'allowed');
  for (const { name, first, last, most, grown, allowed, failed } of rows) {
    line(name, first, last, most, grown ?? 'too few', allowed, failed ? 'GROWN' : '');
  }
}

function runIsolated() {
  const [file, ...args] = [...findIsolation(), process.execPath, ...process.argv.slice(1)];
  const env = { ...baseEnv, GANGWAY_TEST_PATH: baseEnv.PATH, GANGWAY_BUILD: paths.build, TMPDIR: process.env.TMPDIR, SOAK_ISOLATED: '1' };
  process.on('SIGINT', () => {}); // the child gets it too, and cleans up
  return spawnSync(file, args, { env, stdio: 'inherit' }).status ?? 1;
}

async function run(seconds, seed) {
  const t = scope();
  for (const name of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.once(name, () => t.close().finally(() => process.exit(1)));
  console.log(`Soaking ${paths.build} for ${seconds} s, with seed ${seed}.`);
  try {
    const rounds = Math.max(2, Math.round(seconds / ROUND_SECONDS));
    const report = await soak(t, { seconds, rounds, seed, cores: CORES, onSample: printSample });
    // The sanitizer's own memory grows, and it looks for leaks itself.
    if (sanitized) report.rows = report.rows.filter(({ name }) => !/memory|heap/.test(name));
    printReport(report);
    return report.rows.some(({ failed }) => failed) ? 1 : 0;
  } catch (error) {
    console.error(error.message, error.cause ?? '');
    return 1;
  } finally {
    await t.close();
  }
}

const [seconds, seed] = process.argv.slice(2).map(Number);
if (!(seconds >= 0 && Number.isInteger(seed))) {
  console.error('usage: node tests/soak/main.mjs SECONDS SEED');
  process.exit(2);
}
process.exit(process.env.SOAK_ISOLATED ? await run(seconds, seed) : runIsolated());
