/* --tree */
#include "analysis/tree.h"
#include "cli/section.h"

enum {
    NODES_PER_ROW = 4, /* a tree needs more lines than a table to say as much */
    INDENT_MAX = 24
};

static const char *wanted;

static const struct opg_option options[] = {
    {"tree", 0, NULL, "add the tree from scope to operator to kernel", &wanted}, {0}};

static int tree_text(const struct opg_report *report, struct opg_page *page,
                     struct opg_error *error)
{
    if (!wanted)
        return 0;
    struct opg_tree tree;
    size_t limit = OPG_MIN(report->top, SIZE_MAX / NODES_PER_ROW) * NODES_PER_ROW;
    int status = opg_build_tree(report->catalog, report->summary, limit, &tree, error);
    struct opg_table table = {0};
    opg_table_column(&table, "name", OPG_LEFT);
    opg_table_column(&table, "count", OPG_RIGHT);
    opg_table_column(&table, "host", OPG_RIGHT);
    opg_table_column(&table, "device", OPG_RIGHT);
    for (size_t i = 0; i < tree.count; i++) {
        const struct opg_node *node = &tree.items[i];
        opg_table_cell(&table, "%*s%s", 2 * (int)OPG_MIN(node->depth, INDENT_MAX), "",
                       opg_catalog_text(report->catalog, node->name).data);
        opg_table_count(&table, node->count);
        opg_table_cell(&table, "%s", node->host_ns ? opg_show_ns(node->host_ns).text : "-");
        opg_table_cell(&table, "%s", node->device_ns ? opg_show_ns(node->device_ns).text : "-");
    }
    opg_page_gap(page);
    opg_page_line(page, OPG_STYLE_HEADING, "Tree");
    opg_table_print(&table, page);
    if (tree.count == limit)
        opg_page_line(page, OPG_STYLE_FAINT, "  These are the costliest; --top 0 shows all.");
    free(tree.items);
    return status;
}

static int tree_json(const struct opg_report *report, struct opg_json *json,
                     struct opg_error *error)
{
    if (!wanted)
        return 0;
    struct opg_tree tree;
    int status = opg_build_tree(report->catalog, report->summary, SIZE_MAX, &tree, error);
    opg_json_open(json, "tree", '[');
    for (size_t i = 0; i < tree.count; i++) {
        const struct opg_node *node = &tree.items[i];
        opg_json_open(json, NULL, '{');
        opg_json_text(json, "name", opg_catalog_text(report->catalog, node->name));
        opg_json_string(json, "kind", opg_kind_name(node->kind));
        opg_json_uint(json, "depth", node->depth);
        opg_json_uint(json, "count", node->count);
        opg_json_int(json, "host_ns", node->host_ns);
        opg_json_int(json, "device_ns", node->device_ns);
        opg_json_close(json, '}');
    }
    opg_json_close(json, ']');
    free(tree.items);
    return status;
}

const struct opg_section opg_section_tree = {
    .order = 37, .options = options, .text = tree_text, .json = tree_json};
