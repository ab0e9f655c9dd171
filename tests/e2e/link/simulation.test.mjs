// Runs the simulation of tests/simulation/, and shows that it notices a protocol that is broken.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { paths, plainTest, run, sanitized, scratch } from '../../fixtures/harness.mjs';

const SCHEDULES = 2000;

test(`each byte and operation arrives once and in order in ${SCHEDULES} schedules`, async () => {
  const first = sanitized ? 1 + SCHEDULES : 1;
  const { code, stdout, stderr } = await run(paths.fixture('simulate'), [first, SCHEDULES]);
  assert.equal(code, 0, stderr);
  const tally = JSON.parse(stdout);
  assert.equal(tally.schedules, SCHEDULES);
  for (const [what, count] of Object.entries(tally)) assert.ok(count > 100, `only ${count} ${what}`);
});

test('a seed decides everything', async () => {
  const tally = async (seed) => (await run(paths.fixture('simulate'), [seed, 20])).stdout;
  assert.equal(await tally(1), await tally(1));
  assert.notEqual(await tally(1), await tally(21));
});

const MUTANTS = [
  {
    fault: 'handles a repeated message again',
    file: 'mux.c',
    from: 'if (seq <= mux->received_seq)\n        return NULL;',
    to: 'if (seq <= mux->received_seq)\n        return mux->ops->message(mux, seq, message), NULL;',
    complaint: /ran twice|came twice/,
  },
  {
    fault: 'takes repeated bytes again',
    file: 'stream.c',
    from: 'size_t repeated = min_u64(stream->position - offset, len);',
    to: 'size_t repeated = 0;',
    also: ['stream->position = stream->limit = received;', 'stream->position = stream->limit = consumed;'],
    complaint: /lost, repeated or out of order|more than its share/,
  },
  {
    fault: 'does not send lost bytes again',
    file: 'stream.c',
    from: 'stream->position = stream->limit = received;',
    to: 'stream->limit = received;',
    complaint: /skips part of its stream|did not finish/,
  },
  {
    fault: 'does not send lost messages again',
    file: 'outbox.c',
    from: 'outbox->cursor = outbox->letters.next;',
    to: '',
    complaint: /skips a sequence number|did not finish/,
  },
  {
    fault: 'keeps the budget of a closed stream',
    file: 'stream.c',
    from: 'budget_settle(stream->mux->budget, &stream->window_share, 0);',
    to: '',
    complaint: /budget did not come back/,
  },
];

function replaceOnce(source, from, to) {
  assert.equal(source.split(from).length, 2, `the mutation no longer applies: ${from}`);
  return source.replace(from, to);
}

/** The changed file is linked ahead of the archive, and so takes the place of the real one. */
async function buildMutant(t, { file, from, to, also }) {
  let source = replaceOnce(readFileSync(join(paths.root, 'protocol/wire', file), 'utf8'), from, to);
  if (also) source = replaceOnce(source, ...also);
  const program = join(scratch(t), 'mutant');
  const objects = ['main', 'network', 'workload'].map((name) => `host/tests/simulation/${name}.o`);
  const args = ['-I', paths.root, '-o', program, '-xc', '-', '-xnone', ...objects, 'protocol.a', '-lm'];
  const built = await run('cc', args, { cwd: join(paths.build, 'obj'), input: source });
  assert.equal(built.code, 0, built.stderr);
  return program;
}

for (const mutant of MUTANTS) {
  plainTest(`it fails for a protocol that ${mutant.fault}`, async (t) => {
    const { code, stderr } = await run(await buildMutant(t, mutant), [1, SCHEDULES]);
    assert.equal(code, 1);
    assert.match(stderr, mutant.complaint);
  });
}
