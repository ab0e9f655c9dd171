/* The parts of a template build. The caller owns each recipe, buffer and list. */
#ifndef HOST_SANDBOX_E2B_TEMPLATE_TEMPLATE_H
#define HOST_SANDBOX_E2B_TEMPLATE_TEMPLATE_H

#include "host/core/string_list.h"
#include "host/sandbox/e2b/api.h"
#include "protocol/base/sha256.h"

#define TEMPLATE_NAME_CHARS  TEXT_ALNUM "-_./:"
#define TEMPLATE_BRIDGE_FILE "gangway-bridge" /* its name in the build's context */

/* ---- recipe.c: what goes into a template ---- */

/* The steps are `as_root`, then `options.setup`, and last a copy of the bridge, so that a new
 * bridge spoils no other step in E2B's cache. */
struct recipe {
    gw_template_options options; /* with the defaults filled in; its strings are borrowed */
    struct string_list as_root;
};

/* It leaves `as_root` empty, for the caller to fill. Free the recipe whatever happens. */
gw_code recipe_read(struct recipe *recipe, const gw_template_options *given, gw_error *error);
void recipe_free(struct recipe *recipe);
/* The body of the request that starts a build. */
void recipe_put_build(const struct recipe *recipe, const char *layer_hash, struct buf *out);
/* As a Dockerfile, for free(). */
gw_code recipe_print(const struct recipe *recipe, char **dockerfile, gw_error *error);

/* ---- build.c ---- */

gw_code template_build(gw_provider *provider, const struct recipe *recipe, gw_template_list **built,
                       gw_error *error);

/* ---- layer.c: the bridge, as E2B takes the files of a COPY step ---- */

/* The step's key in E2B's cache, which is the one that its SDKs would give the same file. */
void layer_hash(char hash[SHA256_HEX_LEN + 1]);
/* Uploads it, unless E2B has it already. `id` is the template's. */
gw_code layer_upload(gw_provider *provider, const char *id, const char *hash, gw_error *error);

/* ---- list.c ---- */

/* Adds a copy of `info` to `*list`, which starts as NULL. False if memory ran out. */
bool template_list_add(gw_template_list **list, const gw_template_info *info);
/* gw_template_remove(), which if `shielded` a cancel does not cut short. */
gw_code template_remove(gw_provider *provider, const char *name, bool shielded, gw_error *error);

#endif
