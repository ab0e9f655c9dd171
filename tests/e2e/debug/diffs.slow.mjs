// Each turn's diff: from a live sandbox, in recordings and in saved pages.
import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { parseLines, startAgentBox } from '../../fixtures/agents.mjs';
import { command, paths } from '../../fixtures/harness.mjs';
import { startHistory } from '../../fixtures/history.mjs';
import { startInspector } from '../../fixtures/inspector.mjs';
import { startGuests, startTasks } from '../../fixtures/tasks.mjs';
import { read } from '../../fixtures/trees.mjs';

const UNKNOWN_KEY = ['sk', 'ant', 'api03', 'Zq81mN4vXb7Lk0PwRt5yUc2hJd9sGe3A'].join('-');
const stars = (text) => '*'.repeat(text.length);
const pageOf = async (gangway, ...args) => (await gangway.ok('inspect', ...args, '--html', '-')).stdout;
const diffsIn = (page) => parseLines(page.match(/id="saved-diffs">([^<]*)</)[1]);
const savedDiffs = async (...args) => diffsIn(await pageOf(...args));
const ofTurn = (diffs, turn) => diffs.find((diff) => diff.turn === turn);
const names = ({ files }) => files.map(({ status, path }) => `${status} ${path}`);

async function served(gangway, session, turn, ...args) {
  const { get } = await (await startInspector(gangway, ...args)).enter();
  return parseLines((await get(`/diffs?session=${session}&turn=${turn}`)).text);
}

test('each turn has its own diff, the same live, in a recording and in a saved page', async (t) => {
  const { gangway, theirs, turn } = await startHistory(t, 'fake', 'seq 9 >a; seq 20 40 >old; echo x >gone; echo y >tool');
  await turn(String.raw`sed -i s/5/five/ a; mv old new; rm gone; chmod +x tool; printf '\0' >bin; ln -s a link`);
  fs.writeFileSync(join(theirs, 'by-hand'), 'between the turns\n');
  await gangway.ok('kill', 'box', 'main.1');
  await turn(String.raw`printf 'caf\351\n-- a/x\n</script>' >"$(printf 'a b\n\351')"`);
  await turn('true');
  await gangway.ok('save', 'box', 'all.gwr');

  const diffs = await savedDiffs(gangway, 'all.gwr');
  const plain = { old_mode: '100644', mode: '100644' };
  assert.deepEqual(ofTurn(diffs, 1), {
    version: 1, session: 'main', job: 'main.1', turn: 1, added: 2, removed: 2,
    files: [
      { path: 'a', status: 'changed', ...plain, added: 1, removed: 1, signs: '@   -+   ', lines: '-2,7 +2,7 \n2\n3\n4\n5\nfive\n6\n7\n8\n' },
      { path: 'bin', status: 'added', mode: '100644', added: 0, removed: 0, binary: true },
      { path: 'gone', status: 'removed', old_mode: '100644', added: 0, removed: 1, signs: '@-', lines: '-1 +0,0 \nx\n' },
      { path: 'link', status: 'added', mode: '120000', added: 1, removed: 0, signs: '@+\\', lines: '-0,0 +1 \na\n No newline at end of file\n' },
      { path: 'new', old_path: 'old', status: 'renamed', added: 0, removed: 0 },
      { path: 'tool', status: 'changed', ...plain, mode: '100755', added: 0, removed: 0 },
    ],
  });
  assert.deepEqual([ofTurn(diffs, 2).job, ...names(ofTurn(diffs, 2))], ['main.2', String.raw`added a b\x0A\xE9`]);
  assert.match(ofTurn(diffs, 2).files[0].lines, /\ncaf\\xE9\n-- a\/x\n<\/script>\n/);
  assert.deepEqual(ofTurn(diffs, 3).files, []);

  assert.deepEqual(await savedDiffs(gangway, 'box'), diffs);
  for (const place of ['box', 'all.gwr']) {
    assert.deepEqual((await served(gangway, 'main', 2, place)).filter((diff) => diff.turn), [ofTurn(diffs, 2)]);
  }
  await gangway.ok('save', 'box', 'main.1', 'first.gwr');
  assert.deepEqual((await savedDiffs(gangway, 'first.gwr')).filter((diff) => diff.turn), [ofTurn(diffs, 1)]);
  assert.doesNotMatch((await gangway.ok('replay', 'all.gwr', '--json')).stdout, /"signs"/);

  await t.test('a recording that is cut short keeps the diffs before the cut', async () => {
    fs.truncateSync(join(gangway.cwd, 'all.gwr'), fs.readFileSync(join(gangway.cwd, 'all.gwr')).lastIndexOf('"path":"gone"'));
    const rest = await savedDiffs(gangway, 'all.gwr');
    assert.deepEqual(rest.map((diff) => diff.turn), [3, 2, undefined]);
    assert.match(rest.at(-1).problem, /cut short|incomplete/);
  });
});

test('secrets are masked in lines and in names, whether known or only of a known form', async (t) => {
  const [known, late] = ['the-known-secret-of-this-test', 'named-only-later'];
  const { gangway, turn } = await startHistory(t, 'fake', `echo ${known} >1; echo ${UNKNOWN_KEY} >2; echo ${late} >3`);
  await turn('cat 1 2 3 >copy; base64 -w 20 1 >wrapped; touch "$(cat 1)"; cat 2');
  await gangway.ok('save', 'box', 'run.gwr', { env: { MY_TOKEN: known } });
  const file = read(gangway.cwd, 'run.gwr');
  assert.deepEqual([known, UNKNOWN_KEY, late].map((secret) => file.includes(secret)), [false, false, true]);

  for (const args of [['run.gwr'], ['box', '--mask', `A=${known}`]]) {
    const page = await pageOf(gangway, ...args, '--mask', `B=${late}`);
    assert.deepEqual([known, UNKNOWN_KEY, late].filter((secret) => page.includes(secret)), []);
    const files = Object.fromEntries(ofTurn(diffsIn(page), 1).files.map(({ path, lines }) => [path, lines]));
    assert.deepEqual(Object.keys(files), ['copy', stars(known), 'wrapped']);
    assert.equal(files.copy, ['-0,0 +1,3 ', ...[known, UNKNOWN_KEY, late].map(stars), ''].join('\n'));
    assert.match(files.wrapped, /^-0,0 \+1,2 \n\*{20}\n\*{18}..\n$/);
  }
});

test("the model's key is masked after Claude Code has run `env`, by a shell that lacks that key", async (t) => {
  const { gangway, url, agent } = await startAgentBox(t, 'claude');
  const { stdout } = await agent('--approve', 'all', 'run: env | grep API_KEY', { env: { ANTHROPIC_API_KEY: UNKNOWN_KEY } });
  assert.ok(stdout.includes(UNKNOWN_KEY), stdout);
  await gangway.ok('save', url, 'run.gwr');
  for (const text of [await pageOf(gangway, url), read(gangway.cwd, 'run.gwr')]) {
    assert.ok(text.includes(`ANTHROPIC_API_KEY=${stars(UNKNOWN_KEY)}`) && !text.includes(UNKNOWN_KEY.slice(-12)));
  }
});

test('a large change is counted whole, and shown in part', async (t) => {
  const { gangway, turn } = await startHistory(t, 'fake', 'echo 1 >a');
  await turn('seq 100000 >long; mkdir many; cd many; seq 2010 | xargs touch');
  const { files, added, unlisted } = ofTurn(await savedDiffs(gangway, 'box'), 1);
  assert.deepEqual([files.length, unlisted, added], [2000, 11, 100_000]);
  assert.deepEqual([files[0].path, files[0].cut, files[0].added], ['long', true, 100_000]);
  assert.ok(files[0].lines.length <= 256 * 1024);
  assert.match(files[0].lines, new RegExp(`\n${files[0].signs.length - 1}\n$`));
});

test('where there is no diff, the reason is told, and saving still works', async (t) => {
  const { gangway, url, turn } = await startHistory(t, 'fake', 'echo 1 >a');
  await turn('echo 2 >a');
  await turn('touch b', '--session', 'loose');
  assert.match((await served(gangway, 'loose', 1, 'box'))[0].problem, /outside any pushed project/);

  const { token } = JSON.parse((await gangway.ok('token', 'new', url, '--scope', 'observer', '--json')).stdout);
  await gangway.ok('save', url, 'main', 'seen.gwr', { env: { GANGWAY_TOKEN: token } });
  assert.match((await savedDiffs(gangway, 'seen.gwr'))[0].problem, /takes an owner's token/);
});

test('a recording of the first release opens, and says that it has no diffs', async (t) => {
  const page = await pageOf(command(t), join(paths.root, 'tests/fixtures/samples/recording-1.gwr'));
  assert.match(page, /"type":"turn_end"/);
  assert.match(diffsIn(page).map(({ problem }) => problem).join(), /^this recording has no diffs/);
});

for (const [where, start] of [['its own sandbox', startTasks], ['a shared one', startGuests]]) {
  test(`a task's recording has the diff of each turn, in ${where}, and none of setup`, async (t) => {
    const { gangway, run } = await start(t, { kind: 'fake' });
    const check = 'test -e second || { echo "shell touch second"; false; }';
    const { code, stderr } = await run('--push', 'app', '--setup', 'touch built', '--check', check, '--retries', 1,
      '--save', 'run.gwr', '--patch', 'out.patch', 'shell echo new >code.txt');
    assert.equal(code, 0, stderr);
    const diffs = await savedDiffs(gangway, 'run.gwr');
    assert.deepEqual([1, 2].map((turn) => names(ofTurn(diffs, turn))), [['changed code.txt'], ['added second']]);
  });
}
