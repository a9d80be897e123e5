/* Writes the trace as the recording goes. When the disk fails it counts what is lost and tries
 * again later, and it rotates the file at the cap. */
#ifndef OPG_COLLECTOR_JOURNAL_H
#define OPG_COLLECTOR_JOURNAL_H

#include "collector/trace_file.h"
#include "formats/opg/writer.h"

struct opg_journal {
    struct opg_catalog *catalog;
    struct opg_trace_file file;
    struct opg_writer *writer;
    bool writer_ready;
    uint64_t disk_bytes, last_summary_size;
    int status; /* of the writer, which fails only for want of memory */
    struct opg_error failure;
    int first_cause;                      /* of a failed write that lost something */
    uint64_t held[OPG_SOURCE_COUNT];      /* events that are not in the file yet */
    uint64_t unwritten[OPG_SOURCE_COUNT]; /* and those that never will be */
    struct opg_summary backlog;           /* periods that wait for room on the disk */
    bool has_backlog;
};

int opg_journal_open(struct opg_journal *journal, struct opg_catalog *catalog,
                     const struct opg_settings *settings, struct opg_error *error);
/* `counts` says how many events each source has had since the last call. */
void opg_journal_add_batch(struct opg_journal *journal, const struct opg_batch *batch,
                           const uint64_t counts[OPG_SOURCE_COUNT]);
void opg_journal_add_summary(struct opg_journal *journal, const struct opg_summary *period);
/* Rotates the file if so many more bytes would take it past its half of the cap. */
void opg_journal_make_room(struct opg_journal *journal, size_t size);
/* Appends whole segments of another writer with the same catalog. */
void opg_journal_add_segments(struct opg_journal *journal, const void *bytes, size_t size);
void opg_journal_flush(struct opg_journal *journal);
void opg_journal_start_segment(struct opg_journal *journal);
/* Fails if anything could not be written. */
int opg_journal_finish(struct opg_journal *journal, struct opg_error *error);
void opg_journal_free(struct opg_journal *journal);

#endif
