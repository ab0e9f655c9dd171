// `gangway run --branch` and `--push URL`: what is refused before any cost, and that no work is lost.
import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { assertRefusedEarly, logOf, startBranchTasks } from '../../fixtures/branches.mjs';
import { READER, startGitServer, WRITER } from '../../fixtures/git-server.mjs';
import { waitFor } from '../../fixtures/harness.mjs';
import { resultOf } from '../../fixtures/tasks.mjs';
import { assertRefused, box, plant, sh } from '../../fixtures/trees.mjs';

const BRANCH = ['--push', 'app', '--branch', 'fix', '--json'];
const EDIT = 'shell echo new >code.txt';
const EDITED = [`${EDIT}: M code.txt`];

/** A command that says when it is reached, and then waits. A local sandbox can see the host's files. */
function gate(here) {
  const [reached, open] = [join(here, 'reached'), join(here, 'open')];
  return {
    command: `touch ${reached}; until [ -e ${open} ]; do sleep 0.05; done`,
    reached: () => waitFor(() => fs.existsSync(reached), { timeout: 60_000 }),
    open: () => fs.writeFileSync(open, ''),
  };
}

describe('a folder', { concurrency: 2 }, () => {
  test('what stands in the way of a branch is found before a sandbox is made', async (t) => {
    const { run, gangway, here, app } = await startBranchTasks(t);
    plant(here, { 'plain/f': '', 'app/build/f': '', 'app/.gitignore': 'build\n' });
    const refused = async (args, pattern) => assertRefusedEarly(await run('--json', args, EDIT), pattern);
    await refused(['--branch', 'fix'], /needs --push/);
    await refused(['--push', 'app', '--branch', 'a b'], /cannot be the name/);
    await refused(['--push', 'app', '--branch', 'fix', '--detach'], /leave out --branch/);
    await refused(['--push', 'plain', '--branch', 'fix'], /needs a git repository/);
    await refused(['--push', 'app/build', '--branch', 'fix'], /app\/build is no part of the one in/);
    sh(app, 'git branch fix/deeper');
    await refused(['--push', 'app', '--branch', 'fix', '--name', 'job'], /fix\/deeper' exists/);
    plant(gangway.env.HOME, { '.gitconfig': '[user]\nuseConfigOnly = true\n' });
    await refused(['--push', 'app', '--branch', 'other'], /user\.email/);
  });

  test('if the name is taken meanwhile, the sandbox is kept, and a pull gets the work', async (t) => {
    const { run, gangway, app } = await startBranchTasks(t);
    const ran = await run(BRANCH, '--setup', `git -C ${app} branch fix`, EDIT);
    assertRefused(ran, /fix exists already[^]*--branch NAME/);
    const { kept, sandbox, branch } = resultOf(ran);
    assert.deepEqual([kept, branch, logOf(app, 'HEAD..fix')], [true, undefined, []]);
    await gangway.ok('pull', sandbox, 'app', '--branch', 'other');
    assert.equal(sh(app, 'git show other:code.txt'), 'new\n');
    await gangway.ok('destroy', sandbox);
  });

  test('work that a branch cannot hold keeps the sandbox', async (t) => {
    const { run, gangway, app } = await startBranchTasks(t);
    const ran = await run(BRANCH, 'shell echo lost >code.txt; git stash -q; echo >new');
    assertRefused(ran, /stash[^]*the branch does not hold all/);
    assert.equal(sh(app, 'git diff --name-only HEAD fix'), 'new\n');
    await gangway.ok('destroy', resultOf(ran).sandbox);
  });

  test('a turn that fails makes a branch only if it did something, as does one that is interrupted', async (t) => {
    const { run, start, here, app, sandboxes } = await startBranchTasks(t);
    const crashed = await run(BRANCH, 'crash');
    assert.deepEqual([crashed.code, resultOf(crashed).branch, sh(app, 'git branch --list fix')], [1, undefined, '']);
    const { command, reached } = gate(here);
    const task = start(BRANCH, `${EDIT}; ${command}`);
    await reached();
    task.kill('SIGINT');
    const ended = await task.done;
    assert.deepEqual([ended.code, resultOf(ended).branch], [130, 'fix']);
    assert.equal(sh(app, 'git show fix:code.txt'), 'new\n');
    assert.deepEqual(await sandboxes(), []);
  });

  test('the attempts of a task make one commit', async (t) => {
    const { run, app } = await startBranchTasks(t);
    const check = 'test -e second || { echo "shell touch second"; false; }';
    const ran = await run(BRANCH, '--check', check, '--retries', 3, EDIT);
    assert.equal(ran.code, 0, ran.stderr);
    assert.deepEqual(logOf(app, 'HEAD..fix'), [`${EDIT}: M code.txt, A second`]);
  });

  test('a named task whose branch is taken meanwhile goes on with another', async (t) => {
    const { run, app, sandboxes } = await startBranchTasks(t);
    const named = (branch) => ['--name', 'job', '--push', 'app', '--branch', branch, '--json',
      '--setup', `git -C ${app} branch taken`, EDIT];
    assert.equal(resultOf(await run(named('taken'))).unfinished, true);
    assert.equal(resultOf(await run(named('fix'))).exit_code, 0);
    assert.deepEqual([logOf(app, 'HEAD..fix'), await sandboxes()], [EDITED, []]);
  });

  test('a named task knows its own branch again', async (t) => {
    const { run, start, here, app, sandboxes } = await startBranchTasks(t);
    const { command, reached, open } = gate(here);
    const named = (branch, ...more) =>
      ['--name', 'job', '--push', 'app', '--branch', branch, '--json', '--check', command, more, EDIT];
    const task = start(named('fix'));
    await reached();
    task.kill('SIGKILL');
    await task.done;
    const commit = sh(app, 'git rev-parse fix').trim();
    open();
    for (const saved of [undefined, true]) {
      const result = resultOf(await run(named('fix')));
      assert.deepEqual([result.exit_code, result.branch, result.commit, result.saved], [0, 'fix', commit, saved]);
    }
    assertRefused(await run(named('third')), /has finished, with the branch fix/);
    assertRefused(await run(named('fix', '--redo')), /fix exists already/);
    assert.equal(resultOf(await run(named('fix'))).saved, true);
    assert.deepEqual([logOf(app, 'HEAD..fix'), await sandboxes()], [EDITED, []]);
  });

  for (const kind of ['claude', 'codex']) {
    test(`${kind} commits on E2B, and the commit arrives`, async (t) => {
      const { run, app } = await startBranchTasks(t, { provider: 'e2b', kind });
      const ran = await run(BRANCH, 'run: echo new >code.txt; git commit -qam one');
      assert.equal(ran.code, 0, ran.stderr);
      assert.deepEqual(logOf(app, 'HEAD..fix'), ['one: M code.txt']);
      assert.equal(sh(app, 'git log -1 --format=%ae fix'), 'ada@example.test\n');
    });
  }
});

describe('a URL', { concurrency: 2 }, () => {
  test('REF is a branch, a tag, a commit or any ref, and nothing else goes', async (t) => {
    const { gangway, here, dir } = await box(t);
    sh(here, `git init -q -b main app; cd app
      for n in 1 2 3 4; do echo $n >f; git add f; git commit -qm $n; done
      git tag -a -m tag v1 HEAD~3; git update-ref refs/pull/7/head HEAD~2; git branch a/b HEAD~1
      git clone -q --mirror . ../origin.git; git -C ../origin.git repack -adq
      git init -q --object-format=sha256 ../wide; git -C ../wide commit -q --allow-empty -m wide`);
    const id = sh(here, 'git -C app rev-parse HEAD~2').trim();
    const [smart, dumb] = [await startGitServer(t, here), await startGitServer(t, here, { dumb: true })];
    plant(here, { ssh: '#!/bin/sh\nfor last; do :; done\nexec sh -c "$last"\n' });
    fs.chmodSync(join(here, 'ssh'), 0o755);
    const sources = [
      [smart('origin.git', READER), '4 main'],
      [`${smart('origin.git/', READER)}#a/b`, '3 a/b'],
      [`${dumb('origin.git', READER)}#v1`, '1'],
      [`file://${here}/origin.git#pull/7/head`, '2'],
      [`git@127.0.0.1:${here}/origin.git#${id}`, '2'],
      [`app#${id.slice(0, 8)}`, '2'],
      ['wide#HEAD', 'wide master'],
    ];
    for (const [source, expected] of sources) {
      const { stdout } = await gangway.ok('push', 'box', source, { env: { GIT_SSH: join(here, 'ssh') } });
      const git = (script) => sh(join(dir, stdout.trim()), script);
      assert.match(stdout, /^(origin|app|wide)(-\d)?\n/);
      assert.equal(git('echo $(git log -1 --format=%s; git branch --show-current; git status -s)'), `${expected}\n`);
      assert.equal(git('git cat-file --batch-all-objects --batch-check | grep -v tag | wc -l'),
        git('git rev-list --objects HEAD | wc -l'), source);
    }
  });

  test('what is wrong with it is found before a sandbox is made, and no password is shown', async (t) => {
    const { run, here } = await startBranchTasks(t);
    sh(here, 'git clone -q --bare app origin.git; git -C origin.git branch old/x; git init -q --bare empty.git');
    const url = await startGitServer(t, here);
    const mine = url('origin.git', WRITER);
    const cases = [
      [[url('origin.git')], /cannot clone .*could not read Username/],
      [[url('origin.git', 'pw-token')], /cannot clone .*could not read Password/],
      [[url('origin.git', 'ada:pw-wrong')], /Authentication failed/],
      [[url('origin.git', 'ada:x#pw-rest')], /as %2F, %23/],
      [[url('origin.git', 'ada:pw-x/y')], /as %2F, %23/],
      [[`${url('missing.git', WRITER)}?token=pw-query`], /cannot clone/],
      [[url('empty.git', WRITER)], /is empty/],
      [['ext::sh -c false'], /has the form/],
      [[`${mine}#nothing`], /has no branch, tag or commit nothing/],
      [[`${mine}#--upload-pack=false`], /has no branch, tag or commit/],
      [[`${mine}#abcdef12`], /has no commit abcdef12/],
      [[mine, '--pull'], /no folder for --pull/],
      [[mine, '--branch', 'old'], /old\/x exists already in http/],
      [[url('origin.git', READER), '--branch', 'fix'], /cannot make a branch in .*403/],
    ];
    for (const [args, pattern] of cases) {
      const ran = await run('--json', '--push', args, EDIT);
      assertRefusedEarly(ran, pattern);
      assert.doesNotMatch(ran.stdout + ran.stderr, /pw-/);
    }
  });

  test('a clone that hangs ends at a signal, and leaves nothing behind', async (t) => {
    const { gangway, flags, here } = await startBranchTasks(t);
    const { command, reached } = gate(here);
    const env = { GIT_SSH_COMMAND: `${command}; :`, GIT_SSH_VARIANT: 'simple' };
    const task = gangway.start('run', flags, '--push', '127.0.0.1:app', EDIT, { env });
    await reached();
    task.kill('SIGINT');
    assert.equal((await task.done).code, 130);
    assert.deepEqual(fs.readdirSync(gangway.env.TMPDIR), []);
  });

  test('a helper’s credentials serve, and a branch that the server refuses can be pulled later', async (t) => {
    const { run, gangway, here, app } = await startBranchTasks(t);
    sh(here, `git clone -q --bare app origin.git; cd origin.git; mkdir -p hooks
      printf '#!/bin/sh\\ntest $1 != refs/heads/fix || { echo protected; exit 1; }' >hooks/update; chmod +x hooks/update`);
    const url = await startGitServer(t, here);
    fs.appendFileSync(join(gangway.env.HOME, '.gitconfig'), '[credential]\nhelper = store\n');
    plant(gangway.env.HOME, { '.git-credentials': `${url('', WRITER).slice(0, -1)}\n` });
    const ran = await run('--json', '--push', url('origin.git'), '--branch', 'fix', EDIT);
    assertRefused(ran, /protected/);
    const { sandbox } = resultOf(ran);
    await gangway.ok('pull', sandbox, url('origin.git'), '--branch', 'other');
    await gangway.ok('pull', sandbox, 'app', '--branch', 'here');
    assert.equal(sh(here, 'git -C origin.git show other:code.txt') + sh(app, 'git show here:code.txt'), 'new\nnew\n');
    assertRefused(await gangway('pull', sandbox, url('origin.git'), '--branch', 'master'), /master exists already/);
    await gangway.ok('destroy', sandbox);
  });

  test('a named task is taken up with another password, though REF has moved on', async (t) => {
    const { run, start, gangway, here, app } = await startBranchTasks(t);
    sh(here, 'git clone -q --bare app origin.git');
    const url = await startGitServer(t, here);
    const { command, reached, open } = gate(here);
    const named = (user, ...more) => ['--json', '--name', 'job', '--push', url('origin.git', user), '--check', command, more, EDIT];
    await run(named(READER, '--detach'));
    sh(app, 'git commit -q --allow-empty -m later; git push -q ../origin.git HEAD');
    const task = start(named(WRITER, '--branch', 'fix'));
    await reached();
    task.kill('SIGKILL');
    await task.done;
    assert.equal(sh(here, `grep -rl 'pw-[0-9a-f]\\{8\\}' ${gangway.env.TMPDIR} ${gangway.env.GANGWAY_HOME} || :`), '');
    const commit = sh(here, 'git -C origin.git rev-parse fix').trim();
    open();
    const result = resultOf(await run(named(WRITER, '--branch', 'fix')));
    assert.deepEqual([result.exit_code, result.commit], [0, commit]);
    assert.deepEqual(logOf(join(here, 'origin.git'), 'HEAD..fix'), EDITED);
  });
});
