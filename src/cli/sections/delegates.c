/* Each delegate call with the events inside it, and the operators outside any. */
#include <inttypes.h>

#include "analysis/delegation.h"
#include "cli/open.h"
#include "cli/section.h"

static int find(const struct opg_report *report, struct opg_delegation *delegation,
                struct opg_error *error)
{
    return opg_delegation_find(report->catalog, report->summary, opg_cli_etrecord(), delegation,
                               error);
}

static const struct opg_operator *first_operator(const struct opg_delegation *delegation,
                                                 const struct opg_site *site)
{
    return opg_site_is_named(site) ? &delegation->sites.operators.items[site->first] : NULL;
}

static void put_operators(struct opg_buffer *out, const struct opg_delegation *delegation,
                          const struct opg_site *site)
{
    const struct opg_operator *first = first_operator(delegation, site);
    if (site->role == OPG_SITE_CALL) {
        opg_put_text(out, site->backend ? site->backend : "");
    } else if (first) {
        opg_put_site_operators(out, &delegation->sites, site);
        if (*first->module)
            opg_put_format(out, " in %s", first->module);
        if (*first->source)
            opg_put_format(out, " at %s", basename(first->source));
    }
}

static void print_row(const struct opg_delegation *delegation, const struct opg_delegation_row *row,
                      struct opg_table *table)
{
    opg_table_cell(table, "%" PRId64, row->key.instruction_id);
    opg_table_cell(table, "%s%s", row->site.role == OPG_SITE_EVENT ? "  " : "", row->site.name);
    opg_table_count(table, row->stats.count);
    opg_table_ns(table, row->stats.total_ns);
    opg_table_ns(table, opg_stats_quantile(&row->stats, 0.5));
    opg_table_ns(table, opg_stats_quantile(&row->stats, 0.99));
    struct opg_buffer operators = {0};
    put_operators(&operators, delegation, &row->site);
    opg_table_text(table, opg_text_of(opg_buffer_text(&operators)));
    opg_buffer_free(&operators);
}

static void print_unexplained(const struct opg_delegation_row *call, struct opg_table *table)
{
    int64_t left_ns = call->stats.total_ns - call->explained_ns;
    opg_table_cell(table, "%" PRId64, call->key.instruction_id);
    opg_table_cell(table, "  (not explained by the back end)");
    opg_table_cell(table, "%s", "");
    opg_table_ns(table, OPG_MAX(left_ns, 0));
    opg_table_cell(table, "%s", "");
    opg_table_cell(table, "%s", "");
    opg_table_cell(table, "%s",
                   left_ns < -call->stats.total_ns / 20
                       ? "its events exceed the call; check their time unit"
                       : "");
}

static void print_table(const struct opg_report *report, const struct opg_delegation *delegation,
                        struct opg_page *page)
{
    static const char *const numbers[] = {"count", "total", "p50", "p99"};
    struct opg_table table = {0};
    opg_table_column(&table, "instruction", OPG_RIGHT);
    opg_table_column(&table, "event", OPG_LEFT);
    for (size_t i = 0; i < OPG_COUNT(numbers); i++)
        opg_table_column(&table, numbers[i], OPG_RIGHT);
    opg_table_column(&table, delegation->sites.model ? "operator" : "", OPG_LEFT);
    const struct opg_delegation_row *rows = delegation->rows.items, *call = NULL;
    size_t hidden = 0, events = 0, others = 0;
    for (size_t i = 0; i < delegation->rows.count; i++) {
        const struct opg_delegation_row *row = &rows[i];
        bool is_event = row->site.role == OPG_SITE_EVENT;
        call = row->site.role == OPG_SITE_CALL ? row : call;
        events = is_event ? events + 1 : 0;
        others += row->site.role > OPG_SITE_EVENT;
        if (row == call || (is_event ? events : others) <= report->top)
            print_row(delegation, row, &table);
        else
            hidden++;
        bool is_last = i + 1 == delegation->rows.count || row[1].site.role != OPG_SITE_EVENT ||
                       row[1].key.instruction_id != row->key.instruction_id;
        if (call && is_last) {
            print_unexplained(call, &table);
            call = NULL;
        }
    }
    opg_table_print(&table, page);
    if (hidden)
        opg_page_more(page, report, report->top + hidden);
}

static void print_slowest(const struct opg_delegation *delegation, struct opg_page *page)
{
    const struct opg_delegation_row *slowest = NULL;
    for (size_t i = 0; i < delegation->rows.count; i++) {
        const struct opg_delegation_row *row = &delegation->rows.items[i];
        if (row->site.role == OPG_SITE_EVENT &&
            (!slowest || row->stats.total_ns > slowest->stats.total_ns))
            slowest = row;
    }
    if (!slowest)
        return;
    struct opg_buffer operators = {0};
    put_operators(&operators, delegation, &slowest->site);
    opg_page_line(page, OPG_STYLE_PLAIN, "  The slowest delegated event is %s (%s)%s%s%s.",
                  slowest->site.name, opg_show_ns(slowest->stats.total_ns).text,
                  operators.size ? ": " : "", opg_buffer_text(&operators),
                  slowest->site.match == OPG_MATCHED_BY_ORDER ? ", going by its place in the call"
                  : delegation->sites.model                   ? ""
                                                              : "; --etrecord names its operator");
    opg_buffer_free(&operators);
}

static int delegates_text(const struct opg_report *report, struct opg_page *page,
                          struct opg_error *error)
{
    struct opg_delegation delegation;
    int status = find(report, &delegation, error);
    if (!status && delegation.rows.count) {
        double whole_ns = (double)delegation.delegated_ns + (double)delegation.undelegated_ns;
        opg_page_gap(page);
        opg_page_line(page, OPG_STYLE_HEADING, "Delegates");
        opg_page_line(page, OPG_STYLE_PLAIN, "  Delegated %s (%.1f%%), undelegated %s.",
                      opg_show_ns(delegation.delegated_ns).text,
                      100 * (double)delegation.delegated_ns / OPG_MAX(whole_ns, 1),
                      opg_show_ns(delegation.undelegated_ns).text);
        if (*delegation.sites.mismatch)
            opg_page_line(page, OPG_STYLE_BAD, "  %s", delegation.sites.mismatch);
        print_slowest(&delegation, page);
        if (!report->brief)
            print_table(report, &delegation, page);
    }
    opg_delegation_free(&delegation);
    return status;
}

static void put_row(const struct opg_report *report, const struct opg_delegation *delegation,
                    const struct opg_delegation_row *row, struct opg_json *json)
{
    static const char *const matches[] = {"none", "exact", "order", "call"};
    const struct opg_site *site = &row->site;
    opg_json_open(json, NULL, '{');
    opg_json_int(json, "instruction_id", row->key.instruction_id);
    if (site->role != OPG_SITE_EVENT)
        opg_json_string(json, "name", site->name);
    else if (row->key.delegate_id_is_text)
        opg_json_text(json, "id",
                      opg_catalog_text(report->catalog, (uint32_t)row->key.delegate_id));
    else
        opg_json_int(json, "id", row->key.delegate_id);
    opg_json_stats(json, &row->stats);
    if (site->role == OPG_SITE_CALL)
        opg_json_int(json, "unexplained_ns", OPG_MAX(row->stats.total_ns - row->explained_ns, 0));
    if (site->backend)
        opg_json_string(json, "backend", site->backend);
    opg_json_string(json, "match", matches[site->match]);
    opg_json_open(json, "operators", '[');
    for (size_t i = 0; i < site->count; i++) {
        const struct opg_operator *named = &delegation->sites.operators.items[site->first + i];
        opg_json_open(json, NULL, '{');
        opg_json_string(json, "name", named->name);
        opg_json_string(json, "module", named->module);
        opg_json_string(json, "source", named->source);
        opg_json_close(json, '}');
    }
    opg_json_close(json, ']');
    opg_json_close(json, '}');
}

static void put_rows(const struct opg_report *report, const struct opg_delegation *delegation,
                     const char *key, enum opg_site_role role, struct opg_json *json)
{
    opg_json_open(json, key, '[');
    for (size_t i = 0; i < delegation->rows.count; i++)
        if (OPG_MIN(delegation->rows.items[i].site.role, OPG_SITE_KERNEL) == role)
            put_row(report, delegation, &delegation->rows.items[i], json);
    opg_json_close(json, ']');
}

static int delegates_json(const struct opg_report *report, struct opg_json *json,
                          struct opg_error *error)
{
    struct opg_delegation delegation;
    int status = find(report, &delegation, error);
    if (!status) {
        put_rows(report, &delegation, "delegates", OPG_SITE_EVENT, json);
        opg_json_open(json, "delegation", '{');
        opg_json_int(json, "delegated_ns", delegation.delegated_ns);
        opg_json_int(json, "undelegated_ns", delegation.undelegated_ns);
        put_rows(report, &delegation, "calls", OPG_SITE_CALL, json);
        put_rows(report, &delegation, "undelegated", OPG_SITE_KERNEL, json);
        opg_json_close(json, '}');
    }
    opg_delegation_free(&delegation);
    return status;
}

const struct opg_section opg_section_delegates = {
    .order = 40, .text = delegates_text, .json = delegates_json};
