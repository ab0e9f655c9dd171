// A use of every operation, for tests that starve the bridge meanwhile. Each one either gets the
// right result, or throws a refusal; a wrong result fails an assertion.
import assert from 'node:assert/strict';
import { EventEmitter, once } from 'node:events';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { paths, run, sha256 } from '../fixtures/harness.mjs';
import { Pieces } from '../fixtures/pieces.mjs';
import { WireClient } from '../fixtures/wire-client.mjs';

const TEXT = 'some text';
const refusal = (code, message) => Object.assign(new Error(message), { code });

/** A stream from the bridge, of under 64 KiB. `bytes` promises all of it. */
function receive(client, id) {
  const parts = [];
  const events = new EventEmitter();
  let size;
  const check = () => Buffer.concat(parts).length === size && events.emit('end');
  client.streams.set(id, {
    takeData: (_, data) => parts.push(data) && check(),
    takeEnd: (offset) => (size = offset) + check(),
    takeClose: (error) => error && events.emit('end', error),
  });
  const bytes = once(events, 'end').then(([error]) => {
    if (error) throw refusal(error.code, error.message);
    client.send({ op: 'close', stream: id, offset: size });
    return Buffer.concat(parts);
  });
  bytes.catch(() => {}); // the reply has the same error
  return { id, bytes, parts };
}

/** A request with a stream each way, or only one. Gives what came back. */
async function exchange(client, op, args, { input, inputKey = 'input', outputKey }) {
  const output = outputKey && receive(client, 1e6 + client.streams.size);
  const all = output ? { ...args, [outputKey]: output.id } : args;
  if (input === undefined) {
    await client.request(op, all);
  } else {
    const { reply, sender } = client.requestWithSender(op, all, inputKey);
    sender.write(input).end();
    await reply;
  }
  return output?.bytes;
}

function checkEnding({ reason, cause, message, code }) {
  if (reason === 'not_started') throw refusal(cause, message);
  assert.deepEqual([reason, code], ['exited', 0]);
}

async function runJob(client, job, args, act = () => {}) {
  const started = await client.join('job.spawn', { job, ...args }, { input: Boolean(args.stdin) });
  let refused;
  const acting = Promise.resolve(act(started)).catch((error) => {
    refused = error;
    return client.request('job.stop', { job }); // it would wait for its input
  });
  const [{ stdout, result }] = await Promise.all([started.journal.rest(), acting]);
  if (refused && result.reason !== 'not_started') throw refused;
  checkEnding(result);
  return String(stdout);
}

async function feed(sender) {
  sender.write(TEXT).end();
  const code = await sender.closing();
  if (code) throw refusal(code, sender.error.message);
}

/** By name: `({client, name, dir, box}) => Promise`. `name` is new each time, and `dir` is its folder. */
export const REQUESTS = {
  async 'the status and the log'({ client }) {
    assert.ok((await client.request('bridge.status')).pid > 0);
    assert.match((await client.request('bridge.log')).text, /connects/);
    assert.ok(Array.isArray((await client.request('job.list')).jobs));
  },

  async 'the control socket'({ box }) {
    const { code, stdout, stderr } = await run(paths.bridge, ['status', '--state', box.state]);
    if (code !== 0) throw refusal('io', stderr);
    assert.equal(JSON.parse(stdout).pid, box.pid);
  },

  async 'a long message'({ client }) {
    assert.ok((await client.request('bridge.status', { pad: Array(100_000).fill('x') })).pid > 0);
  },

  async tokens({ client, name }) {
    await client.request('token.add', { sha256: sha256(name), name, ttl_ms: 600_000 });
    assert.ok((await client.request('token.list')).tokens.some((token) => token.name === name));
    await client.request('token.revoke', { id: sha256(name) });
  },

  async 'a job with stdin'({ client, name, dir }) {
    const args = { argv: ['cat'], stdin: true, cwd: dir, env: ['A=b'], meta: { a: 1 } };
    assert.equal(await runJob(client, name, args, ({ input }) => feed(input)), TEXT);
  },

  async 'a job on a terminal'({ client, name }) {
    const printed = await runJob(client, name, { argv: ['sh', '-c', 'read -r line; stty size'], pty: true, stdin: true }, async () => {
      await client.request('job.resize', { job: name, rows: 7, cols: 9 });
      await client.request('job.signal', { job: name, signal: 'CONT' });
      await client.request('job.input', { job: name, data: '\n' });
    });
    assert.match(printed, /7 9/);
  },

  async 'a recorded job with notes and whole inputs'({ client, name }) {
    const args = { argv: ['cat'], stdin: true, record: true, record_stdin: true, checkpoints: true };
    const printed = await runJob(client, name, args, async ({ input }) => {
      await client.request('job.note', { job: name, key: 'note', data: { a: 1 }, checkpoint: 0 });
      await exchange(client, 'job.input', { job: name, key: 'input', size: 2 }, { input: '> ', inputKey: 'stream' });
      await feed(input);
    });
    assert.equal(printed, `> ${TEXT}`);
  },

  async 'a detached job, looked at and stopped'({ client, name }) {
    const job = { job: name };
    const { result } = await client.request('job.spawn', { ...job, argv: ['sleep', '600'], record: true, timeout_ms: 600_000 });
    if (result) checkEnding(result);
    assert.ok(Array.isArray((await client.request('job.get', { ...job, processes: true })).processes));
    for (const reply of await Promise.all([client.request('job.wait', job), client.request('job.stop', job)])) {
      assert.equal(reply.result.signal, 'TERM');
    }
    for (const op of ['job.observe', 'job.attach']) {
      assert.equal((await (await client.join(op, job)).journal.rest()).result.signal, 'TERM');
    }
    await client.request('job.remove', job);
  },

  async 'a job that reports its changes'({ client, name, dir }) {
    await runJob(client, name, { argv: ['touch', 'made'], cwd: dir, changes: true });
    assert.ok(fs.existsSync(join(dir, 'made')));
  },

  async 'names of files'({ client, dir }) {
    const path = join(dir, 'a/b');
    await client.request('fs.mkdir', { path });
    await client.request('fs.chmod', { path, mode: 0o750 });
    await client.request('fs.symlink', { path: `${path}/link`, target: 'file' });
    await client.request('fs.move', { from: `${path}/link`, to: `${path}/moved` });
    assert.equal((await client.request('fs.stat', { path })).mode, 0o750);
    assert.deepEqual((await client.request('fs.list', { path })).entries.map(({ name, target }) => [name, target]), [['moved', 'file']]);
    await client.request('fs.remove', { path: join(dir, 'a'), recursive: true });
    assert.deepEqual(fs.readdirSync(dir), ['file']);
  },

  async 'the content of a file'({ client, dir }) {
    const path = join(dir, 'file');
    const content = new Pieces().content('new').bytes;
    try {
      await exchange(client, 'fs.write', { path }, { input: content });
    } finally {
      assert.ok([TEXT, 'new'].includes(fs.readFileSync(path, 'utf8')));
    }
    assert.deepEqual(await exchange(client, 'fs.read', { path }, { outputKey: 'output' }), content);
  },

  async 'a tree'({ client, dir: path }) {
    const file = { path: 'sub/put', action: 'make', size: 3 };
    const input = new Pieces().entry({ path: 'sub', type: 'directory', action: 'make' }).entry(file).content('put').end().bytes;
    await exchange(client, 'fs.put', { path }, { input });
    assert.equal(fs.readFileSync(join(path, file.path), 'utf8'), 'put');
    fs.writeFileSync(join(path, '.gitignore'), 'ignored\n');
    for (const name of ['ignored', 'excluded']) fs.writeFileSync(join(path, name), '');
    const listed = await exchange(client, 'fs.scan', { path, gitignore: true, exclude: ['excluded'] }, { outputKey: 'output' });
    assert.deepEqual(['file\0', file.path, 'ignored', 'excluded'].map((name) => listed.includes(name)), [true, true, false, false]);
    const wanted = new Pieces().list([{ path: 'file' }]).bytes;
    assert.ok((await exchange(client, 'fs.get', { path }, { input: wanted, outputKey: 'output' })).includes(TEXT));
  },

  async 'a watch'({ client, dir: path }) {
    const { id, parts } = receive(client, 1);
    const stream = client.streams.get(id);
    const { takeData } = stream;
    stream.takeData = (...args) => {
      takeData(...args);
      fs.rmSync(path, { recursive: true, force: true }); // it is ready, and this ends it
    };
    await client.request('fs.watch', { path, output: id });
    assert.ok(parts.length > 0);
  },

  async 'a report of changes'({ client, name, dir }) {
    await client.request('changes.start', { name, path: dir });
    fs.writeFileSync(join(dir, 'made'), '');
    const { changes } = await client.request('changes.report', { name, key: 'key' });
    if (changes.error) throw refusal(changes.error.code, changes.error.message);
    if (changes.truncated) throw refusal('no_memory', 'the report says that it is not whole');
    assert.deepEqual(changes.added, ['made']);
    await client.request('changes.forget', { name });
  },

  async tunnels({ client, name }) {
    const { port } = await client.request('tunnel.listen', { name });
    const carry = (op, args, input) => exchange(client, op, args, { input, inputKey: 'up', outputKey: 'down' });
    const heard = await Promise.all([carry('tunnel.accept', { name }, 'answer'), carry('tunnel.connect', { port }, 'question')]);
    assert.deepEqual(heard.map(String), ['question', 'answer']);
    await client.request('tunnel.unlisten', { name });
  },
};

let serial = 0;

/** What a request leaves behind when it is cut short. */
export async function tidyUp(owner, name) {
  const gone = (error) => assert.equal(error.code, 'not_found', error.message);
  const ops = [['job.remove', { job: name }], ['tunnel.unlisten', { name }], ['changes.forget', { name }], ['token.revoke', { id: sha256(name) }]];
  await Promise.all(ops.map(([op, args]) => owner.request(op, args).catch(gone)));
}

/**
 * Runs one of REQUESTS as a new client. `starve(client)` is called once that is connected. Gives the
 * `name` that it used, and `refused`: nothing, an error, or why the bridge ended the conversation.
 */
export async function attempt(box, request, starve = () => {}) {
  const name = `n${++serial}`;
  const dir = join(box.dir, name);
  fs.mkdirSync(dir);
  fs.writeFileSync(join(dir, 'file'), TEXT);
  const { uid, gid } = fs.statSync(box.state);
  for (const path of [dir, join(dir, 'file')]) fs.chownSync(path, uid, gid);
  const client = new WireClient(box.url, box.token);
  const ended = once(client, 'down').then(([code, reason]) => Promise.reject(refusal('ended', `${code} ${reason}`)));
  const work = client.connect().then(() => starve(client)).then(() => request({ client, name, dir, box }));
  const refused = await Promise.race([work, ended]).then(() => undefined, (error) => error);
  for (const promise of [work, ended]) promise.catch(() => {});
  client.send({ op: 'bye' });
  client.socket.close();
  if (refused && (refused instanceof assert.AssertionError || !refused.code)) throw refused;
  return { name, refused };
}
