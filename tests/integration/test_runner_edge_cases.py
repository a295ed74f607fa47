"""Invalid settings and damaged records produce one line, and programming errors keep their traceback."""

import json
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dpmm
from tests.helpers import FAST_OVERRIDES, read_csv, read_json, snapshot_directory

RUN = [*FAST_OVERRIDES, "hydra.run.dir=run"]
SWEEP = ["-m", "dataset=neal", *RUN]


@pytest.fixture
def get_error(run_command):
    """Run a command that must fail with one line and modify no file, and return that line."""

    def run_failing_command(*arguments):
        before = snapshot_directory()
        (line,) = run_command(*arguments, expect_failure=True).splitlines()
        assert snapshot_directory() == before
        return line

    return run_failing_command


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        ("dataset=groups dataset.seed=-1", "seed must be a non-negative integer"),
        ("dataset=spiral dataset.seed=abc", "seed must be a non-negative integer"),
        ("dataset=groups dataset.n=true dataset.k=1", "n must be an integer"),
        ("dataset=from_prior +dataset.process=3", "process must be a partition prior"),
        ("+dataset.foo=1", "dataset.foo is not a setting"),
        ("dataset=file dataset.path=a.csv +dataset.foo=1", "dataset.foo is not a setting"),
        ("dataset=file dataset.path=.", "Is a directory"),
        ("dataset.name=Dataset", "no data set called 'Dataset'"),
        ("dataset.name=file", "dataset.path needs a value"),
        ("~dataset.name", "dataset.name is required"),
        ("~dataset", "dataset is required"),
        ("~prior", "prior is required"),
        ("~seed", "seed is required"),
        ("~threads", "threads"),
        ("seed=-1", "seed must be"),
        ("prior.kind=[1]", "prior.kind must be"),
        ("process.kind=null", "process.kind must be"),
        ("+prior.dof=5", "does not apply to prior=auto"),
        ("study=3", "experiment=NAME"),
        ("-m study=3", "cannot be swept"),
        ("experiment=neal2000 study.draws=abc", "study.draws must be"),
        ("experiment=neal2000 study.quick.draws=0", "study.draws must be"),
        ("experiment=neal2000 study.auxiliaries=3", "study.auxiliaries must be a non-empty list"),
        ("experiment=neal2000 study.auxiliaries=[]", "study.auxiliaries must be a non-empty list"),
        ("experiment=neal2000 +study.foo=1", "study.foo is not a setting"),
        ("experiment=neal2000 +study.seed=1", "study.seed is not a setting"),
        ("experiment=neal2000 ~study.auxiliaries", "study.auxiliaries needs a value"),
        ("experiment=finite_limit study.components=[0]", "each element of study.components"),
        ("experiment=base_measure study.quick.datasets=[iris,foo]", "no data set called 'foo'"),
        ("experiment=stick_breaking seed=-1", "seed must be"),
        ("experiment=stick_breaking study.cut=100", "study.cut must"),
    ],
)
def test_invalid_setting_prints_single_line(overrides, expected, get_error):
    assert expected in get_error("dpmm", *overrides.split(), *RUN)


def test_invalid_yaml_prints_single_line(get_error):
    Path("configs/experiment").mkdir(parents=True)
    Path("configs/experiment/invalid.yaml").write_text("draws: [")
    assert "invalid.yaml" in get_error("dpmm", "--config-dir", "configs", "experiment=invalid")


def test_output_directory_must_not_be_a_file(get_error):
    Path("run").touch()
    assert "run is not a directory" in get_error("dpmm", *RUN)


def test_slurm_launcher_requires_slurm(get_error, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "srun" in get_error("dpmm", *SWEEP, "hydra/launcher=slurm")


def test_benchmark_rejects_negative_seed(run_command):
    assert "--seed must be" in run_command("dpmm-benchmark", "scaling", "--quick", "--seed", "-1", expect_failure=True)


@pytest.mark.parametrize("error_type", [ValueError, TypeError, KeyError])
def test_programming_error_keeps_traceback(error_type, run_command, monkeypatch):
    def raise_error(*_, **__):
        raise error_type("injected")

    monkeypatch.setattr(dpmm, "sample", raise_error)
    for overrides in (["dataset=neal"], ["experiment=neal2000"]):
        with pytest.raises(error_type, match="injected"):
            run_command("dpmm", *overrides, *RUN)
    output = run_command("dpmm", *SWEEP, expect_failure=True)
    assert "Traceback" in output
    assert "raise_error" in output


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("job.json", "{"),
        ("job.json", "[]"),
        ("job.json", "{}"),
        ("metrics.json", "[]"),
        ("metrics.json", '{"converged": true, "mean_n_clusters": 1.0, "ess": "high"}'),
        ("timings.json", "[]"),
        ("sweep.json", '{"format_version": 2, "id": "a", "jobs": [{}]}'),
        ("sweep.json", '{"format_version": 2, "id": "a", "jobs": [3]}'),
        (".dpmm-manifest.json", '{"format_version": 1, "files": {"summary.csv": 3}}'),
    ],
)
def test_damaged_sweep_record_prints_single_line(name, content, run_command, get_error):
    run_command("dpmm", *SWEEP)
    min(Path("run").rglob(name), key=lambda path: len(path.parts)).write_text(content)
    assert f"{name} is damaged" in get_error("dpmm-report", "run")


def test_job_with_deleted_file_is_reported_and_rerun(run_command):
    run_command("dpmm", *SWEEP, "seed=0,1")
    next(Path("run").rglob("timings.json")).unlink()
    assert "1 of 2 jobs finished, 1 failed" in run_command("dpmm-report", "run")
    assert "2 of 2 jobs finished" in run_command("dpmm", *SWEEP, "seed=0,1")


@pytest.mark.parametrize("name", ["posterior.npz", "metrics.json"])
def test_result_of_another_run_is_not_reused(name, run_command, get_error):
    run_command("dpmm", "dataset=neal", *RUN)
    run_command("dpmm", "dataset=neal", *RUN, "seed=1", "hydra.run.dir=other")
    shutil.copy(Path("other", name), "run")
    assert f"{name} has changed" in get_error("dpmm", "dataset=neal", *RUN)


def test_edited_study_results_are_not_reported(run_command, get_error):
    run_command("dpmm", "experiment=stick_breaking", "study.alphas=[1]", *RUN)
    Path("run/results.json").write_text("[{}]")
    assert "results.json has changed" in get_error("dpmm-report", "run")


@pytest.mark.parametrize("mode", [[], ["-m"]], ids=["run", "sweep"])
def test_sweep_with_no_valid_job_keeps_earlier_results(mode, run_command, get_error):
    run_command("dpmm", *mode, "dataset=neal", *RUN)
    assert "alpha must be" in get_error("dpmm", "alpha=-1,-2", *SWEEP, "overwrite=true")


def test_repeat_validates_its_inputs(run_command, get_error):
    run_command("dpmm", "dataset=neal", *RUN)
    assert "--data applies only" in get_error("dpmm-repeat", "run", "--data", "data.csv")
    record = read_json("run/provenance.json")
    del record["config"]["chains"]
    Path("run/provenance.json").write_text(json.dumps(record))
    assert "chains is required" in get_error("dpmm-repeat", "run")
    Path("run/metrics.json").write_text("{}")
    assert "metrics.json is damaged" in get_error("dpmm-repeat", "run")


def test_saved_config_accepts_overwrite(run_command):
    run_command("dpmm", "dataset=neal", *RUN)
    shutil.copy("run/config.yaml", "saved.yaml")
    run_command("dpmm", "--config-dir", ".", "--config-name", "saved", "seed=1", "overwrite=true", "hydra.run.dir=run")
    assert read_json("run/provenance.json")["seed"] == 1


def test_relative_data_path_is_independent_of_job_chdir(run_command):
    np.savetxt("data.csv", dpmm.datasets.groups(30).X)
    run_command("dpmm", "-m", "dataset=file", "dataset.path=data.csv", "hydra.job.chdir=true", *RUN)
    assert [row["n_rows"] for row in read_csv("run/summary.csv")] == ["30"]


def test_dates_that_parse_as_numbers_are_excluded(tmp_path):
    x, years = np.sqrt(np.arange(9)), np.arange(9).astype("M8[Y]")
    pd.DataFrame({"x": x, "t": pd.period_range("2020", periods=9, freq="M")}).to_parquet(tmp_path / "data.parquet")
    np.save(tmp_path / "data.npy", np.rec.fromarrays([x, years], names="x,t"))
    for name in ("data.parquet", "data.npy"):
        assert dpmm.read_table(tmp_path / name).columns == ("x",)
        assert dpmm.read_table(tmp_path / name, columns=["x", "t"]).columns == ("x", "t")


@pytest.mark.parametrize(("name", "mode"), [("data.tgz", "w:gz"), ("data.tar.xz", "w:xz"), ("data.dat", "w")])
def test_tar_archive_is_reported_as_unsupported(name, mode, tmp_path):
    (tmp_path / "data.csv").write_text("x,y\n1.5,2\n3,4\n")
    with tarfile.open(tmp_path / name, mode) as archive:
        archive.add(tmp_path / "data.csv", "data.csv")
    with pytest.raises(dpmm.InputError, match=r"not (a )?supported"):
        dpmm.read_table(tmp_path / name)


def test_undecodable_bytes_raise_input_error(tmp_path):
    np.save(tmp_path / "data.npy", np.array([[b"\xff", b"1"]] * 3))
    with pytest.raises(dpmm.InputError, match="not UTF-8"):
        dpmm.read_table(tmp_path / "data.npy")
