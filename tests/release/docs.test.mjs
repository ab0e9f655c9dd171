// Runs what the README and the docs show. docs/internals/testing.md has the rules that a page must follow.
import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { noSandboxes } from '../fixtures/e2b/index.mjs';
import { startRegistry } from '../fixtures/e2b/registry.mjs';
import { CLAUDE_QUIET, command, environment, paths, run, scratch, startModel } from '../fixtures/harness.mjs';
import { startHost } from '../fixtures/machines.mjs';
import { startReadyE2B } from '../fixtures/ready.mjs';
import { commandsIn, gangwayCallsIn } from '../fixtures/shell-words.mjs';
import { plant, sh } from '../fixtures/trees.mjs';

const STAGE = join(paths.build, 'stage');
const NOT_RUN = ['text', 'json'];
const SOURCES = { c: /^host\/examples\/.*\.c$/, js: /^(tests|host\/ai-sdk)\/.*\.m?[jt]s$/ };
SOURCES.ts = SOURCES.js;

const read = (path) => fs.readFileSync(join(paths.root, path), 'utf8');

function filesUnder(folder) {
  return fs.readdirSync(join(paths.root, folder), { withFileTypes: true }).flatMap((entry) => {
    if (['node_modules', 'dist'].includes(entry.name)) return [];
    return entry.isDirectory() ? filesUnder(join(folder, entry.name)) : [join(folder, entry.name)];
  });
}

const files = ['docs', 'host', 'tests'].flatMap(filesUnder);
const pages = ['README.md', ...files.filter((file) => file.endsWith('.md'))];

// ---- Reading a page ----

const BLOCK = /^(?<notes>(?: *<!--(?:(?!-->)[^])*-->\s*)*)^(?<indent> *)```(?<language>\w*)\n(?<body>[^]*?)^ *```$/gm;

function blocksOf(text) {
  return [...text.matchAll(BLOCK)].map(({ 0: whole, index, groups: { notes, indent, language, body } }) => {
    const noted = (kind) => [...notes.matchAll(new RegExp(`<!-- ${kind}: ([^]*?) ?-->`, 'g'))].map(([, value]) => value);
    return {
      line: text.slice(0, index + whole.indexOf('```')).split('\n').length,
      language,
      body: body.replace(new RegExp(`^${indent}`, 'gm'), ''),
      before: noted('before'),
      testedBy: noted('tested by').flatMap((names) => names.split(/[, ]+/)),
    };
  });
}

// ---- Blocks that are run elsewhere ----

const squeeze = (text) => text.replace(/\s+/g, ' ').trim();

function checkExcerpt({ language, body }) {
  const found = files.some((file) => SOURCES[language].test(file) && squeeze(read(file)).includes(squeeze(body)));
  return found ? [] : [`this is no excerpt of a file that matches ${SOURCES[language]}`];
}

/** The test has to name each program, subcommand and long option, and gangway has to accept them. */
async function checkTestedElsewhere(gangway, { body, testedBy }) {
  const missing = testedBy.filter((file) => !fs.existsSync(join(paths.root, file)));
  if (missing.length) return [`there is no ${missing}`];
  const known = new Set(testedBy.flatMap((file) => read(file).split(/[^\w-]+/)));
  const telling = (words) => words.filter((word, at) => /^--\w/.test(word) || (at < 2 && /^[a-z][\w-]*$/.test(word)));
  const shown = commandsIn(body).flatMap((words) => telling(words.slice(words[0] === 'sudo' ? 1 : 0)));
  const faults = shown.filter((word) => !known.has(word.split('=')[0])).map((word) => `${testedBy} never runs "${word}"`);
  for (const [name, ...rest] of gangwayCallsIn(body)) {
    const { code, stderr } = await gangway(name, '--help', rest);
    if (code !== 0) faults.push(stderr);
  }
  return faults;
}

function checkBlock(gangway, block) {
  if (block.language === 'sh') return block.testedBy.length ? checkTestedElsewhere(gangway, block) : [];
  if (block.language in SOURCES) return checkExcerpt(block);
  if (!NOT_RUN.includes(block.language)) return [`mark this block as one of sh, c, js, ts, ${NOT_RUN.join(', ')}`];
  // With a placeholder in it, a line shows syntax.
  return /^(\$ )?gangway [a-z]+ (?!.*\b(BOX|FILE|NAME)\b)/m.test(block.body) ? ['commands belong in an sh block'] : [];
}

function checkLinks(page, text) {
  const anchorsOf = (file) => [...read(file).matchAll(/^#+ (.*)/gm)]
    .map(([, title]) => title.toLowerCase().replace(/[^\w -]/g, '').replaceAll(' ', '-'));
  const leads = (target, anchor) => fs.existsSync(join(paths.root, target)) && (!anchor || anchorsOf(target).includes(anchor));
  return [...text.matchAll(/\]\(([^):#]*)(?:#([^)]*))?\)/g)]
    .filter(([, path, anchor]) => !leads(path ? join(page, '..', path) : page, anchor))
    .map(([link]) => `${page}: the link ${link.slice(1)} leads nowhere`);
}

test('each block is run here, is run by another test, or is only text; and links lead somewhere', async (t) => {
  const gangway = command(t);
  const faults = [];
  for (const page of pages) {
    const prose = read(page).replace(BLOCK, '');
    faults.push(...checkLinks(page, prose));
    if (/^\n {4}(gangway|make|cc) /m.test(prose)) faults.push(`${page}: an indented block should be a fenced one`);
    for (const block of blocksOf(read(page))) {
      faults.push(...(await checkBlock(gangway, block)).map((fault) => `${page}:${block.line}: ${fault}`));
    }
  }
  assert.deepEqual(faults, []);
});

// ---- Blocks that are run here ----

const PROJECT = `mkdir app && cd app && git init -q
git config user.name Reader && git config user.email reader@example.invalid
echo '{"name": "app", "scripts": {"test": "node test.js"}}' >package.json
echo '{"name": "app", "lockfileVersion": 3, "packages": {"": {"name": "app"}}}' >package-lock.json
echo 'console.log("ok")' >test.js && echo 'Some notes.' >notes.txt && echo 'Write fizzbuzz.js' >task.md
git add . && git commit -qm Begin`;

function scriptOf(blocks) {
  const expectExits = (body) => body.replace(/^(.*?) +# exits (\d+)\b.*$/gm,
    'status=0; { $1; } || status=$$?; test $$status = $2');
  const text = blocks.map(({ before, body }) => [...before, expectExits(body)].join('\n')).join('\n');
  const needsBox = /\bbox\b/.test(text) && !/\bgangway (new|link|adopt) box\b/.test(text);
  return [PROJECT, ...(needsBox ? ['gangway new box'] : []), 'set -x', text].join('\n');
}

/** For a page that uses no E2B: the remote machine "lab", and a registry for it and for bwrap. */
async function startOwnMachines(t) {
  const [lab, model, registry] = await Promise.all([startHost(t), startModel(t), startRegistry(t)]);
  const quiet = Object.entries(CLAUDE_QUIET).map(([name, value]) => `export ${name}=${value}\n`);
  plant(lab.home, { '.npmrc': `registry=${registry.url}\n`, '.profile': quiet.join('') });
  sh(lab.home, `chown ${lab.uid} .npmrc .profile`);
  return { env: environment(t, { ...lab.env, ANTHROPIC_BASE_URL: model.url, GANGWAY_NPM_REGISTRY: registry.url }) };
}

async function runScript(t, script) {
  const { env } = await (script.includes('--target lab') ? startOwnMachines(t) : startReadyE2B(t, { maxSandboxes: 10 }));
  return run('bash', ['-e', '-o', 'pipefail', '-c', script], {
    cwd: scratch(t),
    env: { ...env, PATH: `${STAGE}/bin:${env.PATH}`, PKG_CONFIG_PATH: `${STAGE}/lib/pkgconfig` },
    timeout: 600_000,
  });
}

describe('the sh blocks', { skip: noSandboxes }, () => {
  test('fail this test when a command fails, or fails otherwise than the page says', async (t) => {
    const outcome = async (body) => (await runScript(t, scriptOf(blocksOf(`\`\`\`sh\n${body}\n\`\`\``)))).code;
    assert.equal(await outcome('gangway info nowhere # exits 125'), 0);
    assert.notEqual(await outcome('gangway info nowhere | cat\ntrue'), 0);
    assert.notEqual(await outcome('gangway ls # exits 3\ntrue'), 0);
  });

  for (const page of pages) {
    const blocks = blocksOf(read(page)).filter(({ language, testedBy }) => language === 'sh' && !testedBy.length);
    if (!blocks.length) continue;
    test(`of ${page} work`, async (t) => {
      const { code, stderr } = await runScript(t, scriptOf(blocks));
      assert.ok(code === 0, `exit code ${code}, after\n${stderr.split('\n').slice(-12).join('\n')}`);
    });
  }
});
