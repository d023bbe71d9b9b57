/* The bf16 product against a float64 reference of rounded factors, and a bf16 network's bits on 1
 * and 3 threads. It checks the CPU's best instruction set, which its first argument must name. A
 * second argument "with" or "without" says whether the engine must offer bf16 there. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "engine.h"
#include "random.h"

#define COUNT(array) (int)(sizeof(array) / sizeof *(array))

static int checks, failures;

static void expect(bool holds, const char *what, int trial) {
    checks++;
    failures += !holds;
    if (!holds)
        printf("FAILED: %s, trial %d\n", what, trial);
}

static uint64_t drawn_bits(void) {
    static uint64_t drawn;
    return random_at(2, drawn++);
}

/* Of exactly this size, so that AddressSanitizer sees a read past the end. One number in four has
 * few enough bits that it may lie halfway between two bf16 numbers. */
static float *drawn_floats(size_t count) {
    float *made = malloc(count * sizeof *made);
    for (size_t i = 0; i < count; i++)
        made[i] = drawn_bits() % 4 ? (float)(drawn_bits() >> 40) * 0x1p-23f - 1
                                   : (float)(drawn_bits() % 1024) / 512 - 1;
    return made;
}

/* To 8 significant bits. nearbyint rounds a tie to even. */
static double rounded(float x) {
    int exponent;
    const double fraction = frexp(x, &exponent);
    return ldexp(nearbyint(ldexp(fraction, 8)), exponent - 8);
}

static double *all_rounded(const float *from, size_t count) {
    double *made = malloc(count * sizeof *made);
    for (size_t i = 0; i < count; i++)
        made[i] = rounded(from[i]);
    return made;
}

static void check_product(const kernel_table *kernels, int rows, int columns, int depth,
                          int trial) {
    const int stride = round_up(columns, kernels->lanes);
    const bool transposed = drawn_bits() % 2, accumulates = trial % 3 == 0;
    float *a = drawn_floats(rows * depth), *b = drawn_floats(depth * stride);
    float *c = drawn_floats(rows * stride), *bias = trial % 3 == 1 ? drawn_floats(stride) : NULL;
    const product job = {{a, transposed ? 1 : depth, transposed ? rows : 1},
                         .b = b,
                         .b_stride = stride,
                         .depth = depth,
                         .c = {c, stride, rows, columns},
                         .bias = bias,
                         .accumulate = accumulates};
    double *short_a = all_rounded(a, rows * depth), *short_b = all_rounded(b, depth * stride);
    double *expected = malloc(rows * stride * sizeof *expected);
    for (int i = 0; i < rows * stride; i++) {
        expected[i] = accumulates ? c[i] : bias ? bias[i % stride] : 0;
        for (int k = 0; k < depth; k++)
            expected[i] += short_a[i / stride * job.a.row_stride + k * job.a.column_stride] *
                           short_b[k * stride + i % stride];
    }
    kernels->bf16->multiply(&job);
    /* Far less than one factor's rounding would change. */
    bool close = true;
    for (int i = 0; i < rows * stride; i++)
        close &= fabs(c[i] - expected[i]) <= 2e-7 * (depth + 2);
    expect(close, "product", trial);
    void *all[] = {a, b, c, bias, short_a, short_b, expected};
    for (int i = 0; i < COUNT(all); i++)
        free(all[i]);
}

/* Below, at and above a tile, a vector, a pair and a block. */
static void check_products(const kernel_table *kernels) {
    const int lanes = kernels->lanes, panel = kernels->panel;
    const int rows[] = {1, 2, 3, 4, 5, 6, 7, 13, 16, 17, 47, 48, 49};
    const int columns[] = {1, lanes, lanes + 1, 3 * lanes, 4 * lanes, 4 * lanes + 1, panel};
    const int depths[] = {1, 2, 3, 7, 16, 31, 32, 33, 255, 256, 257};
    for (int trial = 0; trial < COUNT(rows) * COUNT(columns); trial++)
        check_product(kernels, rows[trial % COUNT(rows)], columns[trial % COUNT(columns)],
                      depths[trial % COUNT(depths)], trial);
    check_product(kernels, 97, lanes, 513, 0);
}

/* A NaN whose low bits would carry into its sign, an overflow and a denormal. */
static void check_special_values(mlcli_engine *engine) {
    const uint32_t given[] = {0x7fffffff, 0x7f7fffff, 0x007fffff};
    float a[3], b[LINE_FLOATS] = {0x1p100f}, c[3][LINE_FLOATS];
    memcpy(a, given, sizeof a);
    const product job = {{a, 1, 1}, .b = b, .depth = 1, .c = {c[0], LINE_FLOATS, 3, 1}};
    const unsigned long entered = pool_enter(engine->pool);
    engine->kernels->bf16->multiply(&job);
    pool_leave(engine->pool, entered);
    expect(isnan(c[0][0]) && isinf(c[1][0]) && c[2][0] == 0, "special values", 0);
}

enum { INPUTS = 71, HIDDEN = 131, SECOND = 33, OUTPUTS = 3, MOST_ROWS = 515 };
enum { SIZE = (INPUTS + 1) * HIDDEN + (HIDDEN + 1) * SECOND + (SECOND + 1) * OUTPUTS };

static mlcli_network *new_network(mlcli_engine *engine, bool bf16) {
    const mlcli_layer_spec layers[] = {
        {"dense", HIDDEN, MLCLI_TANH}, {"dense", SECOND, MLCLI_TANH}, {"dense", OUTPUTS}};
    return mlcli_network_new(
        engine, &(mlcli_network_spec){INPUTS, 3, layers, "squared_error", .bf16 = bf16});
}

static void check_threads(mlcli_engine *one, mlcli_engine *many, int count) {
    static float gradients[3][SIZE];
    static uint32_t order[MOST_ROWS];
    float *weights = drawn_floats(SIZE), *inputs = drawn_floats(count * INPUTS);
    float *targets = drawn_floats(count * OUTPUTS);
    for (int i = 0; i < SIZE; i++)
        weights[i] /= 8;
    for (int i = 0; i < count; i++)
        order[i] = i;
    for (int i = 0; i < 3; i++) {
        mlcli_network *network = new_network(i == 1 ? many : one, i < 2);
        mlcli_pack(network, weights, mlcli_packed_weights(network));
        mlcli_gradient(network, &(mlcli_rows){inputs, .values = targets}, order, count,
                       gradients[i]);
        mlcli_network_free(network);
    }
    expect(memcmp(gradients[0], gradients[1], sizeof *gradients) == 0, "the same bits", count);
    double error = 0, size = 0;
    for (int i = 0; i < SIZE; i++) {
        error += pow(gradients[0][i] - gradients[2][i], 2);
        size += pow(gradients[2][i], 2);
    }
    expect(sqrt(error / size) > 1e-4 && sqrt(error / size) < 1e-2, "near float32", count);
    free(weights);
    free(inputs);
    free(targets);
}

int main(int count, char **arguments) {
    const char *isa = mlcli_isa_name(0);
    expect(count > 1 && strcmp(isa, arguments[1]) == 0, "the wanted instruction set", 0);
    mlcli_engine *one = mlcli_engine_new(0, 1), *many = mlcli_engine_new(0, 3);
    const bool offered = mlcli_bf16(one) != MLCLI_BF16_NONE;
    if (count > 2)
        expect(strcmp(arguments[2], offered ? "with" : "without") == 0, "the CPU's answer", 0);
    if (!offered) {
        expect(!new_network(one, true), "refusal", 0);
    } else {
        check_products(one->kernels);
        check_special_values(one);
        check_threads(one, many, 9);
        check_threads(one, many, 101);
        check_threads(one, many, MOST_ROWS);
    }
    mlcli_engine_free(one);
    mlcli_engine_free(many);
    printf("bf16 on %s: %d of %d hold\n", isa, checks - failures, checks);
    return failures != 0;
}
