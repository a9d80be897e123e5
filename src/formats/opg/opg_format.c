#include "formats/opg/chunk.h"
#include "formats/opg/writer.h"
#include "formats/trace.h"

/* A file whose header is damaged is still known by its chunks. */
static enum opg_match recognise(const uint8_t *head, size_t size)
{
    if (memcmp(head, OPG_FILE_MAGIC, OPG_MIN(size, sizeof OPG_FILE_MAGIC - 1)) == 0)
        return OPG_MATCH_CERTAIN;
    struct opg_chunk_header header;
    struct opg_cursor rest = opg_cursor_over(head, size), descriptor;
    for (;
         (rest.at = memmem(rest.at, opg_cursor_left(&rest), OPG_CHUNK_MAGIC, sizeof header.magic));
         rest.at++)
        if (opg_take_chunk_header(rest, &header, &descriptor) == OPG_FRAMING_INTACT)
            return OPG_MATCH_LIKELY;
    return OPG_MATCH_NO;
}

static int write_bytes(void *output, const void *bytes, size_t size, struct opg_error *error)
{
    return opg_output_write(output, bytes, size, error);
}

static int write_trace(struct opg_trace *trace, const struct opg_write_options *options,
                       struct opg_output *output, struct opg_error *error)
{
    (void)options;
    struct opg_writer *writer;
    struct opg_writer_options how = {.write = write_bytes, .context = output, .thorough = true};
    int status = opg_writer_new(opg_trace_catalog(trace), &how, &writer, error);
    if (status)
        return status;
    struct opg_sink sink = opg_writer_sink(writer);
    status = opg_trace_replay(trace, &(struct opg_query){.detail = OPG_DETAIL_ALL}, &sink, error);
    if (!status)
        status = opg_writer_finish(writer, error);
    opg_writer_free(writer);
    return status;
}

/* It has no `load`: a trace reads it in place. */
const struct opg_format opg_format_opg = {
    .name = "opg", .suffix = ".opg", .recognise = recognise, .write = write_trace};
