/* The tile of c that the float32 and bf16 products keep in registers. rows and vectors are
 * constants after inlining. */
#pragma once
#include "kernels/per_isa.h"

enum { TILE_ROWS = 6 };

/* Two middling tiles beat a full one and a sliver. */
INLINE int next_tile_rows(int left) {
    return left <= TILE_ROWS ? left : smaller(TILE_ROWS, (left + 1) / 2);
}

/* The sums before the terms from depth `first` on: c's own, or else the bias or zeros. */
INLINE void load_tile(const product *job, int row, int column, int first, int rows, int vectors,
                      vec sums[TILE_ROWS][TILE_VECTORS]) {
    static const float zeros[TILE_VECTORS * LANES];
    const bool resumes = first || job->accumulate;
    const float *start = resumes     ? job->c.at + row * job->c.stride + column
                         : job->bias ? job->bias + column
                                     : zeros;
    const ptrdiff_t stride = resumes ? job->c.stride : 0;
    UNROLL
    for (int r = 0; r < rows; r++) {
        UNROLL
        for (int v = 0; v < vectors; v++)
            sums[r][v] = vload(start + r * stride + (ptrdiff_t)v * LANES);
    }
}

INLINE void store_tile(block c, int row, int column, int rows, int vectors,
                       vec sums[TILE_ROWS][TILE_VECTORS]) {
    float *at = c.at + row * c.stride + column;
    UNROLL
    for (int r = 0; r < rows; r++) {
        UNROLL
        for (int v = 0; v < vectors; v++)
            vstore(at + r * c.stride + (ptrdiff_t)v * LANES, sums[r][v]);
    }
}
