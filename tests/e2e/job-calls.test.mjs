// The library's job calls: each scenario of tests/fixtures/job-calls.c, against a bridge of its own.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { paths, run, startBridge } from '../fixtures/harness.mjs';

const program = paths.fixture('job-calls');
const scenarios = (await run(program)).stdout.match(/\w+/g);

describe('the library', { concurrency: 2 }, () => {
  for (const scenario of scenarios) {
    test(scenario.replaceAll('_', ' '), async (t) => {
      const { url, token } = await startBridge(t);
      const { code, stdout, stderr } = await run(program, [scenario, url, token]);
      assert.deepEqual({ code, stdout, stderr }, { code: 0, stdout: '', stderr: '' });
    });
  }
});
