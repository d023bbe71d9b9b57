/* What surrounds every rule, in this order: penalties, clipping, decoupled decay, the rule, the
 * cautious mask, Lookahead, averaging. */
#include "engine.h"
#include "kernels/per_isa.h"
#include "optim/rule.h"

static void penalise(const mlcli_tensor *tensor, const float *w, float *g, size_t n) {
    const float l1 = tensor->l1, l2 = tensor->l2;
    if (l1 != 0 || l2 != 0)
        EACH(i, n)
            g[i] += l2 * w[i] + (w[i] != 0 ? copysignf(l1, w[i]) : 0);
}

static void clip_values(float limit, float *g, size_t n) {
    if (limit != 0)
        EACH(i, n)
            g[i] = clamp(g[i], -limit, limit);
}

void PER_ISA(condition_gradient)(const mlcli_optimizer *optimizer, float *gradient) {
    for (int i = 0; i < optimizer->tensor_count; i++) {
        const mlcli_tensor *tensor = &optimizer->tensors[i];
        penalise(tensor, optimizer->weights + tensor->offset, gradient + tensor->offset,
                 size_of(tensor));
    }
    const size_t n = model_size(optimizer);
    clip_values(optimizer->clip_value, gradient, n);
    if (optimizer->clip_norm != 0) {
        const double shrink = (double)optimizer->clip_norm / (norm(gradient, n) + 1e-6);
        if (shrink < 1)
            scale(gradient, shrink, n);
    }
}

static void decay(const span *part, const mlcli_tensor *tensor, float *w, size_t n) {
    if (tensor->decay != 0)
        scale(w, 1 - part->step->rate * (double)tensor->rate_scale * (double)tensor->decay, n);
}

/* Keeps only the changes that go against the gradient, enlarged to make up for the rest
 * (Liang et al. 2024, arXiv:2411.16085). */
static void mask_cautiously(float *w, const float *before, const float *g, size_t n) {
    size_t kept = 0;
    for (size_t i = 0; i < n; i++)
        kept += (before[i] - w[i]) * g[i] > 0;
    const float boost = 1 / at_least((float)kept / (float)n, 1e-3f);
    EACH(i, n) {
        const float change = before[i] - w[i];
        w[i] = before[i] - (change * g[i] > 0 ? change * boost : 0);
    }
}

static void look_ahead(float *w, float *slow, float share, size_t n) {
    EACH(i, n) {
        slow[i] += share * (w[i] - slow[i]);
        w[i] = slow[i];
    }
}

/* The plain mean of the iterates so far, until the exponential one would forget faster. */
static void average(const mlcli_optimizer *optimizer, const float *w, float *mean, size_t n) {
    const int64_t earlier = optimizer->steps + 1 - optimizer->average_from;
    if (earlier <= 0) {
        memcpy(mean, w, n * sizeof(float));
        return;
    }
    const float share = (float)fmax(1.0 / (double)(earlier + 1), 1 - optimizer->average_decay);
    EACH(i, n)
        mean[i] += share * (w[i] - mean[i]);
}

static void apply_rule(const span *part, const rule *applied) {
    const update_step *step = part->step;
    const mlcli_optimizer *optimizer = step->optimizer;
    const mlcli_tensor *tensor = &optimizer->tensors[part->tensor];
    rule_step seen = {
        .w = part->weights,
        .g = part->gradient,
        .n = part->count,
        .t = optimizer->steps + 1,
        .lr = step->rate * (double)tensor->rate_scale,
        .loss = step->loss,
        .step = step,
    };
    float *state[MLCLI_MAX_STATE];
    for (int i = 0; i < applied->state_count; i++)
        state[i] = optimizer->state + i * optimizer->state_stride + part->offset;

    if (applied->info.scope == MLCLI_ELEMENTWISE) {
        double own[MLCLI_MAX_SCALARS], *scalars = part->leads ? step->next_scalars : own;
        for (int i = 0; i < applied->scalar_count; i++)
            scalars[i] = optimizer->scalars[i];
        applied->update(&seen, optimizer->hyper, state, scalars);
        return;
    }
    seen.tensor = tensor;
    seen.scratch = optimizer->scratch + part->offset;
    seen.key = random_at(random_at(random_at(optimizer->seed, STREAM_RULE), seen.t), part->tensor);
    applied->update(&seen, optimizer->hyper, state,
                    optimizer->scalars + (ptrdiff_t)part->tensor * MLCLI_MAX_SCALARS);
}

void PER_ISA(update)(const span *part) {
    const mlcli_optimizer *optimizer = part->step->optimizer;
    const rule *applied = part->step->engine->kernels->rules[optimizer->rule];
    const mlcli_tensor *tensors = &optimizer->tensors[part->tensor];
    const bool whole_model = applied->info.scope == MLCLI_MODEL;
    const int tensor_count = whole_model ? optimizer->tensor_count : 1;
    float *w = part->weights;
    const size_t n = part->count;

    if (optimizer->fused) {
        penalise(tensors, w, part->gradient, n);
        clip_values(optimizer->clip_value, part->gradient, n);
    }
    if (optimizer->slow && optimizer->steps == 0)
        memcpy(optimizer->slow + part->offset, w, n * sizeof(float));
    for (int i = 0; i < tensor_count; i++)
        decay(part, &tensors[i], whole_model ? w + tensors[i].offset : w,
              whole_model ? size_of(&tensors[i]) : n);

    /* The gradient is kept too, since a rule may overwrite it. */
    float *before = optimizer->before ? optimizer->before + part->offset : NULL;
    if (before) {
        memcpy(before, w, n * sizeof(float));
        memcpy(before + optimizer->state_stride, part->gradient, n * sizeof(float));
    }
    apply_rule(part, applied);
    for (int i = 0; before && i < tensor_count; i++) {
        const size_t at = whole_model ? tensors[i].offset : 0;
        mask_cautiously(w + at, before + at, before + optimizer->state_stride + at,
                        size_of(&tensors[i]));
    }

    if (optimizer->slow && (optimizer->steps + 1) % optimizer->lookahead_steps == 0)
        look_ahead(w, optimizer->slow + part->offset, optimizer->lookahead_share, n);
    if (optimizer->average)
        average(optimizer, w, optimizer->average + part->offset, n);
}
