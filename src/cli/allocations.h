/* A reader may take a failed allocation for damage and go on, so the command watches them all. */
#ifndef OPG_CLI_ALLOCATIONS_H
#define OPG_CLI_ALLOCATIONS_H

#include <stdbool.h>

bool opg_memory_ran_out(void);

#endif
