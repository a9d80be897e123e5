/* Carries out the collector's plan for the overhead budget. Time is cut into windows of whole
 * steps, or of a set time in a program without steps. Of every `stride` windows one is observed,
 * chosen at random, so that a periodic workload cannot hide and each window stands for `stride`. */
#ifndef OPG_RECORDER_SCHEDULE_H
#define OPG_RECORDER_SCHEDULE_H

#include "recorder/layout.h"

void opg_schedule_step(struct opg_header *header);
/* For the helper thread. Gives the time at which it should call again. */
int64_t opg_schedule_time(struct opg_header *header, int64_t now_ns);
void opg_schedule_reset(void);
void opg_schedule_after_fork(void);

#endif
