// The agent turns of the mix. Claude Code keeps one process and one conversation all along. Codex is
// started afresh each time, and calls its model through the host. The ACP agent's host is killed.
import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { flagsFor, ofType, parseLines } from '../fixtures/agents.mjs';
import { paths } from '../fixtures/harness.mjs';
import { AGENT, BRIEF, LASTING } from './host.mjs';
import { until } from './operation.mjs';

const DESK = 'desk';

/** Opens what lasts through the run. */
export function openLastingAgent(lane, { bridge }) {
  fs.mkdirSync(join(bridge.dir, DESK));
  return lane.call('open_agent', LASTING, 'claude', paths.claude, DESK, 0);
}

async function turn(op, slot, prompt) {
  const events = parseLines(await op.lane.text('turn', slot, prompt));
  assert.deepEqual(ofType(events, 'turn_start').map(({ text }) => text), [prompt]);
  assert.equal(events.at(-1).outcome, 'completed', events.at(-1).error);
  op.same(ofType(events, 'text').map(({ text }) => text).join(''), events.at(-1).text);
  return events;
}

const outcomes = (events) => ofType(events, 'approval_outcome').map(({ outcome }) => outcome);

/** `node` makes the CLIs ask, where they would run `echo` alone unasked. */
const markedCommand = (op) => `run: node -v && ${op.mark()} && echo done-${op.id}`;

async function allowed(op, slot) {
  const events = await turn(op, slot, markedCommand(op));
  assert.deepEqual(outcomes(events), ['allowed']);
  assert.ok(events.at(-1).text.includes(`done-${op.id}`), events.at(-1).text);
}

async function denied(op, slot) {
  const events = await turn(op, slot, `run: node -v && echo forbidden >>${op.stage.bridge.dir}/tally`);
  assert.deepEqual(outcomes(events), ['denied']);
}

async function hostTool(op, slot) {
  op.books.expected.push('add');
  assert.match((await turn(op, slot, 'hosttool')).at(-1).text, /five/);
}

async function essay(op, slot) {
  const length = 1 + 6 * op.below(1000);
  op.same((await turn(op, slot, `essay ${length}`)).at(-1).text, ''.padEnd(length, 'words '));
}

export const libraryAgents = {
  async claude(op) {
    for (const step of [allowed, denied, hostTool, essay]) await step(op, LASTING);
  },

  async codex(op) {
    await op.lane.call('open_agent', BRIEF, 'codex', paths.codex, DESK, AGENT.KEY_ON_HOST);
    for (const step of [allowed, denied, hostTool, essay]) await step(op, BRIEF);
    await op.lane.call('close_agent', BRIEF);
  },
};

export const commandAgents = {
  async hostKilledInTurn(op) {
    const args = ['agent', 'box', flagsFor('acp'), '--session', 'acp', '--cwd', DESK, '--approve', 'ask', '--json', markedCommand(op)];
    const isAsked = (host) => ofType(parseLines(host.stdout), 'approval_request').length > 0;
    const events = parseLines(await op.killedDuring(args, (host) => until(() => isAsked(host))));
    const answer = () => op.gangway('approve', 'box', ofType(events, 'approval_request')[0].id, 'allow');
    const answers = await Promise.allSettled([answer(), answer()]);
    assert.match(answers.map(({ reason }) => reason?.message ?? 'taken').sort().join(), /already been answered[^]*,taken$/);
    assert.ok((await op.gangway('wait', 'box', 'acp')).stdout.includes(`done-${op.id}`));
    await op.gangway('kill', 'box', 'acp');
  },
};
