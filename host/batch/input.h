/* The list of tasks as the user wrote it: its text, cut into lines. A zeroed one is empty, and owns
 * the text and the lines. */
#ifndef HOST_BATCH_INPUT_H
#define HOST_BATCH_INPUT_H

#include "host/batch/roster.h"

struct line {
    const char *text; /* without the space around it */
    size_t len;
    size_t number; /* from 1, with the blank ones */
    char *id;      /* or NULL */
    char digest[DIGEST_LEN + 1];
    size_t task; /* the index of the one that it stands for */
};

struct batch_input {
    char *source; /* what messages call it */
    char *folder; /* that what it names must lie in; absolute, and without symlinks */
    struct buf text;
    bool is_json;
    size_t first_json; /* the line that says so, or 0 if the file's name does */
    struct line *lines;
    size_t count;
};

/* Cuts the text into lines, and refuses it if there are none. It does not look into them. */
gw_code input_read(struct batch_input *input, const gw_batch_options *options, gw_error *error);
void input_free(struct batch_input *input);

/* The line's settings, not trusted, with a "prompt" and perhaps an "id" and a "push". */
gw_code line_parse(const struct batch_input *input, const struct line *line, gw_config **config,
                   gw_error *error);
/* Notes its id and its digest. */
gw_code line_describe(struct line *line, const gw_config *config, gw_error *error);
/* Fails with a sentence that begins with the line's place. */
gw_code line_fail(const struct batch_input *input, const struct line *line, gw_error *error,
                  gw_code code, const char *format, ...) PRINTF_LIKE(5, 6);

/* NULL if it is not set. */
static inline const char *setting_text(const gw_config *config, const char *key)
{
    const gw_setting *setting = gw_config_get(config, key);
    return setting ? *setting->values : NULL;
}

#endif
