// `run --in` with the real CLIs, and in a sandbox that can pause and expire.
import assert from 'node:assert/strict';
import { describe } from 'node:test';
import { noSandboxes } from '../../fixtures/e2b/index.mjs';
import { plainTest as test } from '../../fixtures/harness.mjs';
import { refused, shell, states } from '../../fixtures/sandboxes.mjs';
import { resultOf, startGuests, startTasks } from '../../fixtures/tasks.mjs';
import { sh } from '../../fixtures/trees.mjs';

describe('in a sandbox that exists', { concurrency: 2 }, () => {
  for (const kind of ['claude', 'codex']) {
    test(`two of ${kind} at once each give a branch, with the key on the host`, async (t) => {
      const { run, app, traces } = await startGuests(t, { kind });
      sh(app, 'git config user.name Tester; git config user.email tester@example.com');
      const before = await traces();
      await Promise.all(['a', 'b'].map(async (name) => {
        const { code, stderr } = await run('--push', 'app', '--branch', name, '--key-on-host', `run: echo 1 >${name}.txt`);
        assert.equal(code, 0, stderr);
        assert.equal(sh(app, `git diff --name-only HEAD ${name}`), `${name}.txt\n`);
      }));
      assert.deepEqual(await traces(), before);
    });
  }

  test('on E2B a pause is kept by a new task, and ended by one that is taken up', { skip: noSandboxes }, async (t) => {
    const { gangway, run, changes } = await startTasks(t, { kind: 'fake', provider: 'e2b' });
    const job = ['--in', 'box', '--name', 'job', '--json', '--push', 'app', '--patch', 'p', 'shell echo new >code.txt'];
    await gangway.ok('new', 'box');
    await run('--detach', job);
    await gangway.ok('pause', 'box');
    assert.equal(resultOf(await refused(run('--in', 'box', '--json', 'steps'), /paused/)).kept, undefined);
    assert.deepEqual([(await run(job)).code, changes('p'), await states(gangway)], [0, ['1 1 code.txt'], { box: 'running' }]);
    assert.doesNotMatch(await shell(gangway, 'box', 'ls'), /task-/);

    await run('--redo', '--detach', job);
    await gangway.ok('destroy', 'box');
    await gangway.ok('new', 'box');
    assert.equal(resultOf(await run(job)).outcome, 'unknown');
  });
});
