/*
 * Linked into every sanitized program. A daemon has no stderr and a keeper may have no environment,
 * so the options are compiled in: each report goes to a file in REPORTS, where tests/run.mjs looks.
 */

#define LOG_TO_FILE "log_path='" REPORTS "/report':log_exe_name=1"

/* NOLINTBEGIN(bugprone-reserved-identifier): the sanitizers chose these names. */
const char *__asan_default_options(void)
{
    return LOG_TO_FILE ":handle_abort=1:detect_stack_use_after_return=1";
}

const char *__ubsan_default_options(void)
{
    return LOG_TO_FILE ":print_stacktrace=1";
}
/* NOLINTEND(bugprone-reserved-identifier) */
