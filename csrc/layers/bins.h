/* What a bins layer keeps. bins.c says what it computes. */
#pragma once
#include "layers/parts.h"

enum { NUMBER_STRIDE = CHUNK_ROWS + LINE_FLOATS }; /* a power of two would alias in the cache */

typedef struct {
    int bins, origin;
    uint32_t first_bin, first_knot;
} binned_number;

typedef struct {
    int count;
    size_t bins;
    binned_number *numbers;
    float *knots; /* for prediction; in training each step would have to write them all out */
    /* count x NUMBER_STRIDE: for each row, the bin that a number lies in and how far across it */
    int32_t *row_bins;
    float *row_shares;
    /* For each thread: room for some knots, and to sort the rows by bin. */
    int most_knots, *ends;
    float *cached;
} bin_table;

void PER_ISA(bins_gradient)(const layer *self, const gradient_run *run, portion share);
