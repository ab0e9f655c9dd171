#include "host/files/changes.h"

#include "host/link/file_op.h"

static gw_code start_and_free(struct call *call, gw_client *client, const char *op,
                              struct buf *members, gw_error *error)
{
    gw_code code = call_start(call, client, op, members, error);
    buf_free(members);
    return code;
}

gw_code changes_start(struct call *call, gw_client *client, const char *name, const char *directory,
                      const char *const *exclude, gw_error *error)
{
    struct buf members = {0};
    json_put_text(&members, "name", name);
    json_put_bytes_text(&members, "path", directory ? directory : ".");
    put_patterns(&members, "exclude", exclude);
    return start_and_free(call, client, "changes.start", &members, error);
}

gw_code changes_ask(struct call *call, gw_client *client, const char *name, const char *turn,
                    gw_error *error)
{
    struct buf members = {0};
    json_put_text(&members, "name", name);
    json_put_text(&members, "key", turn);
    return start_and_free(call, client, "changes.report", &members, error);
}
