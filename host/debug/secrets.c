#include "host/debug/secrets.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "protocol/base/base.h"

/* One of its words ends in one of these, as in PGPASSWORD, but not in MAX_TOKENS. */
static bool suggests_secret(const char *name, size_t len)
{
    static const char *const endings[] = {"KEY",  "TOKEN", "SECRET",     "PASSWORD",    "PASSWD",
                                          "PASS", "AUTH",  "CREDENTIAL", "CREDENTIALS", "HEADERS"};
    for (size_t end = 1; end <= len; end++) {
        if (end < len && isalpha((unsigned char)name[end]))
            continue;
        for (size_t i = 0; i < COUNT_OF(endings); i++) {
            size_t ending = strlen(endings[i]);
            if (ending <= end && strncasecmp(name + end - ending, endings[i], ending) == 0)
                return true;
        }
    }
    return false;
}

/* NULL unless the value is a URL with one. */
static const char *url_password(const char *value, size_t *len)
{
    const char *user = strstr(value, "://");
    if (!user)
        return NULL;
    user += strlen("://");
    const char *colon = user + strcspn(user, ":@/");
    *len = *colon == ':' ? strcspn(colon + 1, "@/") : 0;
    return *len && colon[1 + *len] == '@' ? colon + 1 : NULL;
}

void gw_find_secrets(const char *const *variables,
                     void (*found)(void *user, const char *secret, size_t len), void *user)
{
    for (; variables && *variables; variables++) {
        const char *equals = strchr(*variables, '=');
        if (!equals)
            continue;
        size_t len;
        const char *value = equals + 1, *password = url_password(value, &len);
        bool is_path = value[0] == '/' && access(value, F_OK) == 0; /* as SSH_AUTH_SOCK is */
        if (!is_path && suggests_secret(*variables, (size_t)(equals - *variables)))
            found(user, value, strlen(value));
        if (password)
            found(user, password, len);
    }
}

static void note_found(void *is_found, const char *secret, size_t len)
{
    (void)secret;
    (void)len;
    *(bool *)is_found = true;
}

bool holds_secret(const char *variable)
{
    bool is_found = false;
    gw_find_secrets((const char *[]){variable, NULL}, note_found, &is_found);
    return is_found;
}
