// The page of `gangway inspect DIR`, and the drawing of diffs, in headless Chromium.
/* global document, innerWidth */
import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { command, fileScope, plainTest as test, sanitized, scratch, waitFor } from '../../fixtures/harness.mjs';
import { copyBatch, figuresOf, partsOf, startBatch } from '../../fixtures/inspector-batch.mjs';
import { openPage, shows, startBrowser, startInspector } from '../../fixtures/inspector.mjs';
import { plant, read } from '../../fixtures/trees.mjs';

const MARKUP = '</script></template><img src=x onerror=alert(1)>';
const PROMPTS = {
  edit: 'shell echo new >code.txt; pwd >where; touch "only-$(pwd | cksum)"; seq 2500 >long',
  fails: 'shell touch bad',
  markup: `shell echo '${MARKUP}' >'<img src=x>'; printf 'a\\033[2Jb\\n' >codes`,
};

const file = fileScope();
const [browser, done] = sanitized ? [] : await Promise.all([startBrowser(file), startBatch(file, 'fake', PROMPTS, '--attempts', 2)]);
await done?.program.done;

const here = (t) => command(t, done.gangway.env, done.here);
const names = (page) => page.locator('#batch-rows .batch-name > :first-child').allTextContents();
const press = (page, name) => page.getByRole('button', { name }).click();
const fitsWindow = (page) => page.evaluate(() =>
  [...document.querySelectorAll('html, #batch-scroller, #batch-diffs')].every((part) => part.scrollWidth <= innerWidth));

const WAYS = {
  served: async (t, folder) => (await startInspector(here(t), folder)).url,
  async 'as a report'(t, folder) {
    const path = join(scratch(t), 'report.html');
    await here(t).ok('inspect', folder, '--html', path);
    return pathToFileURL(path).href;
  },
};

for (const [way, address] of Object.entries(WAYS)) {
  test(`a finished batch, ${way}: each attempt opens its run, and two stand side by side`, async (t) => {
    const page = await openPage(t, browser, await address(t, 'out'));
    await shows(page, '#mode', 'finished');
    assert.deepEqual(await names(page), ['edit/1', 'edit/2', 'fails/1', 'fails/2', 'markup/1', 'markup/2']);
    assert.deepEqual(await page.locator('#batch-figures p').allTextContents(), ['3tasks', '6 of 6attempts done', '66.7%pass rate', '66.7%pass@2']);
    await shows(page, '.batch-about', MARKUP);
    await press(page, 'Failed 2');
    await page.getByRole('link', { name: 'fails/2' }).click();
    await shows(page, '.row.prompt', 'touch bad');
    await shows(page, '#turn .diff-path', 'bad');
    await page.getByRole('link', { name: 'Batch' }).click();
    await shows(page, '#batch-tally', '2 attempts (of 6)');

    await press(page, 'All 6');
    for (const name of ['fails/1', 'edit/1', 'edit/2']) await page.getByLabel(`Pick ${name}`).check();
    await press(page, 'Compare diffs');
    const pair = (path) => page.locator('.batch-pair', { has: page.locator('.diff-path', { hasText: path }) });
    await pair('code.txt').getByText('edit/2 · the same in both').waitFor();
    await pair('code.txt').locator('summary').first().click();
    await pair('code.txt').locator('.diff-line').nth(3).waitFor();
    assert.deepEqual(await pair('code.txt').locator('.diff-line').allTextContents(), ['1-old', '1+new', '1-old', '1+new']);
    assert.equal(await pair('where').getByText('the same').count(), 0);
    assert.equal(await pair('only-').getByText('Not changed').count(), 2);
    const [left, right] = await Promise.all([0, 1].map((i) => pair('where').locator('.diff-file').nth(i).boundingBox()));
    assert.ok(left.y === right.y && left.x + left.width < right.x);

    assert.equal(await pair('long').locator('.diff-line').count(), 0);
    await pair('long').locator('summary').first().click();
    await pair('long').getByRole('button', { name: 'Show more (1,501 lines left)' }).nth(1).click();
    assert.equal(await pair('long').locator('.diff-line').count(), 999 + 1999);
    await page.setViewportSize({ width: 390, height: 760 });
    assert.ok(await fitsWindow(page));
    await page.goBack();
    await shows(page, '#batch-picked', 'edit/1 and edit/2');
    assert.ok(await fitsWindow(page));

    for (const name of ['edit/1', 'edit/2', 'markup/1']) await page.getByLabel(`Pick ${name}`).click();
    await press(page, 'Show diff');
    await page.reload();
    await shows(page, '.diff-path', '<img src=x>');
    assert.deepEqual(await page.locator('.diff-text').allTextContents(), [MARKUP, 'a␛[2Jb']);
    await page.getByRole('link', { name: 'markup/1' }).click();
    await shows(page, '.row.prompt', MARKUP);
    assert.equal(await page.locator('img').count(), 0);
    assert.deepEqual(page.complaints, []);
  });
}

test('1,000 tasks sort and filter by outcome, cost and time, a page at a time', async (t) => {
  copyBatch(done.out, join(done.here, 'large'), 1000);
  const all = Array.from({ length: 1000 }, (_, i) => figuresOf(i));
  const page = await openPage(t, browser, await WAYS.served(t, 'large'));
  const lists = async (tasks, from = 0) => assert.deepEqual(await names(page), tasks.slice(from, from + 100).map(({ id }) => id));
  await shows(page, '#batch-tally', '1–100 of 1,000 attempts');
  await lists(all);

  const priced = all.filter((task) => task.cost_usd !== undefined).sort((a, b) => a.cost_usd - b.cost_usd);
  await press(page, /^Cost/);
  await lists(priced.toReversed());
  await press(page, /^Cost/);
  await press(page, 'Next');
  await lists(priced, 100);
  await press(page, /^Outcome/);
  await lists(all.filter(({ state }) => state === 'failed'));
  await press(page, /^Time/);
  const slowest = all.toSorted((a, b) => b.duration_ms - a.duration_ms);
  await lists(slowest);

  await press(page, 'Failed 143');
  await page.getByLabel('Least cost').fill('2.5');
  await page.getByLabel('Most time').fill('600');
  const chosen = slowest.filter((task) => task.state === 'failed' && task.cost_usd >= 2.5 && task.duration_ms <= 600_000);
  await lists(chosen);
  await page.reload();
  await shows(page, '#batch-tally', `${chosen.length} attempts (of 1,000)`);
  await lists(chosen);
  await page.getByLabel('Search').fill('TASK-7 long');
  await lists(chosen.filter(({ id }) => id.startsWith('task-7')));
  await page.getByLabel('Search').fill('nowhere');
  await shows(page, '#batch-none');
  assert.deepEqual(page.complaints, []);
});

test('a report has room for a part of a large batch, failures first, and says what it lacks', async (t) => {
  const { gangway, here: dir, out, program } = await startBatch(t, 'fake', { big: 'shell for i in 1 2 3 4 5 6 7; do seq -f %0250g 1000 >$i; done' });
  await program.done;
  copyBatch(out, join(dir, 'large'), 22);
  await gangway.ok('inspect', 'large', '--html', 'large.html');
  const report = read(dir, 'large.html');
  assert.ok(report.length < 66 * 2 ** 20);
  for (const places of [partsOf(report, 'patch'), partsOf(report, 'run')]) {
    assert.ok(places.includes(21) && places.includes(1) && !places.includes(20), String(places));
  }
  const page = await openPage(t, browser, pathToFileURL(join(dir, 'large.html')).href);
  await shows(page, '#batch-tally', '22 attempts');
  await shows(page, '#batch-lack', `lacks the runs of ${22 - partsOf(report, 'run').length} attempts`);
  assert.equal(await page.getByRole('link', { name: 'task-20' }).count(), 0);
  await page.getByLabel('Pick task-20').check();
  await press(page, 'Show diff');
  await shows(page, '.diff-summary', 'no room');
});

test('a batch of Claude Code is followed as it runs, stops and goes on', async (t) => {
  const go = join(scratch(t), 'go');
  const { gangway, out, program, again } = await startBatch(t, 'claude',
    { waits: `run: until test -e ${go}; do sleep 0.05; done; echo new >code.txt`, later: 'hello' }, '-j', 1);
  await waitFor(() => fs.existsSync(join(out, 'waits/1')));
  const page = await openPage(t, browser, (await startInspector(gangway, 'out')).url);
  await shows(page, '#batch-rows tr', /^waits.*running.*agent.*Bash/);
  await shows(page, '#batch-rows tr', /^later.*waiting/);
  assert.equal(await page.getByRole('link', { name: 'later' }).count(), 0);

  program.kill('SIGINT');
  await shows(page, '#mode', 'stopped');
  await shows(page, '#batch-rows tr', /^waits.*left running/);
  await program.done;
  const second = again();
  await shows(page, '#mode', 'running');
  await page.getByRole('link', { name: 'waits' }).click();
  await shows(page, '#mode', 'live');
  await shows(page, '.row.tool', 'until test -e');

  plant(join(go, '..'), { go: '' });
  assert.equal((await second.done).code, 0);
  await shows(page, '#mode', 'recorded');
  await shows(page, '.row.turn', 'completed');
  await page.locator('.row.turn').click();
  await shows(page, '#turn .diff-line', 'new');
  await page.getByRole('link', { name: 'Batch' }).click();
  await shows(page, '#mode', 'finished');
  const { usage } = JSON.parse(read(out, 'waits/1/result.json'));
  assert.equal(await page.locator('td.batch-cost').first().textContent(), `$${usage.cost_usd.toFixed(4)}`);
});
