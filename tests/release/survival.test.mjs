// The proofs that jobs outlive their bridge: bulk data, and real agents' turns, through many kills.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { createCipheriv, createHash } from 'node:crypto';
import { once } from 'node:events';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { ofType, startAgentBox } from '../fixtures/agents.mjs';
import { crash } from '../fixtures/crashes.mjs';
import { commandLine, defer, descendants, paths, waitFor } from '../fixtures/harness.mjs';
import { connect, MIB, startBox } from '../fixtures/jobs.mjs';
import { seededRandom } from '../fixtures/relay.mjs';

/**
 * Sends `size` bytes through a recorded job that runs `script`, in `kills` parts. While each part is
 * under way, the bridge is killed. Gives the hashes of what went in and of what came out.
 */
async function echoThroughKills(t, script, size, kills) {
  const box = await startBox(t, { args: ['--job-quota', String(64 * MIB)] });
  const client = spawn(paths.gangway, ['exec', box.url, '-i', '--record', '-c', script], { env: box.gangway.env });
  defer(t, () => client.kill('SIGKILL'));
  const random = seededRandom(1);
  const cipher = createCipheriv('aes-128-ctr', Buffer.alloc(16), Buffer.alloc(16));
  const hashes = { stdin: createHash('sha1'), stdout: createHash('sha1'), stderr: createHash('sha1') };
  let [received, killAt, killed] = [0, Infinity, () => {}];
  for (const name of ['stdout', 'stderr']) client[name].on('data', (chunk) => hashes[name].update(chunk));
  client.stdout.on('data', (chunk) => {
    if ((received += chunk.length) < killAt) return;
    killAt = Infinity;
    killed();
  });

  let pid = box.pid;
  const children = () => fs.readFileSync(`/proc/${box.program.pid}/task/${box.program.pid}/children`, 'utf8').split(' ').map(Number);
  async function* parts() {
    const length = Math.ceil(size / kills);
    for (let part = 0; part < kills; part++) {
      const bytes = cipher.update(Buffer.alloc(length));
      hashes.stdin.update(bytes);
      killAt = part * length + 1 + random() * length * 0.7;
      const isKilled = new Promise((resolve) => (killed = () => resolve(process.kill(pid, 'SIGKILL'))));
      yield bytes;
      await isKilled;
      const isBridge = (child) => child && child !== pid && commandLine(child).includes('--port');
      pid = await waitFor(() => children().find(isBridge));
      if (random() < 0.2) {
        await sleep(random() * 5); // which finds some in the middle of taking over
        process.kill(pid, 'SIGKILL');
        pid = await waitFor(() => children().find(isBridge));
      }
    }
  }
  const closed = once(client, 'close');
  await Promise.race([pipeline(Readable.from(parts(), { highWaterMark: 0 }), client.stdin), closed]);
  assert.deepEqual(await closed, [0, null]);
  await waitFor(() => descendants(box.program.pid).length === 1);
  return Object.fromEntries(Object.entries(hashes).map(([name, hash]) => [name, hash.digest('hex')]));
}

test('1 GiB goes each way, byte for byte, through 200 kills', async (t) => {
  const { stdin, stdout } = await echoThroughKills(t, 'cat', 1024 * MIB, 200);
  assert.equal(stdout, stdin);
});

test('stdout and stderr are both exact, in small writes too', async (t) => {
  const { stdin, stdout, stderr } = await echoThroughKills(t, 'dd bs=700 status=none | tee /dev/stderr', 16 * MIB, 40);
  assert.deepEqual([stdout, stderr], [stdin, stdin]);
});

test('keyed inputs arrive once each, and in order, through kills', async (t) => {
  const box = await startBox(t);
  let client = await connect(t, box);
  await client.request('job.spawn', { job: 'j', argv: ['cat'], stdin: true, record: true, record_stdin: true });
  const lines = [];
  for (let round = 0; round < 30; round++) {
    const requests = Array.from({ length: 40 }, () => {
      lines.push(`${lines.length}${'x'.repeat(3000)}\n`);
      return { job: 'j', key: `k${lines.length}`, request: lines.length, data: lines.at(-1) };
    });
    const { pid } = client.hello;
    const replies = requests.map((request) => client.request('job.input', request));
    for (const reply of replies) reply.catch(() => {});
    await replies[round];
    process.kill(pid, 'SIGKILL');
    client.drop();
    client = await waitFor(() => connect(t, box).catch(() => null).then((next) => next?.hello.pid !== pid && next));
    await Promise.all(requests.map((request) => client.request('job.input', request)));
  }
  const { journal, input } = await client.join('job.attach', { job: 'j' }, { input: true });
  input.end();
  const { records, stdout } = await journal.rest();
  assert.ok(String(stdout) === lines.join(''));
  assert.ok(ofType(records, 'stdin').map(({ data }) => data).join('') === lines.join(''));
});

for (const [kind, ...flags] of [['claude'], ['codex'], ['claude', '--key-on-host']]) {
  test(`${[kind, ...flags].join(' ')}: a prompt and an approval each arrive once, though the bridge is killed at every step`, async (t) => {
    const box = await startAgentBox(t, kind);
    const agent = box.drive(flags);
    await agent.turn('hello');
    await crash(box);
    agent.send({ type: 'prompt', text: 'run: node -e 0 && echo ran >>runs; until [ -e go ]; do sleep 0.05; done' });
    await crash(box);
    const { id } = await agent.next('approval_request');
    await crash(box);
    agent.send({ type: 'approve', id, allow: true });
    await crash(box);
    await waitFor(() => fs.existsSync(join(box.dir, 'runs')));
    await crash(box);
    fs.writeFileSync(join(box.dir, 'go'), '');
    await crash(box);
    const end = await agent.next('turn_end');
    assert.deepEqual([end.outcome, end.turn, end.job], ['completed', 2, `${kind}.1`]);
    assert.equal(fs.readFileSync(join(box.dir, 'runs'), 'utf8'), 'ran\n');
    assert.equal(ofType(agent.events, 'turn_start').length, 2);
    assert.deepEqual(ofType(agent.events, 'files').flatMap(({ files }) => files.added), ['go', 'runs']);
    assert.equal((await agent.close()).code, 0);
  });
}
