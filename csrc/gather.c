#include "gather.h"

#include "random.h"

enum {
    FEW_FLOATS = 4096, /* of a chunk's inputs */
    GATHER_ROWS = 8,   /* mapped while they are still in L1 */
};

/* A longer gather prefetches for itself. */
static bool has_few_inputs(const chunk *part) {
    return part->whole->rows->floats &&
           (size_t)part->rows * part->network->buffers[0].width <= FEW_FLOATS;
}

static void prefetch_rows(const float *stored, size_t width, const uint32_t *order, int rows) {
    for (int row = 0; row < rows; row++) {
        prefetch_row_to_l2(stored + order[row] * width, (int)width - 1);
        prefetch_to_l2(stored + (order[row] + (size_t)1) * width - 1);
    }
}

void prefetch_next_batch(const chunk *part, range rows, int stage) {
    const mlcli_network *network = part->network;
    const batch *whole = part->whole;
    if (whole->upcoming < part->first + part->rows)
        return;
    const int each = divide_up(rows.count, 2 * network->layer_count + 1);
    const int first = stage * each, count = smaller(each, rows.count - first);
    if (count <= 0)
        return;
    const uint32_t *order = whole->order + whole->count + part->first + rows.first + first;
    const mlcli_rows *stored = whole->rows;
    const int outputs = network->buffers[network->layer_count].width;
    if (has_few_inputs(part))
        prefetch_rows(stored->floats, network->buffers[0].width, order, count);
    if (stored->values && outputs <= LINE_FLOATS)
        prefetch_rows(stored->values, outputs, order, count);
    for (int row = 0; row < count && stored->classes; row++)
        prefetch_to_l2(stored->classes + order[row]);
}

void gather_inputs(const chunk *part, range rows, const buffer *inputs) {
    const kernel_table *kernels = part->network->engine->kernels;
    const batch *whole = part->whole;
    if (whole->in_place)
        return;
    const mlcli_augmentation *moves = &whole->rows->augmentation;
    const bool augments = whole->step && (moves->shift || moves->flip);
    const uint64_t key = random_at(random_at(part->network->seed, STREAM_AUGMENT), whole->step);
    const size_t beyond = has_few_inputs(part) ? 0 : whole->upcoming;
    const int at_once =
        inputs->value_map.words ? larger(GATHER_ROWS, 4096 / inputs->width) : rows.count;
    for (int row = rows.first, end = rows.first + rows.count; row < end; row += at_once) {
        const block to = rows_of(inputs->values, inputs, (range){row, smaller(at_once, end - row)});
        const size_t first = part->first + row;
        const size_t upcoming = whole->count + beyond - first - to.rows;
        if (augments)
            kernels->gather_augmented(whole->rows, whole->order + first, upcoming, key, first, to);
        else
            kernels->gather(whole->rows, whole->order + first, upcoming, to);
        if (inputs->value_map.words)
            kernels->map_nonzeros(to, map_from(inputs->value_map, row, 0));
    }
}
