/* Writes Perfetto's protobuf. */
#ifndef OPG_FORMATS_PERFETTO_WRITER_H
#define OPG_FORMATS_PERFETTO_WRITER_H

#include "formats/trace.h"

int opg_perfetto_write(struct opg_trace *trace, const struct opg_write_options *options,
                       struct opg_output *output, struct opg_error *error);

#endif
