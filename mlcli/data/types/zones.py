"""Time zones. A zone is an offset such as +01:00, a name such as Europe/Paris, or "" for none."""

import re
from collections.abc import Collection
from datetime import datetime, timedelta, tzinfo
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from mlcli.data.types.format import Format

UTC, SEVERAL = "+00:00", "several"
# The North American names are those of RFC 5322.
_NAMES = {
    UTC: "Z UT UTC GMT WET Etc/UTC",
    "+01:00": "CET MEZ WEST BST",
    "+02:00": "CEST MESZ EET SAST",
    "+03:00": "EEST MSK",
    "+08:00": "HKT SGT AWST",
    "+09:00": "JST KST",
    "+10:00": "AEST",
    "+11:00": "AEDT",
    "+12:00": "NZST",
    "+13:00": "NZDT",
    "-04:00": "EDT",
    "-05:00": "EST CDT",
    "-06:00": "CST MDT",
    "-07:00": "MST PDT",
    "-08:00": "PST AKDT",
    "-09:00": "AKST",
    "-10:00": "HST",
}
_OFFSETS = {name: offset for offset, names in _NAMES.items() for name in names.split()}
_OFFSET = r"(?:UTC|GMT)? ?([-+])(\d\d?):?(\d\d)?(?: ?[(\[]?[A-Z][\w/ +-]*[)\]]?)?"
_PLACE = r"[A-Z]\w{1,20}(?:/[A-Z][\w+-]{1,30}){1,2}"
# Such as IST, which India, Ireland and Israel share.
_OTHER_NAME = re.compile(r"[A-Z]{2,4}T")


def _rules(name: str) -> tzinfo | None:
    if not re.fullmatch(_PLACE, name, re.ASCII):
        return None
    from zoneinfo import ZoneInfo

    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        return None


@lru_cache(maxsize=1024)
def parse_zone(text: str) -> str | None:
    """The zone that follows a time of day, or None if the text is no zone."""
    if found := re.fullmatch(_OFFSET, text):
        offset = f"{found[1]}{int(found[2]):02}:{found[3] or '00'}"
        return UTC if offset == "-00:00" else offset
    name = text.strip("[]()")
    if not name or _OTHER_NAME.fullmatch(name) or name in _OFFSETS:
        return _OFFSETS.get(name, name)
    return name if _rules(name) else None


@lru_cache(maxsize=1024)
def _offset(zone: str) -> int | tzinfo:
    """Seconds ahead of UTC, or the rules of a place. An unknown offset counts as 0."""
    if found := re.fullmatch(_OFFSET, zone):
        return int(found[1] + "1") * (int(found[2]) * 3600 + int(found[3] or 0) * 60)
    return _rules(zone) or 0


def _ahead(seconds: float, zone: str) -> float:
    """How far the zone's clock is ahead of UTC when it shows these seconds since 1970."""
    if isinstance(offset := _offset(zone), int):
        return offset
    if not abs(seconds) < 6e10:
        return 0  # Missing, or outside the years that `datetime` holds.
    shift = offset.utcoffset(datetime(1970, 1, 1) + timedelta(seconds=seconds))
    return shift.total_seconds() if shift else 0


def to_utc(seconds: float, zone: str) -> float:
    """From seconds since 1970 on the zone's clock."""
    return seconds - _ahead(seconds, zone)


def all_to_utc(seconds: NDArray[np.float64], zone: str) -> NDArray[np.float64]:
    """The same for many. Only on days when a place's clocks change is each one looked up."""
    if isinstance(offset := _offset(zone), int):
        return seconds - offset
    days, codes = np.unique(np.floor(seconds / 86400) * 86400, return_inverse=True)
    first, last = (
        np.array([_ahead(day + end, zone) for day in days.tolist()]) for end in (0, 86400)
    )
    values: NDArray[np.float64] = seconds - first[codes]
    changing = (first != last)[codes]
    values[changing] = [to_utc(each, zone) for each in seconds[changing].tolist()]
    return values


def common_zone(zones: Collection[str]) -> str:
    named = set(zones) - {""}
    return SEVERAL if len(named) > 1 else next(iter(named), "")


def zone_conflict(known: Format, zones: Collection[str]) -> tuple[str, str] | None:
    """One of `zones` whose times cannot be compared with the column's others, and why."""
    if known.version < 2:
        return None
    named = sorted(set(zones) - {""})
    if not known.zone:
        problem = "has a time zone, but the training data had none. Write it as in training."
        return next(((zone, problem) for zone in named if zone != UTC), None)
    every = {*named, known.zone}
    if "" in zones and (len(every) > 1 or known.zone == SEVERAL):
        return "", "has no time zone, and the column has had several. Add its offset, as in +01:00."
    if named and len(every) > 1 and (unknown := sorted(filter(_OTHER_NAME.fullmatch, every))):
        problem = f"is among times in {unknown[0]} and in other zones. Write offsets, as in +01:00."
        return unknown[0] if unknown[0] in named else named[0], problem
    return None
