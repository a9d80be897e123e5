/* The relations as SQLite virtual tables. */
#ifndef OPG_QUERY_VIRTUAL_TABLE_H
#define OPG_QUERY_VIRTUAL_TABLE_H

#include <sqlite3.h>

#include "query/scan.h"

struct opg_tables {
    struct opg_query_source source; /* needed only once a statement runs */
    enum opg_detail detail;         /* raised as statements are prepared */
};

/* Adds every relation to the database, which `tables` must outlive. Gives an SQLite status. */
int opg_tables_create(struct opg_tables *tables, sqlite3 *database);
/* The relation's columns in brackets, as CREATE TABLE takes them, with a comment on some. */
void opg_put_columns_sql(struct opg_buffer *out, const struct opg_relation *relation);

#endif
