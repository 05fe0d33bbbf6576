from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jobhost.datajobs.importing.numbers import Integer, Number
from jobhost.datajobs.importing.times import Date, Moment, Time
from jobhost.datajobs.importing.values import Boolean, Unfit


def number(mark=None, comma_delimited=False):
    return Number(mark, comma_delimited=comma_delimited, digits=12, scale=3)


def small():
    return Integer(None, comma_delimited=True, allowed=range(-32768, 32768))


@pytest.mark.parametrize(
    ("reader", "cells", "values"),
    [
        (number(), ["1.234", "0.5", " ", "12,34,567", "5-", "−1e2"], ["1.234", "0.5", None, "1234567", "-5", "-100"]),
        (number(), ["1.234", "1 234,5", "1'000"], ["1234", "1234.5", "1000"]),
        (number(comma_delimited=True), ["1.234"], ["1.234"]),
        (small(), ["+007", "5.0", "32767"], ["7", "5", "32767"]),
        (Date(None), ["01/02/2024", "13/02/2024"], ["2024-02-01", "2024-02-13"]),
        (Date(None), ["20240105", "5-Jan-24", "January 5, 2024", "2024年1月5日", "2024/1/5 0:00"], ["2024-01-05"] * 5),
        (Date("dmy"), ["05.01.24", "05012024", "2024-01-05"], ["2024-01-05"] * 3),
        (Date("ymd"), ["24-Jan-05", "05-Jan-2024"], ["2024-01-05"] * 2),
        (Moment(None, None, with_zone=False), ["1/13/2024 12:05 AM"], ["2024-01-13 00:05:00"]),
        (Time(), ["1:05 pm"], ["13:05:00"]),
        (Boolean(), ["TRUE", " n", ""], ["1", "0", None]),
    ],
)
def test_what_has_one_meaning_is_read(reader, cells, values):
    assert list(reader.read(cells)) == values


@pytest.mark.parametrize(
    ("reader", "cells", "reason"),
    [
        (number(), ["1.234"], "ambiguous"),
        (number(), ["1.5", "1,5"], "other values"),
        (number(","), ["1.5"], "source.decimal"),
        *[(number(), [cell], "not a number") for cell in ("5%", "-", "1\x002", "NaN", "1,2,3")],
        (number(), ["1" * 13], "too large"),
        (small(), ["32768"], "between"),
        (small(), ["1.5"], "whole"),
        (small(), ["1.2E+3"], "exponent"),
        (Date(None), ["15/03/24"], "ambiguous"),
        (Date(None), ["13/01/2024", "01/13/2024"], "other values"),
        (Date(None), ["2024-01-05 10:00"], "time of day"),
        *[(Date(None), [cell], "not a date") for cell in ("2024-02-30", "45000", "113/01/02")],
        (Moment(None, None, with_zone=False), ["2024-02-30 00:00:00"], "not a date"),
    ],
)
def test_anything_else_is_refused(reader, cells, reason):
    with pytest.raises(Unfit, match=reason):
        reader.read(cells)


@given(st.lists(st.decimals(-(10**9), 10**9, places=3), min_size=1), st.sampled_from([",.", ".,", " ,"]), st.booleans())
def test_a_number_is_never_misread(numbers, marks, grouped):
    cells = [f"{each:{',' if grouped else ''}f}".translate(str.maketrans(",.", marks)) for each in numbers]
    assert list(map(Decimal, number(marks[1]).read(cells))) == numbers
    try:
        assert list(map(Decimal, number().read(cells))) == numbers
    except Unfit as unfit:
        assert "ambiguous" in str(unfit)
