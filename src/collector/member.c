#include "collector/member.h"

#include <stdio.h>

enum {
    NAME_BYTES_MAX = 64 << 20, /* of all processes together */
    STREAMS_MAX = 65536,
    THREAD_NAMES_MAX = 65536,
    BOOKKEEPING_NS = 2 /* what a scope costs beyond its two clock readings */
};

struct opg_member *opg_member_new(struct opg_intake *intake, struct opg_layout layout, pid_t pid)
{
    struct opg_member *member = calloc(1, sizeof *member);
    if (!member)
        return NULL;
    int64_t start_ns = layout.header->start_ns, now_ns = opg_monotonic_ns();
    member->intake = intake;
    member->layout = layout;
    member->pid = pid;
    member->image = layout.header->image;
    member->start_ns = OPG_MAX(intake->clock.first.monotonic_ns, OPG_MIN(start_ns, now_ns));
    member->process = member->steps_track = member->ranges_track = OPG_NONE;
    member->ranges.texts = &intake->texts;
    return member;
}

void opg_member_free(struct opg_member *member)
{
    if (!member)
        return;
    for (size_t i = 0; i < member->feeds.count; i++)
        free(member->feeds.items[i]);
    free(member->feeds.items);
    free(member->names.items);
    opg_map_free(&member->tracks);
    opg_map_free(&member->number_names);
    opg_map_free(&member->thread_names);
    opg_ranges_free(&member->ranges);
    free(member);
}

static void note_names_refused(struct opg_member *member)
{
    opg_catalog_note(&member->intake->catalog,
                     "There were too many distinct names, so the later ones read \"(other)\".");
}

static bool read_name(struct opg_member *member, uint32_t published)
{
    struct opg_catalog *catalog = &member->intake->catalog;
    const uint8_t *at = member->layout.names + member->names_read;
    uint32_t size, left = published - OPG_MIN(published, member->names_read);
    if (left < sizeof size)
        return false;
    memcpy(&size, at, sizeof size);
    if (size > left - sizeof size || member->names.count == OPG_NAMES_MAX)
        return false;
    uint32_t string = catalog->strings.bytes < NAME_BYTES_MAX
                          ? opg_catalog_intern(catalog, at + sizeof size, size)
                          : opg_intern_find(&catalog->strings, at + sizeof size, size);
    if (string == OPG_NONE) {
        note_names_refused(member);
        string = member->intake->other_name;
    }
    member->names_read += (uint32_t)sizeof size + size;
    catalog->failed |= !OPG_VEC_PUSH(member->names, string);
    return !catalog->failed;
}

uint32_t opg_member_new_name(struct opg_member *member, uint64_t name)
{
    uint32_t published =
        atomic_load_explicit(&member->layout.header->names_size, memory_order_acquire);
    while (name >= member->names.count)
        if (!read_name(member, OPG_MIN(published, member->layout.names_room)))
            return member->intake->other_name;
    return member->names.items[name];
}

uint32_t opg_member_number_name(struct opg_member *member, int64_t number)
{
    const uint32_t *known = opg_map_find(&member->number_names, 0, (uint64_t)number);
    if (known || member->number_names.count == OPG_NAMES_MAX)
        return known ? *known : member->intake->other_name;
    char digits[24];
    snprintf(digits, sizeof digits, "%lld", (long long)number);
    uint32_t name = opg_catalog_string(&member->intake->catalog, digits);
    member->intake->catalog.failed |=
        !opg_map_put(&member->number_names, 0, (uint64_t)number, name);
    return name;
}

static uint32_t add_track(struct opg_member *member, struct opg_track track)
{
    struct opg_catalog *catalog = &member->intake->catalog;
    if (member->process == OPG_NONE) {
        char program[sizeof member->layout.header->program + 1] = "";
        memcpy(program, member->layout.header->program, sizeof program - 1);
        int32_t rank = member->layout.header->rank;
        member->process = opg_catalog_add_process(
            catalog,
            (struct opg_process){member->pid, OPG_MAX(rank, -1),
                                 opg_catalog_string(catalog, program), member->intake->host});
    }
    track.process = member->process;
    return track.process == OPG_NONE ? OPG_NONE : opg_catalog_add_track(catalog, track);
}

uint32_t opg_member_thread_track(struct opg_member *member, struct opg_feed *feed)
{
    if (feed->track != OPG_NONE)
        return feed->track;
    const uint32_t *given = opg_map_find(&member->thread_names, 0, (uint64_t)feed->tid);
    feed->track = add_track(member, (struct opg_track){.type = OPG_TRACK_THREAD,
                                                       .id = feed->tid,
                                                       .device = -1,
                                                       .name = given ? *given : feed->name});
    opg_map_remove(&member->thread_names, 0, (uint64_t)feed->tid);
    return feed->track;
}

void opg_member_name_thread(struct opg_member *member, int64_t tid, uint32_t name)
{
    struct opg_catalog *catalog = &member->intake->catalog;
    for (size_t i = member->feeds.count; i--;) {
        struct opg_feed *feed = member->feeds.items[i];
        if (feed->tid != tid)
            continue;
        feed->name = name;
        if (feed->track != OPG_NONE)
            catalog->tracks.items[feed->track].name = name;
        return;
    }
    if (member->thread_names.count < THREAD_NAMES_MAX)
        catalog->failed |= !opg_map_put(&member->thread_names, 0, (uint64_t)tid, name);
}

uint32_t opg_member_stream_track(struct opg_member *member, int32_t device, int64_t stream)
{
    device = OPG_MAX(device, 0);
    const uint32_t *known = opg_map_find(&member->tracks, (uint32_t)device, (uint64_t)stream);
    if (!known && member->tracks.count >= STREAMS_MAX) {
        opg_catalog_note(&member->intake->catalog,
                         "There were too many GPU streams, so the later ones read as stream -1.");
        device %= OPG_DEVICES_MAX;
        stream = -1;
        known = opg_map_find(&member->tracks, (uint32_t)device, (uint64_t)stream);
    }
    if (known)
        return *known;
    uint32_t track = add_track(
        member, (struct opg_track){.type = OPG_TRACK_STREAM, .id = stream, .device = device});
    member->intake->catalog.failed |=
        !opg_map_put(&member->tracks, (uint32_t)device, (uint64_t)stream, track);
    return track;
}

static uint32_t single_track(struct opg_member *member, uint32_t *track, enum opg_track_type type)
{
    if (*track == OPG_NONE)
        *track = add_track(member, (struct opg_track){.type = type, .device = -1});
    return *track;
}

uint32_t opg_member_steps_track(struct opg_member *member)
{
    return single_track(member, &member->steps_track, OPG_TRACK_STEPS);
}

uint32_t opg_member_ranges_track(struct opg_member *member)
{
    return single_track(member, &member->ranges_track, OPG_TRACK_ASYNC);
}

double opg_member_cost_ns(const struct opg_member *member, unsigned source)
{
    double declared = member->layout.header->sources[source].cost_ns;
    return OPG_MAX(declared, 2 * member->intake->clock.read_ns + BOOKKEEPING_NS);
}

static struct opg_source_health source_health(const struct opg_member *member, unsigned source,
                                              int64_t now_ns)
{
    const struct opg_source_state *state = &member->layout.header->sources[source];
    struct opg_source_health health = {.kept = member->decoded[source] - member->withdrawn[source],
                                       .dropped = state->dropped + member->withdrawn[source],
                                       .dropped_unknown = state->dropped_unknown};
    if (source != OPG_SOURCE_SCOPES && !state->cost_ns && !health.kept && !health.dropped)
        return health;
    int64_t blind_ns = state->blind_ns, age_ns = now_ns - member->start_ns;
    blind_ns += blind_ns < 0 ? now_ns : 0;
    health.blind_ns = (uint64_t)OPG_MAX(0, OPG_MIN(blind_ns, age_ns));
    health.observed_ns = (uint64_t)age_ns - health.blind_ns;
    double cost_ns = (double)member->decoded[source] * opg_member_cost_ns(member, source);
    if (source == OPG_SOURCE_API || source == OPG_SOURCE_OPERATORS) {
        bool pays = (source == OPG_SOURCE_API) == (member->decoded[OPG_SOURCE_API] > 0);
        cost_ns += pays ? (double)member->layout.header->switching_ns : 0;
    }
    health.cost_ns = (uint64_t)OPG_MIN(cost_ns, 1e18);
    return health;
}

/* A running total only grows, whatever the region says. */
static void raise_to(uint64_t *total, uint64_t *added, uint64_t now)
{
    now = OPG_MIN(now, UINT64_C(1) << 56);
    *total += now - OPG_MIN(now, *added);
    *added = OPG_MAX(now, *added);
}

static void account_health(struct opg_member *member)
{
    int64_t now_ns = opg_monotonic_ns();
    for (unsigned i = 0; i < OPG_SOURCE_COUNT; i++) {
        struct opg_source_health now = source_health(member, i, now_ns);
        struct opg_source_health *total = &member->intake->catalog.health.sources[i];
        struct opg_source_health *added = &member->health[i];
        total->kept += now.kept - added->kept;
        added->kept = now.kept;
        raise_to(&total->dropped, &added->dropped, now.dropped);
        raise_to(&total->dropped_unknown, &added->dropped_unknown, now.dropped_unknown);
        raise_to(&total->observed_ns, &added->observed_ns, now.observed_ns);
        raise_to(&total->blind_ns, &added->blind_ns, now.blind_ns);
        raise_to(&total->cost_ns, &added->cost_ns, now.cost_ns);
    }
}

void opg_member_account(struct opg_member *member)
{
    struct opg_catalog *catalog = &member->intake->catalog;
    const struct opg_header *header = member->layout.header;
    account_health(member);
    if (header->names_refused)
        note_names_refused(member);
    if (header->starved)
        opg_catalog_note(catalog, "The collector fell behind, and a process's queues filled up. A "
                                  "larger memory budget (--memory) lets them hold more.");
    if (header->too_deep)
        opg_catalog_note(catalog, "Scopes nested more than %u deep were dropped.", OPG_NESTING_MAX);
    if (member->process == OPG_NONE)
        return;
    int32_t rank = header->rank;
    catalog->processes.items[member->process].rank = OPG_MAX(rank, -1);
    for (int32_t device = 0; device < OPG_DEVICES_MAX; device++) {
        uint32_t name = header->device_names[device];
        if (name)
            opg_catalog_set(catalog, (struct opg_property){OPG_OWNER_DEVICE,
                                                           member->process,
                                                           device,
                                                           {opg_catalog_string(catalog, "name"),
                                                            OPG_ARG_TEXT,
                                                            {.u = opg_member_name(member, name)}}});
    }
}

void opg_member_corrupt(struct opg_member *member)
{
    member->intake->catalog.health.bad_records++;
    opg_catalog_note(&member->intake->catalog,
                     "Process %d wrote over its event queues, so its figures may be wrong.",
                     member->pid);
}
