/* The small HTTP server behind `view` and `serve`. */
#ifndef OPG_CLI_HTTP_H
#define OPG_CLI_HTTP_H

#include <microhttpd.h>
#include <stdbool.h>

#include "base/error.h"

#define OPG_LOOPBACK "127.0.0.1"

struct opg_http {
    /* Answers a GET or a HEAD, on the server's one thread; NULL gives 404. The server frees it. */
    struct MHD_Response *(*answer)(void *context, const char *path);
    void *context;
    uint16_t port; /* 0 asks for any free one; set to the one in use */
    struct MHD_Daemon *daemon;
    bool loopback;
};

/* `address` is a numeric IPv4 or IPv6 one. On loopback, a request must be addressed to localhost or
 * to a numeric address, so that a web page cannot reach it by rebinding its own name.
 * Blocks SIGINT and SIGTERM, which opg_http_wait() then takes. */
int opg_http_start(struct opg_http *server, const char *address, struct opg_error *error);
/* True once Ctrl-C or SIGTERM has come; false after the timeout. A negative one never passes. */
bool opg_http_wait(int64_t timeout_ms);
void opg_http_stop(struct opg_http *server);

#endif
