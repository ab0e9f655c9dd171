// Keeps `make soak` working: its shortest run, and its rule for growth.
import assert from 'node:assert/strict';
import { plainTest } from '../../fixtures/harness.mjs';
import { judge } from '../../soak/measure.mjs';
import { soak } from '../../soak/soak.mjs';

const failures = (rows) => rows.filter(({ failed }) => failed).map(({ name }) => name);

plainTest('one round of the soak run loses nothing, and each store keeps to its bound', async (t) => {
  const { rows } = await soak(t, { seconds: 0, rounds: 1, seed: 1 });
  const left = Object.fromEntries(rows.map(({ name, last }) => [name, last]));
  // The job and the agent that last, each under its keeper, and the filter of the agent's cues.
  assert.deepEqual([left['child processes'], left.zombies], [5, 0]);
});

plainTest('a steady leak counts as growth, and neither warming up nor one odd sample does', () => {
  const verdict = (name, value) => failures(judge(Array.from({ length: 20 }, (_, i) => ({ [name]: value(i) }))));
  const memory = 'bridge memory, KiB';
  assert.deepEqual(verdict(memory, (i) => 3000 + 20 * i), [memory]);
  assert.deepEqual(verdict(memory, (i) => (i === 19 ? 0 : 3000 + 20 * i)), [memory]);
  assert.deepEqual(verdict(memory, (i) => Math.min(i, 4) * 1000), []);
  assert.deepEqual(verdict(memory, (i) => (i === 19 ? 9000 : 3000)), []);
  assert.deepEqual(verdict('bridge descriptors', (i) => (i < 19 ? 20 : 21)), ['bridge descriptors']);
  assert.deepEqual(verdict('zombies', () => 1), ['zombies']);
});
