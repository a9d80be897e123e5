/* Prints the rows of an SQL statement as they come. */
#ifndef OPG_CLI_RESULTS_H
#define OPG_CLI_RESULTS_H

#include "query/statement.h"

enum opg_result_form {
    OPG_RESULT_TABLE,
    OPG_RESULT_JSON,
    OPG_RESULT_CSV
};

int opg_print_results(struct opg_statement *statement, enum opg_result_form form,
                      struct opg_error *error);

#endif
