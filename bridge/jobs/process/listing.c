#include "bridge/jobs/process/listing.h"

#include <unistd.h>

#include "bridge/os/system.h"
#include "protocol/base/json.h"

#define LISTED_MAX 2048

static void put_command_line(struct buf *out, pid_t pid)
{
    char text[256];
    size_t len = process_read_entry(pid, "cmdline", text, sizeof text);
    while (len > 0 && text[len - 1] == '\0')
        len--;
    for (size_t i = 0; i < len; i++)
        if ((uint8_t)text[i] < ' ')
            text[i] = ' ';
    json_put_string(out, "command", text, len);
}

static uint64_t age_ms(const struct process *process)
{
    return excess(read_clock_us(CLOCK_BOOTTIME) / 1000,
                  process->start_ticks * SECOND_MS / (uint64_t)sysconf(_SC_CLK_TCK));
}

static bool has_process(const struct process_table *table, pid_t pid)
{
    for (size_t i = 0; i < table->count; i++)
        if (table->processes[i].pid == pid)
            return true;
    return false;
}

void listing_put(struct buf *out, const char *key, const struct process_table *table, pid_t program,
                 const struct stdio_names *stdio)
{
    bool has_exited = !has_process(table, program);
    json_open_array(out, key);
    for (size_t i = 0; i < min_u64(table->count, LISTED_MAX); i++) {
        const struct process *process = &table->processes[i];
        json_open_object(out, NULL);
        json_put_i64(out, "pid", process->pid);
        json_put_i64(out, "parent", process->parent);
        json_put_string(out, "state", &process->state, 1);
        json_put_u64(out, "age_ms", age_ms(process));
        json_put_u64(out, "cpu_ms", process->cpu_ms);
        json_put_u64(out, "rss_bytes", process->rss_bytes);
        put_command_line(out, process->pid);
        if (process->state == 'S')
            process_put_wait(out, process->pid, stdio);
        if (has_exited && process_holds_output(process->pid, stdio))
            json_put_bool(out, "holds_output", true);
        json_close_object(out);
    }
    json_close_array(out);
}
