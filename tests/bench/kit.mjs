// What the benchmarks share. Rivals take turns within one run, and each figure is a median.
import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import { userInfo } from 'node:os';
import { join } from 'node:path';
import { run, scope, scratch, start } from '../fixtures/harness.mjs';
import { SSHD, prepareSshd } from '../fixtures/sshd.mjs';

export { freePort } from '../fixtures/sshd.mjs';

const ROUNDS = Number(process.env.ROUNDS ?? 5);

export const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

export function report(name, figures, met) {
  console.log(`${name.padEnd(36)} ${figures}${met === undefined ? '' : met ? '  [met]' : '  [MISSED]'}`);
}

export async function succeed(file, args, options) {
  const result = await run(file, args, { timeout: 600_000, ...options });
  assert.equal(result.code, 0, `${file} ${args.join(' ')}\n${result.stderr}`);
  return result;
}

export function plantTree(dir, count, content) {
  for (let i = 0; i < count; i++) {
    const parent = join(dir, `d${Math.floor(i / 1000)}/d${Math.floor(i / 20) % 50}`);
    if (i % 20 === 0) fs.mkdirSync(parent, { recursive: true });
    fs.writeFileSync(join(parent, `file${i}.js`), content(i));
  }
}

/** Starts an sshd for this user, and gives the command line that logs in to it. */
export async function startSshd(t) {
  const dir = scratch(t);
  const { options } = await prepareSshd(dir, `SetEnv HOME=${dir}`);
  if (process.getuid() === 0) fs.mkdirSync('/run/sshd', { recursive: true });
  await start(t, SSHD, ['-D', '-e', '-f', join(dir, 'config')]).waitForOutput('listening', 'stderr');
  return `ssh -F none -o ${['BatchMode=yes', `User=${userInfo().username}`, ...options].join(' -o ')}`;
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
