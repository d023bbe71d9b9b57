/* A network is a list of layers and a loss. Layer i reads buffer i and writes buffer i + 1.
 *
 * A batch goes through in chunks of up to CHUNK_ROWS rows, and a buffer holds one chunk:
 *   values        rows x width   the inputs, or a layer's activated outputs
 *   derivatives   rows x width   of the activation and dropout; a ReLU's follow from its values
 *   deltas        rows x width   of the loss, with respect to the values before the activation
 */
#pragma once
#include "engine.h"

enum { CHUNK_ROWS = MLCLI_CHUNK_ROWS };

typedef struct {
    int width;
    ptrdiff_t stride; /* an odd number of cache lines, so that columns spread over the cache */
    mlcli_activation activation;
    float dropout;
    float *values, *derivatives, *deltas;
    nonzero_map value_map, delta_map; /* without words where zeros are not expected */
} buffer;

/* Where a tensor starts in each of the two layouts. */
typedef struct {
    int index;
    size_t packed, plain;
} tensor_place;

typedef struct layer {
    const struct layer_type *type;
    int index;
    buffer *in, *out;
    tensor_place weight, bias;
    bool shares_panels; /* threads may divide it by columns, as well as by rows */
    bool reads_bytes;   /* it can take stored bytes as its inputs, without a gather */
    void (*multiply)(const product *job);
    void *own; /* what else its type keeps */
} layer;

/* A thread's own copy of a chunk's inputs. Where every thread reads all of them, gathering them
 * again is quicker than fetching them from another core's cache. */
typedef struct {
    buffer inputs;
    uint64_t chunk_number; /* of the chunk that it holds */
} input_copy;

struct mlcli_network {
    mlcli_engine *engine;
    int layer_count, tensor_count;
    layer *layers;
    buffer *buffers;
    const struct loss_type *loss;
    float *loss_parameters;
    uint64_t seed;
    bool dense_only;
    void (*multiply)(const product *job); /* for dense layers that are not narrow */
    size_t packed_size, plain_size, *packed_offsets;
    size_t row_work;    /* about the multiply-adds of one row's forward pass */
    float *weights;     /* packed */
    float *gradient;    /* packed; touched only by batches of several chunks */
    float *losses;      /* one for each row of a chunk */
    float *divergences; /* the same, from a layer that samples; else NULL */
    pace *paces;        /* for each thread: of the gradient, then of each stage of the passes */
    input_copy *copies; /* the first is buffer 0 itself */
    int copy_count, copy_rows;
    uint64_t chunk_number; /* counts forward passes */
    void *memory;
};

typedef struct {
    const mlcli_rows *rows;
    const uint32_t *order;
    size_t count;
    size_t upcoming; /* entries of order past the batch, to prefetch */
    int64_t step;    /* picks the dropout masks and the augmentation; 0 has neither */
    int term, terms; /* as in mlcli_query */
    bool in_place;   /* the first layer reads stored bytes, and buffer 0 stays empty */
} batch;

/* Up to CHUNK_ROWS rows of a batch. */
typedef struct {
    mlcli_network *network;
    const batch *whole;
    size_t first;
    int rows, threads;
} chunk;

/* What dropout multiplies the values that it keeps by. */
static inline float dropout_boost(const buffer *at, const batch *whole) {
    return whole->step ? 1 / (1 - at->dropout) : 1;
}

static inline block block_of(float *matrix, const buffer *at, range rows, range columns) {
    return (block){matrix + rows.first * at->stride + columns.first, at->stride, rows.count,
                   columns.count};
}

static inline block rows_of(float *matrix, const buffer *at, range rows) {
    return block_of(matrix, at, rows, (range){0, at->width});
}

static inline nonzero_map map_from(nonzero_map map, int row, int column) {
    if (map.words)
        map.words += column / WORD_BITS * map.stride + row;
    return map;
}

chunk chunk_at(mlcli_network *network, const batch *whole, size_t first);

typedef enum { FORWARD_PASS, LOSS_PASS, BACKWARD_PASS } pass_kind;

/* Runs the passes from first to last. Returns the sum of the rows' losses, if they were taken. */
double run_passes(const chunk *part, pass_kind first, pass_kind last);

/* Where a finished gradient goes: into a fused optimizer's step, or else into plain. */
typedef struct {
    const struct update_step *update;
    float *plain;
} gradient_sink;

/* Makes the chunk's gradient or, with accumulates, adds it to that of earlier chunks. With
 * finishes, the sum goes to sink; else it may stay packed, in network->gradient. */
void run_gradient(const chunk *part, gradient_sink sink, bool accumulates, bool finishes);
