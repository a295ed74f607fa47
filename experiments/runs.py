"""Executing, resuming, repeating and redrawing a single run."""

import time
import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

import dpmm
from dpmm import ConvergenceWarning, InputError

from . import figures, metrics, provenance
from .csv_format import format_csv
from .output_directory import OutputDirectory, open_output_directory
from .provenance import PROVENANCE_FILE
from .replacement import METRICS_FILE, check_replacement, get_checkpoint_name, remove_results
from .run_summary import format_summary
from .settings import Settings, build_sample_arguments, format_yaml, list_input_paths, load_data, split_weights
from .threads import limit_threads
from .validation import check_settings

POSTERIOR_FILE, TIMINGS_FILE = "posterior.npz", "timings.json"
RESULT_FILES = (PROVENANCE_FILE, POSTERIOR_FILE, "config.yaml", "labels.csv", TIMINGS_FILE, METRICS_FILE)


class Run:
    """A fit whose settings are resolved and whose data are loaded. Creating one writes nothing."""

    def __init__(self, settings: Settings, data: dpmm.datasets.Dataset | None = None) -> None:
        self.settings, self.table = settings, load_data(settings) if data is None else data
        self.data, weights = split_weights(self.table, settings.get("sample_weight"))
        self.sample_arguments = build_sample_arguments(settings) | {"sample_weight": weights}
        self.record = provenance.build_record(settings, self.table)
        self.figure_files = figures.RUN_FIGURE_FILES if settings["figures"] else ()

    def check_directory(self, directory: OutputDirectory, overwrite_option: str = "overwrite=true") -> bool:
        """Return whether this run has already finished in `directory`, or raise if it may not write there."""
        is_same = check_replacement(directory, self.record, self.settings["overwrite"], overwrite_option)
        is_finished = is_same and set(directory.list_files()) >= set(RESULT_FILES)
        if is_finished:
            directory.check_unmodified([PROVENANCE_FILE, POSTERIOR_FILE, METRICS_FILE])
        directory.check_writable(
            self._list_missing_figures(directory) if is_finished else [*RESULT_FILES, *self.figure_files]
        )
        return is_finished

    def draw_missing_figures(self, directory: OutputDirectory) -> dpmm.Posterior | None:
        """Draw the figures that a finished run lacks. Returns the posterior if it had to be loaded."""
        posterior = None
        if missing := self._list_missing_figures(directory):
            posterior = _load_posterior(directory.path, self.settings)
            figures.draw_run(posterior, directory, missing)
        directory.remove_temporary_files(self.record["fingerprint"])
        return posterior

    def fit(
        self, directory: OutputDirectory, progress: bool | None = None, keep: Collection[str] = ()
    ) -> dpmm.Posterior:
        """Sample, and write the results. Earlier files, except those in `keep`, remain until sampling has finished."""
        settings = self.settings
        arguments: dict[str, Any] = self.sample_arguments | {"progress": progress}
        checkpoint, timings = directory.path / get_checkpoint_name(self.record), dict[str, Any]()
        is_resumed = checkpoint.exists()
        _import_libraries()
        # The summary gives every verdict, so only the warnings of `sample` are kept.
        with limit_threads(settings["threads"]), warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            with _measure_time(timings, "sampling"), warnings.catch_warnings(record=True, action="always") as caught:
                posterior = dpmm.sample(
                    self.data, **arguments, checkpoint=checkpoint, checkpoint_seconds=settings["checkpoint_seconds"]
                )
            directory.check_writable([*RESULT_FILES, *self.figure_files])
            remove_results(directory, keep)
            details = {
                "instruction_set": "+".join(posterior.instruction_sets),
                "model": _describe_model(posterior),
                "warnings": [str(each.message) for each in caught],
            }
            directory.write_json(PROVENANCE_FILE, self.record | details)
            with directory.open_file(POSTERIOR_FILE) as file:
                posterior.save(file)
            directory.write_text("config.yaml", format_yaml(self.record["config"]))

            posterior = posterior.select_clusters(**settings.get("partition", {}))
            with _measure_time(timings, "metrics"):
                values = metrics.compute_fit_metrics(posterior, self.data)
                directory.write_text("labels.csv", _format_labels(posterior, self.data))
                if settings["loo"]:
                    values["loo_log_density"] = metrics.average_rows(posterior.loo(), posterior.sample_weight)
            if settings["holdout"]:
                with _measure_time(timings, "holdout"):
                    log_density = metrics.compute_heldout_log_density(
                        self.data, posterior, arguments, settings["holdout"]
                    )
                    values["heldout_log_density"] = log_density
            if settings["figures"]:
                with _measure_time(timings, "figures"):
                    figures.draw_run(posterior, directory)
        # For a resumed run, `sampling_seconds` excludes the sweeps before the checkpoint.
        timings["ess_per_second"] = None if is_resumed else values["ess"] / timings["sampling_seconds"]
        directory.write_json(TIMINGS_FILE, timings)
        directory.write_json(METRICS_FILE, values)
        directory.remove_temporary_files()
        return posterior

    def _list_missing_figures(self, directory: OutputDirectory) -> list[str]:
        existing = directory.list_files()
        return [name for name in self.figure_files if name not in existing]


def execute_run(settings: Settings, path: Path) -> str:
    """Fit, resume or skip one run, and return its summary."""
    run = Run(settings)
    with open_output_directory(path, list_input_paths(settings)) as directory:
        if not run.check_directory(directory):
            return format_summary(run.data, run.fit(directory), path)
        posterior = run.draw_missing_figures(directory) or _load_posterior(path, settings)
        return f"This run had already finished, so was skipped.\n{format_summary(run.data, posterior, path)}"


def redraw_run(path: Path, *, wait: bool = False) -> None:
    with open_output_directory(path, wait=wait) as directory:
        settings = provenance.read_record(path)["config"] | {"threads": None}
        directory.check_writable(figures.RUN_FIGURE_FILES)
        figures.draw_run(_load_posterior(path, settings), directory)


def repeat_run(source: Path, destination: Path, data_path: Path | None, overwrite: bool) -> None:
    """Fit the run in `source` again and print its summary. Raises InputError if any metric differs."""
    record = provenance.read_record(source)
    if record["data"] is None:
        raise InputError(f"{source} holds a study; repeat it with dpmm experiment={record['config']['study']['name']}")
    if destination.resolve() == source.resolve():
        raise InputError(f"the repeat needs a directory of its own, but {destination} is the source directory")
    settings, expected = record["config"] | {"overwrite": overwrite}, metrics.read_metrics(source / METRICS_FILE)
    check_settings(settings)
    if data_path:
        if "path" not in settings["dataset"]:
            raise InputError(f"--data applies only to dataset=file, but {source} used {settings['dataset']['name']}")
        settings["dataset"]["path"] = str(data_path.absolute())
    run = Run(settings)
    if settings.get("max_seconds"):
        run.sample_arguments |= {name: record["model"][name] for name in ("draws", "warmup", "thin")}
        run.sample_arguments["max_seconds"] = None
    if run.record["data"]["sha256"] != record["data"]["sha256"]:
        raise InputError(f"the data differ from those that {source} was run on")
    with open_output_directory(destination, list_input_paths(settings)) as directory:
        run.check_directory(directory, "--overwrite")
        directory.check_writable([*RESULT_FILES, *run.figure_files])  # an earlier repeat is not reused
        print(format_summary(run.data, run.fit(directory), destination))
        actual = metrics.read_metrics(destination / METRICS_FILE)
    if differing := [name for name in expected if expected[name] != actual.get(name)]:
        cause = provenance.explain_difference(record, provenance.read_record(destination))
        raise InputError(f"the repeat differs in {', '.join(differing)}; {cause}")


def _load_posterior(path: Path, settings: Settings) -> dpmm.Posterior:
    posterior = dpmm.load(path / POSTERIOR_FILE, threads=settings["threads"])
    return posterior.select_clusters(**settings.get("partition", {}))


def _import_libraries() -> None:
    """Import lazily loaded libraries, so that their import time is excluded from `sampling_seconds`."""
    import arviz_stats.base  # noqa: F401


@contextmanager
def _measure_time(timings: dict[str, Any], stage: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    timings[f"{stage}_seconds"] = time.perf_counter() - start


def _describe_model(posterior: dpmm.Posterior) -> dict[str, Any]:
    specifications = {name: getattr(posterior, name).to_dict() for name in ("prior", "process", "sampler")}
    attributes = (
        "columns",
        "column_types",
        "left_out",
        "resolution",
        "bounds",
        "point_masses",
        "draws",
        "warmup",
        "thin",
        "chains",
    )
    return specifications | {name: getattr(posterior, name) for name in attributes}


def _format_labels(posterior: dpmm.Posterior, data: dpmm.datasets.Dataset) -> str:
    columns = {
        "row": np.arange(len(data)) + 1,
        "id": None if data.ids is None else data.ids.astype(object),
        "cluster": posterior.partition(),
        "certainty": posterior.certainty().round(4),
        "label": None if data.labels is None else data.labels.astype(object),
        "outlier_score": posterior.compute_outlier_scores().round(4),
    }
    return format_csv({name: cells for name, cells in columns.items() if cells is not None})
