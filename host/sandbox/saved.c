#include "host/sandbox/saved.h"

#include <stdlib.h>
#include <string.h>

#include "host/core/text.h"

#define SAVED_DEPTH_MAX 64

enum field_type { FIELD_TEXT, FIELD_OBJECT, FIELD_TEXTS, FIELD_NUMBER, FIELD_FLAG };

/* The keys are a stored format: they stay as they are, whatever the members are called. */
static const struct saved_field {
    const char *key;
    enum field_type type;
    size_t offset;
} fields[] = {
    {"provider", FIELD_TEXT, offsetof(struct saved, provider)},
    {"name", FIELD_TEXT, offsetof(struct saved, name)},
    {"tag", FIELD_TEXT, offsetof(struct saved, tag)},
    {"token", FIELD_TEXT, offsetof(struct saved, token)},
    {"directory", FIELD_TEXT, offsetof(struct saved, directory)},
    {"metadata", FIELD_OBJECT, offsetof(struct saved, metadata)},
    {"created_ms", FIELD_NUMBER, offsetof(struct saved, created_ms)},
    {"ready", FIELD_FLAG, offsetof(struct saved, ready)},
    {"id", FIELD_TEXT, offsetof(struct saved, id)},
    {"template", FIELD_TEXT, offsetof(struct saved, template_name)},
    {"domain", FIELD_TEXT, offsetof(struct saved, domain)},
    {"sandbox_url", FIELD_TEXT, offsetof(struct saved, sandbox_url)},
    {"account", FIELD_TEXT, offsetof(struct saved, account)},
    {"envd_token", FIELD_TEXT, offsetof(struct saved, envd_token)},
    {"envd_version", FIELD_TEXT, offsetof(struct saved, envd_version)},
    {"traffic_token", FIELD_TEXT, offsetof(struct saved, traffic_token)},
    {"network", FIELD_OBJECT, offsetof(struct saved, network)},
    {"network_extras", FIELD_OBJECT, offsetof(struct saved, network_extras)},
    {"deadline_ms", FIELD_NUMBER, offsetof(struct saved, deadline_ms)},
    {"lifetime_ms", FIELD_NUMBER, offsetof(struct saved, lifetime_ms)},
    {"adopted", FIELD_FLAG, offsetof(struct saved, adopted)},
    {"pauses_on_expiry", FIELD_FLAG, offsetof(struct saved, pauses_on_expiry)},
    {"auto_resume", FIELD_FLAG, offsetof(struct saved, auto_resume)},
    {"may_have_twins", FIELD_FLAG, offsetof(struct saved, may_have_twins)},
    {"env", FIELD_TEXTS, offsetof(struct saved, env)},
    {"pid", FIELD_NUMBER, offsetof(struct saved, pid)},
    {"target", FIELD_TEXT, offsetof(struct saved, target)},
    {"via", FIELD_TEXT, offsetof(struct saved, via)},
    {"ssh_options", FIELD_TEXTS, offsetof(struct saved, ssh_options)},
    {"origin", FIELD_TEXT, offsetof(struct saved, origin)},
    {"folder", FIELD_TEXT, offsetof(struct saved, folder)},
    {"mounts", FIELD_TEXTS, offsetof(struct saved, mounts)},
    {"home", FIELD_TEXT, offsetof(struct saved, home)},
    {"url", FIELD_TEXT, offsetof(struct saved, url)},
    {"command", FIELD_TEXT, offsetof(struct saved, command)},
    {"headers", FIELD_TEXTS, offsetof(struct saved, headers)},
};

static void write_texts(struct buf *out, const char *key, const struct string_list *texts)
{
    if (texts->count == 0)
        return;
    json_open_array(out, key);
    for (size_t i = 0; i < texts->count; i++)
        json_put_bytes_text(out, NULL, texts->items[i]);
    json_close_array(out);
}

/* What is empty, zero or false is left out. */
static void write_field(struct buf *out, const struct saved_field *field, const void *member)
{
    switch (field->type) {
    case FIELD_TEXT:
        json_put_bytes_text(out, field->key, *(char *const *)member);
        break;
    case FIELD_OBJECT: {
        const char *source = text_or(*(char *const *)member, "");
        json_put_source(out, field->key, source, strlen(source));
        break;
    }
    case FIELD_TEXTS:
        write_texts(out, field->key, member);
        break;
    case FIELD_NUMBER:
        if (*(const uint64_t *)member)
            json_put_u64(out, field->key, *(const uint64_t *)member);
        break;
    case FIELD_FLAG:
        if (*(const bool *)member)
            json_put_bool(out, field->key, true);
        break;
    }
}

bool saved_has_port(const struct saved *saved, uint16_t port)
{
    for (size_t i = 0; i < saved->port_count; i++)
        if (saved->ports[i] == port)
            return true;
    return false;
}

void saved_put_ports(const struct saved *saved, struct buf *out)
{
    json_open_array(out, "ports");
    for (size_t i = 0; i < saved->port_count; i++)
        json_put_u64(out, NULL, saved->ports[i]);
    json_close_array(out);
}

struct json saved_parse(struct json_doc *doc, const char *object)
{
    object = text_or(object, "{}");
    return json_parse(doc, object, strlen(object), SAVED_DEPTH_MAX);
}

void saved_write(const struct saved *saved, struct buf *out)
{
    json_open_object(out, NULL);
    json_put_u64(out, "version", SAVED_VERSION);
    saved_put_ports(saved, out);
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        write_field(out, &fields[i], (const char *)saved + fields[i].offset);
    json_close_object(out);
    buf_add_char(out, '\n');
}

bool saved_set_object(char **field, struct json value)
{
    if (json_type(value) != JSON_OBJECT)
        return text_set(field, NULL);
    struct buf text = {0};
    json_put_value(&text, NULL, value);
    bool set = !text.failed && text_set(field, text.data);
    buf_free(&text);
    return set;
}

static bool read_field(struct json value, enum field_type type, void *member)
{
    switch (type) {
    case FIELD_TEXT:
        return text_set(member, json_bytes_text(value));
    case FIELD_OBJECT:
        return saved_set_object(member, value);
    case FIELD_TEXTS:
        JSON_EACH (item, value)
            if (!string_list_add(member, text_or(json_bytes_text(item), "")))
                return false;
        break;
    case FIELD_NUMBER:
        *(uint64_t *)member = json_u64_or(value, 0);
        break;
    case FIELD_FLAG:
        *(bool *)member = json_is_true(value);
        break;
    }
    return true;
}

static gw_code read_root(struct saved *saved, struct json root, gw_error *error)
{
    uint64_t version = json_u64_or(json_get(root, "version"), 0);
    if (version > SAVED_VERSION)
        return fail(error, GW_ERR_UNSUPPORTED, "a later Gangway wrote it; upgrade to use it");

    JSON_EACH (port, json_get(root, "ports"))
        if (saved->port_count < PORTS_MAX)
            saved->ports[saved->port_count++] = (uint16_t)json_u64_or(port, 0);
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        if (!read_field(json_get(root, fields[i].key), fields[i].type,
                        (char *)saved + fields[i].offset))
            return fail_no_memory(error);

    if (!version || !saved->provider || !saved->name || !saved->tag || !saved->token)
        return fail(error, GW_ERR_INVALID, SAVED_DAMAGED);
    return GW_OK;
}

gw_code saved_read(struct saved *saved, const char *text, size_t len, gw_error *error)
{
    struct json_doc doc = {0};
    gw_code code = read_root(saved, json_parse(&doc, text, len, SAVED_DEPTH_MAX), error);
    json_doc_free(&doc);
    return code;
}

void saved_free(struct saved *saved)
{
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        void *member = (char *)saved + fields[i].offset;
        if (fields[i].type == FIELD_TEXT || fields[i].type == FIELD_OBJECT)
            free(*(char **)member);
        else if (fields[i].type == FIELD_TEXTS)
            string_list_free(member);
    }
    *saved = (struct saved){0};
}
