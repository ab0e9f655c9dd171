// `gangway shell` and `attach` in a real terminal: a tmux server of the test's own.
import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { defer, paths, run, scratch, sha256, start, waitFor } from '../../fixtures/harness.mjs';
import { gate, seq, startBox } from '../../fixtures/jobs.mjs';

const DETACH_KEY = 'C-]';
const PASTE = seq(100_000);

/** A terminal with a local shell in it, whose prompt is "host>". The sandbox's is "box>". */
async function openTerminal(t, box) {
  const dir = scratch(t);
  const env = { ...box.gangway.env, PS1: 'host> ', PATH: `${paths.build}:${box.gangway.env.PATH}` };
  const server = ['-S', join(dir, 'socket'), '-f', '/dev/null'];
  start(t, 'tmux', [...server, '-D'], { env, cwd: dir });
  await waitFor(() => fs.existsSync(join(dir, 'socket')));
  const tmux = async (...args) => {
    const { code, stdout, stderr } = await run('tmux', [...server, '-N', ...args], { env, cwd: dir });
    assert.equal(code, 0, stderr);
    return stdout;
  };
  await waitFor(() => tmux('new-session', '-d', '-x', '100', '-y', '30', 'sh', '-i').then(() => true, () => false));
  const tty = (await tmux('display', '-p', '#{pane_tty}')).trim();

  const screen = () => tmux('capture-pane', '-pJ');
  const terminal = {
    tmux,
    dir,
    press: (key) => tmux('send-keys', key),
    type: (line) => tmux('send-keys', '-l', `${line}\r`),
    modes: async () => (await run('stty', ['-g', '-F', tty])).stdout,
    async shows(pattern) {
      await waitFor(async () => pattern.test(await screen())).catch(() => {});
      assert.match(await screen(), pattern);
      return (await screen()).match(pattern);
    },
  };
  await terminal.shows(/host>/);
  return terminal;
}

/** Opens a shell in a new sandbox, through a relay. `ends(code)` checks the way out. */
async function openShell(t, flags = '') {
  const home = scratch(t);
  for (const name of ['.profile', '.bashrc']) fs.writeFileSync(join(home, name), 'PS1="box> "');
  const box = await startBox(t, { env: { HOME: home, SHELL: '/bin/bash' } });
  // An interactive shell ignores TERM, and would keep the bridge for its whole grace period.
  defer(t, () => box.gangway('kill', box.url, 'shell', '--grace', '0'));
  const relay = await box.relay();
  const terminal = await openTerminal(t, box);
  const modes = await terminal.modes();
  await terminal.type(`sh -c 'echo $$ >pid; exec gangway shell ${relay.url} --id shell ${flags}'; echo "left with $?"`);
  await terminal.shows(/box>/);
  assert.notEqual(await terminal.modes(), modes);
  const ends = async (code) => {
    await terminal.shows(new RegExp(`left with ${code} *\n`));
    assert.equal(await terminal.modes(), modes);
  };
  return { box, relay, terminal, ends, pid: Number(fs.readFileSync(join(terminal.dir, 'pid'), 'utf8')) };
}

describe('a shell in a terminal', { concurrency: 3 }, () => {
  test('follows its size, has job control, survives a cut and gives its exit code', async (t) => {
    const { relay, terminal, ends } = await openShell(t);
    await terminal.type('stty size; echo "term is $TERM"');
    await terminal.shows(/^30 100 *\nterm is (tmux|screen|xterm)/m);
    await terminal.tmux('resize-window', '-x', '120', '-y', '40');
    await terminal.type('until [ "$(stty size)" = "40 120" ]; do sleep 0.05; done; echo re""sized');
    await terminal.shows(/^resized/m);

    await terminal.type('sh -c \'echo a""sleep; exec sleep 600\'');
    await terminal.shows(/^asleep/m);
    await terminal.press('C-z');
    await terminal.shows(/Stopped/);
    await terminal.type('fg');
    await terminal.shows(/fg *\nsh -c/);
    relay.cut();
    await terminal.press('C-c');
    await terminal.shows(/\^C\s+box>/);
    await terminal.type('exit 7');
    await ends(7);
  });

  test('the detach key leaves it running, and attach redraws it', async (t) => {
    const { box, terminal, ends } = await openShell(t);
    await terminal.type(`sh -c 'trap "echo drawn at \\$(stty size)" WINCH; echo run""ning; until read x; do :; done'`);
    await terminal.shows(/^running/m);
    await terminal.press(DETACH_KEY);
    await ends(0);
    await terminal.shows(/gangway attach \S+ shell/);
    assert.equal((await box.job('shell')).state, 'running');

    await terminal.type(`clear; gangway attach ${box.url} shell; echo "left with $?"`);
    await terminal.shows(/drawn at 30 100/);
    await terminal.type('\rexit 5');
    await ends(5);
  });

  for (const [signal, code] of [['SIGTERM', 129], ['SIGHUP', 129], ['SIGQUIT', 131]]) {
    test(`the terminal is restored after ${signal}`, async (t) => {
      const { pid, ends } = await openShell(t);
      process.kill(pid, signal);
      await ends(code);
    });
  }

  test('the terminal is restored when the link is lost', async (t) => {
    const { relay, terminal, ends } = await openShell(t, '--give-up 2s');
    relay.freeze();
    await ends(125);
    await terminal.shows(/^gangway: .*link/m);
  });

  test('the detach key works while the link is down', async (t) => {
    const { relay, terminal, ends } = await openShell(t);
    relay.freeze();
    await terminal.press(DETACH_KEY);
    await ends(0);
  });

  /** Pastes more than the job's window holds into a program that reads nothing until open(). */
  async function pasteIntoSleeper(t, then) {
    const shell = await openShell(t);
    const { terminal, box } = shell;
    await terminal.type(`stty raw -echo; echo dea""f; ${gate()}; ${then}`);
    await terminal.shows(/deaf/);
    fs.writeFileSync(join(terminal.dir, 'paste'), PASTE);
    await terminal.tmux('load-buffer', 'paste');
    await terminal.tmux('paste-buffer', '-r');
    await waitFor(async () => (await box.job('shell')).stdin_bytes > 64 << 10);
    return shell;
  }

  test('the detach key works behind typing that the job does not take', async (t) => {
    const { terminal, ends } = await pasteIntoSleeper(t, 'true');
    await terminal.press(DETACH_KEY);
    await ends(0);
  });

  test('such typing arrives whole once the job reads on', async (t) => {
    const { box, terminal } = await pasteIntoSleeper(t, `head -c ${PASTE.length} | sha256sum`);
    box.open();
    await terminal.shows(new RegExp(sha256(PASTE)));
  });

  test('attach --no-stdin passes on no key, and still heeds the detach key', async (t) => {
    const { box, terminal, ends } = await openShell(t);
    await terminal.press(DETACH_KEY);
    await ends(0);
    const before = await box.job('shell');
    await terminal.type(`clear; gangway attach ${box.url} shell --no-stdin; echo "left with $?"`);
    await waitFor(async () => (await box.job('shell')).end > before.end, { what: 'the resize for a redraw' });
    await terminal.type('typed');
    await terminal.press(DETACH_KEY);
    await ends(0);
    assert.equal((await box.job('shell')).stdin_bytes, before.stdin_bytes);
  });

  test("a full-screen program's modes do not outlast a detach", async (t) => {
    const { terminal, ends } = await openShell(t);
    const state = () => terminal.tmux('display', '-p', '#{alternate_on} #{cursor_flag} #{mouse_any_flag}');
    await terminal.type(String.raw`printf '\033[?1049h\033[?25l\033[?1000h'; sleep 600`);
    await waitFor(async () => (await state()) === '1 0 1\n');
    await terminal.press(DETACH_KEY);
    await ends(0);
    assert.equal(await state(), '0 1 0\n');
  });
});
