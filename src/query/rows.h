/* Rows held by column, with every value in one 64-bit cell. */
#ifndef OPG_QUERY_ROWS_H
#define OPG_QUERY_ROWS_H

#include "base/text.h"

#define OPG_COLUMNS_MAX 24
#define OPG_COLUMN_BIT(column) (1u << (column))
#define OPG_NULL INT64_MIN

/* What a cell holds, unless it is OPG_NULL. */
enum opg_cell_type {
    OPG_CELL_INTEGER,
    OPG_CELL_REAL, /* the bits of a double */
    OPG_CELL_WORD, /* text that repeats: an id among the source's words */
    OPG_CELL_TEXT  /* a place in the rows' own text */
};

/* Set `columns` and zero the rest. */
struct opg_rows {
    uint32_t columns; /* a mask of those that are kept */
    int64_t *cells[OPG_COLUMNS_MAX];
    size_t count, capacity;
    struct opg_buffer text;
};

/* Removes the lowest column from a mask that is not empty. */
static inline int opg_next_column(uint32_t *mask)
{
    int column = __builtin_ctz(*mask);
    *mask &= *mask - 1;
    return column;
}

static inline int64_t opg_real_cell(double value)
{
    int64_t cell;
    memcpy(&cell, &value, sizeof cell);
    return cell == OPG_NULL ? 0 : cell; /* minus zero has those bits */
}

static inline double opg_cell_real(int64_t cell)
{
    double value;
    memcpy(&value, &cell, sizeof value);
    return value;
}

/* These give false when memory runs out. */
bool opg_rows_add(struct opg_rows *rows, const int64_t *cells);
/* Sorts `*order`, an allocation of every row's number, by one column; equal rows keep their order.
 * With `ranks` a cell stands for its entry there. NULL comes first. */
bool opg_rows_sort(const struct opg_rows *rows, int column, const uint32_t *ranks,
                   uint32_t **order);

/* What is put in `rows->text` between these two calls becomes the value of the cell. */
int64_t opg_rows_begin_text(struct opg_rows *rows);
void opg_rows_end_text(struct opg_rows *rows, int64_t cell);
struct opg_text opg_rows_text(const struct opg_rows *rows, int64_t cell);

void opg_rows_free(struct opg_rows *rows);

#endif
