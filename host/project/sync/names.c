#include "host/project/sync/names.h"

#include <string.h>

#include "protocol/disk/entry.h"

/* docs/reference/sync.md lists these. */
const char guarded_names[] =
    /* editors */
    ".vscode\n*.code-workspace\n.devcontainer\n.devcontainer.json\n.theia\n.vs\n.zed\n.helix\n"
    ".idea\n*.ipr\n*.iws\n.run\n.fleet\n.externaltoolbuilders\n*.sublime-project\n.kateproject*\n"
    ".vim\n.vimrc\n.lvimrc\n.exrc\n.nvimrc\n.nvim.lua\n.lazy.lua\n.neoconf.json\n.dir-locals*.el\n"
    /* what their linters and formatters load as a file is opened */
    "eslint.config.*\n.eslintrc.*js\nprettier.config.*\n.prettierrc.*js\n.ycm_extra_conf.py\n"
    /* shells, and what they load on entering a directory */
    ".envrc\n.envrc.*\n.direnv\n.env\n.env*.local\n.env.leave\n.autoenv*\n.rvmrc\n.tool-versions\n"
    ".mise\n.mise*.toml\nmise.toml\nmise.*.toml\n**/mise/config*.toml\n**/mise/conf.d\n"
    "flake.nix\nshell.nix\ndevenv.nix\n.config\n.ssh\n.profile\n.bashrc\n.bash_profile\n"
    ".bash_login\n.bash_logout\n.zshrc\n.zshenv\n.zprofile\n.zlogin\n.zlogout\n"
    /* version control, and the managers of its hooks */
    ".git\n.gitconfig\n.gitmodules\n.lfsconfig\n.hg\n.jj\n.sl\n.githooks\n.git-hooks\n"
    ".husky\n.huskyrc*\nhusky.config.*\n.pre-commit-config.y*ml\nlefthook.y*ml\nlefthook.toml\n"
    "lefthook.json\nlefthook-local.*\n.lefthook*\n.lintstagedrc*\nlint-staged.config.*\n"
    ".overcommit.yml\n"
    /* agents */
    "gangway.json\n.gangway\n.claude\n.claude.json\n.mcp.json\n.codex\n.agents\n.gemini\n.qwen\n"
    ".opencode\nopencode.json\nopencode.jsonc\n.cursor\n.windsurf\n.continue\n.clinerules\n.roo\n"
    ".kilocode\n.kiro\n.amazonq\n.junie\n.pi\n.aider.conf.yml\n.acpxrc.json\n**/.github/hooks\n"
    /* what says which program a tool is, or runs as it starts */
    ".cargo\nrust-toolchain\nrust-toolchain.toml\n.npmrc\n.yarn\n.yarnrc\n.yarnrc.yml\n.pnp.*js\n"
    ".pnpmfile.*js\nbunfig.toml\n.mvn\n.gdbinit\n.lldbinit\n.pdbrc\n.rprofile\n.ghci\n";

const char installed_names[] = "node_modules\n.venv\nvenv\n**/.claude/worktrees\n";

const char way_names[] = ".github\nmise\n";

/* ---- Folding ---- */

/* The characters that Unicode folds to ASCII letters, and those that HFS+ overlooks. Each range
 * differs in its last byte alone. */
static const struct {
    const char *first;
    unsigned char last;
    const char *folded;
} lookalikes[] = {
    /* NOLINTBEGIN(misc-misleading-bidirectional): they are escaped, and are what is sought. */
    {"\xc3\x9f", 0x9f, "ss"},      {"\xe1\xba\x9e", 0x9e, "ss"}, {"\xc5\xbf", 0xbf, "s"},
    {"\xc4\xb0", 0xb1, "i"},       {"\xe2\x84\xaa", 0xaa, "k"},  {"\xef\xac\x80", 0x80, "ff"},
    {"\xef\xac\x81", 0x81, "fi"},  {"\xef\xac\x82", 0x82, "fl"}, {"\xef\xac\x83", 0x83, "ffi"},
    {"\xef\xac\x84", 0x84, "ffl"}, {"\xef\xac\x85", 0x86, "st"}, {"\xe2\x80\x8c", 0x8f, ""},
    {"\xe2\x80\xaa", 0xae, ""},    {"\xe2\x81\xaa", 0xaf, ""},   {"\xef\xbb\xbf", 0xbf, ""},
    /* NOLINTEND(misc-misleading-bidirectional) */
};

/* Returns how many bytes it took. */
static size_t fold_character(struct buf *out, const char *text)
{
    for (size_t i = 0; (unsigned char)*text >= 0x80 && i < COUNT_OF(lookalikes); i++) {
        const char *first = lookalikes[i].first;
        size_t last = strlen(first) - 1;
        if (strncmp(text, first, last) == 0 &&
            (unsigned char)text[last] >= (unsigned char)first[last] &&
            (unsigned char)text[last] <= lookalikes[i].last) {
            buf_add_text(out, lookalikes[i].folded);
            return last + 1;
        }
    }
    buf_add_char(out, (char)(*text >= 'A' && *text <= 'Z' ? *text - 'A' + 'a' : *text));
    return 1;
}

/* Windows drops dots and spaces from the end of a name, and takes what follows a colon for a
 * stream. */
bool fold_path(struct buf *out, const char *path)
{
    while (*path) {
        size_t start = out->len;
        const char *end = path + strcspn(path, "/");
        for (const char *at = path; at < end && (at == path || *at != ':');)
            at += fold_character(out, at);
        size_t len = out->len;
        while (len > start && strchr(". ", out->data[len - 1]))
            len--;
        buf_truncate(out, len > start ? len : out->len);
        path = end + (*end == '/');
        buf_add(out, end, (size_t)(path - end));
    }
    return buf_add_text(out, "");
}

/* ---- Opinions ---- */

/* A first rule that matches everything tells "no" from silence. */
bool opinions_read(struct opinions *opinions, const char *lines, size_t base)
{
    return ignore_add(&opinions->rules, "*\n", base) && ignore_add(&opinions->rules, lines, base);
}

enum opinion opinion_on(const struct opinions *opinions, const char *path, bool is_directory)
{
    return ignore_matches(&opinions->rules, 1, path, is_directory)   ? OPINION_YES
           : ignore_matches(&opinions->rules, 0, path, is_directory) ? OPINION_NONE
                                                                     : OPINION_NO;
}

size_t opinions_reach(const struct opinions *opinions, const char *path, bool is_directory)
{
    char way[ENTRY_PATH_MAX];
    size_t reach = 0;
    for (size_t len = 0, depth = 1; path[len]; depth++) {
        size_t start = len;
        len += 1 + strcspn(path + len + 1, "/");
        if (len >= sizeof way)
            break;
        memcpy(way + start, path + start, len - start);
        way[len] = '\0';
        enum opinion opinion = opinion_on(opinions, way, is_directory || path[len]);
        reach = opinion == OPINION_NO ? 0 : opinion == OPINION_YES && !reach ? depth : reach;
    }
    return reach;
}
