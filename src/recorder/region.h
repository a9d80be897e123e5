/* The memory of one recording in one process. Threads may be in the middle of an event when the
 * recording stops, so each holds the region until it notices. */
#ifndef OPG_RECORDER_REGION_H
#define OPG_RECORDER_REGION_H

#include "recorder/channel.h"
#include "recorder/queue.h"

struct opg_region {
    struct opg_pool pool;
    bool use_counter;
    _Atomic uint32_t holders;
    _Atomic uint64_t step_ticks, steps_begun;
};

/* For a collector in this process, which needs `collector_bytes` of the budget. Both give one hold,
 * or NULL and errno. */
struct opg_region *opg_region_new(const struct opg_invitation *invitation, size_t collector_bytes);
/* Sends the region to the invitation's collector, or tells it why there is none. */
struct opg_region *opg_region_send(const struct opg_invitation *invitation);
void opg_region_hold(struct opg_region *region);
void opg_region_release(struct opg_region *region);
/* Returns the pages of a region that the collector has finished with. */
void opg_region_discard(struct opg_region *region);

static inline struct opg_header *opg_region_header(const struct opg_region *region)
{
    return region->pool.layout.header;
}

#endif
