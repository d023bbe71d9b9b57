/* Making a network from its description, and converting between the two layouts of its weights. */
#include <string.h>

#include "layers/layer.h"
#include "losses/loss.h"

enum { MOST_COPIED_FLOATS = 1 << 18 };

void *arena_take(arena *from, size_t count, size_t size) {
    void *taken = from->memory ? from->memory + from->used : NULL;
    from->used += (count * size + 63) / 64 * 64;
    return taken;
}

nonzero_map take_map(arena *from, int width) {
    const ptrdiff_t stride =
        CHUNK_ROWS + 8; /* not a power of two, which would alias in the cache */
    return (nonzero_map){arena_take(from, stride * divide_up(width, WORD_BITS), sizeof(uint64_t)),
                         stride};
}

tensor_place add_tensor(mlcli_network *network, size_t packed_floats, size_t plain_floats) {
    const tensor_place added = {network->tensor_count++, network->packed_size, network->plain_size};
    network->packed_size += (packed_floats + LINE_FLOATS - 1) / LINE_FLOATS * LINE_FLOATS;
    network->plain_size += plain_floats;
    network->packed_offsets[added.index] = added.packed;
    return added;
}

static float *take_rows(arena *from, int rows, const buffer *shape) {
    return arena_take(from, rows * shape->stride + LINE_FLOATS, sizeof(float));
}

static buffer take_buffer(arena *from, int width, const mlcli_layer_spec *writer) {
    buffer made = {width, .stride = (ptrdiff_t)(divide_up(width, LINE_FLOATS) | 1) * LINE_FLOATS};
    made.values = take_rows(from, CHUNK_ROWS, &made);
    if (!writer)
        return made;
    made.activation = writer->activation;
    made.dropout = writer->dropout;
    made.deltas = take_rows(from, CHUNK_ROWS, &made);
    if (made.activation != MLCLI_RELU && (made.activation != MLCLI_IDENTITY || made.dropout > 0))
        made.derivatives = take_rows(from, CHUNK_ROWS, &made);
    return made;
}

/* One for each thread that can have a whole panel of the first layer. */
static void take_copies(arena *from, mlcli_network *network) {
    buffer inputs = network->buffers[0];
    const int panels = divide_up(network->buffers[1].width, network->engine->kernels->panel);
    network->copy_count = smaller(network->engine->threads, panels);
    network->copy_rows = smaller(CHUNK_ROWS, (int)(MOST_COPIED_FLOATS / inputs.stride));
    network->copies = arena_take(from, network->copy_count, sizeof(input_copy));
    for (int i = 0; i < network->copy_count; i++) {
        if (i && network->copy_rows) {
            inputs.values = take_rows(from, network->copy_rows, &inputs);
            if (inputs.value_map.stride)
                inputs.value_map = take_map(from, inputs.width);
        }
        if (from->memory)
            network->copies[i].inputs = inputs;
    }
}

static void lay_out(arena *from, mlcli_network *network, const mlcli_network_spec *spec) {
    const size_t paces = (size_t)(2 * spec->layer_count + 2) * network->engine->threads;
    network->paces = arena_take(from, paces, sizeof(pace));
    network->losses = arena_take(from, CHUNK_ROWS, sizeof(float));
    /* A loss may read a whole vector of parameters. */
    network->loss_parameters = arena_take(from, spec->parameter_count + LINE_FLOATS, sizeof(float));
    network->packed_size = network->plain_size = network->row_work = network->tensor_count = 0;
    network->buffers[0] = take_buffer(from, spec->inputs, NULL);
    for (int i = 0; i < spec->layer_count; i++) {
        network->buffers[i + 1] = take_buffer(from, spec->layers[i].outputs, &spec->layers[i]);
        network->layers[i].type->lay_out(&network->layers[i], &spec->layers[i], network, from);
    }
    take_copies(from, network);
    network->weights = arena_take(from, network->packed_size, sizeof(float));
    network->gradient = arena_take(from, network->packed_size, sizeof(float));
}

/* False if a name is unknown. */
static bool find_types(mlcli_network *network, const mlcli_network_spec *spec) {
    const kernel_table *kernels = network->engine->kernels;
    for (int i = 0; i < spec->layer_count; i++) {
        const layer_type *const *type = kernels->layers;
        while (*type && strcmp((*type)->name, spec->layers[i].kind) != 0)
            type++;
        if (!*type)
            return false;
        network->layers[i] = (layer){*type, i, &network->buffers[i], &network->buffers[i + 1]};
    }
    for (const loss_type *const *type = kernels->losses; *type; type++)
        if (strcmp((*type)->name, spec->loss) == 0)
            network->loss = *type;
    return network->loss;
}

mlcli_network *mlcli_network_new(mlcli_engine *engine, const mlcli_network_spec *spec) {
    const size_t count = spec->layer_count;
    mlcli_network *network = mlcli_allocate(sizeof *network + (count + 1) * sizeof(buffer) +
                                            count * (sizeof(layer) + 2 * sizeof(size_t)));
    if (!network)
        return NULL;
    *network = (mlcli_network){engine, spec->layer_count, .layers = (layer *)(network + 1),
                               .seed = spec->seed, .dense_only = spec->dense_only || spec->bf16};
    network->multiply = spec->bf16 ? engine->kernels->bf16->multiply : engine->kernels->multiply;
    network->buffers = (buffer *)(network->layers + count);
    network->packed_offsets = (size_t *)(network->buffers + count + 1);
    if (find_types(network, spec) && (!spec->bf16 || mlcli_bf16(engine) != MLCLI_BF16_NONE)) {
        arena counted = {0};
        lay_out(&counted, network, spec);
        network->memory = mlcli_allocate(counted.used);
    }
    if (!network->memory) {
        mlcli_release(network);
        return NULL;
    }
    lay_out(&(arena){network->memory}, network, spec);
    for (int i = 0; i < spec->parameter_count; i++)
        network->loss_parameters[i] = spec->loss_parameters[i];
    return network;
}

void mlcli_network_free(mlcli_network *network) {
    mlcli_release(network->memory);
    mlcli_release(network);
}

bool mlcli_uses_bf16(const mlcli_network *network) {
    for (int i = 0; i < network->layer_count; i++)
        if (network->layers[i].multiply == network->engine->kernels->bf16->multiply)
            return true;
    return false;
}

size_t mlcli_packed_offset(const mlcli_network *network, int tensor) {
    return tensor < network->tensor_count ? network->packed_offsets[tensor] : network->packed_size;
}

float *mlcli_packed_weights(mlcli_network *network) {
    return network->weights;
}

typedef struct {
    const mlcli_network *network;
    conversion arrays;
} conversion_run;

static void convert_share(void *context, int thread, int threads) {
    const conversion_run *run = context;
    for (int i = 0; i < run->network->layer_count; i++) {
        const layer *each = &run->network->layers[i];
        if (each->type->convert)
            each->type->convert(each, &run->arrays, equal_portion(thread, threads));
    }
}

static void convert(const mlcli_network *network, conversion arrays) {
    mlcli_engine *engine = network->engine;
    const unsigned long entered = pool_enter(engine->pool);
    pool_run(engine->pool, threads_for(engine, 16.0 * (double)network->plain_size), convert_share,
             &(conversion_run){network, arrays});
    pool_leave(engine->pool, entered);
}

void mlcli_pack(mlcli_network *network, const float *plain, float *packed) {
    convert(network, (conversion){(float *)plain, packed, true});
}

void mlcli_unpack(mlcli_network *network, const float *packed, float *plain) {
    convert(network, (conversion){plain, (float *)packed, false});
}
