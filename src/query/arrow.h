/* A table of a trace through the Arrow C stream interface. */
#ifndef OPG_QUERY_ARROW_H
#define OPG_QUERY_ARROW_H

#include "base/error.h"

/* The interface fixes these three layouts. */
struct ArrowSchema {
    const char *format, *name, *metadata;
    int64_t flags, n_children;
    struct ArrowSchema **children, *dictionary;
    void (*release)(struct ArrowSchema *);
    void *private_data;
};

struct ArrowArray {
    int64_t length, null_count, offset, n_buffers, n_children;
    const void **buffers;
    struct ArrowArray **children, *dictionary;
    void (*release)(struct ArrowArray *);
    void *private_data;
};

struct ArrowArrayStream {
    int (*get_schema)(struct ArrowArrayStream *, struct ArrowSchema *);
    int (*get_next)(struct ArrowArrayStream *, struct ArrowArray *);
    const char *(*get_last_error)(struct ArrowArrayStream *);
    void (*release)(struct ArrowArrayStream *);
    void *private_data;
};

/* The stream opens the files for itself, at its first batch: consumers often ask for a stream only
 * to see its schema. Batches may outlive it. */
int opg_arrow_stream(const char *const *paths, size_t count, const char *table,
                     struct ArrowArrayStream *out, struct opg_error *error);

#endif
