/* Activations, each with its derivative, and dropout. */
#include "kernels/per_isa.h"
#include "random.h"
#include "simd/functions.h"

typedef struct {
    float value, derivative;
} activated;

INLINE activated activation(mlcli_activation kind, float x) {
    switch (kind) {
    case MLCLI_LOGISTIC: {
        const float y = logistic(x);
        return (activated){y, y * (1 - y)};
    }
    case MLCLI_TANH: {
        const float y = vector_tanh(x);
        return (activated){y, 1 - y * y};
    }
    case MLCLI_RELU:
        return (activated){at_least(x, 0), x > 0 ? 1.0f : 0.0f};
    case MLCLI_LEAKY_RELU: {
        const float derivative = x > 0 ? 1.0f : 0.01f;
        return (activated){x * derivative, derivative};
    }
    case MLCLI_GELU: {
        const float below = normal_cdf(x), density = 0.39894228f * vector_exp(-0.5f * x * x);
        return (activated){x * below, mul_add(x, density, below)};
    }
    case MLCLI_SILU: {
        const float gate = logistic(x), y = at_least(x, -88) * gate;
        return (activated){y, mul_add(y, 1 - gate, gate)};
    }
    case MLCLI_SELU: {
        const float scale = 1.05070099f, depth = 1.75809934f;
        const float negative = depth * vector_expm1(x);
        return (activated){x > 0 ? scale * x : negative, x > 0 ? scale : negative + depth};
    }
    case MLCLI_MISH: {
        /* tanh(softplus(x)) = n / (n + 2) with n = e (e + 2), so one exponential does. */
        const float bounded = at_most(x, 20), e = vector_exp(bounded);
        const float n = e * (e + 2), inverse = 1 / (n + 2), gate = n * inverse;
        return (activated){x * gate, mul_add(4 * (e * inverse) * bounded, (e + 1) * inverse, gate)};
    }
    default:
        return (activated){x, 1};
    }
}

/* kind is a constant after inlining. */
INLINE void activate_as(mlcli_activation kind, block values, float *derivatives) {
    for (int row = 0; row < values.rows; row++)
        for (int column = 0; column < values.columns; column += LANES) {
            const ptrdiff_t at = row * values.stride + column;
            float *x = values.at + at;
            if (derivatives) {
                EACH(lane, LANES) {
                    const float before = x[lane];
                    x[lane] = activation(kind, before).value;
                    derivatives[at + lane] = activation(kind, before).derivative;
                }
            } else {
                EACH(lane, LANES)
                    x[lane] = activation(kind, x[lane]).value;
            }
        }
}

void PER_ISA(activate)(mlcli_activation kind, block values, float *derivatives) {
    WITH_CONSTANT(each, (int)kind, MLCLI_IDENTITY, MLCLI_MISH,
                  activate_as(each, values, derivatives));
    if (kind == MLCLI_LOGISTIC) /* the only one that is not 0 at 0 */
        clear_padding(values);
}

void PER_ISA(drop_out)(block values, float *derivatives, float share, uint64_t key, uint32_t first,
                       int width) {
    const uint32_t threshold = (uint32_t)((double)share * 0x1p32);
    const float boost = 1 / (1 - share);
    for (int row = 0; row < values.rows; row++)
        for (int column = 0; column < values.columns; column += LANES) {
            const ptrdiff_t at = row * values.stride + column;
            const uint32_t position = first + (uint32_t)row * width + column;
            float factors[LANES];
            _Pragma("omp simd") for (int lane = 0; lane < LANES; lane++) factors[lane] =
                random_bits(key, position + lane) < threshold ? 0 : boost;
            vstore(values.at + at, vload(values.at + at) * vload(factors));
            if (derivatives)
                vstore(derivatives + at, vload(derivatives + at) * vload(factors));
        }
}

void PER_ISA(apply_derivatives)(block deltas, const float *derivatives) {
    for (int row = 0; row < deltas.rows; row++)
        for (int column = 0; column < deltas.columns; column += LANES) {
            const ptrdiff_t at = row * deltas.stride + column;
            vstore(deltas.at + at, vload(deltas.at + at) * vload(derivatives + at));
        }
}
