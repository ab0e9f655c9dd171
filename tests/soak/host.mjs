// Drives host.c, the one process on the library that lives through the run.
import { paths, start } from '../fixtures/harness.mjs';

// As in the public headers.
export const JOB = { STDIN: 0x1, PTY: 0x2, KEEP_CHILDREN: 0x4, RECORD: 0x8, DETACH: 0x10, RESTART: 0x20, CHECKPOINTS: 0x80, CHANGES: 0x200 };
export const ATTACH = { OBSERVE: 0x1 };
export const WRITE = { APPEND: 0x1, EXCLUSIVE: 0x2 };
export const COPY = { RECURSIVE: 0x1, SYNC: 0x2, DELETE: 0x4 };
export const FORWARD = { REVERSE: 0x1 };
export const AGENT = { KEY_ON_HOST: 0x10 };

/** The slots for a handle that one operation opens and closes, and for one that stays all along. */
export const BRIEF = 0;
export const LASTING = 1;

function u32(number) {
  const bytes = Buffer.alloc(4);
  bytes.writeUInt32BE(number);
  return bytes;
}

/** One thread of the host, with its own link. It takes one call at a time. */
class Lane {
  #socket;
  #chunks;
  #held = [];
  #heldBytes = 0;

  constructor(socket) {
    this.#socket = socket.on('error', () => {}); // reading tells
    this.#chunks = socket[Symbol.asyncIterator]();
  }

  async #take(length) {
    while (this.#heldBytes < length) {
      const { value, done } = await this.#chunks.next();
      if (done) throw new Error('the host process has ended');
      this.#held.push(value);
      this.#heldBytes += value.length;
    }
    const all = this.#held.length === 1 ? this.#held[0] : Buffer.concat(this.#held);
    this.#held = [all.subarray(length)];
    this.#heldBytes -= length;
    return all.subarray(0, length);
  }

  async #field() {
    return this.#take((await this.#take(4)).readUInt32BE());
  }

  /** Gives `{out, err}`, or throws an error that has the library's `code`. */
  async call(...words) {
    const fields = words.map((word) => (Buffer.isBuffer(word) ? word : Buffer.from(String(word))));
    this.#socket.write(Buffer.concat([u32(fields.length), ...fields.flatMap((field) => [u32(field.length), field])]));
    const [code, message] = [String(await this.#field()), String(await this.#field())];
    const [out, err] = [await this.#field(), await this.#field()];
    if (code !== 'ok') throw Object.assign(new Error(`${words[0]} gave ${code}: ${message}`), { code });
    return { out, err };
  }

  async text(...words) {
    return String((await this.call(...words)).out);
  }

  close() {
    this.#socket.end();
  }
}

/** Gives the program, and a lane for each of `names`. */
export function startHost(t, url, env, names) {
  const stdio = ['ignore', 'pipe', 'pipe', ...names.map(() => 'pipe')];
  // What glibc caches for each thread would count as in use.
  const options = { env: { ...env, GLIBC_TUNABLES: 'glibc.malloc.tcache_count=0' }, stdio };
  const program = start(t, paths.fixture('soak-host'), [url, String(names.length)], options);
  const lanes = Object.fromEntries(names.map((name, i) => [name, new Lane(program.child.stdio[3 + i])]));
  return { program, lanes };
}
