"""The short cut for a few rows gives what the general reader gives."""

import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mlcli
from mlcli.models.supervised.prepared import few_records

pytestmark = pytest.mark.sanitized
random = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "size": random.normal(size=900),
        "age": np.where(random.random(900) < 0.1, np.nan, random.integers(0, 60, 900)),
        "member": random.random(900) < 0.4,
        "colour": random.choice(["red", "green", "1", None], 900),
        "shop": [f"s{number}" for number in random.zipf(1.3, 900) % 300],
        "grade": random.integers(1, 5, 900),
    }
)
TARGET = FRAME["size"] + (FRAME.grade % 2 == (FRAME.colour == "red")) * 3
RECORDS = FRAME.to_dict("records")


@pytest.fixture(scope="module", params=["classes", "amounts", "linear"])
def model(request):
    options = {"categorical": "grade", "epochs": 2, "threads": 1, "test_size": 0}
    if request.param == "linear":
        return mlcli.train(FRAME, TARGET, model="linear", recipe="plain", categorical="grade")
    targets = TARGET > 1 if request.param == "classes" else np.exp(TARGET)
    return mlcli.train(FRAME, targets, sparse=True, ensemble=2, hidden=[16], **options)


def outcome(model, data):
    method = model.predict if model.classes is None else model.predict_proba
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            return method(data).tolist(), [str(each.message) for each in caught]
        except mlcli.InputError as error:
            return str(error)


def as_columns(records):
    return {name: [record[name] for record in records] for name in records[0]}


def test_usual_rows_take_the_short_cut_to_the_same_bits(model):
    taken = [row for row in RECORDS[:90] if model._prepared.predict([row], proba=False)][:50]
    assert len(taken) == 50
    expected = outcome(model, as_columns(taken))
    assert not expected[1]
    assert outcome(model, taken) == outcome(model, pd.DataFrame(taken)) == expected
    assert [outcome(model, row)[0][0] for row in taken] == expected[0]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.sampled_from(list(FRAME)),
    st.sampled_from(
        [None, np.nan, np.inf, 1e9, 10**30, 0, 1, 2.0, 2.5, True, False, "1", "red", "RED", ""]
    ),
)
def test_any_cell_gives_the_same_answer_warning_or_error(model, name, cell):
    row = RECORDS[0] | {"shop": "s1", name: cell}
    assert outcome(model, row) == outcome(model, as_columns([row]))


def test_threads_share_a_model(model):
    rows = [row | {"shop": "s1"} for row in RECORDS[:200]]
    with ThreadPoolExecutor(4) as pool:
        found = np.concatenate(list(pool.map(model.predict, rows)))
    assert found.tolist() == model.predict(as_columns(rows)).tolist()


def test_a_frame_with_a_repeated_name_is_left_to_the_reader():
    assert few_records(FRAME.head(2).rename(columns={"age": "size"})) is None


MOMENTS = pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(0, 10**8, 900), "s")
SPELLED = pd.DataFrame(
    {
        "at": MOMENTS.where(random.random(900) > 0.1),
        "day": MOMENTS.strftime("%d/%m/%Y"),
        "utc": MOMENTS.strftime("%Y-%m-%dT%H:%M+01:00"),
        "price": [f"${each:,.2f}" for each in random.uniform(0, 9000, 900)],
        "share": [f"{each:.1f}%" for each in random.uniform(0, 90, 900)],
        "colour": FRAME.colour.fillna("blue"),
    }
)


@pytest.fixture(scope="module")
def dated():
    targets = (MOMENTS.month % 2 == 0) == (SPELLED.colour == "red").to_numpy()
    options = {"epochs": 2, "threads": 1, "test_size": 0}
    return mlcli.train(SPELLED, targets, sparse=True, ensemble=2, hidden=[16], **options)


def test_dates_and_amounts_take_the_short_cut_to_the_same_bits(dated):
    frame = SPELLED.head(50)
    assert dated._prepared.predict(few_records(frame), proba=False)
    expected = outcome(dated, dict(frame.items()))
    assert outcome(dated, frame) == expected
    assert [outcome(dated, row)[0][0] for row in frame.to_dict("records")] == expected[0]


ODD_CELLS = [
    *(None, np.nan, 0.4, 12, True, "", "NA", "12", "1,234", "$1.234", "€5", "5%", "4,5%", "2 kg"),
    *("02/03/2021", "02.03.2021", "02/13/2021", "02/03/21", "2021-02-30", "Mar 2021", "10:30"),
    *("2021-02-03 10:30", "2021-02-03T10:30Z", "2021-02-03 10:30 IST", "1900-01-01", pd.NaT),
    *(MOMENTS[0].date(), MOMENTS[0].to_pydatetime(), MOMENTS[0].tz_localize("Asia/Tokyo")),
]


@pytest.mark.parametrize("name", SPELLED.columns[:-1])
def test_any_date_or_amount_gives_the_same_answer_warning_or_error(dated, name):
    usual = SPELLED.dropna().to_dict("records")[0]
    for cell in ODD_CELLS:
        for rows in ([usual | {name: cell}], [usual, usual | {name: cell}]):
            if dated._prepared.predict(rows, proba=False):
                assert outcome(dated, rows) == outcome(dated, as_columns(rows)), cell
