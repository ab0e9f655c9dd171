// The limits that take gigabytes to reach. They need 9 GiB free where temporary files go.
import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { test } from 'node:test';
import { paths, run, waitFor } from '../fixtures/harness.mjs';
import { MIB, gate } from '../fixtures/jobs.mjs';
import { capped, startCappedBox } from '../scarcity/kit.mjs';

const GIB = 1024 * MIB;
const { bavail, bsize } = fs.statfsSync(tmpdir());
const options = { timeout: 600_000, skip: bavail * bsize < 9 * GIB && 'the disk is too small' };

/** Runs a script in which `gangway` has 48 MiB, and gives its output. */
async function inLittleMemory(box, script) {
  const command = capped(48 * MIB, 'bash', '-eo', 'pipefail', '-c', `gangway() { "$0" "$@"; }; ${script}`, paths.gangway);
  const { code, stdout, stderr } = await run(...command, { env: box.gangway.env, timeout: options.timeout });
  assert.equal(code, 0, stderr);
  return stdout;
}

test("by default a job's journal takes 1 GiB; then the job waits to be read, and loses nothing", options, async (t) => {
  const box = await startCappedBox(t, 48 * MIB);
  const write = (size) => `head -c ${size} /dev/zero`;
  await box.detach('job', '-c', `${write(GIB - 16 * MIB)}; : >under; ${gate()}; ${write(32 * MIB)}`);
  await waitFor(() => fs.existsSync(join(box.dir, 'under')), { timeout: options.timeout });
  assert.equal((await box.job('job')).blocked, undefined);
  box.open();
  await waitFor(async () => (await box.job('job')).blocked === 'quota');
  const { oldest, end } = await box.job('job');
  assert.deepEqual([oldest, Math.floor(end / MIB)], [0, 1024]);
  assert.equal(await inLittleMemory(box, `gangway attach ${box.url} job | wc -c`), `${GIB + 16 * MIB}\n`);
});

test('a file and a stream of over 4 GiB go both ways, with 48 MiB at each end', options, async (t) => {
  const box = await startCappedBox(t, 48 * MIB);
  await box.named();
  const source = `{ head -c ${4 * GIB} /dev/zero; seq 100000; }`;
  const sums = await inLittleMemory(
    box,
    `${source} | cksum; ${source} | gangway cp - box:big; gangway cp box:big - | gangway exec box -i -- cat | cksum`,
  );
  assert.match(sums, /^(\d+ 4295556191\n)\1$/);
});
