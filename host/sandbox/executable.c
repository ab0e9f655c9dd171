#include "host/sandbox/executable.h"

#include <stdio.h>
#include <string.h>

#define ELF_MAGIC      "\177ELF"
#define ELF_MACHINE_AT 18

extern const unsigned char embedded_bridge[];
extern const size_t embedded_bridge_size;

const void *gw_bridge_executable(size_t *size)
{
    *size = embedded_bridge_size;
    return embedded_bridge;
}

/* As `uname -m` would name it; NULL for one that is not known here. */
static const char *built_for(void)
{
    if (embedded_bridge_size < ELF_MACHINE_AT + 2 ||
        memcmp(embedded_bridge, ELF_MAGIC, strlen(ELF_MAGIC)) != 0)
        return NULL;
    switch (embedded_bridge[ELF_MACHINE_AT] | embedded_bridge[ELF_MACHINE_AT + 1] << 8) {
    case 62:
        return "x86_64";
    case 183:
        return "aarch64";
    case 243:
        return "riscv64";
    default:
        return NULL;
    }
}

gw_code executable_check_fit(const char *system, const char *machine, const char *where,
                             gw_error *error)
{
    const char *ours = built_for();
    if (strcmp(system, "Linux") != 0)
        return fail(error, GW_ERR_UNSUPPORTED, "the bridge runs only on Linux, and %s runs %.40s",
                    where, system);
    if (ours && strcmp(ours, machine) == 0)
        return GW_OK;
    return fail(error, GW_ERR_UNSUPPORTED,
                "%s is %.40s, but this Gangway carries a bridge for %s; build a bridge for %.40s, "
                "then the host around it with `make host BRIDGE=FILE`",
                where, machine, ours ? ours : "an unknown machine", machine);
}

bool bridge_report_read(struct bridge_report *report, const char *output)
{
    const char *line = strrchr(output, '{');
    if (!line)
        return false;
    struct json_doc doc = {0};
    struct json fields = json_parse(&doc, line, strcspn(line, "\n"), 2);
    uint64_t port = json_u64_or(json_get(fields, "port"), 0);
    report->port = (uint16_t)port;
    report->pid = json_u64_or(json_get(fields, "pid"), 0);
    (void)snprintf(report->version, sizeof report->version, "%s",
                   json_text_or(json_get(fields, "version"), ""));
    json_doc_free(&doc);
    return port > 0 && port <= UINT16_MAX;
}
