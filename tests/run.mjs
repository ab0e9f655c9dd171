// Usage: node tests/run.mjs [--plain | --sanitized] [--verbose] [FILE...]
//
// Runs the unit programs and the fuzz corpus, then the end-to-end files on the plain build and on
// the sanitized one. It builds nothing: `make test` does that first.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import * as fs from 'node:fs';
import { basename, join, relative, resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { baseEnv, defer, node22, paths, scope, scratch } from './fixtures/harness.mjs';
import { findIsolation } from './fixtures/isolation.mjs';
import { commandLine, startedIn, stop, waitFor } from './fixtures/processes.mjs';

const AT_ONCE = 2;
const CANNOT_RUN = 77; // the exit status of a program that this machine does not suit; it prints why
const FILE_SECONDS = Number(process.env.GANGWAY_TEST_TIMEOUT ?? 600);
const SANITIZED = join(paths.build, 'sanitize');
const REPORTS = join(SANITIZED, 'reports');
const IN_CI = process.env.CI === 'true';

const { values: flags, positionals: named } = parseArgs({
  allowPositionals: true,
  options: Object.fromEntries(['plain', 'sanitized', 'verbose'].map((f) => [f, { type: 'boolean' }])),
});

// ---- What to run ----

const matches = (text, pattern) => [...text.matchAll(pattern)].map((match) => match[1]);

/** A cmocka program: a unit test, or a fuzz target that replays its corpus. */
function unitJob(file) {
  const target = /(\w+)_fuzz\.c$/.exec(file)?.[1];
  return {
    label: relative(paths.root, file),
    build: SANITIZED,
    argv: () => target
      ? [join(SANITIZED, 'targets', target), join(paths.root, 'tests/fuzz/corpus', target)]
      : [join(SANITIZED, 'unit', basename(file, '.c'))],
    tally({ code, output }) {
      if (code === CANNOT_RUN) return { passed: 0, failed: 0, skips: [output.trim()], finished: true };
      const passed = matches(output, /^\[ +OK \] (.*)/gm).length;
      const skips = [...new Set(matches(output, /^\[ +SKIPPED \] (\S+)$/gm))];
      const failed = matches(output, /^\[ RUN +\] (.*)/gm).length - passed - skips.length;
      return { passed, failed, skips, finished: /^\[=+\] .*test\(s\) run/m.test(output) };
    },
  };
}

function endToEndJob(file, build) {
  const reporter = (kind, to) => [`--test-reporter=${kind}`, `--test-reporter-destination=${to}`];
  return {
    label: relative(paths.root, file) + (build === SANITIZED ? ' (sanitized)' : ''),
    build,
    mayBeEmpty: build === SANITIZED, // every test in it may be a plainTest
    argv: (dir) => [process.execPath, ...reporter('spec', 'stdout'), ...reporter('tap', `${dir}/tap`), file],
    tally(_ending, dir) {
      if (!fs.existsSync(`${dir}/tap`)) return { passed: 0, failed: 0, skips: [], finished: true };
      const tap = fs.readFileSync(`${dir}/tap`, 'utf8');
      const count = (name) => Number(matches(tap, new RegExp(`^# ${name} (\\d+)$`, 'gm')).at(-1) ?? 0);
      return {
        passed: count('pass'),
        failed: count('fail') + count('cancelled'),
        skips: matches(tap, /^ *(?:not )?ok \d+ - (.* # [A-Z]{4}.*)/gm),
        finished: /^# duration_ms /m.test(tap),
      };
    },
  };
}

function listJobs() {
  const inFolder = (name, ending) => {
    const dir = join(paths.root, 'tests', name);
    const names = fs.existsSync(dir) ? fs.readdirSync(dir, { recursive: true }).sort() : [];
    return names.filter((file) => file.endsWith(ending)).map((file) => join(dir, file));
  };
  const files = named.length
    ? named.map((file) => resolve(file))
    : [...inFolder('unit', '_test.c'), ...inFolder('fuzz', '_fuzz.c'), ...inFolder('e2e', '.test.mjs')];
  const units = files.filter((file) => file.endsWith('.c'));
  const scripts = files.filter((file) => !units.includes(file));
  const builds = [!flags.sanitized && paths.build, !flags.plain && SANITIZED].filter(Boolean);
  return [...units.map(unitJob), ...builds.flatMap((b) => scripts.map((file) => endToEndJob(file, b)))];
}

// ---- How to run it ----

const isolation = findIsolation();
const sharedEnv = {
  ...baseEnv,
  CI: process.env.CI,
  GANGWAY_DEPS: process.env.GANGWAY_DEPS,
  GANGWAY_TEST_PATH: baseEnv.PATH,
  GANGWAY_NODE22: node22() ?? '',
};

/** Runs the job's program. Its output goes to a file, which a stray daemon cannot hold open on us. */
async function execute(t, job, dir) {
  const [file, ...args] = [...isolation, ...job.argv(dir)];
  const log = fs.openSync(`${dir}/output`, 'a');
  const child = spawn(file, args, {
    cwd: paths.root,
    env: { ...sharedEnv, HOME: `${dir}/home`, TMPDIR: dir, GANGWAY_BUILD: job.build },
    stdio: ['ignore', log, log],
  });
  fs.closeSync(log);
  const end = () => child.pid && child.exitCode === null && !child.signalCode && stop([child.pid]);
  defer(t, end);
  let hung = false;
  const timer = setTimeout(() => {
    hung = true;
    end();
  }, FILE_SECONDS * 1000);
  const [code, signal] = await once(child, 'exit').catch((error) => [error.message]);
  clearTimeout(timer);
  return { code, signal, hung, output: fs.readFileSync(`${dir}/output`, 'utf8') };
}

/** What went wrong with the file as a whole, beyond the failures that it counted itself. */
function findFault(job, { code, signal, hung }, { passed, failed, skips, finished }) {
  if (hung) return `still running after ${FILE_SECONDS} s`;
  if (signal) return `killed by ${signal}`;
  if (code !== 0 && !failed && !(code === CANNOT_RUN && skips.length)) return `exited with ${code}`;
  if (!finished) return 'ended before its last test';
  if (!passed && !failed && !skips.length && !job.mayBeEmpty) return 'ran no test';
  return null;
}

async function findLeftovers(dir) {
  await waitFor(() => !startedIn(dir).length, { timeout: 5000 }).catch(() => {});
  const left = startedIn(dir).map((pid) => `\n      ${pid} ${commandLine(pid)}`);
  return left.length ? `left processes running:${left.join('')}` : null;
}

// ---- Results ----

const total = { passed: 0, failed: 0, skipped: 0 };
const failures = [];
const running = new Set();

function report(job, seconds, output, { passed, failed, skips }, faults) {
  failed += faults.length + (IN_CI ? skips.length : 0);
  total.passed += passed;
  total.failed += failed;
  total.skipped += IN_CI ? 0 : skips.length;
  if (failed) failures.push(job.label);
  const counts = `${passed}/${passed + failed}`.padStart(7);
  console.log(`${failed ? 'FAIL' : 'ok  '} ${counts} ${seconds.toFixed(1).padStart(6)} s  ${job.label}`);
  if (failed || flags.verbose) console.log(output.trimEnd().replace(/^/gm, '    | '));
  for (const skip of skips) console.log(`    skipped${IN_CI ? ', which CI does not allow' : ''}: ${skip}`);
  for (const fault of faults) console.log(`    ${fault}`);
}

async function runJob(job) {
  const t = scope();
  running.add(t);
  const dir = scratch(t);
  fs.chmodSync(dir, 0o755); // a test may run a job as another user
  fs.mkdirSync(`${dir}/home`);
  const began = performance.now();
  const ending = await execute(t, job, dir);
  if (!running.has(t)) return;
  const seconds = (performance.now() - began) / 1000;
  const tally = job.tally(ending, dir);
  const faults = [findFault(job, ending, tally), await findLeftovers(dir)].filter(Boolean);
  await t.close();
  running.delete(t);
  report(job, seconds, ending.output, tally, faults);
  reportSanitizers(job.label);
}

const seenReports = new Set();

/** Files run side by side, so a report belongs to this one or to its neighbour. */
function reportSanitizers(label) {
  for (const name of fs.readdirSync(REPORTS).filter((file) => !seenReports.has(file))) {
    seenReports.add(name);
    total.failed++;
    failures.push(relative(paths.root, join(REPORTS, name)));
    console.log(`FAIL a sanitizer wrote ${failures.at(-1)} by the end of ${label}`);
    console.log(fs.readFileSync(join(REPORTS, name), 'utf8').trim().replace(/^/gm, '    | '));
  }
}

// ---- Main ----

const jobs = listJobs();
if (!isolation.length) console.log('This machine gives no network namespace; tests run without one.');

fs.rmSync(REPORTS, { recursive: true, force: true });
fs.mkdirSync(REPORTS, { recursive: true });
fs.chmodSync(REPORTS, 0o1777);

let interrupted = false;
for (const name of ['SIGINT', 'SIGTERM', 'SIGHUP']) {
  process.on(name, async () => {
    if (interrupted) return;
    interrupted = true;
    const scopes = [...running];
    running.clear();
    await Promise.allSettled(scopes.map((t) => t.close()));
    console.log(`Stopped by ${name}.`);
    process.exit(1);
  });
}

async function worker() {
  while (jobs.length && !interrupted) await runJob(jobs.shift());
}
await Promise.all(Array.from({ length: AT_ONCE }, worker));

if (!interrupted) {
  if (failures.length) console.log(`\nFailed:\n${failures.map((name) => `  ${name}`).join('\n')}`);
  const skipped = total.skipped ? `, ${total.skipped} skipped` : '';
  console.log(`\n${total.passed} passed, ${total.failed} failed${skipped}`);
  process.exitCode = total.failed || !(total.passed + total.skipped) ? 1 : 0;
}
