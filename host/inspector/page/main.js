// Ties the page together: which job is shown, when the sandbox is asked, and when to draw.

/** @import {Answerer} from './approvals.js' */
/** @import {Job, Source, Survey, Why} from './types.js' */
import { Approvals } from './approvals.js';
import { byId, setText } from './dom.js';
import { Explorer } from './explorer.js';
import { bindKeys } from './keys.js';
import { showFiles, showJobs, showProcesses, showUsage, showWhy } from './panels.js';
import { Run } from './run.js';
import { openSource } from './source.js';
import { restoreTheme } from './theme.js';

const TICK_MS = 250;
const SURVEY_MS = 2000;
const REST_FACTOR = 2; // after slow work, rest this many times as long
const REST_MAX_MS = 6000;

const addressed = (/** @type {string} */ name) => new URLSearchParams(location.hash.slice(1)).get(name);

/**
 * The job that the address names, or that session's latest. Otherwise the current one stays, unless
 * it is no agent and one has come.
 * @param {Job[]} jobs
 * @param {Job | undefined} current
 */
function chooseJob(jobs, current) {
  const name = addressed('job');
  return jobs.find(({ id }) => id === name) ??
    jobs.findLast(({ session }) => session === name) ??
    (current?.session ? current : jobs.findLast(({ session }) => session)) ??
    current ??
    jobs.at(-1);
}

class Inspector {
  #source;
  #explorer = new Explorer(() => this.#redraw());
  #approvals = new Approvals();
  /** @type {?Survey} */
  #survey = null;
  /** @type {Job[]} */
  #jobs = [];
  /** @type {?Run} */
  #run = null;
  /** @type {Why | undefined} */
  #why;
  #trouble = '';
  #isAsking = false;
  #mayAskAt = 0;
  #isDrawDue = false;
  #mayDrawAt = 0;

  /** @param {Source} source */
  constructor(source) {
    this.#source = source;
    bindKeys(this.#explorer, this.#approvals, (by) => this.#stepJob(by));
    addEventListener('hashchange', () => this.#openJob());
    setInterval(() => this.#tick(), TICK_MS);
    this.#ask();
  }

  get #job() {
    return this.#jobs.find(({ id }) => id === this.#run?.job);
  }

  /** @param {number} by */
  #stepJob(by) {
    const next = this.#job && this.#jobs[this.#jobs.indexOf(this.#job) + by];
    if (next) location.hash = String(new URLSearchParams({ job: next.id }));
  }

  #openJob() {
    const job = chooseJob(this.#jobs, this.#job);
    if (!job || job.id === this.#run?.job) return;
    this.#run?.close();
    this.#run = new Run(job.id, this.#source, () => this.#redrawAtLeisure());
    this.#why = undefined;
    this.#ask();
    this.#redraw();
  }

  #tick() {
    if (document.hidden) return;
    const wait = this.#run?.stirred ? 0 : SURVEY_MS / (this.#run ? 1 : 2);
    if (this.#survey?.live !== false && performance.now() > this.#mayAskAt + wait) this.#ask();
    if (this.#survey?.live && !this.#run?.ended) this.#redrawAtLeisure(); // clocks are running
  }

  async #ask() {
    if (this.#isAsking) return;
    const [run, began] = [this.#run, performance.now()];
    this.#isAsking = true;
    if (run) run.stirred = false;
    try {
      this.#survey = await this.#source.survey(run?.job ?? '');
      this.#jobs = this.#survey.jobs;
      this.#trouble = '';
      if (run === this.#run) this.#why = this.#survey.why;
    } catch (error) {
      this.#trouble = /** @type {Error} */ (error).message;
    }
    this.#isAsking = false;
    this.#mayAskAt = performance.now() + Math.min(REST_MAX_MS, REST_FACTOR * (performance.now() - began));
    if (run !== this.#run) this.#ask();
    else if (!run || this.#job) this.#openJob(); // a job that was removed stays on the page
    this.#redraw();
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
    this.#showTitle(); // a hidden tab gets no frames
    if (!this.#run?.loading || performance.now() > this.#mayDrawAt) this.#redraw();
  }

  #showTitle() {
    const asks = this.#survey?.live && this.#run?.timeline.approvals.size;
    const parts = [asks && '● Approval needed', this.#run?.job, this.#survey?.name, 'Gangway'];
    const title = parts.filter(Boolean).join(' · ');
    if (document.title !== title) document.title = title;
  }

  #draw() {
    const [survey, run] = [this.#survey, this.#run];
    const trouble = this.#trouble || run?.trouble || survey?.damage || '';
    this.#showTitle();
    setText(byId('trouble'), trouble);
    setText(byId('source'), survey?.name ?? '');
    setText(byId('mode'), this.#trouble ? 'not connected' : survey?.live ? 'live' : 'recorded');
    byId('mode').className = this.#trouble ? 'bad' : survey?.live ? 'good' : '';
    byId('no-jobs').hidden = Boolean(run || trouble);
    byId('explorer').hidden = !run;
    showJobs(this.#jobs, run?.job ?? '');
    if (!survey || !run) return;

    showWhy(this.#job, this.#why);
    showProcesses(this.#why);
    showUsage(run.totals, run.events > 0);
    showFiles(run.totals);
    this.#showApprovals(run, survey.can_answer);
    this.#explorer.show(run, survey.live && !run.ended ? Date.now() : run.latest);
  }

  /** @param {Run} run @param {boolean} canAnswer */
  #showApprovals(run, canAnswer) {
    const session = this.#job?.session ?? '';
    /** @type {Answerer} */
    const answer = (id, allow, reason) => this.#source.answer({ session, id, allow, reason });
    // While the past is read, requests come and go that were answered long ago.
    this.#approvals.show(run.loading ? new Map() : run.timeline.approvals, canAnswer ? answer : null);
  }
}

restoreTheme();
// An address that is pasted into an open tab changes only the fragment.
addEventListener('hashchange', () => addressed('secret') && location.reload());
openSource().then(
  (source) => new Inspector(source),
  (error) => setText(byId('trouble'), error.message),
);
