/* The writing end of one thread's queue. layout.h draws it. Nothing here waits or calls the kernel,
 * once the queue has its first block. */
#ifndef OPG_RECORDER_QUEUE_H
#define OPG_RECORDER_QUEUE_H

#include "recorder/layout.h"

/* The tail of each block is kept for ends, so that open scopes can close when the pool is empty. */
#define OPG_ROOM_BEFORE_TAIL (OPG_BLOCK_ROOM - 512)

struct opg_pool {
    struct opg_layout layout;
    _Atomic uint32_t withheld; /* blocks at the top whose share of the budget is used elsewhere */
};

struct opg_queue {
    struct opg_block *block; /* never NULL: a full stand-in until the first is claimed */
    struct opg_pool *pool;
    uint32_t name; /* of the thread */
};

void opg_queue_open(struct opg_queue *queue, struct opg_pool *pool, uint32_t name);
/* Tells the collector that nothing more will come. */
void opg_queue_close(struct opg_queue *queue);
/* Moves to an empty block; false if the pool has none. */
bool opg_queue_advance(struct opg_queue *queue);
/* Says that the innermost scope has ended, when there is no room for its end. */
void opg_queue_abandon(struct opg_queue *queue);

/* Where `size` bytes can go in the present block without passing `limit`, or NULL. */
static inline uint8_t *opg_queue_room(const struct opg_queue *queue, size_t size, size_t limit)
{
    size_t used = atomic_load_explicit(&queue->block->used, memory_order_relaxed);
    return used + size <= limit ? queue->block->records + used : NULL;
}

/* The same in this block or a new one. */
static inline uint8_t *opg_queue_reserve(struct opg_queue *queue, size_t size, size_t limit)
{
    uint8_t *at = opg_queue_room(queue, size, limit);
    return at || !opg_queue_advance(queue) ? at : queue->block->records;
}

/* Publishes the records up to `end`. */
static inline void opg_queue_commit(struct opg_block *block, const uint8_t *end)
{
    atomic_store_explicit(&block->used, (uint32_t)(end - block->records), memory_order_release);
}

/* Keeps `count` blocks at the top of the pool out of use, and returns their pages. */
void opg_pool_withhold(struct opg_pool *pool, uint32_t count);

#endif
