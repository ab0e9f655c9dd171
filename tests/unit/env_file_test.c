/* --env-file, on files as editors and shells save them. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdlib.h>
#include <string.h>

#include "host/cli/box/env_file.h"
#include "protocol/base/buf.h"

static struct buf warnings;

static void note(const char *message)
{
    buf_printf(&warnings, "|%.*s", (int)strlen("f, line 1: skipped"), message);
}

/* The variables and the start of each warning, joined by '|'; or the error. */
static void assert_reads(const char *bytes, size_t len, const char *wanted)
{
    struct variables variables = {0}, places = {0};
    struct buf got = {0};
    gw_error error;
    if (!env_text_read(&(struct env_sink){&variables, &places, note}, "f", bytes, len, &error))
        buf_printf(&got, "%.*s", (int)strlen(wanted), error.message);
    else
        for (size_t i = 0; i < variables.count; i++)
            buf_printf(&got, "%s%s", i ? "|" : "", variables.items[i]);
    buf_add_text(&got, buf_text(&warnings));
    buf_free(&warnings);
    assert_string_equal(buf_text(&got), wanted);
    buf_free(&got);
    variables_free(&variables);
    variables_free(&places);
}

#define READS(literal, wanted) assert_reads(literal, sizeof(literal) - 1, wanted)

static void line_endings_and_encodings_make_no_difference(void **state)
{
    (void)state;
    READS("A=1\nB=2", "A=1|B=2");
    READS("\357\273\277A=1\r\nB=2\r\n\032", "A=1|B=2");
    READS("A=1\rB=2\r", "A=1|B=2");
    READS("A=1\r\r\n\357\273\277B=2\n", "A=1|B=2");
    READS("\377\376A\0=\0\351\0\075\330\000\336\r\0\n\0", "A=\303\251\360\237\230\200");
    READS("\376\377\0A\0=\0x", "A=x");
    READS("\377\376A\0=\0x\0\n", "A=x");
    READS("", "");
}

static void blanks_comments_and_export_are_dropped(void **state)
{
    (void)state;
    READS("# note\n\n  \t\nexport A = 1 \n\texport\tB=two words # why\n", "A=1|B=two words");
    READS("A=\302\2401\302\240\nB=\nC= # none\n", "A=1|B=|C=");
    READS("C=a=b\nD=\"x\"#y\n", "C=a=b|D=x");
    READS("export=1\nexported=2\nexport = 3\n", "export=3|exported=2");
}

static void quotes_keep_what_is_inside(void **state)
{
    (void)state;
    READS("A=\" a # b \" # c\nB='$x \\n \"'\n", "A= a # b |B=$x \\n \"");
    READS("A=\"1\\n\\\"2\\\" \\\\ \\d $B\"\n", "A=1\n\"2\" \\ \\d $B");
    READS("A=\"one\r\ntwo\"\r\nB=it's\n", "A=one\ntwo|B=it's");
}

/* Each value is what both dotenv 18 and Node 22 give. */
static void values_are_those_of_node(void **state)
{
    (void)state;
    READS("A=`it's \"so\"\n\\n` # c\nB=`open\n", "A=it's \"so\"\n\\n|B=`open");
    READS("A=\"C:\\dir\\\"\nB=\"x\\ny\"\n", "A=C:\\dir\\|B=x\ny");
    READS("A=pa$$w0rd\nB={\"a\":1}\nC=a\\nb\n", "A=pa$$w0rd|B={\"a\":1}|C=a\\nb");
    READS("A=x#y\nB=#fff\n", "A=x|B=|f, line 1: the # s|f, line 2: the # s");
    READS("A=\"C:\\temp\"\n", "A=C:\\temp|f, line 1: a backs");
    READS("A=\"\\\\host\\$x\\\\\"\n", "A=\\\\host\\$x\\\\|f, line 1: a backs");
    READS("[db]\nA='1\n2'\n; note\n", "A=1\n2|f, line 1: skipped|f, line 4: skipped");
    READS("=1\nA:1\ne2b_secret\n", "|f, line 1: skipped|f, line 2: skipped|f, line 3: skipped");
}

static void a_name_alone_comes_from_the_environment(void **state)
{
    (void)state;
    assert_int_equal(setenv("ENV_FILE_TEST", "ours", 1), 0);
    READS("ENV_FILE_TEST\nA=1\nexport A\n", "ENV_FILE_TEST=ours|A=1");
}

static void a_mistake_is_named_by_its_line(void **state)
{
    (void)state;
    READS("A: 1\n", "f, line 1: write NAME=value");
    READS("A=1\n\nset B=1\n", "f, line 3: write NAME=value");
    READS("\377\376A\0=\0\075\330x\0", "f is not text");
    READS("A='1\n2'\nB=\"open\\", "f, line 3: the quote that opens here is never closed");
    READS("A=\"1\"2\n", "f, line 1: text follows the closing quote");
    READS("A=\342\200\2341\342\200\235\n", "f, line 1: the value starts with a curly quote");
    READS("# caf\351\nA=caf\351\n", "f, line 2: the value is not UTF-8");
    READS("A\0=\0001\0", "f is not text");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(line_endings_and_encodings_make_no_difference),
        cmocka_unit_test(blanks_comments_and_export_are_dropped),
        cmocka_unit_test(quotes_keep_what_is_inside),
        cmocka_unit_test(values_are_those_of_node),
        cmocka_unit_test(a_name_alone_comes_from_the_environment),
        cmocka_unit_test(a_mistake_is_named_by_its_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
