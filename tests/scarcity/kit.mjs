// What the tests of limits and shortages share.
import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { command, environment, paths, run, sanitized, scratch, sha256, start } from '../fixtures/harness.mjs';
import { MIB, memory, startBox } from '../fixtures/jobs.mjs';

/** The cap on time, as a test's options. It is there to catch a hang, and is no target. */
export const IN_TIME = { timeout: 90_000 };

export const descriptors = (pid) => fs.readdirSync(`/proc/${pid}/fd`).map(Number);

/** Changes a running process's soft limit. `as` is a prefix that runs a command as its user. */
export async function setLimit(pid, resource, value, as = []) {
  const [file, ...args] = [...as, 'prlimit', '--pid', String(pid), `--${resource}=${value}:`];
  const { code, stderr } = await run(file, args);
  assert.equal(code, 0, stderr);
}

// AddressSanitizer maps terabytes, so memory is capped only on the plain build.

/** Lets the process map only `more` bytes of private memory beyond what it has. */
export async function capMemory(pid, more) {
  if (!sanitized) await setLimit(pid, 'data', memory(pid, 'VmData') + more);
}

/** The file and the arguments that run a command within that much private memory. */
export function capped(bytes, file, ...args) {
  return sanitized ? [file, args] : ['prlimit', [`--data=${bytes}`, file, ...args]];
}

export async function startCappedBox(t, more = 32 * MIB) {
  const box = await startBox(t);
  await capMemory(box.pid, more);
  return box;
}

/** Like startBridge(), for a command line that ends in a bridge and executes it in its own place. */
export async function startThrough(t, [file, ...args], { dir = scratch(t), state = join(scratch(t), 'state'), env } = {}) {
  const token = 'token';
  const flags = ['--port', '0', '--bind', '127.0.0.1', '--state', state, '--token-sha256', sha256(token)];
  const program = start(t, file, [...args, ...flags], { cwd: dir, env: environment(t, env) });
  const { port, pid } = JSON.parse((await program.waitForOutput(/^.*\n/))[0]);
  const gangway = command(t, environment(t, { GANGWAY_TOKEN: token }));
  return { url: `ws://127.0.0.1:${port}`, port, pid, token, dir, state, program, gangway };
}

/**
 * A bridge whose state folder is on a disk of `size` bytes, in a mount namespace. `disk` is the way
 * to it from here, and leave() fills it but for that many bytes.
 */
export async function startOnSmallDisk(t, size, args = []) {
  const dir = scratch(t);
  fs.mkdirSync(join(dir, 'disk'));
  const mounted = ['unshare', '--map-root-user', '--mount', 'sh', '-c', `mount -t tmpfs -o size=${size} tmpfs disk && exec "$@"`, 'sh'];
  const box = await startThrough(t, [...mounted, paths.bridge, ...args], { dir, state: join(dir, 'disk/state') });
  // The bridge's own processes may not be looked into.
  const { stdout } = await box.gangway.ok('exec', box.url, '--detach', '--json', '--id', 'door', '--', 'sleep', 'infinity');
  const disk = `/proc/${JSON.parse(stdout).pid}/root${dir}/disk`;
  const clear = () => fs.rmSync(join(disk, 'filler'), { force: true });
  const leave = (free) => {
    clear();
    try {
      fs.writeFileSync(join(disk, 'filler'), Buffer.alloc(size));
    } catch (error) {
      if (error.code !== 'ENOSPC') throw error;
    }
    fs.truncateSync(join(disk, 'filler'), Math.max(0, fs.statSync(join(disk, 'filler')).size - free));
  };
  return { ...box, state: join(disk, 'state'), leave, clear };
}

/** A job that echoes. Gives a function that checks that it still does. */
export async function startEcho(box) {
  const client = box.gangway.start('exec', box.url, '-i', '--id', 'echo', '--', 'cat');
  let sent = '';
  const check = async () => {
    const line = `line ${sent.length}\n`;
    sent += line;
    client.stdin.write(line);
    await client.waitForOutput(line);
    assert.equal(client.stdout, sent);
  };
  await check();
  return check;
}
