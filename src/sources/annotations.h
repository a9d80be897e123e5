/* The push and pop of NVTX and roctx. Each domain nests by itself, but a thread has one stack of
 * scopes: when domains cross, the range that goes on is ended and continued. */
#ifndef OPG_SOURCES_ANNOTATIONS_H
#define OPG_SOURCES_ANNOTATIONS_H

#include "sources/args.h"

struct opg_annotation {
    const void *domain;
    uint32_t name;
    const struct opg_arg *args;
    size_t arg_count;
};

/* Registers the source. Any number of calls are as good as one. */
void opg_annotations_start(void);
/* Each gives the range's depth in its domain, from 0; or -1 if there is none. */
int opg_annotation_push(const struct opg_annotation *annotation);
int opg_annotation_pop(const void *domain);

#endif
