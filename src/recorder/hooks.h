/* The sources' hooks, and the one helper thread that flushes them and keeps the budget's time. */
#ifndef OPG_RECORDER_HOOKS_H
#define OPG_RECORDER_HOOKS_H

#include <pthread.h>

#include "recorder/source.h"

/* Tells each source whose state differs from the gate's. */
void opg_hooks_notify(void);
void opg_hooks_flush(bool force);
/* Does nothing unless a source has registered and the process is recording. */
void opg_hooks_start_helper(void);
void opg_hooks_stop_helper(void);
void opg_hooks_after_fork(void);

/* Starts a thread that takes none of the program's signals. Gives 0 or an errno value. */
int opg_start_quiet_thread(pthread_t *thread, const char *name, void *(*run)(void *),
                           void *context);

#endif
