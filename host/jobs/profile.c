#include "host/jobs/profile.h"

#include <string.h>

#include "host/jobs/control.h"
#include "host/jobs/job.h"
#include "host/link/file_op.h"

#define PROFILE_TIMEOUT_MS (10 * SECOND_MS)
#define SNAPSHOTS_MAX      (8 * MIB)
#define VARIABLES_MAX      4096
#define PATH_LEN_MAX       (16 * KIB)

/* Prints the name of a private file for the snapshots, since observers can read a job's output. */
static const char start_script[] =
    "file=$(mktemp) && echo \"$file\" && exec 3>&1 >/dev/null 2>&1 || exit\n"
    "set -- \"$file\" \"$1\" /etc/profile ~/.profile\n"
    "command -v bash || exec /bin/sh -c \"$2\" sh \"$@\"\n"
    "exec bash -c \"$2\" bash \"$@\" ~/.bash_login ~/.bash_profile\n";

/* Reads each file of its arguments, and takes a snapshot of the environment before each and at the
 * end. It names each on descriptor 3, and prints an empty line after the last. Many installers
 * write only to ~/.bashrc, which returns early unless the shell is interactive. That comes last,
 * since it may well never return. */
static const char read_script[] =
    "gangway_file=$1 gangway_again=$2; shift 2\n"
    "gangway_save() {\n"
    "  { command -p cat /proc/self/environ && printf '\\0'; } >>\"$gangway_file\"\n"
    "}\n"
    "trap gangway_save EXIT; trap exit TERM\n"
    "for gangway_part; do\n"
    "  set --; gangway_save\n"
    "  [ -r \"$gangway_part\" ] && echo \"$gangway_part\" >&3 && command . \"$gangway_part\" 3>&-\n"
    "  set +eu\n"
    "done\n"
    "[ \"$gangway_again\" ] && [ \"$BASH_VERSION\" ] && [ -r ~/.bashrc ] &&\n"
    "  exec \"$BASH\" --norc -ic \"$gangway_again\" bash \"$gangway_file\" '' ~/.bashrc\n"
    "echo >&3\n";

/* ---- Snapshots: entries that each end in a NUL, and then an empty one ---- */

static const char *next_entry(const char *entry)
{
    return entry + strlen(entry) + 1;
}

/* The last whole one, or NULL. A NUL follows the `len` bytes. */
static const char *last_snapshot(const char *text, size_t len)
{
    const char *last = NULL, *start = text;
    for (const char *at = text; at < text + len; at = next_entry(at)) {
        if (!*at) {
            last = start;
            start = at + 1;
        }
    }
    return last;
}

/* `like` is "NAME=", or another entry. */
static bool has_name(const char *entry, const char *like)
{
    return strncmp(entry, like, strcspn(like, "=") + 1) == 0;
}

static const char *find_entry(const char *snapshot, const char *like)
{
    for (const char *entry = snapshot; *entry; entry = next_entry(entry)) {
        if (has_name(entry, like))
            return entry;
    }
    return NULL;
}

static bool is_passed_on(const char *entry)
{
    static const char *const shells_own[] = {"=", "_=", "PWD=", "OLDPWD=", "SHLVL="};
    for (size_t i = 0; i < COUNT_OF(shells_own); i++)
        if (has_name(entry, shells_own[i]))
            return false;
    return strchr(entry, '=');
}

/* ---- PATH ---- */

static const char *next_folder(const char *path)
{
    path += strcspn(path, ":");
    return path + (*path == ':');
}

/* Where `path` has the first folder of `other`, or NULL. */
static const char *find_folder(const char *path, const char *other)
{
    size_t len = strcspn(other, ":");
    for (; *path; path = next_folder(path))
        if (strcspn(path, ":") == len && memcmp(path, other, len) == 0)
            return path;
    return NULL;
}

static void add_folder(struct buf *path, const char *folder)
{
    if (*folder != ':' && !find_folder(buf_text(path), folder))
        buf_printf(path, "%s%.*s", path->len ? ":" : "", (int)strcspn(folder, ":"), folder);
}

/* Debian's /etc/profile throws away the PATH that it is given. Each folder that was lost comes
 * back, ahead of the one that it stood before. */
static void add_merged_path(struct buf *changes, const char *before, const char *after)
{
    struct buf path = {0};
    for (const char *folder = after; *folder; folder = next_folder(folder)) {
        for (const char *place = find_folder(before, folder); place && before < place;
             before = next_folder(before))
            if (!find_folder(after, before))
                add_folder(&path, before);
        add_folder(&path, folder);
    }
    for (; *before; before = next_folder(before))
        add_folder(&path, before);
    changes->failed |= path.failed;
    buf_printf(changes, "PATH=%s%c", buf_text(&path), '\0');
    buf_free(&path);
}

/* The sandbox is not trusted, and comparing takes time in the square of these. */
static bool is_modest(const char *snapshot)
{
    size_t count = 0;
    for (const char *entry = snapshot; *entry; entry = next_entry(entry))
        if (++count > VARIABLES_MAX || (has_name(entry, "PATH=") && strlen(entry) > PATH_LEN_MAX))
            return false;
    return true;
}

static void add_changes(struct buf *changes, const char *before, const char *after)
{
    for (const char *entry = after; *entry; entry = next_entry(entry)) {
        const char *old = find_entry(before, entry);
        if (!is_passed_on(entry) || (old && strcmp(old, entry) == 0))
            continue;
        if (old && has_name(entry, "PATH="))
            add_merged_path(changes, strchr(old, '=') + 1, strchr(entry, '=') + 1);
        else
            buf_add(changes, entry, strlen(entry) + 1);
    }
    for (const char *old = before; *old; old = next_entry(old)) {
        if (is_passed_on(old) && !find_entry(after, old))
            buf_printf(changes, "%.*s%c", (int)strcspn(old, "="), old, '\0');
    }
}

/* ---- Asking the sandbox ---- */

/* `said` is the script's output. */
static void warn_if_cut_short(gw_loop *loop, struct buf *said, const gw_result *result)
{
    buf_truncate(said, excess(said->len, 1));
    const char *last = strrchr(buf_text(said), '\n');
    if (!last)
        loop_log(loop, GW_LOG_WARNING, "the sandbox's profile was not read: its shell %s",
                 result->message);
    else if (last[1])
        loop_log(loop, GW_LOG_WARNING, "%s in the sandbox %s, so the job gets only what it had set",
                 last + 1,
                 result->reason == GW_JOB_TIMED_OUT ? "still ran after 10 s" : "ended the shell");
}

static gw_code run_shell(gw_client *client, const char *user, struct buf *file, gw_error *error)
{
    const gw_job_options options = {
        .size = sizeof options,
        .argv =
            (const char *[]){"/bin/sh", "-c", start_script, "gangway-profile", read_script, NULL},
        .user = user,
        .timeout_ms = PROFILE_TIMEOUT_MS,
        .grace_ms = SECOND_MS,
        .flags = GW_JOB_ASYNC,
    };
    gw_job *job;
    gw_code code = job_spawn(client, &options, NULL, NULL, &job, error);
    if (code)
        return code;
    struct buf said = {.max = 64 * KIB};
    for (const gw_record *record; !(code = gw_job_next(job, &record, GW_FOREVER, error));)
        if (record->type == GW_RECORD_STDOUT)
            buf_add(&said, record->data, record->len);
    if (!buf_add(file, buf_text(&said), strcspn(buf_text(&said), "\n")))
        code = fail_no_memory(error);
    if (code == GW_END && job->result->reason != GW_JOB_NOT_STARTED)
        warn_if_cut_short(client->loop, &said, job->result);
    job_forget(client, job->id);
    gw_job_close(job);
    buf_free(&said);
    return code == GW_END ? GW_OK : code;
}

static gw_code fetch(gw_client *client, const char *file, struct buf *text, gw_error *error)
{
    struct file_op op;
    struct buf members = {0};
    json_put_bytes_text(&members, "path", file);
    file_op_init(&op, client);
    gw_code code = file_op_start(&op, "fs.read", &members, FILE_OP_RECEIVES, error);
    for (struct piece piece = {.kind = PIECE_DATA}; !code && piece.kind == PIECE_DATA;) {
        if (!channel_read(&op.channel, PIECE_DATA, &piece))
            code = file_op_explain(&op, error);
        else if (piece.len > SNAPSHOTS_MAX - text->len)
            code = fail(error, GW_ERR_LIMIT, "the sandbox's profile gives over 8 MiB of variables");
        else if (piece.kind == PIECE_DATA && !buf_add(text, piece.data, piece.len))
            code = fail_no_memory(error);
    }
    file_op_close(&op);
    return code;
}

static gw_code read_snapshots(gw_client *client, const char *file, struct buf *changes,
                              gw_error *error)
{
    struct buf content = {0};
    gw_code code = fetch(client, file, &content, error);
    const char *text = buf_text(&content), *last = code ? NULL : last_snapshot(text, content.len);
    if (last && !(is_modest(text) && is_modest(last)))
        code = fail(error, GW_ERR_LIMIT,
                    "the sandbox's profile gives over %d variables, or a PATH of over 16 KiB",
                    VARIABLES_MAX);
    else if (last)
        add_changes(changes, text, last);
    buf_free(&content);
    return changes->failed ? fail_no_memory(error) : code;
}

gw_code profile_read(gw_client *client, const char *user, struct buf *changes, gw_error *error)
{
    struct buf file = {0}, members = {0};
    gw_code code = run_shell(client, user, &file, error);
    if (file.len) {
        code = code ? code : read_snapshots(client, file.data, changes, error);
        json_put_bytes_text(&members, "path", file.data);
        (void)call_start(NULL, client, "fs.remove", &members, NULL);
    }
    buf_free(&members);
    buf_free(&file);
    return code;
}
