/* Beginning, steering and interrupting a turn. */
#include <string.h>

#include "host/agent/session/agent.h"
#include "host/agent/settings/images.h"

#define NONCE_TAIL_LEN 12

static gw_code check_prompt(const gw_agent *agent, const struct prompt *prompt, gw_error *error)
{
    if (prompt->image_count && agent->talk->text_only)
        return fail(error, GW_ERR_UNSUPPORTED,
                    "%s takes no images: copy the file in, and name it in the prompt",
                    agent->settings.driver->title);
    if (host_mcp_is_wanted(agent) && agent->talk->stdio_mcp_only)
        return fail(
            error, GW_ERR_UNSUPPORTED,
            "%s calls no MCP server over HTTP, so it cannot reach the host's servers or tools",
            agent->settings.driver->title);
    if (!agent->talk->turn.active)
        return GW_OK;
    if (prompt->compact)
        return fail(error, GW_ERR_CONFLICT, "a turn is running: compact once it has ended");
    if (!agent->talk->can_steer)
        return fail(error, GW_ERR_UNSUPPORTED,
                    "a turn is running, and %s cannot be steered: wait for it, or interrupt it",
                    agent->settings.driver->title);
    return GW_OK;
}

/* A turn that is being stopped would take a prompt down with it. */
static gw_code await_stop(gw_agent *agent, gw_error *error)
{
    const struct turn_state *turn = &agent->talk->turn;
    gw_code code = agent_catch_up(agent, error);
    if (code == GW_OK && turn->active && turn->stopping)
        code = stop_turn(agent, turn->stopping, error);
    while (code == GW_OK && turn->active && agent->watch.stopping_turn == agent->talk->turn_number)
        code = agent_advance(agent, NEVER, error);
    return code;
}

static gw_code post_terms(gw_agent *agent, const struct prompt *prompt, gw_error *error)
{
    const gw_agent_options *options = &agent->settings.options;
    struct buf note = {0};
    begin_note(&note, "terms", agent->talk->turn_number + !agent->talk->turn.active);
    json_put_bool(&note, "schema", options->output_schema && !prompt->compact);
    json_put_bool(&note, "max_cost", options->max_cost_usd > 0);
    return agent_post_note(agent, NULL, &note, error);
}

/* A notice goes last, so that a prompt which is one of the CLI's commands stays one. */
static void put_prompt(const gw_agent *agent, struct prompt prompt, struct buf *lines)
{
    const struct conversation *talk = agent->talk;
    struct buf text = {0};
    if (*talk->point.notice && !talk->turn.active) {
        lines->failed |= !buf_printf(&text, "%s\n\n%s", prompt.text, talk->point.notice);
        prompt.text = buf_text(&text);
    }
    agent->settings.driver->prompt(talk, &agent->launch, &prompt, lines);
    buf_free(&text);
}

static gw_code send_prompt(gw_agent *agent, const struct prompt *prompt, const char *key,
                           gw_error *error)
{
    gw_code code = await_stop(agent, error);
    if (code == GW_OK)
        code = gw_agent_start(agent, GW_FOREVER, error);
    if (code == GW_OK && agent->talk->turn_number == 0)
        code = agent_catch_up(agent, error); /* which leaves the first checkpoint */
    if (code == GW_OK)
        code = check_prompt(agent, prompt, error);
    if (code != GW_OK)
        return code;
    struct buf lines = {0};
    put_prompt(agent, *prompt, &lines);
    if (lines.len > AGENT_LINE_MAX)
        code = fail(error, GW_ERR_LIMIT, "a prompt may be at most 64 MiB: put the rest in a file");
    if (code == GW_OK)
        code = post_terms(agent, prompt, error);
    if (code == GW_OK)
        code = agent_send(agent, key, &lines, error);
    buf_free(&lines);
    return code;
}

/* It reads on as far as its own line, so that the state then tells which turn the prompt is in. */
static gw_code say(gw_agent *agent, struct prompt prompt, const char *key, gw_error *error)
{
    char nonce[NONCE_LEN + 1];
    prompt.nonce = nonce;
    gw_code code = agent_require_consumer(agent, error);
    if (code == GW_OK)
        code = random_hex(nonce, NONCE_LEN, error);
    if (code == GW_OK)
        code = send_prompt(agent, &prompt, key, error);
    if (code == GW_ERR_CLOSED) {
        /* The CLI had died unnoticed. */
        code = gw_agent_stop(agent, error);
        if (code == GW_OK)
            code = send_prompt(agent, &prompt, key, error);
    }
    const char *tail = nonce + NONCE_LEN - NONCE_TAIL_LEN;
    while (code == GW_OK && !strstr(agent->talk->turn.prompt_id, tail))
        code = agent_advance(agent, NEVER, error);
    if (code == GW_END)
        return fail(error, GW_ERR_PROTOCOL, "the bridge took the prompt, but did not record it");
    return code;
}

static gw_code say_prompt(gw_agent *agent, const char *text, const gw_images *images,
                          const char *key, gw_error *error)
{
    const struct prompt prompt = {
        .text = text && text[strspn(text, " \t\r\n")] ? text : "",
        .images = images ? images->items : NULL,
        .image_count = images ? images->count : 0,
    };
    if (!*prompt.text && !images)
        return fail(error, GW_ERR_INVALID, "the prompt is empty");
    return say(agent, prompt, key, error);
}

gw_code gw_agent_prompt(gw_agent *agent, const char *prompt, gw_error *error)
{
    return say_prompt(agent, prompt, NULL, NULL, error);
}

gw_code gw_agent_prompt_with_images(gw_agent *agent, const char *prompt, const gw_images *images,
                                    gw_error *error)
{
    return say_prompt(agent, prompt, images, NULL, error);
}

gw_code agent_prompt_once(gw_agent *agent, const char *prompt, const gw_images *images,
                          const char *key, uint64_t turn, gw_error *error)
{
    gw_code code = say_prompt(agent, prompt, images, key, error);
    if (code != GW_ERR_EXISTS)
        return code;
    for (code = GW_OK; code == GW_OK && agent->talk->turn_number < turn;)
        code = agent_advance(agent, NEVER, error);
    return code == GW_END ? GW_OK : code;
}

gw_code gw_agent_compact(gw_agent *agent, const char *instructions, gw_error *error)
{
    const struct prompt prompt = {.text = instructions ? instructions : "", .compact = true};
    return say(agent, prompt, NULL, error);
}

gw_code gw_agent_ask(gw_agent *agent, const char *prompt, const gw_event **end, gw_error *error)
{
    *end = NULL;
    if (loop_admit(agent->client->loop, agent, error))
        return GW_ERR_INVALID;
    gw_code code = gw_agent_prompt(agent, prompt, error);
    uint64_t turn = agent->talk->turn_number;
    while (code == GW_OK && !(*end && (*end)->type == GW_EVENT_TURN_END && (*end)->turn == turn))
        code = gw_agent_next(agent, end, GW_FOREVER, error);
    return code;
}

gw_code gw_agent_interrupt(gw_agent *agent, gw_error *error)
{
    const struct conversation *talk = agent->talk;
    gw_code code = agent_catch_up(agent, error);
    if (code != GW_OK || !talk->turn.active)
        return code;
    code = stop_turn(agent, GW_TURN_INTERRUPTED, error);
    uint64_t turn = talk->turn_number;
    while (code == GW_OK && talk->turn.active && talk->turn_number == turn &&
           !agent->watch.interrupt_sent)
        code = agent_advance(agent, NEVER, error);
    return code == GW_END ? GW_OK : code;
}
