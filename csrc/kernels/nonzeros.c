/* Bit maps of where a matrix is not zero, and the ReLU, which makes most of the zeros. */
#include "kernels/per_isa.h"

typedef int32_t mask __attribute__((vector_size(sizeof(vec))));
typedef enum { UNCHANGED, RECTIFIED, GATED } change;

INLINE uint64_t nonzero_word(change kind, float *values, const float *gates, float boost,
                             int vectors) {
    uint64_t word = 0;
    _Pragma("GCC unroll 16") for (int v = 0; v < vectors; v++) {
        vec x = vload(values + v * LANES);
        if (kind == RECTIFIED)
            x = (vec)((mask)x & ~(mask)(x < vsplat(0))); /* NaN stays */
        if (kind == GATED)
            x = (vec)((mask)(x * vsplat(boost)) & (mask)(vload(gates + v * LANES) > vsplat(0)));
        if (kind != UNCHANGED)
            vstore(values + v * LANES, x);
        word |= (uint64_t)vnonzero(x) << (v * LANES);
    }
    return word;
}

/* kind is a constant after inlining. gates has the same stride as from. */
INLINE void change_and_map(change kind, block from, const float *gates, float boost,
                           nonzero_map map) {
    const int whole = from.columns / WORD_BITS, rest = from.columns % WORD_BITS;
    for (int row = 0; row < from.rows; row++) {
        ptrdiff_t at = row * from.stride;
        for (int i = 0; i < whole; i++, at += WORD_BITS) {
            const uint64_t word =
                nonzero_word(kind, from.at + at, gates + at, boost, WORD_BITS / LANES);
            if (map.words)
                map.words[i * map.stride + row] = word;
        }
        if (!rest)
            continue;
        const uint64_t word =
            nonzero_word(kind, from.at + at, gates + at, boost, vectors_for(rest));
        /* A diverging run can put NaN in the padding, which must never pick a row of b. */
        if (map.words)
            map.words[whole * map.stride + row] = word & (((uint64_t)1 << rest) - 1);
    }
}

void PER_ISA(map_nonzeros)(block from, nonzero_map map) {
    change_and_map(UNCHANGED, from, from.at, 1, map);
}

void PER_ISA(rectify)(block values, nonzero_map map) {
    change_and_map(RECTIFIED, values, values.at, 1, map);
}

void PER_ISA(rectify_deltas)(block deltas, const float *values, float boost, nonzero_map map) {
    change_and_map(GATED, deltas, values, boost, map);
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
