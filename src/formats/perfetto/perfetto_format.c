#include "formats/perfetto/writer.h"

const struct opg_format opg_format_perfetto = {
    .name = "perfetto", .suffix = ".pftrace", .write = opg_perfetto_write};
