// How long a program's own descriptor waits while its poll() loop drives 50 tasks on the E2B stand-in.
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { paths, start } from '../fixtures/harness.mjs';
import { startTasks } from '../fixtures/tasks.mjs';
import { report, runParts } from './kit.mjs';

const TASKS = 50;
const P99_MAX_MS = 20;

// A process of its own does the timing, since the stand-in keeps this one's event loop busy. It asks
// `cat` too, which shows what the machine's load alone costs.
const TIMER = `
import { spawn } from 'node:child_process';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
const asker = (file, args) => {
  const child = spawn(file, args, { stdio: ['pipe', 'pipe', 'inherit'] });
  const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  const times = [];
  child.stdin.on('error', () => {});
  async function ask() {
    const began = performance.now();
    child.stdin.write('\\n');
    for (let line; !(line = await lines.next()).done;) if (!line.value.startsWith('try')) return times.push(performance.now() - began);
    return false;
  }
  return { child, times, ask };
};
const [example, cat] = [asker(process.argv[1], process.argv.slice(2)), asker('cat', [])];
example.child.on('exit', (code) => { process.exitCode = code; });
while (await example.ask() && await cat.ask()) await sleep(5);
cat.child.stdin.end();
console.log(JSON.stringify([example.times.slice(1), cat.times.slice(1)]));
`;

const p99 = (times) => times.toSorted((a, b) => a - b)[Math.floor(times.length * 0.99)];

await runParts({
  async latency(t) {
    const { gangway, app } = await startTasks(t, { provider: 'e2b', kind: 'fake', settings: { maxSandboxes: TASKS } });
    const example = [paths.example('many-tasks'), TASKS, 'shell echo new >code.txt', join(paths.root, 'tests/fixtures/fake-agent.mjs')];
    const timer = start(t, process.execPath, ['--input-type=module', '-e', TIMER, ...example.map(String)], { env: gangway.env, cwd: app });
    const { code, stdout, stderr } = await timer.done;
    assert.equal(code, 0, stderr);
    const [own, cat] = JSON.parse(stdout);
    report(`own descriptor beside ${TASKS} tasks`, `p99 ${p99(own).toFixed(1)} ms of ${own.length} (at most ${P99_MAX_MS}); ` +
      `${(p99(own) / p99(cat)).toFixed(2)} times that of cat under the same load`, p99(own) <= P99_MAX_MS);
  },
});
