// A project's result is the agent's work and nothing else, and its patch applies.
import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { scratch } from '../../fixtures/harness.mjs';
import { project } from '../../fixtures/projects.mjs';
import { assertRefused, box, namesIn, read, sh } from '../../fixtures/trees.mjs';

const FILES = 'for f in code lock both gone kept; do echo pushed >$f; done; mkdir dir; echo >dir/f';

test('what set-up and the check do is no part of the result', async (t) => {
  const { step, assertResult, ours } = await project(t, FILES);
  await step('setup', 'echo setup | tee lock both made remade >edited; rm gone; mkdir out; echo >out/a');
  await step('agent', `echo agent | tee code out/b >new; echo agent | tee -a both >>edited
    rm made kept remade; echo setup >remade; touch lock`);
  await step('check', 'echo check | tee results.xml kept code >lock; rm -r new dir');
  await assertResult({
    'changed both': 'setup\nagent\n',
    'changed code': 'agent\n',
    'added edited': 'setup\nagent\n',
    'removed kept': null,
    'added new': 'agent\n',
    'added out/b': 'agent\n',
  });
  assert.equal(read(ours, 'lock'), 'pushed\n');
});

test('marks can be repeated and go on, and what follows the last is the agent’s', async (t) => {
  const { step, api, theirs, dir, pull } = await project(t, FILES);
  await step('agent', 'echo one | tee code >kept');
  await step('check', 'echo check | tee log >code');
  await api.ok('check', 'check');
  assert.deepEqual(namesIn(join(dir, '.gangway')).filter((name) => /marks\//.test(name)).length, 2);
  assert.deepEqual(await pull(), ['changed code', 'changed kept']);
  sh(theirs, 'echo check >log; echo pushed >kept; echo two >lock');
  assert.equal(await api.ok('changes'), 'changed code\nchanged lock\n');
  assert.deepEqual(await pull(), ['changed kept', 'changed lock']);
  assert.match((await api('nobody')).stderr, /no author/);
});

test('files and directories may trade places in any step', async (t) => {
  const make = 'for d in a b c; do mkdir $d; echo >$d/x; echo >$d/y; done; echo | tee f g >h';
  const { step, assertResult } = await project(t, make);
  await step('setup', 'rm -r a b/x f; mkdir f; echo >f/setup');
  await step('agent', 'echo 1 >a; rm -r b c g; echo 2 >f/new; mkdir g; echo 3 >g/new; ln -s g c');
  await step('check', 'rm -r a f g c; mkdir a; echo | tee a/z f >g');
  await assertResult({
    'added a': '1\n',
    'removed a/x': null,
    'removed a/y': null,
    'removed b/y': null,
    'added c': null,
    'removed c/x': null,
    'removed c/y': null,
    'removed f': null,
    'added f/new': '2\n',
    'removed g': null,
    'added g/new': '3\n',
  });
});

test('a directory is seen to take the place of one that looks the same', async (t) => {
  const make = 'mkdir v1 v2; echo 1 >v1/v; echo 2 >v2/v; touch -r v1/v v2/v';
  const { step, assertResult } = await project(t, make);
  await step('agent', 'rm -r v1; mv v2 v1');
  await assertResult({ 'changed v1/v': '2\n', 'removed v2/v': null });
});

test('a program that set-up built stays out when the agent builds it again', async (t) => {
  const { step, assertResult } = await project(t, FILES);
  await step('setup', String.raw`for i in $(seq 40); do cp /bin/true t$i; done; printf '\0a' >data`);
  await step('agent', String.raw`for t in t*; do cp /bin/false $t; done; printf '\0b' >data`);
  await assertResult({ 'added data': '\0b' });
});

test('new ignore rules neither bring in set-up’s files nor hide the agent’s', async (t) => {
  const { step, assertResult } = await project(t, `${FILES}; printf 'deps\\n*.o\\n' >.gitignore`);
  await step('setup', 'mkdir deps gen; echo | tee deps/lib gen/a >a.o');
  await step('agent', 'echo gen >.gitignore; echo 1 >mine.o; mv dir moved');
  await step('check', 'echo "*" >.gitignore');
  await assertResult({
    'changed .gitignore': 'gen\n',
    'removed dir/f': null,
    'added mine.o': '1\n',
    'added moved/f': '\n',
  });
});

test('nested repositories count as folders, and a CLI’s own files not at all', async (t) => {
  const { step, assertResult } = await project(t, FILES);
  await step('setup', 'git clone -q . vendor');
  await step('agent', `echo 1 >vendor/code; git -C vendor commit -qam change; mkdir .claude
    echo 2 | tee .claude/settings.local.json .claude/scheduled_tasks.lock >.claude/settings.json`);
  await assertResult({ 'added .claude/settings.json': '2\n', 'added vendor/code': '1\n' });
});

test('set-up’s output is never stored, and what is huge is not read', async (t) => {
  const { step, dir, assertResult } = await project(t, FILES);
  await step('setup', 'mkdir modules; truncate -s 1T modules/huge; head -c 4M /dev/urandom >modules/b');
  await step('agent', 'echo 1 >code; cp modules/b b; mv b modules/b');
  await assertResult({ 'changed code': '1\n' });
  assert.ok(parseInt(sh(dir, 'du -sk .gangway')) < 1024);
});

test('without git, a pull says when the agent’s version has gone', async (t) => {
  const start = () => box(t, { env: { PATH: scratch(t) } });
  const { step, pull, gangway, ours } = await project(t, FILES, { start });
  await step('setup', 'echo >made');
  await step('agent', 'echo 1 >code');
  await step('check', 'echo | tee lock >results');
  assert.deepEqual(await pull(), ['changed code']);
  await step('agent', 'echo 2 | tee code >kept');
  await step('check', 'echo 3 >kept');
  assertRefused(await gangway('pull', 'box', 'app'), /nothing was pulled.* kept, and without git/);
  assert.equal(read(ours, 'code'), '1\n');
});

test('a damaged mark is named, and a new push of that name starts afresh', async (t) => {
  const { step, dir, gangway, theirs, pull } = await project(t, FILES);
  await step('setup', 'echo 1 >code');
  sh(dir, 'truncate -s -1 .gangway/pushes/*/marks/1');
  assertRefused(await gangway('diff', 'box'), /marks\/1 is damaged/);
  fs.rmSync(theirs, { recursive: true });
  await gangway.ok('push', 'box', 'app');
  sh(theirs, 'echo 1 >code');
  assert.deepEqual(await pull(), ['changed code']);
});

test('the patch allows for ident, encodings and line ends', async (t) => {
  const utf16 = 'iconv -f UTF-8 -t UTF-16';
  const make = String.raw`git config core.autocrlf true; git config core.safecrlf false
    printf '%s\n' '*.c ident eol=lf' '*.u working-tree-encoding=UTF-16 eol=lf' '*.bat eol=crlf' >.gitattributes
    printf '$Id$\n1\n' | tee id.c >gone.c; echo é | ${utf16} | tee gone.u >text.u
    printf '1\n2\n' | tee auto gone >dos.bat`;
  const after = 'rm -- *; git checkout -q .';
  const { theirs, applied, api } = await project(t, make, { after });
  sh(theirs, String.raw`echo 2 >>id.c; rm gone*; printf 'é\nü\n' | ${utf16} | tee new.u >text.u
    sed -i s/2/3/ auto dos.bat; printf 'n\r\n' >new.bat`);
  const { copy, stderr } = await applied();
  const contents = String.raw`for f in *; do echo $f; sed 's/Id: [0-9a-f]*//' $f; done`;
  assert.equal(sh(copy, contents), sh(theirs, contents));
  assert.deepEqual([stderr, await api.ok('whole')], ['', 'whole\n']);
});

test('what git would refuse is named, the rest applies, and a pull brings all', async (t) => {
  const make = String.raw`git config filter.rot.clean 'tr a-z n-za-m'
    git config filter.rot.smudge 'tr a-z n-za-m'
    printf '%s\n' '*.r filter=rot' '*.u working-tree-encoding=UTF-16' >.gitattributes
    echo '*.i filter=rot' >.git/info/attributes; echo a | iconv -t UTF-16 >bad.u
    echo old | tee code edit.r gone.r >local.i; git config core.autocrlf input
    echo '*.t text eol=crlf' >>.gitattributes; printf 'a\r\n' >dos; printf '\0\r\n' | tee image >old.t`;
  const { theirs, ours, applied, api, pull } = await project(t, make);
  sh(theirs, String.raw`echo new | tee code edit.r new.r local.i bad.u git~1 '.git .' >'x\.git'
    printf '\0\n' | tee -a dos image new.t >>old.t
    rm gone.r; sed -i /rot/d .gitattributes; echo 'new.r filter=rot' >>.gitattributes`);
  const { copy, stderr } = await applied();
  const named = [...stderr.matchAll(/leaves out (.*?), .*`gangway pull`/g)].map((match) => match[1]);
  const expected = '.git .,bad.u,dos,edit.r,git~1,gone.r,local.i,new.r,new.t,old.t,x\\.git';
  assert.equal(String(named.sort()), expected);
  assert.equal(sh(copy, 'cat code image'), sh(theirs, 'cat code image'));
  assert.equal(await api.ok('whole'), 'partial\n');
  await pull();
  assert.equal(sh(ours, 'ls -A; cat *'), sh(theirs, 'ls -A; cat *'));
});
