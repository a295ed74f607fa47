"""The journal style, and a run's figures. Matplotlib is imported lazily."""

import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

lazy from matplotlib import font_manager, style
lazy from matplotlib.figure import Figure
lazy from matplotlib.rcsetup import cycler

import dpmm
lazy from dpmm.plot._fit import select_plot
lazy from dpmm.plot._profiles import compute_height

from .output_directory import OutputDirectory

# The sizes of a journal column, a plot with its legend, and a page, in inches.
COLUMN_WIDTH, PANEL_WIDTH, PAGE_WIDTH, PAGE_HEIGHT = 3.5, 4.6, 7.0, 9.0
# Used for any characters that the first font lacks, where they are installed.
FALLBACK_FONTS = ("Noto Sans CJK SC", "Noto Sans CJK JP", "PingFang SC", "WenQuanYi Zen Hei", "Arial Unicode MS")


def list_figure_files(*names: str) -> tuple[str, ...]:
    return tuple(f"figures/{name}.{extension}" for name in names for extension in ("png", "pdf"))


RUN_FIGURE_FILES = list_figure_files("fit", "n_clusters", "dendrogram", "traces")


@contextmanager
def create_figure(
    directory: OutputDirectory, name: str, width: float, height: float, selected_files: Collection[str] | None = None
) -> Iterator[Any]:
    """Yield a new figure, and save it as figures/NAME.png and .pdf, optionally restricted to `selected_files`."""
    installed_fonts = font_manager.get_font_names()
    rc_params = {
        "font.family": ["DejaVu Sans", *(font for font in FALLBACK_FONTS if font in installed_fonts)],
        "font.size": 8,
        "axes.titlesize": 8,
        "axes.linewidth": 0.6,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.prop_cycle": cycler(color=dpmm.plot.COLOURS),
        "legend.frameon": False,
        "legend.fontsize": 7,
        "legend.title_fontsize": 7,
        "lines.linewidth": 1.1,
        "lines.markersize": 3.5,
        "pdf.fonttype": 42,  # journals reject Type 3 fonts
        "text.parse_math": False,
    }
    # The results report convergence, so a figure of components does not warn again.
    with (
        style.context(rc_params, after_reset=True),
        warnings.catch_warnings(action="ignore", category=dpmm.ConvergenceWarning),
    ):
        figure = Figure((width, height), layout="constrained")
        yield figure
        png_file, pdf_file = list_figure_files(name)
        if selected_files is None or png_file in selected_files:
            with directory.open_file(png_file) as file:
                figure.savefig(file, format="png", dpi=200)
            figure.set_layout_engine("none")  # one layout pass is enough
        if selected_files is None or pdf_file in selected_files:
            with directory.open_file(pdf_file) as file:
                figure.savefig(file, format="pdf", dpi=300, metadata={"CreationDate": None})


def draw_run(
    posterior: dpmm.Posterior, directory: OutputDirectory, selected_files: Collection[str] | None = None
) -> None:
    """Write RUN_FIGURE_FILES, or those of them that are in `selected_files`."""
    cluster_count, leaf_count = int(posterior.partition().max()) + 1, len(posterior.build_hierarchy().leaf_sizes)
    with create_figure(directory, "fit", *_choose_fit_size(posterior, cluster_count), selected_files) as figure:
        dpmm.plot.fit(posterior, figure.subplots())
    with create_figure(directory, "n_clusters", COLUMN_WIDTH, 2.4, selected_files) as figure:
        dpmm.plot.n_clusters(posterior, figure.subplots())
    height = min(max(1.3 + 0.1 * cluster_count + 0.025 * leaf_count, 2.0), PAGE_HEIGHT)
    with create_figure(directory, "dendrogram", PANEL_WIDTH, height, selected_files) as figure:
        dpmm.plot.dendrogram(posterior, figure.subplots())
    names = ["n_clusters", "entropy", "log_joint", *["alpha"] * (not isinstance(posterior.process.alpha, float))]
    with create_figure(directory, "traces", PAGE_WIDTH, 1.1 * len(names) + 0.5, selected_files) as figure:
        panels = figure.subplots(len(names), sharex=True)
        for name, ax in zip(names, panels, strict=True):
            dpmm.plot.traces(posterior, ax, name).label_outer()
        figure.align_ylabels()
        if posterior.chains <= len(dpmm.plot.COLOURS):
            for line in figure.legend(
                handles=panels[0].lines, loc="outside upper right", ncols=posterior.chains
            ).get_lines():
                line.set_linewidth(1.5)


def _choose_fit_size(posterior: dpmm.Posterior, cluster_count: int) -> tuple[float, float]:
    """Return the width and height for `dpmm.plot.fit`, in inches."""
    has_numbered_clusters = cluster_count > len(dpmm.plot.COLOURS)
    column_count, plot = len(posterior.columns), select_plot(posterior)
    if plot is dpmm.plot.profiles:
        return PAGE_WIDTH, compute_height(posterior.clusters())
    if plot is dpmm.plot.pairs:
        width = PAGE_WIDTH if has_numbered_clusters else min(1.3 * column_count + 0.8, PAGE_WIDTH)
        return width, 0.95 * width
    return (PAGE_WIDTH, 4.8) if has_numbered_clusters and column_count > 1 else (PANEL_WIDTH, 3.0)
