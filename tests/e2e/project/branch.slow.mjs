// `pull --branch`, with each layout of a repository and each thing that an agent does to one.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { LEFT, logOf, pushed, UNCOMMITTED } from '../../fixtures/branches.mjs';
import { assertRefused } from '../../fixtures/trees.mjs';

const FILES = 'for f in a b c; do echo old >$f; done; commit first; echo second >b; commit second';
const DEV = `${FILES}; git switch -qc dev HEAD^; echo dev >d; commit dev; git switch -q main`;
const WORK = 'echo 1 >a; commit one; echo 2 >new';
const WORKED = ['one: M a', `${LEFT}: A new`];
const clone = (how) => `mkdir far; echo far >far/f; ${FILES}; git config uploadpack.allowFilter true
  git clone -q ${how} "file://$PWD" ../clone`;

const layouts = {
  'a linked worktree': [`${FILES}; git worktree add -q ../linked -b side`, { folder: 'linked' }],
  'a shallow clone': [clone('--depth 1'), { folder: 'clone' }],
  'a sparse and partial clone': [clone('--sparse --filter=blob:none'), { folder: 'clone' }],
  'a detached HEAD': [`${FILES}; git switch -q --detach HEAD^`],
  'SHA-256': [FILES, { init: '--object-format=sha256' }],
  'excluded files': [`mkdir -p x/y; echo >x/y/z; echo >v.mp4; ${FILES}`, { flags: ['--exclude', 'x/', '--exclude', '*.mp4'] }],
  'an ignored file that was pushed': [`echo .env >.gitignore; echo key >.env; ${FILES}`, { flags: ['--include', '.env'] }],
  'a change that git is told to overlook': [`${FILES}; git update-index --skip-worktree c; echo key >c`],
  'a submodule': [`git init -q ../lib; (cd ../lib; echo >l; commit lib)
    git -c protocol.file.allow=always submodule -q add ../lib; ${FILES}`],
};
for (const [name, [make, options]] of Object.entries(layouts)) {
  test(`the branch holds the agent’s work alone, with ${name}`, async (t) => {
    const { agent, user, pull } = await pushed(t, make, options);
    const id = agent(`${WORK}; git rev-parse HEAD`);
    assert.deepEqual(await pull(), WORKED);
    assert.equal(user('git rev-parse fix^'), id);
  });
}

test('a subfolder’s commits have their paths from the top, and leave the rest alone', async (t) => {
  const make = `mkdir -p 'p/[x]' q; echo >q/f; cd 'p/[x]'; ${FILES}; echo mine | tee c >../../q/f`;
  const { agent, pull } = await pushed(t, make, { folder: 'app/p/[x]' });
  agent(WORK);
  const log = [`${UNCOMMITTED}: M p/[x]/c`, 'one: M p/[x]/a', `${LEFT}: A p/[x]/new`];
  assert.deepEqual(await pull(), log);
  agent('git init -q; echo 3 >b; commit anew');
  assert.deepEqual(await pull({ warning: /made anew/ }), [...log, `${LEFT}: M p/[x]/b`]);
});

test('a branch that had no commit yet gets its first', async (t) => {
  const { agent, pull, attempt } = await pushed(t, 'echo old >a');
  agent(WORK);
  assertRefused(await attempt('main'), /main is checked out/);
  assert.deepEqual(await pull({ since: '' }), [`${UNCOMMITTED}: A a`, ...WORKED]);
});

test('a push from no repository gives no branch, nor does a pull into another', async (t) => {
  const plain = await pushed(t, 'rm -rf .git; echo >a');
  assertRefused(await plain.attempt(), /needs a git repository/);
  plain.user('git init -q');
  assertRefused(await plain.attempt(), /has no commit for a branch to start from/);
  const { user, attempt } = await pushed(t, FILES);
  user('rm -rf .git; git init -q');
  assertRefused(await attempt(), /lacks the commit/);
});

/** What the user made, what the agent did, and the log of the branch since the first commit. */
const deeds = {
  'does nothing': [FILES, ':', ['second: M b']],
  'takes a commit back in its files': [FILES, 'echo 1 | tee a >n; commit one; echo old >a; rm n',
    ['second: M b', 'one: M a, A n', `${LEFT}: M a, D n`]],
  'amends the user’s commit': [`${FILES}; echo mine >c`, 'echo 1 >a; commit better --amend',
    [`${UNCOMMITTED}: M c`, 'better: M a, M b']],
  'amends a file that the user had edited': [`${FILES}; echo mine >b`, 'echo 1 >a; commit better --amend',
    ['second: M b', `${UNCOMMITTED}: M b`, 'better: M a']],
  'rebases': [`${DEV}; echo mine >c`, 'echo 1 >a; git commit -qm one a; git rebase -q --autostash dev',
    ['dev: A d', `${UNCOMMITTED}: M c`, 'second: M b', 'one: M a']],
  'switches branches': [DEV, `git switch -q dev; ${WORK}`, ['dev: A d', ...WORKED]],
  'merges a branch of its own': [`${FILES}; echo mine >c`,
    'git switch -qc topic; echo 1 >a; git commit -qm one a; git switch -q main; git merge -q --no-ff -m merged topic',
    ['second: M b', `${UNCOMMITTED}: M c`, 'one: M a', 'merged:']],
  'merges the user’s': [`${DEV}; echo mine >c`, 'git merge -q -m merged dev',
    ['second: M b', `${UNCOMMITTED}: M c`, 'dev: A d', 'merged:']],
  'deletes .git': [FILES, `${WORK}; rm -rf .git`, ['second: M b', `${LEFT}: M a, A new`]],
  'begins a repository anew': [`echo >v.mp4; ${FILES}`, `rm -rf .git; git init -q; ${WORK}`, ['second: M b', ...WORKED]],
  'stops tracking files, and ignores them': [FILES, `printf 'a\\nb\\nc\\n' >.gitignore; git rm -q --cached a b; commit one
    echo 1 >b; git rm -q --cached c`, ['second: M b', 'one: A .gitignore, D a, D b', `${LEFT}: D c`]],
  'makes a file of a folder, and the reverse': [`mkdir e; echo >e/f; ${FILES}`, 'rm -r e a; echo >e; mkdir a; echo >a/f',
    ['second: M b', `${LEFT}: D a, A a/f, A e, D e/f`]],
};
for (const [name, [make, deed, log]] of Object.entries(deeds)) {
  test(`the branch is true to an agent that ${name}`, async (t) => {
    const { agent, user, pull } = await pushed(t, make, { flags: ['--exclude', '*.mp4'] });
    agent(deed);
    assert.deepEqual(await pull({ since: '$(git rev-list --max-parents=0 HEAD)..' }), log);
    const files = agent('rm -rf .git; git init -q; git add -A; git ls-tree -r $(git write-tree)');
    assert.equal(user('git ls-tree -r fix | grep -v mp4'), files);
  });
}

test('the work in a new repository with another kind of hash comes as one commit', async (t) => {
  const { agent, pull } = await pushed(t, FILES, { init: '--object-format=sha256' });
  agent(`rm -rf .git; git init -q; ${WORK}`);
  assert.deepEqual(await pull({ warning: /made anew/ }), [`${LEFT}: M a, A new`]);
});

test('a tracked file that git ignores stays, though a repository that is begun anew lacks it', async (t) => {
  const { agent, user, pull } = await pushed(t, `${FILES}; echo c >.gitignore; commit third`);
  agent(`rm -rf .git; git init -q; ${WORK}`);
  await pull();
  assert.equal(user('git show fix:c'), 'old\n');
});

test('a later pull extends the branch, unless that has moved or is checked out', async (t) => {
  const { agent, user, pull, attempt } = await pushed(t, `${FILES}; echo mine >c`);
  agent('echo 1 >a; git commit -qm one a; echo 2 >b');
  const first = await pull();
  assert.deepEqual(await pull(), first);
  agent('echo 3 >d; git add d; git commit -qm two; echo 4 >a');
  user('git worktree add -q ../review fix');
  assertRefused(await attempt(), /fix is checked out in .*review/);
  user('git worktree remove ../review');
  assert.deepEqual(await pull(), [...first, 'two: A d', `${LEFT}: M a`]);

  const moved = user('git branch -f fix $(git commit-tree -p fix -m mine fix^{tree}); git rev-parse fix');
  agent('echo 5 >a');
  assertRefused(await attempt(), /fix has moved since the last pull/);
  assert.equal(user('git rev-parse fix'), moved);
  assert.deepEqual((await pull({ name: 'other' })).slice(1), ['one: M a', 'two: A d', `${LEFT}: M a, M b`]);
});

test('a branch only grows, whatever the agent does to what was pulled', async (t) => {
  const { agent, user, ours, pull } = await pushed(t, `${DEV}; echo mine >c`);
  const next = async (script) => {
    const tip = user('git rev-parse fix').trim();
    agent(script);
    await pull();
    user(`git merge-base --is-ancestor ${tip} fix`);
    return logOf(ours, `${tip}..fix`);
  };
  agent('echo 1 >a; git commit -qm one a');
  await pull();
  assert.deepEqual(await next('echo 2 >b; git commit -q --amend -m better b'), ['better: M b']);
  assert.deepEqual(await next('git reset -q --keep HEAD^'), [`${LEFT}: M a, M b`]);
  assert.deepEqual(await next('git switch -q dev'), ['dev: A d', `${LEFT}:`]);
  assert.deepEqual(await next('rm -rf .git; echo 3 >a'), [`${LEFT}: M a`]);
  assert.deepEqual(await next('git init -q; echo 4 >a; commit anew'), ['anew: M a']);
  assert.equal(user('git show fix:a fix:b fix:c fix:d'), '4\nold\nmine\ndev\n');
});

test('a commit that set-up made stays out, and a push without history needs none', async (t) => {
  const { step, agent, pull } = await pushed(t, FILES);
  await step('setup', 'echo setup | tee b >made; commit setup');
  agent(WORK);
  assert.deepEqual(await pull(), WORKED);
  const bare = await pushed(t, FILES, { flags: ['--exclude', '.git'] });
  bare.agent('echo 1 >a');
  assert.deepEqual(await bare.pull(), [`${LEFT}: M a`]);
});

test('nor does the branch follow set-up to another commit', async (t) => {
  const { step, agent, pull } = await pushed(t, DEV);
  await step('setup', 'git switch -q dev');
  agent(WORK);
  assert.deepEqual(await pull(), WORKED);
});

test('files are stored as the user’s git would store them, through the user’s filters', async (t) => {
  const { agent, user, pull } = await pushed(t, `git config core.autocrlf true; git config core.fileMode false
    git config filter.secret.clean 'tr a-z b-za'; git config filter.secret.smudge 'tr b-za a-z'
    echo '*.key filter=secret' >.gitattributes; for f in a b c; do printf 'old\\r\\n' >$f; done
    echo abc | tee 1.key 2.key >3.key; commit first; echo mine >3.key`);
  agent(`printf 'new\\r\\n' >a; echo one >1.key; git commit -qm one a 1.key
    printf 'new\\r\\n' >b; chmod +x c; echo two >2.key`);
  user('touch c');
  assert.deepEqual(await pull(), [`${UNCOMMITTED}: M 3.key`, 'one: M 1.key, M a', `${LEFT}: M 2.key, M b`]);
  assert.equal(user('git show fix:a fix:b fix^:1.key fix:1.key fix:2.key fix:3.key'), 'new\nnew\npof\npof\nuxp\nnjof\n');
});

test('a small commit that stands for a million files is refused before they fill the memory', async (t) => {
  const { agent, user, attempt } = await pushed(t, FILES);
  agent(`entry="100644 blob $(git rev-parse HEAD:a)"
    for level in 1 2 3 4 5 6; do
      tree=$(for i in 0 1 2 3 4 5 6 7 8 9; do printf '%s\\t%0200d\\n' "$entry" $i; done | git mktree)
      entry="40000 tree $tree"
    done
    git update-ref HEAD $(git commit-tree -p HEAD -m many $tree)`);
  assertRefused(await attempt(), /has too many files/);
  assert.equal(user('git branch --list fix'), '');
});

test('what a branch cannot hold is named', async (t) => {
  const make = `echo .env >.gitignore; echo key >.env; ${layouts['a submodule'][0]}`;
  const { agent, pull } = await pushed(t, make, { flags: ['--include', '.env'] });
  agent('echo 1 | tee a .env lib/l >git~1');
  const warning = /\.env, which git ignores[^]*lib\/l, which lies in a submodule[^]*git~1, whose name git refuses/;
  assert.deepEqual(await pull({ warning }), [`${LEFT}: M a`]);
});
