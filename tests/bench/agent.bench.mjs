// A follow-up turn through Gangway against the same turn on the CLI's own pipes, and how fast an
// agent's output is decoded. The model is the scripted server, so a turn is nearly all CLI.
import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { startAgentBox } from '../fixtures/agents.mjs';
import { defer, environment, paths, scope, scratch, stop } from '../fixtures/harness.mjs';
import { interleave, median, succeed } from './kit.mjs';

const PAIRS = 3; // of processes, since one CLI process can be slower than another throughout
const WARM_UP = 5;
const TURNS = 40;
const TURN_RATIO_MAX = 1.1;
const DECODE_MIN = 200; // MiB/s

const verdict = (met) => (met ? 'met' : 'MISSED');

/** The same command line as Gangway's, with nothing in between. */
function startDirect(t, box, argv) {
  const env = environment(t, box.model.claudeEnv);
  const child = spawn(argv[0], argv.slice(1), { cwd: scratch(t), env, stdio: ['pipe', 'pipe', 'ignore'] });
  defer(t, () => stop([child.pid]));
  let ended;
  createInterface({ input: child.stdout }).on('line', (line) => JSON.parse(line).type === 'result' && ended());
  const send = (message) => child.stdin.write(`${JSON.stringify(message)}\n`);
  send({ type: 'control_request', request_id: 'initialize', request: { subtype: 'initialize' } });
  return (content) => new Promise((done) => {
    ended = done;
    send({ type: 'user', uuid: randomUUID(), client_composed: true, message: { role: 'user', content } });
  });
}

async function timePair(times) {
  const t = scope();
  try {
    const box = await startAgentBox(t, 'claude');
    const agent = box.drive();
    await agent.turn('hello');
    const [pid] = box.running(/^\S+claude --print/);
    const argv = fs.readFileSync(`/proc/${pid}/cmdline`, 'utf8').split('\0').slice(0, -1);
    const ways = { gangway: (prompt) => agent.turn(prompt), direct: startDirect(t, box, argv) };
    await ways.direct('hello');
    for (let i = -WARM_UP; i < TURNS; i++) {
      for (const name of i % 2 ? ['gangway', 'direct'] : ['direct', 'gangway']) {
        await sleep(30); // a CLI goes on working for a moment after its result
        const start = performance.now();
        await ways[name](`turn ${i}`);
        if (i >= 0) times[name].push(performance.now() - start);
      }
    }
  } finally {
    await t.close();
  }
}

async function followUpTurns() {
  const times = { gangway: [], direct: [] };
  for (let i = 0; i < PAIRS; i++) await timePair(times);
  const [gangway, direct] = [median(times.gangway), median(times.direct)];
  console.log(`follow-up turn, median of ${PAIRS * TURNS}: ${gangway.toFixed(1)} ms through Gangway, ` +
    `${direct.toFixed(1)} ms on Claude Code's pipes; ratio ${(gangway / direct).toFixed(2)} ` +
    `(at most ${TURN_RATIO_MAX}: ${verdict(gangway / direct <= TURN_RATIO_MAX)})`);
}

/** MiB per second of CPU time. */
async function decode(file) {
  const [speed, events] = (await succeed(paths.bench('agent-decode'), ['claude', file])).stdout.split(' ').map(Number);
  if (!events) throw new Error('the sample gave no events');
  return speed;
}

async function decoding() {
  const t = scope();
  const file = join(scratch(t), 'output');
  const recorded = fs.readFileSync(join(paths.root, 'tests/fixtures/transcripts/claude.txt'), 'utf8');
  const message = (size) => {
    const text = ''.padEnd(size, 'if (name === "gangway") return total + 1;\n');
    return `${JSON.stringify({ type: 'assistant', message: { content: [{ type: 'text', text }] } })}\n`;
  };
  const samples = {
    'a recorded session': recorded.match(/(?<=^< ).*\n/gm).join(''),
    'lines of 64 KiB': message(64 << 10),
    'lines of 1 MiB': message(1 << 20),
    'lines of 32 MiB': message(32 << 20),
  };
  for (const [name, sample] of Object.entries(samples)) {
    fs.writeFileSync(file, sample.repeat(Math.ceil((128 << 20) / sample.length)));
    const [speeds] = await interleave([() => decode(file)]);
    const speed = median(speeds);
    console.log(`decoding ${name}: ${speed} MiB/s (at least ${DECODE_MIN}: ${verdict(speed >= DECODE_MIN)})`);
  }
  await t.close();
}

await followUpTurns();
await decoding();
