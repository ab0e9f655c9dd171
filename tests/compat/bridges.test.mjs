// A bridge outlives the command that launched it, so each version meets the other's.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { ofType } from '../fixtures/agents.mjs';
import { command, environment, paths, scratch, sha256, start } from '../fixtures/harness.mjs';
import { refused } from '../fixtures/sandboxes.mjs';
import { agentFlags, assertBridgeOf, commandOf, forEachRelease, startUser, today } from './kit.mjs';

async function everydayWork(t, host, bridge) {
  const user = await startUser(t);
  const gangway = user.as(host);
  await user.newBox(bridge);

  await t.test('jobs', async () => {
    const { code, stdout, stderr } = await gangway('exec', 'box', '-e', 'A=b', '-c', 'echo $A; echo err >&2; exit 7');
    assert.deepEqual([code, stdout, stderr], [7, 'b\n', 'err\n']);
    assert.match(await gangway.ok('exec', 'box', '-t', '--', 'tty'), /^\/dev\/pts/);
    for (let i = 0; i < 2; i++) await gangway.ok('exec', 'box', '--detach', '--id', 'once', '-c', 'echo ran >>runs; cat runs');
    await gangway.ok('wait', 'box', 'once');
    assert.equal(await gangway.ok('logs', 'box', 'once'), 'ran\n');
    assert.match(await gangway.ok('why', 'box', 'once'), /exited/);
    await gangway.ok('exec', 'box', '--detach', '--id', 'long', '--', 'sleep', '600');
    await gangway.ok('kill', 'box', 'long');
    assert.equal((await gangway('wait', 'box', 'long')).code, 143);
    assert.match(await gangway.ok('jobs', 'box'), /^long +killed/m);
  });

  await t.test('files', async () => {
    const bytes = Buffer.concat([Buffer.alloc(1_500_000, 'this would shrink '), randomBytes(1_500_000)]);
    fs.writeFileSync(join(user.cwd, 'blob'), bytes);
    await gangway.ok('cp', 'blob', 'box:blob');
    await gangway.ok('fs', 'box', 'mv', 'blob', 'moved');
    await gangway.ok('cp', 'box:moved', 'back');
    assert.equal(sha256(fs.readFileSync(join(user.cwd, 'back'))), sha256(bytes));
    await user.sh('mkdir -p tree/sub; echo a >tree/sub/a; ln -s sub/a tree/link; echo x >tree/x; echo x >tree/.gitignore');
    await gangway.ok('sync', '--gitignore', 'tree', 'box:tree');
    assert.equal(await gangway.ok('fs', 'box', 'ls', 'tree'), '.gitignore\nlink\nsub\n');
    await gangway.ok('sync', '--gitignore', 'box:tree', 'copy');
    await user.sh('diff -r --no-dereference -x x tree copy');
  });

  await t.test('tokens', async () => {
    const [{ id }] = await gangway.json('token', 'new', 'box', '--scope', 'observer');
    assert.match(await gangway.ok('token', 'ls', 'box'), new RegExp(`^${id} +observer`, 'm'));
    await gangway.ok('token', 'revoke', 'box', id);
  });

  await t.test("push, each agent's turn, diff and pull", async () => {
    const project = (await gangway.ok('push', 'box', 'app')).trim();
    for (const [agent, line, flags] of [['claude', 'echo new >code.txt', ['--key-on-host']], ['codex', 'mv gone.txt moved.txt', ['--pass-key']]]) {
      const events = await gangway.json('agent', 'box', agentFlags(agent), flags, '--approve', 'all', '--cwd', project, `run: ${line}`);
      assert.deepEqual(ofType(events, 'tool_call').map(({ kind }) => kind), ['command']);
      assert.equal(ofType(events, 'turn_end').length, 1);
    }
    await gangway.ok('diff', 'box', '--patch', 'work.patch');
    await user.sh('git clone -q app patched; git -C patched apply ../work.patch');
    await gangway.ok('pull', 'box', 'app');
    assert.equal(await user.sh('diff -r -x .git app patched; ls app; cat app/code.txt'), 'code.txt\nmoved.txt\nnew\n');
  });

  await assertBridgeOf(bridge, gangway);
  await gangway.ok('destroy', 'box');
}

/** The release's bridge, with one operation renamed in its binary: what any later one is to it. */
async function startBridgeWithout(t, release, op) {
  const dir = scratch(t);
  const binary = fs.readFileSync(join(release.build, 'gangway-bridge'), 'latin1');
  assert.ok(binary.includes(`${op}\0`));
  fs.writeFileSync(join(dir, 'bridge'), binary.replaceAll(`${op}\0`, `${op.toUpperCase()}\0`), { encoding: 'latin1', mode: 0o755 });
  const token = randomBytes(32).toString('hex');
  const flags = ['--port', '0', '--bind', '127.0.0.1', '--state', join(dir, 'state'), '--token-sha256', sha256(token)];
  const program = start(t, join(dir, 'bridge'), flags, { cwd: dir, env: environment(t) });
  const { port } = JSON.parse((await program.waitForOutput(/^.*\n/))[0]);
  const gangway = command(t, environment(t, { GANGWAY_TOKEN: token }));
  await gangway.ok('link', 'box', `ws://127.0.0.1:${port}`);
  return gangway;
}

forEachRelease((release) => {
  test("its command works with today's bridge", (t) => everydayWork(t, release, today));
  test("today's command works with its bridge", (t) => everydayWork(t, today, release));

  test('an option that its bridge would ignore is refused with the cure, which works', async (t) => {
    const user = await startUser(t);
    const gangway = user.as(today);
    const drop = ['exec', 'box', '--detach', '--when-full', 'drop', '--', 'true'];
    await user.newBox(release);
    await refused(gangway(drop), /older than this program; `gangway relaunch`/);
    await gangway.ok('relaunch', 'box');
    await gangway.ok(drop);
  });

  test("a sync is refused with the cure, since its bridge could overwrite the agent's work", async (t) => {
    const user = await startUser(t);
    const gangway = commandOf(today, { env: user.env, cwd: join(user.cwd, 'app') });
    await user.newBox(release);
    const wrapped = gangway('wrap', 'claude', 'box', '--sync', '--agent-bin', paths.claude, '--', '-p', 'hello');
    await refused(wrapped, /cannot sync a folder safely.*`gangway relaunch`/);
    assert.doesNotMatch(await gangway.ok('fs', 'box', 'ls', '.'), /^app$/m);
  });

  for (const [op, ...args] of [
    ['job.spawn', 'exec', 'box', '--', 'true'],
    ['job.list', 'jobs', 'box'],
    ['fs.stat', 'fs', 'box', 'stat', '.'],
    ['fs.read', 'fs', 'box', 'cat', 'bridge'],
    ['tunnel.connect', 'forward', 'box', '0:80'],
  ]) {
    test(`a bridge that lacks ${op} is refused with the cure`, async (t) => {
      const gangway = await startBridgeWithout(t, release, op);
      await refused(gangway(args), new RegExp(`has no operation "${op}".*\`gangway relaunch\``));
    });
  }
});
