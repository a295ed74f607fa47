"""The mixing of the density and of the clusters. Chains may agree on these while their components differ."""

from dataclasses import replace

import numpy as np

from .._types import Floats
from ..inference.draws import WEIGHT, Draws
from ..inference.model_spec import ModelSpec
from ..inference.recorded_cells import replace_censored_cells
from .clustering import Clustering
from .convergence import MAX_RHAT, Mixing, compute_mixing
from .membership import attribute_components

DENSITY_ROWS = 64
# A chain in another mode may differ at a minority of the rows only. R-hat is then about 1 + 2 / chains there.
WORST_ROW_SHARE = 0.1
MIN_JUDGED_DRAWS, MAX_JUDGED_DRAWS, MIN_DRAWS_PER_CHAIN = 200, 400, 50  # evenly spaced
MAX_JUDGED_LABELS = 20_000_000
MAX_TREES_PER_CHAIN = 16
SEED = 0


def assess_density(model: ModelSpec, draws: Draws) -> dict[str, Mixing]:
    """Judge each draw's log density at some fitted rows: at the median row and, more leniently, the worst ones."""
    indices = np.random.default_rng(SEED).choice(model.n, min(DENSITY_ROWS, model.n), replace=False)
    rows = model.encode_rows(model.preprocessing.select_columns(model.X[indices]))
    rows = replace(rows, values=replace_censored_cells(rows.values, model.preprocessing))
    selected = draws.select_draws(_count_draws(draws, MAX_JUDGED_DRAWS), draws.mixture_stride)
    log_densities = np.array(
        [
            rows.compute_log_mixture(
                model.family,
                model.select_components(draws.records, records[:-1], is_predictive=False),
                draws.records[records[:-1], WEIGHT],
            )
            for records in draws.split_record_indices(*selected)
        ]
    ).reshape(draws.shape[0], -1, len(rows))
    rhats, sizes = _compute_each_mixing(log_densities, draws)
    max_worst_rhat = round(float(np.clip(1 + 1 / draws.shape[0], MAX_RHAT, 1.25)), 3)
    return {
        "log density at the median row": Mixing(_compute_quantile(rhats, 0.5), _compute_quantile(sizes, 0.5)),
        "log density at the worst rows": Mixing(_compute_quantile(rhats, 1 - WORST_ROW_SHARE), np.nan, max_worst_rhat),
    }


def assess_clusters(clustering: Clustering) -> dict[str, Mixing]:
    """Judge the default clusters: how many have a component of their own in each draw, and their sampled weights."""
    draws, rng = clustering.draws, np.random.default_rng(SEED)
    if clustering.cluster_count == 1:  # its weight is constant, which passes unless there are too few draws
        return {"number of clusters": compute_mixing(np.ones(draws.shape))}
    draw_count = int(np.clip(MAX_JUDGED_LABELS / clustering.model.n, MIN_JUDGED_DRAWS, MAX_JUDGED_DRAWS))
    groups, counts, weights = clustering.group_leaves(clustering.cluster_count), [], []
    for chain, draw in zip(*draws.select_draws(_count_draws(draws, draw_count), draws.label_stride), strict=True):
        sizes = np.bincount(labels := draws.labels[chain, draw // draws.label_stride])
        shares, is_background = attribute_components(clustering.leaves.tabulate(labels), sizes, *groups)
        masses = rng.gamma(sizes) @ shares
        counts.append(len(np.unique(shares[~is_background].argmax(axis=1))))
        weights.append(masses / masses.sum())
    shape = draws.shape[0], len(counts) // draws.shape[0], -1
    rhats, effective_sizes = _compute_each_mixing(np.reshape(weights, shape), draws)
    return {
        "number of clusters": Mixing(*_compute_each_mixing(np.reshape(counts, shape), draws)[:, 0]),
        "cluster weights": Mixing(_compute_quantile(rhats, 1), _compute_quantile(effective_sizes, 0.5)),
    }


def find_disagreeing_chain(clustering: Clustering) -> int | None:
    """Return a chain whose merge trees all have more clusters, or all fewer, than the median tree of all the chains.

    The traces of the default clusters cannot show a further cluster that only some chains have found.
    """
    draws, threshold = clustering.draws, clustering.threshold
    trees = clustering.build_consensus_trees()
    counts = np.array([tree.count_groups(threshold) for tree in trees.values()])
    chains = np.array([*trees]) * draws.shape[0] // len(clustering.selection.labels)
    median = np.sort(counts)[len(counts) // 2]
    for chain in range(draws.shape[0]):
        signs = {*np.sign(counts[chains == chain] - median)}
        further_trees = clustering.iterate_chain_trees(chain, MAX_TREES_PER_CHAIN)
        while not (0 in signs or len(signs) > 1):
            if (tree := next(further_trees, None)) is None:
                return chain
            signs.add(np.sign(tree.count_groups(threshold) - median))
    return None


def _count_draws(draws: Draws, count: int) -> int:
    return max(count, MIN_DRAWS_PER_CHAIN * draws.shape[0])


def _compute_each_mixing(traces: Floats, draws: Draws) -> Floats:
    """Return the R-hats and the ESSs of traces of shape (chains, draws, traces).

    If the memory budget left too few draws for any ESS to pass, it is scaled up to that of MIN_JUDGED_DRAWS.
    """
    rhats, sizes = np.transpose([compute_mixing(trace)[:2] for trace in np.moveaxis(traces, 2, 0)])
    stored_count = traces.shape[0] * traces.shape[1]
    return np.array([rhats, sizes * max(min(np.prod(draws.shape), MIN_JUDGED_DRAWS) / stored_count, 1)])


def _compute_quantile(values: Floats, level: float) -> float:
    """Ignore NaN, which is the value for a constant trace."""
    values = values[~np.isnan(values)]
    return float(np.quantile(values, level, method="nearest")) if len(values) else np.nan
