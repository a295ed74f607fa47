"""Data frames from pandas, Polars and PyArrow keep their column names and values."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import dpmm
from dpmm.sklearn import DPGaussianMixture
from tests.helpers import SHORT_RUN

COLUMNS = {"größe": [1.5, None, 4.0, 2.5, 8.0], "count": [3, 1, None, 7, 2], "flag": [True, False, True, None, False]}
EXPECTED_VALUES = np.array([[np.nan if cell is None else cell for cell in column] for column in COLUMNS.values()]).T
FRAME_CONSTRUCTORS = {"pandas": pd.DataFrame, "polars": pl.DataFrame, "table": pa.table, "batch": pa.record_batch}
TEMPORAL_VALUES = [dt.date(2024, 1, 2), dt.datetime(2024, 1, 2), dt.time(3), dt.timedelta(3)]


@pytest.mark.parametrize("build_frame", FRAME_CONSTRUCTORS.values(), ids=FRAME_CONSTRUCTORS)
def test_names_and_missing_cells_are_kept(build_frame):
    posterior = dpmm.sample(build_frame(COLUMNS), **SHORT_RUN)
    assert posterior.columns == tuple(COLUMNS)
    np.testing.assert_array_equal(posterior.data, EXPECTED_VALUES)
    reordered = build_frame({"day": [TEMPORAL_VALUES[0]] * 5} | dict(reversed(COLUMNS.items())))
    np.testing.assert_array_equal(posterior.logpdf(reordered), posterior.logpdf(EXPECTED_VALUES))


@pytest.mark.parametrize("build_frame", FRAME_CONSTRUCTORS.values(), ids=FRAME_CONSTRUCTORS)
@pytest.mark.parametrize("value", [*TEMPORAL_VALUES, [1, 2], "text"], ids=repr)
def test_non_numeric_column_is_rejected_by_name(value, build_frame):
    for columns in (COLUMNS, {}):
        frame = build_frame(columns | {"other": [value] * 5})
        with pytest.raises(TypeError, match="column 'other'"):
            dpmm.sample(frame, dpmm.NormalWishart(), column_types="continuous")
        with pytest.raises(TypeError, match="column 'other'"):
            DPGaussianMixture().fit(frame)


@pytest.mark.parametrize("build_frame", FRAME_CONSTRUCTORS.values(), ids=FRAME_CONSTRUCTORS)
def test_decimal_column_is_numeric(build_frame):
    frame = build_frame({"price": [Decimal("1.50"), None, Decimal("2.25")]})
    np.testing.assert_array_equal(dpmm.sample(frame, **SHORT_RUN).data[:, 0], [1.5, np.nan, 2.25])


def test_series_name_is_column_name():
    for series in (pd.Series(EXPECTED_VALUES[:, 0], name="mass"), pl.Series("mass", EXPECTED_VALUES[:, 0])):
        assert dpmm.sample(series, **SHORT_RUN).columns == ("mass",)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (np.array([("2024-01-02",)], [("day", "M8[ns]")]), "'day' holds dates"),
        (pl.LazyFrame(COLUMNS), "collect"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "duplicate column names.*'a'"),
        (pd.DataFrame([[1, 2]], columns=[1, "1"]), "duplicate column names.*'1'"),
    ],
    ids=range(4),
)
def test_invalid_table_error_names_cause(table, message):
    with pytest.raises((TypeError, ValueError), match=message):
        dpmm.sample(table)


@pytest.mark.parametrize("fit", [dpmm.sample, DPGaussianMixture().fit], ids=["sample", "estimator"])
def test_row_limit_is_checked_before_copying(fit):
    with pytest.raises(ValueError, match="rows must be at most 100,000,000"):
        fit(np.broadcast_to(np.float32(1), (10**12, 2)))  # a copy would raise MemoryError
