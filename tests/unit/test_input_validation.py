"""Invalid data, priors and sampling arguments raise errors that name the cause."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import dpmm

X = np.random.default_rng(0).integers(0, 400, (60, 2)).astype(float)
INVALID_CALLS = {
    "infinite value at row 1, column 0": lambda: dpmm.sample([[0, 1], [np.inf, 2]]),
    "row 1, column 1 is 'x'": lambda: dpmm.sample([[0, 1], [2, "x"]]),
    "column 'kind' has 'a'": lambda: dpmm.sample(pd.DataFrame({"size": [1.0], "kind": ["a"]}), dpmm.NormalGamma()),
    "no rows": lambda: dpmm.sample([]),
    "no columns": lambda: dpmm.sample(np.empty((3, 0))),
    r"shape \(2, 2, 2\)": lambda: dpmm.sample(np.zeros((2, 2, 2))),
    "different lengths": lambda: dpmm.sample([[1, 2], [3]]),
    "real numbers": lambda: dpmm.sample([1j, 2]),
    "every cell": lambda: dpmm.sample([np.nan, np.nan]),
    "beyond": lambda: dpmm.sample([1e200, 0]),
    "covariance must be positive definite": lambda: dpmm.NormalWishart(covariance=[[1, 2], [2, 1]]),
    "symmetric": lambda: dpmm.NormalWishart(covariance=[[1, 0.5], [0, 1]]),
    "dof must be above d − 1 = 1": lambda: dpmm.sample(X, dpmm.NormalWishart(dof=1)),
    "mean has 3 entries": lambda: dpmm.sample(X, dpmm.NormalWishart(mean=[0, 0, 0])),
    "kappa must be positive": lambda: dpmm.NormalWishart(kappa=0),
    "hyperprior of kappa must be Gamma": lambda: dpmm.NormalWishart(kappa=dpmm.Flat()),
    "needs covariance": lambda: dpmm.KnownCovariance(),
    "alpha must be above 0": lambda: dpmm.DirichletProcess(-1),
    "alpha must be positive": lambda: dpmm.sample(X, process=dpmm.DirichletProcess(0)),
    "alpha must be above -0.5": lambda: dpmm.PitmanYor(-0.5, 0.5),
    "no mass below 1": lambda: dpmm.MixtureOfFiniteMixtures(1, stats.poisson(3)),
    "use Algorithm8": lambda: dpmm.sample(X, dpmm.IndependentNormalWishart(), sampler=dpmm.Collapsed()),
    "discount of at most": lambda: dpmm.sample(X, process=dpmm.PitmanYor(1, 0.5), sampler=dpmm.Slice()),
    "m must be at least 1": lambda: dpmm.Algorithm8(0),
    "prior must be an object": lambda: dpmm.sample(X, dpmm.NormalWishart),
    "draws must be an integer": lambda: dpmm.sample(X, draws=10.5),
    "init must have shape": lambda: dpmm.sample(X, init=[0, 1]),
    "init has 60 clusters": lambda: dpmm.sample(X, process=dpmm.FiniteDirichlet(1, 3), init=np.arange(60)),
    "resolution must be": lambda: dpmm.sample(X, resolution=-1),
    "traces would take": lambda: dpmm.sample(X, draws=2 * 10**9, chains=100),
    "number of columns": lambda: dpmm.sample(np.zeros((2, 3000)), dpmm.NormalWishart()),
}


@pytest.mark.parametrize(("cause", "call"), INVALID_CALLS.items(), ids=range(len(INVALID_CALLS)))
def test_invalid_input_error_names_cause(cause, call):
    with pytest.raises((ValueError, TypeError), match=cause):
        call()
