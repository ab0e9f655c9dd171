// A sandbox's life on the E2B stand-in: pausing, expiring, other machines, and its network.
import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import { describe, test } from 'node:test';
import { noSandboxes } from '../../fixtures/e2b/index.mjs';
import { paths, run, waitFor } from '../../fixtures/harness.mjs';
import { bridgesIn, info, jsonLines, killBridge, onE2B, refused, renewals, shell, states, website, withBox } from '../../fixtures/sandboxes.mjs';

const suite = { skip: noSandboxes, concurrency: 4 };
const MINUTE = 60_000;
const AUTO_RESUME = ['--e2b-json', '{"autoResume":{"enabled":true}}'];

function assertEndsIn(sandbox, ms) {
  const left = sandbox.endAt - Date.now();
  assert.ok(left <= ms && left > ms - MINUTE, `${left} ms are left, and not ${ms}`);
}

async function startCat(gangway, ...args) {
  const cat = gangway.start('exec', 'box', '-i', args, '--', 'cat');
  cat.stdin.write('before\n');
  await cat.waitForOutput('before\n');
  return cat;
}

async function finishCat(cat) {
  cat.stdin.end('after\n');
  const { code, stdout, stderr } = await cat.done;
  assert.deepEqual([code, stdout], [0, 'before\nafter\n'], stderr);
}

// One suite, so that those that mostly wait overlap with the rest.
describe("a sandbox's life", suite, () => {
  test('a recorded job goes on through a crash and a relaunch, and info has the pid of each bridge', async (t) => {
    const { gangway, sandbox } = await withBox(t);
    const cat = await startCat(gangway, '--record');
    const pids = [];
    for (const end of [() => sandbox.run(`kill -9 ${pids[0]}`), () => gangway.ok('relaunch', 'box'), () => {}]) {
      pids.push((await info(gangway, 'box')).pid);
      assert.deepEqual((await bridgesIn(sandbox)).map(({ pid }) => pid), pids.slice(-1));
      await end();
    }
    assert.equal(new Set(pids).size, 3);
    await finishCat(cat);
  });

  // ---- Pausing and expiring ----

  for (const [title, args] of Object.entries({ plain: [], 'woken by any traffic': AUTO_RESUME })) {
    test(`an attached job waits out a pause, and never undoes it (${title})`, async (t) => {
      const { e2b, gangway, sandbox } = await withBox(t, ['--lifetime', '20m', args]);
      const cat = await startCat(gangway);
      assert.equal((await gangway.ok('pause', 'box')).stdout, 'box is paused\n');
      await cat.waitForOutput(/box is paused/, 'stderr');
      const looks = e2b.sent('info').length;
      await gangway.ok('pause', 'box');
      await refused(gangway('exec', 'box', '--', 'true'), /box is paused; `gangway resume box`/);
      await refused(gangway('extend', 'box', '1h'), /box is paused/);
      await refused(gangway('net', 'box', '--deny', 'all'), /box is paused/);
      assert.deepEqual(await states(gangway), { box: 'paused' });
      await waitFor(() => e2b.sent('info').length > looks + 6);
      assert.equal(sandbox.state, 'paused');

      assert.match((await gangway.ok('resume', 'box')).stdout, /running, and pauses at .* in 20m/);
      assertEndsIn(sandbox, 20 * MINUTE);
      await finishCat(cat);
    });
  }

  test('paused, expired, killed and bridge-down are told apart, attached or not', async (t) => {
    const { gangway, sandbox, e2b } = await withBox(t);
    let cat = await startCat(gangway, '--give-up', '4s');
    await sandbox.expire();
    await refused(cat.done, /paused.*wakes it\n(?!.*waiting)/);
    await gangway.ok('resume', 'box');

    cat = await startCat(gangway);
    await killBridge(sandbox);
    await refused(cat.done, /the bridge of sandbox box is down/);
    assert.equal((await info(gangway, 'box')).state, 'bridge-down');
    const again = await gangway.ok('exec', 'box', '-c', 'pwd');
    assert.deepEqual([again.stdout, /launched again/.test(again.stderr)], ['/home/user\n', true]);

    cat = await startCat(gangway);
    await sandbox.kill();
    await refused(cat.done, /box was killed/);
    await refused(gangway('resume', 'box'), /box was killed/);
    assert.deepEqual(await states(gangway), { box: 'killed' });
    await gangway.ok('destroy', 'box');
    assert.deepEqual([await states(gangway), e2b.live()], [{}, []]);
  });

  test('left alone, a sandbox pauses at its deadline, or expires if told to', async (t) => {
    const { e2b, gangway } = await onE2B(t, { punctual: false });
    await gangway.ok('new', 'nap', '--lifetime', '2s', '--setup', 'echo work > file');
    await gangway.ok('new', 'brief', '--lifetime', '2s', '--on-expiry', 'kill');
    e2b.settings.punctual = true;
    await waitFor(() => e2b.sandboxes.every(({ state }) => state !== 'running'));
    e2b.settings.punctual = false;
    assert.deepEqual(await states(gangway), { nap: 'paused', brief: 'expired' });
    await refused(gangway('exec', 'brief', '--', 'true'), /brief has expired/);
    await refused(gangway('exec', 'nap', '--', 'true'), /paused when its lifetime ran out/);
    const keyless = { env: { E2B_API_KEY: undefined } };
    await refused(gangway('exec', 'nap', '--', 'true', keyless), /^gangway: sandbox nap is paused or gone.*E2B_API_KEY/);
    await gangway.ok('resume', 'nap');
    assert.equal(await shell(gangway, 'nap', 'cat file'), 'work\n');
  });

  test('an attached client keeps the deadline away, through a failed renewal', async (t) => {
    const { e2b, gangway, sandbox } = await withBox(t, ['--on-expiry', 'kill']);
    const attachWithLittleLeft = async () => {
      sandbox.endIn(100);
      await gangway.ok('info', 'box');
      return startCat(gangway);
    };
    const fault = e2b.fault('timeout', { status: 503 });
    const cat = await attachWithLittleLeft();
    await waitFor(() => sandbox.endAt > Date.now() + 2 * MINUTE);
    assert.equal(fault.hits, 1);
    await finishCat(cat);

    e2b.settings.maxLifetime = Math.ceil((Date.now() - sandbox.startedAt) / 1000) + 100;
    const capped = await attachWithLittleLeft();
    await capped.waitForOutput(/will be killed in \d+ s, and cannot be extended/, 'stderr');
  });

  test('a command whose output nobody reads keeps the deadline away too', async (t) => {
    const { gangway, sandbox } = await withBox(t, ['--lifetime', '2s'], { punctual: false });
    const flood = gangway.start('exec', 'box', '-c', 'head -c 4M /dev/zero & sleep 0.5; touch started; wait');
    flood.child.stdout.pause();
    await waitFor(() => fs.existsSync(sandbox.path('/home/user/started')));
    await renewals(sandbox);
    await renewals(sandbox);
    flood.child.stdout.resume();
    const { code, stdout } = await flood.done;
    assert.deepEqual([code, stdout.length], [0, 4 << 20]);
  });

  test('extend never shortens, and prints what E2B granted', async (t) => {
    const { e2b, gangway, sandbox } = await withBox(t);
    assert.match((await gangway.ok('extend', 'box', '1m')).stdout, /in (29|30)m/);
    assert.deepEqual(e2b.sent('timeout'), []);
    await gangway.ok('extend', 'box', '45m');
    assertEndsIn(sandbox, 45 * MINUTE);
    const capped = await gangway.ok('extend', 'box', '5h');
    assert.match(capped.stdout, /in (59|60)m/);
    assert.match(capped.stderr, /plan/);
    assert.match((await gangway.ok('exec', 'box', '--detach', '--', 'true')).stderr, /pauses at .* in (59|60)m/);
    await refused(gangway('extend', 'box', 'soon'), /not a duration/);
  });

  // ---- Other machines and owners ----

  test('a machine with only the key resumes by name, and locks nobody out', async (t) => {
    const { gangway, sandbox, elsewhere } = await withBox(t, ['--bridge-port', 4321, '--lifetime', '40m']);
    const cat = await startCat(gangway);
    await gangway.ok('pause', 'box');
    const other = elsewhere();
    assert.equal((await info(other, 'box')).state, 'paused');
    await refused(other('exec', 'box', '--', 'true'), /is paused/);
    await other.ok('resume', 'box');
    assertEndsIn(sandbox, 40 * MINUTE);
    assert.match((await other.ok('jobs', 'box')).stdout, /cat/);
    await finishCat(cat);

    await killBridge(sandbox);
    for (const machine of [other, gangway, elsewhere(), other]) assert.equal(await shell(machine, 'box', 'echo in'), 'in\n');
    assertEndsIn(sandbox, 40 * MINUTE);
  });

  test('several of one name are listed, and --all reaches only what Gangway made', async (t) => {
    const { e2b, gangway, elsewhere } = await withBox(t, [], { pageSize: 1 });
    await elsewhere().ok('new', 'box');
    await elsewhere().ok('new', 'asleep');
    await e2b.sandboxes[2].pause();
    await elsewhere({ E2B_API_KEY: e2b.otherKey }).ok('new', 'box');
    const { body } = await e2b.api('POST', '/v2/sandboxes', { templateID: 'base', metadata: { name: 'box' } });
    const [one, two, , otherTeams] = e2b.sandboxes.map(({ id }) => id);

    const third = elsewhere();
    await refused(third('resume', 'box'), new RegExp(`2 sandboxes on E2B are named box.*\\n.*${two}.*\\n.*${one}`));
    assert.equal(await shell(third, two, 'echo $E2B_SANDBOX_ID'), `${two}\n`);
    await refused(third('destroy', body.sandboxID), /no sandbox named/);
    assert.deepEqual(await states(gangway), { box: 'running' });
    assert.match((await gangway.ok('ls', '--all')).stdout, /^NAME.*\nasleep +e2b +paused.*\nbox .*\nbox .*\n$/);

    await gangway.ok('destroy', '--all');
    assert.deepEqual(e2b.live().map(({ id }) => id), [otherTeams, body.sandboxID]);
  });

  test('--meta narrows ls and destroy --all, which at a terminal asks about those made elsewhere', async (t) => {
    const { e2b, gangway, elsewhere } = await withBox(t, ['--meta', 'owner=me', '--meta', 'job=a=b']);
    for (const name of ['seen', 'unseen', 'last']) await elsewhere().ok('new', name, '--meta', `owner=${name}`);
    await gangway.ok('new', 'here', '--provider', 'local', '--meta', 'owner=me');
    await gangway.ok('info', 'seen'); // which saves its name here
    const listed = async (...pairs) => Object.keys(await states(gangway, '--all', pairs.map((pair) => ['--meta', pair])));
    assert.deepEqual(await listed('owner=me'), ['box', 'here']);
    assert.deepEqual(await listed('owner=me', 'job=a=b'), ['box']);
    assert.deepEqual([await listed('owner=unseen'), await listed('owner='), await listed('own=me')], [['unseen'], [], []]);
    await refused(gangway('destroy', '--all', '--meta', 'owner'), /key=value/);
    await refused(gangway('destroy', 'box', '--meta', 'owner=you'), /narrows --all/);

    const atTerminal = async (flags, input) =>
      (await run('script', ['-qec', `${paths.gangway} destroy --all ${flags}`, '/dev/null'], { env: gangway.env, input })).stdout;
    const live = () => e2b.live().map(({ metadata }) => metadata['gangway.name']);
    const asked = await atTerminal('', '\n');
    assert.deepEqual([...asked.matchAll(/(\w+) \(.*made elsewhere/g)].map(([, name]) => name), ['last', 'seen', 'unseen']);
    assert.deepEqual([live(), await states(gangway)], [['seen', 'unseen', 'last'], { seen: 'running' }]);
    assert.match(await atTerminal('--meta owner=seen', 'y\n'), /Destroy it too/);
    assert.doesNotMatch(await atTerminal('--meta owner=unseen --yes', ''), /Destroy/);
    assert.deepEqual(live(), ['last']);
  });

  test("another machine sees a sandbox's expiry, policy and use as its maker does", async (t) => {
    const { e2b, gangway, elsewhere } = await withBox(t, ['--e2b-json', '{"allow_internet_access":false}']);
    const metadata = { gangway: '1', 'gangway.name': 'older' };
    await e2b.api('POST', '/v2/sandboxes', { templateID: 'base', autoPause: true, metadata });
    assert.match((await elsewhere().ok('ls', '--all')).stdout, /\nbox .* pause in .*\nolder .* pause in /);
    const [[listed]] = await jsonLines(elsewhere().ok('ls', '--all', '--json'));
    assert.deepEqual([listed.network, listed.memory_mib], [{ denyOut: ['0.0.0.0/0'] }, 512]);

    const sample = { cpuCount: 2, cpuUsedPct: 37.4, memUsed: 100 << 20, memTotal: 480 << 20, diskUsed: 1 << 30, diskTotal: 2 ** 33 };
    e2b.fault('metrics', { status: 200, body: [{ ...sample, timestampUnix: 1, memUsed: 0 }, { ...sample, timestampUnix: 2 }] });
    const { stdout } = await elsewhere().ok('info', 'box');
    assert.match(stdout, /cpu +37% of 2 used\nmemory +100 of 480 MiB used\ndisk +1024 of 8192 MiB used/);
    assert.equal((await info(gangway, 'box')).metrics.disk_total, e2b.settings.diskMB * 2 ** 20);
    e2b.fault('metrics', { status: 500 });
    assert.match((await gangway.ok('info', 'box')).stdout, /memory +512 MiB\n/);

    await gangway.ok('pause', 'box');
    assert.equal((await jsonLines(elsewhere().ok('ls', '--all', '--json')))[0][0].on_expiry, 'pause');
  });

  test("under another team's key a sandbox is not taken for gone", async (t) => {
    const { e2b, gangway, sandbox } = await withBox(t);
    const env = { E2B_API_KEY: e2b.otherKey };
    await refused(gangway('destroy', 'box', { env }), /other settings.*--forget/);
    assert.deepEqual(await states(gangway), { box: 'running' });
    await gangway.ok('destroy', 'box', '--forget', { env });
    assert.deepEqual([await states(gangway), sandbox.state], [{}, 'running']);
  });

  test('an adopted sandbox is used, but never extended, paused or killed', async (t) => {
    const { e2b, gangway } = await onE2B(t);
    const { body } = await e2b.api('POST', '/v2/sandboxes', { templateID: 'base', timeout: 100 });
    const [sandbox] = e2b.sandboxes;
    const { endAt } = sandbox;
    await refused(gangway('adopt', 'box', '--sandbox', 'inone'), /no sandbox inone/);
    await refused(gangway('adopt', 'box', '--sandbox', '../x'), /not an E2B sandbox id/);
    await gangway.ok('adopt', 'box', '--sandbox', body.sandboxID);
    assert.equal(await shell(gangway, 'box', 'sleep 0.3; pwd'), '/home/user\n');
    await refused(gangway('pause', 'box'), /adopted/);
    await gangway.ok('destroy', '--all');
    assert.match((await gangway.ok('destroy', 'box')).stderr, /left running/);
    assert.deepEqual([sandbox.state, sandbox.endAt, await states(gangway)], ['running', endAt, {}]);

    await sandbox.pause();
    assert.match((await gangway.ok('adopt', 'box', '--sandbox', body.sandboxID)).stderr, /is paused/);
    assert.equal(sandbox.state, 'paused');
  });

  // ---- The network ----

  test("a new policy never erases a proxy's password", async (t) => {
    const egressProxy = { address: 'proxy.example:1080', username: 'me', password: 'hush' };
    const { gangway, sandbox, elsewhere } = await withBox(t, ['--e2b-json', JSON.stringify({ network: { egressProxy } })]);
    await gangway.ok('net', 'box', '--deny', 'all');
    await refused(elsewhere()('net', 'box', '--allow', 'all'), /would erase the password/);
    assert.deepEqual([sandbox.network.egressProxy, sandbox.network.denyOut], [egressProxy, ['0.0.0.0/0']]);

    sandbox.network.egressProxy = { ...egressProxy, username: 'another' };
    await refused(gangway('net', 'box', '--allow', 'all'), /would erase the password/);
    sandbox.network.egressProxy = { address: 'open.example:1080' };
    await gangway.ok('net', 'box', '--allow', 'all');
    assert.deepEqual(sandbox.network.egressProxy, { address: 'open.example:1080' });
  });

  test('a policy holds from creation, is replaced whole, and survives a pause', async (t) => {
    const rules = { 'a.example': [{ transform: { headers: { authorization: 'injected' } } }] };
    const extra = JSON.stringify({ allow_internet_access: false, network: { rules } });
    const { e2b, gangway, sandbox, created } = await withBox(t, ['--deny', 'all', '--e2b-json', extra]);
    assert.match(created.stderr, /cuts an agent off from its model/);
    const a = await website(t, e2b, { host: 'a.example', address: '203.0.113.1' });
    const b = await website(t, e2b, { host: 'www.b.example', address: '198.51.100.1' });
    const reach = () => shell(gangway, 'box', `curl -so/dev/null ${a} && printf a; curl -so/dev/null ${b} && printf b; :`);
    assert.equal(await reach(), '');

    const steps = [
      [['--allow', '*.b.example'], 'b', 'allow *.b.example; deny all'],
      [['--allow', '203.0.113.0/24'], 'a', 'allow 203.0.113.0/24; deny all'],
      [['--allow', 'all', '--deny', '203.0.113.0/24'], 'b', 'deny 203.0.113.0/24'],
      [['--allow', 'all'], 'ab', 'allow all'],
    ];
    for (const [args, reached, shown] of steps) {
      await gangway.ok('net', 'box', args);
      assert.deepEqual([await reach(), (await gangway.ok('net', 'box')).stdout], [reached, `${shown}\n`]);
    }
    await gangway.ok('pause', 'box');
    await gangway.ok('resume', 'box');
    assert.deepEqual([await reach(), sandbox.network.rules], ['ab', rules]);
    assert.doesNotMatch(JSON.stringify(await info(gangway, 'box')), /injected/);

    const env = { ANTHROPIC_BASE_URL: undefined };
    const defeated = await gangway.ok('net', 'box', '--allow', 'api.anthropic.com', '--deny', '203.0.113.9', { env });
    assert.match(defeated.stderr, /an allow beats a deny/);
    assert.doesNotMatch(defeated.stderr, /cuts an agent off/);
  });
});
