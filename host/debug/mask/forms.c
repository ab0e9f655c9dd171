/* A form is a start and a run of certain characters. What an unknown key says cannot tell which
 * delta it goes on in, so that is taken to be the next one with the same envelope. */
#include "host/debug/mask/forms.h"

#include <gangway.h>
#include <string.h>

enum form_kind {
    KEY,   /* its start is a part of it */
    FIXED, /* the same, and it is never longer than `least` */
    VALUE, /* of a variable, whose name stays */
    BLOCK, /* the lines of a PEM file, whose heading stays */
};

struct form {
    const char *start;
    enum form_kind kind;
    const char *signs; /* that it may hold, beside letters and digits */
    size_t least;      /* after the start */
    const char *never_after;
};

#define VOWELS "aeiou" /* as in "task-" and "disk_" */

static const struct form forms[] = {
    {"sk-ant-", KEY, "-_", 12, VOWELS},  /* Anthropic */
    {"sk-proj-", KEY, "-_", 12, VOWELS}, /* OpenAI */
    {"sk-", KEY, "-_", 32, VOWELS},      /* its others, OpenRouter and many more */
    {"e2b_", KEY, "", 32, ""},
    {"sk_e2b_", KEY, "", 32, ""},
    {"AIza", FIXED, "-_", 35, ""}, /* Google */
    {"ya29.", KEY, "-_.", 32, ""},
    {"xai-", KEY, "", 32, ""},
    {"gsk_", KEY, "", 32, ""},   /* Groq */
    {"hf_", KEY, "", 32, ""},    /* Hugging Face */
    {"AKIA", FIXED, "", 16, ""}, /* AWS */
    {"ASIA", FIXED, "", 16, ""},
    {"ghp_", KEY, "", 32, ""}, /* GitHub */
    {"gho_", KEY, "", 32, ""},
    {"ghu_", KEY, "", 32, ""},
    {"ghs_", KEY, "", 32, ""},
    {"ghr_", KEY, "", 32, ""},
    {"github_pat_", KEY, "_", 32, ""},
    {"glpat-", KEY, "-_.", 20, ""}, /* GitLab */
    {"npm_", KEY, "", 36, "\\"},
    {"pypi-AgE", KEY, "-_", 32, ""},
    {"xoxb-", KEY, "-", 20, ""}, /* Slack */
    {"xoxp-", KEY, "-", 20, ""},
    {"xapp-", KEY, "-", 32, ""},
    {"sk_live_", KEY, "", 20, VOWELS}, /* Stripe */
    {"rk_live_", KEY, "", 20, VOWELS "\\"},
    {"eyJhbGci", KEY, "-_.", 40, ""}, /* a JSON Web Token that begins with "alg", "typ" or "kid" */
    {"eyJ0eXAi", KEY, "-_.", 40, ""},
    {"eyJraWQi", KEY, "-_.", 40, ""},
    {"ANTHROPIC_API_KEY=", VALUE, "-_", 16, ""}, /* a gateway's keys have forms of their own */
    {"ANTHROPIC_AUTH_TOKEN=", VALUE, "-_", 16, ""},
    {"OPENAI_API_KEY=", VALUE, "-_", 16, ""},
    {"CODEX_API_KEY=", VALUE, "-_", 16, ""},
    {"AWS_SECRET_ACCESS_KEY=", VALUE, "+/", 16, ""},
    {"AWS_SESSION_TOKEN=", VALUE, "+/=", 16, ""},
    {"BEGIN PRIVATE KEY-----", BLOCK, "+/=", 40, ""},
    {"BEGIN RSA PRIVATE KEY-----", BLOCK, "+/=", 40, ""},
    {"BEGIN EC PRIVATE KEY-----", BLOCK, "+/=", 40, ""},
    {"BEGIN OPENSSH PRIVATE KEY-----", BLOCK, "+/=", 40, ""},
};

const char *form_start(size_t index)
{
    return index < COUNT_OF(forms) ? forms[index].start : NULL;
}

/* ---- One character ---- */

/* A way through the text, on which what is passed may be masked. */
struct trail {
    const struct mask_scan *scan;
    const char *start; /* of the whole text */
    struct cursor text;
    char *masked; /* stands for `start`, or is NULL */
    size_t count; /* of the characters after the form's start */
};

static bool is_among(char c, const char *set)
{
    return c && strchr(set, c);
}

static bool is_letter_or_digit(char c)
{
    return (c >= '0' && c <= '9') || (c >= 'A' && c <= 'Z') || (c >= 'a' && c <= 'z');
}

static enum match has_same_envelope(struct cursor text, const void *wanted)
{
    const struct trail *trail = wanted;
    return envelope_before(trail->start, text.at) == trail->scan->envelope ? MATCHES : DIFFERS;
}

/* Comes to the next character, in a later delta if this one has ended. */
static enum match reach_character(struct trail *trail)
{
    struct cursor *text = &trail->text;
    while (trail->scan->in_delta && is_at_closing_quote(*text)) {
        enum match match = skip_to_sequel(text, has_same_envelope, trail);
        if (match != MATCHES)
            return match;
    }
    return text->at + count_backslashes(*text) < text->end ? MATCHES : UNDECIDED;
}

static void pass(struct trail *trail, bool is_secret)
{
    if (trail->masked && is_secret)
        trail->masked[trail->text.at - trail->start] = '*';
    trail->text.at++;
}

/* What tools put between a block's lines: line breaks, escaped or not, indents, the marks after
 * line numbers, and the signs of a diff, which may be an array of lines. */
static enum match take_spacing(struct cursor *text)
{
    static const char *const seams[] = {"\",\"+", "\",\"-", "\",\" "};
    size_t backslashes = count_backslashes(*text);
    char c = text->at[backslashes];
    enum match match = DIFFERS;
    if (c == '-' && (match = take_bytes(&(struct cursor){text->at, text->end}, "--", 2)) != DIFFERS)
        return match == MATCHES ? DIFFERS : match;
    if (backslashes ? is_among(c, "nrt/") : is_among(c, " \t\r\n-:") || (uint8_t)c >= 0x80) {
        text->at += backslashes + 1;
        return MATCHES;
    }
    for (size_t i = 0; i < COUNT_OF(seams) && match == DIFFERS; i++)
        match = take_bytes(text, seams[i], strlen(seams[i]));
    return match;
}

/* ---- One form ---- */

static enum match follow_start(struct trail *trail, const struct form *form)
{
    for (const char *wanted = form->start; *wanted; wanted++) {
        enum match match = reach_character(trail);
        if (match != MATCHES || *trail->text.at != *wanted)
            return match == MATCHES ? DIFFERS : match;
        pass(trail, form->kind == KEY || form->kind == FIXED);
    }
    return MATCHES;
}

/* Goes to the end of the run, which is DIFFERS, or of the text. */
static enum match follow_run(struct trail *trail, const struct form *form)
{
    enum match match;
    while ((match = reach_character(trail)) == MATCHES) {
        if (is_letter_or_digit(*trail->text.at) || is_among(*trail->text.at, form->signs)) {
            pass(trail, true);
            trail->count++;
        } else if (form->kind != BLOCK || (match = take_spacing(&trail->text)) != MATCHES) {
            return form->kind == BLOCK ? match : DIFFERS;
        }
        if (form->kind == FIXED && trail->count == form->least)
            return DIFFERS;
    }
    return match;
}

/* The start of a form of fixed length is short enough to come up in base64, which goes on. */
static enum match check_end(const struct trail *trail, const struct form *form)
{
    if (form->kind != FIXED)
        return MATCHES;
    return trail->text.at == trail->text.end     ? UNDECIDED
           : is_letter_or_digit(*trail->text.at) ? DIFFERS
                                                 : MATCHES;
}

static enum match follow_form(struct trail *trail, const struct form *form)
{
    enum match match = follow_start(trail, form);
    if (match != MATCHES || (match = follow_run(trail, form)) == UNDECIDED)
        return match;
    return trail->count < form->least ? DIFFERS : check_end(trail, form);
}

/* That of the message which the scan is in, or else one that is of no more use. */
static struct key_reach *find_reach(struct mask_scan *scan)
{
    struct key_reach *oldest = scan->keys;
    for (struct key_reach *key = scan->keys; key < scan->keys + COUNT_OF(scan->keys); key++) {
        if (key->envelope == scan->envelope)
            return key;
        oldest = key->end < oldest->end ? key : oldest;
    }
    return oldest;
}

bool mask_form(struct mask_scan *scan, const char *start, struct cursor text, char *masked,
               bool is_whole)
{
    struct key_reach *reach = find_reach(scan);
    if (reach->envelope == scan->envelope && text.at < start + reach->end)
        return true;
    for (const struct form *form = forms; form < forms + COUNT_OF(forms); form++) {
        if (*form->start != *text.at ||
            (text.at > start && is_among(text.at[-1], form->never_after)))
            continue;
        struct trail trial = {scan, start, .text = text}, masking = trial;
        enum match match = follow_form(&trial, form);
        if (match == UNDECIDED && !is_whole)
            return false;
        if (match == MATCHES || (match == UNDECIDED && trial.count >= GW_SECRET_MIN)) {
            masking.masked = masked;
            follow_form(&masking, form);
            *reach = (struct key_reach){scan->envelope, (size_t)(masking.text.at - start)};
            break;
        }
    }
    return true;
}
