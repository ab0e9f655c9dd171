// What `make demo` runs once it has built and installed: the real Claude Code, through the bridge.
import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import { test } from 'node:test';
import { alive, commandLine, descendants, paths, scratch, start, waitFor } from '../../fixtures/harness.mjs';
import { startedIn } from '../../fixtures/processes.mjs';

function startDemo(t) {
  const tmp = scratch(t);
  return { tmp, demo: start(t, 'scripts/demo.sh', [paths.gangway], { cwd: paths.root, env: { TMPDIR: tmp } }) };
}

function assertNothingIsLeft(tmp, seen) {
  assert.deepEqual(seen.filter(alive), []);
  assert.deepEqual(startedIn(tmp), []);
  assert.deepEqual(fs.readdirSync(tmp), []);
}

test('the demo shows the tool calls and the answer, and says that the model is a script', async (t) => {
  const { tmp, demo } = startDemo(t);
  await demo.waitForOutput('starting Claude Code', 'stderr');
  const seen = descendants(demo.pid);
  assert.ok(seen.some((pid) => commandLine(pid).includes('model-mock')));

  const { code, stdout, stderr } = await demo.done;
  assert.equal(code, 0, stderr);
  assert.match(stderr, /model is a script[^]*Write: fizzbuzz\.js[^]*Bash: node fizzbuzz\.js/);
  assert.match(stdout, /^1\n2\nFizz\n4\nBuzz\n[^]*\nFizzBuzz\n$/m);
  assertNothingIsLeft(tmp, seen);
});

test('an interrupted demo leaves no process and no folder', async (t) => {
  const { tmp, demo } = startDemo(t);
  await waitFor(() => startedIn(tmp).some((pid) => commandLine(pid).startsWith(paths.claude)));
  const seen = descendants(demo.pid);
  demo.kill('SIGINT');
  assert.equal((await demo.done).code, 130);
  assertNothingIsLeft(tmp, seen);
});
