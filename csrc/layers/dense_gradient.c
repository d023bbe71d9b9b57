/* A dense layer's gradient, inputsᵀ deltas, made and used a block at a time.
 *
 * A thread makes the same blocks at every step, so their weights and their optimizer state stay in
 * its cache. Each block skips the zeros of its inputs, or of its deltas, or none. All three ways
 * add the same terms in the same order.
 */
#include "layers/dense.h"

enum {
    BLOCK_ROWS = 2 * WORD_BITS,
    CHUNK_WORDS = CHUNK_ROWS / WORD_BITS,
    TRANSPOSE_COST = 8, /* of a vector, as sparse_cost counts */
};
_Static_assert((int)PANEL <= BLOCK_ROWS, "a column_map must hold a panel");
_Static_assert((2 * BLOCK_ROWS + LINE_FLOATS) * PANEL <= SCRATCH_FLOATS,
               "a block and its transpose");

/* The zeros in up to BLOCK_ROWS columns of a chunk's inputs or deltas. */
typedef struct {
    nonzero_map map;
    range columns; /* they start on a word */
    int64_t nonzeros;
    int rows;
    bool is_transposed; /* only once a product wants it */
    uint64_t transposed[CHUNK_WORDS * BLOCK_ROWS];
} column_map;

static void start_column_map(column_map *own, nonzero_map map, range columns, int rows) {
    own->map = map_from(map, 0, columns.first);
    own->columns = columns;
    own->rows = rows;
    own->nonzeros = map.words ? PER_ISA(count_nonzeros)(own->map, rows, columns.count) : 0;
    own->is_transposed = false;
}

/* The cost of a product whose `a` is the transpose of some of these columns. */
static int64_t cost_of_skipping(const column_map *own, int columns, int width) {
    if (!own->map.words)
        return INT64_MAX / 2;
    return PER_ISA(sparse_cost)(own->nonzeros * columns / own->columns.count, columns, own->rows,
                                width);
}

static nonzero_map transposed_from(column_map *own, int column) {
    for (int first = 0; first < own->columns.count && !own->is_transposed; first += WORD_BITS)
        PER_ISA(transpose_map)(map_from(own->map, 0, first).words, own->rows,
                               (nonzero_map){own->transposed + first, BLOCK_ROWS});
    own->is_transposed = true;
    return (nonzero_map){own->transposed + column - own->columns.first, BLOCK_ROWS};
}

/* Makes the transpose of job's result in scratch, where the deltas are the operand with a map. */
static void multiply_skipping_deltas(const product *job, nonzero_map deltas, float *scratch) {
    const block transposed = {scratch, round_up(job->c.rows, LINE_FLOATS) | LINE_FLOATS,
                              job->c.columns, job->c.rows};
    if (job->accumulate)
        PER_ISA(transpose)(job->c, transposed.at, transposed.stride);
    PER_ISA(multiply_sparse)(&(product){{job->b, 1, job->b_stride},
                                        deltas,
                                        job->a.at,
                                        job->a.column_stride,
                                        job->depth,
                                        transposed,
                                        .accumulate = job->accumulate});
    PER_ISA(transpose)(transposed, job->c.at, job->c.stride);
    clear_padding(job->c);
}

/* c = the transpose of these columns of the inputs, times these of the deltas, in the cheapest way.
 */
static void multiply_wide(const layer *self, product *job, range rows, range panel,
                          column_map *inputs, column_map *deltas, float *spare) {
    const int64_t transposing =
        (int64_t)TRANSPOSE_COST * (1 + job->accumulate) * panel.count * vectors_for(rows.count);
    const int64_t dense = PER_ISA(dense_cost)(rows.count, job->depth, panel.count);
    const int64_t by_inputs = cost_of_skipping(inputs, rows.count, panel.count);
    const int64_t by_deltas = cost_of_skipping(deltas, panel.count, rows.count) + transposing;
    if (by_deltas < by_inputs && by_deltas < dense) {
        multiply_skipping_deltas(job, transposed_from(deltas, panel.first), spare);
    } else if (by_inputs < dense) {
        job->nonzeros = transposed_from(inputs, rows.first);
        PER_ISA(multiply_sparse)(job);
    } else {
        self->multiply(job);
    }
}

static void weight_gradient(const layer *self, const gradient_run *run, range rows, range panel,
                            column_map *inputs, column_map *deltas, int thread) {
    const mlcli_network *network = run->part->network;
    const buffer *in = inputs_of(self, network, thread), *out = self->out;
    const block weights = panel_block(matrix_of(self, network->weights), rows, panel);
    const bool narrow = is_narrow(self);
    product job = {
        .a = narrow ? (mlcli_operand){out->deltas + rows.first, 1, out->stride}
                    : (mlcli_operand){in->values + rows.first, 1, in->stride},
        .b = (narrow ? in->values : out->deltas) + panel.first,
        .b_stride = narrow ? in->stride : out->stride,
        .depth = run->part->rows,
        .c = weights,
        .accumulate = run->accumulates,
    };
    job.c.at = gradient_place(run, weights.at, thread);
    float *spare = scratch_of(network->engine, thread) + (ptrdiff_t)BLOCK_ROWS * PANEL;
    if (self->reads_bytes && run->part->whole->in_place) {
        const byte_rows stored = stored_bytes(self, run->part, (range){0, job.depth});
        PER_ISA(multiply_by_bytes)(job.a, &stored, panel.first, job.c, job.accumulate,
                                   (uint8_t *)spare);
    } else if (narrow) {
        self->multiply(&job);
    } else {
        multiply_wide(self, &job, rows, panel, inputs, deltas, spare);
    }

    if (run->finishes && run->sink.update)
        update_block(run, self->weight.index, weights, job.c.at);
    else if (run->finishes)
        convert_block(self, job.c, plain_block(self, rows, panel, run->sink.plain));
}

static void bias_gradient(const layer *self, const gradient_run *run, range panel, int thread) {
    const block bias = {run->part->network->weights + self->bias.packed + panel.first,
                        round_up(panel.count, LANES), 1, panel.count};
    const block deltas = block_of(self->out->deltas, self->out, (range){0, run->part->rows}, panel);
    float *gradient = gradient_place(run, bias.at, thread);
    PER_ISA(sum_rows)(deltas, gradient, run->accumulates);
    if (run->finishes && run->sink.update)
        update_block(run, self->bias.index, bias, gradient);
    else if (run->finishes)
        memcpy(run->sink.plain + self->bias.plain + panel.first, gradient,
               sizeof(float) * panel.count);
}

static range overlap(range a, range b) {
    const int first = larger(a.first, b.first);
    return (range){first, larger(0, smaller(a.first + a.count, b.first + b.count) - first)};
}

static void group_gradient(const layer *self, const gradient_run *run, range group, portion own) {
    const mlcli_network *network = run->part->network;
    const packed_matrix matrix = matrix_of(self, network->weights);
    const bool narrow = is_narrow(self);
    const nonzero_map none = {0}, input_map = inputs_of(self, network, own.thread)->value_map;
    const int count = divide_up(group.count, PANEL), depth = run->part->rows;
    range panels[MOST_GROUPED_PANELS], shares[MOST_GROUPED_PANELS];
    column_map inputs, deltas[MOST_GROUPED_PANELS];
    for (int i = 0; i < count; i++) {
        panels[i] = panel_at(group.first + i * PANEL, matrix.columns);
        shares[i] = share_of_panel(matrix.rows, matrix.columns, panels[i], LINE_FLOATS, own);
        start_column_map(&deltas[i], shares[i].count ? self->out->delta_map : none, panels[i],
                         depth);
        /* A bias goes with the first rows of its panel; a narrow layer's, of its first panel. */
        if (shares[i].count && shares[i].first == 0 && !(narrow && panels[i].first))
            bias_gradient(self, run, narrow ? (range){0, self->out->width} : panels[i], own.thread);
    }
    for (int first = 0; first < matrix.rows; first += BLOCK_ROWS) {
        const range whole = {first, smaller(BLOCK_ROWS, matrix.rows - first)};
        for (int i = 0, done = 0; i < count; i++) {
            const range rows = overlap(whole, shares[i]);
            if (rows.count && !done++)
                start_column_map(&inputs, input_map, whole, depth);
            if (rows.count)
                weight_gradient(self, run, rows, panels[i], &inputs, &deltas[i], own.thread);
        }
    }
}

void PER_ISA(dense_gradient)(const layer *self, const gradient_run *run, portion own) {
    const int columns = matrix_of(self, run->part->network->weights).columns;
    const int group = group_columns(run->part->rows);
    for (int first = 0; first < columns; first += group)
        group_gradient(self, run, (range){first, smaller(group, columns - first)}, own);
}
