#include "protocol/base/signals.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

#define SIGNAL_MAX 64

/* In the order of Linux on x86-64 and Arm, whatever the host is. */
static const char *const names[] = {
    NULL,   "HUP",  "INT",  "QUIT", "ILL",    "TRAP",   "ABRT",  "BUS",  "FPE",  "KILL", "USR1",
    "SEGV", "USR2", "PIPE", "ALRM", "TERM",   "STKFLT", "CHLD",  "CONT", "STOP", "TSTP", "TTIN",
    "TTOU", "URG",  "XCPU", "XFSZ", "VTALRM", "PROF",   "WINCH", "IO",   "PWR",  "SYS",
};

const char *signal_name(int number, char out[SIGNAL_NAME_SIZE])
{
    if (number > 0 && (size_t)number < COUNT_OF(names))
        (void)snprintf(out, SIGNAL_NAME_SIZE, "%s", names[number]);
    else
        (void)snprintf(out, SIGNAL_NAME_SIZE, "%d", number);
    return out;
}

int signal_number(const char *name)
{
    if (strncasecmp(name, "SIG", 3) == 0)
        name += 3;
    for (int number = 1; number <= SIGNAL_MAX; number++) {
        char text[SIGNAL_NAME_SIZE];
        if (strcasecmp(name, signal_name(number, text)) == 0)
            return number;
        (void)snprintf(text, sizeof text, "%d", number);
        if (strcmp(name, text) == 0)
            return number;
    }
    return 0;
}
