#include "host/project/remote/clone.h"

#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "host/core/text.h"
#include "protocol/disk/disk.h"

#define ABBREVIATION_MIN 4 /* of a commit's id, as in git */

/* Each script gets the URL as $1, and no file holds it. Nothing goes on in the background. */
#define REMOTE                                                                                     \
    "url=$1\n"                                                                                     \
    "git() { command git -c gc.auto=0 -c maintenance.auto=0 -c remote.given.url=\"$url\" \"$@\"; " \
    "}\n"

static gw_code run_on(const struct clone *clone, const char *verb, struct local_run run,
                      gw_error *error)
{
    struct buf failure = {0};
    buf_printf(&failure, "cannot %s %s", verb, clone->url.shown.data);
    run.failure = buf_text(&failure);
    run.arguments[0] = clone->url.given.data;
    gw_code code = local_git_run(&clone->git, &run, error);
    buf_free(&failure);
    return code;
}

/* ---- Finding REF ---- */

struct wanted {
    struct buf ref; /* its full name, or the id of a commit */
    const char *hash;
};

/* `refs` has a line "ID\tNAME" for each. */
static bool lists(const struct buf *refs, const struct buf *name)
{
    const char *text = buf_text(refs);
    for (const char *tab = text; (tab = strchr(tab, '\t')); tab++)
        if (text_starts(tab + 1, buf_text(name)) && strchr("\n", tab[1 + name->len]))
            return true;
    return false;
}

static void find_named(const struct buf *refs, const char *ref, struct buf *name)
{
    static const char *const places[] = {"refs/heads/", "refs/tags/", "refs/", ""};
    char *branch = strstr(buf_text(refs), "ref: refs/heads/");
    if (strcmp(ref, "HEAD") == 0 && branch) {
        branch += strlen("ref: ");
        buf_add(name, branch, strcspn(branch, "\t"));
        return;
    }
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        if (!buf_printf(name, "%s%s", places[i], ref) || lists(refs, name))
            return;
        buf_clear(name);
    }
    if (strlen(ref) >= ABBREVIATION_MIN && text_is_made_of(ref, TEXT_DIGITS "abcdef"))
        buf_add_text(name, ref);
}

static gw_code find_ref(const struct clone *clone, struct wanted *wanted, gw_error *error)
{
    const char *ref = text_or(clone->url.ref.data, "HEAD"), *shown = clone->url.shown.data;
    struct buf refs = {0};
    struct local_run run = {.script = "git ls-remote --symref -- \"$1\" HEAD \"$2\"",
                            .arguments = {NULL, ref},
                            .output = &refs};
    gw_code code = run_on(clone, "clone", run, error);
    find_named(&refs, ref, &wanted->ref);
    const char *last = strrchr(buf_text(&refs), '\n');
    size_t id_len = refs.len > 0 ? strcspn(last ? last + 1 : refs.data, "\t") : strlen(ref);
    wanted->hash = id_len == OBJECT_ID_SIZE - 1 ? "sha256" : "sha1";
    buf_free(&refs);
    if (code || wanted->ref.failed)
        return code ? code : fail_no_memory(error);
    if (wanted->ref.len > 0)
        return GW_OK;
    if (clone->url.ref.len > 0)
        return fail(error, GW_ERR_NOT_FOUND, "%s has no branch, tag or commit %.200s", shown, ref);
    return fail(error, GW_ERR_NOT_FOUND,
                "%s is empty, or has no default branch; name one, as in URL#main", shown);
}

/* ---- Cloning ---- */

/* Not every server gives a commit by its id, and none by a part of that. Then all is fetched. It
 * may also send more than was asked for, so whatever REF does not lead to is dropped. */
static const char clone_script[] = REMOTE
    "GIT_DEFAULT_HASH=$3 command git init -q --template=\n"
    "fetch() { git fetch -q --no-tags --no-recurse-submodules --update-shallow given \"$@\"; }\n"
    "case $2 in\n"
    "refs/* | HEAD) fetch \"$2\"; id=FETCH_HEAD ;;\n"
    "*) id=$2; fetch \"$2\" 2>/dev/null || fetch 'refs/heads/*:refs/all/1/*' "
    "'refs/tags/*:refs/all/2/*' ;;\n"
    "esac\n"
    "commit=$(git rev-parse -q --verify \"$id^{commit}\") || { echo \"it has no commit $2\" >&2; "
    "exit 1; }\n"
    "git for-each-ref --format='delete %(refname)' | git update-ref --stdin\n"
    "git remote add origin \"$4\"\n"
    "check_out() { git -c core.hooksPath=/dev/null -c remote.lfsdefault=given checkout -q \"$@\"; "
    "}\n"
    "case $2 in\n"
    "refs/heads/*)\n"
    "    git update-ref \"refs/remotes/origin/${2#refs/heads/}\" \"$commit\"\n"
    "    check_out -B \"${2#refs/heads/}\" --track \"refs/remotes/origin/${2#refs/heads/}\" ;;\n"
    "refs/tags/*) git update-ref \"$2\" FETCH_HEAD; check_out --detach \"$commit\" ;;\n"
    "*) check_out --detach \"$commit\" ;;\n"
    "esac\n"
    "git reflog expire --expire=now --all\n"
    "git repack -a -d -q\n"
    "git prune\n"
    "echo \"$commit\"\n";

/* Names the folder as `git clone` would. */
static gw_code make_folder(struct clone *clone, gw_error *error)
{
    const char *url = clone->url.shown.data, *end = url + clone->url.shown.len;
    static const char *const endings[] = {"/", ".git", "/"};
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        while ((size_t)(end - url) >= strlen(endings[i]) &&
               text_starts(end - strlen(endings[i]), endings[i]))
            end -= strlen(endings[i]);
    const char *name = end;
    while (name > url && !strchr("/:", name[-1]))
        name--;
    bool is_usable = name + strspn(name, ".") < end;
    struct buf *folder = &clone->git.directory;
    struct fault fault;
    buf_clear(folder);
    if (!buf_printf(folder, "%s/clone/%.*s", clone->git.scratch.data,
                    is_usable ? (int)(end - name) : INT_MAX, is_usable ? name : "project"))
        return fail_no_memory(error);
    return make_directories(folder->data, 0777, &fault) ? GW_OK : fail_with_fault(error, &fault);
}

static gw_code fetch(struct clone *clone, const struct wanted *wanted, gw_error *error)
{
    struct buf commit = {0};
    struct local_run run = {
        .script = clone_script,
        .arguments = {NULL, wanted->ref.data, wanted->hash, clone->url.shown.data},
        .output = &commit,
    };
    gw_code code = run_on(clone, "clone", run, error);
    const char *last = strrchr(buf_text(&commit), '\n');
    (void)snprintf(clone->commit, sizeof clone->commit, "%s", last ? last + 1 : buf_text(&commit));
    buf_free(&commit);
    return code;
}

/* Their URLs are the repository's choice, so the user's credentials are not for them. */
static void warn_of_submodules(const struct clone *clone)
{
    int folder = open(clone_folder(clone), OPEN_DIRECTORY);
    if (folder >= 0 && faccessat(folder, ".gitmodules", F_OK, 0) == 0)
        loop_log(clone->git.loop, GW_LOG_WARNING,
                 "the submodules of %s are not cloned; a setup command can fetch public ones",
                 clone->url.shown.data);
    close_fd(&folder);
}

gw_code clone_open(struct clone *clone, gw_loop *loop, const char *source, gw_error *error)
{
    struct wanted wanted = {0};
    gw_code code = git_url_read(&clone->url, source, error);
    if (!code && !(code = local_git_open(&clone->git, loop, "", error)) &&
        !(code = make_folder(clone, error)) && !(code = find_ref(clone, &wanted, error)) &&
        !(code = fetch(clone, &wanted, error)))
        warn_of_submodules(clone);
    buf_free(&wanted.ref);
    return code;
}

void clone_close(struct clone *clone)
{
    local_git_close(&clone->git);
    git_url_free(&clone->url);
    *clone->commit = '\0';
}

/* ---- Branches ---- */

/* Sets $other to a branch that has the name $2, or leaves no room for it. */
#define FIND_IN_THE_WAY                                                                            \
    "other=\n"                                                                                     \
    "git ls-remote --heads given >\"$scratch/heads\"\n"                                            \
    "while read -r id ref; do\n"                                                                   \
    "    case $ref/ in \"refs/heads/$2\"/*) other=$ref ;; esac\n"                                  \
    "    case refs/heads/$2 in \"$ref\"/*) other=$ref ;; esac\n"                                   \
    "done <\"$scratch/heads\"\n"

/* The lease is for a ref that does not exist, so that none is moved, not even forward. */
#define SEND                                                                                       \
    "git push -q --no-follow-tags --recurse-submodules=no --force-with-lease=\"refs/heads/$2:\""

static const char check_script[] =
    REMOTE FIND_IN_THE_WAY "[ -z \"$other\" ] || { echo \"$other\"; exit; }\n" SEND
                           " --dry-run --no-verify given \"HEAD:refs/heads/$2\" >&2\n";

static const char send_script[] = REMOTE FIND_IN_THE_WAY
    "if [ -z \"$other\" ]; then\n"
    "    " SEND " given \"$3:refs/heads/$2\" >&2\n"
    "    echo \"$3\"\n"
    "elif [ \"$other\" = \"refs/heads/$2\" ] && git fetch -q --no-tags given \"$other\" &&\n"
    "    git diff-tree --quiet FETCH_HEAD \"$3\" --; then\n"
    "    git rev-parse FETCH_HEAD\n"
    "else\n"
    "    echo \"$other\"\n"
    "fi\n";

/* `answer` gets an id or nothing, unless the script names a branch that is in the way. */
static gw_code push(const struct clone *clone, struct local_run run, char answer[OBJECT_ID_SIZE],
                    gw_error *error)
{
    struct buf line = {0};
    run.output = &line;
    gw_code code = run_on(clone, "make a branch in", run, error);
    if (!code && text_starts(buf_text(&line), "refs/heads/"))
        code = fail(error, GW_ERR_EXISTS, "the branch %s exists already in %s; take a new name",
                    line.data + strlen("refs/heads/"), clone->url.shown.data);
    if (!code)
        (void)snprintf(answer, OBJECT_ID_SIZE, "%s", buf_text(&line));
    buf_free(&line);
    return code;
}

gw_code clone_check_branch(const struct clone *clone, const char *name, gw_error *error)
{
    char nothing[OBJECT_ID_SIZE];
    return push(clone, (struct local_run){.script = check_script, .arguments = {NULL, name}},
                nothing, error);
}

gw_code clone_send_branch(const struct clone *clone, const char *name, char commit[OBJECT_ID_SIZE],
                          gw_error *error)
{
    struct local_run run = {.script = send_script, .arguments = {NULL, name, commit}};
    return push(clone, run, commit, error);
}
