// Today's command and bridge beside those of the last release. The machine's speed drifts too much
// to tell a loss from the figures of an earlier run.
import { join } from 'node:path';
import { commandOf, releases, today } from '../compat/kit.mjs';
import { environment, scratch } from '../fixtures/harness.mjs';
import { race, report, runParts, succeed } from './kit.mjs';

const SLOWER_MAX = 1.1; // two copies of one version differ by about this much
const BULK = 'dd if=/dev/zero bs=1M count=1024 status=none';
const release = releases.at(-1);

const WORK = {
  stdout: `gangway exec box -c '${BULK}' >/dev/null`,
  'recorded stdout': `gangway exec box --record -c '${BULK}' >/dev/null`,
  stdin: `${BULK} | gangway exec box -i -c 'cat >/dev/null'`,
  '100 commands': 'for i in $(seq 100); do gangway exec box true; done',
  'a source tree up': `gangway cp -r '${release.root}/tests' box:tree$ROUND`,
};

/** Gives a function that runs a script with that version's command and a sandbox of its own. */
async function startVersion(t, version) {
  const env = environment(t);
  const cwd = scratch(t);
  await commandOf(version, { env, cwd }).ok('new', 'box', '--provider', 'local');
  const define = `gangway() { '${join(version.build, 'gangway')}' "$@"; }`;
  return (script, round) => succeed('sh', ['-ec', `${define}; ${script}`], { env: { ...env, ROUND: round }, cwd });
}

await runParts({
  async release(t) {
    const versions = [await startVersion(t, today), await startVersion(t, release)];
    for (const [name, script] of Object.entries(WORK)) {
      const [now, then] = await race(...versions.map((shell) => (round) => shell(script, round)));
      const figures = `${now.toFixed(0)} ms, ${(now / then).toFixed(2)} times the time of ${release.name}`;
      report(`${name} (${SLOWER_MAX}x)`, figures, now <= SLOWER_MAX * then);
    }
  },
});
