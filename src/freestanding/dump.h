/* The buffer of the freestanding recorder, which is also its file: a header, then records. A record
 * is a tag, varints, and for some a size and bytes. docs/format.md specifies it. */
#ifndef OPG_FREESTANDING_DUMP_H
#define OPG_FREESTANDING_DUMP_H

#include <stdint.h>

#define OPG_DUMP_MAGIC "\x89OPD"
#define OPG_DUMP_VERSION 1

struct opg_dump_header {
    char magic[4];
    uint32_t version;
    uint32_t used; /* with this header; raised only once a record is whole */
    uint32_t ticks_per_second;
    uint32_t dropped_scopes, dropped_delegates;
};

/* All but a name start with the ticks since the record before. */
enum opg_dump_tag {
    OPG_DUMP_NAME = 1, /* the name before it; bytes. A name's id is its record's offset. */
    OPG_DUMP_BEGIN,    /* name */
    OPG_DUMP_END,
    OPG_DUMP_STEP,
    OPG_DUMP_COUNTER,  /* name, the bits of a double */
    OPG_DUMP_CALL,     /* instruction */
    OPG_DUMP_DELEGATE, /* instruction, id + 1, name; bytes */
    /* The same three; the bits of the unit, the time at which the clock was set, and the start and
     * end in the back end's ticks since then; bytes. */
    OPG_DUMP_LOGGED
};

#endif
