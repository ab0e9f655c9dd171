#!/bin/sh
# Usage: fetch.sh NAME CACHE DIR
# Unpacks the pinned source of a third-party library into DIR, and keeps its tarball in CACHE.
# It comes from the first of these that has the right bytes:
#   1. the Debian mirrors that apt uses on this machine;
#   2. $MIRROR, which is the URL of a Debian mirror or a folder of tarballs;
#   3. the tag in upstream's repository.
set -eu
. scripts/common.sh

name=$1 cache=$2 dir=$3

case $name in
libwebsockets)
    pool=libw/libwebsockets/libwebsockets_4.3.5.orig.tar.gz
    hash=87f99ad32803ed325fceac5327aae1f5c1b417d54ee61ad36cffc8df5f5ab276
    upstream=warmcat/libwebsockets tag=v4.3.5 commit=ab9df9cfc39de7a49967f18387b6b76310947442
    ;;
libuv)
    pool=libu/libuv1/libuv1_1.50.0.orig.tar.gz
    hash=ec9de6ecf2a780fd2afb3b007947d2cd57c3bb17f3b9e721a66774980d35cd4d
    upstream=libuv/libuv tag=v1.50.0 commit=8fb9cb919489a48880680a56efecff6a7dfb4504
    ;;
zstd)
    pool=libz/libzstd/libzstd_1.5.7+dfsg.orig.tar.xz
    hash=0c092ef267edce57ba7f3f2645c861f72eaf5e76273c6c3632869423464b90a5
    upstream=facebook/zstd tag=v1.5.7 commit=f8745da6ff1ad1e7bab384bd1f9d742439278e99
    ;;
jsmn)
    pool=j/jsmn/jsmn_1.1.0.orig.tar.gz
    hash=5f0913a10657fe7ec8d5794ccf00a01000e3e1f2f1e1f143c34a0f7b47edcb38
    upstream=zserge/jsmn tag=v1.1.0 commit=fdcef3ebf886fa210d14956d3c068a653e76a24e
    ;;
*) die "no library is called $name" ;;
esac

file=${pool##*/}
tarball=$cache/$file
download=$tarball.$$

# Moves the download into the cache if it is the pinned file. $1 says where it came from.
accept() {
    [ "$(sha256 "$download")" = "$hash" ] && mv "$download" "$tarball" && return
    say "$file from $1 does not have the pinned SHA-256, so it is not used."
    rm -f "$download"
    return 1
}

# shellcheck disable=SC2016 # the fields are apt's
machine_mirrors() {
    has apt-get || return 0
    # Before its first update apt knows its sources, but not which of them are Debian's.
    {
        apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | grep . ||
            apt-get indextargets --no-release-info --format '$(REPO_URI)' | grep '/debian[^-]*$'
    } | sort -u
}

from_machine_mirror() {
    for mirror in $(machine_mirrors); do
        # apt's own downloader knows the machine's proxies and mirror lists.
        /usr/lib/apt/apt-helper download-file "${mirror%/}/pool/main/$pool" "$download" \
            >/dev/null 2>&1 && accept "this machine's mirror" && return
    done
    return 1
}

from_given_mirror() {
    case ${MIRROR:-} in
    '') return 1 ;;
    *://*) curl -fsSL --connect-timeout 20 -o "$download" "${MIRROR%/}/pool/main/$pool" ;;
    *) cp "$MIRROR/$file" "$download" ;;
    esac && accept "$MIRROR"
}

# Archives made on demand have no stable bytes, so here the pin is the commit.
from_upstream() {
    scripts/packages.sh git &&
        git -c advice.detachedHead=false clone -q --depth 1 --branch "$tag" \
            "https://github.com/$upstream" "$dir" || return 1
    [ "$(git -C "$dir" rev-parse HEAD)" = "$commit" ] ||
        die "the tag $tag of $upstream is not the pinned commit $commit"
}

cached() {
    [ -f "$tarball" ] && [ "$(sha256 "$tarball")" = "$hash" ]
}

trap 'rm -f "$download"' EXIT
mkdir -p "$cache" "$dir"
cached || step FETCH "$file"
if cached || from_machine_mirror || from_given_mirror; then
    tar -xf "$tarball" -C "$dir" --strip-components 1 --no-same-owner
else
    from_upstream || die "cannot get $file; set MIRROR to a Debian mirror or a folder that has it"
fi
