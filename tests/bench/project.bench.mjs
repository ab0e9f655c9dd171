// A push and a whole `run` of a real tree, beside the same jobs by hand over OpenSSH. The tree is the
// source in tests/node_modules as one commit, or else a clone of the repository that REPOSITORY names.
import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { startAgentBox } from '../fixtures/agents.mjs';
import { defer, environment, paths, scratch } from '../fixtures/harness.mjs';
import { Relay } from '../fixtures/relay.mjs';
import { box, read, relayed, sh } from '../fixtures/trees.mjs';
import { race, report, runParts, startSshd, succeed } from './kit.mjs';

const FAR = { delayMs: 25 };
const SLOW = { ...FAR, bytesPerSecond: 20e6 / 8 };
const BYTES_RATIO_MAX = 1.15;
const PROMPT = 'run: echo done >result.txt';

const seconds = (ms) => `${(ms / 1000).toFixed(2)} s`;
const megabytes = (bytes) => `${(bytes / 1e6).toFixed(1)} MB`;

/** Makes `app` in a new folder, and gives that folder. */
function plantRepository(t, count) {
  const here = scratch(t);
  const { REPOSITORY } = process.env;
  const sources = `mkdir app; (cd '${paths.root}/tests/node_modules/'
    find . -type f -size -1024k ! -name '.git*' | LC_ALL=C sort | sed -n 1,${count}p | tar cT -) | tar xC app
    cd app; git init -q; git add .; git -c gc.auto=0 commit -qm first; git gc -q`;
  sh(here, REPOSITORY ? `git clone -q --depth 1 'file://${fs.realpathSync(REPOSITORY)}' app` : sources);
  const [files, size] = sh(here, 'git -C app ls-files | wc -l; du -sb app').split(/\s/);
  report('The repository', `${files} files; ${megabytes(size)} with .git`);
  return here;
}

/** The command line of an ssh that goes by way of a relay, and that relay. */
async function relayedSsh(t, ssh, options) {
  const [flag, port] = ssh.match(/Port=(\d+)/);
  const relay = await Relay.start(Number(port), options);
  defer(t, () => relay.kill());
  return [ssh.replace(flag, `Port=${relay.port} -o 'HostKeyAlias=[127.0.0.1]:${port}'`), relay];
}

async function push(t) {
  const here = plantRepository(t, 4000);
  const bridge = await box(t);
  const { gangway, dir } = bridge;
  const relay = await relayed(t, bridge, SLOW);
  const [ssh] = await relayedSsh(t, await startSshd(t), SLOW);
  let bytes;
  const [ours, theirs] = await race(
    async (round) => {
      const before = relay.bytes.up;
      await gangway.ok('push', 'far', join(here, 'app'), '--project', `ours${round}`);
      bytes = relay.bytes.up - before;
    },
    (round) => {
      const unpack = `mkdir ${dir}/tar${round}; zstd -d | tar xC ${dir}/tar${round}`;
      return succeed('sh', ['-ec', `tar c app | zstd | ${ssh} 127.0.0.1 '${unpack}'`], { cwd: here });
    },
  );
  sh(dir, 'diff -r -x .git ours0 tar0/app');
  const times = `${seconds(ours)}; tar | zstd | ssh ${seconds(theirs)}; ${(theirs / ours).toFixed(2)} times as fast`;
  report('A push over 20 Mbit/s and 50 ms', times, ours <= theirs);
  const ratio = bytes / Number(sh(here, 'tar c app | gzip -1 | wc -c'));
  report(`Its bytes (${BYTES_RATIO_MAX}x)`, `${megabytes(bytes)}; ${ratio.toFixed(2)} times gzip -1's`, ratio <= BYTES_RATIO_MAX);
}

/** Both use a machine that is there already, with the CLI on it, and clean up. By hand takes one connection. */
async function run(t) {
  const here = plantRepository(t, 10_000);
  const bridge = await startAgentBox(t, 'claude');
  const { gangway, dir, flags, model } = bridge;
  await bridge.named();
  await relayed(t, bridge, FAR);
  const ssh = await startSshd(t);
  const variables = Object.entries(environment(t, model.claudeEnv)).map(([name, value]) => `${name}='${value}'`);
  const script = join(here, 'by-hand');
  fs.writeFileSync(script, `set -e; mkdir "$1"; cd "$1"; zstd -d | tar x; cd app
    env -i ${variables.join(' ')} '${paths.claude}' -p --allowedTools Bash -- '${PROMPT}' </dev/null >&2
    git add -A; git diff --cached --binary; cd /; rm -rf "$1"`);

  for (const [name, target, line] of [
    ['on loopback', 'box', ssh],
    ['over 50 ms', 'far', (await relayedSsh(t, ssh, FAR))[0]],
  ]) {
    const task = ['--in', target, '--push', 'app', '--patch', 'ours.patch', '--approve', 'all', flags, PROMPT];
    const byHand = (round) => `tar c app | zstd | ${line} 127.0.0.1 sh ${script} ${dir}/${target}${round} >theirs.patch`;
    const [ours, theirs] = await race(
      () => gangway.ok('run', ...task, { cwd: here }),
      (round) => succeed('sh', ['-ec', byHand(round)], { cwd: here }),
    );
    for (const patch of ['ours.patch', 'theirs.patch']) assert.match(read(here, patch), /result\.txt\n@@.*\n\+done\n$/);
    const times = `${seconds(ours)}; by hand ${seconds(theirs)}; ${(theirs / ours).toFixed(2)} times as fast`;
    report(`A whole run ${name}`, times, ours < theirs);
  }
}

await runParts({ push, run });
