#include "engine.h"

#include "optimizer.h"
#include "runtime/processor.h"

/* Below this many vector multiply-adds a thread, handing work over costs more than it saves. */
#ifndef WORK_PER_THREAD /* the check for races lowers it */
#define WORK_PER_THREAD 100e3
#endif

extern const kernel_table kernels_avx512, kernels_avx2, kernels_neon, kernels_portable;

static const kernel_table *supported_kernels(int index) {
    const kernel_table *tables[3];
    int count = 0;
#if defined(MLCLI_SIMDE)
    tables[count++] = &kernels_avx512;
#elif defined(__x86_64__)
    if (runs_avx512())
        tables[count++] = &kernels_avx512;
    if (runs_avx2())
        tables[count++] = &kernels_avx2;
#elif defined(__aarch64__)
    tables[count++] = &kernels_neon;
#endif
    tables[count++] = &kernels_portable;
    return index >= 0 && index < count ? tables[index] : NULL;
}

const char *mlcli_isa_name(int index) {
    const kernel_table *kernels = supported_kernels(index);
    return kernels ? kernels->name : NULL;
}

const mlcli_rule_info *mlcli_rule(int index) {
    for (const rule *const *each = kernels_portable.rules; *each; each++)
        if (index-- == 0)
            return &(*each)->info;
    return NULL;
}

mlcli_engine *mlcli_engine_new(int isa_index, int threads) {
    mlcli_engine *engine = mlcli_allocate(sizeof *engine);
    if (!engine)
        return NULL;
    engine->kernels = supported_kernels(isa_index);
    engine->threads = threads;
    engine->pool = pool_new(threads);
    engine->scratch = mlcli_allocate((size_t)threads * SCRATCH_FLOATS * sizeof(float));
    if (engine->kernels && engine->pool && engine->scratch)
        return engine;
    mlcli_engine_free(engine);
    return NULL;
}

void mlcli_engine_free(mlcli_engine *engine) {
    pool_free(engine->pool);
    mlcli_release(engine->scratch);
    mlcli_release(engine);
}

bool mlcli_cpu_has_bf16(void) {
    return runs_bf16();
}

mlcli_bf16_kind mlcli_bf16(const mlcli_engine *engine) {
    const mlcli_bf16_kind compiled = engine->kernels->bf16->kind;
#ifndef MLCLI_SIMDE
    if (compiled == MLCLI_BF16_NATIVE && !runs_bf16())
        return MLCLI_BF16_NONE;
#endif
    return compiled;
}

int threads_for(const mlcli_engine *engine, double multiply_adds) {
    const double busy = multiply_adds / engine->kernels->lanes / WORK_PER_THREAD;
    return busy >= engine->threads ? engine->threads : larger(1, (int)busy);
}

typedef struct {
    const kernel_table *kernels;
    int64_t rounds;
    double operations;
} burst;

static void run_burst(void *context, int thread, int threads) {
    burst *job = context;
    double operations;
    job->kernels->multiply_add_burst(job->rounds, &operations);
    if (thread == 0)
        job->operations = operations * threads;
}

double mlcli_multiply_add_burst(mlcli_engine *engine, int64_t rounds) {
    burst job = {engine->kernels, rounds, 0};
    const unsigned long entered = pool_enter(engine->pool);
    pool_run(engine->pool, engine->threads, run_burst, &job);
    pool_leave(engine->pool, entered);
    return job.operations;
}
