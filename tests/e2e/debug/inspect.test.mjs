// The server of `gangway inspect`, and --html, without a browser. inspect-page.slow.mjs has the page.
import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { test } from 'node:test';
import { parseLines } from '../../fixtures/agents.mjs';
import { command, defer, fileScope, plainTest, run, startBridge, waitFor } from '../../fixtures/harness.mjs';
import { ask, startInspector, startScriptedBox } from '../../fixtures/inspector.mjs';
import { Relay } from '../../fixtures/relay.mjs';

const SECRET = 'hunter2-hunter2-hunter2';

const shared = await startScriptedBox(fileScope(), { hostEnv: { SPELL_TOKEN: SECRET } });
const inspect = (t, ...args) => startInspector(command(t, shared.gangway.env), ...args);
const events = (lines) => lines.flatMap(({ event }) => event ?? []);

/** Reads a live feed: `await until(wanted)` gives its lines up to the next that is wanted. */
function reader(t, response) {
  defer(t, () => response.destroy());
  response.on('error', () => {});
  const lines = createInterface({ input: response })[Symbol.asyncIterator]();
  return async (wanted) => {
    const read = [];
    do read.push(JSON.parse((await lines.next()).value));
    while (!wanted(read.at(-1)));
    return read;
  };
}

test('the secret works once, and nothing about the sandbox is told without the key', async (t) => {
  const { port, origin, secret, enter, program } = await inspect(t, shared.url);
  const bearing = (token) => ({ origin, authorization: token && `Bearer ${token}` });
  const statuses = (token) => Promise.all([['GET', '/survey'], ['GET', '/feed?job=x'], ['POST', '/answer'], ['POST', '/act']]
    .map(async ([method, path]) => (await ask(port, method, path, bearing(token))).status));
  for (const token of [undefined, 'guess', secret]) assert.deepEqual(await statuses(token), [403, 403, 403, 403]);
  for (const token of [undefined, secret.slice(0, -1), `${secret}0`]) {
    assert.equal((await ask(port, 'POST', '/enter', bearing(token))).status, 403);
  }

  const { key } = await enter();
  assert.deepEqual(await statuses(key), [200, 200, 400, 400]);
  const again = await ask(port, 'POST', '/enter', bearing(secret));
  assert.deepEqual([again.status, again.text.includes('only once')], [403, true]);
  assert.equal((await ask(port, 'POST', '/enter', bearing(key))).status, 403);

  const [, next] = await program.waitForOutput(/\n.*#secret=(.*)\n/);
  assert.notEqual(next, secret);
  assert.equal((await ask(port, 'POST', '/enter', bearing(next))).status, 200);
});

test('another Host or Origin is refused, even with the key, and spends no secret', async (t) => {
  const { port, origin, secret, enter } = await inspect(t, shared.url);
  const authorization = `Bearer ${secret}`;
  for (const wrong of [{}, { origin: 'http://evil.test' }, { origin, host: 'evil.test' }]) {
    assert.equal((await ask(port, 'POST', '/enter', { authorization, ...wrong })).status, 403);
  }
  const { headers } = await enter();
  const status = async (path, changes) => (await ask(port, 'GET', path, { ...headers, ...changes })).status;
  for (const path of ['/', '/survey']) {
    const hosts = [`evil.test:${port}`, `127.0.0.1.evil.test:${port}`, `localhost:${port}0`, '127.0.0.1', '127.0.0.1:1'];
    for (const host of hosts) assert.equal(await status(path, { host, origin: `http://${host}` }), 403, host);
    assert.match(String(await status(path, { host: undefined })), /^40[03]$/);
    for (const other of ['null', 'http://127.0.0.1:1', `https://127.0.0.1:${port}`, `${origin}.evil.test`]) {
      assert.equal(await status(path, { origin: other }), 403, other);
    }
    assert.equal(await status(path, { origin: undefined }), 200);
    assert.equal(await status(path, { host: `localhost:${port}`, origin: `http://localhost:${port}` }), 200);
  }
  assert.equal((await ask(port, 'OPTIONS', '/survey', { origin: 'http://evil.test' })).status, 403);
});

test('it listens on loopback only, sends a strict policy, and outlives bad requests', async (t) => {
  const { port, enter, program } = await inspect(t, shared.url);
  const { stdout } = await run('ss', ['-Hltn', `sport = :${port}`]);
  assert.deepEqual(stdout.trim().split('\n').map((line) => line.split(/ +/)[3]), [`127.0.0.1:${port}`]);

  const { headers, get, answer } = await enter();
  const policy = (await get('/')).headers['content-security-policy'];
  assert.match(policy, /^default-src 'none'.*script-src 'sha256-[^' ]+';.*frame-ancestors 'none'/);
  assert.doesNotMatch(policy, /unsafe|\*|data:|http/);
  assert.equal((await get('/../etc/passwd')).status, 404);
  assert.equal((await ask(port, 'POST', '/answer', headers, '{"id":')).status, 400);
  assert.equal((await answer({ session: 'none', id: 'none.1:0', allow: true })).status, 404);
  await assert.rejects(ask(port, 'POST', '/answer', headers, 'x'.repeat(1 << 20)));
  for (const job of ['', '%ff%00', 'x'.repeat(500)]) {
    const { status, text } = await get(`/feed?job=${job}`);
    assert.ok(status === 400 || parseLines(text).at(-1).error, job);
  }
  assert.match(JSON.parse((await get('/feed?job=nothing')).text).error, /no job named/);
  const taken = await shared.gangway('inspect', shared.url, '--listen', port);
  assert.deepEqual([taken.code, /cannot listen.*in use/.test(taken.stderr)], [125, true]);
  program.kill('SIGINT');
  assert.equal((await program.done).code, 0);
});

test('it leaves the consumer be, and only an owner can answer, once', async (t) => {
  await shared.agent('--session', 'asker', '--detach', 'ask');
  const consumer = command(t, shared.gangway.env).start('agent', shared.url, '--session', 'asker', '--json');
  const [, id] = await consumer.waitForOutput(/"approval_request".*?"id":"([^"]+)"/);
  const epoch = async () => JSON.parse((await shared.gangway.ok('jobs', shared.url, '--json')).stdout)
    .find(({ job }) => job === 'asker.1').epoch;
  const before = await epoch();

  const { token } = JSON.parse((await shared.gangway.ok('token', 'new', shared.url, '--scope', 'observer', '--json')).stdout);
  const observer = await (await inspect(t, shared.url, { env: { GANGWAY_TOKEN: token } })).enter();
  const survey = JSON.parse((await observer.get('/survey?job=asker.1')).text);
  assert.deepEqual([survey.can_answer, survey.why.cause], [false, 'approval']);
  assert.equal((await observer.answer({ session: 'asker', id, allow: true })).status, 403);

  const owner = await (await inspect(t, shared.url)).enter();
  const until = reader(t, await owner.follow('asker.1'));
  const [line, { event }] = (await until(({ event }) => event?.type === 'approval_request')).slice(-2);
  assert.equal(event.id, id);
  assert.equal(JSON.parse(line.record.data).request.subtype, 'can_use_tool');
  assert.equal((await owner.answer({ session: 'asker', id, allow: false, reason: 'not now' })).status, 200);
  assert.equal((await owner.answer({ session: 'asker', id, allow: true })).status, 409);
  assert.equal((await until(({ event }) => event?.type === 'turn_end')).at(-1).event.text, 'deny not now');
  await consumer.waitForOutput('"turn_end"');
  assert.equal(await epoch(), before);
});

test('only an owner can act, an action is done once, and never on a turn that the page has not seen', async (t) => {
  await shared.agent('--session', 'acted', 'steps 1');
  const { token } = JSON.parse((await shared.gangway.ok('token', 'new', shared.url, '--scope', 'observer', '--json')).stdout);
  const observer = await (await inspect(t, shared.url, { env: { GANGWAY_TOKEN: token } })).enter();
  const prompt = { id: 'one', session: 'acted', turn: 1, kind: 'prompt', text: 'ask' };
  assert.equal((await observer.act(prompt)).status, 403);
  assert.equal(JSON.parse((await observer.get('/survey')).text).can_act, false);

  const { enter, program } = await inspect(t, shared.url);
  const { act, follow } = await enter();
  const failureOf = async (changes) => {
    let progress;
    await waitFor(async () => (progress = JSON.parse((await act({ ...prompt, ...changes })).text)).done);
    return progress.error ?? '';
  };
  assert.equal((await act({ ...prompt, kind: 'format' })).status, 400);
  assert.match(await failureOf({ id: 'none', session: 'nobody' }), /nobody/);
  assert.match(await failureOf({ id: 'empty', text: undefined }), /prompt/);
  assert.match(await failureOf({ id: 'idle', kind: 'interrupt' }), /has ended already/);
  assert.match(await failureOf({ id: 'back', kind: 'undo', to: 0 }), /project/);
  assert.deepEqual([await failureOf(), await failureOf()], ['', '']);
  assert.match(await failureOf({ id: 'late' }), /gone on to turn 2/);
  const told = events(await reader(t, await follow('acted.1'))(({ event }) => event?.type === 'approval_request'));
  assert.deepEqual(told.filter(({ type }) => /turn_start|steer/.test(type)).map(({ text }) => text), ['steps 1', 'ask']);
  program.kill();
  assert.equal((await program.done).code, 0);
  assert.equal(JSON.parse((await shared.gangway.ok('why', shared.url, 'acted', '--json')).stdout).cause, 'approval');
});

test('a feed has the events that `logs` prints, live and from a recording', async (t) => {
  await shared.agent('--session', 'steps', 'steps 300');
  await shared.gangway.ok('kill', shared.url, 'steps');
  const comparable = (list) => list.map(({ offset, ...event }) => event);
  const expected = comparable(parseLines((await shared.gangway.ok('logs', shared.url, 'steps', '--json')).stdout));
  assert.ok(expected.length > 900);
  const file = join(shared.gangway.cwd, 'steps.gwr');
  await shared.gangway.ok('save', shared.url, 'steps', file);
  for (const subject of [shared.url, file]) {
    const { get } = await (await inspect(t, subject)).enter();
    assert.deepEqual(comparable(events(parseLines((await get('/feed?job=steps.1')).text))), expected);
    const survey = JSON.parse((await get('/survey?job=steps.1')).text);
    assert.deepEqual([survey.live, survey.why.job], [subject !== file, 'steps.1']);
  }
});

test('secrets are masked in records, in deltas, in the survey and in --html', async (t) => {
  await shared.agent('--session', 'spell', '--env', 'SPELL_TOKEN', 'spell');
  const [head, tail] = [SECRET.slice(0, 10), SECRET.slice(10)];
  await shared.gangway.ok('exec', shared.url, '--detach', '--id', 'leak', '-c',
    `printf ${head}; sleep 0.3; echo ${tail}; sh -c 'sleep 600; :' ${SECRET}`);
  const { get, follow } = await (await inspect(t, shared.url)).enter();
  const stars = '*'.repeat(SECRET.length);

  const spelt = events(await reader(t, await follow('spell.1'))(({ event }) => event?.type === 'turn_end'));
  assert.equal(spelt.filter(({ type }) => type === 'text').map(({ text }) => text).join(''), `it is ${stars}, I think`);
  const leaked = await reader(t, await follow('leak'))(({ record }) => record?.data?.endsWith?.('\n'));
  assert.equal(leaked.filter(({ record }) => record?.type === 'stdout').map(({ record }) => record.data).join(''), `${stars}\n`);
  const survey = (await get('/survey?job=leak')).text;
  const { stdout: html } = await shared.gangway.ok('inspect', shared.url, 'leak', '--html', '-');
  for (const text of [survey, html]) assert.deepEqual([text.includes(stars), text.includes(SECRET)], [true, false]);
});

test('feeds are limited, a reader that leaves frees its place, and a long event is clipped', async (t) => {
  await shared.agent('--session', 'long', 'long 1000000');
  const { enter, program } = await inspect(t, shared.url);
  const { follow } = await enter();
  const responses = await Promise.all([1, 2, 3, 4].map(() => follow('long.1')));
  for (const until of responses.map((response) => reader(t, response))) {
    const { event, clipped } = (await until(({ event }) => event?.type === 'tool_result')).at(-1);
    assert.deepEqual([event.text.length, clipped], [256 * 1024, true]);
  }
  assert.equal((await follow('long.1')).resume().statusCode, 503);
  responses[0].destroy();
  await waitFor(async () => (await follow('long.1')).on('error', () => {}).resume().statusCode === 200);
  program.kill();
  assert.equal((await program.done).code, 0);
});

plainTest('memory stays flat when a job floods a page that does not read', async (t) => {
  const { gangway, url } = await startBridge(t);
  const inspector = await startInspector(gangway, url);
  const { follow, get } = await inspector.enter();
  await gangway.ok('exec', url, '--detach', '--id', 'flood', '-c', 'yes $(seq 100) | head -c 80000000');
  const [stuck, reading] = [await follow('flood'), await follow('flood')];
  defer(t, () => stuck.destroy());
  let received = 0;
  for await (const chunk of reading) received += chunk.length;
  assert.ok(received > 80_000_000);
  assert.equal((await get('/survey')).status, 200);
  const [, peakKiB] = fs.readFileSync(`/proc/${inspector.program.pid}/status`, 'utf8').match(/VmHWM:\s+(\d+)/);
  assert.ok(peakKiB < 50_000, `${peakKiB} KiB`);
});

test('a survey reads only what is new in the journal, and tells a job from the last of its name', async (t) => {
  const box = await startScriptedBox(t); // a survey also looks at every other session
  const relay = await Relay.start(box.port);
  defer(t, () => relay.kill());
  const { get } = await (await startInspector(box.gangway, relay.url)).enter();
  const why = async (job) => JSON.parse((await get(`/survey?job=${job}`)).text).why;
  const crossed = () => relay.bytes.down;
  await box.agent('--session', 'again', 'long 1000000');
  assert.equal((await why('again.1')).cause, 'idle');
  const first = crossed();
  assert.equal((await why('again.1')).cause, 'idle');
  await box.agent('--session', 'again', 'ask');
  assert.equal((await why('again.1')).cause, 'approval');
  assert.ok(first > 1e6 && crossed() - first < 2e5, `${first}, then ${crossed() - first} bytes`);

  for (const word of ['one', 'two']) {
    await box.gangway.ok('exec', box.url, '--record', '--id', 'reused', '--', 'echo', word);
    assert.deepEqual((await why('reused')).moments.filter(({ type }) => type === 'stdout').map(({ text }) => text), [word]);
    await box.gangway.ok('kill', box.url, 'reused', '--remove');
  }
});

test('a feed goes on where it was after the link is lost', async (t) => {
  const relay = await Relay.start(shared.port);
  defer(t, () => relay.kill());
  await shared.gangway.ok('exec', shared.url, '--detach', '--id', 'patient', '-c',
    'echo one; until [ -e go ]; do sleep 0.05; done; echo two');
  const { follow, get } = await (await inspect(t, relay.url, '--ping', '500ms')).enter();
  const until = reader(t, await follow('patient'));
  await until(({ record }) => record?.data === 'one\n');
  relay.freeze();
  fs.writeFileSync(join(shared.dir, 'go'), '');
  await waitFor(() => relay.connections > 1);
  assert.match((await get('/survey')).text, /link to the sandbox is down/);
  relay.thaw();
  relay.cut();
  const rest = await until(({ record }) => record?.type === 'exited');
  assert.deepEqual(rest.filter(({ record }) => record?.type === 'stdout').map(({ record }) => record.data), ['two\n']);
});

test('a recording is told from a sandbox as `why` tells it, and --env-file names secrets', async (t) => {
  const { gangway, named } = await startBridge(t);
  const box = await named();
  await gangway.ok('exec', box, '--record', '--id', 'saved', '--', 'true');
  for (const name of [box, 'my_run']) await gangway.ok('save', box, name);
  await gangway.ok('exec', box, '--record', '--id', 'later', '--', 'echo', SECRET);
  fs.writeFileSync(join(gangway.cwd, '.env'), `MY_TOKEN=${SECRET}\n`);
  const { stdout: html } = await gangway.ok('inspect', box, 'later', '--html', '-', '--env-file', '.env');
  assert.deepEqual([html.includes('*'.repeat(SECRET.length)), html.includes(SECRET)], [true, false]);
  assert.match((await gangway.ok('why', box)).stdout, /^Job later/);
  assert.match((await gangway.ok('why', 'my_run')).stdout, /^Job saved/);
  assert.match((await gangway('why', 'my_run', '--mask', `A=${SECRET}`)).stderr, /give --mask to `gangway save`/);
});

test('bad arguments are explained, and overwrite nothing', async () => {
  const { gangway, url } = shared;
  const path = (name) => join(gangway.cwd, name);
  await gangway.ok('exec', url, '--record', '--id', 'short', '--', 'true');
  await gangway.ok('save', url, 'short', 'short.gwr');
  fs.writeFileSync(path('kept.html'), 'kept');
  const [recording, files] = [fs.readFileSync(path('short.gwr')), fs.readdirSync(gangway.cwd)];
  for (const [args, message] of [
    [[url, 'nope', '--html', 'kept.html'], /no job or session named nope/],
    [['short.gwr', '--html', './short.gwr'], /is the recording itself/],
    [['short.gwr', '--html', 'no/such/folder.html'], /cannot write no\/such\/folder.html/],
    [['short.gwr', '--html', '/dev/full'], /cannot write \/dev\/full/],
    [['kept.html'], /kept.html.*not a.*recording/],
    [['missing.gwr'], /missing.gwr/],
    [['nobox'], /nobox/],
    [[url, '--listen', '70000'], /needs a port/],
  ]) {
    const { code, stderr } = await gangway('inspect', args);
    assert.equal(code, 125, stderr);
    assert.match(stderr, message);
  }
  assert.deepEqual(fs.readdirSync(gangway.cwd), files);
  assert.deepEqual([fs.readFileSync(path('kept.html'), 'utf8'), fs.readFileSync(path('short.gwr'))], ['kept', recording]);
});
