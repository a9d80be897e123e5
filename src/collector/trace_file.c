#include "collector/trace_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "formats/opg/chunk.h"

/* Gives 0 or an errno value. Not blocking, so that a pipe with no reader is an error, not a wait.
 */
static int open_locked(struct opg_trace_file *file, const char *path)
{
    int flags = O_WRONLY | O_CREAT | O_CLOEXEC | O_NOCTTY | O_NONBLOCK;
    int descriptor = open(path, flags | O_EXCL, 0666);
    bool created = descriptor >= 0;
    if (!created)
        descriptor = open(path, flags, 0666);
    if (descriptor < 0)
        return errno;
    struct stat identity;
    int cause = fstat(descriptor, &identity) || fcntl(descriptor, F_SETFL, 0) ? errno : 0;
    if (!cause && S_ISREG(identity.st_mode) && lockf(descriptor, F_TLOCK, 0) &&
        (errno == EAGAIN || errno == EACCES))
        cause = EBUSY;
    if (cause) {
        close(descriptor);
        return cause;
    }
    file->descriptor = descriptor;
    file->identity = identity;
    file->created = created;
    return 0;
}

int opg_trace_file_open(struct opg_trace_file *file, const struct opg_settings *settings,
                        struct opg_error *error)
{
    *file = (struct opg_trace_file){.descriptor = -1, .keeps_previous = settings->keeps_previous};
    int cause = open_locked(file, settings->path);
    if (cause)
        return opg_fail(error, OPG_EIO, "cannot write %s: %s", settings->path,
                        cause == EBUSY ? "another recording is writing it" : strerror(cause));
    if (!realpath(settings->path, file->path))
        snprintf(file->path, sizeof file->path, "%s", settings->path);
    return 0;
}

/* A program may close descriptors that are not its own, and the number may then be another file's.
 */
static bool is_still_ours(const struct opg_trace_file *file)
{
    struct stat now;
    return !fstat(file->descriptor, &now) && now.st_dev == file->identity.st_dev &&
           now.st_ino == file->identity.st_ino;
}

static int write_whole(struct opg_trace_file *file, const uint8_t *bytes, size_t size)
{
    bool regular = S_ISREG(file->identity.st_mode);
    for (size_t done = 0; done < size;) {
        ssize_t count =
            TEMP_FAILURE_RETRY(regular ? pwrite(file->descriptor, bytes + done, size - done,
                                                (off_t)(file->size + done))
                                       : write(file->descriptor, bytes + done, size - done));
        if (count <= 0) {
            int cause = count ? errno : EIO;
            return regular && done && ftruncate(file->descriptor, (off_t)file->size) ? errno
                                                                                     : cause;
        }
        done += (size_t)count;
    }
    file->size += size;
    return 0;
}

static int move_aside(struct opg_trace_file *file, const char *suffix)
{
    char aside[PATH_MAX + 8];
    snprintf(aside, sizeof aside, "%s%s", file->path, suffix);
    int before = file->descriptor;
    if (rename(file->path, aside) && errno != ENOENT)
        return errno;
    int cause = open_locked(file, file->path);
    if (!cause)
        close(before);
    return cause;
}

static int begin(struct opg_trace_file *file)
{
    /* If it cannot be renamed it is overwritten, as a trace at a chosen path is. */
    if (file->keeps_previous && opg_trace_file_holds_older(file))
        move_aside(file, ".old");
    /* Not cut to 0, after which ext4 would make close() write the whole file out. */
    struct opg_file_header header = opg_file_header();
    if (opg_trace_file_holds_older(file) && ftruncate(file->descriptor, sizeof header))
        return errno;
    file->identity.st_size = 0;
    int cause = write_whole(file, (const uint8_t *)&header, sizeof header);
    file->begun = !cause;
    return cause;
}

bool opg_trace_file_append(struct opg_trace_file *file, const void *bytes, size_t size)
{
    if (!file->cause && !is_still_ours(file))
        file->cause = EBADF;
    if (!file->cause && !file->begun)
        file->cause = begin(file);
    if (!file->cause)
        file->cause = write_whole(file, bytes, size);
    return !file->cause;
}

void opg_trace_file_rotate(struct opg_trace_file *file)
{
    file->cause = is_still_ours(file) ? move_aside(file, ".1") : EBADF;
    if (!file->cause) {
        file->begun = file->keeps_previous = false;
        file->size = 0;
    }
}

void opg_trace_file_close(struct opg_trace_file *file)
{
    if (file->descriptor >= 0 && is_still_ours(file)) {
        if (file->created && !file->begun)
            unlink(file->path);
        if (close(file->descriptor) && !file->cause)
            file->cause = errno;
    }
    file->descriptor = -1;
}
