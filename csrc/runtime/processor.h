/* All that the C code asks of the processor: its vectors, its denormals and its pause. */
#pragma once
#include <stdbool.h>

/* Whether the CPU has AVX512_BF16, or Arm's FEAT_BF16. */
bool runs_bf16(void);

#if defined(__x86_64__)

/* Whether the CPU has the sets of build.py's AVX2 or AVX512, and the system saves their registers.
 */
bool runs_avx2(void);
bool runs_avx512(void);

enum { FLUSH_DENORMALS = 0x8040 };
static inline unsigned long float_mode(void) {
    return __builtin_ia32_stmxcsr();
}
static inline void set_float_mode(unsigned long mode) {
    __builtin_ia32_ldmxcsr((unsigned)mode);
}
static inline void relax(void) {
    __builtin_ia32_pause();
}

#elif defined(__aarch64__)

enum { FLUSH_DENORMALS = 1 << 24 };
static inline unsigned long float_mode(void) {
    unsigned long long mode;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    return (unsigned long)mode;
}
static inline void set_float_mode(unsigned long mode) {
    __asm__ volatile("msr fpcr, %0" : : "r"((unsigned long long)mode));
}
static inline void relax(void) {
    __asm__ volatile("yield");
}

#else
#error "mlcli supports x86-64 and 64-bit Arm"
#endif
