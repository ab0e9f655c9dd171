// What the benchmarks share. Rivals take turns within one run, and each figure is a median.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import * as fs from 'node:fs';
import net from 'node:net';
import { userInfo } from 'node:os';
import { join } from 'node:path';
import { run, scope, scratch, start } from '../fixtures/harness.mjs';
import { plant, sh } from '../fixtures/trees.mjs';

const ROUNDS = Number(process.env.ROUNDS ?? 5);
const SSHD = process.env.SSHD ?? '/usr/sbin/sshd';

export const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

export function report(name, figures, met) {
  console.log(`${name.padEnd(36)} ${figures}${met === undefined ? '' : met ? '  [met]' : '  [MISSED]'}`);
}

export async function succeed(file, args, options) {
  const result = await run(file, args, { timeout: 600_000, ...options });
  assert.equal(result.code, 0, `${file} ${args.join(' ')}\n${result.stderr}`);
  return result;
}

export async function freePort() {
  const server = net.createServer();
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

/** Starts an sshd with keys of its own, and gives the command line that logs in to it. */
export async function startSshd(t) {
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

/** What each rival gave in each round. A rival is given the number of the round. */
export async function interleave(rivals) {
  const results = rivals.map(() => []);
  for (let round = 0; round < ROUNDS; round++) {
    for (let turn = 0; turn < rivals.length; turn++) {
      const i = (turn + round) % rivals.length;
      results[i].push(await rivals[i](round));
    }
  }
  return results;
}

/** The median time of each rival. */
export async function race(...rivals) {
  const timed = rivals.map((rival) => async (round) => {
    const started = performance.now();
    await rival(round);
    return performance.now() - started;
  });
  return (await interleave(timed)).map(median);
}

/** Runs the parts that the command line names, or all, each in a scope of its own. */
export async function runParts(parts) {
  for (const name of process.argv.length > 2 ? process.argv.slice(2) : Object.keys(parts)) {
    const t = scope();
    try {
      await parts[name](t);
    } finally {
      await t.close();
    }
  }
}
