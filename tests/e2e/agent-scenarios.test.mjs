// One set of scenarios for the three real programs, through the bridge, against the scripted model.
import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { ofType, parseLines, startAgentBox } from '../fixtures/agents.mjs';
import { defer, envFlags, paths, run, scratch, sha256, waitFor } from '../fixtures/harness.mjs';
import { Relay, seededOffsets } from '../fixtures/relay.mjs';

const ADD = JSON.stringify({ name: 'add', description: 'Add two numbers', input_schema: { type: 'object' } });
const SCHEMA = JSON.stringify({ type: 'object', properties: { answer: { type: 'number' } }, required: ['answer'] });
const SLEEP = /^sleep 600$/;

const textOf = (events) => ofType(events, 'text').map((event) => event.text).join('');
const lastRequest = (box) => JSON.stringify(box.model.requests().findLast(({ body }) => body?.stream).body);

async function oneLiveProcess(t, kind) {
  const box = await startAgentBox(t, kind);
  const agent = box.drive('--approve', 'all');
  const answer = async (prompt) => (await agent.turn(prompt)).at(-1);

  await t.test('fizzbuzz gives calls, results, text, files and usage', async () => {
    const events = await agent.turn('Write fizzbuzz.js and run it with node.');
    const [calls, results, end] = [ofType(events, 'tool_call'), ofType(events, 'tool_result'), events.at(-1)];
    assert.deepEqual(calls.map((call) => call.kind), ['edit', 'command']);
    assert.deepEqual(results.map((result) => result.call_id), calls.map((call) => call.call_id));
    assert.match(calls[1].summary, /node fizzbuzz\.js/);
    assert.match(results[1].text, /13\n14\nFizzBuzz/);
    assert.deepEqual(ofType(events, 'approval_request'), []);
    assert.deepEqual(ofType(events, 'files').map((event) => event.files.added), [['fizzbuzz.js']]);
    assert.deepEqual([end.outcome, end.turn, end.text], ['completed', 1, textOf(events)]);
    assert.deepEqual([end.usage.input_tokens, end.usage.output_tokens], [300, 60]);
    assert.equal(end.usage.cost_usd?.toFixed(4), kind === 'codex' ? undefined : '0.0024');
    const offsets = events.map((event) => event.offset);
    assert.deepEqual(offsets, offsets.toSorted((a, b) => a - b));
  });

  await t.test('a second turn has the history, and usage of its own', async () => {
    const end = await answer('recall');
    assert.match(end.text, /Write fizzbuzz\.js/);
    assert.deepEqual([end.turn, end.job, end.usage.input_tokens], [2, `${kind}.1`, 100]);
    assert.equal(end.usage.cost_usd?.toFixed(4), kind === 'codex' ? undefined : '0.0008');
  });

  await t.test('reasoning is apart from the answer', async () => {
    const events = await agent.turn('think');
    assert.equal(ofType(events, 'reasoning').map((event) => event.text).join(''), 'Let me see.');
    assert.equal(events.at(-1).text, 'Thought it through.');
  });

  await t.test('a prompt in mid-turn steers it, and the turn ends once', async () => {
    agent.send({ type: 'prompt', text: 'run: until test -e go; do sleep 0.05; done' });
    const { turn } = await agent.next('tool_call');
    agent.send({ type: 'prompt', text: 'use tabs' });
    assert.equal((await agent.next('steer')).turn, turn);
    fs.writeFileSync(join(box.dir, 'go'), '');
    const end = await agent.next('turn_end');
    assert.deepEqual([end.turn, end.outcome], [turn, 'completed']);
    assert.ok(lastRequest(box).includes('use tabs'));
  });

  await t.test('an interrupt stops the tool, and the next turn is clean', async () => {
    agent.send({ type: 'prompt', text: 'slow 600' });
    await agent.next('tool_call');
    await box.untilRunning(SLEEP);
    agent.send({ type: 'interrupt' });
    const events = await agent.until('turn_end');
    assert.equal(events.at(-1).outcome, 'interrupted');
    assert.deepEqual(ofType(events, 'tool_result').map((result) => result.failed), [true]);
    await box.untilGone(SLEEP);
    const next = await agent.turn('hello');
    assert.deepEqual([textOf(next), next.at(-1).job], ['You said: hello', `${kind}.1`]);
    assert.deepEqual(ofType(next, 'tool_result'), []);
  });

  await t.test('so does one on the heels of its prompt', async () => {
    agent.send({ type: 'prompt', text: 'stall' });
    agent.send({ type: 'interrupt' });
    assert.equal((await agent.next('turn_end')).outcome, 'interrupted');
    const end = await answer('hello again');
    assert.deepEqual([end.text, end.job], ['You said: hello again', `${kind}.1`]);
  });

  await t.test('a retry is told, and a failure fails only its turn', async () => {
    const events = await agent.turn('flaky 429');
    assert.deepEqual(ofType(events, 'retry').map((retry) => retry.attempt), [1]);
    assert.equal(events.at(-1).outcome, 'completed');
    const failed = await answer('http 400');
    assert.deepEqual([failed.outcome, failed.failed], ['failed', true]);
    assert.match(failed.error, /scripted HTTP 400/);
    assert.equal((await answer('still there?')).outcome, 'completed');
  });

  await t.test('a refused key is not retried to the end', async () => {
    const events = await agent.turn('http 401');
    assert.deepEqual([events.at(-1).outcome, events.at(-1).status], ['unauthorized', 401]);
    assert.ok(ofType(events, 'retry').length < 5);
  });

  await t.test('compaction is a turn', async () => {
    await answer('something to forget');
    agent.send({ type: 'compact' });
    const events = await agent.until('turn_end');
    assert.deepEqual([ofType(events, 'compaction').length, events.at(-1).outcome], [1, 'completed']);
  });

  await t.test('a prompt of 200 KiB arrives whole', async () => {
    const filler = 'lorem '.repeat(35_000);
    assert.equal((await answer(`${filler}end`)).outcome, 'completed');
    assert.ok(lastRequest(box).includes(`${filler}end`));
  });

  await t.test('a crash fails the turn, and the next prompt resumes', async () => {
    await answer('remember the alamo');
    agent.send({ type: 'prompt', text: 'slow 600' });
    await box.untilRunning(SLEEP);
    await box.gangway.ok('kill', box.url, kind, '--signal', 'KILL');
    const crashed = await agent.next('turn_end');
    assert.equal(crashed.outcome, 'crashed');
    assert.match(crashed.error, /KILL/);
    await box.untilGone(SLEEP);
    const end = await answer('recall');
    assert.match(end.text, /remember the alamo/);
    assert.deepEqual([end.job, end.turn, end.usage.input_tokens], [`${kind}.2`, crashed.turn + 1, 100]);
  });

  await t.test('the journal tells the same story afterwards', async () => {
    assert.equal((await agent.close()).code, 0);
    const logged = parseLines((await box.gangway.ok('logs', box.url, kind, '--json')).stdout);
    const story = (events) => events.filter(({ type }) => type !== 'files' && type !== 'raw');
    assert.deepEqual(story(logged), story(agent.events));
    assert.deepEqual(ofType(logged, 'files')[0].files, ofType(agent.events, 'files')[0].files);
  });

  await t.test('a link that is cut at random loses and repeats nothing', async (t) => {
    const relay = await Relay.start(box.port);
    t.after(() => relay.kill());
    relay.cutAt('down', seededOffsets(1, 8, 24_000, 3000));
    relay.cutAt('up', seededOffsets(2, 3, 3000, 500));
    const cut = box.driveAt(relay.url);
    const events = [...(await cut.turn('run: echo x >> tally')), ...(await cut.turn('essay 20000'))];
    await cut.close();
    assert.ok(relay.connections > 5, `only ${relay.connections} connections`);
    assert.equal(fs.readFileSync(join(box.dir, 'tally'), 'utf8'), 'x\n');
    assert.deepEqual([ofType(events, 'turn_start').length, ofType(events, 'tool_call').length], [2, 1]);
    assert.equal(textOf(events.filter(({ turn }) => turn === events.at(-1).turn)), ''.padEnd(20_000, 'words '));
  });

  await t.test('a detached turn runs with no host, and is picked up', async () => {
    const detached = await box.agent('--detach', 'run: until test -e go2; do sleep 0.05; done; touch done; echo late');
    assert.deepEqual([detached.code, detached.stdout], [0, `${kind}\n`]);
    fs.writeFileSync(join(box.dir, 'go2'), '');
    await waitFor(() => fs.existsSync(join(box.dir, 'done')));
    for (const args of [['wait', box.url, kind], ['attach', box.url, kind], ['agent', box.url], ['wait', box.url, kind]]) {
      assert.match((await box.gangway.ok(args)).stdout, /^The tool said:[^]*late/, args[0]);
    }
  });

  await t.test('--timeout interrupts the turn', async () => {
    const { code, stdout, stderr } = await box.agent('--timeout', '500ms', 'slow 600');
    assert.deepEqual([code, stdout], [3, '']);
    assert.match(stderr, /time limit/);
    await box.untilGone(SLEEP);
  });

  await t.test('a conversation whose history is lost begins anew, with a warning', async () => {
    await box.gangway.ok('kill', box.url, kind);
    for (const name of fs.readdirSync(box.home)) if (name !== '.codex') fs.rmSync(join(box.home, name), { recursive: true });
    for (const name of fs.readdirSync(join(box.home, '.codex'))) {
      if (name !== 'config.toml') fs.rmSync(join(box.home, '.codex', name), { recursive: true });
    }
    const { stdout, stderr } = await box.agent('recall');
    assert.match(stderr, /could not resume the conversation/);
    assert.equal(stdout, 'Earlier prompts: []\n');
  });
}

async function approvals(t, kind) {
  const box = await startAgentBox(t, kind);
  const exists = (name) => fs.existsSync(join(box.dir, name));

  await t.test('one outlives its host, and is answered once', async () => {
    const agent = box.drive();
    agent.send({ type: 'prompt', text: 'run: node -e 0 && echo x >> tally' });
    const request = await agent.next('approval_request');
    assert.equal(request.kind, 'command');
    agent.program.kill('SIGKILL');
    await agent.program.done;

    const listed = JSON.parse((await box.gangway.ok('approve', box.url, '--json')).stdout);
    assert.deepEqual([listed, exists('tally')], [[request], false]);
    const answers = await Promise.all([1, 2].map(() => box.gangway('approve', box.url, request.id, 'allow')));
    assert.deepEqual(answers.map(({ code }) => code).sort(), [0, 125]);
    assert.match(answers.find(({ code }) => code).stderr, /already been answered/);
    await box.gangway.ok('wait', box.url, kind);
    assert.equal(fs.readFileSync(join(box.dir, 'tally'), 'utf8'), 'x\n');
  });

  await t.test('with nobody to ask it stays pending, and can be denied', async () => {
    const { code, stderr } = await box.agent('run: touch denied');
    assert.equal(code, 4);
    const [, id] = stderr.match(/gangway approve \S+ (\S+) allow\|deny/);
    const agent = box.drive('--since', 'now');
    assert.equal((await agent.next('approval_request')).id, id);
    agent.send({ type: 'approve', id, allow: false });
    const events = await agent.until('turn_end');
    assert.deepEqual(ofType(events, 'approval_outcome').map((event) => [event.id, event.outcome]), [[id, 'denied']]);
    assert.deepEqual([ofType(events, 'tool_result')[0].failed, exists('denied')], [true, false]);
    await agent.close();
  });

  await t.test('an interrupt from another process withdraws it', async () => {
    assert.equal((await box.agent('run: touch withdrawn')).code, 4);
    await box.gangway.ok('interrupt', box.url);
    assert.equal((await box.gangway.ok('approve', box.url, '--json')).stdout, '[]\n');
    assert.deepEqual([(await box.gangway('wait', box.url, kind)).code, exists('withdrawn')], [1, false]);
  });

  await t.test('`edits` lets an edit through, and asks about a command', async () => {
    const { code, stderr } = await box.agent('--approve', 'edits', 'fizzbuzz');
    assert.deepEqual([code, exists('fizzbuzz.js')], [4, true]);
    assert.match(stderr, /approval of .*node fizzbuzz\.js/);
  });
}

async function options(t, kind) {
  const box = await startAgentBox(t, kind);
  const skill = join(scratch(t), 'juggling');
  fs.mkdirSync(skill);
  fs.writeFileSync(join(skill, 'SKILL.md'), '---\nname: juggling\ndescription: Keep three things in the air\n---\nThrow.\n');
  const server = { command: process.execPath, args: [join(paths.root, 'tests/fixtures/mcp-server.mjs')], env: { WORD: 'MCP_MARK' } };
  const model = { claude: 'claude-sonnet-4-5', codex: 'gpt-5.5', acp: 'haiku' }[kind];
  const flags = ['--model', model, '--instructions', 'RULE_MARK', '--mcp-config', JSON.stringify({ mcpServers: { toy: server } })];
  const agent = box.drive('--approve', 'all', flags, kind === 'acp' ? [] : ['--skill', skill, '--tool', ADD]);

  await t.test('the model, instructions and skills reach the model', async () => {
    assert.equal((await agent.turn('hello')).at(-1).outcome, 'completed');
    const request = lastRequest(box);
    assert.ok(JSON.parse(request).model.includes(model));
    assert.ok(request.includes('RULE_MARK'));
    assert.equal(request.includes('juggling'), kind !== 'acp');
  });

  await t.test('an MCP server can be called', async () => {
    const events = await agent.turn('tool: mcp__toy__word {}');
    assert.deepEqual(ofType(events, 'tool_result').map((result) => result.text), ['MCP_MARK']);
  });

  if (kind === 'acp') return;

  await t.test('a host tool is answered on stdin', async () => {
    agent.send({ type: 'prompt', text: 'hosttool' });
    const request = await agent.next('tool_request');
    assert.deepEqual([request.name, request.input, request.claimed], ['add', { a: 2, b: 3 }, false]);
    agent.send({ type: 'tool_result', id: request.id, output: 'five' });
    assert.match((await agent.next('turn_end')).text, /five/);
  });

  await t.test('a call whose host died is not run again', async () => {
    agent.send({ type: 'prompt', text: 'hosttool' });
    await agent.next('tool_request');
    agent.program.kill('SIGKILL');
    await agent.program.done;
    const heir = box.drive('--tool', ADD, '--since', 'now');
    assert.equal((await heir.next('tool_request')).claimed, true);
    assert.equal((await heir.close()).code, 4);
    const { env } = box.gangway;
    await run(paths.example('agent-tool'), [box.url, 'go on', kind, paths[kind]], { env });
    assert.ok(lastRequest(box).includes('may or may not have taken effect'));
    assert.equal(fs.existsSync(join(box.dir, 'sums.log')), false);
  });

  await t.test('the answer fits a schema', async () => {
    const { stdout } = await box.agent('--output-schema', SCHEMA, '--json', 'structured');
    assert.deepEqual(ofType(parseLines(stdout), 'turn_end')[0].output, { answer: 42 });
  });

  const caps = { claude: [['--max-tokens', 110], ['--max-steps', 1], ['--max-cost', 0.001]], codex: [['--max-tokens', 110]] };
  for (const [flag, value] of caps[kind]) {
    await t.test(`${flag} ends the turn`, async () => {
      const { code, stdout } = await box.agent(flag, value, '--json', 'endless');
      const [end] = ofType(parseLines(stdout), 'turn_end');
      assert.deepEqual([code, end.outcome], [3, flag.slice(2).replace('-', '_')]);
    });
  }
}

async function example(t, kind) {
  const box = await startAgentBox(t, kind);
  const ask = (prompt) => run(paths.example('agent-tool'), [box.url, prompt, kind, paths[kind]], { env: box.gangway.env });
  const added = await ask('hosttool');
  assert.match(added.stdout, /^\[add\]\nThe tool said:[^]*5\n\[completed\]\n$/);
  assert.equal(fs.readFileSync(join(box.dir, 'sums.log'), 'utf8'), '5');
  const denied = await ask('fizzbuzz');
  assert.ok(fs.existsSync(join(box.dir, 'fizzbuzz.js')));
  assert.match(denied.stdout, /denied|rejected/);
}

for (const [kind, variable] of [['claude', 'ANTHROPIC_AUTH_TOKEN'], ['codex', 'CODEX_API_KEY']]) {
  test(`${kind}: a wrong ${variable} fails fast, and the right one takes its place`, async (t) => {
    const box = await startAgentBox(t, kind);
    const wrong = await box.agent('hello', { env: { [variable]: 'wrong' } });
    assert.equal(wrong.code, 1);
    assert.match(wrong.stderr, /refused the credential/);
    assert.ok(box.model.requests().length < 6);
    assert.equal((await box.agent('hello', { env: { [variable]: 'right' } })).code, 0);
    assert.equal(box.model.requests().at(-1).keySha256, sha256('right'));
    assert.equal(box.model.requests().at(-1).headers.authorization, '(set)');
  });
}

// Everything else here runs as whoever runs the tests. Root's descriptor leads past closed folders.
test('claude: `all` works as a user who is not root', async (t) => {
  const box = await startAgentBox(t, 'claude');
  const wrapper = join(box.dir, 'as-user');
  const drop = process.getuid() === 0 ? 'setpriv --reuid=65534 --regid=65534 --clear-groups' : '';
  fs.writeFileSync(wrapper, `#!/bin/sh\nexec 9<'${paths.claude}'\nexec ${drop} /proc/self/fd/9 "$@"\n`, { mode: 0o755 });
  const open = fs.mkdtempSync('/tmp/gw-user');
  defer(t, async () => {
    await box.program.stop();
    fs.rmSync(open, { recursive: true });
  });
  fs.chmodSync(open, 0o777);
  const places = envFlags({ HOME: open, TMPDIR: open, CLAUDE_CODE_TMPDIR: open });
  const { stdout } = await box.gangway.ok('agent', box.url, '--agent-bin', wrapper, '--cwd', open, places,
    '--approve', 'all', 'run: touch made; id -u');
  assert.match(stdout, /\n[1-9]\d*\n$/);
  assert.ok(fs.existsSync(join(open, 'made')));
});

test("acp: the SDK's example agent, which has no modes and cannot be steered", async (t) => {
  const box = await startAgentBox(t, 'acp');
  const flags = ['--agent', 'acp', '--agent-bin', process.execPath, '--agent-arg', paths.acpExample];
  const agent = box.gangway.start('agent', box.url, flags, '--approve', 'all', '--json', 'hello');
  await agent.waitForOutput('"type":"text"');
  agent.stdin.write('{"type":"prompt","text":"faster"}\n');
  const { code, stdout } = await agent.done;
  const events = parseLines(stdout);
  assert.deepEqual(ofType(events, 'error').map((error) => error.code), ['unsupported']);
  assert.deepEqual(ofType(events, 'tool_call').map((call) => call.kind), ['read', 'edit']);
  assert.deepEqual(ofType(events, 'approval_outcome').map((event) => event.outcome), ['allowed']);
  assert.deepEqual([code, events.at(-1).outcome], [0, 'completed']);
});

for (const kind of ['claude', 'codex', 'acp']) {
  test(`${kind}: many turns`, (t) => oneLiveProcess(t, kind));
  test(`${kind}: approvals`, (t) => approvals(t, kind));
  test(`${kind}: options`, (t) => options(t, kind));
  if (kind !== 'acp') test(`${kind}: a tool and an approver in C`, (t) => example(t, kind));
}
