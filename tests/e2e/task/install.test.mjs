// When a task's CLI is installed. In place of a download, this npm links to the copy that the tests have.
import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { parseLines } from '../../fixtures/agents.mjs';
import { paths, scratch } from '../../fixtures/harness.mjs';
import { startTasks } from '../../fixtures/tasks.mjs';
import { read, sh } from '../../fixtures/trees.mjs';

const LINK = `mkdir -p node_modules/cli; ln -s ${fs.realpathSync(paths.claude)} node_modules/cli`;

/** Runs a task with these scripts in front of the sandbox's programs. They may write to $LOG. */
async function runWith(t, scripts, ...args) {
  const { gangway, flags } = await startTasks(t);
  const bin = scratch(t);
  for (const [name, script] of Object.entries(scripts)) fs.writeFileSync(join(bin, name), `#!/bin/sh\n${script}\n`, { mode: 0o755 });
  const env = ['--env', `PATH=${bin}:/usr/bin:/bin`, '--env', `LOG=${bin}/log`];
  const ran = await gangway('run', flags.toSpliced(flags.indexOf('--agent-bin'), 2), env, '--push', 'app', '--json', args, 'hello');
  return { ...ran, log: read(bin, 'log') };
}

test('the install runs beside the push', async (t) => {
  const npm = `echo npm began >>$LOG; until grep -q push $LOG; do sleep 0.02; done; echo npm ended >>$LOG; ${LINK}`;
  const git = `if [ "$1" = init ]; then
      for i in $(seq 1500); do [ -s $LOG ] || sleep 0.02; done; echo push >>$LOG
    fi; exec ${sh('.', 'command -v git').trim()} "$@"`;
  const { code, stderr, log } = await runWith(t, { npm, git });
  assert.deepEqual([code, log], [0, 'npm began\npush\nnpm ended\n'], stderr);
});

test('its failure is told in its own step, and it waits for a set-up', async (t) => {
  const npm = 'echo npm >>$LOG; echo ENOSPC >&2; exit 1';
  const { code, stdout, stderr, log } = await runWith(t, { npm });
  assert.deepEqual([code, log], [125, 'npm\n']);
  assert.match(stderr, /failed while downloading with npm: the sandbox's disk is full/);
  assert.deepEqual(parseLines(stdout).filter(({ step, failed }) => step && failed).map(({ step }) => step), ['install']);

  assert.equal((await runWith(t, { npm }, '--setup', 'echo setup >>$LOG')).log, 'setup\nnpm\n');
});
