#include "analysis/delegation.h"

#include "formats/etdump/etrecord.h"

struct ordered_row {
    uint64_t order;
    const struct opg_row *row;
    bool inner;
};

struct builder {
    struct opg_delegation *out;
    struct opg_map rows_by_site;
    OPG_VEC(uint32_t) sites; /* of each row */
};

static int by_order(const void *left, const void *right)
{
    const struct ordered_row *a = left, *b = right;
    return a->order != b->order ? OPG_COMPARE(a->order, b->order) : OPG_COMPARE(a->row, b->row);
}

/* Rows come in the order that they first ran, with one exception: an event of no length sorts
 * inside the one that followed it. */
static struct ordered_row order_of(const struct opg_summary *summary, size_t index)
{
    const struct opg_row *row = &summary->rows.items[index];
    uint32_t parent = row->key.parent;
    bool inner = parent != OPG_NONE && summary->rows.items[parent].key.has_delegate_id;
    return (struct ordered_row){
        inner && !row->stats.total_ns ? 2 * (uint64_t)parent : 2 * index + 1, row, inner};
}

static bool merge_row(struct builder *self, const struct ordered_row *from)
{
    struct opg_delegation *out = self->out;
    const struct opg_row_key *key = &from->row->key;
    enum opg_kind kind = key->has_delegate_id ? OPG_KIND_DELEGATE : key->kind;
    uint32_t site = opg_sites_add(&out->sites, kind, key->instruction_id, key->name);
    if (site == OPG_NONE)
        return !out->sites.failed;
    uint64_t id = (uint64_t)key->delegate_id * 2 + key->delegate_id_is_text;
    const uint32_t *known = opg_map_find(&self->rows_by_site, site, id);
    size_t index = known ? *known : out->rows.count;
    if (!known && !(OPG_VEC_PUSH(self->sites, site) &&
                    OPG_VEC_PUSH(out->rows, (struct opg_delegation_row){.key = *key}) &&
                    opg_map_put(&self->rows_by_site, site, id, index)))
        return false;
    struct opg_delegation_row *row = &out->rows.items[index];
    if (!from->inner)
        row->outermost_ns = opg_add_ns(row->outermost_ns, from->row->stats.total_ns);
    return opg_stats_merge(&row->stats, &from->row->stats);
}

static bool merge_rows(struct builder *self, const struct opg_summary *summary)
{
    OPG_VEC(struct ordered_row) ordered = {0};
    bool merged = true;
    for (size_t i = 0; merged && i < summary->rows.count; i++) {
        const struct opg_row *row = &summary->rows.items[i];
        if (row->key.has_instruction && !opg_stats_empty(&row->stats))
            merged = OPG_VEC_PUSH(ordered, order_of(summary, i));
    }
    OPG_VEC_SORT(ordered, by_order);
    for (size_t i = 0; merged && i < ordered.count; i++)
        merged = merge_row(self, &ordered.items[i]);
    free(ordered.items);
    return merged;
}

static int name_operators(struct opg_sites *sites, const char *etrecord, struct opg_error *error)
{
    if (!etrecord) {
        const struct opg_attr *kept =
            opg_catalog_get(sites->catalog, OPG_OWNER_TRACE, 0, 0, OPG_ETRECORD_PROPERTY);
        return kept && opg_attr_is_string(kept)
                   ? opg_sites_resolve(sites, opg_catalog_text(sites->catalog, kept->u), error)
                   : 0;
    }
    struct opg_buffer digest = {0};
    int status = opg_etrecord_digest(etrecord, &digest, error);
    if (!status)
        status = opg_sites_resolve(sites, opg_text_of(opg_buffer_text(&digest)), error);
    opg_buffer_free(&digest);
    return status;
}

static int by_instruction(const void *left, const void *right)
{
    const struct opg_delegation_row *a = left, *b = right;
    if (a->key.instruction_id != b->key.instruction_id)
        return OPG_COMPARE(a->key.instruction_id, b->key.instruction_id);
    if (a->site.role != b->site.role)
        return OPG_COMPARE(a->site.role, b->site.role);
    if (a->stats.total_ns != b->stats.total_ns)
        return OPG_COMPARE(b->stats.total_ns, a->stats.total_ns);
    return strverscmp(a->site.name, b->site.name);
}

static bool follows(const struct opg_delegation_row *row, const struct opg_delegation_row *other)
{
    return other && other->key.instruction_id == row->key.instruction_id;
}

/* ExecuTorch logs an operator twice. The kernel stands for it, and its dispatch only if alone. */
static void add_up(struct opg_delegation *out)
{
    struct opg_delegation_row *call = NULL, *kernel = NULL;
    size_t kept = 0;
    for (size_t i = 0; i < out->rows.count; i++) {
        struct opg_delegation_row *row = &out->rows.items[i];
        enum opg_site_role role = row->site.role;
        if (role == OPG_SITE_DISPATCH && follows(row, kernel)) {
            opg_histogram_free(&row->stats.histogram);
            continue;
        }
        out->rows.items[kept] = *row;
        row = &out->rows.items[kept++];
        int64_t *sum = role > OPG_SITE_EVENT ? &out->undelegated_ns : &out->delegated_ns;
        if (role == OPG_SITE_EVENT && follows(row, call))
            sum = &call->explained_ns;
        *sum = opg_add_ns(*sum, row->outermost_ns);
        call = role == OPG_SITE_CALL ? row : call;
        kernel = role == OPG_SITE_KERNEL ? row : kernel;
    }
    out->rows.count = kept;
}

int opg_delegation_find(const struct opg_catalog *catalog, const struct opg_summary *summary,
                        const char *etrecord, struct opg_delegation *delegation,
                        struct opg_error *error)
{
    *delegation = (struct opg_delegation){.sites = {.catalog = catalog}};
    struct builder self = {.out = delegation};
    int status = merge_rows(&self, summary) ? name_operators(&delegation->sites, etrecord, error)
                                            : opg_fail_memory(error);
    for (size_t i = 0; !status && i < self.sites.count; i++)
        delegation->rows.items[i].site = delegation->sites.items[self.sites.items[i]];
    free(self.sites.items);
    opg_map_free(&self.rows_by_site);
    if (status)
        return status;
    OPG_VEC_SORT(delegation->rows, by_instruction);
    add_up(delegation);
    return 0;
}

void opg_delegation_free(struct opg_delegation *delegation)
{
    for (size_t i = 0; i < delegation->rows.count; i++)
        opg_histogram_free(&delegation->rows.items[i].stats.histogram);
    free(delegation->rows.items);
    opg_sites_free(&delegation->sites);
}
