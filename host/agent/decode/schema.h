/* Checks a value against a JSON Schema, for an agent that does not do so itself. It knows the
 * keywords for types, members, items, choices, bounds and references within the schema. Others,
 * such as "pattern" and "format", admit anything. The caller owns all. */
#ifndef HOST_AGENT_DECODE_SCHEMA_H
#define HOST_AGENT_DECODE_SCHEMA_H

#include "protocol/base/json.h"

/* If the value does not fit, appends to `why` where in it, and which keyword it breaks. */
bool schema_admits(struct json schema, struct json value, struct buf *why);

#endif
