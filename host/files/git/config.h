/* git's settings as they hold on this machine, read without git: the system's, the user's, a
 * repository's and the environment's, with their includes. See git-config(1).
 * A config starts zeroed, and owns its memory. */
#ifndef HOST_FILES_GIT_CONFIG_H
#define HOST_FILES_GIT_CONFIG_H

#include "protocol/base/fault.h"

/* A key is "section.name" or "section.Subsection.name", and but for the subsection in lower case.
 */
struct git_setting {
    const char *key, *value;
};

struct git_config {
    struct buf pairs; /* each key and value with a NUL, the weakest first */
};

/* `own` and `common` are a repository's directories, as real paths, or both NULL. */
bool git_config_read(struct git_config *config, const char *own, const char *common,
                     struct fault *fault);
void git_config_free(struct git_config *config);

/* Steps through the settings, from a zeroed one. */
bool git_config_next(const struct git_config *config, struct git_setting *setting);
/* The value that wins, or NULL. */
const char *git_config_get(const struct git_config *config, const char *key);

/* Appends `path`, with a leading ~ expanded; if it is relative, after the directory `base`. */
bool git_config_path(struct buf *out, const char *path, const char *base);
/* Appends the path of `name` in the user's directory of git's settings, if there is one. */
bool git_config_user_file(struct buf *out, const char *name);
/* Appends the content of a file, through any symlinks. One that is not there is empty. */
bool load_optional(const char *path, struct buf *out, struct fault *fault);

/* ---- The syntax (git_config_syntax.c) ---- */

typedef bool git_setting_fn(void *user, const struct git_setting *setting);
/* `shown` is the file's name, for messages. `take` sets the fault if it returns false. */
bool git_config_parse(const char *text, const char *shown, git_setting_fn *take, void *user,
                      struct fault *fault);
/* Appends a setting, under a header of its own. */
void git_config_put(struct buf *out, const char *key, const char *value);

#endif
