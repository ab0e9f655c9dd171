// What is done to the link while the mix runs.
import { setTimeout as sleep } from 'node:timers/promises';
import { MIB } from './stage.mjs';

const PAUSE_MAX_MS = 2500;

/** Each takes the relay, and `below(n)` for a random number. */
const FAULTS = {
  cut: (relay) => relay.cut(),

  cutInMidFrame(relay, below) {
    for (const way of ['up', 'down']) relay.cutAt(way, [relay.bytes[way] + 1 + below(MIB)]);
  },

  // Thawing also wakes the black holes, whose stale bytes then arrive late.
  async stall(relay, below) {
    relay.freeze();
    await sleep(below(2500));
    relay.thaw();
  },

  blackHole: (relay) => relay.freezeOpen(),

  lostReplies: (relay) => relay.dropReplies(),

  async slow(relay, below) {
    Object.assign(relay.options, { delayMs: below(50), bytesPerSecond: (1 + below(8)) * MIB });
    await sleep(below(2500));
    Object.assign(relay.options, { delayMs: 0, bytesPerSecond: Infinity });
  },
};

/** Does one thing after another until `signal` aborts, counts each, and leaves the relay sound. */
export async function disturb(relay, random, signal, counts) {
  const below = (limit) => Math.floor(random() * limit);
  while (!signal.aborted) {
    const name = Object.keys(FAULTS)[below(Object.keys(FAULTS).length)];
    counts[name] = (counts[name] ?? 0) + 1;
    await FAULTS[name](relay, below);
    await sleep(below(PAUSE_MAX_MS), null, { signal }).catch(() => {});
  }
  relay.cutAt('up', []);
  relay.cutAt('down', []);
  relay.cut();
}
