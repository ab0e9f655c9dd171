/* `gangway replay`: a recording, through the same decoder and views as a live run. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "host/cli/agent/agent.h"
#include "host/cli/debug/debug.h"
#include "host/cli/relay/view.h"
#include "protocol/base/encoding.h"

#define EXIT_INCOMPLETE 1
#define PAUSE_MAX_US    86400e6

const struct option_spec replay_options[] = {
    {"speed", 0, OPTION_TEXT, "N", "1 is the pace of the run, 2 twice that (default: no pauses)"},
    {"max-pause", 0, OPTION_DURATION, "D", "shorten longer pauses to this; implies --speed 1"},
    {"raw", 0, OPTION_FLAG, NULL,
     "also show an agent's stdio, and control codes even on a terminal"},
    {"format", 0, OPTION_TEXT, "atif", "print a session as one JSON trajectory instead"},
    {0},
};

struct outlet {
    FILE *file;
    bool is_guarded;  /* a terminal, which a recording's control codes must not reach */
    struct buf split; /* the start of a character that the next record ends */
};

struct replay {
    struct cli *cli;
    gw_recording *recording;
    gw_decoder *decoder;
    struct agent_view view;
    struct outlet out, err;
    double speed, max_pause_us; /* a speed of 0 makes no pauses */
    uint64_t last_us;           /* the time of the last record */
    double due_us;              /* when that was due, on our own clock */
};

/* ---- Pace ---- */

static bool read_pace(struct replay *replay)
{
    const struct cli *cli = replay->cli;
    const char *speed = cli_text(cli, "speed");
    char *end = NULL;
    replay->speed = speed ? strtod(speed, &end) : cli_has(cli, "max-pause");
    replay->max_pause_us =
        cli_has(cli, "max-pause") ? 1e3 * (double)cli_number(cli, "max-pause", 0) : PAUSE_MAX_US;
    return !speed || (replay->speed > 0 && (!*end || strcmp(end, "x") == 0));
}

static double now_us(void)
{
    return 1e3 * (double)cli_now_ms();
}

/* Each record is due after the one before was due, so that printing does not slow the pace. */
static void keep_pace(struct replay *replay, const gw_record *record)
{
    if (replay->speed <= 0 || record->type == GW_RECORD_GAP)
        return;
    double pause = (double)excess(record->time_us, replay->last_us) / replay->speed;
    pause = pause < replay->max_pause_us ? pause : replay->max_pause_us;
    replay->due_us = replay->last_us ? replay->due_us + pause : now_us();
    replay->last_us = record->time_us;
    for (double left; (left = replay->due_us - now_us()) >= 1e3;)
        poll(NULL, 0, left < 1e6 ? (int)(left / 1e3) : 1000);
}

/* ---- A job's own output ---- */

static size_t unfinished_character(const char *text, size_t len)
{
    for (size_t back = 1; back <= min_u64(len, 3); back++) {
        const char *start = text + len - back;
        if ((*start & 0xC0) != 0x80)
            return (*start & 0x80) && !utf8_char_len(start, back) ? back : 0;
    }
    return 0;
}

static bool pour(struct outlet *outlet, const gw_record *record)
{
    if (!outlet->is_guarded)
        return write_fully(fileno(outlet->file), record->data, record->len);
    struct buf *text = &outlet->split;
    for (size_t i = 0; i < record->len; i++)
        if (record->data[i] != '\r')
            buf_add_char(text, record->data[i]);
    size_t len = text->len - unfinished_character(buf_text(text), text->len);
    print_untrusted(outlet->file, buf_text(text), len);
    buf_drop_front(text, len);
    return !text->failed && fflush(outlet->file) == 0;
}

static int print_record(const gw_job_info *job, const gw_record *record)
{
    struct buf line = {0};
    record_put_json(&line, record);
    buf_truncate(&line, excess(line.len, strlen("}")));
    json_put_text(&line, "job", job->id);
    json_close_object(&line);
    return print_json_and_free(&line);
}

static int show_record(struct replay *replay, const gw_job_info *job, const gw_record *record)
{
    if (cli_has(replay->cli, "json"))
        return print_record(job, record);
    if (record->type != GW_RECORD_STDOUT && record->type != GW_RECORD_STDERR) {
        record_remark(job->id, record);
        return 0;
    }
    if (record->type == GW_RECORD_STDERR)
        return pour(&replay->err, record) ? 0 : EXIT_GANGWAY;
    return pour(&replay->out, record) ? 0 : stdout_failure();
}

/* ---- Jobs. These return an exit code, having said what went wrong. ---- */

static int show_events(struct replay *replay, const gw_record *record)
{
    const gw_event *event;
    gw_code code;
    gw_decoder_feed(replay->decoder, record);
    while (!(code = gw_decoder_next(replay->decoder, &event, &replay->cli->error)))
        if (!agent_view_show(&replay->view, event))
            return EXIT_GANGWAY;
    return code == GW_AGAIN ? 0 : cli_report(replay->cli);
}

static int play(struct replay *replay, const gw_job_info *job, bool as_events)
{
    struct cli *cli = replay->cli;
    gw_playback *playback;
    const gw_record *record;
    int status = 0;
    gw_code code = gw_playback_open(replay->recording, job->id, 0, &playback, &cli->error);
    while (!code && !status && !(code = gw_playback_next(playback, &record, &cli->error))) {
        keep_pace(replay, record);
        status = as_events ? show_events(replay, record) : show_record(replay, job, record);
    }
    gw_playback_close(playback);
    agent_view_break(&replay->view);
    return code && code != GW_END ? cli_report(cli) : status;
}

static void say_ending(const struct replay *replay, const gw_job_info *job, bool as_events)
{
    gw_diagnosis *diagnosis;
    if (job->result && !as_events)
        cli_say("job %s %s%s", job->id,
                job->result->reason == GW_JOB_NOT_STARTED ? "did not start: " : "",
                job->result->message);
    if (job->result || gw_recording_why(replay->recording, job->id, &diagnosis, NULL))
        return;
    cli_say("it was saved at this point. %s", diagnosis->sentence);
    gw_diagnosis_free(diagnosis);
}

static int play_jobs(struct replay *replay, const char *name)
{
    struct cli *cli = replay->cli;
    const gw_recording_info *info = gw_recording_describe(replay->recording);
    bool is_found = false, remarks = !cli_has(cli, "json");
    for (size_t i = 0; i < info->jobs->count; i++) {
        const gw_job_info *job = info->jobs->jobs[i];
        gw_decoder_begin(replay->decoder, job->id, job->meta);
        const gw_agent_status *agent = gw_decoder_describe(replay->decoder);
        if (name && strcmp(name, job->id) != 0 &&
            !(*agent->agent && strcmp(name, agent->session) == 0))
            continue;
        is_found = true;
        bool as_events = *agent->agent && !cli_has(cli, "raw");
        if (remarks && !as_events && !name && info->jobs->count > 1)
            cli_say("job %s: %s", job->id, job->command);
        int status = play(replay, job, as_events);
        if (status)
            return status;
        if (remarks)
            say_ending(replay, job, as_events);
    }
    if (info->damage)
        cli_say("%s", info->damage);
    if (name && !is_found)
        return cli_fail("the recording has no job or session named %s", name);
    return info->damage ? EXIT_INCOMPLETE : 0;
}

/* ---- A trajectory ---- */

static bool gather(void *json, const void *data, size_t len)
{
    buf_add(json, data, len);
    return true; /* a failure sticks, and printing reports it */
}

static int print_trajectory(struct cli *cli)
{
    static const char *const misfits[] = {"speed", "max-pause", "raw"};
    if (strcmp(cli_text(cli, "format"), "atif") != 0)
        return cli_fail("--format takes atif, not \"%s\"", cli_text(cli, "format"));
    for (size_t i = 0; i < COUNT_OF(misfits); i++)
        if (cli_has(cli, misfits[i]))
            return cli_fail("--%s does not go with --format", misfits[i]);
    gw_recording *recording;
    if (gw_recording_open(cli->args[0], &recording, &cli->error))
        return cli_report(cli);
    const char *damage = gw_recording_describe(recording)->damage;
    if (damage)
        cli_say("%s", damage);
    struct buf json = {0};
    gw_code code = gw_trajectory_write(recording, cli->args[1], gather, &json, &cli->error);
    buf_truncate(&json, excess(json.len, strlen("\n")));
    int status = code ? cli_report(cli) : print_json_and_free(&json);
    gw_recording_close(recording);
    return status || !damage ? status : EXIT_INCOMPLETE;
}

static struct outlet outlet_for(const struct cli *cli, FILE *file)
{
    return (struct outlet){.file = file,
                           .is_guarded = isatty(fileno(file)) && !cli_has(cli, "raw")};
}

int replay_command(struct cli *cli)
{
    if (cli_has(cli, "format"))
        return print_trajectory(cli);
    struct replay replay = {
        .cli = cli,
        .view = {.style = cli_has(cli, "json") ? VIEW_JSON : VIEW_TRANSCRIPT,
                 .verbose = cli_has(cli, "verbose")},
        .out = outlet_for(cli, stdout),
        .err = outlet_for(cli, stderr),
    };
    if (!read_pace(&replay))
        return cli_fail("--speed takes a number above 0, such as 0.5 or 10");
    int status = gw_recording_open(cli->args[0], &replay.recording, &cli->error) ||
                         gw_decoder_new(&replay.decoder, &cli->error)
                     ? cli_report(cli)
                     : play_jobs(&replay, cli->args[1]);
    gw_decoder_free(replay.decoder);
    gw_recording_close(replay.recording);
    buf_free(&replay.out.split);
    buf_free(&replay.err.split);
    return status;
}
