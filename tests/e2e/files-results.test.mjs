// A project's result is the agent's work and nothing else, and its patch applies.
import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { scratch } from '../fixtures/harness.mjs';
import { project } from '../fixtures/projects.mjs';
import { assertRefused, namesIn, read, sh } from '../fixtures/trees.mjs';

const FILES = 'for f in code lock both gone kept; do echo pushed >$f; done; mkdir dir; echo >dir/f';

test('what set-up and the check do is no part of the result', async (t) => {
  const { step, assertResult, ours } = await project(t, FILES);
  await step('setup', 'echo setup | tee lock both made remade >edited; rm gone; mkdir out; echo >out/a');
  await step('agent', `echo agent | tee code out/b >new; echo agent | tee -a both >>edited
    rm made kept remade; echo setup >remade; touch lock`);
  await step('check', 'echo check | tee results.xml kept code >lock; rm -r new dir');
  await assertResult({
    'changed both': 'setup\nagent\n',
    'changed code': 'agent\n',
    'added edited': 'setup\nagent\n',
    'removed kept': null,
    'added new': 'agent\n',
    'added out/b': 'agent\n',
  });
  assert.equal(read(ours, 'lock'), 'pushed\n');
});
