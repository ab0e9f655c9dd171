#!/bin/sh
# Usage: check-binaries.sh BUILD
# Checks that the bridge needs nothing from a sandbox, and that the libraries show only gw_*.
set -eu
. scripts/common.sh

bridge=$1/gangway-bridge
elf=$(readelf --wide --file-header --program-headers --dynamic "$bridge")
shows() {
    echo "$elf" | grep -Eq "$1"
}

! shows 'INTERP|\(NEEDED\)' || die "$bridge has a dynamic dependency"
shows 'Type: +DYN' || die "$bridge is not position-independent"
shows GNU_RELRO || die "$bridge has no RELRO"
shows 'GNU_STACK.* RW ' || die "$bridge has an executable stack"

# check_exports LIBRARY NM-OPTION
check_exports() {
    names=$(nm "$2" --defined-only "$1" | awk 'NF == 3 { print $3 }')
    echo "$names" | grep -q '^gw_' || die "$1 exports no gw_* name"
    others=$(echo "$names" | grep -v '^gw_' | xargs)
    [ -z "$others" ] || die "$1 exports more than gw_*: $others"
}

check_exports "$1/libgangway.a" --extern-only
check_exports "$1/libgangway.so" --dynamic
readelf --dynamic "$1/libgangway.so" | grep -q SONAME || die "$1/libgangway.so has no soname"
