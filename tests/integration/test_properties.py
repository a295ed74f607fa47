"""For any shape, scale, ties, missing cells and prior, a fit is finite or raises a documented error."""

import os

import numpy as np
import pytest
from hypothesis import event, example, given, settings
from hypothesis import strategies as st

import dpmm
from tests.helpers import MODELS

EXAMPLE_COUNT = int(os.environ.get("PROPERTY_EXAMPLES", "120"))
EXPECTED_ERRORS = ("exact duplicates", "every cell of X is missing", "dof must be above")


@st.composite
def generate_table(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    n, d = draw(st.integers(1, 70)), draw(st.integers(1, 9))
    X = rng.standard_t(draw(st.sampled_from([0.7, 30])), (n, d)) + 8 * rng.integers(3, size=(n, 1))
    X = X.round(draw(st.sampled_from([-1, 0, 1, 12])))
    X[rng.random(n) < draw(st.sampled_from([0, 0, 0.3, 1]))] = X[0]
    if draw(st.booleans()):
        X[:, -1] = X[:, 0] * draw(st.sampled_from([0, -2]))
    X = (X + draw(st.sampled_from([0, 1e9]))) * 10.0 ** (rng.integers(-1, 2, d) * draw(st.sampled_from([0, 6, 25])))
    X[rng.random((n, d)) < draw(st.sampled_from([0, 0, 0.1, 0.7]))] = np.nan
    return X


@pytest.mark.slow
@settings(max_examples=EXAMPLE_COUNT, derandomize=True, deadline=None, database=None)
@given(generate_table(), st.sampled_from(list(MODELS)), st.sampled_from([None, None, 1e-6, 1e4]))
@example(np.array([[0.0, 0, 0], [10, 10, 20], [0, 0, 0], [0, 0, 0], [20, 20, 20]]), "hierarchy", None)
def test_fit_is_finite_or_raises_expected_error(X, model, alpha):
    arguments = MODELS[model] | ({"process": dpmm.DirichletProcess(alpha)} if alpha else {})
    try:
        posterior = dpmm.sample(X, **arguments, draws=20, warmup=100, chains=2, seed=0)
    except ValueError as error:
        assert any(cause in str(error) for cause in EXPECTED_ERRORS), error
        event("rejected")
        return
    clusters = posterior.clusters()
    assert clusters.sizes.sum() == len(X)
    results = [posterior.logpdf(X), posterior.predict_proba(X), posterior.simulate(5, 0), clusters.covariances]
    assert all(np.isfinite(values).all() for values in [*results, *posterior.trace.values()])
