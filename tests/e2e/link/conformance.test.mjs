// docs/internals/protocol.md against the real bridge, through a client that shares no code with ours.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { defer, paths, run, sha256, waitFor } from '../../fixtures/harness.mjs';
import { ALL_BYTES, MIB, gate, startBox } from '../../fixtures/jobs.mjs';
import { seededOffsets } from '../../fixtures/relay.mjs';
import { WireClient, binaryHeader, parseRecord } from '../../fixtures/wire-client.mjs';

const sh = (script) => ['sh', '-c', script];
const refused = (promise, code) => assert.rejects(promise, { code });

function connect(t, { url, token }, options) {
  const client = new WireClient(url, token, options);
  defer(t, () => client.drop());
  return client.connect();
}

/** A test that gets a new bridge, and a client of it. */
function wireTest(name, body) {
  test(name, { timeout: 120_000 }, async (t) => {
    const box = await startBox(t);
    await body(await connect(t, box), box, t);
  });
}

const spawnCat = (client, job = 'cat', more = {}) =>
  client.join('job.spawn', { job, argv: ['cat'], stdin: true, ...more }, { input: true });

async function assertEchoes({ input, journal }) {
  input.write('still here').end();
  assert.equal(String((await journal.rest()).stdout), 'still here');
}

describe('jobs', { concurrency: 2 }, () => {
  wireTest('cues put a report before their line, or after one that went on in parts, and lose no byte', async (client, box) => {
    const cues = { path: box.dir, state: box.state, stdin: { begin: ['go'] }, stdout: { end: ['done'] } };
    const script = `read a; touch one; echo '{"done"}'; read b; printf do; read c; rm one; echo ne; read d; touch two; printf rest`;
    const { input, journal } = await client.join('job.spawn', { job: 'cued', argv: sh(script), stdin: true, cues }, { input: true });
    let text = '';
    for (const [line, until] of [['go', /"done"}\n$/], ['go', /do$/], ['on', /"late".*\n$/]]) {
      input.write(`${line}\n`);
      while (!until.test(text)) text += (await journal.nextOfType('stdout')).data;
    }
    input.write('go\n');
    text += (await journal.rest()).stdout;
    const told = text.split('\n').map((line) => {
      if (!line.includes('gangway_cue')) return line;
      const { gangway_cue: cue, late, changes } = JSON.parse(line);
      return `${late ? 'late ' : ''}${cue} +${changes.added} -${changes.removed}`;
    });
    assert.deepEqual(told, ['begin + -', 'end +one -', '{"done"}', 'begin + -', 'done', 'late end + -one', 'begin + -', 'rest', 'end +two -', '']);
  });

  wireTest('the hello describes the bridge, and every job operation is on the page', async (client, box) => {
    const { protocol, scope, directory, state, instance, capabilities } = client.hello;
    assert.deepEqual([protocol, scope, directory, state], [1, 'owner', box.dir, box.state]);
    const status = await client.request('bridge.status');
    assert.deepEqual([status.instance, status.pid, status.port, status.live_jobs], [instance, box.pid, box.port, 0]);
    const page = fs.readFileSync(join(paths.root, 'docs/internals/protocol.md'), 'utf8');
    const documented = page.match(/(?<=^\| `)(job|bridge)\.\w+/gm);
    for (const op of documented) assert.ok(capabilities.includes(op), op);
    for (const op of capabilities.filter((name) => name.startsWith('job.'))) assert.ok(documented.includes(op), op);
  });

  wireTest('a journal tells the whole story, and is the same on disk', async (client, box) => {
    const argv = [...sh('cat; printf "$0$A" >&2; exit 7'), { base64: '/w==' }];
    const request = { job: 'j', argv, env: ['A=secret'], cwd: null, stdin: true, record: true, later: [1] };
    const { input, journal, offset } = await client.join('job.spawn', request, { input: true });
    input.write(ALL_BYTES).end();
    const { records, stdout, stderr, result } = await journal.rest();
    assert.equal(await input.closing(), undefined);
    assert.deepEqual([offset, stdout, stderr.toString('latin1')], [0, ALL_BYTES, '\xffsecret']);
    assert.deepEqual([result.reason, result.code, result.status], ['exited', 7, 7]);
    assert.deepEqual([records[0].type, records[0].data.argv, records[0].data.env], ['spawned', argv, ['A']]);
    assert.deepEqual(records.find(({ type }) => type === 'stdin_length').data, { length: 256 });
    assert.ok(records.every(({ checked, timeUs }) => checked && Math.abs(timeUs / 1000 - Date.now()) < 600_000));

    const job = await client.request('job.wait', { job: 'j' });
    assert.deepEqual([job.result, job.exit_offset, job.stdin_bytes], [result, records.at(-1).offset, 256]);
    assert.equal(job.argv_sha256, sha256(Buffer.from(`${argv.slice(0, 3).join('\0')}\0\xff\0`, 'latin1')));
    const folder = join(box.state, 'jobs', `${job.started_us}-j`);
    const segment = fs.readFileSync(join(folder, '0000000000000000.journal'));
    assert.equal(segment.toString('hex', 0, 20), `f747574a524e4c0a00000001${'0'.repeat(16)}`);
    for (const { offset: at, ...record } of records) assert.deepEqual(parseRecord(segment.subarray(20 + at)), record);
    assert.equal(JSON.parse(fs.readFileSync(join(folder, 'job.json'))).version, 1);
  });

  wireTest('requests are pipelined, and replies come as the work ends', async (client) => {
    const order = [];
    const note = (op, args) => client.request(op, { job: 'j', ...args }).then((reply) => order.push(op) && reply);
    const [, waited] = await Promise.all([note('job.spawn', { argv: ['sleep', '600'] }), note('job.wait'), note('job.get'), note('job.stop')]);
    assert.equal(order[0], 'job.get');
    assert.deepEqual([waited.result.signal, waited.result.stopped], ['TERM', true]);
    await client.request('job.remove', { job: 'j' });
    assert.deepEqual((await client.request('job.list')).jobs, []);
  });

  wireTest('a keyed input or note is taken once, from any client', async (client, box, t) => {
    const other = await connect(t, box);
    const { input, journal } = await spawnCat(client);
    await other.request('job.input', { job: 'cat', key: 'k', data: 'a\0' });
    await refused(client.request('job.input', { job: 'cat', key: 'k', data: 'b' }), 'exists');
    const big = randomBytes(MIB);
    const { reply, sender } = other.requestWithSender('job.input', { job: 'cat', size: big.length }, 'stream');
    sender.write(big).end();
    const rest = journal.rest();
    await reply;
    const data = 'x'.repeat(2 * MIB); // a record that is larger than the window
    const { offset } = await other.request('job.note', { job: 'cat', key: 'n', data });
    await refused(client.request('job.note', { job: 'cat', key: 'n', data: 1 }), 'exists');
    input.end();
    const { stdout, records } = await rest;
    assert.ok(stdout.equals(Buffer.concat([Buffer.from('a\0'), big])));
    assert.deepEqual(records.find((record) => record.offset === offset).data, { key: 'n', data });
  });

  wireTest('half a line never reaches the job', async (client, box, t) => {
    const cat = await spawnCat(client);
    const other = await connect(t, box);
    const { reply, sender } = other.requestWithSender('job.input', { job: 'cat', key: 'k', size: 100 }, 'stream');
    sender.write('half').close();
    await assert.rejects(reply);
    await other.request('job.input', { job: 'cat', key: 'k', data: '' });
    await assertEchoes(cat);
  });

  wireTest('a consumer is displaced, and its epoch does not win the job back', async (client, box, t) => {
    const first = await spawnCat(client);
    const second = await (await connect(t, box)).join('job.attach', { job: 'cat' }, { input: true });
    assert.deepEqual([await first.journal.closing(), await first.input.closing()], ['displaced', 'displaced']);
    assert.ok(second.epoch > first.epoch);
    await refused(client.join('job.attach', { job: 'cat', epoch: first.epoch }), 'displaced');
    await assertEchoes(second);
  });

  wireTest('a stalled stream holds up no other, and a stalled observer meets a gap', async (client, box) => {
    await client.join('job.spawn', { job: 'unread', argv: ['yes'] });
    const flood = await client.join('job.spawn', { job: 'j', argv: sh(`${gate()}; head -c 32M /dev/zero`) });
    const observer = await client.join('job.observe', { job: 'j' });
    box.open();
    assert.equal((await flood.journal.rest()).stdout.length, 32 * MIB);
    assert.equal((await client.request('job.get', { job: 'unread' })).blocked, 'unread');
    await refused(observer.journal.rest(), 'gap');
    await refused(client.join('job.attach', { job: 'j', from: 0 }), 'gap');
    assert.equal((await (await client.join('job.observe', { job: 'j' })).journal.rest()).result.code, 0);
  });
});

describe('connections', { concurrency: 2 }, () => {
  wireTest('data and requests come through 60 cuts once each', async (_, box, t) => {
    const relay = await box.relay();
    relay.cutAt('up', seededOffsets(1, 30, 2 * MIB));
    relay.cutAt('down', seededOffsets(2, 30, 2 * MIB));
    const client = await connect(t, { ...box, url: relay.url }, { reconnects: true });
    const { input, journal } = await spawnCat(client);
    const rest = journal.rest();
    const data = randomBytes(2 * MIB);
    for (let i = 0; i < 64; i++) {
      input.write(data.subarray((i * MIB) / 32, ((i + 1) * MIB) / 32));
      await client.request('job.note', { job: 'cat', data: i });
    }
    input.end();
    const { stdout, records } = await rest;
    assert.ok(stdout.equals(data));
    assert.deepEqual(records.filter(({ type }) => type === 'note').map((note) => note.data.data), [...Array(64).keys()]);
    assert.equal(relay.cuts, 60);
  });

  wireTest('a request whose reply was lost gives its first result, and does not run again', async (_, box, t) => {
    const relay = await box.relay();
    const client = await connect(t, { ...box, url: relay.url });
    await client.request('job.spawn', { job: 'j', argv: sh('cat >tally'), stdin: true });
    relay.dropReplies();
    const written = client.request('job.input', { job: 'j', data: 'x\n' });
    await waitFor(() => box.read('tally'));
    await client.connect(); // the old connection is still open
    await written;
    assert.equal((await client.request('job.get', { job: 'j' })).stdin_bytes, 2);
  });

  wireTest('messages may come one byte at a time, with pings between', async (client) => {
    client.transmit = (message) => {
      const bytes = Buffer.from(message);
      for (let at = 0; at < bytes.length; at++) {
        client.socket.send(bytes.subarray(at, at + 1), { binary: typeof message !== 'string', fin: false });
        client.socket.ping('between');
      }
      client.socket.send('', { fin: true });
    };
    await assertEchoes(await spawnCat(client, 'cat', { meta: { sign: '€' } }));
    assert.equal((await client.request('job.get', { job: 'cat' })).meta.sign, '€');
  });

  wireTest('after a goodbye or a restart the conversation is a new one', async (client, box, t) => {
    await client.request('job.spawn', { job: 'j', argv: ['sleep', '600'] });
    const first = client.hello;
    const waiting = refused(client.request('job.wait', { job: 'j' }), 'outcome_unknown');
    client.send({ op: 'bye' });
    assert.equal((await once(client, 'down'))[0], 1000);
    await client.connect();
    await waiting;
    assert.equal(client.hello.instance, first.instance);
    assert.equal((await client.request('job.get', { job: 'j' })).state, 'running');

    await client.request('bridge.stop');
    assert.equal((await box.program.done).code, 0);
    await startBox(t, { port: box.port, token: box.token, state: box.state });
    await client.connect();
    assert.notEqual(client.hello.instance, first.instance);
    await refused(client.request('job.get', { job: 'j' }), 'not_found');
  });

  wireTest("another token cannot take a client's conversation over", async (client, box, t) => {
    await client.request('token.add', { sha256: sha256('second'), scope: 'observer' });
    const second = Object.assign(new WireClient(box.url, 'second'), { id: client.id });
    defer(t, () => second.drop());
    await second.connect();
    assert.notEqual(second.hello.conversation, client.hello.conversation);
    await assertEchoes(await spawnCat(client));
  });

  wireTest('each scope may use what the page says, and nothing else', async (owner, box, t) => {
    const page = fs.readFileSync(join(paths.root, 'docs/internals/protocol.md'), 'utf8');
    const rows = [...page.matchAll(/^\| `((?:job|bridge)\.\w+)` \|([ RO]*)\|/gm)];
    assert.ok(rows.length >= 14);
    for (const [scope, mark] of [['restricted', 'R'], ['observer', 'O']]) {
      const args = ['authorize', '--state', box.state, '--token-sha256', sha256(scope), '--scope', scope];
      assert.equal((await run(paths.bridge, args)).code, 0);
      const client = await connect(t, { url: box.url, token: scope });
      const { capabilities } = client.hello;
      for (const [, op, marks] of rows) assert.equal(capabilities.includes(op), marks.includes(mark), `${scope}: ${op}`);
      for (const op of owner.hello.capabilities.filter((name) => !capabilities.includes(name))) {
        await refused(client.request(op), 'forbidden');
      }
      assert.deepEqual(capabilities.filter((op) => op.startsWith('token.')), []);
      if (scope === 'observer') assert.deepEqual(capabilities.filter((op) => !/^(job|bridge)\./.test(op)), []);
    }
  });
});

describe('bad input', { concurrency: 2 }, () => {
  wireTest('a bad request fails alone', async (client) => {
    const cat = await spawnCat(client);
    const argv = ['touch', 'ran'];
    await refused(client.request('job.dance'), 'unsupported');
    await refused(client.request(7), 'invalid');
    for (const bad of [
      { argv: undefined }, { argv: [] }, { argv: 'true' }, { argv: [1] }, { argv: ['a\0b'] }, { argv: [{ base64: '!' }] },
      { job: undefined }, { job: '' }, { job: '..' }, { job: 'a/b' }, { job: 'x'.repeat(65) },
      { env: { A: '1' } }, { env: ['=x'] }, { cwd: 1 }, { cwd: 'a\0' }, { stdin: 'yes' },
      { timeout_ms: -1 }, { timeout_ms: 1.5 }, { grace_ms: 1e30 }, { pty: true, rows: 65536 },
      { restart: true }, { checkpoints: true }, { meta: [] },
      { stream: 2 ** 32 }, { stream: cat.journal.id }, { stream: 90, stdin_stream: 90 }, { stream: 91, from: 'start' },
    ]) {
      await assert.rejects(client.request('job.spawn', { job: 'j', argv, ...bad }), { code: 'invalid' }, JSON.stringify(bad));
      await assert.rejects(client.request('job.get', { job: 'j' }), { code: 'not_found' }, JSON.stringify(bad));
    }
    for (const [op, bad] of [
      ['job.attach', {}], ['job.attach', { stream: 92, stdin_stream: 92 }], ['job.attach', { stream: 93, stdin_stream: 'x' }],
      ['job.observe', { stream: 94, from: 1e9 }], ['job.signal', { signal: 9 }], ['job.resize', { rows: 1, cols: 1 }],
      ['job.input', {}], ['job.input', { data: 'x', key: 'k'.repeat(257) }], ['job.note', {}], ['job.stop', { grace_ms: '1' }],
    ]) {
      await assert.rejects(client.request(op, { job: 'cat', ...bad }), { code: 'invalid' }, `${op} ${JSON.stringify(bad)}`);
    }
    await assertEchoes(cat);
  });

  wireTest('a violation ends only its own conversation', async (bystander, box, t) => {
    const cat = await spawnCat(bystander);
    const data = (offset, size) => ({ input }) => Buffer.concat([binaryHeader(1, input.id, offset), Buffer.alloc(size)]);
    const violations = [
      () => 'hello',
      () => '[]',
      () => '{"seq":99,"op":"noop"}',
      () => '{"op":"ack","through":99}',
      () => `${'{"a":'.repeat(33)}1${'}'.repeat(33)}`,
      () => `"${' '.repeat(4 * MIB)}"`,
      () => Buffer.from([1, 0, 0]),
      data(1, 1),
      ({ input }) => {
        input.client.send({ op: 'end', stream: input.id, offset: 5 });
        return data(0, 6)({ input });
      },
      ({ journal }) => binaryHeader(2, journal.id, 1e9, 0, 2e9),
    ];
    for (const [i, violation] of violations.entries()) {
      const client = await connect(t, box);
      const { conversation } = client.hello;
      client.transmit(violation(await client.join('job.spawn', { job: `j${i}`, argv: ['sleep', '600'], stdin: true }, { input: true })));
      const [code, reason] = await once(client, 'down');
      assert.ok(code === 1008 && reason, `violation ${i} closed with ${code}`);
      assert.notEqual((await client.connect()).hello.conversation, conversation);
      assert.equal((await client.request('job.get', { job: `j${i}` })).state, 'running');
    }
    await assertEchoes(cat);
  });

  wireTest('a message of exactly 4 MiB is taken, and one without a number is answered', async (client) => {
    const frame = JSON.stringify({ seq: 1, op: 'bridge.status', pad: '' });
    await client.request('bridge.status', { pad: ' '.repeat(4 * MIB - frame.length) });
    client.transmit('{"op":"job.list"}');
    const [reply] = await once(client, 'stray');
    assert.deepEqual([reply.re, reply.error.code], [0, 'invalid']);
  });
});
