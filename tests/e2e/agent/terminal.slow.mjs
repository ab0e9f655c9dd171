// `gangway agent` at a terminal, which script(1) provides.
import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { stripVTControlCharacters } from 'node:util';
import { startAgentBox } from '../../fixtures/agents.mjs';
import { paths, plainTest, start, waitFor } from '../../fixtures/harness.mjs';

const [CTRL_C, CTRL_D] = ['\x03', '\x04'];
const SLEEP = /^sleep 600$/;

function atTerminal(t, box, ...args) {
  const words = [paths.gangway, 'agent', box.url, ...box.flags, ...args].map((word) => `'${word}'`);
  const line = `stty rows 40 cols 120; exec ${words.join(' ')}`;
  const env = { ...box.gangway.env, TERM: 'xterm-256color', NO_COLOR: '1' };
  return start(t, 'script', ['-qefc', line, '/dev/null'], { env });
}

test('a conversation streams, asks, interrupts and sums up', async (t) => {
  const box = await startAgentBox(t, 'claude');
  const terminal = atTerminal(t, box);
  const type = async (after, keys) => {
    await terminal.waitForOutput(after);
    terminal.stdin.write(keys);
  };
  await type(/> $/, 'fizzbuzz\n');
  await type(/\? Write .*fizzbuzz\.js[^]*why not: $/, 'y\n');
  await type(/\? Bash node fizzbuzz\.js\s+Allow.*: $/, 'use deno\n');
  await type(/The tool said:\s+use deno[^]*\[turn 1: 300 tokens in, 60 out, \$0\.0024\]\s+> $/, 'slow 600\n');
  assert.ok(fs.existsSync(join(box.dir, 'fizzbuzz.js')));
  await type(/\? Bash .*sleep 600[^]*why not: $/, 'yes\n');
  await box.untilRunning(SLEEP);
  terminal.stdin.write(CTRL_C);
  await type(/interrupted[^]*> $/, 'hello\n');
  await box.untilGone(SLEEP);
  await type(/\[turn 3.*\s+> $/, CTRL_D);
  const { code, stdout } = await terminal.done;
  assert.equal(stdout.match(/You said: hello/g).length, 1);
  assert.match(stdout, /3 turns: 500 tokens in, 100 out, \$0\.0040/);
  assert.equal(code, 0);
});

test('Ctrl-C interrupts a single prompt, and TERM leaves it running', async (t) => {
  const box = await startAgentBox(t, 'claude');
  const first = box.gangway.start('agent', box.url, box.flags, '--approve', 'all', 'slow 600');
  await box.untilRunning(SLEEP);
  first.kill('SIGTERM');
  assert.deepEqual([(await first.done).code, box.running(SLEEP).length], [143, 1]);
  const second = box.gangway.start('attach', box.url, 'claude');
  await second.waitForOutput('sleep 600', 'stderr');
  second.kill('SIGINT');
  assert.equal((await second.done).code, 130);
  await box.untilGone(SLEEP);
});

for (const [kind, ready] of [['claude', /bypass.*permissions/], ['codex', /gpt-/i]]) {
  plainTest(`--tui shows ${kind} logged in, and can be left and rejoined`, async (t) => {
    const box = await startAgentBox(t, kind);
    const asked = (word) => box.model.requests().some(({ body }) => JSON.stringify(body).includes(word));
    const say = async (terminal, word) => {
      terminal.stdin.write(`\x1b[200~${word}\x1b[201~`);
      await terminal.waitForOutput(word);
      terminal.stdin.write('\r');
      await waitFor(() => asked(word));
      await waitFor(() => stripVTControlCharacters(terminal.stdout).replaceAll(' ', '').includes(`said:${word}`));
    };
    // As a pushed subfolder is. The folder that is trusted must be the one that the CLI sees.
    fs.mkdirSync(join(box.dir, 'tree/app'), { recursive: true });
    fs.symlinkSync('tree/app', join(box.dir, 'app'));
    const first = atTerminal(t, box, '--tui', '--approve', 'all', '--cwd', 'app');
    await first.waitForOutput(ready);
    await say(first, 'aardvark');
    await first.stop();

    const second = atTerminal(t, box, '--tui');
    await second.waitForOutput('aardvark');
    await say(second, 'buffalo');
    const jobs = JSON.parse((await box.gangway.ok('jobs', box.url, '--json')).stdout);
    assert.deepEqual(jobs.map((job) => job.job), [`${kind}-tui`]);
  });
}
