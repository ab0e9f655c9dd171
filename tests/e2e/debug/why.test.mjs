// `gangway why`: each answer is provoked for real, an agent's with the real Claude Code.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { describe, test } from 'node:test';
import { startAgentBox } from '../../fixtures/agents.mjs';
import { FAKE_KEY, fileScope, paths, run, sha256, startBridge, waitFor } from '../../fixtures/harness.mjs';

/** Asks with an observer's token, so every answer shows that no more is needed. */
async function withObserver(bridge) {
  const token = randomBytes(32).toString('hex');
  const flags = ['--state', bridge.state, '--token-sha256', sha256(token), '--scope', 'observer'];
  assert.equal((await run(paths.bridge, ['authorize', ...flags])).code, 0);
  const ask = (...args) => bridge.gangway('why', bridge.url, ...args, { env: { GANGWAY_TOKEN: token } });

  /** Asks until the job has got as far as this answer. */
  async function answer(name, cause, sentence) {
    let last;
    const fits = async () => {
      last = await ask(name, '--json');
      const found = last.code === 0 && JSON.parse(last.stdout);
      return found.cause === cause && sentence.test(found.sentence) && found;
    };
    return waitFor(fits, { timeout: 60_000 }).catch(() => assert.fail(`${last.stdout}${last.stderr}`));
  }
  const own = (verb, ...args) => bridge.gangway.ok(verb, bridge.url, ...args);
  const spawn = (id, ...args) => own('exec', '--detach', '--id', id, ...args);
  return { ...bridge, ask, answer, own, spawn };
}

const box = await withObserver(await startBridge(fileScope(), { args: ['--job-quota', String(1 << 20)] }));
const { ask, answer, own, spawn } = box;
const tree = ({ processes }) => processes.map(({ depth, command, waiting }) => [depth, command, waiting]);

describe('a job', { concurrency: 4 }, () => {
  test('blocked reading stdin, which is told from reading some other pipe', async () => {
    const line = 'printf "Name? "; cat | wc -l';
    await spawn('asks', '-i', '-c', line);
    const found = await answer('asks', 'stdin', /^Job asks is blocked reading stdin, in `cat` \(pid \d+\); it last printed/);
    assert.deepEqual(tree(found), [[0, `/bin/sh -c ${line}`, 'child'], [1, 'cat', 'stdin'], [1, 'wc -l', 'pipe']]);
    assert.deepEqual([found.moments.at(-1).type, found.moments.at(-1).text], ['stdout', 'Name?']);

    await spawn('piped', '-i', '-c', 'sleep 600 | cat');
    await answer('piped', 'waiting', /`sleep 600` \(pid \d+\) is sleeping; it has printed nothing since it started/);
  });

  test('waiting for stdin at a terminal, in select, and in epoll; but not with stdin unwatched', async () => {
    await spawn('tty', '-i', '-t', '-c', 'exec head -n 1 /dev/tty');
    await spawn('select', '-i', '--', 'bash', '-c', 'read -t 600 line');
    await spawn('epoll', '-i', '--', process.execPath, '-e', 'process.stdin.resume()');
    await spawn('timer', '-i', '--', process.execPath, '-e', 'setTimeout(() => {}, 6e5)');
    await answer('tty', 'stdin', /blocked reading stdin, in `head/);
    await answer('select', 'stdin', /stdin.*, in `bash/);
    await answer('epoll', 'stdin', /waiting for stdin or some other event/);
    await answer('timer', 'waiting', /is waiting for events/);
  });

  test('blocked because nobody reads its output, which asking does not change', async (t) => {
    const reader = box.gangway.start('exec', box.url, '--id', 'flood', '--', 'yes');
    t.after(() => own('kill', 'flood'));
    reader.child.stdout.pause();
    await answer('flood', 'unread', /is blocked because nobody reads its output: its consumer is connected/);
    reader.kill('SIGKILL');
    reader.child.stdout.resume();
    const found = await answer('flood', 'unread', /is blocked because nobody reads its output: no consumer is connected/);
    assert.deepEqual(tree(found), [[0, 'yes', 'output']]);

    const snapshot = async () => {
      const { acknowledged, end, epoch, blocked } = JSON.parse((await own('jobs', 'flood', '--json')).stdout);
      return { acknowledged, end, epoch, blocked };
    };
    const before = await snapshot();
    await ask('flood');
    assert.deepEqual(await snapshot(), before);
  });

  test('blocked because its journal is full', async () => {
    await spawn('full', '--', 'yes');
    await answer('full', 'journal_full', /is blocked because its journal is full/);
  });

  test('exited, with a descendant that holds its pipe, or that does not', async () => {
    await spawn('held', '--keep-children', '-c', 'sleep 601 >/dev/null 2>&1 & sleep 602 & exit 3');
    await spawn('left', '--keep-children', '-c', 'sleep 603 >/dev/null 2>&1 &');
    await answer('held', 'pipe_held', /exited with code 3, but its descendant `sleep 602` \(pid \d+\) still holds/);
    await answer('left', 'lingering', /its descendant `sleep 603` \(pid \d+\) lives on/);
  });

  test('stopped, and the advice works', async () => {
    await spawn('frozen', '-c', 'kill -STOP $$; exit 5');
    const { advice } = await answer('frozen', 'stopped', /is stopped: .* was suspended by a signal/);
    await own(...advice.match(/`gangway (\w+) BOX (.*)`/).slice(1).map((words) => words.split(' ')));
    await answer('frozen', 'exited', /^Job frozen exited with code 5\.$/);
  });

  test('told to stop, and not stopping', async () => {
    await spawn('deaf', '--timeout', '1s', '--grace', '10m', '-c', 'trap "" TERM; sleep 600');
    await answer('deaf', 'stopping', /was told to stop, but .* has not ended yet/);
    await own('kill', 'deaf', '--signal', 'KILL');
  });

  test('busy on the CPU', async (t) => {
    await spawn('spin', '-c', 'sleep 600 & sh -c "while :; do :; done"; :');
    t.after(() => own('kill', 'spin'));
    await answer('spin', 'busy', /is busy on the CPU: `sh -c while :; do :; done` \(pid \d+\) is using [1-9]\d*% of a core/);
  });

  test('at work, and not stuck at all', async (t) => {
    await spawn('ticks', '-c', 'while :; do echo tick; sleep 0.1; done');
    t.after(() => own('kill', 'ticks'));
    await answer('ticks', 'active', /is at work: it printed/);
  });

  test('killed, and by what', async () => {
    await spawn('inside', '-c', 'kill -9 $$');
    await spawn('crash', '-c', 'ulimit -c 0; kill -SEGV $$');
    await spawn('late', '--timeout', '100ms', '--', 'sleep', '600');
    await spawn('orphan', '-c', 'sleep 0.2; kill -9 $PPID; sleep 600');
    await spawn('code', '-c', 'exit 137');
    await spawn('missing', '--', '/no/such/program').catch(() => {});
    for (const id of ['signalled', 'dismissed']) await spawn(id, '--', 'sleep', '600');
    await own('kill', 'signalled', '--signal', 'KILL');
    await own('kill', 'dismissed');

    await answer('inside', 'killed', /signal KILL: no client sent that signal, so it came from inside/);
    await answer('signalled', 'killed', /signal KILL: a client sent that signal/);
    await answer('dismissed', 'killed', /signal TERM: a client asked for it to be stopped/);
    await answer('crash', 'killed', /signal SEGV: that is how a program crashes/);
    await answer('late', 'timed_out', /timed out, and was ended by signal TERM/);
    await answer('orphan', 'lost', /its keeper was killed/);
    await answer('missing', 'not_started', /did not start: .* was not found/);
    assert.match((await answer('code', 'exited', /exited with code 137/)).advice, /signal KILL/);
  });

  test('of a long journal only the end is read, and nothing is claimed of the rest', async () => {
    await spawn('long', '-c', 'for i in 1 2 3 4 5 6; do seq 20000; sleep 0.05; done; echo last; kill -9 $$');
    const { moments } = await answer('long', 'killed', /does not show who sent it/);
    assert.deepEqual(moments.slice(-3, -1).map(({ text }) => text), ['20000', 'last']);
  });

  test('the view has no secret and no control code', async () => {
    await spawn('rude', '--', 'sh', '-c', String.raw`printf '\033]0;x\007\033[31m%s\302\233\n' "$1"; sleep 600`, '\x9b2J', FAKE_KEY);
    await answer('rude', 'waiting', /is sleeping; it last printed/);
    const { stdout } = await ask('rude');
    assert.match(stdout, /PID +STATE +ON +CPU +MEMORY +AGE +COMMAND\n.*\n +\d+ +asleep +timer +\d+% +[\d.]+M +\S+ +sleep 600\n/);
    assert.match(stdout, /stdout +\]0;x \*{14}\?\?\n/);
    assert.doesNotMatch(stdout, /[^\n -~]/);
    assert.ok(!(await ask('rude', '--json')).stdout.includes(FAKE_KEY));
  });
});

test('without a name it takes what is running, and a wrong name is refused', async (t) => {
  const fresh = await withObserver(await startBridge(t));
  assert.match((await fresh.ask()).stderr, /the sandbox has no jobs/);
  for (const id of ['old', 'new']) await fresh.spawn(id, '--', 'sleep', '600');
  await fresh.own('exec', '--record', '--', 'true');
  assert.match((await fresh.ask()).stdout, /^Job new [^]*\nAlso running:\n {2}Job old .*\n$/);
  const { code, stderr } = await fresh.ask('nope');
  assert.deepEqual([code, stderr], [125, 'gangway: the sandbox has no job or session named nope\n']);
});

test('Claude Code', { concurrency: 2 }, async (t) => {
  const claude = await withObserver(await startAgentBox(t, 'claude'));
  const begin = async (session, ...args) => {
    const { code, stderr } = await claude.agent('--session', session, '--detach', ...args);
    assert.equal(code, 0, stderr);
  };

  await Promise.all([
    t.test('waiting for approval; then running that tool; then killed', async () => {
      await begin('work', 'run: touch x; sleep 600');
      const { advice, session, job } = await claude.answer('work', 'approval', /for approval of `Bash: touch x; sleep 600`/);
      assert.deepEqual([session, job], ['work', 'work.1']);
      await claude.own('approve', advice.match(/approve BOX (\S+) allow/)[1], 'allow');
      const { processes, moments } = await claude.answer(
        'work', 'tool', /running `Bash: touch x; sleep 600` for \d+ seconds?; `sleep 600` \(pid \d+\) is sleeping/,
      );
      assert.deepEqual(moments.slice(-3).map(({ type }) => type), ['tool_call', 'approval_request', 'approval_outcome']);
      assert.ok(processes[0].rss_bytes > 20e6 && processes[0].cpu_ms > 0);
      process.kill(processes[0].pid, 'SIGKILL');
      await claude.answer('work', 'killed', /lost its CLI in mid-turn, which was ended by signal KILL: no client/);
    }),

    t.test('idle; the model API answering 429; interrupted; a silent model', async () => {
      for (const prompt of ['one', 'two']) assert.equal((await claude.agent('--session', 'api', prompt)).code, 0);
      await claude.answer('api', 'idle', /is waiting for a prompt: turn 2 completed/);
      await begin('api', 'http 429');
      await claude.answer('api', 'model_error', /the model API is answering 429/);
      await claude.own('interrupt', 'api');
      await claude.answer('api', 'turn_failed', /turn 3 was interrupted .* ago\.$/);
      await begin('api', 'stall');
      await claude.answer('api', 'model', /seems to be waiting for the model: turn 4 has no tool running/);
    }),
  ]);
});
