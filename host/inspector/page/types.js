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
 * @property {string} [summary]
 * @property {string} [outcome]
 * @property {string} [error]
 * @property {string} [text]
 * @property {boolean} [failed]
 * @property {number} [status]
 * @property {number} [attempt]
 * @property {number} [delay_ms]
 * @property {Usage} [usage]
 * @property {unknown} [input]
 * @property {unknown} [output]
 * @property {unknown} [files]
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
 * @property {{usage?: Usage}} [caught_up]
 * @property {string} [error]
 */

/**
 * @typedef {object} Job
 * @property {string} id
 * @property {string} state
 * @property {string} command
 * @property {string} [session]
 * @property {string} [ending]
 * @property {number} [status]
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

/** @typedef {{cause: string, sentence: string, advice: string, processes: Process[]}} Why */

/**
 * @typedef {object} Survey See subject.h.
 * @property {string} name
 * @property {boolean} live
 * @property {boolean} can_answer
 * @property {Job[]} jobs
 * @property {Why} [why]
 * @property {string} [damage]
 */

/**
 * @typedef {object} Source Where the page's data comes from.
 * @property {(job: string) => Promise<Survey>} survey
 * @property {(job: string, signal: AbortSignal) => AsyncIterable<string>} feed pieces of its text
 * @property {(session: string, turn: number) => Promise<import('./diff.js').Diff[]>} diffs at least that turn's
 * @property {(answer: Answer) => Promise<void>} answer
 */

/** @typedef {{session: string, id: string, allow: boolean, reason: string}} Answer */

/** @typedef {'' | 'good' | 'bad' | 'warn' | 'busy'} Tone */

/**
 * @typedef {'prompt' | 'text' | 'reasoning' | 'tool' | 'approval' | 'files' | 'turn' | 'notice'
 *   | 'line'} Kind
 */

export {};
