/* The transport over the stdio of a command that ends in `gangway-bridge connect --framed`, as with
 * ssh's ProxyCommand. Each connection runs the command anew, and owns it. */
#ifndef HOST_LINK_COMMAND_TRANSPORT_H
#define HOST_LINK_COMMAND_TRANSPORT_H

#include "host/link/transport.h"

extern const struct transport_ops command_transport;

#endif
