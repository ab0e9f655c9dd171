// The link over a command that hangs or is slow. These mostly wait, so they run together.
import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { startBehindCommand } from '../../fixtures/behind-command.mjs';
import { alive, waitFor } from '../../fixtures/harness.mjs';
import { gate } from '../../fixtures/jobs.mjs';
import { assertRefused } from '../../fixtures/trees.mjs';

async function startGated(t, ...flags) {
  const box = await startBehindCommand(t);
  const client = box.gangway.start('exec', 'box', '--id', 'job', flags, '-c', `echo ready; ${gate()}; echo done`);
  await client.waitForOutput('ready\n');
  return { ...box, client, open: () => fs.writeFileSync(join(box.dir, 'go'), '') };
}

describe('a command', { concurrency: true }, () => {
  test('that freezes is ended, and another takes its place', async (t) => {
    const { client, runs, open } = await startGated(t, '--ping', '500ms');
    const frozen = runs().at(-1);
    process.kill(frozen, 'SIGSTOP');
    open();
    const { code, stdout } = await client.done;
    assert.deepEqual([code, stdout, alive(frozen)], [0, 'ready\ndone\n', false]);
  });

  test('that takes longer to connect than an attempt may, gets more time', async (t) => {
    const { gangway, set } = await startBehindCommand(t);
    set('sleep 5.5; exec "$@"');
    assert.equal((await gangway.ok('exec', 'box', '--ping', '1s', 'echo', 'hi')).stdout, 'hi\n');
  });

  test('that hangs is given up with its last words, and nothing of it is left', async (t) => {
    const { gangway, set } = await startBehindCommand(t);
    set('trap "" TERM; echo touch your key >&2; sleep 600 & echo $! >child; wait');
    assertRefused(await gangway('exec', 'box', '--give-up', '4s', 'true'), /no answer, after: touch your key/);
    await waitFor(() => !alive(Number(fs.readFileSync(join(gangway.cwd, 'child'), 'utf8'))));
  });

  test('that fails for good loses the link, and not the job', async (t) => {
    const { gangway, client, set, runs, open } = await startGated(t, '--give-up', '8s');
    set('echo the key has expired >&2; exit 255');
    process.kill(runs().at(-1), 'SIGKILL');
    assertRefused(await client.done, /waiting for the bridge.*expired[^]*link lost, outcome unknown.*the key has expired/);
    assert.ok(runs().length < 25, `it ran ${runs().length} times`);
    set('exec "$@"');
    open();
    assert.match((await gangway.ok('attach', 'box', 'job')).stdout, /done\n$/);
  });
});
