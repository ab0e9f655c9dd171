// The library's interface only grows.
import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { scratch } from '../fixtures/harness.mjs';
import { abidiff, breaksBetween } from './abi.mjs';
import { forEachRelease, output, today } from './kit.mjs';

const headersOf = (version) => join(version.root, 'host/include');

async function symbolsOf(t, version, ...flags) {
  const copy = join(scratch(t), 'libgangway.so');
  await output('objcopy', ['--strip-debug', ...flags, join(version.build, 'libgangway.so'), copy]);
  return copy;
}

forEachRelease((release) => {
  test('its types, prototypes and constants have only been added to', async (t) => {
    assert.deepEqual(await breaksBetween(t, headersOf(release), headersOf(today)), []);
  });

  test("today's shared library has its name and all its symbols", async (t) => {
    const released = await symbolsOf(t, release);
    assert.deepEqual(await abidiff(released, await symbolsOf(t, today)), []);

    const planted = join(scratch(t), 'libgangway.so');
    fs.writeFileSync(planted, fs.readFileSync(released, 'latin1').replaceAll('gw_version\0', 'gw_release\0'), 'latin1');
    assert.match((await abidiff(released, planted)).join(), /gw_version/);
  });
});

describe('a change that is planted in the headers', () => {
  async function plant(t, ...edits) {
    const include = scratch(t);
    fs.cpSync(headersOf(today), include, { recursive: true });
    const files = fs.readdirSync(join(include, 'gangway')).map((name) => join(include, 'gangway', name));
    for (const [from, to] of edits) {
      const file = files.find((path) => fs.readFileSync(path, 'utf8').includes(from));
      assert.ok(file, `no header has ${from}`);
      fs.writeFileSync(file, fs.readFileSync(file, 'utf8').replace(from, to));
    }
    return (await breaksBetween(t, headersOf(today), include)).join('\n');
  }
  const append = (struct) => [`} ${struct};`, 'uint64_t planted; $&'];
  const VERSION = 'const char *gw_version(void);';

  test('passes if it only adds', async (t) => {
    const more = [VERSION, '$& int gw_planted(void);\n#define GW_PLANTED 1\n'];
    assert.equal(await plant(t, append('gw_loop_options'), append('gw_event'), ['} gw_code;', ', GW_ERR_PLANTED $&'], more), '');
  });

  for (const [what, found, ...edits] of [
    ['a member in the middle', /gw_loop_options/, ['void *log_user;', 'void *planted; $&']],
    ['a member that is renamed', /log_user/, ['void *log_user;', 'void *planted;']],
    ['a member of another type, beside one at the end', /log_user/, ['void *log_user;', 'double log_user;'], append('gw_loop_options')],
    ['growth of a struct that callers allocate', /gw_error/, append('gw_error')],
    ['a function that is gone', /gw_version/, [VERSION, '']],
    ['one more parameter', /gw_version/, [VERSION, 'const char *gw_version(int planted);']],
    ['another result', /gw_version/, [VERSION, 'int gw_version(void);']],
    ["a callback's parameter", /gw_log_fn/, ['gw_log_level level, const char *message', 'float planted, $&']],
    ['an enumerator with another value', /GW_ERR_UNSUPPORTED/, ['GW_ERR_UNSUPPORTED = 13', 'GW_ERR_UNSUPPORTED = 913']],
    ['a flag with another value', /GW_STAT_FOLLOW/, ['GW_STAT_FOLLOW 0x1u', 'GW_STAT_FOLLOW 0x8u']],
  ]) {
    test(`is caught: ${what}`, async (t) => assert.match(await plant(t, ...edits), found));
  }
});
