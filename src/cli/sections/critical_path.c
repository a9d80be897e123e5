/* --critical-path */
#include <inttypes.h>

#include "analysis/critical_path.h"
#include "cli/section.h"

static const char *wanted;

static const struct opg_option options[] = {
    {"critical-path", 0, NULL, "add the chain of work that sets a typical step's length", &wanted},
    {0}};

static struct opg_text name_of(const struct opg_report *report, const struct opg_path_part *part)
{
    bool on_stream = report->catalog->tracks.items[part->track].type == OPG_TRACK_STREAM;
    return on_stream && !part->name ? opg_text_of("(waiting to start)")
                                    : opg_analysis_name(&report->analysis, part->name);
}

static const char *lane_of(const struct opg_track *track)
{
    return track->type == OPG_TRACK_STREAM ? "stream" : "thread";
}

static void print_path(const struct opg_report *report, const struct opg_critical_path *path,
                       struct opg_page *page)
{
    int64_t length_ns = path->moment.range.end - path->moment.range.start, device_ns = 0;
    struct opg_table table = {0};
    opg_table_column(&table, "name", OPG_LEFT);
    opg_table_column(&table, "on", OPG_RIGHT);
    opg_table_column(&table, "time", OPG_RIGHT);
    opg_table_column(&table, "share", OPG_RIGHT);
    for (size_t i = 0; i < path->parts.count; i++) {
        const struct opg_path_part *part = &path->parts.items[i];
        const struct opg_track *track = &report->catalog->tracks.items[part->track];
        device_ns += track->type == OPG_TRACK_STREAM ? part->ns : 0;
        if (i >= report->top)
            continue;
        opg_table_text(&table, name_of(report, part));
        opg_table_cell(&table, "%s %" PRId64, lane_of(track), track->id);
        opg_table_ns(&table, part->ns);
        opg_table_share(&table, (double)part->ns, (double)length_ns);
    }
    char which[32] = "The run";
    if (path->moment.step != OPG_NO_STEP)
        snprintf(which, sizeof which, "Step %" PRId64, path->moment.step);
    opg_page_line(page, OPG_STYLE_PLAIN, "  %s of %s: %s on the host and %s on the GPU.", which,
                  opg_show_process(report->catalog, path->moment.worker->process).text,
                  opg_show_ns(length_ns - device_ns).text, opg_show_ns(device_ns).text);
    opg_table_print(&table, page);
    opg_page_more(page, report, path->parts.count);
}

static int path_text(const struct opg_report *report, struct opg_page *page,
                     struct opg_error *error)
{
    if (!wanted)
        return 0;
    struct opg_critical_path path;
    int status = opg_find_critical_path(&report->analysis, &path, error);
    opg_page_gap(page);
    opg_page_line(page, OPG_STYLE_HEADING, "Critical path");
    if (path.parts.count)
        print_path(report, &path, page);
    else
        opg_page_line(page, OPG_STYLE_PLAIN, "  It needs a timeline with all its events.");
    free(path.parts.items);
    return status;
}

static int path_json(const struct opg_report *report, struct opg_json *json,
                     struct opg_error *error)
{
    if (!wanted)
        return 0;
    struct opg_critical_path path;
    int status = opg_find_critical_path(&report->analysis, &path, error);
    opg_json_open(json, "critical_path", '{');
    if (path.moment.worker) {
        opg_json_process(json, report->catalog, path.moment.worker->process);
        opg_json_moment(json, &path.moment);
    }
    opg_json_open(json, "parts", '[');
    for (size_t i = 0; i < path.parts.count; i++) {
        const struct opg_path_part *part = &path.parts.items[i];
        const struct opg_track *track = &report->catalog->tracks.items[part->track];
        opg_json_open(json, NULL, '{');
        opg_json_text(json, "name", name_of(report, part));
        opg_json_int(json, track->type == OPG_TRACK_STREAM ? "stream" : "tid", track->id);
        opg_json_int(json, "total_ns", part->ns);
        opg_json_close(json, '}');
    }
    opg_json_close(json, ']');
    opg_json_close(json, '}');
    free(path.parts.items);
    return status;
}

const struct opg_section opg_section_critical_path = {
    .order = 60, .options = options, .text = path_text, .json = path_json};
