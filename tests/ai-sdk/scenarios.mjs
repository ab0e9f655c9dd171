// What a user of HarnessAgent does, with the real framework and CLIs and the scripted model.
import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { FAKE_KEY, commandLine, defer, descendants, fileScope, paths, run, waitFor } from '../fixtures/harness.mjs';
import { IMAGES, imagesSeen } from '../fixtures/images.mjs';
import { openProject } from './project.mjs';

const SKILL = {
  name: 'juggling',
  description: 'Keep three things: in the air',
  content: 'Throw.',
  files: [{ path: 'notes/balls.md', content: 'BALL_MARK' }],
};

const ofType = (parts, type) => parts.filter((part) => part.type === type);
const textOf = (parts) => ofType(parts, 'text-delta').map((part) => part.text).join('');
const isFileChange = (part) => part.toolName === 'fileChange';
const contentOf = (result) => result.steps.flatMap((step) => step.content).filter((part) => !isFileChange(part));
const changesIn = (parts) => ofType(parts, 'tool-result').filter(isFileChange).map(({ output }) => `${output.event} ${output.path}`);
const stateFolder = (project) => join(process.env.TMPDIR, project.leftovers()[0], 'state');
const savedLink = (project) => JSON.parse(fs.readFileSync(join(stateFolder(project), 'sandboxes/sandbox/sandbox.json')));

/** The message with which a UI answers the approval that ended `result`. */
function verdict(result, approved) {
  const [{ approvalId, toolCall }] = ofType(contentOf(result), 'tool-approval-request');
  const { toolCallId, toolName, input, providerExecuted } = toolCall;
  return [
    {
      role: 'assistant',
      content: [
        { type: 'tool-call', toolCallId, toolName, input, providerExecuted },
        { type: 'tool-approval-request', approvalId, toolCallId },
      ],
    },
    { role: 'tool', content: [{ type: 'tool-approval-response', approvalId, approved, reason: 'WHY_MARK' }] },
  ];
}

/** One user's agent and session, which can be handed over as if to another process. */
export async function converse(t, project, kind, options = {}, settings = {}) {
  const sandbox = project.provider(t);
  const newAgent = () => {
    const harness = project.createGangway({ ...project.settingsFor(kind), ...settings });
    return new project.HarnessAgent({ harness, sandbox, ...options });
  };
  const user = { agent: newAgent(), sandbox };
  user.session = await user.agent.createSession();
  defer(t, () => user.session.destroy());
  const { sessionId } = user.session;
  const box = sandbox.sandboxes.get(sessionId);
  const call = (method) => (input) => user.agent[method]({ session: user.session, ...input });
  return Object.assign(user, {
    file: (name) => join(box.defaultWorkingDirectory, fs.readdirSync(box.defaultWorkingDirectory)[0], name),
    running: (pattern) => box.processes().filter((pid) => pattern.test(commandLine(pid) ?? '')),
    home: join(box.defaultWorkingDirectory, '../home'),
    ask: (prompt) => call('generate')({ prompt }),
    answer: (result, approved) => call('generate')({ messages: verdict(result, approved) }),
    stream: call('stream'),
    goOn: call('continueGenerate'),
    goOnStreaming: call('continueStream'),
    async handOver(how) {
      const state = JSON.parse(JSON.stringify(await user.session[how]()));
      user.agent = newAgent();
      user.session = await user.agent.createSession({ sessionId, [how === 'suspendTurn' ? 'continueFrom' : 'resumeFrom']: state });
      return state;
    },
  });
}

function adder({ z }, execute) {
  return { add: { description: 'Adds', inputSchema: z.object({ a: z.number(), b: z.number() }), execute } };
}

async function turns(t, project, kind) {
  const sums = [];
  const add = async ({ a, b }) => sums[sums.push({ sum: a + b }) - 1];
  const extras = { tools: adder(project, add), skills: kind === 'acp' ? [] : [SKILL] };
  const toy = { command: process.execPath, args: [join(paths.root, 'tests/fixtures/mcp-server.mjs')], env: { WORD: 'HOST_MARK' } };
  const user = await converse(t, project, kind, { instructions: 'RULE_MARK', ...extras }, { hostMcpServers: { toy } });
  const lastRequest = () => JSON.stringify(project.model.requests().at(-1));
  const keepers = () => user.running(/keeper/);

  await t.test('generate gives steps, calls, results and usage', async () => {
    const result = await user.ask('Write fizzbuzz.js and run it with node.');
    assert.match(result.text, /14(\n|\\n)FizzBuzz/);
    assert.ok(fs.existsSync(user.file('fizzbuzz.js')));
    const calls = ofType(contentOf(result), 'tool-call');
    assert.deepEqual(calls.map((call) => [call.providerExecuted, call.invalid]), [[true, undefined], [true, undefined]]);
    assert.equal(calls[1].toolName, 'bash');
    assert.match(calls[1].input.command, /node fizzbuzz\.js/);
    assert.match(ofType(contentOf(result), 'tool-result')[1].output, /FizzBuzz/);
    assert.deepEqual([result.steps.length, result.finishReason], [3, 'stop']);
    assert.deepEqual([result.totalUsage.inputTokens, result.totalUsage.outputTokens], [300, 60]);
    assert.ok(lastRequest().includes('RULE_MARK'));
  });

  await t.test('no secret is in an argument', () => {
    const lines = [...user.sandbox.commands, ...descendants(process.pid).map(commandLine), ...user.running(/./).map(commandLine)];
    assert.ok(lines.some((line) => line?.includes(' agent sandbox --json')));
    for (const secret of [FAKE_KEY, 'gate-secret', savedLink(project).token]) {
      assert.ok(secret && !lines.some((line) => line?.includes(secret)));
    }
  });

  await t.test('stream gives text in pieces', async () => {
    const parts = await Array.fromAsync((await user.stream({ prompt: 'essay 20000' })).fullStream);
    assert.equal(textOf(parts), ''.padEnd(20_000, 'words '));
    assert.ok(ofType(parts, 'text-delta').length > 1);
    assert.deepEqual([ofType(parts, 'text-start').length, ofType(parts, 'text-end').length, parts.at(-1).type], [1, 1, 'finish']);
  });

  await t.test("a turn's changes to files come at its end, however they were made", async () => {
    const changes = async (prompt) => changesIn((await user.ask(prompt)).steps.at(-1).content);
    assert.deepEqual(await changes('run: echo >old; echo >gone'), ['create gone', 'create old']);
    assert.deepEqual(await changes('run: echo more >>old; mv gone new'), ['create new', 'modify old', 'delete gone']);
    assert.deepEqual(await changes('run: cat old'), []);
  });

  await t.test("a call's input is streamed where the agent and the framework can", async () => {
    const prompt = kind === 'acp' ? 'run: echo one' : 'several: run: echo one ;; hosttool';
    const parts = await Array.fromAsync((await user.stream({ prompt })).fullStream);
    sums.length = 0;
    const calls = ofType(parts, 'tool-call');
    assert.equal(calls.length, kind === 'acp' ? 1 : 2);
    for (const call of calls) {
      const own = parts.slice(0, parts.indexOf(call)).filter(({ id }) => id === call.toolCallId);
      if (kind !== 'claude' || project.release === '1.0.41') {
        assert.deepEqual(own, []);
        continue;
      }
      const [start, ...rest] = own.slice(own.findLastIndex(({ type }) => type === 'tool-input-start'));
      assert.deepEqual([start.toolName, start.providerExecuted], [call.toolName, call.toolName === 'bash']);
      assert.equal(rest.pop().type, 'tool-input-end');
      assert.deepEqual(JSON.parse(rest.map(({ delta }) => delta).join('')), call.input);
    }
  });

  await t.test('a host tool runs once, and keeps its value', async () => {
    const result = await user.ask('hosttool');
    assert.match(result.text, /"sum":5/);
    assert.deepEqual(ofType(contentOf(result), 'tool-result').map(({ output }) => output), [{ sum: 5 }]);
    assert.equal(sums.length, 1);
  });

  if (kind !== 'acp') {
    await t.test('a skill is offered, with its files', () => {
      // Codex lists skills to this model without their descriptions.
      assert.ok(lastRequest().includes(kind === 'codex' ? 'juggling/SKILL.md' : SKILL.description));
      const [file] = fs.readdirSync(user.home, { recursive: true }).filter((name) => name.endsWith('juggling/notes/balls.md'));
      assert.equal(fs.readFileSync(join(user.home, file), 'utf8'), 'BALL_MARK');
    });
  }

  await t.test('an MCP server on the host is called', async () => {
    assert.match((await user.ask('tool: mcp__toy__word {}')).text, /HOST_MARK/);
  });

  await t.test('images reach the model, and a URL is not fetched', async () => {
    const show = (...parts) => user.ask([{ role: 'user', content: [{ type: 'text', text: 'Look.' }, ...parts] }]);
    const seen = await show({ type: 'image', image: IMAGES.png }, { type: 'file', mediaType: 'image/jpeg', data: IMAGES.jpeg.toString('base64') });
    assert.equal(seen.text, 'You said: Look.');
    assert.deepEqual(imagesSeen(project.model), [IMAGES.png, IMAGES.jpeg]);
    await assert.rejects(show({ type: 'image', image: new URL(`${project.model.url}/cat.png`) }), /Download it first/);
  });

  await t.test('an abort stops the command, and the next turn is clean', async () => {
    const abort = new AbortController();
    const parts = Array.fromAsync((await user.stream({ prompt: 'slow 600', abortSignal: abort.signal })).fullStream);
    await waitFor(() => user.running(/^sleep 600/).length > 0);
    abort.abort();
    assert.equal((await parts).at(-1).type, 'abort');
    await waitFor(() => user.running(/^sleep 600/).length === 0);
    assert.equal((await user.ask('hello')).text, 'You said: hello');
  });

  await t.test('detach and resume keep the process', async () => {
    const before = keepers();
    const { token } = savedLink(project);
    const state = await user.handOver('detach');
    assert.ok(!JSON.stringify(state).includes(token));
    const env = { GANGWAY_HOME: stateFolder(project) };
    const tokens = await run(paths.gangway, ['token', 'ls', 'sandbox', '--json'], { env });
    assert.deepEqual(JSON.parse(tokens.stdout).map((token) => token.own), [true]);
    assert.match((await user.ask('recall')).text, /fizzbuzz[^]*hello/);
    assert.deepEqual([keepers(), before.length, user.session.isResume], [before, 1, true]);
  });

  await t.test('a suspended turn goes on elsewhere, with nothing lost or repeated', async () => {
    const first = await user.stream({ prompt: 'run: echo x >>tally; until test -e go; do sleep 0.05; done; echo late' });
    const early = [];
    const reading = (async () => {
      for await (const part of first.fullStream) early.push(part);
    })();
    await waitFor(() => ofType(early, 'tool-call').length > 0 && fs.existsSync(user.file('tally')));
    await user.handOver('suspendTurn');
    await reading;
    fs.writeFileSync(user.file('go'), '');
    const parts = [...early, ...(await Array.fromAsync((await user.goOnStreaming()).fullStream))];
    const others = parts.filter((part) => !isFileChange(part));
    assert.deepEqual(['tool-call', 'tool-result', 'error'].map((type) => ofType(others, type).length), [1, 1, 0]);
    assert.deepEqual(changesIn(parts), ['create go', 'create tally']);
    assert.match(textOf(parts), /late/);
    assert.equal(fs.readFileSync(user.file('tally'), 'utf8'), 'x\n');
  });

  await t.test('stop and resume keep the history', async () => {
    const before = keepers();
    await user.handOver('stop');
    assert.match((await user.ask('recall')).text, /fizzbuzz[^]*hello/);
    assert.notDeepEqual(keepers(), before);
  });

  await t.test('destroy leaves nothing on the host', async () => {
    await user.session.destroy();
    assert.deepEqual(project.leftovers(), []);
  });
}

async function approvals(t, project, kind) {
  let runs = 0;
  const tools = adder(project, async () => `run ${++runs}`);
  const user = await converse(t, project, kind, { permissionMode: 'allow-edits', tools, toolApproval: { add: 'user-approval' } });

  await t.test('an edit needs none, and a command waits for one', async () => {
    const paused = await user.ask('fizzbuzz');
    assert.deepEqual(ofType(contentOf(paused), 'tool-approval-request').map(({ toolCall }) => toolCall.toolName), ['bash']);
    assert.match((await user.answer(paused, true)).text, /FizzBuzz/);
  });

  await t.test('a denied command does not run', async () => {
    const result = await user.answer(await user.ask(`run: node -e "fs.writeFileSync('denied', '')"`), false);
    assert.equal(result.finishReason, 'stop');
    assert.equal(fs.existsSync(user.file('denied')), false);
    if (kind === 'claude') assert.match(result.text, /WHY_MARK/);
  });

  await t.test('one is answered after a detach', async () => {
    const paused = await user.ask('run: node -p 40+2');
    await user.handOver('detach');
    assert.match((await user.answer(paused, true)).text, /42/);
  });

  if (kind === 'acp') {
    return t.test("a host tool's is answered in place, and after a detach the turn ends at once", async () => {
      assert.match((await user.answer(await user.ask('hosttool'), true)).text, /run 1/);
      const paused = await user.ask('hosttool');
      await user.handOver('detach');
      await assert.rejects(user.answer(paused, true), /call of add cannot outlast a detach/);
      assert.equal(runs, 1);
      assert.match((await user.ask('recall')).text, /fizzbuzz/);
    });
  }
  await t.test("a host tool's is too, and the tool runs once", async () => {
    const paused = await user.ask('hosttool');
    await user.handOver('detach');
    assert.equal(runs, 0);
    assert.match((await user.answer(paused, true)).text, /run 1/);
    assert.equal(runs, 1);
  });
}

export async function scenarios(release) {
  const project = await openProject(fileScope(), release);
  for (const kind of ['claude', 'codex', 'acp']) {
    test(`${kind}: turns`, (t) => turns(t, project, kind));
    test(`${kind}: approvals`, (t) => approvals(t, project, kind));
  }

  test('stopWhen pauses at each step, and loses none', async (t) => {
    const user = await converse(t, project, 'claude', { stopWhen: ({ steps }) => steps.length >= 1 });
    const results = [await user.ask('fizzbuzz'), await user.goOn(), await user.goOn()];
    const names = results.map((result) => ofType(contentOf(result), 'tool-call').map((call) => call.toolName));
    assert.deepEqual(names, [['write'], ['bash'], []]);
    assert.match(results[2].text, /FizzBuzz/);
    assert.deepEqual(changesIn(results.flatMap((result) => result.content)), ['create fizzbuzz.js']);
  });

  test('a suspension in mid-text closes the block, and the turn can be aborted elsewhere', async (t) => {
    const user = await converse(t, project, 'claude');
    const early = [];
    let handing;
    for await (const part of (await user.stream({ prompt: 'stall' })).fullStream) {
      early.push(part);
      if (part.type === 'text-delta') handing ??= user.handOver('suspendTurn');
    }
    await handing;
    assert.deepEqual(['text-start', 'text-end', 'error'].map((type) => ofType(early, type).length), [1, 1, 0]);
    const late = await user.goOnStreaming({ abortSignal: AbortSignal.abort() });
    assert.equal((await Array.fromAsync(late.fullStream)).at(-1).type, 'abort');
    assert.equal((await user.ask('hello')).text, 'You said: hello');
  });

  test('a host tool that is running at a suspension is not run again', async (t) => {
    const [began, mayEnd] = [Promise.withResolvers(), Promise.withResolvers()];
    let runs = 0;
    const execute = () => (began.resolve(++runs), mayEnd.promise);
    const user = await converse(t, project, 'claude', { tools: adder(project, execute) });
    const first = user.ask('hosttool');
    await began.promise;
    const handing = user.handOver('suspendTurn');
    await waitFor(() => !descendants(process.pid).some((pid) => commandLine(pid)?.includes(' agent sandbox ')));
    mayEnd.resolve('LATE_MARK');
    await Promise.all([first, handing]);
    // Only the newer framework saves a result that comes late.
    assert.match((await user.goOn()).text, release === '1.0.41' ? /may or may not/ : /LATE_MARK/);
    assert.equal(runs, 1);
  });

  test('a turn whose sandbox was stopped fails, and the conversation goes on', async (t) => {
    const user = await converse(t, project, 'claude', { permissionMode: 'allow-reads' });
    await user.ask('hello');
    const paused = await user.ask('fizzbuzz');
    await user.handOver('stop');
    await assert.rejects(user.answer(paused, true), /crashed/);
    assert.match((await user.ask('recall')).text, /hello/);
  });

  test('inactive tools, variables, compaction and a failed turn', async (t) => {
    const odd = 'a "b" $c \\d\ne';
    const user = await converse(t, project, 'claude', { inactiveTools: ['write'] }, { env: { ODD: odd }, keyOnHost: true, fileChanges: false });
    const { steps } = await user.ask('run: printenv ODD >odd; printenv ANTHROPIC_API_KEY >key');
    assert.deepEqual(changesIn(steps.at(-1).content), []);
    assert.equal(fs.readFileSync(user.file('odd'), 'utf8'), `${odd}\n`);
    assert.notEqual(fs.readFileSync(user.file('key'), 'utf8').trim(), FAKE_KEY);
    const request = JSON.stringify(project.model.requests().at(-1));
    assert.deepEqual(['Bash', 'Write'].map((name) => request.includes(`"name":"${name}"`)), [true, false]);
    await user.session.compact();
    assert.deepEqual(ofType(contentOf(await user.ask('hello')), 'tool-call').map((call) => call.toolName), ['compaction']);
    await assert.rejects(user.ask('http 400'), /The turn ended as failed/);
  });

  test('a missing command, and a skill that leaves its folder, are refused', async (t) => {
    await assert.rejects(converse(t, project, 'claude', {}, { command: '/no/gangway' }), /cannot be run.*make install/s);
    const skills = [{ ...SKILL, files: [{ path: '../x', content: '' }] }];
    await assert.rejects((await converse(t, project, 'claude', { skills })).ask('hello'), /relative path/);
  });

  test('what an agent cannot do is refused', async (t) => {
    await assert.rejects(converse(t, project, 'codex', { inactiveTools: ['bash'] }), /Only Claude Code/);
    await assert.rejects((await converse(t, project, 'acp', { skills: [SKILL] })).ask('hello'), /skill/);
  });
  return project;
}
