// `gangway acp` in front of each real CLI, over a link that is cut again and again.
import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { startAgentBox } from '../../fixtures/agents.mjs';
import { callsIn, choose, ofKind, openEditor, said } from '../../fixtures/editor.mjs';
import { defer, waitFor } from '../../fixtures/harness.mjs';
import { IMAGES, imagesSeen } from '../../fixtures/images.mjs';
import { Relay, seededOffsets } from '../../fixtures/relay.mjs';

const FOLDER = '/home/user/my project';
const tool = (name, input) => `tool: ${name} ${JSON.stringify(input)}`;
const WAITS = 'run: until test -e go; do sleep 0.1; done; echo went | tee went';

const PROMPTS = {
  claude: {
    edit: [tool('Edit', { file_path: `${FOLDER}/fizzbuzz.js`, old_string: 'i <= 15', new_string: 'i <= 30' })],
    plan: [
      tool('TaskCreate', { subject: 'Count', description: 'to three' }),
      tool('TaskCreate', { subject: 'Rest', description: 'a while' }),
      tool('TaskUpdate', { taskId: '1', status: 'in_progress' }),
    ],
  },
  codex: {
    edit: [tool('apply_patch', '*** Begin Patch\n*** Update File: fizzbuzz.js\n@@\n'
      + '-for (let i = 1; i <= 15; i++) {\n+for (let i = 1; i <= 30; i++) {\n*** End Patch\n')],
    plan: [tool('update_plan', { plan: [{ step: 'Count', status: 'in_progress' }, { step: 'Rest', status: 'pending' }] })],
  },
};

for (const kind of ['claude', 'codex']) {
  test(`an editor drives ${kind}`, async (t) => {
    const box = await startAgentBox(t, kind);
    const relay = await Relay.start(box.port);
    defer(t, () => relay.kill());
    relay.cutAt('down', seededOffsets(1, 12, 60_000, 3000));
    const open = () => openEditor(t, box.gangway.start('acp', relay.url, box.flags), FOLDER);
    let editor = await open();
    const id = await editor.open();
    const all = async (prompts) => {
      let last;
      for (const prompt of prompts) last = await editor.prompt(id, prompt);
      return last;
    };

    await t.test('calls are asked about and shown, with diffs, under the editor\'s paths', async () => {
      const asked = [];
      editor.permit = ({ toolCall }) => asked.push(toolCall) && choose('allow')();
      const { stopReason, updates, _meta } = await editor.prompt(id, 'fizzbuzz');
      assert.equal(stopReason, 'end_turn');
      const [write, run] = callsIn(updates);
      const path = `${FOLDER}/fizzbuzz.js`;
      const newText = fs.readFileSync(join(box.dir, 'fizzbuzz.js'), 'utf8');
      assert.deepEqual([write.kind, write.status, write.locations], ['edit', 'completed', [{ path }]]);
      assert.deepEqual([write.content, asked[0].content], Array(2).fill([{ type: 'diff', path, newText }]));
      assert.deepEqual([run.kind, run.status], ['execute', 'completed']);
      assert.match(run.title, /node fizzbuzz\.js/);
      assert.match(run.content[0].content.text, /^```\n1\n2\nFizz\n/);
      assert.deepEqual(asked.map((call) => call.toolCallId), [write.toolCallId, run.toolCallId]);
      assert.match(said(updates), /^The tool said:[^]*FizzBuzz/);
      assert.equal(said(updates, 'user_message_chunk'), '');

      const [{ used, size, cost }] = ofKind(updates, 'usage_update');
      assert.ok(used >= 100 && size >= 100_000, `${used} of ${size}`);
      assert.equal(cost?.amount, _meta.gangway.usage.cost_usd);
      assert.equal(_meta.gangway.usage.output_tokens, 60);
    });

    await t.test('an edit has the text before and after', async () => {
      const [edit] = callsIn((await all(PROMPTS[kind].edit)).updates);
      assert.equal(edit.status, 'completed');
      assert.match(edit.content[0].oldText, /^for \(let i = 1; i <= 15; i\+\+\) \{\n {2}console/);
      assert.equal(edit.content[0].newText, edit.content[0].oldText.replace('15', '30'));
      assert.deepEqual(edit.locations, [{ path: `${FOLDER}/fizzbuzz.js`, line: 1 }]);
    });

    await t.test('a denied call does not run', async () => {
      editor.permit = choose('deny');
      const { stopReason, updates } = await editor.prompt(id, 'run: touch denied');
      assert.deepEqual([stopReason, callsIn(updates)[0].status], ['end_turn', 'failed']);
      assert.ok(!fs.existsSync(join(box.dir, 'denied')));
    });

    await t.test('a cancel ends a turn that waits for permission', async () => {
      editor.permit = () => editor.cancel(id).then(() => ({ outcome: { outcome: 'cancelled' } }));
      assert.equal((await editor.prompt(id, 'run: touch denied')).stopReason, 'cancelled');
      assert.ok(!fs.existsSync(join(box.dir, 'denied')));
    });

    await t.test('in the mode "all" nothing is asked, and the conversation goes on', async () => {
      editor.permit = choose('deny');
      await editor.request('session/set_mode', { sessionId: id, modeId: 'all' });
      const { updates } = await editor.prompt(id, `run: touch '${FOLDER}/allowed'; pwd`);
      assert.ok(fs.existsSync(join(box.dir, 'allowed')));
      assert.ok(said(updates).includes(FOLDER) && !said(updates).includes(box.dir), said(updates));
      assert.match(said((await editor.prompt(id, 'recall')).updates), /\["fizzbuzz",/);
    });

    await t.test('thoughts, plans and images', async () => {
      const { updates } = await editor.prompt(id, 'think', { type: 'image', mimeType: 'image/png', data: IMAGES.png.toString('base64') });
      assert.deepEqual([said(updates, 'agent_thought_chunk'), said(updates)], ['Let me see.', 'Thought it through.']);
      assert.deepEqual(imagesSeen(box.model), [IMAGES.png]);
      const planned = (await all(PROMPTS[kind].plan)).updates;
      assert.deepEqual(ofKind(planned, 'plan').at(-1)?.entries.map(({ content, status }) => [content, status]),
        [['Count', 'in_progress'], ['Rest', 'pending']], said(planned));
    });

    await t.test('a cancel stops the running tool', async () => {
      const turn = editor.prompt(id, 'slow 301');
      await box.untilRunning(/^sleep 301/);
      await editor.until(id, (updates) => /sleep 301/.test(callsIn(updates).at(-1).title));
      await editor.cancel(id);
      const { stopReason, updates } = await turn;
      assert.deepEqual([stopReason, callsIn(updates)[0].status], ['cancelled', 'failed']);
      await box.untilGone(/^sleep 301/);
    });

    await t.test('a turn goes on without the editor, and a load tells all that happened', async () => {
      editor.prompt(id, WAITS).catch(() => {});
      await box.untilRunning(/^sleep 0.1/);
      await editor.until(id, (updates) => /tee went/.test(callsIn(updates).at(-1).title));
      const live = editor.updates(id);
      editor.program.kill('SIGKILL');
      fs.writeFileSync(join(box.dir, 'go'), '');
      await box.gangway.ok('wait', box.url, id);

      editor = await open();
      const { updates, modes } = await editor.load(id);
      assert.equal(modes.currentModeId, 'all');
      assert.match(said(updates, 'user_message_chunk'), /^fizzbuzz[^]*my project\/allowed[^]*\[image\][^]*tee went$/);
      const ended = (list) => callsIn(list).filter((call) => !/tee went/.test(call.title));
      assert.deepEqual(ended(updates), ended(live));
      assert.deepEqual(ofKind(updates, 'plan'), ofKind(live, 'plan'));
      assert.deepEqual(ofKind(updates, 'usage_update').slice(0, -1), ofKind(live, 'usage_update'));
      assert.match(said(updates), /The tool said:[^]*went\s*\S*$/);
      assert.match(said((await editor.prompt(id, 'recall')).updates), /\["fizzbuzz",/);
    });

    await t.test('/compact summarizes, and leaving stops the idle CLI', async () => {
      assert.match(said((await editor.prompt(id, '/compact')).updates), /the history was summarized/);
      assert.equal((await editor.quit()).code, 0);
      await waitFor(async () => !/running/.test((await box.gangway.ok('jobs', box.url)).stdout));
      assert.ok(relay.cuts >= 10, `${relay.cuts} cuts`);
    });
  });
}
