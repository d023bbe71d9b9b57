/* A narrow layer's two products, on stored bytes that become floats only in registers.
 *
 * As floats, a batch of images would outgrow L2, for just a few multiply-adds a value. The bytes'
 * scale multiplies the finished sums.
 */
#include "kernels/per_isa.h"

enum {
    PAIR = 2, /* of rows or vectors in a tile */
    TILE_OUTPUTS = 2 * DOT_ROWS,
    ROWS_AHEAD = 6, /* prefetched from main memory */
};

INLINE const uint8_t *row_at(const byte_rows *from, size_t row) {
    return from->bytes + (size_t)from->order[row] * from->columns;
}

/* ---- Forward ---- */

INLINE void add_dots(vec sums[PAIR * TILE_OUTPUTS], const uint8_t *first, const uint8_t *second,
                     const float *weights, ptrdiff_t stride, int outputs) {
    const vec x[PAIR] = {vfrom_bytes(first), vfrom_bytes(second)};
    UNROLL
    for (int j = 0; j < outputs; j++) {
        const vec weight = vload(weights + j * stride);
        UNROLL
        for (int r = 0; r < PAIR; r++)
            sums[j * PAIR + r] = vmul_add(x[r], weight, sums[j * PAIR + r]);
    }
}

/* An odd last row is paired with itself. */
INLINE void forward_tile(const byte_rows *from, packed_matrix matrix, int row, int output,
                         int outputs, float *totals) {
    const size_t last = from->rows + (output ? 0 : from->upcoming) - 1;
    const ptrdiff_t columns = from->columns, rest = columns % LANES;
    const uint8_t *rows[PAIR], *later[PAIR];
    uint8_t ends[PAIR][LANES] = {0};
    for (int r = 0; r < PAIR; r++) {
        const size_t ahead = (size_t)row + r + ROWS_AHEAD;
        rows[r] = row_at(from, smaller(row + r, from->rows - 1));
        later[r] = row_at(from, ahead < last ? ahead : last);
        prefetch(later[r] + columns - 1);
        if (rest)
            memcpy(ends[r], rows[r] + columns - rest, rest);
    }
    vec sums[PAIR * TILE_OUTPUTS];
    UNROLL
    for (int i = 0; i < PAIR * TILE_OUTPUTS; i++)
        sums[i] = vsplat(0);

    ptrdiff_t column = 0;
    while (column + PANEL <= columns) {
        const float *weights = matrix.at + column * matrix.rows + (ptrdiff_t)output * PANEL;
        for (int at = 0; at < PANEL; at += LINE_BYTES)
            for (int r = 0; r < PAIR; r++)
                prefetch(later[r] + column + at);
        _Pragma("GCC unroll 4") for (int at = 0; at < PANEL; at += LANES) add_dots(
            sums, rows[0] + column + at, rows[1] + column + at, weights + at, PANEL, outputs);
        column += PANEL;
    }
    const ptrdiff_t stride = round_up(from->columns % PANEL, LANES);
    const float *weights = matrix.at + column * matrix.rows + output * stride;
    for (; column + LANES <= columns; column += LANES, weights += LANES)
        add_dots(sums, rows[0] + column, rows[1] + column, weights, stride, outputs);
    if (rest)
        add_dots(sums, ends[0], ends[1], weights, stride, outputs);
    UNROLL
    for (int i = 0; i < PAIR * outputs; i += 4)
        vsum4(sums + i, totals + i);
}

void PER_ISA(multiply_bytes)(const byte_rows *from, packed_matrix matrix, const float *bias,
                             block c) {
    float totals[PAIR * TILE_OUTPUTS] = {0};
    for (int output = 0, count; output < c.columns; output += count) {
        count = next_piece(c.columns - output, TILE_OUTPUTS);
        for (int row = 0; row < c.rows; row += PAIR) {
            WITH_CONSTANT(each, count, 1, TILE_OUTPUTS,
                          forward_tile(from, matrix, row, output, each, totals));
            for (int r = 0; r < smaller(PAIR, c.rows - row); r++)
                for (int j = 0; j < count; j++)
                    c.at[(row + r) * c.stride + output + j] =
                        mul_add(totals[j * PAIR + r], from->scale, bias[output + j]);
        }
    }
}

/* ---- The gradient ---- */

typedef struct {
    const byte_rows *from;
    const uint8_t *panel; /* rows x PANEL */
    mlcli_operand deltas;
    block c;
    bool accumulate;
} byte_product;

INLINE void gradient_tile(const byte_product *job, int output, int column, int outputs,
                          int vectors) {
    vec sums[TILE_OUTPUTS][PAIR];
    UNROLL
    for (int j = 0; j < outputs; j++) {
        UNROLL
        for (int v = 0; v < vectors; v++)
            sums[j][v] = vsplat(0);
    }
    const float *deltas = job->deltas.at + output;
    const uint8_t *bytes = job->panel + column;
    _Pragma("GCC unroll 2") for (int left = job->from->rows; left;
                                 left--, bytes += PANEL, deltas += job->deltas.column_stride) {
        vec x[PAIR];
        UNROLL
        for (int v = 0; v < vectors; v++)
            x[v] = vfrom_bytes(bytes + v * LANES);
        UNROLL
        for (int j = 0; j < outputs; j++) {
            const vec factor = vsplat(deltas[j]);
            UNROLL
            for (int v = 0; v < vectors; v++)
                sums[j][v] = vmul_add(factor, x[v], sums[j][v]);
        }
    }
    const byte_product own = *job;
    const vec scale = vsplat(own.from->scale);
    UNROLL
    for (int j = 0; j < outputs; j++) {
        UNROLL
        for (int v = 0; v < vectors; v++) {
            float *c = own.c.at + (output + j) * own.c.stride + column + v * LANES;
            vstore(c, vmul_add(sums[j][v], scale, own.accumulate ? vload(c) : vsplat(0)));
        }
    }
}

INLINE void gradient_tiles(const byte_product *job, int output, int outputs) {
    int column = 0;
    for (; column + LANES < job->c.columns; column += PAIR * LANES)
        gradient_tile(job, output, column, outputs, PAIR);
    if (column < job->c.columns)
        gradient_tile(job, output, column, outputs, 1);
}

void PER_ISA(multiply_by_bytes)(mlcli_operand deltas, const byte_rows *from, int column, block c,
                                bool accumulate, uint8_t *panel) {
    /* Where they are stored, the rows lie on more pages than the TLB holds. */
    for (ptrdiff_t row = 0; row < from->rows && c.columns == PANEL; row++)
        memcpy(panel + row * PANEL, row_at(from, row) + column, PANEL);
    for (ptrdiff_t row = 0; row < from->rows && c.columns < PANEL; row++)
        memcpy(memset(panel + row * PANEL, 0, PANEL), row_at(from, row) + column, c.columns);
    const byte_product job = {from, panel, deltas, c, accumulate};
    for (int output = 0, count; output < c.rows; output += count) {
        count = next_piece(c.rows - output, TILE_OUTPUTS);
        WITH_CONSTANT(each, count, 1, TILE_OUTPUTS, gradient_tiles(&job, output, each));
    }
}
