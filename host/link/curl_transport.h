/* The transport for ws:// and wss://: a connection that libcurl makes, with its TLS and proxies. */
#ifndef HOST_LINK_CURL_TRANSPORT_H
#define HOST_LINK_CURL_TRANSPORT_H

#include "host/link/transport.h"

extern const struct transport_ops curl_transport;

#endif
