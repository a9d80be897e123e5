/* Writes Chrome JSON in Kineto's dialect, which HolisticTraceAnalysis needs. */
#ifndef OPG_FORMATS_CHROME_WRITER_H
#define OPG_FORMATS_CHROME_WRITER_H

#include "formats/format.h"

int opg_chrome_write(struct opg_trace *trace, const struct opg_write_options *options,
                     struct opg_output *output, struct opg_error *error);

#endif
