/* A bins layer's gradient. For each number the rows are sorted by bin, so that the sums stay in
 * registers and each row of the gradient is written once. */
#include "layers/bins.h"

enum { SUMMED_VECTORS = 6 }; /* with two sums for each */

/* A chunk's rows in the order of one number's bins. */
typedef struct {
    int *ends; /* bin b has the places from ends[b] to ends[b + 1] */
    const float *deltas[CHUNK_ROWS];
    float shares[CHUNK_ROWS];
} sorted_rows;

static void sort_rows(const layer *self, int index, int rows, sorted_rows *sorted) {
    const bin_table *own = self->own;
    const int bins = own->numbers[index].bins;
    const ptrdiff_t stride = self->out->stride;
    const int32_t *row_bins = own->row_bins + (ptrdiff_t)index * NUMBER_STRIDE;
    const float *shares = own->row_shares + (ptrdiff_t)index * NUMBER_STRIDE,
                *deltas = self->out->deltas;
    int *ends = memset(sorted->ends, 0, sizeof(int) * (bins + 1));
    int ranks[CHUNK_ROWS]; /* within a bin */
    for (int row = 0; row < rows; row++)
        ranks[row] = ends[row_bins[row] + 1]++;
    for (int bin = 0; bin < bins; bin++)
        ends[bin + 1] += ends[bin];
    for (int row = 0; row < rows; row++) {
        const int place = ends[row_bins[row]] + ranks[row];
        sorted->deltas[place] = deltas + row * stride;
        sorted->shares[place] = shares[row];
    }
}

/* Rows of rises have no padding. */
INLINE void put_rises(float *to, const vec *sums, int columns, bool accumulates, int vectors) {
    UNROLL
    for (int v = 0; v < vectors; v++, to += LANES) {
        if (v + 1 < vectors || columns >= vectors * LANES) {
            vstore(to, sums[v] + (accumulates ? vload(to) : vsplat(0)));
            continue;
        }
        float last[LANES];
        vstore(last, sums[v]);
        for (int j = 0; j < columns - v * LANES; j++)
            to[j] = last[j] + (accumulates ? to[j] : 0);
    }
}

/* A bin's gradient has all the deltas of the rows beyond it, counting away from the origin, and a
 * share of those of its own rows. Below the origin they count against it. */
INLINE void sum_inwards(const sorted_rows *sorted, binned_number number, bool above, int column,
                        block rises, bool accumulates, int vectors) {
    vec beyond[SUMMED_VECTORS], sums[SUMMED_VECTORS];
    UNROLL
    for (int v = 0; v < vectors; v++)
        beyond[v] = vsplat(0);
    for (int bin = above ? number.bins - 1 : 0; above ? bin >= number.origin : bin < number.origin;
         bin += above ? -1 : 1) {
        UNROLL
        for (int v = 0; v < vectors; v++)
            sums[v] = beyond[v];
        for (int place = sorted->ends[bin], end = sorted->ends[bin + 1]; place < end; place++) {
            const float *deltas = sorted->deltas[place] + column;
            const vec share = vsplat(sorted->shares[place]) - vsplat(above ? 0 : 1);
            UNROLL
            for (int v = 0; v < vectors; v++) {
                const vec delta = vload(deltas + v * LANES);
                sums[v] = vmul_add(share, delta, sums[v]);
                beyond[v] = above ? beyond[v] + delta : beyond[v] - delta;
            }
        }
        put_rises(rises.at + bin * rises.stride + column, sums, rises.columns - column, accumulates,
                  vectors);
    }
}

void PER_ISA(bins_gradient)(const layer *self, const gradient_run *run, portion share) {
    const bin_table *own = self->own;
    const mlcli_network *network = run->part->network;
    const range numbers = share_of(own->count, 1, share);
    const int width = self->out->width;
    sorted_rows sorted;
    sorted.ends = own->ends + (ptrdiff_t)share.thread * own->most_knots;
    for (int i = numbers.first; i < numbers.first + numbers.count; i++) {
        const binned_number number = own->numbers[i];
        const size_t at = (size_t)number.first_bin * width;
        const block weights = {network->weights + self->weight.packed + at, width, number.bins,
                               width};
        const bool fits = (size_t)number.bins * width <= SCRATCH_FLOATS;
        block rises = weights;
        rises.at = run->sink.plain ? run->sink.plain + self->weight.plain + at
                   : fits          ? gradient_place(run, weights.at, share.thread)
                                   : network->gradient + self->weight.packed + at;
        sort_rows(self, i, run->part->rows, &sorted);
        for (int column = 0, vectors; column < width; column += vectors * LANES) {
            vectors = next_piece(vectors_for(width - column), SUMMED_VECTORS);
            WITH_CONSTANT(each, vectors, 1, SUMMED_VECTORS, {
                sum_inwards(&sorted, number, true, column, rises, run->accumulates, each);
                sum_inwards(&sorted, number, false, column, rises, run->accumulates, each);
            });
        }
        if (run->finishes && run->sink.update)
            update_block(run, self->weight.index, weights, rises.at);
    }
}
