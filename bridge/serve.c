#include "bridge/serve.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "bridge/clients/dispatch.h"
#include "bridge/clients/spawns.h"
#include "bridge/clients/tokens.h"
#include "bridge/control.h"
#include "bridge/files/ops.h"
#include "bridge/guardian.h"
#include "bridge/jobs/journal/store.h"
#include "bridge/jobs/ops.h"
#include "bridge/jobs/process/run.h"
#include "bridge/jobs/recovery.h"
#include "bridge/net/listener.h"
#include "bridge/net/server.h"
#include "bridge/os/bridge.h"
#include "bridge/os/daemon.h"
#include "bridge/os/hardening.h"
#include "bridge/os/log.h"
#include "bridge/os/loop.h"
#include "bridge/os/state.h"
#include "bridge/os/system.h"
#include "bridge/status.h"
#include "bridge/tunnels/ops.h"
#include "protocol/base/encoding.h"
#include "protocol/disk/disk.h"

#define SHARED_MEMORY   (20 * MIB)
#define JOB_QUOTA_MAX   (1024 * MIB)
#define TOTAL_QUOTA_MAX (4 * JOB_QUOTA_MAX)

const struct op *const served_ops[] = {job_ops, file_ops, tunnel_ops, token_ops, bridge_ops, NULL};

/* Nothing of our caller's may reach a job, and no later descriptor may land on 0 to 2. */
static bool tidy_inheritance(void)
{
    close_from(STDERR_FILENO + 1);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) != fd)
            return false;
    sigset_t none;
    sigemptyset(&none);
    return unsetenv("E2B_API_KEY") == 0 && unsetenv("E2B_ACCESS_TOKEN") == 0 &&
           unsetenv("GANGWAY_TOKEN") == 0 && sigprocmask(SIG_SETMASK, &none, NULL) == 0 &&
           signal(SIGPIPE, SIG_IGN) != SIG_ERR && signal(SIGXFSZ, SIG_IGN) != SIG_ERR;
}

static bool raise_open_files_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) < 0)
        return false;
    bridge.open_files_limit = limit.rlim_cur;
    limit.rlim_cur = min_u64(limit.rlim_max, OPEN_FILES_MAX);
    return setrlimit(RLIMIT_NOFILE, &limit) == 0;
}

static bool name_instance(struct fault *fault)
{
    uint8_t random[WIRE_ID_LEN / 2];
    if (getrandom(random, sizeof random, 0) != (ssize_t)sizeof random)
        return fault_set_errno(fault, errno, "cannot set the process up");
    hex_encode(random, sizeof random, bridge.instance);
    return true;
}

static bool identify(const char *argv0)
{
    /* The link in /proc stays good when the file is replaced or removed. */
    bridge.program = access("/proc/self/exe", X_OK) == 0 ? "/proc/self/exe" : argv0;
    bridge.directory = getcwd(NULL, 0);
    return bridge.directory != NULL;
}

static bool prepare_process(const char *argv0, struct fault *fault)
{
    if (!tidy_inheritance() || !raise_open_files_limit() || !identify(argv0) || !harden_process())
        return fault_set_errno(fault, errno, "cannot set the process up");
    return true;
}

/* By default the journals leave the sandbox three quarters of the disk that was free. */
static void set_quotas(const struct serve_options *options)
{
    struct statvfs disk;
    uint64_t total = TOTAL_QUOTA_MAX;
    if (statvfs(bridge.state_dir, &disk) == 0)
        total = min_u64(total, ((uint64_t)disk.f_bavail * disk.f_frsize + store_total_size()) / 4);
    bridge.total_quota = options->total_quota ? options->total_quota : max_u64(total, 16 * MIB);
    bridge.job_quota =
        options->job_quota ? options->job_quota : min_u64(JOB_QUOTA_MAX, bridge.total_quota / 2);
}

static void on_ending_signal(uv_signal_t *handle, int number)
{
    (void)handle;
    (void)number;
    bridge_end(STOPPING);
}

static bool heed_endings(struct fault *fault)
{
    static const int endings[] = {SIGTERM, SIGINT, SIGHUP};
    static uv_signal_t handles[COUNT_OF(endings)];
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        if (endings[i] == SIGHUP && signal(SIGHUP, SIG_IGN) == SIG_IGN)
            continue; /* under nohup */
        int status = uv_signal_init(bridge.loop, &handles[i]);
        if (status < 0 || (status = uv_signal_start(&handles[i], on_ending_signal, endings[i])) < 0)
            return fault_set_errno(fault, -status, "cannot handle signals");
    }
    return true;
}

static bool take_sockets(const struct serve_options *options, struct fault *fault)
{
    struct predecessor old = {.listener = -1};
    if (options->replace && !control_replace(options->state_dir, &old, fault))
        return false;
    if (options->has_no_port) {
        close_fd(&old.listener);
    } else if (old.listener >= 0) {
        listener_inherit(old.listener);
        bridge.port = old.port;
    } else if (!listener_bind(options->bind, &bridge.port, fault)) {
        return false;
    }
    return old.has_left || (state_claim(options->state_dir, fault) && control_bind(fault));
}

/* What the guardian holds for one bridge after another. */
static bool take_place(const struct serve_options *options, const char *argv0, struct fault *fault)
{
    return prepare_process(argv0, fault) && tokens_prepare(fault) && spawns_prepare(fault) &&
           (!options->token_sha256 || tokens_add(options->token_sha256, "owner", fault)) &&
           (!options->daemon || daemon_begin(fault)) && take_sockets(options, fault);
}

static bool start_services(const struct serve_options *options, struct fault *fault)
{
    if (!name_instance(fault) || !loop_create(fault) || !heed_endings(fault) ||
        !control_start(fault))
        return false;
    tokens_resume();
    loop_start_workers();
    dispatch_start(served_ops);
    files_start();
    /* The quotas depend on what is found, and nothing may be dropped until they are known. */
    bridge.job_quota = bridge.total_quota = INT64_MAX;
    if (!runs_start(fault) || !recover_jobs(fault))
        return false;
    set_quotas(options);
    return server_start(fault) && listener_start(server_adopt, fault) && log_start(fault);
}

void serve(const struct serve_options *options, const char *argv0, struct fault *fault)
{
    bridge.port = options->has_no_port ? 0 : (uint16_t)options->port;
    bridge.budget.left = SHARED_MEMORY;
    bridge.orphan_ms = options->orphan_timeout_s * SECOND_MS;
    if (!take_place(options, argv0, fault) || !guardian_begin(!options->daemon, fault))
        return;
    enum ending unfinished = bridge.ending;
    bridge.ending = SERVING;
    if (!start_services(options, fault))
        return;
    control_relieve_predecessor();
    if (!daemon_announce(fault))
        return;
    guardian_report();
    log_release();
    if (bridge.port)
        bridge_log("bridge " GW_VERSION " listens on port %u, as process %d", bridge.port,
                   (int)getpid());
    else
        bridge_log("bridge " GW_VERSION " runs with no port, as process %d", (int)getpid());
    if (unfinished)
        bridge_end(unfinished);
    sigset_t none;
    sigemptyset(&none);
    pthread_sigmask(SIG_SETMASK, &none, NULL);
    uv_run(bridge.loop, UV_RUN_DEFAULT);
    fault_set(fault, FAULT_IO, "the event loop ended");
}
