/* What the layers share: the ends of their passes, and the fused update. */
#pragma once
#include "kernels/per_isa.h"
#include "layers/layer.h"
#include "optimizer.h"
#include "random.h"

/* Applies the activation and dropout to a block of a layer's outputs. */
static inline void activate_outputs(const layer *self, const layer_pass *pass, range rows,
                                    range columns) {
    const chunk *part = pass->part;
    const buffer *out = self->out;
    const block values = block_of(out->values, out, rows, columns);
    const bool drops = out->dropout > 0 && part->whole->step,
               is_relu = out->activation == MLCLI_RELU;
    float *derivatives = out->derivatives && (pass->keeps_derivatives || drops)
                             ? block_of(out->derivatives, out, rows, columns).at
                             : NULL;
    if (!is_relu && (out->activation != MLCLI_IDENTITY || derivatives))
        PER_ISA(activate)(out->activation, values, derivatives);
    if (drops) {
        const uint64_t stream = random_at(part->network->seed, STREAM_DROPOUT);
        const uint64_t key = random_at(random_at(stream, part->whole->step), self->index);
        const uint32_t first = (uint32_t)((part->first + rows.first) * out->width + columns.first);
        PER_ISA(drop_out)(values, derivatives, out->dropout, key, first, out->width);
    }
    /* A ReLU gives the same after dropout as before it, and so shares a pass with the map. */
    const nonzero_map map = map_from(out->value_map, rows.first, columns.first);
    if (is_relu)
        PER_ISA(rectify)(values, map);
    else if (map.words)
        PER_ISA(map_nonzeros)(values, map);
}

/* Takes a block of a layer's input deltas back through the activation that made the inputs. */
static inline void finish_deltas(const layer *self, const layer_pass *pass, range rows,
                                 range columns) {
    const buffer *in = self->in;
    const block deltas = block_of(in->deltas, in, rows, columns);
    const nonzero_map map = map_from(in->delta_map, rows.first, columns.first);
    if (in->activation == MLCLI_RELU) {
        PER_ISA(rectify_deltas)(deltas, block_of(in->values, in, rows, columns).at,
                                dropout_boost(in, pass->part->whole), map);
        return;
    }
    if (in->derivatives)
        PER_ISA(apply_derivatives)(deltas, block_of(in->derivatives, in, rows, columns).at);
    if (map.words)
        PER_ISA(map_nonzeros)(deltas, map);
}

INLINE void copy_row(const float *from, int width, float *to) {
    for (int column = 0; column < width; column += LANES)
        vstore(to + column, vload(from + column));
}

/* The backward pass of a layer that only adds to its inputs. */
static inline void pass_deltas_back(const layer *self, const layer_pass *pass) {
    const buffer *in = self->in, *out = self->out;
    for (int row = pass->rows.first; row < pass->rows.first + pass->rows.count; row++)
        copy_row(out->deltas + row * out->stride, in->width, in->deltas + row * in->stride);
    finish_deltas(self, pass, pass->rows, (range){0, in->width});
}

/* A batch of one chunk never stores its gradient beyond the thread's scratch. */
static inline float *gradient_place(const gradient_run *run, const float *weights, int thread) {
    const mlcli_network *network = run->part->network;
    return run->finishes && !run->accumulates ? scratch_of(network->engine, thread)
                                              : network->gradient + (weights - network->weights);
}

/* Runs the optimizer on a block of packed weights, while its gradient is still in cache. */
static inline void update_block(const gradient_run *run, int tensor, block weights,
                                float *gradient) {
    const size_t offset = weights.at - run->part->network->weights;
    const span part = {run->sink.update,
                       tensor,
                       weights.at,
                       gradient,
                       offset,
                       .count = weights.rows * weights.stride,
                       .leads = offset == 0};
    PER_ISA(update)(&part);
    /* A rule may leave anything in the padding, and the products need zeros. */
    if (weights.stride > weights.columns)
        clear_padding(weights);
}

/* For a tensor that is the same in both layouts. */
static inline void convert_floats(const conversion *job, tensor_place at, size_t count) {
    float *packed = job->packed + at.packed, *plain = job->plain + at.plain;
    memcpy(job->packs ? packed : plain, job->packs ? plain : packed, sizeof(float) * count);
}
