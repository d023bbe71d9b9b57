/* outputs = activation(inputs + a piecewise-linear function of each binned number).
 *
 * A number's bins lie between its knots, and its position counts the bins below it: 2.25 is a
 * quarter of the way from knot 2 to knot 3. The weights hold how much the function rises across
 * each bin, so what one bin learns carries over to all the values beyond it. Their running sums
 * are the function at the knots, zero at the number's origin. A number then reads two rows, for
 * the knots on either side of it, however many bins it has.
 */
#include "layers/bins.h"

enum {
    CACHED_FLOATS = 6400, /* of knots, in L1 */
    ROWS_AHEAD = 8,       /* prefetched */
};

static size_t cached_floats(const bin_table *own) {
    return larger(CACHED_FLOATS, own->most_knots * STRIP_VECTORS * LANES);
}

static void bins_lay_out(layer *self, const mlcli_layer_spec *spec, mlcli_network *network,
                         arena *from) {
    bin_table made = {spec->numbers};
    made.numbers = arena_take(from, made.count, sizeof(binned_number));
    for (int i = 0; i < made.count; made.bins += spec->bins[i++]) {
        made.most_knots = larger(made.most_knots, round_up(spec->bins[i] + 1, LINE_FLOATS));
        if (made.numbers)
            made.numbers[i] = (binned_number){spec->bins[i], spec->origins[i], (uint32_t)made.bins,
                                              (uint32_t)made.bins + i};
    }
    made.knots =
        arena_take(from, (made.bins + made.count) * round_up(spec->outputs, LANES), sizeof(float));
    made.row_bins = arena_take(from, (size_t)NUMBER_STRIDE * made.count, sizeof(int32_t));
    made.row_shares = arena_take(from, (size_t)NUMBER_STRIDE * made.count, sizeof(float));
    made.ends = arena_take(from, (size_t)network->engine->threads * made.most_knots, sizeof(int));
    made.cached = arena_take(from, network->engine->threads * cached_floats(&made), sizeof(float));
    if ((self->own = arena_take(from, 1, sizeof made)))
        *(bin_table *)self->own = made;
    /* The last row is read in whole vectors too. */
    self->weight =
        add_tensor(network, made.bins * spec->outputs + LANES, made.bins * spec->outputs);
    network->row_work += (size_t)4 * made.count * spec->outputs;
}

static void bins_convert(const layer *self, const conversion *job, portion own) {
    if (own.thread == 0)
        convert_floats(job, self->weight, ((bin_table *)self->own)->bins * self->out->width);
}

/* ---- Forward ---- */

/* A strip of the knots of some numbers. vectors is a constant after inlining, here and below. */
INLINE void sum_rises(const bin_table *own, range numbers, const float *rises, ptrdiff_t width,
                      float *knots, int vectors) {
    const ptrdiff_t stride = (ptrdiff_t)vectors * LANES;
    for (int i = numbers.first; i < numbers.first + numbers.count; i++) {
        const binned_number number = own->numbers[i];
        const float *own_rises = rises + number.first_bin * width;
        vec above[STRIP_VECTORS], below[STRIP_VECTORS];
        UNROLL
        for (int v = 0; v < vectors; v++)
            vstore(knots + number.origin * stride + v * LANES, above[v] = below[v] = vsplat(0));
        for (int bin = number.origin; bin < number.bins; bin++) {
            UNROLL
            for (int v = 0; v < vectors; v++)
                vstore(knots + (bin + 1) * stride + v * LANES,
                       above[v] += vload(own_rises + bin * width + v * LANES));
        }
        for (int bin = number.origin - 1; bin >= 0; bin--) {
            UNROLL
            for (int v = 0; v < vectors; v++)
                vstore(knots + bin * stride + v * LANES,
                       below[v] -= vload(own_rises + bin * width + v * LANES));
        }
        knots += (number.bins + 1) * stride;
    }
}

static void bins_prepare(const layer *self, const mlcli_network *network) {
    const bin_table *own = self->own;
    const int width = self->out->width;
    for (int column = 0, vectors; column < width; column += vectors * LANES) {
        vectors = next_piece(vectors_for(width - column), STRIP_VECTORS);
        WITH_CONSTANT(each, vectors, 1, STRIP_VECTORS,
                      sum_rises(own, (range){0, own->count},
                                network->weights + self->weight.packed + column, width,
                                own->knots + column * (own->bins + own->count), each));
    }
}

static void find_bins(const bin_table *own, const chunk *part, range rows) {
    const uint32_t *order = part->whole->order + part->first;
    const float *stored = part->whole->rows->positions;
    const size_t count = own->count;
    for (int row = rows.first, end = row + rows.count; row < end; row++) {
        if (row + ROWS_AHEAD < end)
            prefetch_row(stored + order[row + ROWS_AHEAD] * count, own->count + LINE_FLOATS - 1);
        const float *positions = stored + order[row] * count;
        for (size_t i = 0; i < count; i++)
            own->row_shares[i * NUMBER_STRIDE + row] = positions[i];
    }
    for (size_t i = 0; i < count; i++) {
        int32_t *bins = own->row_bins + i * NUMBER_STRIDE + rows.first;
        float *shares = own->row_shares + i * NUMBER_STRIDE + rows.first;
        const float top = (float)own->numbers[i].bins;
        EACH(row, rows.count) {
            const float inside = shares[row] > 0 ? shares[row] : 0; /* NaN too */
            const float position = inside < top ? inside : top;
            bins[row] = (int32_t)(position < top ? position : top - 1);
            shares[row] = position - (float)bins[row];
        }
    }
}

/* Adds a strip of these numbers' functions to the outputs. */
INLINE void add_knots(const layer *self, range numbers, range rows, int column, const float *knots,
                      int vectors) {
    const bin_table own = *(bin_table *)self->own;
    const ptrdiff_t stride = self->out->stride;
    const float *from = (numbers.first ? self->out : self->in)->values + column;
    float *to = self->out->values + column;
    const uint32_t first_knot = own.numbers[numbers.first].first_knot;
    for (ptrdiff_t row = rows.first; row < rows.first + rows.count; row++) {
        vec sums[STRIP_VECTORS];
        UNROLL
        for (int v = 0; v < vectors; v++)
            sums[v] = vload(from + row * stride + v * LANES);
        for (int i = numbers.first; i < numbers.first + numbers.count; i++) {
            const ptrdiff_t at = (ptrdiff_t)i * NUMBER_STRIDE + row;
            const size_t knot = own.numbers[i].first_knot - first_knot + own.row_bins[at];
            const float *lower = knots + knot * vectors * LANES;
            const vec share = vsplat(own.row_shares[at]), rest = vsplat(1) - share;
            UNROLL
            for (int v = 0; v < vectors; v++)
                sums[v] = vmul_add(share, vload(lower + (vectors + v) * LANES),
                                   vmul_add(rest, vload(lower + v * LANES), sums[v]));
        }
        UNROLL
        for (int v = 0; v < vectors; v++)
            vstore(to + row * stride + v * LANES, sums[v]);
    }
}

/* A few numbers at a time, so that their knots stay in L1 while the rows go by. */
INLINE void forward_strip(const layer *self, const layer_pass *pass, int column, int vectors) {
    const bin_table *own = self->own;
    const float *rises = pass->part->network->weights + self->weight.packed + column;
    for (range some = {0}; (some.first += some.count) < own->count;) {
        const binned_number *first = own->numbers + some.first;
        int knot_count = first->bins + 1;
        for (some.count = 1; some.first + some.count < own->count; some.count++)
            if ((knot_count += first[some.count].bins + 1) * vectors * LANES > CACHED_FLOATS)
                break;
        float *knots = own->knots + column * (own->bins + own->count) +
                       (size_t)first->first_knot * vectors * LANES;
        if (pass->part->whole->step) {
            knots = own->cached + pass->own.thread * cached_floats(own);
            sum_rises(own, some, rises, self->out->width, knots, vectors);
        }
        add_knots(self, some, pass->rows, column, knots, vectors);
    }
}

static void bins_forward(const layer *self, const layer_pass *pass) {
    const buffer *out = self->out;
    find_bins(self->own, pass->part, pass->rows);
    for (int column = 0, vectors; column < out->width; column += vectors * LANES) {
        vectors = next_piece(vectors_for(out->width - column), STRIP_VECTORS);
        WITH_CONSTANT(each, vectors, 1, STRIP_VECTORS, forward_strip(self, pass, column, each));
    }
    /* Rows of rises have no padding, so a row's last vector also read the start of the next. */
    clear_padding(rows_of(out->values, out, pass->rows));
    activate_outputs(self, pass, pass->rows, (range){0, out->width});
}

LAYER(bins, bins_lay_out, bins_forward, pass_deltas_back, PER_ISA(bins_gradient), bins_convert,
      bins_prepare);
