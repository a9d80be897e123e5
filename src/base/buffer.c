#include "base/buffer.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/vec.h"

bool opg_buffer_grow(struct opg_buffer *buffer, size_t extra)
{
    if (extra < SIZE_MAX / 2 - buffer->size &&
        opg_vec_grow(&buffer->data, &buffer->capacity, buffer->size + extra + 64, 1))
        return true;
    buffer->failed = true;
    return false;
}

void opg_buffer_free(struct opg_buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct opg_buffer){0};
}

void opg_put_format(struct opg_buffer *buffer, const char *format, ...)
{
    size_t needed = 64;
    while (opg_buffer_reserve(buffer, needed)) {
        size_t room = buffer->capacity - buffer->size;
        va_list arguments;
        va_start(arguments, format);
        int length = vsnprintf((char *)buffer->data + buffer->size, room, format, arguments);
        va_end(arguments);
        if (length < 0) {
            buffer->failed = true;
            return;
        }
        if ((size_t)length < room) {
            buffer->size += (size_t)length;
            return;
        }
        needed = (size_t)length + 1;
    }
}

const char *opg_buffer_text(struct opg_buffer *buffer)
{
    if (buffer->failed || !opg_buffer_reserve(buffer, 1))
        return "";
    buffer->data[buffer->size] = '\0';
    return (const char *)buffer->data;
}
