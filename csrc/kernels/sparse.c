/* The product that skips zeros, and the choice between it and the dense one.
 *
 * One row of c stays in registers while the set bits of a word pick rows of b. The 64 rows of b
 * that a word covers stay in L1 for all the rows of c.
 */
#include "kernels/per_isa.h"

INLINE void strip(const product *job, int word, int column, int vectors, bool prefetches) {
    const ptrdiff_t a_row = job->a.row_stride, a_step = job->a.column_stride;
    const ptrdiff_t b_stride = job->b_stride, c_stride = job->c.stride;
    const uint64_t *words = job->nonzeros.words + word * job->nonzeros.stride;
    const float *a = job->a.at + a_step * word * WORD_BITS;
    const float *b = job->b + b_stride * word * WORD_BITS + column;
    float *c = job->c.at + column;

    static const float zeros[STRIP_VECTORS * LANES];
    const bool resumes = word || job->accumulate;
    const float *start = resumes ? c : job->bias ? job->bias + column : zeros;
    const ptrdiff_t start_stride = resumes ? c_stride : 0;
    const int rows = job->c.rows;
    const int next_depth = smaller(WORD_BITS, job->depth - (word + 1) * WORD_BITS);
    for (int row = 0; row < rows; row++, a += a_row, c += c_stride, start += start_stride) {
        if (prefetches) {
            prefetch_row(c + c_stride, vectors * LANES);
            if (row < next_depth)
                prefetch_row_to_l2(b + (WORD_BITS + row) * b_stride, vectors * LANES);
            if (a_step == 1)
                prefetch_row(a + 2 * a_row, WORD_BITS);
            else /* a line serves LINE_FLOATS rows, and each of them fetches some of the next */
                for (int k = row % LINE_FLOATS; k < WORD_BITS; k += LINE_FLOATS)
                    prefetch(a + k * a_step + LINE_FLOATS);
        }
        uint64_t left = words[row];
        if (!left && resumes)
            continue;
        vec sums[STRIP_VECTORS];
        UNROLL
        for (int v = 0; v < vectors; v++)
            sums[v] = vload(start + v * LANES);
        for (; left; left &= left - 1) {
            const ptrdiff_t k = __builtin_ctzll(left);
            const vec factor = vsplat(a[k * a_step]);
            const float *across = b + k * b_stride;
            UNROLL
            for (int v = 0; v < vectors; v++)
                sums[v] = vmul_add(factor, vload(across + v * LANES), sums[v]);
        }
        UNROLL
        for (int v = 0; v < vectors; v++)
            vstore(c + v * LANES, sums[v]);
    }
}

INLINE void strips(const product *job, bool prefetches) {
    const int vectors = vectors_for(job->c.columns);
    for (int word = 0; word * WORD_BITS < job->depth; word++)
        for (int done = 0; done < vectors; done += STRIP_VECTORS) {
            WITH_CONSTANT(width, smaller(STRIP_VECTORS, vectors - done), 1, STRIP_VECTORS,
                          strip(job, word, done * LANES, width, prefetches));
        }
}

void PER_ISA(multiply_sparse)(const product *job) {
    if (outgrows_cache(job))
        strips(job, true);
    else
        strips(job, false);
}

int64_t PER_ISA(sparse_cost)(int64_t nonzeros, int rows, int depth, int columns) {
    const int vectors = vectors_for(columns), strips = divide_up(vectors, STRIP_VECTORS);
    const int per_nonzero = larger(vectors + 2 * strips, 8), per_word = 2 * vectors + 30 * strips;
    return nonzeros * per_nonzero + (int64_t)rows * divide_up(depth, WORD_BITS) * per_word;
}

int64_t PER_ISA(dense_cost)(int rows, int depth, int columns) {
    /* With few rows the product waits for b, not for the arithmetic. */
    return (int64_t)larger(rows, 3) * depth * vectors_for(columns);
}

static bool skipping_pays(const product *job) {
    const int rows = job->c.rows, columns = job->c.columns;
    const int64_t nonzeros = PER_ISA(count_nonzeros)(job->nonzeros, rows, job->depth);
    return PER_ISA(sparse_cost)(nonzeros, rows, job->depth, columns) <
           PER_ISA(dense_cost)(rows, job->depth, columns);
}

void PER_ISA(multiply)(const product *job) {
    if (job->nonzeros.words && skipping_pays(job))
        PER_ISA(multiply_sparse)(job);
    else
        PER_ISA(multiply_dense)(job);
}
