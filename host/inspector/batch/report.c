#include "host/inspector/batch/report.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "host/inspector/failure.h"
#include "host/inspector/page.h"
#include "host/inspector/saved_page.h"

/* For all patches, and again for all runs, so that a browser still opens the file at once. */
#define REPORT_ROOM (32 * MIB)

struct batch_report {
    struct batch_folder *folder;
    FILE *file;
    uint64_t patch_room, run_room;
};

/* A `place` is an attempt's row in the table, by which the page finds its parts. */
static gw_code write_patch(struct batch_report *report, const gw_attempt *attempt, uint64_t place,
                           gw_error *error)
{
    struct buf diff = {0};
    gw_code code = batch_folder_put_patch(report->folder, attempt, &diff, error);
    if (code == GW_OK && diff.len <= report->patch_room) {
        fprintf(report->file, BLOCK("patch-%" PRIu64), place);
        saved_page_write_json(report->file, diff.data);
        fputs(BLOCK_END, report->file);
        report->patch_room -= diff.len;
    }
    buf_free(&diff);
    return code;
}

/* The blocks of the attempt's own saved page, for free(). */
static gw_code make_run(const struct batch_report *report, const gw_attempt *attempt,
                        const char *path, char **blocks, size_t *len, gw_error *error)
{
    struct buf name = {0};
    gw_recording *recording = NULL;
    FILE *memory = open_memstream(blocks, len);
    gw_code code = memory && buf_printf(&name, "%s/%" PRIu64, attempt->id, attempt->number)
                       ? gw_recording_open(path, &recording, error)
                       : NO_MEMORY(error);
    struct subject subject = {
        .name = name.data, .recording = recording, .secrets = report->folder->secrets};
    if (code == GW_OK)
        code = saved_page_write_data(&subject, NULL, memory, error);
    if (memory && (ferror(memory) | fclose(memory)))
        code = NO_MEMORY(error);
    subject_free(&subject);
    gw_recording_close(recording);
    buf_free(&name);
    return code;
}

/* One that cannot be read should not cost the others. */
static gw_code write_run(struct batch_report *report, const gw_attempt *attempt, uint64_t place,
                         gw_error *error)
{
    char *path = batch_folder_file(report->folder, attempt, ATTEMPT_RECORDING), *blocks = NULL;
    struct stat status;
    size_t len = 0;
    gw_code code = !path ? NO_MEMORY(error)
                   : stat(path, &status) == 0 && (uint64_t)status.st_size <= report->run_room
                       ? make_run(report, attempt, path, &blocks, &len, error)
                       : GW_ERR_LIMIT;
    if (code == GW_OK) {
        fprintf(report->file, "<template id=\"saved-run-%" PRIu64 "\">%s</template>\n", place,
                blocks);
        report->run_room = excess(report->run_room, len);
    }
    free(blocks);
    free(path);
    return code == GW_ERR_NO_MEMORY ? code : GW_OK;
}

static gw_code write_attempts(struct batch_report *report, gw_attempt_state state, gw_error *error)
{
    const gw_batch_status *status = gw_batch_describe(report->folder->batch);
    gw_code code = GW_OK;
    for (uint64_t place = 0;
         !code && !ferror(report->file) && place < status->task_count * status->attempts; place++) {
        const gw_attempt *attempt =
            status->tasks[place / status->attempts]->attempts[place % status->attempts];
        if (attempt->state == state && !(code = write_patch(report, attempt, place, error)))
            code = write_run(report, attempt, place, error);
    }
    return code;
}

gw_code batch_report_write(struct batch_folder *folder, FILE *file, gw_error *error)
{
    /* Those that a reader most likely wants to look into get the room first. */
    static const gw_attempt_state order[] = {GW_ATTEMPT_FAILED, GW_ATTEMPT_ERROR,
                                             GW_ATTEMPT_PASSED};
    struct batch_report report = {folder, file, REPORT_ROOM, REPORT_ROOM};
    struct buf table = {0};
    gw_code code = batch_folder_put_table(folder, &table, error);
    if (code == GW_OK && (code = saved_page_begin(file, error)) == GW_OK) {
        fprintf(file, "%s" BLOCK("batch"), page_batch_markup());
        saved_page_write_json(file, table.data);
        fputs(BLOCK_END, file);
    }
    buf_free(&table);
    for (size_t i = 0; code == GW_OK && i < COUNT_OF(order); i++)
        code = write_attempts(&report, order[i], error);
    return code;
}
