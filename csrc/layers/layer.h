/* How a kind of layer is written. Its file ends with
 *
 *   LAYER(name, lay_out, forward, backward, gradient, convert);
 *
 * and the build finds it. A layer without weights has no gradient or convert. One thread must make
 * each value, in one order, so that the bits never depend on the number of threads.
 */
#pragma once
#include "network.h"

enum { ROW_UNIT = 4 }; /* threads take rows in multiples of this */

/* Hands out consecutive cache lines. Without memory it only counts them. */
typedef struct {
    char *memory;
    size_t used;
} arena;

void *arena_take(arena *from, size_t count, size_t size);
nonzero_map take_map(arena *from, int width);
tensor_place add_tensor(mlcli_network *network, size_t packed_floats, size_t plain_floats);

/* One thread's share of a forward or backward pass through a layer. */
typedef struct {
    const chunk *part;
    portion own;
    range rows;
    bool by_panels; /* its share is some panels of all the rows instead */
    bool keeps_derivatives;
} layer_pass;

/* One chunk's part of the gradient. */
typedef struct {
    const chunk *part;
    gradient_sink sink;
    bool accumulates, finishes; /* there were chunks before it; there are none after it */
} gradient_run;

typedef struct {
    float *plain, *packed;
    bool packs; /* else it unpacks */
} conversion;

typedef struct layer_type {
    const char *name;
    /* Adds its tensors and takes its memory. It runs twice, the first time only to count. */
    void (*lay_out)(layer *self, const mlcli_layer_spec *spec, mlcli_network *network, arena *from);
    /* Writes out->values, and ends with activate_outputs. */
    void (*forward)(const layer *self, const layer_pass *pass);
    /* Writes in->deltas, and ends with finish_deltas. */
    void (*backward)(const layer *self, const layer_pass *pass);
    void (*gradient)(const layer *self, const gradient_run *run, portion own);
    void (*convert)(const layer *self, const conversion *job, portion own);
    /* Optional. It runs on one thread before forward passes that are no part of a training step. */
    void (*prepare)(const layer *self, const mlcli_network *network);
} layer_type;

#define LAYER(name, ...) const layer_type PER_ISA(layer_##name) = {#name, __VA_ARGS__}
