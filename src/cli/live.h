/* Commands to the collector of a trace that is still being recorded. */
#ifndef OPG_CLI_LIVE_H
#define OPG_CLI_LIVE_H

#include "model/catalog.h"
#include "recorder/channel.h"

/* Waits for the answer. Gives OPG_ESTATE if no collector is at work on the trace. */
int opg_ask_collector(const struct opg_catalog *catalog, enum opg_request request, int timeout_ms,
                      struct opg_error *error);

#endif
