#include "host/inspector/server.h"

#include <errno.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>
#include <sys/select.h>

#include "host/inspector/batch/runs.h"
#include "host/inspector/failure.h"
#include "host/inspector/routes.h"

#define CONNECTIONS_MAX 64U
#define IDLE_TIMEOUT_S  60U

struct inspector {
    struct site site;
    struct MHD_Daemon *daemon;
};

static gw_code start_daemon(struct inspector *inspector, uint16_t port, gw_error *error)
{
    struct sockaddr_in address = {
        .sin_family = AF_INET,
        .sin_port = htons(port),
        .sin_addr.s_addr = htonl(INADDR_LOOPBACK),
    };
    // clang-format off
    inspector->daemon = MHD_start_daemon(
        MHD_ALLOW_SUSPEND_RESUME, port, NULL, NULL, route_request, &inspector->site,
        MHD_OPTION_SOCK_ADDR, &address,
        MHD_OPTION_NOTIFY_COMPLETED, forget_request, NULL,
        MHD_OPTION_CONNECTION_LIMIT, CONNECTIONS_MAX,
        MHD_OPTION_CONNECTION_TIMEOUT, IDLE_TIMEOUT_S,
        MHD_OPTION_END);
    // clang-format on
    const union MHD_DaemonInfo *bound =
        inspector->daemon ? MHD_get_daemon_info(inspector->daemon, MHD_DAEMON_INFO_BIND_PORT)
                          : NULL;
    if (!bound)
        return FAILURE(error, GW_ERR_IO, "cannot listen on 127.0.0.1:%u: %s%s", port,
                       strerror(errno), port ? "; leave out --listen to get a free port" : "");
    return guard_init(&inspector->site.guard, bound->port, error);
}

gw_code inspector_start(gw_loop *loop, struct subject *subject, uint16_t port,
                        struct inspector **out, gw_error *error)
{
    struct inspector *inspector = *out = calloc(1, sizeof *inspector);
    if (!inspector)
        return NO_MEMORY(error);
    inspector->site.loop = loop;
    inspector->site.subject = subject;
    list_init(&inspector->site.streams);
    struct inspector_page *page = &inspector->site.page;
    bool is_made = page_make(page, true) &&
                   (!subject->batch || buf_add_text(&page->html, page_batch_markup()));
    gw_code code = is_made ? start_daemon(inspector, port, error) : NO_MEMORY(error);
    if (code != GW_OK) {
        inspector_stop(inspector);
        *out = NULL;
    }
    return code;
}

void inspector_stop(struct inspector *inspector)
{
    if (!inspector)
        return;
    streams_end(&inspector->site.streams);
    if (inspector->daemon)
        MHD_stop_daemon(inspector->daemon);
    if (inspector->site.subject->batch)
        runs_sweep(inspector->site.subject->batch, NULL);
    page_free(&inspector->site.page);
    free(inspector);
}

void inspector_put_address(const struct inspector *inspector, struct buf *out)
{
    const struct guard *guard = &inspector->site.guard;
    buf_printf(out, "http://127.0.0.1:%u/#secret=%s", guard->port, guard->secret.secret);
}

static uint64_t longest_wait_ms(struct inspector *inspector)
{
    uint64_t ms = list_is_empty(&inspector->site.streams) ? MINUTE_MS : FEED_SILENCE_MS;
    int of_loop = gw_loop_timeout(inspector->site.loop);
    if (of_loop >= 0)
        ms = min_u64(ms, (uint64_t)of_loop);
    MHD_UNSIGNED_LONG_LONG of_daemon;
    return MHD_get_timeout(inspector->daemon, &of_daemon) == MHD_YES ? min_u64(ms, of_daemon) : ms;
}

static bool wait_for_work(struct inspector *inspector, uint64_t ms)
{
    fd_set readable, writable, exceptional;
    FD_ZERO(&readable);
    FD_ZERO(&writable);
    FD_ZERO(&exceptional);
    int last = gw_loop_fd(inspector->site.loop);
    errno = EMFILE; /* the one reason that the sets cannot be made */
    if (last >= FD_SETSIZE)
        return false;
    FD_SET(last, &readable);
    if (MHD_get_fdset(inspector->daemon, &readable, &writable, &exceptional, &last) != MHD_YES)
        return false;
    struct timeval timeout = {(time_t)(ms / 1000), (suseconds_t)(ms % 1000 * 1000)};
    return select(last + 1, &readable, &writable, &exceptional, &timeout) >= 0 || errno == EINTR;
}

gw_code inspector_step(struct inspector *inspector, gw_error *error)
{
    bool woke = streams_wake(&inspector->site.streams);
    if (inspector->site.subject->batch)
        runs_sweep(inspector->site.subject->batch, &inspector->site.streams);
    if (!wait_for_work(inspector, woke ? 0 : longest_wait_ms(inspector)))
        return FAILURE(error, GW_ERR_IO, "cannot wait for requests: %s", strerror(errno));
    gw_loop_step(inspector->site.loop, 0);
    if (MHD_run(inspector->daemon) != MHD_YES)
        return FAILURE(error, GW_ERR_IO, "cannot serve requests: %s", strerror(errno));
    return GW_OK;
}
