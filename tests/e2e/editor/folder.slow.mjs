// `gangway acp` and the editor's machine: its folder, its MCP servers, and acpx as a real client.
import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { pathToFileURL } from 'node:url';
import { parseLines, startAgentBox } from '../../fixtures/agents.mjs';
import { assertValid, callsIn, choose, ofKind, openEditor, said } from '../../fixtures/editor.mjs';
import { node22, paths, run, scratch } from '../../fixtures/harness.mjs';
import { serveMcp } from '../../fixtures/mcp-server.mjs';

const ACPX = join(paths.root, 'tests/node_modules/acpx/dist/cli.js');
const MCP_SERVER = join(paths.root, 'tests/fixtures/mcp-server.mjs');

function folderWith(t, files) {
  const dir = join(scratch(t), 'my app');
  fs.mkdirSync(dir);
  const write = (name, content) => fs.writeFileSync(join(dir, name), content);
  for (const [name, content] of Object.entries(files)) write(name, content);
  const read = (name) => (fs.existsSync(join(dir, name)) ? fs.readFileSync(join(dir, name), 'utf8') : undefined);
  return { dir, write, read };
}

test('--sync keeps the folder in step around each turn', async (t) => {
  const box = await startAgentBox(t, 'claude');
  const { dir, write, read } = folderWith(t, { 'a.txt': 'one\n', 'b.txt': 'b\n', 'server.mjs': '' });
  const open = (folder, ...flags) => openEditor(t, box.gangway.start('acp', box.url, box.flags, '--sync', ...flags), folder);
  let editor = await open(dir);
  editor.permit = choose('allow');
  const id = await editor.open({ mcpServers: [{ name: 'own', command: process.execPath, args: ['server.mjs'], env: [] }] });

  await t.test('edits go in before it, and changes are back when it ends', async () => {
    const [{ path, newText }] = callsIn((await editor.prompt(id, `fizzbuzz in ${dir}`)).updates)[0].content;
    assert.deepEqual([path, newText], [join(dir, 'fizzbuzz.js'), read('fizzbuzz.js')]);
    write('a.txt', 'two\n');
    await editor.prompt(id, 'run: cp "$(echo', { type: 'resource_link', name: 'a', uri: pathToFileURL(join(dir, 'a.txt')).href }, ')" c.txt');
    assert.equal(read('c.txt'), 'two\n');
  });

  await t.test("an undo that would drop the user's edit says that the folder loses it too", async () => {
    const { code, stderr } = await box.gangway('undo', box.url, id);
    assert.equal(code, 125);
    assert.match(stderr, /a\.txt\n.*this project is synced.* from .*my app too/);
  });

  await t.test("the user's edit and guarded files are not written, and the editor is told", async () => {
    editor.permit = () => {
      write('b.txt', 'mine\n');
      return choose('allow')();
    };
    const { stopReason, updates } = await editor.prompt(id, 'run: echo theirs | tee b.txt .envrc server.mjs d.txt');
    assert.equal(read('server.mjs'), '');
    assert.deepEqual([stopReason, read('b.txt'), read('.envrc'), read('d.txt')], ['end_turn', 'mine\n', undefined, 'theirs\n']);
    assert.match(said(updates), /> Gangway: [^]*b\.txt was changed both/);
    assert.match(said(updates), /> Gangway: [^]*\.envrc stays in the sandbox/);
    assert.ok(said(updates).includes(`in the sandbox, under ${box.dir}`), said(updates));
  });

  await t.test('a load brings back what a turn did after the editor had left', async () => {
    const go = join(scratch(t), 'go');
    editor.prompt(id, `run: until test -e ${go}; do sleep 0.1; done; echo late > late.txt`).catch(() => {});
    await box.untilRunning(/^sleep 0.1/);
    assert.equal((await editor.quit()).code, 0);
    fs.writeFileSync(go, '');
    await box.gangway.ok('wait', box.url, id);
    assert.equal(read('late.txt'), undefined);
    editor = await open(dir, '--sync-allow', '.envrc');
    assert.deepEqual((await editor.request('session/list', { cwd: dir })).sessions, [{ sessionId: id, cwd: dir, title: `fizzbuzz in ${dir}` }]);
    await editor.load(id);
    assert.deepEqual([read('late.txt'), read('.envrc')], ['late\n', 'theirs\n']);
  });

  await t.test('another folder neither lists nor loads the session', async () => {
    const other = folderWith(t, { 'z.txt': 'z' });
    const elsewhere = await open(other.dir);
    assert.deepEqual((await elsewhere.request('session/list', { cwd: other.dir })).sessions, []);
    await assert.rejects(elsewhere.load(id), /which is not the sandbox's copy of/);
    assert.deepEqual(fs.readdirSync(other.dir), ['z.txt']);
  });
});

test("the editor's MCP servers run on the host, and only if the user opts in", async (t) => {
  const box = await startAgentBox(t, 'claude');
  const mcpServers = [
    { name: 'My words', command: process.execPath, args: [MCP_SERVER], env: [{ name: 'WORD', value: 'sesame ${HOME}' }] },
    { type: 'http', name: 'web', url: await serveMcp(t), headers: [{ name: 'x-word', value: 'tahini' }] },
  ];
  const open = (...flags) => openEditor(t, box.gangway.start('acp', box.url, box.flags, '--approve', 'all', ...flags), scratch(t));

  const plain = await open();
  assert.equal(plain.hello.agentCapabilities.mcpCapabilities.http, false);
  assert.match(said((await plain.prompt(await plain.open({ mcpServers }), 'tool: mcp__My_words__word {}')).updates), /No such tool/);
  assert.match(plain.program.stderr, /does not get the editor's MCP servers.*--editor-mcp/);

  const editor = await open('--editor-mcp');
  const id = await editor.open({ mcpServers });
  assert.match(said((await editor.prompt(id, 'tool: mcp__web__word {}')).updates), /tahini/);
  assert.equal((await run('grep', ['-r', 'sesame', box.state, box.home])).code, 1);
  assert.match(said((await editor.prompt(id, 'tool: mcp__My_words__word {}')).updates), /sesame \$\{HOME\}/);
  assert.deepEqual(box.running(/mcp-server\.mjs/), []);
});

for (const kind of ['acp', 'codex-acp', 'opencode']) {
  test(`${kind} behind it shows its diffs, and is offered none of the editor's files or terminals`, async (t) => {
    const box = await startAgentBox(t, kind);
    const editor = await openEditor(t, box.gangway.start('acp', box.url, box.flags), '/home/user/app');
    const asked = [];
    editor.permit = ({ toolCall }) => asked.push(toolCall) && choose('allow')();
    const { updates } = await editor.prompt(await editor.open(), 'fizzbuzz');
    for (const { content: [diff] } of [asked[0], callsIn(updates)[0]]) {
      assert.deepEqual([diff?.path, diff?.newText], ['/home/user/app/fizzbuzz.js', fs.readFileSync(join(box.dir, 'fizzbuzz.js'), 'utf8')]);
    }
    assert.match(said(updates), /FizzBuzz/);
    assert.ok(ofKind(updates, 'usage_update')[0].size > 0);
    const { stdout } = await run('grep', ['-rhao', '"clientCapabilities":.\\{0,200\\}', box.state]);
    assert.match(stdout, /clientCapabilities/);
    assert.doesNotMatch(stdout, /"(readTextFile|writeTextFile|terminal)":true/);
  });
}

for (const kind of ['claude', 'codex']) {
  test(`acpx drives ${kind}`, { skip: !node22() && 'needs Node 22' }, async (t) => {
    const box = await startAgentBox(t, kind);
    const { dir, read } = folderWith(t, { 'README.md': 'hello\n' });
    const agent = [paths.gangway, 'acp', box.url, '--sync', ...box.flags].join(' ');
    const { code, stdout, stderr } = await run(node22(),
      [ACPX, '--agent', agent, '--format', 'json', '--json-strict', '--approve-all', 'exec', 'fizzbuzz'],
      { cwd: dir, env: box.gangway.env });
    assert.equal(code, 0, stdout + stderr);
    const traffic = parseLines(stdout);
    const isClients = ({ method, id }) => (method ? !/update|permission|\$/.test(method) : typeof id === 'string');
    assertValid(traffic.filter((message) => !isClients(message)), traffic.filter(isClients));
    assert.equal(traffic.filter(({ method }) => method === 'session/request_permission').length, 2);
    assert.equal(traffic.at(-1).result.stopReason, 'end_turn');
    assert.match(read('fizzbuzz.js'), /Fizz/);
  });
}
