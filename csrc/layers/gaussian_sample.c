/* A draw from a Gaussian, as in a variational autoencoder. The inputs are k means and then k log
 * variances, and the outputs are k values. The layer also gives the loss each row's divergence
 * from the standard Gaussian, and adds that term's derivative in its backward pass. */
#include "layers/parts.h"

/* Box and Muller's transform. */
static float standard_normal(uint64_t key, uint32_t position) {
    const float radius = (float)((random_bits(key, 2 * position) >> 8) + 1) * 0x1p-24f;
    const float angle = (float)(random_bits(key, 2 * position + 1) >> 8) * 0x1p-24f;
    return sqrtf(-2 * logf(radius)) * cosf(6.28318531f * angle);
}

static void sample_lay_out(layer *self, const mlcli_layer_spec *spec, mlcli_network *network,
                           arena *from) {
    (void)self, (void)spec;
    network->divergences = arena_take(from, CHUNK_ROWS, sizeof(float));
}

static void sample_forward(const layer *self, const layer_pass *pass) {
    const chunk *part = pass->part;
    const int size = self->out->width;
    const uint64_t key = random_at(random_at(part->network->seed, STREAM_NOISE), part->whole->step);
    for (int row = pass->rows.first; row < pass->rows.first + pass->rows.count; row++) {
        const float *means = self->in->values + row * self->in->stride, *logs = means + size;
        const uint64_t row_key = random_at(key, part->whole->order[part->first + row]);
        float *draw = self->out->values + row * self->out->stride, divergence = 0;
        for (int j = 0; j < size; j++) {
            draw[j] = means[j] + expf(0.5f * logs[j]) * standard_normal(row_key, j);
            divergence += 0.5f * (means[j] * means[j] + expm1f(logs[j]) - logs[j]);
        }
        part->network->divergences[row] = divergence;
    }
    activate_outputs(self, pass, pass->rows, (range){0, size});
}

static void sample_backward(const layer *self, const layer_pass *pass) {
    const batch *whole = pass->part->whole;
    const buffer *in = self->in, *out = self->out;
    const int size = out->width;
    const bool likelihood_only = whole->terms > 1 && whole->term == 0;
    for (int row = pass->rows.first; row < pass->rows.first + pass->rows.count; row++) {
        const float *means = in->values + row * in->stride, *logs = means + size;
        const float *draw = out->values + row * out->stride,
                    *later = out->deltas + row * out->stride;
        const float weight = row_weight(whole->rows, whole->order[pass->part->first + row]);
        const float share = likelihood_only ? 0 : weight / (float)whole->count;
        float *deltas = in->deltas + row * in->stride;
        for (int j = 0; j < size; j++) {
            deltas[j] = later[j] + share * means[j];
            deltas[size + j] = 0.5f * (later[j] * (draw[j] - means[j]) + share * expm1f(logs[j]));
        }
    }
    finish_deltas(self, pass, pass->rows, (range){0, in->width});
}

LAYER(gaussian_sample, sample_lay_out, sample_forward, sample_backward);
