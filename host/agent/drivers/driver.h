/* A driver is all that Gangway knows of one agent: its protocol, its credentials, its release and
 * its own interface. It turns lines into reports on a conversation, and commands into lines. It
 * does no I/O and has no state of its own, so the same journal always gives the same events.
 * Callers own every buffer. */
#ifndef HOST_AGENT_DECODE_DRIVER_H
#define HOST_AGENT_DECODE_DRIVER_H

#include "host/agent/decode/conversation.h"
#include "host/agent/drivers/model.h"
#include "host/core/string_list.h"

#define NONCE_LEN 32

enum ability {
    CAN_CAP_COST = 1 << 0,
    CAN_CAP_TOKENS = 1 << 1,
    CAN_CAP_STEPS = 1 << 2,
    CAN_FIT_SCHEMA = 1 << 3,
    CAN_LOAD_SKILLS = 1 << 5,
    CAN_REPLACE_INPUT = 1 << 6,
    CAN_ACCEPT_EDITS = 1 << 7, /* by a policy of its own, with no host to answer for it */
    CAN_FORK = 1 << 10,        /* its conversation, at the points that its driver reports */

    CALLS_HOST_BY_MCP = 1 << 11,  /* its host tools are those of the MCP server HOST_TOOLS_SERVER */
    READS_INSTRUCTIONS = 1 << 12, /* from a file */
};

#define HOST_TOOLS_SERVER "gangway"

/* A call that came to that server goes into the journal as a notification to the CLI, which ignores
 * it, and so does its result. The driver reads both, and writes the second. */
#define HOST_CALL_METHOD   "_gangway/tool_call"
#define HOST_RESULT_METHOD "_gangway/tool_result"

/* The options of one CLI process, with all that had to be looked up. */
struct cli_launch {
    const gw_agent_options *options;
    const char *cwd;         /* absolute, and with no symlink in it */
    const char *skills;      /* a folder that holds SKILLS_PATH, or NULL */
    const char *mcp_servers; /* those of the options, and the way to the host's; or NULL */
    const char *mcp_file;    /* that holds what the driver's `mcp_file` wrote, or NULL */
    const char *base_url;    /* of the model's API; NULL to leave it to the CLI */
    const struct credential_kind *credential; /* that the CLI is given, or a dummy of; or NULL */
    const char *headers;           /* "Name: value" lines that go with a real one, or NULL */
    const char *instructions_file; /* with READS_INSTRUCTIONS, if there are any */
    char password[NONCE_LEN + 1];  /* random, for any server that the CLI opens */
};

#define SKILLS_PATH ".claude/skills"

struct image {
    const char *media_type;
    struct buf content;
};

struct prompt {
    const char *text; /* "" if there are only images */
    const struct image *images;
    size_t image_count;
    const char *nonce; /* NONCE_LEN random hex digits; the prompt's id ends in the last 12 */
    bool compact;      /* then `text` is the instructions, or "" */
};

struct cli_answer {
    bool yes;          /* allowed, or succeeded */
    const char *text;  /* why it is denied, or the tool's output */
    const char *input; /* JSON in place of the call's own, or NULL */
};

enum libc { LIBC_NONE, LIBC_GNU, LIBC_MUSL };

/* The npm package that holds a CLI's native program for one kind of Linux machine. Its main package
 * would do too, but that takes this one as an optional dependency, and a failure to fetch one of
 * those passes for success. */
struct cli_package {
    const char *machine; /* as uname names it */
    enum libc needs;
    const char *name, *version;
    const char *program;   /* its path in the package */
    const char *integrity; /* of the tarball, as npm writes it */
};

/* The release that Gangway is tested with, and installs. tests/package-lock.json has the same. */
struct cli_release {
    const char *version;
    unsigned disk_mb;                   /* at the height of its install */
    const struct cli_package *packages; /* ends in a zeroed one */
};

/* A CLI's own interface. It gets a configuration folder of its own, with one file in it. */
struct cli_tui {
    const char *folder_variable, *config_name;
    /* Why it cannot take these options, or NULL. The member may be NULL too. */
    const char *(*objection)(const gw_agent_options *options);
    void (*command)(const struct cli_launch *launch, struct string_list *argv,
                    struct string_list *env);
    /* Writes the file, so as to answer the questions of a first run. */
    void (*config)(const struct cli_launch *launch, const char *key, struct buf *out);
};

#define CUES_OF_A_ROLE 4

/* Texts that mark the lines at which a turn may begin or end. A step is one at which it seldom
 * ends. One too many costs a scan of the files, and no more. */
struct cues {
    const char *begin[CUES_OF_A_ROLE], *step[CUES_OF_A_ROLE], *end[CUES_OF_A_ROLE];
};

struct driver {
    const char *name;
    const char *title; /* as a sentence names it */
    unsigned abilities;
    /* How long an interrupt is held back from a turn that shows no sign of having begun. */
    uint64_t uptake_ms;
    struct cues input_cues, output_cues;

    const char *home_state;           /* a pattern for what the CLI keeps in its home, or NULL */
    const struct model_access *model; /* NULL if the agent is given no credential */
    /* Without one: the kinds that can stay on the host, if the options' variables have one. */
    const struct credential_kind *const *relayable;
    const struct cli_release *release; /* NULL if the user must name the program */
    const struct cli_wrap *wrap;       /* NULL unless a wrapper can stand in for it */
    const struct cli_tui *tui;         /* NULL if it has none */
    /* For a CLI that would take its MCP servers as an argument, where anyone could read their
     * secrets: writes a file of them. Else NULL. */
    void (*mcp_file)(const char *servers, struct buf *out);

    /* Why it cannot take these options, or NULL. The member may be NULL too. */
    const char *(*objection)(const gw_agent_options *options);
    /* Adds the arguments that follow the program, and the variables that it needs. */
    void (*command)(const struct conversation *talk, const struct cli_launch *launch,
                    struct string_list *argv, struct string_list *env);

    /* False for a line that it does not understand. */
    bool (*read_output)(struct conversation *talk, struct json line);
    /* Takes the end of a line whose start was lost in a gap. May be NULL. */
    void (*read_remnant)(struct conversation *talk, const char *text, size_t len);
    void (*read_input)(struct conversation *talk, struct json line);

    /* Each appends whole lines. `greet` is called once at each talk->step, and returns false when
     * the handshake is over. `interrupt` returns false if it is too early to say. */
    bool (*greet)(const struct conversation *talk, const struct cli_launch *launch,
                  struct buf *out);
    void (*prompt)(const struct conversation *talk, const struct cli_launch *launch,
                   const struct prompt *prompt, struct buf *out);
    bool (*interrupt)(const struct conversation *talk, const char *nonce, struct buf *out);
    void (*answer)(const struct cli_request *request, const struct cli_launch *launch,
                   const struct cli_answer *answer, struct buf *out);
};

#endif
