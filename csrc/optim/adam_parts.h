/* Pieces that many of Adam's relatives share. */
#pragma once
#include "optim/rule.h"

/* The rate with both of Adam's bias corrections folded in. */
INLINE float corrected_rate(double lr, double beta1, double beta2, int64_t t) {
    return (float)(lr * sqrt(bias_correction(beta2, t)) / bias_correction(beta1, t));
}

/* √v̂ + eps is (√v + this) / √(1 − beta2ᵗ). */
INLINE float corrected_eps(double eps, double beta2, int64_t t) {
    return (float)(eps * sqrt(bias_correction(beta2, t)));
}

/* "m and v as in Adam" for weight i, in a rule that has STATE(m, v) and HYPER(beta1, beta2). */
#define ADAM_MOMENTS(i)                                                                            \
    (x.m[i] = ema(x.m[i], s.g[i], h.beta1), x.v[i] = ema(x.v[i], square(s.g[i]), h.beta2))

/* Updates both moments, then w -= lr m / (√v + eps). Bias corrections are the caller's. */
INLINE void adam_step(rule_step s, float *m, float *v, double beta1, double beta2, float lr,
                      float eps) {
    EACH(i, s.n) {
        const float first = ema(m[i], s.g[i], beta1), second = ema(v[i], square(s.g[i]), beta2);
        m[i] = first;
        v[i] = second;
        s.w[i] -= lr * first / (sqrtf(second) + eps);
    }
}

/* Adam itself. */
INLINE void corrected_adam_step(rule_step s, float *m, float *v, double beta1, double beta2,
                                double eps) {
    /* Both bias corrections in one loop, since a small step pays for them in each of its spans. */
    double first = 1, second = 1, base1 = beta1, base2 = beta2;
    for (int64_t bits = s.t; bits > 0; bits >>= 1, base1 *= base1, base2 *= base2) {
        first *= bits & 1 ? base1 : 1;
        second *= bits & 1 ? base2 : 1;
    }
    const double root = sqrt(1 - second);
    adam_step(s, m, v, beta1, beta2, (float)(s.lr * root / (1 - first)), (float)(eps * root));
}
