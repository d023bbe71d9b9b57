/* outputs = activation(inputs weightᵀ + bias). */
#include "layers/dense.h"

enum {
    DOTS_UP_TO_ROWS = 8, /* fewer rows do not repay transposing the weights */
    FORWARD_DEPTH = 256, /* inputs that a group of panels takes at a time */
};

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
    self->reads_bytes = narrow && self->index == 0;
    self->multiply = narrow ? PER_ISA(multiply) : network->multiply;
    if (narrow || network->dense_only)
        return;
    if (self->index == 0 || makes_zeros(self->in))
        self->in->value_map = take_map(from, inputs);
    if (makes_zeros(self->out))
        self->out->delta_map = take_map(from, outputs);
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

/* c = a times these rows and columns of matrix, added to what earlier rows gave. */
static void multiply_panel(const layer *self, block a, nonzero_map nonzeros, packed_matrix matrix,
                           range depth, range panel, const float *bias, block c) {
    const block b = panel_block(matrix, depth, panel);
    self->multiply(&(product){{a.at + depth.first, a.stride, 1},
                              map_from(nonzeros, 0, depth.first),
                              b.at,
                              b.stride,
                              depth.count,
                              c,
                              bias,
                              .accumulate = depth.first > 0});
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

static void forward_panel(const layer *self, const layer_pass *pass, range depth, range panel) {
    const mlcli_network *network = pass->part->network;
    const buffer *in = inputs_of(self, network, pass->own.thread), *out = self->out;
    const range rows = rows_in_panel(pass, out->width, panel);
    if (!rows.count)
        return;
    const packed_matrix matrix = matrix_of(self, network->weights);
    const float *bias = network->weights + self->bias.packed + panel.first;
    const block inputs = rows_of(in->values, in, rows);
    const block values = block_of(out->values, out, rows, panel);
    if (self->reads_bytes && pass->part->whole->in_place) {
        const byte_rows stored = stored_bytes(self, pass->part, rows);
        PER_ISA(multiply_bytes)(&stored, matrix, bias, values);
    } else if (is_narrow(self)) {
        PER_ISA(multiply_transposed)(inputs, matrix, 0, bias, values);
    } else {
        multiply_panel(self, inputs, map_from(in->value_map, rows.first, 0), matrix, depth, panel,
                       bias, values);
    }
    if (depth.first + depth.count == in->width)
        activate_outputs(self, pass, rows, panel);
}

static void dense_forward(const layer *self, const layer_pass *pass) {
    const int inputs = self->in->width, outputs = self->out->width;
    const int group = group_columns(pass->part->rows);
    const int at_once = outputs > PANEL && group > PANEL ? FORWARD_DEPTH : inputs;
    for (int left = 0; left < outputs; left += group)
        for (int input = 0; input < inputs; input += at_once)
            for (int first = left; first < smaller(outputs, left + group); first += PANEL)
                forward_panel(self, pass, (range){input, smaller(at_once, inputs - input)},
                              panel_at(first, outputs));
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
            multiply_panel(self, later, nonzeros, matrix, (range){0, out->width}, panel, NULL,
                           deltas);
        else if (pass->part->rows <= DOTS_UP_TO_ROWS)
            PER_ISA(multiply_transposed)(later, matrix, first, NULL, deltas);
        else
            multiply_by_transpose(self, later, nonzeros, matrix, panel,
                                  scratch_of(network->engine, pass->own.thread), deltas);
        finish_deltas(self, pass, rows, panel);
    }
}

LAYER(dense, dense_lay_out, dense_forward, dense_backward, PER_ISA(dense_gradient), dense_convert);
