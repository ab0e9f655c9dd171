# Makes a man page of a public header, and a link to it under the name of each function. The first
# comment is the description; after it come declarations, each under the comment that it shares.

function flush_item() {
    if (code != "") {
        paragraph()
        printf ".nf\n%s.fi\n", code
        if (comment != "")
            print ".RS 4\n" comment "\n.RE"
    } else if (comment != "" && !described++) {
        begin_page(summary)
        heading("Synopsis")
        print ".nf\n.B #include <gangway.h>\n.fi\n.PP"
        print roff("Compile and link with the flags of `pkg-config --cflags --libs gangway`.")
        heading("Description")
        print comment
        opened = 1
    } else if (comment != "") {
        paragraph()
        print comment
    }
    code = comment = ""
}

function add_comment(text) {
    if (!described)
        summary = summary text " "
    if (text != "")
        comment = comment (comment == "" ? "" : gap ? "\n.PP\n" : "\n") roff(text)
    gap = text == ""
}

function add_code(line,    name, link) {
    if (!depth && line !~ /^(typedef|#| )/ && match(line, /gw_[a-z0-9_]+\(/)) {
        name = substr(line, RSTART, RLENGTH - 1)
        link = folder "/man3/" name ".3"
        print ".so man3/" page ".3" >link
        close(link)
        sub(name, "`&`", line)
    }
    code = code roff(line) "\n"
}

/^#ifdef __cplusplus/, /^#endif/ { next }
/^#(ifndef|endif|include|define GANGWAY_)/ || (!depth && /^$/) { flush_item(); next }

!depth && /^\/\* ---- / {
    flush_item()
    in_comment = !/\*\/$/
    gsub(/^\/\* ---- | ----( \*\/)?$/, "")
    print ".SS " roff($0)
    opened = 0
    next
}

!depth && /^\/\*/ { flush_item(); in_comment = 1 }
in_comment {
    in_comment = !sub(/\*\/$/, "")
    sub(/^(\/| )\*/, "")
    add_comment(trim($0))
    next
}

{
    add_code($0)
    depth += /^typedef.*\{$/ - /^\}/
}

END {
    flush_item()
    end_page()
}
