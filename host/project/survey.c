#include "host/project/survey.h"

#include <stdlib.h>
#include <string.h>

#include "host/files/carry.h"
#include "host/project/aside.h"

/* How much of the new output of a set-up or a check is read, to know it again if it is remade. */
#define DIGEST_BUDGET (128 * MIB)
#define MAGIC_MAX     8
#define READS_AT_ONCE 32

struct project_survey {
    const gw_project *project;
    const struct project_history *history;
    gw_author by;
    struct manifest suspects; /* as the scan shows them; ENTRY_MISSING where it does not */
    struct manifest examined; /* some of those, with digests */
    bool has_new_rules;       /* a .gitignore is among the suspects */
    struct fault fault;
};

static gw_code scan(const gw_project *project, struct manifest *listed, gw_error *error)
{
    struct buf exclude = {0};
    if (!buf_printf(&exclude, "%s\n" NEVER_WORK "/" CLI_WORKTREES, buf_text(&project->exclude)))
        return fail_no_memory(error);
    struct walk walk = {
        .top = gw_project_directory(project),
        .exclude = exclude.data,
        .gitignore = true,
        .lineage = &project->lineage,
        .lenient = true, /* what another left unreadable must not hold up the agent's work */
    };
    gw_code code = scan_sandbox(project->view->client, &walk, listed, error);
    buf_free(&exclude);
    return code ? code : drop_worktrees(project, listed, error);
}

/* ---- Where to look ---- */

/* The clock ticks slowly, so a file that is as new as its record may have changed unseen. */
static bool looks_untouched(const struct project_history *history, const struct entry *known,
                            const struct entry *now)
{
    if (!known || !now || known->type != ENTRY_FILE)
        return entry_same(known, now);
    if (!entry_same_status(known, now))
        return false;
    if (known->action == ACTION_NONE || history_count(history) == 0)
        return now->ctime < history->pushed_at;
    return now->ctime == known->ctime &&
           (!known->digest || now->ctime < history_at(history, history_count(history) - 1)->time);
}

static int compare_looks(const void *left, const void *right)
{
    const struct entry *a = *(struct entry *const *)left, *b = *(struct entry *const *)right;
    if (a->size != b->size)
        return a->size < b->size ? -1 : 1;
    if (a->mtime != b->mtime)
        return a->mtime < b->mtime ? -1 : 1;
    if (a->mtime_ns != b->mtime_ns)
        return a->mtime_ns < b->mtime_ns ? -1 : 1;
    return strcmp(path_name(a->path), path_name(b->path));
}

/* To rename a directory changes no time of the files in it. So where files differ that are alike in
 * name, size and mtime, one may have taken another's place. `twins` gets one of each such kind. */
static bool find_twins(const struct manifest *tree, struct buf *twins)
{
    if (!buf_add(twins, buf_text(&tree->items), tree->items.len))
        return false;
    struct entry **entries = (struct entry **)(void *)twins->data;
    size_t count = 0;
    if (tree->count > 0)
        qsort((void *)entries, tree->count, sizeof(struct entry *), compare_looks);
    for (size_t i = 1; i < tree->count; i++)
        if (entries[i]->digest && !entry_same(entries[i - 1], entries[i]) &&
            compare_looks((void *)&entries[i - 1], (void *)&entries[i]) == 0)
            entries[count++] = entries[i - 1];
    buf_truncate(twins, count * sizeof(struct entry *));
    return true;
}

static bool has_twin(const struct buf *twins, const struct entry *entry)
{
    return entry && entry->type == ENTRY_FILE && twins->len > 0 &&
           bsearch((const void *)&entry, twins->data, twins->len / sizeof(struct entry *),
                   sizeof(struct entry *), compare_looks);
}

static gw_code find_suspects(struct project_survey *survey, gw_error *error)
{
    struct manifest listed = {0};
    struct buf twins = {0};
    gw_code code = find_twins(&survey->history->work, &twins)
                       ? scan(survey->project, &listed, error)
                       : fail_no_memory(error);
    struct pairing pairing = {.left = &survey->history->seen, .right = &listed};
    for (const struct entry *known, *now; !code && next_pair(&pairing, &known, &now);) {
        struct entry suspect = now ? *now : entry_missing(known->path);
        bool is_touched = !looks_untouched(survey->history, known, now);
        if (!*suspect.path || is_in_git(suspect.path) || !(is_touched || has_twin(&twins, now)))
            continue;
        survey->has_new_rules |= is_touched && strcmp(path_name(suspect.path), ".gitignore") == 0;
        if (!manifest_add(&survey->suspects, &suspect, &survey->fault))
            code = fail_with_fault(error, &survey->fault);
    }
    manifest_free(&listed);
    buf_free(&twins);
    return code;
}

/* True of what a set-up or a check made while it was ignored, and a change of rules now shows. */
static bool is_uncovered(const struct project_survey *survey, const struct entry *now)
{
    if (!survey->has_new_rules || manifest_find(&survey->history->seen, now->path))
        return false;
    gw_author by = history_author_at(survey->history, now->ctime);
    return by == GW_BY_SETUP || by == GW_BY_CHECK;
}

/* ---- Looking ---- */

/* The size of the largest files that the budget has room for, when the smallest go first. */
static uint64_t digest_limit(const struct manifest *files)
{
    for (uint64_t limit = DIGEST_BUDGET;; limit /= 2) {
        uint64_t total = 0;
        for (size_t i = 0; i < files->count; i++)
            total += manifest_at(files, i)->size <= limit ? manifest_at(files, i)->size : 0;
        if (total <= DIGEST_BUDGET)
            return limit;
    }
}

static bool is_worth_examining(const struct project_survey *survey, const struct entry *suspect,
                               uint64_t limit, uint32_t readable)
{
    bool is_in_work = manifest_find(&survey->history->work, suspect->path);
    /* What the scan lacks may only have become ignored. */
    if (suspect->type == ENTRY_MISSING)
        return is_in_work;
    if (suspect->type != ENTRY_FILE || is_uncovered(survey, suspect))
        return false;
    return survey->by == GW_BY_AGENT ||
           ((suspect->mode & readable) && (is_in_work || suspect->size <= limit));
}

/* Of a set-up's or a check's files, it reads only those whose mode has the bit `readable`. */
static gw_code examine(struct project_survey *survey, uint32_t readable, gw_error *error)
{
    struct manifest wanted = {0};
    uint64_t limit = digest_limit(&survey->suspects);
    bool ok = true;
    manifest_free(&survey->examined);
    for (size_t i = 0; ok && i < survey->suspects.count; i++) {
        const struct entry *suspect = manifest_at(&survey->suspects, i);
        if (is_worth_examining(survey, suspect, limit, readable))
            ok = manifest_add(&wanted, suspect, &survey->fault);
    }
    const gw_project *project = survey->project;
    gw_code code = ok ? fetch_digests(project->view->client, gw_project_directory(project), &wanted,
                                      &survey->examined, error)
                      : fail_with_fault(error, &survey->fault);
    manifest_free(&wanted);
    return code;
}

static bool is_shut(const struct entry *entry)
{
    return entry->type == ENTRY_DIRECTORY && (~entry->mode & (S_IRUSR | S_IXUSR));
}

static gw_code judge(struct project_survey *survey, struct manifest *changes, gw_error *error)
{
    struct pairing pairing = {.left = &survey->suspects, .right = &survey->examined};
    for (const struct entry *suspect, *examined; next_pair(&pairing, &suspect, &examined);) {
        const struct entry *now = examined ? examined : suspect;
        const struct entry *known = manifest_find(&survey->history->seen, now->path);
        bool is_same = entry_same(known, now);
        if (is_same && looks_untouched(survey->history, known, now))
            continue;
        bool is_work = !is_same && !is_uncovered(survey, now);
        if (is_work && survey->by == GW_BY_AGENT && is_shut(now))
            return fail(error, GW_ERR_NOT_ALLOWED,
                        "in the sandbox: cannot read %s/%.300s, whose mode is %03o",
                        gw_project_directory(survey->project), now->path, (unsigned)now->mode);
        if (!manifest_add_step(changes, now, is_work ? ACTION_MAKE : ACTION_SETTLE, &survey->fault))
            return fail_with_fault(error, &survey->fault);
    }
    return GW_OK;
}

/* ---- Programs that another built, and the agent only built again ---- */

static bool is_compiled(const char *path, const char *start, size_t len)
{
    static const struct {
        const char *suffix, *magic;
        size_t at, len;
    } kinds[] = {
        {"", "\177ELF", 0, 4},    {"", "!<arch>\n", 0, 8},
        {".wasm", "\0asm", 0, 4}, {".class", "\xca\xfe\xba\xbe", 0, 4},
        {".pyc", "\r\n", 2, 2},
    };
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        const char *suffix = path + excess(strlen(path), strlen(kinds[i].suffix));
        if (strcmp(suffix, kinds[i].suffix) == 0 && len >= kinds[i].at + kinds[i].len &&
            memcmp(start + kinds[i].at, kinds[i].magic, kinds[i].len) == 0)
            return true;
    }
    return false;
}

static bool is_remade(const struct project_history *history, const struct entry *change)
{
    return change->action == ACTION_MAKE && change->type == ENTRY_FILE &&
           entry_is_leaf(manifest_find(&history->seen, change->path)) &&
           !manifest_find(&history->work, change->path);
}

struct peek {
    struct entry *change;
    gw_reader *reader;
};

static gw_code peek_start(const gw_project *project, struct peek *peek, gw_error *error)
{
    struct buf path = {0};
    gw_read_options options = {.size = sizeof options, .length = MAGIC_MAX};
    gw_code code = buf_printf(&path, "%s/%s", gw_project_directory(project), peek->change->path)
                       ? gw_reader_open(project->view, path.data, &options, &peek->reader, error)
                       : fail_no_memory(error);
    buf_free(&path);
    return code;
}

static gw_code peek_finish(const struct peek *peek, gw_error *error)
{
    const void *start;
    size_t len;
    gw_code code = gw_reader_next(peek->reader, &start, &len, GW_FOREVER, error);
    if (!code && is_compiled(peek->change->path, start, len))
        peek->change->action = ACTION_SETTLE;
    return code == GW_END || code == GW_ERR_NOT_FOUND ? GW_OK : code;
}

static gw_code disown_rebuilt(const gw_project *project, struct manifest *changes, gw_error *error)
{
    gw_code code = GW_OK;
    for (size_t next = 0; !code && next < changes->count;) {
        struct peek peeks[READS_AT_ONCE] = {0};
        size_t count = 0;
        for (; !code && count < READS_AT_ONCE && next < changes->count; next++) {
            peeks[count].change = manifest_at(changes, next);
            if (is_remade(&project->history, peeks[count].change))
                code = peek_start(project, &peeks[count++], error);
        }
        for (size_t i = 0; i < count; i++) {
            if (!code)
                code = peek_finish(&peeks[i], error);
            gw_reader_close(peeks[i].reader);
        }
    }
    return code;
}

gw_code survey(const gw_project *project, gw_author by, struct manifest *changes, gw_error *error)
{
    struct project_survey survey = {.project = project, .history = &project->history, .by = by};
    gw_code code = find_suspects(&survey, error);
    if (!code && (code = examine(&survey, S_IRUSR, error)) == GW_ERR_NOT_ALLOWED &&
        by != GW_BY_AGENT)
        code = examine(&survey, S_IROTH, error); /* some are another user's, as after sudo */
    if (!code)
        code = judge(&survey, changes, error);
    if (!code && by == GW_BY_AGENT)
        code = disown_rebuilt(project, changes, error);
    manifest_free(&survey.suspects);
    manifest_free(&survey.examined);
    return code;
}
