// The library's messages name options as C does, and flag_names.c turns those into flags.
import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { paths, plainTest as test } from '../../fixtures/harness.mjs';

const HOST = join(paths.root, 'host');
const NOT_THE_LIBRARY = ['cli', 'inspector', 'examples', 'include', 'ai-sdk'];
const STRING = String.raw`"(?:[^"\\\n]|\\.)*"`;
const TOKEN = new RegExp(String.raw`/\*[^]*?\*/|'(?:[^'\\]|\\.)+'|${STRING}(?:[\s\\]*${STRING})*`, 'g');
const OPTION = /\bGW_[A-Z_]+|\bgw_\w+\.\w+/g;

/** Options in messages that only a C program can earn, since the command never sets them so. */
const WITHOUT_A_FLAG = ['GW_AGENT_OBSERVE', 'GW_COPY_SYNC', 'GW_JOB_STDIN', 'GW_TASK_DISCARD'];

/** Every string in a folder's C files, with neighbouring literals joined. */
function stringsIn(folder) {
  return fs
    .readdirSync(join(HOST, folder), { recursive: true })
    .filter((name) => /\.[ch]$/.test(name))
    .flatMap((name) =>
      (fs.readFileSync(join(HOST, folder, name), 'utf8').match(TOKEN) ?? [])
        .filter((token) => token.startsWith('"'))
        .map((token) => ({ file: join(folder, name), text: token.slice(1, -1).replace(/(?<!\\)"[\s\\]*"/g, '') })),
    );
}

const library = fs
  .readdirSync(HOST)
  .filter((folder) => !NOT_THE_LIBRARY.includes(folder))
  .flatMap(stringsIn);
const table = fs.readFileSync(join(HOST, 'cli/base/flag_names.c'), 'utf8');
const rows = new Map([...table.matchAll(/\{"(.+)", "(.+)"\}/g)].map(([, name, flag]) => [name, flag]));

test('each option that the library names has a row', () => {
  const named = new Set(library.flatMap(({ text }) => text.match(OPTION) ?? []));
  assert.deepEqual([...named].filter((name) => !rows.has(name)).sort(), WITHOUT_A_FLAG);
});

test('each flag fits in the place of its name, where it is written', () => {
  assert.ok(rows.size > 0);
  assert.deepEqual([...rows].filter(([name, flag]) => flag.length > name.length), []);
});

test('no message of the library names a flag', () => {
  const isForAProgram = (text) => /^--\S*$|^(git|npm|COPY) |^diff --git $|\\n| && | \|\| /.test(text);
  const withoutAdvice = ({ file, text }) => (file.startsWith('debug/why/') ? text.replace(/`gangway [^`]*`/g, '') : text);
  const withoutGit = (text) => text.replace(/ -- git [^`]*`/g, ''); // those flags are git's
  assert.deepEqual(
    library.filter((string) => !isForAProgram(string.text) && /(?<![\w-])--[a-z]/.test(withoutGit(withoutAdvice(string)))),
    [],
  );
});
