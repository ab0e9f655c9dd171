#include "protocol/base/amount.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define DIGITS          "0123456789"
#define DURATION_MAX_MS (MINUTE_MS * 60 * 24 * 1000)

bool parse_whole_number(const char *text, uint64_t *number)
{
    errno = 0;
    *number = strtoull(text, NULL, 10);
    return *text && !text[strspn(text, DIGITS)] && errno == 0;
}

/* Returns what follows it, or NULL. strtod() would follow the caller's locale. */
static const char *read_decimal(const char *text, double *amount)
{
    size_t whole = strspn(text, DIGITS), point = text[whole] == '.';
    size_t fraction = strspn(text + whole + point, DIGITS);
    double divisor = 1;
    *amount = 0;
    for (size_t i = 0; i < whole + fraction; i++) {
        *amount = *amount * 10 + (text[i < whole ? i : i + point] - '0');
        divisor *= i < whole ? 1 : 10;
    }
    *amount /= divisor;
    return whole + fraction ? text + whole + point + fraction : NULL;
}

bool parse_duration(const char *text, uint64_t *ms)
{
    static const struct {
        const char *suffix;
        uint64_t ms;
    } units[] = {{"ms", 1},        {"", SECOND_MS},       {"s", SECOND_MS},
                 {"m", MINUTE_MS}, {"h", 60 * MINUTE_MS}, {"d", 24 * (60 * MINUTE_MS)}};
    double amount;
    const char *suffix = read_decimal(text, &amount);
    for (size_t i = 0; suffix && i < COUNT_OF(units); i++) {
        double exact = amount * (double)units[i].ms;
        if (strcmp(suffix, units[i].suffix) == 0 && exact <= (double)DURATION_MAX_MS) {
            *ms = (uint64_t)(exact + 0.999); /* so that a tiny time is not "no limit" */
            return true;
        }
    }
    return false;
}
