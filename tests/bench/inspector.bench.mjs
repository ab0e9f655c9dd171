// How the inspector's page holds up: the time of a frame at 100,000 events, against that at 1,000.
/* global KeyboardEvent, dispatchEvent, document, requestAnimationFrame */
import { scope } from '../fixtures/harness.mjs';
import { openPage, startBrowser, startInspector, startScriptedBox } from '../fixtures/inspector.mjs';

/** Runs in the page. Gives the median milliseconds from one frame to the next, for each action. */
async function timeFrames() {
  const [list, search] = ['list', 'search'].map((id) => document.getElementById(id));
  const actions = {
    scrolling: () => (list.scrollTop -= 100),
    'moving by key': () => dispatchEvent(new KeyboardEvent('keydown', { key: 'j' })),
    'a new search': (i) => Object.assign(search, { value: `result-${i % 10}` }).dispatchEvent(new Event('input')),
  };
  const medians = {};
  for (const [name, act] of Object.entries(actions)) {
    const times = [];
    for (let i = 0; i < 61; i++) {
      const began = performance.now();
      act(i);
      await new Promise(requestAnimationFrame);
      times.push(performance.now() - began);
    }
    medians[name] = times.sort((a, b) => a - b)[30];
  }
  return medians;
}

const t = scope();
try {
  const [browser, box] = await Promise.all([startBrowser(t), startScriptedBox(t)]);
  const measure = async (session, events) => {
    await box.agent('--session', session, '--detach', `steps ${Math.ceil(events / 3)}`);
    await box.gangway.ok('wait', box.url, session);
    const page = await openPage(t, browser, (await startInspector(box.gangway, box.url, session)).url);
    await page.locator('.row.turn').waitFor();
    return page.evaluate(timeFrames).finally(() => page.close());
  };
  const [few, many] = [await measure('few', 1000), await measure('many', 100_000)];
  for (const name of Object.keys(few)) {
    const [a, b] = [few[name], many[name]];
    console.log(`${name.padEnd(14)} ${a.toFixed(1)} ms at 1,000 events, ${b.toFixed(1)} ms at 100,000: ${(b / a).toFixed(2)}x`);
  }
} finally {
  await t.close();
}
