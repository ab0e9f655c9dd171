// Puts the bridge into a sandbox through the provider's session, and links the command to it.
import { createHash, randomBytes } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { HarnessV1NetworkSandboxSession as Sandbox } from '@ai-sdk/harness';
import type { Command } from './command.js';

/** The name by which the command knows the sandbox, in its private state. */
export const BOX = 'sandbox';

const EXIT_NO_BRIDGE = 3;
const ELF_MACHINE_AT = 18;
const ELF_MACHINES: Record<number, string> = { 62: 'x86_64', 183: 'aarch64', 243: 'riscv64' };

export interface BridgeOptions {
  sandbox: Sandbox;
  port: number;
  token: string;
  bind: string | undefined;
  abortSignal: AbortSignal | undefined;
}

export const sha256 = (data: string | Uint8Array) => createHash('sha256').update(data).digest('hex');
const quote = (word: string) => `'${word.replaceAll("'", `'\\''`)}'`;

async function shell({ sandbox, abortSignal }: BridgeOptions, purpose: string, command: string) {
  const { exitCode, stdout, stderr } = await sandbox.run({ command, abortSignal });
  if (exitCode !== 0) throw new Error(`Cannot ${purpose} in the sandbox: ${stderr.trim() || `exit ${exitCode}`}`);
  return stdout;
}

/** Gives the executable's path in the sandbox, and uploads it only if it is not there. */
async function install(command: Command, options: BridgeOptions): Promise<string> {
  const { sandbox, abortSignal } = options;
  await command.run(['bridge', '--out', 'bridge'], { signal: abortSignal });
  const content = await readFile(join(command.folder, 'bridge'));
  const hash = sha256(content);
  const survey = await shell(options, 'look for the bridge', `
    uname -sm
    for file in /usr/local/bin/gangway-bridge "\${XDG_CACHE_HOME:-$HOME/.cache}/gangway/bridge-${hash}"; do
      case $([ -x "$file" ] && sha256sum <"$file") in ${hash}*) found=yes; break; esac
    done
    printf '%s\\n' "$file" "\${found:-no}"`);
  // A login shell may have printed something first.
  const [system, path = '', found] = survey.trimEnd().split('\n').slice(-3);
  const fits = `Linux ${ELF_MACHINES[content.readUInt16LE(ELF_MACHINE_AT)]}`;
  if (system !== fits) {
    throw new Error(
      `This gangway command has a bridge for ${fits}, but the sandbox is ${system}. ` +
        'Build one around a bridge that fits, with `make host BRIDGE=FILE`.',
    );
  }
  if (found === 'yes') return path;

  // Another session may be doing the same, or already be running the file.
  const part = `${path}.${randomBytes(4).toString('hex')}`;
  await sandbox.writeBinaryFile({ path: part, content, abortSignal });
  await shell(options, 'install the bridge', `chmod +x ${quote(part)} && mv -f ${quote(part)} ${quote(path)}`);
  return path;
}

/** Sessions share a port's bridge. Of two that launch it at once, the loser joins the winner's. */
async function launch(path: string, options: BridgeOptions): Promise<void> {
  const { port, bind, token } = options;
  const state = `"\${XDG_STATE_HOME:-$HOME/.local/state}/gangway/bridge-${port}"`;
  const common = `--state ${state} --token-sha256 ${sha256(token)}`;
  const authorize = `${quote(path)} authorize ${common}`;
  await shell(options, 'launch the bridge', `
    refusal=$(${authorize} 2>&1) && exit
    [ $? = ${EXIT_NO_BRIDGE} ] || { echo "$refusal" >&2; exit 1; }
    ${quote(path)} --port ${port} ${bind ? `--bind ${quote(bind)}` : ''} ${common} --daemon && exit
    for pause in 0 1 2; do sleep $pause; ${authorize} 2>/dev/null && exit; done`);
}

/** Providers from before harness 1.0.72 have only getPortUrl. */
async function locate({ sandbox, port }: BridgeOptions) {
  const wanted = { port, protocol: 'ws' } as const;
  const { url, headers = {} } = sandbox.getPortEndpoint
    ? await sandbox.getPortEndpoint(wanted)
    : { url: await sandbox.getPortUrl(wanted) };
  return {
    url: url.replace(/^http/, 'ws'),
    headers: Object.entries(headers).map(([name, value]) => `${name}: ${value}`),
  };
}

/** The sandbox sees only the token's hash, and the command gets the token on its stdin. */
export async function connect(command: Command, options: BridgeOptions): Promise<void> {
  const { token } = options;
  await launch(await install(command, options), options);
  const invitation = Buffer.from(JSON.stringify({ ...(await locate(options)), token })).toString('base64');
  await command.run(['link', BOX], { input: `gangway1:${invitation}`, signal: options.abortSignal });
}
