/* The file that a recording goes to. A trace that is already there stays until there is something
 * to put in its place, and a failed write leaves the file as it was before. */
#ifndef OPG_COLLECTOR_TRACE_FILE_H
#define OPG_COLLECTOR_TRACE_FILE_H

#include <limits.h>
#include <sys/stat.h>

#include "collector/settings.h"

struct opg_trace_file {
    int descriptor;
    char path[PATH_MAX]; /* absolute, since the program may change its folder */
    struct stat identity;
    bool created, keeps_previous;
    bool begun;    /* what was there is gone, and the header is written */
    uint64_t size; /* of what was written whole */
    int cause;     /* of the failure since which writes are skipped, or 0 */
};

int opg_trace_file_open(struct opg_trace_file *file, const struct opg_settings *settings,
                        struct opg_error *error);
/* Appends whole chunks. False if this write failed, or was skipped. */
bool opg_trace_file_append(struct opg_trace_file *file, const void *bytes, size_t size);
/* Moves the file to PATH.1, and goes on in a new one. */
void opg_trace_file_rotate(struct opg_trace_file *file);
/* Removes a file that was created here and never written. */
void opg_trace_file_close(struct opg_trace_file *file);

static inline bool opg_trace_file_holds_older(const struct opg_trace_file *file)
{
    return !file->begun && file->identity.st_size > 0;
}

#endif
