"""The rule for results that are already in an output directory: reuse the same run, and replace another on request."""

from collections.abc import Collection

from . import provenance
from .output_directory import OutputDirectory
from .provenance import PROVENANCE_FILE, Record

SWEEP_FILE = "sweep.json"
JOB_FILES = JOB_FILE, ERROR_FILE = ("job.json", "error.txt")  # a sweep's records in a job's directory
# Each is written last and removed first, so its presence means that the run finished.
COMPLETION_FILES = METRICS_FILE, RESULTS_FILE = ("metrics.json", "results.json")


def get_checkpoint_name(record: Record) -> str:
    return f"checkpoint-{record['fingerprint'][:12]}.npz"


def check_replacement(directory: OutputDirectory, record: Record | None, overwrite: bool, option: str) -> bool:
    """Return whether the directory's results are those of `record`'s run. For a sweep, `record` is None.

    Raises FileExistsError if it holds other results and `overwrite` is false. `option` is how the command sets it.
    """
    files, checkpoints = set(directory.list_files()) - set(JOB_FILES), directory.list_checkpoints()
    if SWEEP_FILE in files:
        if record is None:
            return True
        content = "a sweep"
    elif PROVENANCE_FILE in files:
        earlier = provenance.read_record(directory.path)
        content = "a study" if earlier["data"] is None else "a run"
        if record is not None:
            if not (differences := provenance.list_differences(earlier, record)):
                return True
            content += f" with different {', '.join(differences[:6])}{', ..' * (len(differences) > 6)}"
    elif not (files or checkpoints) or (record and get_checkpoint_name(record) in checkpoints):
        return False
    else:
        content = "an unfinished run with different settings, data or code" if checkpoints else "earlier results"
    if not overwrite:
        raise FileExistsError(
            f"{directory.path} holds {content}; add {option} to replace it, or choose another output directory"
        )
    return False


def remove_results(directory: OutputDirectory, keep: Collection[str] = ()) -> None:
    """Remove the earlier results, in an order that never leaves an incomplete run marked finished or unidentified."""
    names = [name for name in directory.list_files() if name not in keep]
    directory.remove_files(
        sorted(names, key=lambda name: (name in (PROVENANCE_FILE, SWEEP_FILE)) - (name in COMPLETION_FILES))
    )
