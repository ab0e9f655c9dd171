# shellcheck shell=sh
# What the build's scripts share. They run from the top of the tree.

say() {
    printf '%s\n' "$*" >&2
}

die() {
    say "${0##*/}: $*"
    exit 1
}

has() {
    command -v "$1" >/dev/null 2>&1
}

# step VERB WHAT: one line of progress, laid out like the Makefile's.
step() {
    printf '  %-7s %s\n' "$1" "$2" >&2
}

# quietly COMMAND...: shows the command's output only if it fails.
quietly() {
    output=$("$@" 2>&1) && return
    say "$output"
    die "failed: $*"
}

# lock FILE: waits until no other process holds FILE, then holds it until this script ends.
lock() {
    mkdir -p "${1%/*}"
    exec 9>"$1"
    if has flock; then flock 9; fi
}

# sha256 FILE
sha256() {
    if has sha256sum; then sha256sum <"$1"; else shasum -a 256 <"$1"; fi | cut -d ' ' -f 1
}
