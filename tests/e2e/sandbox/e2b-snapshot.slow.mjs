// Snapshots on the E2B stand-in: what they keep, and that no model's key is among it unasked.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { noSandboxes } from '../../fixtures/e2b/index.mjs';
import { CLAUDE_QUIET, FAKE_KEY, envFlags, paths, plainTest, run, startModel, waitFor } from '../../fixtures/harness.mjs';
import { jsonLines, refused, shell, states, withBox } from '../../fixtures/sandboxes.mjs';

const suite = { skip: noSandboxes, concurrency: 4 };
const WITH_KEY = ['--env', `ANTHROPIC_API_KEY=${FAKE_KEY}`];

const names = async (gangway) => (await jsonLines(gangway.ok('template', 'ls', '--json')))[0].map(({ name }) => name);
const keptMemory = (e2b) => e2b.sent('snapshot').at(-1).json.memory !== false;

async function filesWithKey(e2b, snapshot) {
  const { disk } = e2b.template(snapshot);
  return (await run('grep', ['-rlF', '-D', 'skip', FAKE_KEY, '.'], { cwd: disk })).stdout.split('\n').slice(0, -1);
}

describe('snapshots', suite, () => {
  test('one that no key has been near is whole, and can be listed and removed', async (t) => {
    const { e2b, gangway } = await withBox(t, ['--setup', 'mkdir .claude; echo {} > .claude/settings.json'], { pageSize: 1 });
    await gangway.ok('snapshot', 'box', '--name', 'saved');
    const unnamed = (await gangway.ok('snapshot', 'box')).stdout.trim();
    assert.deepEqual([keptMemory(e2b), e2b.sandboxes.length], [true, 1]);
    assert.match((await gangway.ok('template', 'ls')).stdout, /\n- +snapshot .*:default\nsaved +snapshot .* team\/saved:default\n$/);

    await gangway.ok('new', 'copy', '--template', 'saved');
    await refused(gangway('template', 'rm', 'saved'), /running sandboxes using it/);
    await gangway.ok('destroy', 'copy');
    for (const name of [unnamed, 'team/saved:default']) await gangway.ok('template', 'rm', name);
    await refused(gangway('template', 'rm', 'saved'), /no template or snapshot "saved"/);
    assert.deepEqual(await names(gangway), []);
  });

  const write = (path, text) => ['--setup', `mkdir -p $(dirname ${path}); echo '${text}' > ${path}`];
  const ways = {
    'at creation': [WITH_KEY, ['--id', 'j', '--detach', '--', 'printenv', 'ANTHROPIC_API_KEY']],
    'with a job that has ended': [[], ['--id', 'j', '--detach', WITH_KEY, '--', 'printenv', 'ANTHROPIC_API_KEY']],
    'as a login, in a folder of its own': [[['--env', 'CODEX_HOME=/home/user/c'], write('c/auth.json', FAKE_KEY)]],
    'in settings': [write('.claude/settings.json', `{"env":{"ANTHROPIC_AUTH_TOKEN":"${FAKE_KEY}"}}`)],
  };
  for (const [way, [args, job]] of Object.entries(ways)) {
    test(`a key that came ${way} is kept only when asked`, async (t) => {
      const { e2b, gangway, sandbox } = await withBox(t, [args, write('.claude/CLAUDE.md', 'mine')]);
      if (job) await gangway.ok('exec', 'box', job).then(() => gangway.ok('attach', 'box', 'j'));
      assert.match((await gangway.ok('snapshot', 'box', '--name', 'clean')).stderr, /no processes/);
      assert.deepEqual([keptMemory(e2b), await filesWithKey(e2b, 'clean')], [false, []]);
      assert.deepEqual([e2b.live(), await names(gangway), await states(gangway)], [[sandbox], ['clean'], { box: 'running' }]);

      await gangway.ok('snapshot', 'box', '--name', 'whole', '--with-agents');
      assert.deepEqual([keptMemory(e2b), (await filesWithKey(e2b, 'whole')).length], [true, 1]);
      await gangway.ok('new', 'next', '--template', 'clean');
      assert.equal(await shell(gangway, 'next', 'cat .claude/CLAUDE.md'), 'mine\n');
    });
  }

  test('one that cannot be cleaned is not made, and leaves nothing behind', async (t) => {
    const { e2b, gangway, sandbox } = await withBox(t, WITH_KEY, { maxSandboxes: 1 });
    const snapshot = ['snapshot', 'box', '--name', 'clean'];
    await refused(gangway(snapshot), /takes a second sandbox.*as many sandboxes/);
    e2b.settings.maxSandboxes = 2;

    // As if E2B had ignored `memory: false`, which leaves the files in memory where they were.
    const keepMemory = ({ json }) => Object.assign(e2b.template(json.templateID), {
      startCmd: 'touch /dev/shm/gangway-memory', readyCmd: 'test -e /dev/shm/gangway-memory',
    });
    e2b.fault('create', { match: keepMemory });
    await refused(gangway(snapshot), /could not leave out the sandbox's memory/);

    const held = e2b.fault('Start', { until: new Promise(() => {}), match: ({ sandboxId }) => sandboxId !== sandbox.id });
    const interrupted = gangway.start(snapshot);
    await waitFor(() => held.hits);
    interrupted.kill('SIGINT');
    assert.equal((await interrupted.done).code, 130);
    assert.deepEqual([e2b.live(), await names(gangway), await states(gangway)], [[sandbox], [], { box: 'running' }]);
  });
});

plainTest('the real CLIs leave no key in a snapshot, and go on in the sandbox', { skip: noSandboxes }, async (t) => {
  const { e2b, gangway, sandbox } = await withBox(t, envFlags(CLAUDE_QUIET));
  const model = await startModel(t);
  await e2b.expose(model.url);
  const env = { ANTHROPIC_BASE_URL: model.url, OPENAI_BASE_URL: `${model.url}/v1`, OPENAI_API_KEY: FAKE_KEY };
  const mcp = JSON.stringify({ mcpServers: { a: { command: 'false', env: { SECRET: FAKE_KEY } } } });
  const turn = (agent, prompt) => gangway.ok('agent', 'box', '--agent', agent, '--session', agent,
    '--agent-bin', paths[agent], '--approve', 'all', '--mcp-config', mcp, prompt, { env });
  const agents = ['claude', 'codex'];
  for (const agent of agents) await turn(agent, `run: touch ${agent}.txt; env; grep -ahz _KEY= /proc/*/environ | tr '\\0' ' '`);
  const jobs = async () => (await jsonLines(gangway.ok('jobs', 'box', '--json'))).flat().map(({ id, state }) => [id, state]);
  const before = await jobs();

  await gangway.ok('snapshot', 'box', '--name', 'clean');
  assert.deepEqual([keptMemory(e2b), await filesWithKey(e2b, 'clean')], [false, []]);
  await gangway.ok('snapshot', 'box', '--name', 'whole', '--with-agents');
  const found = (await filesWithKey(e2b, 'whole')).join('\n');
  for (const place of [/\.claude\/projects/, /\.codex\/sessions/, /mcp\.json/, /gangway-\d+\/jobs/]) assert.match(found, place);

  for (const agent of agents) await turn(agent, 'run: true');
  assert.deepEqual([await jobs(), e2b.live()], [before, [sandbox]]);
  await gangway.ok('new', 'next', '--template', 'clean');
  assert.equal(await shell(gangway, 'next', 'echo *.txt'), 'claude.txt codex.txt\n');
});
