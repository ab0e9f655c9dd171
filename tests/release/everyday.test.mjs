// The everyday job on someone else's project, with each real CLI, provider and layout of a checkout.
// The project is json-schema-traverse as npm delivers it; tests/package.json pins a release that has its tests.
import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { noSandboxes } from '../fixtures/e2b/index.mjs';
import { paths } from '../fixtures/harness.mjs';
import { startTasks } from '../fixtures/tasks.mjs';
import { plant, read, sh, snapshot } from '../fixtures/trees.mjs';

const PACKAGE = join(paths.root, 'tests/node_modules/json-schema-traverse');
const [SOUND, BUG] = ['var i=0;', 'var i=1;'];

// Its tests are written for mocha, whose three globals Node's own runner has too.
const RUNNER = 'const { describe, it, beforeEach } = require("node:test"); Object.assign(global, { describe, it, beforeEach })';
const TESTS = 'node --require ./node_modules/runner.js spec/index.spec.js';

// Each step leaves files that git would not ignore, and changes a tracked one.
const STEPS = [
  ['--setup', `mkdir node_modules && echo '${RUNNER}' >node_modules/runner.js && cp /bin/true tool && echo >>package.json`],
  ['--setup', `! ${TESTS} >before.tap`],
  ['--check', `echo checked >>README.md && ${TESTS} >results.tap`],
];

const FIX = `sed -i 's/${BUG}/${SOUND}/' index.js && echo Fixed. >CHANGES.md && rm .github/FUNDING.yml`;
const COMMIT = "git add index.js CHANGES.md .github && git commit -qm Fix && git log --format='%s by %an'";

/** Each makes a checkout of `origin`, and names the repository's top and the project within it. */
const LAYOUTS = {
  'a clone': { make: 'git clone -q origin top', inside: '.' },
  'a linked worktree': { make: 'git clone -q origin clone; git -C clone worktree add -q ../top -b fix', inside: '.' },
  'a subfolder': { make: 'git clone -q origin top', inside: 'packages/traverse' },
};

const WAYS = [
  { name: 'by itself', prompt: `run: ${FIX}` },
  { name: 'through a subagent', prompt: `delegate: run: sleep 2; ${FIX}` },
  { name: 'with a commit', prompt: `run: ${FIX} && ${COMMIT}`, answer: /Fix by Ada.{1,2}Import by Test/s },
];

function checkOut(here, { make, inside }) {
  const project = join(here, 'origin', inside);
  fs.cpSync(PACKAGE, project, { recursive: true });
  plant(project, { 'index.js': read(PACKAGE, 'index.js').replace(SOUND, BUG) });
  sh(join(here, 'origin'), 'echo node_modules >.gitignore; git init -q; git add .; git commit -qm Import');
  sh(here, make);
  return { top: join(here, 'top'), project: join(here, 'top', inside) };
}

const contents = (dir) => snapshot(dir, { exact: false, skip: ['.git'] });

async function everydayJob(t, setting, layout, { prompt, answer }) {
  const { here, gangway, run, sandboxes } = await startTasks(t, setting);
  plant(gangway.env.HOME, { '.gitconfig': '[user]\nname = Ada\nemail = ada@example.test\n' });
  const { top, project } = checkOut(here, layout);
  const [before, patch] = [contents(top), join(here, 'fix.patch')];
  sh(here, `cp -a top wanted; cd wanted/${layout.inside}; ${FIX}`);

  const { code, stdout, stderr } = await run('--push', '.', STEPS, '--patch', patch, prompt, { cwd: project });
  assert.equal(code, 0, stderr);
  if (answer) assert.match(stdout, answer);
  assert.deepEqual(contents(top), before);
  assert.deepEqual(await sandboxes(), []);

  sh(project, `git apply '${patch}'`);
  assert.deepEqual(contents(top), contents(join(here, 'wanted')));
  assert.equal(read(project, 'index.js'), read(PACKAGE, 'index.js'));
}

// The ways take turns, so that each CLI works in each way on each provider.
const settings = ['local', 'e2b'].flatMap((provider) => ['claude', 'codex'].map((kind) => ({ provider, kind })));
settings.forEach((setting, row) => {
  Object.entries(LAYOUTS).forEach(([from, layout], column) => {
    const way = WAYS[(row + column) % WAYS.length];
    const skip = setting.provider === 'e2b' && noSandboxes;
    test(`${setting.kind} on ${setting.provider} fixes ${from} ${way.name}`, { skip }, (t) =>
      everydayJob(t, setting, layout, way));
  });
});
