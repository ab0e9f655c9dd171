// Images in a prompt: what the real CLIs show their model, and the files that are refused.
import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import { describe, test } from 'node:test';
import { ofType, startAgentBox } from '../../fixtures/agents.mjs';
import { IMAGES, imageFile, imagesSeen } from '../../fixtures/images.mjs';
import { startTasks } from '../../fixtures/tasks.mjs';

const { png, jpeg, gif, webp } = IMAGES;

describe('images', { concurrency: 2 }, () => {
  for (const kind of ['claude', 'codex', 'acp']) {
    test(`${kind} shows them to its model`, async (t) => {
      const box = await startAgentBox(t, kind);
      const asked = await box.agent('--image', imageFile(t, png), '--image', imageFile(t, jpeg), 'What are these?');
      assert.equal(asked.stdout, 'You said: What are these?\n', asked.stderr);
      assert.deepEqual(imagesSeen(box.model), [png, jpeg]);

      const agent = box.drive();
      agent.send({ type: 'prompt', images: [{ data: `data:image/png;base64,${webp.toString('base64')}` }, { path: imageFile(t, gif) }] });
      const events = await agent.until('turn_end');
      await agent.close();
      assert.deepEqual(ofType(events, 'turn_start').map(({ text, images }) => [text, images]),
        [['', [{ media_type: 'image/webp', bytes: webp.length }, { media_type: 'image/gif', bytes: gif.length }]]]);
      assert.deepEqual([events.at(-1).outcome, ofType(events, 'raw'), imagesSeen(box.model).length], ['completed', [], 4]);
      assert.match((await box.gangway.ok('logs', box.url, kind)).stdout, /> What are these\? \[2 images\]/);
    });
  }

  test('they are part of a named task', async (t) => {
    const { run, model } = await startTasks(t, { kind: 'codex' });
    const task = (image) => run('--name', 'look', '--image', imageFile(t, image), 'Look.');
    assert.equal((await task(png)).code, 0);
    assert.deepEqual(imagesSeen(model), [png]);
    assert.equal((await task(png)).code, 0);
    const other = await task(jpeg);
    assert.deepEqual([other.code, /image/.test(other.stderr)], [125, true], other.stderr);
  });

  test('what no model could read is refused before a turn begins', async (t) => {
    const box = await startAgentBox(t, 'fake');
    const refused = async (why, ...args) => {
      const { code, stderr } = await box.agent(args);
      assert.deepEqual([code, why.test(stderr)], [125, true], stderr);
    };
    const flag = (content) => ['--image', imageFile(t, content)];
    for (const whole of [png, jpeg, gif, webp]) await refused(/a picture is a \w+ image that is cut short/, flag(whole.subarray(0, -3)), 'hi');
    await refused(/a picture is not a PNG, JPEG, GIF or WebP image/, flag('<svg/>'), 'hi');
    await refused(/a picture is empty/, flag(''), 'hi');
    await refused(/cannot read the image missing.png: No such file/, '--image', 'missing.png', 'hi');
    await refused(/at most 20 images/, Array(21).fill(flag(png)), 'hi');
    await refused(/--image needs a prompt/, flag(png));
    const large = flag(png);
    fs.truncateSync(large[1], 11 << 20);
    await refused(/20 MiB in all; scale it down/, large, large, 'hi');

    const agent = box.drive();
    for (const [images, why] of [[['a.png'], /is a list of/], [[{ data: '!' }], /image 1 is not base64/], [[], /the prompt is empty/]]) {
      agent.send({ type: 'prompt', text: '', images });
      assert.match((await agent.next('error')).error, why);
    }
    await agent.close();
    assert.deepEqual(ofType(agent.events, 'turn_start'), []);
  });
});
