"""Named studies. Each module has `compute_results`, which samples, and `write_report`, which only formats."""

import warnings
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import get_type_hints

import dpmm
from dpmm import InputError

from .. import provenance
from ..figures import list_figure_files
from ..json_files import read_json
from ..output_directory import OutputDirectory, open_output_directory
from ..provenance import PROVENANCE_FILE
from ..replacement import RESULTS_FILE, check_replacement, remove_results
from ..settings import Settings
from ..tables import TABLE_FILES
from ..validation import check_keywords, check_type

NAMES = ("base_measure", "finite_limit", "galaxies", "neal2000", "stick_breaking")


def execute_study(settings: Settings, path: Path) -> None:
    """Compute the results, unless the same study has finished in `path`, and write the report."""
    arguments, record = dict(settings["study"]), provenance.build_record(settings, None)
    name, quick_arguments = arguments.pop("name"), arguments.pop("quick", {})
    study = _import_study(name)
    _check_arguments(study, arguments)
    if settings["quick"]:
        if not isinstance(quick_arguments, dict):
            raise InputError(f"study.quick must be a mapping, not {quick_arguments!r}; to enable it, set quick=true")
        arguments |= quick_arguments
        _check_arguments(study, arguments)
    with open_output_directory(path) as directory:
        is_same = check_replacement(directory, record, settings["overwrite"], "overwrite=true")
        directory.check_writable([PROVENANCE_FILE, RESULTS_FILE, *TABLE_FILES, *list_figure_files(name)])
        if is_same and RESULTS_FILE in directory.list_files():
            print("This study had already finished, so its sampling was skipped.")
        else:
            with warnings.catch_warnings():
                if settings["quick"]:
                    warnings.simplefilter("ignore", dpmm.ConvergenceWarning)
                results = study.compute_results(seed=settings["seed"], **arguments)
            remove_results(directory)
            directory.write_json(PROVENANCE_FILE, record)
            directory.write_json(RESULTS_FILE, results)
        _write_report(name, directory)
        directory.remove_temporary_files()


def redraw_study(path: Path) -> None:
    with open_output_directory(path) as directory:
        directory.check_unmodified([PROVENANCE_FILE])
        _write_report(provenance.read_record(path)["config"]["study"]["name"], directory)


def _write_report(name: str, directory: OutputDirectory) -> None:
    directory.check_unmodified([RESULTS_FILE])
    directory.check_writable([*TABLE_FILES, *list_figure_files(name)])
    _import_study(name).write_report(read_json(directory.path / RESULTS_FILE), directory)
    print(f"Tables and figures in {directory.path.resolve()}")


def _check_arguments(study: ModuleType, arguments: Settings) -> None:
    """Validate the `study.*` settings against the signature of the study's `compute_results`."""
    if "seed" in arguments:
        raise InputError("study.seed is not a setting; set seed instead")
    check_keywords("study", study.compute_results, arguments | {"seed": 0})
    annotations = get_type_hints(study.compute_results)
    for key, value in arguments.items():
        check_type(f"study.{key}", value, annotations[key])


def _import_study(name: str) -> ModuleType:
    if name not in NAMES:
        raise InputError(f"study.name must be one of {', '.join(NAMES)}, not {name!r}")
    return import_module(f"{__name__}.{name}")
