// What gangway push puts into a sandbox: the repository as git sees it here, and no secret.
import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { scratch } from '../../fixtures/harness.mjs';
import { assertRefused, box, namesIn, plant, read, sh, snapshot } from '../../fixtures/trees.mjs';

const FILES = {
  'CLAUDE.md': 'rules\n',
  '.gitignore': '*.gen\n',
  'lib/code': 'lib\n',
  'pkg/app/code': 'one\n',
  'pkg/app/old': 'old\n',
  'pkg/app/kept.gen': 'tracked, though ignored\n',
  'pkg/other/code': 'other\n',
};
const COMMIT = 'git add -f .; git commit -qm first; echo two >>pkg/app/code; git commit -qam second';
const WORK = `echo staged >staged; git add staged; echo loose >loose; echo >junk.gen; echo junk.gen >>.gitignore
  for f in code pkg/app/code; do [ ! -f $f ] || echo edit >>$f; done; rm -f old pkg/app/old`;
const STATE = `git --no-optional-locks status --porcelain=v2 --branch
  git log --format='%H %s' -- 2>&1 || :`;
const SUBMODULE = 'git -c protocol.file.allow=always submodule -q add';

/** A box, whose `gangway` reads no settings of the machine's, and `main`, a repository. */
async function withRepository(t, files = {}) {
  const bridge = await box(t, { hostEnv: { GIT_CONFIG_NOSYSTEM: '1' } });
  const main = plant(join(bridge.here, 'main'), { ...FILES, ...files });
  sh(main, `git init -q -b trunk; ${COMMIT}`);
  const push = async (...args) => {
    const { stdout, stderr } = await bridge.gangway.ok('push', 'box', ...args);
    return { theirs: join(bridge.dir, stdout.trim()), stdout, stderr };
  };
  return { ...bridge, main, push, home: bridge.gangway.env.HOME };
}

const filesHolding = (dir, word) => sh(dir, `grep -rl ${word} . || :`);

// Each script runs beside `main`, and makes the folder `it`, or the one that is named after it.
const LAYOUTS = {
  'a clone': ['git clone -q main it'],
  'a linked worktree': ['git -C main worktree add -q ../it'],
  'a subfolder': ['git clone -q main it', 'it/pkg/app'],
  'a subfolder of a worktree': ['git -C main worktree add -q --detach ../it', 'it/pkg/app'],
  'a superproject': [`git init -q it; cd it; ${SUBMODULE} ../main sub; git commit -qm up; echo >sub/new`],
  'a submodule': [`git init -q it; cd it; ${SUBMODULE} ../main sub`, 'it/sub'],
  'a separate git directory': ['git clone -q --separate-git-dir it.git main it'],
  'core.worktree': ['git clone -q main it; git -C it config core.worktree "$PWD/it"'],
  'borrowed objects': ['git clone -q --shared main it.first; git clone -q --shared it.first it'],
  'a shallow clone': ['git clone -q --depth 1 "file://$PWD/main" it'],
  'a partial clone': [
    'git -C main config uploadpack.allowFilter true; git clone -q --filter=blob:none "file://$PWD/main" it',
  ],
  'a sparse worktree': [
    'git -C main worktree add -q -b sparse ../it; git -C it sparse-checkout set --sparse-index pkg/app',
  ],
  'a split index': [
    `git clone -q main it; cd it; mkdir many; (cd many; seq 200 | xargs touch); git add many
     git config splitIndex.maxPercentChange 100; git update-index --index-version 4 --split-index
     git rm -qf many/1[0-4]*; echo >many/99; echo >many/5a; git add many; git add -N .`,
  ],
  'an unborn branch': ['git init -q it'],
  'a worktree inside its clone': ['git clone -q main it; git -C it worktree add -q inner/tree'],
  'a merge with a conflict': [
    `git clone -q main it; cd it; git checkout -qb side HEAD~; echo >pkg/app/code; git commit -qam side
     git merge -q trunk || :`,
  ],
  'SHA-256': [`cp -r main it; cd it; rm -rf .git; git init -q --object-format=sha256; ${COMMIT}`, 'it/pkg'],
};

test('git says in the sandbox what it says here, and can commit', async (t) => {
  const { here, push } = await withRepository(t);
  for (const [layout, [script, folder = 'it']] of Object.entries(LAYOUTS)) {
    await t.test(layout, async () => {
      sh(here, `rm -rf it it.*; git -C main worktree prune; ${script}`);
      const ours = join(here, folder);
      sh(ours, WORK);
      const [state, before] = [sh(ours, STATE), snapshot(here)];
      const { theirs } = await push(folder);
      assert.deepEqual(snapshot(here), before);
      assert.ok(!fs.existsSync(join(theirs, 'junk.gen')));
      assert.equal(fs.existsSync(join(theirs, 'kept.gen')), fs.existsSync(join(ours, 'kept.gen')));

      const commit = 'git commit -qam third; git rev-parse HEAD^{tree}';
      const tree = sh(ours, commit);
      fs.renameSync(here, `${here}.away`);
      try {
        assert.equal(sh(theirs, STATE), state);
        assert.equal(sh(theirs, commit), tree);
        sh(theirs, 'git fsck; [ ! -d inner ] || git -C inner/tree log');
      } finally {
        fs.renameSync(`${here}.away`, here);
      }
    });
  }
});

test('what is left out does not look deleted, and a filtered file does not look changed', async (t) => {
  const { main, push } = await withRepository(t);
  sh(main, `git config filter.up.clean 'tr a-z A-Z'; echo '*.up filter=up' >.gitattributes
    echo same >same.up; echo was >edited.up; git add .; git commit -qm filter; echo now >edited.up`);
  const { theirs } = await push('main', '--exclude', 'lib', '--exclude', 'old');
  assert.ok(!fs.existsSync(join(theirs, 'lib')));
  assert.equal(sh(theirs, 'git status --short'), ' M edited.up\n');
  assert.equal(sh(theirs, 'git commit -qam third; git show --format= --name-only'), 'edited.up\n');
  assert.ok(!fs.existsSync(join((await push('main', '--exclude', '.git')).theirs, '.git')));
});

test('git sees an edit that keeps the size, within the second of the commit and the push', async (t) => {
  const { main, push } = await withRepository(t);
  sh(main, "git config filter.up.clean 'tr a-z A-Z'; echo bil >lib/code; git commit -qam again");
  const { theirs } = await push('main');
  const { mtime } = fs.statSync(join(theirs, '.git/index'));
  assert.ok(mtime <= new Date(), 'the index is dated ahead');
  sh(theirs, 'echo ilb >lib/code');
  assert.equal(sh(theirs, 'git status --short'), ' M lib/code\n');
});

test('a subfolder goes with the instructions above it, under the name that was asked for', async (t) => {
  const { gangway, dir, main, push } = await withRepository(t, {
    'CLAUDE.md': 'See @docs/style.md and @../outside\n',
    'docs/style.md': 'and @more.md\n',
    'docs/more.md': '',
    'docs/agents.md': '',
    'docs/unrelated.md': '',
    '.claude/commands/triage.md': '',
    'pkg/other/CLAUDE.md': '',
  });
  sh(main, `ln -s ../docs/agents.md pkg/AGENTS.md; echo >.claude/settings.gen; echo >../outside
    git worktree add -q .claude/worktrees/one`);
  const { stdout, theirs } = await push('main/pkg/app', '--project', 'services/api/');
  assert.equal(stdout, 'services/api\n');
  const top = join(dir, 'services/api.repo');
  assert.equal(fs.realpathSync(theirs), join(fs.realpathSync(top), 'pkg/app'));
  assert.deepEqual(
    namesIn(top, ['.git', 'app']).filter((name) => !fs.lstatSync(join(top, name)).isDirectory()),
    ['.claude/commands/triage.md', '.gitignore', 'CLAUDE.md', 'docs/agents.md', 'docs/more.md', 'docs/style.md', 'pkg/AGENTS.md'],
  );
  sh(theirs, 'echo three >>code');
  sh(main, 'git apply', (await gangway.ok('diff', 'box')).stdout);
  assert.equal(read(main, 'pkg/app/code'), 'one\ntwo\nthree\n');

  assertRefused(await gangway('push', 'box', 'main/pkg/app', '--project', 'services/api'), /exists/);
  await gangway.ok('fs', 'box', 'rm', '-r', 'services/api');
  await push('main/pkg/app', '--project', 'services/api');
  assert.equal((await gangway.ok('diff', 'box')).stdout, '');
});

test('a repository of dotfiles, or one that ignores the folder, stays behind', async (t) => {
  const { dir, home, main, push } = await withRepository(t);
  plant(home, { 'code/dotted/f': '', 'CLAUDE.md': '', '.config/git/ignore': 'mine\n' });
  sh(home, 'git init -q');
  plant(main, { 'built.gen/f': '', 'mine/f': '' });
  for (const folder of [join(home, 'code/dotted'), 'main/built.gen', 'main/mine']) await push(folder);
  assert.deepEqual(namesIn(dir, ['.gangway']), ['built.gen', 'built.gen/f', 'dotted', 'dotted/f', 'mine', 'mine/f']);
});

test("a commit is the user's, and needs nothing of their machine", async (t) => {
  const { here, home, main, push } = await withRepository(t);
  plant(home, {
    '.gitconfig': String.raw`[User] Name = "Ann \"A\" Öl" # a comment
      email = home@example.test
      [commit] gpgsign
      [gpg] program = /missing
      [core] hooksPath = ~/hooks
      fsmonitor = /missing
      [include] path = conditions`,
    conditions: `[includeIf "gitdir:${here}/work/"] path = ~/work
      [includeIf "gitdir/i:**/LOUD/.git"] path = loud
      [includeIf "onbranch:topic/"] path = topic
      [includeIf "hasconfig:remote.*.url:https://forge.test/**"] path = forge`,
    ...Object.fromEntries(['work', 'loud', 'topic', 'forge'].map((n) => [n, `[user]\r\nemail = ${n}@\\\r\nexample.test\r\n`])),
    'hooks/pre-commit': 'exit 1',
  });
  sh(here, `chmod +x ${home}/hooks/*; for r in work/a loud topic forge; do git clone -q main $r; done
    git -C topic checkout -qb topic/x; git -C forge remote add up https://forge.test/a/b
    git -C work/a worktree add -q ../../linked`);
  const commit = (variables) => `unset GIT_AUTHOR_NAME GIT_AUTHOR_EMAIL GIT_COMMITTER_NAME GIT_COMMITTER_EMAIL
    ${variables} git commit -q --allow-empty -m x; git log -1 --format='%an <%ae>'`;
  const cases = { main: 'home', linked: 'work', loud: 'loud', topic: 'topic', forge: 'forge' };
  for (const [folder, name] of Object.entries(cases)) {
    assert.equal(sh(join(here, folder), `HOME=${home} git config user.email`), `${name}@example.test\n`);
    const author = Buffer.from(sh((await push(folder)).theirs, commit('')), 'latin1').toString();
    assert.equal(author, `Ann "A" Öl <${name}@example.test>\n`);
  }
  // A local sandbox has the user's own home.
  const { theirs } = await push(main, { env: { GIT_AUTHOR_NAME: 'Bo' } });
  assert.equal(sh(theirs, commit(`HOME=${home}`)), 'Bo <home@example.test>\n');
});

test('no credential under .git goes, with or without git on this machine', async (t) => {
  const { here, main, push } = await withRepository(t);
  sh(main, `${SUBMODULE} ../main sub; git commit -qm sub; git clone -q --separate-git-dir store . apart
    git clone -q . nested; git config extensions.worktreeConfig true
    for r in . sub nested apart; do (cd $r; git=$(git rev-parse --git-dir)
      git config remote.origin.url https://me:HUSH@forge.test/a.git?key=HUSH
      git config remote.origin.pushurl https://HUSH@forge.test/a.git
      git config remote.ssh.url ssh://git:HUSH@forge.test/a.git
      git config remote.odd.url https://me:HU/HUSH@forge.test/a.git
      git config remote.ext.url 'ext::tunnel HUSH'
      git config remote.https://HUSH@forge.test/.promisor true
      git config branch.trunk.remote https://HUSH@forge.test/a.git
      git config submodule.x.url https://HUSH@forge.test/x.git
      git config http.https://forge.test/.extraheader 'AUTHORIZATION: basic HUSH'
      git config url.https://HUSH@forge.test/.insteadOf forge:
      git config credential.helper '!echo password=HUSH'
      git config lfs.url https://HUSH@forge.test/lfs
      git config include.path more; git config -f $git/more http.extraheader HUSH
      git config -f $git/config.worktree http.extraheader HUSH
      git update-ref -m 'pull https://HUSH@forge.test' --create-reflog refs/heads/pulled HEAD
      mkdir -p $git/git-crypt/keys
      for f in FETCH_HEAD hooks/pre-push git-crypt/keys/default objects/info/http-alternates; do
        echo HUSH >$git/$f
      done)
    done; mkdir broken; echo 'gitdir: /missing' >broken/.git`);
  assert.notEqual(filesHolding(here, 'HUSH'), '');
  const { theirs, stderr } = await push('main', { env: { PATH: scratch(t) } });
  assert.equal(filesHolding(theirs, 'HUSH'), '');
  assert.doesNotMatch(stderr, /HUSH/);
  assert.match(stderr, /left out broken\/\.git, which leads to no repository/);
  for (const folder of ['.', 'sub', 'nested', 'apart']) {
    const urls = sh(join(theirs, folder), 'git log >/dev/null; git remote get-url origin; git remote get-url ssh');
    assert.equal(urls, 'https://forge.test/a.git\nssh://git@forge.test/a.git\n');
  }
});

test("the user's own ignore rules hold, here and in the sandbox", async (t) => {
  const { gangway, dir, home, main, push } = await withRepository(t);
  const names = ['by-default', 'by-xdg', 'by-global', 'by-local', 'by-link'];
  plant(main, Object.fromEntries(names.flatMap((name) => [[`pkg/${name}`, ''], [`nested/${name}`, '']])));
  plant(home, { '.config/git/ignore': 'by-default', 'xdg/git/ignore': 'by-xdg', global: 'by-global', local: 'by-local', link: 'by-link' });
  sh(main, `git init -q nested; ln -sf ${home}/link .git/info/exclude`);
  const missing = (folder) => names.filter((name) => !fs.existsSync(join(folder, name)));

  const { theirs } = await push('main');
  assert.deepEqual([missing(join(theirs, 'pkg')), missing(join(theirs, 'nested'))], [['by-default', 'by-link'], ['by-default']]);
  sh(theirs, 'echo >lib/by-default; echo >nested/by-default');
  assert.equal(sh(theirs, 'git status --short lib'), '');
  assert.equal((await gangway.ok('diff', 'box')).stdout, '');
  assert.match((await gangway.ok('pull', 'box', 'main')).stderr, /0 added/);

  assert.deepEqual(missing((await push('main/pkg', { env: { XDG_CONFIG_HOME: join(home, 'xdg') } })).theirs), ['by-xdg', 'by-link']);
  sh(home, `echo '[core] excludesFile = ~/global' >real; ln -s real .gitconfig`);
  await gangway.ok('sync', '--gitignore', 'main/pkg', 'box:synced');
  assert.deepEqual(missing(join(dir, 'synced')), ['by-global', 'by-link']);
  sh(main, `git -C nested config core.excludesFile ${home}/local`);
  await gangway.ok('cp', '-r', '--gitignore', 'main', 'box:copied');
  assert.deepEqual(missing(join(dir, 'copied/nested')), ['by-local']);
  assert.deepEqual(missing((await push(plant(join(main, '../plain'), { 'by-global': '', 'by-xdg': '' }))).theirs).includes('by-global'), true);

  plant(home, { real: '[core]\nexcludesFile = "HUSH' });
  assertRefused(await gangway('push', 'box', 'main'), /^gangway: line 2 of \S+\.gitconfig is no setting that git could read\n$/);
});

test('--include takes what git ignores, and --exclude beats it', async (t) => {
  const { gangway, here, main, push } = await withRepository(t);
  plant(main, { 'a.gen': '', 'b.gen': '', 'out.gen/x/one': '', 'out.gen/x/two': '', 'out.gen/y/one': '', 'all.gen/z/f': '' });
  const flags = ['--include', 'a.gen', '--include', 'out.gen/x/*', '--include', '/all.gen', '--exclude', 'two'];
  const expected = ['a.gen', 'all.gen', 'all.gen/z', 'all.gen/z/f', 'out.gen', 'out.gen/x', 'out.gen/x/one'];
  const ignoredIn = (folder) => namesIn(folder, ['.git', 'pkg']).filter((name) => name.includes('.gen'));
  const { theirs } = await push('main', flags);
  assert.deepEqual(ignoredIn(theirs), expected);
  sh(theirs, 'echo new >out.gen/x/one; echo >b.gen');
  await gangway.ok('sync', '--gitignore', flags, 'box:main', 'back');
  assert.deepEqual(ignoredIn(join(here, 'back')), expected);
  await gangway.ok('pull', 'box', 'main');
  assert.equal(read(main, 'out.gen/x/one'), 'new\n');
});

test("env files, and Gangway's own files, stay behind unless tracked or asked for", async (t) => {
  const { gangway, url, main, push } = await withRepository(t, { 'tracked.env': 'A=1\n' });
  plant(main, { 'keys.env': 'E2B_API_KEY=HUSH\n', '.env': '' });
  sh(main, 'ln keys.env lib/same; ln -s main/keys.env ../link.env');
  await gangway.ok('link', 'inner', url, { env: { GANGWAY_HOME: join(main, 'state') } });
  await gangway.ok('exec', 'box', '--record', '--id', 'job', '-c', 'echo HUSH');
  await gangway.ok('save', 'box', 'job', 'main/lib/run');

  const flags = ['--env-file', 'link.env', '--env-file', 'main/tracked.env'];
  const { theirs, stderr } = await push('main', flags);
  assert.deepEqual(namesIn(main, ['.git']).filter((name) => !fs.existsSync(join(theirs, name)) && !name.startsWith('state/')), ['keys.env', 'lib/run', 'lib/same', 'state']);
  assert.match(stderr, /left out keys\.env, which holds secrets/);
  assert.match(stderr, /warning: tracked\.env holds secrets, but git tracks it/);
  assert.match(stderr, /warning: \.env goes into the sandbox/);
  assert.doesNotMatch(stderr, /HUSH/);
  assert.equal(filesHolding((await push('main', flags, '--include', 'keys.env')).theirs, 'HUSH'), './keys.env\n');
});

test('a sync leaves alone what only one side ignores', async (t) => {
  const { gangway, dir, here } = await box(t);
  const ours = plant(join(here, 'app'), { '.git/info/exclude': '.env\nkeys\nonly', '.env': 'mine', 'keys/a': 'mine', local: 'mine' });
  const theirs = plant(join(dir, 'app'), { '.git/info/exclude': 'local', '.env': 'theirs', 'keys/b': 'theirs', local: 'theirs' });
  const before = [snapshot(ours), snapshot(theirs)];
  const sync = (...args) => gangway.ok('sync', '--gitignore', '--exclude', '.git', '--delete', ...args);
  assert.match((await sync('box:app', 'app')).stderr, /left \.env alone, which git ignores here/);
  assert.match((await sync('app', 'box:app')).stderr, /left local alone, which git ignores in the sandbox/);
  assert.deepEqual([snapshot(ours), snapshot(theirs)], before);
});

test('a sync updates a tracked file that the rules name, and mixes no .git with a pushed one', async (t) => {
  const { gangway, dir, main, push } = await withRepository(t);
  await gangway.ok('sync', '--gitignore', '--exclude', '.git', 'main', 'box:bare');
  sh(main, 'echo new >pkg/app/kept.gen; git config http.extraheader HUSH');
  await gangway.ok('sync', '--gitignore', '--exclude', '.git', 'main', 'box:bare');
  assert.equal(read(dir, 'bare/pkg/app/kept.gen'), 'new\n');

  const { theirs } = await push('main');
  const before = [snapshot(join(main, '.git')), snapshot(join(theirs, '.git'))];
  assert.match((await gangway.ok('sync', '--delete', 'main', 'box:main')).stderr, /left \.git alone/);
  await gangway.ok('sync', '--delete', 'box:main', 'main');
  await gangway.ok('cp', '-r', 'box:main', '.');
  assert.deepEqual([snapshot(join(main, '.git')), snapshot(join(theirs, '.git'))], before);
});

test('a second push says that it made another project', async (t) => {
  const { push } = await withRepository(t);
  assert.doesNotMatch((await push('main')).stderr, /another/);
  assert.match((await push('main')).stderr, /main is in the sandbox already, so this push makes another project, main-2/);
});
