/* Numbers and durations, as people write them in options and settings. */
#ifndef PROTOCOL_BASE_AMOUNT_H
#define PROTOCOL_BASE_AMOUNT_H

#include "protocol/base/base.h"

#define DURATION_EXAMPLES "500ms, 30s, 10m or 1h"

/* Decimal digits alone. */
bool parse_whole_number(const char *text, uint64_t *number);
/* Such as 500ms, 30s, 10m, 1.5h or 2d, up to 1000 days. A bare number is seconds. */
bool parse_duration(const char *text, uint64_t *ms);

#endif
