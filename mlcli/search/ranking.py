"""From runs to a ranking: means over seeds, confidence intervals, and ties."""

import math
from bisect import insort
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from functools import cache
from statistics import fmean
from typing import Any

from mlcli.search.migration import with_current_accuracy
from mlcli.search.records import RANKING, Record

CONFIDENCE = 0.95
LISTED_SETTINGS = 20  # of a sweep; a comparison lists every optimizer


def _t_within(angle: float, freedom: int) -> float:
    """P(|T| < sqrt(freedom) tan(angle)), by Abramowitz and Stegun 26.7.3 and 26.7.4."""
    odd, cosine = freedom % 2, math.cos(angle)
    term, total = cosine if odd else 1.0, 0.0
    for power in range(odd, freedom - 1, 2):
        total += term
        term *= cosine**2 * (power + 1) / (power + 2)
    return (angle + math.sin(angle) * total) * 2 / math.pi if odd else math.sin(angle) * total


@cache
def t_critical(freedom: int) -> float:
    """Student's t lies within ± this with probability CONFIDENCE."""
    low, high = 0.0, math.pi / 2
    for _ in range(52):
        middle = (low + high) / 2
        low, high = (middle, high) if _t_within(middle, freedom) < CONFIDENCE else (low, middle)
    return math.sqrt(freedom) * math.tan(low)


def half_width(values: Sequence[float]) -> float | None:
    """Half the width of the mean's confidence interval, or None for a single value."""
    if (count := len(values)) < 2:
        return None
    mean = fmean(values)
    spread = math.hypot(*(value - mean for value in values)) / math.sqrt(count - 1)
    return t_critical(count - 1) * spread / math.sqrt(count)


def are_tied(first: Sequence[float], second: Sequence[float]) -> bool:
    """A paired t-test, since a seed gives both the same split and the same first weights."""
    differences = [a - b for a, b in zip(first, second, strict=True)]
    return abs(fmean(differences)) <= (half_width(differences) or 0.0)


@dataclass(frozen=True)
class Candidate:
    """One setting over all its seeds. Its means are None if any of its runs has no score."""

    trial: int
    stage: int
    params: dict[str, Any]
    seeds: list[int]
    scores: list[float | None]
    status: str
    error: str | None
    mean: float | None
    # The half-width of the mean's confidence interval.
    interval: float | None
    # Means of every metric.
    val: dict[str, float]
    test: dict[str, float]
    # The mean cost of a run, without evaluation.
    seconds: float | None
    forward_passes: float | None
    backward_passes: float | None

    def order(self, higher_is_better: bool) -> tuple[bool, int, float, int]:
        """Sorts the best first: those with a score, the last stage, the mean, the earliest."""
        value = (self.mean or 0.0) * (-1 if higher_is_better else 1)
        return self.mean is None, -self.stage, value, self.trial


def _mean(values: Sequence[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if len(known) == len(values) else None


def _means(parts: list[dict[str, float | None]]) -> dict[str, float]:
    found = {name: _mean([part.get(name) for part in parts]) for name in parts[0]}
    return {name: mean for name, mean in found.items() if mean is not None}


def validation_metrics(record: Record) -> dict[str, float | None]:
    """The scores that may rank a run: the folds' means under --cv, else the validation scores."""
    return dict(record["cv"]["mean"] if "cv" in record else record["metrics"]["val"])


def _ranked_fields(record: Record) -> Record:
    """The few figures of a run's record that ranking needs."""
    training = record.get("training", {})
    kept = ("trial", "stage", "params", "seed", "status", "error", "score")
    seconds = sum(entry["train_seconds"] for entry in record["history"])
    return {
        **{name: record[name] for name in kept},
        **{name: training.get(name) for name in ("forward_passes", "backward_passes")},
        "val": validation_metrics(record),
        "test": record["metrics"]["test"],
        "seconds": seconds if record["status"] == "ok" else None,
    }


def _candidate(runs: list[Record]) -> Candidate:
    runs = sorted(runs, key=lambda run: run["seed"])
    column = {name: [run[name] for run in runs] for name in runs[0]}
    worst = next((run for run in runs if run["status"] != "ok"), runs[0])
    mean = _mean(column["score"])
    return Candidate(
        **{name: worst[name] for name in ("trial", "stage", "params", "status", "error")},
        seeds=column["seed"],
        scores=column["score"],
        mean=mean,
        interval=None if mean is None else half_width(column["score"]),
        val=_means(column["val"]),
        test=_means(column["test"]),
        seconds=_mean(column["seconds"]),
        forward_passes=_mean(column["forward_passes"]),
        backward_passes=_mean(column["backward_passes"]),
    )


class Leaderboard:
    """The best settings so far. Its memory does not grow with a sweep's length."""

    def __init__(self, description: Record) -> None:
        self.description = description
        self.statuses: Counter[str] = Counter()
        self._best: list[Candidate] = []
        # By stage and trial: the runs of settings that wait for more seeds.
        self._waiting: dict[tuple[int, int], list[Record]] = {}

    def add(self, record: Record) -> Candidate | None:
        """Add a run. If it was its setting's last, returns that setting's candidate."""
        self.statuses[record["status"]] += 1
        key = record["stage"], record["trial"]
        fields = _ranked_fields(with_current_accuracy(record, self.description["metric"]))
        self._waiting.setdefault(key, []).append(fields)
        if len(self._waiting[key]) != record["repeats"]:
            return None
        candidate = _candidate(self._waiting.pop(key))
        if self.description["command"] == "sweep":
            # Under successive halving, a later stage's result replaces the setting's earlier one.
            if any(s.trial == candidate.trial and s.stage > candidate.stage for s in self._best):
                return candidate
            self._best = [each for each in self._best if each.trial != candidate.trial]
            self._insert(candidate)
            del self._best[2 * LISTED_SETTINGS :]
        elif candidate.stage == RANKING:
            self._insert(candidate)
        return candidate

    def _insert(self, candidate: Candidate) -> None:
        higher = self.description["higher_is_better"]
        insort(self._best, candidate, key=lambda each: each.order(higher))

    def ranking(self) -> list[Record]:
        listed = LISTED_SETTINGS if self.description["command"] == "sweep" else None
        return ranked(self._best)[:listed]


def _ties(first: Candidate, second: Candidate) -> bool:
    comparable = (first.stage, first.seeds) == (second.stage, second.seeds)
    scores = [[score for score in each.scores if score is not None] for each in (first, second)]
    return comparable and are_tied(*scores)


def ranked(candidates: Iterable[Candidate]) -> list[Record]:
    """Sorted candidates as dicts, with `rank`, `tied` and `tied_with_best`. Settings tied with
    their group's best share its rank. The first that is significantly worse starts a new group."""
    entries: list[Record] = []
    leaders: list[Candidate] = []
    rank = 0
    for place, candidate in enumerate(candidates, 1):
        if candidate.mean is None:
            entries.append({"rank": None, "tied_with_best": False, **asdict(candidate)})
            continue
        if not leaders or not _ties(leaders[-1], candidate):
            leaders.append(candidate)
            rank = place
        close = _ties(leaders[0], candidate)
        entries.append({"rank": rank, "tied_with_best": close, **asdict(candidate)})
    sharing = Counter(entry["rank"] for entry in entries if entry["rank"])
    return [entry | {"tied": sharing[entry["rank"]] > 1} for entry in entries]


def spelled(value: Any) -> str:
    """A swept value, as `--grid` takes it."""
    if isinstance(value, list | tuple):
        whole = all(isinstance(item, int) for item in value)
        return ("x".join(map(str, value)) or "none") if whole else f"[{','.join(value)}]"
    if isinstance(value, dict):
        return f"[{','.join(f'{name}={spelled(item)}' for name, item in value.items())}]"
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def label(params: dict[str, Any]) -> str:
    """A setting in one line."""
    return " ".join(f"{key.removeprefix('opt_arg.')}={spelled(v)}" for key, v in params.items())
