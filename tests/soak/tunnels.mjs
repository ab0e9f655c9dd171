// The tunnels of the mix. Each leads to the stage's echo server.
import { once } from 'node:events';
import net from 'node:net';
import { buffer } from 'node:stream/consumers';
import { BRIEF, FORWARD, LASTING } from './host.mjs';
import { until } from './operation.mjs';
import { MIB } from './stage.mjs';

function connect(op, port) {
  op.books.connectionsMade++;
  return net.connect({ host: '127.0.0.1', port, allowHalfOpen: true });
}

async function echoThrough(op, port) {
  const { bytes } = op.payload(4 * MIB);
  op.same(await buffer(connect(op, port).end(bytes)), bytes);
}

/** Each gives the port that listens. */
const forward = (lane, slot, echo) => lane.text('forward', slot, 0, echo.port, 0);
const reverse = (lane, slot, echo, port = 0) => lane.text('forward', slot, echo.port, port, FORWARD.REVERSE);

/** Opens what lasts through the run, on links that are busy with other work. */
export async function openLastingTunnels({ host, echo }) {
  echo.entrances = [await forward(host.lanes.jobs, LASTING, echo), await reverse(host.lanes.files, LASTING, echo)];
}

export const lastingTunnels = {
  tunnels: (op) => Promise.all(op.stage.echo.entrances.flatMap((port) => [echoThrough(op, port), echoThrough(op, port)])),
};

export const libraryTunnels = {
  async forward(op) {
    await echoThrough(op, await (op.below(2) ? forward : reverse)(op.lane, BRIEF, op.stage.echo));
    await op.lane.call('close_forward', BRIEF);
  },

  // The port outlives a killed host on purpose, until another takes it over.
  async hostKilledInTunnel(op) {
    let port, caller;
    await op.killedDuring(['forward', 'box', '--reverse', '--json', `${op.stage.echo.port}:0`], async (host) => {
      port = JSON.parse(await until(() => host.stdout)).remote_port;
      caller = connect(op, port).on('error', () => {});
      caller.write('x');
      await once(caller, 'data');
    });
    await reverse(op.lane, BRIEF, op.stage.echo, port);
    await until(() => caller.destroyed);
    await echoThrough(op, port);
    await op.lane.call('close_forward', BRIEF);
  },
};
