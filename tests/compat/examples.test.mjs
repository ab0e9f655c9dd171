// A release's examples work with today's shared library: as they were built then, and built anew.
import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { startAgentBox } from '../fixtures/agents.mjs';
import { noSandboxes as skip } from '../fixtures/e2b/index.mjs';
import { paths, scratch, startBridge } from '../fixtures/harness.mjs';
import { startReadyE2B } from '../fixtures/ready.mjs';
import { website } from '../fixtures/sandboxes.mjs';
import { forEachRelease, output, today } from './kit.mjs';

/** Each gets `example(env, args, input)`, which gives the stdout of a run that succeeds. */
const onBridge = {
  async 'write-and-cat'(t, example) {
    const { url, gangway } = await startBridge(t);
    assert.equal(await example(gangway.env, [url]), 'Hello from the host.\n(exit code 0)\n');
  },
  async 'agent-ask'(t, example) {
    const box = await startAgentBox(t, 'claude');
    await box.agent('first words');
    assert.match(await example(box.gangway.env, [box.url, 'recall']), /first words/);
  },
  async 'agent-tool'(t, example) {
    const box = await startAgentBox(t, 'codex');
    assert.match(await example(box.gangway.env, [box.url, 'hosttool', 'codex', paths.codex]), /^\[add\]\n[^]*5\n\[completed\]\n$/);
    assert.equal(fs.readFileSync(join(box.dir, 'sums.log'), 'utf8'), '5');
  },
};

const onE2B = {
  async 'agent-in-sandbox'(_t, example, { env }) {
    assert.match(await example(env, ['Write fizzbuzz']), /14\nFizzBuzz/);
  },
  async 'many-sandboxes'(_t, example, { env }) {
    assert.equal((await example(env, ['2'], 'echo $((6 * 7))\n')).match(/: 42\n/g).length, 2);
  },
  async 'network-policy'(t, example, { e2b, env }) {
    const url = await website(t, e2b, { host: 'example.com' });
    assert.equal(await example(env, ['example.com', url]), 'deny all: blocked\nallow the host: reached\n');
  },
  async 'pause-resume'(_t, example, { env }) {
    await example(env, ['pause', 'demo']);
    assert.equal(await example(env, ['resume', 'demo']), 'before the pause\nafter the resume\n');
  },
  async 'restricted-tool'(_t, example, { env }) {
    assert.equal(await example(env, ['echo hello > note.txt', 'wc -c note.txt; exit 3']), '[exit 0]\n6 note.txt\n[exit 3]\n');
  },
};

const STRICT = ['-std=c11', '-D_XOPEN_SOURCE=700', '-D_DEFAULT_SOURCE', '-pedantic-errors'];

async function buildAnew(t, source) {
  const program = join(scratch(t), 'example');
  await output('cc', [...STRICT, `-I${today.build}/include`, '-o', program, source, `-L${today.build}`, '-lgangway']);
  return program;
}

async function withTodaysLibrary(program) {
  const loader = { LD_LIBRARY_PATH: today.build, LD_BIND_NOW: '1' };
  assert.ok((await output('ldd', [program], { env: loader })).includes(`=> ${today.build}/libgangway.so`));
  return (env, args, input = '') => output(program, args, { env: { ...env, ...loader }, input });
}

forEachRelease((release) => {
  const forms = {
    binary: (_t, name) => join(release.root, 'examples', name),
    source: (t, name) => buildAnew(t, join(release.root, 'host/examples', `${name}.c`)),
  };
  for (const name of fs.readdirSync(join(release.root, 'examples'))) {
    describe(name, () => {
      for (const [form, programOf] of Object.entries(forms)) {
        test(`as ${form}`, { skip: name in onE2B && skip }, async (t) => {
          const example = await withTodaysLibrary(await programOf(t, name));
          if (name in onBridge) return onBridge[name](t, example);
          assert.ok(name in onE2B, 'this file must say how to run it');
          const ready = await startReadyE2B(t);
          await onE2B[name](t, example, ready);
          assert.deepEqual(ready.e2b.live(), []);
        });
      }
    });
  }
});
