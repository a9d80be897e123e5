/* Users' bytes on their way out: stray bytes become U+FFFD, and nothing becomes markup. */
#ifndef OPG_BASE_TEXT_H
#define OPG_BASE_TEXT_H

#include "base/buffer.h"
#include "base/intern.h"

#define OPG_REPLACEMENT_CHARACTER 0xfffdu

static inline struct opg_text opg_text_of(const char *text)
{
    return (struct opg_text){text, strlen(text)};
}

/* In any letter case. */
static inline bool opg_ends_with(const char *text, const char *suffix)
{
    size_t size = strlen(text), suffix_size = strlen(suffix);
    return size >= suffix_size && strcasecmp(text + size - suffix_size, suffix) == 0;
}

/* Removes one character from the front of a text that is not empty. */
uint32_t opg_text_next(struct opg_text *text);
void opg_put_character(struct opg_buffer *out, uint32_t character);
/* Valid UTF-8, as protobuf, Arrow and SQLite want it. */
void opg_put_utf8(struct opg_buffer *out, struct opg_text text);
/* Valid UTF-8 with control characters spelled out, for a terminal. */
void opg_put_printable(struct opg_buffer *out, struct opg_text text);

#endif
