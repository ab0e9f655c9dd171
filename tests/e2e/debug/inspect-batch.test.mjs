// `gangway inspect DIR`: what its server and its report tell. inspect-batch.slow.mjs has the page.
import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { command, fileScope, scratch, waitFor } from '../../fixtures/harness.mjs';
import { copyBatch, partsOf, startBatch, startBatchOn } from '../../fixtures/inspector-batch.mjs';
import { ask, startInspector } from '../../fixtures/inspector.mjs';
import { startGuests, startTasks } from '../../fixtures/tasks.mjs';
import { assertRefused, plant } from '../../fixtures/trees.mjs';

const SECRET = 'a-secret-that-the-batch-did-not-know';
const done = await startBatch(fileScope(), 'fake', { good: `shell echo new >code.txt; echo ${SECRET} >key`, bad: 'shell touch bad' });
await done.program.done;

const here = (t) => command(t, done.gangway.env, done.here);
const json = async (response) => JSON.parse((await response).text);

test('the table, a patch and a run take the key, and only a listed attempt has files', async (t) => {
  const { port, enter } = await startInspector(here(t), 'out', '--mask', `A=${SECRET}`);
  const paths = ['/batch', '/patch?of=good/1', '/survey?run=good/1', '/diffs?run=good/1&session=claude&turn=1'];
  for (const path of paths) assert.equal((await ask(port, 'GET', path)).status, 403);
  const { get } = await enter();
  const [table, patch, survey, diff] = await Promise.all(paths.map(async (path) => (await get(path)).text));
  assert.deepEqual(JSON.parse(table).tasks.map(({ id, attempts }) => [id, attempts[0].state]), [['good', 'passed'], ['bad', 'failed']]);
  assert.deepEqual(JSON.parse(patch).files.map(({ path }) => path), ['code.txt', 'key']);
  assert.equal(JSON.parse(survey).name, 'good/1');
  for (const text of [table, patch, diff]) assert.ok(text.includes('*'.repeat(20)) && !text.includes(SECRET.slice(0, 20)));

  for (const name of ['', 'good', 'goo/1', 'good/0', 'good/2', 'good/1/', 'bad/../good/1', '../out/good/1']) {
    for (const path of [`/patch?of=${name}`, `/survey?run=${name}`]) assert.equal((await get(path)).status, 404, path);
  }
  const { get: ofRecording } = await (await startInspector(here(t), 'out/good/1/run.gwr')).enter();
  assert.equal((await ofRecording('/batch')).status, 404);
});

test('an attempt whose files are missing or damaged costs no other', async (t) => {
  const folder = join(done.here, 'damaged');
  copyBatch(done.out, folder, 3);
  for (const id of ['task-0', 'task-1']) fs.rmSync(join(folder, id), { recursive: true });
  plant(folder, { 'task-1/1/run.gwr': 'no recording', 'task-1/1/changes.patch': 'no patch\n' });
  const { get } = await (await startInspector(here(t), folder)).enter();
  assert.equal((await get('/survey?run=task-0/1')).text, 'the attempt left no recording');
  assert.equal((await json(get('/patch?of=task-0/1'))).problem, 'the attempt left no patch');
  assert.equal((await json(get('/patch?of=task-1/1'))).partial, true);

  const { stdout: report } = await here(t).ok('inspect', folder, '--html', '-', '--mask', `A=${SECRET}`);
  assert.deepEqual([partsOf(report, 'patch'), partsOf(report, 'run')], [[0, 1, 2], [2]]);
  assert.deepEqual([folder, SECRET.slice(0, 20)].filter((text) => report.includes(text)), []);
});

const PLACES = {
  'a local sandbox': (t) => startTasks(t, { kind: 'fake' }),
  'a shared sandbox': (t) => startGuests(t, { kind: 'fake' }),
  E2B: (t) => startTasks(t, { kind: 'fake', provider: 'e2b' }),
};

for (const [place, start] of Object.entries(PLACES)) {
  test(`an attempt in ${place} is watched live, and then read from its recording`, async (t) => {
    const go = place === 'E2B' ? '~/go' : join(scratch(t), 'go');
    const { gangway, out, program } = startBatchOn(await start(t),
      { one: `shell until test -e ${go}; do sleep 0.05; done`, two: 'steps' }, '-j', 1);
    await waitFor(() => fs.existsSync(join(out, 'one/1')));
    const { program: inspector, enter } = await startInspector(gangway, 'out');
    const { get } = await enter();
    const attempt = async () => (await json(get('/batch'))).tasks[0].attempts[0];
    await waitFor(async () => (await attempt()).session);
    const { state, session, shared } = await attempt();
    assert.deepEqual([state, Boolean(shared)], ['running', place.includes('shared')]);
    const sessions = async () => {
      const { live, can_act: canAct, jobs } = await json(get('/survey?run=one/1'));
      return [live, canAct, jobs.flatMap((job) => job.session ?? [])];
    };
    assert.deepEqual(await sessions(), [true, false, [session]]);
    assert.equal((await get('/survey?run=two/1')).text, 'the attempt has not begun yet');
    assert.equal((await json(get('/patch?of=one/1'))).problem, 'the attempt is not done');
    assert.deepEqual(partsOf((await gangway.ok('inspect', 'out', '--html', '-')).stdout, 'run'), []);

    const [{ name }] = JSON.parse((await gangway.ok('ls', '--json')).stdout);
    await gangway('exec', name, '-c', `touch ${go}`); // its sandbox may go before it has answered
    assert.equal((await program.done).code, 0);
    assert.deepEqual(await sessions(), [false, false, [session]]);
    assert.equal((await json(get('/batch'))).active, false);
    inspector.kill('SIGINT');
    assert.equal((await inspector.done).code, 0);
  });
}

test('a folder that is removed and made anew is read anew', async (t) => {
  const folder = join(done.here, 'anew');
  copyBatch(done.out, folder, 3);
  const { get } = await (await startInspector(here(t), 'anew')).enter();
  assert.equal((await json(get('/batch'))).tasks.length, 3);
  fs.rmSync(folder, { recursive: true });
  assert.match((await get('/batch')).text, /^cannot open anew/);
  copyBatch(done.out, folder, 2);
  assert.equal((await json(get('/batch'))).tasks.length, 2);
});

test('a folder that is no batch, and a JOB, are explained', async (t) => {
  assertRefused(await here(t)('inspect', 'app'), /app is not the folder of a batch/);
  assertRefused(await here(t)('inspect', './out/', 'good'), /takes no JOB/);
});
