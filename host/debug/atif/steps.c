#include "host/debug/atif/steps.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "host/core/error.h"
#include "host/debug/why/why.h"

#define DEPTH_MAX 16 /* a subagent that lies deeper is put directly below the agent */

static void *allocate(struct story *story, size_t size)
{
    void *made = calloc(1, size);
    story->failed |= !made;
    return made;
}

static void set_text(struct story *story, struct buf *buf, const char *text)
{
    if (text && !buf->len)
        story->failed |= !buf_add_text(buf, text);
}

/* ---- Uses of tools, by their ids ---- */

static int compare_ids(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

static struct tool_use *find_use(const struct story *story, const char *id)
{
    void *const *found = tfind((const void *)&id, &story->uses, compare_ids);
    return found ? *found : NULL;
}

/* Some agents count their ids afresh in each turn. */
static struct tool_use *add_use(struct story *story, struct list *list, const gw_event *call)
{
    struct tool_use *use = allocate(story, sizeof *use);
    if (!use || !(use->call = event_hold(call))) {
        free(use);
        story->failed = true;
        return NULL;
    }
    use->id = use->call->event.call_id;
    list_append(list, &use->link);
    void **slot = tsearch(use, &story->uses, compare_ids);
    if (slot)
        *slot = use;
    story->failed |= !slot;
    return use;
}

/* ---- Strands and steps ---- */

static struct step *add_step(struct story *story, struct strand *strand, enum source source)
{
    struct step *step = allocate(story, sizeof *step);
    if (!step)
        return NULL;
    step->source = source;
    step->time_us = story->decoder->talk.time_us;
    step->turn = story->decoder->talk.turn_number;
    list_init(&step->calls);
    list_append(&strand->steps, &step->link);
    strand->step_count++;
    return step;
}

static void strand_init(struct strand *strand)
{
    list_init(&strand->steps);
    list_init(&strand->subagents);
}

/* What the subagent was asked is known only from the call that started it. */
static void add_task(struct story *story, struct strand *strand, const gw_event *call)
{
    struct json_doc doc = {0};
    const char *input = call->json ? call->json : "";
    const char *task =
        json_text(json_get(json_parse(&doc, input, strlen(input), JSON_DEPTH_MAX), "prompt"));
    struct step *step = task ? add_step(story, strand, SOURCE_USER) : NULL;
    if (step) {
        step->time_us = call->time_us;
        buf_add_text(&step->message, task);
    }
    json_doc_free(&doc);
}

static void add_subagent_of(struct story *story, struct tool_use *use)
{
    struct strand *strand = use->subagent = allocate(story, sizeof *strand);
    if (!strand)
        return;
    use->is_subagents_origin = use->caller && use->caller->depth < DEPTH_MAX;
    struct strand *parent = use->is_subagents_origin ? use->caller : &story->agent;
    strand_init(strand);
    strand->number = ++story->subagent_count;
    strand->depth = parent->depth + 1;
    list_append(&parent->subagents, &strand->link);
    add_task(story, strand, &use->call->event);
}

/* The caller adds a step to it, since a trajectory needs one. */
static struct strand *strand_of(struct story *story, const char *parent_id)
{
    struct tool_use *use = parent_id ? find_use(story, parent_id) : NULL;
    if (parent_id && !use)
        use = add_use(story, &story->strays, &(gw_event){.call_id = parent_id});
    if (use && !use->subagent)
        add_subagent_of(story, use);
    return use && use->subagent ? use->subagent : &story->agent;
}

static struct step *open_step(struct story *story, struct strand *strand)
{
    if (!strand->open)
        strand->open = add_step(story, strand, SOURCE_AGENT);
    return strand->open;
}

/* Where the CLI does not say, the model is taken to be called again after a result or a prompt. */
static void guess_end_of_call(const struct story *story, struct strand *strand)
{
    if (!story->hears_calls)
        strand->open = NULL;
}

/* ---- What the decoder tells ---- */

static void hear(struct witness *witness, const struct fact *fact)
{
    struct story *story = CONTAINER_OF(witness, struct story, witness);
    story->hears_calls = fact->tells_calls || fact->type != FACT_CLI;
    if (fact->type == FACT_CLI) {
        set_text(story, &story->name, fact->name);
        set_text(story, &story->version, fact->version);
        set_text(story, &story->model, fact->model);
        set_id(story->latest_model, fact->model);
        return;
    }
    struct strand *strand = strand_of(story, fact->parent_id);
    if (fact->type == FACT_CALL_BEGUN)
        strand->open = NULL;
    struct step *step = open_step(story, strand);
    if (!step)
        return;
    set_text(story, &step->model,
             fact->model || fact->parent_id ? fact->model : story->latest_model);
    usage_add(&step->usage, &fact->usage);
    step->has_ended = fact->type == FACT_CALL_ENDED;
    if (step->has_ended)
        strand->open = NULL;
}

static void take_prompt(struct story *story, const gw_event *event)
{
    if (event->type == GW_EVENT_TURN_START)
        story->agent.open = NULL;
    guess_end_of_call(story, &story->agent);
    struct step *step = event->text ? add_step(story, &story->agent, SOURCE_USER) : NULL;
    if (!step)
        return;
    buf_add(&step->message, event->text, event->text_len);
    if (event->json)
        json_put_source(&step->extra, "images", event->json, strlen(event->json));
}

static void take_words(struct story *story, const gw_event *event)
{
    struct step *step = open_step(story, strand_of(story, event->parent_id));
    if (!step)
        return;
    struct buf *words = event->type == GW_EVENT_TEXT ? &step->message : &step->reasoning;
    if (words->len && event->id && strncmp(step->text_id, event->id, ID_SIZE - 1) != 0)
        buf_add_text(words, "\n\n");
    set_id(step->text_id, event->id);
    buf_add(words, event->text, event->text_len);
}

static void take_call(struct story *story, const gw_event *event)
{
    struct strand *strand = strand_of(story, event->parent_id);
    struct step *step = open_step(story, strand);
    struct tool_use *use = step ? add_use(story, &step->calls, event) : NULL;
    if (use) {
        use->caller = strand;
        use->step = step;
    }
}

static void take_result(struct story *story, const gw_event *event)
{
    struct tool_use *use = find_use(story, event->call_id);
    if (!use || !use->caller || use->result)
        return;
    story->failed |= !(use->result = event_hold(event));
    if (use->caller->open == use->step)
        guess_end_of_call(story, use->caller);
}

/* `change` is what became of the model's context, or NULL. */
static void remark(struct story *story, const gw_event *event, const char *text, const char *change)
{
    struct strand *strand = strand_of(story, event->parent_id);
    struct step *step = add_step(story, strand, SOURCE_SYSTEM);
    strand->open = NULL;
    if (!step)
        return;
    buf_add_text(&step->message, text);
    if (change) {
        json_open_object(&step->extra, "context_management");
        json_put_text(&step->extra, "type", change);
        json_close_object(&step->extra);
    }
}

/* A turn that was still running has no outcome. */
static void end_turn(struct story *story, const gw_event *end)
{
    struct buf *out = &story->turns;
    usage_add(&story->usage, end->usage);
    json_open_object(out, NULL);
    json_put_u64(out, "turn", end->turn);
    json_put_text(out, "outcome", end->outcome ? gw_outcome_name(end->outcome) : NULL);
    json_put_text(out, "error", end->error);
    if (end->json)
        json_put_source(out, "output", end->json, strlen(end->json));
    usage_put(out, end->usage);
    json_close_object(out);
}

static void take_event_in(struct story *story, const gw_event *event)
{
    switch (event->type) {
    case GW_EVENT_TURN_START:
    case GW_EVENT_STEER:
        take_prompt(story, event);
        break;
    case GW_EVENT_TEXT:
    case GW_EVENT_REASONING:
        take_words(story, event);
        break;
    case GW_EVENT_TOOL_CALL:
        take_call(story, event);
        break;
    case GW_EVENT_TOOL_RESULT:
        take_result(story, event);
        break;
    case GW_EVENT_TURN_END:
        end_turn(story, event);
        break;
    case GW_EVENT_COMPACTION:
        remark(story, event, "the history was summarized", "compaction");
        break;
    case GW_EVENT_WARNING:
        if (strcmp(event->kind, "history") == 0)
            remark(story, event, event->text, NULL);
        break;
    case GW_EVENT_GAP:
        story->has_gaps = true;
        story->agent.open = NULL;
        break;
    default:
        break;
    }
}

/* ---- Reading ---- */

static gw_code read_record(struct story *story, const gw_record *record, gw_error *error)
{
    const gw_event *event;
    gw_code code;
    story->decoder->talk.witness = &story->witness; /* the start of each job forgets it */
    gw_decoder_feed(story->decoder, record);
    while (!(code = gw_decoder_next(story->decoder, &event, error)))
        take_event_in(story, event);
    return story->failed ? fail_no_memory(error) : code == GW_AGAIN ? GW_OK : code;
}

static gw_code read_job(struct story *story, const gw_recording *recording, const char *job,
                        gw_error *error)
{
    gw_playback *playback;
    const gw_record *record;
    gw_code code = gw_playback_open(recording, job, 0, &playback, error);
    while (!code && !(code = gw_playback_next(playback, &record, error)))
        code = read_record(story, record, error);
    gw_playback_close(playback);
    const gw_agent_status *status = gw_decoder_describe(story->decoder);
    if (status->state == GW_AGENT_WORKING)
        end_turn(story, &(gw_event){.turn = status->turn, .usage = status->usage});
    return code == GW_END ? GW_OK : code;
}

static gw_code read_if_wanted(struct story *story, const gw_recording *recording,
                              const gw_job_info *job, const char *name, gw_error *error)
{
    if (!is_of_session(job, name && strcmp(name, job->id) != 0 ? name : NULL))
        return GW_OK;
    gw_decoder_begin(story->decoder, job->id, job->meta);
    const gw_agent_status *status = gw_decoder_describe(story->decoder);
    if (!name && story->name.len && strcmp(buf_text(&story->session), status->session) != 0)
        return fail(error, GW_ERR_INVALID,
                    "a trajectory is of one session, and the recording has several; name one, such "
                    "as %s or %s",
                    buf_text(&story->session), status->session);
    set_text(story, &story->session, status->session);
    story->hears_calls = false;
    gw_code code = read_job(story, recording, job->id, error);
    set_text(story, &story->name, status->agent);
    return code;
}

gw_code story_read(struct story *story, const gw_recording *recording, const char *name,
                   gw_error *error)
{
    const gw_job_list *jobs = gw_recording_describe(recording)->jobs;
    strand_init(&story->agent);
    list_init(&story->strays);
    story->witness.hears = hear;
    story->usage.cost_usd = -1;
    gw_code code = gw_decoder_new(&story->decoder, error);
    for (size_t i = 0; !code && i < jobs->count; i++)
        code = read_if_wanted(story, recording, jobs->jobs[i], name, error);
    if (code || story->agent.step_count)
        return code;
    if (story->name.len)
        return fail(error, GW_ERR_NOT_FOUND, "the recording has no turn of the session %s",
                    buf_text(&story->session));
    return fail(error, GW_ERR_NOT_FOUND, "the recording has no agent's session%s%s",
                name ? " named " : "", name ? name : "");
}

/* ---- Freeing ---- */

static void free_uses(struct story *story, struct list *uses)
{
    LIST_EACH (struct tool_use, use, uses, link) {
        tdelete(use, &story->uses, compare_ids);
        free(use->call);
        free(use->result);
        free(use);
    }
}

static void free_strand(struct story *story, struct strand *strand)
{
    LIST_EACH (struct step, step, &strand->steps, link) {
        free_uses(story, &step->calls);
        buf_free(&step->message);
        buf_free(&step->reasoning);
        buf_free(&step->model);
        buf_free(&step->extra);
        free(step);
    }
    LIST_EACH (struct strand, subagent, &strand->subagents, link) {
        free_strand(story, subagent);
        free(subagent);
    }
}

void story_free(struct story *story)
{
    free_strand(story, &story->agent);
    free_uses(story, &story->strays);
    gw_decoder_free(story->decoder);
    buf_free(&story->session);
    buf_free(&story->name);
    buf_free(&story->version);
    buf_free(&story->model);
    buf_free(&story->turns);
}
