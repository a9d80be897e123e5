#include "sources/memo.h"

#include <stdlib.h>
#include <string.h>

#include "base/map.h"
#include "recorder/source.h"

enum {
    BUCKETS = 32768,
    RESERVED_AT_ONCE = 64 << 10,
    BYTES_MAX = 12 << 20,
    MALLOC_OVERHEAD = 16
};

static _Atomic(struct opg_memo *) buckets[BUCKETS];
static _Atomic size_t used_bytes, reserved_bytes;
static _Atomic bool full;

void *opg_memo_allocate(size_t size)
{
    if (full)
        return NULL;
    size_t needed = atomic_fetch_add(&used_bytes, size + MALLOC_OVERHEAD) + size + MALLOC_OVERHEAD;
    while (reserved_bytes < needed) {
        if (needed > BYTES_MAX || !opg_source_reserve(RESERVED_AT_ONCE)) {
            if (!atomic_exchange(&full, true))
                opg_note("The program has registered more NVTX strings and kernel symbols than the "
                         "memory budget holds. Later ones may read \"(other)\".");
            return NULL;
        }
        reserved_bytes += RESERVED_AT_ONCE;
    }
    return calloc(1, size);
}

static _Atomic(struct opg_memo *) *bucket_of(const void *key, size_t size)
{
    return &buckets[opg_hash_bytes(key, size) % BUCKETS];
}

static struct opg_memo *search(struct opg_memo *memo, enum opg_memo_space space, const void *key,
                               size_t size)
{
    while (memo &&
           (memo->size != size || memo->space != space || memcmp(memo->key, key, size) != 0))
        memo = memo->next;
    return memo;
}

struct opg_memo *opg_memo_find(enum opg_memo_space space, const void *key, size_t size)
{
    return search(*bucket_of(key, size), space, key, size);
}

struct opg_memo *opg_memo(enum opg_memo_space space, const void *key, size_t size)
{
    _Atomic(struct opg_memo *) *bucket = bucket_of(key, size);
    struct opg_memo *head = *bucket, *known = search(head, space, key, size);
    struct opg_memo *added = known ? NULL : opg_memo_allocate(sizeof *added + size + 1);
    if (!added)
        return known;
    added->size = (uint32_t)size;
    added->space = space;
    memcpy(added->key, key, size);
    do {
        added->next = head;
        if (atomic_compare_exchange_weak(bucket, &head, added))
            return added;
    } while (!(known = search(head, space, key, size)));
    free(added);
    return known;
}
