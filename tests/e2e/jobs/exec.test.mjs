// `gangway exec` on a sound link: what a job is given, and what comes back.
import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { alive, fileScope, paths, run, scratch, sha256, start, waitFor } from '../../fixtures/harness.mjs';
import { ALL_BYTES, MIB, assertRefused, gate, seq, startBox } from '../../fixtures/jobs.mjs';

const box = await startBox(fileScope(), { env: { INHERITED: 'yes' } });
const { exec, gangway, url } = box;
const output = async (...args) => (await gangway.ok('exec', url, ...args)).stdout;

/** Runs a shell script on the host, in which `gw` is `gangway exec BOX`. */
const onHost = (script, { env } = gangway, target = url) =>
  run('bash', ['-c', `gw() { "$0" exec ${target} "$@"; }; ${script}`, paths.gangway], { env, encoding: 'latin1' });

describe('what a job is given', () => {
  test('arguments reach the program untouched by any shell', async () => {
    const args = ['', 'a b', '$HOME', '*', "'\"", '-i', '--help', '\n', 'é€😀'];
    assert.equal(await output('--', 'printf', '[%s]', args), args.map((arg) => `[${arg}]`).join(''));
  });

  test('arguments, variables and folders need not be UTF-8', async () => {
    const { stdout } = await onHost(String.raw`odd=$'\xff\xfe'; gw -- mkdir $odd
      gw --cwd $odd --env V=$odd -- sh -c 'printf "%s %s %s" "$0" "$V" "$(basename "$PWD")"' $odd`);
    assert.equal(stdout, '\xff\xfe \xff\xfe \xff\xfe');
  });

  test('options may stand on either side of the box', async () => {
    const { stdout } = await gangway.ok('exec', '--env', 'A=1', url, '-c', 'echo $A$B', '--env=B=2');
    assert.equal(stdout, '12\n');
  });

  test("a relative --cwd starts from the sandbox's working directory", async () => {
    fs.mkdirSync(join(box.dir, 'sub'));
    assert.equal(await output('--', 'pwd'), `${box.dir}\n`);
    assert.equal(await output('--cwd', 'sub', '--', 'printenv', 'PWD'), `${box.dir}/sub\n`);
    assert.equal(await output('--cwd', '/usr', '--', 'pwd'), '/usr\n');
    const missing = await exec('--cwd', 'nowhere', '--', 'pwd');
    assert.match(missing.stderr, /nowhere.*No such file/);
    assert.equal(missing.code, 126);
  });

  test("the environment is the bridge's, plus only what was asked for", async () => {
    const text = await output('--env', 'A=b=c', '--env', 'PASSED', '--', 'env', { env: { PASSED: 'on', PRIVATE: 'x' } });
    for (const line of ['INHERITED=yes', 'A=b=c', 'PASSED=on']) assert.ok(text.split('\n').includes(line), line);
    assert.doesNotMatch(text, new RegExp(`PRIVATE|GANGWAY_TOKEN|${box.token}`));
  });

  test("the program is looked up in the job's own PATH", async () => {
    fs.mkdirSync(join(box.dir, 'bin'));
    fs.writeFileSync(join(box.dir, 'bin/mine'), '#!/bin/sh\necho mine', { mode: 0o755 });
    assert.equal(await output('--env', `PATH=${box.dir}/bin`, '--', 'mine'), 'mine\n');
  });

  test('the values of variables are never stored', async () => {
    await output('--record', '--env', 'SECRET=hunter2-value', '--', 'true');
    assert.equal((await run('grep', ['-r', 'hunter2-value', box.state])).code, 1);
    assert.doesNotMatch(JSON.stringify(await box.jobs()), /hunter2-value/);
  });

  test('no descriptor, ignored or blocked signal, or secret of the bridge is inherited', async (t) => {
    const dir = scratch(t);
    const flags = `--port 0 --bind 127.0.0.1 --state ${dir}/state --token-sha256 ${(await run('sha256sum', [], { input: box.token })).stdout.slice(0, 64)}`;
    const careless = start(t, 'bash', ['-c', `trap '' INT QUIT USR1 HUP; exec 7</dev/null 900</dev/null; exec "$0" ${flags}`, paths.bridge], {
      cwd: dir,
      env: { GANGWAY_TOKEN: 'leaked', E2B_API_KEY: 'leaked' },
    });
    const { port } = JSON.parse((await careless.waitForOutput(/^.*\n/))[0]);
    for (const mode of [[], ['-t']]) {
      const there = async (...argv) => (await gangway.ok('exec', `ws://127.0.0.1:${port}`, mode, '--', argv)).stdout;
      assert.deepEqual((await there('sh', '-c', 'ls /proc/$$/fd; :')).match(/\d+/g), ['0', '1', '2']);
      assert.match(await there('cat', '/proc/self/status'), /^SigBlk:\s+0+\s+SigIgn:\s+0+\s/m);
      assert.doesNotMatch(await there('env'), /leaked/);
    }
  });

  test("stdio is real pipes, and the kernel's OOM killer prefers a job to the bridge", async () => {
    assert.equal(await output('-i', '-c', 'test -p /dev/stdin -a -p /dev/stderr && echo ok >/dev/stdout'), 'ok\n');
    const ofBridge = Number(fs.readFileSync(`/proc/${box.pid}/oom_score_adj`, 'utf8'));
    const ofJob = Number(await output('--', 'cat', '/proc/self/oom_score_adj'));
    assert.ok(ofJob > ofBridge || ofJob === 1000, `${ofJob} against ${ofBridge}`);
  });

  test("--user gives that user's ids, groups, home and files, and needs a root bridge", async () => {
    const asDaemon = (...args) => exec('--user', 'daemon', '--cwd', 'open', ...args);
    fs.chmodSync(box.dir, 0o755);
    fs.mkdirSync(join(box.dir, 'open'));
    fs.chmodSync(join(box.dir, 'open'), 0o777);
    const result = await asDaemon('-c', 'id; echo $HOME $USER; touch f; echo ok >/dev/stdout');
    if (process.getuid() !== 0) {
      assert.match(result.stderr, /root/);
      assert.notEqual(result.code, 0);
      return;
    }
    const [, , uid, gid, , home] = (await run('getent', ['passwd', 'daemon'])).stdout.split(':');
    assert.equal(result.stdout, `${(await run('id', ['daemon'])).stdout}${home} daemon\nok\n`);
    const file = fs.statSync(join(box.dir, 'open/f'));
    assert.deepEqual([file.uid, file.gid], [Number(uid), Number(gid)]);
    assert.equal((await asDaemon('-t', '-c', 'stat -c %u $(tty)')).stdout.trim(), uid);
    assert.match((await exec('--user', 'no-such-user', '--', 'id')).stderr, /no-such-user/);
  });
});

describe('stdin', { concurrency: true }, () => {
  test('is empty unless it is asked for', async () => {
    const { code, stdout } = await gangway.start('exec', url, '--', 'wc', '-c').done;
    assert.deepEqual([code, stdout], [0, '0\n']);
  });

  test('ends only after all its data', async () => {
    assert.equal(await output('-i', '-c', 'sleep 1; wc -c', { input: Buffer.alloc(8 * MIB) }), '8388608\n');
  });

  test("stays open after a result, until the host's own end-of-file", async () => {
    const agent = gangway.start('exec', url, '-i', '-c', 'echo result; sleep 1; echo may I; read answer; echo got $answer; cat; echo closed');
    await agent.waitForOutput('may I\n');
    agent.stdin.write('allow\n');
    await agent.waitForOutput('got allow\n');
    agent.stdin.end('more\n');
    assert.equal((await agent.done).stdout, 'result\nmay I\ngot allow\nmore\nclosed\n');
  });

  test('is not sent twice when the command is repeated with its id', async (t) => {
    const input = Buffer.from(seq(100_000));
    const args = ['-i', '--id', 'repeated', '--', 'sha256sum'];
    const first = start(t, paths.gangway, ['exec', url, ...args], { env: gangway.env });
    first.stdin.write(input.subarray(0, 300_001));
    await waitFor(async () => (await box.job('repeated'))?.stdin_bytes === 300_001);
    first.kill('SIGKILL');
    await first.done;

    const short = await exec(args, { input: input.subarray(0, 300_000) });
    assert.match(short.stderr, /not the same input/);
    assert.deepEqual([short.code, (await box.job('repeated')).stdin_open], [125, true]);

    const whole = await gangway.ok('exec', url, args, { input });
    assert.match(whole.stderr, /first 300001 bytes/);
    assert.equal(whole.stdout, `${sha256(input)}  -\n`);
    assert.equal((await gangway.ok('exec', url, args, { input })).stderr, '');
  });

  test('need not be read, and may be closed early, even if it is endless', async () => {
    assert.equal((await onHost(`yes | gw -i -c 'head -1; exit 3'`)).code, 3);
    assert.equal((await onHost(`yes | gw -i -c 'exec <&-; sleep 0.3; echo on'`)).stdout, 'on\n');
    assert.equal((await gangway.start('exec', url, '-i', '--', 'true').done).code, 0);
  });

  test('may be a file, /dev/null or closed', async (t) => {
    const file = join(scratch(t), 'input');
    fs.writeFileSync(file, Buffer.alloc(MIB));
    const { stdout } = await onHost(`gw -i -- wc -c <${file}; gw -i -- wc -c </dev/null; gw -i -- wc -c <&-`);
    assert.equal(stdout, '1048576\n0\n0\n');
  });
});

describe('output', { concurrency: true }, () => {
  test('stdout and stderr stay apart', async () => {
    const { code, stdout, stderr } = await exec('-c', 'printf out; printf err >&2; exit 7');
    assert.deepEqual([code, stdout, stderr], [7, 'out', 'err']);
  });

  test('a character that is split between two writes stays whole', async () => {
    const bytes = await output('-c', String.raw`printf "\342\202"; sleep 0.2; printf "\254"`, { encoding: 'buffer' });
    assert.equal(bytes.toString('hex'), 'e282ac');
  });

  test('all 256 byte values pass through pipes', async () => {
    const { stdout, stderr } = await exec('-i', '--', 'tee', '/dev/stderr', { input: ALL_BYTES, encoding: 'buffer' });
    assert.deepEqual([stdout, stderr], [ALL_BYTES, ALL_BYTES]);
  });

  test('all 256 byte values pass through a raw pty', async () => {
    const cat = gangway.start('exec', url, '-it', '-c', 'stty raw -echo; printf ready; head -c 256', { encoding: 'buffer' });
    await cat.waitForOutput('ready');
    cat.stdin.write(ALL_BYTES);
    assert.deepEqual((await cat.done).stdout.subarray('ready'.length), ALL_BYTES);
  });

  test('a pty loses no tail, and passes on end-of-file', async () => {
    assert.match(await output('-t', '--', 'seq', 100000), /\r\n99999\r\n100000\r\n$/);
    assert.match(await output('-it', '--', 'wc', '-c', { input: 'no newline' }), /10\r\n$/);
  });

  test('the job goes on after closing its output', async () => {
    assert.equal((await exec('-c', 'exec >&- 2>&-; sleep 0.3; exit 4')).code, 4);
  });

  test('`| head -1` ends promptly and leaves nothing running', async (t) => {
    const own = await startBox(t);
    const script = `gw -c 'echo $$ >>pids; setsid sleep 600 & echo $! >>pids; exec yes' | head -1; echo $PIPESTATUS`;
    const { stdout, stderr } = await onHost(script, own.gangway, own.url);
    assert.deepEqual([stdout, stderr], ['y\n141\n', '']);
    assert.deepEqual((await own.pids(2)).filter(alive), []);
  });

  test('output that cannot be written is a failure', async () => {
    assertRefused(await onHost('gw -- echo lost >/dev/full'), /No space left/);
  });
});

describe('endings', { concurrency: true }, () => {
  test('a signal and an exit code are different results', async () => {
    assert.equal((await exec('--id', 'killed', '-c', 'kill -9 $$')).code, 137);
    assert.equal((await exec('--id', 'exited', '-c', 'exit 137')).code, 137);
    const [killed, exited] = [(await box.job('killed')).result, (await box.job('exited')).result];
    assert.deepEqual([killed.reason, killed.signal, killed.code], ['signaled', 'KILL', undefined]);
    assert.deepEqual([exited.reason, exited.signal, exited.code], ['exited', undefined, 137]);
    assert.ok(!killed.out_of_memory);
  });

  test('a program that is missing gives 127, and one that cannot run 126', async () => {
    fs.writeFileSync(join(box.dir, 'plain'), 'true');
    for (const [program, code, cause] of [
      ['no-such-program', 127, /no-such-program.*(install|PATH)/i],
      ['./plain', 126, /plain.*Permission denied/],
      ['/usr', 126, /\/usr/],
    ]) {
      const result = await exec('--', program);
      assert.match(result.stderr, cause);
      assert.deepEqual([result.code, result.stdout, result.stderr.split('\n').length], [code, '', 2]);
    }
  });

  test('a timeout gives 124, through TERM and then KILL', async () => {
    const began = performance.now();
    const stubborn = await exec('--id', 'stubborn', '--timeout', '1s', '--grace', '1s', '-c', 'trap "" TERM; sleep 60');
    const elapsed = performance.now() - began;
    assert.ok(elapsed > 1900 && elapsed < 30_000, `took ${elapsed} ms`);
    assert.equal(stubborn.code, 124);
    const { result } = await box.job('stubborn');
    assert.deepEqual([result.reason, result.signal], ['timed_out', 'KILL']);
  });

  test('a job that obeys TERM has its last words kept, and is still a timeout', async () => {
    const { code, stdout } = await exec('--timeout', '2s', '--grace', '10m', '-c', 'trap "echo bye; exit 0" TERM; sleep 600 & wait');
    assert.deepEqual([code, stdout], [124, 'bye\n']);
  });

  test('Ctrl-C reaches the job, and a second one gives up', async (t) => {
    const own = await startBox(t);
    const script = `trap 'echo caught' INT; echo $$ >pids; echo ready; ${gate()}`;
    const client = own.gangway.start('exec', own.url, '--grace', '100ms', '-c', script);
    await client.waitForOutput('ready\n');
    client.kill('SIGINT');
    await client.waitForOutput('caught\n');
    client.kill('SIGINT');
    assert.equal((await client.done).code, 130);
    const [pid] = await own.pids();
    await waitFor(() => !alive(pid));
  });

  for (const [signal, code] of [['SIGINT', 130], ['SIGTERM', 143], ['SIGHUP', 143]]) {
    test(`${signal} to the command ends a job that does not catch it`, async () => {
      const client = gangway.start('exec', url, '-c', 'echo $$; exec sleep 600');
      const [pid] = await client.waitForOutput(/\d+(?=\n)/);
      client.kill(signal);
      assert.equal((await client.done).code, code);
      await waitFor(() => !alive(Number(pid)));
    });
  }
});

describe('misuse', () => {
  for (const [args, pattern] of [
    [[], /-c|PROGRAM|program/],
    [['-c', 'true', '--', 'true'], /-c/],
    [['--timeout', 'soon', '--', 'true'], /soon/],
    [['--no-such-option', '--', 'true'], /no-such-option/],
    [['--id', '../escape', '--', 'true'], /id/],
    [['--id', 'x'.repeat(65), '--', 'true'], /id/],
    [['--restart', '--', 'true'], /detach/],
    [['--detach', '--restart', '-i', '--', 'true'], /-i/],
  ]) {
    test(`exec ${args.join(' ').slice(0, 40)} is refused in one line`, async () => {
      assertRefused(await exec(args), pattern);
    });
  }

  test('a job that does not exist is named', async () => {
    for (const verb of ['attach', 'logs', 'wait', 'kill']) assertRefused(await gangway(verb, url, 'ghost'), /ghost/);
  });
});
