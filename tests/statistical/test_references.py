"""The samplers against values that other programs computed."""

from .cases import parametrize_all_samplers, parametrize_round_robin
from .harness import assert_exact
from .oracle import enumerate_posterior
from .reference import NEAL, REFERENCES


# test_oracle.py checks these targets against the reference values, with tolerances below the Monte Carlo error.
@parametrize_round_robin((name, reference.problem) for name, reference in REFERENCES.items())
def test_six_row_references(problem, sampler):
    assert_exact(enumerate_posterior(problem), sampler)


@parametrize_all_samplers([("neal", NEAL)])
def test_neal_dataset(problem, sampler):
    assert_exact(enumerate_posterior(problem), sampler)
