/* Backslashes are left out of a secret and skipped in the text, which makes every depth of JSON
 * escaping look alike. Where a delta's string ends inside a secret, the match goes on in a later
 * delta. */
#include "host/debug/mask/scan.h"

#include <ctype.h>
#include <gangway.h>
#include <stdio.h>
#include <string.h>

#include "host/debug/mask/forms.h"
#include "protocol/base/encoding.h"

#define TELLING_PREFIX 16 /* this much of a secret is masked even if the rest was cut off */

/* ---- The list ---- */

static void note_start(struct secrets *secrets, const char *start)
{
    uint8_t first = (uint8_t)start[0], second = (uint8_t)start[1];
    secrets->is_initial[first] = true;
    secrets->is_second[first][second / 8] |= 1U << second % 8;
}

/* Ends the entry that began at `start`. */
static void end_entry(struct secrets *secrets, struct buf *list, size_t start)
{
    if (list->len > start && buf_add_char(list, '\0'))
        note_start(secrets, list->data + start);
}

static void add_plain(struct secrets *secrets, const char *line, size_t len)
{
    size_t start = secrets->plain.len;
    for (size_t i = 0; i < len; i++)
        if (line[i] != '\\')
            buf_add_char(&secrets->plain, line[i]);
    if (secrets->plain.len - start < 2) /* nearly all backslashes, which cannot be looked for */
        buf_truncate(&secrets->plain, start);
    end_entry(secrets, &secrets->plain, start);
}

/* In both alphabets. */
static void add_digits(struct secrets *secrets, const char *digits, size_t len)
{
    struct buf *list = &secrets->encoded;
    size_t start = list->len;
    buf_add(list, digits, len);
    end_entry(secrets, list, start);
    if (strcspn(digits, "+/") >= len)
        return;
    start = list->len;
    for (size_t i = 0; i < len; i++)
        buf_add(list, digits[i] == '+' ? "-" : digits[i] == '/' ? "_" : digits + i, 1);
    end_entry(secrets, list, start);
}

/* Its digits depend on where it stands among groups of three bytes. Those at its two ends also hold
 * bits of its neighbours, and are left out. */
static void add_encoded(struct secrets *secrets, const char *line, size_t len)
{
    for (size_t before = 0; before < 3; before++) {
        struct buf bytes = {0}, digits = {0};
        size_t first = (8 * before + 5) / 6, end = 8 * (before + len) / 6;
        if (buf_add(&bytes, "..", before) && buf_add(&bytes, line, len) &&
            base64_encode(&digits, bytes.data, bytes.len))
            add_digits(secrets, digits.data + first, end - first);
        else
            secrets->encoded.failed = true;
        buf_free(&bytes);
        buf_free(&digits);
    }
}

bool secrets_add(struct secrets *secrets, const char *value)
{
    for (size_t len; *value; value += len + strspn(value + len, "\r\n")) {
        if ((len = strcspn(value, "\r\n")) < GW_SECRET_MIN)
            continue;
        add_plain(secrets, value, len);
        add_encoded(secrets, value, len);
    }
    return !secrets->plain.failed && !secrets->encoded.failed;
}

void secrets_add_forms(struct secrets *secrets)
{
    secrets->has_forms = true;
    for (size_t i = 0; form_start(i); i++)
        note_start(secrets, form_start(i));
}

void secrets_free(struct secrets *secrets)
{
    buf_free(&secrets->plain);
    buf_free(&secrets->encoded);
}

/* ---- One character ---- */

/* A secret that is being followed. */
struct quarry {
    const char *rest;
    size_t breaks_left; /* base64 is often wrapped, so its digits may have line breaks between */
};

/* `escape` is in lower case, and without its backslashes. */
static enum match take_escape(struct cursor *text, const char *escape)
{
    struct cursor rest = *text;
    for (; *escape; escape++, rest.at++) {
        rest.at += count_backslashes(rest);
        if (rest.at == rest.end)
            return UNDECIDED;
        if (tolower((uint8_t)*rest.at) != *escape)
            return DIFFERS;
    }
    *text = rest;
    return MATCHES;
}

static enum match take_unicode(struct cursor *text, const uint8_t *bytes, size_t len)
{
    unsigned code = len == 1 ? bytes[0] : bytes[0] & (0x7FU >> len);
    for (size_t i = 1; i < len; i++)
        code = code << 6 | (bytes[i] & 0x3FU);
    char escape[24];
    if (code > 0xFFFF)
        (void)snprintf(escape, sizeof escape, "u%04xu%04x", 0xD7C0 + (code >> 10),
                       0xDC00 + (code & 0x3FF));
    else
        (void)snprintf(escape, sizeof escape, "u%04x", code);
    return take_escape(text, escape);
}

static enum match take_percents(struct cursor *text, const uint8_t *bytes, size_t len)
{
    char escape[sizeof "%00%00%00%00"] = "";
    for (size_t i = 0; i < len; i++) {
        escape[3 * i] = '%';
        hex_encode(bytes + i, 1, escape + 3 * i + 1);
    }
    return take_escape(text, escape);
}

/* Takes the first character of `*secret` in any spelling, and moves both past it. */
static enum match take_character(struct cursor *text, const char **secret)
{
    const char *wanted = *secret;
    size_t len =
        (uint8_t)*wanted < 0x80 ? 1 : max_u64(utf8_char_len(wanted, strnlen(wanted, 4)), 1);
    struct cursor rest = {text->at + count_backslashes(*text), text->end};
    if (rest.at == rest.end)
        return UNDECIDED;

    enum match match = DIFFERS;
    bool is_escape = rest.at > text->at;
    if (is_escape && *rest.at == 'u')
        match = take_unicode(&rest, (const uint8_t *)wanted, len);
    else if (is_escape && *wanted == '\t')
        match = take_bytes(&rest, "t", 1);
    else if (*rest.at == '%' && strncmp(wanted, "%25", 3) != 0)
        match = take_percents(&rest, (const uint8_t *)wanted, len);
    if (match == DIFFERS)
        match = take_bytes(&rest, wanted, len);
    if (match == MATCHES) {
        *text = rest;
        *secret += len;
    }
    return match;
}

/* Takes a CR or an LF, as it is or escaped, where the quarry may have one. */
static bool take_wrapping(struct cursor *text, struct quarry *quarry)
{
    size_t backslashes = count_backslashes(*text);
    const char *at = text->at + backslashes, *halves = backslashes ? "rn" : "\r\n";
    if (!quarry->breaks_left || at == text->end || (*at != halves[0] && *at != halves[1]))
        return false;
    quarry->breaks_left--;
    text->at = at + 1;
    return true;
}

/* ---- Deltas ---- */

/* Whether all of this string is the next part of the secret, or it begins with all the rest. */
static enum match is_sequel(struct cursor text, const void *wanted)
{
    struct quarry quarry = *(const struct quarry *)wanted;
    enum match match = is_at_closing_quote(text) ? DIFFERS : MATCHES;
    while (match == MATCHES && *quarry.rest && !is_at_closing_quote(text))
        if (!take_wrapping(&text, &quarry))
            match = take_character(&text, &quarry.rest);
    return match;
}

/* ---- One secret ---- */

/* Follows the quarry through the text as far as it goes. Unless `masked` is NULL, it stands for the
 * place where `text` starts, and what is passed is overwritten there. */
static enum match follow(struct cursor text, struct quarry *quarry, bool in_delta, char *masked)
{
    const char *start = text.at;
    enum match match = MATCHES;
    while (match == MATCHES && *quarry->rest) {
        const char *from = text.at;
        bool is_seam = in_delta && is_at_closing_quote(text);
        bool is_wrapped = take_wrapping(&text, quarry);
        if ((is_seam || is_wrapped) && from == start)
            return DIFFERS;
        if (is_wrapped)
            continue;
        if (is_seam)
            text.at += count_backslashes(text); /* half of an escape, one level down */
        else
            match = take_character(&text, &quarry->rest);
        if (masked)
            memset(masked + (from - start), '*', (size_t)(text.at - from));
        if (is_seam)
            match = skip_to_sequel(&text, is_sequel, quarry);
    }
    return match;
}

/* Masks whichever secrets of the list start here. False if it is too early to tell. */
static bool mask_listed(const struct buf *list, bool may_wrap, struct cursor text, bool in_delta,
                        char *masked, bool is_whole)
{
    bool is_escape = *text.at == '\\' || *text.at == '%';
    for (size_t at = 0, len; at < list->len; at += len + 1) {
        const char *secret = list->data + at;
        len = strlen(secret);
        if (!is_escape && *secret != *text.at)
            continue;
        struct quarry reached = {secret, may_wrap ? len : 0}, again = reached;
        enum match match = follow(text, &reached, in_delta, NULL);
        if (match == UNDECIDED && !is_whole)
            return false;
        if (match == MATCHES ||
            reached.rest - secret >= (match == UNDECIDED ? GW_SECRET_MIN : TELLING_PREFIX))
            follow(text, &again, in_delta, masked);
    }
    return true;
}

static bool mask_here(const struct secrets *secrets, struct mask_scan *scan, const char *start,
                      struct cursor text, char *masked, bool is_whole)
{
    size_t at = (size_t)(text.at - start);
    return (!secrets->has_forms || mask_form(scan, start, text, masked, is_whole)) &&
           mask_listed(&secrets->plain, false, text, scan->in_delta, masked + at, is_whole) &&
           mask_listed(&secrets->encoded, true, text, scan->in_delta, masked + at, is_whole);
}

/* Steps over one byte, a run of escapes or a delta's opening. False if it is too early to tell. */
static bool step(struct mask_scan *scan, const char *start, struct cursor *text, bool is_whole)
{
    size_t backslashes = count_backslashes(*text);
    if (backslashes) {
        text->at += backslashes;
        text->at += backslashes % 2 && text->at < text->end && *text->at == '"';
        return true;
    }
    if (*text->at == '"' || *text->at == '\n') {
        enum match match = scan->in_delta ? DIFFERS : take_delta_opening(text);
        if (match == UNDECIDED && !is_whole)
            return false;
        scan->in_delta = match == MATCHES;
        scan->envelope = scan->in_delta ? envelope_before(start, text->at) : 0;
        if (scan->in_delta)
            return true;
    }
    text->at++;
    return true;
}

static bool is_syntax(char c)
{
    return c == '\\' || c == '%' || c == '"' || c == '\n';
}

/* A quick test of two bytes, which spares most places the search. */
static bool may_begin_secret(const struct secrets *secrets, struct cursor text, bool in_delta)
{
    size_t backslashes = count_backslashes(text);
    const char *at = text.at + backslashes;
    if (text.end - at < 2 || *at == '%' || (backslashes && (*at == 'u' || *at == 't')))
        return true;
    uint8_t first = (uint8_t)at[0], second = (uint8_t)at[1];
    bool may_go_on_later = second == '"' ? in_delta : is_syntax(at[1]) || second == '\r';
    return secrets->is_initial[first] &&
           (may_go_on_later || secrets->is_second[first][second / 8] >> second % 8 & 1);
}

void secrets_scan(const struct secrets *secrets, struct mask_scan *scan, const char *text,
                  char *masked, size_t len, bool is_whole)
{
    bool has_work = secrets->encoded.len || secrets->has_forms;
    struct cursor rest = {text + (has_work ? scan->at : len), text + len};
    while (rest.at < rest.end) {
        if (!secrets->is_initial[(uint8_t)*rest.at] && !is_syntax(*rest.at))
            rest.at++;
        else if ((may_begin_secret(secrets, rest, scan->in_delta) &&
                  !mask_here(secrets, scan, text, rest, masked, is_whole)) ||
                 !step(scan, text, &rest, is_whole))
            break;
    }
    scan->at = (size_t)(rest.at - text);
}
