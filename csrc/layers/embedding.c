/* outputs = activation(inputs + the sum of the table's rows that a row's entries name, each times
 * its value), like PyTorch's EmbeddingBag.
 *
 * A fused step updates only the table rows that its batch names, so it costs the same whatever the
 * table's size. Their gradients are kept side by side, in the order in which they were first named.
 * Rows are dealt into PARTS parts by their number, and one thread does all the work of a part.
 */
#include "layers/entries.h"

enum {
    PARTS = 16,
    UPDATED_FLOATS = 2048, /* of short rows, copied together so that a rule runs once for many */
    ROWS_AHEAD = 8,        /* prefetched */
    USUAL_ENTRIES = 64,    /* in a row, for the estimate of a step's work */
};

typedef struct {
    _Alignas(64) uint32_t count;
    uint32_t *slots; /* for each of its table rows: 1 + its place in `named`, or 0 */
    uint32_t *named;
} table_part;

typedef struct {
    uint32_t size, part_size;
    float entry_dropout;
    table_part parts[PARTS];
} embedding;

static void embedding_lay_out(layer *self, const mlcli_layer_spec *spec, mlcli_network *network,
                              arena *from) {
    const size_t part_size = (spec->table_rows + PARTS - 1) / PARTS;
    embedding made = {spec->table_rows, (uint32_t)part_size, spec->entry_dropout};
    for (int i = 0; i < PARTS; i++) {
        made.parts[i].slots = arena_take(from, part_size, sizeof(uint32_t));
        made.parts[i].named = arena_take(from, part_size, sizeof(uint32_t));
    }
    if ((self->own = arena_take(from, 1, sizeof made)))
        *(embedding *)self->own = made;
    self->weight = add_tensor(network, PARTS * part_size * spec->outputs,
                              (size_t)spec->table_rows * spec->outputs);
    network->row_work += USUAL_ENTRIES * spec->outputs;
}

static void embedding_convert(const layer *self, const conversion *job, portion own) {
    if (own.thread == 0)
        convert_floats(job, self->weight,
                       (size_t)((embedding *)self->own)->size * self->out->width);
}

/* The entries of one row of a chunk that are still to be read. */
typedef struct {
    const mlcli_rows *rows;
    int64_t first, next, end;
    uint64_t key;
    uint32_t threshold; /* a draw below it drops an entry */
    float boost;
} entry_reader;

static entry_reader read_row(const layer *self, const chunk *part, int row) {
    const batch *whole = part->whole;
    const int64_t *starts = whole->rows->entry_starts + whole->order[part->first + row];
    entry_reader made = {whole->rows, starts[0], starts[0], starts[1], .boost = 1};
    const float share = ((embedding *)self->own)->entry_dropout;
    if (share > 0 && whole->step) {
        const uint64_t stream = random_at(part->network->seed, STREAM_ENTRIES);
        made.key = random_at(random_at(stream, whole->step), part->first + row);
        made.threshold = (uint32_t)((double)share * 0x1p32);
        made.boost = 1 / (1 - share);
    }
    return made;
}

/* Lists the next entries that dropout keeps and that lie in these parts. False at the row's end. */
INLINE bool next_entries(entry_reader *from, range parts, entry_list *list) {
    const int64_t end =
        from->next + MOST_ENTRIES < from->end ? from->next + MOST_ENTRIES : from->end;
    if (from->next == end)
        return false;
    list->count = 0;
    for (int64_t at = from->next; at < end; at++) {
        const uint32_t index = from->rows->entry_indices[at];
        const bool kept = !from->threshold ||
                          random_bits(from->key, (uint32_t)(at - from->first)) >= from->threshold;
        const bool wanted = index % PARTS - parts.first < (uint32_t)parts.count;
        add_entry(list, index, (kept & wanted) ? from->rows->entry_values[at] * from->boost : 0);
    }
    from->next = end;
    return true;
}

/* Memory is the limit here, so each row fetches for later ones: their bounds, their entries, and
 * the weights that those name. */
static void prefetch_later_rows(const chunk *part, int row, int end, const float *table,
                                int width) {
    const mlcli_rows *rows = part->whole->rows;
    const uint32_t *order = part->whole->order + part->first + row;
    if (row + 6 < end)
        prefetch(rows->entry_starts + order[6]);
    if (row + 3 < end) {
        const int64_t *starts = rows->entry_starts + order[3];
        for (int64_t at = starts[0]; at < starts[1] && at < starts[0] + MOST_ENTRIES;
             at += LINE_FLOATS) {
            prefetch(rows->entry_indices + at);
            prefetch(rows->entry_values + at);
        }
    }
    if (row + 1 < end) {
        const int64_t *starts = rows->entry_starts + order[1];
        for (int64_t at = starts[0]; at < starts[1] && at < starts[0] + MOST_ENTRIES; at++)
            prefetch_row(table + (size_t)rows->entry_indices[at] * width, width);
    }
}

static void embedding_forward(const layer *self, const layer_pass *pass) {
    const buffer *in = self->in, *out = self->out;
    const float *table = pass->part->network->weights + self->weight.packed;
    entry_list list = {0};
    for (int row = pass->rows.first, end = row + pass->rows.count; row < end; row++) {
        prefetch_later_rows(pass->part, row, end, table, out->width);
        float *sums = out->values + row * out->stride;
        copy_row(in->values + row * in->stride, in->width, sums);
        for (entry_reader from = read_row(self, pass->part, row);
             next_entries(&from, (range){0, PARTS}, &list);)
            sum_entries(&list, table, out->width, sums);
    }
    activate_outputs(self, pass, pass->rows, (range){0, out->width});
}

/* ---- The gradient ---- */

/* Turns the list's table rows into rows of the compact gradient, adding those that are new. */
static void assign_slots(embedding *own, entry_list *list, float *gradient, size_t width) {
    for (int i = 0; i < list->count; i++)
        prefetch(own->parts[list->rows[i] % PARTS].slots + list->rows[i] / PARTS);
    for (int i = 0; i < list->count; i++) {
        const uint32_t index = list->rows[i], first = index % PARTS * own->part_size;
        table_part *part = &own->parts[index % PARTS];
        uint32_t *slot = part->slots + index / PARTS;
        if (!*slot) {
            float *fresh = gradient + (first + part->count) * width;
            EACH(j, width)
                fresh[j] = 0;
            part->named[part->count++] = index;
            *slot = part->count;
        }
        list->rows[i] = first + *slot - 1;
    }
}

/* Runs the rule on some table rows, whose gradients lie side by side. */
static void update_rows(const layer *self, const gradient_run *run, const uint32_t *named,
                        int count, float *gradient, float *scratch) {
    /* A table is not averaged: that would visit every row at every step. */
    mlcli_optimizer view = *run->sink.update->optimizer;
    view.average = NULL;
    update_step step = *run->sink.update;
    step.optimizer = &view;
    const size_t width = self->out->width;
    float *arrays[MLCLI_MAX_STATE + 1] = {run->part->network->weights + self->weight.packed};
    const int array_count = 1 + step.engine->kernels->rules[view.rule]->state_count;
    for (int a = 1; a < array_count; a++)
        arrays[a] = view.state + (a - 1) * view.state_stride + self->weight.packed;

    const bool copies = width < LINE_FLOATS * 4;
    const int at_once = copies ? UPDATED_FLOATS / (int)width : 1;
    view.state = copies ? scratch + UPDATED_FLOATS : view.state;
    view.state_stride = copies ? UPDATED_FLOATS : view.state_stride;
    for (int first = 0; first < count; first += at_once) {
        const int rows = smaller(at_once, count - first);
        for (int i = first; i < first + rows; i++)
            for (int a = 0; a < array_count; a++) {
                if (i + ROWS_AHEAD < count)
                    prefetch_row(arrays[a] + named[i + ROWS_AHEAD] * width, (int)width);
                EACH(j, copies ? width : 0)
                    scratch[a * UPDATED_FLOATS + (i - first) * width + j] =
                        arrays[a][named[i] * width + j];
            }
        const size_t offset = copies ? 0 : self->weight.packed + named[first] * width;
        const span part = {&step,
                           self->weight.index,
                           copies ? scratch : arrays[0] + named[first] * width,
                           gradient + first * width,
                           offset,
                           rows * width};
        PER_ISA(update)(&part);
        for (int i = 0; i < rows && copies; i++)
            for (int a = 0; a < array_count; a++)
                EACH(j, width)
                    arrays[a][named[first + i] * width + j] =
                        scratch[a * UPDATED_FLOATS + i * width + j];
    }
}

/* Some rules set up their state in the first step, so that step visits the other rows too. */
static void update_other_rows(const layer *self, const gradient_run *run, int number,
                              float *gradient, float *scratch) {
    const embedding *own = self->own;
    const table_part *part = &own->parts[number];
    for (uint32_t index = number, count = 0; index < own->size; index += PARTS) {
        if (!part->slots[index / PARTS])
            part->named[count++] = index;
        if (count == MOST_ENTRIES || index + PARTS >= own->size) {
            memset(gradient, 0, sizeof(float) * count * self->out->width);
            update_rows(self, run, part->named, (int)count, gradient, scratch);
            count = 0;
        }
    }
}

static void update_part(const layer *self, const gradient_run *run, int number, float *scratch) {
    embedding *own = self->own;
    table_part *part = &own->parts[number];
    float *gradient = run->part->network->gradient + self->weight.packed +
                      (size_t)number * own->part_size * self->out->width;
    update_rows(self, run, part->named, (int)part->count, gradient, scratch);
    if (run->sink.update->optimizer->steps == 0) {
        update_other_rows(self, run, number, gradient, scratch);
        memset(part->slots, 0, sizeof(uint32_t) * own->part_size);
    } else {
        for (uint32_t i = 0; i < part->count; i++)
            part->slots[part->named[i] / PARTS] = 0;
    }
    part->count = 0;
}

static void embedding_gradient(const layer *self, const gradient_run *run, portion share) {
    embedding *own = self->own;
    const mlcli_network *network = run->part->network;
    const range parts = share_of(PARTS, 1, share);
    const int width = self->out->width;
    float *gradient = run->sink.plain ? run->sink.plain + self->weight.plain
                                      : network->gradient + self->weight.packed;
    for (size_t index = 0; !run->sink.update && !run->accumulates && index < own->size; index++)
        if (index % PARTS - parts.first < (size_t)parts.count)
            memset(gradient + index * width, 0, sizeof(float) * width);
    entry_list list = {0};
    for (int row = 0; row < run->part->rows && parts.count; row++)
        for (entry_reader from = read_row(self, run->part, row);
             next_entries(&from, parts, &list);) {
            if (run->sink.update)
                assign_slots(own, &list, gradient, width);
            spread_entries(&list, self->out->deltas + row * self->out->stride, width, gradient);
        }
    for (int i = 0; i < parts.count && run->sink.update && run->finishes; i++)
        update_part(self, run, parts.first + i, scratch_of(network->engine, share.thread));
}

LAYER(embedding, embedding_lay_out, embedding_forward, pass_deltas_back, embedding_gradient,
      embedding_convert);
