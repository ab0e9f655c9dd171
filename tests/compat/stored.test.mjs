// What a release has stored, by really running, opens whole with today's command and bridge.
import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { noSandboxes as skip } from '../fixtures/e2b/index.mjs';
import { FAKE_KEY, startBridge } from '../fixtures/harness.mjs';
import { onE2B } from '../fixtures/sandboxes.mjs';
import { agentFlags, assertBridgeOf, assertKeeps, commandOf, forEachRelease, startUser, today } from './kit.mjs';

const AGENTS = ['claude', 'codex'];
const STORY = ['turn_start', 'tool_call', 'tool_result', 'text', 'turn_end'];

/** A later decoder may make more of the same journal, or give a `raw` event a type. */
const story = (events) => events.filter(({ type }) => STORY.includes(type));

async function workWith(old, user) {
  await old.ok('exec', 'box', '--record', '--id', 'big', '-c', "seq 300000; printf '\\377\\0' >&2");
  await old('exec', 'box', '--record', '--id', 'failed', '-c', 'echo ran >>runs; exit 3');
  const project = (await old.ok('push', 'box', 'app')).trim();
  for (const agent of AGENTS) {
    await old.ok('agent', 'box', agentFlags(agent), '--key-on-host', '--approve', 'all', '--cwd', project, `run: echo ${agent} >>code.txt`);
    await old.ok('kill', 'box', agent);
  }
  await old.ok('pull', 'box', 'app');
  await old.ok('exec', 'box', '--cwd', project, '-c', 'echo later >>code.txt; rm gone.txt');
  await old.ok('save', 'box', 'all.gwr');
  await user.sh('git clone -q app patched');
}

async function readAll(gangway) {
  const [jobs] = await gangway.json('jobs', 'box');
  const read = { jobs: Object.fromEntries(jobs.map((info) => [info.job, info])), journals: {}, sessions: {} };
  for (const job of ['big', 'failed']) read.journals[job] = await gangway.json('logs', 'box', job);
  for (const agent of AGENTS) read.sessions[agent] = story(await gangway.json('logs', 'box', agent));
  read.recording = { raw: await gangway.json('replay', 'all.gwr', '--raw'), story: story(await gangway.json('replay', 'all.gwr')) };
  return read;
}

forEachRelease((release) => {
  test('a sandbox that it worked in', async (t) => {
    const user = await startUser(t);
    const [old, gangway] = [user.as(release), user.as(today)];
    await user.newBox(release);
    await workWith(old, user);
    await old.ok('relaunch', 'box', '--force'); // so that it too has only what is on the disk
    const then = await readAll(old);
    await gangway.ok('relaunch', 'box', '--force');
    const now = await readAll(gangway);
    await assertBridgeOf(today, gangway);

    await t.test('journals, and the ids that they hold', async () => {
      assert.ok(then.journals.big.length > 2);
      assertKeeps(now.journals, then.journals);
      assert.equal(then.jobs.failed.result.status, 3);
      for (const job of ['big', 'failed']) assertKeeps(now.jobs[job], then.jobs[job], job);
      assert.equal((await gangway('exec', 'box', '--record', '--id', 'failed', '-c', 'echo ran >>runs; exit 3')).code, 3);
      assert.equal(await gangway.ok('fs', 'box', 'cat', 'runs'), 'ran\n');
    });

    await t.test('a recording', async () => {
      assert.equal(then.recording.story.filter(({ type }) => type === 'turn_end').length, AGENTS.length);
      assertKeeps(now.recording, then.recording);
      assert.match(await gangway.ok('inspect', 'all.gwr', '--html', '-'), /echo codex/);
    });

    await t.test('a push, and what was pulled of it', async () => {
      await gangway.ok('diff', 'box', '--patch', 'work.patch');
      await user.sh('git -C patched apply ../work.patch');
      await gangway.ok('pull', 'box', 'app');
      assert.equal(await user.sh('diff -r -x .git app patched; ls app; cat app/code.txt'), 'code.txt\nold\nclaude\ncodex\nlater\n');
    });

    await t.test('sessions, with their history and settings', async () => {
      assertKeeps(now.sessions, then.sessions);
      for (const agent of AGENTS) {
        assert.match(await gangway.ok('agent', 'box', '--session', agent, 'recall'), new RegExp(`echo ${agent} >>`));
        assert.match(await gangway.ok('agent', 'box', '--session', agent, 'run: cat code.txt'), /later/);
      }
    });

    await t.test('its push takes a history from here on', async () => {
      await gangway.ok('agent', 'box', '--session', 'codex', 'run: echo new >new.txt');
      assert.match(await gangway.ok('diff', 'box', '--session', 'codex', '--turn', '4'), /^\+new$/m);
      assert.equal(await gangway.ok('undo', 'box', 'codex'), 'removed  new.txt\n');
      const [{ turns }] = await gangway.json('turns', 'box', 'codex');
      assert.deepEqual(turns.map(({ snapshot }) => snapshot), [false, true, true, true]);
      for (let turn = 3; turn > 1; turn--) await gangway.ok('undo', 'box', 'codex', '--files-only');
    });
    await gangway.ok('destroy', 'box');
  });

  test('a ledger, which keeps the key on the host when the sandbox has forgotten to', async (t) => {
    const user = await startUser(t);
    const [old, gangway] = [user.as(release), user.as(today)];
    await user.newBox(release);
    await old.ok('agent', 'box', agentFlags('claude'), '--key-on-host', 'hello');
    for (const { job } of (await old.json('jobs', 'box'))[0]) await old.ok('kill', 'box', job, '--remove');
    await gangway.ok('agent', 'box', agentFlags('claude', 'fresh'), '--approve', 'all', 'run: echo "<$ANTHROPIC_API_KEY>" >key');
    const key = await gangway.ok('fs', 'box', 'cat', 'key');
    assert.match(key, /^<.+>$/m);
    assert.ok(!key.includes(FAKE_KEY));
    await gangway.ok('destroy', 'box');
  });

  test('the name of a linked bridge', async (t) => {
    const { url, dir, gangway } = await startBridge(t);
    await commandOf(release, gangway).ok('link', 'theirs', url);
    const env = { GANGWAY_TOKEN: undefined };
    assert.equal((await gangway.ok('exec', 'theirs', '--', 'pwd', { env })).stdout, `${dir}\n`);
  });

  test('the name of a sandbox on E2B, with its settings, here and from another machine', { skip }, async (t) => {
    const { e2b, gangway: { env, cwd }, elsewhere } = await onE2B(t);
    const [old, gangway] = [release, today].map((version) => commandOf(version, { env, cwd }));
    fs.writeFileSync(join(cwd, '.env'), 'export A="two\\nlines" # why\r\nB=\'pa$$#\'\r\n');
    await old.ok('new', 'box', '--env-file', '.env', '--meta', 'team=a', '--port', '3000', '--allow', 'example.com', '--lifetime', '20m');
    await old.ok('exec', 'box', '--detach', '--id', 'live', '--', 'sleep', '600');
    await old.ok('pause', 'box');
    for (const listing of [['info', 'box'], ['ls'], ['ls', '--all']]) assertKeeps(await gangway.json(...listing), await old.json(...listing));

    await gangway.ok('resume', 'box');
    assert.equal(await gangway.ok('exec', 'box', '-c', 'echo "$A$B"'), 'two\nlinespa$$#\n');
    assert.match(await gangway.ok('jobs', 'box'), /^live +running/m);
    assert.match((await elsewhere().ok('jobs', 'box')).stdout, /^live +running/m);
    await gangway.ok('destroy', 'box');
    assert.deepEqual(e2b.live(), []);
  });
});
