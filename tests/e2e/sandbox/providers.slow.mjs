// The everyday job on every provider, with the real Claude Code.
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { command, plainTest, scratch } from '../../fixtures/harness.mjs';
import { providers } from '../../fixtures/providers.mjs';
import { shell, states } from '../../fixtures/sandboxes.mjs';
import { resultOf } from '../../fixtures/tasks.mjs';
import { plant, sh } from '../../fixtures/trees.mjs';

for (const { name, skip, isolated, start } of providers) {
  plainTest(`run on ${name} gives a checked patch, and ${isolated ? 'needs no approval' : 'only with approval'}`, { skip }, async (t) => {
    const { env, flags, agent } = await start(t, { forAgent: true });
    const app = plant(join(scratch(t), 'app'), { 'code.txt': 'old\n' });
    sh(app, 'git init -q; git add .; git commit -qm first');
    const gangway = command(t, env, app);
    const steps = ['--push', '.', '--setup', 'test -e code.txt', '--check', 'grep new code.txt', '--patch', '../fix.patch'];
    const run = (...more) => gangway('run', flags, agent, steps, '--json', more, 'run: echo new >code.txt');

    let result = await run();
    if (!isolated) {
      assert.match(result.stderr, /waiting for approval of Bash/);
      assert.equal(result.code, 4);
      await gangway.ok('destroy', resultOf(result).sandbox);
      result = await run('--approve', 'all');
    }
    assert.equal(result.code, 0, result.stderr);
    assert.equal(sh(app, 'git apply ../fix.patch; cat code.txt'), 'new\n');
    assert.deepEqual(await states(gangway), {});

    await gangway.ok('new', 'box', flags);
    await gangway.ok('run', '--in', 'box', agent, '--approve', 'all', '--push', '.', '--pull',
      '--setup', 'mkdir -p ../cache/module; chmod -R a-w ../cache', 'run: echo more >>code.txt');
    assert.deepEqual([sh(app, 'cat code.txt'), await shell(gangway, 'box', 'echo task-*')], ['new\nmore\n', 'task-*\n']);
    await gangway.ok('destroy', 'box');
  });
}
