/* Gathering a batch of images, each shifted and flipped at random.
 *
 * Each pixel has a scaling of its own, so an image is moved in its original units, and then scaled
 * for where its pixels land. Black stays exactly 0 wherever the plain gather makes it 0.
 */
#include <stdlib.h>

#include "kernels/per_isa.h"
#include "random.h"

/* The soft clip of `--scale robust` is z / sqrt(1 + (z / 3)^2), as in features/scaling.py. */
static const float CLIP_SQUARED = 9, LEAST_UNCLIPPED = 1e-7f, LARGEST = 1e18f;

typedef struct {
    int down, right;
    bool flipped; /* before the shift */
} movement;

/* The difference of two draws from 0 to most, so that small shifts are the commonest. */
static int draw_shift(uint64_t bits, int most) {
    const uint64_t choices = (uint64_t)most + 1;
    return (int)((bits & UINT32_MAX) * choices >> 32) - (int)((bits >> 32) * choices >> 32);
}

static movement draw_movement(const mlcli_augmentation *how, uint64_t key) {
    return (movement){draw_shift(random_at(key, 0), how->shift),
                      draw_shift(random_at(key, 1), how->shift),
                      how->flip && random_at(key, 2) >> 63};
}

/* One value of the image that starts at `image`, in its original units. */
INLINE float original(const mlcli_rows *rows, size_t image, ptrdiff_t at, bool bytes,
                      bool clipped) {
    if (bytes)
        return (float)rows->bytes[image + at];
    float z = rows->floats[image + at];
    if (clipped) {
        const float rest = 1 - z * z / CLIP_SQUARED;
        z /= sqrtf(rest > LEAST_UNCLIPPED ? rest : LEAST_UNCLIPPED);
    }
    return z * rows->augmentation.spread[at] + rows->augmentation.center[at];
}

INLINE void move_image(const mlcli_rows *rows, size_t image, movement by, float *restrict to,
                       bool bytes, bool clipped) {
    const mlcli_augmentation *how = &rows->augmentation;
    const ptrdiff_t channels = how->channels, line = how->width * channels;
    const int first = larger(by.right, 0), count = how->width - abs(by.right);
    const float black = how->black;
    EACH(i, how->height * line)
        to[i] = black;
    for (int y = larger(by.down, 0); y < how->height + smaller(by.down, 0); y++) {
        float *into = to + y * line + first * channels;
        const int column = by.flipped ? how->width - 1 - (first - by.right) : first - by.right;
        const ptrdiff_t from = (y - by.down) * line + column * channels;
        if (!by.flipped) {
            EACH(i, count * channels)
                into[i] = original(rows, image, from + (ptrdiff_t)i, bytes, clipped);
            continue;
        }
        for (ptrdiff_t channel = 0; channel < channels; channel++)
            for (ptrdiff_t at = 0; at < count * channels; at += channels)
                into[at + channel] = original(rows, image, from - at + channel, bytes, clipped);
    }
}

static void scale_image(const mlcli_rows *rows, int count, float *restrict values) {
    const mlcli_augmentation *how = &rows->augmentation;
    if (rows->bytes) {
        const float *scale = rows->byte_scale, *offset = rows->byte_offset;
        EACH(i, count)
            values[i] = values[i] * scale[i] + offset[i];
        return;
    }
    const float *center = how->center, *factor = how->factor;
    EACH(i, count) {
        const float z = (values[i] - center[i]) * factor[i];
        values[i] = z > LARGEST ? LARGEST : z < -LARGEST ? -LARGEST : z;
    }
    if (how->clipped)
        EACH(i, count)
            values[i] /= sqrtf(1 + values[i] * values[i] / CLIP_SQUARED);
}

static void prefetch_image(const mlcli_rows *rows, size_t image, int count) {
    const char *at =
        rows->bytes ? (const char *)(rows->bytes + image) : (const char *)(rows->floats + image);
    for (int i = 0; i < smaller(rows->bytes ? count : 4 * count, 4096); i += 64)
        prefetch(at + i);
}

void PER_ISA(gather_augmented)(const mlcli_rows *rows, const uint32_t *order, size_t upcoming,
                               uint64_t key, size_t first, block to) {
    for (size_t row = 0; row < (size_t)to.rows; row++) {
        if (row + 1 < to.rows + upcoming)
            prefetch_image(rows, (size_t)order[row + 1] * to.columns, to.columns);
        const movement by = draw_movement(&rows->augmentation, random_at(key, first + row));
        const size_t image = (size_t)order[row] * to.columns;
        float *into = to.at + row * to.stride;
        if (rows->bytes)
            move_image(rows, image, by, into, true, false);
        else if (rows->augmentation.clipped)
            move_image(rows, image, by, into, false, true);
        else
            move_image(rows, image, by, into, false, false);
        scale_image(rows, to.columns, into);
    }
}
