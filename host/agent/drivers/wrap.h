/* What it takes to wrap a CLI that another program drives: what its arguments mean, and
 * what it needs of its caller. These are a driver's constants, and every list ends in a zero. */
#ifndef HOST_AGENT_DRIVERS_WRAP_H
#define HOST_AGENT_DRIVERS_WRAP_H

#include "host/agent/drivers/driver.h"

/* What follows an option. */
enum value_role {
    VALUE_NONE,
    VALUE_TEXT,      /* which may look like an option itself */
    VALUE_BASE_URL,  /* of the model's API, perhaps in quotes */
    VALUE_READ,      /* a file or folder that the CLI reads, or else the content itself */
    VALUE_WRITTEN,   /* a file that it writes */
    VALUE_WORKPLACE, /* the folder that it works in */
    VALUE_FOLDER,    /* one more that it may work in */
};

/* What an argument says of a run. */
enum {
    READS_LINES = 1 << 0, /* of its protocol, one of JSON for each message, and not text */
    PRINTS_LINES = 1 << 1,
    COUNTS_ON = 1 << 2, /* from the tokens of an earlier run */
};

struct cli_option {
    const char *name, *short_name;
    enum value_role role;
    /* Unless NULL, the row is only for a value that begins so. Any other is text. */
    const char *value_start;
    unsigned traits; /* that it turns on */
    bool takes_many; /* all words up to the next option */
    bool has_commas; /* between several paths in one word */
};

/* A file in which a CLI stores its login: in the folder that `variable` names, or else in `folder`
 * in the home. */
struct stored_login {
    const char *name, *variable, *folder;
};

struct cli_wrap {
    const struct cli_option *options;
    const char *const *version_options;
    const char *const *variables; /* that go along from the caller, as patterns for fnmatch() */
    const char *key_variable;     /* one more in which the CLI may look for its key, or NULL */
    const struct stored_login *logins;
    /* As a driver's, but for any caller's lines, and for each protocol that the CLI has. */
    struct cues input_cues, output_cues;
    /* For a run that COUNTS_ON: a shell script that takes its arguments, and prints the count so
     * far as JSON, and what that JSON means. */
    const char *count_script;
    gw_usage (*read_count)(struct json count);
    /* Adds what goes between the program and the caller's arguments, and variables. */
    void (*command)(const struct cli_launch *launch, struct string_list *argv,
                    struct string_list *env);
};

#endif
