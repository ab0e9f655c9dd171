/* Work that an agent leaves going on, which holds no turn up. Each turn that it outlasts warns of
 * it, since whoever takes the files then may get half of that work. */
#include <string.h>

#include "host/agent/decode/conversation.h"

struct background *find_background(struct conversation *talk, const char *id)
{
    for (size_t i = 0; id && i < talk->background_count; i++) {
        if (strcmp(talk->background[i].id, id) == 0)
            return &talk->background[i];
    }
    return NULL;
}

/* A long text is cut between two characters, and a command of several lines becomes one. */
static void set_summary(struct background *work, const char *text)
{
    size_t len = strnlen(text, sizeof work->summary - sizeof "...");
    while (len && (text[len] & 0xc0) == 0x80)
        len--;
    for (size_t i = 0; i < len; i++)
        work->summary[i] = (char)((unsigned char)text[i] < ' ' ? ' ' : text[i]);
    const char *end = text[len] ? "..." : "";
    memcpy(work->summary + len, end, strlen(end) + 1);
}

void note_background(struct conversation *talk, const char *id, const char *summary,
                     uint64_t due_ms)
{
    struct background *work = find_background(talk, id);
    if (!work) {
        if (!id || strlen(id) >= sizeof work->id || talk->background_count == BACKGROUND_MAX)
            return;
        work = &talk->background[talk->background_count++];
        memcpy(work->id, id, strlen(id) + 1);
    }
    set_summary(work, summary ? summary : "?");
    work->due_ms = due_ms;
}

void forget_background(struct conversation *talk, struct background *work)
{
    if (!work)
        return;
    const struct background *last = &talk->background[--talk->background_count];
    memmove(work, work + 1, (size_t)(last - work) * sizeof *work);
}

void forget_due_wakeups(struct conversation *talk)
{
    for (size_t i = talk->background_count; i--;) {
        struct background *work = &talk->background[i];
        if (work->due_ms && work->due_ms <= talk->time_us / 1000)
            forget_background(talk, work);
    }
}

void warn_of_background(struct conversation *talk)
{
    for (size_t i = 0; i < talk->background_count; i++) {
        const struct background *work = &talk->background[i];
        report_warning(talk, (gw_event){.kind = "background", .name = work->summary},
                       "the turn ended %s, so the work may be unfinished: %s",
                       work->due_ms ? "before a wake-up that the agent asked for"
                                    : "while a command still ran",
                       work->summary);
    }
}

void background_save(const struct conversation *talk, struct buf *out)
{
    if (!talk->background_count)
        return;
    json_open_array(out, "background");
    for (size_t i = 0; i < talk->background_count; i++) {
        json_open_object(out, NULL);
        json_put_text(out, "id", talk->background[i].id);
        json_put_text(out, "summary", talk->background[i].summary);
        json_put_u64(out, "due_ms", talk->background[i].due_ms);
        json_close_object(out);
    }
    json_close_array(out);
}

void background_load(struct conversation *talk, struct json saved)
{
    talk->background_count = 0;
    JSON_EACH (work, json_get(saved, "background")) {
        note_background(talk, json_text(json_get(work, "id")), json_text(json_get(work, "summary")),
                        json_u64_or(json_get(work, "due_ms"), 0));
    }
}
