/* muster serve: a node in the foreground. */
#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "runtime/program/commands.h"
#include "runtime/program/gateway/edge.h"
#include "runtime/program/process.h"

#define GATEWAY_OPTIONS                                                                            \
    WITH(CERT), WITH(CERT_KEY), WITH(PASSWORD_FILE), WITH(ALLOW_HOST), WITH(ALLOW_ORIGIN)

struct server {
    struct session *session;
    muster_node *node;
    struct edge *edge;  /* NULL if it speaks no other protocol */
    mode_t socket_mode; /* 0 leaves sockets private */
    bool failed;
};

static void on_failure(int status, const char *cause, void *arg)
{
    struct server *server = arg;

    (void)status;
    server->failed = true;
    session_note(server->session, "the node has stopped: %s", cause);
}

static void on_notice(const char *text, void *arg)
{
    session_note(((struct server *)arg)->session, "%s", text);
}

static int find_default_folder(struct text *folder)
{
    const char *state = getenv("XDG_STATE_HOME"), *home = getenv("HOME");

    if (state && state[0] == '/')
        text_format(folder, "%s/muster", state);
    else if (home && home[0] == '/')
        text_format(folder, "%s/.local/state/muster", home);
    else
        return fail(EXIT_USAGE, "neither XDG_STATE_HOME nor HOME names a folder; give DIR");
    return EXIT_DONE;
}

/* Leaves the text empty for a node in memory. */
static int choose_folder(const struct arguments *arguments, struct text *folder)
{
    struct words words = arguments->words;

    if (words.count > 1)
        return fail(EXIT_USAGE, "serve takes one folder, but '%s' follows it", words.items[1]);
    if (GIVEN(arguments, MEMORY) && words.count > 0)
        return fail(EXIT_USAGE, "--memory keeps nothing in '%s'; give one or the other",
                    words.items[0]);
    if (GIVEN(arguments, MEMORY))
        return EXIT_DONE;
    if (words.count == 0)
        return find_default_folder(folder);
    if (words.items[0][0] == '\0')
        return fail(EXIT_USAGE, "the folder's name is empty");
    text_put(folder, words.items[0]);
    return EXIT_DONE;
}

/* NULL if the address is of another kind. */
static const char *socket_path(const char *url)
{
    return url && strncmp(url, "unix:", 5) == 0 ? url + 5 : NULL;
}

static int choose_socket_mode(const struct arguments *arguments, mode_t *mode)
{
    const char *digits = arguments->socket_mode;

    if (!digits)
        return EXIT_DONE;
    unsigned long number = digits[strspn(digits, "01234567")] ? 0 : strtoul(digits, NULL, 8);
    if (number < 0600 || number > 0777)
        return fail(EXIT_USAGE, "--socket-mode takes an octal mode such as 660, not '%s'", digits);
    if (number & S_IRWXO)
        return fail(EXIT_USAGE,
                    "--socket-mode %s opens the node to every user of this machine, since a socket "
                    "asks for no key. Give 660 and add its users to the socket's group, or listen "
                    "on tcp:// with --key-file",
                    digits);
    *mode = (mode_t)number;
    for (size_t i = 0; i < arguments->listen.count; i++)
        if (socket_path(arguments->listen.items[i]))
            return EXIT_DONE;
    return fail(EXIT_USAGE, "--socket-mode is for a unix:PATH address, and --listen has none");
}

static int share_socket(struct server *server, const char *path)
{
    if (!path || !server->socket_mode || chmod(path, server->socket_mode) == 0)
        return EXIT_DONE;
    session_note(server->session, "cannot set the mode of %s: %s", path, strerror(errno));
    return EXIT_REFUSED;
}

/* NULL is the default socket, which a node has if it was given no address. */
static int listen_natively(struct server *server, const char *url, bool given, struct text *bound)
{
    const char *address;
    int status = session_check(server->session, muster_node_listen(server->node, url, &address));
    int code = session_fail(server->session, status);

    if (!status)
        text_put(bound, address);
    if (status == MUSTER_EBUSY && !given)
        session_note(server->session,
                     "to run several nodes on one machine, give each its own --listen");
    return status ? code : share_socket(server, socket_path(url));
}

static int listen_at(struct server *server, const char *url, struct text *bound)
{
    struct problem problem;

    if (!url || !edge_speaks(url))
        return listen_natively(server, url && strcmp(url, "default") != 0 ? url : NULL, url, bound);
    int code = edge_listen(server->edge, url, bound, &problem);
    if (code)
        session_note(server->session, "%s", problem.text);
    return code;
}

/* As in sd_notify(3). A cluster's node does not await a majority, which may be started after it. */
static void notify_systemd(struct session *session)
{
    static const char ready[] = "READY=1";
    struct slice name = slice_of(getenv("NOTIFY_SOCKET"));
    struct sockaddr_un to = {.sun_family = AF_UNIX};

    if (name.size == 0 || name.size > sizeof to.sun_path)
        return;
    slice_copy(to.sun_path, name);
    if (to.sun_path[0] == '@')
        to.sun_path[0] = '\0';
    socklen_t size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + name.size);
    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || sendto(fd, ready, strlen(ready), 0, (struct sockaddr *)&to, size) < 0)
        session_note(session, "cannot tell systemd that the node is ready: %s", strerror(errno));
    if (fd >= 0)
        close(fd);
}

/* One line says that the node is ready, so it comes only when every address is. */
static int listen_on(struct server *server, struct words urls, const char *folder)
{
    struct text addresses = {0};
    int code = EXIT_DONE;

    for (size_t i = 0; !code && i < MAX(urls.count, 1); i++) {
        text_put(&addresses, " ");
        code = listen_at(server, urls.count ? urls.items[i] : NULL, &addresses);
    }
    if (!code) {
        session_note(server->session, "keeping tuples in %s", folder ? folder : "memory only");
        session_note(server->session, "listening on%s", text_slice(&addresses).data);
        notify_systemd(server->session);
    }
    text_free(&addresses);
    return code;
}

static int open_gateway(struct server *server, const struct arguments *arguments,
                        muster_node_options *options)
{
    const char *given = GIVEN_AMONG(arguments, GATEWAY_OPTIONS);
    struct problem problem;
    bool wanted = false;

    for (size_t i = 0; i < arguments->listen.count; i++)
        wanted |= edge_speaks(arguments->listen.items[i]);
    if (!wanted && given)
        return fail(EXIT_USAGE, "--%s is for a stomp:// or http:// address, and --listen has none",
                    given);
    if (!wanted)
        return EXIT_DONE;
    int code = edge_open(&server->edge, &server->session->loop, arguments, options, &problem);
    return code ? fail(code, "%s", problem.text) : EXIT_DONE;
}

static int serve_folder(struct session *session, const struct arguments *arguments,
                        const char *folder)
{
    struct server server = {.session = session};
    muster_node_options options = {
        .folder = folder,
        .max_memory = (size_t)arguments->max_memory,
        .max_connections = (size_t)arguments->max_connections,
        .key_file = options_key_file(arguments),
        .roster = arguments->roster,
        .bind = arguments->bind,
        .on_failure = on_failure,
        .on_notice = on_notice,
        .arg = &server,
    };

    process_allow_descriptors(SIZE_MAX);
    int code = choose_socket_mode(arguments, &server.socket_mode);
    if (!code)
        code = open_gateway(&server, arguments, &options);
    if (code)
        return code;
    int status = session_check(session, muster_node_open(&server.node, &session->loop, &options));
    if (server.edge)
        server.edge->gateway.node = server.node;
    code = status ? session_fail(session, status) : listen_on(&server, arguments->listen, folder);
    while (!code && !session->signal && !server.failed)
        session_sleep(session);
    edge_close(server.edge);
    muster_node_close(server.node);
    return server.failed ? EXIT_REFUSED : code;
}

static int run_serve(struct session *session, const struct arguments *arguments)
{
    struct text folder = {0};
    int code = choose_folder(arguments, &folder);

    if (!code)
        code = folder.failed ? fail_no_memory() : serve_folder(session, arguments, folder.data);
    text_free(&folder);
    return code;
}

const struct command command_serve = {
    .name = "serve",
    .usage = "[DIR | --memory] [--listen URL]... [--bind HOST:PORT --roster HOST:PORT,...]",
    .summary = "Run a node",
    .details = "The node keeps its tuples in DIR, by default $XDG_STATE_HOME/muster. It stays in\n"
               "the foreground until SIGINT or SIGTERM. --listen replaces the default socket,\n"
               "which only this user can reach, and may be repeated. http:// has the console,\n"
               "/metrics, /health and STOMP at /ws. An address beyond loopback needs a key.\n"
               "With a roster of 3 or 5 it is a node of a cluster, and --bind is its own entry.",
    .example = "muster serve ./data --listen default --listen tcp://127.0.0.1:7400",
    .options = {WITH(MEMORY), WITH(LISTEN), WITH(SOCKET_MODE), WITH(MAX_MEMORY),
                WITH(MAX_CONNECTIONS), WITH(BIND), WITH(ROSTER), GATEWAY_OPTIONS},
    .no_client = true,
    .run = run_serve,
};
