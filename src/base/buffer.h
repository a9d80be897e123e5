/* Bytes being written and bytes being read. Both remember a failure, so check once at the end. */
#ifndef OPG_BASE_BUFFER_H
#define OPG_BASE_BUFFER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "fixed-width fields are copied as is");

#define OPG_VARINT_MAX 10

/* A zeroed buffer is empty. */
struct opg_buffer {
    uint8_t *data;
    size_t size, capacity;
    bool failed;
};

bool opg_buffer_grow(struct opg_buffer *buffer, size_t extra);
void opg_buffer_free(struct opg_buffer *buffer);
__attribute__((format(printf, 2, 3))) void opg_put_format(struct opg_buffer *buffer,
                                                          const char *format, ...);
/* The content as a C string; "" after a failure. */
const char *opg_buffer_text(struct opg_buffer *buffer);

static inline bool opg_buffer_reserve(struct opg_buffer *buffer, size_t extra)
{
    return (buffer->data && buffer->capacity - buffer->size >= extra) ||
           (opg_buffer_grow(buffer, extra) && buffer->data);
}

static inline void opg_put(struct opg_buffer *buffer, const void *bytes, size_t size)
{
    if (size && opg_buffer_reserve(buffer, size)) {
        memcpy(buffer->data + buffer->size, bytes, size);
        buffer->size += size;
    }
}

static inline void opg_put_byte(struct opg_buffer *buffer, uint8_t byte)
{
    opg_put(buffer, &byte, 1);
}

static inline void opg_put_text(struct opg_buffer *buffer, const char *text)
{
    opg_put(buffer, text, strlen(text));
}

static inline uint8_t *opg_varint_at(uint8_t *at, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *at++ = (uint8_t)(value | 0x80);
    *at++ = (uint8_t)value;
    return at;
}

static inline void opg_put_varint(struct opg_buffer *buffer, uint64_t value)
{
    if (opg_buffer_reserve(buffer, OPG_VARINT_MAX))
        buffer->size = (size_t)(opg_varint_at(buffer->data + buffer->size, value) - buffer->data);
}

static inline uint64_t opg_zigzag(int64_t value)
{
    return ((uint64_t)value << 1) ^ (uint64_t)(value >> 63);
}

static inline int64_t opg_unzigzag(uint64_t value)
{
    return (int64_t)((value >> 1) ^ -(value & 1));
}

static inline void opg_put_signed(struct opg_buffer *buffer, int64_t value)
{
    opg_put_varint(buffer, opg_zigzag(value));
}

/* Reading past the end sets `failed` and gives zeros. */
struct opg_cursor {
    const uint8_t *at, *end;
    bool failed;
};

static inline struct opg_cursor opg_cursor_over(const void *bytes, size_t size)
{
    const uint8_t *start = bytes ? bytes : (const void *)"";
    return (struct opg_cursor){start, start + size, false};
}

static inline size_t opg_cursor_left(const struct opg_cursor *cursor)
{
    return (size_t)(cursor->end - cursor->at);
}

/* The next `size` bytes as a cursor of their own; an empty, failed one if there are fewer. */
static inline struct opg_cursor opg_take(struct opg_cursor *cursor, uint64_t size)
{
    if (size > opg_cursor_left(cursor)) {
        cursor->failed = true;
        cursor->at = cursor->end;
        return *cursor;
    }
    cursor->at += size;
    return (struct opg_cursor){cursor->at - size, cursor->at, false};
}

static inline uint64_t opg_take_varint(struct opg_cursor *cursor)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64 && cursor->at < cursor->end; shift += 7) {
        uint8_t byte = *cursor->at++;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    cursor->failed = true;
    return 0;
}

static inline int64_t opg_take_signed(struct opg_cursor *cursor)
{
    return opg_unzigzag(opg_take_varint(cursor));
}

/* A little-endian integer of up to 8 bytes. */
static inline uint64_t opg_take_fixed(struct opg_cursor *cursor, size_t size)
{
    uint64_t value = 0;
    struct opg_cursor field = opg_take(cursor, size);
    if (!field.failed)
        memcpy(&value, field.at, size);
    return value;
}

#endif
