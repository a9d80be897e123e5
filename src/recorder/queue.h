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

/* The begins that have a short form. */
enum opg_short_begin {
    OPG_SHORT_SCOPE,
    OPG_SHORT_OP,
    OPG_SHORT_DELEGATE,
    OPG_SHORT_BEGINS
};

struct opg_queue {
    uint8_t *at; /* the end of the block's records */
    /* The hot path's one test: it may write while `at` is below these. Whatever could make them
     * wrong clears them, and the slow path works them out again. */
    uintptr_t end_limit, begin_limits[OPG_SHORT_BEGINS];
    struct opg_block *block; /* never NULL once open: a full stand-in until the first is claimed */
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

static inline void opg_queue_forget_limits(struct opg_queue *queue)
{
    *queue = (struct opg_queue){
        .at = queue->at, .block = queue->block, .pool = queue->pool, .name = queue->name};
}

/* Where `size` bytes can go without passing `limit`, in this block or a new one; or NULL. */
static inline uint8_t *opg_queue_reserve(struct opg_queue *queue, size_t size, size_t limit)
{
    bool fits = (size_t)(queue->at - queue->block->records) + size <= limit;
    return fits || opg_queue_advance(queue) ? queue->at : NULL;
}

/* Publishes the records up to `end`. */
static inline void opg_queue_commit(struct opg_queue *queue, uint8_t *end)
{
    queue->at = end;
    atomic_store_explicit(&queue->block->used, (uint32_t)(end - queue->block->records),
                          memory_order_release);
}

/* Keeps `count` blocks at the top of the pool out of use, and returns their pages. */
void opg_pool_withhold(struct opg_pool *pool, uint32_t count);

#endif
