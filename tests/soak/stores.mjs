// What the bridge keeps on purpose: ended jobs with their output, absent clients with all that they
// had open, and baselines. Each store is overfilled, and must keep to its documented bound.
//
// The ballast is the same every time, and makes the bridge itself push out all that a round has left.
// So every sample finds the same things in store, and whatever else has grown is a leak.
import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { WireClient } from '../fixtures/wire-client.mjs';
import { bytesUnder } from './measure.mjs';
import { until } from './operation.mjs';
import { KIB, MIB, TOTAL_QUOTA } from './stage.mjs';

const ABSENT_CLIENTS_MAX = 1024;
const ENDED_JOBS_MAX = 1024;
const KIND_KEPT = 256;
const UNREAD_BYTES_MAX = 8 * MIB;
const BASELINES_MAX = 256;
const EXCESS = 16;

let lastName = 0;
const newName = () => `ballast-${String(++lastName).padStart(8, '0')}`;

/** Gives the results in order. */
async function repeat(count, action, atOnce = 8) {
  const results = [];
  while (results.length < count) {
    results.push(...(await Promise.all(Array.from({ length: Math.min(atOnce, count - results.length) }, action))));
  }
  return results;
}

async function endedJobs(client) {
  const jobs = [];
  let page;
  do {
    const reply = await client.request('job.list', { page });
    jobs.push(...reply.jobs);
    page = reply.next_page;
  } while (page !== undefined);
  return jobs.filter(({ state }) => state === 'ended');
}

async function runJob(client, argv, record, checkpoints) {
  const job = newName();
  await client.request('job.spawn', { job, argv, record, checkpoints });
  await client.request('job.wait', { job });
}

/** The bridge makes room a moment later, so the amount is given once it is within the bound. */
async function within(what, bound, measure) {
  let amount;
  await until(async () => (amount = await measure()) <= bound).catch((error) => {
    throw amount > bound ? new Error(`the bridge keeps ${amount} ${what}, and should keep at most ${bound}`) : error;
  });
  return amount;
}

async function overfillClients({ url, token }) {
  const vanish = async () => {
    const client = await new WireClient(url, token).connect();
    client.drop();
    return client;
  };
  const isRemembered = async (client) => {
    const { conversation } = client.hello;
    (await client.connect()).drop();
    return client.hello.conversation === conversation;
  };
  const clients = await repeat(ABSENT_CLIENTS_MAX + EXCESS, vanish);
  assert.ok(await isRemembered(clients.at(-1)), 'the newest absent client is forgotten');
  assert.ok(!(await isRemembered(clients[0])), `the bridge keeps over ${ABSENT_CLIENTS_MAX} absent clients`);
}

async function overfillBaselines(client, dir) {
  fs.mkdirSync(join(dir, 'empty'), { recursive: true });
  const names = await repeat(BASELINES_MAX + EXCESS, async () => {
    const name = newName();
    await client.request('changes.start', { name, path: 'empty' });
    return name;
  });
  await assert.rejects(client.request('changes.report', { name: names[EXCESS - 1] }), { code: 'not_found' });
}

async function overfillDisk(client, state) {
  const once = { job: newName(), argv: ['head', '-c', String(MIB), 'pool'], record: true };
  const { started_us: started } = await client.request('job.spawn', once);
  await repeat(TOTAL_QUOTA / MIB + EXCESS, () => runJob(client, once.argv, true), 2);
  assert.equal((await client.request('job.spawn', once)).started_us, started, 'a full store made an id run again');
  return within('bytes of journals', TOTAL_QUOTA, () => bytesUnder(state, '.journal'));
}

async function overfillMemory(client) {
  const size = 48 * KIB;
  await repeat(Math.ceil(UNREAD_BYTES_MAX / size) + EXCESS, () => runJob(client, ['head', '-c', String(size), 'pool'], false));
  const held = (jobs) => jobs.filter(({ record }) => !record).reduce((sum, job) => sum + job.exit_offset - job.oldest, 0);
  return within('bytes of unread output', UNREAD_BYTES_MAX, async () => held(await endedJobs(client)));
}

async function overfillJobs(client) {
  // The latest of each kind are kept regardless, and sessions have the rest of the room.
  await repeat(KIND_KEPT + EXCESS, async () => (await client.join('job.spawn', { job: newName(), argv: ['true'] })).journal.rest());
  await repeat(KIND_KEPT + EXCESS, () => runJob(client, ['true'], true));
  await repeat(ENDED_JOBS_MAX - 2 * KIND_KEPT + EXCESS, () => runJob(client, ['true'], true, true));
  const count = await within('ended jobs', ENDED_JOBS_MAX, async () => (await endedJobs(client)).length);
  const stayers = (await endedJobs(client)).map(({ job }) => job).filter((job) => !job.startsWith('ballast-'));
  assert.deepEqual(stayers, [], 'these ended jobs were never pushed out');
  return count;
}

/** Gives how much the bridge kept of what can be counted. Clients go first, since they pin jobs. */
export async function overfillStores(bridge, client) {
  await overfillClients(bridge);
  await overfillBaselines(client, bridge.dir);
  return {
    journalBytes: await overfillDisk(client, bridge.state),
    unreadBytes: await overfillMemory(client),
    endedJobs: await overfillJobs(client),
  };
}
