// Gangway beside E2B's own SDK, the examples in C, and the live test, all against the stand-in.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { noSandboxes, normalise } from '../../fixtures/e2b/index.mjs';
import { noSdk, startSdk } from '../../fixtures/e2b/sdk.mjs';
import { environment, paths, plainTest, run } from '../../fixtures/harness.mjs';
import { bridgesIn, jsonLines, onE2B, refused, shell, website, withBox } from '../../fixtures/sandboxes.mjs';

describe("beside E2B's SDK", { skip: noSdk, concurrency: 2 }, () => {
  test('a sandbox that the SDK made, with a bridge launched by its setup, is linked or adopted', async (t) => {
    const { e2b, gangway, elsewhere } = await onE2B(t, { tls: true });
    await gangway.ok('bridge', '--out', 'gangway-bridge');
    const [{ token, sha256 }] = await jsonLines(gangway.ok('token', 'new', '--json'));
    const recipe = async (sdk, kept, bridgeFile, hash, proxy) => {
      const { readFile } = process.getBuiltinModule('node:fs/promises');
      const Sandbox = { create: (options) => sdk.Sandbox.create({ ...options, proxy }) };
      const sandbox = await Sandbox.create({ network: { allowPublicTraffic: false } });
      await sandbox.files.write('/tmp/gangway-bridge', new Blob([await readFile(bridgeFile)]));
      await sandbox.commands.run(
        `chmod +x /tmp/gangway-bridge && /tmp/gangway-bridge --port 4040 --token-sha256 ${hash} --daemon`,
      );
      const url = `wss://${sandbox.getHost(4040)}`;
      return [sandbox.sandboxId, url, sandbox.trafficAccessToken];
    };
    const file = join(gangway.cwd, 'gangway-bridge');
    const [id, url, traffic] = await startSdk(t, e2b)(recipe, file, sha256, e2b.env.HTTPS_PROXY);
    const [theirs] = await bridgesIn(e2b.sandboxes[0]);

    const keyless = elsewhere({ E2B_API_KEY: undefined, GANGWAY_TOKEN: token });
    await refused(keyless('link', 'box', url), /403/);
    await keyless.ok('link', 'box', url, { env: { E2B_TRAFFIC_TOKEN: traffic } });
    await gangway.ok('adopt', 'box', '--sandbox', id);
    assert.equal((await gangway.ok('url', 'box')).stdout, `${url}/gangway\n`);
    for (const machine of [gangway, keyless]) assert.equal(await shell(machine, 'box', 'pwd'), '/home/user\n');
    assert.deepEqual((await bridgesIn(e2b.sandboxes[0])).map(({ pid }) => pid), [theirs.pid]);
  });

  test("our requests are the SDK's", async (t) => {
    const { e2b, gangway, sandbox, elsewhere } = await withBox(t, ['--env', 'A=1', '--allow', 'a.example']);
    await gangway.ok('extend', 'box', '40m');
    await gangway.ok('net', 'box', '--allow', 'b.example');
    await gangway.ok('snapshot', 'box', '--name', 'saved');
    await gangway.ok('pause', 'box');
    await elsewhere().ok('resume', 'box');
    await gangway.ok('destroy', 'box');
    const ours = [...e2b.requests];

    const same = async ({ Sandbox }, kept, metadata, path) => {
      const network = { allowPublicTraffic: false, allowOut: ['a.example'], denyOut: ['0.0.0.0/0'] };
      const lifecycle = { onTimeout: 'pause' };
      const box = await Sandbox.create({ timeoutMs: 1_800_000, envs: { A: '1' }, metadata, network, lifecycle });
      await box.files.write(path, 'x');
      await box.commands.run('true', { timeoutMs: 0 });
      await box.getInfo();
      await box.setTimeout(2_400_000);
      await box.updateNetwork({ allowInternetAccess: true, allowOut: ['b.example'], denyOut: ['0.0.0.0/0'] });
      await box.createSnapshot({ name: 'saved' });
      await box.pause();
      await Sandbox.list({ query: { metadata: { 'gangway.name': 'box' }, state: ['running', 'paused'] } }).nextItems();
      await Sandbox.connect(box.sandboxId, { timeoutMs: 1_800_000 });
      await box.kill();
    };
    const uploaded = new URL(e2b.sent('write')[0].path, e2b.url).searchParams.get('path');
    const { error, requests } = await startSdk(t, e2b).record(same, sandbox.metadata, uploaded);
    assert.equal(error, undefined);

    const both = (route) => [ours, requests].map((list) => normalise(list.find((request) => request.route === route)));
    for (const route of ['create', 'info', 'timeout', 'network', 'snapshot', 'pause', 'list', 'connect', 'kill']) {
      assert.deepEqual(...both(route), route);
    }
    // What is written and what is run differ, but not how.
    const shape = ({ parts, json, ...rest }) => [rest, parts?.map(({ name }) => name), json?.stdin];
    for (const route of ['write', 'Start']) assert.deepEqual(...both(route).map(shape), route);
  });
});

describe('the examples', { skip: noSandboxes, concurrency: 3 }, () => {
  async function example(t, e2b, name, ...args) {
    const { code, stdout, stderr } = await run(paths.example(name), args, { env: environment(t, e2b.env) });
    assert.equal(code, 0, stderr);
    return stdout;
  }

  test("a model's tool on the restricted view, in a sandbox on a short lease", async (t) => {
    const { e2b } = await onE2B(t);
    const answers = await example(t, e2b, 'restricted-tool', 'echo hello > note.txt', 'wc -c note.txt; exit 3');
    assert.equal(answers, '[exit 0]\n6 note.txt\n[exit 3]\n');
    const [{ request, state }] = e2b.sandboxes;
    assert.deepEqual([request.timeout, request.autoPause, state], [180, false, 'killed']);
  });

  test('pause, and resume from another process', async (t) => {
    const { e2b } = await onE2B(t);
    await example(t, e2b, 'pause-resume', 'pause', 'demo');
    assert.equal(e2b.sandboxes[0].state, 'paused');
    assert.equal(await example(t, e2b, 'pause-resume', 'resume', 'demo'), 'before the pause\nafter the resume\n');
    assert.deepEqual(e2b.live(), []);
  });

  plainTest('the commands in the docs', async (t) => {
    const { e2b, gangway } = await onE2B(t);
    const follow = async (page) => {
      const blocks = readFileSync(join(paths.root, 'docs/reference', page), 'utf8').matchAll(/```sh\n(gangway .*?)```/gs);
      const script = [...blocks].map(([, commands]) => commands).join('');
      const env = { ...gangway.env, PATH: `${paths.build}:${gangway.env.PATH}` };
      const { code, stdout, stderr } = await run('sh', ['-ec', script], { cwd: gangway.cwd, env });
      assert.equal(code, 0, stderr);
      return stdout;
    };
    assert.match(await follow('sandboxes.md'), /^hello$/m);
    assert.deepEqual(e2b.live(), []);
    assert.match(await follow('e2b.md'), /^built\n(.*\n)*allow all\n/m);
  });

  test('a network policy', async (t) => {
    const { e2b } = await onE2B(t);
    const url = await website(t, e2b, { host: 'example.com' });
    const said = await example(t, e2b, 'network-policy', 'example.com', url);
    assert.equal(said, 'deny all: blocked\nallow the host: reached\n');
  });
});

plainTest('the live test passes against the stand-in, and refuses to run without a key', { skip: noSandboxes }, async (t) => {
  const { e2b } = await onE2B(t, { tls: true });
  const url = await website(t, e2b, { host: 'example.com' });
  const live = (env) =>
    run(process.execPath, ['--test-reporter=tap', join(paths.root, 'tests/live/e2b.mjs')], {
      env: environment(t, { ...e2b.env, GANGWAY_BUILD: paths.build, GANGWAY_LIVE_URL: url, ...env }),
    });
  const { code, stdout, stderr } = await live();
  assert.equal(code, 0, stdout + stderr);
  assert.match(stdout, /# pass [1-9]/);
  assert.deepEqual(e2b.live(), []);
  const keyless = await live({ E2B_API_KEY: undefined });
  assert.deepEqual([keyless.code, /E2B_API_KEY/.test(keyless.stderr)], [1, true]);
});
