// How a batch's page holds up: the time of each action at 1,000 tasks, against that at 100.
/* global document, requestAnimationFrame */
import { statSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { scope } from '../fixtures/harness.mjs';
import { copyBatch, startBatch } from '../fixtures/inspector-batch.mjs';
import { openPage, shows, startBrowser, startInspector } from '../fixtures/inspector.mjs';

/** Runs in the page. Gives the median milliseconds until the next frame, for each action. */
async function timeActions() {
  const search = document.querySelector('[name=find]');
  const actions = {
    sorting: () => document.querySelector('th [value=cost]').click(),
    filtering: (i) => Object.assign(search, { value: i % 2 ? '' : 'passed' }).dispatchEvent(new Event('input')),
  };
  const medians = {};
  for (const [name, act] of Object.entries(actions)) {
    const times = [];
    for (let i = 0; i < 21; i++) {
      const began = performance.now();
      act(i);
      await new Promise((drawn) => requestAnimationFrame(() => setTimeout(drawn)));
      times.push(performance.now() - began);
    }
    medians[name] = times.sort((a, b) => a - b)[10];
  }
  return medians;
}

const t = scope();
try {
  const [browser, { gangway, here, out, program }] = await Promise.all([startBrowser(t), startBatch(t, 'claude', { one: 'fizzbuzz' })]);
  await program.done;
  const measure = async (count) => {
    const [folder, report, times] = [join(here, `of-${count}`), join(here, `${count}.html`), {}];
    const timed = async (name, work) => {
      const began = performance.now();
      const result = await work();
      times[name] = performance.now() - began;
      return result;
    };
    const open = async (url) => {
      const page = await openPage(t, browser, url);
      await shows(page, '#mode', 'finished');
      return page;
    };
    copyBatch(out, folder, count);
    await timed('writing a report', () => gangway.ok('inspect', folder, '--html', report));
    await (await timed('opening that', () => open(pathToFileURL(report).href))).close();
    const page = await timed('opening, served', async () => open((await startInspector(gangway, folder)).url));
    console.log(`a report of ${count} tasks has ${(statSync(report).size / 2 ** 20).toFixed(1)} MiB`);
    return { ...times, ...await page.evaluate(timeActions).finally(() => page.close()) };
  };
  await (await openPage(t, browser, 'about:blank')).close(); // the browser's first page is slow
  const [few, many] = [await measure(100), await measure(1000)];
  for (const name of Object.keys(few)) {
    const [a, b] = [few[name], many[name]];
    console.log(`${name.padEnd(17)} ${a.toFixed(0)} ms at 100 tasks, ${b.toFixed(0)} ms at 1,000: ${(b / a).toFixed(2)}x`);
  }
} finally {
  await t.close();
}
