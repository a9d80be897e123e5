/* Aligned text for a terminal. Users' text is made printable on its way in. */
#ifndef OPG_CLI_TABLE_H
#define OPG_CLI_TABLE_H

#include <stdio.h>

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"

/* Text on its way to a stream. */
struct opg_page {
    struct opg_buffer text;
    FILE *stream;
    size_t width; /* of the terminal, or COLUMNS, or 120 */
    bool colour;  /* only on a terminal, and without NO_COLOR */
};

enum opg_style {
    OPG_STYLE_PLAIN,
    OPG_STYLE_HEADING,
    OPG_STYLE_FAINT,
    OPG_STYLE_GOOD,
    OPG_STYLE_BAD
};

struct opg_page opg_page_for(FILE *stream);
/* One line, made printable, and wrapped at the page's width under its own indentation. */
__attribute__((format(printf, 3, 4))) void
opg_page_line(struct opg_page *page, enum opg_style style, const char *format, ...);
void opg_page_gap(struct opg_page *page);
/* Writes the text to the stream and frees it. */
int opg_page_flush(struct opg_page *page, struct opg_error *error);

/* A zeroed table is empty. Give it its columns, then its cells, row by row. */
struct opg_table {
    struct opg_buffer cells; /* each ends in NUL; the headings come first */
    OPG_VEC(char) alignments;
    size_t cell_count;
};

enum opg_alignment {
    OPG_LEFT, /* cut, widest first, when the table is wider than the page */
    OPG_RIGHT
};

void opg_table_column(struct opg_table *table, const char *heading, enum opg_alignment alignment);
void opg_table_text(struct opg_table *table, struct opg_text text);
__attribute__((format(printf, 2, 3))) void opg_table_cell(struct opg_table *table,
                                                          const char *format, ...);
void opg_table_ns(struct opg_table *table, int64_t nanoseconds);
void opg_table_count(struct opg_table *table, uint64_t count);
void opg_table_share(struct opg_table *table, double part, double whole);
/* Adds the table to the page, and frees it. */
void opg_table_print(struct opg_table *table, struct opg_page *page);

#endif
