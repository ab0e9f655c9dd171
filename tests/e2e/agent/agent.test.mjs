// `gangway agent` when things go wrong, and what it passes on. The agent here is a fake one, which
// can be made to misbehave; fixtures/agent-scenarios.mjs has the real ones.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import WebSocket, { WebSocketServer } from 'ws';
import { ofType, parseLines, startAgentBox } from '../../fixtures/agents.mjs';
import { alive, command, defer, environment, paths, run, scratch, waitFor } from '../../fixtures/harness.mjs';
import { Relay } from '../../fixtures/relay.mjs';

const types = (events) => events.map((event) => event.type);

/** The URL of a relay to the box that passes each of a client's messages through `rewrite`. */
async function startRewriter(t, box, rewrite) {
  const server = new WebSocketServer({ host: '127.0.0.1', port: 0 });
  server.on('connection', (client, { url, headers: { authorization } }) => {
    const bridge = new WebSocket(box.url + url, 'gangway.v1', { headers: { authorization } });
    client.on('message', (data, isBinary) => bridge.send(isBinary ? data : rewrite(String(data))));
    bridge.on('message', (data, binary) => client.send(data, { binary }));
    for (const [one, other] of [[client, bridge], [bridge, client]]) one.on('error', () => {}).on('close', () => other.terminate());
  });
  defer(t, () => server.close());
  await once(server, 'listening');
  return `ws://127.0.0.1:${server.address().port}`;
}

test('stdin stays open after a result, so a late approval is answered', async (t) => {
  const box = await startAgentBox(t, 'fake');
  const agent = box.drive();
  assert.equal((await agent.turn('late')).at(-1).text, 'done');
  agent.send({ type: 'approve', id: (await agent.next('approval_request')).id, allow: true });
  assert.equal((await agent.next('raw')).text, 'answered');
  assert.match((await box.gangway.ok('logs', box.url, 'claude.1')).stderr, /answer: allow/);
});

test('what happened while detached is replayed in order', async (t) => {
  const box = await startAgentBox(t, 'fake');
  await box.agent('--detach', 'steps');
  await box.gangway.ok('wait', box.url, 'claude');
  const events = parseLines((await box.gangway.ok('attach', box.url, 'claude', '--json')).stdout);
  const told = events.filter(({ type }) => ['text', 'tool_call', 'turn_end'].includes(type));
  assert.deepEqual(told.map((event) => event.summary ?? event.text), ['text 1', 'step 1', 'text 2', 'step 2', 'finish']);
});

test('a later host starts at the checkpoint, or where the last one left off', async (t) => {
  const box = await startAgentBox(t, 'fake');
  for (const prompt of ['length', 'length 2', 'length  3']) await box.agent(prompt);
  const [job] = JSON.parse((await box.gangway.ok('jobs', box.url, '--json')).stdout);
  assert.equal(job.checkpoint.data.turn, 3);
  assert.equal((await box.gangway.ok('wait', box.url, 'claude')).stdout, '9\n');
  assert.equal((await box.agent('--json')).stdout, '');
  const all = parseLines((await box.agent('--json', '--since', 'start')).stdout);
  assert.deepEqual(ofType(all, 'turn_end').map((end) => [end.turn, end.text]), [[1, '6'], [2, '8'], [3, '9']]);
});

describe('what takes some waiting', { concurrency: true }, () => {
  test('`run` ends at the result, and stops a CLI that lingers', async (t) => {
    const box = await startAgentBox(t, 'fake');
    const { stdout } = await command(t).ok('run', '--provider', 'local', '--dir', scratch(t), box.flags, 'linger');
    assert.equal(alive(Number(stdout.match(/^pid (\d+)\n$/)[1])), false);
  });

  test('a silence raises a stall event, unless an approval is awaited', async (t) => {
    const box = await startAgentBox(t, 'fake');
    const agent = box.drive('--stall', '300ms');
    agent.send({ type: 'prompt', text: 'block' });
    await agent.next('tool_result');
    const { data } = await agent.next('stall');
    assert.equal(data.last_event, 'tool_result');
    assert.ok(data.silent_ms >= 300);
    assert.ok(data.processes.some((process) => /sleep 600/.test(process.command)));

    const asker = box.drive('--session', 'asker', '--stall', '300ms', '--timeout', '1500ms');
    asker.send({ type: 'prompt', text: 'ask' });
    const { offset } = await asker.next('approval_request');
    await waitFor(async () => (await box.gangway.ok('logs', box.url, 'asker.1', '--json')).stdout.includes('timed_out'));
    asker.send({ type: 'stop' });
    const events = await asker.until('turn_end');
    assert.equal(events.at(-1).outcome, 'timed_out');
    assert.deepEqual(ofType(events, 'stall').filter((stall) => stall.offset > offset), []);
  });

  test("an answer of the policy's own is marked so, and sent again if the bridge refuses it", async (t) => {
    const box = await startAgentBox(t, 'fake');
    let refusals = 0;
    const spoil = (text) => (/"job\.input".*"key":/.test(text) && refusals++ < 1 ? text.replace('"claude.1"', '"none"') : text);
    const agent = box.driveAt(await startRewriter(t, box, spoil), '--approve', 'all');
    const events = await agent.turn('ask');
    assert.deepEqual([events.at(-1).text, refusals > 1], ['allow', true]);
    await agent.close();

    assert.equal((await box.agent('--approve', 'ask', 'ask')).code, 4);
    const marks = ({ stdout }) => ofType(parseLines(stdout), 'approval_request').map((request) => request.automatic);
    assert.deepEqual(marks(await box.gangway.ok('logs', box.url, 'claude', '--json')), [true, false]);
    assert.deepEqual(marks(await box.agent('--approve', 'all', '--json', '--since', 'now')), [true]);
  });

  test('a CLI that ignores an interrupt is stopped', async (t) => {
    const box = await startAgentBox(t, 'fake');
    await box.agent('--detach', 'block');
    await box.untilRunning(/^sleep 600$/);
    await box.gangway.ok('interrupt', box.url);
    await box.untilGone(/^sleep 600$/);
    assert.match((await box.gangway('wait', box.url, 'claude')).stderr, /interrupted/);
  });

  test('an interrupt waits for an ACP agent that is slow to take up its prompt', async (t) => {
    const { gangway, url } = await startAgentBox(t, 'fake');
    const flags = ['--agent', 'acp', '--agent-bin', process.execPath, '--agent-arg', join(paths.root, 'tests/fixtures/slow-acp-agent.mjs')];
    const { stdout } = await gangway('agent', url, flags, '--json', 'hello', { input: '{"type":"interrupt"}\n' });
    assert.equal(parseLines(stdout).at(-1).outcome, 'interrupted');
    const said = await waitFor(async () => (await gangway.ok('logs', url, 'acp.1')).stderr);
    assert.equal(said, 'stopped\n');
  });

  test('`logs -f` follows a session into its next CLI, and ends when it is stopped', async (t) => {
    const box = await startAgentBox(t, 'fake');
    await box.agent('length');
    const logs = box.gangway.start('logs', box.url, 'claude', '-f');
    await logs.waitForOutput('[turn 1');
    const distant = await Relay.start(box.port, { delayMs: 150 }); // so the next CLI comes late
    t.after(() => distant.kill());
    await box.gangway.ok('agent', distant.url, '--model', 'other', 'steps');
    await logs.waitForOutput('[turn 2');
    await box.gangway.ok('kill', box.url, 'claude');
    assert.equal((await logs.done).code, 0);
  });

  test('a CLI that does not get ready shows what it printed', async (t) => {
    const box = await startAgentBox(t, 'fake');
    const died = await box.agent('--env', 'FAKE_START=die', 'env');
    assert.match(died.stderr, /ended before it was ready: .*\b3\b.*\nPlease log in first\nno display\n/);
    const program = join(scratch(t), 'mute');
    fs.writeFileSync(program, '#!/bin/sh\necho Please log in first\nexec sleep 600\n', { mode: 0o755 });
    const hung = await box.gangway('agent', box.url, '--agent-bin', program, '--startup-timeout', '2s', 'env');
    assert.match(hung.stderr, /not ready after 2 s.*\nPlease log in first\n/);
    assert.deepEqual(box.running(/^sleep 600$/), []);
    const missing = await box.gangway('agent', box.url, '--agent-bin', '/no/such/cli', 'env');
    assert.match(missing.stderr, /could not be started.*\/no\/such\/cli.*--agent-bin/);
    assert.deepEqual([died.code, hung.code, missing.code], [125, 125, 125]);
    assert.equal((await box.agent('length')).stdout, '6\n');
  });
});

test('a crash gives the exit status and the tail of stderr', async (t) => {
  const box = await startAgentBox(t, 'fake');
  const { code, stdout, stderr } = await box.agent('crash');
  assert.deepEqual([code, stdout], [1, '']);
  assert.match(stderr, /ended in mid-turn: .*\b7\b[^]*noise\nout of cheese\n/);
  const { argv } = JSON.parse((await box.agent('env')).stdout);
  assert.ok(argv.includes('--resume=fake'));
});

test('what is not understood passes as raw, and an unknown request is refused', async (t) => {
  const box = await startAgentBox(t, 'fake');
  const events = await box.drive().turn('odd');
  const raw = ofType(events, 'raw').map((event) => event.text ?? event.data);
  assert.deepEqual(raw.slice(0, 3), ['not JSON', { type: 'from_the_future' }, [1]]);
  assert.deepEqual([events.at(-1).outcome, events.at(-1).text], ['completed', 'error']);
});

test('a call of a host tool that is past is never offered as one to run', async (t) => {
  const box = await startAgentBox(t, 'fake');
  const tool = ['--tool', '{"name":"add"}'];
  const agent = box.drive(tool);
  agent.send({ type: 'prompt', text: 'call' });
  const { id, claimed } = await agent.next('tool_request');
  agent.send({ type: 'tool_result', id, output: '5' });
  assert.deepEqual([claimed, (await agent.next('turn_end')).text], [false, '5']);
  await agent.close();
  const offered = async (...args) => {
    const { stdout } = await box.agent(tool, '--json', '--since', 'start', args);
    return ofType(parseLines(stdout), 'tool_request').map((request) => request.claimed);
  };
  assert.deepEqual(await offered('length'), [true]);

  await box.agent('--detach', 'withdraw');
  await box.gangway.ok('wait', box.url, 'claude');
  assert.deepEqual(await offered(), [true, true]);
});

test('an agent cannot make the host pile up answers', async (t) => {
  const box = await startAgentBox(t, 'fake');
  const slow = await Relay.start(box.port, { bytesPerSecond: 1 << 20 });
  t.after(() => slow.kill());
  const agent = box.driveAt(slow.url, '--tool', JSON.stringify({ name: 'add', description: 'x'.repeat(100_000) }), 'pester');
  await agent.program.waitForOutput('asks faster than', 'stderr');
});

test('no control code reaches the terminal', async (t) => {
  const box = await startAgentBox(t, 'fake');
  for (const { stdout, stderr } of [await box.agent('escapes'), await box.gangway.ok('logs', box.url, 'claude')]) {
    assert.match(stdout + stderr, /title.*text/);
    assert.doesNotMatch(stdout + stderr, /[^\n\x20-\x7e]/);
  }
});

test('a prompt of 20 MiB goes by stdin', async (t) => {
  const box = await startAgentBox(t, 'fake');
  const input = 'length '.padEnd(20 << 20, 'é"\n');
  assert.equal((await box.agent('-', { input })).stdout, `${input.length}\n`);
});

test('each kind of credential brings its own variables, and no others', async (t) => {
  const box = await startAgentBox(t, 'fake', { env: { ANTHROPIC_AUTH_TOKEN: 'the sandbox has one too' } });
  const url = { ANTHROPIC_BASE_URL: box.model.url };
  const bedrock = { CLAUDE_CODE_USE_BEDROCK: '1', AWS_REGION: 'r', AWS_ACCESS_KEY_ID: 'i', AWS_SECRET_ACCESS_KEY: 'secret-5' };
  const vertex = { CLAUDE_CODE_USE_VERTEX: '1', CLOUD_ML_REGION: 'r', ANTHROPIC_VERTEX_PROJECT_ID: 'p' };
  const cases = [
    [{ ANTHROPIC_API_KEY: 'secret-1', AWS_SECRET_ACCESS_KEY: 'secret-0' }, { ANTHROPIC_API_KEY: 'secret-1', ...url }],
    [{ ANTHROPIC_AUTH_TOKEN: 'secret-2', ANTHROPIC_API_KEY: 'secret-0' }, { ANTHROPIC_AUTH_TOKEN: 'secret-2', ...url }],
    [{ CLAUDE_CODE_OAUTH_TOKEN: 'secret-3' }, { CLAUDE_CODE_OAUTH_TOKEN: 'secret-3', ...url }],
    [{ AI_GATEWAY_API_KEY: 'secret-4', AI_GATEWAY_BASE_URL: box.model.url }, { ANTHROPIC_AUTH_TOKEN: 'secret-4', ...url }],
    [bedrock, bedrock],
    [vertex, vertex],
  ];
  for (const [given, expected] of cases) {
    const { stdout, stderr } = await box.agent('env', { env: { ANTHROPIC_API_KEY: undefined, OTHER: 'secret-0', ...given } });
    const { env, argv } = JSON.parse(stdout);
    assert.match(stderr, new RegExp(`starting Claude Code with ${Object.keys(given)[0]}\n`));
    for (const [name, value] of Object.entries(expected)) assert.equal(env[name], value, name);
    const secrets = (values) => Object.values(values).filter((value) => /secret|one too/.test(value));
    assert.deepEqual([secrets(env), secrets(argv)], [secrets(expected), []]);
    assert.ok(!stdout.includes(box.token));
  }
  const followUp = await box.agent('length', { env: { ANTHROPIC_API_KEY: undefined } });
  assert.deepEqual([followUp.stdout, /starting/.test(followUp.stderr)], ['6\n', false]);
});

test("an MCP server's secret is not among Claude Code's arguments", async (t) => {
  const box = await startAgentBox(t, 'fake');
  const config = { mcpServers: { toy: { command: 'toy', env: { TOKEN: 'secret' } } } };
  const { argv } = JSON.parse((await box.agent('--mcp-config', JSON.stringify(config), 'env')).stdout);
  const [, file] = argv.join('\n').match(/^--mcp-config=(\/.*)/m);
  assert.deepEqual([JSON.parse(fs.readFileSync(file)), fs.statSync(file).mode & 0o777], [config, 0o600]);
  assert.doesNotMatch((await box.gangway.ok('jobs', box.url, '--json')).stdout, /secret/);
});

test('a session keeps its CLI unless the options change', async (t) => {
  const box = await startAgentBox(t, 'fake');
  fs.mkdirSync(join(box.dir, 'sub'));
  const ask = async (...args) => {
    const [end] = ofType(parseLines((await box.gangway.ok('agent', box.url, '--json', args, 'env')).stdout), 'turn_end');
    return { job: end.job, ...JSON.parse(end.text) };
  };
  const first = await ask(box.flags, '--cwd', 'sub', '--model', 'm', '--agent-arg=--extra', '--env', 'A=1');
  assert.deepEqual([first.job, first.env.PWD, first.env.A, first.argv.at(-1)], ['claude.1', join(box.dir, 'sub'), '1', '--extra']);
  assert.equal((await ask()).job, 'claude.1');
  const changed = await ask('--approve', 'all');
  assert.deepEqual([changed.job, changed.env.PWD], ['claude.2', first.env.PWD]);
  for (const arg of ['--model=m', '--extra', '--permission-mode=bypassPermissions']) assert.ok(changed.argv.includes(arg), arg);

  assert.equal((await ask(box.flags, '--session', 'other')).job, 'other.1');
  assert.match((await box.gangway('agent', box.url, 'env')).stderr, /several sessions.*claude, other/);
  assert.match((await box.gangway('agent', box.url, '--session', 'other', '--agent', 'codex', 'env')).stderr, /is with claude/);

  await box.gangway.ok('kill', box.url, 'claude', '--remove');
  assert.equal((await ask()).job, 'other.1');
  assert.equal((await ask(box.flags, '--session', 'claude')).job, 'claude.1');
});

test('a second consumer displaces the first', async (t) => {
  const box = await startAgentBox(t, 'fake');
  const first = box.drive();
  await first.turn('length');
  await box.drive().turn('length');
  const { code, stderr } = await first.program.done;
  assert.equal(code, 125);
  assert.match(stderr, /another client/i);
});

test('a bad command on stdin is answered, and the next one works', async (t) => {
  const box = await startAgentBox(t, 'fake');
  const input = ['nonsense', '{"type":"prompt","ref":1}', '{"type":"approve","id":"x:1","allow":true,"ref":2}',
    '{"type":"prompt","text":"length","ref":3}'].join('\n');
  const { code, stdout } = await box.agent('--json', { input });
  const lines = parseLines(stdout);
  assert.deepEqual(lines.slice(0, 4).map((line) => [line.type, line.ref, line.code]),
    [['error', undefined, 'invalid'], ['error', 1, 'invalid'], ['error', 2, 'not_found'], ['done', 3, undefined]]);
  assert.deepEqual([code, types(lines.slice(4))], [0, ['ready', 'turn_start', 'turn_end']]);
});

test('what cannot work is refused before anything starts', async (t) => {
  const box = await startAgentBox(t, 'fake');
  const acp = ['--agent', 'acp', '--agent-bin', 'x'];
  const refusals = [
    [['--agent', 'gemini'], /no agent 'gemini'/],
    [['--agent', 'acp'], /which program the ACP agent is/],
    [['--agent', 'codex', '--max-cost', '1'], /Codex cannot be held to a cost/],
    [['--agent', 'codex', '--max-steps', '1'], /number of steps/],
    [[acp, '--max-tokens', '1'], /number of tokens/],
    [[acp, '--output-schema', '{}'], /schema/],
    [[acp, '--key-on-host'], /must be told which key .* with --env/],
    [[acp, '--env', 'CODEX_CONFIG=model=x'], /CODEX_CONFIG must be a JSON object/],
    [[acp, '--json', '--tool', '{"name":"add"}', '--mcp-config', '{"gangway":{"command":"x"}}'], /give yours another name/],
    [['--agent', 'opencode', '--model', 'groq/llama'], /does not know the key for groq\/llama: use --own-login/],
    [['--agent', 'opencode', '--max-steps', '1'], /OpenCode cannot be held to a number of steps/],
    [['--key-on-host', '--detach'], /--key-on-host needs a controller/],
    [['--timeout', '1m', '--detach'], /--timeout needs a controller/],
    [['--key-on-host', '--env', 'CLAUDE_CODE_USE_BEDROCK=1'], /cannot add the credential/],
    [['--max-cost', 'lots'], /amount in dollars/],
    [['--timeout', '0'], /more than 0/],
    [['--approve', 'some'], /ask, edits or all/],
    [['--session', 'a.b'], /session's name/],
    [['--output-schema', '{'], /not JSON/],
    [['--mcp-config', '{"m":{}}'], /needs a plain name, and a "command"/],
    [['--instructions', '@/no/such/file'], /cannot read \/no\/such\/file/],
    [['--skill', '/'], /no SKILL\.md/],
    [['--tool', '{"name":"a"}'], /needs --json/],
  ];
  for (const [args, expected] of refusals) {
    const { code, stderr } = await box.gangway('agent', box.url, args, 'hello');
    assert.match(stderr, expected);
    assert.equal(code, 125);
  }
  const keyless = await box.agent('hello', { env: { ANTHROPIC_API_KEY: undefined } });
  assert.match(keyless.stderr, /no credential for Claude Code: set ANTHROPIC_API_KEY/);
  assert.match((await box.agent(' ')).stderr, /prompt is empty/);
  assert.match((await box.agent()).stderr, /no agent session.*give a PROMPT/);
  assert.equal((await box.gangway.ok('jobs', box.url, '--json')).stdout, '[]\n');
});

test('the shortest program prints the answer', async (t) => {
  const box = await startAgentBox(t, 'fake');
  await box.agent('length');
  const env = environment(t, { GANGWAY_TOKEN: box.token });
  const { code, stdout } = await run(paths.example('agent-ask'), [box.url, 'steps'], { env });
  assert.deepEqual([code, stdout], [0, 'finish\n']);
});
