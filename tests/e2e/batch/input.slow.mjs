// The list of tasks: all of it is checked before anything is made, and a line is not trusted.
import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import { describe, test } from 'node:test';
import { refused } from '../../fixtures/sandboxes.mjs';
import { resultOf } from '../../fixtures/tasks.mjs';
import { plant } from '../../fixtures/trees.mjs';
import { startBatches } from './kit.mjs';

const GOOD = { id: 'good', prompt: 'steps' };
const line = (more) => ({ prompt: 'steps', ...more });

const BAD_LINES = [
  ['{"prompt": "steps",}', /not a line of JSON Lines/],
  ["{'prompt': 'steps'}", /not a line of JSON Lines/],
  ['{prompt: steps},', /not a line of JSON Lines/],
  ['{name} is wrong in {file}', /plain text, but line 1 looks like JSON/],
  ['steps', /plain text, but line 1 looks like JSON/],
  ['[{"prompt": "steps"}]', /not a line of JSON Lines/],
  [{ id: 'x' }, /"prompt" is missing/],
  [{ prompt: ' ' }, /the prompt is empty/],
  [{ promt: 'x' }, /"promt"; did you mean "prompt"/],
  ['{"prompt": "a", "prompt": "b"}', /"prompt" is set twice/],
  [line({ retries: 'many' }), /"retries" takes a whole number/],
  [line({ retries: 2 }), /--retries .* need --check/],
  [line({ agent: 'nobody' }), /nobody/],
  [line({ id: 'GOOD' }), /"id": line 1 has "good" already, and case does not count/],
  ...['../x', 'a/b', '.', '-rf', '', 'results.jsonl', 'x'.repeat(101)].map((id) => [line({ id }), /"id": .* cannot be a folder's name/]),
  ...['env', 'agent-bin', 'host-mcp-config', 'provider', 'mount'].map((key) => [line({ [key]: 'x' }), new RegExp(`cannot set "${key}"`)]),
  ...['..', '/etc', 'outside', 'app/.git'].map((push) => [line({ push }), /"push": .* is not among the folders of/]),
  ...['file:///etc', 'http://127.0.0.1:1/x', 'ext::true'].map((push) => [line({ push }), /"push": .* only an https or ssh URL/]),
  [line({ push: 'nowhere' }), /"push": cannot use .*nowhere/],
  [line({ instructions: '@outside/passwd' }), /"instructions": .* is not among the files of/],
  [line({ push: 'app', cwd: '..' }), /"cwd": .* below the pushed folder/],
  [line({ check: 'true' }), /need your consent.*--trust/],
];

describe('the list of tasks', { concurrency: 2 }, () => {
  test('is refused by its line and key, and nothing is made', async (t) => {
    const { list, batch, path, leftovers, gangway, flags } = await startBatches(t);
    fs.symlinkSync('/etc', path('outside'));
    for (const [bad, message] of BAD_LINES) {
      list(GOOD, ' ', bad);
      assert.match((await refused(batch(), message)).stderr, /tasks, line 3\b/);
    }
    list(' ');
    assert.deepEqual(resultOf(await batch('--json')), { type: 'summary', exit_code: 125, error: 'tasks holds no task' });
    plant(path('.'), { 'tasks.CSV': 'id,prompt\na,steps\n' });
    await refused(gangway('batch', 'tasks.CSV', '--out', 'out', flags), /reads no CSV/);
    list(GOOD);
    await refused(batch('--max-total-cost', 'lots'), /--max-total-cost takes an amount/);
    await refused(batch('--agent', 'codex', '--max-total-cost', 5), /codex reports no cost, so --max-total-cost/);
    await refused(batch({ env: { ANTHROPIC_API_KEY: undefined } }), /^gangway: (?!tasks, line).*ANTHROPIC_API_KEY/);
    await refused(batch('-j', 1001), /-j may be at most/);
    await refused(batch('--detach'), /--detach is for one task/);
    await refused(batch('--abandon'), /out is not the folder of a batch/);
    assert.deepEqual([fs.existsSync(path('out')), leftovers()], [false, []]);
    plant(path('out'), { 'results.jsonl': 'mine\n' });
    await refused(batch(), /would be overwritten/);
  });

  test('may name a URL, whose password is written nowhere', async (t) => {
    const { list, batch, text, states } = await startBatches(t);
    list(line({ id: 'a', push: 'https://me:pw-4f9a1c77@127.0.0.1:1/app.git' }));
    const { stderr } = await batch();
    assert.match(stderr, /a: clone: https:\/\/127.0.0.1:1\/app.git/);
    assert.doesNotMatch(stderr + text('out/events.jsonl') + text('out/results.jsonl'), /pw-4f9a1c77/);
    assert.deepEqual(states(), { 'a/1': 'error' });
  });

  test('is the same from a file, from stdin, and as Windows saves it', async (t) => {
    const { gangway, flags, batch, path, results } = await startBatches(t);
    const lines = ['length é', '', 'length [ui] {x}'];
    fs.writeFileSync(path('tasks'), lines.join('\n'));
    assert.equal((await batch()).code, 0);
    assert.deepEqual(results().map(({ id, text }) => [id, text]), [['1', '8'], ['3', '15']]);
    const windows = `\ufeff${lines.join(' \r\n')}\r\n\r\n`;
    const json = lines.filter(Boolean).map((prompt) => JSON.stringify({ prompt })).join('\r\n');
    for (const input of [windows, Buffer.from(windows, 'utf16le'), `\ufeff${json}`]) {
      assert.match((await gangway.ok('batch', '-', '--out', 'out', flags, { input })).stderr, /2 tasks.* 2 done before/);
    }
  });

  test("a line beats an option, which beats the gangway.json of the line's folder, and that the user's", async (t) => {
    const { list, batch, gangway, app, results, path } = await startBatches(t);
    plant(gangway.env.HOME, { '.config/gangway/config.json': '{"model": "users", "pull": true}' });
    plant(app, { 'gangway.json': '{"model": "projects"}' });
    const models = async (...args) => {
      fs.rmSync(path('out'), { recursive: true, force: true });
      assert.match((await batch(...args)).stdout, /3 passed/);
      return results().map(({ text }) => JSON.parse(text).argv.join(' ').match(/--model[ =](\w+)/)[1]);
    };
    list({ prompt: 'env' }, { prompt: 'env', push: 'app' }, { prompt: 'env', push: 'app', model: 'lines' });
    assert.deepEqual(await models(), ['users', 'projects', 'lines']);
    assert.deepEqual(await models('--model', 'options'), ['options', 'options', 'lines']);
  });
});
