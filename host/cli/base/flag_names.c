#include "host/cli/base/flag_names.h"

#include <string.h>

#include "protocol/base/base.h"

#define NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"

static const struct {
    const char *name, *flag;
} flags[] = {
    {"GW_AGENT_DETACH", "--detach"},
    {"GW_AGENT_KEY_ON_HOST", "--key-on-host"},
    {"GW_TASK_PULL", "--pull"},
    {"GW_TASK_REDO", "--redo"},
    {"GW_TASK_WITH_SETUP", "--with-setup"},
    {"gw_task_options.check", "--check"},
    {"gw_task_options.exclude", "--exclude"},
    {"gw_task_options.include", "--include"},
    {"gw_task_options.name", "--name"},
    {"gw_task_options.patch", "--patch"},
    {"gw_task_options.push", "--push"},
    {"gw_task_options.save", "--save"},
};

void name_flags(char *text)
{
    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        size_t name_len = strlen(flags[i].name), flag_len = strlen(flags[i].flag);
        for (char *at = text; flag_len <= name_len && (at = strstr(at, flags[i].name)); at++) {
            if (strspn(at + name_len, NAME_CHARACTERS) > 0)
                continue;
            memcpy(at, flags[i].flag, flag_len);
            memmove(at + flag_len, at + name_len, strlen(at + name_len) + 1);
        }
    }
}
