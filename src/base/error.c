#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>

void opg_explain(struct opg_error *error, const char *format, ...)
{
    /* Formatted aside, so that the old message may be an argument. */
    struct opg_error fresh;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(fresh.message, sizeof fresh.message, format, arguments);
    va_end(arguments);
    *error = fresh;
}
