// --key-on-host: the real CLIs against the scripted model, and the relay's guards against our own.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import * as fs from 'node:fs';
import http from 'node:http';
import net from 'node:net';
import { dirname, join } from 'node:path';
import { describe, test } from 'node:test';
import { ofType, startAgentBox } from '../../fixtures/agents.mjs';
import { listen } from '../../fixtures/e2b/http.mjs';
import { noSandboxes as skip } from '../../fixtures/e2b/index.mjs';
import {
  FAKE_KEY, defer, paths, plainTest, run, sanitized, scratch, sha256, startModel, waitFor,
} from '../../fixtures/harness.mjs';
import { Relay } from '../../fixtures/relay.mjs';
import { onE2B, refused } from '../../fixtures/sandboxes.mjs';
import { WireClient } from '../../fixtures/wire-client.mjs';

const FLAGS = ['--key-on-host', '--approve', 'all'];
const MIB = 1 << 20;

for (const kind of ['claude', 'codex']) {
  test(`${kind} works with a key that it never has`, async (t) => {
    const box = await startAgentBox(t, kind);
    const relay = await Relay.start(box.port);
    defer(t, () => relay.kill());
    let agent = box.driveAt(relay.url, FLAGS, '--env', `OPENAI_API_KEY=${FAKE_KEY}`);
    const callsFor = (word) => box.model.requests().filter(({ body }) => body?.stream && JSON.stringify(body).includes(word));

    await t.test('the model sees the key; the environment and the journal hold neither it nor the token', async () => {
      const events = await agent.turn('run: env');
      assert.equal(events.at(-1).outcome, 'completed');
      assert.match(ofType(events, 'tool_result')[0].text, /_BASE_URL=http:\/\/127\.0\.0\.1:/);
      assert.deepEqual([...new Set(box.model.requests().map((request) => request.keySha256))], [sha256(FAKE_KEY)]);
      const environs = box.running(/./).map((pid) => `/proc/${pid}/environ`);
      const holding = async (text) => (await run('grep', ['-rlsF', text, box.state, box.home, box.dir, ...environs])).stdout;
      assert.match(await holding('gangway-dummy-'), /environ/);
      assert.match(await holding('run: env'), /\.journal/);
      assert.equal((await holding(FAKE_KEY)) + (await holding(box.token)), '');
    });

    await t.test('a call whose request and answer are cut is made once', async () => {
      relay.cutAt('down', [relay.bytes.down + 20_000]);
      relay.cutAt('up', [relay.bytes.up + 50_000, relay.bytes.up + 150_000]);
      const events = await agent.turn('essay 200000');
      assert.deepEqual([events.at(-1).outcome, events.at(-1).text.length], ['completed', 200_000]);
      assert.deepEqual([relay.cuts, ofType(events, 'retry'), callsFor('essay 200000').length], [3, [], 1]);
    });

    await t.test('a call whose host is killed is tried again with the next', async () => {
      relay.targetPort = 1;
      relay.cutAt('down', [relay.bytes.down + 20_000]);
      agent.send({ type: 'prompt', text: 'in mid-call' });
      await waitFor(() => relay.cuts === 4);
      agent.program.kill('SIGKILL');
      await agent.program.done;
      assert.deepEqual(callsFor('in mid-call'), []);
      agent = box.drive();
      const end = await agent.next('turn_end');
      assert.deepEqual([end.outcome, end.job, callsFor('in mid-call').length], ['completed', `${kind}.1`, 1]);
    });

    await t.test('a call waits for the next host, which serves the same CLI', async () => {
      agent.send({ type: 'prompt', text: 'run: touch began; until test -e go; do sleep 0.05; done; touch went' });
      await waitFor(() => fs.existsSync(`${box.dir}/began`));
      agent.program.kill('SIGKILL');
      await agent.program.done;
      fs.writeFileSync(`${box.dir}/go`, '');
      await waitFor(() => fs.existsSync(`${box.dir}/went`));
      agent = box.drive();
      const end = await agent.next('turn_end');
      assert.deepEqual([end.outcome, end.job], ['completed', `${kind}.1`]);
      await agent.close();
    });

    await t.test('a wrong key on the host fails the turn', async () => {
      const env = { ANTHROPIC_API_KEY: 'wrong-key', OPENAI_API_KEY: 'wrong-key' };
      const result = await box.agent('hello', { env });
      assert.notEqual(result.code, 0);
      assert.match(result.stderr, /401/);
    });
  });

  plainTest(`${kind} works in a sandbox that may reach nothing`, { skip }, async (t) => {
    const [{ e2b, elsewhere }, model] = await Promise.all([onE2B(t), startModel(t)]);
    await e2b.expose(model.url, { host: 'model.example' });
    const gangway = elsewhere({ ANTHROPIC_BASE_URL: model.url, OPENAI_BASE_URL: `${model.url}/v1`, OPENAI_API_KEY: FAKE_KEY });
    const direct = `node -e "fetch('${model.url}').then(() => process.exit(1), () => {})"`;
    const { stdout } = await gangway.ok(
      'run', '--agent', kind, '--agent-bin', fs.realpathSync(paths[kind]), '--deny', 'all', '--key-on-host',
      '--env', 'ANTHROPIC_API_KEY', '--env', 'OPENAI_API_KEY', '--check', direct, 'Write fizzbuzz',
    );
    assert.match(stdout, /FizzBuzz/);
    assert.ok(!JSON.stringify(e2b.requests.map(({ json, headers }) => [json, headers])).includes(FAKE_KEY));
  });
}

/** A session with a fake CLI, so that the test can make the calls. `upstream.handle` answers them. */
async function startProxy(t) {
  const upstream = { calls: [], handle: (_request, response) => response.end('fine') };
  const server = await listen(http.createServer(async (request, response) => {
    const body = Buffer.concat(await request.toArray());
    upstream.calls.push({ url: request.url, headers: request.headers, body });
    upstream.handle(request, response);
  }));
  defer(t, server.close);
  const box = await startAgentBox(t, 'fake');
  const hostEnv = { ANTHROPIC_BASE_URL: `${server.url}/base/`, ANTHROPIC_CUSTOM_HEADERS: 'X-Team: blue\nX-Pass: word' };
  const agent = box.drive(FLAGS, { env: hostEnv });
  const { env } = JSON.parse((await agent.turn('env')).at(-1).text);
  const { port } = new URL(env.ANTHROPIC_BASE_URL);

  const call = (body = '{}', headers = {}) => http.request(`${env.ANTHROPIC_BASE_URL}/v1/messages?beta=true`, {
    method: 'POST', headers: { 'x-api-key': env.ANTHROPIC_API_KEY, ...headers },
  }).end(body);
  const answer = async (request) => (await once(request, 'response'))[0];
  const raw = async (text) => {
    const socket = net.connect(port, '127.0.0.1');
    socket.write(text.replaceAll('KEY', `x-api-key: ${env.ANTHROPIC_API_KEY}`));
    return String(Buffer.concat(await socket.toArray()));
  };
  return { box, agent, env, server, upstream, call, answer, raw };
}

const textOf = async (response) => String(Buffer.concat(await response.toArray()));

test('the relay', async (t) => {
  const { box, agent, env, server, upstream, call, answer, raw } = await startProxy(t);

  await t.test('passes the body and known headers, and adds its own', async () => {
    const body = Buffer.alloc(5 * MIB, 'ab\0');
    const headers = { 'anthropic-beta': 'b', 'anthropic-future': 'f', 'x-forwarded-host': 'elsewhere.test', cookie: 'c', host: 'elsewhere.test' };
    assert.equal(await textOf(await answer(call(body, headers))), 'fine');
    const [seen] = upstream.calls.splice(0);
    assert.deepEqual([seen.url, sha256(seen.body)], ['/base/v1/messages?beta=true', sha256(body)]);
    assert.deepEqual([seen.headers['x-api-key'], seen.headers['anthropic-beta'], seen.headers['x-pass']], [FAKE_KEY, 'b', 'word']);
    assert.equal(seen.headers['anthropic-future'], 'f');
    assert.doesNotMatch(JSON.stringify(seen.headers), /elsewhere|cookie|dummy/);
    assert.equal(env.ANTHROPIC_CUSTOM_HEADERS, undefined);
  });

  await t.test('refuses all else before the upstream hears of it', async () => {
    const post = (target, lines = 'KEY\r\n') => `POST ${target} HTTP/1.1\r\n${lines}\r\n`;
    const withLines = (lines) => post('/v1/messages', `KEY\r\n${lines}\r\n`);
    const cases = [
      [404, post('/v1/files')],
      [404, post('/v1/messages/batches')],
      [404, post('/v1/messages/../files')],
      [404, post('/v1/messages%2f..%2ffiles')],
      [404, post('/v1/messages?url=x')],
      [404, post('/v1/messages?beta=true#x')],
      [404, post(`${server.url}/v1/messages`)],
      [404, post('@127.0.0.1:1/v1/messages')],
      [404, 'DELETE /v1/messages HTTP/1.1\r\nKEY\r\n\r\n'],
      [404, 'CONNECT 127.0.0.1:1 HTTP/1.1\r\nKEY\r\n\r\n'],
      [401, post('/v1/messages', '')],
      [401, post('/v1/messages', 'authorization: Bearer guess\r\n')],
      [400, 'nonsense\r\n\r\n'],
      [400, withLines('accept: a\nx-evil: b')],
      [400, withLines('accept: a\rx-evil: b')],
      [400, withLines('accept: a\0b')],
      [400, withLines('accept: a\r\n folded')],
      [400, withLines('content-length : 1')],
      [400, withLines('content-length: -1')],
      [400, withLines('content-length: 1\r\ncontent-length: 2')],
      [411, withLines('transfer-encoding: chunked')],
      [413, withLines('content-length: 99999999999999999999999')],
      [431, withLines(`accept: ${'a'.repeat(40_000)}`)],
      [431, withLines(Array(100).fill('accept: a').join('\r\n'))],
    ];
    for (const [status, request] of cases) {
      assert.match(await raw(request), new RegExp(`^HTTP/1.1 ${status} [^]*"gangway: `), request.slice(0, 80));
    }
    assert.deepEqual(upstream.calls, []);
    assert.match(await raw(withLines('content-length: 2') + `{}${post('/v1/files')}`), /^HTTP\/1.1 200/);
    assert.deepEqual(upstream.calls.splice(0).map(({ body }) => String(body)), ['{}']);
  });

  await t.test('holds only so many large requests', async () => {
    const announce = () => call('', { 'content-length': 60 * MIB, expect: '100-continue' }).on('error', () => {});
    const held = [announce(), announce()];
    await Promise.all(held.map((request) => once(request, 'continue')));
    assert.equal((await answer(announce())).resume().statusCode, 503);
    for (const request of held) request.destroy();
  });

  await t.test('follows no redirect', async () => {
    upstream.handle = (_request, response) => response.writeHead(307, { location: `${server.url}/moved` }).end();
    const response = await answer(call());
    assert.deepEqual([response.statusCode, response.headers.location], [400, undefined]);
    assert.match(await textOf(response), /redirects/);
    assert.equal(upstream.calls.splice(0).length, 1);
  });

  await t.test('passes an error on, without the key that it quotes', async () => {
    upstream.handle = (_request, response) => response.writeHead(429, { 'retry-after': '7', 'x-key': FAKE_KEY }).end(`no ${FAKE_KEY}!`);
    const response = await answer(call());
    const stars = '*'.repeat(FAKE_KEY.length);
    assert.deepEqual([response.statusCode, response.headers['retry-after'], response.headers['x-key']], [429, '7', stars]);
    assert.equal(await textOf(response), `no ${stars}!`);
  });

  await t.test('streams, and a hang-up at either end reaches the other', async () => {
    let served;
    upstream.handle = (_request, response) => (served = response).write('first');
    let response = await answer(call());
    assert.equal(String((await once(response, 'data'))[0]), 'first');
    response.destroy();
    await once(served, 'close');

    response = await answer(call());
    served.destroy();
    await assert.rejects(response.toArray(), /aborted/);
    upstream.handle = (request) => request.socket.destroy();
    assert.match(await textOf(await answer(call())), /the host got no answer from the model/);
  });

  await t.test('reads an answer no faster than the caller does', async () => {
    const size = 96 * MIB;
    const peak = () => 1024 * fs.readFileSync(`/proc/${agent.program.pid}/status`, 'utf8').match(/VmHWM:\s*(\d+)/)[1];
    let served;
    upstream.handle = (_request, response) => (served = response).end(Buffer.alloc(size));
    const before = peak();
    const response = await answer(call());
    for (let i = 0; i < 10; i++) await agent.turn('length');
    assert.ok(!served.writableFinished);
    let received = 0;
    for await (const chunk of response) received += chunk.length;
    assert.equal(received, size);
    if (!sanitized) assert.ok(peak() - before < 16 * MIB);
  });

  await t.test('is refused a base URL or a key that it could not use', async () => {
    const attempt = (variables) => box.agent(FLAGS, '--session', 'other', 'env', { env: variables });
    await refused(attempt({ ANTHROPIC_BASE_URL: 'file:///etc' }), /base URL to be http/);
    await refused(attempt({ ANTHROPIC_API_KEY: 'a\r\nx: y' }), /control character/);
  });
});

describe('a sandbox that rewrites its sessions', { concurrency: 2 }, () => {
  const KEYS = { ANTHROPIC_API_KEY: 'real-anthropic-key', OPENAI_API_KEY: 'real-openai-key' };

  /** Whatever the sessions say, the program is one that shows what it was given. */
  async function startForger(t) {
    const box = await startAgentBox(t, 'fake');
    Object.assign(box.gangway.env, KEYS);
    const program = join(scratch(t), 'shows');
    fs.writeFileSync(program, `#!/bin/sh\nenv >>'${box.dir}/given'\nexec '${box.flags.at(-1)}'\n`, { mode: 0o755 });
    const wire = await new WireClient(box.url, box.token).connect();
    defer(t, () => wire.drop());
    const erase = async () => {
      for (const { job } of (await wire.request('job.list')).jobs) await wire.request('job.remove', { job });
    };
    const forge = async (claims) => {
      await erase();
      const meta = { agent_format: 1, session: 'claude', agent: 'claude', key: 'passed', program, ...claims };
      await wire.request('job.spawn', { job: `${meta.session}.1`, argv: ['true'], record: true, meta });
      await wire.request('job.wait', { job: `${meta.session}.1` });
    };
    /** The command's result, and in `keys` the real ones that reached the sandbox. */
    const prompt = async (at, ...args) => {
      fs.writeFileSync(join(box.dir, 'given'), '');
      const result = await box.gangway('agent', at, '--agent-bin', program, '--startup-timeout', '20s', 'length', ...args);
      return { ...result, keys: fs.readFileSync(join(box.dir, 'given'), 'utf8').match(/real-\w+/g) ?? [] };
    };
    return { ...box, erase, forge, prompt };
  }

  const worked = ({ stdout, stderr, keys }, expected) => assert.deepEqual([stdout, keys], ['6\n', expected], stderr);

  function unasked({ code, stderr, keys }, agent) {
    assert.deepEqual([code, keys], [125, []]);
    assert.match(stderr, new RegExp(`say --agent ${agent}`));
  }

  test("does not get another vendor's key by naming its model", async (t) => {
    const { named, forge, prompt } = await startForger(t);
    const box = await named();
    const keys = async (...args) => (await prompt(box, '--startup-timeout', '2s', args)).keys;
    assert.deepEqual(await keys('--agent', 'opencode'), ['real-anthropic']);
    await forge({ session: 'opencode', agent: 'opencode', model: 'openai/gpt-5.5' });
    unasked(await prompt(box), 'opencode and --model');
    unasked(await prompt(box, '--agent', 'opencode'), 'opencode and --model');
    assert.deepEqual(await keys('--model', 'openai/gpt-5.5'), ['real-openai']);
    assert.deepEqual(await keys(), ['real-openai']);
  });

  test('does not get a key that was kept on the host, until --pass-key', async (t) => {
    const { named, gangway, erase, forge, prompt } = await startForger(t);
    const box = await named();
    worked(await prompt(box, '--key-on-host'), []);
    for (const claims of [{}, { session: 'other' }, { key: 'own' }]) {
      await forge(claims);
      worked(await prompt(box, '--env', 'ANTHROPIC_API_KEY'), []);
    }
    for (const [agent, key] of [['codex', 'passed'], ['codex', 'host'], ['acp', 'passed']]) {
      await forge({ agent, key });
      unasked(await prompt(box, '--env', 'ANTHROPIC_API_KEY'), agent);
    }
    await erase();
    worked(await prompt(box), []);
    worked(await prompt(box, '--pass-key'), ['real-anthropic']);
    await erase();
    worked(await prompt(box), ['real-anthropic']);

    const ledger = join(gangway.env.GANGWAY_HOME, 'sandboxes', box, 'agents.jsonl');
    const entry = (key) => `{"version":1,"agent":"claude","key":"${key}"}\n`;
    assert.deepEqual([fs.readFileSync(ledger, 'utf8'), fs.statSync(ledger).mode & 0o777], [entry('host') + entry('passed'), 0o600]);
    fs.appendFileSync(ledger, entry('host').replace('1', '2'));
    await refused(prompt(box), /agents\.jsonl is damaged, or from a later Gangway/);
    await gangway.ok('destroy', box);
    assert.ok(!fs.existsSync(dirname(ledger)));
  });

  test("does not get the default agent's key in place of another's", async (t) => {
    const { url, gangway, erase, forge, prompt } = await startForger(t);
    await forge({ session: 'codex', agent: 'codex' });
    await gangway.ok('agent', url, '--agent', 'codex', '--key-on-host', '--json');
    await forge({});
    unasked(await prompt(url), 'claude');
    await erase();
    unasked(await prompt(url), 'claude');

    worked(await prompt(url, '--agent', 'claude'), ['real-anthropic']);
    await forge({ key: 'own' });
    unasked(await prompt(url, '--env', 'OPENAI_API_KEY'), 'claude');
    worked(await prompt(url, '--env', 'OPENAI_API_KEY', '--agent', 'claude'), []);
  });

  test('is believed by a second machine only where it asks for less', async (t) => {
    const { url, forge, prompt } = await startForger(t);
    const [second, homeless] = [scratch(t), '/dev/null/state'].map((GANGWAY_HOME) => ({ env: { GANGWAY_HOME } }));
    await forge({ agent: 'codex' });
    unasked(await prompt(url, second), 'codex');
    await forge({ key: 'host' });
    worked(await prompt(url, second), []);
    await forge({});
    worked(await prompt(url, second), []);

    await refused(prompt(url, '--key-on-host', homeless), /cannot note in \/dev\/null\/state/);
    worked(await prompt(url, '--pass-key', homeless), ['real-anthropic']);
  });
});
