/* The whole C interface. cffi reads this file, so it holds declarations only.
 *
 * Parameters have two layouts. Plain: the layers' tensors end to end; a dense layer has its
 * weight (outputs x inputs), then its bias. Packed: the padded panels that the kernels read,
 * private to an instruction set.
 */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* ---- Instruction sets, memory and threads ---- */

typedef struct mlcli_engine mlcli_engine;

/* The name of the index-th instruction set that this CPU runs, best first; NULL past the end. */
const char *mlcli_isa_name(int index);

/* One instruction set's kernels and a thread pool. It serves one calling thread at a time. */
mlcli_engine *mlcli_engine_new(int isa_index, int threads);
void mlcli_engine_free(mlcli_engine *engine);

/* How the engine multiplies in bf16 on this CPU. The emulation is slow, and serves the tests. */
typedef enum { MLCLI_BF16_NONE, MLCLI_BF16_EMULATED, MLCLI_BF16_NATIVE } mlcli_bf16_kind;
mlcli_bf16_kind mlcli_bf16(const mlcli_engine *engine);
bool mlcli_cpu_has_bf16(void);

/* Zeroed and aligned to a cache line; NULL when memory is short. */
void *mlcli_allocate(size_t bytes);
void mlcli_release(void *memory);

/* c (rows x columns) = a (rows x depth) times b (depth x columns). Strides count floats, so a
 * transposed operand is one with its strides swapped. */
typedef struct {
    const float *at;
    ptrdiff_t row_stride, column_stride;
} mlcli_operand;
void mlcli_multiply(mlcli_engine *engine, int rows, int columns, int depth, mlcli_operand a,
                    mlcli_operand b, float *c, ptrdiff_t c_stride);

/* Runs fused multiply-adds in registers on every thread, and returns the operations done. */
double mlcli_multiply_add_burst(mlcli_engine *engine, int64_t rounds);

/* ---- Rows ---- */

/* Random moves of each image in a training step. With neither shift nor flip, the rest is unused.
 */
typedef struct {
    int height, width, channels; /* row-major, with the channels last */
    int shift;                   /* the most pixels along each axis; below height and width */
    bool flip;
    float black; /* what moves in from outside, in the images' original units */
    /* For floats, which hold (original - center) * factor. spread is 1 / factor, or 0. */
    const float *center, *factor, *spread;
    bool clipped; /* softly, after that scaling */
} mlcli_augmentation;

typedef struct {
    const float *floats;  /* stored x inputs, or NULL */
    const uint8_t *bytes; /* stored x inputs, read as byte * byte_scale + byte_offset */
    const float *byte_scale, *byte_offset;
    /* The sparse part, in compressed rows: stored + 1 starts, then each entry's index and value. */
    const int64_t *entry_starts;
    const uint32_t *entry_indices;
    const float *entry_values;
    const float *positions; /* stored x binned numbers; see layers/bins.c */
    const int32_t *classes; /* stored, or NULL */
    const float *values;    /* stored x outputs; with neither, the inputs are the targets */
    const float *weights;   /* stored, or NULL */
    /* Every training row, for rules that take a gradient over them all; else NULL. */
    const uint32_t *training;
    size_t training_count;
    mlcli_augmentation augmentation;
} mlcli_rows;

/* Shuffles in place. With block_rows above 0, only a few blocks of neighbours mix at a time. */
void mlcli_shuffle(uint32_t *order, size_t count, size_t block_rows, uint64_t seed, uint64_t epoch);

/* ---- Networks ---- */

typedef enum {
    MLCLI_IDENTITY,
    MLCLI_LOGISTIC,
    MLCLI_TANH,
    MLCLI_RELU,
    MLCLI_LEAKY_RELU,
    MLCLI_GELU,
    MLCLI_SILU,
    MLCLI_SELU,
    MLCLI_MISH
} mlcli_activation;

typedef struct {
    const char *kind; /* the name in a LAYER line under layers/ */
    int outputs;
    mlcli_activation activation;
    float dropout;
    uint32_t table_rows; /* embedding */
    float entry_dropout;
    int numbers; /* bins: each number's count of bins, and the knot at which its function is 0 */
    const int *bins, *origins;
} mlcli_layer_spec;

typedef struct {
    int inputs, layer_count;
    const mlcli_layer_spec *layers; /* the first is dense */
    const char *loss;               /* the name in a LOSS line under losses/ */
    int parameter_count;
    const float *loss_parameters;
    uint64_t seed;
    bool dense_only; /* never skip zeros; the result is the same */
    bool bf16;       /* round the factors of dense layers' products, but for narrow layers */
} mlcli_network_spec;

typedef struct mlcli_network mlcli_network;

/* A larger batch adds up the gradients of its chunks. */
enum { MLCLI_CHUNK_ROWS = 512 };

/* NULL when memory is short, a name is unknown or bf16 is lacking. The engine must outlive it. */
mlcli_network *mlcli_network_new(mlcli_engine *engine, const mlcli_network_spec *spec);
void mlcli_network_free(mlcli_network *network);
/* Whether any layer multiplies in bf16. */
bool mlcli_uses_bf16(const mlcli_network *network);

/* Where a tensor starts in the packed layout. Past the last tensor, that layout's size. */
size_t mlcli_packed_offset(const mlcli_network *network, int tensor);
float *mlcli_packed_weights(mlcli_network *network);
void mlcli_pack(mlcli_network *network, const float *plain, float *packed);
void mlcli_unpack(mlcli_network *network, const float *packed, float *plain);

/* Writes the last layer's values, count x outputs, for the stored rows named in order. */
void mlcli_predict(mlcli_network *network, const mlcli_rows *rows, const uint32_t *order,
                   size_t count, float *outputs);

/* The mean loss of one batch, and its gradient in the plain layout. */
double mlcli_gradient(mlcli_network *network, const mlcli_rows *rows, const uint32_t *order,
                      size_t count, float *gradient);

/* ---- Distances and moments. Each function is false when memory is short. ---- */

typedef struct {
    const mlcli_rows *rows;
    const uint32_t *order;
    size_t count;
    int features;
} mlcli_selection;

/* Each function gives the layouts. A padded row is filled with zeros to a multiple of 16. */
typedef struct {
    int count;
    const float *values, *factors;
    const double *exact; /* count x features */
} mlcli_centres;

/* Each row's nearest centre and, unless squared is NULL, its squared distance.
 * values: features x count, padded. factors: each centre's -|c|^2 / 2, padded. */
bool mlcli_nearest(mlcli_engine *engine, const mlcli_selection *from, const mlcli_centres *centres,
                   int32_t *nearest, double *squared);

/* rows x count of |(x - c) * factors|^2. values and factors: features x count, padded. */
bool mlcli_scaled_distances(mlcli_engine *engine, const mlcli_selection *from,
                            const mlcli_centres *centres, float *squared);

/* rows x count of |(x - c) factor|^2. values: count x features. factors: count upper triangular
 * matrices, padded. */
bool mlcli_whitened_distances(mlcli_engine *engine, const mlcli_selection *from,
                              const mlcli_centres *centres, float *squared);

/* For each row: sums[group] += factor x and, unless it is NULL, squares[group] += factor x^2. */
bool mlcli_add_rows(mlcli_engine *engine, const mlcli_selection *from, const int32_t *groups,
                    const double *factors, double *sums, double *squares);

/* Adds the outer square of each (x - centre) factor to the upper triangle of scatter, and spoils
 * the lower one. factors may be NULL. */
bool mlcli_add_scatter(mlcli_engine *engine, const mlcli_selection *from, const float *centre,
                       const float *factors, double *scatter);

/* ---- The dual of a linear SVM ---- */

/* Minimises |weights|^2 / 2 + sum(softness alpha^2 / 2 - alpha) over 0 <= alpha <= upper with
 * imbalance = 0, where weights = sum(alpha side row) and imbalance = sum(alpha side). */
typedef struct {
    size_t rows;
    int features;
    const float *inputs;                                    /* rows x features */
    const double *sides, *upper, *softness, *squared_norms; /* rows each; a side is 1 or -1 */
    uint32_t *order;                                        /* a permutation of the rows */
    double *alpha, *weights;
    double bias, imbalance;
    double bias_step; /* how far the bias moves for a unit of imbalance */
    uint64_t sweeps;
} mlcli_dual;

/* Sweeps over all rows, then over ever fewer, until it has visited about this many. */
void mlcli_dual_descend(mlcli_dual *dual, size_t visits);

/* Each row's side times its output. */
void mlcli_dual_margins(const mlcli_dual *dual, double *margins);

/* ---- Optimizers ---- */

/* How much of the model one call of a rule must see. */
typedef enum { MLCLI_ELEMENTWISE, MLCLI_TENSOR, MLCLI_MODEL } mlcli_scope;

typedef struct {
    const char *name;
    mlcli_scope scope;
    const char *hyper, *state, *scalars; /* comma-separated names, in storage order */
} mlcli_rule_info;

/* NULL past the end. */
const mlcli_rule_info *mlcli_rule(int index);

typedef struct {
    size_t offset;     /* in the plain layout */
    int rows, columns; /* outputs x inputs; a bias is 1 x outputs */
    bool is_bias;
    float rate_scale;
    float l1, l2; /* added to the gradient: l1 sign(w) + l2 w */
    float decay;  /* decoupled: w *= 1 - rate decay */
    float *extra; /* the rule's state of any other shape */
} mlcli_tensor;

/* Of a square matrix, in place. An eigenbasis is a vector in each row, by falling value. */
typedef enum { MLCLI_EIGENBASIS, MLCLI_ORTHONORMAL_ROWS } mlcli_factorisation;

/* The caller owns every array, and all of them start at zero. */
typedef struct {
    int rule;
    const double *hyper;
    int tensor_count;
    const mlcli_tensor *tensors;
    int64_t steps; /* taken so far */
    int64_t batch_rows, epoch_rows, planned_steps;
    uint64_t seed;

    /* A fused optimizer updates each block of the gradient as it is made, and keeps its arrays
     * packed. It needs an element-wise rule, no clip_norm and no cautious mask. */
    bool fused;
    /* The arrays are packed: it is fused, or its rule sees the model as one vector in any order.
     * Each tensor is then a padded run of floats, and `weights` are the network's own. */
    bool packed;
    float *state; /* the rule's arrays, state_stride apart */
    size_t state_stride;
    double *scalars;                     /* MLCLI_MAX_SCALARS for each tensor */
    float *weights, *gradient, *scratch; /* unused when fused */

    float *workspace; /* holds nothing from step to step */
    size_t workspace_floats;
    bool (*factorise)(int kind, int size, float *matrix, float *values); /* false if it fails */

    float clip_norm, clip_value; /* 0 is off */
    float *before;               /* two arrays for the cautious mask, or NULL */
    float *slow;                 /* Lookahead's weights, or NULL */
    int lookahead_steps;
    float lookahead_share;
    float *average; /* the averaged weights, or NULL */
    double average_decay;
    int64_t average_from; /* the first step that is averaged */

    int workers, worker_arrays; /* 0 workers for a rule that takes the batch whole */
    bool workers_drift;      /* a worker's first array is how far its weights are from `weights` */
    float *worker_state;     /* workers x worker_arrays arrays, state_stride apart */
    float *worker_gradients; /* workers arrays */
} mlcli_optimizer;

enum { MLCLI_MAX_SCALARS = 32, MLCLI_MAX_STATE = 16 };

typedef struct {
    double loss_sum; /* over rows, without penalties */
    int64_t forward_passes, backward_passes;
    int64_t sent_bytes; /* by all workers */
} mlcli_counters;

/* Where to evaluate an objective, and on which rows: by default, the step's batch. */
typedef struct {
    const float *weights;
    int shard, shards; /* a part of the batch, scaled so that the parts' mean is the whole */
    bool all_rows;     /* every training row */
    /* With several terms, the gradient is that of one; the loss stays whole. They are equal runs
     * of the outputs or, if a layer samples, the likelihood and then the divergence. */
    int term, terms;
} mlcli_query;

/* What is being minimised in one step. */
typedef struct {
    void *context;
    /* Returns the loss, and writes its gradient unless that is NULL. */
    double (*evaluate)(void *context, const mlcli_query *query, float *gradient);
    mlcli_counters *counters;
    const struct batch_objective *layers; /* for curvature/; NULL but for a stack of dense layers */
} mlcli_objective;

/* One step of an optimizer that is not fused. Returns the loss before it. */
double mlcli_optimizer_step(mlcli_engine *engine, mlcli_optimizer *optimizer,
                            const mlcli_objective *objective, double rate);

/* ---- Training ---- */

/* One step for each batch of order, at that step's rate. Stops once the loss is not finite. */
void mlcli_train(mlcli_network *network, mlcli_optimizer *optimizer, const mlcli_rows *rows,
                 const uint32_t *order, size_t count, const double *rates,
                 mlcli_counters *counters);

typedef enum {
    MLCLI_HESSIAN_PRODUCT,
    MLCLI_GAUSS_NEWTON_PRODUCT,
    MLCLI_SAMPLED_GRADIENT,
    MLCLI_VARIANCES,
    MLCLI_REWEIGHTED_GRADIENT /* by vector's factors; the rows' norms follow it in result */
} mlcli_measurement;

/* What curvature/curvature.h would tell the optimizer's next step of this batch, in the plain
 * layout. Returns the variance that goes with it, if there is one. */
double mlcli_measure(mlcli_network *network, const mlcli_optimizer *optimizer,
                     const mlcli_rows *rows, const uint32_t *order, size_t count,
                     mlcli_measurement what, float *vector, float *result,
                     mlcli_counters *counters);

/* ---- Reading text ---- */

typedef struct {
    size_t line_ends; /* LF, CR LF or CR */
    bool quoted, ascii;
    bool spaced_quote; /* whether a quote follows a space */
} mlcli_survey;
mlcli_survey mlcli_survey_text(const uint8_t *text, size_t length);

enum { MLCLI_SKIPPED_CELL, MLCLI_NUMBER_CELL, MLCLI_WORD_CELL };
enum { MLCLI_LONGEST_WORD = 65535 };

typedef struct {
    const char *text;
    size_t length, rows;
    char delimiter, decimal;
    int width;
    const uint8_t *kinds; /* width */
    /* Each column that is not skipped, stride apart. Numbers have NaN for gaps. A word is given as
     * (offset + start) * (MLCLI_LONGEST_WORD + 1) + length, without the quotes around it. */
    double *values;
    size_t stride, offset;
} mlcli_scan;

/* False unless the text is exactly `rows` whole lines of plain cells. */
bool mlcli_scan_rows(const mlcli_scan *scan);

/* ---- Encoding columns ---- */

typedef struct {
    double fill, center, scale, largest;
    double clip; /* 0 for none */
} mlcli_scaling;

void mlcli_scale_numbers(const mlcli_scaling *scaling, const double *values, size_t count,
                         double *scaled);
/* How many bins lie below each value. There are two knots or more, and they rise. */
void mlcli_place_numbers(const double *knots, int knot_count, const double *values, size_t count,
                         double *positions);

/* A hash table that numbers keys. It must always keep a free slot. */
typedef struct {
    uint32_t *slots; /* 2^bits: a key's number plus 1, or 0 */
    int64_t *keys;
    uint32_t count;
    int bits;
    bool is_direct; /* each key is its own slot, and the last slot stays free */
} mlcli_key_table;

void mlcli_add_keys(mlcli_key_table *table, const int64_t *keys, size_t count, int64_t *numbers);
/* A key that was never added gets -1. */
void mlcli_find_keys(const mlcli_key_table *table, const int64_t *keys, size_t count,
                     int64_t *numbers);

typedef struct {
    size_t rows, group_count, fold_count;
    const int64_t *groups;
    const uint8_t *folds;
    double *cells;         /* groups x folds x (count, sum), zeroed */
    double *counts, *sums; /* for each group */
} mlcli_fold_sums;

/* False if a group or a fold is out of range. */
bool mlcli_sum_folds(const mlcli_fold_sums *sums, const double *values);
void mlcli_other_folds_means(const mlcli_fold_sums *sums, double prior_rows, float *means);

/* ---- Tokenising text ---- */

/* A character's class. A run of letters is a word, and so is one MLCLI_WHOLE_WORD character. */
enum { MLCLI_SEPARATOR, MLCLI_LETTER, MLCLI_UNSPACED_LETTER, MLCLI_WHOLE_WORD };
/* A token's kind: the two lowest bits of its hash. */
enum { MLCLI_WORD, MLCLI_PAIR, MLCLI_NGRAM };

typedef struct {
    uint64_t hash;
    uint64_t start; /* where a word first stands in the text */
    uint32_t length;
    uint32_t last_use;
} mlcli_token;

typedef struct {
    uint32_t token, count;
} mlcli_token_use;

typedef struct {
    mlcli_token *tokens;   /* each different one */
    mlcli_token_use *uses; /* each cell's different tokens, cell after cell */
    size_t token_count, use_count;
} mlcli_tokens;

/* `text` is UTF-8, `classes` covers all code points, and both lists of starts have cells + 1
 * values. `out` must be freed even if memory ran out, which gives false. */
bool mlcli_tokenise(const uint8_t *text, const int64_t *cell_starts, size_t cells,
                    const uint8_t *classes, bool ngrams, int64_t *use_starts, mlcli_tokens *out);
void mlcli_tokens_free(mlcli_tokens *tokens);

/* Sparse rows of length 1, from (1 + log count) * weight. A negative cell or entry is skipped. */
void mlcli_weigh_tokens(const mlcli_token_use *uses, const int64_t *use_starts,
                        const int32_t *entry_of, const float *weights, const int64_t *cells,
                        size_t rows, int64_t *starts, uint32_t *indices, float *values);

/* ---- Parts of a step alone, repeated on what mlcli_gradient left behind ----
 */

/* The backward pass of a batch of at most MLCLI_CHUNK_ROWS rows, and its plain gradient. */
void mlcli_repeat_backward(mlcli_network *network, int rows, float *gradient);

/* The sum of the rows' losses, and their deltas. */
double mlcli_repeat_loss(mlcli_network *network, const mlcli_rows *rows, const uint32_t *order,
                         int count);

/* In place, on a multiple of 16 values. */
void mlcli_activate(mlcli_engine *engine, mlcli_activation kind, float *values, float *derivatives,
                    int count);
