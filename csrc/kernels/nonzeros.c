/* Bit maps of where a matrix is not zero, and the ReLU, which makes most of the zeros. */
#include "kernels/per_isa.h"

typedef int32_t mask __attribute__((vector_size(sizeof(vec))));
typedef enum { UNCHANGED, RECTIFIED, GATED } change;

/* kind is a constant after inlining. gates has the same stride as values. */
typedef struct {
    change kind;
    block values;
    const float *gates;
    float boost;
} pass;

INLINE vec changed_vector(pass job, ptrdiff_t at) {
    vec x = vload(job.values.at + at);
    if (job.kind == RECTIFIED)
        x = vmax(vsplat(0), x); /* in this order, NaN stays */
    if (job.kind == GATED)
        x = (vec)((mask)(x * vsplat(job.boost)) & (mask)(vload(job.gates + at) > vsplat(0)));
    if (job.kind != UNCHANGED)
        vstore(job.values.at + at, x);
    return x;
}

INLINE uint64_t nonzero_bits(pass job, ptrdiff_t at, int column) {
    return (uint64_t)vnonzero(changed_vector(job, at + column)) << column;
}

INLINE void change_and_map(pass job, nonzero_map map) {
    const block values = job.values;
    if (!map.words) {
        for (int row = 0; row < values.rows; row++)
            for (int column = 0; column < values.columns; column += LANES)
                changed_vector(job, row * values.stride + column);
        return;
    }
    const int whole = values.columns / WORD_BITS, rest = values.columns % WORD_BITS;
    for (int row = 0; row < values.rows; row++) {
        ptrdiff_t at = row * values.stride;
        for (int i = 0; i < whole; i++, at += WORD_BITS) {
            uint64_t word = 0;
            UNROLL
            for (int column = 0; column < WORD_BITS; column += LANES)
                word |= nonzero_bits(job, at, column);
            map.words[i * map.stride + row] = word;
        }
        uint64_t word = 0;
        for (int column = 0; column < rest; column += LANES)
            word |= nonzero_bits(job, at, column);
        /* A diverging run can put NaN in the padding, which must never pick a row of b. */
        if (rest)
            map.words[whole * map.stride + row] = word & (((uint64_t)1 << rest) - 1);
    }
}

void PER_ISA(map_nonzeros)(block from, nonzero_map map) {
    change_and_map((pass){UNCHANGED, from}, map);
}

void PER_ISA(rectify)(block values, nonzero_map map) {
    change_and_map((pass){RECTIFIED, values}, map);
}

void PER_ISA(rectify_deltas)(block deltas, const float *values, float boost, nonzero_map map) {
    change_and_map((pass){GATED, deltas, values, boost}, map);
}

int64_t PER_ISA(count_nonzeros)(nonzero_map map, int rows, int columns) {
    int64_t count = 0;
    for (int first = 0; first < columns; first += WORD_BITS, map.words += map.stride)
        _Pragma("GCC unroll 4") for (int row = 0; row < rows; row++) count +=
            __builtin_popcountll(map.words[row]);
    return count;
}

/* Swaps the off-diagonal quarters of every square of 2 half x 2 half bits. */
INLINE void swap_quarters(uint64_t *words, int half, uint64_t low_halves) {
    for (int first = 0; first < WORD_BITS; first += 2 * half)
        for (int i = first; i < first + half; i++) {
            const uint64_t differing = ((words[i] >> half) ^ words[i + half]) & low_halves;
            words[i] ^= differing << half;
            words[i + half] ^= differing;
        }
}

void PER_ISA(transpose_map)(const uint64_t *words, int rows, nonzero_map transposed) {
    for (int first = 0; first < rows; first += WORD_BITS) {
        uint64_t *square = transposed.words + first / WORD_BITS * transposed.stride;
        for (int i = 0; i < WORD_BITS; i++)
            square[i] = first + i < rows ? words[first + i] : 0;
        swap_quarters(square, 32, 0x00000000ffffffffu);
        swap_quarters(square, 16, 0x0000ffff0000ffffu);
        swap_quarters(square, 8, 0x00ff00ff00ff00ffu);
        swap_quarters(square, 4, 0x0f0f0f0f0f0f0f0fu);
        swap_quarters(square, 2, 0x3333333333333333u);
        swap_quarters(square, 1, 0x5555555555555555u);
    }
}
