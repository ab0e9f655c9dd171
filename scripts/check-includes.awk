# Usage: awk -f check-includes.awk FILE...
# Checks that includes point one way, and that each library is used only by the parts meant to.

BEGIN {
    public = "<gangway[./]"
    link = "\"protocol/|" public "|<uv\\.h|<curl/|\"host/link/"

    may["protocol/"] = "\"protocol/|<jsmn\\.h"
    may["bridge/"] = "\"protocol/|\"bridge/|<uv\\.h|<libwebsockets"
    may["host/include/"] = public "|\"(gangway/)?[a-z_]+\\.h"
    may["host/examples/"] = public
    may["tests/fixtures/"] = public
    may["host/link/"] = link
    may["host/files/"] = link "|\"host/files/"
    may["host/agent/"] = link "|\"host/(files|agent)/"
    may["host/sandbox/"] = link "|\"host/(files|agent|sandbox)/"
    may["host/inspector/"] = "\"protocol/|" public "|\"host/inspector/"
    may["host/cli/"] = "\"protocol/|" public "|\"host/(inspector|cli)/"

    # Any other header is the system's, which all may use, but for I/O and clocks in protocol/.
    governed = "^(\"|<(gangway|uv|curl|jsmn|libwebsockets|protocol|bridge|host)[./])"
    io = "^<(unistd|fcntl|poll|time|signal|pthread|netdb|sys/(socket|time|stat|uio|mman))\\.h"
    # protocol/files/ holds the disk work that both ends do, still without sockets or clocks.
    disk = "^<(unistd|fcntl|signal|sys/stat)\\.h"
}

function refuse(why) {
    printf "%s:%d: %s %s\n", FILENAME, FNR, header, why
    failed = 1
}

/^[ \t]*#[ \t]*include/ && match($0, /["<][^">]*[">]/) {
    header = substr($0, RSTART, RLENGTH)
    for (part in may) {
        if (index(FILENAME, part) != 1)
            continue
        if (header ~ /\.\.\// || (header ~ governed && header !~ "^(" may[part] ")"))
            refuse("may not be included from " part " (see docs/architecture.md)")
        else if (part == "protocol/" && header ~ io && !(FILENAME ~ /^protocol\/files\// && header ~ disk))
            refuse("is for I/O or clocks, and protocol/ has neither")
    }
}

END { exit failed }
