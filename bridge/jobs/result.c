#include "bridge/jobs/result.h"

#include <errno.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "protocol/base/signals.h"

/* As shells and timeout(1) report them. */
enum {
    STATUS_TIMED_OUT = 124,
    STATUS_LOST = 125,
    STATUS_NOT_RUNNABLE = 126,
    STATUS_NOT_FOUND = 127,
    STATUS_SIGNALED = 128
};

static void put_verdict(struct buf *out, const char *reason, int status)
{
    json_put_text(out, "reason", reason);
    json_put_i64(out, "status", status);
}

static void explain_exec_failure(struct buf *message, const char *program, int error)
{
    if (error == ENOENT && program[0] == '/' && access(program, X_OK) == 0)
        buf_printf(message,
                   "%s is in the sandbox, but the libc that it was built for, or the interpreter "
                   "in its first line, is not",
                   program);
    else if (error == ENOENT)
        buf_printf(message,
                   "%s was not found in the sandbox; install it there, or give its full path",
                   program);
    else if (error == E2BIG)
        buf_printf(message,
                   "the arguments or environment of %s are too long (E2BIG; Linux takes 128 KiB in "
                   "one); pass the text through stdin or a file",
                   program);
    else
        buf_printf(message,
                   "%s cannot be run (%s); check that it is an executable program for this machine",
                   program, strerror(error));
}

static void put_not_started(struct buf *out, struct buf *message, const struct job *job)
{
    const struct spec *spec = &job->spec;
    int error = job->run.status;
    bool is_shortage = error == ENOMEM || error == EAGAIN || error == EMFILE || error == ENFILE;
    enum launch_step step = is_shortage ? LAUNCH_PREPARE : job->run.failed_step;
    put_verdict(out, "not_started",
                step == LAUNCH_EXECUTE && error == ENOENT ? STATUS_NOT_FOUND : STATUS_NOT_RUNNABLE);
    json_put_text(out, "cause", fault_code_of_errno(error));

    if (step == LAUNCH_EXECUTE)
        explain_exec_failure(message, spec->program, error);
    else if (step == LAUNCH_DIRECTORY)
        buf_printf(message,
                   "the directory %.200s cannot be entered (%s); make it first, or choose another",
                   spec->cwd ? spec->cwd : ".", strerror(error));
    else if (step == LAUNCH_USER && error == ENOENT)
        buf_printf(message, "the sandbox has no user named %s; add one first, or choose another",
                   spec->user);
    else if (step == LAUNCH_USER)
        buf_printf(message,
                   "the bridge cannot become %s (%s); start the bridge as root, or use sudo in the "
                   "command",
                   spec->user, strerror(error));
    else
        buf_printf(message, "the bridge could not start %s: %s%s", spec->program, strerror(error),
                   error == EAGAIN ? "; the sandbox has too many processes, so stop some" : "");
}

/* A job that was asked to stop has a likelier reason to have failed. */
static void put_memory(struct buf *out, struct buf *message, const struct job *job)
{
    enum oom_evidence evidence = job->run.out_of_memory;
    if (evidence == OOM_NONE || (evidence == OOM_LIKELY && job_was_stopped(job)))
        return;
    json_put_bool(out, "out_of_memory", true);
    buf_add_text(message, evidence == OOM_CERTAIN
                              ? " because the sandbox ran out of memory"
                              : "; the sandbox ran out of memory while it ran, and the kernel "
                                "killed a process, probably one of this job's");
}

static void put_exit(struct buf *out, struct buf *message, const struct job *job)
{
    const struct run *run = &job->run;
    bool by_signal = WIFSIGNALED(run->status);
    if (job->timed_out) {
        put_verdict(out, "timed_out", STATUS_TIMED_OUT);
        buf_add_text(message, "timed out, and ");
    } else if (by_signal) {
        put_verdict(out, "signaled", STATUS_SIGNALED + WTERMSIG(run->status));
    } else {
        put_verdict(out, "exited", WEXITSTATUS(run->status));
    }

    char name[SIGNAL_NAME_SIZE];
    if (by_signal) {
        json_put_text(out, "signal", signal_name(WTERMSIG(run->status), name));
        buf_printf(message, "was ended by signal %s", name);
    } else {
        json_put_i64(out, "code", WEXITSTATUS(run->status));
        buf_printf(message, "exited with code %d", WEXITSTATUS(run->status));
    }
    put_memory(out, message, job);
}

static void put_circumstances(struct buf *out, struct buf *message, const struct job *job)
{
    if (job_was_stopped(job))
        json_put_bool(out, "stopped", true);
    if (job->restarts > 0)
        json_put_u64(out, "restarts", job->restarts);
    if (job->spec.restart && job->quick_failures >= CRASH_LOOP_RUNS && job->run.status != 0) {
        json_put_bool(out, "crash_loop", true);
        buf_printf(message, "; it failed quickly %d times in a row, so it is not restarted",
                   CRASH_LOOP_RUNS);
    }
    if (job->run.has_survivors) {
        json_put_bool(out, "survivors", true);
        buf_add_text(message, "; some of its processes could not be killed");
    }
}

void result_put(struct buf *out, struct buf *message, const struct job *job)
{
    json_open_object(out, NULL);
    if (job->run.outcome == RUN_EXITED) {
        put_exit(out, message, job);
    } else if (job->run.outcome == RUN_NOT_STARTED) {
        put_not_started(out, message, job);
    } else {
        put_verdict(out, "lost", STATUS_LOST);
        buf_add_text(message, job->run.has_survivors
                                  ? "was lost, and its outcome is unknown"
                                  : "was lost: its keeper was killed, so its processes were too");
    }
    put_circumstances(out, message, job);
    json_put_text(out, "message", buf_text(message));
    json_close_object(out);
    out->failed |= message->failed;
}

void result_put_bridge_lost(struct buf *out)
{
    json_open_object(out, NULL);
    put_verdict(out, "lost", STATUS_LOST);
    json_put_text(out, "message",
                  "was lost: the bridge died while it ran, and its outcome is unknown");
    json_close_object(out);
}
