// Exit 0 means that the model did the work and it is all there: the rarer ways in which the real
// CLIs could break that. The common ones are in fixtures/agent-scenarios.mjs.
import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, test } from 'node:test';
import { ofType, parseLines, startAgentBox } from '../fixtures/agents.mjs';
import { noSandboxes as skip } from '../fixtures/e2b/index.mjs';
import { FAKE_KEY, environment, paths, run, scratch, start, startModel, waitFor } from '../fixtures/harness.mjs';
import { onE2B } from '../fixtures/sandboxes.mjs';
import { startTasks } from '../fixtures/tasks.mjs';

const schemaOf = (type) => JSON.stringify({ type: 'object', properties: { answer: { type } }, required: ['answer'] });

function write(path, text, mode) {
  fs.mkdirSync(dirname(path), { recursive: true });
  fs.writeFileSync(path, text, { mode });
  return path;
}

const leftIn = (events) => ofType(events, 'warning').filter(({ kind }) => kind === 'background').map(({ name }) => name);

/** `ask(...)` gives the exit code, the events and the turn's end. `prelude` runs in a wrapper. */
async function open(t, kind, { prelude, env } = {}) {
  const box = await startAgentBox(t, kind, { env });
  const program = prelude ? write(join(scratch(t), 'cli'), `#!/bin/sh\n${prelude}\nexec '${paths[kind]}' "$@"\n`, 0o755) : paths[kind];
  const say = (...args) => box.gangway('agent', box.url, '--agent', kind, '--agent-bin', program, '--approve', 'all', ...args);
  const ask = async (...args) => {
    const { code, stdout } = await say('--json', ...args);
    const events = parseLines(stdout);
    return { code, events, end: ofType(events, 'turn_end').at(-1), warnings: ofType(events, 'warning') };
  };
  return { ...box, say, ask, exists: (name) => fs.existsSync(join(box.dir, name)) };
}

for (const kind of ['claude', 'codex']) {
  describe(kind, { concurrency: 2 }, () => {
    test('an answer that does not fit the schema fails the turn', async (t) => {
      const box = await open(t, kind);
      for (const prompt of ['structured', 'hello']) {
        const { code, end } = await box.ask('--output-schema', schemaOf('string'), prompt);
        assert.deepEqual([code, end.outcome, end.output], [1, 'failed', undefined]);
        assert.match(end.error, /fits? the output schema/);
      }
    });

    test('noise before the first message does no harm, and a warning is shown', async (t) => {
      const box = await open(t, kind, { prelude: "printf '\\357\\273\\277\\033]0;{x}\\007Starting... '" });
      const broken = JSON.stringify({ mcpServers: { lost: { url: `${box.model.url}/mcp`, type: 'http' } } });
      assert.equal((await box.say('--mcp-config', broken, '--detach', 'hello')).code, 0);
      const { code, stdout, stderr } = await box.gangway('wait', box.url, kind);
      assert.deepEqual([code, stdout], [0, 'You said: hello\n']);
      assert.match(stderr, /warning: the MCP server lost did not start/);
    });

    test("a subagent's approval is asked for, and the turn waits", async (t) => {
      const box = await open(t, kind);
      const agent = box.drive('--approve', 'ask');
      agent.send({ type: 'prompt', text: 'delegate: run: node -e 0 && touch made' });
      const request = await agent.next('approval_request');
      assert.equal(request.parent_id, ofType(agent.events, 'tool_call')[0].call_id);
      agent.program.kill('SIGKILL');
      await agent.program.done;
      assert.equal((await box.gangway('attach', box.url, kind)).code, 4);
      await box.gangway.ok('approve', box.url, request.id, 'allow');
      await box.gangway.ok('wait', box.url, kind);
      assert.ok(box.exists('made'));
    });

    test('a turn that waits can be steered, and one that works can be interrupted', async (t) => {
      const box = await open(t, kind);
      const agent = box.drive('--approve', 'all');
      const said = (words) => waitFor(() => ofType(agent.events, 'text').some(({ text }) => text.startsWith(words)));
      agent.send({ type: 'prompt', text: 'delegate: run: until test -e go; do sleep 0.05; done; touch made' });
      await said('The tool said');
      agent.send({ type: 'prompt', text: 'use tabs' });
      await said('You said: use tabs');
      write(join(box.dir, 'go'), '');
      const end = await agent.next('turn_end');
      assert.deepEqual([end.turn, end.outcome, box.exists('made')], [1, 'completed', true]);

      agent.send({ type: 'prompt', text: 'several: delegate: slow 600 ;; slow 600' });
      await waitFor(() => box.running(/^sleep 600$/).length === 2);
      agent.send({ type: 'interrupt' });
      assert.equal((await agent.next('turn_end')).outcome, 'interrupted');
      await box.untilGone(/^sleep 600$/);
      assert.equal((await agent.turn('hello')).at(-1).job, `${kind}.1`);
    });

    test('caps hold while a subagent works, and its failure is told', async (t) => {
      const box = await open(t, kind);
      const failed = await box.ask('delegate: http 400');
      assert.match(failed.end.error ?? failed.warnings[0].text, /a subagent failed.*scripted HTTP 400/);
      const caps = [['--timeout', '3s', 'timed_out'], ['--max-tokens', 1000, 'max_tokens']];
      if (kind === 'claude') caps.push(['--max-cost', 0.005, 'max_cost'], ['--max-steps', 5, 'max_steps']);
      for (const [flag, value, outcome] of caps) {
        const { code, end } = await box.ask(flag, value, flag === '--timeout' ? 'delegate: slow 600' : 'delegate: endless');
        assert.deepEqual([code, end.outcome], [3, outcome]);
        await box.untilGone(/^sleep 600$/);
      }
    });
  });
}

describe('Claude Code', { concurrency: 2 }, () => {
  test('a release that does not say when it is idle is waited for all the same', async (t) => {
    const box = await open(t, 'claude', { prelude: 'unset CLAUDE_CODE_EMIT_SESSION_STATE_EVENTS' });
    const { code, end } = await box.ask('delegate: run: sleep 1; echo late');
    assert.deepEqual([code, end.turn], [0, 1]);
    assert.match(end.text, /^The subagent said:[^]*late/);
    assert.equal((await box.ask('--timeout', '2s', 'delegate: slow 600')).end.outcome, 'timed_out');
    assert.ok(!(await box.gangway.ok('logs', box.url, 'claude.1')).stdout.includes('session_state_changed'));
  });

  test('a workflow is waited for, and a background shell is not', async (t) => {
    const box = await open(t, 'claude');
    const script = "export const meta = { name: 'w', description: 'd' };\nreturn await agent('run' + ': sleep 1; touch made');";
    assert.deepEqual([(await box.ask(`tool: Workflow ${JSON.stringify({ script })}`)).code, box.exists('made')], [0, true]);
    const shell = 'tool: Bash {"command": "sleep 600", "run_in_background": true}';
    for (const [prompt, count] of [[shell, 1], [`delegate: ${shell}`, 2]]) {
      const { code, events } = await box.ask(prompt);
      assert.deepEqual([code, leftIn(events)], [0, Array(count).fill('sleep 600')]);
    }
    assert.equal(box.running(/^sleep 600$/).length, 2);
  });

  test("the project's commands and skills run, and other text stays text", async (t) => {
    const box = await open(t, 'claude');
    write(join(box.dir, '.claude/commands/triage.md'), 'Triage $ARGUMENTS');
    write(join(box.dir, '.claude/commands/ops/deploy.md'), 'Deploy $ARGUMENTS');
    write(join(box.dir, '.claude/skills/tidy/SKILL.md'), '---\nname: tidy\ndescription: d\ndisable-model-invocation: true\n---\nTidy $ARGUMENTS');
    for (const [prompt, heard] of [['/triage T-7', 'Triage T-7'], ['/ops:deploy eu', 'Deploy eu'], ['/tidy up', 'Tidy up'],
      ['/etc is full', '/etc is full'], ['/api/users is down', '/api/users is down'], ['/login2 breaks', '/login2 breaks']]) {
      const { end } = await box.ask(prompt);
      assert.ok(end.text.startsWith('You said: ') && end.text.endsWith(heard), end.text);
    }
  });

  test('it warns that the model was not asked just when that is so', async (t) => {
    const box = await open(t, 'claude');
    for (const prompt of ['/context', '/login']) assert.match((await box.ask(prompt)).warnings[0].text, /the model was not asked/);
    const { end, warnings } = await box.ask('/review');
    assert.deepEqual([end.usage.output_tokens > 0, warnings], [true, []]);
  });

  test('a task that ends while a command runs past its time limit says so', async (t) => {
    const tasks = await startTasks(t);
    const command = 'true; : >code.txt; sleep 600; echo new >code.txt';
    const { code, stderr } = await tasks.run('--push', 'app', '--patch', 'p', `tool: Bash ${JSON.stringify({ command, description: 'Edit', timeout: 1000 })}`);
    assert.equal(code, 0);
    assert.ok(stderr.includes(`warning: the turn ended while a command still ran, so the work may be unfinished: ${command}\n`), stderr);
  });

  test('each turn warns of the commands and wake-ups that outlast it', async (t) => {
    const box = await open(t, 'claude');
    const call = (name, input) => box.ask(`tool: ${name} ${JSON.stringify(input)}`);
    const left = async (asked) => leftIn((await asked).events);
    assert.deepEqual(await left(call('Bash', { command: 'true; sleep 3' })), []);
    const monitor = await call('Monitor', { command: 'sleep 600', description: 'd', timeout_ms: 600000 });
    await call('ScheduleWakeup', { delaySeconds: 600, reason: 'wait', prompt: 'go on' });
    const cron = await call('CronCreate', { cron: '0 0 1 1 *', prompt: 'look again' });
    assert.deepEqual(await left(box.ask('hello')), ['sleep 600', 'go on', 'look again']);
    assert.deepEqual(await left(call('TaskStop', { task_id: monitor.end.text.match(/task (\w+)/)[1] })), ['go on', 'look again']);
    assert.deepEqual(await left(call('ScheduleWakeup', { stop: true })), ['look again']);
    assert.deepEqual(await left(call('CronDelete', { id: cron.end.text.match(/job (\w+)/)[1] })), []);

    // As many and as long as a checkpoint has to hold.
    const long = (n) => `tool: Bash ${JSON.stringify({ command: `sleep 600 # ${n} ${'"'.repeat(200)}`, run_in_background: true })}`;
    for (let n = 0; n < 17; n++) assert.equal((await box.ask(long(n))).code, 0);
    assert.equal((await left(box.ask('hello'))).length, 16);
  });

  test('a hook that blocks the prompt or stops the turn fails it', async (t) => {
    const box = await open(t, 'claude');
    const hook = (command) => [{ hooks: [{ type: 'command', command }] }];
    write(join(box.dir, '.claude/settings.json'), JSON.stringify({ hooks: {
      UserPromptSubmit: hook('if grep -q forbidden; then echo not today >&2; exit 2; fi'),
      PostToolUse: hook(`echo '{"continue": false}'`),
    } }));
    const blocked = await box.ask('forbidden');
    assert.deepEqual([blocked.code, blocked.end.error], [1, 'a hook kept the prompt from the model']);
    assert.match(blocked.warnings[0].text, /not today/);
    assert.match((await box.ask('fizzbuzz')).end.error, /a hook stopped the turn/);
    assert.equal((await box.ask('hello')).code, 0);
  });
});

/** As a user does in Codex's own interface. */
async function trustHooks(t, box) {
  const codex = start(t, paths.codex, ['app-server', '--disable=plugins', '--disable=apps'], { env: environment(t, { HOME: box.home }) });
  const call = (id, method, params) => codex.stdin.write(`${JSON.stringify({ id, method, params })}\n`);
  call(1, 'initialize', { clientInfo: { name: 'test', version: '1' } });
  call(2, 'hooks/list', { cwds: [box.dir] });
  const [reply] = await codex.waitForOutput(/^{"id":2,.*\n/m);
  for (const { key, currentHash } of JSON.parse(reply).result.data[0].hooks) {
    fs.appendFileSync(join(box.home, '.codex/config.toml'), `[hooks.state."${key}"]\ntrusted_hash = "${currentHash}"\n`);
  }
  await codex.stop();
}

describe('Codex', { concurrency: 2 }, () => {
  test('each turn warns of a command that outlasts it', async (t) => {
    const box = await open(t, 'codex');
    const agent = box.drive('--approve', 'all');
    agent.send({ type: 'prompt', text: 'tool: exec_command {"cmd": "until test -e go; do sleep 0.05; done", "yield_time_ms": 300}' });
    await agent.next('tool_call');
    agent.send({ type: 'prompt', text: 'leave it' });
    assert.equal((await agent.next('turn_end')).outcome, 'completed');
    assert.match(leftIn(agent.events).join(), /until test -e go/);
    agent.program.kill('SIGKILL');
    await agent.program.done;
    for (let n = 0; n < 3; n++) assert.deepEqual(leftIn((await box.ask('hello')).events), leftIn(agent.events));
    write(join(box.dir, 'go'), '');
    await waitFor(async () => !leftIn((await box.ask('hello')).events).length);
  });

  test("its commands have the job's PATH, and no profile is read", async (t) => {
    const box = await open(t, 'codex');
    for (const name of ['.profile', '.bashrc']) write(join(box.home, name), `touch '${box.dir}/read'\n`);
    const tool = write(join(scratch(t), 'kit-tool'), '#!/bin/sh\necho from the kit\n', 0o755);
    const { end } = await box.ask('--env', `PATH=${dirname(tool)}:/usr/bin:/bin`, 'run: kit-tool');
    assert.match(end.text, /from the kit/);
    assert.equal(box.exists('read'), false);
  });

  test('a hook that blocks the prompt fails the turn', async (t) => {
    const box = await open(t, 'codex');
    const hooks = [{ hooks: [{ type: 'command', command: 'echo not today >&2; exit 2' }] }];
    write(join(box.home, '.codex/hooks.json'), JSON.stringify({ hooks: { UserPromptSubmit: hooks } }));
    await trustHooks(t, box);
    const { code, end, warnings } = await box.ask('hello');
    assert.deepEqual([code, box.model.requests().filter(({ body }) => body?.stream)], [1, []]);
    assert.match(end.error, /the hook userPromptSubmit stopped the turn/);
    assert.match(warnings[0].text, /not today/);
  });

  test('it has its web search, organization and project, wherever the key is', async (t) => {
    const box = await open(t, 'codex');
    const env = { OPENAI_ORGANIZATION: 'org-1', OPENAI_PROJECT: 'proj-1' };
    for (const route of ['--pass-key', '--key-on-host']) {
      const before = box.model.requests().length;
      await box.ask(route, 'tool: web__run {"search_query": [{"q": "gangway"}]}', { env });
      const requests = box.model.requests().slice(before);
      assert.ok(requests.some(({ url }) => url === '/v1/alpha/search'), route);
      for (const { headers } of requests) assert.deepEqual([headers['openai-organization'], headers['openai-project']], ['org-1', 'proj-1']);
    }
  });
});

test("Claude's ACP adapter tells of a command that outlasts the turn", async (t) => {
  const agent = (await startAgentBox(t, 'acp')).drive('--approve', 'all');
  await agent.turn('tool: Bash {"command": "sleep 600", "run_in_background": true}');
  assert.deepEqual(leftIn(agent.events), ['sleep 600']);
});

test('a slip in an option gets the advice that fits it', async (t) => {
  const box = await open(t, 'claude');
  const file = write(join(scratch(t), 'm.json'), '{}');
  for (const flag of ['--mcp-config', '--output-schema', '--tool']) {
    const { code, stderr } = await box.say('--json', flag, file, 'hello');
    assert.deepEqual([code, stderr.includes(`write @${file}`)], [125, true], stderr);
  }
  assert.match((await box.say('--output-schema', `${file}.missing`, 'hello')).stderr, /not JSON: .* at byte 0/);
  assert.match((await box.say('--cwd', '/no/such', 'hello')).stderr, /\/no\/such cannot be entered.*choose another\n$/);
});

test('a closed network means no side traffic, and no search through the relay', { skip }, async (t) => {
  const [{ elsewhere }, model] = await Promise.all([onE2B(t), startModel(t)]);
  const gangway = elsewhere({ ANTHROPIC_BASE_URL: model.url, OPENAI_BASE_URL: `${model.url}/v1`, OPENAI_API_KEY: FAKE_KEY });
  await gangway.ok('new', 'box', '--deny', 'all');
  const ask = async (kind, prompt) =>
    (await gangway.ok('agent', 'box', '--agent', kind, '--agent-bin', fs.realpathSync(paths[kind]), '--key-on-host', prompt)).stdout;
  assert.match(await ask('claude', 'run: echo quiet=$CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC'), /quiet=1/);
  const search = "fetch(process.env.OPENAI_BASE_URL + '/alpha/search', { method: 'POST' }).then((r) => console.log('status', r.status))";
  assert.match(await ask('codex', `run: node -e "${search}"`), /status 404/);
  assert.ok(!model.requests().some(({ url }) => url.includes('search')));
  assert.doesNotMatch(JSON.stringify(model.requests()), /web__run/);
});

// ---- No type of message is left undecided ----

function assertDecided(types, pattern) {
  const sources = fs.readdirSync(join(paths.root, 'host/agent'), { recursive: true }).filter((name) => pattern.test(name));
  const text = sources.map((name) => fs.readFileSync(join(paths.root, 'host/agent', name), 'utf8')).join('');
  assert.ok(types.length > 10);
  assert.deepEqual(types.filter((type) => !text.includes(`"${type}"`)), []);
}

test("the driver decides each notification and item in Codex's own schema", async (t) => {
  const out = scratch(t);
  const args = ['app-server', 'generate-json-schema', '--experimental', '--out', out];
  assert.equal((await run(paths.codex, args, { env: environment(t, { HOME: scratch(t) }) })).code, 0);
  const schema = JSON.parse(fs.readFileSync(join(out, 'ServerNotification.json')));
  assertDecided(schema.oneOf.map(({ properties }) => properties.method.enum[0]), /codex\/notify\.c$/);
  assertDecided(schema.definitions.ThreadItem.oneOf.map(({ properties }) => properties.type.enum[0]), /codex\/items\.c$/);
});

// The SDK that the ACP adapter installs, which may be older than the pinned CLI.
test("the driver decides each message in the types of Claude Code's SDK", () => {
  const types = fs.readFileSync(join(paths.root, 'tests/node_modules/@anthropic-ai/claude-agent-sdk/sdk.d.ts'), 'utf8');
  const names = types.match(/type SDKMessage = (.*);/)[1].split(' | ').filter((name) => name !== 'SDKResultMessage');
  const bodies = names.map((name) => types.match(new RegExp(`type ${name} = {[^]*?\\n};`))[0]);
  assertDecided(bodies.map((body) => (body.match(/\n {4}subtype: '(\w+)'/) ?? body.match(/\n {4}type: '(\w+)'/))[1]), /(claude\/read|claude_system)\.c$/);
});
