"""Paths and names on the command line are interpreted literally."""

from pathlib import Path

import numpy as np
import openpyxl
import pytest
from omegaconf import OmegaConf

import dpmm
from tests.helpers import FAST_OVERRIDES, read_csv, read_json

X = dpmm.datasets.groups(30).X


def write_table(name, header="x,y"):
    np.savetxt(name, X, delimiter=",", header=header, comments="", encoding="utf-8")


@pytest.mark.parametrize(
    "name", ["données.csv", "data (1).csv", "a,b.csv", "~old.csv", "${x}.csv", "2027_01", "~/f.csv"]
)
def test_data_path_with_special_characters_is_read(name, run_command, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    write_table(name.removeprefix("~/"))
    run_command("dpmm", "dataset=file", f"dataset.path={name}", *FAST_OVERRIDES, "hydra.run.dir=run")
    np.testing.assert_array_equal(dpmm.load("run/posterior.npz").data, X)


@pytest.mark.parametrize("mode", [[], ["-m"]], ids=["run", "sweep"])
@pytest.mark.parametrize(
    ("argument", "expected"),
    [("2027_01", "2027_01"), ("'~/out'", "home/out"), ("~/out", "home/out"), ("é (1)", "é (1)")],
)
def test_output_directory_name_is_literal(argument, expected, mode, run_command, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    run_command("dpmm", *mode, "dataset=neal", *FAST_OVERRIDES, f"hydra.run.dir={argument}")
    assert [path.name for path in Path().iterdir()] == [Path(expected).parts[0]]
    assert list(Path(expected).rglob("metrics.json"))


def test_sheet_name_is_not_parsed_as_number(run_command):
    workbook = openpyxl.Workbook()
    for name, row_count in (("1.1", 10), ("1.10", 20)):
        sheet = workbook.create_sheet(name)
        for row in [["größe", "y"], *X[:row_count].tolist()]:
            sheet.append(row)
    workbook.save("data.xlsx")
    arguments = ["dataset.path=data.xlsx", "dataset.sheet=1.10", "dataset.columns=[größe]"]
    run_command("dpmm", "dataset=file", *arguments, *FAST_OVERRIDES, "hydra.run.dir=run")
    assert read_json("run/metrics.json")["n_rows"] == 20
    assert dpmm.load("run/posterior.npz").columns == ("größe",)


def test_sweep_summary_shows_literal_values(run_command):
    names = ["données.csv", "data (1).csv"]
    for name in names:
        write_table(name)
    run_command(
        "dpmm", "-m", "dataset=file", f"dataset.path={','.join(names)}", *FAST_OVERRIDES, "hydra.sweep.dir=sweep"
    )
    assert [row["dataset.path"] for row in read_csv("sweep/summary.csv")] == names


@pytest.mark.parametrize("mode", [[], ["-m"]], ids=["run", "sweep"])
def test_saved_config_escapes_interpolations(mode, run_command):
    name = "${oc.env:HOME}"
    write_table(f"{name}.csv", f"{name},y")
    arguments = ["dataset=file", f"dataset.path={name}.csv", rf"dataset.columns=['\{name}']"]
    run_command("dpmm", *mode, *arguments, *FAST_OVERRIDES, "hydra.run.dir=run")
    (path,) = Path("run").rglob("config.yaml")
    dataset = OmegaConf.load(path).dataset
    assert (Path(dataset.path).name, dataset.columns[0]) == (f"{name}.csv", name)


def test_user_config_directory_is_searched(run_command):
    Path("mine/experiment").mkdir(parents=True)
    Path("mine/experiment/short.yaml").write_text("# @package _global_\ndraws: 11\n")
    run_command(
        "dpmm", "dataset=neal", "--config-dir", "mine", "experiment=short", *FAST_OVERRIDES, "hydra.run.dir=run"
    )
    assert dpmm.load("run/posterior.npz").draws == 11
    assert "overwrite: false" in run_command("dpmm", "--help")
