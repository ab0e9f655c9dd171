// The vendors' SDKs: one program each, run on the CLI itself and through a wrapper whose link is cut.
import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { createSdkMcpServer, query, tool } from '@anthropic-ai/claude-agent-sdk';
import { Codex } from '@openai/codex-sdk';
import { z } from 'zod';
import { ofType, parseLines } from '../../fixtures/agents.mjs';
import { FAKE_KEY, paths, run, scratch, sha256, startModel, waitFor } from '../../fixtures/harness.mjs';
import { IMAGES, imageFile, imagesSeen } from '../../fixtures/images.mjs';
import { seededOffsets } from '../../fixtures/relay.mjs';
import { localEnvironment, pinned, startWrapBox } from '../../fixtures/wrappers.mjs';

const SCHEMA = { type: 'object', properties: { answer: { type: 'number' } }, required: ['answer'], additionalProperties: false };

/** What differs between any two runs: ids, times, and where the CLI has its files. */
const VOLATILE = /^(.*_ms|.*Ms|timestamp|.*_at|pid|memory_paths|messaging_socket_path|output_file|startup_timing)$/;
function comparable(messages, folder) {
  const text = JSON.stringify(messages, (key, value) => (VOLATILE.test(key) ? undefined : value));
  return JSON.parse(text.replaceAll(folder, 'FOLDER')
    .replace(/[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}/g, 'UUID')
    .replace(/\/[\w/.-]*\/a picture/g, 'PICTURE')
    .replace(/\b(msg|toolu|req)_\w+/g, '$1')
    .replace(/Wall time [\d.]+|chunk_id\W+\w+|wall_time_seconds\W+[\d.e-]+/g, 'TIME'));
}

function cutOften({ relay }, down, up) {
  relay.cutAt('down', seededOffsets(1, 8, relay.bytes.down + down, relay.bytes.down + 2000));
  relay.cutAt('up', seededOffsets(2, 4, relay.bytes.up + up, relay.bytes.up + 4000));
}

const sessions = async (box) => parseLines((await box.gangway.ok('sessions', 'box', '--json')).stdout).flat();
async function replayed(t, box, session) {
  const file = join(scratch(t), 'run.gwr');
  await box.gangway.ok('save', 'box', session, file);
  return parseLines((await box.gangway.ok('replay', file, '--json')).stdout);
}

// ---- Claude ----

/** Prompts that are sent one at a time. */
function promptQueue() {
  let give;
  const next = () => new Promise((resolve) => (give = resolve));
  let coming = next();
  async function* prompts() {
    for (let content; (content = await coming);) {
      coming = next();
      yield { type: 'user', message: { role: 'user', content }, parent_tool_use_id: null };
    }
  }
  return { prompts: prompts(), send: (content) => give(content) };
}

async function claudeProgram(common, whileAsked = async () => {}) {
  const seen = [];
  const calls = [];
  const add = tool('add', 'Adds', { a: z.number(), b: z.number() }, async ({ a, b }) => {
    calls.push(['tool', a, b]);
    return { content: [{ type: 'text', text: String(a + b) }] };
  });
  const hook = async ({ tool_name: name }) => {
    calls.push(['hook', name]);
    return {};
  };
  const canUseTool = async (name, input) => {
    calls.push(['ask', name]);
    if (!input.command?.includes('forbidden')) return { behavior: 'allow', updatedInput: input };
    await whileAsked();
    return { behavior: 'deny', message: 'Not that one.' };
  };
  const { prompts, send } = promptQueue();
  const conversation = query({
    prompt: prompts,
    options: {
      ...common,
      canUseTool,
      permissionMode: 'default',
      includePartialMessages: true,
      hooks: { PreToolUse: [{ hooks: [hook] }] },
      mcpServers: { host: createSdkMcpServer({ name: 'host', tools: [add] }) },
    },
  });
  const turn = async (content, onMessage = () => {}) => {
    send(content);
    do {
      seen.push((await conversation.next()).value);
      await onMessage(seen.at(-1));
    } while (seen.at(-1).type !== 'result');
  };
  await turn('fizzbuzz');
  await turn('run: touch forbidden');
  await turn('hosttool');
  const source = { type: 'base64', media_type: 'image/png', data: IMAGES.png.toString('base64') };
  await turn([{ type: 'image', source }, { type: 'text', text: 'a picture' }]);
  await turn('stall', ({ event }) => event?.type === 'content_block_delta' && conversation.interrupt());
  await turn('still here');
  send(null);
  for await (const message of conversation) seen.push(message);

  const resume = seen.at(-1).session_id;
  const once = async (prompt, options) => {
    for await (const message of query({ prompt, options: { ...common, resume, ...options } })) seen.push(message);
  };
  await once('recall');
  await once('structured', { outputFormat: { type: 'json_schema', schema: SCHEMA } });
  return { seen, calls };
}

test('the Claude Agent SDK gets the same messages through a wrapper as from the CLI', async (t) => {
  const [box, model] = await Promise.all([startWrapBox(t), startModel(t)]);
  const settings = join(scratch(t), 'settings.json');
  fs.writeFileSync(settings, JSON.stringify({ model: 'claude-from-a-file' }));
  const [here, there] = [scratch(t), scratch(t)];
  const wrapper = await box.wrap('claude', pinned('claude'));
  cutOften(box, 60_000, 14_000);
  let why;
  const [direct, wrapped] = await Promise.all([
    claudeProgram({ pathToClaudeCodeExecutable: paths.claude, cwd: here, settings, env: localEnvironment(t, model) }),
    claudeProgram({ pathToClaudeCodeExecutable: wrapper, cwd: there, settings, env: box.env }, async () => {
      why = JSON.parse((await box.gangway.ok('why', box.url, '--json')).stdout);
    }),
  ]);
  assert.deepEqual(comparable(wrapped, box.dir), comparable(direct, here));
  assert.equal(box.relay.cuts, 12);

  const results = ofType(wrapped.seen, 'result');
  assert.match(results[0].result, /FizzBuzz/);
  assert.equal(results[1].permission_denials.length, 1);
  assert.match(results[2].result, /5/);
  assert.equal(results[4].terminal_reason, 'aborted_streaming');
  assert.match(results[6].result, /fizzbuzz[^]*still here/);
  assert.deepEqual(results[7].structured_output, { answer: 42 });
  assert.deepEqual(wrapped.calls.slice(-3), [['hook', 'mcp__host__add'], ['ask', 'mcp__host__add'], ['tool', 2, 3]]);
  assert.deepEqual(imagesSeen(box.model), [IMAGES.png]);
  assert.equal(box.model.requests().findLast(({ body }) => body?.stream).body.model, 'claude-from-a-file');
  assert.deepEqual([fs.readdirSync(box.dir), fs.readdirSync(there)], [['fizzbuzz.js'], []]);

  assert.equal(why.cause, 'approval');
  const events = await replayed(t, box, why.session);
  assert.deepEqual(ofType(events, 'turn_end').map(({ outcome }) => outcome),
    ['completed', 'completed', 'completed', 'completed', 'interrupted', 'completed']);
  assert.deepEqual(ofType(events, 'files')[0].files.added, ['fizzbuzz.js']);
  assert.deepEqual([...ofType(events, 'raw'), ...ofType(events, 'warning')], []);
});

// ---- Codex ----

async function codexProgram(t, options, workingDirectory) {
  const seen = [];
  const codex = new Codex({ ...options, apiKey: FAKE_KEY, config: { allow_login_shell: false } });
  const settings = { workingDirectory, skipGitRepoCheck: true, sandboxMode: 'danger-full-access' };
  const turn = async (thread, input, turnOptions, onEvent = () => {}) => {
    for await (const event of (await thread.runStreamed(input, turnOptions)).events) {
      seen.push(event);
      onEvent(event);
    }
  };
  const thread = codex.startThread(settings);
  await turn(thread, [{ type: 'text', text: 'fizzbuzz' }, { type: 'local_image', path: imageFile(t, IMAGES.png) }]);
  await turn(thread, 'structured', { outputSchema: SCHEMA });
  const stop = new AbortController();
  await assert.rejects(turn(thread, 'slow 987', { signal: stop.signal }, ({ type }) => type === 'item.started' && stop.abort()),
    { name: 'AbortError' });
  await options.untilStopped();
  await turn(codex.resumeThread(thread.id, settings), 'recall');
  await assert.rejects(turn(thread, 'http 400'), /exited with code 1/);
  return seen;
}

test('the Codex SDK gets the same events through a wrapper, with its key on the host', async (t) => {
  const [box, model] = await Promise.all([startWrapBox(t), startModel(t)]);
  const [here, there] = [scratch(t), scratch(t)];
  const wrapper = await box.wrap('codex', pinned('codex'), '--key-on-host');
  const untilStopped = () => waitFor(() => box.running(/sleep 987|codex/).length === 0);
  const env = { ...box.env, OPENAI_API_KEY: 'wrong', OPENAI_BASE_URL: 'http://127.0.0.1:1/v1' };
  cutOften(box, 200_000, 25_000);
  const [direct, wrapped] = await Promise.all([
    codexProgram(t, { codexPathOverride: paths.codex, env: localEnvironment(t, model), untilStopped: async () => {} }, here),
    codexProgram(t, { codexPathOverride: wrapper, env, baseUrl: `${box.model.url}/v1`, untilStopped }, there),
  ]);
  assert.deepEqual(comparable(wrapped, box.dir), comparable(direct, here));
  assert.equal(box.relay.cuts, 12);

  const answers = wrapped.filter(({ item }) => item?.type === 'agent_message').map(({ item }) => item.text);
  assert.match(answers[0], /FizzBuzz/);
  assert.deepEqual(JSON.parse(answers[1]), { answer: 42 });
  assert.match(answers[2], /fizzbuzz[^]*structured/);
  assert.deepEqual(imagesSeen(box.model), [IMAGES.png]);
  assert.ok(box.model.requests().some(({ body }) => body?.text?.format?.schema?.required?.[0] === 'answer'));
  assert.deepEqual([fs.readdirSync(box.dir), fs.readdirSync(there)], [['fizzbuzz.js'], []]);
  assert.ok(box.model.requests().every((request) => JSON.stringify(request).includes(sha256(FAKE_KEY))));
  assert.equal((await run('grep', ['-rlF', FAKE_KEY, box.state, box.home])).stdout, '');

  const [first, second] = await sessions(box);
  const events = await replayed(t, box, first.name);
  assert.equal(ofType(events, 'turn_start')[0].text, 'fizzbuzz');
  assert.deepEqual(ofType(events, 'tool_result').map(({ name }) => name), ['apply_patch', 'shell']);
  assert.deepEqual(ofType(events, 'files')[0].files.added, ['fizzbuzz.js']);
  assert.deepEqual(ofType(events, 'turn_end').map(({ outcome, text }) => [outcome, text]), [['completed', answers[0]]]);
  assert.deepEqual(ofType(events, 'raw'), []);
  const totals = ofType(wrapped, 'turn.completed').map(({ usage }) => usage.input_tokens);
  const ends = ofType([...events, ...await replayed(t, box, second.name)], 'turn_end');
  assert.deepEqual(ends.map(({ usage }) => usage.input_tokens), [totals[0], totals[1] - totals[0]]);
  assert.equal(JSON.parse((await box.gangway.ok('why', 'box', '--json')).stdout).cause, 'turn_failed');
});

// ---- Syncing ----

test('with --sync, each turn sees the edits before it, and its own are back before its result', async (t) => {
  const box = await startWrapBox(t);
  const cwd = scratch(t);
  const read = (name) => fs.readFileSync(join(cwd, name), 'utf8');
  const [claude, codex] = await Promise.all(['claude', 'codex'].map((agent) => box.wrap(agent, pinned(agent), '--sync')));
  const { prompts, send } = promptQueue();
  const options = { pathToClaudeCodeExecutable: claude, cwd, env: box.env, allowedTools: ['Bash'], permissionMode: 'default' };
  const conversation = query({ prompt: prompts, options });
  await conversation.initializationResult();
  for (const text of ['one', 'two']) {
    fs.writeFileSync(join(cwd, 'in'), text);
    send('run: cp in out');
    while ((await conversation.next()).value.type !== 'result');
    assert.equal(read('out'), text);
  }
  send(null);
  while (!(await conversation.next()).done);

  fs.writeFileSync(join(cwd, 'in'), 'three');
  const thread = new Codex({ codexPathOverride: codex, env: box.env })
    .startThread({ workingDirectory: cwd, skipGitRepoCheck: true, sandboxMode: 'danger-full-access' });
  const atEnd = [];
  for await (const { type } of (await thread.runStreamed('run: cp in out')).events) {
    if (type === 'turn.completed') atEnd.push(read('out'));
  }
  assert.deepEqual(atEnd, ['three']);
});

test("the guide's recipes", async (t) => {
  const box = await startWrapBox(t);
  const cwd = scratch(t);
  for (const agent of ['claude', 'codex']) {
    await box.gangway.ok('wrap', agent, 'box', '--out', `${agent}-in-box`, '--sync', pinned(agent), { cwd });
  }
  await run('git', ['init', '-q'], { cwd, env: box.env });
  const { stdout, stderr } = await run(process.execPath, [join(paths.root, 'tests/fixtures/sdk-recipes.mjs')], { cwd, env: box.env });
  assert.equal(stdout.match(/^14\b|\\n14\b/gm)?.length, 2, stdout + stderr);
  assert.ok(fs.existsSync(join(cwd, 'fizzbuzz.js')));
});
