// The file operations of the mix.
import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { plant, sh, snapshot } from '../fixtures/trees.mjs';
import { BRIEF, COPY, LASTING, WRITE } from './host.mjs';
import { until } from './operation.mjs';
import { KIB, MIB } from './stage.mjs';

function growTree(op, dir) {
  const files = { 'empty/': '' };
  for (let i = 2 + op.below(30); i > 0; i--) files[`d${op.below(4)}/e${op.below(3)}/f${i}`] = op.payload(256 * KIB).bytes;
  fs.symlinkSync('d0', join(plant(dir, files), 'link'));
  return dir;
}

/** Adds, changes and removes. A changed file grows, so no clock need tell it from the old one. */
function editTree(op, dir) {
  const [removed, ...rest] = Object.keys(snapshot(dir)).filter((name) => /\/f\d+$/.test(name));
  fs.rmSync(join(dir, removed));
  for (const name of rest.filter((_, i) => i % 3 === 0)) fs.appendFileSync(join(dir, name), op.payload(64 * KIB).bytes);
  plant(dir, { 'new/file': op.payload(256 * KIB).bytes });
}

function sameTrees(op, found, expected) {
  assert.deepEqual(snapshot(found), snapshot(expected));
  for (const name of Object.keys(snapshot(found))) op.books.bytesCompared += fs.lstatSync(join(found, name)).size;
}

/** Directories are left out: git has no empty ones. */
const contentOf = (dir) => Object.entries(snapshot(dir, { exact: false })).filter(([, what]) => what !== 'directory');

/** Makes and removes names under `dir`: the watch must tell of each, once and in order. */
async function stirWatched(op, slot, dir) {
  const names = Array.from({ length: 1 + op.below(40) }, (_, i) => `${op.id}.${i}`);
  for (const name of names) fs.symlinkSync('nowhere', join(dir, name));
  for (const name of names) fs.rmSync(join(dir, name));
  const lines = ['added', 'removed'].flatMap((kind) => names.map((name) => `${kind} ${name}\n`));
  op.same(await op.lane.text('changes', slot, names.at(-1)), ...lines);
}

/** Opens what lasts through the run. */
export function openLastingWatch(lane, { bridge }) {
  fs.mkdirSync(join(bridge.dir, 'watched'));
  return lane.call('watch', LASTING, 'watched');
}

export const libraryFiles = {
  // Each of these steps would fail if it were done twice.
  async file(op) {
    const { bytes } = op.payload(6 * MIB);
    await op.lane.call('put', `${op.remote}/a`, bytes, WRITE.EXCLUSIVE);
    await op.lane.call('move', `${op.remote}/a`, `${op.remote}/b`);
    op.same(fs.readFileSync(`${op.there}/b`), bytes);
    op.same((await op.lane.call('get', `${op.remote}/b`)).out, bytes);
    await op.lane.call('remove', op.remote);
    await assert.rejects(op.lane.call('get', `${op.remote}/b`), { code: 'not_found' });
  },

  async append(op) {
    const parts = Array.from({ length: 5 }, () => op.payload(512 * KIB).bytes);
    for (const part of parts) await op.lane.call('put', op.remote, part, WRITE.APPEND);
    op.same(fs.readFileSync(op.there), ...parts);
  },

  async abandonedWrite(op) {
    await op.lane.call('put', op.remote, 'old', 0);
    await op.lane.call('abandon_put', op.remote, op.payload(4 * MIB).bytes);
    op.same((await op.lane.call('get', op.remote)).out, 'old');
  },

  async tree(op) {
    const source = growTree(op, join(op.here, 'source'));
    await op.lane.call('upload', source, op.remote, COPY.RECURSIVE);
    sameTrees(op, op.there, source);
    await op.lane.call('download', op.remote, join(op.here, 'copy'), COPY.RECURSIVE);
    sameTrees(op, join(op.here, 'copy'), source);
  },

  async sync(op) {
    const mirror = COPY.SYNC | COPY.DELETE;
    await op.lane.call('upload', growTree(op, op.here), op.remote, mirror);
    editTree(op, op.there);
    const edited = snapshot(op.there);
    await op.lane.call('download', op.remote, op.here, mirror);
    assert.deepEqual(snapshot(op.here), edited);
    fs.rmSync(join(op.here, 'new'), { recursive: true });
    await op.lane.call('upload', op.here, op.remote, mirror);
    sameTrees(op, op.there, op.here);
  },

  // Always under one name, since a push's record stays in the sandbox until the next one replaces it.
  async project(op) {
    const [pulled, patched] = [growTree(op, join(op.here, 'pulled')), join(op.here, 'patched')];
    const there = join(op.stage.bridge.dir, 'project');
    fs.cpSync(pulled, patched, { recursive: true, verbatimSymlinks: true });
    await op.lane.call('push', BRIEF, pulled, 'project');
    editTree(op, there);
    await op.lane.call('pull', BRIEF, pulled, join(op.here, 'patch'));
    sh(patched, 'git apply ../patch');
    for (const dir of [pulled, patched]) assert.deepEqual(contentOf(dir), contentOf(there));
    await op.lane.call('remove', 'project');
  },

  async watch(op) {
    fs.mkdirSync(op.there);
    await op.lane.call('watch', BRIEF, op.remote);
    await stirWatched(op, BRIEF, op.there);
    await op.lane.call('close_watch', BRIEF);
  },

  lastingWatch: (op) => stirWatched(op, LASTING, join(op.stage.bridge.dir, 'watched')),
};

export const commandFiles = {
  async cp(op) {
    await op.gangway('cp', '-r', growTree(op, op.here), `box:${op.remote}`);
    sameTrees(op, op.there, op.here);
  },

  async hostKilledInWrite(op) {
    fs.writeFileSync(op.there, 'old');
    const feed = (host) => new Promise((taken) => host.stdin.write(op.payload(6 * MIB, 2 * MIB).bytes, taken));
    await op.killedDuring(['fs', 'box', op.below(2) ? 'write' : 'append', op.remote], feed);
    op.same((await op.gangway('fs', 'box', 'cat', op.remote)).stdout, 'old');
  },

  async hostKilledInRead(op) {
    await op.killedDuring(['fs', 'box', 'cat', 'pool'], async ({ child }) => {
      child.stdout.once('data', () => child.stdout.pause());
      await until(() => child.stdout.isPaused());
    });
  },

  async hostKilledInWatch(op) {
    fs.mkdirSync(op.there);
    await op.killedDuring(['fs', 'box', 'watch', op.remote], (host) => until(() => /watching/i.test(host.stderr)));
  },
};
