/* gangway fs ls, and stat. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "host/cli/files/fs.h"

/* A listing is sorted this many names at a time, which bounds the memory that it takes. */
#define SORT_BYTES (32 * MIB)

static void print_info_json(const gw_file_info *info)
{
    struct buf line = {0};
    json_open_object(&line, NULL);
    json_put_bytes_text(&line, "name", info->name);
    json_put_text(&line, "type", gw_file_type_name(info->type));
    json_put_u64(&line, "mode", info->mode);
    json_put_u64(&line, "uid", info->uid);
    json_put_u64(&line, "gid", info->gid);
    json_put_u64(&line, "size", info->size);
    json_put_i64(&line, "mtime", info->mtime);
    json_put_u64(&line, "mtime_ns", info->mtime_ns);
    json_put_bytes_text(&line, "target", info->target);
    json_close_object(&line);
    if (end_json_line(&line))
        (void)fputs(line.data, stdout);
    buf_free(&line);
}

static void print_info(const struct fs *fs, const gw_file_info *info, bool in_full)
{
    if (fs->json) {
        print_info_json(info);
        return;
    }
    if (in_full) {
        char when[32] = "?";
        struct tm local;
        if (localtime_r(&(time_t){(time_t)info->mtime}, &local))
            (void)strftime(when, sizeof when, "%Y-%m-%d %H:%M:%S", &local);
        printf("%-9s %04" PRIo32 " %5" PRIu32 " %5" PRIu32 " %10" PRIu64 " %s ",
               gw_file_type_name(info->type), info->mode, info->uid, info->gid, info->size, when);
    }
    print_path(stdout, info->name);
    if (in_full && info->target) {
        (void)fputs(" -> ", stdout);
        print_path(stdout, info->target);
    }
    putchar('\n');
}

/* Copies of entries, whose names and targets are its own. */
struct batch {
    struct buf items;
    size_t bytes;
};

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const gw_file_info *)a)->name, ((const gw_file_info *)b)->name);
}

static void print_batch(const struct fs *fs, struct batch *batch)
{
    gw_file_info *items = (gw_file_info *)(void *)batch->items.data;
    size_t count = batch->items.len / sizeof *items;
    if (count > 0)
        qsort(items, count, sizeof *items, compare_names);
    bool in_full = cli_has(fs->cli, "long");
    for (size_t i = 0; i < count; i++) {
        print_info(fs, &items[i], in_full);
        free((char *)items[i].name);
        free((char *)items[i].target);
    }
    buf_free(&batch->items);
    batch->bytes = 0;
}

static bool add_to_batch(struct batch *batch, const gw_file_info *info)
{
    char *name = strdup(info->name), *target = info->target ? strdup(info->target) : NULL;
    gw_file_info copy = *info;
    copy.name = name;
    copy.target = target;
    if (!name || (info->target && !target) || !buf_add(&batch->items, &copy, sizeof copy)) {
        free(name);
        free(target);
        return false;
    }
    batch->bytes += sizeof copy + strlen(name) + (target ? strlen(target) : 0);
    return true;
}

static int describe(const struct fs *fs, const char *path, bool in_full)
{
    gw_file_info *info;
    uint32_t flags = cli_has(fs->cli, "dereference") ? GW_STAT_FOLLOW : 0;
    gw_code code = gw_file_stat(fs->view, path, flags, &info, &fs->cli->error);
    if (code == GW_OK)
        print_info(fs, info, in_full);
    gw_file_info_free(info);
    return status_of(fs, code);
}

int stat_path(const struct fs *fs, const char *path)
{
    return describe(fs, path, true);
}

int list_path(const struct fs *fs, const char *path)
{
    gw_listing *listing;
    gw_code code = gw_listing_open(fs->view, path, &listing, &fs->cli->error);
    if (code == GW_ERR_INVALID) /* it is no directory */
        return describe(fs, path, cli_has(fs->cli, "long"));
    if (code == GW_OK && fs->count > 1 && !fs->json) {
        print_path(stdout, path);
        (void)puts(":");
    }
    struct batch batch = {0};
    bool added = true;
    for (const gw_file_info *info;
         code == GW_OK && added && !ferror(stdout) &&
         (code = gw_listing_next(listing, &info, GW_FOREVER, &fs->cli->error)) == GW_OK;) {
        added = add_to_batch(&batch, info);
        if (batch.bytes >= SORT_BYTES)
            print_batch(fs, &batch);
    }
    print_batch(fs, &batch);
    gw_listing_close(listing);
    return !added ? cli_fail("no memory to list %s", path)
                  : status_of(fs, code == GW_END ? 0 : code);
}
