// Compares the interfaces of two sets of public headers.
//
// abidiff tells public types from private ones by their header's base name, and we have a client.h of
// each kind. So it is given small libraries that are made from the public headers alone.
import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { run, scratch } from '../fixtures/harness.mjs';
import { output } from './kit.mjs';

const FIXED = ['gw_error', 'gw_token']; // callers allocate these
const ABIDIFF_FAILED = 3; // the bits of its exit code that are no verdict

const unique = (text, pattern) => [...new Set(text.match(pattern))].sort();
const preprocess = (include, ...flags) => output('cc', ['-E', '-P', ...flags, join(include, 'gangway.h')]);

async function compile(dir, include, source, ...flags) {
  fs.writeFileSync(join(dir, 'probe.c'), `#include <gangway.h>\n#include <stdio.h>\n${source}\n`);
  await output('cc', ['-g', `-I${include}`, ...flags, '-o', join(dir, 'probe'), join(dir, 'probe.c')]);
  return join(dir, 'probe');
}

/** A library with a pointer to each function, which carries that function's whole type. */
async function probeOf(t, include) {
  const functions = unique(await preprocess(include), /\bgw_\w+(?=\((?!\*))/g);
  const source = functions.map((name) => `__typeof__(${name}) *type_of_${name};`).join('\n');
  return compile(scratch(t), include, source, '-shared', '-fPIC');
}

/** "NAME VALUE" for each macro and enumerator. abidiff sees no macro. */
async function constantsOf(t, include) {
  const names = unique(await preprocess(include, '-dD'), /\bGW_\w+\b(?![(])(?! ")/g);
  const source = `int main(void) { ${names.map((name) => `printf("${name} %lld\\n", (long long)${name});`).join('')} }`;
  return (await output(await compile(scratch(t), include, source), [])).split('\n');
}

/** For each struct, the offset in bits of its last member. */
async function lastOffsets(probe) {
  const structs = (await output('abidw', [probe])).matchAll(/<class-decl name='(\w+)'[^>]*[^/]>(.*?)<\/class-decl>/gs);
  const last = (members) => Number(members.match(/(?<=layout-offset-in-bits=')\d+/g)?.at(-1));
  return Object.fromEntries([...structs].map(([, name, members]) => [name, last(members)]));
}

/** abidiff's report, less its summaries and what was only added: one paragraph for each change. */
export async function abidiff(before, after, ...flags) {
  const { code, stdout, stderr } = await run('abidiff', ['--no-added-syms', '--no-show-locs', ...flags, before, after]);
  assert.equal(code & ABIDIFF_FAILED, 0, stderr);
  return stdout.replace(/^.* summary: .*\n/gm, '').split(/\n+(?=\S)/).map((text) => text.trim()).filter(Boolean);
}

// abidiff's own rule for members at the end would also hide any other change to the same struct.
function onlyGrows(change, offsets) {
  const [title, ...details] = change.split('\n').map((line) => line.trim());
  const [, kind, name] = title.match(/^'(struct|enum) (\w+)' changed:$/) ?? [];
  const isAddition = (line) => kind === 'enum'
    ? /^\d+ enumerator insertions?:$|^'\w+::\w+' value '\d+'$/.test(line)
    : /^type size changed from|^\d+ data member insertions?:$/.test(line) ||
      Number(line.match(/^'.*', at offset (\d+) \(in bits\)$/)?.[1]) > offsets[name];
  return kind && !FIXED.includes(name) && details.every((line) => line === "type size hasn't changed" || isAddition(line));
}

/** All that the headers in `after` do to those in `before`, other than add to them. */
export async function breaksBetween(t, before, after) {
  const [old, now] = [await probeOf(t, before), await probeOf(t, after)];
  const offsets = await lastOffsets(old);
  const changes = await abidiff(old, now, '--leaf-changes-only', '--harmless');
  const constants = await constantsOf(t, after);
  const lost = (await constantsOf(t, before)).filter((line) => !constants.includes(line));
  return [...changes.filter((change) => !onlyGrows(change, offsets)), ...lost.map((line) => `no longer: ${line}`)];
}
