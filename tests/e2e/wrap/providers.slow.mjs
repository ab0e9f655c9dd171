// A wrapper on each provider whose sandbox is not a folder of this machine.
import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { command, run } from '../../fixtures/harness.mjs';
import { providers } from '../../fixtures/providers.mjs';

for (const { name, start, skip } of providers.filter((row) => ['bwrap', 'ssh', 'e2b'].includes(row.name))) {
  test(`${name}: a script's claude -p works on its folder, and the run can be read`, { skip }, async (t) => {
    const { flags, env, agent } = await start(t, { forAgent: true });
    const gangway = command(t, env);
    fs.writeFileSync(join(gangway.cwd, 'in'), 'mine');
    await gangway.ok('new', 'box', flags);
    try {
      await gangway.ok('wrap', 'claude', 'box', '--out', 'claude-in-box', '--sync', agent);
      const args = ['-p', 'run: cp in out', '--allowedTools=Bash', '--output-format=stream-json', '--verbose'];
      const { code, stdout, stderr } = await run('./claude-in-box', args, { env, cwd: gangway.cwd });
      assert.equal(code, 0, stderr);
      assert.ok(stdout.trimEnd().split('\n').every((line) => JSON.parse(line).type));
      assert.equal(fs.readFileSync(join(gangway.cwd, 'out'), 'utf8'), 'mine');
      assert.match((await gangway.ok('why', 'box')).stdout, /turn 1 completed/);
    } finally {
      await gangway.ok('destroy', 'box');
    }
  });
}
