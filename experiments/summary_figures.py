"""A sweep's comparison figures: the metrics against each swept key."""

import re
from pathlib import Path
from textwrap import fill

import numpy as np

from .estimates import NUMBER_PATTERN
from .figures import PAGE_WIDTH, create_figure
from .job_groups import estimate_mean, group_jobs, list_swept_keys
from .output_directory import OutputDirectory
from .sweep_records import Job

PLOTTED_METRICS = {
    "heldout_log_density": "Held-out log density",
    "loo_log_density": "LOO log density",
    "mean_n_clusters": "Mean of K",
    "ari": "ARI",
    "ess_per_second": "ESS per second",
}
MIN_AXIS_RANGE = 0.1  # prevents autoscaling from magnifying a negligible difference
MARKERS = "os^Dv"


def plan_figures(jobs: list[Job]) -> dict[str, tuple[list[str], list[str]]]:
    """Map each figure's key to the keys that define its rows of panels, and to those that define its series."""
    swept_keys = list_swept_keys(jobs)
    # Scores on different data are not comparable, so each data set gets its own row of panels.
    data_keys = [key for key in swept_keys if key in ("dataset", "dataset.path")]
    compared_keys = [key for key in swept_keys if key not in (*data_keys, "seed")]
    return {
        key: (data_keys if compared_keys else [], [other for other in compared_keys if other != key])
        for key in compared_keys or data_keys or swept_keys
    }


def get_figure_name(key: str) -> str:
    return "by_" + re.sub(r"\W", "_", key)


def draw_comparison(
    jobs: list[Job], key: str, facet_keys: list[str], series_keys: list[str], directory: OutputDirectory
) -> None:
    """Plot each metric's mean ± one standard error against `key`, with one series per value of `series_keys`."""
    names = [name for name in PLOTTED_METRICS if any(job.metrics.get(name) is not None for job in jobs)]
    rows, series = group_jobs(jobs, facet_keys), list(group_jobs(jobs, series_keys))
    values = [each for (each,) in group_jobs(jobs, [key])]
    is_numeric = key != "seed" and all(map(NUMBER_PATTERN.fullmatch, values))
    if is_numeric:
        values.sort(key=float)
    legend_row_count = -(-len(series) // 4) * bool(series_keys)
    height = 1.45 * len(rows) + 0.6 + 0.15 * legend_row_count
    with create_figure(directory, get_figure_name(key), PAGE_WIDTH, height) as figure:
        panels, handles = figure.subplots(len(rows), len(names), squeeze=False, sharex=True), {}
        for (facet, group), row in zip(rows.items(), panels, strict=True):
            row[0].set_ylabel(fill(", ".join(Path(each).name for each in facet), 20), fontweight="bold")
            for setting, series_jobs in group_jobs(group, series_keys).items():
                series_index, jobs_by_value = series.index(setting), group_jobs(series_jobs, [key])
                x = np.arange(len(values)) + 0.4 * ((series_index + 0.5) / len(series) - 0.5)
                for name, ax in zip(names, row, strict=True):
                    means, errors = np.transpose(
                        [estimate_mean(jobs_by_value.get((value,), []), name) for value in values]
                    )
                    style = {
                        "color": f"C{series_index}",
                        "marker": MARKERS[series_index % len(MARKERS)],
                        "linestyle": "-" if is_numeric else "",
                    }
                    label = ", ".join(f"{other}={value}" for other, value in zip(series_keys, setting, strict=True))
                    handles[label] = ax.errorbar(x, means, errors, linewidth=0.8, **style)
            for name, ax in zip(names, row, strict=True):
                if np.isnan(estimate_mean(group, name).mean):
                    ax.set_yticks([])
                    ax.text(0.5, 0.5, "not available", transform=ax.transAxes, ha="center", color="grey")
                elif np.ptp(limits := ax.get_ylim()) < MIN_AXIS_RANGE:
                    ax.set_ylim(np.mean(limits) + MIN_AXIS_RANGE * np.array([-0.5, 0.5]))
        tick_step, is_rotated = -(-len(values) // 8), sum(map(len, values)) > 14
        for name, top_ax, bottom_ax in zip(names, panels[0], panels[-1], strict=True):
            top_ax.set_title(PLOTTED_METRICS[name])
            labels = [value if len(value) <= 24 else "…" + value[-23:] for value in values[::tick_step]]
            bottom_ax.set_xticks(
                range(0, len(values), tick_step),
                labels,
                rotation=40 * is_rotated,
                ha="right" if is_rotated else "center",
                rotation_mode="anchor",
            )
            bottom_ax.set(xlabel=key, xlim=(-0.5, len(values) - 0.5))
        if len({job.overrides.get("seed") for job in jobs}) > 1 and key != "seed":
            figure.supxlabel("Bars are one standard error over seeds.", fontsize=7, color="0.35")
        if series_keys:
            figure.legend(handles.values(), handles, loc="outside upper center", ncols=min(len(series), 4))
