// The providers ssh and exec: a real sshd with a user who is not root, and a tree with only busybox.
import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { test as anyTest } from 'node:test';
import {
  CLAUDE_QUIET, FAKE_KEY, command, commandLine, descendants, envFlags, environment, paths, plainTest, scratch, start,
  startModel, waitFor,
} from '../../fixtures/harness.mjs';
import { gate, seq } from '../../fixtures/jobs.mjs';
import { startContainer, startHost } from '../../fixtures/machines.mjs';
import { info, refused, shell, states } from '../../fixtures/sandboxes.mjs';
import { modeOf, namesIn, needsNamespaces, plant, read, sh } from '../../fixtures/trees.mjs';

const test = (name, body) => anyTest(name, needsNamespaces, body);
const busyboxTest = (name, body) => plainTest(name, needsNamespaces, body); // a sanitized bridge needs a libc

async function withHost(t, options) {
  const host = await startHost(t, options);
  return { host, gangway: command(t, environment(t, host.env)) };
}

async function withContainer(t, options, env) {
  const container = await startContainer(t, options);
  return { container, gangway: command(t, environment(t, env)) };
}

const sshOf = (client) => waitFor(() => descendants(client.pid).find((pid) => /^\S*ssh .* sh$/.test(commandLine(pid))));

function atTerminal(t, gangway, ...args) {
  const line = [paths.gangway, ...args.flat()].map((word) => `'${word}'`).join(' ');
  return start(t, 'script', ['-qefc', `exec ${line}`, '/dev/null'], { env: gangway.env });
}

// ---- ssh ----

test('the bridge is uploaded once, and destroy removes only its own folder', async (t) => {
  const { host, gangway } = await withHost(t);
  const root = join(host.home, '.gangway-boxes');
  const bridges = () => fs.readdirSync(root).filter((name) => name.startsWith('gangway-bridge-'));
  const inode = () => fs.statSync(join(root, bridges()[0])).ino;
  await gangway.ok('new', 'one', host.flags);
  const first = inode();
  await gangway.ok('new', 'two', host.flags, '--dir', "~/my 'work'");
  assert.deepEqual([bridges().length, inode(), modeOf(root)], [1, first, 0o700]);
  assert.equal(await shell(gangway, 'two', 'echo kept >file; id -u; pwd'), `${host.uid}\n/home/guest/my 'work'\n`);
  await shell(gangway, 'one', 'ln -s ~/my* link; mkdir -p a/b; chmod 0 a/b a');
  await gangway.ok('exec', 'one', '--detach', 'sleep', '600');

  await gangway.ok('destroy', 'one');
  assert.equal(await shell(gangway, 'two', 'cat file'), 'kept\n');
  await gangway.ok('destroy', 'two');
  assert.deepEqual(namesIn(host.home).map((name) => name.replace(/\/$/, '')), ['.gangway-boxes', `.gangway-boxes/${bridges()[0]}`, "my 'work'", "my 'work'/file"]);
  await waitFor(() => host.processes().length === 0);

  // As a loss of power may leave it.
  sh(root, `chmod 700 ${bridges()[0]}; : >${bridges()[0]}`);
  assert.equal((await gangway.ok('doctor', host.flags)).stderr, '');
});

test('a config made for a person, a jump host, a banner and a chatty profile all do', async (t) => {
  const { host, gangway } = await withHost(t, { settings: 'Banner /etc/passwd' });
  plant(host.home, {
    '.bashrc': 'printf "Welcome!\\n\\033[31m"; echo psst >&2; trap "echo Goodbye" EXIT\n',
    '.profile': 'echo Hello; export FROM_PROFILE=yes\n',
  });
  const personal = `RequestTTY force\nRemoteCommand tmux\nExitOnForwardFailure yes\nLocalForward ${host.port} 127.0.0.1:1`;
  fs.writeFileSync(host.config, `Host far\nProxyJump lab\n${personal}\n${read(host.config).replace('Host lab', 'Host lab far')}`);
  const made = await gangway.ok('new', 'box', '--provider', 'ssh', '--target', 'guest@far', '--setup', 'echo $FROM_PROFILE >seen');
  assert.equal(made.stdout, 'box\n');
  assert.equal(host.log().match(/Accepted publickey/g).length, 4, 'two logins, each by way of the jump host');
  assert.deepEqual(await gangway('exec', 'box', 'cat', 'seen'), { code: 0, signal: null, stdout: 'yes\n', stderr: '' });
});

test('output is whole though ssh is killed, and the sandbox outlasts a reboot', async (t) => {
  const { host, gangway } = await withHost(t);
  await gangway.ok('new', 'box', host.flags);
  const client = gangway.start('exec', 'box', '-c', `seq 500000; ${gate()}; seq 500000 | tee kept`);
  await client.waitForOutput('\n1000\n');
  process.kill(await sshOf(client), 'SIGKILL');
  await shell(gangway, 'box', ': >go');
  assert.ok((await client.done).stdout === seq(500000).repeat(2));

  await host.halt();
  assert.deepEqual(await states(gangway), { box: 'unknown' });
  await refused(gangway('exec', 'box', 'true'), /ssh to lab failed: .*Connection refused/);
  await refused(gangway('destroy', 'box'), /Connection refused.*destroy --forget/);
  await host.boot();
  assert.deepEqual(await states(gangway), { box: 'bridge-down' });
  const { stdout, stderr } = await gangway.ok('exec', 'box', '-c', 'tail -1 kept');
  assert.equal(stdout, '500000\n');
  assert.match(stderr, /was down, and was launched again/);
});

test('host keys are checked, and what ssh says is shown', async (t) => {
  const { host, gangway } = await withHost(t);
  const attempt = (...more) => gangway('new', 'box', host.flags, more);
  await refused(attempt('--ssh-option', 'User=nobody-here'), /Permission denied \(publickey\).*agent/);
  await refused(attempt('--ssh-option', 'NoSuchSetting=1'), /Bad configuration option/);
  fs.writeFileSync(host.known, `[127.0.0.1]:${host.port} ${read(host.disk, 'home/sshd/user.pub')}`);
  await refused(attempt(), /has changed.*Host key verification failed\.\n$/);
  fs.writeFileSync(host.known, '');
  await refused(attempt(), /Host key verification failed.*at a terminal/);
  assert.deepEqual([await states(gangway), read(host.known), namesIn(host.home)], [{}, '', []]);
});

test('at a terminal the first login may ask, and a reconnect never does', async (t) => {
  const host = await startHost(t);
  // The shared connection's socket needs a short path.
  const home = fs.mkdtempSync('/tmp/gw');
  t.after(() => fs.rmSync(home, { recursive: true }));
  const gangway = command(t, environment(t, { ...host.env, GANGWAY_HOME: home }));
  sh(host.disk, 'ssh-keygen -q -p -N sesame -f key');
  fs.writeFileSync(host.known, '');
  const answer = async (terminal, question, line) => {
    await terminal.waitForOutput(question);
    terminal.stdin.write(`${line}\n`);
  };
  const making = atTerminal(t, gangway, 'new', 'box', host.flags);
  await answer(making, '(yes/no', 'yes');
  await answer(making, 'Enter passphrase', 'sesame');
  assert.equal((await making.done).code, 0, making.stdout);
  assert.equal(await shell(gangway, 'box', 'echo shared'), 'shared\n');

  const working = atTerminal(t, gangway, 'exec', 'box', '--give-up', '2s', '-c', 'echo ready; sleep 600');
  await working.waitForOutput('ready');
  sh(host.disk, `bin/ssh -S ${home}/ssh-* -O exit lab`);
  const { code, stdout } = await working.done;
  assert.match(stdout, /link lost.*Permission denied/);
  assert.doesNotMatch(stdout, /Enter passphrase/);
  assert.equal(code, 125);

  const later = atTerminal(t, gangway, 'exec', 'box', 'echo', 'back');
  await answer(later, 'Enter passphrase', 'sesame');
  assert.match((await later.done).stdout, /back/);
  await gangway.ok('destroy', 'box');
  await waitFor(() => host.processes().length === 0);
});

test('a busy sshd that turns callers away is tried again', async (t) => {
  const { host, gangway } = await withHost(t, { settings: 'MaxStartups 1' });
  await Promise.all(['a', 'b', 'c', 'd'].map((name) => gangway.ok('new', name, host.flags)));
  assert.match(host.log(), /past MaxStartups/);
});

test('an interrupted creation leaves nothing on the host', async (t) => {
  const { host, gangway } = await withHost(t);
  const root = join(host.home, '.gangway-boxes');
  const folders = () => (fs.existsSync(root) ? fs.readdirSync(root).filter((name) => name.startsWith('box.')) : []);
  const making = gangway.start('new', 'box', host.flags, '--setup', 'sleep 600');
  await waitFor(() => folders().length);
  making.kill('SIGINT');
  assert.equal((await making.done).code, 130);
  assert.deepEqual([folders(), await states(gangway)], [[], {}]);
  await waitFor(() => host.processes().length === 0);
});

plainTest('a named task with its key on this machine is taken up after a kill', needsNamespaces, async (t) => {
  const [host, model] = await Promise.all([startHost(t), startModel(t)]);
  const gangway = command(t, environment(t, { ...host.env, ANTHROPIC_BASE_URL: model.url }));
  plant(gangway.cwd, { 'app/code.txt': 'old\n' });
  const prompt = `run: env >>~/seen; ${gate('~/go')}; echo new >>code.txt`;
  const args = ['run', host.flags, '--agent-bin', host.cli.claude, envFlags(CLAUDE_QUIET), '--approve', 'all',
    '--key-on-host', '--name', 'job', '--push', 'app', '--patch', 'fix.patch', prompt];
  const first = gangway.start(args);
  await waitFor(() => fs.existsSync(join(host.home, 'seen')));
  first.kill('SIGKILL');
  await first.done;
  const second = gangway.start(args);
  await second.waitForOutput('taking up', 'stderr');
  plant(host.home, { go: '' });
  const { code, stderr } = await second.done;
  assert.equal(code, 0, stderr);
  assert.match(read(gangway.cwd, 'fix.patch'), /\n old\n\+new\n$/);
  assert.ok(!read(host.home, 'seen').includes(FAKE_KEY));
});

anyTest('mistakes in the options are refused before anything runs', async (t) => {
  const gangway = command(t);
  const attempt = (provider, ...more) => gangway('new', 'box', '--provider', provider, more);
  await refused(attempt('ssh'), /needs --target/);
  await refused(attempt('ssh', '--target=-V'), /--target is \[USER@\]HOST/);
  await refused(attempt('ssh', '--target', '127.0.0.1', '--ssh-option=-p 1'), /--ssh-option takes Key=value/);
  await refused(attempt('exec'), /needs --via/);
  await refused(attempt('exec', '--via', 'true; '), /needs --via/);
  await refused(attempt('exec', '--via', 'false', '--deny', 'all'), /cannot enforce a network policy/);
  await refused(attempt('exec', '--via', 'false', '--target', 'lab'), /--target is for the provider ssh/);
  await refused(gangway('new', 'box', '--via', 'false'), /--via is for the provider exec/);
});

// ---- exec ----

busyboxTest('a tree with no /proc, /dev, home or libc will do', async (t) => {
  const { container, gangway } = await withContainer(t, { bare: true });
  await gangway.ok('new', 'box', container.flags, '--setup', 'echo made >"$HOME/file"');
  assert.match(await shell(gangway, 'box', 'cat ~/file; pwd'), /^made\n\/tmp\/gangway-boxes-0\/box\.\w+\/work\n$/);
  await gangway.ok('destroy', 'box');
  assert.match(namesIn(join(container.disk, 'tmp')).join(), /^gangway-boxes-0\/?,gangway-boxes-0\/gangway-bridge-\w+$/);
});

busyboxTest("no process in a container keeps this machine's keys, though the command hands them on", async (t) => {
  const { container, gangway } = await withContainer(t);
  await gangway.ok('new', 'box', container.flags, '--env', 'GIVEN=yes');
  const variables = await shell(gangway, 'box', 'cat /proc/[0-9]*/environ; true');
  assert.match(variables, /GIVEN=yes/);
  assert.ok(!variables.includes(FAKE_KEY));
});

busyboxTest('a folder that others could tamper with is passed over', async (t) => {
  const { container, gangway } = await withContainer(t, {}, { HOME: '/home/me' });
  const folder = async () => {
    await gangway.ok('new', 'box', container.flags);
    const { folder } = await info(gangway, 'box');
    await gangway.ok('destroy', 'box');
    return folder;
  };
  sh(container.disk, 'mkdir -p home/me var/tmp; chmod 755 home/me var; chmod 777 home; chmod 1777 var/tmp');
  assert.match(await folder(), /^\/var\/tmp\//);
  sh(container.disk, 'chmod 755 home; ln -s /bin home/me/.gangway-boxes; chmod 770 var/tmp/gangway-boxes-0');
  assert.match(await folder(), /^\/tmp\//);
  sh(container.disk, 'chmod 0777 tmp; chmod -t tmp');
  await refused(gangway('new', 'box', container.flags), /\.gangway-boxes is not ours; others can write to \/var\/tmp\/gangway-boxes-0; others can write to \/tmp; HOME/);
  sh(container.disk, 'rm home/me/.gangway-boxes');
  assert.match(await folder(), /^\/home\/me\/\.gangway-boxes\//);
});

busyboxTest('a container that is restarted keeps its sandbox, and one that is made anew has lost it', async (t) => {
  const { container, gangway } = await withContainer(t);
  await gangway.ok('new', 'box', container.flags, '--setup', 'echo kept >file');
  await container.halt();
  await refused(gangway('exec', 'box', 'true'), /enter sh` failed: nsenter: /);
  await container.boot();
  assert.equal(await shell(gangway, 'box', 'cat file'), 'kept\n');

  await container.halt();
  sh(container.disk, 'rm -r tmp/*');
  await container.boot();
  await refused(gangway('exec', 'box', 'true'), /sandbox box has gone/);
  assert.deepEqual(await states(gangway), { box: 'killed' });
  await gangway.ok('destroy', 'box');
});

anyTest('a command that is no clean way in is explained', async (t) => {
  const gangway = command(t);
  const attempt = (via, ...more) => gangway('new', 'box', '--provider', 'exec', '--via', via, more);
  const script = (text) => {
    fs.writeFileSync(join(gangway.cwd, 'via'), `#!/bin/sh\n${text}\n`, { mode: 0o755 });
    return './via';
  };
  await refused(attempt(script('exec "$@" </dev/null')), /must run its arguments and pass stdin on.*-i/);
  await refused(attempt(script('exec script -qec "$*" /dev/null')), /on a terminal.*drop its -t/);
  await refused(attempt(script('echo pulling >&2; exec sleep 600'), '--give-up', '1s'), /no answer from \.\/via in 1 s, after: pulling/);
  const mac = plant(scratch(t), { uname: '#!/bin/sh\necho Darwin\n' });
  fs.chmodSync(join(mac, 'uname'), 0o755);
  await refused(attempt(`PATH=${mac}:$PATH`), /only on Linux.*runs Darwin/);
  assert.deepEqual(await states(gangway), {});

  await attempt(script('exec "$@"'));
  assert.equal((await gangway.ok('exec', 'box', 'echo', 'hi', { cwd: '/' })).stdout, 'hi\n');
});

busyboxTest('a box without git, or without the libc of a CLI, is refused before the model is asked', async (t) => {
  const model = await startModel(t);
  const { container, gangway } = await withContainer(t, { tools: 'df dirname mktemp' }, { ANTHROPIC_BASE_URL: model.url });
  plant(gangway.cwd, { 'code.txt': 'old\n' });
  sh(container.disk, 'cp /usr/bin/true bin/cli');
  const run = (...more) => gangway('run', container.flags, '--agent-bin', '/bin/cli', more, 'hello');
  await refused(run('--push', '.', '--patch', 'out.patch'), /a patch needs the sandbox's git.*install git there/);
  assert.match((await gangway.ok('doctor', container.flags)).stderr, /has no git/);
  if (!container.hasLibc) {
    await refused(run(), /\/bin\/cli is in the sandbox, but the libc/);
    await refused(gangway('run', container.flags, 'hello'), /needs a C library/);
  }
  assert.deepEqual([model.requests(), await states(gangway)], [[], {}]);
});
