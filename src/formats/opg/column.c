#include "formats/opg/column.h"

static uint64_t magnitude(uint64_t value)
{
    return (int64_t)value < 0 ? -value : value;
}

static uint64_t common_factor(const uint64_t *values, size_t count)
{
    uint64_t factor = 0;
    for (size_t i = 0; i < count && factor != 1; i++) {
        for (uint64_t rest = magnitude(values[i]); rest;) {
            uint64_t remainder = factor % rest;
            factor = rest;
            rest = remainder;
        }
    }
    return factor && factor <= UINT32_MAX ? factor : 1;
}

void opg_put_column(struct opg_payload *payload, uint64_t *values, size_t count)
{
    struct opg_buffer *out = &payload->bytes;
    opg_put_varint(out, count);
    if (!count)
        return;
    uint64_t factor = common_factor(values, count), bits = 0;
    for (size_t i = 0; factor > 1 && i < count; i++)
        values[i] = (uint64_t)((int64_t)values[i] / (int64_t)factor);
    for (size_t i = 0; i < count; i++)
        bits |= values[i];
    bool is_signed = bits >> 63;
    for (size_t i = 0; is_signed && i < count; i++)
        values[i] = opg_zigzag((int64_t)values[i]);
    opg_put_varint(out, factor << 1 | is_signed);

    size_t widest = bits ? (64 - (size_t)__builtin_clzll(bits)) / 7 + 1 : 1;
    if (!opg_buffer_reserve(out, count * widest + 1))
        return;
    uint8_t *heads = out->data + out->size, *tail = heads + count;
    for (size_t i = 0; i < count; i++) {
        uint64_t value = values[i], high = value >> 7;
        heads[i] = (uint8_t)((value & 0x7f) | (high != 0) << 7);
        if (high < 0x80) { /* no branch on the usual, unpredictable choice of one byte or two */
            *tail = (uint8_t)high;
            tail += high != 0;
        } else {
            tail = opg_varint_at(tail, high);
        }
    }
    out->size += count;
    opg_payload_break(payload);
    out->size = (size_t)(tail - out->data);
    opg_payload_break(payload);
}

bool opg_take_column(struct opg_cursor *cursor, struct opg_column *column)
{
    uint64_t count = opg_take_varint(cursor);
    uint64_t form = count ? opg_take_varint(cursor) : 0, factor = form >> 1;
    const uint8_t *heads = opg_take(cursor, count).at;
    if (cursor->failed || !OPG_VEC_RESERVE(*column, column->count + count))
        return false;
    uint64_t *values = column->items + column->count;
    struct opg_cursor tails = *cursor;
    for (size_t i = 0; i < count; i++) {
        uint64_t head = heads[i], more = head >> 7, high;
        if (tails.at < tails.end && !(head & *tails.at & 0x80)) {
            high = *tails.at & -more;
            tails.at += more;
        } else {
            high = more ? opg_take_varint(&tails) : 0;
        }
        values[i] = (head & 0x7f) | high << 7;
    }
    for (size_t i = 0; (form & 1) && i < count; i++)
        values[i] = (uint64_t)opg_unzigzag(values[i]);
    for (size_t i = 0; factor != 1 && i < count; i++)
        values[i] *= factor;
    column->count += count;
    *cursor = tails;
    return !tails.failed;
}
