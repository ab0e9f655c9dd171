// A child's stdio through Gangway, beside the limit (raw TCP) and the peers; then what the bridge
// and the library cost. docs/reference/performance.md has the method. Arguments choose among the parts.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import * as fs from 'node:fs';
import net from 'node:net';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { commandLine, defer, descendants, paths, scratch, sha256, start, startBridge, waitFor } from '../fixtures/harness.mjs';
import { Relay } from '../fixtures/relay.mjs';
import { freePort, interleave, median, report, runParts, startSshd, succeed } from './kit.mjs';

const BULK_MIB = 1024;
const ECHOES = 5000;
const TOKEN = 'bench';
const FAR_END = ['sh', '-c', 'read -r line; eval "$line"'];

const program = (name) => join(dirname(paths.bridge), 'bench', name);
const ratio = (value) => `${value.toFixed(2)}x`;
const kibOf = (pid, file, field) => Number(fs.readFileSync(`/proc/${pid}/${file}`, 'utf8').match(`\\b${field}:\\s*(\\d+)`)[1]);
const sum = (values) => values.reduce((a, b) => a + b, 0);

async function measure(name, ...args) {
  const { stdout } = await succeed(program(name), args.map(String), { env: { GANGWAY_TOKEN: TOKEN } });
  return JSON.parse(stdout);
}

const ourBridge = (t) => startBridge(t, { token: TOKEN });

async function portOf(server) {
  return Number((await server.waitForOutput(/^\d+\n/))[0]);
}

function answers(port) {
  const socket = net.connect(port, '127.0.0.1');
  return once(socket, 'connect').then(() => true, () => false).finally(() => socket.destroy());
}

const websocketdArgs = (port) => [`--port=${port}`, '--address=127.0.0.1', '--binary', '--loglevel=none', ...FAR_END];

async function startWebsocketd(t) {
  const port = await freePort();
  start(t, 'websocketd', websocketdArgs(port));
  await waitFor(() => answers(port));
  return port;
}

async function relayTo(t, port, options) {
  const relay = await Relay.start(port, options);
  defer(t, () => relay.kill());
  return relay;
}

/** CPU seconds that the whole machine has spent: client, server, child and kernel alike. */
function machineCpu() {
  const [user, nice, system, , , irq, softirq] = fs.readFileSync('/proc/stat', 'utf8').split(/\s+/).slice(1, 8).map(Number);
  return sum([user, nice, system, irq, softirq]) / 100;
}

/** MiB/s for `dd` alone into a file, which is the limit for a recorded job. */
async function fillFile(path) {
  const began = performance.now();
  await succeed('dd', ['if=/dev/zero', `of=${path}`, 'bs=1M', `count=${BULK_MIB}`]);
  const rate = BULK_MIB / ((performance.now() - began) / 1000);
  fs.rmSync(path);
  return rate;
}

/** The median figure and CPU seconds of each transport, or of a function in its place, by name. */
async function compare(transports, work, amount) {
  const results = await interleave(
    Object.values(transports).map((transport) => async () => {
      const before = machineCpu();
      const figure = await (Array.isArray(transport) ? measure('stdio-client', work, amount, ...transport) : transport());
      return { figure, cpu: machineCpu() - before };
    }),
  );
  const summary = (rounds) => ({ figure: median(rounds.map((r) => r.figure)), cpu: median(rounds.map((r) => r.cpu)) });
  return Object.fromEntries(Object.keys(transports).map((name, i) => [name, summary(results[i])]));
}

async function stdio(t) {
  const { url } = await ourBridge(t);
  const nodeRelay = new URL('ws-relay.mjs', import.meta.url).pathname;
  const peers = {
    websocketd: ['ws', await startWebsocketd(t)],
    'Node ws': ['ws', await portOf(start(t, process.execPath, [nodeRelay, ...FAR_END]))],
    OpenSSH: ['pipe', `exec ${await startSshd(t)} 127.0.0.1 'read -r line; eval "$line"'`],
  };
  const all = { 'raw TCP': ['tcp', await portOf(start(t, program('tcp-relay'), FAR_END))], Gangway: ['gangway', url], ...peers };
  const file = join(scratch(t), 'file');
  const down = await compare({ 'dd to a file': () => fillFile(file), ...all, recorded: ['recorded', url] }, 'down', BULK_MIB);
  const up = await compare(all, 'up', BULK_MIB);
  const echo = await compare(all, 'echo', ECHOES);

  const bulk = (result) => (result ? `${result.figure.toFixed(0).padStart(5)} MiB/s ${result.cpu.toFixed(2).padStart(5)} CPU s/GiB` : ''.padEnd(27));
  report('', `${'stdout'.padEnd(30)}${'stdin'.padEnd(30)}echo`);
  for (const name of Object.keys(down)) report(name, `${bulk(down[name])}   ${bulk(up[name])}   ${echo[name] ? `${echo[name].figure.toFixed(0)} µs` : ''}`);

  const best = (results, pick) => pick(...Object.keys(peers).map((name) => results[name].figure));
  const against = (results, pick) => [results['raw TCP'].figure, best(results, pick)].map((other) => results.Gangway.figure / other);
  const show = (name, [raw, peer], met) => report(name, `${ratio(raw)} raw TCP, ${ratio(peer)} the best peer`, met(raw, peer));
  show('stdout (0.85x, 1.5x)', against(down, Math.max), (raw, peer) => raw >= 0.85 && peer >= 1.5);
  show('stdin (0.7x, 1.4x)', against(up, Math.max), (raw, peer) => raw >= 0.7 && peer >= 1.4);
  show('echo time (1.5x, under 1x)', against(echo, Math.min), (raw, peer) => raw <= 1.5 && peer < 1);
  const recorded = down.recorded.figure / best(down, Math.max);
  report('recorded stdout (1x)', `${ratio(recorded)} the best peer, ${ratio(down.recorded.figure / down['dd to a file'].figure)} dd to a file`, recorded >= 1);
}

async function mixed(t) {
  const roundTrip = 50;
  const relay = await relayTo(t, (await ourBridge(t)).port, { delayMs: roundTrip / 2, bytesPerSecond: 100e6 / 8 });
  const [rounds] = await interleave([() => measure('link-client', 'mixed', 300, relay.url)]);
  const middle = (field) => median(rounds.map((round) => round[field]));
  const trips = (ms) => (ms / roundTrip).toFixed(2);
  const tails = `p99 ${trips(middle('p99Ms'))} (${rounds.map((round) => trips(round.p99Ms)).join(', ')})`;
  const figures = `p50 ${trips(middle('p50Ms'))}, ${tails} round trips; ${middle('downMbit')} down and ${middle('upMbit')} up of 100 Mbit/s`;
  report('echo beside bulk (p99 2)', figures, middle('p99Ms') <= 2 * roundTrip);
}

async function far(t) {
  const options = { delayMs: 50 };
  const raw = await relayTo(t, await portOf(start(t, program('tcp-relay'), FAR_END)), options);
  const ours = await relayTo(t, (await ourBridge(t)).port, options);
  for (const work of ['down', 'up']) {
    const { Gangway, tcp } = await compare({ Gangway: ['gangway', ours.url], tcp: ['tcp', new URL(raw.url).port] }, work, BULK_MIB);
    const figures = `${Gangway.figure.toFixed(0)} MiB/s, ${ratio(Gangway.figure / tcp.figure)} raw TCP`;
    report(`${work} over 100 ms (0.8x or 100)`, figures, Gangway.figure >= Math.min(100, 0.8 * tcp.figure));
  }
}

async function spawning(t) {
  const roundTrip = 100;
  const bridge = await ourBridge(t);
  const { remoteMs, localMs } = await measure('link-client', 'true', 500, bridge.url);
  report('true on loopback (2.5x)', `${remoteMs} ms, ${ratio(remoteMs / localMs)} a local spawn`, remoteMs <= 2.5 * localMs);
  const relay = await relayTo(t, bridge.port, { delayMs: roundTrip / 2 });
  const trips = (await measure('link-client', 'true', 21, relay.url)).remoteMs / roundTrip;
  report('true over 100 ms (1 round trip)', `${trips.toFixed(2)} round trips`, Math.round(trips) === 1);
}

/** From the spawn until a connection is accepted. */
async function readyMs(file, argsFor) {
  const port = await freePort();
  const began = performance.now();
  const child = spawn(file, argsFor(port), { stdio: 'ignore', env: { PATH: process.env.PATH } });
  while (!(await answers(port))) if (child.exitCode !== null) throw new Error(`${file} did not start`);
  const took = performance.now() - began;
  child.kill();
  await once(child, 'exit');
  return took;
}

async function footprint(t) {
  const size = fs.statSync(paths.bridge).size / 1024;
  report('bridge on disk (768 KiB)', `${size.toFixed(0)} KiB`, size <= 768);

  const { pid, program: guardian } = await ourBridge(t);
  const nodeRelay = start(t, process.execPath, [new URL('ws-relay.mjs', import.meta.url).pathname, ...FAR_END]);
  await portOf(nodeRelay);
  await sleep(1000);
  const switches = () => sum([pid, guardian.pid].map((id) => kibOf(id, 'status', 'voluntary_ctxt_switches')));
  const before = switches();
  await sleep(5000);
  // The guardian's code is the bridge's, so only its data counts.
  const rss = kibOf(pid, 'status', 'VmRSS') + kibOf(guardian.pid, 'status', 'RssAnon');
  const node = kibOf(nodeRelay.pid, 'status', 'VmRSS');
  report('bridge idle (1536 KiB)', `${rss} KiB RSS, 1/${(node / rss).toFixed(0)} of the Node relay's`, rss <= 1536);
  report('wake-ups while idle', `${switches() - before} in 5 s`, switches() - before <= 1);

  const state = join(scratch(t), 'state');
  const times = await interleave([
    () => readyMs(paths.bridge, (port) => ['--port', port, '--bind', '127.0.0.1', '--state', state, '--token-sha256', sha256(TOKEN)]),
    () => readyMs('websocketd', websocketdArgs),
  ]);
  const [ours, theirs] = times.map(median);
  report('ready (before websocketd)', `${ours.toFixed(1)} ms, websocketd ${theirs.toFixed(1)} ms`, ours < theirs);
}

async function idleJobs(t) {
  const count = 1000;
  const { pid, url } = await ourBridge(t);
  await measure('link-client', 'idle', count, url);
  await sleep(3000);
  const keepers = descendants(pid).filter((id) => commandLine(id).startsWith('gangway-keeper'));
  const each = sum([pid, ...keepers].map((id) => kibOf(id, 'smaps_rollup', 'Pss'))) / count;
  report('1,000 idle jobs (200 KiB each)', `${each.toFixed(0)} KiB PSS each, with ${keepers.length} keepers`, each <= 200 && keepers.length === count);
}

async function manyBridges(t) {
  const root = scratch(t);
  const urls = [];
  for (let i = 0; i < 1000; i++) {
    const args = ['--port', '0', '--bind', '127.0.0.1', '--state', join(root, String(i)), '--token-sha256', sha256(TOKEN), '--daemon'];
    urls.push(`ws://127.0.0.1:${JSON.parse((await succeed(paths.bridge, args)).stdout).port}`);
  }
  const results = await interleave([100, 1000].map((count) => () => measure('link-client', 'many', count, ...urls)));
  const [few, many] = results.map((rounds) => median(rounds.map((r) => r.cpuUsPerJob)));
  const memory = median(results[1].map((r) => r.kibPerLink));
  report('1,000 links (256 KiB each)', `${memory} KiB each`, memory <= 256);
  report('cost from 100 to 1,000 (linear)', `${few} and ${many} µs of host CPU for a job, ${ratio(many / few)}`, many <= 1.5 * few);
}

await runParts({ stdio, mixed, far, spawning, footprint, idleJobs, manyBridges });
