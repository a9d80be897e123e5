/* Rows of delimited text, as programs and spreadsheets write them. */
#ifndef OPG_FORMATS_ROCPROF_CSV_H
#define OPG_FORMATS_ROCPROF_CSV_H

#include "base/intern.h"
#include "formats/input.h"

#define OPG_CSV_ROW_MAX (4 << 20)
#define OPG_CSV_SEPARATORS ",;\t|"

/* Set `input` and `error` to read a file, or `rest` to read from memory; zero the others. */
struct opg_csv {
    struct opg_input *input;
    struct opg_error *error;
    struct opg_cursor rest;
    char separator;
    int status;

    /* The latest row. Its cells are trimmed, and each ends with a NUL. */
    OPG_VEC(size_t) cell_starts;
    struct opg_buffer text;
    uint64_t line, offset; /* where it starts */
    bool unended;          /* the file stops before its line end */
    bool unclosed;         /* ...and inside quotes */

    uint64_t lines_passed, bytes_passed;
    uint8_t *window;
};

/* False at the end, or with `status` set. */
bool opg_csv_next(struct opg_csv *csv);
void opg_csv_free(struct opg_csv *csv);
/* Empty past the row's last. */
struct opg_text opg_csv_cell(const struct opg_csv *csv, size_t index);

enum opg_csv_number {
    OPG_CSV_EXACT,
    OPG_CSV_ROUNDED, /* such as 1.2E+15: digits are missing */
    OPG_CSV_NO_NUMBER
};

/* Reads a whole number, with digits grouped or a decimal mark as any locale has them. */
enum opg_csv_number opg_csv_number(struct opg_text cell, int64_t *value);

#endif
