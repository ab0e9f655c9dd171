#!/bin/sh
# Usage: npm.sh demo|all
# Installs the npm packages locked in tests/: only Claude Code for the demo, or all of them.
set -eu
. scripts/common.sh

group=$1
stamp=tests/node_modules/.installed-$(sha256 tests/package-lock.json)

scripts/packages.sh node
[ ! -f "$stamp-all" ] && [ ! -f "$stamp-$group" ] || exit 0

step NPM "tests/package.json ($group)"
if [ "$group" = demo ]; then development=--omit=dev; else development=--include=dev; fi
# If this is a link to another tree's packages, npm must not empty them.
rm -rf tests/node_modules
quietly npm ci --prefix tests --ignore-scripts "$development"
touch "$stamp-$group"
