"""A seeded property test of the defaults, over shapes, separations and the ways in which columns get recorded."""

import os

import numpy as np
import pytest

import dpmm

FIRST_SEED, CASE_COUNT = (
    int(os.environ.get(f"RECOVERY_{name}", value)) for name, value in [("SEED", 0), ("CASES", 24)]
)
SEEDS = range(FIRST_SEED, FIRST_SEED + CASE_COUNT)
RUN = {"draws": 250, "warmup": 250}


def generate_groups(rng, group_count):
    """Return unit Gaussians whose means are 10 to 100 apart in a few columns, beside noise columns."""
    signal_count, noise_count = rng.integers(1, 4), rng.choice([0, 1, 3, 7, 15, 40])
    labels = np.arange(group_count * rng.choice([25, 60, 200])) % group_count
    directions = rng.normal(size=(group_count, signal_count))
    steps = rng.choice([10, 20, 100]) * np.abs(directions) / np.linalg.norm(directions, axis=1, keepdims=True)
    X = rng.normal(size=(len(labels), signal_count + noise_count))
    if noise_count > 1 and rng.random() < 0.5:
        X[:, signal_count:] += rng.normal(size=(len(X), 1)) * rng.normal(size=noise_count)
    X[:, :signal_count] += np.cumsum(steps, axis=0)[labels]
    return X, labels


def record_columns(rng, X):
    """Round some columns, transform them smoothly, round some again, and change their units and order."""
    for column in X.T:
        step = rng.choice([0, 0.01, 0.2, 0.5, 1])
        column[:] = step * np.round(column / step) if step else column
        # The curvature is small within a group, which therefore stays nearly Gaussian.
        shifted = column - column.min() + max(100, np.ptp(column))
        column[:] = rng.choice([np.positive, np.log, np.sqrt, np.reciprocal])(shifted)
        if step and rng.random() < 0.3:
            second_step = rng.uniform(0.1, 0.4) * np.diff(np.unique(column)).min()
            column[:] = second_step * np.round(column / second_step)
    X = (X + rng.choice([0, 1000], X.shape[1])) * rng.choice([-1, 1], X.shape[1]) * 10 ** rng.uniform(-6, 6, X.shape[1])
    return rng.permutation(X, axis=1)


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
def test_separated_groups_are_recovered(seed):
    rng = np.random.default_rng([1, seed])
    X, labels = generate_groups(rng, rng.integers(2, 6))
    X = record_columns(rng, X)
    partition = dpmm.sample(X, **RUN, seed=seed).partition()
    assert partition.max() == labels.max(), (X.shape, np.bincount(partition))
    assert dpmm.adjusted_rand_index(partition, labels) > 0.98


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
def test_single_gaussian_is_one_cluster(seed):
    rng = np.random.default_rng([2, seed])
    X = generate_groups(rng, 1)[0]
    partition = dpmm.sample(record_columns(rng, X), **RUN, seed=seed).partition()
    assert not partition.any(), (X.shape, np.bincount(partition))
