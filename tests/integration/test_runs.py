"""Single runs of the `dpmm` command."""

import shutil
from importlib.resources import files
from pathlib import Path

import pytest
from dpmm.experiments import metrics

import dpmm
from tests.helpers import FAST_OVERRIDES, FORMATS_DIRECTORY, read_csv, read_json

SPECIAL_COLUMN_NAME = "a_b & 5% $x^$"
REQUIRED_OVERRIDES = {"prior=known": ["prior.covariance=20"]}
AUTO_KINDS = {"prior": "NormalWishart", "sampler": "Collapsed"}  # for the default dataset
CONFIG_OPTIONS = [
    f"{group}={option.stem}"
    for group in ("dataset", "prior", "process", "sampler")
    for option in sorted(Path(str(files("dpmm.configs")), group).glob("*.yaml"))
    if option.stem
    not in ("file", "binomial", "multinomial", "poisson", "product", "regression")  # see test_families.py
]


@pytest.fixture
def file_overrides(tmp_path):
    data = dpmm.datasets.groups(60, 2, 2, separation=12)
    lines = [f"=id{i},{x},{y},{['=A1', 'b'][k]}" for i, ((x, y), k) in enumerate(zip(data.X, data.labels, strict=True))]
    (tmp_path / "données.csv").write_text("\n".join([f"who,{SPECIAL_COLUMN_NAME},y,kind", *lines]))
    return ["dataset=file", "dataset.path='données.csv'", "dataset.label=kind", "dataset.id=who"]


@pytest.mark.slow
def test_default_run_writes_outputs_and_is_reproducible(run_command):
    assert str(Path("run").resolve()) in run_command("dpmm", "hydra.run.dir=run")
    run_metrics = read_json("run/metrics.json")
    assert (run_metrics["n_rows"], run_metrics["n_columns"], run_metrics["n_clusters"], run_metrics["converged"]) == (
        272,
        2,
        2,
        True,
    )
    assert [int(row["cluster"]) for row in read_csv("run/labels.csv")] == [*dpmm.load("run/posterior.npz").partition()]
    names = ("fit", "traces", "n_clusters", "dendrogram")
    expected = {f"{name}.{extension}" for name in names for extension in ("pdf", "png")}
    assert {path.name for path in Path("run/figures").iterdir()} == expected
    assert read_json("run/provenance.json")["instruction_set"] == dpmm.instruction_set()
    assert "identical" in run_command("dpmm-repeat", "run")


@pytest.mark.parametrize("option", CONFIG_OPTIONS)
def test_config_option_selects_dataset_or_class(option, run_command):
    run_command("dpmm", option, *REQUIRED_OVERRIDES.get(option, []), *FAST_OVERRIDES, "chains=1", "hydra.run.dir=run")
    provenance, (group, name) = read_json("run/provenance.json"), option.split("=")
    if group == "dataset":
        assert read_json("run/metrics.json")["n_rows"] == len(getattr(dpmm.datasets, name)())
    else:
        expected = AUTO_KINDS[group] if name == "auto" else provenance["config"][group]["kind"]
        assert provenance["model"][group]["kind"] == expected


@pytest.mark.parametrize(
    ("overrides", "group", "expected"),
    [
        ("dataset=groups dataset.n=20 dataset.d=30", "prior", "NormalGamma"),
        ("prior=independent", "sampler", "Algorithm8"),
    ],
)
def test_auto_option_depends_on_data_and_prior(overrides, group, expected, run_command):
    run_command("dpmm", f"{group}=auto", *overrides.split(), *FAST_OVERRIDES, "chains=1", "hydra.run.dir=run")
    assert read_json("run/provenance.json")["model"][group]["kind"] == expected


def test_overrides_set_alpha_and_hyperpriors(run_command):
    overrides = ["prior=conjugate", "prior.kappa={kind:Gamma,shape:2,rate:3}", "prior.dof=7", "alpha=0.5", "draws=12"]
    run_command("dpmm", *overrides, *FAST_OVERRIDES, "hydra.run.dir=run")
    posterior = dpmm.load("run/posterior.npz")
    assert (posterior.prior.kappa.rate, posterior.prior.dof, posterior.process.alpha) == (3, 7, 0.5)
    assert posterior.draws == 12


@pytest.mark.slow
def test_formula_like_text_is_escaped_in_csv(run_command, file_overrides):
    assert SPECIAL_COLUMN_NAME in run_command("dpmm", *file_overrides, "quick=true", "hydra.run.dir=run")
    rows = read_csv("run/labels.csv")
    assert rows[3]["id"] == "'=id3"
    assert {row["label"] for row in rows} == {"'=A1", "b"}
    assert read_json("run/metrics.json")["ari"] == 1


def test_repeat_rejects_changed_data_and_accepts_moved_data(run_command, file_overrides):
    run_command("dpmm", *file_overrides, *FAST_OVERRIDES, "hydra.run.dir=run")
    shutil.copy("données.csv", "moved.csv")
    Path("données.csv").write_text(Path("moved.csv").read_text() + "\nnew,1,2,b")
    assert "the data differ" in run_command("dpmm-repeat", "run", expect_failure=True)
    assert "identical" in run_command("dpmm-repeat", "run", "--data", "moved.csv")


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        ("dataset=irris", "choose from"),
        ("dataset=file", "dataset.path needs a value"),
        ("dataset=file dataset.path=absent.csv", "absent.csv"),
        ("alpha=-1", "alpha must be above 0"),
        ("alpha=0", "alpha must be positive"),
        ("alpha=lern", "alpha must be a number or learn"),
        ("alpha=1,2", "-m"),
        ("draws=many", "draws must be"),
        ("drawz=5", "drawz"),
        ("alpha=(", "cannot read"),
        ("prior=independent sampler=collapsed", "use Algorithm8"),
        ("prior=conjugate prior.dof=1", "dof must be above"),
        ("prior=conjugate prior.kappa={kind:Gama}", "Gama"),
        ("prior.kind=Gamma", "Gamma: missing a required argument: 'shape'"),
        ("prior.kind=Flat", "prior must be an object such as"),
        ("process.kind=Slice", "Slice: got an unexpected keyword argument 'alpha'"),
        ("sampler.kind=PitmanYor", "sampler must be an object such as"),
        ("alpha=learn ~alpha_prior.rate", "Gamma: missing a required argument: 'rate'"),
        ("~alpha_prior.kind", "kind must name"),
        ("~alpha_prior", "alpha_prior is required"),
        ("+alpha_prior.scale=1", "unexpected keyword argument 'scale'"),
        ("alpha_prior.rate=null", "rate must be numeric"),
        ("alpha_prior.rate=[1,2]", "must be a scalar Gamma"),
        ("process=mfm process.components.args=3", "geom has invalid arguments"),
        ("process=mfm process.components.args=[a]", "geom has invalid arguments"),
        ("prior.kind=GaussianFamily", "kind must name"),
        ("sampler.kind=Sampler", "kind must name"),
        ("process=mfm process.components.name=norm", "not a discrete distribution"),
        ("hydra.run.dir=/dev/null/run", "/dev/null"),
    ],
)
def test_invalid_override_prints_single_line(overrides, cause, run_command):
    (line,) = run_command("dpmm", *overrides.split(), expect_failure=True).splitlines()
    assert cause in line


def test_posterior_is_saved_before_metrics(run_command, monkeypatch):
    def raise_os_error(*_):
        raise OSError("simulated metrics failure")

    monkeypatch.setattr(metrics, "compute_fit_metrics", raise_os_error)
    run_command("dpmm", *FAST_OVERRIDES, "hydra.run.dir=run", expect_failure=True)
    assert dpmm.load("run/posterior.npz").complete


def test_format_1_run_directory_is_reported(run_command):
    shutil.copytree(FORMATS_DIRECTORY / "run-1", "run")
    run_command("dpmm-report", "run")
    assert Path("run/figures/fit.pdf").read_bytes().startswith(b"%PDF")
    Path("run/provenance.json").write_text('{"format_version": 99}')
    assert "from a newer dpmm" in run_command("dpmm-report", "run", expect_failure=True)
    assert "holds no dpmm run" in run_command("dpmm-report", "run/figures", expect_failure=True)


@pytest.mark.parametrize("override", ["partition.n_clusters=2", "partition.n_clusters=1"])
def test_labels_metrics_and_summary_follow_partition_settings(override, run_command):
    output = run_command("dpmm", "dataset=iris", override, *FAST_OVERRIDES, "hydra.run.dir=run")
    count, rows = int(override[-1]), read_csv("run/labels.csv")
    posterior = dpmm.load("run/posterior.npz")
    assert [int(row["cluster"]) for row in rows] == posterior.partition(n_clusters=count).tolist()
    assert [float(row["outlier_score"]) for row in rows] == posterior.compute_outlier_scores().round(4).tolist()
    assert read_json("run/metrics.json")["n_clusters"] == count
    assert f"Clusters   {count}," in output


@pytest.mark.parametrize("override", ["partition.n_clusters=0", "partition.merge=maybe", "+partition.loss=vi"])
def test_invalid_partition_setting_is_refused_before_sampling(override, run_command):
    key = override.partition("=")[0].rpartition(".")[2]
    assert key in run_command("dpmm", override, "hydra.run.dir=run", expect_failure=True)
    assert not Path("run/posterior.npz").exists()
