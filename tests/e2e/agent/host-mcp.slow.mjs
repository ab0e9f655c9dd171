// MCP servers that run on the host, as the real CLIs call them.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import * as fs from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { ofType, startAgentBox } from '../../fixtures/agents.mjs';
import { bridgePid, crash } from '../../fixtures/crashes.mjs';
import { noSandboxes } from '../../fixtures/e2b/index.mjs';
import { alive, defer, descendants, paths, scratch, waitFor } from '../../fixtures/harness.mjs';
import { IMAGES, imageFile } from '../../fixtures/images.mjs';
import { serveMcp } from '../../fixtures/mcp-server.mjs';
import { Relay } from '../../fixtures/relay.mjs';
import { startTasks } from '../../fixtures/tasks.mjs';

const fixture = (name) => join(paths.root, 'tests/fixtures', name);
const config = (mcpServers) => ['--host-mcp-config', JSON.stringify({ mcpServers })];
const call = (server, tool, input = {}) => `tool: mcp__${server}__${tool} ${JSON.stringify(input)}`;
const resultOf = (events) => ofType(events, 'tool_result').map(({ text }) => text).join();

function probe(t, env = {}) {
  const log = join(scratch(t), 'log');
  const noted = (word) => [...fs.readFileSync(log, 'utf8').matchAll(new RegExp(`^${word} (.*)`, 'gm'))].map(([, rest]) => rest);
  fs.writeFileSync(log, '');
  return {
    server: { command: process.execPath, args: [fixture('mcp-probe.mjs'), log], env },
    pids: () => noted('start').map(Number),
    calls: (tool) => noted('call').filter((name) => name === tool).length,
    ended() { return waitFor(() => !this.pids().some(alive)); },
  };
}

/** The files and processes of a sandbox in which this text can be found. */
function traces(box, pattern) {
  const files = [box.state, box.home, box.dir].flatMap((top) => fs.readdirSync(top, { recursive: true }).map((name) => join(top, name)));
  const processes = descendants(box.pid).flatMap((pid) => [`/proc/${pid}/environ`, `/proc/${pid}/cmdline`]);
  return [...files, ...processes].filter((path) => {
    try {
      return fs.lstatSync(path).isFile() && pattern.test(fs.readFileSync(path, 'latin1'));
    } catch {
      return false; // it has gone
    }
  });
}

async function session(t, kind) {
  const box = await startAgentBox(t, kind);
  const relay = await Relay.start(box.port);
  defer(t, () => relay.kill());
  const own = probe(t, { FIRST_START_MS: '3000', TOKEN: 'ENV_SECRET', COPY: '${HOME}${UNSET:-12345}' });
  const url = await serveMcp(t);
  const flags = ['--approve', 'all', kind === 'acp' ? [] : '--key-on-host',
    '--mcp-config', JSON.stringify({ toy: { command: process.execPath, args: [fixture('mcp-server.mjs')], env: { WORD: 'inside' } } }),
    config({ own: own.server, web: { url, headers: { 'x-word': 'outside', authorization: 'Bearer HEADER_SECRET' } }, broken: { command: '/no/such/program' } })];
  let agent = box.driveAt(relay.url, flags);
  const ask = async (...what) => resultOf(await agent.turn(call(...what)));

  await t.test('a program that is slow to start and a URL are called, beside a server in the sandbox', async () => {
    assert.equal(await ask('own', 'variables', { names: ['TOKEN', 'COPY', 'ANTHROPIC_API_KEY', 'OPENAI_API_KEY', 'GANGWAY_TOKEN'] }),
      `TOKEN:10 COPY:${box.gangway.env.HOME.length + 5} ANTHROPIC_API_KEY:undefined OPENAI_API_KEY:undefined GANGWAY_TOKEN:undefined`);
    assert.deepEqual([await ask('web', 'word'), await ask('toy', 'word'), await ask('own', 'ping')], ['outside', 'inside', 'pong']);
  });

  await t.test('one that does not start is named', () => {
    assert.deepEqual(new Set(ofType(agent.events, 'warning').map((event) => `${event.kind} ${event.name}`)), new Set(['mcp broken']));
    assert.match(agent.program.stderr, /the host's MCP server broken has ended with status 127: .*\/no\/such\/program/);
  });

  await t.test('a call outlasts a cut link, and runs once', async () => {
    const path = join(scratch(t), 'open');
    agent.send({ type: 'prompt', text: call('own', 'gate', { path }) });
    await waitFor(() => own.calls('waiting'));
    relay.cut();
    fs.writeFileSync(path, '');
    assert.deepEqual([resultOf(await agent.until('turn_end')), own.calls('gate'), own.pids().length], ['opened', 1, 1]);
  });

  await t.test('a crash fails its call, and the next starts the server again', async () => {
    assert.match(await ask('own', 'crash'), /the host's MCP server own has ended with status 3/);
    assert.match(agent.program.stderr, /own has ended with status 3: [^]*LAST_WORDS/);
    assert.deepEqual([await ask('own', 'ping'), own.calls('crash')], ['pong', 1]);
  });

  await t.test('nothing of them is in the sandbox', () => {
    assert.notDeepEqual(traces(box, /server=own/), []);
    assert.deepEqual(traces(box, new RegExp(`_SECRET\\b|LAST_WORDS|mcp-probe|no/such/program|${url}`)), []);
  });

  await t.test('they end with the command; a command without them says so; the next serves the same CLI', async () => {
    await agent.close();
    await own.ended();
    const without = await box.gangway('agent', box.url, '--agent', kind, call('own', 'ping'));
    assert.match(without.stdout, /is not running now/);
    assert.match(without.stderr, /own, which an earlier controller ran; give --host-mcp-config again/);
    agent = box.drive(flags);
    assert.deepEqual([await ask('own', 'ping'), await ask('web', 'word'), agent.events.at(-1).job], ['pong', 'outside', `${kind}.1`]);
  });

  await t.test('a call whose host is killed fails, and is not run again', async () => {
    agent.send({ type: 'prompt', text: call('own', 'gate', { path: '/never' }) });
    await waitFor(() => own.calls('waiting') === 2);
    agent.program.child.kill('SIGKILL');
    await own.ended();
    agent = box.drive(flags, '--since', 'turn');
    assert.deepEqual([ofType(await agent.until('turn_end'), 'tool_result')[0].failed, own.calls('gate')], [true, 2]);
    assert.equal(await ask('own', 'ping'), 'pong');
    await agent.close();
  });

  await t.test('the CLI finds its ports again, though the bridge crashed while no host was there', async () => {
    await crash(box);
    agent = box.drive(flags);
    assert.deepEqual([await ask('own', 'ping'), agent.events.at(-1).job], ['pong', `${kind}.1`]);
    await agent.close();
  });

  if (kind === 'claude') {
    await t.test('if one was taken meanwhile, a new CLI is started', async () => {
      const { port } = new URL(JSON.parse(fs.readFileSync(join(box.state, 'agents/claude/mcp.json'))).mcpServers.own.url);
      await crash(box);
      await bridgePid(box.state);
      const squatter = createServer((request, response) => response.writeHead(503).end());
      await once(squatter.listen(port, '127.0.0.1'), 'listening');
      defer(t, () => squatter.close().closeAllConnections());
      agent = box.drive(flags);
      assert.deepEqual([await ask('own', 'ping'), agent.events.at(-1).job], ['pong', 'claude.2']);
      await agent.close();
    });
  }
  await own.ended();
}

describe('MCP servers on the host', { concurrency: 2 }, () => {
  for (const kind of ['claude', 'codex', 'acp']) test(kind, { concurrency: 1 }, (t) => session(t, kind));

  test('a task on E2B calls one through a closed network, and does not push its file', { skip: noSandboxes }, async (t) => {
    const { run, app } = await startTasks(t, { provider: 'e2b' });
    const own = probe(t, { TOKEN: 'ENV_SECRET', STUBBORN: '1' });
    const asWindowsSavesIt = `\uFEFF${JSON.stringify({ mcpServers: { own: own.server } }, null, 2).replaceAll('\n', '\r\n')}`;
    fs.writeFileSync(join(app, 'servers.json'), asWindowsSavesIt, 'utf16le');
    const ran = await run('--push', 'app', '--deny', 'all', '--key-on-host', '--host-mcp-config', '@app/servers.json',
      '--check', 'test ! -e servers.json', call('own', 'variables', { names: ['TOKEN', 'E2B_API_KEY'] }));
    assert.deepEqual([ran.code, ran.stdout], [0, 'The tool said:\nTOKEN:10 E2B_API_KEY:undefined\n'], ran.stderr);
    assert.equal(own.pids().length, 2);
    await own.ended();
  });

  test('the port takes only its own callers and paths, and holds what it should', async (t) => {
    const box = await startAgentBox(t, 'fake');
    const own = probe(t);
    const refuser = createServer((request, response) => response.writeHead(401).end(`bad ${request.headers.authorization.split(' ')[1]}`));
    await once(refuser.listen(0, '127.0.0.1'), 'listening');
    defer(t, () => refuser.close().closeAllConnections());
    const web = { url: `http://127.0.0.1:${refuser.address().port}`, headers: { authorization: 'Bearer HEADER_SECRET' } };
    const agent = box.drive(config({ own: own.server, web }));
    await agent.turn('hello');
    const given = JSON.parse(fs.readFileSync(join(box.state, 'agents/claude/mcp.json'))).mcpServers;
    const send = (body, { url = given.own.url, method = 'POST', ...headers } = {}) =>
      fetch(url, { method, headers: { ...given.own.headers, ...headers }, body: JSON.stringify(body) });
    const answer = async (response) => [response.status, await response.text()];

    assert.equal((await answer(await send({}, { Authorization: 'Bearer guess' })))[0], 401);
    assert.equal((await answer(await send({}, { url: given.web.url.replace('/mcp', '/admin') })))[0], 404);
    assert.equal((await answer(await send([])))[0], 400);
    assert.deepEqual(await answer(await send({}, { url: given.web.url })), [401, 'bad *************']);
    assert.deepEqual(own.pids(), []);

    const opened = await send({ jsonrpc: '2.0', id: 0, method: 'initialize', params: {} });
    await opened.text();
    const first = { 'mcp-session-id': opened.headers.get('mcp-session-id') };
    assert.deepEqual(await answer(await send({ jsonrpc: '2.0', method: 'notifications/initialized' }, first)), [202, '']);
    const use = (id, name, input) => send({ jsonrpc: '2.0', id, method: 'tools/call', params: { name, arguments: input } }, first);
    assert.equal((await answer(await send(undefined, { method: 'GET', ...first })))[0], 405);
    const waiting = await use('a', 'gate', { path: '/never', silently: true });
    const [, large] = await answer(await use(1, 'fill', { bytes: 5e6, ballast: 'y'.repeat(5e6) }));
    assert.equal(JSON.parse(large.match(/^data: (.*)/m)[1]).result.content[0].text, 'x'.repeat(5e6));
    await answer(await send({ jsonrpc: '2.0', method: 'notifications/cancelled', params: { requestId: 'a' } }, first));
    assert.doesNotMatch(await waiting.text(), /jsonrpc/);
    assert.match(await (await use(2, 'fill', { bytes: 65 << 20 })).text(), /sent a message of over 64 MiB/);
    assert.match(await (await use(3, 'fill', { bytes: 3 })).text(), /"xxx"/);
    assert.equal((await answer(await send({ id: 4, method: 'ping' }, { 'mcp-session-id': 'made-up' })))[0], 404);

    assert.equal((await answer(await send(undefined, { method: 'DELETE', ...first })))[0], 200);
    await own.ended();
    await agent.close();
  });

  test('an ACP agent that offers neither HTTP nor images is given neither', async (t) => {
    const { gangway, url } = await startAgentBox(t, 'fake');
    const plain = ['--agent', 'acp', '--agent-bin', process.execPath, '--agent-arg', fixture('slow-acp-agent.mjs')];
    for (const [why, flags] of [[/cannot reach the host's servers/, config({ a: { command: 'x' } })], [/takes no images/, ['--image', imageFile(t, IMAGES.png)]]]) {
      const { code, stderr } = await gangway('agent', url, plain, flags, 'hello');
      assert.deepEqual([code, why.test(stderr)], [125, true], stderr);
    }
  });

  test('a list that cannot work is refused, and no secret of it is quoted', async (t) => {
    const box = await startAgentBox(t, 'fake');
    const cases = [
      [/needs a plain name, and a "command" or a "url"/, config({ a: {} })],
      [/server a needs the variable NOT_SET, which is not set/, config({ a: { command: 'x', args: ['SECRET${NOT_SET}'] } })],
      [/but not disabled/, config({ a: { command: 'x', disabled: true } })],
      [/wrong kind of value for its args/, config({ a: { command: 'x', args: 'SECRET' } })],
      [/other than a string in its env/, config({ a: { command: 'x', env: { PORT: 1 } } })],
      [/a URL of type http, not sse/, config({ a: { type: 'sse', url: 'http://127.0.0.1:1/SECRET' } })],
      [/needs an http:\/\/ or https:\/\/ URL/, config({ a: { url: 'file:///SECRET' } })],
      [/a line break in it: b/, config({ a: { url: 'http://127.0.0.1:1', headers: { b: 'SECRET\r\nc: d' } } })],
      [/two MCP servers are named a/, config({ a: { command: 'x' } }), '--mcp-config', '{"a": {"command": "y"}}'],
      [/--host-mcp-config needs a controller that stays attached/, config({ a: { command: 'x' } }), '--detach'],
    ];
    for (const [why, ...flags] of cases) {
      const { code, stderr } = await box.agent(flags, 'hello');
      assert.deepEqual([code, why.test(stderr), stderr.includes('SECRET')], [125, true, false], stderr);
    }
  });
});
