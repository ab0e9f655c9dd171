#!/bin/sh
# Usage: manual.sh MANDIR GANGWAY [BRIDGE]
# Writes the man pages: sections 1 and 8 from the programs' own help, section 3 from the headers.
set -eu
. scripts/common.sh

folder=$1 gangway=$2 bridge=${3:-}
version=$("$gangway" --version | cut -d ' ' -f 2)
date=$(git log -1 --format=%cs 2>/dev/null || date +%F)
umask 022
mkdir -p "$folder/man1" "$folder/man3"

# page KIND NAME SECTION SEE-ALSO: turns stdin into that page.
page() {
    awk -v page="$2" -v section="$3" -v also="$4" -v version="$version" -v date="$date" \
        -v folder="$folder" -f scripts/man.awk -f "scripts/man-$1.awk" >"$folder/man$3/$2.$3"
}

commands=$("$gangway" completion candidates -- '')
for command in $commands; do
    "$gangway" "$command" --help | page help "gangway-$command" 1 'gangway(1)'
done
# shellcheck disable=SC2086 # one word for each command
"$gangway" --help | page help gangway 1 "$(printf 'gangway-%s(1) ' $commands)gangway(3)"

if [ -n "$bridge" ]; then
    mkdir -p "$folder/man8"
    "$bridge" --help | page help gangway-bridge 8 'gangway(1) gangway-bridge(1)'
fi

parts=
for header in host/include/gangway/*.h; do
    part=gangway-$(basename "$header" .h)
    parts="$parts$part(3) "
    page header "$part" 3 'gangway(3)' <"$header"
done
page header gangway 3 "${parts}gangway(1)" <host/include/gangway.h
