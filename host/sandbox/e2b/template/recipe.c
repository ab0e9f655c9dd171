/* A template's steps, for E2B's API and as a Dockerfile. */
#include <string.h>

#include "host/sandbox/e2b/template/template.h"
#include "protocol/base/encoding.h"

#define DEFAULT_NAME      "pnpm-base"
#define DEFAULT_IMAGE     "node:24"
#define DEFAULT_CPUS      2
#define DEFAULT_MEMORY_MB 2048
#define NAME_MAX_LEN      128
#define BRIDGE_MODE       "0755"

static gw_code check_options(const gw_template_options *options, gw_error *error)
{
    const char *base = text_or(options->from_template, options->from_image);
    if (!text_is_made_of(options->name, TEMPLATE_NAME_CHARS) ||
        strlen(options->name) > NAME_MAX_LEN)
        return fail(error, GW_ERR_INVALID,
                    "\"%.60s\" cannot name a template: use letters, digits, hyphens and "
                    "underscores, and perhaps :TAG",
                    options->name);
    if (options->from_image && options->from_template)
        return fail(error, GW_ERR_INVALID,
                    "a template starts from an image or from another template, not from both");
    if (!text_is_word(base))
        return fail(error, GW_ERR_INVALID, "\"%.60s\" names no image or template", base);
    for (const char *const *command = options->setup; command && *command; command++) {
        if (!**command)
            return fail(error, GW_ERR_INVALID, "a setup command is empty");
        if (!utf8_is_valid(*command, strlen(*command)))
            return fail(error, GW_ERR_INVALID, "E2B takes only UTF-8, which `%s` is not", *command);
    }
    return GW_OK;
}

gw_code recipe_read(struct recipe *recipe, const gw_template_options *given, gw_error *error)
{
    *recipe = (struct recipe){0};
    gw_template_options *options = &recipe->options;
    gw_code code = options_read(options, sizeof *options, given, error);
    if (code)
        return code;
    options->name = text_or(options->name, DEFAULT_NAME);
    if (!options->from_template)
        options->from_image = text_or(options->from_image, DEFAULT_IMAGE);
    options->cpus = options->cpus ? options->cpus : DEFAULT_CPUS;
    options->memory_mb = options->memory_mb ? options->memory_mb : DEFAULT_MEMORY_MB;
    return check_options(options, error);
}

void recipe_free(struct recipe *recipe)
{
    string_list_free(&recipe->as_root);
}

/* ---- For the API ---- */

static void put_step(struct buf *out, const char *type, const char *const *args, const char *hash)
{
    json_open_object(out, NULL);
    json_put_text(out, "type", type);
    json_open_array(out, "args");
    for (; *args; args++)
        json_put_text(out, NULL, *args);
    json_close_array(out);
    json_put_bool(out, "force", false);
    json_put_text(out, "filesHash", hash);
    json_close_object(out);
}

static void put_commands(struct buf *out, const char *const *commands, const char *user)
{
    for (; commands && *commands; commands++)
        put_step(out, "RUN", (const char *[]){*commands, user, NULL}, NULL);
}

void recipe_put_build(const struct recipe *recipe, const char *layer_hash, struct buf *out)
{
    const gw_template_options *options = &recipe->options;
    json_open_object(out, NULL);
    json_put_text(out, "fromImage", options->from_image);
    json_put_text(out, "fromTemplate", options->from_template);
    json_put_bool(out, "force", options->flags & GW_TEMPLATE_NO_CACHE);
    json_open_array(out, "steps");
    put_commands(out, string_list_items(&recipe->as_root), "root");
    put_commands(out, options->setup, "user");
    put_step(
        out, "COPY",
        (const char *[]){TEMPLATE_BRIDGE_FILE, TEMPLATE_BRIDGE_PATH, "root", BRIDGE_MODE, NULL},
        layer_hash);
    json_close_array(out);
    json_close_object(out);
}

/* ---- As a Dockerfile ---- */

/* Docker trims a line before it looks for a list, an option or a continuation. */
static bool is_plain_to_docker(const char *command)
{
    return !strpbrk(command, "\r\n") && !strstr(command, "<<") && !strchr("[- \t", *command) &&
           !strchr("\\ \t", command[strlen(command) - 1]);
}

/* Only the JSON form of RUN carries a command that Docker would take apart. */
static void print_command(struct buf *out, const char *command)
{
    if (is_plain_to_docker(command)) {
        buf_printf(out, "RUN %s\n", command);
        return;
    }
    struct buf quoted = {0};
    json_put_text(&quoted, NULL, command);
    buf_printf(out, "RUN [\"/bin/bash\", \"-l\", \"-c\", %s]\n", buf_text(&quoted));
    out->failed |= quoted.failed;
    buf_free(&quoted);
}

static void print_commands(struct buf *out, const char *const *commands, const char *user)
{
    buf_printf(out, "USER %s\n", user);
    for (; commands && *commands; commands++)
        print_command(out, *commands);
}

gw_code recipe_print(const struct recipe *recipe, char **dockerfile, gw_error *error)
{
    const gw_template_options *options = &recipe->options;
    if (options->from_template)
        return fail(error, GW_ERR_UNSUPPORTED,
                    "a Dockerfile can start from an image, but not from an E2B template");
    struct buf out = {0};
    buf_printf(&out,
               "# The E2B template %s. Build it with %u CPUs and %u MB of memory, beside the file\n"
               "# that `gangway bridge --out " TEMPLATE_BRIDGE_FILE "` writes.\n"
               "FROM %s\n",
               options->name, (unsigned)options->cpus, (unsigned)options->memory_mb,
               options->from_image);
    print_commands(&out, string_list_items(&recipe->as_root), "root");
    print_commands(&out, options->setup, "user");
    buf_add_text(&out, "COPY --chown=root " TEMPLATE_BRIDGE_FILE " " TEMPLATE_BRIDGE_PATH "\n");
    *dockerfile = buf_take(&out);
    return *dockerfile ? GW_OK : fail_no_memory(error);
}
