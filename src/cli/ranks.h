#include "formats/trace.h"
static inline int opg_cli_align(struct opg_trace *t, struct opg_error *e)
{
    (void)t;
    (void)e;
    return 0;
}
