/* How an agent gets to its model: the credentials that it takes, and the API that a host may relay
 * for it. These are a driver's constants, and every list ends in NULL. */
#ifndef HOST_AGENT_DRIVERS_MODEL_H
#define HOST_AGENT_DRIVERS_MODEL_H

#include <gangway.h>

#define VARIABLES(...) ((const char *const[]){__VA_ARGS__, NULL})

/* What a relay lets through, beside the headers that any HTTP client sends. */
struct relay_api {
    const char *base_path;         /* that the CLI's base URL ends in */
    const char *const *routes;     /* "METHOD /path", below that */
    const char *const *parameters; /* of a query, each as "name=" */
    const char *const *headers;    /* a name that ends in '-' is a prefix */
};

/* A variable that goes along with a credential. */
struct companion {
    const char *variable;
    /* Where the CLI would send its value, and so a relay must: after "Name: ", or after "" if it
     * is whole lines. NULL if it is no header. */
    const char *header_start;
};

/* One vendor's API, which others may serve too. */
struct model_api {
    const char *vendor;
    const char *url_variable; /* in which a CLI expects the base URL */
    const struct relay_api *relayed;
    const struct relay_api *relayed_offline; /* the same, less what would open a closed network */
};

struct credential_kind {
    const char *variable;
    const char *given_as; /* the variable in which the CLI expects it; default: the same */
    const char *header;   /* that carries it to the API; NULL if a relay cannot add it */
    const char *url_variable, *default_url; /* NULL at a cloud provider, */
    const struct model_api *api;            /* as is this */
    const struct companion *companions;     /* or NULL */
};

struct model_access {
    const struct credential_kind *const *kinds; /* in order of preference */
    const gw_model_endpoint *endpoints;
    const char *usual_key, *other_keys; /* for a message to suggest; the latter may be NULL */
    bool by_vendor; /* a model that is named "VENDOR/..." takes only that vendor's kinds */
};

#define KINDS(...) ((const struct credential_kind *const[]){__VA_ARGS__, NULL})

#endif
