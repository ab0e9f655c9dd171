/* The library's rules for callbacks. It works in its directory, which holds the repository `app`.
 *   callbacks                  lists the scenarios
 *   callbacks SCENARIO AGENT   runs one in a local sandbox, with the fake agent's program */
#include <stdio.h>
#include <string.h>

#include "stage.h"

static const char *const places[NOWHERE] = {
    [IN_LOG] = "from_the_log",           [IN_TOOL] = "from_a_tool",
    [IN_APPROVER] = "from_the_approver", [IN_CHANGE] = "from_on_change",
    [IN_PROGRESS] = "from_on_progress",  [IN_SINK] = "from_a_sink",
    [IN_COMMIT] = "from_on_commit",      [IN_TURN_SINK] = "from_the_sink_of_a_turn",
    [IN_UNDO] = "from_an_undo",
};

int main(int argc, char **argv)
{
    program = argc > 2 ? argv[2] : NULL;
    for (enum callback where = 0; where < NOWHERE; where++) {
        if (!program)
            puts(places[where]);
        else if (strcmp(argv[1], places[where]) == 0)
            try_calls_from(where);
    }
    for (const struct upset *upset = upsets; upset->name; upset++) {
        if (!program)
            puts(upset->name);
        else if (strcmp(argv[1], upset->name) == 0)
            upset->run();
    }
    return program && !loop;
}
