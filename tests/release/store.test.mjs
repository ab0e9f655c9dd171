// Real agents, and whole sandboxes, when the store or the disk is full.
import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { ofType, parseLines, startAgentBox } from '../fixtures/agents.mjs';
import { crash } from '../fixtures/crashes.mjs';
import { environment, paths, run, scratch, waitFor } from '../fixtures/harness.mjs';
import { connect, MIB, seq, startBox } from '../fixtures/jobs.mjs';
import { startOnSmallDisk } from '../scarcity/kit.mjs';

const QUOTAS = ['--job-quota', String(MIB), '--total-quota', String(2 * MIB)];
const jobsOf = async (box) => JSON.parse((await box.gangway.ok('jobs', box.url, '--json')).stdout);

async function turnOf(box, prompt) {
  const { code, stdout, stderr } = await box.agent('--json', prompt);
  assert.equal(code, 0, stdout.slice(-2000) + stderr);
  return ofType(parseLines(stdout), 'turn_end').at(-1);
}

for (const kind of ['claude', 'codex']) {
  test(`${kind}: a turn larger than the quota is taken over, and its session outlives its journal`, async (t) => {
    const box = await startAgentBox(t, kind, { args: QUOTAS });
    const first = box.drive();
    first.send({ type: 'prompt', text: 'essay 1500000' });
    await waitFor(async () => (await jobsOf(box))[0]?.oldest > 0, { timeout: 120_000 });
    first.program.kill('SIGKILL');
    const { code, stderr } = await box.gangway('attach', box.url, kind);
    // The first host may have been in the middle of a result that is itself larger than the quota.
    assert.ok(code === 0 || /has ended, but how is unknown/.test(stderr), stderr.slice(-300));
    assert.equal((await turnOf(box, 'remember the word marmalade')).turn, 2);

    await box.gangway.ok('kill', box.url, kind);
    for (const id of ['a', 'b', 'c']) await box.gangway.ok('exec', box.url, '--detach', '--id', id, '--', 'yes');
    await waitFor(async () => (await jobsOf(box)).some((job) => job.oldest === job.exit_offset));
    assert.equal((await turnOf(box, 'hello')).turn, 3);
    assert.match(JSON.stringify(box.model.requests().at(-1)), /marmalade/);
  });
}

test('why and wait name a full journal, and not the model, for a turn that nobody reads', async (t) => {
  const box = await startAgentBox(t, 'claude', { args: QUOTAS });
  assert.equal((await box.agent('--detach', 'essay 1500000')).code, 0);
  const waiting = box.gangway.start('wait', box.url, 'claude');
  await waiting.waitForOutput(/the turn is blocked: .*gangway attach/, 'stderr');
  assert.match((await box.gangway('why', box.url, 'claude')).stdout, /journal is full/);
  waiting.kill('SIGSTOP');
  await box.gangway.ok('attach', box.url, 'claude');
  waiting.kill('SIGCONT');
  const { code, stderr } = await waiting.done;
  assert.match(stderr, /has ended, but how is unknown/, 'it fell behind by more than the quota');
  assert.equal(code, 1);
});

test('a command that finds every connection taken says what it waits for', async (t) => {
  const box = await startBox(t);
  const clients = [];
  while (clients.length < 256) clients.push(await connect(t, box));
  const jobs = box.gangway.start('jobs', box.url);
  await jobs.waitForOutput(/waiting for the bridge at .*takes 256 connections/, 'stderr');
  clients[0].drop();
  assert.equal((await jobs.done).code, 0);
});

test('with its bridge dead and its disk full, a local sandbox still shows its jobs', async (t) => {
  const dir = scratch(t);
  fs.mkdirSync(join(dir, 'disk'));
  const script = `mount -t tmpfs -o size=4m tmpfs disk || exit 77
    trap '"$0" destroy box >/dev/null' EXIT
    "$0" new box --provider local >/dev/null && "$0" exec box --record --id job -- echo kept >/dev/null &&
    disk/home/sandboxes/box/gangway-bridge stop --state disk/home/sandboxes/box/bridge &&
    ! cat /dev/zero >disk/filler && "$0" jobs box >/dev/null && "$0" logs box job`;
  const env = environment(t, { GANGWAY_HOME: join(dir, 'disk/home') });
  const { code, stdout, stderr } = await run('unshare', ['--map-root-user', '--mount', 'sh', '-c', script, paths.gangway], { cwd: dir, env });
  if (code === 77) return t.skip('this machine gives no mount namespace');
  assert.deepEqual([code, stdout], [0, 'kept\n'], stderr);
});

test('sync --verbose lists the changes alone, and ends quietly when nobody reads them', async (t) => {
  const box = await startBox(t);
  await box.named();
  const tree = scratch(t);
  for (let i = 0; i < 3000; i++) fs.writeFileSync(join(tree, `a-file-with-a-rather-long-name-${i}`), '');
  const script = '"$0" sync --verbose "$1" box:copy | head -1; exit "${PIPESTATUS[0]}"';
  const { code, stdout, stderr } = await run('bash', ['-c', script, paths.gangway, tree], { env: box.gangway.env });
  assert.deepEqual([code, stdout.split('\n').length], [141, 2]);
  assert.match(stderr, /^(gangway: synced: .*\n)?$/);
});

test('on a disk that stays full, a job that is being read goes on, and through a crash too', async (t) => {
  const box = await startOnSmallDisk(t, 8 * MIB);
  const input = seq(2000000);
  box.leave(0);
  const client = box.gangway.start('exec', box.url, '-i', '--record', '--id', 'j', '--', 'cat');
  client.stdin.write(input);
  await waitFor(() => client.stdout.length === input.length, { timeout: 120_000 });
  await crash(box);
  client.stdin.end('last\n');
  await waitFor(() => client.stdout.length > input.length);
  box.clear();
  const { code, stdout } = await client.done;
  assert.ok(code === 0 && stdout === `${input}last\n`);
  const kept = await box.gangway.ok('logs', box.url, 'j');
  assert.ok(/no longer kept/.test(kept.stderr) && kept.stdout.endsWith('last\n'));
});

test('on a full disk, what ended jobs have delivered makes way for one that nobody reads', async (t) => {
  const box = await startOnSmallDisk(t, 8 * MIB);
  for (let i = 0; i < 4; i++) await box.gangway.ok('exec', box.url, '--record', '--', 'head', '-c', '1M', '/dev/zero');
  box.leave(0);
  await box.gangway.ok('exec', box.url, '--detach', '--id', 'j', '--', 'seq', 450000);
  await box.gangway.ok('wait', box.url, 'j');
  assert.ok((await box.gangway.ok('logs', box.url, 'j')).stdout === seq(450000));
});
