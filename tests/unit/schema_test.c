/* The check of an answer against a JSON Schema. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdlib.h>
#include <string.h>

#include "host/agent/decode/schema.h"

/* The text may use ' for ". */
static struct json parse(struct json_doc *doc, char *text)
{
    for (char *quote = text; (quote = strchr(quote, '\''));)
        *quote = '"';
    struct json value = json_parse(doc, text, strlen(text), JSON_DEPTH_MAX);
    assert_true(json_exists(value));
    return value;
}

/* `complaint` is "" for a value that fits. */
static void expect(const char *schema, const char *value, const char *complaint)
{
    char *texts[] = {strdup(schema), strdup(value)};
    struct json_doc docs[2] = {0};
    struct buf why = {0};
    bool fits = schema_admits(parse(&docs[0], texts[0]), parse(&docs[1], texts[1]), &why);
    assert_string_equal(buf_text(&why), complaint);
    assert_int_equal(fits, !*complaint);
    buf_free(&why);
    for (size_t i = 0; i < 2; i++) {
        json_doc_free(&docs[i]);
        free(texts[i]);
    }
}

static void each_keyword_admits_one_value_and_refuses_another(void **state)
{
    (void)state;
    static const char *const cases[][4] = {
        {"type", "'integer'", "2.0", "2.5"},
        {"type", "'integer'", "1e300", "'1'"},
        {"type", "['string','null']", "null", "false"},
        {"enum", "['a',{'b':[1]}]", "{'b':[1.0]}", "{'b':[2]}"},
        {"const", "'\\u0061'", "'a'", "'ab'"},
        {"const", "true", "true", "false"},
        {"minimum", "1", "1", "0.5"},
        {"maximum", "1", "'not a number'", "2"},
        {"exclusiveMinimum", "1", "2", "1"},
        {"exclusiveMaximum", "1", "-1", "1"},
        {"minLength", "2", "'ab'", "'\\u00e9'"},
        {"maxLength", "1", "'\\u00e9'", "'ab'"},
        {"minItems", "1", "[0]", "[]"},
        {"maxItems", "1", "[[0,0]]", "[0,0]"},
        {"anyOf", "[{'items':false},{'type':'null'}]", "[]", "[1]"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct buf schema = {0}, complaint = {0};
        buf_printf(&schema, "{'%s':%s}", cases[i][0], cases[i][1]);
        buf_printf(&complaint, "it breaks the schema's \"%s\"", cases[i][0]);
        expect(schema.data, cases[i][2], "");
        expect(schema.data, cases[i][3], complaint.data);
        buf_free(&schema);
        buf_free(&complaint);
    }
}

static void a_misfit_is_named_by_its_path(void **state)
{
    (void)state;
    static const char tree[] =
        "{'$ref':'#/$defs/node','$defs':{'node':{'required':['name'],"
        "'additionalProperties':false,'properties':{'name':{'type':'string'},"
        "'kids':{'items':{'$ref':'#'}}}}}}";
    expect(tree, "{'name':'a','kids':[{'name':'b'}]}", "");
    expect(tree, "{'name':'a','kids':[{'name':'b'},{}]}", "/kids/1 lacks \"name\"");
    expect(tree, "{'name':'a','kids':[{'name':1}]}", "/kids/0/name breaks the schema's \"type\"");
    expect(tree, "{'name':'a','age':1}", "/age breaks the schema's \"additionalProperties\"");
    expect("{'prefixItems':[{'type':'null'}],'items':{'type':'number'}}", "[null,1,null]",
           "/2 breaks the schema's \"type\"");
}

static void what_is_not_known_admits_anything(void **state)
{
    (void)state;
    expect("{'pattern':'^a$','$ref':'elsewhere.json','allOf':[{'$ref':''},{'$ref':'#x'}]}", "'b'",
           "");
}

static void a_schema_that_never_ends_is_given_up(void **state)
{
    (void)state;
    expect("{'anyOf':[{'$ref':'#'},{'$ref':'#'}]}", "1", "it is too involved to check");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_keyword_admits_one_value_and_refuses_another),
        cmocka_unit_test(a_misfit_is_named_by_its_path),
        cmocka_unit_test(what_is_not_known_admits_anything),
        cmocka_unit_test(a_schema_that_never_ends_is_given_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
