#include "query/rows.h"

enum {
    DIGIT_BITS = 11,
    DIGITS = 1 << DIGIT_BITS
};

static bool grow(struct opg_rows *rows)
{
    /* No power of two, or the columns would all compete for the same few places in the cache. */
    size_t capacity = rows->capacity * 2 + 1000;
    for (uint32_t mask = rows->columns; mask;) {
        int64_t **cells = &rows->cells[opg_next_column(&mask)];
        int64_t *grown = reallocarray(*cells, capacity, sizeof *grown);
        if (!grown)
            return false;
        *cells = grown;
    }
    rows->capacity = capacity;
    return true;
}

bool opg_rows_add(struct opg_rows *rows, const int64_t *cells)
{
    size_t row = rows->count;
    if (row == rows->capacity && !grow(rows))
        return false;
    for (uint32_t mask = rows->columns; mask;) {
        int column = opg_next_column(&mask);
        rows->cells[column][row] = cells[column];
    }
    rows->count = row + 1;
    return !rows->text.failed;
}

/* Rises with the cell, from 0 for NULL and 1 for the least value. */
static uint64_t key_of(int64_t cell, int64_t least, const uint32_t *ranks)
{
    if (cell == OPG_NULL)
        return 0;
    return (ranks ? ranks[cell] : (uint64_t)cell - (uint64_t)least) + 1;
}

/* A radix sort, so that a column with few values takes one pass. */
bool opg_rows_sort(const struct opg_rows *rows, int column, const uint32_t *ranks, uint32_t **order)
{
    const int64_t *cells = rows->cells[column];
    int64_t least = INT64_MAX;
    for (size_t i = 0; !ranks && i < rows->count; i++)
        if (cells[i] != OPG_NULL && cells[i] < least)
            least = cells[i];
    uint64_t used_bits = 0;
    for (size_t i = 0; i < rows->count; i++)
        used_bits |= key_of(cells[i], least, ranks);

    for (unsigned shift = 0; shift < 64; shift += DIGIT_BITS) {
        if ((used_bits >> shift) % DIGITS == 0)
            continue;
        uint32_t *from = *order, *to = reallocarray(NULL, rows->count + 1, sizeof *to);
        if (!to)
            return false;
        uint32_t starts[DIGITS + 1] = {0};
        for (size_t i = 0; i < rows->count; i++)
            starts[(key_of(cells[i], least, ranks) >> shift) % DIGITS + 1]++;
        for (size_t digit = 1; digit < DIGITS; digit++)
            starts[digit] += starts[digit - 1];
        for (size_t i = 0; i < rows->count; i++)
            to[starts[(key_of(cells[from[i]], least, ranks) >> shift) % DIGITS]++] = from[i];
        free(from);
        *order = to;
    }
    return true;
}

/* Each text follows its size. */
int64_t opg_rows_begin_text(struct opg_rows *rows)
{
    opg_put(&rows->text, &(size_t){0}, sizeof(size_t));
    return (int64_t)rows->text.size;
}

void opg_rows_end_text(struct opg_rows *rows, int64_t cell)
{
    size_t size = rows->text.size - (size_t)cell;
    if (!rows->text.failed)
        memcpy(rows->text.data + cell - sizeof size, &size, sizeof size);
}

struct opg_text opg_rows_text(const struct opg_rows *rows, int64_t cell)
{
    struct opg_text text = {(const char *)rows->text.data + cell, 0};
    memcpy(&text.size, text.data - sizeof text.size, sizeof text.size);
    return text;
}

void opg_rows_free(struct opg_rows *rows)
{
    for (size_t i = 0; i < OPG_COLUMNS_MAX; i++)
        free(rows->cells[i]);
    opg_buffer_free(&rows->text);
    *rows = (struct opg_rows){0};
}
