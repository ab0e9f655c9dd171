# Makes a man page of a program's --help. That is blocks with blank lines between them: the usage,
# prose, and lists under a line that ends in a colon.

BEGIN { RS = "" }
/^Usage: / { usage = $0; next }
!about && !/^[^\n]*:\n/ { about = $0 }
{ blocks[++block_count] = $0 }

function verbatim(lines, from, count,    i) {
    paragraph()
    print ".nf"
    for (i = from; i <= count; i++)
        print roff(lines[i])
    print ".fi"
}

# A term is indented by up to six spaces. Its meaning follows two spaces, or is on the next line.
function terms(lines, count,    i, line, gap) {
    for (i = 2; i <= count; i++) {
        line = trim(lines[i])
        if (lines[i] ~ /^       /)
            print roff(line)
        else if ((gap = index(line, "  ")))
            print ".TP\n.B " roff(substr(line, 1, gap - 1)) "\n" roff(trim(substr(line, gap)))
        else
            print ".TP\n.B " roff(line)
    }
    opened = 1
}

END {
    gsub(/\n/, " ", about)
    begin_page(section == 1 && page == "gangway" ? "run coding agents and commands in a sandbox" : about)
    heading("Synopsis")
    gsub(/^Usage: /, "", usage)
    gsub(/\n       /, "\n", usage)
    verbatim(lines, 1, split(usage, lines, "\n"))
    heading("Description")
    for (b = 1; b <= block_count; b++) {
        count = split(blocks[b], lines, "\n")
        if (lines[1] ~ /^[A-Z][a-z ]*:$/) {
            heading(substr(lines[1], 1, length(lines[1]) - 1))
            if (lines[1] == "Examples:")
                verbatim(lines, 2, count)
            else
                terms(lines, count)
        } else if (blocks[b] ~ /(^|\n) /) {
            verbatim(lines, 1, count)
        } else {
            paragraph()
            for (i = 1; i <= count; i++)
                print roff(lines[i])
        }
    }
    end_page()
}
