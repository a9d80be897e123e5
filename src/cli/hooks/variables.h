/* Lists in the environment. */
#ifndef OPG_CLI_HOOKS_VARIABLES_H
#define OPG_CLI_HOOKS_VARIABLES_H

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* False when memory runs out. */
static inline bool opg_prepend_to_variable(const char *name, const char *item, char separator)
{
    const char *rest = getenv(name);
    if (!rest || !*rest)
        return !setenv(name, item, 1);
    char *joined;
    if (asprintf(&joined, "%s%c%s", item, separator, rest) < 0)
        return false;
    bool done = !setenv(name, joined, 1);
    free(joined);
    return done;
}

#endif
