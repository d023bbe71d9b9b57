/* The dense product with a and b rounded to bf16, and sums in float32.
 *
 * Blocks of both are rounded into pairs along the depth. A tile of c then stays in registers while
 * a's pairs are broadcast against rows of b's. Pairs are added in order of depth, so the bits do
 * not depend on how threads divide the rows or columns of c.
 */
#include "simd/bf16.h"
#include "kernels/tile.h"

enum {
    TILE_COLUMNS = TILE_VECTORS * LANES,
    BLOCK_ROWS = 48,   /* whole tiles, and whole vectors of a transposed a */
    BLOCK_PAIRS = 128, /* b's block stays in L2, and a tile's rows of a in L1 */
    BLOCK_DEPTH = 2 * BLOCK_PAIRS,
};

/* Each float holds a pair. b has a strip for each tile across, which a tile reads in order. */
typedef struct {
    _Alignas(64) float a[BLOCK_ROWS * BLOCK_PAIRS];
    float b[PANEL / TILE_COLUMNS][BLOCK_PAIRS][TILE_COLUMNS];
    int first, depth; /* the part of the product's depth that they hold */
} blocks;

/* Zeros stand for what lies past count, which may be 0 or less. */
INLINE vec vload_some(const float *from, int count) {
    if (count >= LANES)
        return vload(from);
    float some[LANES] = {0};
    for (int lane = 0; lane < count; lane++)
        some[lane] = from[lane];
    return vload(some);
}

BF16_TARGET static void round_b(const product *job, blocks *to) {
    const int vectors = vectors_for(job->c.columns), depth = to->depth;
    const ptrdiff_t stride = job->b_stride;
    const float *from = job->b + to->first * stride;
    for (int k = 0; k < depth; k += 2, from += 2 * stride)
        for (int column = 0; column < vectors * LANES; column += LANES) {
            const vec next = k + 1 < depth ? vload(from + stride + column) : vsplat(0);
            vstore(&to->b[column / TILE_COLUMNS][k / 2][column % TILE_COLUMNS],
                   vpair_across(vload(from + column), next));
        }
}

BF16_TARGET static void round_rows(const float *from, ptrdiff_t stride, int rows, blocks *to) {
    const int depth = to->depth;
    for (int row = 0; row < rows; row++, from += stride)
        for (int k = 0; k < depth; k += 2 * LANES)
            vstore(&to->a[row * BLOCK_PAIRS + k / 2],
                   vpair_along(vload_some(from + k, depth - k),
                               vload_some(from + k + LANES, depth - k - LANES)));
}

/* The pairs stay transposed too, which costs a broadcast nothing. */
BF16_TARGET static void round_transposed(const float *from, ptrdiff_t step, int rows, blocks *to) {
    const int depth = to->depth;
    for (int k = 0; k < depth; k += 2, from += 2 * step)
        for (int row = 0; row < rows; row += LANES)
            vstore(&to->a[k / 2 * BLOCK_ROWS + row],
                   vpair_across(vload_some(from + row, rows - row),
                                vload_some(from + step + row, k + 1 < depth ? rows - row : 0)));
}

/* Rounding has too little arithmetic to hide the wait for a, so each tile prefetches an eighth of
 * the next block: two neighbouring lines at each of 64 strides. */
typedef struct {
    const float *first;
    ptrdiff_t stride;
} upcoming_lines;

static upcoming_lines lines_for(const float *block_start, mlcli_operand a, ptrdiff_t number) {
    const float *next = block_start + BLOCK_ROWS * a.row_stride;
    if (a.column_stride == 1)
        return (upcoming_lines){next + number * 2 * LINE_FLOATS, a.row_stride};
    next += number / 4 * 2 * LINE_FLOATS + number % 4 * (BLOCK_DEPTH / 4) * a.column_stride;
    return (upcoming_lines){next, a.column_stride};
}

/* The last three are constants after inlining, so sums lives in registers. */
BF16_TARGET INLINE void tile(const product *job, const blocks *from, upcoming_lines upcoming,
                             int row, int column, int rows, int vectors, bool transposed) {
    const ptrdiff_t a_row = transposed ? 1 : BLOCK_PAIRS, a_step = transposed ? BLOCK_ROWS : 1;
    const float *a = from->a + row % BLOCK_ROWS * a_row, *b = from->b[column / TILE_COLUMNS][0];
    vec sums[TILE_ROWS][TILE_VECTORS];
    load_tile(job, row, column, from->first, rows, vectors, sums);
    const float *line = upcoming.first,
                *end = b + (ptrdiff_t)divide_up(from->depth, 2) * TILE_COLUMNS;
    for (ptrdiff_t hop = LINE_FLOATS; b < end; a += a_step, b += TILE_COLUMNS) {
        __builtin_prefetch(line, 0, 2);
        line += hop;
        hop = upcoming.stride - hop;
        vec across[TILE_VECTORS];
        UNROLL
        for (int v = 0; v < vectors; v++)
            across[v] = vload(b + (ptrdiff_t)v * LANES);
        UNROLL
        for (int r = 0; r < rows; r++) {
            const float pair = a[r * a_row];
            UNROLL
            for (int v = 0; v < vectors; v++)
                sums[r][v] = vdot_pairs(pair, across[v], sums[r][v]);
        }
    }
    store_tile(job->c, row, column, rows, vectors, sums);
}

BF16_TARGET INLINE void tiles_across(const product *job, const blocks *from,
                                     upcoming_lines upcoming, int row, int rows) {
    const int vectors = vectors_for(job->c.columns);
    for (int done = 0; done < vectors; done += TILE_VECTORS) {
        WITH_CONSTANT(width, smaller(TILE_VECTORS, vectors - done), 1, TILE_VECTORS,
                      job->a.column_stride == 1
                          ? tile(job, from, upcoming, row, done * LANES, rows, width, false)
                          : tile(job, from, upcoming, row, done * LANES, rows, width, true));
    }
}

BF16_TARGET static void multiply_block(const product *job, blocks *rounded, int first_row) {
    const int count = smaller(BLOCK_ROWS, job->c.rows - first_row);
    const mlcli_operand a = job->a;
    const float *start = a.at + first_row * a.row_stride + rounded->first * a.column_stride;
    if (a.column_stride == 1)
        round_rows(start, a.row_stride, count, rounded);
    else
        round_transposed(start, a.column_stride, count, rounded);
    for (int row = 0, rows; row < count; row += rows) {
        rows = next_tile_rows(count - row);
        const upcoming_lines upcoming = lines_for(start, a, row / TILE_ROWS);
        WITH_CONSTANT(height, rows, 1, TILE_ROWS,
                      tiles_across(job, rounded, upcoming, first_row + row, height));
    }
}

static void multiply_bf16(const product *job) {
    blocks rounded;
    for (rounded.first = 0; rounded.first < job->depth; rounded.first += BLOCK_DEPTH) {
        rounded.depth = smaller(BLOCK_DEPTH, job->depth - rounded.first);
        round_b(job, &rounded);
        for (int row = 0; row < job->c.rows; row += BLOCK_ROWS)
            multiply_block(job, &rounded, row);
    }
}

const bf16_kernel PER_ISA(bf16) = {BF16_KIND, multiply_bf16};
