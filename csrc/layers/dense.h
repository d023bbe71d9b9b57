/* The layout of a dense layer's weights, which its passes and its gradient share.
 *
 * The packed weight is inputs x outputs in panels, so vectors run along the outputs. With too few
 * outputs to fill a vector, the layer is narrow and the packed weight is outputs x inputs.
 */
#pragma once
#include "layers/parts.h"

enum {
    NARROW_BELOW = 16,
    MOST_GROUPED_PANELS = 4,
    GROUPED_FLOATS = 32768, /* of outputs or deltas, which stay in L2 while the inputs go by */
};

static inline bool is_narrow(const layer *self) {
    return self->out->width < NARROW_BELOW && self->out->width < self->in->width;
}

static inline packed_matrix matrix_of(const layer *self, float *packed) {
    float *at = packed + self->weight.packed;
    return is_narrow(self) ? (packed_matrix){at, self->out->width, self->in->width}
                           : (packed_matrix){at, self->in->width, self->out->width};
}

static inline range panel_at(int first, int columns) {
    return (range){first, smaller(PANEL, columns - first)};
}

static inline block panel_block(packed_matrix matrix, range rows, range panel) {
    const ptrdiff_t stride = round_up(panel.count, LANES);
    return (block){matrix.at + (ptrdiff_t)panel.first * matrix.rows + rows.first * stride, stride,
                   rows.count, panel.count};
}

/* What this thread reads as the inputs. */
static inline const buffer *inputs_of(const layer *self, const mlcli_network *network, int thread) {
    const bool copied = self->index == 0 && thread < network->copy_count &&
                        network->copies[thread].chunk_number == network->chunk_number;
    return copied ? &network->copies[thread].inputs : self->in;
}

static inline byte_rows stored_bytes(const layer *self, const chunk *part, range rows) {
    const batch *whole = part->whole;
    const size_t first = part->first + rows.first;
    return (byte_rows){whole->rows->bytes,   whole->rows->byte_scale[0],
                       whole->order + first, rows.count,
                       self->in->width,      whole->count + whole->upcoming - first - rows.count};
}

/* The part of the plain weight that holds these rows and columns of the packed one. */
static inline block plain_block(const layer *self, range rows, range panel, float *plain) {
    const range outputs = is_narrow(self) ? rows : panel, inputs = is_narrow(self) ? panel : rows;
    return (block){plain + self->weight.plain + (size_t)outputs.first * self->in->width +
                       inputs.first,
                   self->in->width, outputs.count, inputs.count};
}

static inline void convert_block(const layer *self, block from, block to) {
    if (!is_narrow(self))
        PER_ISA(transpose)(from, to.at, to.stride);
    for (int row = 0; row < from.rows && is_narrow(self); row++)
        memcpy(to.at + row * to.stride, from.at + row * from.stride, sizeof(float) * from.columns);
}

/* The columns of a group of panels. A group reads each block of the inputs while that is in cache,
 * and while the branch predictor remembers its zeros. */
static inline int group_columns(int chunk_rows) {
    return PANEL * larger(1, smaller(MOST_GROUPED_PANELS, GROUPED_FLOATS / PANEL / chunk_rows));
}

void PER_ISA(dense_gradient)(const layer *self, const gradient_run *run, portion own);
