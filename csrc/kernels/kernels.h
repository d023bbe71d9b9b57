/* The kernels, compiled once for each instruction set, and the table through which the rest of the
 * engine reaches one set.
 *
 * Kernels work on whole vectors: a row has room up to the next multiple of the lane count, and
 * that padding holds zeros.
 */
#pragma once
#include "mlcli.h"

enum { WORD_BITS = 64, LINE_FLOATS = 16, LINE_BYTES = 64 };

static inline int smaller(int a, int b) {
    return a < b ? a : b;
}

static inline int larger(int a, int b) {
    return a > b ? a : b;
}

static inline int divide_up(int count, int unit) {
    return (count + unit - 1) / unit;
}

static inline int round_up(int count, int unit) {
    return divide_up(count, unit) * unit;
}

/* The size of the next of as few pieces as will do, all about equal, so that none is a sliver. */
static inline int next_piece(int left, int most) {
    return divide_up(left, divide_up(left, most));
}

/* Without the empty statement, GCC deletes calls to a function that does nothing but prefetch. */
static inline void prefetch(const void *at) {
    __builtin_prefetch(at);
    __asm__ volatile("");
}

static inline void prefetch_to_l2(const void *at) {
    __builtin_prefetch(at, 0, 2);
    __asm__ volatile("");
}

static inline void prefetch_row(const float *row, int width) {
    for (int column = 0; column < width; column += LINE_FLOATS)
        prefetch(row + column);
}

static inline void prefetch_row_to_l2(const float *row, int width) {
    for (int column = 0; column < width; column += LINE_FLOATS)
        prefetch_to_l2(row + column);
}

/* A rectangle of a row-major matrix. */
typedef struct {
    float *at;
    ptrdiff_t stride;
    int rows, columns;
} block;

/* Bit k of words[j * stride + i] says that the matrix is not zero at row i, column 64 j + k. */
typedef struct {
    uint64_t *words;
    ptrdiff_t stride;
} nonzero_map;

/* Panels of columns, one after another, each row-major and contiguous. */
typedef struct {
    float *at;
    int rows, columns;
} packed_matrix;

/* c = a b, plus bias in each row or, with accumulate, plus c. It is at most a panel wide.
 * Terms are added in order of depth, so skipping those where a is zero changes no bit.
 * An `a` with a map has a stride of 1 along its rows or its columns. */
typedef struct {
    mlcli_operand a;
    nonzero_map nonzeros; /* of a; without words, nothing is skipped */
    const float *b;
    ptrdiff_t b_stride;
    int depth;
    block c;
    const float *bias;
    bool accumulate;
} product;

/* The product with a and b rounded to bf16. It skips no zeros, and one of a's strides must be 1. */
typedef struct {
    mlcli_bf16_kind kind;
    void (*multiply)(const product *job);
} bf16_kernel;

static inline float row_weight(const mlcli_rows *rows, uint32_t stored) {
    return rows->weights ? rows->weights[stored] : 1;
}

struct span;
struct rule;

typedef struct {
    const char *name;
    int lanes, panel;

    void (*multiply)(const product *job);
    const bf16_kernel *bf16;
    /* Exact: it neither reads nor writes padding. */
    void (*transpose)(block from, float *to, ptrdiff_t to_stride);
    float (*multiply_add_burst)(int64_t rounds, double *operations);

    void (*map_nonzeros)(block from, nonzero_map map);
    /* The map of a transpose, for the 64 columns that one word of each row covers. */
    void (*transpose_map)(const uint64_t *words, int rows, nonzero_map transposed);
    /* Rows order[0 .. to.rows) as floats; upcoming is how many more order holds. */
    void (*gather)(const mlcli_rows *rows, const uint32_t *order, size_t upcoming, block to);
    /* The same with the rows' augmentation. Position first + row of key's stream moves a row. */
    void (*gather_augmented)(const mlcli_rows *rows, const uint32_t *order, size_t upcoming,
                             uint64_t key, size_t first, block to);

    /* In place. Unless NULL, derivatives gets the derivative, with the same stride. */
    void (*activate)(mlcli_activation kind, block values, float *derivatives);
    /* In place, each value becomes the activation's second derivative there. */
    void (*second_derivatives)(mlcli_activation kind, float *values, size_t count);
    const struct geometry_kernels *geometry;

    /* Each list ends with NULL. */
    const struct layer_type *const *layers;
    const struct loss_type *const *losses;
    const struct rule *const *rules;
    /* Adds the penalties to a plain gradient, and clips it. */
    void (*condition_gradient)(const mlcli_optimizer *optimizer, float *gradient);
    void (*update)(const struct span *span);
} kernel_table;
