// Trees and large files, beside tar and rsync over OpenSSH on loopback. Rivals take turns within one
// run, and each figure is a median. Every time includes starting the client and connecting.
import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { paths } from '../fixtures/harness.mjs';
import { box, relayed, sh, snapshot } from '../fixtures/trees.mjs';
import { plantTree, race, report, runParts, startSshd, succeed } from './kit.mjs';

const ROUND_TRIP_MS = 50;
const RSS_MAX_MIB = 32;

const ms = (value) => `${value.toFixed(0)} ms`;

async function smallFiles(t) {
  const bridge = await box(t);
  const { gangway, dir, here } = bridge;
  const ssh = await startSshd(t);
  plantTree(join(here, 'tree'), 10_000, (i) => `// ${i}\n`.padEnd(100 + ((i * 37) % 1800), 'x'));
  const shell = (script) => succeed('sh', ['-ec', script], { cwd: here });

  const [ours, tar] = await race(
    (round) => gangway.ok('cp', '-r', 'tree', `box:ours${round}`),
    (round) => shell(`tar c tree | ${ssh} 127.0.0.1 'mkdir ${dir}/tar${round}; tar xC ${dir}/tar${round}'`),
  );
  assert.deepEqual(snapshot(join(dir, 'ours0')), snapshot(join(here, 'tree')));
  const ratio = (a, b) => `${(b / a).toFixed(2)} times as fast`;
  report('10,000 files up', `${ms(ours)}; tar | ssh tar ${ms(tar)}; ${ratio(ours, tar)}`, ours <= tar);

  const [idle, rsync] = await race(
    () => gangway.ok('sync', '--delete', 'tree', 'box:ours0'),
    () => shell(`rsync -a --delete -e '${ssh}' tree/ 127.0.0.1:${dir}/ours0/`),
  );
  report('A sync with nothing to do', `${ms(idle)}; rsync ${ms(rsync)}; ${ratio(idle, rsync)}`, idle <= rsync);

  // The relay does not delay the TCP handshake, so that round trip is added.
  const relay = await relayed(t, bridge);
  const through = (delayMs, name) => (round) => {
    relay.options.delayMs = delayMs;
    return gangway.ok('cp', '-r', 'tree', `far:${name}${round}`);
  };
  const [near, far] = await race(through(0, 'near'), through(ROUND_TRIP_MS / 2, 'far'));
  const trips = Math.max(far - near, 0) / ROUND_TRIP_MS + 1;
  const figures = `${ms(far)}; without delay ${ms(near)}; ${trips.toFixed(1)} round trips`;
  report(`10,000 files up, ${ROUND_TRIP_MS} ms round trip`, figures, trips <= 10);
}

const peakMiB = (pid) => fs.readFileSync(`/proc/${pid}/status`, 'utf8').match(/VmHWM:\s*(\d+)/)[1] / 1024;

async function largeFile(t) {
  const { gangway, dir, here, pid } = await box(t);
  const size = 2 ** 31;
  sh(here, `head -c 1M /dev/urandom >block; for i in $(seq ${size / 2 ** 20}); do cat block; done >big`);
  for (const [name, ...sides] of [
    ['up', 'big', 'box:big'],
    ['down', 'box:big', 'back'],
  ]) {
    const args = ['-f', '%e %M', paths.gangway, 'cp', ...sides];
    const { stderr } = await succeed('/usr/bin/time', args, { cwd: here, env: gangway.env });
    const [seconds, kib] = stderr.trim().split(' ').map(Number);
    const [host, bridge] = [kib / 1024, peakMiB(pid)];
    const figures = `peak RSS: host ${host.toFixed(1)} MiB, bridge ${bridge.toFixed(1)} MiB`;
    const rate = `${(size / 2 ** 20 / seconds).toFixed(0)} MiB/s`;
    report(`2 GiB ${name}`, `${rate}; ${figures}`, Math.max(host, bridge) < RSS_MAX_MIB);
  }
  sh(here, `cmp big back; cmp big ${dir}/big`);
}

/** A job waits for two scans. */
async function changes(t) {
  const { gangway, dir } = await box(t);
  plantTree(dir, 100_000, () => '');
  const [plain, tracked, du] = await race(
    () => gangway.ok('exec', 'box', '--', 'true'),
    () => gangway.ok('exec', 'box', '--changes', '--', 'true'),
    () => succeed('du', ['-s', dir]),
  );
  report('One scan of 100,000 files', `${ms((tracked - plain) / 2)}; du -s ${ms(du)}`);
}

async function listing(t) {
  const { gangway, dir, here, pid } = await box(t);
  fs.mkdirSync(join(dir, 'many'));
  for (let i = 0; i < 1e6; i++) {
    const seed = join(dir, `seed${Math.floor(i / 50_000)}`); // a file takes only so many links
    if (i % 50_000 === 0) fs.writeFileSync(seed, '');
    fs.linkSync(seed, join(dir, `many/file${i}`));
  }
  const script = `/usr/bin/time -f '%e %M' '${paths.gangway}' fs box ls many | sort -u | wc -l`;
  const { stdout, stderr } = await succeed('sh', ['-c', script], { cwd: here, env: gangway.env });
  assert.equal(Number(stdout), 1e6);
  const [seconds, kib] = stderr.trim().split(' ').map(Number);
  const figures = `peak RSS: host ${(kib / 1024).toFixed(1)} MiB, bridge ${peakMiB(pid).toFixed(1)} MiB`;
  report('A listing of a million names', `${seconds} s; ${figures}`);
}

await runParts({ small: smallFiles, large: largeFile, changes, listing });
