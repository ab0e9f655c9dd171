// `gangway run`: what it reports, and that no way out of it loses the agent's work in silence.
import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { ofType, parseLines } from '../../fixtures/agents.mjs';
import { noSandboxes } from '../../fixtures/e2b/index.mjs';
import { killForGood } from '../../fixtures/crashes.mjs';
import { paths, plainTest, run as runProgram, waitFor } from '../../fixtures/harness.mjs';
import { info, refused } from '../../fixtures/sandboxes.mjs';
import { resultOf, startTasks } from '../../fixtures/tasks.mjs';
import { plant, read } from '../../fixtures/trees.mjs';

const PATCH = ['--push', 'app', '--patch', 'p'];
const EDIT = 'shell echo new >code.txt';
const EDITED = ['1 1 code.txt'];
const FAKE_AGENT = join(paths.root, 'tests/fixtures/fake-agent.mjs');
const fake = (t, options) => startTasks(t, { kind: 'fake', ...options });

/** A command that says when it is reached, and then waits. A local sandbox can see the host's files. */
function gate({ here }) {
  const [reached, open] = [join(here, 'reached'), join(here, 'open')];
  return {
    command: `touch ${reached}; until [ -e ${open} ]; do sleep 0.05; done`,
    reached: () => waitFor(() => fs.existsSync(reached), { timeout: 60_000 }),
    open: () => fs.writeFileSync(open, ''),
  };
}

describe('the result', { concurrency: 2 }, () => {
  test('the patch is the agent\'s work alone, and each step begins and ends', async (t) => {
    const { run, changes, app, sandboxes } = await fake(t);
    const steps = ['--setup', 'echo 2 >deps.lock', '--check', 'echo ok >results.xml; exit 7', '--pull'];
    const ran = await run(PATCH, steps, '--json', EDIT);
    assert.equal(ran.code, 2, ran.stderr);
    assert.deepEqual(fs.readdirSync(app).sort(), ['.git', 'code.txt']);
    assert.equal(read(app, 'code.txt'), 'new\n');
    plant(app, { 'code.txt': 'old\n' });
    assert.deepEqual(changes('p'), EDITED);

    const events = parseLines(ran.stdout);
    const order = ['create', 'push', 'setup', 'install', 'agent', 'patch', 'check', 'pull', 'destroy'];
    assert.deepEqual(events.filter(({ step }) => step).map(({ type, step }) => `${type} ${step}`),
      order.flatMap((step) => [`step_start ${step}`, `step_end ${step}`]));
    const [end] = ofType(events, 'turn_end');
    const { sandbox, files, ...result } = events.at(-1);
    assert.deepEqual(result, { ...end, type: 'result', exit_code: 2, cause: 'agent', check: { exit_code: 7 }, patch: 'p', kept: false, session: 'claude' });
    assert.deepEqual([files.added, files.changed, files.removed], [[], ['code.txt'], []]);
    assert.match(sandbox, /^box-/);
    assert.deepEqual(await sandboxes(), []);
  });

  test('--with-setup, --exclude and --include', async (t) => {
    const { run, changes, app } = await fake(t);
    plant(app, { '.gitignore': 'local.cfg\n', 'local.cfg': '', 'huge.bin': '' });
    const { stdout } = await run(PATCH, '--with-setup', '--setup', 'echo 2 >deps.lock',
      '--exclude', '*.bin', '--include', 'local.cfg', 'shell ls');
    assert.equal(stdout, 'code.txt\ndeps.lock\nlocal.cfg\n');
    assert.deepEqual(changes('p'), ['1 0 deps.lock']);
  });

  test('--json ends with a result whatever happened', async (t) => {
    const { run, gangway } = await fake(t);
    const endings = [
      [['--push', 'missing', 'steps'], 'error', 125, /cannot push missing/],
      [['--timeout', 'soon', 'steps'], 'error', 125, /takes a duration/],
      [[], 'error', 125, /an argument is missing/],
      [['--patch', 'p', 'steps'], 'error', 125, /need --push/],
      [['--setup', 'exit 3', 'steps'], 'error', 125, /`exit 3` failed with code 3/],
      [['crash'], 'crashed', 1, /out of cheese/],
      [['--timeout', '200ms', 'block'], 'timed_out', 3, /./],
      [['--approve', 'ask', 'ask'], 'waiting', 4],
      [['--detach', 'steps'], 'detached', 0],
    ];
    await Promise.all(endings.map(async ([args, outcome, code, error]) => {
      const ran = await run('--json', args);
      const result = resultOf(ran);
      assert.deepEqual([result.type, result.outcome, result.exit_code, ran.code], ['result', outcome, code, code], ran.stderr);
      if (error) assert.match(result.error, error);
      else assert.equal(result.kept, true);
    }));
    assert.match(resultOf(await run('--chek', 'true', '--json', 'steps')).error, /did you mean --check/);
    await gangway.ok('destroy', '--all');
  });

  test('--json takes commands, names a field that it ignores, and with -n leaves stdin alone', async (t) => {
    const { start, flags, gangway } = await fake(t);
    const task = start('--json', '--approve', 'ask', 'ask');
    const [, id] = await task.waitForOutput(/"approval_request".*?"id":"([^"]+)"/);
    task.stdin.write(`${JSON.stringify({ type: 'approve', id, allow: true, ref: 1, colour: 'red' })}\n`);
    const ran = await task.done;
    assert.deepEqual([resultOf(ran).text, ofType(parseLines(ran.stdout), 'done')[0].ref], ['allow', 1]);
    assert.match(ran.stderr, /warning: .*no field "colour"/);

    const script = '"$0" run "$@" --json -n steps >/dev/null; cat';
    const { stdout } = await runProgram('sh', ['-c', script, paths.gangway, ...flags], { env: gangway.env, input: 'next\n' });
    assert.equal(stdout, 'next\n');
  });

  test('--step-timeout bounds the check and set-up', async (t) => {
    const { run, changes, sandboxes } = await fake(t);
    const ran = await run(PATCH, '--check', 'sleep 600', '--step-timeout', '300ms', '--json', EDIT);
    assert.deepEqual([ran.code, resultOf(ran).check, changes('p')], [2, { exit_code: 124, timed_out: true }, EDITED]);
    await refused(run('--setup', 'sleep 600', '--step-timeout', '300ms', 'steps'), /`sleep 600` timed out after 0.3 s/);
    assert.deepEqual(await sandboxes(), []);
  });
});

describe('a way out', { concurrency: 2 }, () => {
  for (const [signal, code] of Object.entries({ SIGINT: 130, SIGTERM: 143, SIGHUP: 129, SIGQUIT: 131 })) {
    test(`${signal} during the check still writes the patch, and pulls nothing`, async (t) => {
      const kit = await fake(t);
      const check = gate(kit);
      const task = kit.start(PATCH, '--pull', '--json', '--check', `touch litter; ${check.command}`, EDIT);
      await check.reached();
      task.kill(signal);
      const ran = await task.done;
      assert.deepEqual([ran.code, resultOf(ran).outcome, resultOf(ran).exit_code], [code, 'interrupted', code]);
      assert.deepEqual([kit.changes('p'), await kit.sandboxes()], [EDITED, []]);
      assert.match(ran.stderr, /the patch holds the work .* nothing was pulled/);
    });
  }

  plainTest('a signal during a real turn writes the patch so far', async (t) => {
    const kit = await startTasks(t);
    const turn = gate(kit);
    const task = kit.start(PATCH, '--check', 'touch ../checked', `run: echo new >code.txt; ${turn.command}`);
    await turn.reached();
    task.kill('SIGTERM');
    const { code, stderr } = await task.done;
    assert.deepEqual([code, kit.changes('p'), await kit.sandboxes()], [143, EDITED, []]);
    assert.doesNotMatch(stderr, /check:/);
  });

  test('with only --pull, a signal keeps the sandbox, and the advice works', async (t) => {
    const kit = await fake(t);
    const check = gate(kit);
    const task = kit.start('--push', 'app', '--pull', '--check', `touch litter; ${check.command}`, EDIT);
    await check.reached();
    task.kill('SIGINT');
    const { code, stderr } = await task.done;
    assert.deepEqual([code, read(kit.app, 'code.txt')], [130, 'old\n']);
    const advice = (verb) => stderr.match(new RegExp(`\`gangway (${verb} [^\`]+)\``))[1].split(' ');
    await kit.gangway.ok(advice('pull'));
    assert.deepEqual([read(kit.app, 'code.txt'), fs.existsSync(join(kit.app, 'litter'))], ['new\n', false]);
    await kit.gangway.ok(advice('destroy'));
  });

  test('a reader of the events that goes away is like a signal', async (t) => {
    const kit = await fake(t);
    const check = gate(kit);
    const task = kit.start(PATCH, '--json', '--check', check.command, EDIT);
    await check.reached();
    task.child.stdout.destroy();
    assert.deepEqual([(await task.done).code, kit.changes('p'), await kit.sandboxes()], [141, EDITED, []]);
  });

  test('a full stdout is named, and a patch that was meant for it is left in a file', async (t) => {
    const { gangway, flags, here, changes } = await fake(t);
    const script = '"$0" run "$@" >/dev/full';
    const args = ['-c', script, paths.gangway, ...flags, '--push', 'app', '--patch', '-', EDIT];
    const { stderr } = await refused(runProgram('sh', args, { env: gangway.env, cwd: here }), /stdout: No space left/);
    fs.copyFileSync(stderr.match(/wrote the patch to (\S+)/)[1], join(here, 'p'));
    assert.deepEqual(changes('p'), EDITED);
    await refused(runProgram('sh', ['-c', script, paths.gangway, ...flags, 'steps'], { env: gangway.env }), /stdout: No space left/);
  });

  test('the command "detach" leaves the turn running', async (t) => {
    const kit = await fake(t);
    const turn = gate(kit);
    const ran = await kit.run(PATCH, '--json', `shell ${turn.command}; echo new >code.txt`, { input: '{"type":"detach"}\n' });
    const { outcome, sandbox, session } = resultOf(ran);
    assert.equal(outcome, 'detached');
    turn.open();
    await kit.gangway.ok('wait', sandbox, session);
    await kit.gangway.ok('diff', sandbox, '--patch', 'p');
    assert.deepEqual(kit.changes('p'), EDITED);
    await kit.gangway.ok('destroy', sandbox);
  });

  test('a task carries on when its bridge is killed during the turn', async (t) => {
    const kit = await fake(t);
    const turn = gate(kit);
    const task = kit.start(PATCH, `${EDIT}; ${turn.command}`);
    await turn.reached();
    process.kill((await info(kit.gangway, (await kit.sandboxes())[0])).pid, 'SIGKILL');
    turn.open();
    assert.equal((await task.done).code, 0, task.stderr);
    assert.deepEqual([kit.changes('p'), await kit.sandboxes()], [EDITED, []]);
  });

  test('a bridge that stays dead during the turn does not take the patch with it', async (t) => {
    const kit = await fake(t);
    const turn = gate(kit);
    const task = kit.start(PATCH, `${EDIT}; ${turn.command}`);
    await turn.reached();
    await killForGood((await info(kit.gangway, (await kit.sandboxes())[0])).pid);
    await refused(task.done, /bridge/);
    assert.deepEqual([kit.changes('p'), await kit.sandboxes()], [EDITED, []]);
  });

  test('a patch that cannot be written keeps the sandbox', async (t) => {
    const { run, here, gangway, sandboxes } = await fake(t);
    await refused(run(PATCH, `${EDIT}; mkdir ${here}/p`), /is kept/);
    const [name] = await sandboxes();
    assert.match((await gangway.ok('diff', name)).stdout, /^\+new$/m);
    await gangway.ok('destroy', name);
  });

  test('work that neither a patch nor a pull can bring keeps the sandbox, and is no success', async (t) => {
    const { run, gangway } = await fake(t);
    const aside = 'shell git worktree add -q .claude/worktrees/w; echo work >.claude/worktrees/w/new.txt';
    for (const way of [['--pull'], ['--patch', 'p']]) {
      const { sandbox } = resultOf(await refused(run('--push', 'app', way, '--json', aside), /does not hold all/));
      assert.equal((await gangway.ok('fs', sandbox, 'cat', 'app/.claude/worktrees/w/new.txt')).stdout, 'work\n');
      await gangway.ok('destroy', sandbox);
    }
    assert.equal((await run('--name', 'job', '--push', 'app', aside)).code, 0);
    await refused(run('--name', 'job', PATCH, aside), /left no whole patch/);
  });

  test('an approval that stdin leaves unanswered is named', async (t) => {
    const { start, gangway } = await fake(t);
    const task = start('--json', '--approve', 'ask', 'ask');
    await task.waitForOutput('"approval_request"');
    task.stdin.end();
    const { code, stderr } = await task.done;
    assert.deepEqual([code, stderr.match(/to answer: gangway approve/g).length], [4, 1]);
    await gangway.ok('destroy', '--all');
  });

  test('changes that nobody asked for are not dropped in silence', async (t) => {
    const { run } = await fake(t);
    assert.match((await run('--push', 'app', EDIT)).stderr, /warning: the agent's changes are destroyed/);
    assert.doesNotMatch((await run('--push', 'app', 'steps')).stderr, /destroyed/);
  });
});

describe('a named task', { concurrency: 2 }, () => {
  test('is taken up after a kill in each step, and then gives its saved result', async (t) => {
    const kit = await fake(t);
    const step = (name) => `echo ${name} >>${kit.here}/tally; until [ -e ${kit.here}/${name} ]; do sleep 0.05; done`;
    const args = ['--name', 'job', PATCH, '--setup', step('setup'), '--check', `touch litter; ${step('check')}`,
      `shell ${step('turn')}; echo new >code.txt; echo answer`];
    for (const [name, signal] of [['setup', 'SIGKILL'], ['turn', 'SIGINT'], ['check', 'SIGKILL']]) {
      const task = kit.start(args);
      await waitFor(() => fs.existsSync(join(kit.here, 'tally')) && read(kit.here, 'tally').endsWith(`${name}\n`));
      if (name === 'turn') await refused(kit.run(args), /another process is running the task job/);
      task.kill(signal);
      await task.done;
      plant(kit.here, { [name]: '' });
    }
    for (const isSaved of [false, true]) {
      fs.rmSync(join(kit.here, 'p'));
      const { code, stdout, stderr } = await kit.run(args);
      assert.deepEqual([code, stdout, /saved result/.test(stderr)], [0, 'answer\n', isSaved], stderr);
      assert.deepEqual([read(kit.here, 'tally'), kit.changes('p'), await kit.sandboxes()], ['setup\nturn\ncheck\n', EDITED, []]);
    }

    await refused(kit.run('--name', 'job', PATCH, 'steps'), /other settings \(prompt, setup, check\)/);
    assert.equal((await kit.run('--name', 'job', '--redo', 'steps')).stdout, 'finish\n');
    await kit.gangway.ok('destroy', 'job');
    assert.deepEqual(fs.readdirSync(join(kit.gangway.env.GANGWAY_HOME, 'tasks')), []);
  });

  test('never takes over another sandbox, and never runs again because its own has gone', async (t) => {
    const { run, gangway } = await fake(t);
    await gangway.ok('new', 'mine', '--provider', 'local');
    await refused(run('--name', 'mine', '--redo', 'steps'), /in use for a sandbox that is no task's/);
    await gangway.ok('destroy', 'mine');

    assert.equal((await run('--name', 'job', '--detach', 'block')).code, 0);
    await gangway.ok('destroy', 'job');
    assert.equal(resultOf(await refused(run('--name', 'job', '--json', 'block'), /--redo/)).outcome, 'unknown');
  });

  test('in a directory that others use, does not remove what has taken the name that it meant to push to', async (t) => {
    const { run, here, app, changes } = await fake(t);
    const args = ['--name', 'job', '--dir', plant(join(here, 'shared'), { notes: '' }), PATCH, EDIT];
    const config = read(app, '.git/config');
    plant(app, { '.git/config': '[' });
    await refused(run(args), /no setting that git could read[^]*continues it/);
    plant(here, { 'app/.git/config': config, 'shared/app/work': 'of another task' });
    assert.deepEqual([(await run(args)).code, changes('p'), read(here, 'shared/app/work')], [0, EDITED, 'of another task']);
  });

  test('what version 1 saved still gives its result', async (t) => {
    const { gangway } = await fake(t);
    fs.cpSync(join(paths.root, 'tests/fixtures/tasks-v1'), join(gangway.env.GANGWAY_HOME, 'tasks'), { recursive: true });
    const ran = await gangway.ok('run', '--name', 'done', '--provider', 'local', '--agent-bin', './agent', '--setup', 'cp "/$AGENT_KEY" agent',
      '--env', 'AGENT_KEY=any', '--json', 'shell echo an answer');
    assert.deepEqual([resultOf(ran).text, resultOf(ran).saved], ['an answer\n', true]);
  });
});

describe('from C', { concurrency: 2 }, () => {
  const scenarios = {
    answer: ['a question is answered from the caller\'s thread', 'completed', 'allow'],
    approver: ['an approver can answer, but not read or close its task', 'completed', 'deny'],
    cancel: ['a cancel writes the patch', 'interrupted'],
    close: ['so does closing a task that runs'],
  };
  for (const [scenario, [title, outcome, text]] of Object.entries(scenarios)) {
    test(title, async (t) => {
      const { gangway, here, changes, sandboxes } = await fake(t);
      const ran = await runProgram(paths.fixture('task-calls'), [scenario, FAKE_AGENT], { env: gangway.env, cwd: here });
      assert.deepEqual([ran.code, resultOf(ran)?.outcome, changes('p'), await sandboxes()], [0, outcome, EDITED, []], ran.stderr);
      if (text) assert.equal(resultOf(ran).text, text);
    });
  }
});

describe('on E2B', { skip: noSandboxes, concurrency: 2 }, () => {
  const HELD = 'shell echo new >code.txt; echo ran >>~/tally; touch ~/started; until [ -e ~/go ]; do sleep 0.05; done';
  const started = (e2b) => waitFor(() => e2b.sandboxes.find((box) => box.state === 'running' && fs.existsSync(box.path('/home/user/started'))), { timeout: 90_000 });

  test('a small sandbox is warned of, and a step that is killed there is explained', async (t) => {
    const { run } = await fake(t, { provider: 'e2b' });
    const ran = await refused(run('--push', 'app', '--setup', 'kill -9 $$', '--json', 'steps'), /has 512 MiB of memory/);
    assert.match(ran.stderr, /out of memory: the sandbox has 512 MiB[^]*--memory 4096/);
    assert.equal(resultOf(ran).out_of_memory, true);
  });

  test('what set-up adds to the profile is there for later set-up, the agent and the check', async (t) => {
    const { run } = await fake(t, { provider: 'e2b' });
    const install = 'mkdir ~/kit; printf "echo found" >~/kit/tool; chmod +x ~/kit/tool; echo "export PATH=~/kit:\\$PATH" >>~/.profile';
    const { code, stdout, stderr } = await run('--push', 'app', '--setup', install, '--setup', 'tool', '--check', 'tool', 'shell tool');
    assert.deepEqual([code, stdout], [0, 'found\n'], stderr);
  });

  test('set-up and the check have the profile\'s functions, and --env outranks its variables', async (t) => {
    const { run } = await fake(t, { provider: 'e2b' });
    const install = 'echo "nvm() { USED=\\$1; }" >>~/.bashrc; echo "export FOO=profile; cd /" >>~/.profile';
    const use = 'nvm 22 && test "$USED $FOO $PWD" = "22 mine $HOME"';
    const { code, stdout, stderr } = await run('--env', 'FOO=mine', '--setup', install, '--setup', use, '--check', use, 'shell echo $FOO');
    assert.deepEqual([code, stdout], [0, 'mine\n'], stderr);
    assert.equal((await run('--setup', 'echo exit >>~/.profile', '--check', 'false', 'steps')).code, 2);
  });

  test('a run that is stopped past its lease says one true thing', async (t) => {
    const { start, e2b, sandboxes } = await fake(t, { provider: 'e2b' });
    const task = start(PATCH, '--keep', '--on-expiry', 'kill', HELD);
    const sandbox = await started(e2b);
    task.kill('SIGSTOP');
    await sandbox.expire();
    task.kill('SIGCONT');
    const { stderr } = await refused(task.done, /the agent's work is gone with it/);
    assert.doesNotMatch(stderr, /kept|still in the sandbox|destroy/);
    assert.deepEqual(await sandboxes(), []);
  });

  test('a named task pauses when it expires, and another machine finishes it', async (t) => {
    const kit = await fake(t, { provider: 'e2b' });
    const args = ['--name', 'job', PATCH, '--check', 'test "$(cat ~/tally)" = ran', HELD];
    const task = kit.start(args);
    const sandbox = await started(kit.e2b);
    task.kill('SIGKILL');
    await task.done;
    await sandbox.run('touch ~/go');
    await sandbox.expire();
    assert.equal(sandbox.state, 'paused');
    const elsewhere = { env: { GANGWAY_HOME: join(kit.here, 'elsewhere') } };
    await refused(kit.run('--name', 'job', 'steps', elsewhere), /a task with other settings/);
    const { code, stderr } = await kit.run(args, elsewhere);
    assert.deepEqual([code, kit.changes('p'), kit.e2b.sandboxes.length, kit.e2b.live()], [0, EDITED, 1, []], stderr);
  });

  test('a passing failure while a named task is taken up leaves its turn running', async (t) => {
    const { run, e2b, changes } = await fake(t, { provider: 'e2b' });
    const args = ['--name', 'job', PATCH, '--allow', 'model.example', '--json', HELD];
    await run(args, '--detach');
    const sandbox = await started(e2b);
    const fault = e2b.fault('network', { status: 400, times: Infinity });
    assert.equal(resultOf(await refused(run(args), /continues it/)).unfinished, true);
    fault.remove();
    await sandbox.run('touch ~/go');
    assert.deepEqual([resultOf(await run(args)).outcome, changes('p'), e2b.live()], ['completed', EDITED, []]);
  });

  plainTest('from C: a repository in and a patch out, and many tasks on one poll() loop', async (t) => {
    const { gangway, app, here, changes, e2b } = await fake(t, { provider: 'e2b' });
    e2b.template('base').disk = e2b.template('claude').disk; // installing has tests of its own
    const example = (name, ...args) => runProgram(paths.example(name), args, { env: gangway.env, cwd: app });
    const one = await example('task-patch', 'run: echo new >code.txt', 'grep new code.txt');
    assert.deepEqual([one.code, one.stdout], [0, 'completed: see fix.patch\n']);
    fs.renameSync(join(app, 'fix.patch'), join(here, 'p'));
    assert.deepEqual(changes('p'), EDITED);

    const many = await example('many-tasks', '3', EDIT, FAKE_AGENT);
    assert.equal(many.code, 0, many.stdout);
    for (const number of [1, 2, 3]) assert.deepEqual(changes(`app/try-${number}.patch`), EDITED);
    assert.deepEqual(e2b.live(), []);
  });
});
