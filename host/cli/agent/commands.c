/* Lines on the stdin of `gangway agent`: a person's prompts and answers, or a program's commands.
 */
#include <stdlib.h>
#include <string.h>

#include "host/cli/agent/drive.h"
#include "host/cli/base/flag_names.h"

static gw_code take_answer(struct drive *drive, const char *line, gw_error *error)
{
    char id[sizeof drive->asking];
    const char *reason;
    memcpy(id, drive->asking, sizeof id);
    *drive->asking = '\0';
    if (read_answer(line, &reason))
        return gw_agent_allow(drive->agent, id, NULL, error);
    return gw_agent_deny(drive->agent, id, reason, error);
}

static gw_code take_prompt(struct drive *drive, const char *line, gw_error *error)
{
    static const char compact[] = "/compact";
    size_t word = strcspn(line, " ");
    drive->prompting = false;
    if (!*line)
        return GW_OK;
    if (strcmp(line, "/exit") == 0) {
        drive->done = true;
        return GW_OK;
    }
    if (word == strlen(compact) && strncmp(line, compact, word) == 0)
        return gw_agent_compact(drive->agent, line + word + (line[word] == ' '), error);
    return gw_agent_prompt(drive->agent, line, error);
}

static void take_command(struct drive *drive, const char *line, size_t len)
{
    char *reply;
    gw_code code = gw_agent_command(drive->agent, line, len, &reply, NULL);
    if (code != GW_OK)
        drive->code = code == GW_END ? 0 : EXIT_GANGWAY;
    if (reply && code > GW_END)
        name_flags(reply);
    int status = reply ? print_json_text(reply) : 0;
    if (status)
        drive->code = status;
    drive->done = status || code == GW_END;
    free(reply);
}

void take_line(struct drive *drive, const char *line, size_t len)
{
    if (drive->input == INPUT_JSON) {
        if (len)
            take_command(drive, line, len);
        return;
    }
    gw_error error;
    gw_code code = *drive->asking                       ? take_answer(drive, line, &error)
                   : drive->input == INPUT_CONVERSATION ? take_prompt(drive, line, &error)
                                                        : GW_OK;
    if (code != GW_OK && code != GW_ERR_CANCELLED)
        cli_say("%s", error.message);
}
