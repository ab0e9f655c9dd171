// The ACP adapters for Claude Code and for Codex.
import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { acpScenarios, lastRequest } from '../../fixtures/acp-scenarios.mjs';
import { ofType, startAgentBox } from '../../fixtures/agents.mjs';
import { node22, paths, sha256 } from '../../fixtures/harness.mjs';

describe('adapters', { concurrency: 2 }, () => {
  test("Claude's", { concurrency: 1 }, (t) => acpScenarios(t, 'acp'));

  test("Codex's", { concurrency: 1 }, (t) => acpScenarios(t, 'codex-acp', { more: async ({ agent }) => {
    await t.test('a retry is told, and so is reasoning', async () => {
      assert.deepEqual(ofType(await agent.turn('flaky 429'), 'retry').map((retry) => retry.status), [429]);
      assert.match(ofType(await agent.turn('think'), 'reasoning').map((event) => event.text).join(''), /Let me see\./);
    });
  } }));

  test("Codex's is told to log in with a key that the sandbox has, and says if there is none", async (t) => {
    const box = await startAgentBox(t, 'codex-acp');
    const config = join(box.home, '.codex/config.toml');
    fs.appendFileSync(config, `openai_base_url = "${box.model.url}/v1"\nfeatures.plugins = false\nfeatures.apps = false\n`);
    const program = join(box.home, 'adapter');
    const script = `. ~/key; export CODEX_PATH='${paths.codex}'; exec '${node22()}' '${paths.codexAdapter}'`;
    fs.writeFileSync(program, `#!/bin/sh\n${script}\n`, { mode: 0o755 });
    const ask = (key) => {
      fs.writeFileSync(join(box.home, 'key'), `export OPENAI_API_KEY=${key}\n`);
      return box.gangway('agent', box.url, '--agent', 'acp', '--agent-bin', program, 'hello');
    };
    const without = await ask('');
    assert.equal(without.code, 125);
    assert.match(without.stderr, /OPENAI_API_KEY is not set.*give it its key with --env/);
    const { stdout, stderr } = await ask('its-own');
    assert.deepEqual([stdout, lastRequest(box)?.keySha256], ['You said: hello\n', sha256('its-own')], stderr);
  });
});
