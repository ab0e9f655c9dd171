// What the sandbox's profile sets is there for the jobs that ask for it.
import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { noSandboxes } from '../../fixtures/e2b/index.mjs';
import { command, environment } from '../../fixtures/harness.mjs';
import { shell, withBox } from '../../fixtures/sandboxes.mjs';

const KIT = 'export PATH=~/kit:$PATH';
const GUARD = 'case $- in *i*) ;; *) return;; esac';
const RESET = 'rm -f ~/.profile ~/.bash_profile ~/.bashrc; sudo rm -f /etc/profile.d/kit.sh';

test('exec --login on E2B', { skip: noSandboxes }, async (t) => {
  const { gangway } = await withBox(t, ['--env', 'DOOMED=1', '--setup', 'echo PATH=/opt/first:\\$PATH >~/.profile']);
  await shell(gangway, 'box', `mkdir kit; printf '#!/bin/sh\\necho found\\n' >kit/tool; chmod +x kit/tool`);
  const login = (...args) => gangway('exec', 'box', '--login', ...args);
  const write = ([path, text]) => `printf '%s\\n' '${text}' | sudo tee ${path} >/dev/null`;
  const given = (files) => shell(gangway, 'box', [RESET, ...Object.entries(files).map(write)].join('\n'));

  const profiles = {
    '~/.profile': { '~/.profile': KIT },
    '~/.bash_profile': { '~/.bash_profile': KIT },
    '~/.profile beside a ~/.bash_profile': { '~/.profile': KIT, '~/.bash_profile': 'true' },
    '/etc/profile.d': { '/etc/profile.d/kit.sh': KIT },
    '~/.bashrc, behind its guard': { '~/.profile': '. ~/.bashrc', '~/.bashrc': `${GUARD}\n${KIT}` },
    'one that prints, reads and moves': { '~/.profile': `echo hi; echo ho >&2; read x; cat; cd /; ${KIT}` },
    'one with a syntax error': { '~/.profile': 'set -eu; if then', '~/.bashrc': KIT },
    'one that exits': { '~/.profile': `${KIT}; exit 3` },
    'one that becomes another shell': { '~/.profile': KIT, '~/.bashrc': 'exec sh' },
  };
  for (const [name, files] of Object.entries(profiles)) {
    await t.test(name, async () => {
      await given(files);
      const { stdout, stderr } = await login('-c', 'tool; echo $PWD');
      assert.equal(stdout, 'found\n/home/user\n');
      assert.match(stderr, /exits|becomes/.test(name) ? /\/home\/user\/\.\w+ in the sandbox ended the shell/ : /^$/);
    });
  }

  await t.test('PATH keeps what /etc/profile throws away, and the job has the last word', async () => {
    await given({ '~/.profile': `${KIT}; export A=profile B="two\nlines"; unset DOOMED` });
    const { stdout } = await login('--env', 'A=job', '-c', 'echo "$A $B ${DOOMED-gone} $PATH"');
    assert.match(stdout, /^job two\nlines gone \/home\/user\/kit:\/opt\/first:\/usr\/local\/sbin:/);
    assert.equal((await login('--env', 'PATH=/bin', '-c', 'echo $PATH')).stdout, '/bin\n');
  });

  await t.test('the job is the program itself, and nothing else is left behind', async () => {
    assert.equal((await login('--id', 'it', '--', 'tool')).stdout, 'found\n');
    const missing = await login('--', 'no-such-tool');
    assert.deepEqual([missing.code, /no-such-tool was not found/.test(missing.stderr)], [127, true]);
    const { stdout } = await gangway.ok('jobs', 'box');
    assert.match(stdout, /^it .* tool$/m);
    assert.doesNotMatch(stdout, /mktemp/);
    assert.equal(await shell(gangway, 'box', 'find /tmp -name "tmp.*"'), '');
    assert.equal((await gangway('exec', 'box', '--', 'tool')).code, 127);
  });

  await t.test('a box with no bash', async () => {
    await given({ '~/.profile': `${KIT}; export WITH=\${BASH_VERSION:-sh}`, '~/.bashrc': 'export WITH=bashrc' });
    await shell(gangway, 'box', 'sudo rm /usr/bin/bash');
    const { stdout, stderr } = await login('-c', 'tool; echo $WITH');
    assert.deepEqual([stdout, stderr], ['found\nsh\n', '']);
  });
});

test("the sandbox's own PATH outlives /etc/profile", { skip: noSandboxes }, async (t) => {
  const { gangway } = await withBox(t, ['--env', 'PATH=/opt/mine:/usr/bin:/bin']);
  assert.match((await gangway.ok('exec', 'box', '--login', '-c', 'echo $PATH')).stdout, /^\/opt\/mine:/);
});

test("a local sandbox reads none of the user's profile", async (t) => {
  const gangway = command(t, environment(t));
  const read = join(gangway.env.HOME, 'read');
  for (const name of ['.profile', '.bash_profile', '.bashrc']) {
    fs.writeFileSync(join(gangway.env.HOME, name), `touch ${read}; export MINE=1\n`);
  }
  await gangway.ok('new', 'box', '--provider', 'local');
  const { stdout } = await gangway('exec', 'box', '--login', '-c', 'echo ${MINE-unset}');
  await gangway.ok('destroy', 'box');
  assert.deepEqual([stdout, fs.existsSync(read)], ['unset\n', false]);
});
