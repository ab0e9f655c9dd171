// Our JSON module and Node's must agree on seeded texts, both sound and damaged: on whether each is
// JSON, and on what it holds.
import assert from 'node:assert/strict';
import { isUtf8 } from 'node:buffer';
import { test } from 'node:test';
import { paths, run } from '../../fixtures/harness.mjs';
import { seededRandom } from '../../fixtures/relay.mjs';

const CASES = 20_000;

const SPACES = ['', '', '', ' ', '\n', '\r\n', '\t '];
const NUMBERS = `0 -0 1 -1 0.1 1e3 1E+2 2e-2 1.0 1e400 -1e400 1e-400 5e-324 4294967296
  9007199254740993 9223372036854775807 9223372036854775808 -9223372036854775808
  -9223372036854775809 18446744073709551616 1.7976931348623157e308`.split(/\s+/);
const STRING_PARTS = String.raw`a b abcdefghij é € 😀 / : , { ] \" \\ \/ \b \f \n \r \t \u0061 \u0000
  \u001f \u00E9 \uffff \ud83d\ude00 \ud83d \ude00 \\u0061`.split(/\s+/).concat(' ', '\x7f', '\u2028');
const DAMAGE = [...'{}[]",:\\ 0.-+eEtnux\'\n\t\0\f\x7f'].map((c) => [c.charCodeAt(0)]).concat([
  [0x80],
  [0xff],
  [0xc0, 0xaf], // overlong
  [0xed, 0xa0, 0x80], // a surrogate
  [0xf4, 0x90, 0x80, 0x80], // past U+10FFFF
  [0xef, 0xbb, 0xbf], // a byte order mark
  [],
]);

function generator(seed) {
  const random = seededRandom(seed);
  const below = (bound) => Math.floor(random() * bound);
  const pick = (list) => list[below(list.length)];
  const some = (most, make) => Array.from({ length: below(most + 1) }, make);
  const spaced = (text) => pick(SPACES) + text + pick(SPACES);

  const string = (most) => `"${some(most, () => pick(STRING_PARTS)).join('')}"`;
  const scalars = [
    () => pick(['true', 'false', 'null']),
    () => pick(NUMBERS),
    () => String((random() - 0.5) * 10 ** (below(60) - 30)),
    () => string(12),
  ];
  const containers = [
    (depth) => `[${some(4, () => value(depth)).join(',') || pick(SPACES)}]`,
    (depth) => `{${some(4, () => `${spaced(string(2))}:${value(depth)}`).join(',') || pick(SPACES)}}`,
  ];
  const value = (depth) => spaced(below(5) < depth ? pick(containers)(depth - 1) : pick(scalars)());

  return () => {
    const bytes = [...Buffer.from(value(4))];
    if (below(2)) some(2, () => bytes.splice(below(bytes.length + 1), below(3), ...pick(DAMAGE)));
    return Buffer.from(bytes);
  };
}

function parseOrUndefined(bytes) {
  try {
    return isUtf8(bytes) ? JSON.parse(bytes.toString()) : undefined;
  } catch {
    return undefined;
  }
}

const wellFormed = (text) => Buffer.from(text).toString();

/** Node's value, with the one stated difference: we turn a lone surrogate into U+FFFD. */
function expected(value) {
  if (typeof value === 'string') return wellFormed(value);
  if (Array.isArray(value)) return value.map(expected);
  if (value === null || typeof value !== 'object') return value;
  return Object.fromEntries(Object.entries(value).map(([k, v]) => [wellFormed(k), expected(v)]));
}

/** Whether two keys differ only in their lone surrogates, and so are one key to us. */
function hasMergingKeys(value) {
  if (value === null || typeof value !== 'object') return false;
  const keys = Object.keys(value);
  return new Set(keys.map(wellFormed)).size < keys.length || Object.values(value).some(hasMergingKeys);
}

/** Reads what tests/simulation/json_mirror.c wrote. */
function unmirror(value) {
  if (Array.isArray(value)) return value.map(unmirror);
  if (value === null || typeof value !== 'object') return value;
  if (value.members) return Object.fromEntries(value.members.map(unmirror));
  const bits = Buffer.alloc(8);
  bits.writeUInt32BE(value.high, 0);
  bits.writeUInt32BE(value.low, 4);
  if ('integer' in value) assert.ok(value.integer === bits.readDoubleBE(), 'the integer differs');
  return bits.readDoubleBE();
}

function compare(text, answer) {
  assert.deepEqual(answer.bytes, isUtf8(text) ? text.toString() : { base64: text.toString('base64') });
  const value = parseOrUndefined(text);
  assert.deepEqual(answer.copy, value);
  if (!hasMergingKeys(value)) assert.deepEqual(unmirror(answer.value), expected(value));
}

test(`our JSON module agrees with Node's on ${CASES} texts`, async () => {
  const texts = Array.from({ length: CASES }, generator(1));
  const input = texts.map((text) => `${text.toString('hex')}\n`).join('');
  const { code, stdout } = await run(paths.fixture('json-mirror'), [], { input, encoding: 'buffer' });
  assert.equal(code, 0);
  assert.ok(isUtf8(stdout));

  const answers = stdout.toString().trimEnd().split('\n').map((line) => JSON.parse(line));
  assert.equal(answers.length, CASES);
  for (const [i, text] of texts.entries()) {
    assert.doesNotThrow(() => compare(text, answers[i]), `on the text ${text.toString('hex')}`);
  }
  const refused = answers.filter((answer) => !('value' in answer)).length;
  assert.ok(refused > CASES / 10 && refused < CASES / 2, `${refused} were refused`);
});
