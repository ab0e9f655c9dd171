#!/bin/sh
# Usage: demo.sh GANGWAY
# Has the real Claude Code do a small task through the bridge, with a script in the model's place.
set -eu
. scripts/common.sh

gangway=$1
node=$(node -p process.execPath)
claude=$PWD/tests/node_modules/@anthropic-ai/claude-code-$(node -p 'os.platform() + "-" + os.arch()')/claude
[ -x "$claude" ] || die "Claude Code is not at $claude; run \`make demo\`, which installs it"

scratch=$(mktemp -d)
started=

# gangway destroys its sandbox before it exits, so nothing outlives the wait.
# shellcheck disable=SC2317 # called by the trap
clean_up() {
    trap '' HUP INT TERM
    for pid in $started; do
        kill "$pid" 2>/dev/null || true
        wait "$pid" 2>/dev/null || true
    done
    rm -rf "$scratch"
}
trap clean_up EXIT
trap 'exit 129' HUP
trap 'exit 130' INT
trap 'exit 143' TERM

mkdir "$scratch/home" "$scratch/tmp" "$scratch/work"
mkfifo "$scratch/url"
env -i "$node" tests/fixtures/model-mock.mjs 0 >"$scratch/url" &
started=$!
read -r url <"$scratch/url" || die "the scripted model did not start"

say "
This is the real Claude Code, driven through the real bridge, in a scratch folder on this machine.
The model is a script (tests/fixtures/model-mock.mjs), so no account is needed and nothing is sent.
"

# In the background, because the shell runs no trap while it waits for a command in the foreground.
env -i PATH="${node%/*}:/usr/bin:/bin" HOME="$scratch/home" TMPDIR="$scratch/tmp" \
    GANGWAY_HOME="$scratch/state" LANG=C.UTF-8 TERM="${TERM:-dumb}" ${NO_COLOR:+NO_COLOR=1} \
    ANTHROPIC_API_KEY=fake-model-key ANTHROPIC_BASE_URL="$url" \
    "$gangway" run --provider local --dir "$scratch/work" --approve all --agent-bin "$claude" \
    --env CLAUDE_CODE_TMPDIR="$scratch/tmp" --env CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1 \
    --env DISABLE_TELEMETRY=1 --env DISABLE_ERROR_REPORTING=1 --env DISABLE_AUTOUPDATER=1 \
    "Write fizzbuzz.js and run it with node. Show me the output." &
model=$started
started="$! $model"
status=0
wait "$!" || status=$?
started=$model
exit "$status"
