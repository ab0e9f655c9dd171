// That the inspector's page tells the truth about a session, and what an owner can do from it.
/* global MutationObserver, document, window */
import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { command, fileScope, plainTest as test, sanitized, scratch, waitFor } from '../../fixtures/harness.mjs';
import { startHistory } from '../../fixtures/history.mjs';
import { openPage, shows, startBrowser, startInspector, startScriptedBox } from '../../fixtures/inspector.mjs';
import { withBox } from '../../fixtures/sandboxes.mjs';

const browser = !sanitized && await startBrowser(fileScope());

const rows = (page, selector = '.row') => page.locator(selector).allTextContents();
const button = (page, name) => page.getByRole('button', { name });
const gone = (page, selector) => page.locator(selector).first().waitFor({ state: 'hidden' });
const TALL = { viewport: { width: 1360, height: 1400 } };

async function watch(t, gangway, args, options = TALL) {
  const { url } = await startInspector(command(t, gangway.env), ...args);
  return openPage(t, browser, url, options);
}

async function save(t, gangway, ...args) {
  const path = join(scratch(t), 'saved.html');
  await gangway.ok('inspect', args, '--html', path);
  return openPage(t, browser, pathToFileURL(path).href, TALL);
}

/** The milliseconds that the page gives in an element, which it rounds down to a tenth of a second. */
async function timeIn(page, selector, hasText, within = '.timing') {
  const text = await page.locator(selector, { hasText }).locator(within).first().textContent();
  const [, minutes = 0, number, unit] = text.match(/(?:(\d+)m )?([\d.]+) ?(m?s)$/);
  return minutes * 60_000 + number * (unit === 's' ? 1000 : 1);
}

const assertNear = (shown, truth) =>
  assert.ok(shown <= truth + 1 && truth - shown <= (truth < 60_000 ? 101 : 1001), `${shown} ms for ${truth} ms`);

async function eventsOf(gangway, session) {
  const { stdout } = await gangway.ok('logs', 'box', session, '--json');
  return stdout.trim().split('\n').map((line) => JSON.parse(line));
}

test('a session is one timeline across restarts, and each turn has its own files, diff and undo', async (t) => {
  const box = await startHistory(t, 'claude', 'echo old > kept.txt');
  const { gangway } = box;
  const detached = async (prompt, ...args) => {
    await box.ask(prompt, '--session', 'main', '--cwd', 'app', '--detach', ...args);
    await gangway.ok('wait', 'box', 'main');
  };
  await detached('run: echo first > one.txt');
  const page = await watch(t, gangway, ['box']);
  await shows(page, '.row.turn', 'completed');
  fs.writeFileSync(join(box.theirs, 'by-hand.txt'), 'mine');
  await detached('run: echo second > two.txt', '--instructions', 'Be brief.');
  await shows(page, '#turn .diff-line', 'second');
  await gangway.ok('save', 'box', 'main', 'run.gwr');

  const turns = await box.turns();
  const cost = turns.reduce((sum, { usage }) => sum + usage.cost_usd, 0);
  for (const view of [page, await save(t, gangway, 'box'), await save(t, gangway, 'run.gwr')]) {
    await shows(view, '#turn .diff-line', 'second');
    await shows(view, '.job', /^mainidle$/);
    assert.match((await rows(view, '.row:is(.prompt, .files)')).join('\n'),
      /^.*Prompt 1.*\n.*Files\+ one.txt\n.*Prompt 2.*\n.*Files\+ two.txt$/);
    assert.deepEqual(await rows(view, '#files .file'), ['+one.txt', '+two.txt']);
    assert.equal(await view.textContent('#cost'), `$${cost.toFixed(4)}`);
    assert.deepEqual(await rows(view, '.row.bad, .row.warn, .job.bad'), [], 'a restart for new options is no problem');
    assert.equal(await button(view, /^Send|^Undo/).count(), view === page ? 2 : 0);
    await view.locator('.row.prompt').first().click();
    await shows(view, '#turn .diff-line', 'first');
    await view.fill('#search', 'Bash echo');
    await shows(view, '#tally', /^2 of/);
    await view.reload();
    await shows(view, '#tally', /^2 of/);
    await view.fill('#search', '');
    assert.deepEqual(view.complaints, []);
  }

  await button(page, 'Undo this turn').click();
  await shows(page, '.plan', /after turn 1.*drops a change.*by-hand.txt.*two.txt/);
  assert.ok(fs.existsSync(join(box.theirs, 'two.txt')));
  await button(page, 'Go back').click();
  await shows(page, '.row.prompt.undone', 'Prompt 2');
  await shows(page, '#why', 'put back as they were after turn 1');
  assert.deepEqual(fs.readdirSync(box.theirs).sort(), ['kept.txt', 'one.txt']);
  assert.deepEqual(await rows(page, '#files .file'), ['+one.txt']);

  await page.getByLabel('Prompt').fill('recall');
  await page.keyboard.press('Enter');
  await shows(page, '.row.text', /Earlier prompts: \["run: echo first > one.txt"\]/);
  await shows(page, '.row.turn', 'Turn 3');
  await page.getByLabel('Prompt').fill('several: run: sleep 600 ;; run: touch never');
  await button(page, 'Send').dblclick();
  await box.untilRunning(/^sleep 600/);
  await page.getByLabel('Prompt').fill('use tabs');
  await button(page, 'Steer').click();
  await shows(page, '.row.prompt', /Steeruse tabs/);
  await button(page, 'Interrupt').click();
  await shows(page, '.row.turn', /Turn 4.*interrupted/);
  await box.untilGone(/^sleep 600/);
  assert.equal(await page.locator('.row.prompt', { hasText: 'sleep 600' }).count(), 1);
  assert.deepEqual(await rows(page, '.row.tool .note'), ['interrupted', 'not run']);
  const results = (await box.json('why', 'box', 'main')).moments.filter(({ type }) => type === 'tool_result');
  assert.deepEqual(results.slice(-2).map(({ text }) => text.split(':')[0]), ['interrupted', 'not run']);

  await page.locator('.row.prompt.undone').click();
  await button(page, 'Bring this turn back').click();
  await button(page, 'Go back').click();
  await shows(page, '.row.prompt.undone', 'Prompt 4');
  assert.deepEqual(await rows(page, '.row.prompt.undone .label'),
    (await box.turns()).filter(({ undone }) => undone).map(({ turn }) => `Prompt ${turn}`));
  assert.ok(fs.existsSync(join(box.theirs, 'two.txt')));

  await page.getByLabel('Only the files').check();
  await button(page, 'Undo this turn').click();
  await button(page, 'Go back').click();
  await shows(page, '#why', 'the files were put back as they were after turn 1');
  assert.ok(!fs.existsSync(join(box.theirs, 'two.txt')));
  await page.getByLabel('Prompt').fill('recall');
  await button(page, 'Send').click();
  await shows(page, '.row.text', /Earlier prompts:.*two\.txt/);
  await shows(page, '.row.turn', 'Turn 5');

  await page.getByLabel('Prompt').fill('slow 600');
  await button(page, 'Send').click();
  await box.untilRunning(/^sleep 600/);
  process.kill((await box.json('why', 'box', 'main')).processes[0].pid, 'SIGKILL');
  await shows(page, '.row.turn', /Turn 6.*crashed/);
  await shows(page, '.row.tool', /sleep 600.*no result/);
  await shows(page, '#cost-of', 'for 5 of 6 turns');
  await shows(page, '#why', 'lost its CLI');
  assert.equal(await page.textContent('#why-answer'), (await box.json('why', 'box', 'main')).sentence);
  assert.deepEqual(page.complaints, []);
});

test('each call has its own time and state, as `why` has them, live and saved', async (t) => {
  const box = await startHistory(t, 'claude', 'touch kept.txt');
  const { gangway } = box;
  const prompt = (text, approve) =>
    gangway.ok('agent', 'box', box.flags, '--session', 'main', '--cwd', 'app', '--approve', approve, '--detach', text);
  const why = async () => box.json('why', 'box', 'main');
  await prompt('delegate: run: echo inner', 'all');
  await gangway.ok('wait', 'box', 'main');
  const page = await watch(t, gangway, ['box']);
  await page.clock.setSystemTime(Date.now() + 3_600_000); // the browser's clock is not the sandbox's
  await shows(page, '.row.turn');
  assert.match((await rows(page, '.row')).join('\n'), /\n[\d:.]+(Agent|Task).*\n[\d:.]+Bashecho inner/);
  await shows(page, '.row.tool.nested', 'echo inner');

  await gangway.ok('kill', 'box', 'main');
  fs.writeFileSync(join(box.theirs, 'hold'), 'until [ -e go ]; do sleep 0.05; done');
  await prompt('several: run: sh hold ;; run: touch a ;; run: touch b', 'ask');
  await shows(page, '.card', 'sh hold');
  await shows(page, '.row.tool', /sh holdawaits approval$/);
  await shows(page, '.row.tool', /touch bqueued$/);
  await waitFor(async () => /waiting for [2-9] seconds|\d\d seconds/.test((await why()).sentence));
  await shows(page, '#why', 'gangway approve box main.2');
  const asking = await save(t, gangway, 'box');
  await shows(asking, '#why', 'approval');
  const secondsIn = async (view) => Number((await view.textContent('#why')).match(/for (\d+) second/)[1]);
  assert.equal(Math.floor(await timeIn(asking, '.row.approval') / 1000), await secondsIn(asking));

  await button(page, 'Allow').click();
  await shows(page, '.row.tool', /sh holdrunning/);
  await shows(page, '#why', /running Bash: sh hold for \d+ second/);
  const running = await save(t, gangway, 'box');
  await shows(running, '#why', 'sh hold');
  await shows(running, '.row.tool', /touch aqueued$/);
  const soFar = [1000 * await secondsIn(running), await timeIn(running, '.row.tool', 'sh hold')];
  const live = await timeIn(page, '.row.tool', 'sh hold');

  fs.writeFileSync(join(box.theirs, 'go'), '');
  await shows(page, '.card', 'touch a');
  await button(page, 'Deny').click();
  await shows(page, '.card', 'touch b');
  await button(page, 'Allow').click();
  await shows(page, '#turn h2', /Turn 2completed/);
  await shows(page, '.row.tool', /touch a.*denied$/);

  const events = (await eventsOf(gangway, 'main')).filter(({ turn }) => turn === 2);
  const at = (type) => events.filter((event) => event.type === type).map(({ time_us: time }) => time / 1000);
  const [asked, answered, ended] = ['approval_request', 'approval_outcome', 'tool_result'].map(at);
  const [held, touched] = [ended[0] - answered[0], ended[2] - answered[2]];
  const waited = asked.reduce((sum, time, i) => sum + answered[i] - time, 0);
  assertNear(await timeIn(page, '.row.tool', 'sh hold'), held);
  assertNear(await timeIn(page, '.row.tool', 'touch b'), touched);
  assert.ok(soFar[0] <= soFar[1] && soFar[1] <= held && live <= held, `why, saved, live and at last: ${[soFar, live, held]}`);
  const spent = (name) => timeIn(page, '.row.prompt', 'Prompt 2', `.legend.${name}`);
  assertNear(await spent('approval'), waited);
  assertNear(await spent('tools'), held + touched);
  assertNear(await spent('model'), at('turn_end')[0] - at('turn_start')[0] - waited - held - touched);
  assert.equal(await page.locator('.row .label', { hasText: 'Raw' }).count(), 0);
  assert.deepEqual(page.complaints, []);
});

test('a session that waits is marked, an answer is given once, and a narrow window will do', async (t) => {
  const box = await startScriptedBox(t);
  await box.agent('--session', 'calm', 'steps 30');
  const page = await watch(t, box.gangway, [box.url, 'calm']);
  await shows(page, '.row.turn');
  await box.agent('--session', 'waiting-for-you', '--detach', 'twice');
  await shows(page, '.job.warn', 'waiting-for-youneeds approval');
  assert.match(await page.title(), /Approval needed: waiting-for-you/);
  await page.locator('.job.warn').click();
  await shows(page, '.card header', 'echo one ↵ rm two');
  await shows(page, '#why', 'echo one ↵ rm two');

  for (const [width, height] of [[1024, 650], [960, 650], [640, 800], [500, 800], [390, 800]]) {
    await page.setViewportSize({ width, height });
    const room = await page.evaluate(() => ({
      list: document.getElementById('list').clientHeight,
      isTooWide: document.documentElement.scrollWidth > window.innerWidth,
      cut: [...document.querySelectorAll('.job .label')].filter((name) => name.scrollWidth > name.clientWidth).length,
    }));
    assert.deepEqual({ ...room, list: room.list >= 180 }, { list: true, isTooWide: false, cut: 0 }, `${width} px`);
  }

  // As a hand does it, the second click comes when the next card is there.
  await page.evaluate(() => new MutationObserver(() => {
    window.cameDisabled ??= document.querySelector('.card fieldset')?.disabled;
  }).observe(document.getElementById('approvals'), { childList: true }));
  await button(page, 'Deny').click();
  await shows(page, '.card', 'rm four');
  assert.equal(await page.evaluate(() => window.cameDisabled), true, 'a click for the card before finds no button');
  await button(page, 'Deny').click({ trial: true });
  await page.mouse.down({ clickCount: 2 });
  await page.mouse.up({ clickCount: 2 });
  await shows(page, '#why', 'rm four');
  assert.equal(page.requested.filter((url) => url.endsWith('/answer')).length, 1);

  const controller = command(t, box.gangway.env).start('agent', box.url, '--session', 'calm', '--json', '--since', 'turn');
  await controller.waitForOutput('turn_end');
  await page.locator('.job', { hasText: 'calm' }).click();
  await shows(page, '.row.turn');
  await page.getByLabel('Prompt').fill('steps 1');
  await button(page, 'Send').click();
  await shows(page, '#composer .bad', 'has a controller');
  assert.equal(await page.getByLabel('Prompt').inputValue(), 'steps 1');
  assert.deepEqual(page.complaints, []);
});

test('a job is told from the last of its name, and a paused or destroyed sandbox reads so', async (t) => {
  const { gangway } = await withBox(t);
  const start = (id, script) => gangway.ok('exec', 'box', '--detach', '--id', id, '-c', script);
  await start('other', 'sleep 600');
  await start('again', 'echo old; sleep 600');
  const page = await watch(t, gangway, ['box', 'again']);
  await shows(page, '.row.line', 'old');
  await gangway.ok('kill', 'box', 'again', '--remove');
  await start('again', String.raw`printf 'fresh \033[31mr\033[0med\n'; until [ -e go ]; do sleep 0.1; done; echo fresh again; sleep 600`);
  await shows(page, '.row.line', 'fresh red');
  assert.deepEqual((await rows(page)).filter((row) => row.endsWith('old')), []);

  const address = page.url();
  await page.goto(address.replace('again', 'nothing'));
  await shows(page, '#no-jobs', 'no session or job named nothing');
  await gone(page, '.row');
  await page.goBack();
  await page.fill('#search', 'fresh red');
  await shows(page, '#tally', /^1 of/);

  await gangway.ok('pause', 'box');
  await shows(page, '#mode', 'paused');
  assert.deepEqual(await rows(page, '.job .state'), ['paused', 'paused']);
  await gangway.ok('resume', 'box');
  await shows(page, '#mode', 'live');
  await gangway.ok('exec', 'box', '--', 'touch', 'go');
  await shows(page, '#tally', /^1 of 3 lines/);

  await gangway.ok('destroy', 'box');
  await shows(page, '#trouble', /^Destroyed/);
  assert.deepEqual(await rows(page, '.job .state'), ['destroyed', 'destroyed']);
  await gone(page, '#why');
  await page.locator('.job', { hasText: 'other' }).click();
  await shows(page, '#no-jobs', 'had not read it');
  await page.goBack();
  await shows(page, '.row.line', 'fresh red');
  assert.deepEqual(page.complaints, []);
});

test('an expired sandbox reads so', async (t) => {
  const { gangway, sandbox } = await withBox(t, ['--lifetime', '2s', '--on-expiry', 'kill'], { punctual: false });
  await gangway.ok('exec', 'box', '--detach', '--id', 'nap', '-c', 'echo dozing; sleep 600');
  const page = await watch(t, gangway, ['box']);
  await shows(page, '.row.line', 'dozing');
  await sandbox.expire();
  await shows(page, '#trouble', /^Expired/);
  assert.deepEqual(await rows(page, '.job .state'), ['expired']);
  await shows(page, '.row.line', 'dozing');
});

test('an answer of `why` that the timeline has overtaken is faded, and a hidden tab keeps its title true', async (t) => {
  const box = await startScriptedBox(t);
  await box.agent('--session', 'asker', '--detach', 'ask');
  const page = await watch(t, box.gangway, [box.url]);
  await shows(page, '#why[aria-busy=false]', 'approval');
  const held = await new Promise((hold) => page.route(/survey/, hold, { times: 1 }));
  await button(page, 'Allow').click();
  await shows(page, '#why[aria-busy=true]', 'approval');
  await held.continue();
  await shows(page, '#why[aria-busy=false]', 'waiting for a prompt');

  await page.evaluate(() => {
    Object.defineProperty(document, 'hidden', { value: true });
    window.requestAnimationFrame = () => {}; // as a browser treats such a tab
  });
  await box.agent('--session', 'asker', '--detach', 'ask');
  await waitFor(async () => /Approval needed: asker/.test(await page.title()));
});

test('clocks stop, and nothing can be answered, once the sandbox is out of reach', async (t) => {
  const box = await startScriptedBox(t);
  await box.agent('--session', 'asker', '--detach', 'ask');
  const page = await watch(t, box.gangway, [await box.named()]);
  await shows(page, '#why', 'approval');
  await box.gangway.ok('destroy', 'box');
  await box.program.stop();
  await shows(page, '#mode', 'destroyed');
  const before = await rows(page);
  await page.waitForResponse(/survey/);
  await page.waitForResponse(/survey/);
  assert.deepEqual(await rows(page), before);
  assert.equal(await button(page, /Allow|Send|Steer|Interrupt/).count(), 0);
  assert.doesNotMatch(await page.title(), /Approval/);
});
