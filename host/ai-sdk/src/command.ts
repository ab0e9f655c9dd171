// The `gangway` command, with a private folder for its state and for whatever must stay out of argv.
import { execFile, spawn, type ChildProcessWithoutNullStreams } from 'node:child_process';
import { mkdir, mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';

const CARRIED = fileURLToPath(new URL(`../bin/${process.platform}-${process.arch}/gangway`, import.meta.url));

const execute = promisify(execFile);

/** The carried one may be for another platform, or lack a shared library, so each is tried. */
async function find(given: string | undefined): Promise<string> {
  const candidates = given ? [given.includes('/') ? resolve(given) : given] : [CARRIED, 'gangway'];
  const failures = [];
  for (const file of candidates) {
    try {
      await execute(file, ['--version']);
      return file;
    } catch (error) {
      failures.push((error as Error).message.trim());
    }
  }
  throw new Error(
    `The gangway command cannot be run (${failures.join('; ')}). Install Gangway's .deb, or run ` +
      '`make install` in its source tree; then put it on PATH, or name it in the `command` setting.',
  );
}

export class Command {
  private constructor(
    private readonly file: string,
    readonly folder: string,
  ) {}

  static async open(given: string | undefined): Promise<Command> {
    return new Command(await find(given), await mkdtemp(join(tmpdir(), 'gangway-ai-sdk-')));
  }

  /** Relative paths among the arguments are in the private folder. */
  private get options() {
    return { cwd: this.folder, env: { ...process.env, GANGWAY_HOME: join(this.folder, 'state') } };
  }

  async write(path: string, content: string): Promise<string> {
    const file = join(this.folder, path);
    await mkdir(dirname(file), { recursive: true });
    await writeFile(file, content, { mode: 0o600 });
    return path;
  }

  async run(args: string[], { input, signal }: { input?: string; signal?: AbortSignal } = {}): Promise<void> {
    const running = execute(this.file, args, { ...this.options, signal });
    running.child.stdin?.on('error', () => {}).end(input); // its exit code tells more than EPIPE
    await running;
  }

  start(args: string[]): ChildProcessWithoutNullStreams {
    return spawn(this.file, args, this.options);
  }

  close(): Promise<void> {
    return rm(this.folder, { recursive: true, force: true });
  }
}
