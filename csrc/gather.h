/* Bringing a chunk's stored rows to the first layer. */
#pragma once
#include "network.h"

/* Fills these rows of inputs, and their map. */
void gather_inputs(const chunk *part, range rows, const buffer *inputs);

/* Targets, and a small chunk's inputs, are used sooner than memory can bring them. So each stage of
 * a step asks for a few of the next batch's: asking for all at once would stall. */
void prefetch_next_batch(const chunk *part, range rows, int stage);
