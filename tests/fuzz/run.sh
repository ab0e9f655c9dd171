#!/bin/sh
# Usage: run.sh SECONDS FUZZER...
# Runs each fuzzer in turn for that much CPU time, or with 0 only over the committed corpus. New
# inputs, findings and the log go to work/NAME/, beside the fuzzers' folder. FUZZ_FLAGS go to libFuzzer.
set -eu

seconds=$1
shift

# No network but a loopback of its own, where the machine allows that.
isolated() {
    if unshare --net ip link set lo up 2>/dev/null; then
        unshare --net sh -c 'ip link set lo up && exec "$@"' sh "$@"
    else
        "$@"
    fi
}

# fuzz FUZZER NAME WORK
fuzz() {
    fuzzer=$1 name=$2 work=$3
    if [ "$seconds" = 0 ]; then set -- -runs=0; else set -- "$work/corpus"; fi
    [ ! -f "tests/fuzz/$name.dict" ] || set -- "$@" "-dict=tests/fuzz/$name.dict"
    # shellcheck disable=SC2086 # one word for each flag
    isolated env -i PATH="$PATH" HOME="$work/tmp" TMPDIR="$work/tmp" FUZZ_SECONDS="$seconds" \
        ASAN_OPTIONS=detect_stack_use_after_return=1:quarantine_size_mb=64 \
        UBSAN_OPTIONS=print_stacktrace=1 \
        "$fuzzer" "$@" "tests/fuzz/corpus/$name" -artifact_prefix="$work/" -print_final_stats=1 \
        -max_len=8192 -len_control=20 -timeout=10 -rss_limit_mb=1024 -malloc_limit_mb=256 \
        ${FUZZ_FLAGS:-}
}

summarize() {
    awk '/ cov: / { for (i = 1; i < NF; i++) if ($i == "cov:") edges = $(i + 1) }
        /^stat::number_of_executed_units/ { runs = $2 }
        /^stat::peak_rss_mb/ { memory = $2 }
        END { printf "%s runs, %s edges, %s MiB at most\n", runs, edges, memory }' "$1"
}

status=0
for fuzzer in "$@"; do
    name=${fuzzer##*/}
    work=$(cd "${fuzzer%/*}/.." && pwd)/work/$name
    rm -rf "$work/tmp"
    mkdir -p "$work/corpus" "$work/tmp"
    if fuzz "$fuzzer" "$name" "$work" >"$work/log" 2>&1 </dev/null; then
        echo "ok   $name: $(summarize "$work/log")"
    else
        status=1
        echo "FAIL $name: see $work/log"
        grep -Ev '^(#[0-9]|INFO|stat::|0x|Base64)' "$work/log" | tail -n 80 | sed 's/^/    | /'
    fi
done
exit $status
