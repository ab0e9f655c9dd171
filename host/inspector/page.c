#include "host/inspector/page.h"

#include <string.h>

#include "protocol/base/encoding.h"
#include "protocol/base/sha256.h"

#ifdef __APPLE__
#define READ_ONLY "__TEXT,__const"
#else
#define READ_ONLY ".rodata"
#endif

/* Defines `symbol` as a C string that holds the files. */
#define EMBED(symbol, files)                                                                       \
    extern const char symbol[] __asm__(#symbol);                                                   \
    __asm__(".pushsection " READ_ONLY "\n.globl " #symbol "\n" #symbol ":\n" files                 \
            ".byte 0\n.popsection\n")
#define FILE_OF_PAGE(name) ".incbin \"host/inspector/page/" name "\"\n"

EMBED(page_body, FILE_OF_PAGE("body.html"));
EMBED(page_batch_body, FILE_OF_PAGE("batch/body.html"));
EMBED(page_style,
      FILE_OF_PAGE("style.css") FILE_OF_PAGE("diff.css") FILE_OF_PAGE("batch/style.css"));
/* Each module stands after those that it imports. */
// clang-format off
EMBED(page_modules,
      FILE_OF_PAGE("dom.js")
      FILE_OF_PAGE("format.js")
      FILE_OF_PAGE("diff.js")
      FILE_OF_PAGE("rows.js")
      FILE_OF_PAGE("journal.js")
      FILE_OF_PAGE("totals.js")
      FILE_OF_PAGE("turns.js")
      FILE_OF_PAGE("timeline.js")
      FILE_OF_PAGE("entries.js")
      FILE_OF_PAGE("address.js")
      FILE_OF_PAGE("run.js")
      FILE_OF_PAGE("source.js")
      FILE_OF_PAGE("search.js")
      FILE_OF_PAGE("list.js")
      FILE_OF_PAGE("actions.js")
      FILE_OF_PAGE("turn_view.js")
      FILE_OF_PAGE("row_view.js")
      FILE_OF_PAGE("details.js")
      FILE_OF_PAGE("explorer.js")
      FILE_OF_PAGE("panels.js")
      FILE_OF_PAGE("approvals.js")
      FILE_OF_PAGE("theme.js")
      FILE_OF_PAGE("keys.js")
      FILE_OF_PAGE("batch/attempts.js")
      FILE_OF_PAGE("batch/view.js")
      FILE_OF_PAGE("batch/source.js")
      FILE_OF_PAGE("batch/cells.js")
      FILE_OF_PAGE("batch/table.js")
      FILE_OF_PAGE("batch/compare.js")
      FILE_OF_PAGE("batch/main.js")
      FILE_OF_PAGE("main.js"));
// clang-format on

/* A page in one file has nothing to import from. Without their imports the modules are one module,
 * as long as each import is on one line and no two of them declare the same name. */
static void join_modules(struct buf *script)
{
    for (const char *line = page_modules; *line;) {
        size_t len = strcspn(line, "\n");
        len += line[len] == '\n';
        if (strncmp(line, "import ", strlen("import ")) != 0)
            buf_add(script, line, len);
        line += len;
    }
}

static void allow_only(struct buf *policy, const char *directive, const char *text)
{
    uint8_t digest[SHA256_LEN];
    sha256_of(text, strlen(text), digest);
    buf_printf(policy, "; %s 'sha256-", directive);
    base64_encode(policy, digest, sizeof digest);
    buf_add_char(policy, '\'');
}

bool page_make(struct inspector_page *page, bool is_served)
{
    struct buf script = {0}, *policy = &page->policy;
    *page = (struct inspector_page){0};
    join_modules(&script);

    buf_add_text(policy, "default-src 'none'; base-uri 'none'; form-action 'none'; "
                         "require-trusted-types-for 'script'; trusted-types 'none'");
    allow_only(policy, "script-src", buf_text(&script));
    allow_only(policy, "style-src", page_style);
    if (is_served)
        buf_add_text(policy, "; connect-src 'self'");

    buf_printf(&page->html,
               "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
               "<meta http-equiv=\"Content-Security-Policy\" content=\"%s\">\n"
               "<meta name=\"viewport\" content=\"width=device-width\">\n"
               "<title>Gangway</title>\n<style>%s</style>\n<script type=\"module\">%s</script>\n%s",
               buf_text(policy), page_style, buf_text(&script), page_body);
    bool is_whole = !script.failed && !policy->failed && !page->html.failed;
    buf_free(&script);
    return is_whole;
}

void page_free(struct inspector_page *page)
{
    buf_free(&page->html);
    buf_free(&page->policy);
}

const char *page_batch_markup(void)
{
    return page_batch_body;
}
