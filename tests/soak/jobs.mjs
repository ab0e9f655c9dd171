// The jobs of the mix.
import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import { parseLines } from '../fixtures/agents.mjs';
import { crash } from '../fixtures/crashes.mjs';
import { descendants } from '../fixtures/harness.mjs';
import { ATTACH, BRIEF, JOB, LASTING } from './host.mjs';
import { until } from './operation.mjs';
import { JOB_QUOTA, KIB, MIB } from './stage.mjs';

const TO_THE_END = 2 ** 31 - 1;

/** Only the bridge is left, and the job that leads to its disk, under its keeper. */
const isTidy = (victim) => until(() => descendants(victim.program.pid).length === 3);

function spawn(op, script, flags = 0, timeoutMs = 0) {
  return op.lane.call('spawn', BRIEF, op.id, `${op.mark()}; ${script}`, flags, timeoutMs);
}

const readSome = async (op, length, slot = BRIEF) => (await op.lane.call('read', slot, length)).out;

/** Reads the rest, closes the handle, and checks how the job ended. */
async function finish(op, reason = 'exited', status = 0) {
  const output = await op.lane.call('read', BRIEF, TO_THE_END);
  const result = JSON.parse(await op.lane.text('close_job', BRIEF));
  assert.deepEqual([result.reason, result.status], [reason, status]);
  return output;
}

async function twoOutputs(op, flags) {
  const [first, second, code] = [op.payload(4 * MIB), op.payload(256 * KIB), op.below(100)];
  await spawn(op, `${first.print} & ${second.print} >&2; wait; exit ${code}`, flags);
  const { out, err } = await finish(op, 'exited', code);
  op.same(out, first.bytes);
  op.same(err, second.bytes);
  return first.bytes;
}

async function observe(op, bytes) {
  await op.lane.call('attach', BRIEF, op.id, ATTACH.OBSERVE);
  op.same((await op.lane.call('read', BRIEF, TO_THE_END)).out, bytes);
  await op.lane.call('close_job', BRIEF);
}

/**
 * Opens what lasts through the run. A handle's buffers keep the size that they once needed, so its
 * largest exchange comes first, or reaching that size by chance would look like a leak.
 */
export async function openLastingJob(lane, { pool }) {
  await lane.call('spawn', LASTING, 'lasting', 'exec cat', JOB.STDIN, 0);
  await lane.call('feed', LASTING, pool.subarray(0, MIB));
  assert.ok((await lane.call('read', LASTING, MIB)).out.equals(pool.subarray(0, MIB)));
}

export const libraryJobs = {
  plain: (op) => twoOutputs(op, 0),

  async recorded(op) {
    await observe(op, await twoOutputs(op, JOB.RECORD));
  },

  async detached(op) {
    const { bytes, print } = op.payload(2 * MIB);
    await spawn(op, print, JOB.DETACH);
    await op.lane.call('close_job', BRIEF);
    await op.lane.call('wait', op.id);
    await observe(op, bytes);
  },

  // It prints more than its quota, whether or not a checkpoint pins all of it.
  async pastQuota(op) {
    const parts = Array.from({ length: JOB_QUOTA / (2 * MIB) + 1 }, () => op.payload(3 * MIB, 2 * MIB));
    await spawn(op, parts.map(({ print }) => print).join('; '), JOB.RECORD | (op.below(4) ? JOB.CHECKPOINTS : 0));
    op.same((await finish(op)).out, ...parts.map(({ bytes }) => bytes));
  },

  async restarted(op) {
    const script = `${op.mark(2)}; echo run; test -e ${op.remote} || { touch ${op.remote}; exit 1; }`;
    await op.lane.call('spawn', BRIEF, op.id, script, JOB.DETACH | JOB.RESTART, 0);
    await op.lane.call('close_job', BRIEF);
    await observe(op, 'run\nrun\n');
  },

  async stdin(op) {
    const { bytes } = op.payload(4 * MIB);
    await spawn(op, 'cat', JOB.STDIN | (op.below(2) ? JOB.RECORD : 0));
    await op.lane.call('feed', BRIEF, bytes);
    await op.lane.call('end_input', BRIEF);
    op.same((await finish(op)).out, bytes);
  },

  async keyedInput(op) {
    const { bytes } = op.payload(512 * KIB);
    await spawn(op, `cat >${op.remote}`, JOB.STDIN);
    await op.lane.call('send', op.id, 'key', bytes);
    await assert.rejects(op.lane.call('send', op.id, 'key', bytes), { code: 'exists' });
    await op.lane.call('end_input', BRIEF);
    await finish(op);
    op.same(fs.readFileSync(op.there), bytes);
  },

  async lasting(op) {
    const { bytes } = op.payload(48 * KIB);
    await op.lane.call('feed', LASTING, bytes);
    op.same(await readSome(op, bytes.length, LASTING), bytes);
  },

  async pty(op) {
    const [{ bytes }, rows] = [op.payload(128 * KIB), 30 + op.below(50)];
    await spawn(op, `stty raw -echo; echo ready; head -c ${bytes.length}; stty size`, JOB.PTY | JOB.STDIN);
    op.same(await readSome(op, 'ready\n'.length), 'ready\n');
    await op.lane.call('resize', BRIEF, rows, 99);
    await op.lane.call('ping');
    await op.lane.call('feed', BRIEF, bytes);
    op.same((await finish(op)).out, bytes, `${rows} 99\n`);
  },

  async handedOver(op) {
    const { bytes, print } = op.payload(2 * MIB, 2);
    await spawn(op, print, JOB.RECORD);
    const first = await readSome(op, 1 + op.below(bytes.length - 1));
    await op.lane.call('close_job', BRIEF);
    await op.lane.call('attach', BRIEF, op.id, 0);
    op.same(Buffer.concat([first, (await finish(op)).out]), bytes);
  },

  async killed(op) {
    const { bytes, print } = op.payload(256 * KIB);
    await spawn(op, `setsid sleep 9999 & ${print}; exec sleep 9999`);
    op.same(await readSome(op, bytes.length), bytes);
    await op.lane.call('signal', op.id, 'KILL');
    op.same((await finish(op, 'signaled', 137)).out);
  },

  async stoppedByForce(op) {
    await spawn(op, 'trap "" TERM; (setsid sleep 9999 &); echo ready; exec sleep 9999');
    op.same(await readSome(op, 'ready\n'.length), 'ready\n');
    await op.lane.call('stop', op.id);
    op.same((await finish(op, 'signaled', 137)).out);
  },

  // It leaves no mark, since on a busy machine its time may be up before it has begun.
  async timedOut(op) {
    await op.lane.call('spawn', BRIEF, op.id, 'sleep 9999 & exec sleep 9999', 0, 20 + op.below(200));
    op.same((await finish(op, 'timed_out', 124)).out);
  },

  async lingering(op) {
    await spawn(op, 'sleep 9999 >/dev/null 2>&1 &', JOB.KEEP_CHILDREN);
    await finish(op);
    await op.lane.call('stop', op.id);
  },
};

const recordBytes = ({ data }) => (typeof data === 'string' ? Buffer.from(data) : Buffer.from(data.base64, 'base64'));
const stdoutOf = (records) => records.filter(({ type }) => type === 'stdout').map(recordBytes);

export const commandJobs = {
  async exec(op) {
    const { bytes, print } = op.payload(4 * MIB);
    fs.mkdirSync(op.there);
    const script = `${op.mark()}; touch made; cd ../..; ${print}`;
    op.same((await op.gangway('exec', 'box', '--changes', '--cwd', op.remote, '-c', script)).stdout, bytes);
  },

  // On a bridge of its own, since the other's plain jobs and tunnels would not outlive it.
  async bridgeKilled(op) {
    const { victim } = op.stage;
    const parts = [op.payload(2 * MIB).bytes, op.payload(2 * MIB).bytes];
    const client = victim.gangway.start('exec', victim.url, '-i', '--record', '-c', `${op.mark()}; cat`, { encoding: 'buffer' });
    for (const part of parts) {
      const before = client.stdout.length;
      client.stdin.write(part);
      await until(() => client.stdout.length > before);
      await crash(victim);
    }
    client.stdin.end();
    op.same((await client.done).stdout, ...parts);
    await isTidy(victim);
  },

  // The job is held up, the cure works, and its id stays taken: whatever room is left, and through a crash.
  async diskFilled(op) {
    const { victim } = op.stage;
    const { bytes } = op.payload(6 * MIB, 64 * KIB);
    const args = ['exec', victim.url, '-i', '--record', '--id', op.id, '-c', `${op.mark()}; cat`];
    victim.leave(op.payload(3 * MIB).bytes.length);
    const client = victim.gangway.start(...args, { encoding: 'buffer' });
    client.stdin.write(bytes);
    await until(() => client.stdout.length === bytes.length || /held up/.test(client.stderr));
    if (op.below(2)) await crash(victim);
    victim.clear();
    client.stdin.end();
    op.same((await client.done).stdout, bytes);
    await crash(victim);
    assert.equal((await victim.gangway(args.filter((arg) => arg !== '-i'))).code, 0);
    await isTidy(victim);
  },

  async hostKilledInJob(op) {
    const [before, after] = [op.payload(MIB), op.payload(MIB)];
    const script = `${op.mark()}; ${before.print}; until test -e ${op.remote}; do sleep 0.1; done; ${after.print}`;
    const args = ['exec', 'box', '--json', '--id', op.id, op.below(2) ? '--record' : [], '-c', script];
    const seen = parseLines(await op.killedDuring(args, (host) => until(() => /"stdout".*\n/.test(host.stdout))));
    fs.writeFileSync(op.there, '');
    const { stdout } = await op.gangway('attach', 'box', op.id, '--from', seen.at(-1).next);
    op.same(Buffer.concat([...stdoutOf(seen), stdout]), before.bytes, after.bytes);
  },
};
