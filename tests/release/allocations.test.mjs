// Fails each allocation in turn, in the bridge, its libraries and its keepers, during each kind of
// request: that one alone, and then all from that one on. tests/scarcity/ has the means.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { defer, descendants, paths, scratch, waitFor } from '../fixtures/harness.mjs';
import { connect } from '../fixtures/jobs.mjs';
import { descriptors, startEcho, startThrough } from '../scarcity/kit.mjs';
import { REQUESTS, attempt, tidyUp } from '../scarcity/requests.mjs';

const ALL = 2 ** 32 - 1;

/** What waits for memory, and tries again, gets it after this long. */
const FAMINE_MS = 100;

/** The file that allocator.c maps. */
function makePlan(t) {
  const path = join(scratch(t), 'plan');
  const fd = fs.openSync(path, 'w+');
  defer(t, () => fs.closeSync(fd));
  const write = (numbers, at) => fs.writeSync(fd, Uint32Array.from(numbers), 0, 4 * numbers.length, at);
  write([0, 0, 0], 0);
  return {
    path,
    fail: (first, last) => write([0, first, last], 0),
    relieve: () => write([0], 8),
    count: () => fs.readFileSync(path).readUInt32LE(0),
  };
}

/** The client that tidies up. A failed allocation may be one for its connection, so it connects again. */
async function startOwner(t, box) {
  let client, isLost;
  const renew = async () => {
    client = await connect(t, box);
    isLost = once(client, 'down').then(() => true);
  };
  await renew();
  return {
    async tidyUp(name) {
      while (await Promise.race([isLost, tidyUp(client, name).then(() => false)])) await renew();
    },
    stopBridge: () => client.request('bridge.stop'),
  };
}

/** With no request, it is the connecting that is starved. */
async function sweep(t, bridge, request) {
  const plan = makePlan(t);
  const box = await startThrough(t, [bridge], { env: { SCARCITY_PLAN: plan.path } });
  const echoes = await startEcho(box);
  const owner = await startOwner(t, box);
  const holdings = () => String([descriptors(box.pid).length, descendants(box.pid).length]);
  const before = holdings();
  const died = box.program.done.then(({ code, signal }) => assert.fail(`the bridge ended with ${signal ?? code}`));
  died.catch(() => {});
  let refusals = 0;

  /** False once the request makes fewer allocations than `first`. */
  async function round(first, last) {
    let famine, outcome;
    const starve = () => {
      plan.fail(first, last);
      famine = setInterval(() => plan.count() >= first && plan.relieve(), FAMINE_MS);
    };
    if (!request) starve();
    attempt(box, request ?? (() => {}), request && starve).then((value) => (outcome = value), (error) => (outcome = { error }));
    await waitFor(() => outcome, { timeout: 20_000, what: 'an answer' }).finally(() => clearInterval(famine));
    plan.relieve();
    const wasStarved = plan.count() >= first;
    assert.ifError(outcome.error ?? (wasStarved ? undefined : outcome.refused));
    if (outcome.refused) refusals++;
    await owner.tidyUp(outcome.name);
    await waitFor(() => holdings() === before, { timeout: 8000, what: 'its descriptors and processes to go' });
    return wasStarved;
  }

  for (const lasts of [false, true]) {
    for (let first = 1, more = true; more; first++) {
      more = await Promise.race([round(first, lasts ? ALL : first), died]).catch((cause) => {
        throw new Error(`after allocation ${first}${lasts ? ' and the rest' : ''} failed: ${cause.message}`, { cause });
      });
      if (!more && !lasts) t.diagnostic(`${first - 1} allocations`);
    }
  }
  assert.ok(refusals > 0);
  await echoes();
  await owner.stopBridge();
  assert.equal((await box.program.done).code, 0); // by when LeakSanitizer has looked
}

for (const build of ['.', 'sanitize']) {
  describe(build === '.' ? 'on musl' : 'sanitized', { concurrency: 2 }, () => {
    for (const [kind, request] of Object.entries({ connecting: undefined, ...REQUESTS })) {
      test(kind, (t) => sweep(t, join(paths.build, build, 'fixtures/scarce-bridge'), request));
    }
  });
}
