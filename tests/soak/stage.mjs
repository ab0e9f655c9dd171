// All that lasts through a run: the bridge, the relay before it, the host, the model, an echo server
// for the tunnels, and a second bridge to kill, on a small disk.
import { createCipheriv, createHash } from 'node:crypto';
import { once } from 'node:events';
import * as fs from 'node:fs';
import net from 'node:net';
import { join } from 'node:path';
import { agentEnvironments } from '../fixtures/agents.mjs';
import { defer, paths, scratch, start, startBridge } from '../fixtures/harness.mjs';
import { Relay } from '../fixtures/relay.mjs';
import { startOnSmallDisk } from '../scarcity/kit.mjs';
import { startHost } from './host.mjs';

export const KIB = 1024;
export const MIB = 1024 * KIB;

// Small, so that every round fills them.
export const TOTAL_QUOTA = 48 * MIB;
export const JOB_QUOTA = 8 * MIB;
export const SMALL_DISK = 12 * MIB;

/** The bytes that all payloads are cut from. Jobs find them in the file `pool`. */
function makePool(seed) {
  const key = createHash('sha256').update(String(seed)).digest();
  return createCipheriv('aes-256-ctr', key, Buffer.alloc(16)).update(Buffer.alloc(8 * MIB));
}

async function startEcho(t) {
  const echo = { connections: 0 };
  const server = net.createServer({ allowHalfOpen: true }, (socket) => {
    echo.connections++;
    socket.on('error', () => {}).unref().pipe(socket); // a killed host resets its callers
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  defer(t, () => server.close());
  return Object.assign(echo, { port: server.address().port });
}

/** Unlike startModel(), it logs no requests: those of a long conversation would fill the disk. */
async function startSilentModel(t) {
  const [, url] = await start(t, process.execPath, [paths.model, '0']).waitForOutput(/^(http:\S+)\n/);
  return url;
}

export async function setStage(t, seed) {
  const args = ['--total-quota', String(TOTAL_QUOTA), '--job-quota', String(JOB_QUOTA)];
  const bridge = await startBridge(t, { ...agentEnvironments(t, await startSilentModel(t)), args });
  const relay = await Relay.start(bridge.port);
  defer(t, () => relay.kill());
  await bridge.gangway.ok('link', 'box', relay.url);
  const pool = makePool(seed);
  fs.writeFileSync(join(bridge.dir, 'pool'), pool);
  return {
    bridge,
    victim: await startOnSmallDisk(t, SMALL_DISK, args),
    relay,
    pool,
    here: scratch(t),
    echo: await startEcho(t),
    host: startHost(t, relay.url, bridge.gangway.env, ['jobs', 'files', 'agents']),
  };
}
