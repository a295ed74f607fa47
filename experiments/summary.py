"""A sweep's summary: its tables, and which comparison figures are written or removed."""

from collections.abc import Iterable
from typing import Any

from .csv_format import format_csv
from .figures import list_figure_files
from .job_groups import estimate_mean, group_jobs, list_keys, list_swept_keys
from .latex_format import format_latex
from .output_directory import OutputDirectory
from .summary_figures import draw_comparison, get_figure_name, plan_figures
from .sweep_records import Job, Status
from .tables import CSV_FILE, LATEX_FILE, TABLE_FILES

BRIEF_FILE = "brief.tex"
METRIC_HEADERS = {
    "heldout_log_density": "Held-out",
    "loo_log_density": "LOO",
    "ari": "ARI",
    "nmi": "NMI",
    "n_clusters": "Clusters",
    "mean_n_clusters": "Mean K",
    "mean_entropy": "Entropy",
    "rhat": "R-hat",
    "ess": "ESS",
    "ess_per_second": "ESS/s",
}
BRIEF_METRICS = ("heldout_log_density", "ari", "n_clusters")  # the columns that fit a portrait page


def list_files(jobs: list[Job]) -> list[str]:
    """Return the names of the files that `write_summary` can write for these jobs."""
    return [*TABLE_FILES, BRIEF_FILE, *list_figure_files(*map(get_figure_name, plan_figures(jobs)))]


def write_summary(jobs: list[Job], directory: OutputDirectory) -> None:
    files = list_files(jobs)
    directory.check_writable(files)
    metrics = ["n_rows", "n_columns", "converged", *METRIC_HEADERS]
    columns: dict[str, Any] = {
        "job": [job.index for job in jobs],
        **{key: [job.overrides.get(key) for job in jobs] for key in list_keys(jobs)},
        "status": [job.status.value for job in jobs],
        **{name: [job.metrics.get(name) for job in jobs] for name in metrics},
        "error": [job.error for job in jobs],
        "folder": [job.directory for job in jobs],
    }
    directory.write_text(CSV_FILE, format_csv(columns))
    factors = [key for key in list_swept_keys(jobs) if key != "seed"]
    directory.write_text(LATEX_FILE, _format_latex(jobs, factors, METRIC_HEADERS))
    directory.write_text(BRIEF_FILE, _format_latex(jobs, factors, BRIEF_METRICS))

    finished = [job for job in jobs if job.status == Status.FINISHED]
    figure_files = [name for name in directory.list_files() if name.startswith("figures/by_")]
    directory.remove_files(name for name in figure_files if not finished or name not in files)
    for key, (facets, series_keys) in plan_figures(jobs).items() if finished else ():
        draw_comparison(finished, key, facets, series_keys, directory)


def _format_latex(jobs: list[Job], factors: list[str], metrics: Iterable[str]) -> str:
    names = [name for name in metrics if any(job.metrics.get(name) is not None for job in jobs)]
    rows = []
    for values, group in group_jobs(jobs, factors).items():
        annotation_counts: dict[str, int] = {
            **{status: sum(job.status == status for job in group) for status in Status if status != Status.FINISHED},
            "unconverged": sum(job.metrics.get("converged") is False for job in group),
        }
        runs = " ".join(
            [str(len(group)), *(f"({count} {annotation})" for annotation, count in annotation_counts.items() if count)]
        )
        rows.append([*values, *(estimate_mean(group, name) for name in names), runs])
    return format_latex([*factors, *(METRIC_HEADERS[name] for name in names), "Runs"], rows)
