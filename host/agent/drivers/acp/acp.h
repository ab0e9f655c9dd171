/* What the two halves of the Agent Client Protocol's driver share. */
#ifndef HOST_AGENT_DRIVERS_ACP_ACP_H
#define HOST_AGENT_DRIVERS_ACP_ACP_H

#include "host/agent/decode/meaning.h"
#include "host/agent/drivers/shared/lines.h"

extern const struct driver acp_driver;

#define ACP_VERSION 1

/* talk->offers holds the agent's capabilities until ACP_OPENED, and then the session's settings. */
enum acp_step {
    ACP_START,
    ACP_INITIALIZED,
    ACP_NOT_RESUMED,
    ACP_OPENED,
    ACP_MODE_SET,
    ACP_MODEL_SET
};

bool acp_read_output(struct conversation *talk, struct json line);
void acp_read_input(struct conversation *talk, struct json line);

#endif
