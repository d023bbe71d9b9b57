/* __builtin_cpu_supports needs a runtime library that not every compiler brings. */
#include "runtime/processor.h"

#ifdef __x86_64__
#include <cpuid.h>
#include <stdatomic.h>

enum { UNKNOWN, BASELINE, AVX2, AVX512, AVX512_BF16 };
enum { HAS_AVX512_BF16 = 1 << 5 }; /* in EAX of leaf 7, subleaf 1 */
/* Bits of XCR0: the registers that the system saves when it switches threads. */
enum { SAVES_YMM = 0x06, SAVES_ZMM = 0xe0 };

static bool has_all(unsigned bits, unsigned wanted) {
    return (bits & wanted) == wanted;
}

static int detect(void) {
    unsigned eax = 0, ebx = 0, ecx = 0, edx = 0, saved = 0;
    if (!__get_cpuid(1, &eax, &ebx, &ecx, &edx) ||
        !has_all(ecx, bit_OSXSAVE | bit_AVX | bit_FMA | bit_POPCNT))
        return BASELINE;
    __asm__ volatile("xgetbv" : "=a"(saved), "=d"(edx) : "c"(0));
#ifdef __APPLE__ /* macOS starts to save these at a thread's first AVX-512 instruction */
    saved |= SAVES_ZMM;
#endif
    if (!has_all(saved, SAVES_YMM) || !__get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) ||
        !has_all(ebx, bit_AVX2 | bit_BMI | bit_BMI2))
        return BASELINE;
    const unsigned avx512 = bit_AVX512F | bit_AVX512VL | bit_AVX512DQ | bit_AVX512BW;
    if (!has_all(saved, SAVES_ZMM) || !has_all(ebx, avx512))
        return AVX2;
    const bool has_subleaf = eax >= 1 && __get_cpuid_count(7, 1, &eax, &ebx, &ecx, &edx);
    return has_subleaf && has_all(eax, HAS_AVX512_BF16) ? AVX512_BF16 : AVX512;
}

/* Remembered, since CPUID is slow in a virtual machine. */
static int best_set(void) {
    static atomic_int best;
    if (best == UNKNOWN)
        best = detect();
    return best;
}

bool runs_avx2(void) {
    return best_set() >= AVX2;
}

bool runs_avx512(void) {
    return best_set() >= AVX512;
}

bool runs_bf16(void) {
    return best_set() >= AVX512_BF16;
}

#else /* Arm lets only the system read its feature registers. */
#include "runtime/system.h"

bool runs_bf16(void) {
    return system_reports_arm_bf16();
}
#endif
