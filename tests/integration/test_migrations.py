"""Format-1 files load and resume. They, and the expected values, were generated at commit a123b1e."""

import shutil

import numpy as np
import pytest

import dpmm
from tests.helpers import FORMATS_DIRECTORY, assert_identical, read_archive, read_json, rewrite_archive

POSTERIOR_MODELS = {
    "conjugate": (dpmm.NormalWishart, dpmm.PitmanYor, dpmm.Slice),
    "independent": (dpmm.IndependentNormalWishart, dpmm.MixtureOfFiniteMixtures, dpmm.Algorithm8),
    "known": (dpmm.KnownCovariance, dpmm.FiniteDirichlet, dpmm.Algorithm8),
    "diagonal": (dpmm.NormalGamma, dpmm.DirichletProcess, dpmm.Collapsed),
}
POSTERIOR_PATHS = [
    "posterior-1.npz",
    *(f"posterior-1-{name}.npz" for name in POSTERIOR_MODELS),
    "run-1/posterior.npz",
    *(f"sweep-1/alpha=1,chains=2,dataset=neal,draws=10,seed={seed}/posterior.npz" for seed in range(2)),
]
CHECKPOINT_PRIORS = {
    "conjugate": dpmm.NormalWishart(),
    "independent": dpmm.IndependentNormalWishart(hierarchy="gorur_rasmussen"),
}
STEPS = np.array([1, 0.5, 0])
CHECKPOINT_SETTINGS = {"warmup": 60, "chains": 2, "seed": 2, "resolution": STEPS}
with np.load(FORMATS_DIRECTORY / "expected-1.npz") as archive:
    EXPECTED = dict(archive)
TABLE = EXPECTED["table"]  # 400 rows, with missing cells, and with columns rounded to STEPS


@pytest.mark.parametrize("path", POSTERIOR_PATHS)
def test_migration_preserves_stored_values(path):
    (header, arrays), posterior = read_archive(FORMATS_DIRECTORY / path), dpmm.load(FORMATS_DIRECTORY / path)
    assert header["version"] == 1
    for name in ("prior", "process", "sampler"):
        assert getattr(posterior, name).to_dict() == header[name]
    assert {name: getattr(posterior, name) for name in ("warmup", "draws", "thin")} == header["schedule"]
    assert (posterior.seed, posterior.left_out) == (header["seed"], header["left_out"])
    assert posterior.instruction_sets == (header["instruction_set"],)
    np.testing.assert_array_equal(posterior.data, arrays["X"][:, arrays["modelled"]])
    np.testing.assert_array_equal(posterior.resolution, arrays["steps"])
    np.testing.assert_array_equal(posterior.labels, arrays["labels"])
    np.testing.assert_equal(
        {f"trace_{name}": values for name, values in posterior.trace.items()},
        {key: values for key, values in arrays.items() if key.startswith("trace_")},
    )
    assert posterior.diagnostics().proposals == posterior.diagnostics().acceptance_rates == {}


@pytest.mark.usefixtures("baseline_instruction_set")
@pytest.mark.parametrize("name", POSTERIOR_MODELS)
def test_migrated_posterior_gives_expected_summaries(name):
    posterior = dpmm.load(FORMATS_DIRECTORY / f"posterior-1-{name}.npz")
    assert tuple(map(type, (posterior.prior, posterior.process, posterior.sampler))) == POSTERIOR_MODELS[name]
    assert (posterior.columns, list(posterior.left_out)) == (("a", "b", "c"), ["constant"])
    components = posterior.components(1, 7)
    actual = {
        "logpdf": posterior.logpdf(posterior.data),
        "loo": posterior.loo(),
        "component_weights": components.weights,
        "component_means": components.means,
        "component_covariances": components.covariances,
        "simulated": posterior.simulate(20, 0),
        "band": np.array(posterior.density_band(posterior.data[:3])),
    }
    # The release adjusted the minimizer of this loss, and had no merged clusters.
    assert dpmm.adjusted_rand_index(posterior.partition("vi"), EXPECTED[f"{name}/partition"]) > 0.8
    np.testing.assert_array_equal(posterior.predict(posterior.data), np.repeat([1, 0], [10, 20]))
    for key, values in actual.items():
        np.testing.assert_allclose(values, EXPECTED[f"{name}/{key}"], rtol=1e-9, err_msg=key, strict=True)


@pytest.mark.parametrize("path", POSTERIOR_PATHS)
def test_migrated_posterior_round_trips_in_current_format(path, tmp_path):
    migrated = dpmm.load(FORMATS_DIRECTORY / path)
    migrated.save(tmp_path / "fit.npz")
    assert read_archive(tmp_path / "fit.npz")[0]["version"] == 3
    loaded = dpmm.load(tmp_path / "fit.npz")
    assert_identical(loaded, migrated)
    assert (repr(loaded), loaded.instruction_sets) == (repr(migrated), migrated.instruction_sets)


def copy_checkpoint(name, destination):
    return shutil.copyfile(FORMATS_DIRECTORY / f"checkpoint-1-{name}.npz", destination)


def resume_checkpoint(name, path, draws, **changes):
    arguments = {"X": TABLE, "prior": CHECKPOINT_PRIORS[name]} | CHECKPOINT_SETTINGS | changes
    return dpmm.sample(**arguments, draws=draws, checkpoint=path)


def shuffle_kd_order(monkeypatch):
    """Simulate a SciPy release whose k-d tree orders the rows differently."""
    for module in ("dpmm.inference.chain_builder", "dpmm.io.migrations"):
        monkeypatch.setattr(
            f"{module}.compute_kd_order", lambda model: np.random.default_rng(0).permutation(model.n).astype(np.intc)
        )


@pytest.mark.usefixtures("baseline_instruction_set")
@pytest.mark.parametrize("draw_counts", [[20], [10, 20]], ids=["directly", "through_current_format"])
@pytest.mark.parametrize("name", CHECKPOINT_PRIORS)
def test_resumed_checkpoint_matches_uninterrupted_run(name, draw_counts, tmp_path):
    path = copy_checkpoint(name, tmp_path / "chains.npz")
    for draw_count in draw_counts:
        resumed = resume_checkpoint(name, path, draw_count)
    np.testing.assert_array_equal(resumed.labels, EXPECTED[f"resumed_{name}/labels"])
    np.testing.assert_allclose(resumed.trace["log_joint"], EXPECTED[f"resumed_{name}/log_joint"], rtol=1e-9)
    assert resumed.instruction_sets == ("unknown", "baseline")
    assert read_archive(path)[0]["version"] == 3


@pytest.mark.parametrize("name", CHECKPOINT_PRIORS)
def test_imputed_rows_match_data_rows_under_different_kd_order(name, tmp_path, monkeypatch):
    def migrate_checkpoint(path):
        # With draws=10 the chains reach no later restore point, so the file is rewritten with the same state.
        resume_checkpoint(name, copy_checkpoint(name, path), 10).save(tmp_path / "fit.npz")
        return read_archive(path)[1]

    original = migrate_checkpoint(tmp_path / "original.npz")
    shuffle_kd_order(monkeypatch)
    shuffled = migrate_checkpoint(tmp_path / "shuffled.npz")
    assert np.mean(shuffled["row_order"] == original["row_order"]) < 0.1
    offsets, is_observed = read_archive(tmp_path / "fit.npz")[1]["columns/offsets"], ~np.isnan(TABLE)
    for prefix in ("chains/0/", "chains/1/"):
        actual, expected = shuffled[prefix + "imputed_rows"], original[prefix + "imputed_rows"]
        assert (np.abs(actual + offsets - TABLE) <= STEPS / 2 + 1e-9)[is_observed].all()
        assert sorted(actual.tolist()) == sorted(expected.tolist())
        # Only the last column is exact, so only rows that have it are identified uniquely.
        np.testing.assert_array_equal(actual[is_observed[:, 2]], expected[is_observed[:, 2]])
        np.testing.assert_array_equal(shuffled[prefix + "labels"], original[prefix + "labels"])


def test_checkpoint_with_foreign_imputed_rows_is_rejected(tmp_path):
    path = copy_checkpoint("conjugate", tmp_path / "chains.npz")
    rewrite_archive(path, **{"1_rows": lambda rows: rows + np.array([0, 0, 1e-3])})
    with pytest.raises(dpmm.InputError, match="imputed rows do not match the data"):
        resume_checkpoint("conjugate", path, 20)


@pytest.mark.parametrize("key", ["labels", "learned", "parameters", "rows", "kept_traces", "kept_records"])
def test_inconsistent_checkpoint_is_rejected(key, tmp_path):
    path = copy_checkpoint("conjugate", tmp_path / "chains.npz")
    rewrite_archive(path, **{f"1_{key}": lambda array: array[..., :-1]})
    with pytest.raises(dpmm.InputError, match="is damaged"):
        resume_checkpoint("conjugate", path, 20)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"X": TABLE[::-1]}, "data"),
        ({"prior": dpmm.NormalWishart(kappa=1)}, "prior"),
        ({"process": dpmm.PitmanYor()}, "process"),
        ({"sampler": dpmm.Slice()}, "sampler"),
    ],
)
def test_checkpoint_of_different_run_is_rejected_and_preserved(changes, cause, tmp_path):
    path = copy_checkpoint("conjugate", tmp_path / "chains.npz")
    original_bytes = path.read_bytes()
    with pytest.raises(dpmm.InputError, match=f"different {cause};"):
        resume_checkpoint("conjugate", path, 20, **changes)
    assert path.read_bytes() == original_bytes


def test_checkpoint_resumes_with_stored_row_order(tmp_path, monkeypatch):
    resume_checkpoint("conjugate", tmp_path / "chains.npz", 10)
    expected = resume_checkpoint("conjugate", None, 20)
    shuffle_kd_order(monkeypatch)
    assert not np.array_equal(resume_checkpoint("conjugate", None, 20).trace["log_joint"], expected.trace["log_joint"])
    assert_identical(resume_checkpoint("conjugate", tmp_path / "chains.npz", 20), expected)


def test_format_1_posterior_loads():
    posterior = dpmm.load(FORMATS_DIRECTORY / "posterior-1.npz")
    expected = read_json(FORMATS_DIRECTORY / "expected-1.json")
    np.testing.assert_allclose(posterior.logpdf(posterior.data), expected["logpdf"])
    assert posterior.partition().tolist() == expected["partition"]


def resume_format_1_checkpoint(directory, draw_counts, **changes):
    """Copy the checkpoint, apply `changes` to its arrays, and extend it to each of `draw_counts` in turn."""
    stored = dpmm.load(FORMATS_DIRECTORY / "posterior-1.npz")
    path = shutil.copy(FORMATS_DIRECTORY / "checkpoint-1.npz", directory)
    if changes:
        rewrite_archive(path, **changes)
    model = stored.prior, stored.process, stored.sampler
    for draw_count in draw_counts:
        resumed = dpmm.sample(
            stored.data, *model, resolution=stored.resolution, chains=2, draws=draw_count, checkpoint=path
        )
    return resumed


def test_format_1_checkpoint_resumes(tmp_path):
    stored = dpmm.load(FORMATS_DIRECTORY / "posterior-1.npz")
    resumed = resume_format_1_checkpoint(tmp_path, [20])
    np.testing.assert_array_equal(resumed.trace["log_joint"][:, : stored.draws], stored.trace["log_joint"])
    assert resumed.draws == 20
    # The new draws depend on the instruction set, so they are compared with a second resumption, not stored values.
    assert_identical(resumed, resume_format_1_checkpoint(tmp_path, [13, 20]))
    assert np.isfinite(resumed.trace["log_joint"]).all()
    assert np.unique(resumed.trace["log_joint"]).size == 2 * 20


STATE_PERTURBATIONS = {"labels": np.flip, "learned": lambda values: 1.5 * values, "rows": lambda rows: rows + 1e-6}


@pytest.mark.parametrize("name", STATE_PERTURBATIONS)
def test_new_draws_depend_on_format_1_checkpoint_state(name, tmp_path):
    original = resume_format_1_checkpoint(tmp_path, [11]).trace["log_joint"]
    perturbed = resume_format_1_checkpoint(tmp_path, [11], **{f"1_{name}": STATE_PERTURBATIONS[name]})
    # Only the one new draw of chain 1 may change, and it must.
    assert np.argwhere(perturbed.trace["log_joint"] != original).tolist() == [[1, 10]]
