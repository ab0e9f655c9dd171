// `gangway acp` and an E2B sandbox that pauses while nobody uses it.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { noSandboxes } from '../../fixtures/e2b/index.mjs';
import { openEditor } from '../../fixtures/editor.mjs';
import { info, refused, withBox } from '../../fixtures/sandboxes.mjs';

test('a sandbox is woken if it paused at its deadline, and not if by hand', { skip: noSandboxes }, async (t) => {
  const { gangway, sandbox, e2b } = await withBox(t);
  await info(gangway, 'box');
  const { endAt } = sandbox;
  await sandbox.expire();
  sandbox.endAt = endAt; // as if its lifetime had passed
  e2b.fault('connect', { status: 429 });
  await refused(gangway('acp', 'box'), /lifetime ran out, and cannot be woken: .*as many sandboxes/);

  const editor = await openEditor(t, gangway.start('acp', 'box'), '/home/user/app');
  assert.deepEqual((await editor.request('session/list', {})).sessions, []);
  await editor.quit();

  await gangway.ok('pause', 'box');
  await refused(gangway('acp', 'box'), /is paused; `gangway resume box`/);
});
