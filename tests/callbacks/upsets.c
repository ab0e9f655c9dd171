/* Callbacks that meet a timeout, a cancel or a lost link. */
#include <signal.h>
#include <string.h>

#include "stage.h"

static void a_tool_is_claimed_on_a_frozen_link(void)
{
    const gw_event *event;
    open_all(0);
    OK(gw_agent_prompt(agent, "call", &error));
    OK(until(GW_EVENT_TOOL_REQUEST, &event));
    kill(bridge, SIGSTOP);
    EXPECT(gw_agent_next(agent, &event, 0, &error), GW_AGAIN);
    EXPECT(gw_agent_next(agent, &event, 20, &error), GW_AGAIN);
    gw_loop_cancel(loop);
    EXPECT(gw_agent_next(agent, &event, GW_FOREVER, &error), GW_ERR_CANCELLED);
    kill(bridge, SIGCONT);
    expect_answer("five");
    CHECK(tool_runs == 1);
    close_all();
}

static void a_cancel_comes_before_the_claim(void)
{
    const gw_event *event;
    open_all(0);
    OK(gw_agent_prompt(agent, "call", &error));
    OK(until(GW_EVENT_TOOL_REQUEST, &event));
    gw_loop_cancel(loop);
    EXPECT(until(GW_EVENT_TURN_END, &event), GW_ERR_CANCELLED);
    expect_answer("five");
    CHECK(tool_runs == 1);
    close_all();
}

static void freeze(void)
{
    kill(bridge, SIGSTOP);
}

static void an_answer_meets_a_frozen_link(void)
{
    const gw_event *event;
    open_all(0);
    place = IN_APPROVER;
    action = freeze;
    OK(gw_agent_prompt(agent, "ask", &error));
    OK(until(GW_EVENT_APPROVAL_REQUEST, &event));
    EXPECT(gw_agent_next(agent, &event, 0, &error), GW_AGAIN);
    CHECK(actions == 1);
    kill(bridge, SIGCONT);
    expect_answer("allow");
    close_all();
}

static void lose_the_link(void)
{
    freeze();
    EXPECT(gw_file_mkdir(view, "made", &error), GW_ERR_LINK_LOST);
}

static void a_tool_ends_while_the_link_is_given_up(void)
{
    open_all(3000);
    EXPECT(call_back(IN_TOOL, lose_the_link), GW_ERR_LINK_LOST);
    kill(bridge, SIGCONT);
    gw_client_retry(client);
    expect_answer("five");
    CHECK(tool_runs == 1);
    close_all();
}

static void an_observer_looks_on_over_a_frozen_link(void)
{
    const gw_event *event;
    open_all(0);
    OK(gw_agent_start(agent, GW_FOREVER, &error));
    gw_agent *host = agent;
    OK(open_agent(GW_AGENT_OBSERVE, &agent));
    OK(gw_agent_stop(host, &error));
    OK(until(GW_EVENT_EXIT, &event));
    freeze();
    EXPECT(gw_agent_next(agent, &event, 0, &error), GW_AGAIN);
    EXPECT(gw_agent_next(agent, &event, 20, &error), GW_AGAIN);
    kill(bridge, SIGCONT);
    EXPECT(gw_agent_next(agent, &event, GW_FOREVER, &error), GW_END);
    gw_agent_close(host);
    close_all();
}

static void a_start_meets_a_frozen_link(void)
{
    const gw_event *event;
    open_all(0);
    freeze();
    EXPECT(gw_agent_start(agent, 0, &error), GW_AGAIN);
    gw_agent_close(agent);
    kill(bridge, SIGCONT);
    OK(open_agent(0, &agent));
    for (int way = 0; way < 3; way++) {
        freeze();
        EXPECT(gw_agent_start(agent, 20, &error), GW_AGAIN);
        EXPECT(gw_agent_next(agent, &event, 0, &error), GW_AGAIN);
        gw_loop_cancel(loop);
        EXPECT(gw_agent_start(agent, GW_FOREVER, &error), GW_ERR_CANCELLED);
        kill(bridge, SIGCONT);
        while (way == 0 && gw_agent_start(agent, 0, &error) == GW_AGAIN)
            OK(gw_loop_step(loop, GW_FOREVER));
        CHECK(way != 0 || gw_agent_describe(agent)->state == GW_AGENT_IDLE);
        if (way == 1)
            OK(gw_agent_stop(agent, &error));
        OK(gw_agent_ask(agent, "length", &event, &error));
        CHECK(strcmp(event->text, "6") == 0);
        OK(gw_agent_stop(agent, &error));
    }
    close_all();
}

static void take_a_cancel(void)
{
    gw_loop_cancel(loop);
    EXPECT(gw_file_mkdir(view, "made", &error), GW_ERR_CANCELLED);
}

static void a_callback_takes_a_cancel(void)
{
    open_all(0);
    EXPECT(call_back(IN_TOOL, take_a_cancel), GW_ERR_CANCELLED);
    expect_answer("five");
    actions = 0;
    EXPECT(call_back(IN_APPROVER, take_a_cancel), GW_ERR_CANCELLED);
    expect_answer("allow");
    close_all();
}

static void a_callback_stops_its_agent(void)
{
    const gw_event *end;
    open_all(0);
    for (enum callback where = IN_TOOL; where <= IN_APPROVER; where++) {
        actions = 0;
        OK(call_back(where, stop_agent));
        actions = 0;
        OK(call_back(where, restart_agent));
        expect_answer("6");
        OK(gw_agent_ask(agent, "length 2", &end, &error));
    }
    close_all();
}

static unsigned lines_to_go;

static void cancel_at_a_line(void)
{
    if (lines_to_go && --lines_to_go == 0)
        gw_loop_cancel(loop);
}

/* Wherever the cancel falls, it is returned, and the handle can tell what became of the prompt. */
static void cancel_each_step(const char *prompt, gw_code expected)
{
    const gw_event *event;
    place = IN_LOG;
    action = cancel_at_a_line;
    for (unsigned line = 1; !lines_to_go; line += 1 + line / 8) {
        uint64_t before = gw_agent_describe(agent)->turn;
        lines_to_go = line;
        gw_code code = gw_agent_prompt(agent, prompt, &error);
        if (code != GW_ERR_CANCELLED) {
            CHECK(code == expected);
            if (lines_to_go)
                break;
            EXPECT(gw_loop_step(loop, 0), GW_ERR_CANCELLED);
        }
        while (gw_agent_describe(agent)->behind)
            CHECK(gw_agent_next(agent, &event, 10, &error) <= GW_END);
        uint64_t told = gw_agent_describe(agent)->turn;
        OK(gw_agent_stop(agent, &error));
        CHECK(told - before <= 1 && gw_agent_describe(agent)->turn == told);
    }
    close_all();
}

static void a_prompt_is_cancelled_at_each_step(void)
{
    open_all(0);
    cancel_each_step("length", GW_OK);
}

static void a_failing_start_is_cancelled_at_each_step(void)
{
    program = "./refuser";
    open_all(0);
    const char script[] =
        "#!/bin/sh\nread -r line\nid=${line#*request_id\\\":}\n"
        "echo '{\"type\":\"control_response\",\"response\":{\"subtype\":\"error\","
        "\"error\":\"no\",\"request_id\":'\"${id%%,*}}}\"\nexec sleep 600\n";
    OK(gw_file_write(view, program, OPTIONS(gw_write_options, .mode = 0755), script, strlen(script),
                     &error));
    cancel_each_step("length", GW_ERR_AGENT);
}

/* clang-format off */
#define UPSET(name) {#name, name}
/* clang-format on */

const struct upset upsets[] = {
    UPSET(a_tool_is_claimed_on_a_frozen_link),
    UPSET(a_cancel_comes_before_the_claim),
    UPSET(an_answer_meets_a_frozen_link),
    UPSET(a_tool_ends_while_the_link_is_given_up),
    UPSET(an_observer_looks_on_over_a_frozen_link),
    UPSET(a_start_meets_a_frozen_link),
    UPSET(a_callback_takes_a_cancel),
    UPSET(a_callback_stops_its_agent),
    UPSET(a_prompt_is_cancelled_at_each_step),
    UPSET(a_failing_start_is_cancelled_at_each_step),
    {0},
};
