/* A file being read, gunzipped if need be. */
#ifndef OPG_FORMATS_INPUT_H
#define OPG_FORMATS_INPUT_H

#include <sys/types.h>

#include "base/buffer.h"
#include "base/error.h"

#define OPG_HEAD_SIZE 65536
/* Past its first 64 MiB, a gzip stream may expand this many times. Real traces stay under 100. */
#define OPG_GZIP_RATIO_MAX 400

struct opg_progress {
    void (*update)(void *context, const char *path, double share); /* may be NULL */
    void *context;
};

struct opg_input;

/* Messages do not name the file: the opener adds that. */
int opg_input_open(const char *path, struct opg_progress progress, struct opg_input **input,
                   struct opg_error *error);
void opg_input_close(struct opg_input *input);
const char *opg_input_path(const struct opg_input *input);
/* The first bytes; reading still starts from the beginning. */
struct opg_cursor opg_input_head(const struct opg_input *input);
/* Fills `bytes` unless the file ends. Gives the count, or a negative status. */
ssize_t opg_input_read(struct opg_input *input, void *bytes, size_t size, struct opg_error *error);
/* Bytes read so far, after any gunzip. */
uint64_t opg_input_offset(const struct opg_input *input);
/* The gzip stream ended early. The opener marks the trace as truncated. */
bool opg_input_cut(const struct opg_input *input);
/* A descriptor of the whole content that can seek: the file itself, or an unnamed temporary copy
 * if it is gzipped or a pipe. The input owns it. Not to be mixed with opg_input_read(). */
int opg_input_seekable(struct opg_input *input, int *descriptor, struct opg_error *error);
/* The whole content, mapped until the input closes. Not to be mixed with opg_input_read(). */
int opg_input_map(struct opg_input *input, struct opg_cursor *content, struct opg_error *error);

#endif
