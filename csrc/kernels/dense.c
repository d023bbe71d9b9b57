/* The dense product: a tile of c stays in registers while a is broadcast against rows of b. */
#include "kernels/tile.h"

enum { DEPTH_BLOCK = 256 }; /* a panel this deep stays in L2, and a tile's rows of a in L1 */

/* rows and vectors are constants after inlining, so sums lives in registers. */
INLINE void tile(const product *job, int row, int column, int first, int depth, int rows,
                 int vectors) {
    const ptrdiff_t a_row = job->a.row_stride, a_step = job->a.column_stride;
    const ptrdiff_t b_stride = job->b_stride;
    const float *a = job->a.at + row * a_row + first * a_step;
    const float *b = job->b + first * b_stride + column;
    vec sums[TILE_ROWS][TILE_VECTORS];
    load_tile(job, row, column, first, rows, vectors, sums);
    _Pragma("GCC unroll 4") for (int k = 0; k < depth; k++, a += a_step, b += b_stride) {
        vec across[TILE_VECTORS];
        UNROLL
        for (int v = 0; v < vectors; v++)
            across[v] = vload(b + v * LANES);
        UNROLL
        for (int r = 0; r < rows; r++) {
            const vec factor = vsplat(a[r * a_row]);
            UNROLL
            for (int v = 0; v < vectors; v++)
                sums[r][v] = vmul_add(factor, across[v], sums[r][v]);
        }
    }
    store_tile(job->c, row, column, rows, vectors, sums);
}

INLINE void tiles_across(const product *job, int row, int first, int depth, int rows) {
    const int vectors = vectors_for(job->c.columns);
    int done = 0;
    /* Each tile fetches some of the next tiles' rows of a. */
    int ahead = job->a.column_stride == 1 && outgrows_cache(job) ? 0 : TILE_ROWS;
    for (; done + TILE_VECTORS <= vectors; done += TILE_VECTORS) {
        for (; ahead * vectors < (done + TILE_VECTORS) * TILE_ROWS; ahead++)
            prefetch_row_to_l2(job->a.at + (row + rows + ahead) * job->a.row_stride + first, depth);
        tile(job, row, done * LANES, first, depth, rows, TILE_VECTORS);
    }
    WITH_CONSTANT(left, vectors - done, 1, TILE_VECTORS - 1,
                  tile(job, row, done * LANES, first, depth, rows, left));
}

void PER_ISA(multiply_dense)(const product *job) {
    for (int first = 0; first < job->depth; first += DEPTH_BLOCK) {
        const int depth = smaller(DEPTH_BLOCK, job->depth - first);
        for (int row = 0, rows; row < job->c.rows; row += rows) {
            rows = next_tile_rows(job->c.rows - row);
            WITH_CONSTANT(height, rows, 1, TILE_ROWS, tiles_across(job, row, first, depth, height));
        }
    }
}

float PER_ISA(multiply_add_burst)(int64_t rounds, double *operations) {
    enum { CHAINS = TILE_ROWS * TILE_VECTORS };
    vec chains[CHAINS], total = vsplat(0);
    UNROLL
    for (int i = 0; i < CHAINS; i++)
        chains[i] = vsplat((float)i);
    for (int64_t round = 0; round < rounds; round++) {
        UNROLL
        for (int i = 0; i < CHAINS; i++)
            chains[i] = vmul_add(chains[i], vsplat(0.5f), vsplat(0.75f));
    }
    UNROLL
    for (int i = 0; i < CHAINS; i++)
        total += chains[i];
    *operations = 2.0 * LANES * CHAINS * (double)rounds;
    return total[0];
}
