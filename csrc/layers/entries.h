/* A sparse row is a list of entries: the number of a row of weights, and a value to multiply it by.
 * These are the two products with such a list. */
#pragma once
#include "layers/parts.h"

enum { MOST_ENTRIES = 256 };

/* A longer row goes through in several lists. */
typedef struct {
    int count;
    uint32_t rows[MOST_ENTRIES];
    float values[MOST_ENTRIES];
} entry_list;

/* Without a branch, since zeros come at random. */
INLINE void add_entry(entry_list *list, uint32_t row, float value) {
    list->rows[list->count] = row;
    list->values[list->count] = value;
    list->count += value != 0;
}

/* vectors is a constant after inlining, so the sums stay in registers. */
INLINE void sum_strip(const entry_list *list, const float *table, size_t width, float *sums,
                      int vectors) {
    vec held[STRIP_VECTORS];
    UNROLL
    for (int v = 0; v < vectors; v++)
        held[v] = vload(sums + v * LANES);
    for (int i = 0; i < list->count; i++) {
        const float *row = table + list->rows[i] * width;
        const vec value = vsplat(list->values[i]);
        UNROLL
        for (int v = 0; v < vectors; v++)
            held[v] = vmul_add(value, vload(row + v * LANES), held[v]);
    }
    UNROLL
    for (int v = 0; v < vectors; v++)
        vstore(sums + v * LANES, held[v]);
}

/* sums += each entry's value times its row of table. The table's rows have no padding. */
static inline void sum_entries(const entry_list *list, const float *table, int width, float *sums) {
    int done = 0;
    for (int vectors; (vectors = smaller(STRIP_VECTORS, (width - done) / LANES));
         done += vectors * LANES) {
        WITH_CONSTANT(each, vectors, 1, STRIP_VECTORS,
                      sum_strip(list, table + done, width, sums + done, each));
    }
    for (; done < width; done++) {
        float sum = sums[done];
        for (int i = 0; i < list->count; i++)
            sum = mul_add(list->values[i], table[(size_t)list->rows[i] * width + done], sum);
        sums[done] = sum;
    }
}

INLINE void spread_strip(const entry_list *list, const float *deltas, size_t width, float *table,
                         int vectors) {
    vec held[STRIP_VECTORS];
    UNROLL
    for (int v = 0; v < vectors; v++)
        held[v] = vload(deltas + v * LANES);
    for (int i = 0; i < list->count; i++) {
        float *row = table + list->rows[i] * width;
        const vec value = vsplat(list->values[i]);
        UNROLL
        for (int v = 0; v < vectors; v++)
            vstore(row + v * LANES, vmul_add(value, held[v], vload(row + v * LANES)));
    }
}

/* Each entry's row of table += its value times deltas. */
static inline void spread_entries(const entry_list *list, const float *deltas, int width,
                                  float *table) {
    int done = 0;
    for (int vectors; (vectors = smaller(STRIP_VECTORS, (width - done) / LANES));
         done += vectors * LANES) {
        WITH_CONSTANT(each, vectors, 1, STRIP_VECTORS,
                      spread_strip(list, deltas + done, width, table + done, each));
    }
    for (; done < width; done++)
        for (int i = 0; i < list->count; i++) {
            float *at = table + (size_t)list->rows[i] * width + done;
            *at = mul_add(list->values[i], deltas[done], *at);
        }
}
