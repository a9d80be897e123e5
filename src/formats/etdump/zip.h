/* Takes single members out of a zip archive, ZIP64 included. */
#ifndef OPG_FORMATS_ETDUMP_ZIP_H
#define OPG_FORMATS_ETDUMP_ZIP_H

#include "base/buffer.h"
#include "base/error.h"

#define OPG_ZIP_MEMBER_MAX (512 << 20)

/* Gives 1 and fills the empty `content`; 0 if there is no such member; or a negative status. */
int opg_zip_extract(struct opg_cursor archive, const char *name, struct opg_buffer *content,
                    struct opg_error *error);

#endif
