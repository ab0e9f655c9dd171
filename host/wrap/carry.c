/* The host's paths in a CLI's arguments: what they name goes to the sandbox, or comes back from
 * it. A value that names nothing on the host is left as it is. */
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "host/core/text.h"
#include "host/wrap/wrap.h"
#include "protocol/disk/disk.h"
#include "protocol/disk/entry.h"

#define READ_FILE_MAX (256 * MIB)

static gw_view *view_of(const gw_wrap *wrap)
{
    return gw_client_view(wrap->agent->client);
}

static bool is_folder(const char *path, char real[PATH_MAX])
{
    struct stat status;
    return realpath(path, real) && stat(real, &status) == 0 && S_ISDIR(status.st_mode);
}

/* ---- Folders to work in ---- */

/* A local sandbox's folders are on the host too, and whoever names one means that. */
static bool is_callers_folder(const gw_wrap *wrap, const char *path, char real[PATH_MAX])
{
    const char *top = gw_view_directory(view_of(wrap));
    bool may_be_shared = !wrap->agent->client->has_own_profile && !wrap->is_syncing;
    return is_folder(path, real) && !(may_be_shared && path_is_below(real, top));
}

static gw_code send_folder(gw_wrap *wrap, const char *folder, const gw_sync_options *given,
                           const char **there, gw_error *error)
{
    if (wrap->sync_count == SYNCS_MAX)
        return fail(error, GW_ERR_LIMIT, "a wrapped CLI can be given at most %d folders",
                    SYNCS_MAX);
    gw_sync **sync = &wrap->syncs[wrap->sync_count];
    gw_sync_options options;
    struct string_list exclude = {0};
    gw_code code = options_read(&options, sizeof options, given, error);
    if (!code) {
        string_list_add_all(&exclude, options.exclude);
        code = admit_folder(wrap, folder, &exclude, error);
    }
    options.size = sizeof options;
    if (strcmp(folder, text_or(wrap->folder, "")) != 0)
        options.flags |= GW_COPY_ASIDE; /* or it would take the project's place */
    options.exclude = string_list_items(&exclude);
    if (!code)
        code = gw_sync_open(view_of(wrap), folder, &options, sync, error);
    string_list_free(&exclude);
    if (code)
        return code;
    wrap->sync_count++;
    *there = gw_sync_directory(*sync);
    return gw_sync_push(*sync, NULL, error);
}

gw_code carry_workplace(gw_wrap *wrap, const gw_wrap_options *options, gw_error *error)
{
    const char *named = ".";
    char real[PATH_MAX];
    ARGUMENT_EACH (argument, wrap->cli, options->args) {
        if (argument.value && argument.option->role == VALUE_WORKPLACE)
            named = argument.value;
    }
    if (!is_callers_folder(wrap, named, real))
        return wrap->is_syncing
                   ? fail(error, GW_ERR_NOT_FOUND, "cannot sync %s: it is no folder here", named)
                   : GW_OK;
    if (!text_set(&wrap->folder, real))
        return fail_no_memory(error);
    if (!wrap->is_syncing)
        return GW_OK;
    gw_agent *agent = wrap->agent;
    gw_code code = send_folder(wrap, real, options->sync, &agent->launch.cwd, error);
    agent->settings.options.cwd = agent->launch.cwd;
    agent->files.at_home = false;
    return code;
}

/* Without a sync, what lies below the caller's folder need not be in the sandbox's. */
static gw_code place_folder(gw_wrap *wrap, const char *value, const gw_sync_options *sync,
                            struct buf *out, gw_error *error)
{
    char real[PATH_MAX];
    const char *there = value, *below = "";
    gw_code code = GW_OK;
    if (is_callers_folder(wrap, value, real)) {
        const char *folder = text_or(wrap->folder, "");
        there = wrap->agent->launch.cwd;
        if (wrap->is_syncing && path_is_below(real, folder))
            below = real + strlen(folder);
        else if (strcmp(real, folder) != 0)
            code = send_folder(wrap, real, sync, &there, error);
    }
    buf_printf(out, "%s%s", there, below);
    return code;
}

/* ---- Files ---- */

/* Each gets a folder of its own, so that it can keep its name. */
static const char *new_place(gw_wrap *wrap, const char *path)
{
    return string_list_printf(&wrap->agent->launch_texts, "%s/%u/%s", wrap->agent->folder,
                              ++wrap->carried_count, path_name(path));
}

static gw_code send_tree(gw_wrap *wrap, const char *real, const char *there, gw_error *error)
{
    struct string_list exclude = {0};
    string_list_add(&exclude, ".git"); /* its settings may hold a password */
    gw_code code = admit_folder(wrap, real, &exclude, error);
    const gw_copy_options options = {
        .size = sizeof options, .exclude = string_list_items(&exclude), .flags = GW_COPY_SYNC};
    if (!code)
        code = gw_upload(view_of(wrap), real, there, &options, error);
    string_list_free(&exclude);
    return code;
}

/* It may be a pipe, as from a shell's <(...). */
static gw_code send_file(gw_wrap *wrap, const char *path, const char *there, gw_error *error)
{
    const gw_write_options private = {.size = sizeof private, .mode = 0600};
    struct buf content = {.max = READ_FILE_MAX};
    char real[PATH_MAX];
    gw_code code = realpath(path, real) ? admit_file(wrap, real, error) : GW_OK;
    if (!code && !load_path(path, &content))
        code = fail_errno(error, errno, "cannot send %s", path);
    if (!code)
        code = admit_text(wrap, path, buf_text(&content), content.len, error);
    if (!code)
        code = gw_file_write(view_of(wrap), there, &private, content.data, content.len, error);
    buf_free(&content);
    return code;
}

static gw_code place_read(gw_wrap *wrap, const char *value, struct buf *out, gw_error *error)
{
    if (access(value, F_OK) != 0) {
        buf_add_text(out, value);
        return GW_OK;
    }
    char real[PATH_MAX];
    bool is_tree = is_folder(value, real);
    const char *there = new_place(wrap, is_tree ? real : value);
    if (!there)
        return fail_no_memory(error);
    buf_add_text(out, there);
    return is_tree ? send_tree(wrap, real, there, error) : send_file(wrap, value, there, error);
}

static gw_code place_each_read(gw_wrap *wrap, const char *values, struct buf *out, gw_error *error)
{
    char *copy = strdup(values);
    gw_code code = copy ? GW_OK : fail_no_memory(error);
    for (char *rest = copy; !code && rest;) {
        code = place_read(wrap, strsep(&rest, ","), out, error);
        buf_add_text(out, rest ? "," : "");
    }
    free(copy);
    return code;
}

static gw_code place_written(gw_wrap *wrap, const char *value, struct buf *out, gw_error *error)
{
    const char *there =
        string_list_printf(&wrap->written, "%s/%u", wrap->agent->folder, ++wrap->carried_count);
    if (!there || !string_list_add(&wrap->written, value))
        return fail_no_memory(error);
    buf_add_text(out, there);
    return gw_file_mkdir(view_of(wrap), wrap->agent->folder, error);
}

/* ---- The arguments ---- */

static gw_code place_value(gw_wrap *wrap, const struct argument *argument,
                           const gw_sync_options *sync, struct buf *out, gw_error *error)
{
    switch (argument->option->role) {
    case VALUE_READ:
        return argument->option->has_commas ? place_each_read(wrap, argument->value, out, error)
                                            : place_read(wrap, argument->value, out, error);
    case VALUE_WRITTEN:
        return place_written(wrap, argument->value, out, error);
    case VALUE_WORKPLACE:
    case VALUE_FOLDER:
        return place_folder(wrap, argument->value, sync, out, error);
    default:
        buf_add_text(out, argument->value);
        return GW_OK;
    }
}

gw_code carry_arguments(gw_wrap *wrap, const gw_wrap_options *options, struct string_list *argv,
                        gw_error *error)
{
    struct buf word = {0};
    gw_code code = GW_OK;
    ARGUMENT_EACH (argument, wrap->cli, options->args) {
        size_t len = strlen(argument.word);
        buf_clear(&word);
        buf_add(&word, argument.word, len - strlen(text_or(argument.value, "")));
        if ((code = admit_text(wrap, "an argument", argument.word, len, error)) ||
            (argument.value && (code = place_value(wrap, &argument, options->sync, &word, error))))
            break;
        argv->failed |= word.failed;
        string_list_add(argv, buf_text(&word));
    }
    buf_free(&word);
    return code;
}

/* In place, as the CLI would write it: the path may be that of a pipe, or of /dev/stderr. */
static gw_code fetch_file(gw_wrap *wrap, const char *there, const char *path, gw_error *error)
{
    char *content;
    size_t len;
    gw_code code = gw_file_read(view_of(wrap), there, NULL, &content, &len, error);
    if (code)
        return code == GW_ERR_NOT_FOUND ? GW_OK : code;
    (void)make_parents(path, &(struct fault){0});
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (fd < 0 || !write_all(fd, content, len))
        code = fail_errno(error, errno, "the sandbox keeps %s, since %s cannot be written", there,
                          path);
    close_fd(&fd);
    free(content);
    return code;
}

gw_code carry_back(gw_wrap *wrap, gw_error *error)
{
    gw_code code = GW_OK;
    for (const char *const *pair = string_list_items(&wrap->written); *pair && !code; pair += 2)
        code = fetch_file(wrap, pair[0], pair[1], error);
    return code;
}

void carry_clear(gw_wrap *wrap)
{
    bool holds_work = wrap->job && wrap->written.count && !wrap->is_finished;
    if (!wrap->carried_count || holds_work)
        return;
    struct buf members = {0};
    json_put_bytes_text(&members, "path", wrap->agent->folder);
    json_put_bool(&members, "recursive", true);
    (void)call_start(NULL, wrap->agent->client, "fs.remove", &members, NULL);
    buf_free(&members);
}
