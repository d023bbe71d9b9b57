/* Many cells of text at once. cffi reads this file too. */
#pragma once
#include "mlcli.h"

/* digits x 10^powers, rounded correctly. */
void mlcli_round_decimals(const uint64_t *digits, const int64_t *powers, size_t count,
                          double *values);

/* Cells of any bytes. The functions below fail if one does not lie within the text. */
typedef struct {
    const uint8_t *text;
    size_t length;
    const uint64_t *starts, *stops;
    size_t count;
} mlcli_cells;

enum { MLCLI_AS_TYPED, MLCLI_NUMBER_SHAPE, MLCLI_DATE_SHAPE };

/* Numbers the cells that are distinct in this form, in order of appearance, and notes the first
 * cell with each number. Returns how many there are, or -1. lines needs room for the bytes of all
 * cells, and scratch for 6 * count + 1025 values. Little of either is touched if cells repeat. */
int64_t mlcli_distinct_cells(const mlcli_cells *cells, int form, int32_t *codes, int64_t *firsts,
                             uint8_t *lines, uint64_t *scratch);

/* The same for fewer than 2^31 integers. */
int64_t mlcli_distinct_integers(const int64_t *values, size_t count, int32_t *codes,
                                int64_t *firsts, uint64_t *scratch);

/* Writes each cell and a line end, and notes where each starts. */
bool mlcli_copy_cells(const mlcli_cells *cells, uint8_t *lines, int64_t *starts);

/* For each field, the number that a cell's digits make between two of its bytes, modulo 2^64.
 * A cell's code says which: bounds is code_count x fields x 2. values is fields x count. */
bool mlcli_read_digits(const mlcli_cells *cells, const int32_t *codes, const uint64_t *bounds,
                       size_t code_count, size_t fields, uint64_t *values);
