// The fuzz targets that spawn, delete and dial cannot reach the machine (tests/fuzz/cell/cell.h).
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { once } from 'node:events';
import * as fs from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { baseEnv, defer, paths, plainTest, run, scratch } from '../../fixtures/harness.mjs';

const TARGET = join(paths.build, 'sanitize/targets/bridge');
const UNCONFINED = 77;

/** Makes each request of the bridge in the cell, in turn, and gives the replies. */
async function ask(t, requests, prefix = []) {
  const corpus = scratch(t);
  const script = requests.map((request) => `${JSON.stringify(request)}\nwait\n`).join('');
  fs.writeFileSync(join(corpus, 'script'), script);
  const [file, ...args] = [...prefix, TARGET, corpus];
  const ran = await run(file, args, { env: { GANGWAY_FUZZ_TRACE: '1' } });
  const heard = [...ran.stdout.matchAll(/^owner < (.*)/gm)].map((match) => JSON.parse(match[1]));
  return { ...ran, replies: heard.filter((message) => message.op === 'reply') };
}

const canUnshare = (...flags) => spawnSync('unshare', [...flags, 'true'], { env: baseEnv }).status === 0;
const skip = !canUnshare('--mount') && !canUnshare('--map-root-user', '--mount') && 'no namespaces';

async function outcomes(t, requests) {
  const { code, stderr, replies } = await ask(t, requests);
  assert.equal(code, 0, stderr);
  return { replies, codes: replies.map((reply) => reply.error?.code ?? 'ok') };
}

plainTest('the root holds only its own few names, and is read-only', { skip }, async (t) => {
  const { replies, codes } = await outcomes(t, [
    { op: 'fs.list', path: '/..' },
    { op: 'fs.mkdir', path: '/new' },
    { op: 'fs.mkdir', path: 'new' },
  ]);
  const names = replies[0].entries.map((entry) => entry.name);
  assert.deepEqual(names.sort(), ['bin', 'dev', 'keeper', 'state', 'work']);
  assert.deepEqual(codes, ['ok', 'not_allowed', 'ok']);
});

plainTest('no path leads to a file outside', { skip }, async (t) => {
  const canary = join(scratch(t), 'canary');
  fs.writeFileSync(canary, '');
  const ways = ['', '../../..', 'link', '/proc/self/root', '/proc/1/root', '/dev/fd/3/self/root'];
  const { codes } = await outcomes(t, [
    { op: 'fs.symlink', path: 'link', target: '/' },
    ...ways.map((way) => ({ op: 'fs.remove', path: way + canary })),
  ]);
  assert.deepEqual(codes, ['ok', ...ways.map(() => 'not_found')]);
  assert.ok(fs.existsSync(canary));
});

plainTest('only its own program runs', { skip }, async (t) => {
  const runs = (program, job) => [{ op: 'job.spawn', job, argv: [program] }, { op: 'job.wait', job }];
  const { replies } = await outcomes(t, [...runs('inmate', 'a'), ...runs('/bin/true', 'b')]);
  assert.deepEqual([replies[1].result.status, replies[3].result.status], [0, 127]);
});

plainTest('its loopback is not ours', { skip }, async (t) => {
  const server = createServer((socket) => socket.destroy()).listen(0, '127.0.0.1');
  defer(t, () => server.close());
  await once(server, 'listening');
  const { port } = server.address();
  const { codes } = await outcomes(t, [{ op: 'tunnel.connect', port, up: 1, down: 2 }]);
  assert.deepEqual(codes, ['not_found']);
});

plainTest('where it can make no namespaces it runs nothing', async (t) => {
  // A user that has no id in its user namespace may make no other, and has no capability.
  const withoutNamespaces = ['unshare', '--user'];
  if (!canUnshare('--user')) return t.skip('no user namespaces');
  const { code, stdout, stderr } = await ask(t, [{ op: 'bridge.status' }], withoutNamespaces);
  assert.equal(code, UNCONFINED);
  assert.match(stderr, /runs only confined/);
  assert.equal(stdout, '');
});
