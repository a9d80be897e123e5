#include "recorder/queue.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static struct opg_block no_block;

static bool take(struct opg_header *header, uint32_t index)
{
    uint64_t bit = UINT64_C(1) << index % 64;
    return !(atomic_fetch_or_explicit(&header->taken[index / 64], bit, memory_order_acquire) & bit);
}

/* The lowest free block, or -1. */
static int64_t claim(struct opg_pool *pool)
{
    struct opg_header *header = pool->layout.header;
    if (atomic_load_explicit(&header->closed, memory_order_relaxed))
        return -1;
    uint32_t limit =
        pool->layout.block_count - atomic_load_explicit(&pool->withheld, memory_order_relaxed);
    for (uint32_t first = 0; first < limit; first += 64) {
        uint64_t vacant = ~atomic_load_explicit(&header->taken[first / 64], memory_order_relaxed);
        for (; vacant; vacant &= vacant - 1) {
            uint32_t index = first + (uint32_t)__builtin_ctzll(vacant);
            if (index < limit && take(header, index))
                return index;
        }
    }
    return -1;
}

static void announce(const struct opg_queue *queue, struct opg_block *block, uint32_t index)
{
    int saved_errno = errno;
    block->tid = syscall(SYS_gettid);
    prctl(PR_GET_NAME, block->system_name);
    errno = saved_errno;
    atomic_store_explicit(&block->name, queue->name, memory_order_relaxed);
    atomic_fetch_or_explicit(&queue->pool->layout.header->heads[index / 64],
                             UINT64_C(1) << index % 64, memory_order_release);
}

void opg_queue_open(struct opg_queue *queue, struct opg_pool *pool, uint32_t name)
{
    *queue = (struct opg_queue){
        .at = no_block.records + OPG_BLOCK_ROOM, .block = &no_block, .pool = pool, .name = name};
}

void opg_queue_close(struct opg_queue *queue)
{
    if (queue->block != &no_block)
        atomic_store_explicit(&queue->block->next, OPG_BLOCK_LAST, memory_order_release);
    opg_queue_open(queue, queue->pool, queue->name);
}

bool opg_queue_advance(struct opg_queue *queue)
{
    int64_t index = claim(queue->pool);
    if (index < 0) {
        atomic_store_explicit(&queue->pool->layout.header->starved, true, memory_order_relaxed);
        return false;
    }
    struct opg_block *block = &queue->pool->layout.blocks[index];
    atomic_store_explicit(&block->used, 0, memory_order_relaxed);
    atomic_store_explicit(&block->next, 0, memory_order_relaxed);
    atomic_store_explicit(&block->abandoned, 0, memory_order_relaxed);
    if (queue->block == &no_block)
        announce(queue, block, (uint32_t)index);
    else
        atomic_store_explicit(&queue->block->next, (uint32_t)index + 1, memory_order_release);
    queue->block = block;
    queue->at = block->records;
    opg_queue_forget_limits(queue);
    return true;
}

void opg_queue_abandon(struct opg_queue *queue)
{
    atomic_fetch_add_explicit(&queue->block->abandoned, 1, memory_order_release);
}

void opg_pool_withhold(struct opg_pool *pool, uint32_t count)
{
    struct opg_header *header = pool->layout.header;
    uint32_t total = pool->layout.block_count;
    count = count < total ? count : total - 1;
    uint32_t before = atomic_exchange(&pool->withheld, count);
    for (uint32_t index = total - count; index < total - before; index++) {
        if (!take(header, index))
            continue;
        madvise(&pool->layout.blocks[index], OPG_BLOCK_SIZE, MADV_REMOVE);
        atomic_fetch_and(&header->taken[index / 64], ~(UINT64_C(1) << index % 64));
    }
}
