// Ties the page together: which session or job is shown, when the sandbox is asked, and when to draw.

/** @import {Actor} from './actions.js' */
/** @import {Answerer} from './approvals.js' */
/** @import {Entry} from './entries.js' */
/** @import {Source, Survey} from './types.js' */
import { Composer, perform } from './actions.js';
import { addressOf, addressed, amendAddress } from './address.js';
import { Approvals } from './approvals.js';
import { showBatch } from './batch/main.js';
import { byId, setText } from './dom.js';
import { entriesOf, findEntry } from './entries.js';
import { Explorer } from './explorer.js';
import { bindKeys } from './keys.js';
import { showEntries, showFiles, showProcesses, showUsage, showWhy } from './panels.js';
import { Run } from './run.js';
import { openSource } from './source.js';
import { restoreTheme } from './theme.js';
import { TurnView } from './turn_view.js';

const TICK_MS = 250;
const SURVEY_MS = 2000;
const HIDDEN_SURVEY_MS = 10_000; // for the title
const REST_FACTOR = 2; // after slow work, rest this many times as long
const REST_MAX_MS = 6000;
const RUNS_KEPT = 2; // of those that were shown before, in case the sandbox goes

const FATES = new Map([
  ['destroyed', 'Destroyed: the sandbox is gone. What this page had read is still shown.'],
  ['expired', 'Expired: the sandbox has reached its time limit. What this page had read is still shown.'],
  ['paused', 'Paused: the page goes on when the sandbox is resumed.'],
]);
const FINAL_FATES = new Set(['destroyed', 'expired']);

class Inspector {
  #source;
  #explorer = new Explorer(() => this.#redraw());
  #approvals = new Approvals();
  #composer = new Composer();
  #turnView;
  /** The last that told of the jobs. @type {?Survey} */
  #survey = null;
  /** @type {Entry[]} */
  #entries = [];
  /** @type {?Run} */
  #run = null;
  /** @type {Run[]} */
  #earlierRuns = [];
  /** While the sandbox cannot be asked: why not, and what its jobs then read. */
  #trouble = '';
  #fate = '';
  /** The sandbox's clock less performance.now(), since this machine's may be far from it. */
  #clockOffset = -Infinity;
  #isAsking = false;
  #mayAskAt = 0;
  #isDrawDue = false;
  #mayDrawAt = 0;

  /** @param {Source} source */
  constructor(source) {
    this.#source = source;
    this.#turnView = new TurnView(source);
    bindKeys(this.#explorer, this.#approvals, (by) => this.#stepEntry(by));
    addEventListener('hashchange', () => {
      this.#explorer.readAddress();
      this.#open(findEntry(this.#entries, addressed('job')) ?? (addressed('job') ? undefined : this.#entries[0]));
    });
    this.#explorer.readAddress();
    setInterval(() => this.#tick(), TICK_MS);
    this.#ask();
  }

  get #isLive() {
    return Boolean(this.#survey?.live) && !this.#fate;
  }

  /** The run's entry, unless its jobs have been removed. */
  get #entry() {
    return this.#entries.find((entry) => this.#run?.isOf(entry));
  }

  /** @param {number} by */
  #stepEntry(by) {
    const next = this.#entries[this.#entries.findIndex((entry) => entry === this.#entry) + by];
    if (next) location.hash = addressOf(next.address);
  }

  /** With none named in the address, a job that is no agent's is shown until a session comes. */
  #choose() {
    const [name, first] = [addressed('job'), this.#entries[0]];
    const chosen = name ? findEntry(this.#entries, name)
      : this.#run && !first?.isSession ? findEntry(this.#entries, this.#run.entry.address) : first;
    if (chosen) this.#open(chosen); // a job that was removed stays on the page
  }

  /** @param {Entry | undefined} entry */
  #open(entry) {
    const run = this.#run;
    if (entry?.isSession && !addressed('job')) amendAddress('job', entry.address);
    this.#redraw();
    if (entry && run?.isOf(entry) && (this.#fate ? run.began : !run.isClosed)) return run.readOn(entry);

    run?.close();
    const earlier = this.#earlierRuns.find((kept) => entry && kept.isOf(entry));
    if (run?.began) this.#earlierRuns = [run, ...this.#earlierRuns.filter((kept) => kept !== run)].slice(0, RUNS_KEPT);
    this.#run = entry && !this.#fate ? new Run(entry, this.#source, () => this.#redrawAtLeisure()) : earlier ?? null;
    if (!this.#fate) this.#ask();
  }

  #tick() {
    const wait = this.#run?.stirred ? 0 : document.hidden ? HIDDEN_SURVEY_MS : SURVEY_MS / (this.#run ? 1 : 2);
    if (this.#survey?.live !== false && performance.now() > this.#mayAskAt + wait) this.#ask();
    if (this.#isLive && this.#run?.timeline.isUnderWay) this.#redrawAtLeisure(); // clocks are running
  }

  async #ask() {
    if (this.#isAsking) return;
    const [run, job, began] = [this.#run, this.#run?.entry.latest.id ?? '', performance.now()];
    this.#isAsking = true;
    if (run) run.stirred = false;
    const survey = await this.#source.survey(job).catch((error) => ({ trouble: error.message }));
    this.#take(survey, run);
    this.#mayAskAt = performance.now() + Math.min(REST_MAX_MS, REST_FACTOR * (performance.now() - began));
    this.#choose();
    this.#isAsking = false;
    const isOutdated = this.#run && (this.#run !== run || this.#run.entry.latest.id !== job);
    if (isOutdated && !this.#fate) this.#ask();
    this.#showTitle();
    this.#redraw();
  }

  /** @param {Survey | {trouble: string, fate?: string}} survey @param {?Run} run that it is about */
  #take(survey, run) {
    if ('trouble' in survey) {
      this.#fate = FINAL_FATES.has(this.#fate) ? this.#fate : survey.fate ?? 'not connected';
      this.#trouble = FATES.get(this.#fate) ?? survey.trouble;
      this.#clockOffset = -Infinity;
      return;
    }
    this.#survey = survey;
    this.#entries = entriesOf(survey.jobs);
    this.#trouble = this.#fate = '';
    if (run) run.why = survey.why;
    // The answer that came soonest tells the most.
    if (survey.why) this.#clockOffset = Math.max(this.#clockOffset, survey.why.time_us / 1000 - performance.now());
  }

  #redraw() {
    if (this.#isDrawDue) return;
    this.#isDrawDue = true;
    requestAnimationFrame(() => {
      const began = performance.now();
      this.#isDrawDue = false;
      this.#draw();
      this.#mayDrawAt = performance.now() + REST_FACTOR * (performance.now() - began);
    });
  }

  /** For news, which can come much faster than it can be drawn. */
  #redrawAtLeisure() {
    // A hidden tab's timers are slowed, and its title is all that is seen of it.
    if (document.hidden && this.#run?.stirred) this.#ask();
    if (!this.#run?.loading || performance.now() > this.#mayDrawAt) this.#redraw();
  }

  /** Not a part of drawing, since a hidden tab gets no frames. */
  #showTitle() {
    const asking = this.#entries.filter(({ latest }) => this.#isLive && latest.cause === 'approval');
    const asks = asking.length && `● Approval needed: ${asking.slice(0, 3).map(({ name }) => name).join(', ')}`;
    const title = [asks || this.#run?.entry.name, this.#fate, this.#survey?.name, 'Gangway'].filter(Boolean).join(' · ');
    if (document.title !== title) document.title = title;
  }

  #whyEmpty() {
    const name = addressed('job');
    if (!this.#survey) return '';
    if (name && !findEntry(this.#entries, name)) return `There is no session or job named ${name}.`;
    if (this.#entries.length) return 'This page had not read it when the sandbox went out of reach.';
    return this.#isLive ? 'There are no jobs yet. The first one will show here.' : 'There are no jobs.';
  }

  #draw() {
    const [survey, run, entry, fate] = [this.#survey, this.#run, this.#entry, this.#fate];
    const removed = run && !entry && `${run.entry.name} has been removed from the sandbox.`;
    setText(byId('trouble'), this.#trouble || removed || run?.trouble || survey?.damage || '');
    byId('trouble').className = FATES.has(fate) || removed ? 'warn' : 'bad';
    setText(byId('source'), survey?.name ?? '');
    setText(byId('mode'), fate || (survey?.live ? 'live' : 'recorded'));
    byId('mode').className = fate ? byId('trouble').className : survey?.live ? 'good' : '';
    setText(byId('no-jobs'), run ? '' : this.#whyEmpty());
    byId('explorer').hidden = !run;
    document.body.classList.toggle('is-empty', !run);
    showEntries(this.#entries, entry, fate);
    this.#showTitle();
    if (survey && run) this.#drawRun(survey, run, entry);
  }

  /** @param {Survey} survey @param {Run} run @param {Entry | undefined} entry */
  #drawRun(survey, run, entry) {
    const fate = this.#fate || (!entry ? 'removed' : run.trouble && 'cut off');
    const why = !this.#fate && run.why?.job === entry?.latest.id ? run.why : undefined;
    const ticking = survey.live && !fate ? this.#clockOffset + performance.now() : 0;
    const now = Math.max(run.latest, (run.why?.time_us ?? 0) / 1000, ticking);
    const canAct = survey.can_act && run.entry.isSession;
    // While the past is read, turns and requests come and go that ended long ago.
    const act = canAct && !fate && !run.loading ? this.#act : null;
    const { turns, approvals } = run.timeline;

    showWhy(why, entry, survey, { now, fate, turned: run.turned });
    showProcesses(why);
    showUsage(run);
    showFiles(run.changes);
    this.#approvals.show(run.loading || fate ? new Map() : approvals, survey.can_answer ? this.#answer : null);
    this.#composer.show(canAct && !FINAL_FATES.has(fate) ? run.entry.name : '', act, Boolean(turns.running), run.canSteer);
    this.#explorer.show(run, now, fate);
    const { selected } = this.#explorer.list;
    this.#turnView.show(selected ? selected.turn : run.loading ? null : turns.latest, run, { now, fate, act });
  }

  /** @type {Answerer} */
  #answer = (id, allow, reason) => this.#source.answer({ session: this.#run?.entry.name ?? '', id, allow, reason });

  /** @type {Actor} */
  #act = (action) =>
    perform(this.#source, this.#run?.entry.name ?? '', this.#run?.lastTurn ?? 0, action).finally(() => this.#ask());
}

restoreTheme();
// An address that is pasted into an open tab changes only the fragment.
addEventListener('hashchange', () => addressed('secret') && location.reload());
if (!showBatch()) {
  openSource().then((source) => new Inspector(source), (error) => setText(byId('trouble'), error.message));
}
