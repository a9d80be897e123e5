#include "formats/etdump/flatbuffers.h"

enum {
    WORD = 4,          /* of references and counts */
    VTABLE_HEADER = 4, /* its own size and the table's */
    VISITS_MAX = 64    /* of each byte, on average */
};

static bool check(struct opg_flat *file, bool sound, size_t at, const char *problem)
{
    if (!sound && !file->problem) {
        file->problem = problem;
        file->problem_at = at;
    }
    return !file->problem;
}

static bool holds(const struct opg_flat *file, uint64_t at, uint64_t size)
{
    return at <= file->size && size <= file->size - at;
}

static uint64_t load(const struct opg_flat *file, size_t at, size_t size)
{
    uint64_t value = 0;
    memcpy(&value, file->data + at, size);
    return value;
}

/* Where a reference leads, with room for an object's first word; 0 after a failure. */
static size_t target_of(struct opg_flat *file, size_t reference)
{
    if (!check(file, holds(file, reference, WORD), reference, "a reference is past the end"))
        return 0;
    uint64_t target = reference + load(file, reference, WORD);
    bool sound = target >= reference + WORD && holds(file, target, WORD);
    return check(file, sound, reference, "a reference points outside the file") ? target : 0;
}

struct opg_flat_table opg_flat_follow(struct opg_flat *file, size_t reference)
{
    struct opg_flat_table absent = {.file = file};
    size_t at = target_of(file, reference);
    if (!at)
        return absent;
    uint64_t vtable = at - (uint64_t)(int32_t)load(file, at, WORD);
    if (!check(file, holds(file, vtable, VTABLE_HEADER), at, "a vtable lies outside the file"))
        return absent;
    unsigned vtable_size = load(file, vtable, 2), size = load(file, vtable + 2, 2);
    bool sound = vtable_size >= VTABLE_HEADER && holds(file, vtable, vtable_size) && size >= WORD &&
                 holds(file, at, size);
    if (!check(file, sound, at, "a table has an impossible size"))
        return absent;
    return (struct opg_flat_table){file, true, at, vtable, (vtable_size - VTABLE_HEADER) / 2, size};
}

/* 0 when absent. */
static size_t field_at(const struct opg_flat_table *table, unsigned slot, size_t size)
{
    if (slot >= table->slot_count)
        return 0;
    size_t entry = table->vtable + VTABLE_HEADER + 2 * slot, offset = load(table->file, entry, 2);
    bool sound = offset >= WORD && offset + size <= table->size;
    return offset && check(table->file, sound, entry, "a field lies outside its table")
               ? table->at + offset
               : 0;
}

uint64_t opg_flat_scalar(const struct opg_flat_table *table, unsigned slot, size_t size,
                         uint64_t absent)
{
    size_t at = field_at(table, slot, size);
    return at ? load(table->file, at, size) : absent;
}

int32_t opg_flat_int32(const struct opg_flat_table *table, unsigned slot, int32_t absent)
{
    return (int32_t)opg_flat_scalar(table, slot, sizeof absent, (uint32_t)absent);
}

struct opg_flat_table opg_flat_child(const struct opg_flat_table *table, unsigned slot)
{
    size_t at = field_at(table, slot, WORD);
    return at ? opg_flat_follow(table->file, at) : (struct opg_flat_table){.file = table->file};
}

struct opg_flat_vector opg_flat_vector(const struct opg_flat_table *table, unsigned slot,
                                       size_t item_size)
{
    struct opg_flat *file = table->file;
    size_t reference = field_at(table, slot, WORD), at = reference ? target_of(file, reference) : 0;
    if (!at)
        return (struct opg_flat_vector){.file = file};
    uint64_t count = load(file, at, WORD);
    file->visited += count * item_size;
    check(file, holds(file, at + WORD, count * item_size), at, "a vector runs past the end");
    check(file, file->visited / VISITS_MAX <= file->size, at,
          "its vectors overlap many times over");
    return (struct opg_flat_vector){file, at + WORD, file->problem ? 0 : count};
}

struct opg_flat_table opg_flat_table_item(struct opg_flat_vector vector, size_t index)
{
    return opg_flat_follow(vector.file, vector.at + index * WORD);
}

int64_t opg_flat_int64_item(struct opg_flat_vector vector, size_t index)
{
    return (int64_t)load(vector.file, vector.at + index * sizeof(int64_t), sizeof(int64_t));
}

struct opg_text opg_flat_bytes(const struct opg_flat_table *table, unsigned slot)
{
    struct opg_flat_vector bytes = opg_flat_vector(table, slot, 1);
    return (struct opg_text){(const char *)table->file->data + bytes.at, bytes.count};
}

struct opg_text opg_flat_string(const struct opg_flat_table *table, unsigned slot)
{
    struct opg_flat *file = table->file;
    struct opg_text text = opg_flat_bytes(table, slot);
    size_t end = (size_t)((const uint8_t *)text.data - file->data) + text.size;
    if (text.size)
        check(file, end < file->size && !file->data[end], end, "a string lacks its end");
    return text;
}

static void push(struct opg_flat_builder *builder, const void *bytes, size_t size)
{
    struct opg_buffer *out = &builder->reversed;
    if (opg_buffer_reserve(out, size))
        while (size)
            out->data[out->size++] = ((const uint8_t *)bytes)[--size];
}

/* Pads so that the next `ahead` bytes will start on a multiple of `alignment`. */
static void align(struct opg_flat_builder *builder, size_t ahead, size_t alignment)
{
    push(builder, &(uint64_t){0}, -(builder->reversed.size + ahead) % alignment);
}

/* Gives a reference to what it added. */
static struct opg_flat_field push_field(struct opg_flat_builder *builder,
                                        struct opg_flat_field field)
{
    align(builder, 0, field.size);
    size_t place = builder->reversed.size + field.size;
    push(builder, &(uint64_t){field.is_reference ? place - field.value : field.value}, field.size);
    return (struct opg_flat_field){place, WORD, true};
}

struct opg_flat_field opg_flat_add_table(struct opg_flat_builder *builder,
                                         const struct opg_flat_field *slots, size_t count)
{
    size_t end = builder->reversed.size, places[OPG_FLAT_SLOTS_MAX] = {0};
    for (size_t slot = count; slot--;)
        if (slots[slot].size)
            places[slot] = push_field(builder, slots[slot]).value;
    align(builder, 0, WORD);
    size_t start = builder->reversed.size + WORD;

    uint16_t vtable[2 + OPG_FLAT_SLOTS_MAX] = {VTABLE_HEADER + 2 * count, start - end};
    for (size_t slot = 0; slot < count; slot++)
        vtable[2 + slot] = places[slot] ? start - places[slot] : 0;
    uint32_t shared = opg_intern_add(&builder->vtables, vtable, vtable[0]);
    bool is_new = shared == builder->vtable_places.count;
    if (shared == OPG_NONE || (is_new && !OPG_VEC_PUSH(builder->vtable_places, start + vtable[0])))
        builder->reversed.failed = true;
    if (builder->reversed.failed)
        return (struct opg_flat_field){0};

    struct opg_flat_field table =
        push_field(builder, opg_flat_number(builder->vtable_places.items[shared] - start, WORD));
    if (is_new)
        push(builder, vtable, vtable[0]);
    return table;
}

struct opg_flat_field opg_flat_add_vector(struct opg_flat_builder *builder,
                                          const struct opg_flat_field *items, size_t count)
{
    for (size_t i = count; i-- && !builder->reversed.failed;)
        push_field(builder, items[i]);
    return push_field(builder, opg_flat_number(count, WORD));
}

struct opg_flat_field opg_flat_add_text(struct opg_flat_builder *builder, struct opg_text text)
{
    align(builder, text.size + 1, WORD);
    push(builder, "", 1);
    push(builder, text.data, text.size);
    return push_field(builder, opg_flat_number(text.size, WORD));
}

void opg_flat_finish(struct opg_flat_builder *builder, struct opg_flat_field root,
                     const char *identifier)
{
    struct opg_buffer *out = &builder->reversed;
    if (out->failed)
        return;
    align(builder, 3 * WORD, sizeof(uint64_t));
    push(builder, identifier, WORD);
    push_field(builder, root);
    push_field(builder, opg_flat_number(out->size, WORD));
    for (size_t i = 0; i < out->size / 2; i++) {
        uint8_t byte = out->data[i];
        out->data[i] = out->data[out->size - 1 - i];
        out->data[out->size - 1 - i] = byte;
    }
}

void opg_flat_builder_free(struct opg_flat_builder *builder)
{
    opg_buffer_free(&builder->reversed);
    opg_intern_free(&builder->vtables);
    free(builder->vtable_places.items);
}
