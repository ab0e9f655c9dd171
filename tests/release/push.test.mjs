// A pushed repository with the real agents, and a push that is killed.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { startAgentBox } from '../fixtures/agents.mjs';
import { waitFor } from '../fixtures/harness.mjs';
import { assertRefused, box, plant, relayed, sh } from '../fixtures/trees.mjs';

for (const [kind, name] of Object.entries({ claude: 'CLAUDE.md', codex: 'AGENTS.md', acp: 'CLAUDE.md' })) {
  test(`${kind} follows the instructions above a worktree's subfolder, and commits as the user`, async (t) => {
    const { gangway, url, dir, model, agent } = await startAgentBox(t, kind);
    plant(gangway.env.HOME, { '.gitconfig': '[user]\nname = Ann\nemail = ann@example.test\n[commit]\ngpgsign' });
    const main = plant(join(gangway.cwd, 'main'), {
      [name]: 'Rule of the top.\n',
      [`pkg/${name}`]: 'Rule of the packages.\n',
      [`pkg/other/${name}`]: 'Rule of a sibling.\n',
      '.claude/rules/more.md': 'Rule in a folder.\n',
      'pkg/app/code': 'one\n',
    });
    sh(main, 'git init -q; git add .; git commit -qm first; git worktree add -q ../linked');
    await gangway.ok('push', url, 'linked/pkg/app');

    const result = await agent('--approve', 'all', '--cwd', 'app', 'run: echo two >>code; git commit -qam second');
    assert.equal(result.code, 0, result.stderr);
    const asked = JSON.stringify(model.requests());
    assert.match(asked, /Rule of the top.*Rule of the packages/);
    assert.doesNotMatch(asked, /Rule of a sibling/);
    if (kind !== 'codex') assert.match(asked, /Rule in a folder/);
    if (kind === 'acp') {
      // Claude's adapter would find the way by itself, but another agent may take the path as it is.
      const { stdout } = await gangway.ok('logs', url, 'acp.1', '--json');
      assert.ok(stdout.replaceAll('\\', '').includes(`"session/new","params":{"cwd":"${fs.realpathSync(join(dir, 'app'))}"`));
    }
    const commit = sh(join(dir, 'app'), `git show --format='%an <%ae> %s' --name-status`);
    assert.equal(commit, 'Ann <ann@example.test> second\n\nM\tpkg/app/code\n');
    sh(join(gangway.cwd, 'linked'), 'git apply', (await gangway.ok('diff', url)).stdout);
  });
}

for (const folder of ['main', 'main/pkg']) {
  test(`a push of ${folder} that was killed is no project, and can be removed and made again`, async (t) => {
    const bridge = await box(t);
    const { gangway, dir, here } = bridge;
    const main = plant(join(here, 'main'), { 'pkg/a': 'a', 'pkg/large': randomBytes(8 << 20) });
    sh(main, 'git init -q');
    await relayed(t, bridge, { bytesPerSecond: 100_000 });
    const push = gangway.start('push', 'far', folder, '--project', 'app');
    await waitFor(() => fs.existsSync(join(dir, 'app/pkg/a')));
    process.kill(push.pid, 'SIGKILL');
    await push.done;

    assertRefused(await gangway('diff', 'box'), /nothing was pushed/);
    await gangway.ok('fs', 'box', 'rm', '-r', 'app');
    assert.deepEqual(fs.readdirSync(dir), []);
    await gangway.ok('push', 'box', folder, '--project', 'app');
    assert.equal((await gangway.ok('diff', 'box')).stdout, '');
  });
}
