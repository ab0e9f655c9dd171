// What a session keeps from one command to the next, and what each command says of it. The agent
// is the fake one.
import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { flagsFor, ofType, parseLines, startAgentBox } from '../../fixtures/agents.mjs';
import { noSandboxes } from '../../fixtures/e2b/index.mjs';
import { FAKE_KEY, paths, run, scratch } from '../../fixtures/harness.mjs';
import { Relay } from '../../fixtures/relay.mjs';
import { withBox } from '../../fixtures/sandboxes.mjs';

const SERVERS = JSON.stringify({ mcpServers: { toy: { command: 'toy', env: { TOKEN: 'secret-1' } } } });
const prompts = async (box) => {
  const events = parseLines((await box.gangway.ok('logs', box.url, 'claude', '--json')).stdout);
  return events.filter(({ type }) => type === 'turn_start' || type === 'steer').map(({ text }) => text);
};

/** What the CLI that takes this command's prompt was started with. */
async function launched(attempt) {
  const { stdout, stderr } = await attempt;
  const [end] = ofType(parseLines(stdout), 'turn_end');
  assert.ok(end, stderr);
  return { job: end.job, stderr, ...JSON.parse(end.text) };
}

describe('sessions', { concurrency: 2 }, () => {
  test('a new CLI keeps the set-up of the one before, or the command says what it loses', async (t) => {
    const box = await startAgentBox(t, 'fake');
    const ask = (...args) => launched(box.agent('--json', args, 'env'));
    const skill = scratch(t);
    fs.writeFileSync(join(skill, 'SKILL.md'), '# A skill\n');
    const first = await ask('--mcp-config', SERVERS, '--env', 'A=secret-2', '--env', 'ANTHROPIC_API_KEY', '--skill', skill,
      '--instructions', 'Be brief.', '--tool', '{"name":"add"}');
    const setUp = ({ argv, env }) => [env.A, argv.filter((arg) => /^--(mcp-config=\/|add-dir)/.test(arg))];
    assert.equal(setUp(first)[1].length, 2);
    fs.rmSync(join(skill, 'SKILL.md'));

    const capped = await ask('--max-cost', '5');
    assert.deepEqual([capped.job, setUp(capped)], ['claude.2', setUp(first)]);
    assert.match(capped.stderr, /will lack what was not given again: the host tool add\n/);
    await box.gangway.ok('kill', box.url, 'claude');
    const resumed = await ask();
    assert.deepEqual([resumed.job, setUp(resumed), /lack/.test(resumed.stderr)], ['claude.3', setUp(first), false]);
    const journal = (await box.gangway.ok('logs', box.url, 'claude.3', '--json')).stdout;
    assert.match(journal, /Be brief/);

    assert.doesNotMatch((await box.gangway.ok('jobs', box.url, '--json')).stdout, /secret/);
    const file = join(box.state, 'agents/claude/setup.json');
    assert.deepEqual([fs.statSync(file).mode & 0o777, fs.readFileSync(file).includes(FAKE_KEY)], [0o600, false]);

    const other = await ask('--env', 'B=1');
    assert.deepEqual(setUp(other), [undefined, []]);
    assert.match(other.stderr, /again: the MCP server toy, the instructions, the skill \S+, the variable A\n.*starting/);
    fs.rmSync(file); // as a release that did not write it leaves things
    assert.match((await ask('--model', 'm')).stderr, /will lack .*: any variables, instructions/);
  });

  test('`approve`, `wait` and `why` say that no controller holds the key', async (t) => {
    const box = await startAgentBox(t, 'fake');
    assert.equal((await box.agent('--key-on-host', 'ask')).code, 4);
    const [id] = (await box.gangway.ok('approve', box.url)).stdout.split(' ');
    assert.match((await box.gangway.ok('why', box.url)).stdout, /for approval of/);
    const [{ pid }] = JSON.parse((await box.gangway.ok('jobs', box.url, '--json')).stdout);
    process.kill(pid, 'SIGSTOP'); // the fake one has no model to wait for
    const said = /no controller holds the key[^]*gangway attach ws:\S+ claude/;
    assert.match((await box.gangway.ok('approve', box.url, id, 'allow')).stderr, said);
    const waiter = box.gangway.start('wait', box.url, 'claude');
    await waiter.waitForOutput(said, 'stderr');
    process.kill(pid, 'SIGCONT');
    assert.equal((await waiter.done).stdout, 'allow\n');

    const host = box.drive('block');
    await host.next('tool_result');
    assert.match((await box.gangway.ok('why', box.url)).stdout, /waiting for the model/);
    host.send({ type: 'detach' });
    await host.program.done;
    assert.match((await box.gangway.ok('why', box.url)).stdout, said);
  });

  test('a command that is displaced says whether its prompt was sent', async (t) => {
    const box = await startAgentBox(t, 'fake');
    const sent = box.drive('block');
    await sent.next('tool_result');
    const unsent = box.drive('--since', 'turn');
    assert.match((await sent.program.done).stderr, /taken over the session claude; this one's prompt was sent/);
    await unsent.next('tool_result');
    await box.agent('length');
    assert.match((await unsent.program.done).stderr, /taken over the session claude; no prompt was sent/);
  });

  test('of two commands at once, on a new session or an old one, each tells the truth', async (t) => {
    const box = await startAgentBox(t, 'fake');
    const relay = await Relay.start(box.port, { delayMs: 20 }); // so that they overlap
    t.after(() => relay.kill());
    for (const round of ['new', 'old']) {
      const texts = [`length ${round} a`, `length ${round} b`];
      const results = await Promise.all(texts.map((text) => box.gangway('agent', relay.url, box.flags, text)));
      const journaled = await prompts(box);
      for (const [i, { code, stderr }] of results.entries()) {
        if (code !== 0) assert.match(stderr, /taken over the session claude; (no prompt|this one's prompt) was sent/);
        assert.equal(journaled.includes(texts[i]), !/no prompt/.test(stderr), stderr);
      }
    }
  });

  test('`wait` and `logs` say why they cannot write', async (t) => {
    const box = await startAgentBox(t, 'fake');
    await box.agent('steps');
    for (const words of ['wait', 'wait --json', 'logs', 'logs --json']) {
      const line = `"$0" ${words} ${box.url} claude >/dev/full`;
      const { code, stderr } = await run('sh', ['-c', line, paths.gangway], { env: box.gangway.env });
      assert.deepEqual([code, stderr], [125, 'gangway: cannot write to stdout: No space left on device\n'], words);
    }
  });

  test('a session that begins outside a pushed project says so', async (t) => {
    const box = await startAgentBox(t, 'fake');
    const said = async (...args) => (await box.agent(args, 'length')).stderr.match(/outside the project.*/)?.[0];
    assert.equal(await said('--session', 'early'), undefined);
    const app = join(scratch(t), 'app');
    fs.mkdirSync(app);
    await box.gangway.ok('push', box.url, app);
    assert.match(await said('--session', 'outside'), /give --cwd app$/);
    assert.equal(await said('--session', 'outside'), undefined);
    assert.equal(await said('--session', 'inside', '--cwd', 'app'), undefined);
  });

  test('a network that is closed or opened takes a new CLI', { skip: noSandboxes }, async (t) => {
    const { gangway } = await withBox(t);
    const flags = flagsFor('fake', scratch(t));
    await gangway.ok('cp', flags.at(-1), 'box:fake');
    const job = async () => (await launched(gangway('agent', 'box', '--agent-bin', './fake', '--json', 'env'))).job;
    assert.equal(await job(), 'claude.1');
    await gangway.ok('net', 'box', '--deny', 'all');
    assert.deepEqual([await job(), await job()], ['claude.2', 'claude.2']);
    await gangway.ok('net', 'box', '--allow', 'all');
    assert.equal(await job(), 'claude.3');
  });
});
