/* Makes one system call that no shell tool makes, and prints its error. Usage: probe WHAT ARGUMENT [MODE] */
#include <arpa/inet.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

static long to_port(int kind, const char *port) {
    struct sockaddr_in to = {AF_INET, htons(atoi(port)), {htonl(INADDR_LOOPBACK)}};
    int fd = socket(AF_INET, kind, 0);
    return fd < 0 ? -1 : connect(fd, (struct sockaddr *)&to, sizeof to);
}

static long to_path(int kind, const char *path) {
    struct sockaddr_un to = {AF_UNIX};
    int pair[2];
    strncpy(to.sun_path, path, sizeof to.sun_path - 1);
    if (kind == SOCK_STREAM) {
        int fd = socket(AF_UNIX, kind, 0);
        return fd < 0 ? -1 : connect(fd, (struct sockaddr *)&to, sizeof to);
    }
    return socketpair(AF_UNIX, kind, 0, pair) < 0 ? -1 : sendto(pair[0], "x", 1, 0, (struct sockaddr *)&to, sizeof to);
}

static long run(const char *what, const char *argument, mode_t mode) {
    int pair[2];
    if (!strcmp(what, "truncate")) return truncate(argument, 0);
    if (!strcmp(what, "tcp")) return to_port(SOCK_STREAM, argument);
    if (!strcmp(what, "unix-stream")) return to_path(SOCK_STREAM, argument);
    if (!strcmp(what, "unix-datagram")) return to_path(SOCK_DGRAM, argument);
    if (!strcmp(what, "unix-raw")) return to_path(SOCK_RAW, argument);
    if (!strcmp(what, "stream-pair")) return socketpair(AF_UNIX, SOCK_STREAM, 0, pair);
    if (!strcmp(what, "io_uring_setup")) return syscall(425, 1, NULL);
    if (!strcmp(what, "chmod")) return chmod(argument, mode);
    if (!strcmp(what, "fchmod")) return fchmod(open(argument, O_RDONLY), mode);
    if (!strcmp(what, "fchmodat2")) return syscall(452, AT_FDCWD, argument, mode, 0);
    if (!strcmp(what, "open")) return open(argument, O_CREAT | O_WRONLY, mode);
    if (!strcmp(what, "mknod")) return mknod(argument, S_IFREG | mode, 0);
    abort();
}

int main(int count, char **words) {
    if (run(words[1], count > 2 ? words[2] : "", count > 3 ? strtol(words[3], NULL, 8) : 0) >= 0) return 0;
    perror(words[1]);
    return 1;
}
