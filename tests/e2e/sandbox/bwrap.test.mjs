// The walls of a box, each tried from inside, against files and servers that the test itself made.
import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import * as fs from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { test } from 'node:test';
import { BWRAP, CLOSED, WITH_NODE, commandAs, needsBwrap, users } from '../../fixtures/bwrap.mjs';
import { alive, commandLine, defer, descendants, processInfo, start, waitFor } from '../../fixtures/harness.mjs';
import { info, refused, shell, states } from '../../fixtures/sandboxes.mjs';

async function serve(t, address) {
  const server = createServer((socket) => socket.on('error', () => {}).end()).listen(address);
  await once(server, 'listening');
  defer(t, () => server.close());
  return address.host ? { host: address.host, port: server.address().port } : { path: address.path };
}

const TRY_EACH = `Promise.all(JSON.parse(process.argv[1]).map((to) => new Promise((said) =>
  net.connect(to).on('connect', () => said('reached')).on('error', (error) => said(error.code)))))
  .then((all) => console.log(all.join(' ')))`;

const running = (word) => fs.readdirSync('/proc').filter((pid) => /^\d+$/.test(pid) && commandLine(pid)?.includes(word));

for (const user of users) {
  test(`the walls hold for ${user.who}`, { skip: needsBwrap.skip || user.skip }, async (t) => {
    const gangway = commandAs(t, user);
    const { HOME, GANGWAY_HOME, TMPDIR } = gangway.env;
    const [shown, shared, link] = [join(HOME, 'shown'), join(gangway.cwd, 'with space:colon'), join(HOME, '.link')];
    const secrets = [HOME, TMPDIR, gangway.cwd].map((dir) => join(dir, 'secret'));
    for (const dir of [shown, shared]) fs.mkdirSync(dir);
    for (const file of [...secrets, join(shown, 'file')]) fs.writeFileSync(file, 'text\n');
    fs.symlinkSync(secrets[0], join(shown, 'way-out'));
    fs.symlinkSync('shown/file', link);
    const servers = [
      await serve(t, { host: '127.0.0.1', port: 0 }),
      await serve(t, { path: `\0${randomUUID()}` }),
      await serve(t, { path: join(TMPDIR, 'socket'), writableAll: true }),
    ];
    gangway.give();

    const mounts = [shown, link, `${shared}:rw`].flatMap((path) => ['--mount', path]);
    const wrapper = ['sh', '-c', 'exec "$@" 7<"$0"', secrets[0]];
    const made = await gangway.ok('new', 'box', CLOSED, mounts, WITH_NODE, { wrapper });
    const inside = (script) => shell(gangway, 'box', script);
    const denied = (script, why) => inside(`! { ${script}; } 2>&1`).then((said) => assert.match(said, why, script));
    const reach = async () => (await gangway.ok('exec', 'box', '--', process.execPath, '-e', TRY_EACH, JSON.stringify(servers))).stdout;

    await t.test("it sees nothing of the user's files or of GANGWAY_HOME", async () => {
      for (const path of [...secrets, join(shown, 'way-out'), GANGWAY_HOME, `/proc/1/root${secrets[0]}`]) {
        await denied(`cat '${path}'`, /No such file|Permission denied/);
      }
      assert.equal(await inside('ls -A ~ /run /var | xargs'), `/run: gangway ${HOME}: .link shown /var: tmp\n`);
      assert.doesNotMatch(await inside('ls -l /proc/[0-9]*/fd 2>&1; true'), /secret/, 'an open file came along');
    });

    await t.test('its home and /tmp are its own', async () => {
      const name = randomUUID();
      await inside(`touch ~/${name} /tmp/${name} /dev/shm/${name}`);
      for (const dir of [HOME, '/tmp', '/dev/shm']) assert.ok(!fs.existsSync(join(dir, name)), dir);
    });

    await t.test('the system, the bridge and the shared CLIs are read-only, and it has no power to change that', async () => {
      const places = ['/', '/usr/bin', '/etc', '/run/gangway/bin', '/run/gangway/clis', shown];
      assert.equal(await inside(`for place in ${places.join(' ')}; do [ -d $place ] && [ ! -w $place ] || echo $place; done`), '');
      await denied(`mount -o remount,rw,bind ${shown}`, /permission denied|must be superuser/);
      const status = await inside('cat /proc/self/status');
      assert.match(status, /^CapEff:\s0+$/m);
      assert.match(status, /^NoNewPrivs:\s1$/m);
    });

    await t.test('a mount is read-only, but with :rw', async () => {
      assert.equal(await inside('cat ~/shown/file ~/.link'), 'text\ntext\n');
      await denied('echo more >>~/shown/file', /Read-only/);
      await inside(`echo out >'${shared}/made'`);
      assert.equal(fs.readFileSync(join(shared, 'made'), 'utf8'), 'out\n');
      assert.match((await gangway.ok('info', 'box')).stdout, /^mount .*with space:colon:rw$/m);
    });

    await t.test("it sees none of the machine's processes, and cannot end or read its own first", async () => {
      const mark = `${Math.random() + 900}`;
      start(t, 'sleep', [mark], { uid: user.uid });
      assert.equal(running(mark).length, 1);
      assert.doesNotMatch(await inside('cat /proc/[0-9]*/cmdline; true'), new RegExp(mark));
      await inside('kill -KILL 1');
      await denied('ls /proc/1/fd/3/', /Permission denied/);
      for (const kind of ['pid', 'ipc', 'uts', 'user', 'mnt', 'net']) {
        assert.notEqual((await inside(`readlink /proc/self/ns/${kind}`)).trim(), fs.readlinkSync(`/proc/self/ns/${kind}`));
      }
    });

    await t.test('one that is made at a terminal does not have it', async () => {
      const atTerminal = ['sh', '-c', 'exec script -qec "tty; $*" /dev/null', 'sh'];
      const { stdout } = await gangway.ok('new', 'other', CLOSED, { wrapper: atTerminal });
      assert.match(stdout, /^\/dev\/pts\//);
      assert.equal(await shell(gangway, 'other', 'ps -eo tty= | sort -u; ls /dev/pts'), '?\nptmx\n');
      assert.equal(await shell(gangway, 'other', 'ls -A ~ /tmp | grep -c -- -.*-.*-.*- || true'), '0\n', "the first box's files");
    });

    await t.test('with no network it reaches no server', async () => {
      assert.match(made.stderr, /^[^\n]*reaches its model only by --key-on-host\n$/);
      assert.equal(await reach(), 'ECONNREFUSED ECONNREFUSED ENOENT\n');
      assert.equal(await inside('tail -n +3 /proc/net/dev | cut -d: -f1 | grep -c -w lo; tail -n +2 /proc/net/route'), '1\n');
      await refused(gangway('url', 'box', '80'), /no network.*gangway forward/);
    });

    await t.test('with the network shared it says so, and reaches all but the socket file', async () => {
      const { stderr } = await gangway.ok('net', 'box', '--allow', 'all');
      assert.match(stderr, /shares this machine's network.*loopback and abstract sockets; `--deny all`/);
      assert.equal(await reach(), 'reached reached ENOENT\n');
    });

    await t.test('closing the network is refused while a job runs, and leaves no process on the old one', async () => {
      const mark = `${Math.random() + 900}`;
      await gangway.ok('exec', 'box', '--detach', '--id', 'busy', '--', 'sleep', '900');
      await refused(gangway('net', 'box', '--deny', 'all'), /job busy is running/);
      await gangway.ok('kill', 'box', 'busy');
      await gangway.ok('exec', 'box', '--keep-children', '-c', `setsid sleep ${mark} >/dev/null 2>&1 & echo kept >/tmp/file`);
      assert.match((await gangway.ok('net', 'box', '--deny', 'all')).stderr, /ends the processes .* left in the background/);
      assert.deepEqual(running(mark), []);
      assert.equal(await reach(), 'ECONNREFUSED ECONNREFUSED ENOENT\n');
      assert.equal(await inside('cat /tmp/file'), 'kept\n');
    });

    await t.test('destroying it ends every process, though its bridge does not answer', async () => {
      const [mark, { pid }] = [`${Math.random() + 900}`, await info(gangway, 'box')];
      const client = gangway.start('exec', 'box', '-c', `trap '' TERM; setsid sleep ${mark} & kill -STOP ${pid} && : >'${shared}/stopped'; wait`);
      await waitFor(() => fs.existsSync(join(shared, 'stopped')));
      await gangway.ok('destroy', 'box');
      await client.stop();
      assert.deepEqual(running(mark), []);
      assert.deepEqual(fs.readdirSync(join(GANGWAY_HOME, 'sandboxes')), ['other']);
      assert.deepEqual([fs.readdirSync(shown), fs.readdirSync(shared)], [['file', 'way-out'], ['made', 'stopped']]);
    });
  });
}

const [self] = users;

test('what it cannot enforce or mount is refused, and nothing is left', needsBwrap, async (t) => {
  const gangway = commandAs(t, self);
  const { HOME, GANGWAY_HOME } = gangway.env;
  for (const [flags, message] of [
    [['--allow', 'example.test'], /cannot enforce that policy.*`--deny all`.*--key-on-host/],
    [['--deny', '10.0.0.0/8'], /cannot enforce/],
    [['--deny', 'all', '--allow', 'example.test'], /cannot enforce/],
    [['--mount', 'missing'], /cannot mount "missing": No such file/],
    [['--mount', ''], /cannot mount ""/],
    [['--mount', '.:/work'], /--mount takes PATH or PATH:rw/],
    [['--mount', '/'], /its own \/proc/],
    [['--mount', `${join(GANGWAY_HOME, '..')}:rw`], /could change GANGWAY_HOME/],
    [['--mount', GANGWAY_HOME], /could read GANGWAY_HOME/],
    [['--mount', `${HOME}:rw`], /could change the CLIs/],
  ]) {
    await refused(gangway('new', 'box', BWRAP, flags), message);
  }
  await refused(gangway('run', BWRAP, '--allow', 'example.test', '--setup', 'false', 'hello'), /cannot enforce/);
  assert.deepEqual(fs.readdirSync(join(GANGWAY_HOME, 'sandboxes')), []);
});

test('a mount hides the GANGWAY_HOME in it, and one over the home moves the box\'s own', needsBwrap, async (t) => {
  const gangway = commandAs(t, self);
  const { HOME, GANGWAY_HOME } = gangway.env;
  fs.writeFileSync(join(HOME, 'file'), 'named\n');
  await gangway.ok('new', 'box', CLOSED, '--mount', join(HOME, '..'), '--dir', '.');
  assert.equal(await shell(gangway, 'box', `ls -A ${GANGWAY_HOME}; cat ${HOME}/file; touch ~/own here`), 'named\n');
  assert.deepEqual(fs.readdirSync(gangway.cwd), ['here']);
});

test('a symlink that a box leaves is not followed when it starts again', needsBwrap, async (t) => {
  const gangway = commandAs(t, self);
  const [inner, hidden] = [join(gangway.cwd, 'open/a/b'), join(gangway.cwd, 'hidden')];
  for (const dir of [inner, join(hidden, 'b'), join(gangway.env.HOME, 'c/d')]) fs.mkdirSync(dir, { recursive: true });
  await gangway.ok('new', 'source', CLOSED, '--mount', 'open:rw', '--mount', inner, '--setup', `cd ${inner}/../..; mv a x; ln -s ${hidden} a`);
  await refused(gangway('net', 'source', '--allow', 'all'), /will not mount .*a\/b, which now leads to .*hidden\/b/);
  await gangway.ok('new', 'place', CLOSED, '--mount', join(gangway.env.HOME, 'c/d'), '--setup', `mv c x; ln -s ${hidden} c`);
  await refused(gangway('net', 'place', '--allow', 'all'), /home\/c is a symlink/);
  assert.deepEqual(fs.readdirSync(hidden), ['b']);
});

test('a box whose processes have all died starts again once, with its files and its walls', needsBwrap, async (t) => {
  const gangway = commandAs(t, self);
  await gangway.ok('new', 'box', CLOSED, '--setup', 'echo kept >file');
  const bubblewraps = () => running(`${gangway.env.GANGWAY_HOME}/sandboxes/box/home`).map(Number);
  const [outer] = bubblewraps();
  process.kill(descendants(outer).find((pid) => processInfo(pid).parent === outer), 'SIGKILL');
  await waitFor(() => !alive(outer));
  assert.deepEqual(await states(gangway), { box: 'bridge-down' });
  const said = await Promise.all([1, 2, 3].map(() => shell(gangway, 'box', 'cat file; readlink /proc/self/ns/net')));
  assert.equal(new Set(said).size, 1);
  assert.match(said[0], /^kept\n/);
  assert.ok(!said[0].includes(fs.readlinkSync('/proc/self/ns/net')));
  assert.equal(bubblewraps().length, 1);
});

test('a port comes out of a box that has no network', needsBwrap, async (t) => {
  const gangway = commandAs(t, self);
  await gangway.ok('new', 'box', CLOSED, WITH_NODE);
  const server = "http.createServer((_, res) => res.end('inside')).listen(8080, '127.0.0.1', () => console.log('up'))";
  await gangway.start('exec', 'box', '--', process.execPath, '-e', server).waitForOutput('up');
  const [, port] = await gangway.start('forward', 'box', '0:8080').waitForOutput(/127\.0\.0\.1:(\d+)/);
  assert.equal(await (await fetch(`http://127.0.0.1:${port}`)).text(), 'inside');
});

test("a box's variables mean nothing outside it", needsBwrap, async (t) => {
  const gangway = commandAs(t, self);
  await gangway.ok('new', 'box', CLOSED, '--env', `LD_DEBUG_OUTPUT=${gangway.cwd}/log`, '--env', 'LD_DEBUG=statistics', '--env', 'odd.name=1');
  assert.deepEqual(fs.readdirSync(gangway.cwd), []);
  const { stdout } = await gangway.ok('exec', 'box', '--', 'env');
  assert.match(stdout, /^LD_DEBUG=statistics$/m);
  assert.match(stdout, /^odd\.name=1$/m);
});

test('what only its owner may read in /etc is hidden', needsBwrap, async (t) => {
  const gangway = commandAs(t, self);
  const fill = 'mount -t tmpfs none /etc/opt; (cd /etc/opt; echo yes >open; umask 77; mkdir dir; echo no | tee key >dir/key); exec "$@"';
  await gangway.ok('new', 'box', CLOSED, { wrapper: ['unshare', '--map-root-user', '--mount', 'sh', '-ec', fill, 'sh'] });
  assert.equal(await shell(gangway, 'box', 'cd /etc/opt; cat open key dir/key 2>/dev/null; true'), 'yes\n');
});

test('the doctor gives the cure where bubblewrap or user namespaces are missing', needsBwrap, async (t) => {
  const gangway = commandAs(t, self);
  await refused(gangway('doctor', BWRAP, { env: { PATH: '/nowhere' } }), /apt install bubblewrap/);
  // The limit is that of a namespace of the test's own, and goes with it.
  const limited = ['unshare', '--map-root-user', 'sh', '-ec', 'echo 0 >/proc/sys/user/max_user_namespaces; exec "$@"', 'sh'];
  await refused(gangway('doctor', BWRAP, { wrapper: limited }), /bwrap: Creating new namespace failed[^]*sysctl.*max_user_namespaces=/);
  assert.equal((await gangway.ok('ls', '--json')).stdout, '[]\n');
});
