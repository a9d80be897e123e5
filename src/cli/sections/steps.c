/* Step times. */
#include <inttypes.h>

#include "cli/section.h"

static int sum_steps(const struct opg_summary *summary, struct opg_stats *stats,
                     struct opg_error *error)
{
    *stats = (struct opg_stats){0};
    for (size_t i = 0; i < summary->rows.count; i++) {
        const struct opg_row *row = &summary->rows.items[i];
        if (row->key.kind == OPG_KIND_STEP && !opg_stats_merge(stats, &row->stats)) {
            opg_histogram_free(&stats->histogram);
            return opg_fail_memory(error);
        }
    }
    return 0;
}

static int steps_text(const struct opg_report *report, struct opg_page *page,
                      struct opg_error *error)
{
    const struct opg_summary *summary = report->summary;
    struct opg_stats stats;
    int status = sum_steps(summary, &stats, error);
    if (status || !stats.count)
        return status;
    char slowest[80] = "";
    bool several = false;
    for (size_t i = 0; i < summary->steps.count; i++)
        several |= summary->steps.items[i].process != summary->steps.items->process;
    for (size_t i = 0; !*slowest && i < summary->steps.count; i++) {
        const struct opg_step *step = &summary->steps.items[i];
        if (step->duration_ns == stats.max_ns)
            snprintf(slowest, sizeof slowest, " (step %" PRId64 "%s%s)", step->number,
                     several ? " of " : "",
                     several ? opg_show_process(report->catalog, step->process).text : "");
    }
    opg_page_gap(page);
    opg_page_line(page, OPG_STYLE_HEADING, "Steps");
    opg_page_line(page, OPG_STYLE_PLAIN,
                  "  %s step(s)%s: median %s, fastest %s, p99 %s, slowest %s%s",
                  opg_show_count(stats.count).text, several ? " over all processes" : "",
                  opg_show_ns(opg_stats_quantile(&stats, 0.5)).text, opg_show_ns(stats.min_ns).text,
                  opg_show_ns(opg_stats_quantile(&stats, 0.99)).text,
                  opg_show_ns(stats.max_ns).text, slowest);
    opg_histogram_free(&stats.histogram);
    return 0;
}

static int steps_json(const struct opg_report *report, struct opg_json *json,
                      struct opg_error *error)
{
    struct opg_stats stats;
    int status = sum_steps(report->summary, &stats, error);
    if (status)
        return status;
    opg_json_open(json, "step_time", '{');
    opg_json_stats(json, &stats);
    opg_json_close(json, '}');
    opg_histogram_free(&stats.histogram);
    opg_json_open(json, "steps", '[');
    for (size_t i = 0; i < report->summary->steps.count; i++) {
        const struct opg_step *step = &report->summary->steps.items[i];
        opg_json_open(json, NULL, '{');
        opg_json_int(json, "step", step->number);
        opg_json_process(json, report->catalog, step->process);
        opg_json_int(json, "start_ns", step->start_ns);
        opg_json_int(json, "duration_ns", step->duration_ns);
        opg_json_close(json, '}');
    }
    opg_json_close(json, ']');
    return 0;
}

const struct opg_section opg_section_steps = {.order = 10, .text = steps_text, .json = steps_json};
