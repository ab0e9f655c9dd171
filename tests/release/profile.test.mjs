// What was installed in a sandbox after its bridge started is there for the real agents' tools.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { ofType, parseLines } from '../fixtures/agents.mjs';
import { noSandboxes as skip } from '../fixtures/e2b/index.mjs';
import { CLAUDE_QUIET, FAKE_KEY, envFlags, sha256, startModel } from '../fixtures/harness.mjs';
import { onE2B, shell, withBox } from '../fixtures/sandboxes.mjs';

const install = (name, file) =>
  `mkdir ${name}; printf '#!/bin/sh\\necho ran ${name}\\n' >${name}/${name}; chmod +x ${name}/${name}
  echo 'export PATH=~/${name}:$PATH' >>${file}`;

for (const agent of ['claude', 'codex']) {
  test(`${agent} and its tools are found through the profile, which cannot change its key`, { skip }, async (t) => {
    const [{ e2b, elsewhere }, model] = await Promise.all([onE2B(t), startModel(t)]);
    await e2b.expose(model.url, { host: 'model.example' });
    const gangway = elsewhere({ ANTHROPIC_BASE_URL: model.url, OPENAI_BASE_URL: `${model.url}/v1`, OPENAI_API_KEY: FAKE_KEY });
    await gangway.ok('new', 'box', '--template', agent, envFlags(CLAUDE_QUIET));
    await shell(gangway, 'box', `set -e; echo 'case $- in *i*) ;; *) return;; esac' >.bashrc
      ${install('uv', '.profile')}
      ${install('bun', '.bashrc')}
      sudo mv "$(command -v ${agent})" bun/
      echo 'export ANTHROPIC_AUTH_TOKEN=stale CODEX_API_KEY=stale' >>.profile`);
    const { stdout, stderr } = await gangway.ok('agent', 'box', '--agent', agent, '--json', 'run: uv; bun');
    assert.match(ofType(parseLines(stdout), 'tool_result')[0].text, /ran uv\nran bun/);
    assert.doesNotMatch(stderr, /installing/);
    assert.equal(model.requests().at(-1).keySha256, sha256(FAKE_KEY));
    const [{ pid }] = JSON.parse((await gangway.ok('jobs', 'box', '--json')).stdout).filter(({ job }) => job === `${agent}.1`);
    assert.doesNotMatch(await shell(gangway, 'box', `cat /proc/${pid}/environ`), /stale/);
  });
}

test('a profile that hangs is named, and gives what it had set', { skip }, async (t) => {
  const { gangway } = await withBox(t);
  await shell(gangway, 'box', `${install('bun', '.bashrc')}; echo 'sleep 600' >>.bashrc`);
  const { stdout, stderr } = await gangway.ok('exec', 'box', '--login', 'bun');
  assert.deepEqual([stdout, /\.bashrc in the sandbox still ran after 10 s/.test(stderr)], ['ran bun\n', true]);
});
