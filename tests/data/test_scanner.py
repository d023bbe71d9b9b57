"""The fast parser gives the bits that Python and Arrow give, or leaves the text to Arrow."""

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from mlcli.data import limits
from mlcli.data.readers.text.content import Body
from mlcli.data.readers.text.parser import Parser
from mlcli.data.readers.text.scanner import NotPlainError, scan
from mlcli.engine.scanning import survey_text


def body(text, width):
    return Body(text.encode(), 0, len(text.encode()), ",", ".", width, '"' in text)


def assert_as_python(cells):
    (batch,) = scan(body("\n".join(cells), 1), [0], {0}, stream=False)
    assert batch[0].tobytes() == np.array([float(cell) for cell in cells]).tobytes()


@pytest.mark.parametrize("style", ["{!r}", "{:.18e}", "{:.16E}", "{:+.3g}"])
def test_numbers_of_every_size_round_as_in_python(style):
    random = np.random.default_rng(0)
    sizes = 10.0 ** np.concatenate(
        [random.integers(-320, 307, 5000), random.integers(-30, 30, 30_000)]
    )
    assert_as_python([style.format(x) for x in (random.normal(size=len(sizes)) * sizes).tolist()])


@pytest.mark.sanitized
def test_halfway_cases_round_to_even():
    ties = [f"{2**52 + step}.{tail}" for step in range(4) for tail in ("5", "499", "501", "500")]
    assert_as_python([*ties, str(2**53 + 1), "-0", "0e999", "1.", ".5", "0." + "0" * 30 + "123"])


@pytest.mark.sanitized
@settings(max_examples=500)
@example(["1,a\r\n", " NA,\n", "nan,é"])
@example(['1,"a, ""b"""\r\n', '2,""\n', "3,c\n", '4,"c"'])
@example(['1,"a\n2,b"\n'])
@given(
    st.lists(
        st.sampled_from(
            [*'10,,\n\n\r".-+e ?é', "NA", "nan", "1,a\n", '1,"', '""', '"\n', "9" * 19]
        ),
        min_size=1,
        max_size=9,
    )
)
def test_what_is_scanned_is_what_arrow_parses(pieces):
    table = body("".join(pieces), 2)
    try:
        (scanned,) = scan(table, [0, 1], {0}, stream=False)
    except NotPlainError:
        return
    (parsed,) = Parser(table, [0, 1], set(), skip_bad=False).batches(0, ValueError, stream=False)
    numbers = [float("nan" if c.strip() in ("", "NA", "?") else c) for c in parsed[0].tolist()]
    np.testing.assert_array_equal(scanned[0], numbers)
    assert scanned[1].tolist() == parsed[1].tolist()


@pytest.mark.sanitized
def test_words_are_joined_across_blocks(monkeypatch):
    rows = [(f"a{row // 2}", f"a{row % 5}") for row in range(70_000)]
    table = body("".join(f"{a},skipped,{b}\n" for a, b in rows), 3)
    monkeypatch.setattr(limits, "ROW_BYTES", 2**15)
    (batch,) = scan(table, [0, 2], set(), stream=False)
    assert list(zip(batch[0].tolist(), batch[2].tolist(), strict=True)) == rows
    streamed = scan(table, [0], set(), stream=True)
    assert [cell for each in streamed for cell in each[0].tolist()] == [a for a, _ in rows]


@pytest.mark.sanitized
@given(
    st.lists(st.sampled_from([b"\n", b"\r", b"\r\n", b'"', b"\xe9", b" ", b"b" * 15, b"\n" * 5000]))
)
def test_the_survey_counts_as_python_does(pieces):
    text = b"".join(pieces)
    expected = (len((text + b".").splitlines()) - 1, b'"' in text, text.isascii(), b' "' in text)
    assert survey_text(np.frombuffer(text, np.uint8)) == expected
