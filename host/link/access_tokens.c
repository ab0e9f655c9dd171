/* gangway/access.h: the bridge's tokens, and its log. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "host/link/access.h"
#include "protocol/base/encoding.h"

#define TOKENS_MAX   4096 /* far more than a bridge holds */
#define NAME_LEN_MAX 64

/* ---- Tokens ---- */

static uint64_t calendar_ms(void)
{
    uv_timeval64_t now;
    if (uv_gettimeofday(&now) < 0 || now.tv_sec < 0)
        return 0;
    return (uint64_t)now.tv_sec * SECOND_MS + (uint64_t)now.tv_usec / 1000;
}

gw_code gw_token_grant(gw_client *client, const gw_token_options *options, gw_error *error)
{
    gw_token_options copy;
    gw_code code = options_read(&copy, sizeof copy, options, error);
    if (code)
        return code;
    const char *scope = gw_scope_name(copy.scope ? copy.scope : GW_SCOPE_OBSERVER);
    if (!scope)
        return fail(error, GW_ERR_INVALID, "%d is not a scope", (int)copy.scope);

    struct buf members = {0};
    json_put_text(&members, "sha256", copy.sha256);
    json_put_text(&members, "scope", scope);
    json_put_text(&members, "name", copy.name);
    if (copy.ttl_ms) {
        json_put_u64(&members, "ttl_ms", copy.ttl_ms);
        json_put_u64(&members, "now_ms", calendar_ms());
    }
    return call_run(NULL, client, "token.add", &members, error);
}

gw_code gw_token_revoke(gw_client *client, const char *id, gw_error *error)
{
    /* The mistake to expect is the token itself, which must not be sent. */
    if (!id || id[strspn(id, "0123456789abcdef")] || strlen(id) < GW_TOKEN_ID_LEN)
        return fail(error, GW_ERR_INVALID,
                    "a token is revoked by its id, which `gangway token ls` shows, or its SHA-256");
    struct buf members = {0};
    json_put_text(&members, "id", id);
    return call_run(NULL, client, "token.revoke", &members, error);
}

struct listed_token {
    gw_token_info info;
    char id[GW_TOKEN_ID_LEN + 1], name[NAME_LEN_MAX + 1];
};

/* One allocation: this, and then the pointers to its items. */
struct token_list {
    gw_token_list list;
    struct listed_token items[];
};

static const char *keep_line(char *out, size_t size, struct json text)
{
    (void)snprintf(out, size, "%s", json_text_or(text, ""));
    text_defuse_line(out);
    return out;
}

static const gw_token_info *read_token(struct listed_token *item, struct json token)
{
    item->info = (gw_token_info){
        .id = keep_line(item->id, sizeof item->id, json_get(token, "id")),
        .name = keep_line(item->name, sizeof item->name, json_get(token, "name")),
        .added_ms = json_u64_or(json_get(token, "added_ms"), 0),
        .left_ms = json_u64_or(json_get(token, "left_ms"), 0),
        .connections = json_u64_or(json_get(token, "connections"), 0),
        .scope = scope_of_json(json_get(token, "scope")),
        .expires = json_is_set(json_get(token, "left_ms")),
        .is_own = json_is_true(json_get(token, "own")),
    };
    return &item->info;
}

static gw_code read_tokens(struct json tokens, gw_token_list **out, gw_error *error)
{
    size_t count = json_count(tokens);
    if (count > TOKENS_MAX)
        return fail(error, GW_ERR_PROTOCOL, "the bridge lists more tokens than it can have");
    struct token_list *all = malloc(sizeof *all + count * (sizeof *all->items + sizeof(void *)));
    if (!all)
        return fail_no_memory(error);
    const gw_token_info **pointers = (void *)(all->items + count);
    all->list = (gw_token_list){.tokens = pointers};
    JSON_EACH (token, tokens) {
        pointers[all->list.count] = read_token(&all->items[all->list.count], token);
        all->list.count++;
    }
    *out = &all->list;
    return GW_OK;
}

gw_code gw_tokens(gw_client *client, gw_token_list **list, gw_error *error)
{
    *list = NULL;
    struct call call = {0};
    gw_code code = call_run(&call, client, "token.list", NULL, error);
    if (!code)
        code = read_tokens(json_get(call.reply, "tokens"), list, error);
    call_end(&call);
    return code;
}

void gw_token_list_free(gw_token_list *list)
{
    free(list);
}

/* ---- The log ---- */

static gw_code read_log(struct json reply, gw_bridge_log **out, gw_error *error)
{
    size_t len;
    const char *given = json_string(json_get(reply, "text"), &len);
    if (!given)
        return fail(error, GW_ERR_PROTOCOL, "the bridge's reply holds no log");
    gw_bridge_log *log = *out = malloc(sizeof *log + len + 1);
    if (!log)
        return fail_no_memory(error);
    char *text = memcpy(log + 1, given, len + 1);
    text_defuse(text, len);
    *log = (gw_bridge_log){.text = text,
                           .from = json_u64_or(json_get(reply, "from"), 0),
                           .next = json_u64_or(json_get(reply, "next"), 0)};
    return GW_OK;
}

gw_code gw_bridge_log_read(gw_client *client, uint64_t from, gw_bridge_log **log, gw_error *error)
{
    *log = NULL;
    struct call call = {0};
    struct buf members = {0};
    json_put_u64(&members, "from", from);
    gw_code code = call_run(&call, client, "bridge.log", &members, error);
    if (!code)
        code = read_log(call.reply, log, error);
    call_end(&call);
    return code;
}

void gw_bridge_log_free(gw_bridge_log *log)
{
    free(log);
}
