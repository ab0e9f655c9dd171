/* Which of the host's variables an agent is given: those of one kind of credential, and no others.
 * A `struct credentials` owns its strings. docs/reference/credentials.md has the table. */
#ifndef HOST_AGENT_CREDENTIALS_CREDENTIALS_H
#define HOST_AGENT_CREDENTIALS_CREDENTIALS_H

#include "host/agent/drivers/registry.h"

struct credentials {
    const struct credential_kind *kind;
    const char *chosen;      /* the variable that decided the kind; NULL if none was found */
    const char *secret;      /* its value */
    const char *given_as;    /* the variable in which the CLI expects it */
    const char *header;      /* that carries it to the API; NULL if a proxy cannot add it */
    const char *base_url;    /* NULL for a cloud provider's */
    struct string_list env;  /* all that the CLI is given, unless the key stays on the host */
    struct buf more_headers; /* "Name: value" lines that a proxy must add in the CLI's stead */
};

/* Looks in `env`, then in `credentials` or else the environment. NULL if there is none. */
const struct credential_kind *credentials_choose(const struct driver *driver,
                                                 const gw_agent_options *options);
/* Gathers the variables of that kind. False if memory ran out. */
bool credentials_find(struct credentials *found, const struct driver *driver,
                      const gw_agent_options *options);
void credentials_free(struct credentials *found);
/* What `env` has for the variable that "NAME" or "NAME=value" names, or NULL. */
const char *credentials_value(const struct credentials *found, const char *variable);

/* Where the agent would call its model, even with no credential; NULL at a cloud provider. */
const char *credentials_model_url(const struct driver *driver, const gw_agent_options *options);
/* In which the agent expects the base URL of its usual API, or NULL. */
const char *credentials_url_variable(const struct driver *driver);
gw_code credentials_missing(const struct driver *driver, const gw_agent_options *options,
                            gw_error *error);
/* Whether "NAME=value" holds, or selects, a credential for any agent. */
bool is_credential(const char *assignment);
/* Adds "NAME", which unsets it, for each of those. */
void unset_credentials(struct string_list *env);
/* Whether it is one of those, or holds headers of the user's own, which may carry a key too. */
bool is_model_secret(const char *assignment);

#endif
