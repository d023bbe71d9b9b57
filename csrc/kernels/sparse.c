/* The product that skips zeros, and the choice between it and the dense one.
 *
 * One row of c stays in registers while the set bits of a word pick rows of b. The 64 rows of b
 * that a word covers stay in L1 for all the rows of c.
 */
#include "kernels/per_isa.h"

/* Hides how a value was made. The compiler would fold that arithmetic into the inner loop, whose
 * every instruction delays the recovery from its mispredicted end. */
#define KEEP_IN_REGISTER(value) __asm__("" : "+r"(value))

/* The last three arguments are constants after inlining. */
INLINE void strip(const product *job, int word, int column, int vectors, bool row_major,
                  bool prefetches) {
    const ptrdiff_t a_row = row_major ? job->a.row_stride : 1;
    const ptrdiff_t a_step = row_major ? 1 : job->a.column_stride;
    const ptrdiff_t b_stride = job->b_stride, c_stride = job->c.stride;
    const uint64_t *words = job->nonzeros.words + word * job->nonzeros.stride;
    const float *a = job->a.at + a_step * word * WORD_BITS;
    const float *b = job->b + b_stride * word * WORD_BITS + column;
    float *c = job->c.at + column;
    size_t b_bytes = b_stride * sizeof(float);
    KEEP_IN_REGISTER(b);
    KEEP_IN_REGISTER(b_bytes);

    static const float zeros[STRIP_VECTORS * LANES];
    const bool resumes = word || job->accumulate;
    const float *start = resumes ? c : job->bias ? job->bias + column : zeros;
    const ptrdiff_t start_stride = resumes ? c_stride : 0;
    uint64_t next = words[0];
    const int rows = job->c.rows;
    const int next_depth = smaller(WORD_BITS, job->depth - (word + 1) * WORD_BITS);
    for (int row = 0; row < rows; row++, a += a_row, c += c_stride, start += start_stride) {
        if (prefetches) {
            prefetch_row(c + c_stride, vectors * LANES);
            if (row < next_depth)
                prefetch_row_to_l2(b + (WORD_BITS + row) * b_stride, vectors * LANES);
            if (row_major)
                prefetch_row(a + 2 * a_row, WORD_BITS);
            else /* a line serves LINE_FLOATS rows, and each of them fetches some of the next */
                for (int k = row % LINE_FLOATS; k < WORD_BITS; k += LINE_FLOATS)
                    prefetch(a + k * a_step + LINE_FLOATS);
        }
        uint64_t left = next;
        next = words[row + (row + 1 < rows)];
        if (__builtin_expect(!left, 0) && resumes)
            continue;
        vec sums[STRIP_VECTORS];
        UNROLL
        for (int v = 0; v < vectors; v++)
            sums[v] = vload(start + v * LANES);
        _Pragma("GCC unroll 2") for (; left; left &= left - 1) {
            const size_t k = (unsigned)__builtin_ctzll(left);
            const vec factor = vsplat(a[k * a_step]);
            const float *across = (const float *)((const char *)b + k * b_bytes);
            KEEP_IN_REGISTER(across);
            UNROLL
            for (int v = 0; v < vectors; v++)
                sums[v] = vmul_add(factor, vload(across + v * LANES), sums[v]);
        }
        UNROLL
        for (int v = 0; v < vectors; v++)
            vstore(c + v * LANES, sums[v]);
    }
}

/* Each is a function of its own, so that its pointers all stay in registers. */
#define FULL_STRIP(name, row_major, prefetches)                                                    \
    static __attribute__((noinline)) void name(const product *job, int word, int column) {         \
        strip(job, word, column, STRIP_VECTORS, row_major, prefetches);                            \
    }
FULL_STRIP(row_major_strip, true, false)
FULL_STRIP(column_major_strip, false, false)
FULL_STRIP(large_row_major_strip, true, true)
FULL_STRIP(large_column_major_strip, false, true)

static void last_strip(const product *job, int word, int column, int vectors) {
    if (job->a.column_stride == 1) {
        WITH_CONSTANT(each, vectors, 1, STRIP_VECTORS - 1,
                      strip(job, word, column, each, true, false));
    } else {
        WITH_CONSTANT(each, vectors, 1, STRIP_VECTORS - 1,
                      strip(job, word, column, each, false, false));
    }
}

void PER_ISA(multiply_sparse)(const product *job) {
    void (*const full_strip)(const product *, int, int) =
        job->a.column_stride == 1 ? outgrows_cache(job) ? large_row_major_strip : row_major_strip
        : outgrows_cache(job)     ? large_column_major_strip
                                  : column_major_strip;
    const int vectors = vectors_for(job->c.columns);
    for (int word = 0; word * WORD_BITS < job->depth; word++) {
        int done = 0;
        for (; done + STRIP_VECTORS <= vectors; done += STRIP_VECTORS)
            full_strip(job, word, done * LANES);
        if (done < vectors)
            last_strip(job, word, done * LANES, vectors - done);
    }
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
