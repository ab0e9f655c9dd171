/* Listing and removing templates, of which snapshots are one kind. */
#include <stdlib.h>
#include <string.h>

#include "host/sandbox/e2b/template/template.h"

#define PAGES_MAX   1000
#define DEFAULT_TAG ":default"

/* ---- The list. Each entry is one allocation, with its strings at the end. ---- */

void gw_template_list_free(gw_template_list *list)
{
    if (!list)
        return;
    for (size_t i = 0; i < list->count; i++)
        free((void *)list->templates[i]);
    free((void *)list->templates);
    free(list);
}

static gw_template_info *copy_of(const gw_template_info *info)
{
    gw_template_info *copy = malloc(sizeof *copy + strlen(info->name) + strlen(info->id) +
                                    strlen(info->build_id) + strlen(info->status) + 4);
    if (!copy)
        return NULL;
    *copy = *info;
    const char **texts[] = {&copy->name, &copy->id, &copy->build_id, &copy->status};
    char *room = (char *)(copy + 1);
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        size_t size = strlen(*texts[i]) + 1;
        *texts[i] = memcpy(room, *texts[i], size);
        room += size;
    }
    return copy;
}

static bool insert(gw_template_list *list, const gw_template_info *info)
{
    const gw_template_info **entries =
        realloc((void *)list->templates, (list->count + 1) * sizeof(void *));
    if (!entries)
        return false;
    list->templates = entries;
    const gw_template_info *copy = copy_of(info);
    if (!copy)
        return false;
    size_t at = list->count++;
    for (; at > 0 && strcmp(entries[at - 1]->name, copy->name) > 0; at--)
        entries[at] = entries[at - 1];
    entries[at] = copy;
    return true;
}

bool template_list_add(gw_template_list **list, const gw_template_info *info)
{
    if (!*list)
        *list = calloc(1, sizeof **list);
    if (*list && insert(*list, info))
        return true;
    gw_template_list_free(*list);
    *list = NULL;
    return false;
}

/* ---- Asking E2B ---- */

/* Names read "team/name", and within the team the second part is enough. */
static const char *name_of(struct json item)
{
    const char *alias = json_text_or(json_first(json_get(item, "aliases"), JSON_ARRAY), "");
    const char *name = json_text_or(json_first(json_get(item, "names"), JSON_ARRAY), alias);
    const char *slash = strrchr(name, '/');
    return slash ? slash + 1 : name;
}

static bool add_template(gw_template_list **list, const struct e2b_request *request,
                         struct json item)
{
    const gw_template_info info = {
        .name = name_of(item),
        .id = json_text_or(json_get(item, "templateID"), ""),
        .build_id = json_text_or(json_get(item, "buildID"), ""),
        .status = json_text_or(json_get(item, "buildStatus"), ""),
        .cpus = json_u64_or(json_get(item, "cpuCount"), 0),
        .memory_mb = json_u64_or(json_get(item, "memoryMB"), 0),
        .disk_mb = json_u64_or(json_get(item, "diskSizeMB"), 0),
        .updated_ms = api_time(request, json_get(item, "updatedAt")),
    };
    return template_list_add(list, &info);
}

/* The length of a name, less the tag that goes without saying. */
static size_t short_len(const char *name)
{
    size_t len = strcspn(name, ":");
    return strcmp(name + len, DEFAULT_TAG) == 0 ? len : strlen(name);
}

static bool add_snapshot(gw_template_list **list, const struct e2b_request *request,
                         struct json item)
{
    (void)request;
    char *name = strndup(name_of(item), short_len(name_of(item)));
    const gw_template_info info = {
        .name = name,
        .id = json_text_or(json_get(item, "snapshotID"), ""),
        .build_id = "",
        .status = "ready",
        .snapshot = true,
    };
    bool added = name && template_list_add(list, &info);
    free(name);
    return added;
}

static const struct catalogue {
    const char *path;
    bool (*add)(gw_template_list **list, const struct e2b_request *request, struct json item);
} catalogues[] = {{"/v2/templates", add_template}, {"/snapshots", add_snapshot}};

static gw_code take_page(gw_template_list **list, const struct catalogue *catalogue,
                         const struct e2b_request *request, gw_error *error)
{
    if (json_type(request->json) != JSON_ARRAY)
        return fail(error, GW_ERR_PROVIDER,
                    "E2B's list of templates is no list; check E2B_API_URL");
    JSON_EACH (item, request->json)
        if (!catalogue->add(list, request, item))
            return fail_no_memory(error);
    return GW_OK;
}

static gw_code take_pages(gw_template_list **list, gw_provider *provider,
                          const struct catalogue *catalogue, struct e2b_request *request,
                          gw_error *error)
{
    for (int pages = 0; pages < PAGES_MAX; pages++) {
        struct buf path = {0};
        buf_add_text(&path, catalogue->path);
        if (request->next_token) {
            buf_add_text(&path, "?nextToken=");
            url_encode(&path, request->next_token);
        }
        gw_code code = path.failed ? fail_no_memory(error)
                                   : api_call(request, provider, error, "%s", path.data);
        buf_free(&path);
        if (code || (code = take_page(list, catalogue, request, error)) || !request->next_token)
            return code;
    }
    return fail(error, GW_ERR_PROVIDER, "E2B's list of templates does not end");
}

gw_code gw_templates(gw_provider *provider, gw_template_list **list, gw_error *error)
{
    struct e2b_request request = {0};
    *list = calloc(1, sizeof **list);
    gw_code code = *list ? GW_OK : fail_no_memory(error);
    for (size_t i = 0; i < COUNT_OF(catalogues) && !code; i++)
        code = take_pages(list, provider, &catalogues[i], &request, error);
    e2b_request_end(&request);
    if (code) {
        gw_template_list_free(*list);
        *list = NULL;
    }
    return code;
}

/* ---- Removing ---- */

gw_code template_remove(gw_provider *provider, const char *name, bool shielded, gw_error *error)
{
    if (!text_is_made_of(name, TEMPLATE_NAME_CHARS) || *name == '.')
        return fail(error, GW_ERR_INVALID, "\"%.60s\" names no template or snapshot",
                    text_or(name, ""));
    if (memchr(name, ':', short_len(name)))
        return fail(error, GW_ERR_INVALID,
                    "E2B would remove every tag of %.*s, and not just this one; to do that, name "
                    "it without a tag",
                    (int)strcspn(name, ":"), name);

    struct e2b_request request = {.method = "DELETE", .shielded = shielded};
    struct buf path = {0};
    url_encode(&path, name);
    gw_code code = path.failed ? fail_no_memory(error)
                               : api_call(&request, provider, error, "/templates/%s", path.data);
    e2b_request_end(&request);
    buf_free(&path);
    if (code != GW_ERR_NOT_FOUND)
        return code;
    return fail(error, code,
                "the team has no template or snapshot \"%s\"; `gangway template ls` lists them",
                name);
}

gw_code gw_template_remove(gw_provider *provider, const char *name, gw_error *error)
{
    return template_remove(provider, name, false, error);
}
