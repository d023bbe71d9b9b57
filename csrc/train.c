/* The loops over batches: training, one gradient, and prediction. */
#include <math.h>
#include <string.h>

#include "objective.h"
#include "optimizer.h"
#include "passes.h"

static double fused_step(mlcli_network *network, mlcli_optimizer *optimizer, const batch *whole,
                         double rate, mlcli_counters *counters) {
    double next_scalars[MLCLI_MAX_SCALARS];
    update_step step = {network->engine, optimizer, .rate = rate, .next_scalars = next_scalars};
    double sum = 0;
    for (size_t first = 0; first < whole->count; first += CHUNK_ROWS) {
        const chunk part = chunk_at(network, whole, first);
        sum += run_passes(&part, FORWARD_PASS, BACKWARD_PASS);
        step.loss = sum / (double)whole->count;
        run_gradient(&part, (gradient_sink){.update = &step}, first > 0,
                     first + part.rows == whole->count);
    }
    finish_step(optimizer, &step);
    counters->forward_passes++;
    counters->backward_passes++;
    return step.loss;
}

static double unfused_step(mlcli_network *network, mlcli_optimizer *optimizer, const batch *whole,
                           double rate, mlcli_counters *counters) {
    batch_objective on = {network, optimizer, whole, .counters = counters};
    const mlcli_objective objective = objective_of(&on);
    return mlcli_optimizer_step(network->engine, optimizer, &objective, rate);
}

/* The bytes must have one scale, stay unmoved, and not be the targets too. */
static bool can_read_in_place(const mlcli_network *network, const mlcli_rows *rows) {
    if (!network->layers[0].reads_bytes || rows->floats || !(rows->classes || rows->values) ||
        rows->augmentation.shift || rows->augmentation.flip)
        return false;
    for (int i = 0; i < network->buffers[0].width; i++)
        if (rows->byte_scale[i] != rows->byte_scale[0] || rows->byte_offset[i] != 0)
            return false;
    return true;
}

void mlcli_train(mlcli_network *network, mlcli_optimizer *optimizer, const mlcli_rows *rows,
                 const uint32_t *order, size_t count, const double *rates,
                 mlcli_counters *counters) {
    const unsigned long entered = pool_enter(network->engine->pool);
    if (optimizer->packed)
        optimizer->weights = network->weights;
    else
        mlcli_unpack(network, network->weights, optimizer->weights);
    const size_t batch_rows = optimizer->batch_rows;
    const bool in_place = optimizer->fused && can_read_in_place(network, rows);
    for (size_t first = 0; first < count && isfinite(counters->loss_sum); first += batch_rows) {
        const size_t taken = count - first < batch_rows ? count - first : batch_rows;
        const batch whole = {rows,
                             order + first,
                             taken,
                             count - first - taken,
                             .step = optimizer->steps + 1,
                             .in_place = in_place};
        const double loss = (optimizer->fused ? fused_step : unfused_step)(
            network, optimizer, &whole, *rates++, counters);
        counters->loss_sum += loss * (double)taken;
    }
    if (!optimizer->packed)
        mlcli_pack(network, optimizer->weights, network->weights);
    pool_leave(network->engine->pool, entered);
}

double mlcli_gradient(mlcli_network *network, const mlcli_rows *rows, const uint32_t *order,
                      size_t count, float *gradient) {
    const unsigned long entered = pool_enter(network->engine->pool);
    const double loss =
        evaluate_batch(network, &(batch){.rows = rows, .order = order, .count = count}, gradient);
    pool_leave(network->engine->pool, entered);
    return loss;
}

void mlcli_predict(mlcli_network *network, const mlcli_rows *rows, const uint32_t *order,
                   size_t count, float *outputs) {
    const unsigned long entered = pool_enter(network->engine->pool);
    const buffer *last = &network->buffers[network->layer_count];
    const batch whole = {.rows = rows, .order = order, .count = count};
    prepare_layers(network);
    for (size_t first = 0; first < count; first += CHUNK_ROWS) {
        const chunk part = chunk_at(network, &whole, first);
        run_prepared_passes(&part, FORWARD_PASS, FORWARD_PASS);
        for (int row = 0; row < part.rows; row++, outputs += last->width)
            memcpy(outputs, last->values + row * last->stride, sizeof(float) * last->width);
    }
    pool_leave(network->engine->pool, entered);
}
