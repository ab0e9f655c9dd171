// The feel of the command: help, hints, completion, and plain output.
import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { startAgentBox } from '../../fixtures/agents.mjs';
import { command, environment, paths, plainTest, run, startBridge } from '../../fixtures/harness.mjs';
import { assertRefused } from '../../fixtures/jobs.mjs';
import { gangwayCallsIn } from '../../fixtures/shell-words.mjs';

const lines = (text) => text.split('\n').slice(0, -1);

plainTest('every command has help that fits a terminal, with examples that parse', async (t) => {
  const gangway = command(t);
  const overview = (await gangway.ok('--help')).stdout;
  const names = lines((await gangway.ok('completion', 'candidates')).stdout);
  assert.ok(names.length > 30);
  const faults = [];
  for (const name of names) {
    assert.match(overview, new RegExp(`^  ${name} +[A-Z]`, 'm'));
    const help = (await gangway.ok(name, '--help')).stdout;
    faults.push(...lines(help).filter((line) => line.length > 100).map((line) => `${name}: too wide: ${line}`));
    if (/^Usage: .*BOX/.test(help) && !/^ +--env-file/m.test(help)) faults.push(`${name}: takes no --env-file`);
    const calls = gangwayCallsIn(help.split('\nExamples:\n')[1] ?? '');
    if (!calls.some(([first]) => first === name)) faults.push(`${name}: no example`);
    for (const [first, ...rest] of calls) {
      const { code, stderr } = await gangway(first, '--help', rest);
      if (code !== 0) faults.push(`${name}: ${stderr}`);
    }
  }
  assert.deepEqual(faults, []);
});

test('a long list of options is in groups, and those that repeat are marked', async (t) => {
  const gangway = command(t);
  const help = (await gangway.ok('run', '--help')).stdout;
  const groups = help.split('\n\n').filter((block) => /^\w+ options:\n/.test(block));
  assert.equal(new Set(groups.map((group) => group.split('\n')[0])).size, groups.length);
  assert.match(groups.find((group) => group.startsWith('Result')), /--patch FILE/);
  assert.match(groups.at(-1), /^Other options:[^]*--json/);
  assert.match(help, /--setup CMD .*\(repeatable\)\n/);
  assert.doesNotMatch(help, /--check CMD .*repeatable/);
  const offered = async (...words) => lines((await gangway.ok('completion', 'candidates', '--', 'run', words)).stdout);
  assert.deepEqual(await offered('--setup', 'a', '--setu'), ['--setup']);
  assert.deepEqual([await offered('--chec'), await offered('--check=a', '--chec')], [['--check'], []]);
});

test('help and the version go to stdout, and misuse to stderr', async (t) => {
  const gangway = command(t);
  const [, version] = fs.readFileSync(join(paths.root, 'host/include/gangway/core.h'), 'utf8').match(/GW_VERSION +"(.*)"/);
  for (const word of ['--version', '-V', 'version']) assert.equal((await gangway.ok(word)).stdout, `gangway ${version}\n`);
  assert.equal((await gangway.ok('help', 'exec')).stdout, (await gangway.ok('exec', '-h')).stdout);
  const bare = await gangway();
  assert.deepEqual([bare.code, bare.stdout, bare.stderr], [125, '', (await gangway.ok('help')).stdout]);
});

test('output that nobody reads ends as by SIGPIPE, and a full or closed stdout is named once', async (t) => {
  const { gangway, named } = await startBridge(t);
  await named();
  await gangway.ok('exec', 'box', '--id', 'j', '--record', '-c', 'seq 9000 | tee file');
  await gangway.ok('save', 'box', 'j.gwr');
  const withStdout = (line) => run('bash', ['-c', line, paths.gangway], { env: gangway.env, cwd: gangway.cwd });
  const faults = [];
  for (const line of [
    '--help', '--version', 'completion bash', 'ls', 'ls --json', 'info box', 'jobs box', 'jobs box --json',
    'exec box -- echo x', 'exec box --detach -- true', 'logs box j', 'logs box j --json', 'wait box j --json',
    'why box j', 'bridge-log box', 'token ls box', 'fs box ls', 'replay j.gwr', 'replay j.gwr --json',
    'inspect box', 'inspect box --html -',
  ]) {
    const unread = await withStdout(`exec 3> >(:); wait $!; "$0" ${line} >&3`);
    if (unread.code !== 141 || /stdout|pipe/.test(unread.stderr)) faults.push(`${line} | : ${unread.code} ${unread.stderr}`);
    for (const [target, cause] of [['>/dev/full', /stdout: No space left/g], ['>&-', /stdout: it is closed/g]]) {
      const { code, stderr } = await withStdout(`"$0" ${line} ${target}`);
      if (code !== 125 || stderr.match(cause)?.length !== 1) faults.push(`${line} ${target} ${code} ${stderr}`);
    }
  }
  assert.deepEqual(faults, []);
  assert.equal((await withStdout('"$0" exec box -- true >&-')).code, 0, 'with nothing to print, nothing is lost');
});

test('of an option that is given twice the last counts, and the warning shows no secret', async (t) => {
  const { gangway, url } = await startBridge(t);
  const { stdout, stderr } = await gangway.ok('exec', url, '--cwd', '/usr', '--cwd=/', '-c', 'echo hunter2', '-c', 'pwd',
    '--id', 'same', '--id', 'same', '--env', 'A=1', '--env', 'B=2', '--ping', '1s', '--ping', '2s');
  assert.equal(stdout, '/\n');
  assert.deepEqual(lines(stderr).map((line) => line.replace(/^gangway: warning: --(\S+) takes one value.*; /, '$1: ')), [
    'cwd: "/usr" is ignored', 'command: an earlier one is ignored', 'ping: "1s" is ignored',
  ]);
  const pushed = await gangway('run', '--push', 'https://me:hunter2@git.test/a', '--push', 'b', '--help');
  assert.match(pushed.stderr, /--push takes one value/);
  assert.doesNotMatch(pushed.stderr, /hunter2/);
});

test('a time of 0 is not taken for the default', async (t) => {
  for (const option of ['--give-up', '--ping']) assertRefused(await command(t)('ls', option, '0'), /longer than 0/);
});

test('a typo, or another tool\'s word, gets a suggestion', async (t) => {
  const gangway = command(t);
  for (const [args, hint] of [
    [['destory', 'box'], /did you mean "destroy"/],
    [['snap'], /did you mean "snapshot"/],
    [['ps'], /did you mean "ls"/],
    [['help', 'agnet'], /did you mean "agent"/],
    [['new', 'box', '--tempalte', 'x'], /did you mean --template/],
    [['--json', 'ls'], /a command must come before --json/],
    [['xyzzy'], /`gangway --help` lists them/],
  ]) {
    const { code, stdout, stderr } = await gangway(args);
    assert.deepEqual([code, stdout], [125, '']);
    assert.match(stderr, hint);
  }
});

test('completion knows commands, options, their values and sandboxes', async (t) => {
  const gangway = command(t);
  await gangway.ok('new', 'here', '--provider', 'local');
  for (const [typed, wanted] of [
    ['dest', ['destroy']],
    ['help dest', ['destroy']],
    ['new x --life', ['--lifetime']],
    ['new --provider ', ['e2b', 'bwrap', 'ssh', 'exec', 'local']],
    ['new --provider = l', ['local']],
    ['template ', ['build', 'print', 'ls', 'rm']],
    ['exec --cwd /tmp -i ', ['here']],
    ['exec here ', []],
    ['exec here -- ls --', []],
    ['destroy a b h', ['here']],
    ['fs here m', ['mkdir', 'mv']],
    ['approve here id ', ['allow', 'deny']],
    ['nonsense ', []],
  ]) {
    assert.deepEqual(lines((await gangway.ok('completion', 'candidates', '--', typed.split(' '))).stdout), wanted, typed);
  }
  await gangway.ok('destroy', 'here');
});

plainTest('colour is for a terminal alone, and NO_COLOR turns it off', async (t) => {
  const box = await startAgentBox(t, 'claude');
  const words = [paths.gangway, 'agent', box.url, ...box.flags, '--approve', 'all', 'fizzbuzz'];
  const inTerminal = async (env) => (await run('script', ['-qec', `${words.join(' ')} </dev/null`, '/dev/null'], {
    env: { ...environment(t), ...box.gangway.env, TERM: 'xterm', ...env },
  })).stdout;
  const piped = await run(words[0], words.slice(1), { env: { ...box.gangway.env, TERM: 'xterm' } });
  assert.match(piped.stdout, /FizzBuzz/);
  for (const code of ['\x1b', '\r']) assert.ok(!(piped.stdout + piped.stderr).includes(code));

  assert.ok((await inTerminal({})).includes('\x1b['));
  for (const env of [{ NO_COLOR: '1' }, { TERM: 'dumb' }]) {
    const shown = await inTerminal(env);
    assert.match(shown, /FizzBuzz/);
    assert.ok(!shown.includes('\x1b'), JSON.stringify(env));
  }
});
