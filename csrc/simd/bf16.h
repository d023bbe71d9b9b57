/* The vocabulary of bf16 products. A lane of a vec then holds a pair of bf16 numbers, the first in
 * its low half.
 *
 *   vpair_along    the pairs of neighbours among the 2 LANES floats of two vectors
 *   vpair_across   in each lane, the pair of that lane of two vectors
 *   vdot_pairs     in each lane, a float32 sum plus the dot product of its pair with one given pair
 *   BF16_TARGET    the attribute of a function that uses these
 *   BF16_KIND      MLCLI_BF16_NONE where the compiler is too old for the instructions
 *
 * Both conversions round to the nearest, and a tie to the even one.
 */
#pragma once
#include "mlcli.h"
#include "simd/simd.h"

#define IS_avx512_avx512 1
#define IS_neon_neon 1

/* ---- VCVTNEPS2BF16 and VDPBF16PS in software, as Intel's manual defines them. A call into the
 * engine flushes denormals, as they do. ---- */

typedef uint32_t lane_bits __attribute__((vector_size(sizeof(vec))));

INLINE lane_bits rounded_to_bf16(vec x) {
    const lane_bits bits = (lane_bits)x, magnitude = bits & 0x7fffffff;
    const lane_bits is_nan = (lane_bits)(magnitude > 0x7f800000);
    const lane_bits is_denormal = (lane_bits)(magnitude < 0x00800000);
    const lane_bits nearest = bits + 0x7fff + (bits >> 16 & 1);
    const lane_bits number = (is_denormal & bits & 0x80000000) | (~is_denormal & nearest);
    return ((is_nan & (bits | 0x00400000)) | (~is_nan & number)) >> 16;
}

INLINE vec emulated_pair_along(vec first, vec second) {
    const lane_bits halves[2] = {rounded_to_bf16(first), rounded_to_bf16(second)};
    uint32_t words[2 * LANES];
    memcpy(words, halves, sizeof words);
    lane_bits pairs = {0};
    for (int i = 0; i < 2 * LANES; i += 2)
        pairs[i / 2] = words[i] | words[i + 1] << 16;
    return (vec)pairs;
}

#if PER_ISA(IS_avx512) && (defined(MLCLI_SIMDE) || __has_include(<avx512bf16intrin.h>))

#define BF16_KIND MLCLI_BF16_NATIVE
#ifdef MLCLI_SIMDE
#define BF16_TARGET
#define __m512bh simde__m512bh
#else
#define BF16_TARGET __attribute__((target("avx512bf16")))
#endif

BF16_TARGET INLINE vec vpair_along(vec first, vec second) {
#ifdef MLCLI_SIMDE /* SIMDe 0.7 lacks the conversion */
    return emulated_pair_along(first, second);
#else
    return (vec)_mm512_cvtne2ps_pbh(second, first);
#endif
}

BF16_TARGET INLINE vec vpair_across(vec first, vec second) {
    const lane_bits lanes = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    const lane_bits picks = lanes | (lanes + LANES) << 16;
    return (vec)_mm512_permutexvar_epi16((__m512i)picks, (__m512i)vpair_along(first, second));
}

BF16_TARGET INLINE vec vdot_pairs(float a, vec b, vec sums) {
    return _mm512_dpbf16_ps(sums, (__m512bh)vsplat(a), (__m512bh)b);
}

#elif PER_ISA(IS_neon) && (__GNUC__ >= 10 || __clang_major__ >= 16)

/* In assembly, since GCC's intrinsics insist on Armv8.2 and would clash with a later -march. */
#define BF16_KIND MLCLI_BF16_NATIVE
#define BF16_TARGET __attribute__((target("+bf16")))

BF16_TARGET INLINE vec vpair_along(vec first, vec second) {
    vec pairs;
    __asm__("bfcvtn %0.4h, %1.4s\n\tbfcvtn2 %0.8h, %2.4s" : "=&w"(pairs) : "w"(first), "w"(second));
    return pairs;
}

BF16_TARGET INLINE vec vpair_across(vec first, vec second) {
    return vpair_along(vzip1q_f32(first, second), vzip2q_f32(first, second));
}

/* It rounds its sums to odd, so the bits differ from those of x86. Without volatile, GCC reorders a
 * tile until it runs out of registers. */
BF16_TARGET INLINE vec vdot_pairs(float a, vec b, vec sums) {
    __asm__ volatile("bfdot %0.4s, %1.8h, %2.2h[0]" : "+w"(sums) : "w"(b), "w"(a));
    return sums;
}

#else

#if PER_ISA(IS_avx512) || PER_ISA(IS_neon)
#define BF16_KIND MLCLI_BF16_NONE
#else
#define BF16_KIND MLCLI_BF16_EMULATED
#endif
#define BF16_TARGET

INLINE vec vpair_along(vec first, vec second) {
    return emulated_pair_along(first, second);
}

INLINE vec vpair_across(vec first, vec second) {
    return (vec)(rounded_to_bf16(first) | rounded_to_bf16(second) << 16);
}

/* The second of each pair is added first. */
INLINE vec vdot_pairs(float a, vec b, vec sums) {
    const lane_bits pair = (lane_bits)vsplat(a);
    sums = vmul_add((vec)(pair & 0xffff0000), (vec)((lane_bits)b & 0xffff0000), sums);
    return vmul_add((vec)(pair << 16), (vec)((lane_bits)b << 16), sums);
}

#endif
