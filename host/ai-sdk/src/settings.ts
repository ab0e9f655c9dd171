export type Agent = 'claude' | 'codex' | 'opencode' | 'acp';

/** Those that match an option of `gangway agent` mean the same. */
export interface GangwaySettings {
  /** The default is `claude`. */
  readonly agent?: Agent;
  /** The agent's program in the sandbox. ACP needs it; the others are installed if need be. */
  readonly agentBin?: string;
  /** More arguments for that program. They are no place for a secret. */
  readonly agentArgs?: readonly string[];
  /** A model that is given to `HarnessAgent` outranks this one. */
  readonly model?: string;
  /** The agent's variables. A credential here outranks one in `process.env`. */
  readonly env?: Readonly<Record<string, string | undefined>>;
  /** Keeps the model's key out of the sandbox, and relays the agent's calls. */
  readonly keyOnHost?: boolean;
  /** Passes no credential, for a CLI that is logged in inside the sandbox. */
  readonly ownLogin?: boolean;
  /** As in an `.mcp.json`. */
  readonly mcpServers?: Readonly<Record<string, unknown>>;
  /** The same, but they run on this machine, and the sandbox learns only their names. */
  readonly hostMcpServers?: Readonly<Record<string, unknown>>;
  /** Ends a turn after this many calls of the model. */
  readonly maxSteps?: number;
  /** With `false` there are no `file-change` parts, which saves scanning the folder in each turn. */
  readonly fileChanges?: boolean;
  readonly startupTimeoutMs?: number;
  /** The bridge's port. The default is the sandbox's first. */
  readonly port?: number;
  /** The address that the bridge listens on. The default is all of them. */
  readonly bind?: string;
  /** The `gangway` command on this machine, in place of the package's own or the one on PATH. */
  readonly command?: string;
}
