// What a sandbox does on every provider. providers.slow.mjs adds the agent.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { command, waitFor } from '../../fixtures/harness.mjs';
import { ALL_BYTES, gate } from '../../fixtures/jobs.mjs';
import { providers } from '../../fixtures/providers.mjs';
import { info, jsonLines, refused, shell, states } from '../../fixtures/sandboxes.mjs';

const AWKWARD = `it's "$HOME" \`x\` \\ é\n;`;

for (const { name, skip, start } of providers) {
  test(`a sandbox on ${name}`, { skip }, async (t) => {
    const { env, flags } = await start(t);
    const gangway = command(t, { ...env, OF_THE_HOST: 'secret' });
    await gangway.ok('new', 'box', flags, '--env', `GIVEN=${AWKWARD}`, '--setup', 'echo set >made', '--meta', 'k=v');

    await t.test('is described, and its name is taken', async () => {
      const { provider, state, metadata, pid } = await info(gangway, 'box');
      assert.deepEqual({ provider, state, metadata }, { provider: name, state: 'running', metadata: { k: 'v' } });
      assert.equal(await shell(gangway, 'box', 'read -r _ _ _ bridge _ </proc/$PPID/stat; echo $bridge'), `${pid}\n`);
      await refused(gangway('new', 'box', flags), /box/);
    });

    await t.test('has the variables that it was given, and none of the host', async () => {
      assert.equal(await shell(gangway, 'box', 'printf %s "$GIVEN"'), AWKWARD);
      assert.doesNotMatch(await shell(gangway, 'box', 'env'), /OF_THE_HOST|_API_KEY|GANGWAY_(HOME|OUTSIDE)/);
    });

    await t.test('carries every byte, both streams and the exit code', async () => {
      const result = await gangway('exec', 'box', '-i', '-c', 'cat; echo oops >&2; exit 9', { input: ALL_BYTES, encoding: 'buffer' });
      assert.deepEqual([result.code, result.stdout, String(result.stderr)], [9, ALL_BYTES, 'oops\n']);
    });

    await t.test('copies files in and out', async () => {
      const content = randomBytes(1 << 20);
      fs.writeFileSync(join(gangway.cwd, 'there'), content);
      await gangway.ok('cp', 'there', 'box:a file');
      await gangway.ok('cp', 'box:a file', 'back');
      assert.ok(fs.readFileSync(join(gangway.cwd, 'back')).equals(content));
    });

    await t.test('keeps a job through a relaunch, with its command attached', async () => {
      const client = gangway.start('exec', 'box', '--record', '-c', `echo ready; ${gate()}; cat made`);
      await client.waitForOutput('ready\n');
      await gangway.ok('relaunch', 'box');
      await shell(gangway, 'box', ': >go');
      const { code, stdout, stderr } = await client.done;
      assert.deepEqual([code, stdout], [0, 'ready\nset\n'], stderr);
    });

    await t.test('has its bridge launched again once that has stopped', async () => {
      await gangway('exec', 'box', '--detach', '-c', 'read -r _ _ _ bridge _ </proc/$PPID/stat; kill $bridge');
      await waitFor(async () => (await info(gangway, 'box')).state === 'bridge-down');
      assert.equal(await shell(gangway, 'box', 'cat made; printf %s "$GIVEN"'), `set\n${AWKWARD}`);
    });

    await t.test('is destroyed, as is one whose set-up fails, and the doctor\'s', async () => {
      await gangway.ok('destroy', 'box');
      await refused(gangway('new', 'bad', flags, '--setup', 'echo why >&2; exit 3'), /exit code 3:\nwhy/);
      const checks = await jsonLines(gangway.ok('doctor', flags, '--json'));
      assert.ok(checks.length >= 3 && checks.every(({ ok }) => ok));
      assert.deepEqual(await states(gangway), {});
    });
  });
}
