// Single files: gangway fs and cp, atomic writes, errors, watches, and the library's own calls.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { paths, plainTest, run, sha256, start, startBridge, waitFor } from '../../fixtures/harness.mjs';
import { seededOffsets } from '../../fixtures/relay.mjs';
import {
  OWN_MOUNTS,
  UNPRIVILEGED,
  assertRefused,
  box,
  jsonLines,
  modeOf,
  namesIn,
  needsNamespaces,
  plant,
  read,
  relayed,
  sh,
  snapshot,
  startConfinedBridge,
} from '../../fixtures/trees.mjs';

/** Whether the process has a file in `dir` open, with something in it. */
function isWritingIn(pid, dir) {
  return fs.readdirSync(`/proc/${pid}/fd`).some((fd) => {
    const path = `/proc/${pid}/fd/${fd}`;
    try {
      const status = fs.statSync(path);
      return fs.readlinkSync(path).startsWith(`${dir}/`) && status.isFile() && status.size > 0;
    } catch {
      return false; // it was closed meanwhile
    }
  });
}

test('cp moves any bytes both ways, and treats its target as cp does', async (t) => {
  const { gangway, dir, here } = await box(t);
  const bytes = randomBytes(1_000_003);
  plant(here, { 'a:b.bin': bytes, empty: '', 'back/': '' });
  fs.chmodSync(join(here, 'a:b.bin'), 0o751);

  await gangway.ok('cp', './a:b.bin', 'box:new/parents/copy');
  await gangway.ok('cp', './a:b.bin', 'empty', 'box:new');
  await gangway.ok('cp', 'empty', 'box:slash/');
  await gangway.ok('cp', 'empty', 'box:');
  const names = ['empty', 'new', 'new/a:b.bin', 'new/empty', 'new/parents', 'new/parents/copy'];
  assert.deepEqual(namesIn(dir), [...names, 'slash', 'slash/empty']);
  assert.equal(modeOf(dir, 'new/parents/copy'), 0o751);

  await gangway.ok('cp', `box:${dir}/new/parents/copy`, 'back');
  assert.deepEqual(fs.readFileSync(join(here, 'back/copy')), bytes);
  assert.equal(modeOf(here, 'back/copy'), 0o751);

  await gangway.ok('cp', '-', 'box:piped', { input: bytes });
  assert.deepEqual((await gangway.ok('cp', 'box:piped', '-', { encoding: 'buffer' })).stdout, bytes);
  await gangway.ok('cp', 'box:piped', '/dev/null');
});

test('cp says what is wrong with its arguments', async (t) => {
  const { gangway, here, url } = await box(t);
  plant(here, { 'd/f': '', g: '' });
  assertRefused(await gangway('cp', 'g', 'h'), /BOX:PATH/);
  assertRefused(await gangway('cp', 'box:g', 'box:h'), /BOX:PATH/);
  assertRefused(await gangway('cp', 'g', `${url}:g`), /gangway link/);
  assertRefused(await gangway('cp', 'g', 'box:~/g'), /expands the ~/);
  assertRefused(await gangway('cp', 'd', 'box:'), /d is a directory.*-r/);
  assertRefused(await gangway('cp', 'none', 'box:'), /cannot read none: No such file/);
  assertRefused(await gangway('cp', 'box:none', 'g'), /in the sandbox.*none: No such file/);
  assertRefused(await gangway('cp', 'g', 'd/f', 'box:none'), /need a directory/);
});

test('a read takes a range of bytes or of lines', async (t) => {
  const { gangway, dir } = await box(t);
  const lines = Array.from({ length: 50_000 }, (_, i) => `line ${i + 1}\n`);
  plant(dir, { text: `${lines.join('')}no newline` });
  const cat = async (...args) => (await gangway.ok('fs', 'box', 'cat', ...args)).stdout;
  assert.equal(await cat('text', '--offset', 5, '--length', 6), '1\nline');
  assert.equal(await cat('text', '--offset', 2 ** 50), '');
  assert.equal(await cat('text', '--lines', '1'), lines[0]);
  assert.equal(await cat('text', '--lines', '9000-30000'), lines.slice(8999, 30_000).join(''));
  assert.equal(await cat('text', '--lines', '50000-'), 'line 50000\nno newline');
  assert.equal(await cat('text', '--lines', '60000-60001'), '');
  assert.match(await cat('/proc/version'), /^Linux/); // whose size is given as 0
  assertRefused(await gangway('fs', 'box', 'cat', 'text', '--lines', '3-2'), /--lines/);
  assertRefused(await gangway('fs', 'box', 'cat', 'text', '--lines', '3', '--offset', 1), /not both/);
});

test('a write keeps mode and owner, goes through a symlink, and appends', async (t) => {
  const { gangway, dir } = await box(t);
  plant(dir, { 'real/file': 'old' });
  fs.symlinkSync('real/file', join(dir, 'link'));
  if (process.getuid() === 0) fs.chownSync(join(dir, 'real/file'), 1234, 5678);
  fs.chmodSync(join(dir, 'real/file'), 0o4750);
  const before = fs.statSync(join(dir, 'real/file'));

  await gangway.ok('fs', 'box', 'write', 'link', { input: 'new' });
  const after = fs.statSync(join(dir, 'real/file'));
  assert.deepEqual([after.mode, after.uid, after.gid], [before.mode, before.uid, before.gid]);
  await gangway.ok('fs', 'box', 'append', 'link', { input: ' and more' });
  assert.equal(read(dir, 'real/file'), 'new and more');
  assert.equal(fs.readlinkSync(join(dir, 'link')), 'real/file');

  await gangway.ok('fs', 'box', 'append', 'logs/first', { input: 'a' });
  assert.equal(read(dir, 'logs/first'), 'a');
  fs.symlinkSync('loop', join(dir, 'loop'));
  assertRefused(await gangway('fs', 'box', 'write', 'loop'), /loop: .*[Ss]ymbolic link/);
});

test("an append is not torn by another writer's, and a long one is whole", async (t) => {
  const { gangway, dir } = await box(t);
  const part = Buffer.alloc(4 << 20, 'x');
  const other = start(t, 'sh', ['-c', 'while printf o; do :; done >>log'], { cwd: dir });
  await waitFor(() => fs.existsSync(join(dir, 'log')));
  for (let i = 0; i < 3; i++) await gangway.ok('fs', 'box', 'append', 'log', { input: part });
  await other.stop();
  const runs = read(dir, 'log').split(/o+/).map((text) => text.length / part.length);
  assert.ok(runs.every(Number.isInteger), `torn into ${runs.length} pieces`);

  const long = randomBytes(9_000_001);
  await gangway.ok('fs', 'box', 'append', 'long', { input: long });
  assert.equal(sha256(fs.readFileSync(join(dir, 'long'))), sha256(long));
});

test('stat, ls, mkdir, mv, chmod, symlink and rm', async (t) => {
  const { gangway, dir } = await box(t);
  const act = (...args) => gangway.ok('fs', 'box', ...args);
  plant(dir, { f: 'four', g: '', 'outside/keep': '' });
  fs.utimesSync(join(dir, 'f'), 0, 1234.5);
  await act('mkdir', 'a/b/c', 'a/b');
  await act('mv', 'f', 'g', 'a');
  await act('mv', 'a/g', 'a/made/h');
  await act('chmod', '604', 'a/f');
  await act('symlink', '../outside', 'a/link');
  assert.equal((await act('ls', 'a')).stdout, 'b\nf\nlink\nmade\n');
  assert.match((await act('ls', '-l', 'a')).stdout, /^symlink .* link -> \.\.\/outside$/m);
  assert.equal((await act('ls', 'a/f')).stdout, 'a/f\n');

  const [file, link] = jsonLines((await act('stat', 'a/f', 'a/link', '--json')).stdout);
  const owner = { uid: process.getuid(), gid: process.getgid() };
  const rest = { size: 4, mtime: 1234, mtime_ns: 5e8 };
  assert.deepEqual(file, { name: 'a/f', type: 'file', mode: 0o604, ...owner, ...rest });
  assert.deepEqual([link.type, link.target], ['symlink', '../outside']);
  assert.match((await act('stat', '-L', 'a/link')).stdout, /^directory /);

  assertRefused(await gangway('fs', 'box', 'rm', 'a'), /a: Directory not empty; -r/);
  assertRefused(await gangway('fs', 'box', 'rm', '-r', '.'), /will not remove/);
  assertRefused(await gangway('fs', 'box', 'rm', '-r', 'a/..'), /will not remove/);
  assertRefused(await gangway('fs', 'box', 'rm', '-r', 'a', '--exclude', 'f'), /is for `fs watch`/);
  assertRefused(await gangway('fs', 'box', 'mkdir', 'a/f'), /a\/f: File exists/);
  assertRefused(await gangway('fs', 'box', 'chmod', 'u+x', 'a/f'), /octal/);
  assertRefused(await gangway('fs', 'box', 'rm', 'none', 'a/f'), /none: No such file/);
  assert.ok(!fs.existsSync(join(dir, 'a/f')));
  await act('rm', '--force', 'none');
  await act('symlink', 'outside', 'link');
  await act('rm', '-r', 'link/', 'a');
  assert.deepEqual(namesIn(dir), ['outside', 'outside/keep']);
});

test('a listing longer than a page is whole, and shows any name safely', async (t) => {
  const { gangway, dir } = await box(t);
  const names = Array.from({ length: 7000 }, (_, i) => String(i).padStart(250, '0'));
  plant(dir, { 'many/': '', seed: '' });
  for (const name of names) fs.linkSync(join(dir, 'seed'), join(dir, 'many', name));
  assert.equal((await gangway.ok('fs', 'box', 'ls', 'many')).stdout, `${names.join('\n')}\n`);

  sh(dir, String.raw`mkdir odd; touch "odd/$(printf 'a\033[2J\nb\377é')"`);
  assert.equal((await gangway.ok('fs', 'box', 'ls', 'odd')).stdout, 'a\\x1b[2J\\nb\\xffé\n');
  const [{ name }] = jsonLines((await gangway.ok('fs', 'box', 'ls', 'odd', '--json')).stdout);
  assert.equal(Buffer.from(name.base64, 'base64').toString('latin1'), 'a\x1b[2J\nb\xff\xc3\xa9');
});

test('FIFOs and devices are refused at once', async (t) => {
  const { gangway, dir } = await box(t);
  sh(dir, 'mkfifo fifo');
  for (const action of ['cat', 'write', 'append']) {
    assertRefused(await gangway('fs', 'box', action, 'fifo'), /fifo: it is a FIFO/);
  }
  assertRefused(await gangway('cp', 'box:/dev/zero', 'zero'), /zero: it is a device/);
  assert.deepEqual(namesIn(gangway.cwd), []);
  assert.ok(fs.statSync(join(dir, 'fifo')).isFIFO());
});

/** Whether we may mount a FUSE file system. Where not, there is no such test. */
const hasFuse = spawnSync('unshare', [...OWN_MOUNTS, 'sh', '-c', ': <>/dev/fuse']).status === 0;

(hasFuse ? test : () => {})('a disk that hangs holds up only those who use it', async (t) => {
  // Nobody serves this mount, so every call on it waits for ever.
  const options = 'fd=9,rootmode=40000,user_id=0,group_id=0';
  const mount = `mount -ci -t fuse -o ${options} none hung; sleep 600 >/dev/null 2>&1 & echo $! >holder`;
  const setup = `mkdir hung; (${mount}) 9<>/dev/fuse`;
  const { gangway, dir, pid } = await startConfinedBridge(t, OWN_MOUNTS, setup);
  const threads = () => fs.readdirSync(`/proc/${pid}/task`).length;
  const idle = threads();
  const stuck = ['stat', 'ls', 'cat', 'write', 'mkdir', 'rm'];
  const callers = stuck.map((action) => gangway.start('fs', 'box', action, 'hung/f'));
  await waitFor(() => threads() >= idle + stuck.length);
  await gangway.ok('cp', '-', 'box:f', { input: 'fine' });
  assert.equal((await gangway.ok('exec', 'box', '--record', '-c', 'cat f')).stdout, 'fine');
  assert.equal((await gangway.ok('fs', 'box', 'ls', 'f')).stdout, 'f\n');

  // Ending the mount fails those calls. Until then the leak check could not stop the bridge's threads.
  process.kill(Number(read(dir, 'holder')), 'SIGKILL');
  for (const caller of callers) {
    caller.stdin.end();
    assert.equal((await caller.done).code, 125);
  }
});

test('what is not allowed is named as such', needsNamespaces, async (t) => {
  const { gangway, dir } = await startConfinedBridge(t, UNPRIVILEGED);
  sh(dir, 'mkdir shut; echo old >fixed; : >secret; chmod 555 shut; chmod 444 fixed; chmod 0 secret');
  assertRefused(await gangway('fs', 'box', 'cat', 'secret'), /secret: Permission denied/);
  assertRefused(await gangway('fs', 'box', 'write', 'shut/f'), /shut\/f: Permission denied/);
  assertRefused(await gangway('fs', 'box', 'write', 'fixed'), /fixed: Permission denied/);
  assert.equal(read(dir, 'fixed'), 'old\n');
});

test('a full disk loses nothing, and a move crosses file systems', needsNamespaces, async (t) => {
  const setup = 'mkdir small; mount -t tmpfs -o size=256k none small; echo old >small/f';
  const { gangway, dir } = await startConfinedBridge(t, OWN_MOUNTS, setup);
  const act = async (...args) => (await gangway.ok('fs', 'box', ...args)).stdout;
  for (const action of ['write', 'append']) {
    const result = await gangway('fs', 'box', action, 'small/f', { input: randomBytes(4 << 20) });
    assertRefused(result, /small\/f: No space left/);
    assert.equal(await act('cat', 'small/f'), 'old\n');
  }

  plant(dir, { 'tree/sub/a': 'a', 'tree/empty/': '', 'huge/b': randomBytes(1 << 20) });
  sh(dir, 'ln -s sub/a tree/link; chmod 700 tree/sub');
  const before = snapshot(dir);
  assertRefused(await gangway('fs', 'box', 'mv', 'huge', 'small'), /No space left/);
  assert.equal(await act('ls', 'small'), 'f\n');
  await act('mv', 'tree', 'small');
  assert.ok(!fs.existsSync(join(dir, 'tree')));
  await act('mv', 'small/tree', '.');
  assert.deepEqual(snapshot(dir), before);
  await act('mv', 'small/f', 'f');
  assert.equal(read(dir, 'f'), 'old\n');
  assert.equal(await act('ls', 'small'), '');
});

test('a move between two mounts of one directory loses nothing', needsNamespaces, async (t) => {
  const setup = 'mkdir -p a/tree twin; echo kept >a/f; echo kept >a/tree/g; mount --bind a twin';
  const { gangway, dir } = await startConfinedBridge(t, OWN_MOUNTS, setup);
  assertRefused(await gangway('fs', 'box', 'mv', 'a/f', 'twin/f'), /the same file/);
  assertRefused(await gangway('fs', 'box', 'mv', 'a/tree', 'twin/tree/inner'), /into itself/);
  assert.deepEqual(namesIn(join(dir, 'a')), ['f', 'tree', 'tree/g']);
});

test('a transfer resumes after cuts, and other work goes on meanwhile', async (t) => {
  const bridge = await box(t);
  const { gangway, dir, here } = bridge;
  const relay = await relayed(t, bridge);
  const bytes = randomBytes(24 << 20);
  plant(here, { big: bytes });
  plant(dir, { big: 'old' });

  const upload = gangway.start('cp', '-', 'far:big');
  relay.cutAt('up', seededOffsets(1, 8, 12 << 20, 100_000));
  upload.stdin.write(bytes.subarray(0, 16 << 20));
  await waitFor(() => relay.cuts === 8);
  assert.equal((await gangway.ok('exec', 'box', '-c', 'echo hi')).stdout, 'hi\n');
  assert.deepEqual([namesIn(dir), read(dir, 'big')], [['big'], 'old']);
  upload.stdin.end(bytes.subarray(16 << 20));
  assert.equal((await upload.done).code, 0);
  assert.equal(sha256(fs.readFileSync(join(dir, 'big'))), sha256(bytes));

  relay.cutAt('down', seededOffsets(2, 8, 20 << 20, 100_000));
  await gangway.ok('cp', 'far:big', 'copy');
  assert.equal(relay.cuts, 16);
  assert.equal(sha256(fs.readFileSync(join(here, 'copy'))), sha256(bytes));
});

for (const signal of ['SIGINT', 'SIGKILL']) {
  test(`a download that meets ${signal} leaves the old file, and nothing else`, async (t) => {
    const bridge = await box(t);
    const { gangway, dir, here } = bridge;
    await relayed(t, bridge, { bytesPerSecond: 1 << 20 });
    plant(dir, { big: randomBytes(64 << 20) });
    plant(here, { 'to/big': 'old' });
    const download = gangway.start('cp', 'far:big', 'to');
    await waitFor(() => isWritingIn(download.pid, join(here, 'to')));
    download.kill(signal);
    assert.notEqual((await download.done).code, 0);
    assert.deepEqual([namesIn(join(here, 'to')), read(here, 'to/big')], [['big'], 'old']);
  });
}

// Without /proc a file cannot be written unnamed, and the sanitizers cannot run.
plainTest('the next bridge removes the temporary file of a killed one', needsNamespaces, async (t) => {
  const first = await startConfinedBridge(t, OWN_MOUNTS, 'mount -t tmpfs none /proc');
  const { gangway, dir, state } = first;
  await gangway.ok('cp', '-', 'box:sub/f', { input: 'old' });
  const isStaged = () => fs.readdirSync(join(dir, 'sub')).length === 2;

  const interrupted = gangway.start('cp', '-', 'box:sub/f');
  await waitFor(isStaged);
  interrupted.kill('SIGINT');
  await waitFor(() => !isStaged());

  gangway.start('cp', '-', 'box:sub/f').stdin.write('new');
  await waitFor(isStaged);
  first.program.kill('SIGKILL');
  await first.program.done;
  await startBridge(t, { state });
  assert.deepEqual([namesIn(dir), read(dir, 'sub/f')], [['sub', 'sub/f'], 'old']);
});

async function watching(gangway, ...args) {
  const watch = gangway.start('fs', 'box', 'watch', '--json', ...args);
  await watch.waitForOutput('watching', 'stderr');
  const whole = () => watch.stdout.slice(0, watch.stdout.lastIndexOf('\n') + 1);
  const seen = () => jsonLines(whole()).map(({ change, path }) => `${change} ${path}`);
  return { watch, seen, expect: (line) => waitFor(() => seen().includes(line), { what: line }) };
}

test('a watch follows a tree as it grows, moves and goes', async (t) => {
  const { gangway, dir } = await box(t);
  plant(dir, { 'w/old/file': '', 'w/skip/': '' });
  const { watch, seen, expect } = await watching(gangway, 'w', '--exclude', './skip');
  sh(dir, 'echo >w/skip/f; echo >>w/old/file; mkdir -p w/a/b/c; echo >w/a/b/c/deep');
  await expect('changed w/old/file');
  await expect('added w/a/b/c/deep');
  sh(dir, 'mv w/a w/z');
  await expect('removed w/a');
  await expect('added w/z/b/c/deep');
  sh(dir, 'echo >w/z/b/later; mv w/old out; echo >out/unseen');
  await expect('added w/z/b/later');
  await gangway.ok('cp', '-', 'box:w/z/b/later', { input: 'replaced' });
  sh(dir, 'rm -r w');
  assert.equal((await watch.done).code, 0);
  assert.equal(seen().at(-1), 'removed w');
  assert.deepEqual(seen().filter((line) => /skip|unseen|#|\.gangway/.test(line)), []);
});

test('a watch of one file outlives its replacement', async (t) => {
  const { gangway, dir } = await box(t);
  plant(dir, { file: '' });
  const { seen, expect } = await watching(gangway, 'file');
  sh(dir, 'echo >other; mv other file');
  await expect('added file');
  sh(dir, 'rm file');
  await expect('removed file');
  assert.deepEqual(seen(), ['added file', 'removed file']);
  assertRefused(await gangway('fs', 'box', 'watch', 'none'), /none: No such file/);
});

test('a tree copy replaces a symlink without a moment in which there is none', async (t) => {
  const { gangway, dir, here } = await box(t);
  sh(dir, 'mkdir live; ln -s old live/current');
  sh(here, 'mkdir next; ln -s new next/current; : >next/last');
  const { seen, expect } = await watching(gangway, 'live');
  await gangway.ok('sync', 'next', 'box:live');
  await expect('added live/last');
  assert.deepEqual(seen().filter((line) => line.startsWith('removed')), []);
  assert.deepEqual(snapshot(join(dir, 'live')), snapshot(join(here, 'next')));
});

test('a watch reports an overflow, and carries on', async (t) => {
  const { gangway, dir, pid } = await box(t);
  plant(dir, { a: '', b: '' });
  const { expect } = await watching(gangway);
  const queue = Number(read('/proc/sys/fs/inotify/max_queued_events'));
  process.kill(pid, 'SIGSTOP');
  try {
    // Events that alternate are not merged. The bridge may have read one buffer before it stopped.
    for (let i = 0; i < queue + 2000; i++) fs.chmodSync(join(dir, 'ab'[i % 2]), 0o600);
    plant(dir, { 'missed/': '' });
  } finally {
    process.kill(pid, 'SIGCONT');
  }
  await expect('overflow .');
  plant(dir, { 'missed/later': '' });
  await expect('added missed/later');
});

for (const name of ['options', 'abandon', 'without-waiting', 'limit']) {
  test(`the library's file calls: ${name}`, async (t) => {
    const { url, token } = await startBridge(t);
    const env = { GANGWAY_TOKEN: token };
    const { code, stderr } = await run(paths.fixture('files-api'), [url, name], { env });
    assert.deepEqual([stderr, code], ['', 0]);
  });
}

test('the example writes a file and cats it', async (t) => {
  const { url, token, dir } = await startBridge(t);
  const { stdout } = await run(paths.example('write-and-cat'), [url], { env: { GANGWAY_TOKEN: token } });
  assert.equal(stdout, 'Hello from the host.\n(exit code 0)\n');
  assert.equal(read(dir, 'notes/hello.txt'), 'Hello from the host.\n');
});
