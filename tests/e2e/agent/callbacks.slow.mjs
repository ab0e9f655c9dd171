// The library's rules for callbacks, timeouts and cancels: each scenario of
// tests/callbacks/, in a local sandbox of its own.
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { flagsFor } from '../../fixtures/agents.mjs';
import { command, defer, environment, paths, run, scratch } from '../../fixtures/harness.mjs';
import { plant, sh } from '../../fixtures/trees.mjs';

const program = paths.fixture('callbacks');
const scenarios = (await run(program)).stdout.match(/\w+/g);

describe('callbacks', { concurrency: 3 }, () => {
  for (const scenario of scenarios) {
    test(scenario.replaceAll('_', ' '), async (t) => {
      const [cwd, env] = [scratch(t), environment(t)];
      const gangway = command(t, env);
      defer(t, () => gangway('destroy', 'box')); // which a scenario that fails leaves behind
      sh(plant(join(cwd, 'app'), { old: 'old\n' }),
        'git init -q; git config user.name Test; git config user.email test@example.test; git add .; git commit -qm first');
      const agent = flagsFor('fake', cwd).at(-1);
      const { code, stdout, stderr } = await run(program, [scenario, agent], { cwd, env, timeout: 120_000 });
      assert.deepEqual({ code, stdout, stderr }, { code: 0, stdout: '', stderr: '' });
    });
  }
});
