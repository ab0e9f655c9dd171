// A turn through a wrapper, beside the same on the CLI's own pipes.
//   node tests/bench/wrap.bench.mjs [claude] [codex] [warm] [start]
import assert from 'node:assert/strict';
import { createInterface } from 'node:readline';
import { paths, scratch, start } from '../fixtures/harness.mjs';
import { localEnvironment, pinned, scripted, startWrapBox } from '../fixtures/wrappers.mjs';
import { race, report, runParts, succeed } from './kit.mjs';

const TARGET = 1.15;
const WARM_TURNS = 10;
const ROUND_TRIP_MS = 100;
const STREAM = ['--output-format', 'stream-json', '--verbose', '--input-format', 'stream-json', '--allowedTools=Bash,Write'];
const EXEC = ['exec', '--experimental-json', '--skip-git-repo-check', '--sandbox', 'danger-full-access'];
const prompt = (content) => `${JSON.stringify({ type: 'user', message: { role: 'user', content } })}\n`;

function compare(name, [own, wrapped]) {
  const ratio = wrapped / own;
  report(name, `${wrapped.toFixed(0)} ms, against ${own.toFixed(0)} ms on its own pipes: ${ratio.toFixed(2)}x (target ${TARGET}x)`, ratio <= TARGET);
}

/** The CLI and its wrapper, each with the options to run it. */
async function rivals(t, agent) {
  const box = await startWrapBox(t, { direct: true });
  return [[paths[agent], { env: localEnvironment(t, box.model), cwd: scratch(t) }],
    [await box.wrap(agent, pinned(agent)), { env: box.env, cwd: scratch(t) }]];
}

/** One process for one turn, as each SDK has by default. */
async function cold(t, agent, args, input) {
  const turns = (await rivals(t, agent)).map(([file, options]) => async () => {
    assert.match((await succeed(file, args, { ...options, input })).stdout, /FizzBuzz/);
  });
  for (const turn of turns) await turn();
  compare(`wrap: ${agent}, start to exit`, await race(...turns));
}

async function warm(t) {
  const turns = (await rivals(t, 'claude')).map(([file, options]) => {
    const program = start(t, file, STREAM, options);
    const lines = createInterface({ input: program.child.stdout })[Symbol.asyncIterator]();
    return async () => {
      for (let i = 0; i < WARM_TURNS; i++) {
        program.stdin.write(prompt('fizzbuzz'));
        while (JSON.parse((await lines.next()).value).type !== 'result');
      }
    };
  });
  for (const turn of turns) await turn();
  compare('wrap: claude, a later turn', (await race(...turns)).map((ms) => ms / WARM_TURNS));
}

async function roundTrips(t) {
  const box = await startWrapBox(t);
  const wrapper = await box.wrap('claude', scripted(t, 'cat'));
  const [near, far] = await race(...[0, ROUND_TRIP_MS / 2].map((delayMs) => () => {
    box.relay.options.delayMs = delayMs;
    return succeed(wrapper, STREAM, { env: box.env, input: prompt('hello') });
  }));
  report('wrap: its own cost, start to exit', `${near.toFixed(0)} ms and ${((far - near) / ROUND_TRIP_MS).toFixed(1)} round trips`);
}

await runParts({
  claude: (t) => cold(t, 'claude', STREAM, prompt('fizzbuzz')),
  codex: (t) => cold(t, 'codex', EXEC, 'fizzbuzz'),
  warm,
  start: roundTrips,
});
