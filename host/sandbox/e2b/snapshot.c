#include "host/sandbox/e2b/snapshot.h"

#include <string.h>

#include "host/sandbox/control.h"
#include "host/sandbox/create.h"
#include "host/sandbox/e2b/create.h"
#include "host/sandbox/e2b/envd.h"
#include "host/sandbox/e2b/template/template.h"

#define DRAFT_PREFIX "gangway-draft-"
#define DRAFT_DIGITS 10

/* A file in memory. An E2B that does not know `"memory": false` ignores it, and this tells. */
#define WITNESS "/dev/shm/gangway-memory"

/* Sets `*id`. A cancel does not cut a draft short, so it is there by the time it is removed. */
static gw_code take(gw_sandbox *sandbox, const char *name, bool with_memory, char **id,
                    gw_error *error)
{
    struct buf body = {0};
    json_open_object(&body, NULL);
    json_put_text(&body, "name", name);
    if (!with_memory)
        json_put_bool(&body, "memory", false);
    json_close_object(&body);
    struct e2b_request request = {.method = "POST",
                                  .body = body.data,
                                  .body_len = body.len,
                                  .once = true,
                                  .shielded = !with_memory};
    gw_code code =
        body.failed ? fail_no_memory(error) : e2b_act(sandbox, &request, "snapshots", error);

    const char *given = json_text(json_get(request.json, "snapshotID"));
    if (!code && !text_is_word(given))
        code = fail(error, GW_ERR_PROVIDER, "E2B took the snapshot, but gave it no id");
    if (!code && !text_set(id, given))
        code = fail_no_memory(error);
    e2b_request_end(&request);
    buf_free(&body);
    return code;
}

static bool add_lines(struct string_list *lines, const char *text)
{
    for (size_t len; *(text += strspn(text, "\n")); text += len) {
        len = strcspn(text, "\n");
        if (!string_list_printf(lines, "%.*s", (int)len, text))
            return false;
    }
    return true;
}

/* Runs a script that must succeed. `lines`, unless NULL, gets what it printed. */
static gw_code run_step(gw_sandbox *sandbox, const char *text, const char *step,
                        struct string_list *lines, gw_error *error)
{
    struct script script = {.text = text};
    gw_code code = envd_run(sandbox, &script, error);
    if (!code && script.status != 0)
        code = fail(error, GW_ERR_SETUP, "no snapshot was made, since Gangway could not %s: %s",
                    step, text_or(script.err.data, "nothing was printed"));
    if (!code && lines && !add_lines(lines, buf_text(&script.out)))
        code = fail_no_memory(error);
    script_free(&script);
    return code;
}

/* ---- The detour ---- */

struct detour {
    gw_sandbox *original;
    const char *name;
    const struct cleaning *cleaning;
    struct string_list env;
    char draft[sizeof DRAFT_PREFIX + DRAFT_DIGITS]; /* names the draft, and the copy too */
};

static gw_code make_copy(const struct detour *detour, gw_sandbox *copy, gw_error *error)
{
    const gw_network_policy closed = {.size = sizeof closed, .deny = (const char *[]){"all", NULL}};
    const gw_sandbox_options options = {.size = sizeof options,
                                        .name = detour->draft,
                                        .template_name = detour->draft,
                                        .env = string_list_items(&detour->env),
                                        .network = &closed,
                                        .flags = GW_SANDBOX_TEMPORARY};
    gw_error cause;
    if (!create_begin(copy, detour->original->kind, &options, &cause) &&
        !e2b_obtain(copy, &options, &cause))
        return GW_OK;
    return fail(error, cause.code,
                "no snapshot was made, since cleaning it takes a second sandbox for a moment: %s",
                cause.message);
}

static gw_code save_copy(const struct detour *detour, gw_sandbox *copy, gw_error *error)
{
    static const char has_no_memory[] =
        "[ ! -e " WITNESS " ] || { printf 'this E2B always saves it' >&2; exit 1; }";
    gw_code code;
    if ((code = make_copy(detour, copy, error)) ||
        (code = run_step(copy, has_no_memory, "leave out the sandbox's memory", NULL, error)) ||
        (code = run_step(copy, detour->cleaning->scrub, "clean its disk", NULL, error)) ||
        (code = run_step(copy, "sync -f /", "flush its disk", NULL, error)))
        return code;
    return take(copy, detour->name, false, &detour->original->snapshot_id, error);
}

static void remove_draft(const struct detour *detour)
{
    gw_provider *provider = detour->original->provider;
    gw_error cause;
    gw_code code = template_remove(provider, detour->draft, true, &cause);
    if (code && code != GW_ERR_NOT_FOUND)
        loop_log(provider->loop, GW_LOG_WARNING,
                 "a draft of the snapshot, which may hold secrets, is left over, so try `gangway "
                 "template rm %s`: %s",
                 detour->draft, cause.message);
}

static gw_code take_cleaned(struct detour *detour, gw_error *error)
{
    gw_sandbox *original = detour->original;
    gw_code code;
    if ((code = random_hex(detour->draft + strlen(DRAFT_PREFIX), DRAFT_DIGITS, error)) ||
        (code =
             run_step(original, "touch " WITNESS " && sync -f /", "flush the disk", NULL, error)))
        return code;

    gw_sandbox *copy = handle_new(original->provider);
    if (!copy)
        return fail_no_memory(error);
    if (!(code = take(original, detour->draft, false, &original->snapshot_id, error)))
        code = save_copy(detour, copy, error);
    gw_sandbox_close(copy);
    remove_draft(detour);
    if (!code)
        loop_log(original->provider->loop, GW_LOG_WARNING,
                 "an agent or a model's key has been in sandbox %s, so the snapshot has its files, "
                 "but no processes, recorded jobs, or agents' sessions and logins",
                 original->saved.name);
    return code;
}

/* A request to envd could wake it if it is paused. Finding its address fetches envd's token. */
static gw_code survey(gw_sandbox *sandbox, const char *script, struct string_list *env,
                      gw_error *error)
{
    const gw_endpoint *bridge;
    gw_code code;
    if ((code = e2b_require_running(sandbox, error)) ||
        (code = gw_sandbox_endpoint(sandbox, 0, &bridge, error)))
        return code;
    return run_step(sandbox, script, "look for secrets", env, error);
}

gw_code e2b_snapshot(gw_sandbox *sandbox, const char *name, const struct cleaning *cleaning,
                     gw_error *error)
{
    struct detour detour = {
        .original = sandbox, .name = name, .cleaning = cleaning, .draft = DRAFT_PREFIX};
    gw_code code = cleaning ? survey(sandbox, cleaning->survey, &detour.env, error) : GW_OK;
    if (!code)
        code = cleaning && detour.env.count
                   ? take_cleaned(&detour, error)
                   : take(sandbox, name, true, &sandbox->snapshot_id, error);
    string_list_free(&detour.env);
    return code;
}
