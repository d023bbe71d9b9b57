/* One instruction set's table. The build writes names.h from the LAYER, LOSS and RULE lines. */
#include "kernels/per_isa.h"
#include "layers/layer.h"
#include "losses/loss.h"
#include "names.h"
#include "optimizer.h"

#define DECLARE(type, name) extern const type PER_ISA(name);
EACH_LAYER(DECLARE, layer_type)
EACH_LOSS(DECLARE, loss_type)
EACH_RULE(DECLARE, rule)

#define ADDRESS(type, name) &PER_ISA(name),
static const layer_type *const layers[] = {EACH_LAYER(ADDRESS, layer_type) NULL};
static const loss_type *const losses[] = {EACH_LOSS(ADDRESS, loss_type) NULL};
static const rule *const rules[] = {EACH_RULE(ADDRESS, rule) NULL};

#define QUOTE_TOKEN(token) #token
#define QUOTE(token) QUOTE_TOKEN(token)

const kernel_table PER_ISA(kernels) = {
    .name = QUOTE(ISA),
    .lanes = LANES,
    .panel = PANEL,
    .multiply = PER_ISA(multiply),
    .bf16 = &PER_ISA(bf16),
    .transpose = PER_ISA(transpose),
    .multiply_add_burst = PER_ISA(multiply_add_burst),
    .map_nonzeros = PER_ISA(map_nonzeros),
    .transpose_map = PER_ISA(transpose_map),
    .gather = PER_ISA(gather),
    .gather_augmented = PER_ISA(gather_augmented),
    .activate = PER_ISA(activate),
    .second_derivatives = PER_ISA(second_derivatives),
    .geometry = &PER_ISA(geometry),
    .layers = layers,
    .losses = losses,
    .rules = rules,
    .condition_gradient = PER_ISA(condition_gradient),
    .update = PER_ISA(update),
};
