/* The summary as a tree from scope to operator to kernel, without the API calls between them. */
#ifndef OPG_ANALYSIS_TREE_H
#define OPG_ANALYSIS_TREE_H

#include "model/summary.h"

struct opg_node {
    uint32_t name, kind, depth;
    uint64_t count;
    int64_t host_ns, device_ns;
};

struct opg_tree {
    struct opg_node *items; /* parents before their children, and costlier siblings first */
    size_t count, capacity;
};

/* Keeps the `limit` costliest nodes. The caller frees the items. */
int opg_build_tree(const struct opg_catalog *catalog, const struct opg_summary *summary,
                   size_t limit, struct opg_tree *tree, struct opg_error *error);

#endif
