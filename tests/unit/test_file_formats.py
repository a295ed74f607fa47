"""Compressed files, saved indexes, formulas, summary rows and corrupted files."""

import bz2
import gzip
import io
import lzma
import zipfile
from compression import zstd
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
import xlsxwriter
from numpy.testing import assert_array_equal

import dpmm
from dpmm.data import limits

FRAME = pd.DataFrame(dpmm.datasets.groups(40).X.round(2), columns=["x", "y"])
CSV = FRAME.to_csv(index=False).encode()
IRIS = pd.DataFrame(dpmm.datasets.iris().X, columns=list("abcd"))
SPECIES = dpmm.datasets.iris().labels


@pytest.fixture
def read_content(tmp_path):
    def write_and_read(name, content, **settings):
        (tmp_path / name).write_bytes(content)
        return dpmm.read_table(tmp_path / name, **settings)

    return write_and_read


def build_zip(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def capture_bytes(write):
    buffer = io.BytesIO()
    write(buffer)
    return buffer.getvalue()


EQUIVALENT_FILES = {
    "data.csv.gz": gzip.compress(CSV),
    "data.CSV.BZ2": bz2.compress(CSV),
    "data.csv.xz": lzma.compress(CSV),
    "data.csv.zst": zstd.compress(CSV),
    "data.zip": build_zip({"dir/": "", "__MACOSX/dir/._data.csv": "\0", "dir/data.csv": CSV}),
    "data.parquet.gz": gzip.compress(FRAME.to_parquet()),
    "data.xlsx": capture_bytes(lambda buffer: FRAME.to_excel(buffer, index=False, engine="openpyxl")),
    "data.txt": ("\ufeff" + CSV.decode().replace(",", "\t")).encode("utf-16-le"),
    "data.tsv.gz": gzip.compress(("\ufeff" + CSV.decode()).encode("utf-16-be")),
}


@pytest.mark.parametrize("name", EQUIVALENT_FILES)
def test_compressed_and_utf16_files_are_read(name, read_content):
    data = read_content(name, EQUIVALENT_FILES[name])
    assert (data.name, data.columns) == ("data", ("x", "y"))
    assert_array_equal(data.X, FRAME)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("data.json", FRAME.to_json().encode(), "is JSON"),
        ("data.json", FRAME.to_json(orient="records", indent=2).encode(), "is JSON"),
        ("data.txt", FRAME.to_json(orient="values", indent=2).encode(), "is JSON"),
        ("data.jsonl", FRAME.to_json(orient="records", lines=True).encode(), "is JSON"),
        ("data.csv", b"x,note\n1,a\n2," + b"a" * 200_000 + b"\n", "row 3 has a cell longer than.*characters$"),
        ("data.csv", b'x,note\n1,"a\n' + b"2,b\n" * 50_000, "row 2 .*quotation mark that is not closed"),
        ("data.zip", build_zip({"a.csv": CSV, "b.csv": CSV}), "holds 2 files.*a.csv"),
        ("data.csv.gz", gzip.compress(CSV)[:-20], "not a readable .gz file"),
        ("data.tar.gz", gzip.compress(b"data.csv"), ".tar is not a supported format"),
        ("data.rds", gzip.compress(CSV), "format is not supported"),
    ],
    ids=range(10),
)
def test_unreadable_file_error_names_cause(name, content, message, read_content):
    with pytest.raises(ValueError, match=message):
        read_content(name, content)


def test_bracketed_header_is_not_json(read_content):
    assert read_content("data.csv", b"[1],[2]\n1.5,2\n3,4\n").columns == ("[1]", "[2]")


@pytest.mark.parametrize("name", ["data.csv.gz", "data.zip", "data.xlsx", "data.parquet", "data.npy"])
def test_corrupted_file_raises_value_error(name, read_content):
    originals = {
        "data.parquet": FRAME.to_parquet(),
        "data.npy": capture_bytes(lambda buffer: np.save(buffer, FRAME[:3])),
    }
    original, rng, error_count = (EQUIVALENT_FILES | originals)[name], np.random.default_rng(0), 0
    for _ in range(100):
        content = bytearray(original)
        content[rng.integers(len(content))] ^= rng.integers(1, 256)
        try:
            read_content(name, content)
        except ValueError:
            error_count += 1
    assert error_count > 10


@pytest.mark.parametrize(
    ("index", "first_id"),
    [
        (pd.Index(np.arange(40) ** 2 + 100, name="patient"), "100"),
        (pd.Index(np.arange(40) / 8 + 0.5, name="time"), "0.5"),
        (pd.RangeIndex(5, 45, name="patient"), "5"),
        (pd.MultiIndex.from_product([range(3, 7), range(10)], names=["site", "visit"]), "3, 0"),
        (pd.MultiIndex.from_product([range(3, 7), range(10)]), "3, 0"),
    ],
)
def test_parquet_index_identifies_rows(index, first_id, read_content):
    data = read_content("data.parquet", FRAME.set_index(index).to_parquet())
    assert (data.columns, data.ids[0]) == (("x", "y"), first_id)


def test_parquet_index_level_can_be_selected(read_content):
    content = FRAME.set_index(pd.MultiIndex.from_product([range(4), range(10)], names=["site", "dose"])).to_parquet()
    data = read_content("data.parquet", content, label="site", columns=["x", "dose"])
    assert (data.columns, data.labels[-1], data.ids) == (("x", "dose"), 3, None)


def test_unnamed_multiindex_in_csv_identifies_rows(read_content):
    data = read_content(
        "data.csv", FRAME.set_index(pd.MultiIndex.from_product([range(4), range(10)])).to_csv().encode()
    )
    assert (data.columns, data.ids[11]) == (("x", "y"), "1, 1")


def test_parquet_temporal_columns_are_excluded(read_content):
    types = [pa.date32(), pa.timestamp("ms"), pa.time32("s"), pa.duration("s")]
    columns = {
        str(arrow_type): pa.array(np.arange(40, dtype=f"i{arrow_type.byte_width}")).cast(arrow_type)
        for arrow_type in types
    }
    content = pa.table(FRAME.to_dict("list") | columns).to_pandas(types_mapper=pd.ArrowDtype).to_parquet()
    assert read_content("data.parquet", content).columns == ("x", "y")


def write_formulas_with_openpyxl(buffer, rows):
    workbook = openpyxl.Workbook()
    for row in rows:
        workbook.active.append(row)
    workbook.save(buffer)


def write_formulas_with_xlsxwriter(buffer, rows, cached_value=0):
    with xlsxwriter.Workbook(buffer) as workbook:
        sheet = workbook.add_worksheet()
        sheet.add_write_handler(
            str,
            lambda sheet, i, j, text, *_: sheet.write_formula(i, j, text, None, cached_value) if "=" in text else None,
        )
        for index, row in enumerate(rows):
            sheet.write_row(index, 0, row)


FORMULA_ROWS = [["x", "y"], [1.5, 3], [2.5, "=A3*2"], [4, "=A4*2"]]


@pytest.mark.parametrize("write", [write_formulas_with_openpyxl, write_formulas_with_xlsxwriter])
def test_formula_without_cached_value_is_rejected(write, read_content):
    content = capture_bytes(lambda buffer: write(buffer, FORMULA_ROWS))
    for settings in ({}, {"label": "y"}):
        with pytest.raises(ValueError, match="row 3, column 'y' is a formula with no cached value"):
            read_content("data.xlsx", content, **settings)
    assert read_content("data.xlsx", content, exclude="y").columns == ("x",)


def test_formula_with_cached_value_is_read(read_content):
    content = capture_bytes(lambda buffer: write_formulas_with_xlsxwriter(buffer, FORMULA_ROWS, 7))
    assert_array_equal(read_content("data.xlsx", content).X[:, 1], [3, 7, 7])


LABEL_COLUMNS = {
    "classes": SPECIES,
    "IDs": [f"S{index:03}" for index in range(150)],
    "names": ["".join(letters) for letters in np.random.default_rng(0).choice(list("abcdefgh"), (150, 7))],
    "notes": [""] * 150,
}
FOOTERS = [
    {"Avg": "mean"},
    {"SD": "std"},
    {"Min": "min"},
    {"Max": "max"},
    {"Écart type": "std"},
    {"平均": "mean"},
    {"s.e.": "sem"},
    {"n": "count", "Mittelwert": "mean", "Min": "min", "Max": "max"},
]


@pytest.mark.parametrize("labels", LABEL_COLUMNS.values(), ids=LABEL_COLUMNS)
@pytest.mark.parametrize("footer", FOOTERS, ids=" ".join)
def test_summary_rows_are_recognised_by_value(footer, labels, read_content):
    summary = IRIS.agg(list(footer.values())).round(2).assign(name=list(footer))
    content = pd.concat([IRIS.assign(name=labels), summary]).to_csv(index=False).encode()
    with pytest.raises(ValueError, match=f"row 152 looks like a summary.*footer={len(footer)} "):
        read_content("data.csv", content)
    assert_array_equal(read_content("data.csv", content, footer=len(footer)).X, IRIS)


def test_unlabelled_summary_rows_are_recognised_in_parquet(read_content):
    content = pd.concat([IRIS, IRIS.describe()], ignore_index=True).to_parquet()
    with pytest.raises(ValueError, match="footer=8 "):
        read_content("data.parquet", content)
    assert_array_equal(read_content("data.parquet", content, footer=8).X, IRIS)


def test_observation_named_like_statistic_is_kept(read_content):
    content = FRAME.assign(name=[*LABEL_COLUMNS["names"][:38], "Min", "Max"]).to_csv(index=False).encode()
    assert len(read_content("data.csv", content)) == 40


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["ratings", "sparse counts", "sorted", "rounded"])
def test_final_data_rows_are_not_detected_as_summary(kind, read_content):
    rng = np.random.default_rng(0)
    for _ in range(40):
        shape = rng.integers(8, 200), rng.integers(1, 20)
        values = {
            "ratings": np.clip(np.round(3 + rng.normal(size=(shape[0], 1)) + 0.5 * rng.normal(size=shape)), 1, 5),
            "sparse counts": rng.poisson(0.3, shape),
            "sorted": np.sort(rng.normal(size=shape).round(1), axis=0),
            "rounded": rng.lognormal(2, 1, shape).round(),
        }[kind]
        assert (
            len(read_content("data.csv", pd.DataFrame(values).add_prefix("x").to_csv(index=False).encode())) == shape[0]
        )


def test_row_limit_is_checked_before_loading(tmp_path, read_content, monkeypatch):
    with Path(tmp_path / "header.npy").open("wb") as file:  # header only: loading raises another error
        np.lib.format.write_array_header_1_0(file, {"descr": "<f8", "fortran_order": False, "shape": (10**12, 2)})
    with pytest.raises(ValueError, match="rows must be at most 100,000,000"):
        dpmm.read_table(tmp_path / "header.npy")
    monkeypatch.setattr(limits, "MAX_ROWS", 30)
    for name in ("data.csv.gz", "data.parquet.gz"):
        with pytest.raises(ValueError, match="rows must be at most 30"):
            read_content(name, EQUIVALENT_FILES[name])
