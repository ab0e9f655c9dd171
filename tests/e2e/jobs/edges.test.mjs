// Jobs at awkward moments: before a spawn is answered, after a client is forgotten, and at the end.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import * as fs from 'node:fs';
import { test } from 'node:test';
import { alive, waitFor } from '../../fixtures/harness.mjs';
import { MIB, connect, gate, startBox } from '../../fixtures/jobs.mjs';
import { startTap } from '../../fixtures/tap.mjs';
import { binaryHeader } from '../../fixtures/wire-client.mjs';

/** Sends a signal, and waits until the process has taken it. */
async function deliver(program, signal) {
  program.kill(signal);
  await waitFor(() => /^ShdPnd:\s0+$/m.test(fs.readFileSync(`/proc/${program.pid}/status`, 'utf8')));
}

for (const signals of [['SIGINT'], ['SIGTERM'], ['SIGINT', 'SIGTERM']]) {
  test(`the job that has the id of a spawn still to be refused is spared ${signals.join(' and ')}`, async (t) => {
    const box = await startBox(t);
    await box.detach('job', '-c', gate());
    const tap = await startTap(t, box, { holds: true });
    const client = box.gangway.start('exec', tap.url, '--id', 'job', '--', 'true');
    await box.program.waitForOutput('refused job.spawn', 'stderr');
    await deliver(client, signals[0]);
    if (signals[1]) await waitFor(() => (client.kill(signals[1]), client.stderr.includes('gave up')));
    tap.release();
    assert.notEqual((await client.done).code, 0);
    box.open();
    const { result } = JSON.parse((await box.gangway('wait', box.url, 'job', '--json')).stdout);
    assert.deepEqual([result.code, result.stopped], [0, undefined]);
  });
}

test('signals that come before a spawn is answered still reach its own job', async (t) => {
  const box = await startBox(t);
  for (const givesUp of [false, true]) {
    const tap = await startTap(t, box, { holds: true });
    const client = box.gangway.start('exec', tap.url, '-c', 'echo $$ >>pids; exec sleep 600');
    const pid = (await box.pids(givesUp ? 2 : 1)).at(-1);
    await deliver(client, 'SIGTERM');
    if (givesUp) await waitFor(() => (client.kill(), client.stderr.includes('gave up')));
    else tap.release();
    await client.done;
    await waitFor(() => !alive(pid));
  }
});

test('after TERM the command goes on reading, so a job can say long last words', async (t) => {
  const box = await startBox(t);
  const script = `trap 'trap "" TERM; head -c 40M /dev/zero; exit 3' TERM; echo ready >&2; sleep 600 & wait`;
  const client = box.gangway.start('exec', box.url, '--grace', '20s', '-c', script);
  await client.waitForOutput('ready', 'stderr');
  client.kill('SIGTERM');
  const { code, stdout } = await client.done;
  assert.deepEqual([code, stdout.length], [3, 40 * MIB]);
});

test('a command that is forgotten with stdin under way goes on, and the job gets all of it once', async (t) => {
  const box = await startBox(t);
  const tap = await startTap(t, box);
  const client = box.gangway.start('exec', tap.url, '-i', '--id', 'job', '-c', `${gate()}; wc -c`);
  client.stdin.end(Buffer.alloc(40 * MIB));
  await waitFor(async () => (await box.job('job'))?.stdin_bytes > 64 << 10);
  client.kill('SIGSTOP');
  await tap.forgetClient();
  client.kill('SIGCONT');
  box.open();
  assert.deepEqual(await client.done, { code: 0, signal: null, stdout: `${40 * MIB}\n`, stderr: '' });
});

test('a whole window of unread output outlives both its job and its consumer', async (t) => {
  const box = await startBox(t);
  const client = await connect(t, box);
  const { journal } = await client.join('job.spawn', { job: 'job', argv: ['head', '-c', '12M', '/dev/zero'] });
  journal.takeData = () => {};
  client.transmit(binaryHeader(2, journal.id, 0, 0, 16 * MIB));
  await client.request('job.wait', { job: 'job' });
  client.send({ op: 'bye' });
  await once(client, 'down');
  await box.exec('--', 'sleep', '0.1'); // longer than the bridge takes to tidy up
  const { stdout } = await box.gangway.ok('attach', box.url, 'job');
  assert.equal(stdout.length, 12 * MIB);
});

test('an interactive shell, which ignores TERM, is hung up on long before the grace ends', async (t) => {
  const box = await startBox(t);
  const client = box.gangway.start('exec', box.url, '-i', '-t', '--id', 'job', '--grace', '20s', '--', 'sh', '-i');
  client.stdin.write('echo $((6 * 7))x\n');
  await client.waitForOutput('42x');
  await box.gangway.ok('kill', box.url, 'job');
  assert.equal((await box.job('job')).result.signal, 'HUP');
});

test('--json escapes the control characters that JSON itself allows', async (t) => {
  const box = await startBox(t);
  const text = '\u009b31m\u009d0;title\u009c\x7f\u00a0é';
  const outputs = [await box.detach('job', '--json', '--', 'printf', '%s', text)];
  for (const args of [['wait', 'job'], ['jobs'], ['jobs', 'job'], ['why', 'job'], ['logs', 'job']]) {
    outputs.push(await box.gangway(args[0], box.url, args.slice(1), '--json'));
  }
  const name = await box.named();
  box.open(text);
  outputs.unshift(await box.gangway.ok('fs', name, 'ls', '.', '--json'));
  for (const { stdout } of outputs) assert.doesNotMatch(stdout, /[\x7f-\x9f]/);
  assert.ok(JSON.parse(outputs[2].stdout).command.includes(text));
  const records = outputs.at(-1).stdout.trim().split('\n').map((line) => JSON.parse(line));
  assert.equal(records.find((record) => record.type === 'stdout').data, text);
});
