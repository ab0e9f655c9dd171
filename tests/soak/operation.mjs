// What each operation of the mix is given, and the books that tell whether anything was lost or
// done twice.
import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { waitFor } from '../fixtures/harness.mjs';

/** Far beyond any run of faults: what takes longer is stuck. */
export const PATIENCE_MS = 180_000;

export const until = (condition) => waitFor(condition, { timeout: PATIENCE_MS });

export class Books {
  operations = {};
  bytesCompared = 0;
  effectsCounted = 0;
  hostsKilled = 0;
  connectionsMade = 0;
  /** The lines that the sandbox's file `tally` must hold at the next quiet point. */
  expected = [];

  /** Every effect that was asked for has happened once, and no other. */
  audit({ bridge, echo }) {
    const path = join(bridge.dir, 'tally');
    const found = fs.readFileSync(path, 'utf8').split('\n').slice(0, -1);
    assert.deepEqual(found.sort(), this.expected.sort(), 'an effect was lost or repeated');
    assert.equal(echo.connections, this.connectionsMade, 'a connection was lost or repeated');
    this.effectsCounted += found.length;
    this.expected = [];
    fs.rmSync(path);
  }
}

export class Operation {
  /** `lane` is the host's thread that it may call, if any; `random` gives numbers in [0, 1). */
  constructor(stage, books, id, lane, random) {
    Object.assign(this, { stage, books, id, lane, random });
    /** A path that is this operation's own: in the sandbox, as it is seen from here, and on the host. */
    this.remote = `work/${id}`;
    this.there = join(stage.bridge.dir, this.remote);
    this.here = join(stage.here, id);
  }

  below(limit) {
    return Math.floor(this.random() * limit);
  }

  /** Up to `max` bytes, small ones as likely as large, and a command that prints them. */
  payload(max, min = 1) {
    const length = Math.floor(min * (max / min) ** this.random());
    const offset = this.below(this.stage.pool.length - length);
    return {
      bytes: this.stage.pool.subarray(offset, offset + length),
      print: `dd if=pool iflag=skip_bytes,count_bytes skip=${offset} count=${length} bs=64K status=none`,
    };
  }

  /** A command that must run exactly `times` times. */
  mark(times = 1) {
    this.books.expected.push(...Array(times).fill(this.id));
    return `echo ${this.id} >>${this.stage.bridge.dir}/tally`;
  }

  same(found, ...parts) {
    const expected = Buffer.concat(parts.map((part) => Buffer.from(part)));
    const bytes = Buffer.from(found);
    if (!bytes.equals(expected)) {
      const at = expected.findIndex((byte, i) => byte !== bytes[i]);
      assert.fail(`${bytes.length} bytes came for ${expected.length}, and differ from offset ${at < 0 ? expected.length : at}`);
    }
    this.books.bytesCompared += bytes.length;
  }

  /** Runs the command to a good end. The link is "box". */
  gangway(...args) {
    return this.stage.bridge.gangway.ok('--ping', '500ms', ...args, { timeout: PATIENCE_MS, encoding: 'buffer' });
  }

  /** Starts the command, and kills it once `body` is done with it. Gives all that it printed. */
  async killedDuring(args, body) {
    const program = this.stage.bridge.gangway.start('--ping', '500ms', args);
    await Promise.race([body(program), program.done]);
    program.kill('SIGKILL');
    const { signal, stdout, stderr } = await program.done;
    assert.equal(signal, 'SIGKILL', `it ended before it was killed: ${stderr}`);
    this.books.hostsKilled++;
    return stdout;
  }
}
