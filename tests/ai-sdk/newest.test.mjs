import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { startRegistry } from '../fixtures/e2b/registry.mjs';
import { defer, paths, waitFor } from '../fixtures/harness.mjs';
import { converse, scenarios } from './scenarios.mjs';

const project = await scenarios('1.0.122');
const { HarnessAgent, createGangway } = project;

test("the manual's example", async (t) => {
  const [sandbox, settings] = [project.provider(t), project.settingsFor('claude')];

  const agent = new HarnessAgent({ harness: createGangway(settings), sandbox });
  const session = await agent.createSession();
  const { text } = await agent.generate({ session, prompt: 'Write fizzbuzz.js and run it.' });
  await session.destroy();

  assert.match(text, /FizzBuzz/);
});

test('with no settings the CLI is installed on first use, after a failed try too, and only once', async (t) => {
  const registry = await startRegistry(t);
  const sandbox = project.provider(t, { npm_config_registry: registry.url, npm_config_fetch_retries: '0' });
  const sandboxSession = await sandbox.createSession({ sessionId: 'bare' });
  const agent = new HarnessAgent({ harness: createGangway({ bind: '127.0.0.1' }) });
  const ask = async (prompt) => {
    const session = await agent.createSession({ sandboxSession });
    return agent.generate({ session, prompt }).finally(() => session.destroy());
  };
  registry.breakDownload();
  await assert.rejects(ask('hello'), /installing Claude Code [\d.]+ failed/);
  assert.equal((await ask('hello')).text, 'You said: hello');
  const asked = registry.requests.length;
  assert.equal((await ask('again')).text, 'You said: again');
  assert.equal(registry.requests.length, asked);
});

test('opencode: a command, its file and a host tool', async (t) => {
  const inputSchema = project.z.object({ a: project.z.number(), b: project.z.number() });
  const user = await converse(t, project, 'opencode', { tools: { add: { description: 'Adds', inputSchema, execute: ({ a, b }) => a + b } } });
  const { steps } = await user.ask('run: echo >made');
  assert.deepEqual(steps.flatMap((step) => step.toolCalls).map(({ toolName }) => toolName), ['bash', 'fileChange']);
  assert.match((await user.ask('hosttool')).text, /said:\s+5/);
});

test('a warning is a raw part', async (t) => {
  const user = await converse(t, project, 'claude');
  const parts = [];
  for await (const part of (await user.stream({ prompt: 'delegate: http 400' })).fullStream) parts.push(part);
  const warnings = parts.filter(({ type }) => type === 'raw').map(({ rawValue }) => rawValue);
  assert.deepEqual(warnings.map(({ type, kind }) => [type, kind]), [['warning', 'subagent']]);
  assert.equal(parts.at(-1).type, 'finish');
});

for (const kind of ['claude', 'codex']) {
  test(`${kind}: structured output`, async (t) => {
    const { Output } = await import(join(paths.root, 'host/ai-sdk/node_modules/ai/dist/index.js'));
    const output = Output.object({ schema: project.z.object({ answer: project.z.number() }) });
    const user = await converse(t, project, kind, { output });
    assert.deepEqual((await user.ask('structured')).output, { answer: 42 });
  });
}

test('steering, a model and headers', async (t) => {
  const user = await converse(t, project, 'claude', { model: 'claude-sonnet-4-5', headers: { 'x-mark': 'yes' } });
  const result = user.ask('run: touch began; until test -e go; do sleep 0.05; done');
  await waitFor(() => fs.existsSync(user.file('began')));
  await user.agent.experimental_steer({ session: user.session, text: 'STEER_MARK' });
  fs.writeFileSync(user.file('go'), '');
  await result;
  const { body, headers } = project.model.requests().at(-1);
  assert.match(body.model, /claude-sonnet-4-5/);
  assert.equal(headers['x-mark'], 'yes');
  assert.ok(JSON.stringify(body).includes('STEER_MARK'));
});

test("sessions that start at once in the caller's sandbox share one port", async (t) => {
  const sandboxSession = await project.provider(t).createSession({ sessionId: 'mine' });
  const agent = new HarnessAgent({ harness: createGangway(project.settingsFor('claude')) });
  const answers = await Promise.all(['one', 'two'].map(async (prompt) => {
    const session = await agent.createSession({ sandboxSession });
    const { text } = await agent.generate({ session, prompt });
    await session.destroy();
    return text;
  }));
  assert.deepEqual(answers, ['You said: one', 'You said: two']);
  await waitFor(() => sandboxSession.processes().length === 2); // the bridge and its guardian
});

test('without a command of its own, the package takes the one on PATH', async (t) => {
  const bin = join(project.dir, 'node_modules/gangway-ai-sdk/bin');
  const { PATH } = process.env;
  fs.renameSync(bin, `${bin}.away`);
  defer(t, () => {
    fs.renameSync(`${bin}.away`, bin);
    process.env.PATH = PATH;
  });
  process.env.PATH = project.dir;
  await assert.rejects(converse(t, project, 'claude'), /cannot be run/);
  process.env.PATH = paths.build;
  assert.equal((await (await converse(t, project, 'claude')).ask('hello')).text, 'You said: hello');
});
