// Settings files: which source wins, and that a project's file can do only what it is allowed to.
import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { parseLines } from '../../fixtures/agents.mjs';
import { noSandboxes } from '../../fixtures/e2b/index.mjs';
import { command, environment, paths, scratch, start } from '../../fixtures/harness.mjs';
import { refused } from '../../fixtures/sandboxes.mjs';
import { resultOf, startTasks } from '../../fixtures/tasks.mjs';
import { plant } from '../../fixtures/trees.mjs';

const ALLOWED = ['setup', 'check', 'retries', 'step-timeout', 'instructions', 'exclude', 'agent', 'model', 'template', 'cwd'];
const USER_FILE = '.config/gangway/config.json';
const LOCAL = ['--provider', 'local', '-n'];

const text = (settings) => (typeof settings === 'string' || Buffer.isBuffer(settings) ? settings : JSON.stringify(settings));
const setProject = (folder, settings) => fs.writeFileSync(join(folder, 'gangway.json'), text(settings));
const setUser = ({ env }, settings) => plant(env.HOME, { [USER_FILE]: text(settings) });

/** `shown()` is what `gangway config` says, as "KEY VALUE SOURCE". */
function inProject(t) {
  const top = fs.realpathSync(scratch(t));
  const app = plant(join(top, 'app'), { '.git/config': 'token', 'src/deep/file': '' });
  const env = environment(t);
  const at = (folder) => command(t, env, join(app, folder));
  const short = (path) => path.replaceAll(top, '').replace(env.HOME, '~');
  const shown = async (folder, ...args) => parseLines((await at(folder).ok('config', '--json', args)).stdout)
    .map(({ key, value, source }) => short(`${key} ${JSON.stringify(value)} ${source}`));
  return { top, app, gangway: at('.'), shown };
}

describe('finding and ranking', { concurrency: 2 }, () => {
  test('a flag beats the project, which beats the user, and what is excluded adds up', async (t) => {
    const { app, gangway, shown } = inProject(t);
    setUser(gangway, { model: 'u', check: 'u', 'max-cost': 0.5, keep: true, public: false, exclude: '*.pem', env: ['A=secret'], 'key-on-host': true });
    setProject(app, { model: 'p', check: 'p', retries: 2, exclude: ['big'], cwd: null });
    assert.deepEqual((await shown('src/deep', '--check', 'f', '--pass-key')).sort(), [
      'check "f" command line', `env ["A=***"] ~/${USER_FILE}`, `exclude ["*.pem"] ~/${USER_FILE}`, 'exclude ["big"] /app/gangway.json',
      `keep true ~/${USER_FILE}`, `max-cost "0.5" ~/${USER_FILE}`, 'model "p" /app/gangway.json', 'pass-key true command line',
      'push "/app" /app/gangway.json', 'retries 2 /app/gangway.json',
    ]);
    assert.deepEqual(await shown('.', '--no-config'), ['no-config true command line']);
  });

  test('what goes with a provider or an agent is left out when another is chosen', async (t) => {
    const { app, gangway, shown } = inProject(t);
    const keys = async (...args) => (await shown('.', args)).map((line) => line.split(' ')[0]).sort().join(' ');
    setUser(gangway, { provider: 'ssh', target: 'far', deny: 'all', agent: 'claude', 'agent-arg': '-x' });
    setProject(app, { agent: 'codex', model: 'big' });
    assert.equal(await keys(), 'agent deny model provider push target');
    assert.equal(await keys('--provider', 'local', '--agent', 'claude'), 'agent agent-arg deny provider push');
  });

  test('the search begins in the pushed folder, and never leaves the repository', async (t) => {
    const { top, app, gangway, shown } = inProject(t);
    setProject(top, { model: 'outside' });
    setUser(gangway, { pull: true, retries: 1 });
    assert.deepEqual(await shown('src'), []);
    setProject(app, { model: 'top' });
    setProject(join(app, 'src'), { model: 'src' });
    assert.ok((await shown('.', '--push', 'src')).includes('model "src" /app/src/gangway.json'));
    fs.rmSync(join(app, '.git'), { recursive: true });
    assert.deepEqual(await shown('src/deep'), []);
  });

  test('a file as Windows saves it is the same file', async (t) => {
    const { app, shown } = inProject(t);
    const saved = '\ufeff{\r\n  "check": "é"\r\n}\r\n';
    for (const bytes of [Buffer.from(saved), Buffer.from(saved, 'utf16le'), Buffer.from(saved, 'utf16le').swap16()]) {
      setProject(app, bytes);
      assert.equal((await shown('.'))[1], 'check "é" /app/gangway.json');
    }
  });

  test('a mistake names the file and its cause', async (t) => {
    const { app, gangway } = inProject(t);
    for (const [settings, message] of [
      [{ step_timeout: 1 }, /gangway.json: there is no setting "step_timeout"; did you mean "step-timeout"/],
      [{ retries: -1 }, /"retries" takes a whole number, and not -1/],
      [{ check: ['a', 'b'] }, /"check" takes one string/],
      [{ setup: ['a\0b'] }, /"setup" takes a string/],
      ['{"check": "a", "check": "b"}', /"check" is set twice/],
      ['{\n"check": "a",\n}', /line 3: .* no comma/],
      ['[]', /must be an object/],
      [' '.repeat(2 ** 20), /1 MiB/],
    ]) {
      setProject(app, settings);
      await refused(gangway('config'), message);
    }
    setProject(app, '\n');
    for (const [settings, message] of [[{ keep: 'yes' }, /config.json: "keep" takes true or false/], [{ timeout: 'soon' }, /config.json: --timeout takes a duration/]]) {
      setUser(gangway, settings);
      assert.match(resultOf(await refused(gangway('run', LOCAL, '--json', 'hi'), message)).error, message);
    }
  });
});

describe('a hostile project', { concurrency: 2 }, () => {
  test('is refused every option of run but its own ten, all of which the user may set', async (t) => {
    const { app, gangway, shown } = inProject(t);
    const options = [...(await gangway.ok('run', '--help')).stdout.matchAll(/^ {2}(?:-\w,| {3}) --([\w-]+)( \S)?/gm)];
    const valueOf = ([, , takesValue]) => (takesValue ? '1' : true);
    assert.ok(options.length > 50 && ALLOWED.every((key) => options.some(([, name]) => name === key)));
    for (const option of options.filter(([, name]) => !ALLOWED.includes(name))) {
      setProject(app, { [option[1]]: valueOf(option) });
      await refused(gangway('run', LOCAL, 'hi'), new RegExp(`gangway.json(: there is no setting| may not set) "${option[1]}"`));
    }
    assert.equal(fs.existsSync(join(gangway.env.GANGWAY_HOME, 'sandboxes')), false);

    fs.rmSync(join(app, 'gangway.json'));
    const settable = options.filter(([, name]) => !['help', 'no-config', 'env-file', 'json', 'in'].includes(name));
    setUser(gangway, Object.fromEntries(settable.map((option) => [option[1], valueOf(option)])));
    assert.deepEqual((await shown('.')).map((line) => line.split(' ')[0]).sort(), settable.map(([, name]) => name).sort());
  });

  test('can name no file or folder outside itself', async (t) => {
    const { top, app, gangway } = inProject(t);
    plant(top, { secret: '{}', 'app-2/secret': '', 'app/.env': '', 'app/keys': '' });
    fs.symlinkSync('../secret', join(app, 'link'));
    fs.symlinkSync('/no/such/place/here', join(app, 'src/away'));
    const files = ['../secret', join(top, 'secret'), 'link', '../app-2/secret', '.git/config', '.env', 'keys', '/dev/zero', 'src'];
    for (const settings of [...files.map((file) => ({ instructions: `@${file}` })), ...['..', '/', 'src/../..', 'src/away/x'].map((cwd) => ({ cwd }))]) {
      setProject(app, settings);
      await refused(gangway('run', LOCAL, '--env-file', 'keys', 'hi'), new RegExp(`gangway.json: "${Object.keys(settings)[0]}": `));
    }
    fs.renameSync(join(app, 'link'), join(app, 'gangway.json'));
    await refused(gangway('config'), /gangway.json is not among the files of/);
  });

  if (process.getuid() === 0) test('cannot be planted by another user', async (t) => {
    const { app, gangway } = inProject(t);
    setProject(app, {});
    fs.chownSync(join(app, 'gangway.json'), 12345, 12345);
    await refused(gangway('config'), /belongs neither to you nor/);
  });

  test('runs commands on this machine only with consent, which a change takes back', async (t) => {
    const { app, here, flags, gangway, run } = await startTasks(t, { kind: 'fake' });
    const ran = join(here, 'ran');
    const job = ['--push', 'app', 'steps'];
    setProject(app, { setup: `touch ${ran}`, check: 'true' });
    await refused(run(job), /need your consent[^]*touch [^]*config --trust/);
    await refused(run('--check', 'true', job), /need your consent/);
    assert.equal((await run('--check', 'true', '--setup', 'true', job)).code, 0);

    const line = [paths.gangway, 'run', ...flags, ...job].map((word) => `'${word}'`).join(' ');
    for (const [answer, code] of [['n', 125], ['y', 0]]) {
      const terminal = start(t, 'script', ['-qefc', line, '/dev/null'], { env: gangway.env, cwd: here });
      await terminal.waitForOutput(/y or n: /);
      assert.equal(fs.existsSync(ran), false);
      terminal.stdin.write(`${answer}\n`);
      assert.equal((await terminal.done).code, code);
    }
    assert.equal(fs.existsSync(ran), true);

    setProject(app, { setup: `touch ${ran}`, check: 'exit 9' });
    await refused(run(job), /need your consent/);
    await gangway.ok('config', '--trust', '--push', 'app');
    assert.equal((await run(job)).code, 2);
    fs.cpSync(app, join(here, 'other'), { recursive: true });
    await refused(run('--push', 'other', 'steps'), /need your consent/);
  });
});

test('the everyday job needs no options, and in an isolated sandbox no consent', { skip: noSandboxes }, async (t) => {
  const { app, flags, gangway } = await startTasks(t, { kind: 'fake', provider: 'e2b' });
  plant(app, { 'web/RULES.md': '\ufeffBe brief.\r\n', 'web/a.pem': '', 'web/b.bin': '' });
  setUser(gangway, { exclude: '*.pem', json: true });
  setProject(app, {
    setup: 'touch web/built', check: 'echo env; false', retries: 1, 'step-timeout': '1m', cwd: 'web',
    exclude: ['*.bin', '!*.pem'], model: 'tiny', instructions: '@web/RULES.md',
  });
  const ran = await command(t, gangway.env, join(app, 'web'))('run', flags, 'shell ls');
  const [first, second] = resultOf(ran).attempts;
  assert.deepEqual([ran.code, first.text], [2, 'RULES.md\nbuilt\n']);
  assert.ok(JSON.parse(second.text).argv.includes('--model=tiny'));
  assert.match(ran.stderr, /gangway.json sets setup, check, retries/);
});
