/* As much of the FlatBuffers wire format as ETDump uses: tables, vectors and strings. */
#ifndef OPG_FORMATS_ETDUMP_FLATBUFFERS_H
#define OPG_FORMATS_ETDUMP_FLATBUFFERS_H

#include "base/buffer.h"
#include "base/intern.h"

/* Reading. Every offset is checked. The first failure is kept, and all that follows reads as
 * absent, so check once. */

struct opg_flat {
    const uint8_t *data;
    size_t size;
    uint64_t visited; /* bytes of vectors, which a damaged file can make us visit endlessly */
    const char *problem;
    size_t problem_at;
};

/* An absent table has no slots, so it gives every default. */
struct opg_flat_table {
    struct opg_flat *file;
    bool present;
    size_t at, vtable;
    unsigned slot_count, size;
};

struct opg_flat_vector {
    struct opg_flat *file;
    size_t at, count;
};

/* The table that the reference at this byte points to. */
struct opg_flat_table opg_flat_follow(struct opg_flat *file, size_t reference);
/* A little-endian field of `size` bytes, not sign-extended. */
uint64_t opg_flat_scalar(const struct opg_flat_table *table, unsigned slot, size_t size,
                         uint64_t absent);
int32_t opg_flat_int32(const struct opg_flat_table *table, unsigned slot, int32_t absent);
struct opg_flat_table opg_flat_child(const struct opg_flat_table *table, unsigned slot);
struct opg_flat_vector opg_flat_vector(const struct opg_flat_table *table, unsigned slot,
                                       size_t item_size);
struct opg_flat_table opg_flat_table_item(struct opg_flat_vector vector, size_t index);
int64_t opg_flat_int64_item(struct opg_flat_vector vector, size_t index);
/* Empty when absent. */
struct opg_text opg_flat_bytes(const struct opg_flat_table *table, unsigned slot);
struct opg_text opg_flat_string(const struct opg_flat_table *table, unsigned slot);

/* Writing, from the file's end to its start: an object is added before those that refer to it. */

#define OPG_FLAT_SIZE_MAX INT32_MAX
#define OPG_FLAT_SLOTS_MAX 8

/* A zeroed builder is empty. Check `reversed.failed` at the end. */
struct opg_flat_builder {
    struct opg_buffer reversed;
    struct opg_intern vtables;
    OPG_VEC(size_t) vtable_places;
};

/* A table's field, or an object that was added. A zeroed one is absent. */
struct opg_flat_field {
    uint64_t value; /* of an object: its distance from the file's end */
    uint8_t size;
    bool is_reference;
};

static inline struct opg_flat_field opg_flat_number(uint64_t value, uint8_t size)
{
    return (struct opg_flat_field){value, size, false};
}

struct opg_flat_field opg_flat_add_table(struct opg_flat_builder *builder,
                                         const struct opg_flat_field *slots, size_t count);
/* Items are all references, or all numbers of one size. */
struct opg_flat_field opg_flat_add_vector(struct opg_flat_builder *builder,
                                          const struct opg_flat_field *items, size_t count);
/* Serves as a string and as a vector of bytes. */
struct opg_flat_field opg_flat_add_text(struct opg_flat_builder *builder, struct opg_text text);
/* Adds the size prefix and the four-letter identifier; `reversed` then holds the file, in order. */
void opg_flat_finish(struct opg_flat_builder *builder, struct opg_flat_field root,
                     const char *identifier);
void opg_flat_builder_free(struct opg_flat_builder *builder);

#endif
