/* Making and freeing a gw_loop, with all that hangs from it. */
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include "host/core/coprocess.h"
#include "host/core/http.h"

static const char *default_ca_file(void)
{
    const char *file = getenv("SSL_CERT_FILE");
    if (!file || !*file)
        file = getenv("CURL_CA_BUNDLE");
    return file && *file ? file : NULL;
}

static bool copy_setting(char **copy, const char *value)
{
    return !value || (*copy = strdup(value));
}

static gw_code set_up(gw_loop *loop, const gw_loop_options *options, gw_error *error)
{
    loop->log = options->log;
    loop->log_user = options->log_user;
    loop->log_level = options->log_level ? options->log_level : GW_LOG_INFO;
    list_init(&loop->news);
    gw_code code = loop_init_waiting(loop, error);
    if (code)
        return code;
    if (!copy_setting(&loop->proxy, options->proxy) ||
        !copy_setting(&loop->no_proxy, options->no_proxy) ||
        !copy_setting(&loop->ca_file, options->ca_file ? options->ca_file : default_ca_file()))
        return fail_no_memory(error);
    return http_init(loop, error);
}

gw_code gw_loop_new(const gw_loop_options *given_options, gw_loop **loop_out, gw_error *error)
{
    *loop_out = NULL;
    gw_loop_options options;
    gw_code code = options_read(&options, sizeof options, given_options, error);
    if (code)
        return code;
    gw_loop *loop = malloc(sizeof *loop);
    if (loop) /* of the inbox, only the pages that reads reach are to take memory */
        memset(loop, 0, offsetof(gw_loop, inbox));
    int status = loop ? uv_loop_init(&loop->uv) : UV_ENOMEM;
    if (status < 0) {
        free(loop);
        return fail_errno(error, -status, "cannot make an event loop");
    }
    if ((code = set_up(loop, &options, error)))
        gw_loop_free(loop);
    else
        *loop_out = loop;
    return code;
}

static void close_handle(uv_handle_t *handle, void *arg)
{
    (void)arg;
    if (!uv_is_closing(handle))
        uv_close(handle, NULL);
}

void gw_loop_free(gw_loop *loop)
{
    if (!loop || !loop_may_free(loop, loop))
        return;
    coprocesses_outwait(loop);
    http_cleanup(loop);
    uv_walk(&loop->uv, close_handle, NULL);
    while (uv_run(&loop->uv, UV_RUN_DEFAULT))
        continue;
    uv_loop_close(&loop->uv);
    free(loop->proxy);
    free(loop->no_proxy);
    free(loop->ca_file);
    free(loop);
}
