// How long `gangway new` takes with bubblewrap's walls, beside a local sandbox that has none.
import { BWRAP, CLOSED, commandAs } from '../fixtures/bwrap.mjs';
import { race, report, runParts } from './kit.mjs';

const RATIO_MAX = 3;

await runParts({
  async ready(t) {
    const gangway = commandAs(t, {});
    const making = (flags, index) => (round) => gangway.ok('new', `box-${index}-${round}`, flags);
    const [local, ...boxes] = await race(...[['--provider', 'local'], BWRAP, CLOSED].map(making));
    for (const [index, name] of ['a bwrap box is ready', 'one with no network is ready'].entries()) {
      const ratio = boxes[index] / local;
      report(name, `${boxes[index].toFixed(0)} ms, ${ratio.toFixed(2)} times a local one's ${local.toFixed(0)} ms (at most ${RATIO_MAX})`, ratio <= RATIO_MAX);
    }
  },
});
