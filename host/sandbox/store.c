#include "host/sandbox/store.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "host/core/loop.h"
#include "host/core/text.h"
#include "protocol/disk/disk.h"
#include "protocol/disk/draft.h"
#include "protocol/disk/remove.h"

#define RECORD_MAX   (16 * MIB)
#define NAME_LEN_MAX 63
#define SPARE_LEN    16

static bool is_name(const char *name)
{
    return text_is_made_of(name, TEXT_ALNUM "-") && *name != '-' && strlen(name) <= NAME_LEN_MAX;
}

gw_code store_check_name(const char *name, gw_error *error)
{
    if (is_name(name))
        return GW_OK;
    return fail(error, GW_ERR_INVALID,
                "\"%.80s\" cannot be a sandbox's name: use up to %d letters, digits and hyphens, "
                "and do not start with a hyphen",
                text_or(name, ""), NAME_LEN_MAX);
}

gw_code store_path(const char *home, const char *name, const char *file, char path[PATH_MAX],
                   gw_error *error)
{
    if (!home)
        return fail(error, GW_ERR_INVALID,
                    "there is nowhere to save sandboxes' names; set GANGWAY_HOME or HOME");
    if (snprintf(path, PATH_MAX, "%s/sandboxes/%s%s%s", home, name, *file ? "/" : "", file) >=
        PATH_MAX)
        return fail(error, GW_ERR_INVALID, "GANGWAY_HOME is too long a path");
    return GW_OK;
}

/* A folder's name that no sandbox can have, for one that is on its way in or out. */
static gw_code spare_name(char name[SPARE_LEN + 2], gw_error *error)
{
    name[0] = '.';
    return random_hex(name + 1, SPARE_LEN, error);
}

static gw_code make_folder(const char *path, gw_error *error)
{
    struct fault fault = {0};
    if (make_directories(path, S_IRWXU, &fault))
        return GW_OK;
    return fail(error, fail_with_fault(NULL, &fault), "GANGWAY_HOME must be writable: %s",
                fault.message);
}

/* Whatever the change, it is flushed: a file that was not could replace a good one and be empty
 * after a crash. Most commands change nothing, and so write nothing. */
static gw_code write_record(const char *home, const char *folder, const struct saved *saved,
                            const struct saved *stored, gw_error *error)
{
    char path[PATH_MAX];
    struct buf text = {0}, before = {0};
    struct fault fault = {0};
    saved_write(saved, &text);
    if (stored)
        saved_write(stored, &before);
    gw_code code =
        text.failed ? fail_no_memory(error) : store_path(home, folder, RECORD_FILE, path, error);
    if (!code && strcmp(buf_text(&text), buf_text(&before)) != 0 &&
        !replace_file(path, text.data, text.len, S_IRUSR | S_IWUSR, true, &fault))
        code = fail_with_fault(error, &fault);
    buf_free(&text);
    buf_free(&before);
    return code;
}

/* The new name, and the folder of names, which may be new too. Nothing is undone if this fails:
 * the name is in use already, and the record is whole. */
static void flush_names(const char *home)
{
    char path[PATH_MAX];
    if (store_path(home, "", "", path, NULL) == GW_OK)
        (void)(flush_directory(path) && flush_directory(home));
}

static gw_code claim(const char *draft, const char *path, const char *name, gw_error *error)
{
    if (rename(draft, path) == 0)
        return GW_OK;
    if (errno != EEXIST && errno != ENOTEMPTY)
        return fail_errno(error, errno, "cannot make %s", path);
    return fail(error, GW_ERR_EXISTS,
                "a sandbox named %s already exists; choose another name, or `gangway destroy %s`",
                name, name);
}

gw_code store_add(const char *home, const struct saved *saved, gw_error *error)
{
    char spare[SPARE_LEN + 2], draft[PATH_MAX], path[PATH_MAX];
    gw_code code;
    if ((code = spare_name(spare, error)) || (code = store_path(home, spare, "", draft, error)) ||
        (code = store_path(home, saved->name, "", path, error)) ||
        (code = make_folder(draft, error)))
        return code;
    if ((code = write_record(home, spare, saved, NULL, error)) ||
        (code = claim(draft, path, saved->name, error)))
        remove_own_tree(draft, &(struct fault){0});
    else
        flush_names(home);
    return code;
}

gw_code store_load(const char *home, const char *name, struct saved *saved, gw_error *error)
{
    char path[PATH_MAX];
    struct buf text = {.max = RECORD_MAX};
    gw_error cause;
    gw_code code = store_path(home, name, RECORD_FILE, path, error);
    if (!code && !load_path(path, &text))
        code = fail_errno(error, errno, "cannot read %s", path);
    if (!code && saved_read(saved, buf_text(&text), text.len, &cause))
        code = fail(error, cause.code, "cannot use %s: %s", path, cause.message);
    /* The folder says what the name is, even if someone has renamed it. */
    if (!code && !text_set(&saved->name, name))
        code = fail_no_memory(error);
    buf_free(&text);
    return code;
}

/* GW_ERR_NOT_FOUND also if the name now stands for another sandbox. */
static gw_code load_current(const char *home, const struct saved *saved, struct saved *stored,
                            gw_error *error)
{
    gw_code code = store_load(home, saved->name, stored, error);
    return !code && strcmp(stored->tag, saved->tag) != 0 ? GW_ERR_NOT_FOUND : code;
}

gw_code store_update(const char *home, const struct saved *saved, gw_error *error)
{
    struct saved stored = {0};
    gw_code code = load_current(home, saved, &stored, error);
    if (!code)
        code = write_record(home, saved->name, saved, &stored, error);
    saved_free(&stored);
    return code == GW_ERR_NOT_FOUND ? GW_OK : code;
}

gw_code store_remove(const char *home, const struct saved *saved, gw_error *error)
{
    char spare[SPARE_LEN + 2], path[PATH_MAX], removed[PATH_MAX];
    struct saved stored = {0};
    gw_code code = load_current(home, saved, &stored, error);
    saved_free(&stored);
    if (code == GW_ERR_NOT_FOUND)
        return GW_OK;
    if (code || (code = spare_name(spare, error)) ||
        (code = store_path(home, spare, "", removed, error)) ||
        (code = store_path(home, saved->name, "", path, error)))
        return code;
    if (rename(path, removed) != 0)
        return errno == ENOENT ? GW_OK : fail_errno(error, errno, "cannot remove %s", path);
    if (!remove_own_tree(removed, &(struct fault){0}))
        return fail(error, GW_ERR_IO, "%s is forgotten, but some of its files remain in %s",
                    saved->name, removed);
    return GW_OK;
}

gw_code store_names(const char *home, struct string_list *names, gw_error *error)
{
    char path[PATH_MAX];
    gw_code code = store_path(home, "", "", path, error);
    if (code)
        return code;
    DIR *folder = opendir(path);
    if (!folder)
        return errno == ENOENT ? GW_OK : fail_errno(error, errno, "cannot read %s", path);
    for (const struct dirent *entry; !code && (entry = readdir(folder));)
        if (is_name(entry->d_name) && !string_list_add(names, entry->d_name))
            code = fail_no_memory(error);
    closedir(folder);
    return code;
}
