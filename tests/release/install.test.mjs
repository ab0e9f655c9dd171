// What `make install` and `make dist` give, used as a newcomer would: outside the checkout, and not
// as root. `make test-release` has filled build/stage/ and build/dist/.
import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import { basename, join } from 'node:path';
import { test } from 'node:test';
import { noSandboxes, startE2B } from '../fixtures/e2b/index.mjs';
import { baseEnv, environment, paths, run, scratch, start } from '../fixtures/harness.mjs';
import { startReadyE2B } from '../fixtures/ready.mjs';

const [STAGE, DIST] = ['stage', 'dist'].map((name) => join(paths.build, name));
const staged = { PATH: `${STAGE}/bin:${baseEnv.PATH}`, PKG_CONFIG_PATH: `${STAGE}/lib/pkgconfig` };
const inFolder = (folder) => fs.readdirSync(folder).map((name) => join(folder, name));
const released = (ending) => inFolder(DIST).find((file) => file.endsWith(ending));
const headers = inFolder(join(STAGE, 'include/gangway'));

async function succeed(file, args, options) {
  const { code, stdout, stderr } = await run(file, args, { timeout: 1_500_000, ...options });
  assert.ok(code === 0, `exit code ${code}\n${stdout.slice(-3000)}\n${stderr.slice(-3000)}`);
  return stdout;
}

const shell = (t, script, env) => succeed('bash', ['-ec', script], { cwd: scratch(t), env: environment(t, { ...staged, ...env }) });

// ---- The headers and the libraries ----

const declared = headers.flatMap((file) =>
  [...fs.readFileSync(file, 'utf8').matchAll(/^(?!typedef)\w[\w *]*\b(gw_\w+)\(/gm)].map(([, name]) => name));

test('each header compiles alone as C99 and as C++, and every function links from both', async (t) => {
  const dir = scratch(t);
  fs.writeFileSync(join(dir, 'all.c'), `#include <gangway.h>
typedef void (*any)(void);
any functions[] = {${declared.map((name) => `(any)${name}`)}};
int main(void) { return functions[0] == 0; }\n`);
  for (const compiler of ['cc -x c -std=c99', 'cc -x c -std=c17', 'c++ -x c++ -std=c++11', 'c++ -x c++ -std=c++20']) {
    await shell(t, `strict='${compiler} -pedantic -Wall -Wextra -Werror'
      for header in ${headers.join(' ')}; do echo "#include \\"$header\\"" | $strict -fsyntax-only -; done
      $strict ${dir}/all.c $(pkg-config --cflags --libs gangway) && ./a.out`);
  }
});

test('no option struct ends in padding, so each can grow', async (t) => {
  const code = headers.map((file) => fs.readFileSync(file, 'utf8')).join('').replace(/\/\*[^]*?\*\//g, '');
  const structs = [...code.matchAll(/^typedef struct (\w+) \{\n +size_t size;([^}]*)\}/gm)];
  assert.ok(structs.length >= 18);
  const checks = structs.map(([, name, fields]) => {
    const [, last] = fields.match(/(\w+);\s*$/);
    return `_Static_assert(offsetof(${name}, ${last}) + sizeof ((${name} *)0)->${last} == sizeof(${name}), "${name}");`;
  });
  await shell(t, 'echo "$CHECKS" | cc -x c -std=c11 -include gangway.h $(pkg-config --cflags gangway) -fsyntax-only -', {
    CHECKS: checks.join('\n'),
  });
});

test('the libraries export those functions and nothing else', async (t) => {
  for (const library of ['-D $lib/libgangway.so', '-g $lib/libgangway.a']) {
    const names = await shell(t, `lib=${STAGE}/lib; nm --defined-only ${library} | awk 'NF == 3 { print $3 }'`);
    assert.deepEqual(names.trim().split('\n').sort(), declared.toSorted());
  }
});

test('each function has a comment, or shares that of the one before it', () => {
  const bare = headers.flatMap((file) => fs.readFileSync(file, 'utf8').split('\n\n')
    .filter((group) => !group.includes('/*'))
    .flatMap((group) => [...group.matchAll(/^(?!typedef)\w[\w *]*\b(gw_\w+)\(/gm)].map(([, name]) => name)));
  assert.deepEqual(bare, []);
});

test('pkg-config links the shared library by its soname, or the static one', async (t) => {
  const needs = await shell(t, `cp ${STAGE}/share/doc/gangway/examples/write-and-cat.c app.c
    cc app.c -o shared $(pkg-config --cflags --libs gangway)
    cc app.c -o static $(pkg-config --static --cflags --libs gangway | sed s/-lgangway/-l:libgangway.a/)
    for program in shared static; do
      ./$program 2>&1 | grep -q usage
      echo $program $(readelf -d $program | grep -o 'libgangway[.a-z0-9]*')
    done
    test "gangway $(pkg-config --modversion gangway)" = "$(gangway --version)"`);
  assert.equal(needs, 'shared libgangway.so.0\nstatic\n');
});

// ---- The manual and the completions ----

test('each command and each function has a sound man page', async (t) => {
  const commands = (await shell(t, 'gangway completion candidates')).trim().split('\n');
  for (const page of [...commands.map((name) => `man1/gangway-${name}.1`), ...declared.map((name) => `man3/${name}.3`)]) {
    assert.ok(fs.existsSync(join(STAGE, 'share/man', page)), page);
  }
  const show = (page) => shell(t, `cd ${STAGE}/share/man; mandoc -T ascii -O width=200 ${page} | sed 's/.\\x08//g'`);
  await shell(t, `mandoc -T lint -W warning ${STAGE}/share/man/man?/gangway*`);
  assert.match(await show('man1/gangway.1'), /SYNOPSIS[^]*exec +Run a command[^]*ENVIRONMENT[^]*gangway-exec\(1\)/);
  assert.match(await show('man1/gangway-exec.1'), /gangway-exec - Run a command[^]*OPTIONS[^]*--timeout D\n +[a-z][^]*EXAMPLES/);
  assert.match(await show('man3/gw_spawn.3'), /gw_code gw_spawn\(.*\n +Starts a job and becomes its consumer/);
  assert.match(await show('man8/gangway-bridge.8'), /gangway-bridge authorize/);
});

test('the installed pages lead to each other, and uninstalling takes only what was installed', async (t) => {
  const prefix = scratch(t);
  fs.cpSync(STAGE, prefix, { recursive: true, verbatimSymlinks: true });
  const folder = join(prefix, 'share/doc/gangway');
  const links = [...fs.readFileSync(join(folder, 'README.md'), 'utf8').matchAll(/\]\((docs\/[^)#]+)/g)];
  assert.ok(links.length > 10);
  assert.deepEqual(links.map(([, path]) => path).filter((path) => !fs.existsSync(join(folder, path))), []);

  fs.writeFileSync(join(folder, 'mine.md'), '');
  await shell(t, `make -C ${paths.root} uninstall PREFIX=${prefix} BUILD=$PWD`);
  assert.equal(await shell(t, `find ${prefix} ! -type d`), `${folder}/mine.md\n`);
});

for (const [name, startUp] of [
  ['bash', `source ${STAGE}/share/bash-completion/completions/gangway`],
  ['bash', 'eval "$(gangway completion bash)"'],
  ['zsh', `fpath=(${STAGE}/share/zsh/site-functions $fpath); autoload compinit; compinit -u -D`],
  ['zsh', 'autoload compinit; compinit -u -D; eval "$(gangway completion zsh)"'],
]) {
  test(`Tab completes in ${name}, ${startUp.includes('eval') ? 'by eval' : 'as installed'}`, async (t) => {
    const cwd = scratch(t);
    fs.writeFileSync(join(cwd, 'settings.env'), '');
    const terminal = start(t, 'script', ['-qec', name === 'zsh' ? 'zsh -f' : 'bash --norc', '/dev/null'], {
      cwd, env: environment(t, { ...staged, TERM: 'dumb' }),
    });
    const type = (keys, wanted) => terminal.stdin.write(keys) && terminal.waitForOutput(wanted);
    await type(`${startUp}; echo $((6 * 7))\n`, /42\r/);
    await type('gangway new mybox --prov\tlo\t--env-file setti\t\n', /mybox\r?\n/);
    await type('gangway exe\tmyb\t-- echo $((7 * 7))\n', /49\r/);
    await type('gangway destr\tmy\t; echo done $?\n', /done 0/);
    assert.doesNotMatch(terminal.stdout, /gangway: (?!.*isolat)/);
  });
}

// ---- As a newcomer ----

const NOBODY = 65534;
const skip = noSandboxes || (process.getuid() !== 0 && 'only root can install a package and become another user');

const TASK = `gangway run "Write fizzbuzz.js and run it" | grep -x FizzBuzz
  cc app.c -o app $(pkg-config --cflags --libs gangway)
  ./app "Write fizzbuzz.js and run it" | grep -x FizzBuzz`;

/**
 * Runs `asRoot` and then, as nobody, `asUser` and the task. All that happens in a mount namespace
 * in which the checkout is hidden, and changes to the system are thrown away.
 */
async function asNewcomer(t, { given, asRoot = '', asUser }) {
  const { e2b, env } = await startReadyE2B(t);
  const [home, layers] = [scratch(t), scratch(t)];
  await given(home);
  fs.copyFileSync(join(paths.root, 'host/examples/agent-in-sandbox.c'), join(home, 'app.c'));
  const script = `chown -R ${NOBODY}:${NOBODY} .
    mount -t tmpfs none '${paths.root}'
    mount -t tmpfs none ${layers}
    for dir in /usr /etc /var/lib/dpkg /var/cache /var/log; do
      mkdir -p ${layers}$dir/upper ${layers}$dir/work
      mount -t overlay none -o lowerdir=$dir,upperdir=${layers}$dir/upper,workdir=${layers}$dir/work $dir
    done
    ${asRoot}
    setpriv --reuid ${NOBODY} --regid ${NOBODY} --clear-groups bash -ec -o pipefail "$0"`;
  const output = await succeed('unshare', ['--mount', '--propagation', 'private', 'bash', '-ec', script, `${asUser}\n${TASK}`], {
    cwd: home, env: { ...env, HOME: home, TMPDIR: home, GANGWAY_HOME: undefined },
  });
  assert.equal(output.match(/^FizzBuzz$/gm).length, 2);
  assert.deepEqual(e2b.sandboxes.map(({ state }) => state), ['killed', 'killed']);
}

const copyOf = (file) => (home) => fs.copyFileSync(file, join(home, basename(file)));

test('the checksums are right, and each package carries both of the bare bridges', async (t) => {
  assert.equal((await shell(t, `cd ${DIST}; sha256sum -c SHA256SUMS`)).match(/: OK$/gm).length, 4);
  await shell(t, `dpkg --extract ${released('.deb')} deb; tar -xzf ${released('.tar.gz')}
    for gangway in deb/usr/bin/gangway gangway-*/bin/gangway; do
      for arch in x86_64 aarch64; do $gangway bridge --arch $arch --out - | cmp - ${DIST}/gangway-bridge-*-$arch; done
      $gangway bridge --out - | cmp - ${DIST}/gangway-bridge-*-x86_64
    done
    cmp deb/usr/bin/gangway-bridge ${paths.bridge}
    readelf --file-header ${DIST}/gangway-bridge-*-aarch64 | grep AArch64`);
});

test('a package gives a sandbox of the other architecture its own bridge', { skip: noSandboxes }, async (t) => {
  const e2b = await startE2B(t);
  const other = process.arch === 'x64' ? 'aarch64' : 'x86_64';
  e2b.template('base').startCmd = `printf '#!/bin/sh\\necho ${other}\\n' >/usr/local/bin/uname; chmod +x /usr/local/bin/uname`;
  e2b.template('base').readyCmd = 'test -x /usr/local/bin/uname';
  // It only claims to be one, so the launch itself fails.
  await shell(t, `tar -xzf ${released('.tar.gz')}; gangway-*/bin/gangway new box || true`, e2b.env);
  const bridge = fs.readFileSync(released(`-linux-${other}`));
  assert.deepEqual(e2b.sent('write').map(({ body }) => Buffer.from(body).includes(bridge)), [true]);
});

test('a newcomer installs the .deb', { skip }, async (t) => {
  const packages = () => succeed('dpkg', ['--get-selections']);
  const before = await packages();
  await asNewcomer(t, {
    given: copyOf(released('.deb')),
    asRoot: 'dpkg --install gangway_*.deb',
    asUser: 'PATH=/usr/bin:$PATH',
  });
  assert.equal(await packages(), before, 'this machine is as it was');
});

test('a newcomer unpacks the tarball', { skip }, async (t) => {
  await asNewcomer(t, {
    given: copyOf(released('.tar.gz')),
    asUser: `mkdir opt && tar -xzf gangway-*.tar.gz -C opt --strip-components 1
      export PATH=$HOME/opt/bin:$PATH PKG_CONFIG_PATH=$HOME/opt/lib/pkgconfig`,
  });
});

test('a newcomer builds a clone', { skip }, async (t) => {
  await asNewcomer(t, {
    async given(home) {
      await succeed('git', ['-c', 'safe.directory=*', 'clone', '--bare', '--no-local', paths.root, join(home, 'gangway.git')]);
      fs.cpSync(join(paths.deps, 'downloads'), join(home, 'downloads'), { recursive: true }); // tests have no network
    },
    asUser: `git clone file://$HOME/gangway.git && cd gangway
      export MIRROR=$HOME/downloads
      make -j2
      make install DESTDIR="$HOME/a root" && test -x "$HOME/a root/usr/local/bin/gangway"
      make uninstall DESTDIR="$HOME/a root" && test -z "$(find "$HOME/a root" ! -type d)"
      make install PREFIX=$HOME/.local && test -z "$(git status --porcelain)"
      cd && rm -rf gangway
      export PATH=$HOME/.local/bin:$PATH PKG_CONFIG_PATH=$HOME/.local/lib/pkgconfig`,
  });
});
