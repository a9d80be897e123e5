#include "base/text.h"

uint32_t opg_text_next(struct opg_text *text)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    const uint8_t *bytes = (const uint8_t *)text->data;
    uint32_t character = bytes[0];
    size_t length = 1;
    if (character >= 0x80) {
        length = character >= 0xf0 ? 4 : character >= 0xe0 ? 3 : 2;
        bool valid = character >= 0xc2 && character <= 0xf4 && length <= text->size;
        character &= 0x7fu >> length;
        for (size_t i = 1; valid && i < length; i++) {
            valid = (bytes[i] & 0xc0) == 0x80;
            character = character << 6 | (bytes[i] & 0x3fu);
        }
        if (!valid || character < least[length] || character > 0x10ffff ||
            (character >= 0xd800 && character <= 0xdfff)) {
            character = OPG_REPLACEMENT_CHARACTER;
            length = 1;
        }
    }
    text->data += length;
    text->size -= length;
    return character;
}

void opg_put_character(struct opg_buffer *out, uint32_t character)
{
    if (character < 0x80) {
        opg_put_byte(out, (uint8_t)character);
        return;
    }
    unsigned rest = character >= 0x10000 ? 3 : character >= 0x800 ? 2 : 1;
    opg_put_byte(out, (uint8_t)(0xff80u >> rest | character >> 6 * rest));
    while (rest--)
        opg_put_byte(out, (uint8_t)(0x80 | (character >> 6 * rest & 0x3f)));
}

void opg_put_utf8(struct opg_buffer *out, struct opg_text text)
{
    while (text.size)
        opg_put_character(out, opg_text_next(&text));
}

void opg_put_printable(struct opg_buffer *out, struct opg_text text)
{
    while (text.size) {
        uint32_t character = opg_text_next(&text);
        bool reorders = (character >= 0x2028 && character <= 0x202e) ||
                        (character >= 0x2066 && character <= 0x2069);
        if (character < 0x20 || (character >= 0x7f && character < 0xa0))
            opg_put_format(out, "\\x%02x", character);
        else if (reorders)
            opg_put_format(out, "\\u%04x", character);
        else
            opg_put_character(out, character);
    }
}
