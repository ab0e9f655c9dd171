// The shapes that the modules share. It holds no code, and is not part of the page.
// Every string in these comes from the sandbox.

/**
 * @typedef {object} Usage
 * @property {number} input_tokens
 * @property {number} output_tokens
 * @property {number} cache_read_tokens
 * @property {number} cache_write_tokens
 * @property {number} [cost_usd]
 */

/**
 * @typedef {object} AgentEvent As `gangway agent --json` prints it.
 * @property {string} type
 * @property {number} turn
 * @property {number} time_us
 * @property {string} [id]
 * @property {string} [call_id]
 * @property {string} [parent_id]
 * @property {string} [name]
 * @property {string} [kind]
 * @property {string} [summary]
 * @property {string} [outcome]
 * @property {string} [error]
 * @property {string} [text]
 * @property {boolean} [failed]
 * @property {number} [status]
 * @property {number} [started_us]
 * @property {number} [attempt]
 * @property {number} [delay_ms]
 * @property {Usage} [usage]
 * @property {unknown} [input]
 * @property {unknown} [output]
 * @property {unknown} [files]
 * @property {{steps: {id?: string, text?: string, status?: string}[]}} [plan]
 * @property {{media_type: string}[]} [images]
 * @property {any} [data]
 */

/**
 * @typedef {object} JournalRecord As `gangway logs --json` prints it.
 * @property {string} type
 * @property {number} offset
 * @property {number} time_us
 * @property {any} [data]
 */

/**
 * @typedef {object} FeedLine See feed.h.
 * @property {JournalRecord} [record]
 * @property {AgentEvent} [event]
 * @property {boolean} [clipped]
 * @property {{turn: number, usage?: Usage}} [caught_up]
 * @property {boolean} [can_steer]
 * @property {{id: string, started_us: number}[]} [calls]
 * @property {string} [error]
 */

/**
 * @typedef {object} Job
 * @property {string} id
 * @property {string} state
 * @property {string} command
 * @property {number} started_us
 * @property {boolean} blocked
 * @property {string} [session]
 * @property {boolean} [has_project]
 * @property {string} [cause] as `why` last gave it, for a session's latest job
 * @property {string} [ending]
 * @property {number} [status]
 * @property {boolean} [stopped]
 */

/**
 * @typedef {object} Process
 * @property {number} pid
 * @property {number} depth
 * @property {string} state
 * @property {string} waiting
 * @property {number} age_ms
 * @property {number} cpu_ms
 * @property {number} cpu_percent
 * @property {number} rss_bytes
 * @property {string} command
 */

/** @typedef {{job: string, time_us: number, sentence: string, advice: string, processes: Process[]}} Why */

/**
 * @typedef {object} Survey See subject.h.
 * @property {string} name
 * @property {boolean} live
 * @property {boolean} can_answer
 * @property {boolean} can_act
 * @property {boolean} is_recording
 * @property {Job[]} jobs
 * @property {Why} [why]
 * @property {string} [damage]
 */

/**
 * @typedef {object} Source Where the page's data comes from.
 * @property {(job: string) => Promise<Survey | {trouble: string, fate?: string}>} survey
 * @property {(job: string, signal: AbortSignal) => AsyncIterable<string>} feed pieces of its text
 * @property {(session: string, turn: number) => Promise<import('./diff.js').Diff[]>} diffs at least that turn's
 * @property {(answer: Answer) => Promise<void>} answer
 * @property {(request: Action & {id: string, session: string, turn: number}) => Promise<Done>} act
 */

/**
 * @typedef {{kind: 'prompt', text: string} | {kind: 'interrupt'}
 *   | {kind: 'undo', to: number, files_only: boolean, dry_run?: boolean, drop_others?: boolean}} Action
 */

/**
 * @typedef {object} Done How an action stands. See actions.h.
 * @property {boolean} done
 * @property {string} [error]
 * @property {string[]} warnings
 * @property {{kind: string, path: string}[]} changes
 * @property {number} change_count
 */

/** @typedef {{session: string, id: string, allow: boolean, reason: string}} Answer */

/** @typedef {'' | 'good' | 'bad' | 'warn' | 'busy'} Tone */

/**
 * @typedef {'prompt' | 'text' | 'reasoning' | 'tool' | 'approval' | 'files' | 'turn' | 'notice'
 *   | 'line'} Kind
 */

export {};
