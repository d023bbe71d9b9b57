"""Every setting of a run. Importing this is cheap, because `--help` does."""

from typing import Any

from mlcli.data.settings import DataSettings
from mlcli.engine.names import PRECISION_ALIASES, PRECISIONS
from mlcli.errors import InputError
from mlcli.nn import ACTIVATIONS
from mlcli.nn.losses import LOSSES
from mlcli.optim import schedules
from mlcli.optim.declaration import DEFAULT_WORKERS, MAX_WORKERS
from mlcli.options import (
    Options,
    assignments,
    choice,
    integer,
    listed,
    number,
    option,
    switch,
    text,
    word_or,
)
from mlcli.outputs import expanded
from mlcli.quick_dataclass import dataclass
from mlcli.training.augment_option import parse_augment
from mlcli.training.compute_settings import ComputeSettings
from mlcli.training.threshold_settings import ThresholdSettings
from mlcli.training.unlabelled_settings import DecisionSettings, UnlabelledSettings

# Each model's module under mlcli.training, which has a `LEARNERS` entry for it.
MODELS = dict.fromkeys(("mlp", "linear", "logistic", "softmax", "svm"), "supervised.learner")
MODELS |= {"pca": "unsupervised.pca"}
MODELS |= dict.fromkeys(("kmeans", "gmm"), "unsupervised.clustering")
MODELS |= dict.fromkeys(("autoencoder", "vae"), "unsupervised.autoencoding")
MODELS |= {"fqi": "fqi"}
MAX_LAYERS, MAX_WIDTH, MAX_MEMBERS = 1000, 2**30, 256
MAX_DEGREE, MAX_FOLDS, MAX_BINS = 100, 10_000, 1024
WEIGHT_INITS, CENTRE_INITS = ("he", "lecun", "zero-last"), ("kmeans++", "random")
LOSS_ALIASES = {
    "mse": "squared-error",
    "squared": "squared-error",
    "bce": "binary-cross-entropy",
    "ce": "cross-entropy",
    "softmax-cross-entropy": "cross-entropy",
}

_MODEL, _STEPS, _REGULARISING, _RUN = "Model", "Optimizer", "Regularisation", "Run"
_SHARE = number(0, 1, below=True)
_POSITIVE = number(0, 1e30, above=True)
_STRENGTH = number(0, 1e30)


def _widths(value: Any) -> tuple[int, ...]:
    widths = () if value in ("", "none") else listed(integer(1, MAX_WIDTH))(value)
    if len(widths) > MAX_LAYERS:
        raise ValueError(f"a list of at most {MAX_LAYERS:,} widths")
    return widths


def _quantiles(value: Any) -> tuple[float, ...]:
    return tuple(sorted(set(listed(number(0, 1, above=True, below=True))(value))))


def _class_weights(value: Any) -> Any:
    if value in ("balanced", "none"):
        return value
    try:
        return {label: _STRENGTH(weight) for label, weight in assignments(value).items()}
    except ValueError:
        raise ValueError(
            "'balanced', or label=weight pairs, one for a label, with weights from 0"
        ) from None


def _init(value: Any) -> str:
    """Each model then checks that the word is one of its own."""
    words = (*WEIGHT_INITS, *CENTRE_INITS)
    try:
        return str(choice("--init, and no such file:", words, {"k-means++": "kmeans++"})(value))
    except InputError:
        if not expanded(text(value)).exists() or not str(value):
            raise
    return str(value)


@dataclass(frozen=True, kw_only=True)
class NetworkSettings(Options):
    """The shape of a network and its loss."""

    hidden: tuple[int, ...] | None = option(
        _widths, "The hidden layers' widths, such as 256,128.", metavar="WIDTHS", panel=_MODEL
    )
    activation: str | None = option(
        choice("activation", ACTIVATIONS, {"sigmoid": "logistic", "swish": "silu"}),
        f"{', '.join(ACTIVATIONS)}.",
        metavar="NAME",
        panel=_MODEL,
    )
    loss: str | None = option(
        choice("loss", LOSSES, LOSS_ALIASES), f"{', '.join(LOSSES)}.", metavar="NAME", panel=_MODEL
    )
    tweedie_power: float | None = option(
        number(1, 2, above=True, below=True),
        "The power of the tweedie loss, between 1 and 2. Default: 1.5.",
        metavar="P",
        panel=_MODEL,
    )
    quantiles: tuple[float, ...] | None = option(
        _quantiles,
        "The levels of the quantile loss. Default: 0.1,0.5,0.9.",
        metavar="LEVELS",
        panel=_MODEL,
    )
    clip_target: bool | None = option(
        switch, "Train as if a few far-off targets lay at the edge of the rest.", panel=_MODEL
    )
    ensemble: int | None = option(
        integer(1, MAX_MEMBERS), "Train N networks and average them.", metavar="N", panel=_MODEL
    )
    dropout: float | None = option(
        _SHARE, "The share of hidden units to drop.", metavar="P", panel=_REGULARISING
    )
    label_smoothing: float | None = option(
        _SHARE, "The share of a label spread over all classes.", metavar="P", panel=_REGULARISING
    )
    from_: str | None = option(
        text, "Go on from this saved model with new data.", metavar="MODEL", panel=_RUN
    )
    refit: bool | None = option(
        switch,
        "After scoring, train the saved model again on all rows. Default: with --time.",
        panel=_RUN,
    )
    sparse: bool | None = option(
        switch,
        "Give text, many-level categories and bins to a sparse first layer.",
        panel=_MODEL,
    )
    class_weight: Any = option(
        _class_weights,
        "balanced, or label=weight pairs.",
        metavar="WEIGHTS",
        panel=_REGULARISING,
        repeatable=True,
    )


@dataclass(frozen=True, kw_only=True)
class MlpSettings(Options):
    """What `mlp` takes, and the linear models do not."""

    effort: str | None = option(
        choice("effort", ("fast", "normal", "best")),
        "How much time the auto recipe spends. Default: normal.",
        metavar="fast|normal|best",
        panel=_MODEL,
    )
    bins: int | None = option(
        integer(0, MAX_BINS),
        "Also encode each number in up to N piecewise-linear bins.",
        metavar="N",
        panel=_MODEL,
    )
    target_means: int | None = option(
        integer(0, 1000),
        "Out-of-fold target means for many-level categories and up to N combinations.",
        metavar="N",
        panel=_MODEL,
    )
    entry_dropout: float | None = option(
        _SHARE, "The share of sparse entries to drop.", metavar="P", panel=_REGULARISING
    )
    linear_path: bool | None = option(
        switch, "Also wire sparse entries straight to the outputs.", panel=_MODEL
    )
    trend: bool | None = option(
        switch, "With --time, carry on a trend that later rows support.", panel=_MODEL
    )
    augment: str | None = option(
        parse_augment,
        "Move training images at random: shift[=PIXELS], flip, until=SHARE. auto keeps what helps.",
        metavar="auto|none|shift,flip",
        panel=_REGULARISING,
        repeatable=True,
    )
    init: str | None = option(
        _init,
        "The first weights: he, lecun, or zero-last for lecun with a last layer of zeros. "
        "The first centres of kmeans or gmm: kmeans++, random, or a file with a row for each.",
        metavar="KIND|FILE",
        panel=_MODEL,
    )
    bagging: bool | None = option(
        switch, "Each member leaves out a fold of the rows, and validates on it.", panel=_MODEL
    )
    bagging_folds: int | None = option(
        integer(2, MAX_FOLDS), "The folds of --bagging. Default: 5.", metavar="K", panel=_MODEL
    )
    calibrate: bool | None = option(
        switch, "Scale the logits to fit the validation rows.", panel=_MODEL
    )
    layer_rates: str | None = option(
        choice("kind of layer rates", ("equal", "fan-in")),
        "fan-in gives layers with more inputs a lower rate.",
        metavar="equal|fan-in",
        panel=_STEPS,
    )


@dataclass(frozen=True, kw_only=True)
class LinearSettings(Options):
    """What only the linear models take."""

    basis: str | None = option(
        choice(
            "basis",
            ("none", "poly", "gaussian", "fourier"),
            {"polynomial": "poly", "rbf": "gaussian"},
        ),
        "Basis functions in front of a linear model: poly, gaussian or fourier.",
        metavar="KIND",
        panel=_MODEL,
    )
    degree: int | None = option(
        integer(1, MAX_DEGREE), "The polynomial's degree. Default: 2.", metavar="N", panel=_MODEL
    )
    basis_size: int | None = option(
        integer(1), "How many Gaussian or Fourier functions.", metavar="N", panel=_MODEL
    )
    basis_width: float | None = option(
        number(1e-30, 1e30),
        "Their length scale, in scaled units. Default: from the rows' spread.",
        metavar="SIGMA",
        panel=_MODEL,
    )
    margin: str | None = option(
        choice("margin", ("soft", "hard")),
        "Whether the SVM lets rows into its margin. Default: soft.",
        metavar="soft|hard",
        panel=_MODEL,
    )


@dataclass(frozen=True, kw_only=True)
class DescentSettings(Options):
    """How a network's weights are trained."""

    opt: str | None = option(
        text,
        "An optimizer from `mlcli optimizers`, or a solver: exact, lbfgs, dual or lms.",
        metavar="NAME",
        panel=_STEPS,
    )
    # "auto" becomes a number before training starts.
    lr: Any = option(
        word_or("auto", _POSITIVE),
        "The learning rate; auto searches for one.",
        metavar="RATE|auto",
        panel=_STEPS,
    )
    opt_arg: dict[str, Any] | None = option(
        assignments, "A hyperparameter, such as beta1=0.8. Repeatable.", metavar="K=V", panel=_STEPS
    )
    epochs: int | None = option(
        integer(0), "Passes over the training rows.", metavar="N", panel=_STEPS
    )
    batch_size: int | str | None = option(
        word_or("full", integer(1)), "The rows of one step.", metavar="N|full", panel=_STEPS
    )
    sampling: str | None = option(
        choice("way of sampling", ("shuffle", "replacement", "in-order")),
        "How an epoch draws its rows: shuffle, replacement or in-order.",
        metavar="KIND",
        panel=_STEPS,
    )
    schedule: str | None = option(
        choice("schedule", tuple(schedules.SHAPES), schedules.ALIASES),
        f"{', '.join(schedules.SHAPES)}.",
        metavar="NAME",
        panel=_STEPS,
    )
    schedule_arg: dict[str, Any] | None = option(
        assignments, "A parameter of the schedule. Repeatable.", metavar="K=V", panel=_STEPS
    )
    warmup: float | None = option(
        _STRENGTH, "Raise the rate from zero over this many epochs.", metavar="EPOCHS", panel=_STEPS
    )
    clip_norm: float | None = option(
        _STRENGTH, "Limit the gradient's length.", metavar="R", panel=_STEPS
    )
    clip_value: float | None = option(
        _STRENGTH, "Limit each element of the gradient.", metavar="R", panel=_STEPS
    )
    cautious: bool | None = option(
        switch, "Keep only the changes that agree with the gradient.", panel=_STEPS
    )
    lookahead: int | None = option(
        integer(0), "Pull back to slow weights every N steps.", metavar="N", panel=_STEPS
    )
    lookahead_share: float | None = option(
        number(0, 1, above=True, below=True),
        "How far the slow weights move. Default: 0.5.",
        metavar="SHARE",
        panel=_STEPS,
    )
    workers: int | None = option(
        integer(1, MAX_WORKERS),
        f"Shards of each batch, for optimizers that have workers. Default: {DEFAULT_WORKERS}.",
        metavar="N",
        panel=_STEPS,
    )
    l1: float | None = option(
        _STRENGTH, "Add R Σ|w| to the loss.", metavar="R", panel=_REGULARISING
    )
    l2: float | None = option(
        _STRENGTH, "Add R/2 Σw² to the loss.", metavar="R", panel=_REGULARISING
    )
    decay: float | None = option(
        _STRENGTH, "Shrink weights by lr × R at each step.", metavar="R", panel=_REGULARISING
    )
    average: Any = option(
        word_or("auto", number(0, 1)),
        "Average the weights with this decay; 1 is the plain mean, and auto spans 5% of the run.",
        metavar="DECAY|auto",
        panel=_REGULARISING,
    )
    average_from: float | None = option(
        _SHARE, "Start averaging after this share of the run.", metavar="SHARE", panel=_REGULARISING
    )
    patience: int | None = option(
        integer(1), "Stop after N epochs without a better one.", metavar="N", panel=_REGULARISING
    )
    keep: str | None = option(
        choice("epoch to keep", ("best", "last")),
        "Which epoch's weights to keep. Default: the best, given validation rows.",
        metavar="best|last",
        panel=_REGULARISING,
    )
    precision: str | None = option(
        choice("precision", PRECISIONS, PRECISION_ALIASES),
        "Of the products in training. bf16 needs a CPU that has it. Default: float32.",
        metavar="float32|bf16",
        panel=_RUN,
    )
    time_limit: float | None = option(
        _POSITIVE,
        "One limit for the rate search, training and folds together.",
        metavar="SECONDS",
        panel=_RUN,
    )
    checkpoint: str | None = option(
        text, "Keep the whole training state in this file.", metavar="FILE", panel=_RUN
    )
    resume: bool | None = option(switch, "Go on from --checkpoint if it exists.", panel=_RUN)


@dataclass(frozen=True, kw_only=True)
class RunSettings(ComputeSettings):
    """What every model takes, beside the data."""

    model: str = option(
        choice("model", tuple(MODELS)),
        f"{', '.join(MODELS)}. Default: mlp.",
        default="mlp",
        metavar="NAME",
        panel=_MODEL,
    )
    recipe: str = option(
        choice("recipe", ("auto", "plain")),
        "Who fills in the rest: auto (default) for the best model, plain for the textbook.",
        default="auto",
        metavar="auto|plain",
        panel=_MODEL,
    )
    seed: int = option(
        integer(0, 2**63 - 1),
        "Fixes the split, the first weights, the shuffles and dropout. Default: 0.",
        default=0,
        metavar="N",
        panel=_RUN,
    )
    cv: int | None = option(
        integer(2, MAX_FOLDS), "Also score K-fold cross-validation.", metavar="K", panel=_RUN
    )
    out: str | None = option(text, "Save the model.", metavar="FILE", panel=_RUN)


@dataclass(frozen=True, kw_only=True)
class Settings(
    DecisionSettings,
    UnlabelledSettings,
    ThresholdSettings,
    DescentSettings,
    LinearSettings,
    MlpSettings,
    NetworkSettings,
    RunSettings,
    DataSettings,
):
    """A run. None means that the recipe decides."""
