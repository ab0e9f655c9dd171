// `gangway batch` on the kit of tasks, with its list in `here` and its results in `here`/out.
import * as fs from 'node:fs';
import { join } from 'node:path';
import { parseLines } from '../../fixtures/agents.mjs';
import { waitFor } from '../../fixtures/harness.mjs';
import { startTasks } from '../../fixtures/tasks.mjs';

export async function startBatches(t, options = { kind: 'fake' }) {
  const kit = await startTasks(t, options);
  const { gangway, here, flags } = kit;
  const path = (name) => join(here, name);
  const text = (name) => (fs.existsSync(path(name)) ? fs.readFileSync(path(name), 'utf8') : '');
  const words = (args) => ['batch', 'tasks', '--out', 'out', flags, ...args];
  return {
    ...kit,
    path,
    text,
    /** Each is a prompt, or an object for a line of JSON. */
    list: (...tasks) => fs.writeFileSync(path('tasks'), tasks.flat().map((task) => `${task.trim ? task : JSON.stringify(task)}\n`).join('')),
    batch: (...args) => gangway(...words(args)),
    begin: (...args) => gangway.start(...words(args)),
    results: () => parseLines(text('out/results.jsonl')),
    states: () => Object.fromEntries(parseLines(text('out/results.jsonl')).map(({ id, attempt, state }) => [`${id}/${attempt}`, state])),
    events: (type) => parseLines(text('out/events.jsonl').replace(/[^\n]*$/, '')).filter((event) => event.type === type),
    /** For the fake agent: notes that it ran, and writes a file of its own. */
    noted: (id, more = 'true') => ({ id, prompt: `shell echo ${id} >>${path('ran')}; echo ${id} >${id}.txt; ${more}` }),
    ran: () => text('ran').split('\n').filter(Boolean).sort(),
    /** A shell command that waits for release(). */
    held: `until [ -e ${path('go')} ]; do sleep 0.05; done`,
    release: () => fs.writeFileSync(path('go'), ''),
    untilRan: (count) => waitFor(() => text('ran').split('\n').length > count, { timeout: 60_000 }),
    /** What the host still keeps of tasks and sandboxes. */
    leftovers: () => ['tasks', 'patches', 'sandboxes'].flatMap((folder) => {
      const at = join(gangway.env.GANGWAY_HOME, folder);
      return fs.existsSync(at) ? fs.readdirSync(at).map((name) => `${folder}/${name}`) : [];
    }),
  };
}
