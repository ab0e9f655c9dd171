// The releases that `make releases` has built, and what the tests of them share.
import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { describe } from 'node:test';
import { agentEnvironments } from '../fixtures/agents.mjs';
import { envFlags, environment, paths, run, scratch, sha256, startModel } from '../fixtures/harness.mjs';

/** A version has its source in `root`, and what `make` made of that in `build`. */
export const today = { name: 'today', root: paths.root, build: paths.build };

const listed = fs.readFileSync(join(paths.root, 'tests/compat/releases.txt'), 'utf8');
export const releases = listed.match(/^\w+/gm).map((name) => {
  const root = join(paths.build, 'releases', name);
  return { name, root, build: join(root, 'build') };
});

export function forEachRelease(define) {
  for (const release of releases) describe(`release ${release.name}`, () => define(release));
}

/** Runs a program, and gives its stdout. Any exit code but 0 fails the test. */
export async function output(file, args, options) {
  const { code, stdout, stderr } = await run(file, args, options);
  assert.equal(code, 0, `${file} ${args.join(' ')}\n${stdout}${stderr}`);
  return stdout;
}

/** A version's command. It gives a Result; `ok` gives the stdout of a success, and `json` its lines. */
export function commandOf(version, options) {
  const file = join(version.build, 'gangway');
  const ok = (...args) => output(file, args.flat(Infinity), options);
  const json = async (...args) => (await ok(args[0], '--json', args.slice(1))).split('\n').slice(0, -1).map((line) => JSON.parse(line));
  return Object.assign((...args) => run(file, args.flat(Infinity), options), { ok, json });
}

/**
 * A user with a model, a repository `app` in `cwd`, and several versions of the command: `as(version)`.
 * `newBox(version)` has that version make the local sandbox "box", which then runs its bridge.
 */
export async function startUser(t) {
  const model = await startModel(t);
  const agents = agentEnvironments(t, model.url);
  const options = { env: environment(t, agents.hostEnv), cwd: scratch(t) };
  const sh = (script) => output('sh', ['-ec', script], options);
  await sh(`git init -q app; cd app; echo old >code.txt; echo doomed >gone.txt; git add .
    git -c user.name=Test -c user.email=test@example.test commit -qm Begin`);
  const as = (version) => commandOf(version, options);
  const newBox = (version) => as(version).ok('new', 'box', '--provider', 'local', envFlags(agents.env));
  return { ...options, model, agentEnv: agents.env, sh, as, newBox };
}

export const agentFlags = (agent, session = agent) => ['--agent', agent, '--agent-bin', paths[agent], '--session', session];

/** A job's parent is its keeper, which is the bridge's own program. */
export async function assertBridgeOf(version, gangway) {
  const [running] = (await gangway.ok('exec', 'box', '-c', 'sha256sum /proc/$PPID/exe')).split(' ');
  assert.equal(running, sha256(fs.readFileSync(join(version.build, 'gangway-bridge'))), `the bridge of ${version.name}`);
}

/** `now` has all that `then` has, with the same values; an object may have gained members. */
export function assertKeeps(now, then, path = '') {
  if (then === null || typeof then !== 'object') return assert.equal(now, then, `${path} was ${then}, and is ${now}`);
  assert.equal(typeof now, 'object', `${path} is gone`);
  if (Array.isArray(then)) assert.equal(now.length, then.length, `the length of ${path}`);
  for (const [key, value] of Object.entries(then)) assertKeeps(now[key], value, `${path}.${key}`);
}
