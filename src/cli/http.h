/* The small HTTP server behind `view` and `serve`. It opens libmicrohttpd when it starts, so that
 * the other verbs run without it. */
#ifndef OPG_CLI_HTTP_H
#define OPG_CLI_HTTP_H

#include "base/buffer.h"
#include "base/error.h"

#define OPG_LOOPBACK "127.0.0.1"

struct opg_reply {
    const char *content_type, *allowed_origin; /* the second may be NULL */
    struct opg_buffer body;                    /* the server frees it */
    int file;                                  /* in place of the body, if not -1; it stays open */
    bool failed;
};

struct opg_http {
    /* Answers a GET or a HEAD, on the server's one thread; false gives 404. */
    bool (*answer)(void *context, const char *path, struct opg_reply *reply);
    void *context;
    uint16_t port; /* 0 asks for any free one; set to the one in use */
    struct MHD_Daemon *daemon;
    bool loopback;
};

/* `address` is a numeric IPv4 or IPv6 one. On loopback, a request must be addressed to localhost or
 * to a numeric address, so that a web page cannot reach it by rebinding its own name. */
int opg_http_start(struct opg_http *server, const char *address, struct opg_error *error);
/* Serves until Ctrl-C or SIGTERM, then stops. */
void opg_http_serve(struct opg_http *server);

#endif
