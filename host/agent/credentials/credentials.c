#include "host/agent/credentials/credentials.h"

#include <string.h>

#include "host/core/error.h"

extern char **environ;

static const char *value_of(const char *assignment, const char *name)
{
    size_t len = strlen(name);
    return strncmp(assignment, name, len) == 0 && assignment[len] == '=' ? assignment + len + 1
                                                                         : NULL;
}

/* The last one counts, and an empty one is unset. */
static const char *look_in(const char *const *list, const char *name)
{
    const char *value = NULL;
    for (; list && *list; list++) {
        const char *found = value_of(*list, name);
        value = found ? found : value;
    }
    return value && *value ? value : NULL;
}

static const char *const *host_variables(const gw_agent_options *options)
{
    return options->credentials ? options->credentials : (const char *const *)environ;
}

static const char *look_up(const gw_agent_options *options, const char *name)
{
    const char *value = look_in(options->env, name);
    return value ? value : look_in(host_variables(options), name);
}

static const struct credential_kind *const *kinds_of(const struct driver *driver)
{
    static const struct credential_kind *const none;
    return driver->model ? driver->model->kinds : &none;
}

static bool serves(const struct credential_kind *kind, const char *model)
{
    if (!model || !strchr(model, '/'))
        return true;
    size_t len = strlen(kind->api->vendor);
    return strncmp(model, kind->api->vendor, len) == 0 && model[len] == '/';
}

static const struct credential_kind *
choose_from(const char *const *list, const struct credential_kind *const *kinds, const char *model)
{
    for (; *kinds; kinds++) {
        const char *value = look_in(list, (*kinds)->variable);
        if (value && strcmp(value, "0") != 0 && strcmp(value, "false") != 0 &&
            serves(*kinds, model))
            return *kinds;
    }
    return NULL;
}

/* Returns the list's copy of the value. */
static const char *pass(struct credentials *found, const char *name, const char *value)
{
    const char *copy = value ? string_list_printf(&found->env, "%s=%s", name, value) : NULL;
    return copy ? value_of(copy, name) : NULL;
}

static void pass_companions(struct credentials *found, const struct companion *companion,
                            const gw_agent_options *options)
{
    for (; companion && companion->variable; companion++) {
        const char *value = pass(found, companion->variable, look_up(options, companion->variable));
        if (value && companion->header_start)
            buf_printf(&found->more_headers, "%s%s\n", companion->header_start, value);
    }
}

static const char *deciding_model(const struct driver *driver, const gw_agent_options *options)
{
    return driver->model && driver->model->by_vendor ? options->model : NULL;
}

const struct credential_kind *credentials_choose(const struct driver *driver,
                                                 const gw_agent_options *options)
{
    if (driver->relayable && options->flags & GW_AGENT_KEY_ON_HOST)
        return choose_from(options->env, driver->relayable, NULL);
    const char *model = deciding_model(driver, options);
    const struct credential_kind *kind = choose_from(options->env, kinds_of(driver), model);
    return kind ? kind : choose_from(host_variables(options), kinds_of(driver), model);
}

static const char *url_of(const struct credential_kind *kind, const gw_agent_options *options)
{
    const char *url = kind->url_variable ? look_up(options, kind->url_variable) : NULL;
    return url ? url : kind->default_url;
}

bool credentials_find(struct credentials *found, const struct driver *driver,
                      const gw_agent_options *options)
{
    const struct credential_kind *kind = credentials_choose(driver, options);
    if (!kind)
        return true;

    found->kind = kind;
    found->chosen = kind->variable;
    found->given_as = kind->given_as ? kind->given_as : kind->variable;
    found->header = kind->header;
    found->secret = pass(found, found->given_as, look_up(options, kind->variable));
    if (kind->url_variable)
        found->base_url = pass(found, kind->api->url_variable, url_of(kind, options));
    pass_companions(found, kind->companions, options);
    return !found->env.failed && !found->more_headers.failed;
}

void credentials_free(struct credentials *found)
{
    string_list_free(&found->env);
    buf_free(&found->more_headers);
    *found = (struct credentials){0};
}

const char *credentials_value(const struct credentials *found, const char *variable)
{
    size_t len = strcspn(variable, "=");
    for (const char *const *item = string_list_items(&found->env); *item; item++) {
        if (strncmp(*item, variable, len) == 0 && (*item)[len] == '=')
            return *item + len + 1;
    }
    return NULL;
}

const char *credentials_model_url(const struct driver *driver, const gw_agent_options *options)
{
    const struct credential_kind *kind = credentials_choose(driver, options);
    for (const struct credential_kind *const *each = kinds_of(driver); !kind && *each; each++) {
        if ((*each)->url_variable && serves(*each, deciding_model(driver, options)))
            kind = *each;
    }
    return kind ? url_of(kind, options) : NULL;
}

const char *credentials_url_variable(const struct driver *driver)
{
    const struct credential_kind *const *kind = kinds_of(driver);
    while (*kind && !(*kind)->api)
        kind++;
    return *kind ? (*kind)->api->url_variable : NULL;
}

static gw_code missing_for_model(const struct driver *driver, const char *model, gw_error *error)
{
    const char *usual = NULL;
    for (const struct credential_kind *const *kind = kinds_of(driver); *kind; kind++)
        usual = serves(*kind, model) && !(*kind)->given_as ? (*kind)->variable : usual;
    if (usual)
        return fail(error, GW_ERR_UNAUTHORIZED, "there is no credential for %.100s: set %s", model,
                    usual);
    return fail(error, GW_ERR_UNAUTHORIZED,
                "Gangway does not know the key for %.100s: use GW_AGENT_OWN_LOGIN, and give %s the "
                "key with gw_agent_options.env",
                model, driver->title);
}

gw_code credentials_missing(const struct driver *driver, const gw_agent_options *options,
                            gw_error *error)
{
    const struct model_access *model = driver->model;
    if (!model)
        return fail(error, GW_ERR_UNAUTHORIZED,
                    "GW_AGENT_KEY_ON_HOST must be told which key %s uses: name ANTHROPIC_API_KEY "
                    "or OPENAI_API_KEY with gw_agent_options.env",
                    driver->title);
    if (model->by_vendor && options->model && strchr(options->model, '/'))
        return missing_for_model(driver, options->model, error);
    return fail(error, GW_ERR_UNAUTHORIZED,
                "there is no credential for %s: set %s%s, or use GW_AGENT_OWN_LOGIN if the CLI in "
                "the sandbox is logged in already",
                driver->title, model->usual_key, model->other_keys ? model->other_keys : "");
}

bool is_credential(const char *assignment)
{
    for (const struct driver *const *driver = drivers; *driver; driver++) {
        for (const struct credential_kind *const *kind = kinds_of(*driver); *kind; kind++) {
            if (value_of(assignment, (*kind)->variable))
                return true;
        }
    }
    return false;
}

void unset_credentials(struct string_list *env)
{
    for (const struct driver *const *driver = drivers; *driver; driver++) {
        for (const struct credential_kind *const *kind = kinds_of(*driver); *kind; kind++)
            string_list_add(env, (*kind)->variable);
    }
}

static bool holds_headers(const struct companion *companion, const char *assignment)
{
    for (; companion && companion->variable; companion++) {
        if (value_of(assignment, companion->variable))
            return companion->header_start && !*companion->header_start;
    }
    return false;
}

bool is_model_secret(const char *assignment)
{
    for (const struct driver *const *driver = drivers; *driver; driver++) {
        for (const struct credential_kind *const *kind = kinds_of(*driver); *kind; kind++) {
            if (value_of(assignment, (*kind)->variable) ||
                holds_headers((*kind)->companions, assignment))
                return true;
        }
    }
    return false;
}
