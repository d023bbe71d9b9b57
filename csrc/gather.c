#include "gather.h"

#include "random.h"

enum {
    SHORT_ROW_BYTES = 512,
    GATHER_ROWS = 8, /* mapped while they are still in L1 */
};

static void prefetch_stored(const void *stored, size_t row_bytes, const uint32_t *order, int rows) {
    for (int row = 0; row < rows && stored && row_bytes <= SHORT_ROW_BYTES; row++) {
        const char *first = (const char *)stored + order[row] * row_bytes;
        for (size_t at = 0; at + sizeof(float) < row_bytes; at += sizeof(float) * LINE_FLOATS)
            prefetch_to_l2(first + at);
        prefetch_to_l2(first + row_bytes - 1);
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
    prefetch_stored(stored->floats, sizeof(float) * network->buffers[0].width, order, count);
    prefetch_stored(stored->classes, sizeof(int32_t), order, count);
    prefetch_stored(stored->values, sizeof(float) * outputs, order, count);
}

void gather_inputs(const chunk *part, range rows, const buffer *inputs) {
    const kernel_table *kernels = part->network->engine->kernels;
    const batch *whole = part->whole;
    if (whole->in_place)
        return;
    const mlcli_augmentation *moves = &whole->rows->augmentation;
    const bool augments = whole->step && (moves->shift || moves->flip);
    const uint64_t key = random_at(random_at(part->network->seed, STREAM_AUGMENT), whole->step);
    const bool is_short = whole->rows->floats && sizeof(float) * inputs->width <= SHORT_ROW_BYTES;
    const size_t beyond = is_short ? 0 : whole->upcoming;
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
