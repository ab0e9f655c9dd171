// The page of `gangway inspect`, in headless Chromium.
/* global document, getComputedStyle, window */
import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { startAgentBox } from '../../fixtures/agents.mjs';
import { command, fileScope, plainTest as test, sanitized, scratch, waitFor } from '../../fixtures/harness.mjs';
import { openPage, shows, startBrowser, startInspector, startScriptedBox } from '../../fixtures/inspector.mjs';

const file = fileScope();
const [browser, box] = sanitized ? [] : await Promise.all([startBrowser(file), startScriptedBox(file)]);

const inspect = (t, ...args) => startInspector(command(t, box.gangway.env), ...args);
const selected = (page, text) => shows(page, '.row[aria-selected=true]', text);
const elementCount = (page) => page.evaluate(() => document.querySelectorAll('*').length);

async function press(page, ...keys) {
  for (const key of keys) await page.keyboard.press(key);
}

test('Claude Code is watched live, and its approvals are answered', async (t) => {
  const claude = await startAgentBox(t, 'claude');
  const { url, origin } = await startInspector(claude.gangway, claude.url);
  const page = await openPage(t, browser, url);
  await shows(page, '#no-jobs');
  await claude.gangway.ok('exec', claude.url, '--record', '--', 'echo', 'setting up');
  await shows(page, '.row.line', 'setting up');

  const agent = claude.drive('--approve', 'ask');
  const turn = agent.turn('fizzbuzz');
  await shows(page, '.row.prompt', 'fizzbuzz');
  await shows(page, '.card pre', "'Fizz'");
  await shows(page, '#why', /approval.*Write/);
  await shows(page, '#processes', 'claude');
  await shows(page, '#tokens', /^[1-9]/);
  assert.match(await page.title(), /Approval needed/);
  await page.getByRole('button', { name: 'Allow' }).click();
  await shows(page, '.card', 'node fizzbuzz.js');
  await shows(page, '.card button:enabled');
  await press(page, 'a', 'Tab', 'Enter');

  const end = (await turn).at(-1);
  assert.match(end.text, /FizzBuzz/);
  await shows(page, '.row.turn', 'completed');
  await shows(page, '.row.text', 'The tool said');
  await shows(page, '#files .added', 'fizzbuzz.js');
  const { cost_usd: cost, ...tokens } = end.usage;
  assert.equal(await page.textContent('#cost'), `$${cost.toFixed(4)}`);
  assert.equal(await page.textContent('#tokens'), Object.values(tokens).reduce((a, b) => a + b).toLocaleString('en'));
  await shows(page, '.row.tool', /Bash.*node fizzbuzz.js.*→ 1.*\d m?s$/s);
  await page.locator('.row.tool', { hasText: 'Bash' }).click();
  await shows(page, '#details section:not(.raw)', 'FizzBuzz');
  await shows(page, '#details .raw', '"type":"tool_result"');

  const denied = agent.turn('run: touch forbidden');
  await page.getByLabel('Reason for denying').fill('not that file');
  await page.getByRole('button', { name: 'Deny' }).click();
  assert.match((await denied).at(-1).text, /not that file/);
  await shows(page, '.row.approval', 'denied');
  assert.equal(fs.existsSync(join(claude.dir, 'forbidden')), false);
  assert.deepEqual(page.complaints, []);
  assert.deepEqual(page.requested.filter((sent) => !sent.startsWith(`${origin}/`)), []);
});

test('100,000 events take a bounded number of elements, and all can be searched', async (t) => {
  await box.agent('--session', 'many', '--detach', 'steps 33334');
  const page = await openPage(t, browser, (await inspect(t, box.url, 'many')).url);
  await shows(page, '.row.turn', 'completed');
  const [, events] = (await page.textContent('#tally')).match(/([\d,]+) events/);
  assert.ok(Number(events.replace(',', '')) > 100_000, events);
  assert.ok(await elementCount(page) < 1000);

  await page.evaluate(() => {
    const list = document.getElementById('list');
    list.scrollTop = list.scrollHeight / 2;
  });
  await shows(page, '.row.tool', /step-166\d\d/);
  await shows(page, '#follow[aria-pressed=false]');
  assert.ok(await elementCount(page) < 1000);

  await page.fill('#search', 'RESULT-20001-');
  await shows(page, '#tally', /^1 of 66,6\d\d rows/);
  await shows(page, '.row mark', 'result-20001-');
  await page.fill('#search', 'step');
  await page.click('#filter-problems');
  await shows(page, '#tally', /^4,762 of/);
  await page.click('#tab-raw');
  await page.fill('#search', '"c31415"');
  await shows(page, '#tally', /^2 of 100,0\d\d lines/);
  assert.deepEqual(page.complaints, []);
});

test('the keyboard reaches everything, and both themes can be had', async (t) => {
  await box.gangway.ok('exec', box.url, '--detach', '--id', 'plain', '-c', 'printf "caf\\303"; sleep 0.1; printf "\\251\\n"; echo oops >&2; exit 3');
  await box.agent('--session', 'keys', 'steps 40');
  const page = await openPage(t, browser, (await inspect(t, box.url, 'keys')).url, { colorScheme: 'dark' });
  await shows(page, '.row.turn');
  await press(page, 'g', 'j');
  await selected(page, /Prompt 1.*steps 40/);
  await press(page, 'ArrowDown', 'ArrowDown', 'ArrowDown', 'k');
  await selected(page, 'make step-1');
  await shows(page, '#details', 'result-1-done');
  await press(page, 'r');
  await selected(page, /stdout.*tool_result/);
  await press(page, 'r');
  await selected(page, /Bash.*make step-1/);
  await press(page, 'PageDown');
  await selected(page, /step.1\d/);

  await press(page, '/');
  await page.keyboard.type('result-21');
  await shows(page, '#tally', /^1 of/);
  await press(page, 'Enter', 'Escape');
  await shows(page, '#tally', /^\d+ rows/);
  await selected(page, 'make step-21');
  await press(page, '4');
  await shows(page, '#tally', /^5 of/);
  await press(page, '1', 'f');
  await shows(page, '.row.turn');
  await press(page, '?');
  await shows(page, 'dialog[open]', 'Light or dark');
  await press(page, 'Escape');
  await press(page, ...Array(await page.locator('.job').count()).fill(']'));
  await shows(page, '.row.line', /stdoutcafé$/);
  await shows(page, '.row.line.warn', 'oops');
  await shows(page, '#why', /\b3\b/);

  const isDark = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor.match(/\d+/)[0] < 128);
  assert.equal(await isDark(), true);
  await page.emulateMedia({ colorScheme: 'light' });
  assert.equal(await isDark(), false);
  await press(page, 't');
  await page.reload();
  await shows(page, '.row.line', 'oops');
  assert.equal(await isDark(), true);
  assert.deepEqual(page.complaints, []);
});

test('whatever the agent wrote stays text, served and in --html', async (t) => {
  const markup = '</script><!--<script><img src=x onerror=alert(1)><svg onload=window.hit=1>';
  await box.agent('--session', 'hostile', `everywhere ${markup}\x1b]0;x\x07\u202egnp.sh`);
  await box.gangway.ok('exec', box.url, '--record', '--id', 'named', '--', 'echo', markup);
  await waitFor(async () => (await box.gangway('approve', box.url)).stdout.includes('hostile.1:'));
  const [recording, live, replayed] = ['run.gwr', 'live.html', 'replayed.html'].map((name) => join(scratch(t), name));
  await box.gangway.ok('save', box.url, 'hostile', recording);
  await box.gangway.ok('inspect', box.url, 'hostile', '--html', live);
  await box.gangway.ok('inspect', recording, '--html', replayed);
  assert.equal(fs.statSync(live).mode & 0o777, 0o600);

  for (const url of [(await inspect(t, box.url, 'hostile')).url, ...[live, replayed].map((path) => pathToFileURL(path).href)]) {
    const page = await openPage(t, browser, url);
    const isServed = url.startsWith('http');
    await shows(page, '.row.text', `${markup}␛]0;x␇\\u{202e}gnp.sh`);
    for (const place of ['.card', '.row.line', '.row.tool .label']) await shows(page, place, markup);
    await shows(page, '#files', '<img src=x');
    await shows(page, '#why', 'approval');
    if (isServed) await shows(page, '#jobs', '<img src=x');
    await page.fill('#search', '<img src=x');
    await page.locator('.row.tool').click();
    await shows(page, '#details .raw mark', '<img src=x');

    assert.equal(await page.getByRole('button', { name: 'Allow' }).count(), isServed ? 1 : 0);
    assert.equal(await page.locator('img, svg, script:not([type])').count(), 0);
    assert.equal(await page.evaluate(() => window.hit), undefined);
    assert.deepEqual(page.complaints, []);
    if (!isServed) assert.deepEqual(page.requested, [url]);
    await assert.rejects(page.evaluate(() => (document.body.innerHTML = '<b>')), /TrustedHTML/);
  }
});

test('an address opens in one browser only, and the page outlives the command', async (t) => {
  await box.gangway.ok('exec', box.url, '--record', '--id', 'once', '--', 'echo', 'private');
  const { url, program } = await inspect(t, box.url, 'once');
  const page = await openPage(t, browser, url);
  await shows(page, '.row.line', 'private');
  assert.doesNotMatch(page.url(), /secret/);
  assert.deepEqual(await page.context().cookies(), []);

  const other = await openPage(t, browser, url);
  await shows(other, '#trouble', 'works only once');
  assert.equal(await other.locator('.row, .job').count(), 0);
  await other.goto((await program.waitForOutput(/\n(http.*)\n/))[1]);
  await shows(other, '.row.line', 'private');

  await program.stop();
  await shows(other, '#trouble', 'no longer running');
  await shows(other, '.row.line', 'private');
});
