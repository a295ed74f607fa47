"""Figures of posteriors and priors."""

import io
from itertools import combinations

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import same_color, to_hex
from matplotlib.figure import Figure
from matplotlib.patches import Ellipse
from scipy import stats

import dpmm
from dpmm import plot
from dpmm.plot._discriminants import project_rows
from dpmm.plot._ellipses import is_approximately_normal
from tests.helpers import SHORT_RUN, load_iris_with_missing_cells

POSTERIOR_PLOTS = [
    plot.fit,
    plot.pairs,
    plot.traces,
    plot.n_clusters,
    plot.coclustering,
    plot.uncertainty,
    plot.dendrogram,
]


def render_pdf(draw):
    rc_params, ax, buffer = matplotlib.rcParams.copy(), Figure().subplots(), io.BytesIO()
    assert draw(ax) is ax
    assert matplotlib.rcParams == rc_params
    assert ax.child_axes or (ax.get_xlabel() and ax.get_ylabel())
    assert any(axes.has_data() for axes in [ax, *ax.child_axes])
    ax.figure.savefig(buffer, format="pdf")
    return buffer.getvalue()


@pytest.mark.parametrize("d", [1, 2, 3])
def test_plots_render_special_characters_and_missing_cells(d):
    frame = pd.DataFrame(load_iris_with_missing_cells()[:, :d], columns=["a_b & 5% $x^$", r"$\oops$", "c"][:d])
    posterior = dpmm.sample(frame, **SHORT_RUN)
    for function in POSTERIOR_PLOTS:
        assert render_pdf(lambda ax, function=function: function(posterior, ax=ax)).startswith(b"%PDF")


def test_prior_plots_render():
    for base in (stats.gamma(2), dpmm.NormalWishart(0, 0.1, 4, 1)):
        assert render_pdf(lambda ax, base=base: plot.stick_breaking(dpmm.DirichletProcess(3), base, ax=ax))
    for mean in (0, [0, 0]):
        assert render_pdf(lambda ax, mean=mean: plot.prior_data(dpmm.NormalWishart(mean, 0.1, 4, 1), ax=ax))


def test_cluster_colours_match_across_plots(faithful_posterior):
    sizes = np.bincount(faithful_posterior.partition())
    for function in (plot.fit, plot.uncertainty):
        lines = function(faithful_posterior, Figure().subplots()).lines
        assert [len(line.get_xdata()) for line in lines] == sizes.tolist()
        assert same_color([line.get_color() for line in lines], plot.COLOURS[: len(sizes)])


@pytest.mark.slow
def test_pdf_size_is_bounded_for_large_data():
    posterior = dpmm.sample(dpmm.datasets.groups(60_000), draws=10, warmup=30, chains=1, seed=0)
    for function in POSTERIOR_PLOTS:
        assert len(render_pdf(lambda ax, function=function: function(posterior, ax=ax))) < 400_000


def draw_plot(function, posterior):
    ax = function(posterior, Figure((7, 6), layout="constrained").subplots())
    ax.figure.draw_without_rendering()
    return ax


def get_cluster_points(ax):
    return [line.get_xydata() for line in ax.lines]


def assert_labels_are_disjoint(ax):
    extents = [text.get_window_extent() for text in ax.texts if text.drawn_extent is not None]
    assert extents
    assert not any(first.overlaps(second) for first, second in combinations(extents, 2))


def compute_between_share(values, labels):
    """Return the share of the variance of `values` that is between the groups."""
    return np.var((np.bincount(labels, values) / np.bincount(labels))[labels]) / np.var(values)


@pytest.fixture(scope="module")
def grid_posterior():
    """32 separate groups of 25 rows."""
    centers = 20 * np.indices((8, 4)).reshape(2, -1).T
    rows = centers.repeat(25, axis=0) + np.random.default_rng(0).normal(size=(800, 2))
    posterior = dpmm.sample(rows, **SHORT_RUN | {"warmup": 200})
    assert posterior.partition().max() == 31
    return posterior


@pytest.fixture(scope="module")
def ring_posterior():
    """Cluster 0 is a ring of radius 10, and cluster 1 is a normal group at its center."""
    rng = np.random.default_rng(0)
    angles = rng.uniform(0, 2 * np.pi, 500)
    ring = rng.normal(10, 0.3, (500, 1)) * np.column_stack([np.cos(angles), np.sin(angles)])
    posterior = dpmm.sample(np.vstack([ring, rng.normal(0, 0.7, (150, 2))]), **SHORT_RUN | {"warmup": 200})
    posterior = posterior.select_clusters(n_clusters=2)
    assert np.bincount(posterior.partition()).tolist() == [500, 150]
    return posterior


def test_many_clusters_have_distinct_colors_that_match_across_panels(grid_posterior):
    expected = [to_hex(line.get_color()) for line in draw_plot(plot.fit, grid_posterior).lines]
    assert len(set(expected)) == 32
    assert same_color(expected[:7], plot.COLOURS)
    histogram, scatter, _ = draw_plot(plot.pairs, grid_posterior).child_axes
    assert [to_hex(patch.get_facecolor()) for patch in histogram.patches] == expected
    for ax in (scatter, draw_plot(plot.projection, grid_posterior), draw_plot(plot.uncertainty, grid_posterior)):
        assert [to_hex(line.get_color()) for line in ax.lines] == expected
    leaves = draw_plot(plot.dendrogram, grid_posterior).collections[1]
    assert [*map(to_hex, leaves.get_facecolors())] == [
        expected[k] for k in grid_posterior.build_hierarchy().leaf_clusters
    ]


@pytest.mark.parametrize("function", [plot.fit, plot.projection])
def test_cluster_numbers_are_on_rows_of_their_clusters(grid_posterior, function):
    ax = draw_plot(function, grid_posterior)
    assert [text.get_text() for text in ax.texts if text.drawn_extent is not None] == [*map(str, range(32))]
    for text, points in zip(ax.texts, get_cluster_points(ax), strict=True):
        assert (points == text.xy).all(axis=1).any()
    assert_labels_are_disjoint(ax)


def test_ellipse_is_drawn_for_normal_cluster_but_not_for_ring(ring_posterior):
    ax = draw_plot(plot.pairs, ring_posterior)
    (ellipse,) = [each for each in ax.child_axes[1].get_children() if isinstance(each, Ellipse)]
    assert same_color(ellipse.get_edgecolor(), plot.COLOURS[1])
    assert "90% ellipses" in ax.get_title("left")
    assert not draw_plot(plot.pairs, ring_posterior.select_clusters(n_clusters=1)).get_title("left")


@pytest.mark.parametrize("row_count", [100, 5000])
def test_normality_check_accepts_rounded_normal_and_rejects_arc(row_count):
    rng = np.random.default_rng(0)
    angles = rng.uniform(0, np.pi, row_count)
    arc = rng.normal(1, 0.05, (row_count, 1)) * np.column_stack([np.cos(angles), np.sin(angles)])
    assert not is_approximately_normal(arc, arc.mean(axis=0), np.cov(arc.T), np.zeros(2))
    assert is_approximately_normal(rng.normal(size=(row_count, 2)).round(), np.zeros(2), np.eye(2), np.ones(2))


def test_dendrogram_prints_support_at_each_split(iris_posterior):
    hierarchy, ax = iris_posterior.build_hierarchy(), draw_plot(plot.dendrogram, iris_posterior)
    expected = {
        height: f"{support:.2f}" for height, support in zip(hierarchy.linkage[:, 2], hierarchy.support, strict=True)
    }
    assert {text.xy[0]: text.get_text() for text in ax.texts} == expected
    assert ax.lines[0].get_xdata()[0] == hierarchy.threshold


def test_dendrogram_labels_do_not_overlap(grid_posterior):
    assert_labels_are_disjoint(draw_plot(plot.dendrogram, grid_posterior))


@pytest.mark.parametrize("selection", [{"n_clusters": 1}, {"n_clusters": 2}, {"merge": False}])
def test_dendrogram_follows_selected_clusters(iris_posterior, selection):
    posterior = iris_posterior.select_clusters(**selection)
    ax, labels, leaves = draw_plot(plot.dendrogram, posterior), posterior.partition(), posterior.partition(merge=False)
    assert np.sum(posterior.build_hierarchy().linkage[:, 2] > ax.lines[0].get_xdata()[0]) == labels.max()
    expected = [plot.COLOURS[np.bincount(labels[leaves == leaf]).argmax()] for leaf in range(leaves.max() + 1)]
    assert same_color(ax.collections[1].get_facecolors(), expected)


def test_dendrogram_has_no_cut_if_clusters_outnumber_leaves(galaxies_posterior):
    count = len(galaxies_posterior.build_hierarchy().leaf_sizes) + 1
    ax = draw_plot(plot.dendrogram, galaxies_posterior.select_clusters(n_clusters=count))
    assert not ax.lines
    assert f"No cut gives {count} clusters" in ax.get_title("left")


def test_dendrogram_of_one_leaf():
    posterior = dpmm.sample(np.random.default_rng(0).normal(size=(200, 2)), **SHORT_RUN)
    ax = draw_plot(plot.dendrogram, posterior)
    assert [label.get_text() for label in ax.get_yticklabels()] == ["0 (n = 200)"]
    assert not ax.texts
    assert draw_plot(plot.projection, posterior).get_xlabel() == "Principal axis 1"


def test_fit_projects_wide_table_and_separates_groups():
    rng, groups = np.random.default_rng(0), np.repeat([0, 1, 2], [90, 70, 50])
    rows = rng.normal(0, 2, (3, 20))[groups] + rng.normal(size=(210, 20))
    rows[rng.random(rows.shape) < 0.1] = np.nan
    rows[::5, 0] = -999
    posterior = dpmm.sample(rows, point_masses={"x1": [-999]}, **SHORT_RUN).select_clusters(n_clusters=3)
    ax = draw_plot(plot.fit, posterior)
    assert ax.get_ylabel() == "Linear discriminant 2"
    assert dpmm.adjusted_rand_index(groups, posterior.partition()) == 1
    for values in np.vstack(get_cluster_points(ax)).T:
        assert compute_between_share(values, groups) > 0.8


@pytest.mark.parametrize("column_count", [90, 100, 1000])
@pytest.mark.parametrize("missing_share", [0, 0.4])
def test_projection_separates_true_groups_but_not_arbitrary_labels(column_count, missing_share):
    rng, labels = np.random.default_rng(0), np.arange(100) % 2
    rows = rng.normal(size=(100, column_count))
    rows[rng.random(rows.shape) < missing_share] = np.nan
    assert compute_between_share(project_rows(rows, labels, np.ones(100))[0][:, 0], labels) < 0.35
    rows[:, :10] += 5 * labels[:, None]
    assert compute_between_share(project_rows(rows, labels, np.ones(100))[0][:, 0], labels) > 0.7


def test_projection_ignores_units_and_omits_empty_rows():
    rng, labels = np.random.default_rng(0), np.arange(90) % 3
    rows = np.column_stack([rng.normal(size=(3, 4))[labels] + rng.normal(size=(90, 4)), np.full(90, 0.1)])
    rows[0] = np.nan
    expected = project_rows(rows, labels, np.ones(90))[0]
    assert np.isnan(expected[0]).all()
    assert np.isfinite(expected[1:]).all()
    np.testing.assert_allclose(project_rows(rows * [1e6, 1, 1e-6, 1, 3], labels, np.ones(90))[0], expected, atol=1e-6)


def test_projection_rejects_one_column(galaxies_posterior):
    with pytest.raises(dpmm.InputError, match="at least 2 modeled columns"):
        plot.projection(galaxies_posterior)


def test_n_clusters_shows_components_and_clusters(galaxies_posterior):
    ax, pmf = draw_plot(plot.n_clusters, galaxies_posterior), galaxies_posterior.build_hierarchy().n_clusters_pmf
    assert [bar.get_height() for bar in ax.patches] == galaxies_posterior.n_clusters_pmf().tolist()
    lines = {line.get_label(): line.get_xydata().tolist() for line in ax.lines}
    assert lines.keys() == {"Components, prior", "Clusters, posterior"}
    assert lines["Clusters, posterior"] == [[count, mass] for count, mass in enumerate(pmf, 1) if mass]
    assert draw_plot(plot.n_clusters, galaxies_posterior.select_clusters(n_clusters=1)).lines[-1].get_xdata()[0] == 1


@pytest.mark.parametrize("column_count", [1, 2])
def test_fit_evaluates_only_within_discrete_support(column_count):
    posterior = dpmm.sample(np.random.default_rng(0).poisson(6, (100, column_count)), dpmm.GammaPoisson(), **SHORT_RUN)
    ax = draw_plot(plot.fit, posterior)
    assert (ax.get_ylabel(), ax.get_xlabel())[column_count - 1] == ["Probability", "Value between the labeled ends"][
        column_count - 1
    ]
