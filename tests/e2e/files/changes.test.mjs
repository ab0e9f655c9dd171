// Reports of what changed, and the file operations as another client would use them.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { WebSocket } from 'ws';
import { defer, paths, run, scratch, sha256, waitFor } from '../../fixtures/harness.mjs';
import { compressedPiece, DATA, Pieces, dataFrame } from '../../fixtures/pieces.mjs';
import { assertRefused, box, namesIn, plant, read, sh } from '../../fixtures/trees.mjs';
import { WireClient } from '../../fixtures/wire-client.mjs';

/** Gives `call(op, args, input)`, which promises the reply. `input` must fit the first window. */
async function connect(t, { url, token }) {
  const socket = new WebSocket(`${url}/gangway?client=${randomBytes(16).toString('hex')}`, 'gangway.v1', {
    headers: { authorization: `Bearer ${token}` },
  });
  defer(t, () => socket.terminate());
  const waiting = new Map();
  socket.on('message', (data, isBinary) => {
    const message = isBinary ? {} : JSON.parse(data);
    if (message.op === 'reply') waiting.get(message.re)(message);
  });
  await once(socket, 'message');
  let seq = 0;
  return (op, args, input) => {
    const id = ++seq;
    socket.send(JSON.stringify({ seq: id, op, ...args, ...(input && { input: id }) }));
    if (input) {
      socket.send(dataFrame(id, 0, input));
      socket.send(JSON.stringify({ seq: ++seq, op: 'end', stream: id, offset: input.length }));
    }
    return new Promise((answered) => waiting.set(id, answered));
  };
}

function reportOf(added, changed, removed) {
  const counts = { added: added.length, changed: changed.length, removed: removed.length };
  return { added, changed, removed, counts, truncated: false };
}

test('a job reports exactly what it added, changed and removed, without git', async (t) => {
  const { gangway, dir } = await box(t);
  plant(dir, { old: '1\n', gone: '', same: '' });
  const script = 'echo 1 > new; echo 2 >> old; rm gone';
  const { stderr } = await gangway.ok('exec', 'box', '--changes', '--record', '--id', 'j', '-c', script);
  assert.equal(stderr, 'added    new\nchanged  old\nremoved  gone\n');
  const { stdout } = await gangway.ok('logs', 'box', 'j', '--json');
  assert.ok(stdout.includes(JSON.stringify(reportOf(['new'], ['old'], ['gone']))), stdout);
});

test('a baseline serves turn after turn, for any client, and repeats its answers', async (t) => {
  const state = join(scratch(t), 'state');
  const bridge = await box(t, { dir: join(state, '..'), state });
  const { dir } = bridge;
  const [first, second] = [await connect(t, bridge), await connect(t, bridge)];
  const report = async (call, key) => (await call('changes.report', { name: 'n', key })).changes;
  plant(dir, { 'a/f': 'x', 'a.txt': 'x', 'dir/in': '', link: '', '.git/HEAD': '', 'cache/c': '' });
  await first('changes.start', { name: 'n', path: '.', exclude: ['/cache'] });

  // At once, and with neither the size nor the mtime to show for it.
  sh(dir, `cp -p a/f cache/was; printf y >a/f; touch -r cache/was a/f; chmod +x a.txt
    rm -r dir; echo >dir; ln -sf a link; echo >.git/HEAD; mkdir empty`);
  const one = reportOf(['dir'], ['a/f', 'a.txt', 'link'], ['dir/in']);
  await second('changes.start', { name: 'n', path: '.' });
  assert.deepEqual(await Promise.all([report(first, '1'), report(second, '1')]), [one, one]);

  sh(dir, String.raw`: >"$(printf '\377')"`);
  assert.deepEqual(await report(second, '1'), one);
  assert.deepEqual(await report(second, '2'), reportOf([{ base64: '/w==' }], [], []));
  assert.deepEqual(await report(first, '3'), reportOf([], [], []));

  await first('changes.forget', { name: 'n' });
  assert.equal((await first('changes.report', { name: 'n' })).error.code, 'not_found');
  assert.equal((await first('changes.start', { name: 'n', path: 'none' })).error.code, 'not_found');
});

test('a flood in one directory does not hide an edit in another', async (t) => {
  const bridge = await box(t);
  const call = await connect(t, bridge);
  const work = plant(join(bridge.dir, 'work'), { 'src/main.c': '', 'node_modules/': '' });
  await call('changes.start', { name: 'n', path: 'work' });
  const seed = join(plant(bridge.dir, { seed: '' }), 'seed');
  for (let i = 0; i < 5000; i++) fs.linkSync(seed, join(work, `node_modules/file-number-${i}`));
  plant(work, { 'src/main.c': 'edit', 'src/new.c': '' });

  const { changes } = await call('changes.report', { name: 'n' });
  assert.deepEqual(changes.counts, { added: 5001, changed: 1, removed: 0 });
  assert.deepEqual([changes.truncated, changes.changed, changes.added.at(-1)], [true, ['src/main.c'], 'src/new.c']);
  assert.ok(JSON.stringify(changes).length <= 65_536);

  fs.rmSync(work, { recursive: true });
  assert.equal((await call('changes.report', { name: 'n' })).changes.counts.removed, 5002);
});

test('the bridge writes nothing that is damaged, cut short or outside its tree', async (t) => {
  const bridge = await box(t);
  const call = await connect(t, bridge);
  const codeOf = async (...args) => (await call(...args)).error?.code;
  const documented = read(paths.root, 'docs/internals/protocol-files.md').match(/in hex, `([\da-f ]+)`/)[1];
  assert.equal(await codeOf('fs.write', { path: 'f' }, Buffer.from(documented.replaceAll(' ', ''), 'hex')), undefined);

  const flipped = new Pieces().content('new').bytes.fill('N', 8, 9);
  const short = new Pieces().piece(DATA, Buffer.from('new')).bytes;
  const whole = new Pieces().content('new').bytes;
  const swollen = compressedPiece(whole.length, [whole, 128 << 10]);
  for (const append of [false, true]) {
    assert.equal(await codeOf('fs.write', { path: 'f', append }, swollen), 'corrupt');
    assert.equal(await codeOf('fs.write', { path: 'f', append }, flipped), 'corrupt');
    assert.equal(await codeOf('fs.write', { path: 'f', append }, short), 'corrupt');
  }
  const make = (path) => new Pieces().entry({ path: 'l', action: 'make', type: 'symlink', target: '..' })
    .entry({ path, action: 'make' }).content('new').end().bytes;
  assert.equal(await codeOf('fs.put', { path: 'tree' }, make('../f')), 'corrupt');
  assert.equal(await codeOf('fs.put', { path: 'tree' }, make('l/f')), 'invalid');
  assert.deepEqual([namesIn(bridge.dir), read(bridge.dir, 'f')], [['f', 'tree', 'tree/l'], 'hi']);

  assert.equal(await codeOf('fs.write', { path: 'f' }), 'invalid');
  assert.equal(await codeOf('fs.stat', { path: 'a\0b' }), 'invalid');
  assert.equal(await codeOf('fs.chmod', { path: 'f', mode: 0o10000 }), 'invalid');
  assert.equal(await codeOf('fs.list', { path: '.', cursor: 'x' }), 'invalid');
  assert.equal(await codeOf('fs.scan', { path: '.', exclude: [1], output: 999 }), 'invalid');
});

test('pages of a listing leave nothing out while it is being emptied', async (t) => {
  const bridge = await box(t);
  const call = await connect(t, bridge);
  plant(bridge.dir, Object.fromEntries(Array.from({ length: 500 }, (_, i) => [`f${i}`, ''])));
  let cursor;
  do {
    const page = await call('fs.list', { path: '.', limit: 7, cursor });
    assert.ok(page.entries.length <= 7);
    await Promise.all(page.entries.map(({ name }) => call('fs.remove', { path: name })));
    ({ cursor } = page);
  } while (cursor);
  assert.deepEqual(namesIn(bridge.dir), []);
});

test('a restricted token may use files, and an observer may not', async (t) => {
  const bridge = await box(t);
  const as = async (scope) => {
    const token = randomBytes(32).toString('hex');
    const flags = ['--state', bridge.state, '--token-sha256', sha256(token), '--scope', scope];
    assert.equal((await run(paths.bridge, ['authorize', ...flags])).code, 0);
    return connect(t, { ...bridge, token });
  };
  const [restricted, observer] = [await as('restricted'), await as('observer')];
  const ops = read(paths.root, 'docs/internals/protocol-files.md').matchAll(/^\| `((?:fs|changes)\.\w+)`/gm);
  for (const [, op] of ops) {
    assert.equal((await observer(op, {})).error.code, 'forbidden', op);
    assert.equal((await restricted(op, {})).error.code, 'invalid', op);
  }
  assert.equal((await restricted('fs.stat', { path: '.' })).type, 'directory');
});

test('transfers and watches that are given up leave no thread or descriptor', async (t) => {
  const { gangway, dir, pid } = await box(t);
  plant(dir, { big: Buffer.alloc(64 << 20) });
  const held = () => fs.readdirSync(`/proc/${pid}/fd`).length + fs.readdirSync(`/proc/${pid}/task`).length;
  const idle = held();
  const watch = gangway.start('fs', 'box', 'watch');
  await watch.waitForOutput('watching', 'stderr');
  watch.kill('SIGINT');
  assert.equal((await watch.done).code, 130);
  const { stdout } = await run('sh', ['-c', `'${paths.gangway}' cp box:big - | head -c 1 | wc -c`], { env: gangway.env });
  assert.equal(stdout.trim(), '1');
  await waitFor(() => held() <= idle);
});

test('at the limit, the transfers of a client that is away give way, and no others', async (t) => {
  const { gangway, dir, url, token } = await box(t);
  plant(dir, { small: 'small' });
  const client = await new WireClient(url, token).connect();
  defer(t, () => client.drop());
  // The oldest is done but for being read; the rest wait for their content.
  await client.request('fs.read', { path: 'small', output: 1000 });
  const writes = Array.from({ length: 255 }, (_, i) => client.requestWithSender('fs.write', { path: `f${i}` }, 'input'));
  await client.request('bridge.status');
  assertRefused(await gangway('fs', 'box', 'cat', 'small'), /256 transfers/);

  client.drop();
  const watch = await waitFor(async () => {
    const program = gangway.start('fs', 'box', 'watch');
    return program.waitForOutput('watching', 'stderr').then(() => program, () => null);
  });
  assert.equal((await gangway.ok('fs', 'box', 'cat', 'small')).stdout, 'small');
  await watch.stop();

  await client.connect();
  await assert.rejects(writes[0].reply, { code: 'limit', message: /to make room/ });
  writes[1].sender.write(new Pieces().content('late').bytes).end();
  await writes[1].reply;
  assert.deepEqual([namesIn(dir), read(dir, 'f1')], [['f1', 'small'], 'late']);
});
