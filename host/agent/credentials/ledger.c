#include "host/agent/credentials/ledger.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "host/core/error.h"
#include "protocol/disk/disk.h"
#include "protocol/disk/entry.h"

#define LEDGER_VERSION 1
#define ENTRY_MAX      KIB

const char *route_name(uint64_t route)
{
    return route == GW_AGENT_KEY_ON_HOST ? "host" : route == GW_AGENT_OWN_LOGIN ? "own" : "passed";
}

uint64_t route_named(struct json name)
{
    return json_is(name, "host")     ? GW_AGENT_KEY_ON_HOST
           : json_is(name, "own")    ? GW_AGENT_OWN_LOGIN
           : json_is(name, "passed") ? GW_AGENT_PASS_KEY
                                     : 0;
}

/* ---- Reading ---- */

static bool read_entry(const char *line, const char *agent, const char *vendor,
                       struct ledger_summary *summary)
{
    struct json_doc doc = {0};
    struct json entry = json_parse(&doc, line, strlen(line), JSON_DEPTH_MAX);
    uint64_t route = route_named(json_get(entry, "key"));
    bool is_known = route && json_u64_or(json_get(entry, "version"), 0) == LEDGER_VERSION;
    if (json_is(json_get(entry, "agent"), agent)) {
        summary->route = route;
        summary->has_vendor |= vendor && json_is(json_get(entry, "vendor"), vendor);
    } else {
        summary->has_others = true;
        summary->guards_others |= route == GW_AGENT_KEY_ON_HOST;
    }
    json_doc_free(&doc);
    return is_known;
}

/* A line that is not understood may be the one that kept a key here, so none is passed over. */
gw_code ledger_read(const char *path, const char *agent, const char *vendor,
                    struct ledger_summary *summary, gw_error *error)
{
    *summary = (struct ledger_summary){0};
    FILE *file = path ? fopen(path, "re") : NULL;
    if (!file)
        return !path || errno == ENOENT || errno == ENOTDIR
                   ? GW_OK
                   : fail_errno(error, errno, "cannot read %s", path);
    gw_code code = GW_OK;
    for (char line[ENTRY_MAX]; !code && fgets(line, sizeof line, file);)
        if (!read_entry(line, agent, vendor, summary))
            code = fail(error, GW_ERR_UNSUPPORTED,
                        "%s is damaged, or from a later Gangway; remove it, and say again how the "
                        "agent gets its key",
                        path);
    if (!code && ferror(file))
        code = fail_errno(error, errno, "cannot read %s", path);
    (void)fclose(file);
    return code;
}

/* ---- Writing ---- */

/* Opening the file tells what went wrong here. */
static void make_folder_of(const char *path)
{
    struct buf folder = {0};
    struct fault unused = {0};
    if (buf_add(&folder, path, (size_t)(path_name(path) - path)))
        (void)make_directories(buf_text(&folder), S_IRWXU, &unused);
    buf_free(&folder);
}

/* Gives an errno value. One write keeps the line apart from those of other processes. */
static int append(const char *path, const struct buf *line)
{
    make_folder_of(path);
    int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (fd < 0)
        return errno;
    ssize_t written = write(fd, line->data, line->len);
    int trouble = written < 0 ? errno : (size_t)written < line->len ? ENOSPC : 0;
    return close(fd) < 0 && !trouble ? errno : trouble;
}

gw_code ledger_add(const char *path, const char *agent, const char *vendor, uint64_t route,
                   gw_error *error)
{
    if (!path)
        return GW_OK;
    struct buf line = {0};
    json_open_object(&line, NULL);
    json_put_u64(&line, "version", LEDGER_VERSION);
    json_put_text(&line, "agent", agent);
    json_put_text(&line, "vendor", vendor);
    json_put_text(&line, "key", route_name(route));
    json_close_object(&line);
    int trouble = buf_add_char(&line, '\n') ? append(path, &line) : ENOMEM;
    buf_free(&line);
    return trouble
               ? fail_errno(error, trouble, "cannot note in %s how %s gets its key", path, agent)
               : GW_OK;
}
