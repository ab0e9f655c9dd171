#!/bin/sh
# Usage: dist.sh VERSION FOLDER BRIDGE OTHER-BRIDGE [VARIABLE=VALUE]...
# Fills FOLDER with a .deb, a tarball that works wherever it is unpacked, the bridges, and checksums.
# The variables are for `make install`.
set -eu
. scripts/common.sh

version=$1 folder=$2 bridge=$3 other_bridge=$4
shift 4
umask 022
rm -rf "$folder"
mkdir -p "$folder/work/debian"
folder=$(cd "$folder" && pwd)
work=$folder/work

# stage ROOT VARIABLE=VALUE...
stage() {
    root=$1
    shift
    quietly "${MAKE:-make}" install DESTDIR="$root" BRIDGE="$bridge" OTHER_BRIDGE="$other_bridge" "$@"
    find "$root" -type f \( -name gangway -perm -100 -o -name 'libgangway.so.*' \) \
        -exec strip --strip-unneeded {} +
    find "$root" -name libgangway.a -exec strip --strip-debug {} +
}

make_tarball() {
    name=gangway-$version-linux-$(uname -m)
    step PACK "$name.tar.gz"
    # shellcheck disable=SC2016 # for pkg-config to expand, once make has halved the dollars
    stage "$work" PREFIX="/$name" PC_PREFIX='$${pcfiledir}/../..' "$@"
    tar -czf "$folder/$name.tar.gz" -C "$work" --sort=name --owner=0 --group=0 "$name"
}

# dpkg-shlibdeps works only in what looks like a source package.
deb_dependencies() (
    cd "$work"
    echo 'Source: gangway' >debian/control
    dpkg-shlibdeps -O debian/gangway/usr/bin/gangway debian/gangway/usr/lib/*/libgangway.so.* \
        2>/dev/null | sed -n 's/^shlibs:Depends=//p' | grep .
)

make_deb() {
    arch=$(dpkg --print-architecture)
    name=gangway_${version}_$arch.deb tree=$work/debian/gangway
    step PACK "$name"
    stage "$tree" PREFIX=/usr LIBDIR="/usr/lib/$(cc -print-multiarch)" \
        ZSHDIR=/usr/share/zsh/vendor-completions "$@"
    mv "$tree/usr/share/doc/gangway/LICENSE" "$tree/usr/share/doc/gangway/copyright"
    gzip -9nr "$tree/usr/share/man"

    mkdir "$tree/DEBIAN"
    depends=$(deb_dependencies) || die "dpkg-shlibdeps cannot tell what the package depends on"
    cat >"$tree/DEBIAN/control" <<END
Package: gangway
Version: $version
Architecture: $arch
Maintainer: ${MAINTAINER:-Gangway}
Installed-Size: $(du -sk "$tree/usr" | cut -f 1)
Depends: $depends
Recommends: bubblewrap, ca-certificates, git
Section: devel
Priority: optional
Description: drive coding agents and commands in a sandbox
 The command, the C library with its headers, and the bridge that runs in the
 sandbox, for x86-64 and aarch64.
END
    echo 'activate-noawait ldconfig' >"$tree/DEBIAN/triggers"
    echo "libgangway 0 gangway (>= $version)" >"$tree/DEBIAN/shlibs"
    (cd "$tree" && find usr -type f -exec md5sum {} + | sort -k 2 >DEBIAN/md5sums)
    quietly dpkg-deb --root-owner-group --build "$tree" "$folder/$name"
}

copy_bridge() {
    case $(readelf --file-header "$1") in
    *X86-64*) machine=x86_64 ;;
    *AArch64*) machine=aarch64 ;;
    *) machine=$(uname -m) ;;
    esac
    name=gangway-bridge-$version-linux-$machine
    [ ! -e "$folder/$name" ] || die "both bridges are for $machine; leave BRIDGE out"
    step COPY "$name"
    cp "$1" "$folder/$name"
}

copy_bridge "$bridge"
copy_bridge "$other_bridge"
make_tarball "$@"
make_deb "$@"
rm -r "$work"
cd "$folder"
sha256sum gangway* >SHA256SUMS
