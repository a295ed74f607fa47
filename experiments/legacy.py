"""Migration of output directories that have no manifest, as dpmm 0.1 wrote them.

The names here are those of format 1, so they do not follow the constants of the modules that write the current format.
"""

from pathlib import Path
from typing import Any

from omegaconf import OmegaConf

from .json_files import read_json
from .overrides import expand_sweep, format_overrides

HYDRA_FILES = [".hydra/config.yaml", ".hydra/hydra.yaml", ".hydra/overrides.yaml"]
RUN_FILES = ["posterior.npz", "config.yaml", "labels.csv", "timings.json", "metrics.json"]
TABLE_FILES = ["summary.csv", "summary.tex"]


def list_output_files(directory: Path) -> list[str]:
    """Return the files that dpmm wrote, inferred from the provenance, job and sweep records that are present."""
    names, figures = [], []
    if provenance := _read_record(directory / "provenance.json", "format_version", "config", "fingerprint"):
        study = provenance["config"].get("study")
        names += ["provenance.json", *HYDRA_FILES, *(["results.json", *TABLE_FILES] if study else RUN_FILES)]
        figures += [study["name"]] if study else ["fit", "traces", "n_clusters"]
    if _read_record(directory / "job.json", "mark", "number", "overrides"):
        names += ["job.json", "error.txt"]
    if _read_record(directory / "sweep.json", "format_version", "mark"):
        names += ["sweep.json", "multirun.yaml", "brief.tex", *TABLE_FILES]
        keys = {key for job in read_sweep_jobs(directory) for key in job["overrides"]}
        figures += ["by_" + "".join(each if each.isalnum() else "_" for each in key) for key in keys]
    names += [f"figures/{name}.{extension}" for name in figures for extension in ("pdf", "png")]
    return [name for name in names if (directory / name).exists()]


def read_sweep_jobs(directory: Path) -> list[dict[str, Any]]:
    """Return the plan of a format-1 sweep, which recorded only the jobs that had started."""
    mark, jobs = read_json(directory / "sweep.json")["mark"], dict[int, dict[str, Any]]()
    if (directory / "multirun.yaml").exists():
        config: Any = OmegaConf.to_container(OmegaConf.load(directory / "multirun.yaml"))
        batch = expand_sweep(config["hydra"]["sweeper"].get("params"), config["hydra"]["overrides"]["task"])
        jobs = {index: {"overrides": format_overrides(each), "directory": None} for index, each in enumerate(batch)}
    for path in directory.rglob("job.json"):
        if (record := _read_record(path, "mark", "number", "overrides", "error")) and record["mark"] == mark:
            overrides = format_overrides([f"{key}={value}" for key, value in record["overrides"].items()])
            provenance = _read_record(path.with_name("provenance.json"), "fingerprint")
            jobs[record["number"]] = {
                "overrides": overrides,
                "directory": path.parent.relative_to(directory).as_posix(),
                "fingerprint": provenance["fingerprint"] if provenance and not record["error"] else None,
            }
    return [{"fingerprint": None} | jobs[index] | {"index": index} for index in sorted(jobs)]


def _read_record(path: Path, *keys: str) -> dict[str, Any] | None:
    """Return the JSON object at `path` if it has these keys. A file of the user's may have the same name."""
    try:
        record = read_json(path)
    except OSError, ValueError:
        return None
    return record if isinstance(record, dict) and record.keys() >= set(keys) else None
