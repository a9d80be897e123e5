#include "sources/roctx.h"

#include "recorder/source.h"
#include "sources/annotations.h"

void opg_roctx(uint32_t operation, const char *message, uint64_t range)
{
    static const char domain;
    if (operation == OPG_ROCTX_MARK)
        opg_instant(opg_name(message), NULL, 0);
    else if (operation == OPG_ROCTX_PUSH)
        opg_annotation_push(&(struct opg_annotation){.domain = &domain, .name = opg_name(message)});
    else if (operation == OPG_ROCTX_POP)
        opg_annotation_pop(&domain);
    else if (operation == OPG_ROCTX_START)
        opg_source_range_start(opg_name(message), range);
    else if (operation == OPG_ROCTX_STOP)
        opg_range_end(OPG_VENDOR_RANGE(range));
}
