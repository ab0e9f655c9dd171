#include "host/sandbox/e2b/body.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "host/core/timing.h"
#include "host/sandbox/network.h"
#include "protocol/base/encoding.h"

#define EXTRA_DEPTH_MAX 32

/* A field that has an option of its own, and so must not be passed through. */
struct managed {
    const char *field, *option;
};

static const struct managed managed_fields[] = {
    {"templateID", "gw_sandbox_options.template_name"},
    {"timeout", "gw_sandbox_options.lifetime_ms"},
    {"autoPause", "GW_SANDBOX_PAUSE_ON_EXPIRY"},
    {"envVars", "gw_sandbox_options.env"},
    {"metadata", "gw_sandbox_options.metadata"},
    {NULL, NULL},
};

static const struct managed managed_network_fields[] = {{"allowOut", "gw_network_policy.allow"},
                                                        {"denyOut", "gw_network_policy.deny"},
                                                        {"allowPublicTraffic", "GW_SANDBOX_PUBLIC"},
                                                        {NULL, NULL}};

static gw_code pass_through(struct buf *body, struct json object, const struct managed *managed,
                            gw_error *error)
{
    for (; managed->field; managed++)
        if (json_exists(json_get(object, managed->field)))
            return fail(error, GW_ERR_INVALID, "the extra JSON for E2B may not set \"%s\"; use %s",
                        managed->field, managed->option);
    JSON_EACH_MEMBER (key, object)
        if (!json_is(key, "network"))
            json_put_value(body, json_text_or(key, ""), json_next(key));
    return GW_OK;
}

static gw_code put_env(struct buf *body, const char *const *env, gw_error *error)
{
    if (!env || !*env)
        return GW_OK;
    json_open_object(body, "envVars");
    for (; *env; env++) {
        size_t name_len = strcspn(*env, "=");
        if (!utf8_is_valid(*env, strlen(*env)))
            return fail(error, GW_ERR_INVALID, "E2B takes only UTF-8, which %.*s is not",
                        (int)name_len, *env);
        char *name = strndup(*env, name_len);
        if (!name)
            return fail_no_memory(error);
        json_put_text(body, name, *env + name_len + 1);
        free(name);
    }
    json_close_object(body);
    return GW_OK;
}

static void put_marks(struct buf *body, const struct saved *saved)
{
    struct buf ports = {0}, lifetime = {0};
    for (size_t i = 0; i < saved->port_count; i++)
        buf_printf(&ports, "%s%u", i ? "," : "", saved->ports[i]);
    buf_printf(&lifetime, "%" PRIu64, whole_seconds(saved->lifetime_ms));
    json_put_text(body, META_MARK, "1");
    json_put_text(body, META_NAME, saved->name);
    json_put_text(body, META_TAG, saved->tag);
    json_put_text(body, META_PORTS, ports.data);
    json_put_text(body, META_LIFETIME, lifetime.data);
    json_put_text(body, META_EXPIRY, saved->pauses_on_expiry ? "pause" : "kill");
    body->failed |= ports.failed || lifetime.failed;
    buf_free(&ports);
    buf_free(&lifetime);
}

static gw_code put_metadata(struct buf *body, const struct saved *saved, gw_error *error)
{
    struct json_doc doc = {0};
    gw_code code = GW_OK;
    json_open_object(body, "metadata");
    JSON_EACH_MEMBER (key, json_parse(&doc, saved->metadata, strlen(saved->metadata), 2)) {
        if (e2b_is_our_key(key))
            code =
                fail(error, GW_ERR_INVALID, "the metadata key \"%s\" is Gangway's own; use another",
                     json_text_or(key, ""));
        json_put_value(body, json_text_or(key, ""), json_next(key));
    }
    put_marks(body, saved);
    json_close_object(body);
    json_doc_free(&doc);
    return code;
}

static gw_code put_network(struct buf *body, gw_sandbox *sandbox, const gw_sandbox_options *options,
                           struct json extras, gw_error *error)
{
    gw_code code;
    if (json_exists(extras) && json_type(extras) != JSON_OBJECT)
        return fail(error, GW_ERR_INVALID,
                    "\"network\" in the extra JSON for E2B must be an object");
    json_open_object(body, "network");
    json_put_bool(body, "allowPublicTraffic", options->flags & GW_SANDBOX_PUBLIC);
    if ((code = network_put(body, options->network, error)) ||
        (code = pass_through(body, extras, managed_network_fields, error)))
        return code;
    json_close_object(body);
    return saved_set_object(&sandbox->saved.network_extras, extras) ? GW_OK : fail_no_memory(error);
}

static gw_code put_all(struct buf *body, gw_sandbox *sandbox, const gw_sandbox_options *options,
                       struct json extra, gw_error *error)
{
    struct saved *saved = &sandbox->saved;
    gw_code code;
    json_open_object(body, NULL);
    json_put_text(body, "templateID", saved->template_name);
    json_put_u64(body, "timeout", whole_seconds(e2b_first_term(sandbox, options)));
    json_put_bool(body, "autoPause", saved->pauses_on_expiry);
    if ((code = put_metadata(body, saved, error)) || (code = put_env(body, options->env, error)) ||
        (code = put_network(body, sandbox, options, json_get(extra, "network"), error)) ||
        (code = pass_through(body, extra, managed_fields, error)))
        return code;
    json_close_object(body);
    saved->auto_resume = json_is_true(json_get(json_get(extra, "autoResume"), "enabled"));
    return body->failed ? fail_no_memory(error) : GW_OK;
}

static gw_code note_policy(gw_sandbox *sandbox, const struct buf *body, gw_error *error)
{
    struct json_doc doc = {0};
    struct json asked = saved_parse(&doc, body->data);
    gw_code code = e2b_note_network(sandbox, json_get(asked, "network"),
                                    json_get(asked, "allow_internet_access"), error);
    json_doc_free(&doc);
    return code;
}

gw_code e2b_write_body(gw_sandbox *sandbox, const gw_sandbox_options *options, struct buf *body,
                       gw_error *error)
{
    const char *text = text_or(options->e2b_json, "{}");
    struct json_doc doc = {0};
    struct json extra = json_parse(&doc, text, strlen(text), EXTRA_DEPTH_MAX);
    gw_code code;
    if (!json_exists(extra))
        code = fail(error, GW_ERR_INVALID, "the extra JSON for E2B is malformed at byte %zu: %s",
                    doc.error_at, doc.error);
    else if (json_type(extra) != JSON_OBJECT)
        code = fail(error, GW_ERR_INVALID, "the extra JSON for E2B must be an object");
    else if (!(code = put_all(body, sandbox, options, extra, error)))
        code = note_policy(sandbox, body, error);
    json_doc_free(&doc);
    return code;
}
