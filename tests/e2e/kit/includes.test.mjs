// The lint that holds the direction of includes: each of its rules can fail, on the real table.
import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import { dirname, join } from 'node:path';
import { paths, plainTest as test, run, scratch } from '../../fixtures/harness.mjs';

const script = join(paths.root, 'scripts/check-includes.awk');
const TABLE = fs.readFileSync(join(paths.root, 'scripts/includes.txt'), 'utf8');

/** Lints a tree in which each file has the includes that are given for it. */
function lint(t, tree, table = TABLE) {
  const cwd = scratch(t);
  fs.writeFileSync(join(cwd, 'table'), table);
  for (const [path, includes] of Object.entries(tree)) {
    fs.mkdirSync(dirname(join(cwd, path)), { recursive: true });
    fs.writeFileSync(join(cwd, path), `/* A source. */\n${includes.map((name) => `#include ${name}\n`).join('')}`);
  }
  return run('awk', ['-f', script, 'table', ...Object.keys(tree)], { cwd });
}

async function assertPasses(linting) {
  const { code, stdout, stderr } = await linting;
  assert.deepEqual({ code, stdout, stderr }, { code: 0, stdout: '', stderr: '' });
}

async function assertFails(linting, pattern) {
  const { code, stdout } = await linting;
  assert.match(stdout, pattern);
  assert.equal(code, 1);
}

const modules = (folder, count) =>
  Object.fromEntries(Array.from({ length: 2 * count }, (_, i) => [`${folder}m${i >> 1}.${'ch'[i % 2]}`, []]));

test('includes may point down, also past a layer', (t) =>
  assertPasses(
    lint(t, {
      'bridge/main.c': ['"bridge/jobs/a.h"', '"bridge/os/b.h"', '<stdio.h>'],
      'bridge/jobs/a.c': ['"bridge/jobs/a.h"', '"bridge/clients/c.h"', '"bridge/os/b.h"'],
      'bridge/os/b.h': ['<uv.h>'],
      'host/include/gangway/job.h': ['"core.h"', '<gangway/core.h>'],
    }),
  ));

test('an include that points up, sideways or out of its part is refused', async (t) => {
  for (const [file, header] of [
    ['bridge/os/a.c', '"bridge/clients/b.h"'],
    ['bridge/clients/a.c', '"bridge/jobs/b.h"'],
    ['bridge/net/a.c', '"bridge/tunnels/b.h"'],
    ['bridge/files/a.h', '"bridge/status.h"'],
    ['bridge/jobs/journal/a.c', '"bridge/jobs/job.h"'],
    ['bridge/jobs/new/a.c', '<bridge/net/b.h>'],
    ['bridge/os/a.c', '"bridge/os/../net/b.h"'],
    ['bridge/os/a.c', '"b.h"'],
    ['bridge/a.c', '<gangway.h>'],
    ['bridge/a.c', '<libwebsockets.h>'],
    ['bridge/os/a.c', '<jsmn.h>'],
    ['host/cli/a.c', '"host/link/client.h"'],
    ['host/cli/a.c', '<curl/curl.h>'],
    ['host/cli/box/a.c', '"host/cli/sandbox/b.h"'],
    ['host/sandbox/a.c', '"host/agent/b.h"'],
    ['host/link/a.c', '<curl/curl.h>'],
    ['host/link/a.c', '"host/core/http.h"'],
    ['protocol/wire/a.c', '<unistd.h>'],
  ]) {
    await assertFails(lint(t, { [file]: [header] }), new RegExp(`^${file}:2: ${header} may not be included`));
  }
});

test('a call may not point up, though a public header declares it', async (t) => {
  const cwd = scratch(t);
  fs.writeFileSync(join(cwd, 'table'), TABLE);
  const call = (from, name, to) => {
    fs.writeFileSync(join(cwd, 'symbols'), `${from}.o: ${name} U\n${from}.o: malloc U\n${to}.o: ${name} T 0 8\n`);
    return run('sh', ['-c', 'awk -f "$0" table - <symbols', script], { cwd });
  };
  await assertPasses(call('host/files/a', 'gw_spawn', 'host/jobs/b'));
  await assertPasses(call('host/cli/box/a', 'gw_spawn', 'host/jobs/b'));
  await assertFails(call('host/jobs/a', 'gw_file_read', 'host/files/b'), /^host\/jobs\/a.c: gw_file_read of host\/files\/b.c/);
  await assertFails(call('host/cli/box/a', 'job_spawn', 'host/jobs/b'), /job_spawn .* may not be used/);
});

test('system headers can be limited to those for files', async (t) => {
  await assertPasses(lint(t, { 'a/x.c': ['<fcntl.h>'] }, 'a/ disk-only\n'));
  await assertFails(lint(t, { 'a/x.c': ['<sys/socket.h>'] }, 'a/ disk-only\n'), /may not be included/);
});

test('a cycle of modules is named, though no file includes itself by it', async (t) => {
  const tree = { 'bridge/os/a.c': ['"bridge/os/b.h"'], 'bridge/os/b.h': ['"bridge/os/c.h"'] };
  await assertPasses(lint(t, tree));
  await assertFails(
    lint(t, { ...tree, 'bridge/os/c.c': ['"bridge/os/a.h"'] }),
    /a cycle of includes: bridge\/os\/a -> bridge\/os\/b -> bridge\/os\/c -> bridge\/os\/a\n$/,
  );
});

test('a folder holds 20 modules', async (t) => {
  await assertPasses(lint(t, { ...modules('bridge/os/', 20), ...modules('bridge/os/more/', 20) }));
  await assertFails(lint(t, modules('bridge/os/', 21)), /^bridge\/os\/: 21 modules/);
});

test('a mistake in the table is refused', async (t) => {
  const tree = { 'a/x.c': [] };
  await assertFails(lint(t, tree, 'a/ b/\n'), /^table:1: b\/ has no row/);
  await assertFails(lint(t, tree, 'a/ lose\n'), /^table:1: lose is no folder/);
  await assertFails(lint(t, tree, 'a/ b/\nb/ a/\n'), /a cycle of includes: a\/ -> b\/ -> a\//);
});
