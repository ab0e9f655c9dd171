// The other builds that `make test-release` makes: for aarch64, for macOS, and with ThreadSanitizer.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { noSandboxes as skip, startE2B } from '../fixtures/e2b/index.mjs';
import { command, environment, paths, run, scratch, sha256, start } from '../fixtures/harness.mjs';
import { testThreads } from '../fixtures/threads.mjs';

const built = (path) => join(paths.build, path);
const ARM_BRIDGE = built('aarch64/gangway-bridge');

/**
 * The bridge executes its own file again for each job, which this kernel cannot do for aarch64. So
 * once qemu has loaded the file, a script that calls qemu takes its place.
 */
async function startEmulated(t) {
  const [qemu, file, dir] = [join(paths.deps, 'bin/qemu'), join(scratch(t), 'gangway-bridge'), scratch(t)];
  const token = randomBytes(32).toString('hex');
  fs.copyFileSync(ARM_BRIDGE, file);
  const flags = ['--port', '0', '--bind', '127.0.0.1', '--state', join(scratch(t), 'state'), '--token-sha256', sha256(token)];
  const bridge = start(t, qemu, [file, ...flags], { cwd: dir, env: environment(t) });
  const { port } = JSON.parse((await bridge.waitForOutput(/^.*\n/))[0]);
  fs.rmSync(file);
  fs.writeFileSync(file, `#!/bin/sh\nexec '${qemu}' -0 gangway-keeper '${ARM_BRIDGE}' "$@"\n`, { mode: 0o755 });
  const gangway = command(t, environment(t, { GANGWAY_TOKEN: token }));
  await gangway.ok('link', 'box', `ws://127.0.0.1:${port}`);
  return { gangway, dir };
}

test('the aarch64 bridge is static, runs jobs and carries files', async (t) => {
  const elf = (await run('readelf', ['-hldW', ARM_BRIDGE])).stdout;
  assert.match(elf, /Machine: +AArch64/);
  assert.doesNotMatch(elf, /INTERP|NEEDED/);

  const { gangway, dir } = await startEmulated(t);
  const bytes = randomBytes(8 << 20);
  const echoed = await gangway.ok('exec', 'box', '-i', '--record', '--', 'cat', { input: bytes, encoding: 'buffer' });
  assert.equal(sha256(echoed.stdout), sha256(bytes));
  assert.equal((await gangway('exec', 'box', '-c', 'exit 7')).code, 7);
  assert.equal((await gangway('exec', 'box', '--timeout', '1s', '-c', 'setsid sleep 600 & wait')).code, 124);

  await gangway.ok('cp', '-', 'box:data', { input: bytes });
  assert.equal(sha256(fs.readFileSync(join(dir, 'data'))), sha256(bytes));
  assert.equal(sha256((await gangway.ok('cp', 'box:data', '-', { encoding: 'buffer' })).stdout), sha256(bytes));
});

test('a host built around that bridge carries it, and refuses a sandbox that it does not fit', { skip }, async (t) => {
  const e2b = await startE2B(t);
  const options = { env: environment(t, e2b.env) };
  const around = built('around/gangway');
  assert.ok(!fs.existsSync(built('around/gangway-bridge')), 'no other bridge was built');
  const { stdout } = await run(around, ['bridge', '--out', '-'], { ...options, encoding: 'buffer' });
  assert.equal(sha256(stdout), sha256(fs.readFileSync(ARM_BRIDGE)));

  for (const provider of ['e2b', 'local']) {
    const { code, stderr } = await run(around, ['new', 'box', '--provider', provider], options);
    assert.equal(code, 125);
    assert.match(stderr, /is x86_64, but this Gangway carries a bridge for aarch64/);
  }
  assert.deepEqual(e2b.live(), []);
});

test("each of the host's sources compiles for macOS", async () => {
  const folders = ['protocol', ...['link', 'files', 'agent', 'sandbox', 'cli', 'inspector'].map((name) => `host/${name}`)];
  const sources = (await run('find', [...folders, '-name', '*.c'], { cwd: paths.root })).stdout.trim().split('\n');
  assert.ok(sources.length > 100);
  for (const object of [...sources.map((source) => `host/${source.replace(/c$/, 'o')}`), 'embed.o']) {
    assert.equal(fs.readFileSync(built(`macos/obj/${object}`)).readUInt32LE(), 0xfeedfacf, `${object} is Mach-O`);
  }
});

describe('under ThreadSanitizer', () => {
  const program = built('tsan/fixtures/threads');

  test('the library and its libuv are instrumented', async () => {
    for (const name of ['gw_loop_cancel', 'uv_async_send']) {
      assert.match((await run('objdump', [`--disassemble=${name}`, program])).stdout, /__tsan_/);
    }
  });

  // This sanitizer cannot cope with as much randomness in addresses as newer kernels use.
  testThreads(['setarch', '--addr-no-randomize', program]);
});
