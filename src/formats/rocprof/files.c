#include "formats/rocprof/files.h"

#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "base/text.h"

/* Where the domain starts in the path, or NULL. */
static const char *find_domain(const char *path)
{
    static const char *const domains[] = {
        "kernel_", "memory_copy", "memory_allocation", "scratch_memory", "hip_",       "hsa_",
        "marker_", "rccl_",       "rocdecode_",        "rocjpeg_",       "agent_info", "regions_",
        "results", "graph_launch"};
    const char *name = basename(path);
    for (const char *at = name + strlen(name); at-- > name;)
        for (size_t i = 0; i < OPG_COUNT(domains); i++)
            if (!strncasecmp(at, domains[i], strlen(domains[i])))
                return at;
    return NULL;
}

struct opg_text opg_rocprof_prefix(const char *path)
{
    const char *name = basename(path), *domain = find_domain(path);
    return (struct opg_text){name, domain ? (size_t)(domain - name) : 0};
}

static bool has_sibling(const char *path, const char *domain, const char *name)
{
    char sibling[PATH_MAX];
    snprintf(sibling, sizeof sibling, "%.*s%s", (int)(domain - path), path, name);
    return access(sibling, R_OK) == 0;
}

bool opg_rocprof_has_fuller_twin(const char *path)
{
    const char *domain = find_domain(path);
    bool is_csv = opg_ends_with(path, "_trace.csv") || opg_ends_with(path, "agent_info.csv");
    if (!domain || !(is_csv || !strcmp(domain, "results.json")))
        return false;
    return has_sibling(path, domain, "results.db") ||
           (is_csv && has_sibling(path, domain, "results.json"));
}
