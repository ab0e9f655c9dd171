/* Which of the folder's files belong in the sandbox. Only the host has a say in that: the record of
 * the push can exclude more, and no less. */
#include "host/project/push/withhold.h"
#include "host/project/sync/sync.h"

gw_copy_options sync_copy_options(const gw_sync *sync)
{
    return (gw_copy_options){
        .size = sizeof(gw_copy_options),
        .exclude = string_list_items(&sync->exclude),
        .include = string_list_items(&sync->include),
        .private_files = string_list_items(&sync->private_files),
        .flags = sync->flags & GW_COPY_ASIDE,
    };
}

gw_code sync_excluded(const gw_sync *sync, struct buf *lines, gw_error *error)
{
    buf_printf(lines, "%s\n", buf_text(&sync->project->exclude));
    gw_code code = join_patterns(string_list_items(&sync->exclude), lines, error);
    return code || buf_add_text(lines, ".git\n") ? code : fail_no_memory(error);
}

static gw_code withhold(const gw_sync *sync, const struct manifest *shared, struct manifest *files,
                        gw_error *error)
{
    struct repositories repositories = {0};
    struct fault fault;
    gw_copy_options options = sync_copy_options(sync);
    struct withholding withholding = {
        sync->view->client->loop, sync->folder, "", &options, &repositories, shared,
    };
    gw_code code = repositories_find(&repositories, sync->folder, files, &fault)
                       ? withhold_secrets(&withholding, files, error)
                       : fail_with_fault(error, &fault);
    repositories_free(&repositories);
    return code;
}

gw_code sync_list(const gw_sync *sync, const struct manifest *shared, struct manifest *files,
                  gw_error *error)
{
    gw_client *client = sync->view->client;
    struct buf exclude = {0};
    struct lineage lineage = {0};
    struct fault fault;
    gw_code code = lineage_find_for_user(&lineage, sync->folder, &fault)
                       ? sync_excluded(sync, &exclude, error)
                       : fail_with_fault(error, &fault);
    struct walk walk = {
        .top = sync->folder,
        .exclude = exclude.data,
        .gitignore = true,
        .lineage = &lineage,
        .user_rules = user_rules,
        .drafts = DRAFTS_TIDIED,
    };
    const char *const *include = string_list_items(&sync->include);
    if (!code && !(code = scan_host(client, &walk, files, error)) &&
        !(code = scan_included(scan_host, client, &walk, include, files, error)))
        code = withhold(sync, shared, files, error);
    lineage_free(&lineage);
    buf_free(&exclude);
    return code;
}
