/* What other commands take from `gangway agent`: its options, the view of events, and sessions in
 * the place of jobs. */
#ifndef HOST_CLI_AGENT_AGENT_H
#define HOST_CLI_AGENT_AGENT_H

#include "host/cli/agent/options.h"
#include "host/cli/agent/session.h"
#include "host/cli/agent/view.h"

#endif
