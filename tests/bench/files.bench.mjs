// Trees and large files, beside tar and rsync over OpenSSH on loopback. Rivals take turns within one
// run, and each figure is a median. Every time includes starting the client and connecting.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import * as fs from 'node:fs';
import net from 'node:net';
import { userInfo } from 'node:os';
import { join } from 'node:path';
import { paths, run, scope, scratch, start } from '../fixtures/harness.mjs';
import { box, plant, relayed, sh, snapshot } from '../fixtures/trees.mjs';

const ROUNDS = Number(process.env.ROUNDS ?? 5);
const SSHD = process.env.SSHD ?? '/usr/sbin/sshd';
const ROUND_TRIP_MS = 50;
const RSS_MAX_MIB = 32;

const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];
const ms = (value) => `${value.toFixed(0)} ms`;

function report(name, figures, met) {
  console.log(`${name.padEnd(36)} ${figures}${met === undefined ? '' : met ? '  [met]' : '  [MISSED]'}`);
}

async function succeed(file, args, options) {
  const result = await run(file, args, { timeout: 600_000, ...options });
  assert.equal(result.code, 0, `${file} ${args.join(' ')}\n${result.stderr}`);
  return result;
}

/** The median time of each rival. A rival is given the number of the round. */
async function race(...rivals) {
  const times = rivals.map(() => []);
  for (let round = 0; round < ROUNDS; round++) {
    for (let turn = 0; turn < rivals.length; turn++) {
      const i = (turn + round) % rivals.length;
      const started = performance.now();
      await rivals[i](round);
      times[i].push(performance.now() - started);
    }
  }
  return times.map(median);
}

async function freePort() {
  const server = net.createServer();
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

/** Starts an sshd with keys of its own, and gives the command line that logs in to it. */
async function startSshd(t) {
  const dir = scratch(t);
  const port = await freePort();
  sh(dir, 'for key in host user; do ssh-keygen -q -t ed25519 -N "" -f $key; done');
  const config = `ListenAddress 127.0.0.1:${port}
    HostKey ${dir}/host
    AuthorizedKeysFile ${dir}/user.pub
    PasswordAuthentication no
    KbdInteractiveAuthentication no
    PermitUserRC no
    SetEnv HOME=${dir}
    StrictModes no
    PidFile none`;
  plant(dir, { config, known: `[127.0.0.1]:${port} ${fs.readFileSync(join(dir, 'host.pub'))}` });
  if (process.getuid() === 0) fs.mkdirSync('/run/sshd', { recursive: true });
  await start(t, SSHD, ['-D', '-e', '-f', join(dir, 'config')]).waitForOutput('listening', 'stderr');
  // The default key exchange would add a tenth of a second to each of the rivals' times.
  const fastest = '-c aes128-gcm@openssh.com -o KexAlgorithms=curve25519-sha256';
  const identity = `-i ${dir}/user -o IdentitiesOnly=yes -o UserKnownHostsFile=${dir}/known`;
  return `ssh -F none -o BatchMode=yes -p ${port} -l ${userInfo().username} ${fastest} ${identity}`;
}

function plantTree(dir, count, content) {
  for (let i = 0; i < count; i++) {
    const parent = join(dir, `d${Math.floor(i / 1000)}/d${Math.floor(i / 20) % 50}`);
    if (i % 20 === 0) fs.mkdirSync(parent, { recursive: true });
    fs.writeFileSync(join(parent, `file${i}.js`), content(i));
  }
}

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

/** A job waits for two scans. An agent's turn waits for one, since the other has been made. */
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

const parts = { small: smallFiles, large: largeFile, changes };
for (const name of process.argv.length > 2 ? process.argv.slice(2) : Object.keys(parts)) {
  const t = scope();
  try {
    await parts[name](t);
  } finally {
    await t.close();
  }
}
