// The bridge without descriptors, processes or memory, and how it is hardened. flow.slow.mjs and
// files.test.mjs fill its disk, and release/allocations.test.mjs fails each allocation in turn.
import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { descendants, paths, plainTest, processInfo, run, scratch, waitFor } from '../../fixtures/harness.mjs';
import { connect, memory, startBox } from '../../fixtures/jobs.mjs';
import { IN_TIME, descriptors, setLimit, startEcho, startThrough } from '../../scarcity/kit.mjs';
import { REQUESTS, attempt, tidyUp } from '../../scarcity/requests.mjs';

const LOOPBACK = ['--port', '0', '--bind', '127.0.0.1'];
const sh = (script) => ['sh', '-c', script];

/** Limits the process so that it can open only `count` more descriptors. */
function leaveDescriptors(pid, count) {
  const open = descriptors(pid);
  const free = Array.from({ length: 1000 }, (_, fd) => fd).filter((fd) => !open.includes(fd));
  return setLimit(pid, 'nofile', free[count]);
}

/**
 * A bridge that has no powers, as a user whose processes are counted apart from all others. Root is
 * exempt from that limit, so it becomes a user who exists nowhere else; any other gets a namespace.
 */
async function unprivileged(t) {
  const id = 200_000 + process.pid;
  const isRoot = process.getuid() === 0;
  const as = isRoot ? ['setpriv', `--reuid=${id}`, `--regid=${id}`, '--clear-groups'] : [];
  const prefix = isRoot ? as : ['unshare', '--map-current-user'];
  if ((await run(prefix[0], [...prefix.slice(1), 'true'])).code !== 0) return t.skip('this machine gives no other user');
  const dir = scratch(t);
  fs.chmodSync(dir, 0o777);
  fs.copyFileSync(paths.bridge, join(dir, 'bridge'));
  return { as, prefix, dir, bridge: join(dir, 'bridge'), state: join(dir, 'state') };
}

/** Each kind of request, starved and then not. Gives the refusals, by the name of the request. */
async function starveEach(t, box, starve, relieve) {
  const echoes = await startEcho(box);
  const owner = await connect(t, box);
  const refusals = {};
  for (const [kind, request] of Object.entries(REQUESTS)) {
    const { name, refused } = await attempt(box, request, starve);
    await echoes();
    await relieve();
    await tidyUp(owner, name);
    if (refused) refusals[kind] = `${refused.code}: ${refused.message}`;
    assert.ifError((await attempt(box, request)).refused);
  }
  assert.doesNotMatch(box.program.stderr, /is back/);
  return refusals;
}

plainTest('these tests use every operation but bridge.stop', async (t) => {
  const source = fs.readFileSync(new URL('../../scarcity/requests.mjs', import.meta.url), 'utf8');
  const { hello } = await connect(t, await startBox(t));
  assert.deepEqual(hello.capabilities.filter((op) => !source.includes(`'${op}'`)), ['bridge.stop']);
});

// ---- Descriptors ----

for (const pty of [false, true]) {
  test(`running out of descriptors at any step of a spawn ${pty ? 'on a terminal ' : ''}fails only that`, IN_TIME, async (t) => {
    const box = await startBox(t);
    const echoes = await startEcho(box);
    const client = await connect(t, box);
    const before = descriptors(box.pid).length;
    const spawn = async (job) => {
      const { journal } = await client.join('job.spawn', { job, argv: ['echo', 'ran'], pty });
      return (await journal.rest()).result;
    };
    let spare = 0;
    for (; ; spare++) {
      await leaveDescriptors(box.pid, spare);
      const outcome = await spawn(`j${spare}`).catch((error) => error);
      await waitFor(() => descriptors(box.pid).length === before);
      if (outcome.reason === 'exited') break;
      assert.match(outcome.message, /No file descriptors available|Too many open files/);
      await echoes();
    }
    assert.ok(spare > 5, `a job started with only ${spare} descriptors`);

    await leaveDescriptors(box.pid, 0);
    const waiting = box.gangway.start('exec', box.url, '--', 'echo', 'let in');
    await echoes();
    await leaveDescriptors(box.pid, 50);
    assert.equal((await waiting.done).stdout, 'let in\n');
  });
}

/** Kills the keeper of a job that has a descendant in a session of its own, and sees both go. */
async function assertOrphansDie(client, beforehand) {
  const { journal } = await client.join('job.spawn', { job: 'tree', argv: sh('setsid sleep 600 & echo $$ $!; wait') });
  const pids = String((await journal.nextOfType('stdout')).data).split(' ').map(Number);
  await beforehand?.();
  process.kill(processInfo(pids[0]).parent, 'SIGKILL');
  const { result } = await journal.rest();
  assert.deepEqual([result.reason, result.survivors, pids.filter(processInfo)], ['lost', undefined, []]);
}

plainTest('the orphans of a keeper are found without a descriptor to spare', IN_TIME, async (t) => {
  const box = await startBox(t);
  await assertOrphansDie(await connect(t, box), () => leaveDescriptors(box.pid, 0));
});

test('children that the bridge inherited are not taken for orphans', IN_TIME, async (t) => {
  const box = await startThrough(t, [...sh('sleep 600 & echo $! >inherited; exec "$@"'), 'sh', paths.bridge]);
  await assertOrphansDie(await connect(t, box));
  assert.equal(processInfo(Number(fs.readFileSync(join(box.dir, 'inherited')))).state, 'S');
});

// ---- Processes and memory ----

plainTest('without a process or a thread to be had, only the requests that need one fail', IN_TIME, async (t) => {
  const user = await unprivileged(t);
  if (!user) return;
  const box = await startThrough(t, [...user.prefix, user.bridge], user);
  const limit = (count) => setLimit(box.pid, 'nproc', count, user.as);
  const refusals = await starveEach(t, box, () => limit(1), () => limit(1000));
  const needsOne = /job|file|tree|watch|changes/;
  assert.deepEqual(Object.keys(refusals), Object.keys(REQUESTS).filter((kind) => needsOne.test(kind)));
  for (const refusal of Object.values(refusals)) assert.match(refusal, /^limit: .*Resource temporarily unavailable/);
});

plainTest('with room for a keeper but not for its program, the job does not start', IN_TIME, async (t) => {
  const user = await unprivileged(t);
  if (!user) return;
  const box = await startThrough(t, [...user.prefix, user.bridge], user);
  const threads = fs.readdirSync(`/proc/${box.pid}/task`).length + 1; // and the guardian
  const outcomes = [];
  for (const spare of [0, 1, 2]) {
    await waitFor(() => descendants(box.pid).length === 0);
    await setLimit(box.pid, 'nproc', threads + spare, user.as);
    outcomes.push((await box.gangway('exec', box.url, '--record', '--', 'true')).code);
  }
  assert.deepEqual(outcomes, [126, 126, 0]);
});

plainTest('a bridge that cannot start its threads says so, and not that it is ready', IN_TIME, async (t) => {
  const user = await unprivileged(t);
  if (!user) return;
  for (const count of [1, 3, 5]) {
    const [file, ...args] = [...user.prefix, 'prlimit', `--nproc=${count}`, user.bridge];
    const { code, stdout, stderr } = await run(file, [...args, ...LOOPBACK, '--state', user.state], { cwd: user.dir, timeout: 20_000 });
    assert.deepEqual([code, stdout], [1, '']);
    assert.match(stderr, /^gangway-bridge: cannot start .*thread[^\n]+\n$/);
  }
});

for (const [resource, figure] of [['as', 'VmSize'], ['data', 'VmData']]) {
  plainTest(`without more memory (prlimit --${resource}), requests fail and the bridge goes on`, IN_TIME, async (t) => {
    const box = await startBox(t);
    const limit = (value) => setLimit(box.pid, resource, value);
    const refusals = await starveEach(t, box, () => limit(memory(box.pid, figure)), () => limit('unlimited'));
    assert.ok(refusals['a long message'] && refusals['a tree']);
    for (const refusal of Object.values(refusals)) assert.match(refusal, /memory|cannot start a thread/);
  });
}

// ---- Hardening ----

plainTest("the bridge's own user can read neither its memory nor its descriptors", async (t) => {
  const user = await unprivileged(t);
  if (!user) return;
  const box = await startThrough(t, [...user.prefix, user.bridge], user);
  const canRead = async (path) => (await box.gangway('exec', box.url, '-c', `exec <${path}`)).code === 0;
  for (const name of ['environ', 'fd']) {
    assert.deepEqual([await canRead(`/proc/$$/${name}`), await canRead(`/proc/${box.pid}/${name}`)], [true, false]);
  }
});

plainTest('the running bridge is a static PIE, and its relocations are read-only', async (t) => {
  const mapsOf = ({ pid }) => fs.readFileSync(`/proc/${pid}/maps`, 'utf8');
  const boxes = [await startThrough(t, [paths.bridge]), await startThrough(t, [paths.bridge])];
  if (process.getuid() !== 0) return assert.throws(() => mapsOf(boxes[0]), { code: 'EACCES' });
  const [maps, others] = boxes.map(mapsOf);
  const baseOf = (text) => parseInt(text.split('\n').find((line) => line.endsWith(paths.bridge)), 16);
  assert.notEqual(baseOf(maps), baseOf(others));
  assert.doesNotMatch(maps, / .wx|\.so\b/);

  const { stdout } = await run('readelf', ['--wide', '--program-headers', paths.bridge]);
  const address = baseOf(maps) + Number(stdout.match(/GNU_RELRO +\S+ +(\S+)/)[1]);
  const [, , , access] = [...maps.matchAll(/^(\w+)-(\w+) (\S+)/gm)].find(([, , end]) => parseInt(end, 16) > address);
  assert.equal(access, 'r--p');
});

plainTest('the stack protector guards our code and the libraries that the bridge links', async () => {
  const link = fs.readFileSync(join(paths.build, 'obj/settings/BRIDGE_LINK'), 'utf8').split(/\s+/);
  const inputs = link.filter((word) => /\/(admission\.o|mux\.o|libwebsockets\.a|libuv\.a|libzstd\.a)$/.test(word));
  assert.equal(inputs.length, 5);
  for (const input of inputs) assert.match((await run('nm', [input], { cwd: paths.root })).stdout, /U __stack_chk_fail/, input);
});
