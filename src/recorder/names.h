/* The process's name table. It outlives recordings, and each one's region holds a copy. */
#ifndef OPG_RECORDER_NAMES_H
#define OPG_RECORDER_NAMES_H

#include "recorder/layout.h"

/* Copies the names so far into `layout`, and later ones as they come. NULL stops that. */
void opg_names_mirror(const struct opg_layout *layout);
/* Held across fork(). */
void opg_names_lock(void);
void opg_names_unlock(void);

#endif
