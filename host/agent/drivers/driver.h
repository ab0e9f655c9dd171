/* A driver knows one agent's protocol: it turns lines into reports on a conversation, and commands
 * into lines. It does no I/O and has no state of its own, so the same journal always gives the same
 * events. Callers own every buffer. */
#ifndef HOST_AGENT_DECODE_DRIVER_H
#define HOST_AGENT_DECODE_DRIVER_H

#include "host/agent/decode/conversation.h"
#include "host/core/string_list.h"

#define NONCE_LEN 32

enum ability {
    CAN_CAP_COST = 1 << 0,
    CAN_CAP_TOKENS = 1 << 1,
    CAN_CAP_STEPS = 1 << 2,
    CAN_FIT_SCHEMA = 1 << 3,
    CAN_CALL_HOST = 1 << 4,
    CAN_LOAD_SKILLS = 1 << 5,
    CAN_REPLACE_INPUT = 1 << 6,
    CAN_ACCEPT_EDITS = 1 << 7, /* by a policy of its own, with no host to answer for it */
};

/* The options of one CLI process, with all that had to be looked up. */
struct launch {
    const gw_agent_options *options;
    const char *cwd;      /* absolute */
    const char *skills;   /* a folder that holds SKILLS_PATH, or NULL */
    const char *mcp_file; /* for a CLI that would take its MCP servers as an argument, or NULL */
    const char *base_url; /* of the model's API; NULL to leave it to the CLI */
};

#define SKILLS_PATH ".claude/skills"

struct prompt {
    const char *text;
    const char *nonce; /* NONCE_LEN random hex digits; the prompt's id ends in the last 12 */
    bool compact;      /* then `text` is the instructions, or "" */
};

struct answer {
    bool yes;          /* allowed, or succeeded */
    const char *text;  /* why it is denied, or the tool's output */
    const char *input; /* JSON in place of the call's own, or NULL */
};

struct driver {
    const char *name, *title;
    unsigned abilities;
    /* How long an interrupt is held back from a turn that shows no sign of having begun. */
    uint64_t uptake_ms;

    /* Adds the arguments that follow the program, and the variables that it needs. */
    void (*command)(const struct conversation *talk, const struct launch *launch,
                    struct string_list *argv, struct string_list *env);

    /* False for a line that it does not understand. */
    bool (*read_output)(struct conversation *talk, struct json line);
    void (*read_input)(struct conversation *talk, struct json line);

    /* Each appends whole lines. `greet` is called once at each talk->step, and returns false when
     * the handshake is over. `interrupt` returns false if it is too early to say. */
    bool (*greet)(const struct conversation *talk, const struct launch *launch, struct buf *out);
    void (*prompt)(const struct conversation *talk, const struct launch *launch,
                   const struct prompt *prompt, struct buf *out);
    bool (*interrupt)(const struct conversation *talk, const char *nonce, struct buf *out);
    void (*answer)(const struct request *request, const struct launch *launch,
                   const struct answer *answer, struct buf *out);
};

extern const struct driver claude_driver, codex_driver, acp_driver;
/* Ends in NULL. The first is the default. */
extern const struct driver *const drivers[];

/* NULL if there is none of that name. */
const struct driver *driver_named(const char *name);

/* ---- What drivers share ---- */

/* A row of a driver's table, which says what each type of message means. With neither `read` nor
 * `warning` it is routine: another message tells the same, or it has no bearing on the work. */
struct meaning {
    const char *type;
    bool (*read)(struct conversation *talk, struct json message);
    const char *warning, *member; /* the kind of warning that it is, and where its text is */
};

/* False if the table lacks the type, or its reader does not understand the message. */
bool read_by_table(struct conversation *talk, const struct meaning *table, size_t count,
                   const char *type, struct json message);
/* `why` may be NULL. */
void warn_of_mcp_server(struct conversation *talk, const char *name, const char *why);
/* Has the request answered with an error, so that the CLI does not wait for ever. */
void refuse_request(struct conversation *talk, struct json wire_id, const char *type);

bool starts_with(const char *text, const char *prefix);
/* 0 unless the value is an HTTP status. */
int http_status(struct json value);
/* Writes "name", "description" and "inputSchema" into an open object. */
void put_tool(struct buf *out, const gw_tool *tool);
/* Writes an array's element: {"type": TYPE, "text": TEXT}. */
void put_text_block(struct buf *out, const char *type, const char *text);
/* Writes the prompt as a string; a compaction becomes the command "/compact". */
void put_prompt_text(struct buf *out, const char *key, const struct prompt *prompt);
/* Parses JSON that the library wrote or has checked. Running out of memory fails `out`. */
struct json parse_own(struct json_doc *doc, const char *text, struct buf *out);

/* Each opens a line and the object "params" or "result" in it; line_end() closes both. Our request
 * ids are strings that say what was asked, with `nonce` (or "") to keep them apart. */
void rpc_request(struct buf *out, const char *method, const char *purpose, const char *nonce);
void rpc_notification(struct buf *out, const char *method);
void rpc_result(struct buf *out, const char *wire_id);
void line_end(struct buf *out);
/* A whole line: "method not found". */
void rpc_refuse(struct buf *out, const char *wire_id);
/* Records an error reply's message as the reason why the handshake failed. */
void rpc_note_refusal(struct conversation *talk, struct json error);

#endif
