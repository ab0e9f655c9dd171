// Which failures are put down to the out-of-memory killer.
//
// The killer is imitated, and so are the kernel's counters and its log: nothing here runs out of
// memory, and no cgroup is touched. Each bridge has a mount namespace of its own, in which plain
// files lie over /proc/vmstat, /dev/kmsg and /sys/fs/cgroup. A job writes to those as the kernel
// would, and sends the KILL itself.
import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { waitFor } from '../../fixtures/harness.mjs';
import { OWN_MOUNTS, needsNamespaces, startConfinedBridge } from '../../fixtures/trees.mjs';

const CERTAIN = /because the sandbox ran out of memory$/;
const LIKELY = /ran out of memory while it ran, .* probably one of this job's$/;

/** Shell code that adds one to the counter in a file. */
const count = (file) =>
  `awk '$1 == "oom_kill" { $2++ } 1' ${file} >counted && cat counted >${file}`;
/** Shell code that logs a kill as Linux 6.1 does, by default with a time that is in any job's life. */
const log = (pid, kib, us = Number.MAX_SAFE_INTEGER) =>
  `echo "3,900,${us},-;Memory cgroup out of memory: Killed process ${pid} (node) total-vm:${2 * kib}kB, ` +
  `anon-rss:${kib}kB, file-rss:0kB, shmem-rss:0kB, UID:1000 pgtables:1024kB oom_score_adj:500" >kmsg`;
const KILL = count('vmstat');
const victim = (script) => `sh -c '${script.replaceAll("'", "'\\''")}; kill -KILL $$'`;

async function startBox(t, setup = ':') {
  const { gangway, dir } = await startConfinedBridge(
    t,
    OWN_MOUNTS,
    `cat /proc/vmstat >vmstat; ${KILL}; mount --bind vmstat /proc/vmstat
     : >kmsg; [ ! -e /dev/kmsg ] || mount --bind kmsg /dev/kmsg
     mount -t tmpfs tmpfs /sys/fs/cgroup; ${setup}`,
  );
  let jobs = 0;
  async function begin(script, ...options) {
    const id = `job${++jobs}`;
    await gangway.ok('exec', 'box', '--detach', '--id', id, ...options, '--', 'sh', '-c', script);
    return id;
  }
  async function resultOf(id) {
    await gangway('wait', 'box', id);
    return JSON.parse((await gangway.ok('jobs', 'box', '--json')).stdout).find(({ job }) => job === id).result;
  }
  const has = (name) => waitFor(() => fs.existsSync(join(dir, name)));
  return { gangway, dir, has, begin, resultOf, run: async (...job) => resultOf(await begin(...job)) };
}

function assertBlamed(result, status, pattern) {
  assert.deepEqual([result.status, result.out_of_memory], [status, true]);
  assert.match(result.message, pattern);
}

function assertNotBlamed(result, status) {
  assert.deepEqual([result.status, result.out_of_memory], [status, undefined]);
  assert.doesNotMatch(result.message, /memory/);
}

const needsLog = { skip: needsNamespaces.skip || (!fs.existsSync('/dev/kmsg') && 'this machine has no /dev/kmsg') };
const cgroup = fs.readFileSync('/proc/self/cgroup', 'utf8').match(/^0::(.*)$/m)?.[1];
const needsCgroup = { skip: needsNamespaces.skip || (!cgroup && 'this machine has no cgroups of version 2') };

test('a job that fails after a kill is out of memory, however it then ends', needsNamespaces, async (t) => {
  const { run, begin, gangway } = await startBox(t);
  assertBlamed(await run(`${victim(KILL)}; exit $?`), 137, LIKELY);
  assertBlamed(await run(`${victim(KILL)} || exit 1`), 1, LIKELY);
  assertBlamed(await run(`${KILL}; kill -KILL $$`), 137, LIKELY);

  const id = await begin(`${victim(KILL)} || exit 1`);
  await gangway('wait', 'box', id);
  assert.match((await gangway('why', 'box', id)).stdout, /ran\s+out\s+of\s+memory/);
});

test('a job that succeeds, or fails with no kill in its life, is not', needsNamespaces, async (t) => {
  const { run } = await startBox(t);
  assertNotBlamed(await run(`${victim(KILL)}; true`), 0);
  assertNotBlamed(await run('exit 1'), 1);
  assertNotBlamed(await run(`${victim(':')}; exit $?`), 137);
  assertNotBlamed(await run('kill -KILL $$'), 137);
});

test('nor is one that a client stops or kills', needsNamespaces, async (t) => {
  const { begin, resultOf, has, gangway } = await startBox(t);
  for (const [name, options, status] of [['stopped', [], 143], ['killed', ['--signal', 'KILL'], 137]]) {
    const id = await begin(`${KILL}; touch ${name}; exec sleep 1000`);
    await has(name);
    await gangway.ok('kill', 'box', id, ...options);
    assertNotBlamed(await resultOf(id), status);
  }
});

test("the cgroup's counter overrules the machine's", needsCgroup, async (t) => {
  const events = `"/sys/fs/cgroup${cgroup}/memory.events"`;
  const { run } = await startBox(
    t,
    `mkdir -p "/sys/fs/cgroup${cgroup}"
     printf 'low 0\\nhigh 0\\nmax 9\\noom 3\\noom_kill 2\\noom_group_kill 0\\n' >${events}`,
  );
  assertNotBlamed(await run(`${KILL}; exit 1`), 1);
  assertBlamed(await run(`${victim(`${KILL}; ${count(events)}`)} || exit 1`), 1, LIKELY);
});

test("the kernel's log makes it certain if it names the program in its own life", needsLog, async (t) => {
  const { run } = await startBox(t);
  assertBlamed(await run(`${KILL}; ${log('$$', 500)}; kill -KILL $$`), 137, CERTAIN);
  assertBlamed(await run(`${log('$$', 500)}; kill -KILL $$`), 137, CERTAIN); // with no counter
  assertNotBlamed(await run(`${log('$$', 500, 1)}; kill -KILL $$`), 137); // a reused id
});

test('the log clears a job that was too small to be the victim', needsLog, async (t) => {
  const { run } = await startBox(t);
  const kill = `${KILL}; ${log(4_200_000, 200_000)}`;
  assertNotBlamed(await run(`${kill}; exit 1`), 1);

  const large = `'${process.execPath}' -e 'Buffer.alloc(200e6, 1); process.kill(process.pid, "SIGKILL")'`;
  assertBlamed(await run(`${kill}; ${large} || exit 1`), 1, LIKELY);
  assertBlamed(await run(`${kill}; ${KILL}; exit 1`), 1, LIKELY); // one victim is not in the log
  assertBlamed(await run(`${kill}; sleep 1000 & exit 1`), 1, LIKELY); // one size is not known yet
});
