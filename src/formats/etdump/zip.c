#include "formats/etdump/zip.h"

#define ZLIB_CONST
#include <zlib.h>

enum {
    ENTRY_MARK = 0x02014b50,
    END_MARK = 0x06054b50,
    LOCATOR_64_MARK = 0x07064b50,
    END_SIZE = 22,
    LOCATOR_64_SIZE = 20,
    WIDE_FIELDS_TAG = 1,
    STORED = 0,
    DEFLATED = 8
};

struct entry {
    uint64_t method, checksum, packed_size, size, header_at;
    struct opg_cursor name;
};

static struct opg_cursor from(struct opg_cursor archive, uint64_t offset)
{
    opg_take(&archive, offset);
    return archive;
}

static uint64_t number_at(struct opg_cursor archive, uint64_t offset, size_t size)
{
    archive = from(archive, offset);
    return opg_take_fixed(&archive, size);
}

/* The end record is the last thing in the file, but for a comment of up to 64 KiB. */
static bool find_directory(struct opg_cursor archive, struct opg_cursor *directory)
{
    size_t size = opg_cursor_left(&archive);
    for (size_t back = END_SIZE; back <= size && back <= END_SIZE + UINT16_MAX; back++) {
        uint64_t end = size - back, locator = end - LOCATOR_64_SIZE;
        if (number_at(archive, end, 4) != END_MARK)
            continue;
        bool wide = number_at(archive, locator, 4) == LOCATOR_64_MARK;
        *directory =
            from(archive, wide ? number_at(archive, number_at(archive, locator + 8, 8) + 48, 8)
                               : number_at(archive, end + 16, 4));
        return !directory->failed;
    }
    return false;
}

static void widen(struct entry *entry, struct opg_cursor extras)
{
    while (opg_cursor_left(&extras)) {
        uint64_t tag = opg_take_fixed(&extras, 2);
        struct opg_cursor extra = opg_take(&extras, opg_take_fixed(&extras, 2));
        uint64_t *fields[] = {&entry->size, &entry->packed_size, &entry->header_at};
        for (int i = 0; tag == WIDE_FIELDS_TAG && i < 3; i++)
            if (*fields[i] == UINT32_MAX)
                *fields[i] = opg_take_fixed(&extra, 8);
    }
}

static bool next_entry(struct opg_cursor *directory, struct entry *entry)
{
    struct opg_cursor fixed = opg_take(directory, 46);
    if (number_at(fixed, 0, 4) != ENTRY_MARK)
        return false;
    *entry = (struct entry){.method = number_at(fixed, 10, 2),
                            .checksum = number_at(fixed, 16, 4),
                            .packed_size = number_at(fixed, 20, 4),
                            .size = number_at(fixed, 24, 4),
                            .header_at = number_at(fixed, 42, 4),
                            .name = opg_take(directory, number_at(fixed, 28, 2))};
    widen(entry, opg_take(directory, number_at(fixed, 30, 2)));
    opg_take(directory, number_at(fixed, 32, 2));
    return !directory->failed;
}

static void inflate_into(struct opg_buffer *content, size_t size, struct opg_cursor packed)
{
    z_stream stream = {.next_in = packed.at,
                       .avail_in = opg_cursor_left(&packed),
                       .next_out = content->data,
                       .avail_out = size};
    if (inflateInit2(&stream, -MAX_WBITS) != Z_OK)
        return;
    inflate(&stream, Z_FINISH);
    content->size = stream.total_out;
    inflateEnd(&stream);
}

static int unpack(struct opg_cursor archive, const struct entry *entry, const char *name,
                  struct opg_buffer *content, struct opg_error *error)
{
    if (entry->size > OPG_ZIP_MEMBER_MAX || entry->packed_size > OPG_ZIP_MEMBER_MAX)
        return opg_fail(error, OPG_ELIMIT, "its member %s is larger than %d MiB", name,
                        OPG_ZIP_MEMBER_MAX >> 20);
    if (!opg_buffer_reserve(content, entry->size + 1))
        return opg_fail_memory(error);
    struct opg_cursor header = from(archive, entry->header_at);
    struct opg_cursor rest = from(header, 30 + number_at(header, 26, 2) + number_at(header, 28, 2));
    struct opg_cursor packed = opg_take(&rest, entry->packed_size);
    if (entry->method == STORED)
        opg_put(content, packed.at, opg_cursor_left(&packed));
    else if (entry->method == DEFLATED)
        inflate_into(content, entry->size, packed);
    else
        return opg_fail(error, OPG_EUNSUPPORTED, "its member %s is neither stored nor deflated",
                        name);
    if (content->size != entry->size || crc32_z(0, content->data, content->size) != entry->checksum)
        return opg_fail(error, OPG_EFORMAT, "its member %s, at byte offset %llu, is damaged", name,
                        (unsigned long long)entry->header_at);
    return 1;
}

int opg_zip_extract(struct opg_cursor archive, const char *name, struct opg_buffer *content,
                    struct opg_error *error)
{
    struct opg_cursor directory;
    if (!find_directory(archive, &directory))
        return opg_fail(error, OPG_EFORMAT, "it is not a zip archive, or it is cut");
    size_t size = strlen(name);
    for (struct entry entry; next_entry(&directory, &entry);)
        if (opg_cursor_left(&entry.name) == size && !memcmp(entry.name.at, name, size))
            return unpack(archive, &entry, name, content, error);
    return 0;
}
