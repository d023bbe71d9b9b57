/* Kernels that move data: gathering a batch, transposing, and summing rows. */
#include "kernels/per_isa.h"

enum {
    SUMMED_VECTORS = 4,    /* side by side, to hide the latency of an addition */
    PREFETCH_BYTES = 4096, /* in flight: enough to cover the latency of main memory */
};

static void widen(const uint8_t *bytes, const float *scale, const float *offset, int count,
                  float *to) {
    int i = 0;
    for (; i + LANES <= count; i += LANES)
        vstore(to + i, vfrom_bytes(bytes + i) * vload(scale + i) + vload(offset + i));
    for (; i < count; i++)
        to[i] = (float)bytes[i] * scale[i] + offset[i];
}

static void copy(const float *from, int count, float *to) {
    if (count < LANES) {
        for (int i = 0; i < count; i++)
            to[i] = from[i];
        return;
    }
    for (int i = 0; i < count; i += LANES) {
        const int at = smaller(i, count - LANES);
        vstore(to + at, vload(from + at));
    }
}

void PER_ISA(gather)(const mlcli_rows *rows, const uint32_t *order, size_t upcoming, block to) {
    const uint8_t *stored = rows->floats ? (const uint8_t *)rows->floats : rows->bytes;
    const size_t row_bytes = (size_t)to.columns * (rows->floats ? sizeof(float) : 1);
    const size_t ahead = 1 + PREFETCH_BYTES / (row_bytes + LINE_BYTES);
    for (size_t row = 0; row < (size_t)to.rows; row++) {
        if (row + ahead < to.rows + upcoming) {
            const uint8_t *later = stored + order[row + ahead] * row_bytes;
            for (size_t at = 0; at < row_bytes && at < PREFETCH_BYTES; at += LINE_BYTES)
                prefetch(later + at);
            prefetch(later + row_bytes - 1);
        }
        const size_t first = (size_t)order[row] * to.columns;
        float *into = to.at + row * to.stride;
        if (rows->floats)
            copy(rows->floats + first, to.columns, into);
        else
            widen(rows->bytes + first, rows->byte_scale, rows->byte_offset, to.columns, into);
    }
}

void PER_ISA(transpose)(block from, float *to, ptrdiff_t to_stride) {
    if (from.rows < LANES || from.columns < LANES) {
        for (int row = 0; row < from.rows; row++)
            for (int column = 0; column < from.columns; column++)
                to[column * to_stride + row] = from.at[row * from.stride + column];
        return;
    }
    /* The last square of a row or column overlaps its neighbour. */
    for (int i = 0; i < from.rows; i += LANES)
        for (int j = 0; j < from.columns; j += LANES) {
            const int row = smaller(i, from.rows - LANES),
                      column = smaller(j, from.columns - LANES);
            vec square[LANES];
            UNROLL
            for (int k = 0; k < LANES; k++)
                square[k] = vload(from.at + (row + k) * from.stride + column);
            vtranspose(square);
            UNROLL
            for (int k = 0; k < LANES; k++)
                vstore(to + (column + k) * to_stride + row, square[k]);
        }
}

INLINE void sum_strip(block from, int column, float *sums, bool accumulate, int vectors) {
    vec even[SUMMED_VECTORS], odd[SUMMED_VECTORS];
    UNROLL
    for (int v = 0; v < vectors; v++) {
        even[v] = accumulate ? vload(sums + column + v * LANES) : vsplat(0);
        odd[v] = vsplat(0);
    }
    const float *at = from.at + column;
    for (int row = 0; row + 1 < from.rows; row += 2, at += 2 * from.stride) {
        UNROLL
        for (int v = 0; v < vectors; v++) {
            even[v] += vload(at + v * LANES);
            odd[v] += vload(at + from.stride + v * LANES);
        }
    }
    UNROLL
    for (int v = 0; v < vectors; v++) {
        if (from.rows % 2)
            even[v] += vload(at + v * LANES);
        vstore(sums + column + v * LANES, even[v] + odd[v]);
    }
}

void PER_ISA(sum_rows)(block from, float *sums, bool accumulate) {
    const int vectors = vectors_for(from.columns);
    for (int done = 0; done < vectors; done += SUMMED_VECTORS) {
        WITH_CONSTANT(each, smaller(SUMMED_VECTORS, vectors - done), 1, SUMMED_VECTORS,
                      sum_strip(from, done * LANES, sums, accumulate, each));
    }
}
