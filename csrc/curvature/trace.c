#include "curvature/trace.h"

#include <string.h>

static bool repeats_passes(workspace work) {
    return work.unseen || work.batch->whole->count > CHUNK_ROWS;
}

trace begin_trace(workspace work) {
    mlcli_network *network = work.batch->network;
    float *weights = take_plain(&work);
    mlcli_unpack(network, network->weights, weights);
    work.batch->counters->forward_passes += repeats_passes(work);
    work.batch->counters->backward_passes += repeats_passes(work);
    return (trace){work, work.used, network, weights, 0, 0};
}

bool next_chunk(trace *t) {
    const batch_objective *on = t->work.batch;
    t->first += t->rows;
    if (t->first == on->whole->count)
        return false;
    const chunk part = chunk_at(on->network, on->whole, t->first);
    if (repeats_passes(t->work))
        run_passes(&part, FORWARD_PASS, BACKWARD_PASS);
    t->rows = part.rows;
    t->work.used = t->kept;
    return true;
}

matrix take_inputs(trace *t, int index) {
    const matrix values = values_at(t, index), inputs = take(&t->work, t->rows, values.columns + 1);
    for (int row = 0; row < t->rows; row++) {
        memcpy(row_of(inputs, row), row_of(values, row), sizeof(float) * values.columns);
        row_of(inputs, row)[values.columns] = 1;
    }
    return inputs;
}

matrix take_derivatives(trace *t, int index) {
    const buffer *at = &t->network->buffers[index];
    const matrix derivatives = take_buffer(t, index);
    const float boost = dropout_boost(at, t->work.batch->whole);
    for (int row = 0; row < t->rows; row++) {
        float *to = row_of(derivatives, row);
        if (at->derivatives)
            memcpy(to, at->derivatives + row * at->stride, sizeof(float) * at->width);
        else
            for (int j = 0; j < at->width; j++)
                to[j] = at->activation == MLCLI_IDENTITY || at->values[row * at->stride + j] > 0
                            ? boost
                            : 0;
    }
    return derivatives;
}

void scale_cells(matrix m, matrix by) {
    for (size_t i = 0; i < cells(m); i++)
        m.at[i] *= by.at[i];
}

void add_layer_product(workspace work, int index, matrix deltas, matrix inputs, float *plain) {
    const matrix weights = layer_in(work.batch->network, index, plain);
    const matrix both = take(&work, deltas.columns, inputs.columns);
    matmul(work, transposed(deltas), inputs, both);
    for (int i = 0; i < weights.rows; i++) {
        for (int j = 0; j < weights.columns; j++)
            row_of(weights, i)[j] += row_of(both, i)[j];
        weights.at[cells(weights) + i] += row_of(both, i)[weights.columns];
    }
}

/* ---- Sweeps from the outputs back ---- */

static void start_sweep(const trace *t, const loss_hessian *hessian, signal_kind signal,
                        uint64_t key, int sweep, matrix outputs) {
    if (signal == SAMPLED_DELTAS)
        loss_hessian_sample(hessian, key, t->first, outputs);
    else if (signal == HESSIAN_ROOTS)
        loss_hessian_root(hessian, sweep, outputs);
    else
        loss_hessian_diagonal(hessian, outputs);
}

/* The signal at a hidden buffer, from that of the next. */
static void propagate_back(trace t, int index, signal_kind signal, matrix later, matrix earlier) {
    matrix weights = layer_in(t.network, index, t.weights);
    const matrix derivatives = take_derivatives(&t, index);
    if (signal == SQUARED_PATHS) {
        weights = take_squares(&t.work, weights);
        scale_cells(derivatives, derivatives);
    }
    matmul(t.work, later, weights, earlier);
    scale_cells(earlier, derivatives);
}

void visit_layers(workspace work, signal_kind signal, uint64_t key, layer_visitor visit,
                  void *context) {
    const int layers = layer_count(work);
    const int sweeps = signal == HESSIAN_ROOTS ? work.batch->network->buffers[layers].width : 1;
    const bool propagates = signal != LOSS_DELTAS;
    work.batch->counters->backward_passes += propagates ? sweeps : 0;
    layer_rows seen[layers];
    for (trace t = begin_trace(work); next_chunk(&t);) {
        for (int i = 0; i < layers; i++) {
            seen[i] = (layer_rows){.index = i, .first_row = t.first, .losses = t.network->losses};
            seen[i].inputs = take_inputs(&t, i);
            seen[i].deltas = propagates ? take_buffer(&t, i + 1) : deltas_at(&t, i + 1);
            seen[i].weights = layer_in(t.network, i, t.weights);
        }
        const loss_hessian hessian = propagates ? take_loss_hessian(&t) : (loss_hessian){0};
        for (int sweep = 0; sweep < sweeps; sweep++)
            for (int i = layers - 1; i >= 0; i--) {
                if (propagates && i == layers - 1)
                    start_sweep(&t, &hessian, signal, key, sweep, seen[i].deltas);
                else if (propagates)
                    propagate_back(t, i + 1, signal, seen[i + 1].deltas, seen[i].deltas);
                seen[i].sweep = sweep;
                visit(t.work, &seen[i], context);
            }
    }
}
