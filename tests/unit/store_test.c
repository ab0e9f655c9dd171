/* The saved names, and the list of sandboxes that goes with them. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <arpa/inet.h>
#include <cmocka.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#undef fail /* the library has its own */

#include "host/sandbox/store.h"
#include "protocol/disk/disk.h"
#include "protocol/disk/remove.h"

static char home[] = "/tmp/gangway-store-XXXXXX";
static char word[] = "box";

static int make_home(void **state)
{
    (void)state;
    return mkdtemp(home) ? 0 : -1;
}

static int remove_home(void **state)
{
    (void)state;
    return remove_tree(home, &(struct fault){0}) ? 0 : -1;
}

/* Held open, so that no later file can get its number. */
static bool is_replaced(int fd)
{
    struct stat status;
    assert_int_equal(fstat(fd, &status), 0);
    return status.st_nlink == 0;
}

static void a_record_is_written_only_when_it_changes(void **state)
{
    (void)state;
    char path[PATH_MAX];
    struct saved saved = {.provider = word, .name = word, .tag = word, .token = word};
    assert_int_equal(store_add(home, &saved, NULL), GW_OK);
    assert_int_equal(store_path(home, word, RECORD_FILE, path, NULL), GW_OK);
    int fd = open(path, OPEN_TO_READ);

    assert_int_equal(store_update(home, &saved, NULL), GW_OK);
    assert_false(is_replaced(fd));
    saved.envd_token = word;
    assert_int_equal(store_update(home, &saved, NULL), GW_OK);
    assert_true(is_replaced(fd));
    close_fd(&fd);

    assert_int_equal(store_remove(home, &saved, NULL), GW_OK);
    assert_int_equal(store_update(home, &saved, NULL), GW_OK);
    assert_int_equal(access(path, F_OK), -1);
}

static void *answer_with_an_object(void *listener)
{
    static const char answer[] = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n{}";
    char request[4 * KIB];
    int fd = accept(*(int *)listener, NULL, NULL);
    if (read_some(fd, request, sizeof request) > 0)
        write_all(fd, answer, sizeof answer - 1);
    close_fd(&fd);
    return NULL;
}

static void a_list_that_is_no_list_is_the_providers_fault(void **state)
{
    (void)state;
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t len = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    pthread_t server;
    assert_true(listener >= 0 && bind(listener, (struct sockaddr *)&address, len) == 0 &&
                listen(listener, 1) == 0 &&
                getsockname(listener, (struct sockaddr *)&address, &len) == 0);
    assert_int_equal(pthread_create(&server, NULL, answer_with_an_object, &listener), 0);

    char url[32];
    (void)snprintf(url, sizeof url, "http://127.0.0.1:%u", ntohs(address.sin_port));
    const gw_provider_options options = {.size = sizeof options,
                                         .api_key = "e2b_00",
                                         .api_url = url,
                                         .sandbox_url = url,
                                         .home = home};
    gw_loop *loop;
    gw_provider *provider;
    gw_sandbox_list *list;
    assert_int_equal(gw_loop_new(NULL, &loop, NULL), GW_OK);
    assert_int_equal(gw_provider_new(loop, &options, &provider, NULL), GW_OK);
    assert_int_equal(gw_sandboxes(provider, GW_LIST_ALL, &list, NULL), GW_ERR_PROVIDER);
    gw_provider_free(provider);
    gw_loop_free(loop);
    pthread_join(server, NULL);
    close_fd(&listener);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_record_is_written_only_when_it_changes),
        cmocka_unit_test(a_list_that_is_no_list_is_the_providers_fault),
    };
    return cmocka_run_group_tests(tests, make_home, remove_home);
}
