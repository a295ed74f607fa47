"""`read_table` on delimited text, NumPy, Parquet and Excel files."""

import datetime
import sys

import numpy as np
import pytest
from dpmm.experiments.reading import read_table
from numpy.testing import assert_array_equal

nan = np.nan
X = [[1.5, 1200], [-2.25, 30], [0.125, 4], [7, 58], [3.5, 61]]
DATA_LINES = "1.5,1200\n-2.25,30\n0.125,4\n7,58\n3.5,61\n"
STANDARD_CSV = "x,y\n" + DATA_LINES
DECIMAL_COMMA_CSV = STANDARD_CSV.replace(",", ";").replace(".", ",")


def format_lines(template, text=DATA_LINES):
    return "".join(template.format(line=line, i=i) + "\n" for i, line in enumerate(text.splitlines(), 1))


@pytest.fixture
def read_content(tmp_path):
    def write_and_read(content, name="données 数据.csv", **settings):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, **settings)

    return write_and_read


EQUIVALENT_TEXTS = {
    "standard": STANDARD_CSV,
    "byte-order mark": "\ufeff" + STANDARD_CSV,
    "CRLF": STANDARD_CSV.replace("\n", "\r\n"),
    "CR": STANDARD_CSV.replace("\n", "\r"),
    "tabs": STANDARD_CSV.replace(",", "\t"),
    "pipes": STANDARD_CSV.replace(",", "|"),
    "aligned": format_lines("  {line} ", STANDARD_CSV.replace(",", "    ")),
    "padded": STANDARD_CSV.replace(",", " , "),
    "semicolons": STANDARD_CSV.replace(",", ";"),
    "decimal commas": DECIMAL_COMMA_CSV,
    "decimal commas and tabs": DECIMAL_COMMA_CSV.replace(";", "\t"),
    "decimal commas and spaces": DECIMAL_COMMA_CSV.replace(";", " "),
    "decimal commas, spaces and a title": "Survey, 2024\n\n" + DECIMAL_COMMA_CSV.replace(";", " "),
    "quoted decimal commas": format_lines('"{line}"', DECIMAL_COMMA_CSV.replace(";", '","')),
    "quoted": format_lines('"{line}"', STANDARD_CSV.replace(",", '","')),
    "sep line": "sep=;\n" + DECIMAL_COMMA_CSV,
    "thousands comma": STANDARD_CSV.replace("1200", '"1,200"'),
    "thousands point": DECIMAL_COMMA_CSV.replace("1200", "1.200"),
    "thousands space": DECIMAL_COMMA_CSV.replace("1200", "1\u202f200,0"),
    "typographic minus": STANDARD_CSV.replace("-", "−"),
    "title": "Field survey\n" + STANDARD_CSV,
    "title with a comma": "Field survey, north\n\n" + STANDARD_CSV,
    "title from a spreadsheet": "Field survey,\n,\n" + STANDARD_CSV,
    "title with spaces": "The field survey of 2024\n" + STANDARD_CSV.replace(",", " "),
    "metadata": "Operator,Ann\nRun,7\n\n" + STANDARD_CSV,
    "comments": "# two words\n# x y\n" + DATA_LINES.replace(",", " "),
    "blank lines": "\n" + STANDARD_CSV.replace("\n", "\n\n") + ",\n  \n",
    "trailing delimiters": format_lines("{line},", STANDARD_CSV),
    "trailing delimiters on the data": "x,y\n" + format_lines("{line},"),
    "R write.csv": '"","x","y"\n' + format_lines('"{i}",{line}'),
    "R write.table": '"x" "y"\n' + format_lines('"{i}" {line}').replace(",", " "),
    "R write.table with names": "x\ty\n" + format_lines("car {i},{line}").replace(",", "\t"),
    "pandas index, filtered": ",x,y\n" + format_lines("{i}0,{line}"),
    "pandas index, saved twice": ",Unnamed: 0,x,y\n" + format_lines("{i},{i},{line}"),
    "ID column": "sample_id,x,y\n" + format_lines("10{i},{line}"),
    "text and dates": "x,y,note,day,code\n" + format_lines('{line},"a; b,\nc",0{i}.01.2024,2024_0{i}'),
}


@pytest.mark.parametrize("text", EQUIVALENT_TEXTS.values(), ids=EQUIVALENT_TEXTS)
def test_text_dialects_give_same_table(read_content, text):
    data = read_content(text)
    assert data.columns == ("x", "y")
    assert_array_equal(data.X, X)


@pytest.mark.parametrize(
    ("text", "columns", "expected_values"),
    [
        (DATA_LINES, ("Column 1", "Column 2"), X),
        ("Survey\n" + DATA_LINES, ("Column 1", "Column 2"), X),
        ("Survey,\n,\n" + DATA_LINES, ("Column 1", "Column 2"), X),
        ('Survey\n""\nx\n1.5\n2\n', ("x",), [[1.5], [2]]),
        (format_lines("{line},setosa"), ("Column 1", "Column 2"), X),
        (format_lines("{i},{line}"), ("Column 2", "Column 3"), X),
        ("NA,NA\n1.5,2\n", ("Column 1", "Column 2"), [[nan, nan], [1.5, 2]]),
        (",2\n1.5,3\n4,5\n", ("Column 1", "Column 2"), [[nan, 2], [1.5, 3], [4, 5]]),
        (",0,1\n" + format_lines("{i},{line}"), ("0", "1"), X),
        ("Größe,长度\n" + DATA_LINES, ("Größe", "长度"), X),
        ("a_b & 5% $x^$,Na\n" + DATA_LINES, ("a_b & 5% $x^$", "Na"), X),
        ("x,x\n" + DATA_LINES, ("x (column 1)", "x (column 2)"), X),
        ("x,y\n1,5\n2,25\n", ("x", "y"), [[1, 5], [2, 25]]),
        ("x;y\n3,600;79\n1,800;54\n", ("x", "y"), [[3.6, 79], [1.8, 54]]),
        ("x,y\n1.5,NA\n,2\nNA,NA\n", ("x", "y"), [[1.5, nan], [nan, 2], [nan, nan]]),
        ("x\ty\n\t2\n1\t\n3\t4\n", ("x", "y"), [[nan, 2], [1, nan], [3, 4]]),
        ("x,y\n1.5,2\n", ("x", "y"), [[1.5, 2]]),
        ("1.5\n2\n", ("Column 1",), [[1.5], [2]]),
        ("Speed (km/s)\n1.5\n2\n", ("Speed (km/s)",), [[1.5], [2]]),
        ("Survey of 2024\n\nx\n1.5\n2\n", ("x",), [[1.5], [2]]),
        ("x\n1,5\n2\n3,25\n", ("x",), [[1.5], [2], [3.25]]),
        ("x\n1,5\n2\n3\n4\n", ("x",), [[1.5], [2], [3], [4]]),
        ("x\n1 234,5\n2 000,5\n", ("x",), [[1234.5], [2000.5]]),
        ('x\n1.5\n""\n2\n', ("x",), [[1.5], [nan], [2]]),
        ('"x"\n"1" 1.5\n"2" 2\n', ("x",), [[1.5], [2]]),
    ],
)
def test_header_and_columns_are_inferred(read_content, text, columns, expected_values):
    data = read_content(text)
    assert data.columns == columns
    assert_array_equal(data.X, expected_values)


@pytest.mark.parametrize(
    ("content", "message", "settings", "expected_values"),
    [
        ("1,5\n2,25\n", "'1,5' may be one number or two.*dataset.decimal", {"decimal": "comma"}, [[1.5], [2.25]]),
        ("1,5\n2,25\n", "dataset.delimiter=comma", {"delimiter": "comma"}, [[1, 5], [2, 25]]),
        ("a\tb\n1,200\t3\n", "row 2, column 'a'.*1200 or 1.2.*dataset.decimal", {"decimal": "."}, [[1200, 3]]),
        ("a;b\n1.200;3\n", "row 2, column 'a'.*dataset.decimal", {"decimal": "comma"}, [[1200, 3]]),
        ("2019,2020\n" + DATA_LINES, "row 1.*dataset.header=1", {"header": 1}, X),
        ("0,1\n" + DATA_LINES, "row 1.*dataset.header=1", {"header": True}, X),
        ("x,2020\n" + DATA_LINES, "row 1.*dataset.header=1", {"header": 1}, X),
        ("Title\nn,2019,2020\n" + format_lines("a{i},{line}"), "row 2.*dataset.header=2", {"header": 2}, X),
        ("1,2,3\n5,1,2\n", "dataset.header=false", {"header": False}, [[1, 2, 3], [5, 1, 2]]),
        ("x,y\ncm,g\n" + DATA_LINES, r"row 2, column 'x': 'cm'.*dataset.skip=\[2\]", {"skip": [2]}, X),
        ("Title\nx\n1\n2\n", "dataset.header=2", {"header": 2}, [[1], [2]]),
        ("x y z\n" + DATA_LINES.replace(",", " "), r"row 1 has 3 headings.*dataset.skip=\[1\]", {"skip": 1}, X),
        ("x,y\n\n1,oops\n2,3\n4,5\n", "row 3, column 'y': 'oops'", {"missing": "oops"}, [[1, nan], [2, 3], [4, 5]]),
        ("x,y\n1,5%\n2,3%\n", "row 2, column 'y': '5%'.*dataset.exclude", {"exclude": "y"}, [[1], [2]]),
        ("x,y\n1,5 kg\n2,3 kg\n", "row 2, column 'y': '5 kg'", {"columns": "x"}, [[1], [2]]),
        ("x,y\n1,2\n3,-Inf\n", "row 3, column 'y'.*infinite", {"missing": [np.inf, -np.inf]}, [[1, 2], [3, nan]]),
        (STANDARD_CSV + "9\n", r"row 7 \('9'\) has 1 field.*dataset.skip=\[7\]", {"skip": [7]}, X),
        (STANDARD_CSV + "1,2,3\n", "row 7.*has 3 field", {"footer": 1}, X),
        (STANDARD_CSV + "\nSource: our survey\n", "row 8", {"footer": 1}, X),
        (STANDARD_CSV + "9.875,1353\n", "row 7 looks like a summary.*footer=1", {"footer": 1}, X),
        (STANDARD_CSV + "9.875,1353\n", "dataset.footer=0", {"footer": 0}, [*X, [9.875, 1353]]),
        ("n,x,y\n" + format_lines("a{i},{line}") + "Mean,2,271\nSD,3,520\n", "row 7.*footer=2", {"footer": 2}, X),
        (STANDARD_CSV.encode("utf-16-le"), "row 1.*dataset.encoding", {"encoding": "utf-16-le"}, X),
        (("Größe,y\n" + DATA_LINES).encode("cp1252"), "dataset.encoding.*cp1252", {"encoding": "cp1252"}, X),
    ],
)
def test_ambiguous_input_error_names_resolving_setting(read_content, content, message, settings, expected_values):
    with pytest.raises(ValueError, match=message) as error_info:
        read_content(content)
    assert "\n" not in str(error_info.value)
    assert_array_equal(read_content(content, **settings).X, expected_values)


@pytest.mark.parametrize(
    ("text", "settings", "message"),
    [
        ("", {}, "no data rows"),
        ("x,y\n", {}, "no data rows"),
        ("id,class\na,b\nc,d\n", {}, "no column is left.*'id'.*text"),
        ('x,y\n1,"2\n3,4\n', {}, "row 2.*quotation mark"),
        ('x,n\n1,"a\nb"\n2,c\n3,d\nzz,e\n', {}, "row 6, column 'x'"),
        ("x;y\n1,5;2\n2.5;3\n", {}, "row 3, column 'x'.*decimal mark"),
        (DECIMAL_COMMA_CSV, {"decimal": "point"}, "row 2, column 'x'.*dataset.decimal"),
        (STANDARD_CSV, {"label": "kind"}, "dataset.label names 'kind'.*'x', 'y'"),
        (STANDARD_CSV, {"columns": ["x"], "label": "x"}, "named twice"),
        ("x,n\n1,a\n", {"column_types": {"n": "count"}}, "row 2, column 'n': 'a' is not a number"),
        (STANDARD_CSV, {"header": 0}, "dataset.header must"),
        (STANDARD_CSV, {"header": 99}, "dataset.header=99"),
        (STANDARD_CSV, {"skip": "a"}, "dataset.skip must"),
        (STANDARD_CSV, {"footer": -1}, "dataset.footer must"),
        (STANDARD_CSV, {"decimal": "dot"}, "dataset.decimal must"),
        (STANDARD_CSV, {"encoding": "nonsense"}, "dataset.encoding=nonsense"),
        (STANDARD_CSV, {"name": "text.npy"}, "not a .npy array"),
    ],
)
def test_invalid_input_error_names_cause(read_content, text, settings, message):
    with pytest.raises(ValueError, match=message):
        read_content(text, **settings)


def test_invalid_path_error_names_setting(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"dataset\.path.*absent\.csv"):
        read_table(tmp_path / "absent.csv")
    with pytest.raises(OSError, match=r"dataset\.path"):
        read_table(tmp_path)


def test_non_numeric_cell_is_located_in_long_file(read_content):
    with pytest.raises(ValueError, match="row 15002, column 'y': 'oops'"):
        read_content("x,y\n" + DATA_LINES * 3000 + "1,oops\n" + DATA_LINES)


def test_label_id_and_column_selection(read_content):
    text = "who,x,kind,y,z\n007,1,2.0,3,4\n=1+1,5,1,6,7\n"
    data = read_content(text, columns=["Y", 2], label="kind", id="who")
    assert data.columns == ("y", "x")
    assert data.X.tolist() == [[3, 1], [6, 5]]
    assert data.labels.tolist() == [2, 1]
    assert data.ids.tolist() == ["007", "=1+1"]
    assert data.notes == ("Left out 'z': it is not in dataset.columns.",)


def test_notes_list_excluded_rows_and_columns(read_content):
    data = read_content("Title\n,x,site,class,spare\n1,1.5,a,1,\n\n2,NA,b,2,\n3,4,c,1,\n")
    assert data.ids.tolist() == ["1", "2", "3"]
    assert data.notes == (
        "Skipped row 1, above the table.",
        "Skipped blank row 4.",
        "Left out 'Column 1': it names or numbers the rows.",
        "'x' has no value in row 5.",
        "Left out 'site': it holds text or dates, such as 'a'.",
        "Left out 'class': its name suggests class codes (list it in dataset.columns to cluster on it).",
        "Left out 'spare': it is empty.",
        "To cluster on a text column too, list it in dataset.columns or dataset.column_types.",
    )


def test_possible_id_and_label_columns_are_kept_with_notes(read_content):
    data = read_content("a,b\n" + "".join(f"{100 + i},{i % 2}\n" for i in range(30)))
    assert data.columns == ("a", "b")
    assert "dataset.id" in data.notes[0]
    assert "dataset.label" in data.notes[1]


def test_missing_and_similar_labels_are_noted(read_content):
    data = read_content("x,kind\n1,é\n2,e\u0301\n4,É\n8,\n", label="kind")
    assert data.labels.tolist() == ["é", "é", "É", ""]
    assert "missing in row 5" in data.notes[0]
    assert "different classes" in data.notes[1]


def test_missing_code_matches_by_value(read_content):
    assert_array_equal(read_content("x\n-999.0\n2\n", missing=[-999]).X, [[nan], [2]])


def test_npy_file_is_read(tmp_path):
    path = tmp_path / "a.npy"
    np.save(path, np.array(X, np.float32))
    assert_array_equal(read_table(path).X, X)
    assert_array_equal(read_table(path, label=2).labels, [1200, 30, 4, 58, 61])
    np.save(path, np.array([3, 1]))
    assert read_table(path).X.tolist() == [[3], [1]]
    np.save(path, np.array([(1.5, "a", b"b")], dtype=[("x", float), ("kind", "U1"), ("raw", "S1")]))
    assert read_table(path, label="kind").columns == ("x",)
    for array, message in [(np.array([{}]), "plain values"), (np.zeros((2, 2, 2)), "shape"), (np.zeros(0), "no data")]:
        np.save(path, array)
        with pytest.raises(ValueError, match=message):
            read_table(path)


def test_parquet_file_is_read(tmp_path):
    pd = pytest.importorskip("pandas")
    pytest.importorskip("pyarrow")
    path = tmp_path / "a.parquet"
    frame = {"x": [1.5, None, 2], "n": pd.array([None, 2, 3], "Int64"), "kind": pd.Categorical(list("aba"))}
    pd.DataFrame(frame | {"day": pd.Timestamp(2024, 1, 2), "ok": True}, index=[7, 3, 9]).to_parquet(path)
    data = read_table(path, label="kind")
    assert_array_equal(data.X, [[1.5, nan], [nan, 2], [2, 3]])
    assert (data.labels.tolist(), data.ids.tolist()) == (["a", "b", "a"], ["7", "3", "9"])
    path.write_text(STANDARD_CSV)
    with pytest.raises(ValueError, match="not a readable Parquet file"):
        read_table(path)


def test_workbook_is_read(tmp_path):
    openpyxl = pytest.importorskip("openpyxl")
    pytest.importorskip("python_calamine")
    path, workbook = tmp_path / "a.XLSX", openpyxl.Workbook()
    workbook.active.append(["About these data"])
    sheet = workbook.create_sheet("Data")
    for row in [[], ["Survey"], [], ["x", "y", "day"], *([x, str(y), datetime.date(2024, 1, 2)] for x, y in X)]:
        sheet.append([None, *row])
    workbook.save(path)
    assert read_table(path).columns == ("x", "y")
    assert_array_equal(read_table(path, decimal="comma").X, X)

    sheet["B6"] = "#DIV/0!"
    workbook.active.append([1])
    workbook.save(path)
    with pytest.raises(ValueError, match=r"dataset\.sheet.*'Data'"):
        read_table(path)
    with pytest.raises(ValueError, match="row 6, column 'x': '#DIV/0!'"):
        read_table(path, sheet="Data")
    path.write_text(STANDARD_CSV)
    with pytest.raises(ValueError, match="not a readable workbook"):
        read_table(path)


@pytest.mark.parametrize(
    ("name", "module", "extra"), [("a.xlsx", "python_calamine", "excel"), ("a.parquet", "pyarrow", "parquet")]
)
def test_missing_dependency_error_names_extra(read_content, monkeypatch, name, module, extra):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ValueError, match=rf"dpmm-gibbs\[{extra}\]"):
        read_content("", name=name)


LONG_X = np.random.default_rng(0).normal(size=(5000, 2)).round(4)
LONG_LINES = [f"{x},{y}" for x, y in LONG_X]


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_multiline_cells_and_missing_values_span_batches(read_content, newline):
    lines = [f'{line},"class{newline}{"ab"[i % 2]}"' for i, line in enumerate(LONG_LINES)]
    lines[4000] = ",1,c"
    expected = LONG_X.copy()
    expected[4000] = nan, 1
    data = read_content(newline.join(["x,y,kind", *lines]), label="kind")
    assert_array_equal(data.X, expected)
    assert data.labels[[0, 4000, -1]].tolist() == ["class a", "c", "class b"]
    assert "'x' has no value in row 8002." in data.notes


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("1,oops", "row 4502, column 'y': 'oops' is not"),
        ("1,2,3", "row 4502 .* has 3 field"),
        ("1", "row 4502 .* has 1"),
    ],
)
def test_error_in_later_batch_names_its_row(read_content, line, message):
    with pytest.raises(ValueError, match=message):
        read_content("\n".join(["x,y", *LONG_LINES[:4500], line, *LONG_LINES[4500:]]))


def test_wider_row_in_later_batch_keeps_earlier_cells(read_content):
    assert_array_equal(read_content("\n".join(["x,y", *LONG_LINES]) + ",,").X, LONG_X)


def test_comments_can_outnumber_delimiter_sample(read_content):
    assert_array_equal(read_content("#\n" * 600 + DECIMAL_COMMA_CSV).X, X)


def test_missing_token_can_have_decimal_comma(read_content):
    data = read_content(DECIMAL_COMMA_CSV, missing="-2,25")
    assert_array_equal(data.X[:, 0], [1.5, nan, 0.125, 7, 3.5])
