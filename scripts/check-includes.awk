# Usage: awk -f check-includes.awk TABLE FILE...
# Holds the includes of these C files to the table, whose form includes.txt describes. It finds a
# cycle or a crowded folder only among the files that it is given.
# A FILE named - is what `nm -APg` says of objects that are named like their sources.

BEGIN {
    MODULES_MAX = 20
    IO = "^(unistd|fcntl|poll|time|signal|pthread|netdb|sys/(socket|time|stat|uio|mman))\\.h$"
    DISK = "^(unistd|fcntl|signal|sys/stat)\\.h$"
    table = ARGV[1]
}

function refuse(place, why) {
    print place ": " why
    failed = 1
}

# ---- A graph, of the table's rows and of modules ----

function link(from, to) {
    if (from == to || (from, to) in linked)
        return
    linked[from, to]
    if (!degree[from])
        nodes[++node_count] = from
    edges[from, ++degree[from]] = to
}

function reaches(from, to,    i) {
    if (!((from, to) in reach)) {
        reach[from, to] = from == to
        for (i = 1; i <= degree[from] && !reach[from, to]; i++)
            reach[from, to] = reaches(edges[from, i], to)
    }
    return reach[from, to]
}

# Depth first. `trail` is the way here, with " -> " before each node.
function find_cycles(node, trail,    at, i) {
    if ((at = index(trail " ", " " node " ")))
        refuse(node, "a cycle of includes:" substr(trail, at) " -> " node)
    if (node in visited)
        return
    visited[node]
    for (i = 1; i <= degree[node]; i++)
        find_cycles(edges[node, i], trail " -> " node)
}

# ---- The table ----

FILENAME == table && $1 == "only" {
    for (i = 3; i <= NF; i++)
        places[$2, ++place_count[$2]] = $i
    next
}

FILENAME == table {
    sub(/#.*/, "")
    if (NF)
        rows[$1]
    for (i = 2; i <= NF; i++) {
        says[$1, $i]
        if ($i ~ /\/$/) {
            link($1, $i)
            named[$i] = FNR
        } else if ($i ~ /^<.*>$/) {
            libraries[$i]
        } else if ($i !~ /^(no-io|disk-only)$/) {
            refuse(table ":" FNR, $i " is no folder/, <library> or rule")
        }
    }
    next
}

# ---- The sources ----

function folder_of(path) {
    sub(/[^\/]*\/?$/, "", path)
    return path
}

# "" if no row covers it.
function row_of(path) {
    while (path != "" && !(path in rows))
        path = folder_of(path)
    return path
}

# The public headers are one module, which users include as a whole.
function module_of(path) {
    if (path ~ /^host\/include\//)
        return "host/include/gangway"
    sub(/\.[ch]$/, "", path)
    return path
}

# Where in the tree an included file is, or "" for another's. Public headers go by short names.
function locate(name, is_quoted) {
    if (name ~ /^gangway[.\/]/)
        return "host/include/" name
    if (is_quoted && row == "host/include/" && name !~ /\//)
        return folder_of(FILENAME) name
    return is_quoted || row_of(name) != "" ? name : ""
}

function may_use(name,    library) {
    library = name
    sub(/[.\/].*/, "", library)
    if (("<" library ">") in libraries)
        return (row, "<" library ">") in says
    if ((row, "disk-only") in says)
        return name !~ IO || name ~ DISK
    return name !~ IO || !((row, "no-io") in says)
}

function may_include(path,    i) {
    for (i = 1; i <= place_count[path] && index(FILENAME, places[path, i]) != 1; i++)
        ;
    return reaches(row, row_of(path)) && (!place_count[path] || i <= place_count[path])
}

FILENAME == "-" {
    sub(/\.o:$/, ".c", $1)
    if ($3 == "U")
        uses[$1, $2]
    else
        home[$2] = $1
    next
}

FNR == 1 {
    row = row_of(FILENAME)
    module = module_of(FILENAME)
    if (row != "" && !counted[module]++)
        module_count[folder_of(module)]++
}

row != "" && /^[ \t]*#[ \t]*include/ && match($0, /["<][^">]*[">]/) {
    header = substr($0, RSTART, RLENGTH)
    name = substr(header, 2, RLENGTH - 2)
    path = locate(name, header ~ /^"/)
    if (name ~ /\.\.\// || !(path == "" ? may_use(name) : may_include(path)))
        refuse(FILENAME ":" FNR, header " may not be included from " row " (see " table ")")
    else if (path != "")
        link(module, module_of(path))
}

function check_call(source, name,    from) {
    from = row_of(source)
    if (name in home && !reaches(from, row_of(home[name])) &&
        (name !~ /^gw_/ || reaches(from, "host/core/")))
        refuse(source, name " of " home[name] " may not be used from " from " (see " table ")")
}

END {
    for (use in uses) {
        split(use, pair, SUBSEP)
        check_call(pair[1], pair[2])
    }
    for (folder in named)
        if (!(folder in rows))
            refuse(table ":" named[folder], folder " has no row")
    for (folder in module_count)
        if (module_count[folder] > MODULES_MAX)
            refuse(folder, module_count[folder] " modules are over " MODULES_MAX "; split the folder")
    for (i = 1; i <= node_count; i++)
        find_cycles(nodes[i], "")
    exit failed
}
