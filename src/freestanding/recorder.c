/* The recorder for a device with no operating system. It needs only memcpy(). */
#include "base/delegate_rules.h"
#include "freestanding/dump.h"
#include "opglass_embedded.h"

#undef opg_begin
#undef opg_end

enum {
    VARINT_MAX = 10,
    END_ROOM = 1 + VARINT_MAX,
    WORDS_MAX = 8,
    BUFFER_MIN = 64
};

/* Until the recording starts, and for what did not fit. No record has this offset. */
#define LOST_NAME 1u

uint32_t opg_recorded_level;

static struct {
    struct opg_dump_header *header;
    uint32_t size;
    uint64_t (*now)(void);
    uint64_t mask, reading;
    uint64_t time, written_time; /* in ticks since the start, which do not wrap */
    uint32_t last_name;
    uint32_t depth, hidden; /* open scopes that were recorded, and those inside that were not */
    bool full;
} recorder;

static uint8_t *put_varint(uint8_t *at, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *at++ = (uint8_t)(value | 0x80);
    *at++ = (uint8_t)value;
    return at;
}

static uint64_t read_time(void)
{
    uint64_t reading = recorder.now();
    recorder.time += (reading - recorder.reading) & recorder.mask;
    recorder.reading = reading;
    return recorder.time;
}

/* Room is kept for the ends of the open scopes. Once anything is refused, all but those ends are.
 */
static bool append(enum opg_dump_tag tag, const uint64_t *words, size_t count, const void *bytes,
                   size_t size)
{
    uint8_t head[1 + (WORDS_MAX + 1) * VARINT_MAX], *at = head;
    *at++ = (uint8_t)tag;
    for (size_t i = 0; i < count; i++)
        at = put_varint(at, words[i]);
    if (bytes)
        at = put_varint(at, size);
    uint32_t used = recorder.header->used, head_size = (uint32_t)(at - head);
    uint32_t needed = head_size + (recorder.depth + 1) * END_ROOM, left = recorder.size - used;
    recorder.full |= tag != OPG_DUMP_END && (needed > left || size > left - needed);
    if (recorder.full && tag != OPG_DUMP_END)
        return false;
    uint8_t *record = (uint8_t *)recorder.header + used;
    __builtin_memcpy(record, head, head_size);
    if (size)
        __builtin_memcpy(record + head_size, bytes, size);
    __atomic_signal_fence(__ATOMIC_RELEASE);
    recorder.header->used = used + head_size + (uint32_t)size;
    return true;
}

/* Fills in the first word. */
static bool put_event(enum opg_dump_tag tag, uint64_t *words, size_t count, const void *bytes,
                      size_t size)
{
    if (!recorder.header)
        return false;
    words[0] = read_time() - recorder.written_time;
    if (append(tag, words, count, bytes, size)) {
        recorder.written_time = recorder.time;
        return true;
    }
    ++*(tag >= OPG_DUMP_DELEGATE ? &recorder.header->dropped_delegates
                                 : &recorder.header->dropped_scopes);
    return false;
}

static void begin(enum opg_dump_tag tag, uint64_t *words, size_t count, const void *bytes,
                  size_t size)
{
    if (put_event(tag, words, count, bytes, size))
        recorder.depth++;
    else
        recorder.hidden += recorder.full;
}

int opg_embedded_start(void *buffer, size_t size, const struct opg_device_clock *clock)
{
    if (!buffer || (uintptr_t)buffer % 4 || size < BUFFER_MIN || !clock || !clock->now ||
        !clock->ticks_per_second || clock->bits < 8 || clock->bits > 64)
        return OPG_EINVAL;
    if (recorder.header)
        return OPG_ESTATE;
    static const struct opg_dump_header empty = {
        {'\x89', 'O', 'P', 'D'}, OPG_DUMP_VERSION, sizeof empty, 0, 0, 0};
    recorder.header = __builtin_memcpy(buffer, &empty, sizeof empty);
    recorder.header->ticks_per_second = clock->ticks_per_second;
    recorder.size = size < INT32_MAX ? (uint32_t)size : INT32_MAX;
    recorder.now = clock->now;
    for (uint32_t bit = 0; bit < clock->bits; bit++)
        recorder.mask = recorder.mask << 1 | 1;
    recorder.reading = clock->now();
    opg_recorded_level = 1;
    return 0;
}

size_t opg_embedded_size(void)
{
    return recorder.header ? recorder.header->used : 0;
}

static uint32_t take_varint(const uint8_t **at)
{
    uint32_t value = 0;
    for (unsigned shift = 0;; shift += 7) {
        value |= (uint32_t)(**at & 0x7f) << shift;
        if (*(*at)++ < 0x80)
            return value;
    }
}

uint32_t opg_name_sized(const char *text, size_t size)
{
    if (!text || !size)
        return 0;
    if (!recorder.header)
        return LOST_NAME;
    for (uint32_t name = recorder.last_name, earlier; name; name = earlier) {
        const uint8_t *at = (const uint8_t *)recorder.header + name + 1;
        earlier = take_varint(&at);
        size_t same = 0;
        if (take_varint(&at) != size)
            continue;
        while (same < size && at[same] == (uint8_t)text[same])
            same++;
        if (same == size)
            return name;
    }
    uint32_t name = recorder.header->used;
    if (!append(OPG_DUMP_NAME, &(uint64_t){recorder.last_name}, 1, text, size))
        return LOST_NAME;
    return recorder.last_name = name;
}

uint32_t opg_name(const char *text)
{
    size_t size = 0;
    while (text && text[size])
        size++;
    return opg_name_sized(text, size);
}

void opg_begin(uint32_t name)
{
    begin(OPG_DUMP_BEGIN, (uint64_t[]){0, name}, 2, NULL, 0);
}

void opg_end(void)
{
    if (recorder.hidden)
        recorder.hidden--;
    else if (recorder.depth && put_event(OPG_DUMP_END, (uint64_t[]){0}, 1, NULL, 0))
        recorder.depth--;
}

void opg_step(void)
{
    put_event(OPG_DUMP_STEP, (uint64_t[]){0}, 1, NULL, 0);
}

void opg_counter(uint32_t name, double value)
{
    put_event(OPG_DUMP_COUNTER, (uint64_t[]){0, name, opg_double_bits(value)}, 3, NULL, 0);
}

int opg_backend_clock_set(struct opg_backend_clock *clock, double ns_per_tick, uint64_t ticks_now)
{
    if (!clock || !opg_is_time_unit(ns_per_tick))
        return OPG_EINVAL;
    *clock = (struct opg_backend_clock){ns_per_tick, ticks_now, recorder.header ? read_time() : 0};
    return 0;
}

void opg_delegate_call_begin(int32_t instruction_id)
{
    begin(OPG_DUMP_CALL, (uint64_t[]){0, (uint32_t)instruction_id}, 2, NULL, 0);
}

int opg_delegate_begin(int32_t instruction_id, int32_t id, uint32_t name, const void *metadata,
                       size_t metadata_size)
{
    if (!opg_has_one_id(id, name))
        return OPG_EINVAL;
    begin(OPG_DUMP_DELEGATE, (uint64_t[]){0, (uint32_t)instruction_id, (uint32_t)id + 1, name}, 4,
          metadata ? metadata : "", metadata ? metadata_size : 0);
    return 0;
}

int opg_delegate_log(const struct opg_backend_clock *clock, int32_t instruction_id, int32_t id,
                     uint32_t name, uint64_t start_ticks, uint64_t end_ticks, const void *metadata,
                     size_t metadata_size)
{
    if (!opg_has_one_id(id, name) || !clock || !opg_is_time_unit(clock->ns_per_tick))
        return OPG_EINVAL;
    uint64_t words[WORDS_MAX] = {0,
                                 (uint32_t)instruction_id,
                                 (uint32_t)id + 1,
                                 name,
                                 opg_double_bits(clock->ns_per_tick),
                                 clock->reference,
                                 start_ticks - clock->ticks,
                                 end_ticks - clock->ticks};
    put_event(OPG_DUMP_LOGGED, words, WORDS_MAX, metadata ? metadata : "",
              metadata ? metadata_size : 0);
    return 0;
}
