// A sandbox on an ssh host, beside plain ssh. Both use the same `ssh`, config and sshd.
import assert from 'node:assert/strict';
import { command, environment, paths } from '../fixtures/harness.mjs';
import { startHost } from '../fixtures/machines.mjs';
import { race, report, runParts, succeed } from './kit.mjs';

const MIB = 512;
const CALLS = 10;

async function withBox(t) {
  const host = await startHost(t);
  const gangway = command(t, environment(t, host.env));
  await gangway.ok('new', 'box', host.flags);
  return (script) => succeed('sh', ['-ec', script, paths.gangway], { env: gangway.env });
}

await runParts({
  async stdout(t) {
    const shell = await withBox(t);
    const counted = (way) => async () => {
      const { stdout } = await shell(`${way} head -c ${MIB}M /dev/zero | wc -c`);
      assert.equal(Number(stdout), MIB << 20);
    };
    const [ours, plain] = await race(counted('"$0" exec box --'), counted('ssh lab'));
    const rate = (ms) => `${((MIB / ms) * 1000).toFixed(0)} MiB/s`;
    report('stdout over ssh', `${rate(ours)}; ssh ${rate(plain)}; ${(plain / ours).toFixed(2)} of it`, plain / ours >= 0.6);
  },

  async true(t) {
    const shell = await withBox(t);
    const repeated = (line) => () => shell(`${line}\n`.repeat(CALLS));
    const [ours, plain] = await race(repeated('"$0" exec box true'), repeated('ssh lab true'));
    const each = (ms) => `${(ms / CALLS).toFixed(1)} ms`;
    report('exec true over ssh', `${each(ours)}; ssh true ${each(plain)}; ${(ours / plain).toFixed(2)} times`, ours / plain <= 1.2);
  },
});
