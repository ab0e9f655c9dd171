#!/bin/sh
# Usage: build.sh COMMIT FOLDER
# Builds a released commit in FOLDER as its users did, and its examples against its shared library.
# A folder in DEPS is named after all that goes into it, so the two trees can share them.
set -eu
. scripts/common.sh

commit=$1
folder=$2

scripts/packages.sh git
if ! git cat-file -e "$commit^{commit}" 2>/dev/null; then
    say "This tree lacks commit $commit, a release that the test has to build."
    [ "$(git rev-parse --is-shallow-repository 2>/dev/null)" != true ] ||
        die "the clone is shallow; get its history with: git fetch --unshallow"
    die "run it in a clone of the whole repository, made with: git clone URL"
fi

step RELEASE "$commit"
rm -rf "$folder"
mkdir -p "$folder/examples"
git archive --output="$folder/source.tar" "$commit"
cd "$folder"
tar -xf source.tar
rm source.tar

# What was asked of today's make is not meant for this one.
unset MAKEFLAGS MFLAGS WERROR
quietly make -j"$(nproc)" BUILD=build DEPS="$DEPS" all
for source in host/examples/*.c; do
    # shellcheck disable=SC2086 # CC may be several words
    quietly $CC -O2 -Ibuild/include -o "examples/$(basename "$source" .c)" "$source" -Lbuild -lgangway
done
touch "done"
