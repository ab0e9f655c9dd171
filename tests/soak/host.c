/* The host process that lives through a soak run. It only makes the library's calls: what to call,
 * and whether the answer is right, is decided by host.mjs and its users.
 *
 *   soak-host URL LANES      with the bridge's token in GANGWAY_TOKEN
 *
 * Each lane is a thread with a link of its own, and serves requests on descriptor 3, 4 and so on.
 * A field is a length and its bytes; numbers have four bytes, big-endian. A request is a count and
 * that many fields: a verb and its arguments. A reply is four fields: a code's name, an error
 * message, and the two outputs of the verb. */
#include <arpa/inet.h>
#include <gangway.h>
#include <malloc.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LANES_MAX  8
#define FIELDS_MAX 8
#define SLOTS      4
#define FIRST_FD   3
#define PING_MS    500

struct field {
    char *data; /* a NUL follows */
    size_t len;
};

/* A verb that opens or uses a handle takes its slot as the first argument. */
struct lane {
    pthread_t thread;
    const char *url;
    int fd;
    gw_loop *loop;
    gw_client *client;
    gw_view *view;
    gw_job *jobs[SLOTS];
    gw_watch *watches[SLOTS];
    gw_forward *forwards[SLOTS];
    gw_agent *agents[SLOTS];
    gw_project *projects[SLOTS];

    /* Of the request in hand. */
    struct field args[FIELDS_MAX];
    FILE *out, *err;
    gw_error error;
};

static void require(bool holds, const char *what)
{
    if (holds)
        return;
    fprintf(stderr, "soak-host: %s\n", what);
    _exit(EXIT_FAILURE);
}

static const char *text(const struct lane *lane, size_t index)
{
    require(lane->args[index].data, "an argument is missing");
    return lane->args[index].data;
}

static uint32_t number(const struct lane *lane, size_t index)
{
    return (uint32_t)strtoul(text(lane, index), NULL, 10);
}

static size_t slot(const struct lane *lane)
{
    require(number(lane, 1) < SLOTS, "there is no such slot");
    return number(lane, 1);
}

/* ---- Jobs ---- */

static gw_code do_spawn(struct lane *lane)
{
    const gw_job_options options = {.size = sizeof options,
                                    .id = text(lane, 2),
                                    .shell = text(lane, 3),
                                    .flags = number(lane, 4),
                                    .timeout_ms = number(lane, 5),
                                    .grace_ms = 200};
    return gw_spawn(lane->view, &options, &lane->jobs[slot(lane)], &lane->error);
}

static gw_code do_attach(struct lane *lane)
{
    const gw_attach_options options = {.size = sizeof options, .flags = number(lane, 3)};
    return gw_attach(lane->client, text(lane, 2), &options, &lane->jobs[slot(lane)], &lane->error);
}

static gw_code do_feed(struct lane *lane)
{
    return gw_job_write(lane->jobs[slot(lane)], text(lane, 2), lane->args[2].len, &lane->error);
}

static gw_code do_end_input(struct lane *lane)
{
    gw_job_close_stdin(lane->jobs[slot(lane)]);
    return GW_OK;
}

static gw_code do_resize(struct lane *lane)
{
    return gw_job_resize(lane->jobs[slot(lane)], (uint16_t)number(lane, 2),
                         (uint16_t)number(lane, 3), &lane->error);
}

/* Reads until that many bytes of stdout have come, or the end. */
static gw_code do_read(struct lane *lane)
{
    gw_job *job = lane->jobs[slot(lane)];
    gw_code code = GW_OK;
    const gw_record *record;
    while (ftell(lane->out) < number(lane, 2) &&
           (code = gw_job_next(job, &record, GW_FOREVER, &lane->error)) == GW_OK) {
        if (record->type == GW_RECORD_STDOUT || record->type == GW_RECORD_STDERR)
            fwrite(record->data, 1, record->len,
                   record->type == GW_RECORD_STDOUT ? lane->out : lane->err);
    }
    gw_job_acknowledge(job);
    return code == GW_END ? GW_OK : code;
}

/* Gives the result, if it has been read. */
static gw_code do_close_job(struct lane *lane)
{
    gw_job **job = &lane->jobs[slot(lane)];
    if (gw_job_result(*job))
        fputs(gw_job_result(*job)->json, lane->out);
    gw_job_close(*job);
    *job = NULL;
    return GW_OK;
}

static gw_code do_send(struct lane *lane)
{
    return gw_job_send(lane->client, text(lane, 1), text(lane, 2), text(lane, 3), lane->args[3].len,
                       &lane->error);
}

static gw_code do_signal(struct lane *lane)
{
    return gw_job_signal(lane->view, text(lane, 1), text(lane, 2), &lane->error);
}

static gw_code do_stop(struct lane *lane)
{
    return gw_job_stop(lane->view, text(lane, 1), 0, &lane->error);
}

static gw_code do_wait(struct lane *lane)
{
    gw_job_list *list;
    gw_code code = gw_job_wait(lane->client, text(lane, 1), &list, &lane->error);
    gw_job_list_free(list);
    return code;
}

/* ---- Files ---- */

static gw_code do_put(struct lane *lane)
{
    const gw_write_options options = {.size = sizeof options, .flags = number(lane, 3)};
    return gw_file_write(lane->view, text(lane, 1), &options, text(lane, 2), lane->args[2].len,
                         &lane->error);
}

/* Sends content, and gives the write up. */
static gw_code do_abandon_put(struct lane *lane)
{
    gw_writer *writer;
    gw_code code = gw_writer_open(lane->view, text(lane, 1), NULL, &writer, &lane->error);
    if (code == GW_OK)
        code = gw_writer_write(writer, text(lane, 2), lane->args[2].len, &lane->error);
    gw_writer_close(writer);
    return code;
}

static gw_code do_get(struct lane *lane)
{
    char *data;
    size_t len;
    gw_code code = gw_file_read(lane->view, text(lane, 1), NULL, &data, &len, &lane->error);
    if (code == GW_OK) {
        fwrite(data, 1, len, lane->out);
        free(data);
    }
    return code;
}

static gw_code do_move(struct lane *lane)
{
    return gw_file_move(lane->view, text(lane, 1), text(lane, 2), GW_MOVE_NO_REPLACE, &lane->error);
}

static gw_code do_remove(struct lane *lane)
{
    return gw_file_remove(lane->view, text(lane, 1), GW_REMOVE_RECURSIVE, &lane->error);
}

static gw_code do_upload(struct lane *lane)
{
    const gw_copy_options options = {.size = sizeof options, .flags = number(lane, 3)};
    return gw_upload(lane->view, text(lane, 1), text(lane, 2), &options, &lane->error);
}

static gw_code do_download(struct lane *lane)
{
    const gw_copy_options options = {.size = sizeof options, .flags = number(lane, 3)};
    return gw_download(lane->view, text(lane, 1), text(lane, 2), &options, &lane->error);
}

static gw_code do_push(struct lane *lane)
{
    return gw_push(lane->view, text(lane, 2), text(lane, 3), NULL, &lane->projects[slot(lane)],
                   &lane->error);
}

/* Saves the patch, pulls, and closes the project. */
static gw_code do_pull(struct lane *lane)
{
    gw_project **project = &lane->projects[slot(lane)];
    gw_code code = gw_diff_save(*project, text(lane, 3), NULL, &lane->error);
    if (code == GW_OK)
        code = gw_pull(*project, text(lane, 2), NULL, &lane->error);
    gw_project_close(*project);
    *project = NULL;
    return code;
}

static gw_code do_watch(struct lane *lane)
{
    return gw_watch_open(lane->view, text(lane, 2), NULL, &lane->watches[slot(lane)], &lane->error);
}

/* Gives a line for each change, up to the removal of that path. */
static gw_code do_changes(struct lane *lane)
{
    gw_code code;
    const gw_change *change;
    while (!(code = gw_watch_next(lane->watches[slot(lane)], &change, GW_FOREVER, &lane->error))) {
        fprintf(lane->out, "%s %s\n", gw_change_kind_name(change->kind), change->path);
        if (change->kind == GW_CHANGE_REMOVED && strcmp(change->path, text(lane, 2)) == 0)
            break;
    }
    return code;
}

static gw_code do_close_watch(struct lane *lane)
{
    gw_watch_close(lane->watches[slot(lane)]);
    lane->watches[slot(lane)] = NULL;
    return GW_OK;
}

/* ---- Tunnels ---- */

/* Gives the port that listens. */
static gw_code do_forward(struct lane *lane)
{
    const gw_forward_options options = {.size = sizeof options,
                                        .local_port = (uint16_t)number(lane, 2),
                                        .remote_port = (uint16_t)number(lane, 3),
                                        .flags = number(lane, 4)};
    gw_forward **forward = &lane->forwards[slot(lane)];
    gw_code code = gw_forward_open(lane->client, &options, forward, &lane->error);
    if (code == GW_OK)
        fprintf(lane->out, "%u", gw_forward_port(*forward));
    return code;
}

static gw_code do_close_forward(struct lane *lane)
{
    gw_forward_close(lane->forwards[slot(lane)]);
    lane->forwards[slot(lane)] = NULL;
    return GW_OK;
}

/* ---- Agents ---- */

static gw_decision approve_unless_forbidden(void *user, const gw_event *request)
{
    (void)user;
    return strstr(request->summary, "forbidden") ? GW_DENY : GW_ALLOW;
}

/* The host's tool leaves a mark for each time that it runs. */
static void add(void *user, gw_view *view, const char *input, gw_tool_call *call)
{
    (void)user;
    (void)input;
    const gw_write_options append = {.size = sizeof append, .flags = GW_WRITE_APPEND};
    gw_error error;
    gw_code code = gw_file_write(view, "tally", &append, "add\n", strlen("add\n"), &error);
    gw_tool_reply(call, code ? error.message : "five", code != GW_OK);
}

static gw_code do_open_agent(struct lane *lane)
{
    static const gw_tool adder = {
        .size = sizeof adder, .name = "add", .description = "Add two numbers", .run = add};
    static const gw_tool *const tools[] = {&adder, NULL};
    const gw_agent_options options = {.size = sizeof options,
                                      .session = text(lane, 2),
                                      .agent = text(lane, 2),
                                      .program = text(lane, 3),
                                      .cwd = text(lane, 4),
                                      .flags = number(lane, 5),
                                      .tools = tools,
                                      .approve = GW_APPROVE_ASK,
                                      .approver = approve_unless_forbidden};
    return gw_agent_open(lane->client, &options, &lane->agents[slot(lane)], &lane->error);
}

/* Gives the turn's events, a line each. */
static gw_code do_turn(struct lane *lane)
{
    gw_agent *agent = lane->agents[slot(lane)];
    gw_code code = gw_agent_prompt(agent, text(lane, 2), &lane->error);
    const gw_event *event;
    while (!code && !(code = gw_agent_next(agent, &event, GW_FOREVER, &lane->error))) {
        char *line = gw_event_json(event);
        require(line, "out of memory");
        fprintf(lane->out, "%s\n", line);
        free(line);
        if (event->type == GW_EVENT_TURN_END)
            break;
    }
    return code;
}

static gw_code do_close_agent(struct lane *lane)
{
    gw_agent **agent = &lane->agents[slot(lane)];
    gw_code code = gw_agent_stop(*agent, &lane->error);
    gw_agent_close(*agent);
    *agent = NULL;
    return code;
}

/* ---- The process ---- */

/* A round trip, after which all that was queued before has been done. */
static gw_code do_ping(struct lane *lane)
{
    gw_file_info *info;
    gw_code code = gw_file_stat(lane->view, ".", 0, &info, &lane->error);
    gw_file_info_free(info);
    return code;
}

/* The bytes in use, which unlike the resident size do not depend on what malloc holds on to. */
static gw_code do_heap(struct lane *lane)
{
    struct mallinfo2 heap = mallinfo2();
    fprintf(lane->out, "%zu", heap.uordblks + heap.hblkhd);
    return GW_OK;
}

static gw_code run_verb(struct lane *lane)
{
    static const struct {
        const char *name;
        gw_code (*run)(struct lane *lane);
    } verbs[] = {
        {"spawn", do_spawn},
        {"attach", do_attach},
        {"feed", do_feed},
        {"end_input", do_end_input},
        {"resize", do_resize},
        {"read", do_read},
        {"close_job", do_close_job},
        {"send", do_send},
        {"signal", do_signal},
        {"stop", do_stop},
        {"wait", do_wait},
        {"put", do_put},
        {"abandon_put", do_abandon_put},
        {"get", do_get},
        {"move", do_move},
        {"remove", do_remove},
        {"upload", do_upload},
        {"download", do_download},
        {"push", do_push},
        {"pull", do_pull},
        {"watch", do_watch},
        {"changes", do_changes},
        {"close_watch", do_close_watch},
        {"forward", do_forward},
        {"close_forward", do_close_forward},
        {"open_agent", do_open_agent},
        {"turn", do_turn},
        {"close_agent", do_close_agent},
        {"ping", do_ping},
        {"heap", do_heap},
    };
    size_t i = 0;
    while (strcmp(verbs[i].name, text(lane, 0)) != 0)
        require(++i < sizeof verbs / sizeof *verbs, "there is no such verb");
    return verbs[i].run(lane);
}

/* ---- Messages ---- */

/* Runs the loop while it waits, so that the link and its tunnels go on. False at end-of-file. */
static bool receive(struct lane *lane, void *out, size_t len)
{
    for (size_t done = 0; done < len;) {
        struct pollfd fds[] = {{.fd = lane->fd, .events = POLLIN},
                               {.fd = gw_loop_fd(lane->loop), .events = POLLIN}};
        poll(fds, 2, gw_loop_timeout(lane->loop));
        gw_loop_step(lane->loop, 0);
        if (!fds[0].revents)
            continue;
        ssize_t got = read(lane->fd, (char *)out + done, len - done);
        if (got <= 0)
            return false;
        done += (size_t)got;
    }
    return true;
}

static bool receive_request(struct lane *lane)
{
    uint32_t count, len;
    if (!receive(lane, &count, sizeof count))
        return false;
    require(ntohl(count) <= FIELDS_MAX, "a request has too many fields");
    for (struct field *field = lane->args; field < lane->args + ntohl(count); field++) {
        require(receive(lane, &len, sizeof len), "a request was cut short");
        field->len = ntohl(len);
        field->data = calloc(1, field->len + 1);
        require(field->data && receive(lane, field->data, field->len), "a request was cut short");
    }
    return true;
}

static void send_field(int fd, const void *data, size_t len)
{
    uint32_t header = htonl((uint32_t)len);
    require(write(fd, &header, sizeof header) == sizeof header &&
                write(fd, data, len) == (ssize_t)len,
            "cannot reply");
}

static void serve_request(struct lane *lane)
{
    struct field out, err;
    lane->out = open_memstream(&out.data, &out.len);
    lane->err = open_memstream(&err.data, &err.len);
    require(lane->out && lane->err, "out of memory");
    lane->error.message[0] = '\0';
    const char *code = gw_code_name(run_verb(lane));
    require(fclose(lane->out) == 0 && fclose(lane->err) == 0, "out of memory");
    send_field(lane->fd, code, strlen(code));
    send_field(lane->fd, lane->error.message, strlen(lane->error.message));
    send_field(lane->fd, out.data, out.len);
    send_field(lane->fd, err.data, err.len);
    free(out.data);
    free(err.data);
    for (size_t i = 0; i < FIELDS_MAX; i++) {
        free(lane->args[i].data);
        lane->args[i].data = NULL;
    }
}

static void *run_lane(void *arg)
{
    struct lane *lane = arg;
    const gw_client_options to = {
        .size = sizeof to, .url = lane->url, .token = getenv("GANGWAY_TOKEN"), .ping_ms = PING_MS};
    require(!gw_loop_new(NULL, &lane->loop, &lane->error) &&
                !gw_connect(lane->loop, &to, &lane->client, &lane->error),
            lane->error.message);
    lane->view = gw_client_view(lane->client);
    while (receive_request(lane))
        serve_request(lane);
    for (size_t i = 0; i < SLOTS; i++) {
        gw_job_close(lane->jobs[i]);
        gw_watch_close(lane->watches[i]);
        gw_forward_close(lane->forwards[i]);
        gw_agent_close(lane->agents[i]);
        gw_project_close(lane->projects[i]);
    }
    gw_client_free(lane->client);
    gw_loop_free(lane->loop);
    return NULL;
}

int main(int argc, char **argv)
{
    static struct lane lanes[LANES_MAX];
    long count = argc == 3 ? strtol(argv[2], NULL, 10) : 0;
    require(count > 0 && count <= LANES_MAX, "usage: soak-host URL LANES");
    for (int i = 0; i < count; i++) {
        lanes[i].url = argv[1];
        lanes[i].fd = FIRST_FD + i;
        require(pthread_create(&lanes[i].thread, NULL, run_lane, &lanes[i]) == 0,
                "cannot start a thread");
    }
    for (int i = 0; i < count; i++)
        pthread_join(lanes[i].thread, NULL);
    return EXIT_SUCCESS;
}
