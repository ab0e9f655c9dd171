/* The agents that Gangway can drive. A new one is a folder beside this file, and a row in
 * registry.c. Owns nothing. */
#ifndef HOST_AGENT_DRIVERS_REGISTRY_H
#define HOST_AGENT_DRIVERS_REGISTRY_H

#include "host/agent/drivers/driver.h"

#define AGENT_FORMAT 1 /* of a session's meta, notes and checkpoints */

/* Ends in NULL. The first is the default. */
extern const struct driver *const drivers[];

/* NULL if there is none of that name. */
const struct driver *driver_named(const char *name);
/* The driver that a job's meta names, or NULL if the job is not a session's. */
const struct driver *driver_of_meta(struct json meta);
enum wrapping wrapping_of_meta(struct json meta);

/* Lives until the end of the statement that made it. */
struct driver_names {
    char text[128];
};

/* For a message: "a, b or c", if `last_joint` is " or ". A NULL `fits` takes them all. */
struct driver_names driver_names(bool (*fits)(const struct driver *driver), const char *last_joint);

#endif
