#include "cli/http.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netdb.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
    CONNECTIONS_MAX = 64,
    IDLE_SECONDS = 30
};

static sigset_t stop_signals(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    return signals;
}

static bool cannot_be_rebound(const char *host)
{
    char name[64];
    struct in_addr numeric;
    if (!host || *host == '[')
        return true;
    snprintf(name, sizeof name, "%.*s", (int)strcspn(host, ":"), host);
    return !strcasecmp(name, "localhost") || inet_pton(AF_INET, name, &numeric) == 1;
}

static enum MHD_Result handle(void *context, struct MHD_Connection *connection, const char *path,
                              const char *method, const char *version, const char *body,
                              size_t *body_size, void **state)
{
    (void)version, (void)body, (void)body_size, (void)state;
    struct opg_http *server = context;
    const char *host = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Host");
    struct MHD_Response *response = NULL;
    unsigned code = MHD_HTTP_OK;
    if (server->loopback && !cannot_be_rebound(host))
        code = MHD_HTTP_FORBIDDEN;
    else if (strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0)
        code = MHD_HTTP_METHOD_NOT_ALLOWED;
    else if (!(response = server->answer(server->context, path)))
        code = MHD_HTTP_NOT_FOUND;
    if (!response)
        response = MHD_create_response_from_buffer(0, NULL, MHD_RESPMEM_PERSISTENT);
    enum MHD_Result result = MHD_queue_response(connection, code, response);
    MHD_destroy_response(response);
    return result;
}

/* Listens without libmicrohttpd's help, which would hide the cause of a failure. */
static int listen_on(const struct addrinfo *place, uint16_t *port)
{
    struct sockaddr_in6 bound = {0}; /* both families keep the port in the same place */
    socklen_t size = sizeof bound;
    int listener = socket(place->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (listener < 0)
        return -errno;
    if (setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) ||
        bind(listener, place->ai_addr, place->ai_addrlen) || listen(listener, CONNECTIONS_MAX) ||
        getsockname(listener, (struct sockaddr *)&bound, &size)) {
        int cause = errno;
        close(listener);
        return -cause;
    }
    *port = ntohs(bound.sin6_port);
    return listener;
}

int opg_http_start(struct opg_http *server, const char *address, struct opg_error *error)
{
    struct addrinfo hints = {.ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_STREAM}, *place;
    char port[8];
    snprintf(port, sizeof port, "%u", server->port);
    if (getaddrinfo(address, port, &hints, &place))
        return opg_fail(error, OPG_EINVAL, "'%s' is not a numeric address like " OPG_LOOPBACK,
                        address);
    int listener = listen_on(place, &server->port);
    freeaddrinfo(place);
    if (listener < 0)
        return opg_fail(error, OPG_EIO, "cannot listen on %s port %s: %s", address, port,
                        strerror(-listener));

    sigset_t signals = stop_signals();
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    server->loopback = !strncmp(address, "127.", 4) || !strcmp(address, "::1");
    server->daemon = MHD_start_daemon(
        MHD_USE_AUTO_INTERNAL_THREAD, 0, NULL, NULL, handle, server, MHD_OPTION_LISTEN_SOCKET,
        listener, MHD_OPTION_CONNECTION_LIMIT, (unsigned)CONNECTIONS_MAX,
        MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_SECONDS, MHD_OPTION_END);
    if (!server->daemon) {
        close(listener);
        return opg_fail(error, OPG_EIO, "cannot start the HTTP server");
    }
    return 0;
}

bool opg_http_wait(int64_t timeout_ms)
{
    sigset_t signals = stop_signals();
    struct timespec timeout = {timeout_ms / 1000, timeout_ms % 1000 * 1000000};
    return TEMP_FAILURE_RETRY(sigtimedwait(&signals, NULL, timeout_ms < 0 ? NULL : &timeout)) > 0;
}

void opg_http_stop(struct opg_http *server)
{
    if (server->daemon)
        MHD_stop_daemon(server->daemon);
    server->daemon = NULL;
}
