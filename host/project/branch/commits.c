#include "host/project/branch/commits.h"

#include <string.h>

#include "host/core/text.h"
#include "host/project/branch/fetch.h"
#include "host/project/branch/quarantine.h"

#define COMMITS_MAX     1000
#define COMMIT_SIZE_MAX (16 * MIB)
#define PUSHED_MESSAGE  "Changes that were uncommitted before the agent began\n"

/* One of the agent's. Its first two members lie in the listing. */
struct their_commit {
    const char *id, *parents; /* the parents, each with a space before it */
    bool is_lowest;           /* of those on the way down from HEAD by first parents */

    /* What has become of it. */
    char copy[OBJECT_ID_SIZE];
    struct moved_tree tree;
    bool is_on_branch; /* it stands on what the branch held before */
};

static const struct local_git *git_of(const struct commits *commits)
{
    return &commits->trees->target->git;
}

static void set_id(char to[OBJECT_ID_SIZE], const char *from)
{
    (void)snprintf(to, OBJECT_ID_SIZE, "%.*s", (int)strcspn(from, " "), from);
}

/* ---- Asking git ---- */

/* Each prints an id, or nothing. */
static const char tree_script[] = IN_QUARANTINE "git rev-parse --verify \"$1^{tree}\"\n";
static const char known_script[] =
    IN_QUARANTINE "git rev-list --missing=allow-any --ignore-missing --no-walk \"$1\"\n";
static const char ancestor_script[] =
    IN_QUARANTINE "! git merge-base --is-ancestor \"$1\" \"$2\" 2>/dev/null || echo \"$1\"\n";

static gw_code ask(const struct commits *commits, const char *script, const char *first,
                   const char *second, char id[OBJECT_ID_SIZE], gw_error *error)
{
    struct local_run run = {"git cannot read a commit", script, .arguments = {first, second}};
    return local_git_id(git_of(commits), run, id, error);
}

/* A commit counts as its own ancestor. */
static gw_code is_ancestor(const struct commits *commits, const char *older, const char *newer,
                           bool *answer, gw_error *error)
{
    char id[OBJECT_ID_SIZE] = "";
    gw_code code = ask(commits, ancestor_script, older, newer, id, error);
    *answer = *id;
    return code;
}

static gw_code stand_on(struct commits *commits, const char *commit, gw_error *error)
{
    set_id(commits->tip, commit);
    set_id(commits->tree, commits->trees->target->empty_tree);
    return *commit ? ask(commits, tree_script, commit, NULL, commits->tree, error) : GW_OK;
}

/* ---- Commits by the user ---- */

static void note_added(struct commits *commits, const char *id, const char *message)
{
    buf_printf(&commits->added, "%s%c%.*s%c", id, '\0', (int)strcspn(message, "\n"), message, '\0');
}

static const char commit_script[] = IN_QUARANTINE "git stripspace >\"$scratch/message\"\n"
                                                  "git commit-tree -F \"$scratch/message\" \\\n"
                                                  "    ${2:+-p \"$2\"} ${3:+-p \"$3\"} \"$1\"\n";

static gw_code commit_as_user(struct commits *commits, const char *tree, const char *message,
                              gw_error *error)
{
    struct buf text = {0};
    buf_add_text(&text, message);
    struct local_run run = {
        "git cannot commit", commit_script, {tree, commits->tip, commits->joined}, .input = &text};
    gw_code code = local_git_id(git_of(commits), run, commits->tip, error);
    set_id(commits->tree, tree);
    note_added(commits, commits->tip, message);
    *commits->joined = '\0';
    buf_free(&text);
    return code;
}

/* ---- Listing the agent's ---- */

/* Those of $1 that are neither the user's nor pulled yet, parents first. */
static const char list_script[] = IN_QUARANTINE
    "git rev-list --topo-order --reverse --parents -n \"$4\" \"$1\" --not --all $2 $3 --\n";

static size_t their_count(const struct commits *commits)
{
    return commits->theirs.len / sizeof(struct their_commit);
}

static struct their_commit *their_at(const struct commits *commits, size_t index)
{
    return (struct their_commit *)(void *)commits->theirs.data + index;
}

/* `id` may be followed by more. */
static struct their_commit *find_theirs(const struct commits *commits, const char *id)
{
    for (size_t i = their_count(commits); i-- > 0;)
        if (strncmp(their_at(commits, i)->id, id, strlen(commits->head)) == 0)
            return their_at(commits, i);
    return NULL;
}

static gw_code list_theirs(struct commits *commits, gw_error *error)
{
    char limit[sizeof "4294967295"];
    (void)snprintf(limit, sizeof limit, "%d", COMMITS_MAX + 1);
    struct local_run run = {"git cannot follow the agent's commits",
                            list_script,
                            {commits->head, commits->trees->base, commits->from, limit},
                            .output = &commits->listing};
    gw_code code = *commits->head ? local_git_run(git_of(commits), &run, error) : GW_OK;
    for (char *rest = commits->listing.data, *line; rest && (line = strtok_r(rest, "\n", &rest));) {
        struct their_commit commit = {.id = line, .parents = line + strcspn(line, " ")};
        if (!buf_add(&commits->theirs, &commit, sizeof commit))
            return fail_no_memory(error);
    }
    if (!code && their_count(commits) > COMMITS_MAX)
        return fail(error, GW_ERR_LIMIT,
                    "the sandbox has over %d new commits; if the agent fetched them, fetch them "
                    "here too, and pull again",
                    COMMITS_MAX);
    return code;
}

/* Finds the commit on which the agent built. There is none if its history began in the sandbox. */
static void find_ground(const struct commits *commits, char ground[OBJECT_ID_SIZE])
{
    struct their_commit *lowest = NULL;
    set_id(ground, commits->head);
    for (struct their_commit *commit; *ground && (commit = find_theirs(commits, ground));) {
        lowest = commit;
        set_id(ground, commit->parents + (*commit->parents != '\0'));
    }
    if (lowest)
        lowest->is_lowest = true;
}

/* ---- Where they go ---- */

/* A new branch starts where the agent did, be that another branch or an earlier commit, if what
 * was uncommitted can lie there. */
static gw_code begin_branch(struct commits *commits, const char *ground, gw_error *error)
{
    const struct trees *trees = commits->trees;
    char moved[OBJECT_ID_SIZE] = "";
    gw_code code = *ground ? trees_move_pushed(trees, ground, moved, error) : GW_OK;
    if (code || (code = stand_on(commits, *moved ? ground : trees->project->base.commit, error)))
        return code;
    const char *tree = text_or(moved, trees->pushed);
    bool was_clean = strcmp(tree, commits->tree) == 0;
    set_id(commits->onto, was_clean ? trees->base : trees->pushed);
    return was_clean ? GW_OK : commit_as_user(commits, tree, PUSHED_MESSAGE, error);
}

/* What a branch holds stays there, even if the agent has since amended or dropped it. */
static gw_code resume_branch(struct commits *commits, const char *ground, gw_error *error)
{
    const char *tip = commits->trees->target->tip;
    bool is_ahead = false;
    set_id(commits->onto, tip);
    gw_code code = is_ancestor(commits, tip, ground, &is_ahead, error);
    return code ? code : stand_on(commits, is_ahead ? ground : tip, error);
}

/* If the agent built on commits of the user's that the branch lacks, they are merged into it. */
static gw_code join(struct commits *commits, const char *ground, gw_error *error)
{
    bool is_held = false;
    gw_code code = is_ancestor(commits, ground, commits->tip, &is_held, error);
    if (!code && !is_held)
        code = is_ancestor(commits, ground, commits->from, &is_held, error);
    if (!is_held)
        set_id(commits->joined, ground);
    return code;
}

/* Finds the commit on which the agent's are to stand. Where set-up has led it does not count. */
static gw_code lay_ground(struct commits *commits, const char *ground, gw_error *error)
{
    bool is_foreign = false;
    gw_code code = *ground ? trees_find_foreign(commits->trees, ground, &is_foreign, error) : GW_OK;
    ground = is_foreign ? "" : ground;
    if (!code)
        code = *commits->trees->target->tip ? resume_branch(commits, ground, error)
                                            : begin_branch(commits, ground, error);
    return code || !*ground ? code : join(commits, ground, error);
}

/* The last pull's HEAD may have gone from the sandbox. Then the branch itself has to do. */
static gw_code fetch(struct commits *commits, gw_error *error)
{
    const struct trees *trees = commits->trees;
    const struct target *target = trees->target;
    const char *earlier = *target->tip ? target->pulled_head : trees->project->base.commit;
    gw_code code = fetch_commits(trees->project, target, earlier, commits->head, error);
    if (!code && *earlier)
        code = ask(commits, known_script, earlier, NULL, commits->from, error);
    if (!*commits->from)
        set_id(commits->from, *target->tip && *earlier ? target->tip : trees->base);
    return code;
}

/* ---- Copying the agent's ---- */

static const char read_script[] = IN_QUARANTINE "git cat-file commit \"$1\"; echo\n";
static const char write_script[] = IN_QUARANTINE "git hash-object -w -t commit --stdin\n";

/* A parent that an earlier pull had to write anew is known here only as a part of the branch. */
static const char kept_script[] =
    "git rev-list --missing=allow-any --ignore-missing --no-walk \"$1\"";

static void add_parent(struct buf *header, const char *id)
{
    if (*id && !strstr(buf_text(header), id))
        buf_printf(header, "parent %s\n", id);
}

/* Gives the commit its parents on this side, as lines of its header. */
static gw_code choose_parents(struct commits *commits, struct their_commit *commit,
                              const char *ground, struct buf *lines, gw_error *error)
{
    const char *next = commit->parents;
    if (commit->is_lowest) {
        add_parent(lines, commits->tip);
        add_parent(lines, commits->joined);
        *commits->joined = '\0';
        commit->is_on_branch = true;
        next += *next ? 1 + strlen(ground) : 0;
    }
    for (char id[OBJECT_ID_SIZE]; *next; next += 1 + strcspn(next + 1, " ")) {
        const struct their_commit *parent = find_theirs(commits, next + 1);
        set_id(id, parent ? parent->copy : next + 1);
        gw_code code = parent ? GW_OK : ask(commits, kept_script, id, NULL, id, error);
        if (code)
            return code;
        bool is_tip = !parent && (!*id || strcmp(id, ground) == 0);
        add_parent(lines, is_tip ? commits->tip : id);
        commit->is_on_branch |= parent ? parent->is_on_branch : is_tip;
    }
    return lines->failed ? fail_no_memory(error) : GW_OK;
}

/* Appends all of a commit but its tree, its parents, and the signatures that cover those. */
static void add_rest(struct buf *out, const char *text)
{
    static const char *const replaced[] = {"tree ", "parent ", "gpgsig", "mergetag "};
    for (bool is_kept = true; *text && *text != '\n';) {
        size_t len = strcspn(text, "\n");
        len += text[len] != '\0';
        is_kept |= *text != ' ';
        for (size_t i = 0; i < COUNT_OF(replaced); i++)
            is_kept &= !text_starts(text, replaced[i]);
        buf_add(out, text, is_kept ? len : 0);
        text += len;
    }
    buf_add_text(out, text);
}

static gw_code write_copy(struct commits *commits, struct their_commit *commit,
                          const struct buf *parents, gw_error *error)
{
    struct buf text = {.max = COMMIT_SIZE_MAX}, copy = {0};
    set_id(commit->copy, commit->id);
    struct local_run load = {
        "git cannot read a commit", read_script, {commit->copy}, .output = &text};
    struct local_run save = {"git cannot copy a commit", write_script, .input = &copy};
    gw_code code = local_git_run(git_of(commits), &load, error);
    buf_printf(&copy, "tree %s\n%s", commit->tree.id, buf_text(parents));
    bool is_same = !copy.failed && text_starts(buf_text(&text), copy.data) &&
                   text_starts(text.data + copy.len, "author ");
    add_rest(&copy, buf_text(&text));
    if (!code && !is_same)
        code = local_git_id(git_of(commits), save, commit->copy, error);
    const char *gap = strstr(buf_text(&text), "\n\n");
    note_added(commits, commit->copy, gap ? gap + strlen("\n\n") : "");
    buf_free(&text);
    buf_free(&copy);
    return code;
}

/* One that held nothing but what set-up changed is left out. Then it stands for its parent. */
static bool skip_if_foreign(const struct commits *commits, struct their_commit *commit,
                            const struct buf *parents)
{
    const struct their_commit *parent =
        *commit->parents ? find_theirs(commits, commit->parents + 1) : NULL;
    const char *id = parent ? parent->copy : commits->tip;
    if (parents->len != strlen("parent \n") + strlen(id) || !(parent || commit->is_lowest) ||
        strcmp(commit->tree.id, parent ? parent->tree.id : commits->tree) != 0 ||
        commit->tree.dropped == (parent ? parent->tree.dropped : 0))
        return false;
    set_id(commit->copy, id);
    return true;
}

static gw_code copy_commit(struct commits *commits, struct their_commit *commit, const char *ground,
                           gw_error *error)
{
    char id[OBJECT_ID_SIZE];
    struct buf parents = {0};
    set_id(id, commit->id);
    gw_code code = quarantine_check_size(git_of(commits), id, error);
    if (!code)
        code = choose_parents(commits, commit, ground, &parents, error);
    commit->tree = (struct moved_tree){
        .commit = id,
        .from = commits->from,
        .onto = commit->is_on_branch ? commits->onto : commits->from,
        .is_rootless = !*ground && commit->is_on_branch,
    };
    if (!code && !(code = trees_move(commits->trees, &commit->tree, error)) &&
        !skip_if_foreign(commits, commit, &parents))
        code = write_copy(commits, commit, &parents, error);
    buf_free(&parents);
    return code;
}

/* `tree` gets what the sandbox's HEAD comes to. */
static gw_code copy_all(struct commits *commits, const char *ground, char tree[OBJECT_ID_SIZE],
                        gw_error *error)
{
    size_t count = their_count(commits);
    gw_code code = GW_OK;
    for (size_t i = 0; !code && i < count; i++)
        code = copy_commit(commits, their_at(commits, i), ground, error);
    if (!code && count > 0)
        code = stand_on(commits, their_at(commits, count - 1)->copy, error);
    set_id(tree, commits->tree);
    if (code || !*commits->joined)
        return code;
    struct moved_tree moved = {commits->head, commits->from, .onto = commits->onto};
    code = trees_move(commits->trees, &moved, error);
    set_id(tree, moved.id);
    return code;
}

gw_code commits_make(struct commits *commits, const char *message, gw_error *error)
{
    char ground[OBJECT_ID_SIZE], tree[OBJECT_ID_SIZE];
    gw_code code = fetch(commits, error);
    if (code || (code = list_theirs(commits, error)))
        return code;
    find_ground(commits, ground);
    code = lay_ground(commits, ground, error);
    size_t before_work = commits->added.len;
    if (code || (code = copy_all(commits, ground, tree, error)) ||
        (code = trees_finish(commits->trees, tree, error)))
        return code;
    bool has_rest = strcmp(tree, commits->tree) != 0 || *commits->joined;
    commits->has_work = has_rest || commits->added.len > before_work;
    if (has_rest || !*commits->tip)
        code = commit_as_user(commits, tree, message, error);
    return !code && commits->added.failed ? fail_no_memory(error) : code;
}

void commits_free(struct commits *commits)
{
    buf_free(&commits->added);
    buf_free(&commits->listing);
    buf_free(&commits->theirs);
}
