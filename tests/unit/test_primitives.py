"""The SIMD functions and the logarithm bounds, against long double arithmetic."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special

pytestmark = pytest.mark.slow

SAMPLE_SIZE = 100_000
FLOAT64 = np.finfo(np.float64)
VLOG_RELATIVE_ERROR, VEXP_RELATIVE_ERROR, VEXP_LIMIT = 4e-14, 1e-13, 600
LOG_BOUND_GAP, CHORD_GAP = 0.06, np.log(1 / np.log(2)) - 1 + np.log(2)
ROUNDING_ERROR = 1e-12  # of a logarithm bound, whose terms are as large as 1400


def apply_in_every_lane(primitives, name, values):
    """Return the function of `values`, after checking that it depends on neither the lane nor the other lanes."""
    lanes = range(primitives.LANE_COUNT)
    results = primitives.apply_function(name, np.column_stack([np.roll(values, lane) for lane in lanes]))
    for lane in lanes:
        assert_array_equal(results[:, lane], np.roll(results[:, 0], lane))
    return results[:, 0]


def add_neighbors(values):
    return np.concatenate([np.nextafter(values, -np.inf), values, np.nextafter(values, np.inf)])


@pytest.fixture(scope="module")
def positive_values():
    """Normal numbers of every exponent, with the mantissas at which the approximations are worst or discontinuous."""
    rng = np.random.default_rng(0)
    edges = np.ldexp([[1], [np.sqrt(2)], [1 / np.log(2)]], np.arange(-1021, 1024)).ravel()
    return np.concatenate(
        [
            np.ldexp(rng.uniform(1, 2, SAMPLE_SIZE), rng.integers(-1022, 1024, SAMPLE_SIZE)),
            rng.uniform(0.5, 2, SAMPLE_SIZE),
            1 + rng.choice([-1, 1], SAMPLE_SIZE) * 10 ** rng.uniform(-16, -1, SAMPLE_SIZE),
            add_neighbors(edges),
            [FLOAT64.smallest_normal, FLOAT64.max],
        ]
    )


def test_vlog_relative_error(primitives, positive_values):
    actual = apply_in_every_lane(primitives, "vlog", positive_values)
    assert_allclose(actual, np.log(positive_values.astype(np.longdouble)), rtol=VLOG_RELATIVE_ERROR, atol=0)


def test_vexp_relative_error(primitives):
    rng = np.random.default_rng(0)
    values = np.concatenate(
        [
            rng.uniform(-VEXP_LIMIT, VEXP_LIMIT, SAMPLE_SIZE),
            rng.choice([-1, 1], SAMPLE_SIZE) * 10 ** rng.uniform(-20, 0, SAMPLE_SIZE),
            add_neighbors(np.arange(-1731, 1732) * np.log(2) / 2),  # the ends and centers of the reduced ranges
            [-VEXP_LIMIT, VEXP_LIMIT],
        ]
    )
    actual = apply_in_every_lane(primitives, "vexp", values)
    assert_allclose(actual, np.exp(values.astype(np.longdouble)), rtol=VEXP_RELATIVE_ERROR, atol=0)


def test_vexp_upper_bound_is_valid_and_tight(primitives):
    values = np.r_[np.random.default_rng(0).uniform(-VEXP_LIMIT, 0, SAMPLE_SIZE), -np.arange(860) * np.log(2)]
    excess = np.log(apply_in_every_lane(primitives, "vexp_upper_bound", values)) - values
    assert -ROUNDING_ERROR <= excess.min() < excess.max() <= LOG_BOUND_GAP


def test_vexp_of_zero_is_one(primitives):
    assert_array_equal(apply_in_every_lane(primitives, "vexp", [0.0, -0.0, FLOAT64.smallest_subnormal]), 1)


@pytest.mark.parametrize("sign", [-1, 1])
def test_vexp_saturates(primitives, sign):
    values = sign * np.array([VEXP_LIMIT + 1e-9, 710, 746, 2.0**52, -primitives.LOG_ZERO, FLOAT64.max, np.inf])
    assert_allclose(apply_in_every_lane(primitives, "vexp", values), np.exp(sign * VEXP_LIMIT), VEXP_RELATIVE_ERROR)


def test_vsqrt_is_correctly_rounded(primitives, positive_values):
    values = np.append(positive_values, 0)
    assert_array_equal(apply_in_every_lane(primitives, "vsqrt", values), np.sqrt(values))


def test_log_upper_bound_is_valid_and_tight(primitives, positive_values):
    bounds = apply_in_every_lane(primitives, "log_upper_bound", positive_values)
    gaps = bounds - np.log(positive_values.astype(np.longdouble))
    assert 0 < gaps.min() < 0.001
    assert gaps.max() == pytest.approx(LOG_BOUND_GAP, abs=ROUNDING_ERROR)


@pytest.mark.parametrize(("name", "minimum"), [("log_lower_bound", 1.001e-300), ("vlog_lower_bound", 1)])
def test_log_lower_bound_is_valid_and_tight(primitives, positive_values, name, minimum):
    values = positive_values[positive_values >= minimum]
    gaps = np.log(values.astype(np.longdouble)) - apply_in_every_lane(primitives, name, values)
    assert gaps.min() == pytest.approx(0, abs=ROUNDING_ERROR)
    assert gaps.max() == pytest.approx(CHORD_GAP, abs=ROUNDING_ERROR)
    assert gaps.max() < LOG_BOUND_GAP


def test_log_lower_bound_of_negligible_value_is_log_zero(primitives):
    values = [-1e-17, 0, FLOAT64.smallest_subnormal, 1e-300]
    assert_array_equal(apply_in_every_lane(primitives, "log_lower_bound", values), primitives.LOG_ZERO)


def pack_mask(flags):
    return sum(1 << int(lane) for lane in np.flatnonzero(flags))


def test_lane_operations_match_numpy(primitives):
    rng, lane_count = np.random.default_rng(0), primitives.LANE_COUNT
    for flags in rng.random((2000, lane_count)) < 0.5:
        first, second = rng.integers(-4, 5, (2, lane_count)) / 2  # ties are common, and sums are exact
        assert primitives.apply_lane_operations(first, second, pack_mask(flags)) == {
            "less_than": pack_mask(first < second),
            "select_lanes": list(np.where(flags, first, second)),
            "vmax": list(np.maximum(first, second)),
            "vmin": list(np.minimum(first, second)),
            "sum_lanes": first.sum(),
            "broadcast": [first[0]] * lane_count,
        }


@pytest.mark.parametrize("size", [4, 8, 16, 32, 1024])
def test_look_up_indexes_modulo_size(primitives, size):
    rng = np.random.default_rng(0)
    table = rng.normal(size=size + 16)
    for start in (0, 4, 8):
        for indices in rng.integers(2**52, size=(200, primitives.LANE_COUNT)):
            assert_array_equal(primitives.look_up_entries(table, start, indices, size), table[start + indices % size])


def test_member_lanes_match_labels(primitives):
    labels = np.random.default_rng(0).integers(-1, 3, (100, primitives.LANE_COUNT))
    for tile, slot in np.ndindex(len(labels), 4):
        assert primitives.get_member_lanes(labels, tile, slot) == pack_mask(labels[tile] == slot)


def test_valid_lanes_exclude_padding(primitives):
    rows = np.arange(3 * primitives.LANE_COUNT).reshape(3, -1)
    for row_count in range(1, rows.size + 1):
        for tile in np.flatnonzero(rows[:, 0] < row_count):
            assert primitives.get_valid_lanes(row_count, tile) == pack_mask(rows[tile] < row_count)


@pytest.mark.parametrize("scale", [0, 1, 30, 1e4])
def test_running_log_sum_matches_logsumexp(primitives, scale):
    rng = np.random.default_rng(0)
    terms = rng.normal(0, scale, (50, primitives.LANE_COUNT))
    terms[rng.random(terms.shape) < 0.3] = terms[0, 0] = terms[:, -1] = primitives.LOG_ZERO
    assert_allclose(primitives.compute_log_sums(terms), special.logsumexp(terms, axis=0), rtol=1e-13)
