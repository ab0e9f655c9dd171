// What `gangway agent --json` prints, as far as this package reads it. docs/reference/events.md has the rest.

export interface Call {
  call_id: string;
  name: string;
  kind?: string;
  input?: unknown;
}

export interface Usage {
  input_tokens?: number;
  output_tokens?: number;
  cache_read_tokens?: number;
  cache_write_tokens?: number;
  cost_usd?: number;
}

/** A name that is not UTF-8 comes as its bytes. */
type Path = string | { base64: string };

export interface Files {
  added: Path[];
  changed: Path[];
  removed: Path[];
  truncated?: boolean;
}

export interface TurnEnd {
  outcome: string;
  error?: string;
  output?: unknown;
  usage?: Usage;
}

export type AgentEvent = { turn: number; parent_id?: string } & (
  | { type: 'text' | 'reasoning'; id?: string; text: string }
  | { type: 'tool_input'; call_id: string; name: string; text: string }
  | ({ type: 'tool_call' } & Call)
  | ({ type: 'approval_request'; id: string; automatic: boolean } & Call)
  | ({ type: 'tool_request'; id: string } & Call)
  | { type: 'approval_outcome'; id: string }
  | { type: 'tool_result'; call_id: string; text?: string; failed?: boolean }
  | { type: 'warning'; kind: string; name?: string; text: string }
  | { type: 'files'; files: Files }
  | { type: 'compaction' | 'gap' }
  | ({ type: 'turn_end' } & TurnEnd)
);

export interface Status {
  state: 'stopped' | 'starting' | 'idle' | 'working';
  turn: number;
  behind: boolean;
}

export type Reply = { ref?: number } & (({ type: 'done' } & Status) | { type: 'error'; error: string });
