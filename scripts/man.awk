# What the two makers of man pages share. manual.sh sets the variables.

function roff(text,    pieces, count, i) {
    count = split(text, pieces, /\\/)
    for (i = 2; i <= count; i++)
        pieces[1] = pieces[1] "\\e" pieces[i]
    text = pieces[1]
    gsub(/-/, "\\-", text)
    gsub(/'/, "\\(aq", text)
    while (match(text, /`[^`]+`/))
        text = substr(text, 1, RSTART - 1) "\\fB" substr(text, RSTART + 1, RLENGTH - 2) "\\fP" \
            substr(text, RSTART + RLENGTH)
    return text ~ /^\./ ? "\\&" text : text
}

function trim(text) {
    gsub(/^ +| +$/, "", text)
    return text
}

# The NAME line is the first sentence.
function begin_page(about) {
    sub(/\.( |$).*/, "", about)
    printf ".TH %s %s %s \"Gangway %s\" \"Gangway Manual\"\n", toupper(page), section, date, version
    print ".nh\n.ad l\n.SH NAME\n" roff(page) " \\- " roff(about)
}

function heading(title) {
    print ".SH " toupper(title)
    opened = 0
}

# A paragraph needs no break at the start of a section.
function paragraph() {
    if (opened++)
        print ".PP"
}

function end_page(    pages, count, i) {
    heading("See also")
    count = split(also, pages, " ")
    for (i = 1; i <= count; i++) {
        sub(/\(/, " (", pages[i])
        print ".BR " roff(pages[i]) (i < count ? "," : "")
    }
}
