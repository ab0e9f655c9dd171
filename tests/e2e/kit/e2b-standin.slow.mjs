// Keeps the E2B stand-in honest: the official SDK must work against it.
import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { realUsers, startE2B } from '../../fixtures/e2b/index.mjs';
import { noSdk, normalise, startSdk } from '../../fixtures/e2b/sdk.mjs';
import { plainTest, waitFor } from '../../fixtures/harness.mjs';

function sdkTest(name, options, body) {
  plainTest(name, { skip: noSdk }, async (t) => {
    const e2b = await startE2B(t, options);
    await body(startSdk(t, e2b), e2b);
  });
}

async function create(sdk, e2b, template = 'base', options = {}) {
  await sdk(
    async ({ Sandbox }, kept, ...args) => void (kept.box = await Sandbox.create(...args)),
    template,
    options,
  );
  return e2b.sandboxes.at(-1);
}

const run = (sdk, ...args) => sdk((_, { box }, ...rest) => box.commands.run(...rest), ...args);
const secondsLeft = (sandbox) => (sandbox.endAt - Date.now()) / 1000;
const assertAbout = (seconds, wanted) =>
  assert.ok(seconds <= wanted && seconds > wanted - 60, `${seconds} s`);

sdkTest('the SDK writes and reads files', {}, async (sdk, e2b) => {
  const sandbox = await create(sdk, e2b);
  const found = await sdk(async (_, { box: { files } }) => {
    const bytes = Uint8Array.from({ length: 256 }, (_zero, i) => i);
    await files.write('/home/user/a b.txt', 'hi');
    await files.write('deep/er/bytes', bytes.buffer, { useOctetStream: true, gzip: true });
    await files.write([
      { path: '/tmp/a', data: '1' },
      { path: '/tmp/é', data: '' },
    ]);
    await files.write('/etc/mine', 'root', { user: 'root' });
    await files.makeDir('made');
    await files.rename('/tmp/a', 'made/b');
    await files.remove('/etc/mine');
    return {
      text: await files.read('a b.txt'),
      empty: await files.read('/tmp/é'),
      bytes: String(await files.read('~/deep/er/bytes', { format: 'bytes' })) === String(bytes),
      listed: (await files.list('made')).map(({ path, size }) => [path, size]),
      removed: !(await files.exists('/etc/mine')),
    };
  });
  assert.deepEqual(found, {
    text: 'hi',
    empty: '',
    bytes: true,
    listed: [['/home/user/made/b', 1]],
    removed: true,
  });
  assert.equal((await sandbox.run('stat -c "%U %a" deep deep/er/bytes')).stdout, 'user 755\nuser 644\n');
  await assert.rejects(
    sdk((_, { box }) => box.files.read('missing')),
    { name: /NotFound/ },
  );
});

sdkTest('the SDK runs commands', {}, async (sdk, e2b) => {
  const sandbox = await create(sdk, e2b, 'base', { envs: { A: 'b' } });
  const { stdout, exitCode } = await run(sdk, 'echo $(id -un) $PWD $A $X $E2B_SANDBOX_ID', {
    envs: { X: '1' },
  });
  assert.deepEqual([stdout, exitCode], [`user /home/user b 1 ${sandbox.id}\n`, 0]);
  assert.equal((await run(sdk, 'id -u; pwd', { user: 'root', cwd: '/tmp' })).stdout, '0\n/tmp\n');
  await assert.rejects(run(sdk, 'echo oh >&2; exit 3'), { exitCode: 3, stderr: 'oh\n' });
  await assert.rejects(run(sdk, 'true', { cwd: '/missing' }), { name: 'InvalidArgumentError' });
  await assert.rejects(run(sdk, 'true', { user: 'stranger' }), { name: 'AuthenticationError' });
  await assert.rejects(run(sdk, 'sleep 600', { timeoutMs: 500 }), { name: 'TimeoutError' });
  await waitFor(async () => !(await sandbox.processes()).length);

  const background = await sdk(async (_, { box: { commands } }) => {
    const cat = await commands.run('cat', { background: true, stdin: true });
    await commands.sendStdin(cat.pid, 'abc');
    await commands.closeStdin(cat.pid);
    const echoed = (await cat.wait()).stdout;
    const sleeper = await commands.run('sleep 600', { background: true });
    await sleeper.disconnect();
    const listed = (await commands.list()).map(({ args }) => args.at(-1));
    const again = await commands.connect(sleeper.pid);
    const killed = await commands.kill(sleeper.pid);
    const code = await again.wait().catch((error) => error.exitCode);
    return { echoed, listed, killed, code, twice: await commands.kill(sleeper.pid) };
  });
  assert.deepEqual(background, {
    echoed: 'abc',
    listed: ['sleep 600'],
    killed: true,
    code: -1,
    twice: false,
  });
});

sdkTest('the SDK lists by metadata, a page at a time', {}, async (sdk, e2b) => {
  const [simple, awkward] = [{ aiSdkSessionId: 'demo-1' }, { k: 'a b/c', k2: 'x&y=z+%é' }];
  const ids = [];
  for (const metadata of [simple, awkward, simple])
    ids.push((await create(sdk, e2b, 'base', { metadata })).id);
  await e2b.sandboxes[0].pause();
  const list = async ({ Sandbox }, _, query, limit) => {
    const [paginator, pages] = [Sandbox.list({ query, limit }), []];
    while (paginator.hasNext) pages.push((await paginator.nextItems()).map(({ sandboxId }) => sandboxId));
    return pages;
  };
  assert.deepEqual(await sdk(list, { metadata: simple, state: ['running', 'paused'] }, 1), [
    [ids[2]],
    [ids[0]],
  ]);
  assert.deepEqual(await sdk(list, { state: ['paused'] }, 100), [[ids[0]]]);
  const { value, requests } = await sdk.record(list, { metadata: awkward }, 100);
  assert.deepEqual(value, [[ids[1]]]);
  assert.deepEqual(normalise(requests[0]), {
    method: 'GET',
    path: '/v2/sandboxes?limit=100&metadata=k%3Da%252520b%25252Fc%26k2%3Dx%252526y%25253Dz%25252B%252525%2525C3%2525A9',
    headers: { 'x-api-key': 'KEY' },
  });
});

sdkTest('the SDK takes a sandbox through its life', {}, async (sdk, e2b) => {
  const sandbox = await create(sdk, e2b, 'base', { timeoutMs: 1800_000, metadata: { a: 'b' } });
  const info = await sdk((_, { box }) => box.getInfo());
  assert.deepEqual(
    [info.state, info.metadata, Date.parse(info.endAt)],
    ['running', { a: 'b' }, sandbox.endAt],
  );

  const { requests } = await sdk.record((_, { box }) => box.setTimeout(600_500));
  const { path, json } = normalise(requests[0]);
  assert.deepEqual([path, json], ['/sandboxes/ID/timeout', { timeout: 601 }]);
  assertAbout(secondsLeft(sandbox), 601);

  assert.deepEqual(await sdk(async (_, { box }) => [await box.pause(), await box.pause()]), [true, false]);
  assert.equal(await sdk((_, { box }) => box.isRunning()), false);
  await sdk(async ({ Sandbox }, kept) => void (kept.box = await Sandbox.connect(kept.box.sandboxId)));
  assertAbout(secondsLeft(sandbox), 300);

  const network = { allowOut: ['api.example.com', '192.0.2.0/24'], denyOut: ['0.0.0.0/0'] };
  await sdk((_, { box }, policy) => box.updateNetwork(policy), network);
  assert.deepEqual((await sdk((_, { box }) => box.getInfo())).network, network);

  await run(sdk, 'echo saved >note');
  const { snapshotId } = await sdk((_, { box }) => box.createSnapshot({ name: 'snap' }));
  assert.deepEqual(await sdk(async (_, { box }) => [await box.kill(), await box.kill()]), [true, false]);
  await assert.rejects(run(sdk, 'true'), { message: /not found/ });

  const listed = await sdk(({ Sandbox }) => Sandbox.listSnapshots({ name: 'snap' }).nextItems());
  assert.deepEqual(
    listed.map((snapshot) => snapshot.snapshotId),
    [snapshotId],
  );
  await create(sdk, e2b, snapshotId);
  assert.equal((await run(sdk, 'cat note')).stdout, 'saved\n');
  const remove = ({ Sandbox }, _, id) => Sandbox.deleteSnapshot(id);
  await assert.rejects(sdk(remove, snapshotId), /running sandboxes using it/);
  await e2b.sandboxes.at(-1).kill();
  assert.deepEqual([await sdk(remove, snapshotId), await sdk(remove, snapshotId)], [true, false]);
});

sdkTest('the SDK builds a template whose steps really run', { pageSize: 7 }, async (sdk, e2b) => {
  fs.writeFileSync(join(sdk.cwd, 'hello'), '#!/bin/sh\necho hello\n');
  fs.mkdirSync(join(sdk.cwd, 'site'));
  fs.writeFileSync(join(sdk.cwd, 'site/page'), 'page\n');
  const log = await sdk(async ({ Template }) => {
    const template = Template({ fileContextPath: process.cwd() })
      .fromBaseImage()
      .copy('hello', '/usr/bin/gangway-hello', { user: 'root', mode: 0o755 })
      .runCmd('npm install --global pnpm', { user: 'root' })
      .setUser('builder')
      .setWorkdir('/srv/app')
      .copy('site', 'www')
      .setEnvs({ MARK: 'at $HOME' })
      .runCmd('seq 30; touch /tmp/scrap; echo "$(id -un) $MARK" >made')
      .setStartCmd('echo "$MARK" >/tmp/started; exec sleep 600', 'test -s /tmp/started');
    const lines = [];
    await Template.build(template, 'mine', { onBuildLogs: ({ message }) => lines.push(message) });
    return lines;
  });
  const counted = log.flatMap((line) => /\[stdout\]: (\d+)$/.exec(line)?.[1] ?? []).map(Number);
  assert.deepEqual(
    counted,
    Array.from({ length: 30 }, (_, i) => i + 1),
  );

  await create(sdk, e2b, 'mine');
  const { stdout } = await run(
    sdk,
    'gangway-hello; cat made www/page /tmp/started; echo "[$MARK]"; pnpm --version',
  );
  assert.match(
    stdout,
    /^hello\nbuilder at \/home\/builder\npage\nat \/home\/builder\n\[\]\n\d+\.\d+\.\d+\n$/,
  );
  if (realUsers)
    assert.equal((await run(sdk, 'stat -c %U /usr/bin/gangway-hello www/page')).stdout, 'root\nbuilder\n');
  assert.equal((await run(sdk, 'stat -Lc %a /usr/local/bin/pnpm; ls /tmp/scrap || true')).stdout, '777\n');
  assert.ok(!fs.existsSync('/usr/bin/gangway-hello'));
  const exists = ({ Template }, _, name) => Template.exists(name);
  assert.deepEqual([await sdk(exists, 'mine'), await sdk(exists, 'nothing')], [true, false]);
});

sdkTest('the SDK reports a build that fails', {}, async (sdk, e2b) => {
  const build = ({ Template }) => Template.build(Template().fromTemplate('base').runCmd('exit 7'), 'broken');
  await assert.rejects(sdk(build), { name: 'BuildError', message: /exit status 7/ });
  await assert.rejects(create(sdk, e2b, 'broken'), { message: /not found/ });
});

sdkTest('the SDK understands refusals, and retries what it should', { maxSandboxes: 1 }, async (sdk, e2b) => {
  await assert.rejects(create(sdk, e2b, 'base', { apiKey: 'e2b_00' }), { name: 'AuthenticationError' });
  e2b.fault('create', { status: 503, times: 2 });
  await create(sdk, e2b);
  assert.deepEqual(
    e2b.sent('create').map(({ status }) => status),
    [401, 503, 503, 201],
  );
  await assert.rejects(create(sdk, e2b), { name: 'RateLimitError' });
});

sdkTest('the SDK copes with an old envd', { envdVersion: '0.3.5' }, async (sdk, e2b) => {
  await create(sdk, e2b);
  await sdk((_, { box }) => box.files.write('note', 'old', { useOctetStream: true }));
  assert.equal((await run(sdk, 'cat note')).stdout, 'old');
});

sdkTest('the SDK works over TLS, routed by host name', { tls: true }, async (sdk, e2b) => {
  const { id } = await create(sdk, e2b, 'base', { proxy: e2b.env.HTTPS_PROXY });
  assert.equal((await run(sdk, 'echo secure')).stdout, 'secure\n');
  assert.deepEqual(new Set(e2b.tunnels), new Set(['api.e2b.test:443', `49983-${id}.e2b.test:443`]));
});
