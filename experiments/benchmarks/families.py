"""The cost of each family's sweep, against the diagonal Gaussian's at the same rows, columns and components."""

import time
from argparse import Namespace
from collections.abc import Iterator
from typing import Any

import numpy as np

import dpmm
from dpmm.inference.chain_builder import ChainBuilder
from dpmm.inference.request import Request
from dpmm.inference.resolution import resolve_models

HEADER = ["family", "sampler", "ns per row", "over the Gaussian's", "components", "share of rows that move"]
COLUMN_COUNT, GROUP_COUNT, ROUND_COUNT = 20, 10, 5


def run_benchmark(options: Namespace) -> Iterator[list[Any]]:
    rng, row_count = np.random.default_rng(options.seed), 500 if options.quick else 100_000
    labels = np.arange(row_count) % GROUP_COUNT
    tables = generate_tables(rng.random((GROUP_COUNT, COLUMN_COUNT))[labels] < 0.5, rng)
    for sampler in (dpmm.Blocked(), dpmm.Collapsed(split_merge=0)):
        models = [resolve_models(Request.from_arguments(X, prior, sampler=sampler))[0] for X, prior in tables.values()]
        handles = [ChainBuilder(model).build_chain(np.random.SeedSequence(options.seed), labels) for model in models]
        sweep_count, seconds = max(int(options.seconds * 2), 1), np.zeros((ROUND_COUNT, len(handles)))
        for index in np.ndindex(seconds.shape):  # alternately, because the machine's speed drifts
            start = time.process_time()
            handles[index[1]].chain.advance(sweep_count)
            seconds[index] = time.process_time() - start
        costs = np.median(seconds, axis=0) / sweep_count / row_count * 1e9
        for name, cost, handle in zip(tables, costs, handles, strict=True):
            statistics = handle.get_move_statistics()
            proposals, acceptances = max(statistics["label"], statistics.get("scanned_label", (0, 0)))
            yield [
                name,
                sampler.kind,
                cost,
                cost / costs[0],
                handle.chain.state.component_count,
                acceptances / proposals,
            ]


def generate_tables(is_high: np.ndarray, rng: np.random.Generator) -> dict[str, tuple[np.ndarray, dpmm.Family]]:
    """In each column, a group has one of two distributions, at a Bhattacharyya distance of about 0.5."""
    shape, weights = is_high.shape, np.where(is_high, 3.0, 0.5)
    five_levels = np.where(rng.random(shape) < 0.65, 4 * is_high, rng.integers(5, size=shape))
    return {
        "NormalGamma": (rng.normal(2.0 * is_high), dpmm.NormalGamma()),
        "DirichletCategorical, 2 levels": (
            rng.random(shape) < np.where(is_high, 0.9, 0.1),
            dpmm.DirichletCategorical(),
        ),
        "DirichletCategorical, 5 levels": (five_levels, dpmm.DirichletCategorical()),
        "GammaPoisson": (rng.poisson(weights), dpmm.GammaPoisson()),
        "BetaBinomial, 5 trials": (rng.binomial(5, np.where(is_high, 0.71, 0.29)), dpmm.BetaBinomial(trials=5)),
        "DirichletMultinomial": (rng.poisson(weights), dpmm.DirichletMultinomial()),
    }
