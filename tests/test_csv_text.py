import csv
import io
import math

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from wowcast.outputs.csv_text import csv_rows


def cells(**columns):
    return list(csv.reader(io.StringIO(bytes(csv_rows(pa.record_batch(columns))).decode(), newline="")))


@given(st.lists(st.text(st.sampled_from("=+-@\t\r\n\",'; aé😀\x00")), min_size=1))
def test_text_reads_back_and_never_starts_a_formula(texts):
    safe = ["'" + text if text.startswith(tuple("=+-@\t\r\n")) else text for text in texts]
    assert cells(a=texts, n=[-1] * len(texts), b=texts) == [[text, "-1", text] for text in safe]


@given(st.floats(-1e15, 1e15))
def test_numbers_keep_six_digits(value):
    [[written, _]] = cells(x=[value], y=[""])
    assert float(written) == pytest.approx(value, rel=5.1e-6, abs=1e-18)


@pytest.mark.parametrize(
    ("name", "value", "written"),
    [
        ("time", 1404502139.0, "1404502139"),
        ("time", 1404502139.12349, "1404502139.123"),
        ("x", 0.1, "0.1"),
        ("x", 0.99999999, "1"),
        ("x", -2 / 3, "-0.666667"),
        ("x", 1.5e-9, "0.0000000015"),
        ("x", 123456789012, "123456789012"),
        ("x", True, "1"),
        ("x", math.nan, ""),
        ("x", None, ""),
    ],
)
def test_how_numbers_are_spelled(name, value, written):
    assert cells(**{name: [value], "y": ["y"]}) == [[written, "y"]]
