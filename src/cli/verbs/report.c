#include "cli/open.h"
#include "cli/section.h"

static const char *as_json, *top, *sort;

static const struct opg_option options[] = {
    {"json", 0, NULL, "print every row as JSON, with times in nanoseconds", &as_json},
    {"top", 0, "N", "rows in each table (15); 0 shows all", &top},
    {"sort", 0, "KEY", "total, self, device, count, max or name (total)", &sort},
    {0}};

static int parse_sort(enum opg_sort *chosen, struct opg_error *error)
{
    static const char *const keys[] = {"total", "self", "device", "count", "max", "name"};
    for (*chosen = 0; *chosen < OPG_COUNT(keys); ++*chosen)
        if (!sort || strcasecmp(sort, keys[*chosen]) == 0)
            return 0;
    return opg_fail(error, OPG_EINVAL,
                    "--sort takes total, self, device, count, max or name, not '%s'", sort);
}

static int print(const struct opg_report *report, struct opg_error *error)
{
    bool done = false;
    int status = 0;
    for (size_t i = 0; !status && !done && opg_sections[i]; i++)
        if (opg_sections[i]->instead)
            status = opg_sections[i]->instead(report, &done, error);
    if (status || done)
        return status;
    struct opg_page page = opg_page_for(stdout);
    status = as_json ? opg_report_json(report, &page.text, error)
                     : opg_report_text(report, &page, error);
    if (!status)
        return opg_page_flush(&page, error);
    opg_buffer_free(&page.text);
    return status;
}

static int run(int count, char **operands, struct opg_error *error)
{
    uint64_t rows = 0;
    enum opg_sort order;
    if (top && !opg_parse_count(top, &rows))
        return opg_fail(error, OPG_EINVAL, "--top takes a number of rows, not '%s'", top);
    struct opg_trace *trace = NULL;
    struct opg_report report = {0};
    int status = parse_sort(&order, error);
    if (!status)
        status = opg_cli_open(count, operands, OPG_DETAIL_KNOWN, &trace, error);
    if (!status)
        status = opg_report_prepare(&report, trace, error);
    if (!status) {
        report.sort = order;
        if (top)
            report.top = rows ? rows : SIZE_MAX;
        status = print(&report, error);
    }
    opg_analysis_free(&report.analysis);
    opg_trace_close(trace);
    return status;
}

const struct opg_verb opg_verb_report = {
    .name = "report",
    .summary = "Say where the time went",
    .usage = "[OPTION]... FILE...",
    .examples = "  opglass report run.opg\n"
                "  opglass report --steps 10:12 --sort self --top 30 trace.json.gz\n"
                "  opglass report --html report.html traces/\n",
    .options = options,
    .reads_traces = true,
    .prints_sections = true,
    .run = run};
