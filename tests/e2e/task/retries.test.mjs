// `run --retries`: a failed check's output goes back to the agent. Its last line scripts the fake one.
import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { ofType, parseLines } from '../../fixtures/agents.mjs';
import { waitFor } from '../../fixtures/harness.mjs';
import { refused } from '../../fixtures/sandboxes.mjs';
import { resultOf, startTasks } from '../../fixtures/tasks.mjs';
import { plant, read } from '../../fixtures/trees.mjs';

const PATCH = ['--push', 'app', '--patch', 'p'];
const ADD = 'shell echo more >>code.txt';
const fake = (t) => startTasks(t, { kind: 'fake' });
const wantsLines = (count) => `touch litter; echo '${ADD}'; test $(wc -l <code.txt) = ${count}`;
const codes = ({ attempts }) => attempts.map(({ check }) => check?.exit_code);

describe('a failed check', { concurrency: 2 }, () => {
  test('is tried again until it passes, and the patch has the work of every turn', async (t) => {
    const { run, changes, sandboxes } = await fake(t);
    const noise = String.raw`seq 100000; printf '\033[31mred\033[0m\r\n\0\377\n'`;
    const ran = await run(PATCH, '--check', `${noise}; ${wantsLines(4)}`, '--retries', '5', '--json', ADD);
    const result = resultOf(ran);
    assert.deepEqual([ran.code, codes(result), result.turn, result.check], [0, [1, 1, 0], 3, { exit_code: 0 }]);
    assert.deepEqual([changes('p'), result.files.changed, await sandboxes()], [['3 0 code.txt'], ['code.txt'], []]);

    const { text } = ofType(parseLines(ran.stdout), 'turn_start')[1];
    const [, first] = text.match(/failed with code 1\..* The end of its output:\n\n(\d{5})\n/);
    assert.ok(text.endsWith(`\n100000\nred\n??\n${ADD}\n`) && first > 97_000 && first < 97_500, text.slice(-80));
  });

  test('ends the task with 2 once the retries are used up, and the patch is printed once', async (t) => {
    const { run } = await fake(t);
    const { code, stdout } = await run('--push', 'app', '--patch', '-', '--check', wantsLines(9), '--retries', '1', ADD);
    assert.deepEqual([code, stdout.match(/^(diff|\+more)/gm)], [2, ['diff', '+more', '+more']]);
    await refused(run('--retries', '1', ADD), /--retries .* need --check/);
    await refused(run('--retries', '101', '--check', 'true', ADD), /--retries may be at most 100/);
  });

  test('is not the verdict on a later turn that crashes', async (t) => {
    const { run, changes } = await fake(t);
    const result = resultOf(await run(PATCH, '--check', 'echo crash; false', '--retries', '3', '--json', ADD));
    assert.deepEqual([result.exit_code, result.outcome, result.check, codes(result)], [1, 'crashed', undefined, [1, undefined]]);
    assert.deepEqual(changes('p'), ['1 0 code.txt']);
  });

  test('of a named task is fed back once, though the command is killed in the check and in the retry', async (t) => {
    const { here, start, run, changes } = await fake(t);
    const step = (name) => `echo ${name} >>${here}/tally; until [ -e ${here}/${name} ]; do sleep 0.05; done`;
    const check = `echo 'shell ${step('retry')}; echo more >>code.txt'; ${step('check')}; grep -q more code.txt`;
    const args = ['--name', 'job', PATCH, '--check', check, '--retries', '2', '--json', 'steps'];
    for (const name of ['check', 'retry']) {
      const task = start(args);
      await waitFor(() => fs.existsSync(join(here, 'tally')) && read(here, 'tally').endsWith(`${name}\n`));
      task.kill('SIGKILL');
      await task.done;
      plant(here, { [name]: '' });
    }
    assert.deepEqual(codes(resultOf(await run(args))), [1, 0]);
    assert.deepEqual([read(here, 'tally'), changes('p')], ['check\nretry\ncheck\n', ['1 0 code.txt']]);
  });
});
