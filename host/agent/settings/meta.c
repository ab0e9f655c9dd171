/* What a session remembers of its settings, in the meta of its jobs. */
#include "host/agent/drivers/shared/lines.h"
#include "host/agent/settings/settings.h"
#include "protocol/base/sha256.h"

static void recall_text(struct agent_settings *settings, const char **text, struct json saved)
{
    if (!*text)
        *text = string_list_add(&settings->texts, json_bytes_text(saved));
}

void settings_recall(struct agent_settings *settings, struct json meta)
{
    gw_agent_options *options = &settings->options;
    recall_text(settings, &options->session, json_get(meta, "session"));
    recall_text(settings, &options->agent, json_get(meta, "agent"));
    recall_text(settings, &options->cwd, json_get(meta, "cwd"));
    recall_text(settings, &options->model, json_get(meta, "model"));
    recall_text(settings, &options->program, json_get(meta, "program"));
    if (!options->args) {
        JSON_EACH (arg, json_get(meta, "args"))
            string_list_add(&settings->args, json_bytes_text(arg));
        options->args = settings->args.count ? string_list_items(&settings->args) : NULL;
    }
    if (!options->approve)
        options->approve = policy_named(json_text(json_get(meta, "approve")));
}

static void put_remembered(const gw_agent_options *options, struct buf *out)
{
    json_put_text(out, "session", options->session);
    json_put_text(out, "agent", options->agent);
    json_put_bytes_text(out, "cwd", options->cwd);
    json_put_text(out, "model", options->model);
    json_put_bytes_text(out, "program", options->program);
    json_open_array(out, "args");
    for (const char *const *arg = options->args; arg && *arg; arg++)
        json_put_bytes_text(out, NULL, *arg);
    json_close_array(out);
    json_put_text(out, "approve", policy_name(options->approve));
    json_put_text(out, "key", route_name(options->flags & KEY_ROUTES));
}

static void put_list(struct buf *out, const char *key, const char *const *texts)
{
    for (; texts && *texts; texts++)
        json_put_bytes_text(out, key, *texts);
}

/* Observers can read it, so it is too short to confirm a guess at a secret. Empties `text`. */
static uint32_t digest(struct buf *text)
{
    uint8_t hash[SHA256_LEN];
    sha256_of(buf_text(text), text->len, hash);
    uint32_t value = text->len ? load_u32(hash) >> 8 | 1 : 0;
    buf_free(text);
    return value;
}

struct signature settings_signature(const struct agent_settings *settings)
{
    const gw_agent_options *options = &settings->options;
    struct signature signature;
    struct buf text = {0};
    put_remembered(options, &text);
    json_put_text(&text, "schema", options->output_schema);
    json_put_u64(&text, "steps", options->max_steps);
    json_put_double(&text, "cost", options->max_cost_usd);
    if (options->flags & GW_AGENT_OFFLINE)
        json_put_bool(&text, "offline", true);
    signature.launch = digest(&text);

    put_list(&text, "env", options->env);
    put_list(&text, "skill", options->skills);
    json_put_text(&text, "instructions", options->instructions);
    json_put_text(&text, "mcp", options->mcp_servers);
    json_put_text(&text, "host_mcp", options->host_mcp_servers);
    for (const gw_tool *const *tool = options->tools; tool && *tool; tool++)
        put_tool(&text, *tool);
    signature.setup = digest(&text);

    if (options->flags & GW_AGENT_PASS_KEY)
        put_list(&text, NULL, string_list_items(&settings->credentials.env));
    signature.credentials = digest(&text);
    return signature;
}

void settings_save(const struct agent_settings *settings, struct buf *out)
{
    struct signature signature = settings_signature(settings);
    put_remembered(&settings->options, out);
    json_open_object(out, "signature");
    json_put_u64(out, "launch", signature.launch);
    json_put_u64(out, "setup", signature.setup);
    json_put_u64(out, "credentials", signature.credentials);
    json_close_object(out);
}

struct signature signature_of_meta(struct json meta)
{
    struct json saved = json_get(meta, "signature");
    return (struct signature){
        .launch = (uint32_t)json_u64_or(json_get(saved, "launch"), 0),
        .setup = (uint32_t)json_u64_or(json_get(saved, "setup"), 0),
        .credentials = (uint32_t)json_u64_or(json_get(saved, "credentials"), 0),
    };
}
