/* The tables with a row for each name: scopes, kernels, transfers and API calls. */
#include "cli/section.h"

struct listing {
    const char *title, *key;
    unsigned kinds;
    bool nests, moves_bytes, in_brief;
};

static const struct listing listings[] = {
    {"Scopes", "scopes", OPG_KIND_BIT(OPG_KIND_SCOPE) | OPG_KIND_BIT(OPG_KIND_OP), .nests = true,
     .in_brief = true},
    {"Kernels", "kernels", OPG_KIND_BIT(OPG_KIND_KERNEL), .in_brief = true},
    {"Transfers", "transfers", OPG_KIND_BIT(OPG_KIND_COPY) | OPG_KIND_BIT(OPG_KIND_MEMSET),
     .moves_bytes = true},
    {"API calls", "api", OPG_KIND_BIT(OPG_KIND_API), .in_brief = false},
};

static int64_t sort_key(const struct opg_total *total, enum opg_sort sort)
{
    switch (sort) {
    case OPG_SORT_SELF:
        return total->stats.self_ns;
    case OPG_SORT_DEVICE:
        return total->device_ns;
    case OPG_SORT_COUNT:
        return (int64_t)total->stats.count;
    case OPG_SORT_MAX:
        return total->stats.max_ns;
    case OPG_SORT_NAME:
        return 0;
    default:
        return total->stats.total_ns;
    }
}

static int in_report_order(const void *a, const void *b, void *context)
{
    const struct opg_report *report = context;
    const struct opg_total *first = a, *second = b;
    int64_t first_key = sort_key(first, report->sort), second_key = sort_key(second, report->sort);
    if (first_key != second_key)
        return OPG_COMPARE(second_key, first_key);
    return strcmp(opg_catalog_text(report->catalog, first->key.name).data,
                  opg_catalog_text(report->catalog, second->key.name).data);
}

/* A name with nothing timed is in the health section alone. */
static int list_rows(const struct opg_report *report, const struct listing *listing,
                     struct opg_totals *totals, struct opg_error *error)
{
    int status = opg_summary_totals(report->summary, listing->kinds, totals, error);
    size_t kept = 0;
    for (size_t i = 0; i < totals->count; i++) {
        if (totals->items[i].stats.count)
            totals->items[kept++] = totals->items[i];
        else
            opg_histogram_free(&totals->items[i].stats.histogram);
    }
    totals->count = kept;
    if (kept)
        qsort_r(totals->items, kept, sizeof *totals->items, in_report_order, (void *)report);
    return status;
}

static void print_listing(const struct opg_report *report, const struct listing *listing,
                          const struct opg_totals *totals, struct opg_page *page)
{
    bool has_device = false;
    double whole_ns = 0;
    for (size_t i = 0; i < totals->count; i++) {
        has_device |= listing->nests && totals->items[i].device_ns;
        whole_ns += (double)totals->items[i].stats.total_ns;
    }
    struct opg_table table = {0};
    opg_table_column(&table, "name", OPG_LEFT);
    opg_table_column(&table, "count", OPG_RIGHT);
    opg_table_column(&table, "total", OPG_RIGHT);
    opg_table_column(&table, listing->nests ? "self" : "share", OPG_RIGHT);
    if (has_device || listing->moves_bytes)
        opg_table_column(&table, has_device ? "device" : "bytes", OPG_RIGHT);
    opg_table_column(&table, "p50", OPG_RIGHT);
    opg_table_column(&table, "p99", OPG_RIGHT);
    for (size_t i = 0; i < OPG_MIN(totals->count, report->top); i++) {
        const struct opg_total *total = &totals->items[i];
        const struct opg_stats *stats = &total->stats;
        opg_table_text(&table, opg_catalog_text(report->catalog, total->key.name));
        opg_table_count(&table, stats->count);
        opg_table_ns(&table, stats->total_ns);
        if (listing->nests)
            opg_table_ns(&table, stats->self_ns);
        else
            opg_table_share(&table, (double)stats->total_ns, whole_ns);
        if (has_device)
            opg_table_cell(&table, "%s",
                           total->device_ns ? opg_show_ns(total->device_ns).text : "-");
        if (listing->moves_bytes)
            opg_table_cell(&table, "%s", stats->bytes ? opg_show_bytes(stats->bytes).text : "-");
        opg_table_ns(&table, opg_stats_quantile(stats, 0.5));
        opg_table_ns(&table, opg_stats_quantile(stats, 0.99));
    }
    opg_page_gap(page);
    opg_page_line(page, OPG_STYLE_HEADING, "%s", listing->title);
    opg_table_print(&table, page);
    opg_page_more(page, report, totals->count);
}

static int names_text(const struct opg_report *report, struct opg_page *page,
                      struct opg_error *error)
{
    int status = 0;
    for (size_t i = 0; !status && i < OPG_COUNT(listings); i++) {
        struct opg_totals totals = {0};
        if (listings[i].in_brief || !report->brief)
            status = list_rows(report, &listings[i], &totals, error);
        if (totals.count)
            print_listing(report, &listings[i], &totals, page);
        opg_totals_free(&totals);
    }
    return status;
}

static void put_row(const struct opg_report *report, const struct listing *listing,
                    const struct opg_total *total, struct opg_json *json)
{
    opg_json_open(json, NULL, '{');
    opg_json_text(json, "name", opg_catalog_text(report->catalog, total->key.name));
    opg_json_stats(json, &total->stats);
    if (listing->nests) {
        opg_json_int(json, "self_ns", total->stats.self_ns);
        opg_json_int(json, "device_ns", total->device_ns);
    }
    if (listing->moves_bytes)
        opg_json_uint(json, "bytes", total->stats.bytes);
    opg_json_close(json, '}');
}

static int names_json(const struct opg_report *report, struct opg_json *json,
                      struct opg_error *error)
{
    int status = 0;
    for (size_t i = 0; !status && i < OPG_COUNT(listings); i++) {
        struct opg_totals totals;
        status = list_rows(report, &listings[i], &totals, error);
        opg_json_open(json, listings[i].key, '[');
        for (size_t j = 0; j < totals.count; j++)
            put_row(report, &listings[i], &totals.items[j], json);
        opg_json_close(json, ']');
        opg_totals_free(&totals);
    }
    return status;
}

const struct opg_section opg_section_names = {.order = 30, .text = names_text, .json = names_json};
