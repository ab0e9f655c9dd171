#!/bin/sh
# Usage: packages.sh GROUP...
# Installs the system packages that these groups lack. Without apt, names them and fails.
set -eu
. scripts/common.sh

# Group, Debian package, and a command, <header> or flag of clang's that shows it is there.
PACKAGES='
build   make                  make
build   gcc                   cc
build   libc6-dev             <stdio.h>
build   binutils              ar
build   cmake                 cmake
build   curl                  curl
build   patch                 patch
build   xz-utils              xz
bridge  musl-tools            musl-gcc
bridge  linux-libc-dev        <linux/types.h>
host    libcurl4-openssl-dev  <curl/curl.h>
command libmicrohttpd-dev     <microhttpd.h>
git     git                   git
node    nodejs                node
node    npm                   npm
unit    libcmocka-dev         <cmocka.h>
test    bubblewrap            bwrap
test    busybox-static        busybox
test    chromium              chromium
test    git                   git
test    iproute2              ip
test    openssh-client        ssh
test    openssh-server        sshd
test    openssl               openssl
test    procps                ps
test    tmux                  tmux
lint    clang-format          clang-format
lint    clang-tidy            clang-tidy
lint    shellcheck            shellcheck
dist    dpkg-dev              dpkg-shlibdeps
release g++                   c++
release git-lfs               git-lfs
release mandoc                mandoc
release pkgconf               pkg-config
release zsh                   zsh
compat  abigail-tools         abidiff
compat  git                   git
bench   iproute2              ip
bench   openssh-client        ssh
bench   openssh-server        sshd
bench   rsync                 rsync
bench   time                  /usr/bin/time
bench   socat                 socat
bench   websocketd            websocketd
bench   zstd                  zstd
fuzz    clang                 clang
fuzz    libclang-rt-dev       -fsanitize=fuzzer
fuzz    llvm                  llvm-symbolizer
'
PATH=$PATH:/usr/sbin:/sbin

present() {
    case $1 in
    '<'*) echo "#include $1" | cc -E - >/dev/null 2>&1 ;;
    -f*) echo 'int LLVMFuzzerTestOneInput;' | clang "$1" -xc - -o /dev/null 2>/dev/null ;;
    *) has "$1" ;;
    esac
}

missing() {
    echo "$PACKAGES" | while read -r group package sign; do
        case " $* " in
        *" $group "*) present "$sign" || echo "$package" ;;
        esac
    done | sort -u | xargs
}

as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

# Tests and benchmarks start an sshd of their own, on loopback. Debian's package would also start one for
# the whole network, now and at every boot, unless this file of its own convention exists.
keep_sshd_off() {
    as_root mkdir -p /etc/ssh
    as_root touch /etc/ssh/sshd_not_to_be_run
    say "Made /etc/ssh/sshd_not_to_be_run, so that no SSH service starts."
}

wanted=$(missing "$@")
[ -n "$wanted" ] || exit 0
has apt-get || die "install these (the names are Debian's), then run make again: $wanted"
[ "$(id -u)" = 0 ] || has sudo || die "as root, run: apt-get install $wanted"

step APT "$wanted"
case " $wanted " in *" openssh-server "*) keep_sshd_off ;; esac
# One broken third-party source fails the update, but need not fail the install.
as_root apt-get -qq update || true
# shellcheck disable=SC2086 # one word for each package
quietly as_root env DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=300 \
    install -y --no-install-recommends ca-certificates $wanted
