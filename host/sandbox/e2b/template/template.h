/* The parts of a template build. The caller owns each recipe, buffer and list. */
#ifndef HOST_SANDBOX_TEMPLATE_H
#define HOST_SANDBOX_TEMPLATE_H

#include "host/sandbox/e2b/api.h"
#include "host/sandbox/provider.h"
#include "protocol/sha256.h"

#define TEMPLATE_BRIDGE_FILE "gangway-bridge" /* its name in the build's context */

/* ---- template_recipe.c: what goes into a template ---- */

/* The steps are `as_root`, then `options.setup`, and last a copy of the bridge, so that a new
 * bridge spoils no other step in E2B's cache. */
struct recipe {
    gw_template_options options; /* with the defaults filled in; its strings are borrowed */
    char **as_root;
};

/* Free the recipe whatever happens. */
gw_code recipe_read(struct recipe *recipe, const gw_template_options *given, gw_error *error);
void recipe_free(struct recipe *recipe);
/* The body of the request that starts a build. */
void recipe_put_build(const struct recipe *recipe, const char *layer_hash, struct buf *out);

/* ---- template_layer.c: the bridge, as E2B takes the files of a COPY step ---- */

/* The step's key in E2B's cache, which is the one that its SDKs would give the same file. */
void layer_hash(char hash[SHA256_HEX_LEN + 1]);
/* Uploads it, unless E2B has it already. `id` is the template's. */
gw_code layer_upload(gw_provider *provider, const char *id, const char *hash, gw_error *error);

/* ---- template_list.c ---- */

/* Adds a copy of `info` to `*list`, which starts as NULL. False if memory ran out. */
bool template_list_add(gw_template_list **list, const gw_template_info *info);

#endif
