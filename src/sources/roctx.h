/* roctx, which both of AMD's interfaces report with the same operation numbers. */
#ifndef OPG_SOURCES_ROCTX_H
#define OPG_SOURCES_ROCTX_H

#include <stdint.h>

enum opg_roctx_operation {
    OPG_ROCTX_MARK,
    OPG_ROCTX_PUSH,
    OPG_ROCTX_POP,
    OPG_ROCTX_START,
    OPG_ROCTX_STOP
};

void opg_roctx(uint32_t operation, const char *message, uint64_t range);

#endif
