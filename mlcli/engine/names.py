"""What the engine offers. Importing this costs nothing."""

BACKENDS = ("c", "numpy")
PRECISIONS = ("float32", "bf16")
PRECISION_ALIASES = {"fp32": "float32", "bfloat16": "bf16"}
MAX_THREADS = 1024

# What a rule may need of an objective, and how a refusal words it. A network has them all. A
# Python objective offers one as a method of that name.
ABILITIES = {
    "shard": "the gradient of a part of the batch",
    "all_rows": "the gradient over all training rows",
    "terms": "the gradient of each term of a network's loss",
    "layers": "each layer's inputs and deltas",
    "curved_loss": "the curvature of a network's loss in its outputs",
}
# These look inside dense layers, so a network with the sparse first layer lacks them.
DENSE_ONLY = frozenset({"layers", "curved_loss"})
