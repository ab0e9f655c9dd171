// The runner must not call a bad run good. Each test gives it one small file and reads its verdict.
import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { alive, paths, plainTest, run, scratch } from '../../fixtures/harness.mjs';

const PRELUDE = `
  import * as fs from 'node:fs';
  import { spawn } from 'node:child_process';
  import test from 'node:test';
  import { plainTest } from '${paths.root}/tests/fixtures/harness.mjs';
`;
const PASS = `test('passes', () => {});`;

async function judge(t, source, { env = {}, flags = ['--plain'] } = {}) {
  const dir = scratch(t);
  const file = join(dir, 'sample.test.mjs');
  writeFileSync(file, PRELUDE + source);
  const { code, stdout } = await run(process.execPath, ['tests/run.mjs', ...flags, file], {
    cwd: paths.root,
    env: { GANGWAY_BUILD: dir, GANGWAY_NODE22: '', TMPDIR: dir, ...env },
  });
  return { verdict: `${stdout.trimEnd().split('\n').at(-1)}; exit ${code}`, stdout };
}

plainTest('passes and failures are counted, and a failure is shown', async (t) => {
  const { verdict, stdout } = await judge(t, `${PASS} test('x', () => { throw Error('why'); });`);
  assert.equal(verdict, '1 passed, 1 failed; exit 1');
  assert.match(stdout, /Error: why/);
});

plainTest('a plain-only test runs once, and is no skip', async (t) => {
  const { verdict } = await judge(t, `plainTest('x', () => {});`, { flags: [], env: { CI: 'true' } });
  assert.equal(verdict, '1 passed, 0 failed; exit 0');
});

plainTest('a skip is said aloud, and fails in CI', async (t) => {
  const source = `${PASS} test('x', { skip: 'no tool' }, () => {});`;
  const { verdict, stdout } = await judge(t, source);
  assert.equal(verdict, '1 passed, 0 failed, 1 skipped; exit 0');
  assert.match(stdout, /skipped: x .*no tool/);
  assert.equal((await judge(t, source, { env: { CI: 'true' } })).verdict, '1 passed, 1 failed; exit 1');
});

for (const [what, source, env] of [
  ['throws while loading', `throw Error('x');`],
  ['is killed', `test('x', () => process.kill(process.pid, 'SIGKILL'));`],
  ['exits 0 half way', `test('x', () => process.exit(0));`],
  ['has no test', ''],
  ['hangs', `test('x', () => new Promise(() => setInterval(() => {}, 1000)));`, { GANGWAY_TEST_TIMEOUT: '1' }],
]) {
  plainTest(`a file that ${what} fails`, async (t) => {
    assert.match((await judge(t, source, { env })).verdict, /^0 passed, [1-9] failed; exit 1$/);
  });
}

plainTest('a process left behind fails the file, and is stopped', async (t) => {
  const leak = `spawn('sleep', ['600'], { detached: true, stdio: 'ignore' }).unref();`;
  const { verdict, stdout } = await judge(t, PASS + leak);
  assert.equal(verdict, '1 passed, 1 failed; exit 1');
  assert.equal(alive(stdout.match(/(\d+) sleep 600/)[1]), false);
});

plainTest("a sanitizer's report fails the run", async (t) => {
  const report = `fs.writeFileSync(process.env.GANGWAY_BUILD + '/reports/report.1', 'overflow');`;
  const { verdict, stdout } = await judge(t, PASS + report, { flags: ['--sanitized'] });
  assert.equal(verdict, '1 passed, 1 failed; exit 1');
  assert.match(stdout, /\| overflow/);
});

plainTest("the caller's keys and endpoints do not reach a test", async (t) => {
  const env = { E2B_API_KEY: 'private', ANTHROPIC_BASE_URL: 'http://127.0.0.1:1/private' };
  const source = `test('x', () => console.log(process.env));`;
  const { stdout } = await judge(t, source, { env, flags: ['--plain', '--verbose'] });
  assert.match(stdout, /E2B_DOMAIN: 'e2b.test'/);
  assert.doesNotMatch(stdout, /private/);
});
