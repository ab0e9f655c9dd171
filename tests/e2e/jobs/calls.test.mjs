// The library's job calls: each scenario of tests/fixtures/job-calls.c, against a bridge of its own.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { crash } from '../../fixtures/crashes.mjs';
import { paths, processInfo, run, start, startBridge, waitFor } from '../../fixtures/harness.mjs';
import { startTap } from '../../fixtures/tap.mjs';

const program = paths.fixture('job-calls');
const scenarios = (await run(program)).stdout.match(/\w+/g);

describe('the library', { concurrency: 2 }, () => {
  for (const scenario of scenarios) {
    test(scenario.replaceAll('_', ' '), async (t) => {
      const bridge = await startBridge(t);
      const tap = scenario.endsWith('outlives_the_conversation') && (await startTap(t, bridge));
      const player = start(t, program, [scenario, (tap || bridge).url, bridge.token], { timeout: 120_000 });
      if (tap || scenario.endsWith('through_a_crash')) {
        await waitFor(() => processInfo(player.pid).state === 'T');
        await (tap ? tap.forgetClient() : crash(bridge));
        player.kill('SIGCONT');
      }
      const { code, stdout, stderr } = await player.done;
      assert.deepEqual({ code, stdout, stderr }, { code: 0, stdout: '', stderr: '' });
    });
  }
});
