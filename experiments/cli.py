"""The commands `dpmm`, `dpmm-report` and `dpmm-repeat`."""

import argparse
import gc
import re
import shutil
import sys
from pathlib import Path

from hydra.core.utils import env_override
from hydra.types import RunMode

from dpmm import InputError

from . import provenance, runs, studies, sweeps
from .composition import compose_config, get_directory_key, parse_arguments, resolve_output_path
from .errors import handle_cli_errors
from .overrides import expand_user, quote_text
from .provenance import PROVENANCE_FILE
from .replacement import SWEEP_FILE
from .settings import resolve_settings


def main() -> None:
    gc.set_threshold(100_000)  # importing the libraries creates many objects and little garbage
    with handle_cli_errors(), compose_config(parse_arguments()) as (config, context):
        path = resolve_output_path(config)
        with handle_cli_errors(_build_resume_command(get_directory_key(config), path)):
            if config.hydra.mode == RunMode.MULTIRUN:
                sys.exit(0 if sweeps.execute_sweep(config, context, path) else 1)
            with env_override(config.hydra.job.env_set):
                settings = resolve_settings(config)
                if settings["study"]:
                    studies.execute_study(settings, path)
                else:
                    print(runs.execute_run(settings, path))


def report() -> None:
    parser = argparse.ArgumentParser(
        description="Redraw the tables and figures of a run, sweep or study, with no sampling."
    )
    parser.add_argument("directory", type=_parse_path)
    path = parser.parse_args().directory
    with handle_cli_errors():
        if (path / SWEEP_FILE).exists() and not (path / PROVENANCE_FILE).exists():
            sweeps.redraw_sweep(path)
        elif not (path / PROVENANCE_FILE).exists():
            raise FileNotFoundError(f"{path} holds no dpmm run, sweep or study")
        elif provenance.read_record(path)["data"] is None:
            studies.redraw_study(path)
        else:
            runs.redraw_run(path)
            print(f"Figures in {path / 'figures'}")


def repeat() -> None:
    parser = argparse.ArgumentParser(
        description="Repeat a run from its output directory, and verify that its metrics are identical."
    )
    parser.add_argument("directory", type=_parse_path)
    parser.add_argument("into", type=_parse_path, nargs="?", help="the output directory; by default, DIRECTORY/repeat")
    parser.add_argument("--data", type=_parse_path, help="the data file's current path, if it has moved")
    parser.add_argument("--overwrite", action="store_true", help="replace a different run in the output directory")
    arguments = parser.parse_args()
    source = arguments.directory
    with handle_cli_errors([_get_program(), *sys.argv[1:]]):
        if (source / SWEEP_FILE).exists() and not (source / PROVENANCE_FILE).exists():
            raise InputError(f"{source} holds a sweep; name the directory of one of its jobs")
        runs.repeat_run(source, arguments.into or source / "repeat", arguments.data, arguments.overwrite)
        print("Every metric is identical.")


def _parse_path(text: str) -> Path:
    return Path(expand_user(text))


def _get_program() -> str:
    """Return the program's name if it is on the PATH, and otherwise its path, as under `make run`."""
    program = Path(sys.argv[0])
    return program.name if shutil.which(program.name) == str(program) else str(program)


def _build_resume_command(key: str, path: Path) -> list[str]:
    """Return this command with `key` set to `path`, because a default directory differs in each invocation."""
    value = quote_text(str(path)) if re.search(r"\\|\$\{", str(path)) else str(path)
    arguments = [each for each in sys.argv[1:] if each.lstrip("+").partition("=")[0] != key]
    return [_get_program(), *arguments, f"{key}={value}"]
