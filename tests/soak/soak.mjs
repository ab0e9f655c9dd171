// A soak run is rounds of mixed work over a faulty link, each followed by a quiet point.
import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import { basename, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { defer, waitFor } from '../fixtures/harness.mjs';
import { seededRandom } from '../fixtures/relay.mjs';
import { WireClient } from '../fixtures/wire-client.mjs';
import { commandAgents, libraryAgents, openLastingAgent } from './agents.mjs';
import { disturb } from './faults.mjs';
import { commandFiles, libraryFiles, openLastingWatch } from './files.mjs';
import { commandJobs, libraryJobs, openLastingJob } from './jobs.mjs';
import { cpuSeconds, judge, pathsUnder, peakMemory, sampleCounts, sampleSizes } from './measure.mjs';
import { Books, Operation, PATIENCE_MS } from './operation.mjs';
import { setStage } from './stage.mjs';
import { overfillStores } from './stores.mjs';
import { lastingTunnels, libraryTunnels, openLastingTunnels } from './tunnels.mjs';

const SETTLE_MS = 20_000;
const STEADY_MS = 300;
const PACE_CHECK_MS = 500;

/** They work side by side. `restMs` follows each operation, to leave the cheap ones most of the CPU. */
const WORKERS = [
  { lane: 'jobs', operations: libraryJobs },
  { lane: 'files', operations: { ...libraryFiles, ...libraryTunnels } },
  { lane: 'agents', operations: libraryAgents, restMs: 5000 },
  { operations: lastingTunnels, restMs: 300 },
  { operations: { ...commandJobs, ...commandFiles }, restMs: 100 },
  { operations: commandAgents, restMs: 30_000 },
];

class Soak {
  books = new Books();
  faults = {};
  samples = [];
  kept = [];
  #began = performance.now();
  #cpuBefore = cpuSeconds();
  #pace = { checkedAt: 0, isAhead: false };
  #serial = 0;

  constructor(stage, inspector, { seed, cores }) {
    Object.assign(this, { stage, inspector, cores });
    this.workers = WORKERS.map((worker, i) => ({ ...worker, random: seededRandom(seed * 100 + i) }));
    this.faultRandom = seededRandom(seed * 100 + WORKERS.length);
  }

  get elapsedMs() {
    return performance.now() - this.#began;
  }

  get coresUsed() {
    return (cpuSeconds() - this.#cpuBefore) / (this.elapsedMs / 1000);
  }

  async keepPace() {
    for (;;) {
      if (this.elapsedMs - this.#pace.checkedAt > PACE_CHECK_MS) {
        this.#pace = { checkedAt: this.elapsedMs, isAhead: this.coresUsed > this.cores };
      }
      if (!this.#pace.isAhead) return;
      await sleep(PACE_CHECK_MS / 2);
    }
  }

  async #operate({ lane, operations, random }, name) {
    const op = new Operation(this.stage, this.books, `${name}-${++this.#serial}`, this.stage.host.lanes[lane], random);
    let timer;
    const stuck = new Promise((_, fail) => (timer = setTimeout(fail, PATIENCE_MS, new Error('it is stuck')).unref()));
    try {
      await Promise.race([operations[name](op), stuck]);
    } catch (cause) {
      throw new Error(`${op.id} failed after ${Math.round(this.elapsedMs / 1000)} s: ${cause.message}`, { cause });
    } finally {
      clearTimeout(timer);
    }
    this.books.operations[name] = (this.books.operations[name] ?? 0) + 1;
  }

  /** Each operation once, and then any until the time is up. */
  async #work(worker, timeIsUp) {
    const names = Object.keys(worker.operations);
    for (const name of names) await this.#operate(worker, name);
    for (;;) {
      await sleep(worker.restMs ?? 0, null, { signal: timeIsUp }).catch(() => {});
      if (!timeIsUp.aborted) await this.keepPace();
      if (timeIsUp.aborted) return;
      await this.#operate(worker, names[Math.floor(worker.random() * names.length)]);
    }
  }

  async round(ms) {
    fs.mkdirSync(join(this.stage.bridge.dir, 'work'));
    const [timeIsUp, workIsDone] = [AbortSignal.timeout(Math.round(ms)), new AbortController()];
    const faults = disturb(this.stage.relay, this.faultRandom, workIsDone.signal, this.faults);
    await Promise.all(this.workers.map((worker) => this.#work(worker, timeIsUp))).finally(() => workIsDone.abort());
    await faults;
  }

  #clearWork() {
    const { bridge, here } = this.stage;
    const drafts = [bridge.dir, here].flatMap(pathsUnder).filter((path) => basename(path).startsWith('.gangway-'));
    assert.deepEqual(drafts, [], 'temporary files were left');
    for (const dir of [join(bridge.dir, 'work'), here]) fs.rmSync(dir, { recursive: true });
    fs.mkdirSync(here);
  }

  /** Closing is not instant. Counts that stay too high are given as they are, to be judged. */
  async #settledCounts() {
    const [first] = this.samples;
    let counts;
    const hasSettled = async () => {
      const before = sampleCounts(this.stage);
      await sleep(STEADY_MS);
      counts = sampleCounts(this.stage);
      const isBack = Object.keys(counts).every((name) => counts[name] <= (first?.[name] ?? Infinity));
      return isDeepStrictEqual(before, counts) && isBack;
    };
    await waitFor(hasSettled, { timeout: SETTLE_MS }).catch(() => {});
    return counts;
  }

  async quietPoint() {
    const { bridge, host } = this.stage;
    for (const lane of Object.values(host.lanes)) await lane.call('ping');
    this.kept.push(await overfillStores(bridge, this.inspector));
    this.books.audit(this.stage);
    this.#clearWork();
    this.samples.push({ ...(await this.#settledCounts()), ...(await sampleSizes(this.stage)) });
  }

  /** Both processes must end well, which on a sanitized build also means without a leak. */
  async end() {
    const { bridge, host } = this.stage;
    const peaks = { bridge: peakMemory(bridge.pid), host: peakMemory(host.program.pid) };
    const { books, faults, kept, elapsedMs, coresUsed } = this;
    for (const lane of Object.values(host.lanes)) lane.close();
    assert.equal((await host.program.done).code, 0, host.program.stderr);
    this.inspector.drop();
    bridge.program.kill();
    assert.equal((await bridge.program.done).code, 0);
    return { books, faults, kept, elapsedMs, coresUsed, peaks, connections: this.stage.relay.connections, rows: judge(this.samples) };
  }
}

async function openLasting(stage) {
  const { jobs, files, agents } = stage.host.lanes;
  await openLastingJob(jobs, stage);
  await openLastingWatch(files, stage);
  await openLastingAgent(agents, stage);
  await openLastingTunnels(stage);
}

/**
 * Throws if anything is lost, repeated or stuck, or a store is past its bound. Growth is in the
 * result's `rows`. It averages at most `cores` of CPU, and tells `onSample` of each quiet point.
 */
export async function soak(t, { seconds, rounds, seed, cores = Infinity, onSample = () => {} }) {
  const stage = await setStage(t, seed);
  const inspector = await new WireClient(stage.bridge.url, stage.bridge.token).connect();
  defer(t, () => inspector.drop());
  await openLasting(stage);
  const run = new Soak(stage, inspector, { seed, cores });
  try {
    for (let round = 1; round <= rounds; round++) {
      await run.round(Math.max(0, (seconds * 1000 * round) / rounds - run.elapsedMs));
      await run.quietPoint();
      onSample(run.samples.at(-1), run.elapsedMs);
    }
    await run.keepPace();
    return await run.end();
  } catch (error) {
    error.message += `\nThe end of the bridge's log:\n${stage.bridge.program.stderr.slice(-2000)}${stage.host.program.stderr}`;
    throw error;
  }
}
