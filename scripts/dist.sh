#!/bin/sh
# Usage: dist.sh VERSION BRIDGE FOLDER
# Fills FOLDER with a .deb, a tarball that works wherever it is unpacked, the bridge, and checksums.
set -eu
. scripts/common.sh

version=$1 bridge=$2 folder=$3
umask 022
rm -rf "$folder"
mkdir -p "$folder/work/debian"
folder=$(cd "$folder" && pwd)
work=$folder/work

# stage ROOT VARIABLE=VALUE...
stage() {
    root=$1
    shift
    quietly "${MAKE:-make}" install DESTDIR="$root" "$@"
    find "$root" -type f \( -name gangway -perm -100 -o -name 'libgangway.so.*' \) \
        -exec strip --strip-unneeded {} +
    find "$root" -name libgangway.a -exec strip --strip-debug {} +
}

make_tarball() {
    name=gangway-$version-linux-$(uname -m)
    step PACK "$name.tar.gz"
    # shellcheck disable=SC2016 # for pkg-config to expand, once make has halved the dollars
    stage "$work" PREFIX="/$name" PC_PREFIX='$${pcfiledir}/../..'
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
        ZSHDIR=/usr/share/zsh/vendor-completions
    mv "$tree/usr/share/doc/gangway/LICENSE" "$tree/usr/share/doc/gangway/copyright"
    gzip -9nr "$tree/usr/share/man"

    mkdir "$tree/DEBIAN"
    depends=$(deb_dependencies) || die "dpkg-shlibdeps cannot tell what the package depends on"
    cat >"$tree/DEBIAN/control" <<END
Package: gangway
Version: $version
Architecture: $arch
Maintainer: ${MAINTAINER:-The Gangway maintainers <gangway@example.invalid>}
Installed-Size: $(du -sk "$tree/usr" | cut -f 1)
Depends: $depends
Recommends: ca-certificates, git
Section: devel
Priority: optional
Description: drive coding agents and commands in an E2B sandbox
 The command, the C library with its headers, and the bridge that runs in the
 sandbox.
END
    echo 'activate-noawait ldconfig' >"$tree/DEBIAN/triggers"
    echo "libgangway 0 gangway (>= $version)" >"$tree/DEBIAN/shlibs"
    (cd "$tree" && find usr -type f -exec md5sum {} + | sort -k 2 >DEBIAN/md5sums)
    quietly dpkg-deb --root-owner-group --build "$tree" "$folder/$name"
}

copy_bridge() {
    case $(readelf --file-header "$bridge") in
    *X86-64*) machine=x86_64 ;;
    *AArch64*) machine=aarch64 ;;
    *) machine=$(uname -m) ;;
    esac
    step COPY "gangway-bridge-$version-linux-$machine"
    cp "$bridge" "$folder/gangway-bridge-$version-linux-$machine"
}

make_tarball
make_deb
copy_bridge
rm -r "$work"
cd "$folder"
sha256sum gangway* >SHA256SUMS
