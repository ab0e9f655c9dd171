#include "tests/fuzz/cell/walls.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <net/if.h>
#include <sched.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define EXIT_UNCONFINED 77
#define NAMESPACES      (CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWIPC)
#define INERT           (MS_NOSUID | MS_NODEV | MS_NOEXEC)

#define MUST(call) ((call) < 0 ? refuse(#call) : (void)0)

static _Noreturn void refuse(const char *call)
{
    (void)fprintf(stderr, "this target runs only confined, and here it cannot be: %s: %s\n", call,
                  strerror(errno));
    _exit(EXIT_UNCONFINED);
}

/* ---- The process ---- */

static void write_setting(const char *path, const char *format, unsigned id)
{
    int fd = open(path, O_WRONLY | O_CLOEXEC);
    MUST(fd);
    MUST(dprintf(fd, format, id, id));
    close(fd);
}

static void unshare_as_user(void)
{
    uid_t user = geteuid();
    gid_t group = getegid();
    MUST(unshare(CLONE_NEWUSER | NAMESPACES));
    write_setting("/proc/self/setgroups", "deny", 0);
    write_setting("/proc/self/uid_map", "%u %u 1", user);
    write_setting("/proc/self/gid_map", "%u %u 1", group);
}

static void raise_loopback(void)
{
    int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    MUST(ioctl(fd, SIOCSIFFLAGS, &(struct ifreq){.ifr_name = "lo", .ifr_flags = IFF_UP}));
    close(fd);
}

pid_t walls_fork(void)
{
    if (unshare(NAMESPACES) < 0)
        unshare_as_user();
    MUST(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL));
    raise_loopback();
    pid_t child = fork();
    MUST(child);
    if (child > 0)
        return child;
    MUST(prctl(PR_SET_PDEATHSIG, SIGKILL));
    MUST(close_range(STDERR_FILENO + 1, ~0U, 0));
    MUST(mount("proc", "/proc", "proc", INERT, NULL)); /* the sanitizers look up our new pid */
    return 0;
}

/* ---- The thread ---- */

static void copy_in(const struct guest *guest)
{
    int from = open(guest->from, O_RDONLY | O_CLOEXEC);
    if (from < 0)
        perror(guest->from);
    int to = open(guest->to + 1, O_WRONLY | O_CREAT | O_CLOEXEC, 0555);
    REQUIRE(from >= 0 && to >= 0 && sendfile(to, from, NULL, 16 * MIB) > 0);
    close(from);
    close(to);
}

static void mount_new(const char *type, const char *path, unsigned long flags, const char *options)
{
    MUST(mkdir(path, 0755));
    MUST(mount(type, path, type, flags, options));
}

/* It is built over /proc, which is sure to exist, and which this thread is about to lose anyway. */
static void build_root(const struct guest *guests)
{
    MUST(mount("tmpfs", "/proc", "tmpfs", MS_NOSUID | MS_NODEV, "size=16m,mode=755"));
    MUST(chdir("/proc"));
    MUST(mkdir("bin", 0755));
    MUST(mkdir("dev", 0755));
    MUST(symlink("pts/ptmx", "dev/ptmx"));
    for (; guests && guests->from; guests++)
        copy_in(guests);
    mount_new("devpts", "dev/pts", MS_RDONLY | MS_NOSUID | MS_NOEXEC, "ptmxmode=666,max=8");
    mount_new("tmpfs", "work", INERT, "size=2m,nr_inodes=200,mode=700");
    mount_new("tmpfs", "state", INERT, "size=2m,nr_inodes=200,mode=700");
}

/* Unlike the C library's calls for ids, these two change only the calling thread. */
static void give_up_capabilities(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};
    MUST(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    MUST(syscall(SYS_capset, &header, none));
}

static void inspect(void)
{
    REQUIRE(getpid() == 1);
    REQUIRE(access("/proc", F_OK) < 0 && access("/../proc", F_OK) < 0);
    REQUIRE(access("/", W_OK) < 0 && errno == EROFS);
    REQUIRE(chroot("/") < 0 && errno == EPERM);
    struct if_nameindex *interfaces = if_nameindex();
    REQUIRE(interfaces);
    int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    for (const struct if_nameindex *each = interfaces; each->if_name; each++) {
        struct ifreq request = {0};
        (void)snprintf(request.ifr_name, sizeof request.ifr_name, "%s", each->if_name);
        REQUIRE(ioctl(fd, SIOCGIFFLAGS, &request) == 0);
        REQUIRE(request.ifr_flags & IFF_LOOPBACK || !(request.ifr_flags & IFF_UP));
    }
    close(fd);
    if_freenameindex(interfaces);
}

void walls_enclose_thread(const struct guest *guests)
{
    MUST(unshare(CLONE_NEWNS | CLONE_FS));
    build_root(guests);
    MUST(syscall(SYS_pivot_root, ".", "."));
    MUST(umount2(".", MNT_DETACH));
    MUST(mount(NULL, "/", NULL, MS_REMOUNT | MS_RDONLY | MS_NOSUID | MS_NODEV, NULL));
    MUST(chdir("/work"));
    give_up_capabilities();
    inspect();
}
