"""The bounds with which the Gaussian kernels and the Gibbs sweep skip scores.

The expected score is the kernel's own with no floor, which the statistical tests check.
"""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import dpmm
from dpmm.inference.chain_builder import ChainBuilder
from tests.helpers import resolve_model

pytestmark = pytest.mark.slow

GIBBS_SOURCE = Path(__file__).parents[2] / "dpmm" / "_core" / "vectorized" / "moves" / "gibbs.pyx"
COMPONENT_SIZES = np.array([1, 2, 5, 30, 200])
SLOTS = np.arange(len(COMPONENT_SIZES))
EXTRA_DOF = 2  # the priors' dof is d + EXTRA_DOF
LOG_BOUND_GAP = 0.06
TILE_COUNT = 40
FAMILIES = {
    "conjugate": lambda d: dpmm.NormalWishart(0, 0.1, d + EXTRA_DOF, 1),
    "diagonal": lambda d: dpmm.NormalGamma(0, 0.1, d + EXTRA_DOF, 1),
    "independent": lambda d: dpmm.IndependentNormalWishart(mean=0, mean_covariance=9, dof=d + EXTRA_DOF, covariance=1),
    "known": lambda d: dpmm.KnownCovariance(0, 9, (np.eye(d) + 1) / 2),
}


@dataclass
class Scorer:
    """One kind of score under a chain's state, in which a row's slot is its label."""

    kernels: Any
    state: Any
    rows: np.ndarray
    labels: np.ndarray
    is_predictive: bool
    is_student: bool

    def score_slot(self, slot, tile, floor=None, members=0):
        floor = np.full(tile.shape[1], self.kernels.LOG_ZERO) if floor is None else floor
        return self.kernels.score_slot(self.state, slot, tile, floor, self.is_predictive, members)

    def screen_slots(self, slots, log_masses, tile, floor):
        return self.kernels.screen_slots(self.state, slots, log_masses, tile, floor, self.is_predictive)

    def get_max_gap(self, slots):
        """Return the most by which a bound may exceed the score: a Student-t's power multiplies an inexact log."""
        power = (self.state.table.d + EXTRA_DOF + COMPONENT_SIZES[slots] + 1) / 2
        return self.is_student * power * LOG_BOUND_GAP

    def generate_tiles(self, rng):
        """Yield slots with tiles at distances from 0.001 to 1000 from their means, in all columns or only in some."""
        shape = self.state.table.d, self.state.table.lane_count
        for slot in np.resize(SLOTS, TILE_COUNT):
            offsets = rng.normal(size=shape) * 10 ** rng.uniform(-3, 3, shape[1])
            offsets *= rng.random(shape) < rng.choice([0.3, 1])
            yield slot, self.rows[self.labels == slot].mean(axis=0)[:, None] + offsets


@pytest.fixture(params=FAMILIES)
def family_name(request):
    return request.param


# Dense loops are unrolled for d = 1 and 2 and otherwise take four columns at a time. Diagonal loops take eight.
@pytest.fixture(params=[1, 2, 3, 4, 9, 17], ids="d={}".format)
def scorers(request, kernels, family_name, instruction_set):
    """The scorers of the predictive and of the likelihood, for components with correlated columns."""
    rng, d, labels = np.random.default_rng(0), request.param, np.repeat(SLOTS, COMPONENT_SIZES)
    means, roots = rng.normal(0, 3, (len(SLOTS), d)), rng.normal(0, d**-0.5, (len(SLOTS), d, d))
    X = means[labels] + np.matvec(roots[labels], rng.normal(size=(len(labels), d)))
    model = resolve_model(X, FAMILIES[family_name](d), dpmm.Algorithm8(), resolution=0)
    handle = ChainBuilder(model).build_chain(np.random.SeedSequence(0), labels)
    arguments = kernels, handle.chain.state, handle.rows, labels[handle.row_order]
    return Scorer(*arguments, True, family_name != "known"), Scorer(*arguments, False, False)


def get_tolerance(scores):
    return 1e-11 * (1 + np.abs(scores))


def generate_reachable_floors(scores, rng):
    """Yield floors that only one lane reaches, and by no more than rounding error. The sweep uses 1e100 as a mask."""
    for lane in range(len(scores)):
        for excess in (rng.exponential(1, len(scores)), 1e3 + np.abs(scores), 1e100):
            yield np.where(np.arange(len(scores)) == lane, scores - get_tolerance(scores), scores + excess)


def test_screen_keeps_slot_that_reaches_floor_in_one_lane(scorers):
    rng = np.random.default_rng(1)
    for scorer in scorers:
        for slot, tile in scorer.generate_tiles(rng):
            slots, log_masses = rng.permutation(SLOTS), rng.uniform(-10, 10, len(SLOTS))
            for floor in generate_reachable_floors(scorer.score_slot(slot, tile) + log_masses[slot], rng):
                assert scorer.screen_slots(slots, log_masses, tile, floor)[slots == slot] == 1


def test_screen_drops_slots_below_floor_in_every_lane(scorers):
    rng = np.random.default_rng(2)
    for scorer in scorers:
        for slot, tile in scorer.generate_tiles(rng):
            slots, log_masses = rng.permutation(SLOTS), rng.uniform(-10, 10, len(SLOTS))
            weights = np.array([scorer.score_slot(other, tile) for other in SLOTS]) + log_masses[:, None]
            max_bounds = weights + scorer.get_max_gap(SLOTS)[:, None] + get_tolerance(weights)
            floor = max_bounds[slot]
            keep = scorer.screen_slots(slots, log_masses, tile, floor)
            assert_array_equal(keep[(max_bounds <= floor).all(axis=1)[slots]], 0)
            assert_array_equal(keep[(weights >= floor).any(axis=1)[slots]], 1)


def test_reachable_floor_does_not_change_scores(scorers):
    rng = np.random.default_rng(3)
    for scorer in scorers:
        for slot, tile in scorer.generate_tiles(rng):
            expected = scorer.score_slot(slot, tile)
            assert np.all(expected > scorer.kernels.LOG_ZERO)
            for floor in generate_reachable_floors(expected, rng):
                actual = scorer.score_slot(slot, tile, floor)
                assert actual is not None
                assert np.all(np.abs(actual - expected) < get_tolerance(expected))


def test_score_is_skipped_below_floor_in_every_lane(scorers):
    rng = np.random.default_rng(4)
    for scorer in scorers:
        for slot, tile in scorer.generate_tiles(rng):
            scores = scorer.score_slot(slot, tile)
            assert scorer.score_slot(slot, tile, scores + scorer.get_max_gap(slot) + get_tolerance(scores)) is None


def test_reachable_floor_does_not_change_leave_one_out_scores(scorers):
    rng, scorer = np.random.default_rng(5), scorers[0]
    for slot in SLOTS[COMPONENT_SIZES > 1]:
        rows = rng.choice(len(scorer.rows), scorer.state.table.lane_count)
        rows[rng.integers(len(rows))] = rng.choice(np.flatnonzero(scorer.labels == slot))
        tile = scorer.rows[rows].T.copy()
        members = sum(1 << int(lane) for lane in np.flatnonzero(scorer.labels[rows] == slot))
        expected = scorer.score_slot(slot, tile, members=members)
        for floor in generate_reachable_floors(expected, rng):
            assert_allclose(scorer.score_slot(slot, tile, floor, members), expected, rtol=1e-11)


def read_gibbs_constant(name):
    """The constants are C variables, so they cannot be imported."""
    return float(re.search(rf"^cdef \w+ {name} = (\S+)", GIBBS_SOURCE.read_text(), re.MULTILINE)[1])


def test_skipped_tile_would_move_no_row(primitives):
    """Check each inequality in the proof of `can_skip_tile`, with the compiled log_upper_bound and vexp."""
    envelope_mass, min_weight, min_size = map(
        read_gibbs_constant, ["ENVELOPE_MASS", "MIN_SKIP_WEIGHT", "MIN_SKIP_SIZE"]
    )
    sizes = np.concatenate([np.arange(min_size, 300), np.geomspace(300, 2**31).round()])[:, None]
    offsets = np.concatenate([np.linspace(np.nextafter(-1, 0), 1, 240), np.geomspace(1, 1e12, 80)])
    log_masses = primitives.apply_function("log_upper_bound", sizes + offsets)
    own_weights = primitives.apply_function("vexp", -log_masses) * (sizes - 1 + offsets)
    lower_bounds = np.exp(-LOG_BOUND_GAP) * (sizes - 1 + offsets) / (sizes + offsets)
    assert np.all(own_weights > lower_bounds - 1e-12)
    assert lower_bounds.min() > min_weight
    max_uniform = 1 - envelope_mass / min_weight
    assert np.all(max_uniform * (own_weights + envelope_mass) - own_weights < 0)
