// The rules that hold for the whole library, and the examples that show them.
import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import { basename, join } from 'node:path';
import { test } from 'node:test';
import { noSandboxes as skip, startE2B } from '../../fixtures/e2b/index.mjs';
import { environment, paths, plainTest, run, start, waitFor } from '../../fixtures/harness.mjs';
import { startReadyE2B } from '../../fixtures/ready.mjs';
import { testThreads } from '../../fixtures/threads.mjs';

const filesIn = (folder) => fs.readdirSync(join(paths.root, folder), { recursive: true })
  .filter((name) => name.includes('.')).map((name) => join(paths.root, folder, name));

testThreads([paths.fixture('threads')]);

test("example: many sandboxes in the caller's own loop", { skip }, async (t) => {
  const e2b = await startE2B(t);
  const program = start(t, paths.example('many-sandboxes'), ['3'], { env: environment(t, e2b.env) });
  program.stdin.write('echo $E2B_SANDBOX_ID\n');
  await waitFor(() => e2b.sandboxes.length === 3 && e2b.sandboxes.every(({ id }) => program.stdout.includes(`: ${id}\n`)));
  e2b.sandboxes[0].dropConnections();
  program.stdin.end('echo $((6 * 7))\n');
  const { code, stdout, stderr } = await program.done;
  assert.equal(code, 0, stderr);
  assert.equal(stdout.match(/: 42\n/g).length, 3);
  assert.deepEqual(e2b.live(), []);
});

test('example: an agent in a new sandbox', { skip }, async (t) => {
  const { e2b, env } = await startReadyE2B(t);
  const { code, stdout } = await run(paths.example('agent-in-sandbox'), ['Write fizzbuzz'], { env });
  assert.match(stdout, /14\nFizzBuzz/);
  assert.deepEqual([code, e2b.live()], [0, []]);
});

plainTest('every example is run by a test', () => {
  const sources = [...filesIn('tests/e2e'), join(paths.root, 'tests/fixtures/agent-scenarios.mjs')];
  const tests = sources.map((file) => fs.readFileSync(file, 'utf8')).join('');
  const isRun = (name) => new RegExp(`example\\([^)]*'${name}'`).test(tests);
  assert.deepEqual(filesIn('host/examples').map((file) => basename(file, '.c')).filter((name) => !isRun(name)), []);
});
