/* Settings from a caller's own text, such as a line of a list of tasks. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <gangway.h>
#include <string.h>

static gw_code parse(const char *text, gw_config **config, gw_error *error)
{
    const gw_config_options options = {
        .size = sizeof options,
        .source = "line 3",
        .open_keys = (const char *[]){"prompt", NULL},
        .trusted_keys = (const char *[]){"env", NULL},
    };
    return gw_config_parse(text, strlen(text), &options, config, error);
}

static void keys_are_the_tasks_or_the_callers(void **state)
{
    gw_config *config;
    gw_error error;
    (void)state;
    assert_int_equal(parse("{\"env\": \"A\"}", &config, &error), GW_ERR_NOT_ALLOWED);
    assert_int_equal(parse("{\"promt\": \"\"}", &config, &error), GW_ERR_INVALID);
    assert_string_equal(error.message,
                        "line 3: there is no setting \"promt\"; did you mean \"prompt\"?");
    assert_int_equal(parse("{\"prompt\": \"hi\"}", &config, &error), GW_OK);
    assert_string_equal(*gw_config_get(config, "prompt")->values, "hi");
    gw_config_free(config);
}

static void nothing_is_applied_without_consent(void **state)
{
    gw_loop *loop;
    gw_provider *provider;
    gw_config *config;
    const gw_provider_options homeless = {
        .size = sizeof homeless, .home = "/nonexistent", .flags = GW_PROVIDER_NO_ENV};
    gw_task_options task = {.size = sizeof task};
    gw_sandbox_options sandbox = {.size = sizeof sandbox, .kind = GW_SANDBOX_LOCAL};
    gw_agent_options agent = {.size = sizeof agent};
    (void)state;
    assert_int_equal(gw_loop_new(NULL, &loop, NULL), GW_OK);
    assert_int_equal(gw_provider_new(loop, &homeless, &provider, NULL), GW_OK);
    assert_int_equal(parse("{\"instructions\": \"i\", \"agent\": \"a\", \"template\": \"t\","
                           "\"step-timeout\": \"1.5s\", \"check\": \"c\"}",
                           &config, NULL),
                     GW_OK);
    assert_int_equal(gw_config_apply(config, provider, &task, &sandbox, &agent, NULL),
                     GW_ERR_FORBIDDEN);
    assert_true(!task.check && !agent.instructions);

    sandbox.kind = GW_SANDBOX_E2B;
    assert_int_equal(gw_config_apply(config, provider, &task, &sandbox, &agent, NULL), GW_OK);
    assert_string_equal(task.check, "c");
    assert_string_equal(agent.instructions, "i");
    assert_string_equal(agent.agent, "a");
    assert_string_equal(sandbox.template_name, "t");
    assert_int_equal(task.step_timeout_ms, 1500);
    gw_config_free(config);
    gw_provider_free(provider);
    gw_loop_free(loop);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(keys_are_the_tasks_or_the_callers),
        cmocka_unit_test(nothing_is_applied_without_consent),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
