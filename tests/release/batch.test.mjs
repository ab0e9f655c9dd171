// A batch with the real CLIs on the E2B stand-in, through every fault at once. TASKS (200) sets its
// size, and SEED the faults.
import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import * as fs from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseLines } from '../fixtures/agents.mjs';
import { listen } from '../fixtures/e2b/http.mjs';
import { noSandboxes } from '../fixtures/e2b/index.mjs';
import { CLAUDE_QUIET, defer, envFlags } from '../fixtures/harness.mjs';
import { seededRandom } from '../fixtures/relay.mjs';
import { bridgesIn } from '../fixtures/sandboxes.mjs';
import { startTasks } from '../fixtures/tasks.mjs';
import { plant, read } from '../fixtures/trees.mjs';

const SEED = Number(process.env.SEED ?? 1);
const TASKS = Number(process.env.TASKS ?? 200);
const KILLS = Math.min(20, TASKS >> 1);
const [JOBS, CAP] = [8, 5];
const RATE_LIMIT = { limit: 2, seconds: 1 };

/** An effect outside the sandbox, which no fresh start can hide. Each request is given a new receipt. */
async function startCounter(t, e2b) {
  const receipts = {};
  const { url, close } = await listen(createServer((request, response) => {
    const receipt = randomUUID();
    (receipts[request.url.slice(1)] ??= []).push(receipt);
    response.end(`${receipt}\n`);
  }));
  defer(t, close);
  await e2b.expose(url);
  return { url, receipts };
}

/** Every fifth fails its check. */
function lineOf(index, url) {
  const [id, agent] = [`${index % 5 ? 'good' : 'bad'}${index}`, index % 2 ? 'codex' : 'claude'];
  const effect = (step) => `curl -fsS ${url}/${id}-${step}`;
  const check = `${effect('check')} && test -s good${index}.txt`;
  return { id, agent, template: agent, setup: [effect('setup')], prompt: `run: ${effect('turn')} >${id}.txt`, check };
}

/** Until it is stopped, cuts links and kills bridges, now and then with their guardians. */
function harass(e2b, random) {
  const done = { cuts: 0, bridges: 0, guardians: 0 };
  async function strike(sandbox, luck) {
    if (luck < 0.5) {
      done.cuts += sandbox.inbound.size > 0;
      return sandbox.dropConnections();
    }
    const [bridge] = await bridgesIn(sandbox);
    if (!bridge) return;
    const both = luck > 0.95;
    const { code } = await sandbox.run(`kill -9 ${both ? bridge.parent : ''} ${bridge.pid}`);
    done[both ? 'guardians' : 'bridges'] += code === 0;
  }
  let isStopped = false;
  // Paced by the batch's progress, so that a slow machine gives no task more than its share.
  const ended = (async () => {
    for (let strikes = 0; !isStopped; await sleep(random() * 400)) {
      const live = e2b.live();
      const sandbox = live[Math.floor(random() * live.length)];
      if (!sandbox || strikes >= 3 * e2b.sandboxes.length) continue;
      strikes++;
      await strike(sandbox, random()).catch((error) => assert.equal(sandbox.state, 'killed', error));
    }
    return done;
  })();
  return () => {
    isStopped = true;
    return ended;
  };
}

test(`${TASKS} tasks each have their effect once, whatever is cut or killed`, { skip: noSandboxes }, async (t) => {
  const settings = { maxSandboxes: CAP, rateLimit: RATE_LIMIT };
  const { e2b, gangway, here, changes, sandboxes } = await startTasks(t, { provider: 'e2b', settings });
  const { url, receipts } = await startCounter(t, e2b);
  const lines = Array.from({ length: TASKS }, (_, index) => lineOf(index, url));
  plant(here, { 'tasks.jsonl': lines.map((line) => `${JSON.stringify(line)}\n`).join('') });
  const args = ['batch', 'tasks.jsonl', '--out', 'out', '-j', JOBS, '--push', 'app', '--json', envFlags(CLAUDE_QUIET)];

  const random = seededRandom(SEED);
  const calm = harass(e2b, seededRandom(SEED + 1));
  defer(t, calm);
  for (let kill = 1; kill <= KILLS; kill++) {
    const batch = gangway.start(args);
    const due = (kill * (TASKS - CAP)) / (KILLS + 1);
    while (e2b.sandboxes.length < due && batch.child.exitCode === null) await sleep(20);
    await sleep(random() * 700);
    batch.kill('SIGKILL');
    const { signal, stdout, stderr } = await batch.done;
    assert.equal(signal, 'SIGKILL', `start ${kill} ended by itself:\n${stdout.slice(-4000)}${stderr}`);
  }
  const last = await gangway.start(args).done;
  const struck = await calm();
  const events = parseLines(read(here, 'out/events.jsonl'));
  const faults = events.filter(({ type }) => type === 'fault');
  const refusals = e2b.requests.filter(({ status }) => status === 429);
  t.diagnostic(`SEED=${SEED}: ${KILLS} kills, ${JSON.stringify(struck)}, ${refusals.length} times 429, ${faults.length} faults, ${e2b.sandboxes.length} sandboxes`);

  const results = parseLines(read(here, 'out/results.jsonl'));
  assert.deepEqual(results.filter(({ id, exit_code }) => exit_code !== (id.startsWith('bad') ? 2 : 0)), []);
  assert.equal(last.code, 1, `${last.stdout.slice(-4000)}${last.stderr}`);
  assert.deepEqual(results.map(({ id }) => id).sort(), lines.map(({ id }) => id).sort());
  for (const { id } of lines) {
    // A command that is only just starting when its bridge dies is lost, whether or not it has run.
    const [setups, turns, checks] = ['setup', 'turn', 'check'].map((step) => receipts[`${id}-${step}`]?.length);
    const own = events.filter((event) => event.id === id);
    const story = own.map((event) => JSON.stringify(event)).join('\n');
    const timesLost = (what) => own.filter(({ type, text }) => type !== 'fault' && text?.startsWith(what) && text.includes('was lost with')).length;
    assert.equal(turns, 1, story);
    assert.ok(setups >= 1 && setups <= 1 + timesLost('the setup'), story);
    assert.ok(checks >= 1 && checks <= 1 + timesLost('the check'), story);
    const folder = `out/${id}/1`;
    assert.deepEqual(changes(`${folder}/changes.patch`), [`1 0 ${id}.txt`]);
    assert.ok(read(here, `${folder}/changes.patch`).endsWith(`\n+${receipts[`${id}-turn`]}\n`), id);
    assert.deepEqual(fs.readdirSync(join(here, folder)).sort(), ['changes.patch', 'result.json', 'run.gwr', 'trajectory.json']);
    assert.equal(JSON.parse(read(here, `${folder}/trajectory.json`)).steps.filter(({ source }) => source === 'user').length, 1, id);
  }
  assert.deepEqual([e2b.live(), await sandboxes(), fs.readdirSync(join(gangway.env.GANGWAY_HOME, 'tasks'))], [[], [], []]);

  const met = {
    cap: events.some(({ text }) => text?.includes('concurrency cap')),
    rateLimit: refusals.some(({ route }) => !['create', 'connect'].includes(route)),
    joins: events.some(({ type }) => type === 'join'),
    cuts: struck.cuts > TASKS / 4,
    bridges: struck.bridges > TASKS / 4,
  };
  assert.deepEqual(Object.keys(met).filter((fault) => !met[fault]), [], 'faults that never came');
});
