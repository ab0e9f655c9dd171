// `gangway acp` when things go wrong, or happen at once.
import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { parseLines, startAgentBox } from '../../fixtures/agents.mjs';
import { assertValid, callsIn, choose, openEditor, said } from '../../fixtures/editor.mjs';
import { defer, fileScope, waitFor } from '../../fixtures/harness.mjs';
import { Relay } from '../../fixtures/relay.mjs';

const FOLDER = '/home/user/my project';
const box = await startAgentBox(fileScope(), 'claude');
const open = (t, ...flags) => openEditor(t, box.gangway.start('acp', box.url, box.flags, ...flags), FOLDER);
const waitsFor = (file) => `run: until test -e ${file}; do sleep 0.1; done; echo ${file} came`;
const touch = (file) => fs.writeFileSync(join(box.dir, file), '');
const isCalling = (updates) => callsIn(updates).at(-1)?.status === 'in_progress';

test('bad lines are answered, and do not end it', async () => {
  const request = (id, method, params) => JSON.stringify({ jsonrpc: '2.0', id, method, params });
  const hello = request('last', 'initialize', { protocolVersion: 2 });
  const input = [
    '{"id":', '', ' \r', '[]', '{"id":1}', request({}, 'initialize'), request(2, 'fs/read_text_file'),
    request(3, 'session/prompt', { sessionId: 'none', prompt: [] }), request(4, 'session/load', { sessionId: '../x' }),
    request(undefined, 'session/cancel', { sessionId: 'none' }), '{"id":"none.1:1","result":{}}',
    request(5, 'initialize', { pad: 'x'.repeat(64 << 20) }), hello,
  ].join('\n');
  const replies = parseLines((await box.gangway.ok('acp', box.url, { input })).stdout);
  assertValid(replies, [JSON.parse(hello)]);
  assert.deepEqual(replies.map(({ id, error, result }) => [id, error?.code ?? result.protocolVersion]), [
    [null, -32700], [null, -32600], [1, -32600], [null, -32600], [2, -32601], [3, -32002], [4, -32002], [null, -32600], ['last', 1],
  ]);
});

test('options that cannot work are refused', async (t) => {
  assert.match((await box.gangway('acp', box.url, '--detach')).stderr, /--detach/);
  assert.match((await box.gangway('acp', box.url, '--sync', '--cwd', 'x')).stderr, /takes no --cwd/);
  assert.doesNotMatch((await box.gangway.ok('acp', '--help')).stdout, /--detach|--image|--session/);
  const keyless = await open(t, { env: { ANTHROPIC_API_KEY: undefined } });
  await assert.rejects(keyless.open(), /ANTHROPIC_API_KEY.*--own-login/s);
});

test('one editor', async (t) => {
  const editor = await open(t, '--approve', 'all');
  const id = await editor.open();

  await t.test('a bad request names its fault, and starts no CLI', async () => {
    await assert.rejects(editor.open({ cwd: 'here' }), { code: -32602, message: /absolute/ });
    await assert.rejects(editor.load('never'), { code: -32002, message: /no session never/ });
    await assert.rejects(editor.request('session/set_mode', { sessionId: id, modeId: 'yolo' }), /ask, edits and all/);
    await assert.rejects(editor.prompt(id, ' '), /empty/);
    await assert.rejects(editor.prompt(id, { type: 'audio', mimeType: 'audio/wav', data: '' }), /not 'audio'/);
    await assert.rejects(editor.prompt(id, { type: 'image', mimeType: 'image/png', data: 'AAAA' }), /not a PNG/);
    assert.deepEqual(box.running(/claude/), []);
  });

  await t.test('a cancel overtakes a prompt whose CLI is still starting, and the one behind it', async () => {
    const turns = [editor.prompt(id, waitsFor('never')), editor.prompt(id, 'run: touch unwanted')];
    await box.untilRunning(/claude/);
    await editor.cancel(id);
    assert.deepEqual((await Promise.all(turns)).map((turn) => turn.stopReason), ['cancelled', 'cancelled']);
  });

  await t.test("the agent gets the sandbox's paths, and the editor its own", async () => {
    const uri = 'file:///home/user/my%20project/src/a%20b.c';
    const { updates } = await editor.prompt(id, 'compare ', { type: 'resource_link', name: 'a', uri }, `, ${FOLDER}.old and`,
      { type: 'resource_link', name: 'notes', uri: 'file:///home/user/notes' },
      { type: 'resource', resource: { uri: `${uri}#L1:2`, text: `unsaved ${FOLDER}` } });
    const words = `compare ${box.dir}/src/a b.c, ${FOLDER}.old and file:///home/user/notes ${box.dir}/src/a b.c#L1:2`;
    const context = `\n\n<context ref="${box.dir}/src/a b.c#L1:2">\nunsaved ${FOLDER}\n</context>`;
    const sent = JSON.stringify(box.model.requests().findLast((request) => request.body?.tools?.length).body.messages);
    assert.ok(sent.includes(JSON.stringify(words + context).slice(1, -1)), sent.slice(-2000));
    assert.ok(said(updates).startsWith(`You said: compare ${FOLDER}/src/a b.c, ${FOLDER}.old and`), said(updates));
    assert.ok(!fs.existsSync(join(box.dir, 'unwanted')));
  });

  await t.test('a file outside the folder is no place for the editor to open', async () => {
    const input = JSON.stringify({ file_path: join(box.home, 'notes'), content: 'a ``` fence' });
    const [call] = callsIn((await editor.prompt(id, `tool: Write ${input}`)).updates);
    assert.deepEqual([call.locations, call.content[0].content.text], [[], '````\na ``` fence\n````']);
  });

  await t.test('a failed turn is an error, and the session goes on', async () => {
    await assert.rejects(editor.prompt(id, 'http 400'), { code: -32603, message: /400/ });
    assert.equal((await editor.prompt(id, 'hello')).stopReason, 'end_turn');
  });

  await t.test('sessions do not wait for each other, and the prompts of one do', async () => {
    const [first, second] = [editor.prompt(id, waitsFor('one')), editor.prompt(id, 'next')];
    const other = await editor.open();
    await editor.prompt(other, 'run: touch one');
    await Promise.all([first, second]);
    assert.match(said(editor.updates(id)), /one came\s*You said: next$/);

    const closed = editor.prompt(other, waitsFor('never'));
    await editor.until(other, isCalling);
    await editor.request('session/close', { sessionId: other });
    assert.equal((await closed).stopReason, 'cancelled');
    await assert.rejects(editor.prompt(other, 'hello'), { code: -32002 });
    assert.equal(box.running(/^\S*claude --print/).length, 1);
  });

  await t.test('when another client takes the session, the next prompt takes it back', async () => {
    const turn = assert.rejects(editor.prompt(id, waitsFor('two')), /taken over the session/);
    await editor.until(id, isCalling);
    const attached = box.gangway.ok('attach', box.url, id);
    await turn;
    touch('two');
    await attached;
    assert.equal(said((await editor.prompt(id, 'back')).updates), 'You said: back');
  });
});

test('a thread that was never prompted can be loaded', async (t) => {
  const first = await open(t);
  const id = await first.open();
  await first.quit();
  const editor = await open(t);
  assert.match(said((await editor.load(id)).updates), /^> Gangway: this sandbox holds no conversation/);
  assert.match(said((await editor.prompt(id, 'hello')).updates), /You said: hello/);
});

test('the late answer to a withdrawn question is none to the same one asked again', async (t) => {
  const first = await open(t);
  const id = await first.open();
  first.permit = () => new Promise(() => { first.program.kill(); });
  first.prompt(id, 'run: touch late').catch(() => {});
  await first.program.done;

  const editor = await open(t);
  const answers = [];
  editor.permit = () => new Promise((answer) => { answers.push(answer); });
  for (const count of [1, 2]) {
    await editor.load(id);
    await waitFor(() => answers.length === count);
  }
  answers[0](choose('deny')());
  await editor.request('session/list', {});
  answers[1](choose('allow')());
  await editor.until(id, (updates) => /The tool said/.test(said(updates)));
  assert.ok(fs.existsSync(join(box.dir, 'late')));
});

test('a cap is a reason to stop, and no error', async (t) => {
  const editor = await open(t, '--approve', 'all', '--max-steps', '2');
  const { stopReason, updates, _meta } = await editor.prompt(await editor.open(), 'endless');
  assert.deepEqual([stopReason, _meta.gangway.outcome], ['max_turn_requests', 'max_steps']);
  assert.equal(said(updates), '> Gangway: the turn reached its limit on steps');
});

test('a question outlasts its editor, and is withdrawn if it is answered elsewhere', async (t) => {
  const first = await open(t);
  const id = await first.open();
  first.permit = () => new Promise(() => { first.program.kill(); });
  first.prompt(id, 'several: run: touch x ;; run: touch y').catch(() => {});
  assert.equal((await first.program.done).code, 143);

  const editor = await open(t);
  const asked = [];
  editor.permit = ({ toolCall }, signal) => (asked.push(toolCall.title) > 1 ? choose('allow')() : new Promise((answer) => {
    signal.onabort = () => answer({ outcome: { outcome: 'cancelled' } });
  }));
  assert.deepEqual((await editor.load(id, 'session/resume')).updates, []);
  const question = await waitFor(() => editor.received.find(({ method }) => method === 'session/request_permission'));
  await box.gangway.ok('approve', box.url, question.id.split('#')[0], 'deny');
  await editor.until(id, (updates) => /The tools said/.test(said(updates)));
  assert.deepEqual(asked, ['touch x', 'touch y']);
  assert.deepEqual(['x', 'y'].map((name) => fs.existsSync(join(box.dir, name))), [false, true]);
  assert.deepEqual(editor.received.filter(({ method }) => method === '$/cancel_request').map(({ params }) => params.requestId), [question.id]);
});

test('a mode holds in mid-turn, and a link that was given up is tried again', async (t) => {
  const relay = await Relay.start(box.port);
  defer(t, () => relay.kill());
  const editor = await openEditor(t, box.gangway.start('acp', relay.url, box.flags, '--give-up', '2s'), FOLDER);
  const id = await editor.open();
  let asked = 0;
  editor.permit = async () => {
    asked++;
    await editor.request('session/set_mode', { sessionId: id, modeId: 'all' });
    return choose('allow')();
  };
  await editor.prompt(id, 'fizzbuzz');
  assert.equal(asked, 1);

  const turn = assert.rejects(editor.prompt(id, waitsFor('three')), /the turn goes on in the sandbox/);
  await editor.until(id, isCalling);
  await relay.kill();
  await turn;
  touch('three');
  await relay.listen();
  assert.match(said((await editor.prompt(id, 'and now')).updates), /three came\s*You said: and now$/);
});
