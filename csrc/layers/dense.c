/* outputs = activation(inputs weightᵀ + bias).
 *
 * The packed weight is inputs x outputs in panels, so vectors run along the outputs. With too few
 * outputs to fill a vector, the layer is narrow and the packed weight is outputs x inputs.
 */
#include "layers/parts.h"

enum {
    NARROW_BELOW = 16,
    DOTS_UP_TO_ROWS = 8,        /* fewer rows do not repay transposing the weights */
    BLOCK_ROWS = 2 * WORD_BITS, /* of the gradient, made and used at a time */
};

static bool is_narrow(const layer *self) {
    return self->out->width < NARROW_BELOW && self->out->width < self->in->width;
}

static packed_matrix matrix_of(const layer *self, float *packed) {
    float *at = packed + self->weight.packed;
    return is_narrow(self) ? (packed_matrix){at, self->out->width, self->in->width}
                           : (packed_matrix){at, self->in->width, self->out->width};
}

static range panel_at(int first, int columns) {
    return (range){first, smaller(PANEL, columns - first)};
}

static block panel_block(packed_matrix matrix, range rows, range panel) {
    const ptrdiff_t stride = round_up(panel.count, LANES);
    return (block){matrix.at + (ptrdiff_t)panel.first * matrix.rows + rows.first * stride, stride,
                   rows.count, panel.count};
}

/* What this thread reads as the inputs. */
static const buffer *inputs_of(const layer *self, const mlcli_network *network, int thread) {
    const bool copied = self->index == 0 && thread < network->copy_count &&
                        network->copies[thread].chunk_number == network->chunk_number;
    return copied ? &network->copies[thread].inputs : self->in;
}

/* ---- Layout ---- */

static bool makes_zeros(const buffer *at) {
    return at->activation == MLCLI_RELU || at->dropout > 0;
}

static void dense_lay_out(layer *self, const mlcli_layer_spec *spec, mlcli_network *network,
                          arena *from) {
    const bool narrow = is_narrow(self);
    const int inputs = self->in->width, outputs = spec->outputs;
    const size_t packed = narrow ? (size_t)outputs * round_up(inputs, LINE_FLOATS)
                                 : (size_t)inputs * round_up(outputs, LINE_FLOATS);
    self->weight = add_tensor(network, packed, (size_t)inputs * outputs);
    self->bias = add_tensor(network, outputs, outputs);
    network->row_work += packed;
    self->shares_panels = !narrow;
    self->multiply = narrow ? PER_ISA(multiply) : network->multiply;
    if (narrow || network->dense_only)
        return;
    if (self->index == 0 || makes_zeros(self->in))
        self->in->value_map = take_map(from, inputs);
    if (self->index > 0 && makes_zeros(self->out))
        self->out->delta_map = take_map(from, outputs);
}

/* The part of the plain weight that holds these rows and columns of the packed one. */
static block plain_block(const layer *self, range rows, range panel, float *plain) {
    const range outputs = is_narrow(self) ? rows : panel, inputs = is_narrow(self) ? panel : rows;
    return (block){plain + self->weight.plain + (size_t)outputs.first * self->in->width +
                       inputs.first,
                   self->in->width, outputs.count, inputs.count};
}

static void convert_block(const layer *self, block from, block to) {
    if (!is_narrow(self))
        PER_ISA(transpose)(from, to.at, to.stride);
    for (int row = 0; row < from.rows && is_narrow(self); row++)
        memcpy(to.at + row * to.stride, from.at + row * from.stride, sizeof(float) * from.columns);
}

static void dense_convert(const layer *self, const conversion *job, portion own) {
    const packed_matrix matrix = matrix_of(self, job->packed);
    for (int first = 0; first < matrix.columns; first += PANEL) {
        const range panel = panel_at(first, matrix.columns);
        const range rows = share_of_panel(matrix.rows, matrix.columns, panel, LINE_FLOATS, own);
        const block packed = panel_block(matrix, rows, panel);
        const block plain = plain_block(self, rows, panel, job->plain);
        convert_block(self, job->packs ? plain : packed, job->packs ? packed : plain);
    }
    if (own.thread == 0)
        convert_floats(job, self->bias, self->out->width);
}

/* ---- Forward and backward ---- */

/* c = a times these columns of matrix. */
static void multiply_panel(const layer *self, block a, nonzero_map nonzeros, packed_matrix matrix,
                           range panel, const float *bias, block c) {
    const block b = panel_block(matrix, (range){0, matrix.rows}, panel);
    const product job = {{a.at, a.stride, 1}, nonzeros, b.at, b.stride, matrix.rows, c, bias};
    self->multiply(&job);
}

/* c = a times the transpose of these rows of matrix, which goes through scratch panel by panel. */
static void multiply_by_transpose(const layer *self, block a, nonzero_map nonzeros,
                                  packed_matrix matrix, range rows, float *scratch, block c) {
    const int width = round_up(rows.count, LANES);
    if (width > rows.count)
        memset(scratch, 0, sizeof(float) * width * smaller(PANEL, matrix.columns));
    for (int first = 0; first < matrix.columns; first += PANEL) {
        const range depth = panel_at(first, matrix.columns);
        PER_ISA(transpose)(panel_block(matrix, rows, depth), scratch, width);
        const product job = {{a.at + first, a.stride, 1},
                             map_from(nonzeros, 0, first),
                             scratch,
                             width,
                             depth.count,
                             c,
                             .accumulate = first > 0};
        self->multiply(&job);
    }
}

static range rows_in_panel(const layer_pass *pass, int columns, range panel) {
    return pass->by_panels ? share_of_panel(pass->part->rows, columns, panel, ROW_UNIT, pass->own)
                           : pass->rows;
}

static void dense_forward(const layer *self, const layer_pass *pass) {
    const mlcli_network *network = pass->part->network;
    const buffer *in = inputs_of(self, network, pass->own.thread), *out = self->out;
    const packed_matrix matrix = matrix_of(self, network->weights);
    for (int first = 0; first < out->width; first += PANEL) {
        const range panel = panel_at(first, out->width);
        const range rows = rows_in_panel(pass, out->width, panel);
        if (!rows.count)
            continue;
        const float *bias = network->weights + self->bias.packed + first;
        const block inputs = rows_of(in->values, in, rows);
        const block values = block_of(out->values, out, rows, panel);
        if (is_narrow(self))
            PER_ISA(multiply_transposed)(inputs, matrix, first, bias, values);
        else
            multiply_panel(self, inputs, map_from(in->value_map, rows.first, 0), matrix, panel,
                           bias, values);
        activate_outputs(self, pass, rows, panel);
    }
}

static void dense_backward(const layer *self, const layer_pass *pass) {
    const mlcli_network *network = pass->part->network;
    const buffer *in = self->in, *out = self->out;
    const packed_matrix matrix = matrix_of(self, network->weights);
    for (int first = 0; first < in->width; first += PANEL) {
        const range panel = panel_at(first, in->width);
        const range rows = rows_in_panel(pass, in->width, panel);
        if (!rows.count)
            continue;
        const block later = rows_of(out->deltas, out, rows);
        const nonzero_map nonzeros = map_from(out->delta_map, rows.first, 0);
        const block deltas = block_of(in->deltas, in, rows, panel);
        if (is_narrow(self))
            multiply_panel(self, later, nonzeros, matrix, panel, NULL, deltas);
        else if (pass->part->rows <= DOTS_UP_TO_ROWS)
            PER_ISA(multiply_transposed)(later, matrix, first, NULL, deltas);
        else
            multiply_by_transpose(self, later, nonzeros, matrix, panel,
                                  scratch_of(network->engine, pass->own.thread), deltas);
        finish_deltas(self, rows, panel);
    }
}

/* ---- The gradient. A thread makes the same blocks at every step, so their weights and their
 * optimizer state stay in its cache. ---- */

/* A batch of one chunk never stores its gradient beyond the thread's scratch. */
static float *gradient_place(const gradient_run *run, const float *weights, int thread) {
    const mlcli_network *network = run->part->network;
    return run->finishes && !run->accumulates ? scratch_of(network->engine, thread)
                                              : network->gradient + (weights - network->weights);
}

/* Scaled numbers are hardly ever zero, and then their map is not worth transposing. */
static bool has_zeros(const buffer *at, range columns, int rows) {
    for (int word = columns.first / WORD_BITS; word * WORD_BITS < columns.first + columns.count;
         word++) {
        const uint64_t full = ~(uint64_t)0 >> larger(0, (word + 1) * WORD_BITS - at->width);
        for (int row = 0; row < rows; row++)
            if (at->value_map.words[word * at->value_map.stride + row] != full)
                return true;
    }
    return false;
}

/* rows lies within one multiple of BLOCK_ROWS. */
static void weight_gradient(const layer *self, const gradient_run *run, range rows, range panel,
                            int thread) {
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

    uint64_t words[CHUNK_ROWS / WORD_BITS * BLOCK_ROWS];
    if (in->value_map.words && has_zeros(in, rows, job.depth)) {
        for (int word = rows.first / WORD_BITS; word * WORD_BITS < rows.first + rows.count;
             word++) {
            const nonzero_map to = {words + word * WORD_BITS % BLOCK_ROWS, BLOCK_ROWS};
            PER_ISA(transpose_map)(in->value_map.words + word * in->value_map.stride, job.depth,
                                   to);
        }
        job.nonzeros = (nonzero_map){words + rows.first % BLOCK_ROWS, BLOCK_ROWS};
    }
    self->multiply(&job);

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

static void dense_gradient(const layer *self, const gradient_run *run, portion own) {
    const packed_matrix matrix = matrix_of(self, run->part->network->weights);
    for (int first = 0; first < matrix.columns; first += PANEL) {
        const range panel = panel_at(first, matrix.columns);
        const range rows = share_of_panel(matrix.rows, matrix.columns, panel, LINE_FLOATS, own);
        for (int row = rows.first, end = rows.first + rows.count, count; row < end; row += count) {
            count = smaller(end - row, BLOCK_ROWS - row % BLOCK_ROWS);
            weight_gradient(self, run, (range){row, count}, panel, own.thread);
        }
        /* A bias goes with the first rows of its panel; a narrow layer's, of its first panel. */
        if (rows.count && rows.first == 0 && !(is_narrow(self) && first))
            bias_gradient(self, run, is_narrow(self) ? (range){0, self->out->width} : panel,
                          own.thread);
    }
}

LAYER(dense, dense_lay_out, dense_forward, dense_backward, dense_gradient, dense_convert);
