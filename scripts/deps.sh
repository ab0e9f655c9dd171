#!/bin/sh
# Usage: deps.sh KIND PREFIX
# Builds third-party libraries into PREFIX/include and PREFIX/lib, and writes PREFIX/done last.
#   bridge     libuv and libwebsockets for musl, and PREFIX/cc, the compiler that goes with them
#   host       libuv with $CC, fit for a shared library
#   sanitize   libuv and libwebsockets with $CC and AddressSanitizer
# Each gets zstd and jsmn.h. For the bridge, $BRIDGE_CC names a compiler in place of musl-gcc.
set -eu
. scripts/common.sh

kind=$1 prefix=$2
work=$prefix/work
processors=$(getconf _NPROCESSORS_ONLN)

LWS_ON='LWS_WITH_STATIC LWS_WITH_LIBUV LWS_IPV6 LWS_WITHOUT_CLIENT LWS_WITHOUT_EXTENSIONS
    LWS_WITHOUT_TESTAPPS DISABLE_WERROR CMAKE_DISABLE_FIND_PACKAGE_Git'
LWS_OFF='LWS_WITH_SHARED LWS_WITH_SSL LWS_WITH_HTTP2 LWS_WITH_ZLIB LWS_WITH_EVLIB_PLUGINS
    LWS_WITH_MINIMAL_EXAMPLES LWS_WITH_NETLINK LWS_ROLE_RAW_FILE LWS_WITH_LEJP LWS_WITH_LEJP_CONF
    LWS_WITH_LWSAC LWS_WITH_DIR LWS_WITH_SYS_SMD LWS_WITH_SYS_STATE LWS_WITH_CONMON LWS_WITH_UDP
    LWS_WITH_SECURE_STREAMS LWS_WITH_CACHE_NSCOOKIEJAR LWS_UNIX_SOCK LWS_HAVE_LIBCAP
    LWS_HAVE_SYS_CAPABILITY_H'

# fetch NAME: unpacks its source, and applies scripts/patches/NAME/*.patch.
fetch() {
    scripts/fetch.sh "$1" "${prefix%/*}/downloads" "$work/$1"
    for file in "$PWD/scripts/patches/$1"/*.patch; do
        [ ! -f "$file" ] || quietly patch -d "$work/$1" -p1 --fuzz=0 --force -i "$file"
    done
}

# write_cc COMMAND: makes PREFIX/cc, so that the libraries and our code get the very same compiler.
write_cc() {
    printf '#!/bin/sh\nexec %s "$@"\n' "$1" >"$prefix/cc"
    chmod +x "$prefix/cc"
}

# musl-gcc hides the kernel's headers along with glibc's, and libwebsockets needs some.
link_kernel_headers() {
    mkdir "$prefix/kernel"
    for name in linux asm asm-generic; do
        header=$(echo "#include <$name/types.h>" | cc -M -E - | tr ' ' '\n' | grep "/$name/types.h")
        ln -s "${header%/*}" "$prefix/kernel/$name"
    done
}

# musl-gcc's specs predate -static-pie, and quietly make a dynamic program of it. With musl's
# self-relocating start file and no interpreter, they make what was asked for.
write_musl_cc() {
    specs=$(musl-gcc -v 2>&1 | sed -n 's/^Reading specs from //p')
    gcc=$(musl-gcc -v 2>&1 | sed -n 's/^COLLECT_GCC=//p')
    [ -f "$specs" ] || die "cannot find musl-gcc's specs; set BRIDGE_CC to a compiler for musl"
    sed -e 's/Scrt1\.o/rcrt1.o/' -e 's/-dynamic-linker [^ ]*/-static -pie --no-dynamic-linker/' \
        "$specs" >"$prefix/musl.specs"
    link_kernel_headers
    write_cc "$gcc -specs '$prefix/musl.specs' -isystem '$prefix/kernel'"
}

# build NAME CMAKE-OPTION...
build() {
    name=$1
    shift
    step BUILD "$name ($kind)"
    quietly cmake -S "$work/$name" -B "$work/$name.build" -DCMAKE_BUILD_TYPE=None \
        -DCMAKE_C_COMPILER="$prefix/cc" -DCMAKE_C_FLAGS="$flags" \
        -DCMAKE_INSTALL_PREFIX="$prefix" -DCMAKE_INSTALL_LIBDIR=lib "$@"
    quietly cmake --build "$work/$name.build" --parallel "$processors"
    quietly cmake --install "$work/$name.build"
}

build_libuv() {
    fetch libuv
    build libuv -DLIBUV_BUILD_SHARED=OFF -DBUILD_TESTING=OFF
}

build_libwebsockets() {
    fetch libwebsockets
    # Its debug build closes each connection twice, as a self-test, which loses the close frame.
    flags="$flags -DNDEBUG"
    set -- -DLWS_LIBUV_INCLUDE_DIRS="$prefix/include" -DLWS_LIBUV_LIBRARIES="$prefix/lib/libuv.a"
    for option in $LWS_ON; do set -- "$@" "-D$option=ON"; done
    for option in $LWS_OFF; do set -- "$@" "-D$option=OFF"; done
    build libwebsockets "$@"
}

# zstd's cmake wants a C++ compiler, and its library is only three folders of C. The slow levels
# are left out. The bridge gets just the fastest, and the smaller of each pair of decoders.
build_zstd() {
    fetch zstd
    step BUILD "zstd ($kind)"
    options='-DZSTD_DISABLE_ASM -DZSTD_NO_TRACE -DDYNAMIC_BMI2=0'
    left_out='DFAST LAZY2 BTLAZY2 BTOPT BTULTRA'
    if [ "$kind" = bridge ]; then
        options="$options -O2 -fno-asynchronous-unwind-tables -DZSTD_STRIP_ERROR_STRINGS
            -DHUF_FORCE_DECOMPRESS_X1 -DZSTD_FORCE_DECOMPRESS_SEQUENCES_SHORT"
        left_out="$left_out GREEDY LAZY"
    fi
    for name in $left_out; do options="$options -DZSTD_EXCLUDE_${name}_BLOCK_COMPRESSOR"; done
    cp "$work/zstd/lib/zstd.h" "$work/zstd/lib/zstd_errors.h" "$prefix/include"
    # shellcheck disable=SC2086 # one word for each flag
    (
        cd "$work/zstd/lib"
        echo common/*.c compress/*.c decompress/*.c |
            quietly xargs -n 1 -P "$processors" "$prefix/cc" $flags $options -c
        quietly ${AR:-ar} qcs "$prefix/lib/libzstd.a" ./*.o
    )
}

# Several trees may share one folder of dependencies.
lock "${prefix%/*}/lock"
[ ! -f "$prefix/done" ] || exit 0
rm -rf "$prefix"
mkdir -p "$work" "$prefix/include"
# What was meant for our make is not for cmake's.
unset MAKEFLAGS MAKELEVEL CFLAGS CPPFLAGS LDFLAGS

release='-DNDEBUG -fstack-protector-strong -ffunction-sections -fdata-sections'
case $kind in
bridge) flags="-O3 -fPIE $release" ;;
host) flags="-O2 -fPIC $release" ;;
sanitize) flags='-O1 -g -fPIC -fno-omit-frame-pointer -fsanitize=address' ;;
*) die "no kind of build is called $kind" ;;
esac

if [ "$kind" != bridge ]; then
    scripts/packages.sh build host
    write_cc "${CC:-cc}"
elif [ -n "${BRIDGE_CC:-}" ]; then
    scripts/packages.sh build
    write_cc "$BRIDGE_CC"
else
    scripts/packages.sh build bridge
    write_musl_cc
fi

fetch jsmn
cp "$work/jsmn/jsmn.h" "$prefix/include"
build_libuv
build_zstd
[ "$kind" = host ] || build_libwebsockets
rm -rf "$work"
touch "$prefix/done"
