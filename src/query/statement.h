/* One SQL statement over a trace. It can only read, and touches no file but the trace. */
#ifndef OPG_QUERY_STATEMENT_H
#define OPG_QUERY_STATEMENT_H

#include "query/virtual_table.h"

/* It must not move once prepared. */
struct opg_statement {
    sqlite3 *database;
    sqlite3_stmt *prepared; /* for reading each row's columns */
    struct opg_tables tables;
};

/* Needs no trace, so a mistake shows at once, and `tables.detail` says how to open the trace.
 * Free the statement whether or not this fails. */
int opg_statement_prepare(struct opg_statement *statement, const char *sql,
                          struct opg_error *error);
/* The trace must outlive the statement. */
void opg_statement_bind(struct opg_statement *statement, struct opg_trace *trace);
/* 1 for a row, 0 at the end, or a negative status. */
int opg_statement_step(struct opg_statement *statement, struct opg_error *error);
void opg_statement_free(struct opg_statement *statement);

#endif
