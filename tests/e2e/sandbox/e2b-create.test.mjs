// Creating sandboxes on the E2B stand-in: settings, setup, errors, and that nothing ever leaks.
import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { noSandboxes } from '../../fixtures/e2b/index.mjs';
import { withSystemCa } from '../../fixtures/e2b/tls.mjs';
import { paths, run, waitFor } from '../../fixtures/harness.mjs';
import { bridgesIn, info, jsonLines, onE2B, refused, renewals, shell, states, withBox } from '../../fixtures/sandboxes.mjs';

const suite = { skip: noSandboxes, concurrency: 4 };
const starts = (e2b, text) => e2b.sent('Start').filter(({ json }) => json.process.args.includes(text));
const running = (sandbox, program) => async () => (await sandbox()?.processes())?.some(({ argv }) => argv[0] === program);
const first = (e2b) => () => e2b.sandboxes.find(({ state }) => state === 'running');

describe('creating', suite, () => {
  test('over TLS, a proxy and host names, with every setting, and no secret astray', async (t) => {
    const profile = `echo 'echo welcome {friend}; export PATH=$HOME/bin:$PATH LOGIN=yes' >> ~/.profile`;
    const { e2b, gangway, sandbox, created } = await withBox(
      t,
      [
        ['--verbose', '--bridge-port', 4100, '--port', 3000, '--port', 4100, '--lifetime', '10m'],
        ['--env', 'GREETING=grüß "dich"', '--meta', 'team=a&b=c', '--e2b-json', '{"autoPauseMemory":true}'],
        ['--setup', 'echo $GREETING > order; sleep 600 &', '--setup', 'echo two >> order', '--setup', profile],
      ],
      { tls: true },
    );
    const { metadata, ...request } = sandbox.request;
    assert.deepEqual(request, {
      templateID: 'base',
      timeout: 600,
      autoPause: true,
      autoPauseMemory: true,
      envVars: { GREETING: 'grüß "dich"' },
      network: { allowPublicTraffic: false },
    });
    assert.equal(metadata.team, 'a&b=c');
    assert.match(created.stderr, /pauses at \d{4}-.*, in 10m/);
    assert.ok(e2b.tunnels.includes(`4100-${sandbox.id}.e2b.test:443`));
    assert.ok(e2b.sent('Start').at(-1).json.process.args.includes('4100'), 'the launch comes last');

    const seen = await shell(gangway, 'box', 'pwd; cat order; echo $LOGIN ${PATH%%:*} $GREETING');
    assert.equal(seen, '/home/user\ngrüß "dich"\ntwo\nyes /home/user/bin grüß "dich"\n');
    assert.equal((await gangway.ok('url', 'box')).stdout, `wss://4100-${sandbox.id}.e2b.test/gangway\n`);
    assert.equal((await gangway.ok('url', 'box', 3000)).stdout, `https://3000-${sandbox.id}.e2b.test\n`);
    const described = await info(gangway, 'box');
    assert.deepEqual([described.ports, described.public, described.metadata], [[4100, 3000], false, { team: 'a&b=c' }]);
    assert.ok(Math.abs(described.deadline_ms - sandbox.endAt) < 1000);

    const { token } = JSON.parse(fs.readFileSync(join(gangway.env.GANGWAY_HOME, 'sandboxes/box/sandbox.json')));
    const shown = [created.stderr, described, (await gangway.ok('info', 'box')).stdout, await sandbox.processes()];
    const inside = [await shell(gangway, 'box', 'env'), e2b.requests.map(({ path, json }) => [path, json])];
    for (const secret of [e2b.apiKey, token, sandbox.envdToken, sandbox.trafficToken]) {
      assert.ok(!JSON.stringify([shown, inside]).includes(secret));
    }
    assert.ok(e2b.requests.every(({ sandboxId, headers }) => !sandboxId || !headers['x-api-key']));

    await refused(gangway('info', 'box', { env: { SSL_CERT_FILE: undefined } }), /SSL_CERT_FILE/);
    await gangway.ok('destroy', 'box');
    assert.deepEqual([e2b.live(), await states(gangway)], [[], {}]);
  });

  test("a CA of the system's counts in its folder or in its bundle, for the API and the link", async (t) => {
    const { e2b, gangway } = await withBox(t, [], { tls: true });
    const trusting = (where, ...args) => {
      const [file, ...prefix] = withSystemCa(t, e2b.env.SSL_CERT_FILE, where);
      return run(file, [...prefix, paths.gangway, ...args], { env: gangway.env });
    };
    for (const where of [['folder'], ['bundle']]) {
      const before = e2b.sandboxes.length;
      assert.equal((await trusting(where, 'exec', 'box', '-c', 'echo linked')).stdout, 'linked\n');
      assert.deepEqual([(await trusting(where, 'new', where[0])).code, e2b.sandboxes.length], [0, before + 1]);
    }
    await refused(trusting([], 'exec', 'box', '-c', 'true'), /SSL_CERT_FILE/);
  });

  test('an env file configures the host, and only its other variables go on', async (t) => {
    const { e2b, elsewhere } = await onE2B(t, { envdVersion: '0.2.4' });
    const gangway = elsewhere({ E2B_API_KEY: undefined, E2B_API_URL: 'http://127.0.0.1:1' });
    const lines = [`export E2B_API_KEY='${e2b.apiKey}'`, `E2B_API_URL = ${e2b.url}/ # ours`, 'GANGWAY_TOKEN=t', 'A=1'];
    fs.writeFileSync(join(gangway.cwd, '.env'), `\ufeff${lines.join('\r\n')}`);
    await gangway.ok('new', 'box', '--public', '--env-file', '.env');
    const [sandbox] = e2b.sandboxes;
    assert.deepEqual([sandbox.request.envVars, sandbox.request.timeout, sandbox.trafficToken], [{ A: '1' }, 1800, null]);
    assert.equal(await shell(gangway, 'box', 'echo $A'), '1\n', 'running a command needs no key');
    assert.match(e2b.sent('write')[0].path, /username=user/, 'an old envd has no default user');
    await refused(gangway('destroy', 'box'), /E2B_API_KEY is not set/);
    await gangway.ok('destroy', 'box', '--env-file', '.env');
    assert.deepEqual(e2b.live(), []);
  });

  test('a newcomer is told the cause and the cure', async (t) => {
    const { e2b, gangway } = await onE2B(t, { maxSandboxes: 0 });
    const withKey = (key) => gangway('new', 'box', { env: { E2B_API_KEY: key } });
    await refused(withKey(undefined), /E2B_API_KEY is not set; get a key/);
    assert.doesNotMatch((await refused(withKey(e2b.apiKey.slice(4)), /not start with "e2b_"/)).stderr, /[0-9a-f]{20}/);
    await refused(withKey(`${e2b.apiKey}\r`), /line ending/);
    const cases = [
      [['--e2b-json', '{"a":'], /malformed at byte/],
      [['--e2b-json', '{"timeout":5}'], /use --lifetime/],
      [['--e2b-json', '{"network":{"denyOut":[]}}'], /use --deny/],
      [['--meta', 'gangway.name=x'], /Gangway's own/],
      [['--on-expiry', 'sleep'], /pause or kill/],
      [['--dir', '.'], /only a local sandbox/],
      [['--allow', 'https://example.com/'], /no scheme/],
      [['--deny', 'example.com'], /denies only an address/],
    ];
    for (const [args, pattern] of cases) await refused(gangway('new', 'box', args), pattern);
    assert.deepEqual(e2b.requests, []);

    await refused(withKey('e2b_0000'), /revoked.*another region/);
    await refused(gangway('new', 'box', '--template', 'nope'), /no template or snapshot "nope"/);
    await refused(gangway('new', 'box', '--lifetime', '5h'), /greater than 1 hours/);
    await refused(gangway('new', 'box'), /as many sandboxes as E2B allows.*--queue/);
    e2b.fault('create', { status: 429, headers: { 'retry-after': '900' } });
    await refused(gangway('new', 'box'), /rate limit.*900 s/);
    assert.deepEqual([e2b.sent('create').length, await states(gangway)], [5, {}]);
  });

  test('a failed setup command is named with its stderr, and costs the sandbox', async (t) => {
    const { e2b, gangway } = await onE2B(t);
    const failing = 'seq 5000 >&2; echo no such package >&2; exit 7';
    const { stderr } = await refused(gangway('new', 'box', '--setup', failing, '--setup', 'never'), /exit code 7/);
    assert.ok(stderr.includes(`\`${failing}\``));
    assert.match(stderr, /5000\nno such package\n$/);
    assert.deepEqual([starts(e2b, 'never'), e2b.live(), await states(gangway)], [[], [], {}]);
  });

  test('a setup command runs once though its stream is cut, and may outlast the lifetime', async (t) => {
    const { e2b, gangway } = await onE2B(t, { punctual: false });
    const setup = 'echo ran >> tally; until [ -e go ]; do sleep 0.1; done';
    const creating = gangway.start('new', 'box', '--lifetime', '2s', '--on-expiry', 'kill', '--setup', setup);
    await waitFor(running(first(e2b), 'sleep'));
    const [sandbox] = e2b.sandboxes;
    await renewals(sandbox); // by which time the host has also heard that the command started
    sandbox.dropConnections();
    await waitFor(() => e2b.sent('Connect').length);
    await renewals(sandbox);
    await sandbox.run('touch go');
    assert.equal((await creating.done).code, 0, creating.stderr);
    assert.equal((await sandbox.run('cat tally')).stdout, 'ran\n');
    assert.ok(e2b.sent('Start').every(({ headers }) => !headers['connect-timeout-ms']));
  });

  test('a launch that ends while its stream is broken, and so loses its output, is run again', async (t) => {
    const { e2b, gangway } = await onE2B(t, { punctual: false });
    const slow = `echo '[ -e go ] || { touch waiting; until [ -e go ]; do sleep 0.05; done; }' >>.profile`;
    const creating = gangway.start('new', 'box', '--lifetime', '2s', '--setup', slow);
    const sandbox = await waitFor(first(e2b));
    await waitFor(() => fs.existsSync(sandbox.path('/home/user/waiting')));
    await renewals(sandbox); // by which time the host has also heard that the launch started
    const isLaunching = async () => (await sandbox.processes()).some(({ argv }) => argv.join().includes('gangway-launch'));
    e2b.fault('Connect', { until: waitFor(async () => !(await isLaunching())) });
    sandbox.dropConnections();
    await waitFor(() => e2b.sent('Connect').length);
    fs.writeFileSync(sandbox.path('/home/user/go'), '');
    assert.equal((await creating.done).code, 0, creating.stderr);
    assert.equal((await bridgesIn(sandbox)).length, 1);
  });

  test('a setup command whose start went unanswered is not run again', async (t) => {
    const { e2b, gangway } = await onE2B(t);
    e2b.fault('Start', { drop: true, after: true, match: ({ json }) => json.process.args.includes('date') });
    await refused(gangway('new', 'box', '--setup', 'date'), /cannot reach E2B's daemon/);
    assert.deepEqual([starts(e2b, 'date').length, e2b.live()], [1, []]);
  });

  test('passing trouble is retried at each step, and Retry-After is obeyed', async (t) => {
    const { e2b, gangway } = await onE2B(t);
    e2b.fault('create', { status: 429, headers: { 'retry-after': '1' } });
    e2b.fault('create', { status: 500, body: { code: 500, message: 'x', error_code: 'sandbox_create_failed' } });
    for (const route of ['Start', 'write', 'upgrade', 'kill']) e2b.fault(route, { status: 502, body: 'bad gateway' });
    const checks = await jsonLines(gangway.ok('doctor', '--json'));
    assert.deepEqual(checks.map(({ check, ok }) => `${check} ${ok}`), ['create true', 'echo true', 'destroy true']);
    const creates = e2b.sent('create');
    assert.ok(creates[1].time - creates[0].time >= 990);
    assert.equal(new Set(creates.map(({ headers }) => headers['idempotency-key'])).size, 3);
    assert.deepEqual([e2b.sandboxes.length, e2b.live()], [1, []]);
    assert.match((await refused(gangway('doctor', '--template', 'nope'), /no template/)).stdout, /^failed/);
  });

  test('a lost answer to create leaves one sandbox, even where E2B ignores the key', async (t) => {
    const { e2b, gangway } = await onE2B(t, { idempotency: false });
    e2b.fault('create', { drop: true, after: true });
    await gangway.ok('new', 'found');
    assert.equal(e2b.sandboxes.length, 1);

    e2b.fault('create', { status: 504, body: 'gateway timeout', after: true });
    e2b.fault('list', { status: 200, body: [] }); // the listing lags
    await gangway.ok('new', 'twin');
    assert.deepEqual(e2b.sandboxes.map(({ state }) => state), ['running', 'killed', 'running']);

    e2b.fault('create', { status: 500, after: true });
    e2b.fault('list', { status: 200, body: [] });
    await refused(gangway('new', 'failed'), /E2B answered 500/);
    assert.deepEqual([e2b.sandboxes.length, e2b.live().length], [4, 2]);
  });

  test('an answer to create that cannot be read leaves one sandbox, or none', async (t) => {
    const { e2b, gangway } = await onE2B(t, { idempotency: false });
    e2b.fault('create', { status: 201, body: '{"sandboxID":"i', after: true });
    await gangway.ok('new', 'found');
    assert.equal(e2b.sandboxes.length, 1);

    e2b.fault('create', { status: 201, body: {}, after: true, times: Infinity });
    e2b.fault('list', { status: 200, body: [], times: 4 }); // the listing lags
    await refused(gangway('new', 'lost'), /named no sandbox/);
    assert.deepEqual([e2b.live(), await states(gangway)], [[e2b.sandboxes[0]], { found: 'running' }]);
  });

  test('a 429 is the cap only in an answer of JSON to a create or a resume', async (t) => {
    const { e2b, gangway } = await onE2B(t);
    const balancer = { status: 429, body: '<title>429</title>Too Many Requests' };
    e2b.fault('create', balancer);
    await gangway.ok('new', 'box');
    await gangway.ok('pause', 'box');
    e2b.fault('connect', balancer);
    e2b.settings.maxSandboxes = 0;
    await refused(gangway('resume', 'box'), /as many sandboxes as E2B allows/);
    const endless = e2b.fault('info', { status: 429, times: Infinity });
    await refused(gangway('info', 'box', '--give-up', '1s'), /rate limit.*try again later/);
    endless.remove();
    for (const fault of [balancer, { status: 429 }]) e2b.fault('kill', fault);
    await gangway.ok('destroy', 'box');
    assert.deepEqual([e2b.sent('connect').length, e2b.live()], [2, []]);
  });

  test('a signal leaks nothing, whether it comes during the request or during setup', async (t) => {
    const { e2b, gangway } = await onE2B(t);
    let answer;
    const fault = e2b.fault('create', { until: new Promise((resolve) => (answer = resolve)) });
    const early = gangway.start('new', 'box');
    await waitFor(() => fault.hits);
    early.kill('SIGINT');
    answer();
    assert.equal((await early.done).code, 130);

    for (const [signal, code] of Object.entries({ SIGTERM: 143, SIGHUP: 129 })) {
      const late = gangway.start('new', 'box', '--setup', 'sleep 600');
      await waitFor(running(first(e2b), 'sleep'));
      e2b.fault('kill', { status: 503 });
      late.kill(signal);
      assert.equal((await late.done).code, code);
    }
    assert.deepEqual([e2b.sandboxes.length, e2b.live(), await states(gangway)], [3, [], {}]);
  });

  test('a host that is killed before it hears the id can still destroy the sandbox', async (t) => {
    const { e2b, gangway } = await onE2B(t);
    e2b.fault('create', { until: new Promise(() => {}), after: true });
    const creating = gangway.start('new', 'box');
    await waitFor(first(e2b));
    creating.kill('SIGKILL');
    await creating.done;
    assert.deepEqual(await states(gangway), { box: 'starting' });
    await refused(gangway('exec', 'box', '--', 'true'), /cut short/);
    await gangway.ok('destroy', 'box');
    assert.deepEqual(e2b.live(), []);
  });

  test('a full disk, or a machine that the bridge does not fit, is refused clearly', async (t) => {
    const { e2b, gangway } = await onE2B(t);
    e2b.fault('write', { status: 507 });
    await refused(gangway('new', 'box'), /disk of sandbox box is full/);
    e2b.template('base').startCmd = "printf '#!/bin/sh\\necho sparc64\\n' > /usr/local/bin/uname; chmod +x /usr/local/bin/uname";
    e2b.template('base').readyCmd = 'test -x /usr/local/bin/uname';
    await refused(gangway('new', 'box'), /is sparc64, but this Gangway carries a bridge for \w+;/);
    assert.deepEqual([e2b.sent('write').length, e2b.live()], [1, []]);
  });

  test("a template's bridge is used only if it is ours, and a snapshot's is stopped", async (t) => {
    const path = '/usr/local/bin/gangway-bridge';
    const { e2b, gangway, sandbox } = await withBox(t, ['--setup', `cp ${paths.bridge} ${path}; echo saved > note`]);
    await sandbox.run('rm /var/tmp/gangway-bridge-*');
    const current = (await gangway.ok('snapshot', 'box', '--name', 'current')).stdout.trim();
    await shell(gangway, 'box', `echo >> ${path}`);
    const [{ snapshot: stale }] = await jsonLines(gangway.ok('snapshot', 'box', '--json'));

    const [inherited] = await jsonLines(gangway.ok('token', 'new', '--json'));
    e2b.template(current).startCmd = `${path} --port 4000 --token-sha256 ${inherited.sha256} --daemon`;
    e2b.template(current).readyCmd = `${path} status`;
    await gangway.ok('new', 'a', '--template', current);
    const bridges = await bridgesIn(e2b.sandboxes[1]);
    assert.deepEqual(bridges.map(({ argv }) => [argv[0], argv.includes(inherited.sha256)]), [[path, false]]);
    assert.equal(await shell(gangway, 'a', 'cat note'), 'saved\n');
    assert.equal(e2b.sent('write').length, 1);

    await gangway.ok('new', 'b', '--template', stale);
    assert.match((await bridgesIn(e2b.sandboxes[2]))[0].argv[0], /^\/var\/tmp\//);
  });
});
