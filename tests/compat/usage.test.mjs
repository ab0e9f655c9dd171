// All that a release's --help promised is still there: subcommands, options, choices and exit codes.
// So are the fields of its JSON.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { envFlags, environment, paths, scratch } from '../fixtures/harness.mjs';
import { agentFlags, commandOf, forEachRelease, startUser, today } from './kit.mjs';

const found = (text, pattern) => [...text.matchAll(pattern)].map((match) => match.slice(1));

/** One line for each thing that the help of a subcommand promises. */
function promisesIn(help) {
  const [text, ...groups] = help.split('\nExamples:\n')[0].split(/\n(?:Options|\w+ options):\n/);
  const options = groups.join('');
  const choices = (words) => words?.match(/\b[a-z][a-z0-9]*\b(?<!gangway)/g) ?? [];
  const aboutExits = text.replaceAll('\n', ' ').match(/\bexits?\b.*?\.( |$)/gi)?.join() ?? '';
  return [
    ...choices(text.match(/^Usage: .*/)[0]).map((word) => `the word ${word}`),
    ...found(text, /^ {2}([a-z]+) /gm).map(([word]) => `the word ${word}`),
    ...found(aboutExits, /\b(\d+)\b/g).map(([code]) => `exit code ${code}`),
    ...found(options, /^ {2}(?:(-\w), | {4})(--[\w-]+)(?: (\S+))?/gm).flatMap(([letter, name, value]) => [
      value ? `${name} VALUE` : name,
      ...(letter ? [`${letter} for ${name}`] : []),
      ...choices(value).map((choice) => `${name} ${choice}`),
    ]),
  ];
}

async function promisesOf(t, version) {
  const gangway = commandOf(version, { env: environment(t), cwd: scratch(t) });
  const promises = [];
  for (const [name] of found(await gangway.ok('--help'), /^ {2}([a-z-]+) {2}/gm)) {
    promises.push(...promisesIn(await gangway.ok(name, '--help')).map((promise) => `${name}: ${promise}`));
  }
  return promises;
}

/** The path and the type of every value. Events are told apart by their `type`. */
function fieldsIn(value, path) {
  if (value === null) return [];
  if (typeof value !== 'object') return [`${path}: ${typeof value}`];
  if (Array.isArray(value)) return value.flatMap((item) => fieldsIn(item, `${path}[]`));
  const own = value.type ? `${path}(${value.type})` : path;
  return Object.entries(value).flatMap(([key, member]) => fieldsIn(member, `${own}.${key}`));
}

async function fieldsOf(t, version) {
  const user = await startUser(t);
  const gangway = user.as(version);
  const work = ['--approve', 'all', 'run: echo new >code.txt'];
  await user.newBox(version);
  const project = (await gangway.ok('push', 'box', 'app')).trim();
  const fields = [];
  for (const args of [
    ['ls'], ['info', 'box'], ['url', 'box'], ['token', 'new', 'box'], ['token', 'ls', 'box'], ['share', 'box'],
    ['exec', 'box', '--record', '--id', 'j', '--', 'echo', 'hello'], ['wait', 'box', 'j'], ['jobs', 'box'], ['why', 'box', 'j'],
    ['fs', 'box', 'stat', project], ['sync', 'app', 'box:copy'],
    ['agent', 'box', agentFlags('claude'), '--cwd', project, work], ['why', 'box', 'claude'], ['pull', 'box', 'app', '--dry-run'],
    ['run', '--provider', 'local', agentFlags('codex'), envFlags(user.agentEnv), '--push', 'app', '--patch', 'p', work],
  ]) {
    const lines = await gangway.json(...args);
    assert.notEqual(lines.length, 0, args[0]);
    fields.push(...fieldsIn(lines.filter(({ type }) => type !== 'raw'), args[0]));
    if (args[0] === 'run') fields.push(...fieldsIn({ ...lines.at(-1), type: null }, "run's last line"));
  }
  await gangway.ok('destroy', 'box');
  return [...new Set(fields)];
}

forEachRelease((release) => {
  test("today's JSON has all the fields that its JSON had", async (t) => {
    const [then, now] = [await fieldsOf(t, release), await fieldsOf(t, today)];
    assert.ok(then.includes('agent[](turn_end).text: string'));
    assert.deepEqual(then.filter((field) => !now.includes(field)), []);
  });

  test("today's help has all that its help had", async (t) => {
    const [then, now] = [await promisesOf(t, release), await promisesOf(t, today)];
    for (const known of ['exec: -c for --command', 'exec: exit code 124', 'run: exit code 2', 'new: --provider local', 'fs: the word cat', 'ls: --json']) {
      assert.ok(then.includes(known), `the help was not understood: ${known}`);
    }
    assert.deepEqual(then.filter((promise) => !now.includes(promise)), []);
  });

  for (const version of [release, today]) {
    test(`the exit codes that it lists are those of ${version.name}`, async (t) => {
      const user = await startUser(t);
      const gangway = user.as(version);
      await user.newBox(version);
      await gangway.ok('exec', 'box', '--record', '--id', 'j', '--', 'seq', '1000');
      await gangway.ok('save', 'box', 'j.gwr');
      await user.sh('head -c 2000 j.gwr >cut.gwr');
      const agent = ['agent', 'box', agentFlags('claude')];
      const task = ['run', '--provider', 'local', '--agent-bin', paths.claude, envFlags(user.agentEnv), '--push', 'app'];
      for (const [code, ...args] of [
        [124, 'exec', 'box', '--timeout', '100ms', '--', 'sleep', '600'],
        [125, 'exec', 'nowhere', '--', 'true'],
        [126, 'exec', 'box', '--', '/dev/null'],
        [127, 'exec', 'box', '--', 'no-such-program'],
        [137, 'exec', 'box', '-c', 'kill -9 $$'],
        [1, 'replay', 'cut.gwr'],
        [0, agent, 'hello'],
        [1, agent, 'http 400'],
        [4, agent, 'run: touch file'],
        [0, 'interrupt', 'box', 'claude'],
        [3, agent, '--approve', 'all', '--max-steps', '1', 'endless'],
        [0, task, '--check', 'true', 'hello'],
        [2, task, '--check', 'false', 'hello'],
      ]) {
        const result = await gangway(args);
        assert.equal(result.code, code, `${args.flat().join(' ')}\n${result.stderr}`);
      }
      await gangway.ok('destroy', 'box');
    });
  }
});
