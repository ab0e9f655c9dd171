#include "host/agent/install/install.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "host/agent/install/supply.h"
#include "host/core/cache.h"

#define SURVEY_TIMEOUT_MS  (20 * SECOND_MS)
#define INSTALL_TIMEOUT_MS (20 * MINUTE_MS)
#define HEARTBEAT_MS       (10 * SECOND_MS)
#define COMPLAINT_KEPT     (16 * KIB)
#define COMPLAINT_SHOWN    600
#define STEP_MAX           80

#define MEMORY_NEEDED_MB 200  /* either CLI holds about 150 */
#define PNPM_MEMORY_MB   1536 /* for Codex it peaks at 1.3 GB, and npm at under 0.3 */

/* ---- What the sandbox has ---- */

/* Prints NAME=VALUE lines. The CLI on the PATH comes last, since it may hang. */
static const char survey_script[] =
    "agent=$1 libc= folder=${XDG_CACHE_HOME:-${HOME:-/var/tmp}/.cache}/gangway/$1-$2\n"
    "say() { printf '%s=%s\\n' \"$@\"; }\n"
    "say folder \"$folder\"\n"
    "[ -x \"$folder/$agent\" ] && say installed \"$folder/$agent\" && exit\n"
    "say machine \"$(command -p uname -m)\"\n"
    "for loader in /lib*/ld-linux*; do [ -e \"$loader\" ] && libc=glibc; done\n"
    "for loader in /lib/ld-musl-*; do [ -e \"$loader\" ] && libc=${libc:-musl}; done\n"
    "case $(ldd /bin/sh 2>&1) in *musl*) libc=musl; esac\n"
    "say libc \"$libc\"\n"
    "[ -d " SHARED_CLIS " ] && say shares yes\n"
    "for tool in pnpm npm; do say $tool \"$(command -v $tool)\"; done\n"
    "while [ ! -d \"${folder:=/}\" ]; do folder=$(dirname \"$folder\"); done\n"
    "df -Pk \"$folder\" | { read -r _; read -r _ _ _ free _; say disk_kb \"$free\"; }\n"
    "while read -r name free _; do\n"
    "  [ \"$name\" = MemAvailable: ] && say memory_kb \"$free\"\n"
    "done </proc/meminfo\n"
    "own=$(command -v \"$agent\") && say own \"$own\" && say version \"$(\"$own\" --version)\"\n";

/* A string is "" and a size is UINT64_MAX if the sandbox did not say. */
struct cli_survey {
    char *text; /* which the strings point into */
    const char *folder, *installed, *machine, *own, *version;
    enum libc libc;
    bool has_pnpm, has_npm;
    bool shares; /* it sees the host's cache */
    uint64_t disk_mb, memory_mb;
};

/* `lines` has a NUL after each line. */
static const char *value_of(const char *lines, size_t len, const char *name)
{
    size_t name_len = strlen(name);
    for (const char *line = lines; line < lines + len; line += strlen(line) + 1)
        if (strncmp(line, name, name_len) == 0 && line[name_len] == '=')
            return line + name_len + 1;
    return "";
}

static uint64_t megabytes(const char *kilobytes)
{
    char *end;
    uint64_t value = strtoull(kilobytes, &end, 10);
    return end == kilobytes ? UINT64_MAX : value / KIB;
}

static enum libc libc_named(const char *name)
{
    return strcmp(name, "glibc") == 0  ? LIBC_GNU
           : strcmp(name, "musl") == 0 ? LIBC_MUSL
                                       : LIBC_NONE;
}

static bool survey_read(struct cli_survey *survey, const char *output)
{
    size_t len = strlen(output);
    char *text = strdup(output);
    if (!text)
        return false;
    for (char *end = text; (end = strchr(end, '\n'));)
        *end++ = '\0';
    *survey = (struct cli_survey){
        .text = text,
        .folder = value_of(text, len, "folder"),
        .installed = value_of(text, len, "installed"),
        .machine = value_of(text, len, "machine"),
        .own = value_of(text, len, "own"),
        .version = value_of(text, len, "version"),
        .libc = libc_named(value_of(text, len, "libc")),
        .shares = *value_of(text, len, "shares"),
        .has_pnpm = *value_of(text, len, "pnpm"),
        .has_npm = *value_of(text, len, "npm"),
        .disk_mb = megabytes(value_of(text, len, "disk_kb")),
        .memory_mb = megabytes(value_of(text, len, "memory_kb")),
    };
    return true;
}

static gw_code survey_take(struct cli_survey *survey, gw_client *client,
                           const struct cli_search *search, gw_error *error)
{
    const gw_job_options options = {
        .size = sizeof options,
        .argv = (const char *[]){"/bin/sh", "-c", survey_script, "gangway-find",
                                 search->driver->name, search->driver->release->version, NULL},
        .env = search->env,
        .timeout_ms = SURVEY_TIMEOUT_MS,
        .grace_ms = SECOND_MS,
        .flags = GW_JOB_PROFILE,
    };
    gw_output *output;
    gw_code code = gw_run(gw_client_view(client), &options, NULL, 0, &output, error);
    if (code)
        return code;
    if (!survey_read(survey, output->out))
        code = fail_no_memory(error);
    else if (!*survey->folder)
        code = fail(
            error, GW_ERR_SETUP,
            "could not look for %s in the sandbox: %s; gw_agent_options.program says where it is",
            search->driver->name, output->result->message);
    gw_output_free(output);
    return code;
}

/* As in "2.1.0 (Claude Code)" or "codex-cli 0.1.0". */
static bool has_word(const char *text, const char *word)
{
    for (size_t len; *text; text += len + (text[len] == ' ')) {
        len = strcspn(text, " ");
        if (len == strlen(word) && memcmp(text, word, len) == 0)
            return true;
    }
    return false;
}

static gw_code check_means(const struct cli_survey *survey, const struct pin *pin, gw_error *error)
{
    if (!survey->shares && survey->disk_mb < pin->disk_mb)
        return fail(error, GW_ERR_SETUP,
                    "cannot install %s: it needs %u MB of disk, and the sandbox has %" PRIu64
                    " MB free for %s; remove some files there",
                    pin->title, pin->disk_mb, survey->disk_mb, survey->folder);
    if (survey->memory_mb < MEMORY_NEEDED_MB)
        return fail(error, GW_ERR_SETUP,
                    "cannot install %s: it needs %d MB of memory, and the sandbox has %" PRIu64
                    " MB free; `gangway template build` makes a template with more",
                    pin->title, MEMORY_NEEDED_MB, survey->memory_mb);
    return GW_OK;
}

/* ---- Installing ---- */

/* Names each step on stdout, and sends all else to stderr. The link comes last and marks the
 * install as done; a folder without it is begun again. In place of a package manager it may be
 * given the path of a package that the host has supplied. */
static const char install_script[] =
    "folder=$1 agent=$2 package=$3 program=$4 source=$5\n"
    "exec 3>&1 >&2\n"
    "step() { echo \"$1\" >&3; }\n"
    "set -e\n"
    "mkdir -p \"${folder%/*}\"\n"
    "exec 9>\"$folder.lock\"\n"
    "if command -v flock >/dev/null && ! flock -n 9; then\n"
    "  step 'waiting for another install'\n"
    "  flock 9\n"
    "fi\n"
    "[ ! -x \"$folder/$agent\" ] || exit 0\n"
    "rm -rf \"$folder\"\n"
    "mkdir \"$folder\"\n"
    "cd \"$folder\"\n"
    "trap 'rm -rf \"$folder/cache\"; [ -x \"$folder/$agent\" ] || rm -rf \"$folder\"' EXIT\n"
    "trap exit TERM\n"
    "echo '{\"private\": true}' >package.json\n"
    "export NO_COLOR=1 npm_config_update_notifier=false \\\n"
    "  npm_config_fetch_retry_mintimeout=1000 npm_config_fetch_retry_maxtimeout=5000\n"
    "[ \"${source%npm}\" = \"$source\" ] || step \"downloading with $source\"\n"
    "case $source in\n"
    "pnpm) pnpm add --ignore-scripts --ignore-workspace --store-dir cache \"$package\" ;;\n"
    "npm) npm install --ignore-scripts --no-audit --prefix . --cache cache \"$package\" ;;\n"
    "*) mkdir node_modules; ln -s \"$source\" \"node_modules/${package%%@*}\" ;;\n"
    "esac\n"
    "step 'checking that it runs'\n"
    "\"./$program\" --version\n"
    "ln -s \"$program\" \"$agent\"\n";

struct install {
    gw_loop *loop;
    gw_client *client;
    const struct cli_search *search;
    const struct cli_survey *survey;
    struct pin pin;
    uint64_t began;
    bool lacks_registry; /* that is why the package manager failed */
    char step[STEP_MAX];
    struct buf steps;     /* stdout, from the line that is not yet whole */
    struct buf complaint; /* the end of stderr */
};

static void take_steps(struct install *install, const gw_record *record)
{
    struct buf *steps = &install->steps;
    buf_add(steps, record->data, record->len);
    for (const char *end; (end = strchr(buf_text(steps), '\n'));) {
        size_t len = (size_t)(end - steps->data);
        (void)snprintf(install->step, sizeof install->step, "%.*s", (int)len, steps->data);
        loop_log(install->loop, GW_LOG_INFO, "installing %s %s: %s", install->pin.title,
                 install->pin.version, install->step);
        buf_drop_front(steps, len + 1);
    }
}

static void take_complaint(struct install *install, const gw_record *record)
{
    loop_log(install->loop, GW_LOG_DEBUG, "%s", record->data);
    buf_add(&install->complaint, record->data, record->len);
    buf_drop_front(&install->complaint, excess(install->complaint.len, COMPLAINT_KEPT));
}

static uint64_t seconds_spent(const struct install *install)
{
    return (loop_now(install->loop) - install->began) / SECOND_MS;
}

static gw_code follow(struct install *install, gw_job *job, gw_error *error)
{
    uint64_t heartbeat = deadline_after(install->loop, HEARTBEAT_MS);
    for (;;) {
        const gw_record *record;
        gw_code code = gw_job_next(job, &record, timeout_until(install->loop, heartbeat), error);
        if (code == GW_AGAIN) {
            loop_log(install->loop, GW_LOG_INFO, "still %s (%" PRIu64 " s)", install->step,
                     seconds_spent(install));
            heartbeat = deadline_after(install->loop, HEARTBEAT_MS);
        } else if (code) {
            return code == GW_END ? GW_OK : code;
        } else if (record->type == GW_RECORD_STDOUT) {
            take_steps(install, record);
        } else if (record->type == GW_RECORD_STDERR) {
            take_complaint(install, record);
        }
    }
}

/* ---- Why it failed ---- */

#define NEEDS_MEMORY "; `gangway template build` makes a template with more"

static const char no_registry[] =
    "the sandbox could not reach the npm registry, or lost it; try again, and if it has a network "
    "policy, allow the registry or use a template from `gangway template build` that has the CLI";

static const struct cause {
    const char *explanation;
    const char *signs[8];
} causes[] = {
    {"the sandbox's disk is full; remove some files there", {"ENOSPC", "EDQUOT", "No space left"}},
    {"the sandbox ran out of memory" NEEDS_MEMORY,
     {"ENOMEM", "out of memory", "allocation failed"}},
    {no_registry,
     {"ENOTFOUND", "EAI_AGAIN", "ECONNREFUSED", "ECONNRESET", "ETIMEDOUT", "UNREACH",
      "SOCKET_TIMEOUT"}},
};

static const char *explain(const gw_result *result, const char *complaint)
{
    if (result->out_of_memory)
        return "the sandbox ran out of memory" NEEDS_MEMORY;
    if (result->reason == GW_JOB_EXITED && result->code == 128 + 9)
        return "it was killed, as happens when a sandbox is short of memory" NEEDS_MEMORY;
    for (size_t i = 0; i < COUNT_OF(causes); i++)
        for (const char *const *sign = causes[i].signs; *sign; sign++)
            if (strstr(complaint, *sign))
                return causes[i].explanation;
    return result->message;
}

/* The last whole lines that fit in an error. */
static const char *last_lines(struct buf *text)
{
    while (text->len && text->data[text->len - 1] == '\n')
        buf_truncate(text, text->len - 1);
    if (text->len <= COMPLAINT_SHOWN)
        return buf_text(text);
    const char *tail = text->data + text->len - COMPLAINT_SHOWN, *end = strchr(tail, '\n');
    return end ? end + 1 : tail;
}

static gw_code conclude(struct install *install, const gw_result *result, gw_error *error)
{
    const struct pin *pin = &install->pin;
    if (result->status == 0) {
        loop_log(install->loop, GW_LOG_INFO, "installed %s %s (%" PRIu64 " s)", pin->title,
                 pin->version, seconds_spent(install));
        return GW_OK;
    }
    const char *why = explain(result, buf_text(&install->complaint));
    const char *said = last_lines(&install->complaint);
    install->lacks_registry = why == no_registry;
    return fail(error, GW_ERR_SETUP, "installing %s %s failed while %s: %s%s%s", pin->title,
                pin->version, install->step, why, *said ? "\n" : "", said);
}

/* ---- Where it comes from ---- */

static gw_code spawn(const struct install *install, const char *source, gw_job **job,
                     gw_error *error)
{
    const gw_job_options options = {
        .size = sizeof options,
        .argv = (const char *[]){"/bin/sh", "-c", install_script, "gangway-install",
                                 install->survey->folder, install->search->driver->name,
                                 install->pin.package, install->pin.program, source, NULL},
        .env = install->search->env,
        .timeout_ms = INSTALL_TIMEOUT_MS,
        .flags = GW_JOB_PROFILE,
    };
    return gw_spawn(gw_client_view(install->client), &options, job, error);
}

static gw_code see_through(struct install *install, gw_job *job, gw_error *error)
{
    (void)snprintf(install->step, sizeof install->step, "making its folder");
    gw_code code = follow(install, job, error);
    if (!code)
        code = conclude(install, gw_job_result(job), error);
    buf_free(&install->steps);
    buf_free(&install->complaint);
    return code;
}

static gw_code install_from(struct install *install, const char *source, gw_error *error)
{
    gw_job *job;
    gw_code code = spawn(install, source, &job, error);
    if (!code)
        code = see_through(install, job, error);
    gw_job_abandon(job);
    return code;
}

static bool can_download(const struct cli_survey *survey)
{
    return !survey->shares && (survey->has_pnpm || survey->has_npm);
}

static const char *package_manager(const struct cli_survey *survey)
{
    bool pnpm = survey->has_pnpm && (survey->memory_mb >= PNPM_MEMORY_MB || !survey->has_npm);
    return pnpm ? "pnpm" : "npm";
}

static gw_code install_by_host(struct install *install, gw_error *error)
{
    char *path = NULL;
    gw_code code = supply(install->client, &install->pin, install->survey->folder, &path, error);
    if (!code)
        code = install_from(install, path, error);
    free(path);
    return code;
}

/* Where the sandbox could do it too, GW_ERR_SETUP is only logged, and leaves `error` as it was. */
static gw_code try_host(struct install *install, gw_error *error)
{
    gw_error cause;
    gw_code code = install_by_host(install, &cause);
    if (code == GW_ERR_SETUP)
        loop_log(install->loop, GW_LOG_WARNING, "%s", cause.message);
    else if (code)
        fail_as(error, &cause);
    return code;
}

/* A sandbox that can download it does, since its network is usually the faster. */
static gw_code install_pinned(gw_client *client, const struct cli_search *search,
                              const struct cli_survey *survey, gw_error *error)
{
    struct install install = {.loop = client->loop,
                              .client = client,
                              .search = search,
                              .survey = survey,
                              .began = loop_now(client->loop),
                              .steps.max = COMPLAINT_KEPT};
    gw_code code =
        pin_for(&install.pin, search->driver->name, survey->machine, survey->libc, error);
    if (code || (!search->begun && (code = check_means(survey, &install.pin, error))))
        return code;
    if (!can_download(survey))
        return install_by_host(&install, error);

    if (search->offline && (code = try_host(&install, error)) != GW_ERR_SETUP)
        return code;
    code = search->begun ? see_through(&install, search->begun, error)
                         : install_from(&install, package_manager(survey), error);
    return install.lacks_registry && !search->offline ? try_host(&install, error) : code;
}

static gw_code choose(gw_client *client, struct cli_search *search, const struct cli_survey *survey,
                      gw_error *error)
{
    if (!*survey->installed && *survey->own && !search->pinned_only) {
        search->unproven = !has_word(survey->version, search->driver->release->version);
        buf_add_text(&search->program, survey->own);
        return GW_OK;
    }
    buf_printf(&search->program, "%s/%s", survey->folder, search->driver->name);
    return *survey->installed ? GW_OK : install_pinned(client, search, survey, error);
}

gw_code install_find(gw_client *client, struct cli_search *search, gw_error *error)
{
    struct cli_survey survey = {0};
    buf_clear(&search->program);
    search->unproven = false;
    gw_code code = survey_take(&survey, client, search, error);
    if (!code)
        code = choose(client, search, &survey, error);
    free(survey.text);
    return !code && search->program.failed ? fail_no_memory(error) : code;
}

static gw_code begin(struct install *install, struct head_start *start, gw_error *error)
{
    const struct cli_survey *survey = install->survey;
    const struct driver *driver = install->search->driver;
    start->is_ready = *survey->installed || has_word(survey->version, driver->release->version);
    if (start->is_ready || *survey->own || !can_download(survey) || install->search->offline)
        return GW_OK;
    gw_code code = pin_for(&install->pin, driver->name, survey->machine, survey->libc, error);
    if (code || (code = check_means(survey, &install->pin, error)))
        return code;
    loop_log(install->client->loop, GW_LOG_INFO, "installing %s %s in the background",
             install->pin.title, install->pin.version);
    return spawn(install, package_manager(survey), &start->job, error);
}

gw_code install_begin(gw_client *client, const struct cli_search *search, struct head_start *start,
                      gw_error *error)
{
    struct cli_survey survey = {0};
    struct install install = {.client = client, .search = search, .survey = &survey};
    gw_code code = survey_take(&survey, client, search, error);
    if (!code)
        code = begin(&install, start, error);
    free(survey.text);
    return code;
}
