// Exactly once, across a bad link, a frozen bridge and a host process that dies.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { describe, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { alive, sha256, waitFor } from '../../fixtures/harness.mjs';
import { MIB, assertRefused, gate, seq, startBox } from '../../fixtures/jobs.mjs';
import { seededOffsets } from '../../fixtures/relay.mjs';

/** Starts `gangway exec` through a relay, and waits until the job has printed "ready". */
async function startRelayed(t, ...args) {
  const box = await startBox(t);
  const relay = await box.relay();
  const client = box.gangway.start('exec', relay.url, '--id', 'job', ...args);
  await client.waitForOutput('ready\n');
  return { box, relay, client };
}

function assertEnded({ code, stdout, stderr }, expectedCode, expectedStdout) {
  assert.equal(code, expectedCode, stderr);
  assert.ok(stdout === expectedStdout, `stdout has ${stdout.length} bytes, and ends ${JSON.stringify(stdout.slice(-80))}`);
}

// The relays run in this process, so tests that count on time keep apart from those that work it hard.
describe('a link with nothing to carry', { concurrency: true }, () => {
  test('pings keep a quiet link open past an idle limit', async (t) => {
    const box = await startBox(t);
    const relay = await box.relay({ idleMs: 3000 });
    assertEnded(await box.gangway('exec', relay.url, '--ping', '1s', '-c', 'sleep 10; echo up'), 0, 'up\n');
    assert.equal(relay.connections, 1);
  });

  test('a link that is frozen for good is given up, with the way back', async (t) => {
    const { box, relay, client } = await startRelayed(t, '--give-up', '5s', '-c', `echo ready; ${gate()}; echo late; exit 7`);
    relay.freeze();
    const began = performance.now();
    const { code, stderr } = await client.done;
    const elapsed = performance.now() - began;
    assert.ok(elapsed > 3000 && elapsed < 15_000, `took ${elapsed} ms`);
    assert.match(stderr, /link.*lost[^]*outcome.*unknown[^]*gangway attach \S+ job/i);
    assert.equal(code, 125);
    box.open();
    const rest = await box.gangway('attach', box.url, 'job');
    assert.match(rest.stdout, /^(ready\n)?late\n$/);
    assert.equal(rest.code, 7);
  });
});

describe('resuming', { concurrency: 4 }, () => {
  test('output survives cuts at 50 seeded offsets', async (t) => {
    const box = await startBox(t);
    const relay = await box.relay();
    const expected = seq(200000);
    relay.cutAt('down', seededOffsets(1, 50, expected.length));
    assertEnded(await box.gangway('exec', relay.url, '--', 'seq', 1, 200000), 0, expected);
    assert.equal(relay.cuts, 50);
  });

  test('stdin, its end, stdout and stderr survive cuts both ways', async (t) => {
    const box = await startBox(t);
    const relay = await box.relay();
    const input = randomBytes(4 * MIB);
    relay.cutAt('up', seededOffsets(2, 20, input.length));
    relay.cutAt('down', seededOffsets(3, 20, 2 * input.length));
    const { code, stdout, stderr } = await box.gangway('exec', relay.url, '-i', '--', 'tee', '/dev/stderr', { input, encoding: 'buffer' });
    assert.deepEqual([code, sha256(stdout), sha256(stderr)], [0, sha256(input), sha256(input)]);
    assert.equal(relay.cuts, 40);
  });

  test('a short job runs once, wherever in its exchange the link is cut', async (t) => {
    const box = await startBox(t);
    const attempt = async (direction, offset) => {
      const relay = await box.relay();
      if (offset) relay.cutAt(direction, [offset]);
      const line = `${direction} ${offset}\n`;
      assertEnded(await box.gangway('exec', relay.url, '-i', '-c', 'echo run >>runs; tee -a tally; exit 7', { input: line }), 7, line);
      return { line, bytes: relay.bytes };
    };
    const { line, bytes } = await attempt('uncut', 0);
    let tally = line;
    for (const direction of ['up', 'down']) {
      for (const offset of seededOffsets(4, 20, bytes[direction])) tally += (await attempt(direction, offset)).line;
    }
    assert.equal(box.read('tally'), tally);
    assert.equal(box.read('runs'), 'run\n'.repeat(41));
  });

  test('a write, an end-of-file and an exit whose replies are lost happen once', async (t) => {
    const { box, relay, client } = await startRelayed(t, '-i', '-c', 'echo ready; tee -a tally; echo closed >>tally; exit 7');
    relay.dropReplies();
    client.stdin.end('x\n');
    await waitFor(() => box.read('tally').includes('closed') && relay.bytes.dropped > 0);
    relay.cut();
    assertEnded(await client.done, 7, 'ready\nx\n');
    assert.equal(box.read('tally'), 'x\nclosed\n');
  });

  test('a signal whose reply is lost is sent once', async (t) => {
    const { box, relay, client } = await startRelayed(t, '-c', `trap 'echo int >>tally' INT; echo ready; ${gate()}; echo done`);
    relay.dropReplies();
    client.kill('SIGINT');
    await waitFor(() => box.read('tally'));
    const seen = relay.bytes.down;
    relay.cut();
    await waitFor(() => relay.connections > 1 && relay.bytes.down > seen);
    await sleep(300); // time for a repeat to show
    box.open();
    assertEnded(await client.done, 0, 'ready\ndone\n');
    assert.equal(box.read('tally'), 'int\n');
  });

  test('a job id makes a spawn safe to repeat from a new process', async (t) => {
    const box = await startBox(t);
    const spawn = () => box.exec('--id', 'once', '-c', 'echo x >>tally; exit 7');
    assert.deepEqual([(await spawn()).code, (await spawn()).code], [7, 7]);
    assert.equal(box.read('tally'), 'x\n');
    assertRefused(await box.exec('--id', 'once', '-c', 'echo other'), /once.*another command/);
  });

  test('a connection that died silently is replaced, and does not hold up the new one', async (t) => {
    const { relay, client } = await startRelayed(t, '--ping', '200ms', '-i', '-c', 'echo ready; cat');
    relay.freezeOpen();
    client.stdin.write(seq(100000));
    await client.waitForOutput('\n100000\n');
    relay.thaw(); // what the old connection held now arrives late
    client.stdin.end('end\n');
    assertEnded(await client.done, 0, `ready\n${seq(100000)}end\n`);
    assert.ok(relay.connections > 1);
  });

  test('a relay that goes away and comes back loses nothing', async (t) => {
    const { box, relay, client } = await startRelayed(t, '-c', `echo ready; ${gate()}; echo late; echo $$ >pids; exit 7`);
    await relay.kill();
    box.open();
    const [pid] = await box.pids();
    await waitFor(() => !alive(pid));
    await relay.listen();
    assertEnded(await client.done, 7, 'ready\nlate\n');
  });

  for (const frozen of ['bridge', 'client']) {
    test(`a frozen ${frozen} carries on where it was`, async (t) => {
      const { box, client } = await startRelayed(t, '--ping', '100ms', '-i', '-c', 'echo ready; cat; echo err >&2; exit 7');
      const pid = frozen === 'bridge' ? box.pid : client.pid;
      client.stdin.end(seq(500000));
      process.kill(pid, 'SIGSTOP');
      await sleep(1500); // many times what counts as silence
      process.kill(pid, 'SIGCONT');
      const result = await client.done;
      assertEnded(result, 7, `ready\n${seq(500000)}`);
      assert.equal(result.stderr, 'err\n');
    });
  }

  test('a session that arrives one byte at a time is the same session', async (t) => {
    const box = await startBox(t);
    const relay = await box.relay({ split: true });
    assertEnded(await box.gangway('exec', relay.url, '-i', '-c', 'cat; exit 7', { input: seq(500) }), 7, seq(500));
    assert.equal(relay.connections, 1);
  });

  test('a slow link loses no tail', async (t) => {
    const box = await startBox(t);
    const relay = await box.relay({ bytesPerSecond: 10 * MIB, delayMs: 5 });
    assertEnded(await box.gangway('exec', relay.url, '--', 'seq', 1, 3000000), 0, seq(3000000));
  });

  test('a link that is killed midway is no success', async (t) => {
    const box = await startBox(t);
    const relay = await box.relay({ bytesPerSecond: 2 * MIB });
    const client = box.gangway.start('exec', relay.url, '--give-up', '2s', '--', 'seq', 1, 3000000);
    await client.waitForOutput('\n50000\n');
    await relay.kill();
    const { code, stdout } = await client.done;
    assert.equal(code, 125);
    assert.ok(seq(3000000).startsWith(stdout));
  });

  for (const recording of [[], ['--record']]) {
    test(`a new process takes over from a dead one ${recording}`, async (t) => {
      const script = `echo run >>runs; echo ready; ${gate()}; cat; echo late; exit 7`;
      const { box, client } = await startRelayed(t, recording, '-i', '-c', script);
      client.stdin.write('first\n');
      await waitFor(async () => {
        const job = await box.job('job');
        return job.acknowledged === job.end && job.stdin_bytes === 6;
      });
      client.kill('SIGKILL');
      box.open();
      assertEnded(await box.gangway('attach', box.url, 'job', { input: 'second\n' }), 7, 'first\nsecond\nlate\n');
      assert.equal(box.read('runs'), 'run\n');
    });
  }

  test('a host that is killed in a flood leaves no hole', async (t) => {
    const box = await startBox(t);
    const relay = await box.relay({ bytesPerSecond: 4 * MIB });
    const client = box.gangway.start('exec', relay.url, '--id', 'job', '--', 'seq', 1, 1000000);
    await client.waitForOutput('\n100000\n');
    client.kill('SIGKILL');
    const before = (await client.done).stdout;
    const after = (await box.gangway.ok('attach', box.url, 'job')).stdout;
    const whole = seq(1000000);
    assert.ok(whole.startsWith(before) && whole.endsWith(after));
    assert.ok(before.length + after.length >= whole.length && after.length < whole.length);
  });

  test('attach --from starts at a saved offset, and refuses one that is no record', async (t) => {
    const box = await startBox(t);
    await box.detach('job', '-c', `echo one; ${gate()}; echo two; exit 7`);
    await box.gangway.start('logs', box.url, 'job', '-f').waitForOutput('one\n');
    const { end } = await box.job('job');
    box.open();
    const from = (offset) => box.gangway('attach', box.url, 'job', '--from', offset);
    assertEnded(await from(end), 7, 'two\n');
    assertEnded(await from(0), 7, 'one\ntwo\n');
    assertRefused(await from(end - 2), /offset/);
    assertRefused(await from(end + MIB), /offset/);
    assertEnded(await box.gangway('attach', box.url, 'job'), 7, ''); // the mistakes left no mark
  });

  test('a second consumer displaces the first, which does not take the job back', async (t) => {
    const { box, relay, client } = await startRelayed(t, '--record', '-c', `echo ready; ${gate()}; echo late`);
    await relay.kill();
    const second = box.gangway.start('attach', box.url, 'job', '--from', 0);
    await second.waitForOutput('ready\n');
    await relay.listen();
    assertRefused(await client.done, /another client/i);
    box.open();
    assertEnded(await second.done, 0, 'ready\nlate\n');
  });

  test('what a job did while nobody was there is replayed in order, to any number', async (t) => {
    const box = await startBox(t);
    const steps = ['text 1', 'step 1', 'text 2', 'step 2', 'finish'];
    const { stdout } = await box.gangway.ok('exec', box.url, '--detach', '-c', `${steps.map((step) => `echo ${step}`).join('; ')}; exit 7`);
    const id = stdout.trim();
    assert.equal((await box.gangway('wait', box.url, id)).code, 7);
    const expected = `${steps.join('\n')}\n`;
    assertEnded(await box.gangway('logs', box.url, id), 0, expected);
    assertEnded(await box.gangway('attach', box.url, id), 7, expected);
    assertEnded(await box.gangway('attach', box.url, id), 7, '');
    assertEnded(await box.gangway('logs', box.url, id, '-f'), 0, expected);
  });
});
