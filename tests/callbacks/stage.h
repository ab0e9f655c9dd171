/* What the scenarios share: one handle of each kind in a local sandbox, and callbacks that do what
 * a scenario wants of them. The stage owns the handles. A check that fails ends the program. */
#ifndef TESTS_CALLBACKS_STAGE_H
#define TESTS_CALLBACKS_STAGE_H

#include <gangway.h>
#include <sys/types.h>

#define CHECK(condition)   check(condition, #condition, __FILE__, __LINE__)
#define EXPECT(call, code) CHECK((call) == (code))
#define OK(call)           EXPECT(call, GW_OK)
#define OPTIONS(type, ...) (&(type){.size = sizeof(type), __VA_ARGS__})
#define COUNT_OF(array)    (sizeof(array) / sizeof *(array))

enum callback {
    IN_LOG,
    IN_TOOL,
    IN_APPROVER,
    IN_CHANGE,
    IN_PROGRESS,
    IN_SINK,
    IN_COMMIT,
    IN_TURN_SINK,
    IN_UNDO,
    NOWHERE
};

extern gw_error error;
extern const char *program;
extern gw_loop *loop;
extern gw_provider *provider;
extern gw_sandbox *sandbox;
extern gw_client *client;
extern gw_view *view;
extern gw_agent *agent;
extern gw_project *project;
extern gw_job *job;
extern gw_reader *reader;
extern gw_writer *writer;
extern gw_watch *watch;
extern gw_listing *listing;
extern gw_forward *forward;
extern pid_t bridge;

extern enum callback place;
extern void (*action)(void); /* what the callback of that place does */
extern unsigned actions, tool_runs, refused_closes;

void check(bool holds, const char *what, const char *file, int line);

void open_all(uint64_t give_up_ms);
/* Adds the session "past", which has had one turn in a project of its own. */
void make_history(void);
gw_code open_agent(uint64_t flags, gw_agent **opened);
void close_small_handles(void);
void close_all(void);

gw_code until(gw_event_type type, const gw_event **event);
void expect_answer(const char *text);
/* Makes the call whose callback that is, and has the callback do `what`. */
gw_code call_back(enum callback where, void (*what)(void));

/* ---- calls.c ---- */

void try_calls_from(enum callback where);
void stop_agent(void);
void restart_agent(void);

/* ---- upsets.c ---- */

/* Ends in a NULL name. */
extern const struct upset {
    const char *name;
    void (*run)(void);
} upsets[];

#endif
