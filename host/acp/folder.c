/* Where a session works, on both sides, and the sync between the two. */
#include <string.h>

#include "host/acp/servers.h"
#include "host/acp/session.h"
#include "host/core/text.h"

#define FOLDER_LEN_MAX 4096

static bool set_without_slash(char **field, const char *path)
{
    size_t len = strlen(path);
    while (len && path[len - 1] == '/')
        len--;
    return text_printf(field, "%.*s", (int)len, path);
}

static bool is_sync_free(void *shared)
{
    return !((const struct acp_shared *)shared)->is_syncing;
}

/* Clear `is_syncing` after a success. */
static gw_code await_sync(struct acp_shared *shared, gw_error *error)
{
    gw_code code = loop_wait(shared->client->loop, is_sync_free, shared, GW_FOREVER, error);
    shared->is_syncing |= code == GW_OK;
    return code;
}

static gw_code open_sync(struct acp_session *session, const char *folder, struct json servers,
                         gw_error *error)
{
    struct acp_shared *shared = session->shared;
    gw_sync_options options = *shared->sync;
    struct string_list guard = {0};
    string_list_add_all(&guard, options.guard);
    servers_list_files(servers, folder, &guard);
    options.guard = string_list_items(&guard);
    gw_code code = guard.failed ? fail_no_memory(error) : await_sync(shared, error);
    if (code == GW_OK) {
        gw_sync_close(session->sync);
        code =
            gw_sync_open(gw_client_view(shared->client), folder, &options, &session->sync, error);
        shared->is_syncing = false;
    }
    string_list_free(&guard);
    return code;
}

gw_code folder_open(struct acp_session *session, struct json params, gw_error *error)
{
    const char *folder = json_text_or(json_get(params, "cwd"), "");
    if (*folder != '/' || strlen(folder) > FOLDER_LEN_MAX)
        return fail(error, GW_ERR_INVALID, "\"cwd\" must be an absolute path");
    if (!set_without_slash(&session->folder, folder))
        return fail_no_memory(error);
    session->updates.outward = (struct path_map){"", ""};
    return session->shared->sync ? open_sync(session, folder, json_get(params, "mcpServers"), error)
                                 : GW_OK;
}

/* A conversation cannot move: the CLIs file it under its directory. */
gw_code folder_locate(struct acp_session *session, gw_error *error)
{
    gw_code code = agent_find_folders(session->agent, error);
    const char *directory = session->agent->launch.cwd;
    if (code != GW_OK)
        return code;
    if (session->sync && strcmp(directory, gw_sync_directory(session->sync)) != 0)
        return fail(error, GW_ERR_CONFLICT,
                    "the session %s works in %s, which is not the sandbox's copy of %s",
                    session->name, directory, gw_sync_folder(session->sync));
    if (!set_without_slash(&session->directory, directory))
        return fail_no_memory(error);
    session->updates.outward = (struct path_map){session->directory, session->folder};
    return GW_OK;
}

static gw_code sync_with(struct acp_session *session,
                         gw_code (*sync)(gw_sync *, const gw_sync_report **, gw_error *),
                         gw_error *error)
{
    const gw_sync_report *report;
    gw_code code = session->sync ? await_sync(session->shared, error) : GW_OK;
    if (code != GW_OK || !session->sync)
        return code;
    code = sync(session->sync, &report, error);
    session->shared->is_syncing = false;
    if (code == GW_OK && report->notice)
        update_with_notice(&session->updates, report->notice);
    return code;
}

gw_code folder_push(struct acp_session *session, gw_error *error)
{
    return sync_with(session, gw_sync_push, error);
}

gw_code folder_pull(struct acp_session *session, gw_error *error)
{
    gw_code code = sync_with(session, gw_sync_pull, error);
    return code == GW_OK ? GW_OK
                         : fail(error, code,
                                "the agent's changes stay in the sandbox until a later turn can "
                                "bring them back: %s",
                                error->message);
}
