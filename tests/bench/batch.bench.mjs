// A batch with an agent that costs next to nothing, so that what is measured is Gangway's own.
// TASKS (1000) scales every part. In the first the rivals take turns, since whoever goes first pays for a cold machine.
import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { withSystemCa } from '../fixtures/e2b/tls.mjs';
import { environment, paths, scratch, start, waitFor } from '../fixtures/harness.mjs';
import { onE2B } from '../fixtures/sandboxes.mjs';
import { plant, sh } from '../fixtures/trees.mjs';
import { interleave, median, report, runParts, succeed } from './kit.mjs';

const TASKS = Number(process.env.TASKS ?? 1000);
const JOBS = TASKS / 10;
const E2B_LIMITS = { maxSandboxes: JOBS / 10, rateLimit: { route: 'create', limit: 5, seconds: 1 } };
const EACH_MAX_MIB = 2;
const FLAT_MAX = 1.2;
const AGENT = ['--agent-bin', join(paths.root, 'tests/fixtures/light-agent.sh'), '--approve', 'all'];
const LOCAL = ['--provider', 'local', ...AGENT];

/** A folder with the repository `app`, and a file `tasks` of so many prompts. */
function prepare(t, count, word = 'edit') {
  const cwd = plant(scratch(t), { tasks: Array.from({ length: count }, (_, i) => `${word} ${i}\n`).join('') });
  sh(plant(join(cwd, 'app'), { 'code.txt': 'old\n' }), 'git init -q; git add .; git commit -qm first');
  return cwd;
}

function peakMiB(pid) {
  try {
    return fs.readFileSync(`/proc/${pid}/status`, 'utf8').match(/VmHWM:\s+(\d+)/)[1] / 1024;
  } catch {
    return 0; // it has just ended
  }
}

/** Runs a batch to its end, and gives its time and the most memory that it had. */
async function batch(t, count, jobs, { flags = LOCAL, env = environment(t), prefix = [], word, meanwhile } = {}) {
  const cwd = prepare(t, count, word);
  const [file, ...args] = [...prefix, paths.gangway, 'batch', 'tasks', '--out', 'out', '-j', `${jobs}`, ...flags];
  const began = performance.now();
  const program = start(t, file, args, { cwd, env });
  let mib = 0;
  const timer = setInterval(() => (mib = Math.max(mib, peakMiB(program.pid))), 20);
  const [{ code, stderr }] = await Promise.all([program.done, meanwhile?.()]).finally(() => clearInterval(timer));
  const ms = performance.now() - began;
  assert.equal(code, 0, stderr.slice(-4000));
  assert.equal(fs.readFileSync(join(cwd, 'out/results.jsonl'), 'utf8').split('\n').length, count + 1);
  return { ms, mib };
}

async function xargs(t, count, jobs, { flags = LOCAL, env = environment(t) } = {}) {
  const cwd = prepare(t, count);
  const began = performance.now();
  await succeed('xargs', ['-a', 'tasks', '-I', '{}', '-P', `${jobs}`, paths.gangway, 'run', ...flags, '{}'], { cwd, env });
  return { ms: performance.now() - began };
}

const seconds = ({ ms }) => `${(ms / 1000).toFixed(1)} s`;
const compare = (ours, theirs) => `${seconds(ours)}; xargs -P gangway run ${seconds(theirs)}; ratio ${(ours.ms / theirs.ms).toFixed(2)}`;
const reportRace = (name, ours, theirs) => report(name, compare(ours, theirs), ours.ms < theirs.ms);

function reportEach(where, count, many, one) {
  const each = (many.mib - one.mib) / (count - 1);
  report(`memory for a running task, ${where}`, `${each.toFixed(2)} MiB (at most ${EACH_MAX_MIB}); ` +
    `${many.mib.toFixed(0)} MiB for ${count}, ${one.mib.toFixed(0)} MiB for one`, each <= EACH_MAX_MIB);
}

await runParts({
  // Unlike its rival, the batch saves each task's result, recording and trajectory, and survives a kill.
  async xargs(t) {
    const rounds = await interleave([batch, xargs].map((rival) => async () => (await rival(t, TASKS, JOBS)).ms));
    reportRace(`${TASKS} tasks at -j ${JOBS}`, ...rounds.map((times) => ({ ms: median(times) })));
  },

  async limits(t) {
    const count = JOBS / 2;
    const options = async () => ({ flags: AGENT, env: (await onE2B(t, E2B_LIMITS)).gangway.env });
    reportRace(`${count} at once, under E2B's limits`, await batch(t, count, count, await options()), await xargs(t, count, count, await options()));
  },

  // Here both fetch a patch and a recording, and the sandboxes' git takes most of the time. It has no target.
  async project(t) {
    const [count, flags] = [JOBS / 2, [...LOCAL, '--push', 'app']];
    const ours = await batch(t, count, count, { flags });
    const theirs = await xargs(t, count, count, { flags: [...flags, '--patch', '{}.patch', '--save', '{}.gwr'] });
    report(`${count} at once, with a project`, compare(ours, theirs));
  },

  async growth(t) {
    const counts = [TASKS / 5, TASKS * 2];
    const [one, few, many] = [await batch(t, 1, 1), await batch(t, counts[0], JOBS), await batch(t, counts[1], JOBS)];
    const span = `${counts.join(' to ')} tasks`;
    const each = [few.ms / counts[0], many.ms / counts[1]];
    reportEach('local', JOBS, many, one);
    report(`memory, ${span}`, `${few.mib.toFixed(0)} to ${many.mib.toFixed(0)} MiB; ratio ${(many.mib / few.mib).toFixed(2)} (at most ${FLAT_MAX})`,
      many.mib / few.mib <= FLAT_MAX);
    report(`time for each, ${span}`, `${each.map((ms) => ms.toFixed(1)).join(' to ')} ms; ratio ${(each[1] / each[0]).toFixed(2)} (at most ${FLAT_MAX})`,
      each[1] / each[0] <= FLAT_MAX);
  },

  // Over TLS and with the system's CAs, which cost memory. All the turns run at the same time.
  async e2b(t) {
    async function held(count) {
      const { e2b, gangway } = await onE2B(t, { tls: true, maxSandboxes: count });
      async function meanwhile() {
        const holding = () => e2b.live().filter((sandbox) => fs.existsSync(sandbox.path('/home/user/held')));
        await waitFor(() => holding().length === count, { timeout: 300_000 });
        for (const sandbox of e2b.live()) fs.writeFileSync(sandbox.path('/home/user/go'), '');
      }
      return batch(t, count, count, { flags: AGENT, env: gangway.env, prefix: withSystemCa(t, e2b.env.SSL_CERT_FILE), word: 'hold', meanwhile });
    }
    reportEach('E2B', JOBS / 2, await held(JOBS / 2), await held(1));
  },
});
