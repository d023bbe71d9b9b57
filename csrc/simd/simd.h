/* The vocabulary that kernels are written in. The build defines ISA_HEADER.
 *
 * Each instruction set's header gives:
 *   vec               a vector of LANES floats; + - * work on it
 *   TILE_VECTORS      the width of a dense product's tile
 *   DOT_ROWS          the matrix rows that one tile of dot products holds
 *   vsplat, vmul_add, vmax, vfrom_bytes
 *   vnonzero          a bit for each lane that is not zero
 *   vsum4             the lane sums of four vectors, each added in the same order
 *   vtranspose        of LANES vectors, in place
 */
#pragma once
#include "simd/scalar.h"

#include ISA_HEADER

/* The columns of a packed panel: enough vectors to hide a multiply-add's latency on one row. */
enum { PANEL = LANES > 8 ? 8 * LANES : 64 };

/* With memcpy instead, GCC keeps a second, integer copy of each sum in registers. */
typedef float unaligned_vec __attribute__((vector_size(sizeof(vec)), aligned(sizeof(float))));

INLINE vec vload(const float *from) {
    return *(const unaligned_vec *)from;
}

INLINE void vstore(float *to, vec stored) {
    *(unaligned_vec *)to = stored;
}

INLINE float sum_of_lanes(vec x) {
    float sums[4];
    vsum4((vec[4]){x, x, x, x}, sums);
    return sums[0];
}

INLINE int vectors_for(int floats) {
    return (floats + LANES - 1) / LANES;
}

_Static_assert(sizeof(vec) == LANES * sizeof(float), "scalar.h has another width");
