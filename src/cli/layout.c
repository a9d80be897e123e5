#include "cli/layout.h"

#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>

int opg_library_folder(char folder[PATH_MAX], struct opg_error *error)
{
    char command[PATH_MAX], path[PATH_MAX + sizeof OPG_LIBRARY_FROM_COMMAND];
    if (!realpath("/proc/self/exe", command))
        return opg_fail(error, OPG_EIO, "cannot find the command's own path in /proc: %m");
    snprintf(path, sizeof path, "%s/" OPG_LIBRARY_FROM_COMMAND, dirname(command));
    if (!realpath(path, folder))
        return opg_fail(error, OPG_EIO, "cannot find Opglass's libraries in %s: %m", path);
    return 0;
}
