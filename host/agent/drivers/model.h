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

struct credential_kind {
    const char *variable;
    const char *given_as; /* the variable in which the CLI expects it; default: the same */
    const char *header;   /* that carries it to the API; NULL if a relay cannot add it */
    const char *url_variable, *default_url; /* NULL at a cloud provider */
    const struct companion *companions;     /* or NULL */
};

struct model_access {
    const struct credential_kind *kinds; /* in order of preference */
    const gw_model_endpoint *endpoints;
    const char *usual_key, *other_keys; /* for a message to suggest; the latter may be NULL */
    const char *url_variable;           /* in which the CLI expects the base URL */
    const struct relay_api *api;
    const struct relay_api *offline_api; /* the same, less what would open a closed network */
};

/* Vercel's AI Gateway, which serves the APIs of several vendors. */
#define GATEWAY_KEY_VARIABLE "AI_GATEWAY_API_KEY"
#define GATEWAY_URL_VARIABLE "AI_GATEWAY_BASE_URL"
#define GATEWAY_URL          "https://ai-gateway.vercel.sh"

#endif
