// What crosses a far link is compressed if it shrinks, and nothing may expand past its stated size.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import { test } from 'node:test';
import { hostileBridge } from '../../fixtures/hostile-files.mjs';
import { compressedPiece, Pieces } from '../../fixtures/pieces.mjs';
import { seededOffsets } from '../../fixtures/relay.mjs';
import { assertRefused, box, namesIn, plant, read, relayed, sh, snapshot } from '../../fixtures/trees.mjs';

const SIZE = 2 << 20;
const FAR = { delayMs: 5 };

/** Half of each byte is chance, so it can shrink to a half and no further. */
const hex = (size) => randomBytes(size / 2).toString('hex');

for (const [what, files, atMost] of [
  ['text', () => Object.fromEntries(Array.from({ length: 64 }, (_, i) => [`f${i}`, hex(SIZE / 64)])), 0.65],
  ['noise', () => ({ f: randomBytes(SIZE) }), 1.01],
  ['text between noise', () => ({ a: randomBytes(SIZE / 4), b: hex(SIZE / 2), c: randomBytes(SIZE / 4) }), 0.88],
]) {
  test(`a tree of ${what} takes at most ${atMost} of its size, each way`, async (t) => {
    const bridge = await box(t);
    const { gangway, here } = bridge;
    const relay = await relayed(t, bridge, FAR);
    const src = plant(join(here, 'src'), files());
    await gangway.ok('sync', 'src', 'far:there');
    await gangway.ok('sync', 'far:there', 'back');
    assert.deepEqual(snapshot(join(here, 'back')), snapshot(src));
    for (const way of ['up', 'down']) assert.ok(relay.bytes[way] <= atMost * SIZE, `${relay.bytes[way]} bytes ${way}`);
  });
}

test('a compressed file arrives whole over a link that keeps breaking', async (t) => {
  const bridge = await box(t);
  const { gangway, here } = bridge;
  const relay = await relayed(t, bridge, FAR);
  plant(here, { f: hex(2 * SIZE) });
  relay.cutAt('up', seededOffsets(1, 3, SIZE, 5000));
  await gangway.ok('cp', 'f', 'far:f');
  relay.cutAt('down', seededOffsets(2, 3, SIZE, 50_000));
  await gangway.ok('cp', 'far:f', 'back');
  assert.equal(relay.cuts, 6);
  sh(here, 'cmp f back');
});

test('the host takes a compressed piece only if it holds whole pieces of just the stated size', async (t) => {
  const whole = new Pieces().content('fine').bytes;
  const zeros = Array(8192).fill(128 << 10);
  const nested = compressedPiece(whole.length, [whole]);
  const lies = {
    'one byte more': [compressedPiece(whole.length, [whole, 1]), /expands past its stated size/],
    'a GiB more': [compressedPiece(whole.length, [whole, ...zeros]), /expands past its stated size/],
    'a GiB, as stated': [compressedPiece(2 ** 30, zeros), /malformed/],
    'one byte less': [compressedPiece(whole.length + 1, [whole]), /cannot be expanded/],
    'a window of 4 MiB': [compressedPiece(whole.length, [whole], { windowLog: 22 }), /cannot be expanded/],
    'half a piece': [Buffer.concat([compressedPiece(10, [whole.subarray(0, 10)]), whole.subarray(10)]), /malformed/],
    'another within': [compressedPiece(nested.length, [nested]), /malformed/],
    'a changed byte': [compressedPiece(whole.length, [Buffer.from(whole).fill('F', 8, 9)]), /wrong checksum/],
  };
  const gangway = await hostileBridge(t, {
    'fs.stat': () => ({ type: 'file', mode: 0o644, size: 4 }),
    'fs.read': ({ path }) => ({ output: lies[path]?.[0] ?? nested }),
  });
  const target = plant(join(gangway.cwd, 'target'), { mine: '' });
  for (const [name, [, why]] of Object.entries(lies)) assertRefused(await gangway('cp', `box:${name}`, 'target'), why);
  assert.deepEqual(namesIn(target), ['mine']);
  await gangway.ok('cp', 'box:honest', 'target');
  assert.equal(read(target, 'honest'), 'fine');
});
