#include "host/files/copy_options.h"

static void on_change(void *user, const gw_change *change)
{
    const struct copy_callbacks *callbacks = user;
    gw_client *client = callbacks->view->client;
    struct callback callback = {.client = client, .handle = callbacks->project};
    callback_begin(client->loop, &callback);
    callbacks->given.on_change(callbacks->given.user, change);
    callback_end(client->loop);
}

static void on_progress(void *user, const gw_progress *progress)
{
    const struct copy_callbacks *callbacks = user;
    gw_client *client = callbacks->view->client;
    struct callback callback = {.client = client, .handle = callbacks->project};
    callback_begin(client->loop, &callback);
    callbacks->given.on_progress(callbacks->given.user, progress);
    callback_end(client->loop);
}

gw_code copy_options_read(gw_copy_options *options, struct copy_callbacks *callbacks,
                          const gw_copy_options *given, gw_error *error)
{
    gw_code code = options_read(options, sizeof *options, given, error);
    if (code)
        return code;
    callbacks->given = *options;
    options->on_change = options->on_change ? on_change : NULL;
    options->on_progress = options->on_progress ? on_progress : NULL;
    options->user = callbacks;
    return loop_admit(callbacks->view->client->loop, NULL, error);
}
