"""Counts and lists of users' values, as they appear in messages."""

from collections.abc import Sequence


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def counted_features(dense: int, sparse: int) -> str:
    counts = {"feature": dense, "sparse feature": sparse}
    return ", ".join(counted(count, noun) for noun, count in counts.items() if count)


def shortened(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 3] + "..."


def quoted(value: str) -> str:
    """Shortened, and with control characters spelled out."""
    return repr(shortened(value, 60))


def some(values: Sequence[str], shown: int = 6) -> str:
    listed = ", ".join(map(quoted, values[:shown]))
    return listed if len(values) <= shown else f"{listed} and {len(values) - shown:,} more"


def signed(value: float) -> str:
    """With a sign, and two significant digits or the whole units."""
    return f"{value:+,.0f}" if 10 <= abs(value) < 1e15 else f"{value:+.2g}"
