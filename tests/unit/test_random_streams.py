"""The random streams, against the published algorithms and the target distributions."""

from itertools import islice

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

pytestmark = pytest.mark.slow

WORD_MASK = 2**64 - 1
GOLDEN_GAMMA = 0x9E3779B97F4A7C15
SAMPLE_SIZE = 400_000
MIN_P_VALUE, MAX_Z_SCORE = 1e-5, 5
MIN_CHI_SQUARE = 1e-100
DEGREES_OF_FREEDOM = [0.3, 1, 1.999, 2, 3.5, 40, 1e6]  # the method changes at 2


def mix_bits(word):
    word = (word ^ word >> 30) * 0xBF58476D1CE4E5B9 & WORD_MASK
    word = (word ^ word >> 27) * 0x94D049BB133111EB & WORD_MASK
    return word ^ word >> 31


def generate_splitmix64(state):
    while True:
        state = (state + GOLDEN_GAMMA) & WORD_MASK
        yield mix_bits(state)


def rotate_left(word, shift):
    return (word << shift | word >> (64 - shift)) & WORD_MASK


def generate_xoshiro256pp(a, b, c, d):
    while True:
        yield (rotate_left((a + d) & WORD_MASK, 23) + a) & WORD_MASK
        a, b, c, d = a ^ b ^ d, a ^ b ^ c, a ^ c ^ (b << 17 & WORD_MASK), rotate_left(b ^ d, 45)


def compute_expected_words(key, position, count, lane_count):
    seeds = list(islice(generate_splitmix64(mix_bits(key ^ mix_bits(position))), 4 * lane_count))
    lanes = [list(islice(generate_xoshiro256pp(*seeds[lane::lane_count]), count)) for lane in range(lane_count)]
    return np.array(lanes, np.uint64).T


def assert_uncorrelated(columns):
    correlations = np.corrcoef(columns, rowvar=False) - np.eye(columns.shape[1])
    assert np.abs(correlations).max() * np.sqrt(len(columns)) < MAX_Z_SCORE


def assert_distributed(values, distribution):
    """Apply a Kolmogorov–Smirnov test, and a binomial test of each tail, to which the former is insensitive."""
    probabilities, tail_mass = distribution.cdf(np.ravel(values)), 1e-3
    assert stats.kstest(probabilities, "uniform").pvalue > MIN_P_VALUE
    for is_in_tail in (probabilities < tail_mass, probabilities > 1 - tail_mass):
        assert stats.binomtest(int(is_in_tail.sum()), len(probabilities), tail_mass).pvalue > MIN_P_VALUE


def test_reference_generators_match_known_outputs():
    assert list(islice(generate_splitmix64(0), 3)) == [0xE220A8397B1DCDAF, 0x6E789E6AA1B965F4, 0x06C45D188009454F]
    expected = [41943041, 58720359, 3588806011781223, 3591011842654386, 9228616714210784205, 9973669472204895162]
    assert list(islice(generate_xoshiro256pp(1, 2, 3, 4), 6)) == expected


@pytest.mark.parametrize(("key", "position"), [(0, 0), (1, 0), (0, 1), (20270108, 2**40 + 1), (WORD_MASK, WORD_MASK)])
def test_each_lane_is_xoshiro256pp(primitives, key, position):
    actual = primitives.Stream(key, position).sample_vectors("words", 200)
    assert_array_equal(actual, compute_expected_words(key, position, 200, primitives.LANE_COUNT))


def test_scalar_interface_consumes_each_word_once(primitives):
    words = compute_expected_words(1, 2, 20, primitives.LANE_COUNT)[:, ::-1].ravel().tolist()
    stream = primitives.Stream(1, 2)
    assert [stream.sample_scalar("word") for _ in words[:5]] == words[:5]
    assert [stream.sample_scalar("half_word"), stream.sample_scalar("raw")] == [words[5] >> 32, words[6]]
    assert [stream.sample_scalar("uniform") for _ in words[7:]] == [(word >> 11) / 2**53 for word in words[7:]]


def test_seek_discards_buffered_variates(primitives):
    def sample_variates(stream):
        return stream.sample_scalar("word"), stream.sample_vectors("normal", 1).tolist()

    stream = primitives.Stream(1, 2)
    expected = sample_variates(stream)
    stream.seek(1, 2)
    assert sample_variates(stream) == expected


@pytest.mark.parametrize(("word", "expected"), [(0, 2.0**-52), (WORD_MASK, 1 - 2.0**-52)])
def test_extreme_words_give_uniforms_in_open_interval(primitives, word, expected):
    stream = primitives.Stream(1, 2)
    stream.force_next_words(word)
    assert_array_equal(stream.sample_vectors("uniform", 1), expected)


@pytest.mark.parametrize("count", [1, 3, 64, 1000, 2**31 - 1])
def test_extreme_words_give_indices_in_range(primitives, count):
    for word, expected in [(0, 0), (WORD_MASK, count - 1)]:
        stream = primitives.Stream(1, 2)
        stream.force_next_words(word)
        assert stream.sample_scalar("index", count) == expected


@pytest.mark.parametrize("word", [0, WORD_MASK])
def test_extreme_words_give_finite_normals(primitives, word):
    stream = primitives.Stream(1, 2)
    stream.force_next_words(word)
    assert np.abs(stream.sample_vectors("normal", 2)).max() < 8.5


def test_normals_match_box_muller_transform(primitives):
    uniforms = primitives.Stream(1, 2).sample_vectors("uniform", 100_000).astype(np.longdouble)
    radii, angles = np.sqrt(-2 * np.log(uniforms[::2])), 2 * np.pi * (uniforms[1::2] - 0.5)
    normals = primitives.Stream(1, 2).sample_vectors("normal", len(uniforms))
    assert_allclose(normals[::2] / radii, np.cos(angles), rtol=0, atol=1e-13)
    assert_allclose(normals[1::2] / radii, np.sin(angles), rtol=0, atol=1e-13)


@pytest.mark.parametrize(
    ("name", "dof", "distribution"),
    [
        pytest.param("uniform", 0, stats.uniform(), id="uniform"),
        pytest.param("normal", 0, stats.norm(), id="normal"),
        *(pytest.param("chi_square", dof, stats.chi2(dof), id=f"chi_square_{dof}") for dof in DEGREES_OF_FREEDOM),
    ],
)
def test_vector_variates_are_iid(primitives, name, dof, distribution):
    values = primitives.Stream(3, 4).sample_vectors(name, SAMPLE_SIZE // primitives.LANE_COUNT, dof)
    assert_distributed(values, distribution)
    # The columns are the lanes of two consecutive calls. Their squares reveal dependence between magnitudes.
    centered = distribution.cdf(values).reshape(-1, 2 * primitives.LANE_COUNT) - 0.5
    assert_uncorrelated(np.hstack([centered, centered**2]))
    for column in centered.T:
        assert stats.kstest(column + 0.5, "uniform").pvalue > MIN_P_VALUE


@pytest.mark.parametrize(
    ("name", "dof", "distribution"),
    [
        ("uniform", 0, stats.uniform()),
        ("normal", 0, stats.norm()),
        ("exponential", 0, stats.expon()),
        ("chi_square", 0.3, stats.chi2(0.3)),
        ("chi_square", 7, stats.chi2(7)),
    ],
)
def test_scalar_variates_have_target_distribution(primitives, name, dof, distribution):
    stream = primitives.Stream(5, 6)
    assert_distributed([stream.sample_scalar(name, dof) for _ in range(SAMPLE_SIZE // 4)], distribution)


def test_chi_squares_are_clipped_at_minimum(primitives):
    stream, dof = primitives.Stream(7, 8), 0.002
    scalars = np.array([stream.sample_scalar("chi_square", dof) for _ in range(20_000)])
    for values in (scalars, stream.sample_vectors("chi_square", 20_000, dof)):
        assert values.min() == MIN_CHI_SQUARE
        clipped_count = int(np.sum(values == MIN_CHI_SQUARE))
        assert stats.binomtest(clipped_count, values.size, stats.chi2.cdf(MIN_CHI_SQUARE, dof)).pvalue > MIN_P_VALUE


def test_adjacent_streams_are_independent(primitives):
    """A sweep may use only the first variates of its stream, so those are compared across keys and positions."""
    values = np.array(
        [
            [primitives.Stream(key, position).sample_vectors("uniform", 2) for key in range(3)]
            for position in range(20_000)
        ]
    )
    assert len(np.unique(values)) == values.size
    assert_distributed(values, stats.uniform())
    assert_uncorrelated(values.reshape(len(values) // 2, -1))


@pytest.mark.parametrize(("previous_shape", "shape"), [(2, 2), (2.5, 4), (9, 6.5), (1000, 1030)])
def test_reflected_gamma_has_new_shape_and_negative_correlation(primitives, previous_shape, shape):
    stream, values = primitives.Stream(0, 0), np.random.default_rng(0).gamma(previous_shape, size=SAMPLE_SIZE)
    reflected = [stream.reflect_gamma(value, previous_shape, shape) for value in values]
    assert stats.kstest(reflected, stats.gamma(shape).cdf).pvalue > MIN_P_VALUE
    assert stats.spearmanr(values, reflected).statistic < -0.5
