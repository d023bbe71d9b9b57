/* This instruction set's kernels. kernels.h describes those that are in the table. */
#pragma once
#include "kernels/kernels.h"
#include "simd/simd.h"

enum { STRIP_VECTORS = 8 }; /* of one row, held in registers */

void PER_ISA(multiply)(const product *job);
void PER_ISA(multiply_dense)(const product *job);
void PER_ISA(multiply_sparse)(const product *job);
/* What each would take, in the time of one vector multiply-add. */
int64_t PER_ISA(dense_cost)(int rows, int depth, int columns);
int64_t PER_ISA(sparse_cost)(int64_t nonzeros, int rows, int depth, int columns);
/* c = a times the transpose of matrix's rows from first_row on, plus bias if there is one. */
void PER_ISA(multiply_transposed)(block a, packed_matrix matrix, int first_row, const float *bias,
                                  block c);

/* Rows order[0 .. rows) of stored bytes; upcoming is how many more order holds. */
typedef struct {
    const uint8_t *bytes;
    float scale;
    const uint32_t *order;
    int rows, columns;
    size_t upcoming;
} byte_rows;

/* c = from times the transpose of matrix, plus bias. */
void PER_ISA(multiply_bytes)(const byte_rows *from, packed_matrix matrix, const float *bias,
                             block c);
/* c = deltas times from's columns from `column` on, plus c with accumulate. The operand is the
 * transpose of a row-major matrix, and panel has room for PANEL bytes of each row. */
void PER_ISA(multiply_by_bytes)(mlcli_operand deltas, const byte_rows *from, int column, block c,
                                bool accumulate, uint8_t *panel);

void PER_ISA(transpose)(block from, float *to, ptrdiff_t to_stride);
void PER_ISA(sum_rows)(block from, float *sums, bool accumulate);
float PER_ISA(multiply_add_burst)(int64_t rounds, double *operations);
void PER_ISA(map_nonzeros)(block from, nonzero_map map);
int64_t PER_ISA(count_nonzeros)(nonzero_map map, int rows, int columns);
void PER_ISA(transpose_map)(const uint64_t *words, int rows, nonzero_map transposed);
void PER_ISA(gather)(const mlcli_rows *rows, const uint32_t *order, size_t upcoming, block to);
void PER_ISA(gather_augmented)(const mlcli_rows *rows, const uint32_t *order, size_t upcoming,
                               uint64_t key, size_t first, block to);
void PER_ISA(activate)(mlcli_activation kind, block values, float *derivatives);
void PER_ISA(second_derivatives)(mlcli_activation kind, float *values, size_t count);
/* Position first + row * width + column of key's stream decides whether a value is dropped. */
void PER_ISA(drop_out)(block values, float *derivatives, float share, uint64_t key, uint32_t first,
                       int width);
/* A ReLU in place, and the deltas back through the one that gave values, times boost. Each also
 * writes the map of its result, if that has words. */
void PER_ISA(rectify)(block values, nonzero_map map);
void PER_ISA(rectify_deltas)(block deltas, const float *values, float boost, nonzero_map map);
void PER_ISA(apply_derivatives)(block deltas, const float *derivatives);
extern const bf16_kernel PER_ISA(bf16);
extern const struct geometry_kernels PER_ISA(geometry);
void PER_ISA(condition_gradient)(const mlcli_optimizer *optimizer, float *gradient);
void PER_ISA(update)(const struct span *span);

/* Runs statement with `name` as a compile-time constant equal to variable, which makes a copy of
 * an inlined function for each value from low to high, and nothing for others.
 */
#define WITH_CONSTANT(name, variable, low, high, statement)                                        \
    _Static_assert((high) <= 10, "WITH_CONSTANT has cases up to 10");                              \
    switch (variable) {                                                                            \
        CONSTANT_CASE(name, 0, low, high, statement)                                               \
        CONSTANT_CASE(name, 1, low, high, statement)                                               \
        CONSTANT_CASE(name, 2, low, high, statement)                                               \
        CONSTANT_CASE(name, 3, low, high, statement)                                               \
        CONSTANT_CASE(name, 4, low, high, statement)                                               \
        CONSTANT_CASE(name, 5, low, high, statement)                                               \
        CONSTANT_CASE(name, 6, low, high, statement)                                               \
        CONSTANT_CASE(name, 7, low, high, statement)                                               \
        CONSTANT_CASE(name, 8, low, high, statement)                                               \
        CONSTANT_CASE(name, 9, low, high, statement)                                               \
        CONSTANT_CASE(name, 10, low, high, statement)                                              \
    default:                                                                                       \
        break;                                                                                     \
    }
#define CONSTANT_CASE(name, value, low, high, statement)                                           \
    case value:                                                                                    \
        if ((value) >= (low) && (value) <= (high)) {                                               \
            const int name = value;                                                                \
            statement;                                                                             \
        }                                                                                          \
        break;

/* Whether an operand spans more than L2 holds. Prefetching smaller ones only costs loads. */
INLINE bool outgrows_cache(const product *job) {
    const ptrdiff_t a = job->c.rows * job->a.row_stride + job->depth * job->a.column_stride;
    return a > 1 << 18 || job->depth * job->b_stride > 1 << 18;
}

INLINE void clear_padding(block matrix) {
    const int padded = vectors_for(matrix.columns) * LANES;
    for (int row = 0; row < matrix.rows && padded > matrix.columns; row++)
        for (int column = matrix.columns; column < padded; column++)
            matrix.at[row * matrix.stride + column] = 0;
}
