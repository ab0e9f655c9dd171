#include "tests/fuzz/cell/calls.h"

#include <unistd.h>

#include "host/link/client.h"
#include "protocol/base/encoding.h"
#include "protocol/disk/disk.h"
#include "tests/fuzz/cell/peer.h"

#define LOCAL_PORT 5000

#define OPTIONS(type, ...) (&(type){.size = sizeof(type), __VA_ARGS__})

bool calls_are_traced;

static const char *url;
static gw_loop *loop;
static gw_client *client;
static gw_view *view;
static gw_job *job;
static gw_project *project;
static gw_forward *forward;
static int local_socket = -1;

static gw_error error;
static uint32_t number; /* from the line */
static char plenty[600 * KIB];

/* ---- What the headers promise ---- */

/* Written apart from text_defuse(), which it checks. */
static void require_safe(const char *text, const char *allowed)
{
    REQUIRE(utf8_is_valid(text, strlen(text)));
    for (const uint8_t *at = (const uint8_t *)text; *at; at++) {
        bool is_control_code = *at < ' ' || *at == 0x7F || (*at == 0xC2 && at[1] < 0xA0);
        REQUIRE(!is_control_code || strchr(allowed, *at));
    }
}

static void require_json(const char *text)
{
    struct json_doc doc = {0};
    REQUIRE(!strchr(text, '\n') && json_exists(json_parse(&doc, text, strlen(text), 64)));
    json_doc_free(&doc);
}

static void require_inside(const char *path)
{
    struct buf slashed = {0};
    buf_printf(&slashed, "/%s/", path);
    REQUIRE(*path != '/' && !strstr(slashed.data, "/../"));
    buf_free(&slashed);
}

static void check_result(const gw_result *result)
{
    REQUIRE(result->reason >= GW_JOB_EXITED && result->reason <= GW_JOB_LOST);
    REQUIRE(result->status >= 0 && result->status <= UINT8_MAX);
    require_safe(result->message, "");
    require_json(result->json);
}

static void check_job(const gw_job_info *info)
{
    const char *lines[] = {info->id, info->state, info->command, info->blocked};
    for (size_t i = 0; i < COUNT_OF(lines) && lines[i]; i++)
        require_safe(lines[i], "");
    require_json(info->json);
    if (info->meta)
        require_json(info->meta);
    if (info->result)
        check_result(info->result);
}

static void check_change(void *user, const gw_change *change)
{
    (void)user;
    require_inside(change->path);
}

static void check_log(void *user, gw_log_level level, const char *message)
{
    (void)user;
    (void)level;
    if (calls_are_traced)
        (void)printf("  %.400s\n", message);
    require_safe(message, "");
}

/* ---- The link ---- */

static gw_code reconnect(void)
{
    calls_reset();
    loop->log_level = number % 2 || calls_are_traced ? GW_LOG_TRACE : GW_LOG_DEBUG;
    REQUIRE(gw_connect(loop,
                       OPTIONS(gw_client_options, .url = url, .token = "a-secret-token",
                               .give_up_ms = 2000, .flags = GW_CONNECT_ASYNC),
                       &client, &error) == GW_OK);
    view = gw_client_view(client);
    return GW_OK;
}

static gw_code retry(void)
{
    gw_client_retry(client);
    return gw_client_ready(client, GW_FOREVER, &error);
}

static gw_code list_tokens(void)
{
    gw_token_list *list;
    gw_code code = gw_tokens(client, &list, &error);
    for (size_t i = 0; list && i < list->count; i++) {
        require_safe(list->tokens[i]->id, "");
        require_safe(list->tokens[i]->name, "");
    }
    gw_token_list_free(list);
    return code;
}

static gw_code read_log(void)
{
    gw_bridge_log *log;
    gw_code code = gw_bridge_log_read(client, number, &log, &error);
    if (log)
        require_safe(log->text, "\n\t");
    gw_bridge_log_free(log);
    return code;
}

/* ---- Jobs ---- */

static gw_code abandon(void)
{
    gw_job_abandon(job);
    job = NULL;
    return GW_OK;
}

static gw_code spawn(void)
{
    abandon();
    return gw_spawn(view, OPTIONS(gw_job_options, .shell = "x", .flags = number), &job, &error);
}

static gw_code attach(void)
{
    abandon();
    return gw_attach(client, "j", OPTIONS(gw_attach_options, .from = 40, .flags = number), &job,
                     &error);
}

static gw_code read_records(void)
{
    gw_code code = GW_END;
    for (const gw_record *record; job && !(code = gw_job_next(job, &record, GW_FOREVER, &error));) {
        REQUIRE(record->next > record->offset && record->data[record->len] == '\0');
        REQUIRE(gw_job_offset(job) <= record->next);
    }
    if (job && gw_job_describe(job))
        check_job(gw_job_describe(job));
    if (job && gw_job_result(job))
        check_result(gw_job_result(job));
    return code;
}

static gw_code write_stdin(void)
{
    if (job && number == 0)
        gw_job_close_stdin(job);
    return job ? gw_job_write(job, plenty, number % sizeof plenty, &error) : GW_OK;
}

static gw_code send_input(void)
{
    return gw_job_send(client, "j", "key", plenty, number % sizeof plenty, &error);
}

static gw_code run(void)
{
    gw_output *output;
    gw_code code =
        gw_run(view, OPTIONS(gw_job_options, .shell = "x", .id = number % 2 ? "j" : NULL), plenty,
               number % sizeof plenty, &output, &error);
    if (output) {
        check_result(output->result);
        REQUIRE(output->out[output->out_len] == '\0' && output->err[output->err_len] == '\0');
    }
    gw_output_free(output);
    return code;
}

static gw_code list_jobs(void)
{
    gw_job_list *list;
    gw_code code = number == 2 ? gw_job_wait(client, "j", &list, &error)
                               : gw_jobs(client, number ? "j" : NULL, &list, &error);
    for (size_t i = 0; list && i < list->count; i++)
        check_job(list->jobs[i]);
    gw_job_list_free(list);
    return code;
}

/* ---- Files ---- */

static gw_code list_folder(void)
{
    gw_listing *listing;
    gw_code code = gw_listing_open(view, "tree", &listing, &error);
    for (const gw_file_info *info;
         !code && !(code = gw_listing_next(listing, &info, GW_FOREVER, &error));) {
        REQUIRE(*info->name && !strchr(info->name, '/'));
        require_inside(info->name);
    }
    gw_listing_close(listing);
    return code;
}

static gw_code read_content(void)
{
    char *data;
    size_t len;
    gw_code code = gw_file_read(view, "file", OPTIONS(gw_read_options, .max_size = number), &data,
                                &len, &error);
    REQUIRE(code ? !data : data[len] == '\0' && (number == 0 || len <= number));
    free(data);
    return code;
}

static gw_code write_content(void)
{
    return gw_file_write(view, "file", NULL, plenty, number % sizeof plenty, &error);
}

static gw_code watch_folder(void)
{
    gw_watch *watch;
    gw_code code = gw_watch_open(view, "tree", NULL, &watch, &error);
    for (const gw_change *change; !code && !(code = gw_watch_next(watch, &change, 500, &error));)
        check_change(NULL, change);
    gw_watch_close(watch);
    return code;
}

static const gw_copy_options *copy_options(bool excludes)
{
    static const char *const patterns[] = {"*.o", NULL};
    static gw_copy_options options = {.size = sizeof options, .on_change = check_change};
    options.exclude = excludes ? patterns : NULL;
    options.flags = number;
    return &options;
}

static gw_code download(void)
{
    return gw_download(view, "tree", TARGET, copy_options(true), &error);
}

static gw_code upload(void)
{
    return gw_upload(view, TARGET, "tree", copy_options(true), &error);
}

static gw_code open_project(void)
{
    gw_project_close(project);
    return number ? gw_push(view, TARGET, number % 2 ? "tree" : NULL, NULL, &project, &error)
                  : gw_project_open(view, NULL, &project, &error);
}

static gw_code pull(void)
{
    return project ? gw_pull(project, TARGET, copy_options(false), &error) : GW_OK;
}

static gw_code save_diff(void)
{
    return project ? gw_diff_save(project, TARGET "/patch", NULL, &error) : GW_OK;
}

/* ---- Tunnels ---- */

static gw_code close_forward(void)
{
    gw_forward_close(forward);
    forward = NULL;
    close_fd(&local_socket);
    return GW_OK;
}

/* The socket calls the forward, or with a reverse one is called, but never accepts. */
static void open_local_socket(bool listens)
{
    static const int on = 1;
    static const struct linger reset = {.l_onoff = 1};
    struct sockaddr_in address = {AF_INET, htons(LOCAL_PORT), {htonl(INADDR_LOOPBACK)}, {0}};
    const struct sockaddr *at = (struct sockaddr *)&address;
    int fd = local_socket = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    REQUIRE(setsockopt(fd, SOL_SOCKET, SO_LINGER, &reset, sizeof reset) == 0);
    REQUIRE(setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) == 0);
    if (listens)
        REQUIRE(bind(fd, at, sizeof address) == 0 && listen(fd, SOMAXCONN) == 0);
    else
        REQUIRE(connect(fd, at, sizeof address) == 0 && write(fd, "hello", 5) == 5);
}

/* The number's bits: 1 for a reverse one, 2 for no local socket, 4 for one that half-closes. */
static gw_code open_forward(void)
{
    close_forward();
    gw_code code = gw_forward_open(client,
                                   OPTIONS(gw_forward_options, .local_port = LOCAL_PORT,
                                           .remote_port = 80, .flags = number & GW_FORWARD_REVERSE),
                                   &forward, &error);
    if (code)
        return code;
    if (!(number & 2))
        open_local_socket(number & GW_FORWARD_REVERSE);
    if (number == 4)
        (void)shutdown(local_socket, SHUT_WR);
    return gw_forward_run(forward, 1000, &error);
}

/* ---- Any of them ---- */

static const struct {
    const char *name;
    gw_code (*make)(void);
} calls[] = {
    {"connect", reconnect},
    {"retry", retry},
    {"tokens", list_tokens},
    {"log", read_log},
    {"spawn", spawn},
    {"attach", attach},
    {"next", read_records},
    {"stdin", write_stdin},
    {"send", send_input},
    {"run", run},
    {"jobs", list_jobs},
    {"abandon", abandon},
    {"list", list_folder},
    {"read", read_content},
    {"write", write_content},
    {"watch", watch_folder},
    {"download", download},
    {"upload", upload},
    {"project", open_project},
    {"pull", pull},
    {"diff", save_diff},
    {"forward", open_forward},
    {"unforward", close_forward},
};

static void check_outcome(const char *name, gw_code code)
{
    bool has_failed = code > GW_END;
    if (calls_are_traced)
        (void)printf("%s: %s %s\n", name, gw_code_name(code), has_failed ? error.message : "");
    REQUIRE(strcmp(gw_code_name(code), "unknown") != 0 && code < GW_ERR_PAUSED);
    if (!has_failed)
        return;
    REQUIRE(error.code == code && *error.message);
    require_safe(error.message, "\n");
}

void calls_make(struct input line)
{
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        if (!take_word(&line, calls[i].name))
            continue;
        number = (uint32_t)take_number(&line);
        error = (gw_error){0};
        if (!client && calls[i].make != reconnect)
            reconnect();
        check_outcome(calls[i].name, calls[i].make());
        return;
    }
}

void calls_reset(void)
{
    abandon();
    close_forward();
    gw_project_close(project);
    project = NULL;
    if (client) {
        REQUIRE(client->mux.stream_count == 0);
        LIST_EACH (struct call, call, &client->calls, in_client)
            REQUIRE(call->is_unowned);
    }
    gw_client_free(client);
    client = NULL;
}

void calls_set_up(const char *bridge_url)
{
    url = bridge_url;
    REQUIRE(gw_loop_new(OPTIONS(gw_loop_options, .log = check_log, .proxy = ""), &loop, NULL) ==
            GW_OK);
}

gw_loop *calls_loop(void)
{
    return loop;
}

gw_client *calls_client(void)
{
    return client;
}
