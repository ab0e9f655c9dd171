/* Gangway: run commands and coding agents in a sandbox, over a link that loses nothing.
 * Include this header alone. gangway/core.h states the rules that hold for every call. */
#ifndef GANGWAY_H
#define GANGWAY_H

#include "gangway/access.h"
#include "gangway/acp.h"
#include "gangway/agent.h"
#include "gangway/batch.h"
#include "gangway/client.h"
#include "gangway/config.h"
#include "gangway/core.h"
#include "gangway/debug.h"
#include "gangway/files.h"
#include "gangway/history.h"
#include "gangway/image.h"
#include "gangway/job.h"
#include "gangway/project.h"
#include "gangway/sandbox.h"
#include "gangway/sync.h"
#include "gangway/task.h"
#include "gangway/template.h"
#include "gangway/trajectory.h"
#include "gangway/tunnel.h"
#include "gangway/wrap.h"

#endif
