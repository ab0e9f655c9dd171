#include "host/sandbox/executable.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "protocol/base/encoding.h"
#include "protocol/base/sha256.h"
#include "protocol/disk/disk.h"
#include "protocol/disk/draft.h"

#define ELF_MAGIC      "\177ELF"
#define ELF_MACHINE_AT 18
#define CARRIED_MAX    2

/* One after the other. The second may be empty. */
extern const unsigned char embedded_bridges[];
extern const size_t embedded_bridge_sizes[CARRIED_MAX];

static struct executable carried(size_t index)
{
    return (struct executable){embedded_bridges + (index ? embedded_bridge_sizes[0] : 0),
                               embedded_bridge_sizes[index]};
}

const char *executable_hash(struct executable bridge)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static char hashes[CARRIED_MAX][SHA256_HEX_LEN + 1];
    char *hash = hashes[bridge.data != carried(0).data];
    pthread_mutex_lock(&lock);
    if (!*hash) {
        uint8_t digest[SHA256_LEN];
        sha256_of(bridge.data, bridge.size, digest);
        hex_encode(digest, sizeof digest, hash);
    }
    pthread_mutex_unlock(&lock);
    return hash;
}

/* As `uname -m` would name it; NULL for one that is not known here. */
static const char *built_for(struct executable bridge)
{
    const unsigned char *header = bridge.data;
    if (bridge.size < ELF_MACHINE_AT + 2 || memcmp(header, ELF_MAGIC, strlen(ELF_MAGIC)) != 0)
        return NULL;
    switch (header[ELF_MACHINE_AT] | header[ELF_MACHINE_AT + 1] << 8) {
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

static gw_code fail_to_fit(const char *machine, const char *where, gw_error *error)
{
    const char *first = built_for(carried(0)), *second = built_for(carried(1));
    bool is_packaged = strcmp(machine, "x86_64") == 0 || strcmp(machine, "aarch64") == 0;
    return fail(error, GW_ERR_UNSUPPORTED,
                "%s is %.40s, but this Gangway carries a bridge for %s%s%s; %s", where, machine,
                first ? first : "an unknown machine", second ? " and " : "", second ? second : "",
                is_packaged ? "install a package of `make dist`, which carries that one too"
                            : "build a bridge for it, then the host around that with `make host "
                              "BRIDGE=FILE`");
}

gw_code executable_for(struct executable *bridge, const char *system, const char *machine,
                       const char *where, gw_error *error)
{
    *bridge = (struct executable){0};
    if (strcmp(system, "Linux") != 0)
        return fail(error, GW_ERR_UNSUPPORTED, "the bridge runs only on Linux, and %s runs %.40s",
                    where, system);
    for (size_t i = 0; i < CARRIED_MAX; i++) {
        const char *fits = built_for(carried(i));
        if (fits && strcmp(fits, machine) == 0) {
            *bridge = carried(i);
            return GW_OK;
        }
    }
    return fail_to_fit(machine, where, error);
}

gw_code executable_for_here(struct executable *bridge, gw_error *error)
{
    struct utsname here;
    *bridge = (struct executable){0};
    if (uname(&here) < 0)
        return fail_errno(error, errno, "cannot tell what machine this is");
    return executable_for(bridge, here.sysname, here.machine, "this machine", error);
}

/* Writing it again would fail on a full disk, just when the jobs' records are wanted. */
gw_code executable_install_here(const char *path, gw_error *error)
{
    struct executable bridge;
    gw_code code = executable_for_here(&bridge, error);
    if (code)
        return code;
    struct buf present = {.max = bridge.size + 1};
    bool is_ours = bridge.data && access(path, X_OK) == 0 && load_file(AT_FDCWD, path, &present) &&
                   present.len == bridge.size &&
                   memcmp(present.data, bridge.data, bridge.size) == 0;
    buf_free(&present);
    struct fault fault = {0};
    return is_ours || replace_file(path, bridge.data, bridge.size, S_IRWXU, false, &fault)
               ? GW_OK
               : fail_with_fault(error, &fault);
}

gw_code gw_bridge_executable_for(const char *machine, const void **data, size_t *size,
                                 gw_error *error)
{
    struct executable bridge;
    gw_code code = executable_for(&bridge, "Linux", machine, "the machine asked for", error);
    *data = bridge.data;
    *size = bridge.size;
    return code;
}

const void *gw_bridge_executable(size_t *size)
{
    struct executable bridge;
    if (executable_for(&bridge, "Linux", "x86_64", "", NULL))
        bridge = carried(0);
    *size = bridge.size;
    return bridge.data;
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
    return (port > 0 || report->pid > 0) && port <= UINT16_MAX;
}
