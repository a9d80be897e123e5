/* Where the installation's other parts are. */
#ifndef OPG_CLI_LAYOUT_H
#define OPG_CLI_LAYOUT_H

#include <limits.h>

#include "base/error.h"

/* The absolute folder of libopglass.so.0. */
int opg_library_folder(char folder[PATH_MAX], struct opg_error *error);

#endif
