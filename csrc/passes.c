/* The passes over one chunk, as a list of stages:
 *
 *   gather, forward through each layer, loss, backward through each layer but the first
 *
 * Threads share a stage by rows, and go on to the next such stage without waiting for each other.
 * Where the weights outweigh the chunk they share it by panels, so each reads only its own weights.
 */
#include "passes.h"
#include "gather.h"
#include "layers/layer.h"
#include "losses/loss.h"

enum { UPDATE_WORK = 24 }; /* an update costs about this many multiply-adds a weight */

/* Clears the deltas of the outputs that are not in the batch's term. The divergence has none. */
static void keep_term(const chunk *part, block deltas) {
    const batch *whole = part->whole;
    const int width = part->network->divergences ? deltas.columns : deltas.columns / whole->terms;
    for (int row = 0; row < deltas.rows; row++)
        for (int j = 0; j < deltas.columns; j++)
            if (j / width != whole->term)
                deltas.at[row * deltas.stride + j] = 0;
}

static void take_loss(const chunk *part, range rows) {
    const mlcli_network *network = part->network;
    const buffer *inputs = network->buffers, *outputs = inputs + network->layer_count;
    network->loss->evaluate(&(loss_job){
        .parameters = network->loss_parameters,
        .gradient_scale = 1 / (float)part->whole->count,
        .rows = part->whole->rows,
        .order = part->whole->order + part->first + rows.first,
        .inputs = rows_of(inputs->values, inputs, rows),
        .outputs = rows_of(outputs->values, outputs, rows),
        .divergences = network->divergences ? network->divergences + rows.first : NULL,
        .deltas = rows_of(outputs->deltas, outputs, rows).at,
        .losses = network->losses + rows.first,
    });
    if (part->whole->terms > 1)
        keep_term(part, rows_of(outputs->deltas, outputs, rows));
}

typedef struct {
    enum { GATHER, FORWARD, LOSS, BACKWARD } kind;
    const layer *through;
    bool by_panels;
} stage;

static stage stage_at(const chunk *part, int position) {
    const int layers = part->network->layer_count;
    if (position == 0 || position == layers + 1)
        return (stage){.kind = position ? LOSS : GATHER};
    const bool forward = position <= layers;
    const layer *through =
        &part->network->layers[forward ? position - 1 : 2 * layers + 1 - position];
    const int columns = (forward ? through->out : through->in)->width;
    const bool by_panels = part->threads > 1 && through->shares_panels &&
                           columns > part->network->engine->kernels->panel && columns > part->rows;
    return (stage){forward ? FORWARD : BACKWARD, through, by_panels};
}

typedef struct {
    const chunk *part;
    range stages;
    bool keeps_derivatives;
    bool copies_inputs; /* in place of the gathering stage */
} stage_run;

static void run_stages(void *context, portion own) {
    const stage_run *run = context;
    const chunk *part = run->part;
    layer_pass job = {part, own, share_of(part->rows, ROW_UNIT, own),
                      .keeps_derivatives = run->keeps_derivatives};
    if (run->copies_inputs) {
        input_copy *copy = &part->network->copies[own.thread];
        gather_inputs(part, (range){0, part->rows}, &copy->inputs);
        copy->chunk_number = part->network->chunk_number;
    }
    for (int i = 0; i < run->stages.count; i++) {
        const stage now = stage_at(part, run->stages.first + i);
        job.by_panels = now.by_panels;
        if (!job.rows.count && !now.by_panels)
            continue;
        prefetch_next_batch(part, job.rows, run->stages.first + i);
        if (now.kind == GATHER)
            gather_inputs(part, job.rows, part->network->buffers);
        else if (now.kind == FORWARD)
            now.through->type->forward(now.through, &job);
        else if (now.kind == LOSS)
            take_loss(part, job.rows);
        else
            now.through->type->backward(now.through, &job);
    }
}

double work_of(const mlcli_network *network, size_t rows) {
    return (double)network->row_work *
           (double)(2 * (rows < CHUNK_ROWS ? rows : CHUNK_ROWS) + UPDATE_WORK);
}

chunk chunk_at(mlcli_network *network, const batch *whole, size_t first) {
    const int rows = whole->count - first < CHUNK_ROWS ? (int)(whole->count - first) : CHUNK_ROWS;
    const int threads = threads_for(network->engine, work_of(network, rows));
    return (chunk){network, whole, first, rows, threads};
}

void prepare_layers(const mlcli_network *network) {
    for (int i = 0; i < network->layer_count; i++)
        if (network->layers[i].type->prepare)
            network->layers[i].type->prepare(&network->layers[i], network);
}

double run_passes(const chunk *part, pass_kind first, pass_kind last) {
    if (first == FORWARD_PASS && !part->whole->step)
        prepare_layers(part->network);
    return run_prepared_passes(part, first, last);
}

double run_prepared_passes(const chunk *part, pass_kind first, pass_kind last) {
    const int layers = part->network->layer_count;
    const int starts[] = {0, layers + 1, layers + 2, 2 * layers + 1}, end = starts[last + 1];
    const bool copies = first == FORWARD_PASS && stage_at(part, 1).by_panels &&
                        part->threads <= part->network->copy_count &&
                        part->rows <= part->network->copy_rows;
    part->network->chunk_number += first == FORWARD_PASS;
    for (int at = starts[first] + copies, count; at < end; at += count) {
        count = 1;
        if (!stage_at(part, at).by_panels)
            while (at + count < end && !stage_at(part, at + count).by_panels)
                count++;
        stage_run run = {part, {at, count}, last == BACKWARD_PASS, copies && at == 1};
        const mlcli_engine *engine = part->network->engine;
        pace *paces = part->network->paces + (ptrdiff_t)(at + 1) * engine->threads;
        run_paced(engine->pool, part->threads, paces, run_stages, &run);
    }
    double sum = 0;
    for (int row = 0; row < part->rows && first <= LOSS_PASS && last >= LOSS_PASS; row++)
        sum += (double)part->network->losses[row];
    return sum;
}

static void gradient_share(void *context, portion own) {
    const gradient_run *run = context;
    const mlcli_network *network = run->part->network;
    for (int i = network->layer_count - 1; i >= 0; i--)
        if (network->layers[i].type->gradient)
            network->layers[i].type->gradient(&network->layers[i], run, own);
}

void run_gradient(const chunk *part, gradient_sink sink, bool accumulates, bool finishes) {
    gradient_run run = {part, sink, accumulates, finishes};
    run_paced(part->network->engine->pool, part->threads, part->network->paces, gradient_share,
              &run);
}
