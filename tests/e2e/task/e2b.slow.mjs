// The real Claude Code in a sandbox of the E2B stand-in, against the scripted model.
import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { noSandboxes } from '../../fixtures/e2b/index.mjs';
import { CLAUDE_QUIET, envFlags, paths, plainTest, run, startModel, waitFor } from '../../fixtures/harness.mjs';
import { onE2B, refused, renewals, shell, states } from '../../fixtures/sandboxes.mjs';

const FIZZBUZZ = 'Write fizzbuzz.js and run it with node. Show me the output.';
const HELD = 'run: echo ran >> tally; touch started; until [ -e go ]; do sleep 0.1; done; echo released';
const CLAUDE = ['--template', 'claude', envFlags(CLAUDE_QUIET)];

async function withModel(t, options) {
  const [kit, model] = await Promise.all([onE2B(t, options), startModel(t)]);
  await kit.e2b.expose(model.url, { host: 'model.example' });
  return { ...kit, model, gangway: kit.elsewhere({ ANTHROPIC_BASE_URL: model.url }) };
}

/** The newest sandbox, once a job there has made the file "started". */
function started(e2b) {
  const ready = (sandbox) => sandbox?.state === 'running' && fs.existsSync(sandbox.path('/home/user/started'));
  return waitFor(() => ready(e2b.sandboxes.at(-1)) && e2b.sandboxes.at(-1), { timeout: 90_000 });
}

/** For when the agent's CLI is not the point. */
const scriptedAgent = (script) => ['--setup', `printf '#!/bin/sh\\n${script}' > a; chmod +x a`, '--agent-bin', './a'];
const SILENT = scriptedAgent('touch started; exec sleep 600');
const FAKE = scriptedAgent(`exec node ${join(paths.root, 'tests/fixtures/fake-agent.mjs')}`);

describe('run on E2B', { skip: noSandboxes, concurrency: 4 }, () => {
  test('fizzbuzz, over TLS and under an allow list, in a sandbox that is then killed', async (t) => {
    const { e2b, gangway } = await withModel(t, { tls: true });
    const { stdout } = await gangway.ok('run', CLAUDE, '--allow', 'model.example', FIZZBUZZ);
    assert.match(stdout, /13\n14\nFizzBuzz/);
    const [{ request, network, state }] = e2b.sandboxes;
    assert.deepEqual([request.timeout, request.autoPause, network.allowOut], [180, false, ['model.example']]);
    assert.deepEqual([state, await states(gangway)], ['killed', {}]);
  });

  plainTest('a turn goes on across a pause, and its tool runs once', async (t) => {
    const { e2b, gangway } = await withModel(t);
    await gangway.ok('new', 'box', CLAUDE);
    const agent = gangway.start('agent', 'box', HELD);
    const sandbox = await started(e2b);
    await gangway.ok('pause', 'box');
    await agent.waitForOutput(/box is paused/, 'stderr');
    await gangway.ok('resume', 'box');
    await sandbox.run('touch go');
    const { code, stdout, stderr } = await agent.done;
    assert.deepEqual([code, /released/.test(stdout)], [0, true], stderr);
    assert.equal(await shell(gangway, 'box', 'cat tally'), 'ran\n');
  });

  test('--detach keeps the sandbox for its whole lifetime, and says until when', async (t) => {
    const { e2b, gangway } = await onE2B(t);
    const { stderr } = await gangway.ok('run', FAKE, '--detach', '--lifetime', '20m', 'steps');
    assert.match(stderr, /pauses at .* in 20m/);
    assert.doesNotMatch(stderr, /in 3m/);
    const [{ endAt, request }] = e2b.sandboxes;
    assert.ok(endAt > Date.now() + 18 * 60_000 && request.autoPause);
    const [name] = Object.keys(await states(gangway));
    assert.match((await gangway.ok('wait', name, 'claude')).stdout, /finish/);
  });

  test('an error or a signal kills the sandbox, and a policy that cuts off the model is flagged', async (t) => {
    const { e2b, gangway } = await withModel(t);
    await refused(gangway('run', '--deny', 'a.example', 'hi'), /cannot deny/);
    assert.equal(e2b.sandboxes.length, 0);
    const { stderr } = await refused(gangway('run', '--agent-bin', '/bin/false', '--deny', 'all', 'hi'), /./);
    assert.match(stderr, /cuts an agent off from its model/);
    for (const [signal, code] of Object.entries({ SIGINT: 130, SIGTERM: 143, SIGHUP: 129 })) {
      const task = gangway.start('run', SILENT, 'hi');
      await started(e2b);
      task.kill(signal);
      assert.equal((await task.done).code, code, task.stderr);
    }
    assert.deepEqual([e2b.sandboxes.length, e2b.live(), await states(gangway)], [4, [], {}]);
  });

  test('the lease is renewed while the host lives, and runs out once it is killed', async (t) => {
    const { e2b, gangway } = await onE2B(t, { punctual: false });
    const task = gangway.start('run', SILENT, '--lifetime', '2s', 'hi');
    const sandbox = await started(e2b);
    await renewals(sandbox);
    task.kill('SIGKILL');
    await task.done;
    e2b.settings.punctual = true;
    await waitFor(() => sandbox.state === 'killed');
    assert.deepEqual([Object.values(await states(gangway)), e2b.sent('kill')], [['expired'], []]);
  });

  test('the lease is renewed while nobody reads our output', async (t) => {
    const { e2b, gangway } = await onE2B(t, { punctual: false });
    const check = 'head -c 4M /dev/zero & sleep 0.5; touch started; wait';
    const task = gangway.start('run', FAKE, '--lifetime', '2s', '--check', check, 'steps');
    task.child.stderr.pause();
    const sandbox = await started(e2b);
    await renewals(sandbox);
    await renewals(sandbox);
    assert.equal(task.child.exitCode, null);
    task.child.stderr.resume();
    assert.deepEqual([(await task.done).code, task.stdout, e2b.live()], [0, 'finish\n', []]);
  });

  test('a sandbox that paused at its deadline is kept, with the work in it', async (t) => {
    const { e2b, gangway } = await onE2B(t);
    const check = 'echo work > file; touch started; sleep 600';
    const task = gangway.start('run', FAKE, '--on-expiry', 'pause', '--give-up', '4s', '--check', check, 'steps');
    await (await started(e2b)).expire();
    const { code, stderr } = await task.done;
    assert.equal(code, 125, 'a check that was cut off has not failed');
    const [, name] = stderr.match(/sandbox (\S+) is kept/) ?? assert.fail(stderr);
    await gangway.ok('resume', name);
    assert.equal(await shell(gangway, name, 'cat file'), 'work\n');
  });
});

// With a fake agent, since fifty starts of Claude Code would take minutes of CPU.
plainTest('fifty runs at once wait their turn under a cap and a rate limit', { skip: noSandboxes }, async (t) => {
  const rateLimit = { limit: 15, seconds: 1, route: 'create' };
  const { e2b, gangway } = await onE2B(t, { maxSandboxes: 10, rateLimit });
  fs.writeFileSync(join(gangway.cwd, 'prompts.txt'), 'length of this\n'.repeat(50));
  const recipe = ['-a', 'prompts.txt', '-d', '\n', '-n', '1', '-P', '50', paths.gangway, 'run', ...FAKE];
  const { code, stdout, stderr } = await run('xargs', recipe, { cwd: gangway.cwd, env: gangway.env, timeout: 600_000 });
  assert.equal(code, 0, stderr);
  assert.equal(stdout.replaceAll('\n', ''), '14'.repeat(50));
  assert.ok(e2b.sent('create').some(({ status }) => status === 429));
  assert.deepEqual([e2b.sandboxes.length, e2b.live()], [50, []]);
  assert.deepEqual(fs.readdirSync(join(gangway.env.GANGWAY_HOME, 'sandboxes')), []);
});
