#!/bin/sh
# Usage: tool.sh DEPS/bin/NAME
# Makes that file run a tool that Debian 12 lacks, which it installs in DEPS from conda-forge.
set -eu
. scripts/common.sh

file=$1
name=${file##*/}
home=${file%/*/*}/$name

case $name in
zig) package=zig=0.15.2 program=zig ;;
# Debian's is too old to let a program be a subreaper.
qemu) package=qemu-execve-aarch64=10.2.2 program=qemu-execve-aarch64 ;;
*) die "no tool is called $name" ;;
esac

lock "$home.lock"
if ! path=$(command -v $program); then
    path=$home/bin/$program
    if [ ! -x "$path" ]; then
        has micromamba || die "this takes $program: install it, or micromamba"
        step FETCH "$name (conda-forge)"
        quietly micromamba create -y -p "$home" --override-channels -c conda-forge $package
    fi
fi

mkdir -p "${file%/*}"
{
    echo '#!/bin/sh'
    [ "$name" != zig ] || echo "export ZIG_GLOBAL_CACHE_DIR='$home.cache' ZIG_LOCAL_CACHE_DIR='$home.cache'"
    echo "exec '$path' \"\$@\""
} >"$file"
chmod +x "$file"
