#!/bin/sh
# Usage: npm.sh demo|all
# Installs the npm packages locked in tests/: only Claude Code for the demo, or all of them.
set -eu
. scripts/common.sh

group=$1
tarballs=build/npm-tarballs
stamp=tests/node_modules/.installed-$(sha256 tests/package-lock.json)

install_packages() {
    step NPM "tests/package.json ($group)"
    if [ "$group" = demo ]; then development=--omit=dev; else development=--include=dev; fi
    # If this is a link to another tree's packages, npm must not empty them.
    rm -rf tests/node_modules
    quietly npm ci --prefix tests --ignore-scripts "$development"
    touch "$stamp-$group"
}

# The tests' registry serves these byte for byte, since Gangway checks their hashes.
keep_tarballs() {
    platform=$(node -p 'os.platform() + "-" + os.arch()')
    mkdir -p "$tarballs"
    opencode=opencode-$platform
    [ "${platform#*-}" != x64 ] || opencode=$opencode-baseline
    for cli in "@anthropic-ai/claude-code-$platform" "@openai/codex-$platform" "$opencode"; do
        package=$(node -p "p = require('./tests/node_modules/$cli/package.json'); p.name + '@' + p.version")
        step NPM "$package"
        quietly npm pack --prefer-offline --ignore-scripts --pack-destination "$tarballs" "$package"
    done
    touch "$tarballs/${stamp##*/}"
}

scripts/packages.sh node
[ -f "$stamp-all" ] || [ -f "$stamp-$group" ] || install_packages
[ "$group" = demo ] || [ -f "$tarballs/${stamp##*/}" ] || keep_tarballs
