// A named task with a real agent, whose command is killed at seeded moments until it has finished.
import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { noSandboxes } from '../fixtures/e2b/index.mjs';
import { resultOf, startGuests, startTasks } from '../fixtures/tasks.mjs';
import { plant } from '../fixtures/trees.mjs';

const SEED = process.env.SEED ?? '1';
const KILLS = Number(process.env.KILLS ?? 100); // for each provider and agent
const KILLS_OF_A_TASK = 25;

function seeded(name) {
  let count = 0;
  return () => createHash('sha256').update(`${SEED} ${name} ${count++}`).digest().readUInt32BE() / 2 ** 32;
}

/** Some steps take a millisecond and others a second, so a kill comes soon after one of the events. */
async function killSoon(task, random) {
  const lines = Math.floor(random() ** 2 * 12);
  const delay = 2 ** (random() * 9) - 1;
  const reached = new Promise((done) => {
    const look = () => task.stdout.split('"step":').length > lines && done();
    task.child.stdout.on('data', look);
    look();
  });
  await Promise.race([task.done, reached.then(() => sleep(delay))]);
  task.kill('SIGKILL');
  return task.done;
}

async function finishThroughKills(kit, name, random) {
  // Each step leaves a line in the project, so one that ran twice, or after a second push, shows.
  // In every other task the first check fails, and tells the model what to do.
  const retries = Number(name.split('-')[1]) % 2;
  const steps = `app first second turn check${' retry check'.repeat(retries)}`;
  plant(kit.app, { 'advice.txt': `run: echo retry >>tally # ${name}.\n` });
  const args = ['--name', name, '--json', '--push', 'app', '--patch', `${name}.patch`, '--with-setup',
    '--setup', 'echo first >>tally', '--setup', 'sleep 0.1; echo second >>tally',
    '--check', `echo check >>tally; cat advice.txt; sleep 0.1; test "$(echo $(ls ..) $(cat tally))" = "${steps}"`,
    '--retries', `${retries}`,
    `run: echo turn >>tally; echo new >code.txt # ${name}.`];
  const before = kit.e2b?.sandboxes.length;
  const left = async () => [await kit.sandboxes(), await kit.traces?.()];
  const leftBefore = await left();
  let kills = 0;
  for (; kills < KILLS_OF_A_TASK; kills++) {
    const { signal, code, stderr } = await killSoon(kit.start(args), random);
    assert.ok(signal || code === 0, `${name}, after ${kills} kills:\n${stderr}`);
    if (!signal) break;
    const made = kit.e2b?.sandboxes[before];
    if (made?.state === 'running' && random() < 0.2) await made.expire();
  }
  fs.rmSync(join(kit.here, `${name}.patch`), { force: true });
  const ran = await kit.run(args);
  assert.equal(ran.code, 0, `${name}:\n${ran.stderr}`);
  assert.deepEqual([resultOf(ran).turn, resultOf(ran).check], [1 + retries, { exit_code: 0 }], name);
  assert.deepEqual(kit.changes(`${name}.patch`), ['1 1 code.txt', `${3 + 2 * retries} 0 tally`], name);
  assert.deepEqual(resultOf(ran).attempts?.map(({ check }) => check.exit_code), retries ? [1, 0] : undefined, name);
  const asked = kit.model.requests().map((request) => JSON.stringify(request)).filter((text) => text.includes(`# ${name}.`));
  assert.equal(asked.length, 2 + 2 * retries, `${name}: the model is called once for each prompt, and once for the tool's result`);
  assert.deepEqual(await left(), leftBefore, name);
  if (kit.e2b) assert.deepEqual([kit.e2b.sandboxes.length - before, kit.e2b.live()], [1, []], name);
  return kills;
}

describe('a named task that is killed again and again', { concurrency: 2 }, () => {
  for (const provider of ['local', 'e2b']) {
    for (const kind of ['claude', 'codex']) {
      test(`does each step once: ${kind} on ${provider}`, { skip: provider === 'e2b' && noSandboxes }, async (t) => {
        const kit = await startTasks(t, { provider, kind });
        const random = seeded(`${provider} ${kind}`);
        let [kills, tasks] = [0, 0];
        while (kills < KILLS) kills += await finishThroughKills(kit, `task-${++tasks}`, random);
        t.diagnostic(`${kills} kills in ${tasks} tasks, with SEED=${SEED}`);
      });
    }
  }

  test('does each step once in a sandbox that exists, and leaves nothing there', async (t) => {
    const kit = await startGuests(t);
    const random = seeded('in');
    for (let kills = 0, tasks = 0; kills < KILLS / 4;) kills += await finishThroughKills(kit, `task-${++tasks}`, random);
  });
});
