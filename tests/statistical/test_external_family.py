"""The Poisson family of `examples/poisson`, built outside the package against its installed `.pxd` files."""

import importlib
import shutil
import subprocess
import sys
from itertools import cycle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special

import dpmm
from dpmm.sklearn import DPGaussianMixture
from tests.helpers import SHORT_RUN, assert_identical

from .cases import CONJUGATE, DIRICHLET, PROCESSES, SAMPLERS, get_samplers, make_gamma, make_inverse_gamma
from .harness import BiasError, assert_exact
from .oracle import enumerate_posterior
from .problem import Problem, Spec

pytestmark = pytest.mark.slow

EXAMPLE_DIRECTORY = Path(__file__).parents[2] / "examples" / "poisson"
COUNTS = np.array([[0, 1], [5, 3], [1, 0], [7, 2], [2, 4.0]])
NEW_COUNTS = np.array([[1, 1], [6, 0.0]])
MISSING_CODE = -1  # the oracle would integrate a NaN over the real line
SAMPLER_NAMES = list(get_samplers(CONJUGATE))


@pytest.fixture(scope="module")
def poisson(tmp_path_factory):
    """Build a copy of the example, and return its family class."""
    directory = shutil.copytree(EXAMPLE_DIRECTORY, tmp_path_factory.mktemp("example") / "poisson")
    subprocess.run([sys.executable, "setup.py", "--quiet", "build_ext", "--inplace"], cwd=directory, check=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(directory)
        return importlib.import_module("poisson_family").Poisson


def compute_log_marginal(hyperparameters, rows, members):
    shape, rate = (hyperparameters[name][:, None, None] for name in ("shape", "rate"))
    sizes, values = members @ (rows != MISSING_CODE).astype(float), np.maximum(rows, 0)
    totals = members @ values
    log_normalizers = [a * np.log(b) - special.gammaln(a) for a, b in [(shape, rate), (shape + totals, rate + sizes)]]
    return (log_normalizers[0] - log_normalizers[1] - members @ special.gammaln(values + 1)).sum(axis=-1)


def make_problem(family, rows=COUNTS, process=DIRICHLET, shape=1.5, rate=0.6):
    return Problem(rows, Spec(family, shape=shape, rate=rate), process, NEW_COUNTS, log_marginal=compute_log_marginal)


@pytest.mark.parametrize(("sampler_name", "process"), list(zip(SAMPLER_NAMES, cycle(PROCESSES))), ids=SAMPLER_NAMES)
def test_fixed_rate_is_exact(poisson, sampler_name, process):
    assert_exact(enumerate_posterior(make_problem(poisson, process=process)), SAMPLERS[sampler_name][0])


@pytest.mark.parametrize(
    ("sampler_name", "rate"),
    [("collapsed_split", make_gamma(2, 3)), ("m3_reuse", make_gamma(2, 3)), ("slice_split", make_inverse_gamma(3, 2))],
)
def test_learned_rate_is_exact(poisson, sampler_name, rate):
    assert_exact(enumerate_posterior(make_problem(poisson, rate=rate)), SAMPLERS[sampler_name][0])


@pytest.mark.parametrize("sampler_name", ["collapsed_split", "m1", "slice"])
def test_missing_cells_are_exact(poisson, sampler_name):
    rows = COUNTS.copy()
    rows[1, 0] = rows[2, 1] = MISSING_CODE
    target = enumerate_posterior(make_problem(poisson, rows))
    problem = make_problem(poisson, np.where(rows == MISSING_CODE, np.nan, rows))
    assert_exact(target.replace(problem=problem), SAMPLERS[sampler_name][0])


def test_each_instruction_set_is_exact(poisson, instruction_set):
    assert_exact(enumerate_posterior(make_problem(poisson)), SAMPLERS["collapsed_split"][0])


def test_perturbed_target_raises_bias_error(poisson):
    target = enumerate_posterior(make_problem(poisson, shape=1.8)).replace(problem=make_problem(poisson))
    with pytest.raises(BiasError):
        assert_exact(target, SAMPLERS["collapsed"][0])


@pytest.fixture(scope="module")
def groups():
    """The counts, with 5% of the cells missing, the true labels, and the true means in decreasing order of size."""
    rng, means = np.random.default_rng(0), np.array([[1, 20, 5], [12, 2, 25], [30, 40, 1]])
    labels = np.repeat([0, 1, 2], [150, 100, 50])
    return np.where(rng.random((len(labels), 3)) < 0.05, np.nan, rng.poisson(means[labels])), labels, means


def test_summaries_use_the_family(poisson, groups):
    X, labels, means = groups
    posterior = dpmm.sample(X, poisson(1, dpmm.Gamma(1, 1)), seed=0)
    assert dpmm.adjusted_rand_index(labels, posterior.partition()) > 0.95
    assert np.all(np.abs(posterior.clusters().means[:3] - means) < 4 * np.sqrt(means / 50))
    assert_array_equal(posterior.predict(means), [0, 1, 2])
    assert -0.2 < np.mean(posterior.loo() - posterior.logpdf(X)) < 0
    simulated = posterior.simulate(4000, seed=0)
    assert_array_equal(simulated, np.abs(simulated).round())
    assert_allclose(simulated.mean(axis=0), np.nanmean(X, axis=0), rtol=0.1)
    with pytest.raises(dpmm.InputError, match="non-negative integer"):
        posterior.logpdf([[0.5, 1, 1]])


def test_gaussian_estimator_rejects_the_family(poisson):
    with pytest.raises(dpmm.InputError, match="prior must be a Gaussian family"):
        DPGaussianMixture(poisson(1, 1)).fit(COUNTS)


def test_posterior_and_checkpoint_round_trip(poisson, groups, tmp_path):
    arguments = groups[0], poisson(1, dpmm.Gamma(1, 1))
    expected = dpmm.sample(*arguments, **SHORT_RUN)
    dpmm.sample(*arguments, **SHORT_RUN | {"draws": 25}, checkpoint=tmp_path / "checkpoint.npz")
    dpmm.sample(*arguments, **SHORT_RUN, checkpoint=tmp_path / "checkpoint.npz").save(tmp_path / "posterior.npz")
    actual = dpmm.load(tmp_path / "posterior.npz")
    assert actual.prior == arguments[1]
    assert_identical(actual, expected)


def test_overdispersed_groups_are_merged_without_ridgelines(poisson):
    rng, labels = np.random.default_rng(0), np.repeat([0, 1], [300, 200])
    X = rng.poisson(np.array([[10, 80], [80, 10]])[labels] * rng.gamma(12, 1 / 12, (500, 1)))
    posterior = dpmm.sample(X, poisson(1, dpmm.Gamma(1, 1)), draws=200, seed=0)
    assert posterior.partition(merge=False).max() > 2
    assert_array_equal(posterior.partition(), labels)
