/* Exact Hessian and Gauss-Newton products, by Pearlmutter's method: the change of every value
 * along v goes forward, and the change of every delta comes back. */
#include <math.h>
#include <string.h>

#include "curvature/trace.h"

/* The changes along v at one buffer. */
typedef struct {
    matrix sums, values; /* before and after the activation */
    matrix derivatives;
} tangent;

/* result = values times a layer's weights from plain, plus its bias. */
static void apply_layer(trace t, int index, float *plain, matrix result) {
    const matrix weights = layer_in(t.network, index, plain);
    matmul(t.work, values_at(&t, index), transposed(weights), result);
    for (int row = 0; row < result.rows; row++)
        for (int j = 0; j < result.columns; j++)
            row_of(result, row)[j] += weights.at[cells(weights) + j];
}

static void changes_forward(trace *t, float *v, tangent *changes) {
    const int layers = t->network->layer_count;
    changes[0] = (tangent){0};
    for (int i = 0; i < layers; i++) {
        tangent *next = &changes[i + 1];
        next->sums = take_buffer(t, i + 1);
        apply_layer(*t, i, v, next->sums);
        if (i > 0)
            add_matmul(t->work, changes[i].values, transposed(layer_in(t->network, i, t->weights)),
                       next->sums);
        if (i + 1 == layers)
            break;
        next->derivatives = take_derivatives(t, i + 1);
        next->values = take_buffer(t, i + 1);
        memcpy(next->values.at, next->sums.at, sizeof(float) * cells(next->sums));
        scale_cells(next->values, next->derivatives);
    }
}

/* The part of a hidden delta's change that comes from its activation's second derivative. */
static void add_second_order_term(trace t, int index, const tangent *change, matrix result) {
    const mlcli_activation kind = t.network->buffers[index].activation;
    if (kind == MLCLI_IDENTITY || kind == MLCLI_RELU || kind == MLCLI_LEAKY_RELU)
        return;
    const matrix seconds = take_buffer(&t, index), upstream = take_buffer(&t, index);
    apply_layer(t, index - 1, t.weights, seconds);
    t.network->engine->kernels->second_derivatives(kind, seconds.at, cells(seconds));
    matmul(t.work, deltas_at(&t, index + 1), layer_in(t.network, index, t.weights), upstream);
    const float boost = dropout_boost(&t.network->buffers[index], t.work.batch->whole);
    for (int row = 0; row < t.rows; row++)
        for (int j = 0; j < result.columns; j++) {
            const size_t at = (size_t)row * result.columns + j;
            const bool dropped =
                change->derivatives.at[at] == 0 && row_of(values_at(&t, index), row)[j] == 0;
            result.at[at] +=
                dropped ? 0 : boost * seconds.at[at] * upstream.at[at] * change->sums.at[at];
        }
}

/* The sum over rows of the squared norm of a bᵀ + c dᵀ; d may be absent. */
static double squared_norms(matrix a, matrix b, matrix c, matrix d) {
    double sum = 0;
    for (int row = 0; row < a.rows; row++) {
        sum += row_dot(a, a, row) * row_dot(b, b, row);
        if (d.at)
            sum += row_dot(c, c, row) * row_dot(d, d, row) +
                   2 * row_dot(a, c, row) * row_dot(d, b, row);
    }
    return sum;
}

/* Adds the chunk's share to result, and the squared norms of its rows' shares to squares. */
static void changes_backward(trace *t, curvature_kind kind, float *v, const tangent *changes,
                             float *result, double *squares) {
    matrix later = changes[t->network->layer_count].sums;
    const loss_hessian hessian = take_loss_hessian(t);
    loss_hessian_times(&hessian, later);
    for (int i = t->network->layer_count - 1; i >= 0; i--) {
        const matrix inputs = take_inputs(t, i), deltas = deltas_at(t, i + 1);
        const matrix moved = kind == HESSIAN ? changes[i].values : (matrix){0};
        add_layer_product(t->work, i, later, inputs, result);
        if (moved.at)
            add_matmul(t->work, transposed(deltas), moved, layer_in(t->network, i, result));
        if (squares)
            *squares += squared_norms(later, inputs, deltas, moved);
        if (i == 0)
            break;
        const matrix earlier = take_buffer(t, i);
        matmul(t->work, later, layer_in(t->network, i, t->weights), earlier);
        if (kind == HESSIAN)
            add_matmul(t->work, deltas, layer_in(t->network, i, v), earlier);
        scale_cells(earlier, changes[i].derivatives);
        if (kind == HESSIAN)
            add_second_order_term(*t, i, &changes[i], earlier);
        later = earlier;
    }
}

static void network_product(workspace work, curvature_kind kind, float *v, float *result,
                            double *variance) {
    const size_t n = model_size(work.step->optimizer);
    tangent changes[layer_count(work) + 1];
    double squares = 0, squared_mean = 0;
    memset(result, 0, sizeof(float) * n);
    for (trace t = begin_trace(work); next_chunk(&t);) {
        changes_forward(&t, v, changes);
        changes_backward(&t, kind, v, changes, result, variance ? &squares : NULL);
    }
    work.batch->counters->forward_passes++;
    work.batch->counters->backward_passes++;
    if (!variance)
        return;
    for (size_t i = 0; i < n; i++)
        squared_mean += (double)result[i] * (double)result[i];
    *variance = variance_of_mean(batch_size(work) * squares, squared_mean, batch_size(work));
}

/* A plain function offers only its gradient, so this takes a central difference of that, over a
 * distance that balances float32's rounding against the third derivative. */
static void difference_product(workspace work, const float *v, float *result) {
    const mlcli_objective *objective = work.step->objective;
    const size_t n = model_size(work.step->optimizer);
    const float *w = work.step->optimizer->weights;
    float *moved = take_plain(&work);
    float *behind = take_plain(&work), longest = 0, farthest = 1;
    for (size_t i = 0; i < n; i++) {
        longest = fmaxf(longest, fabsf(v[i]));
        farthest = fmaxf(farthest, fabsf(w[i]));
    }
    const double reach = longest > 0 ? 0x1p-9 * (double)farthest / (double)longest : 1;
    for (int side = -1; side <= 1; side += 2) {
        for (size_t i = 0; i < n; i++)
            moved[i] = w[i] + (float)(side * reach * (double)v[i]);
        objective->evaluate(objective->context, &(mlcli_query){.weights = moved},
                            side < 0 ? behind : result);
    }
    for (size_t i = 0; i < n; i++)
        result[i] = (float)((double)(result[i] - behind[i]) / (2 * reach));
}

void curvature_product(workspace work, curvature_kind kind, float *v, float *result,
                       double *variance) {
    if (work.batch)
        network_product(work, kind, v, result, variance);
    else
        difference_product(work, v, result);
    const mlcli_optimizer *optimizer = work.step->optimizer;
    for (int i = 0; i < optimizer->tensor_count; i++) {
        const mlcli_tensor *tensor = &optimizer->tensors[i];
        for (size_t j = tensor->offset; tensor->l2 != 0 && j < tensor->offset + size_of(tensor);
             j++)
            result[j] += tensor->l2 * v[j];
    }
}
