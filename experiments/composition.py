"""Composing a Hydra config from the `dpmm` command line.

`hydra.main` creates the output directory and writes to it before the task can check anything. So runs and sweeps are
composed here, with the parts of Hydra that it uses, and it serves only the flags that print information.
"""

import hashlib
import os
import re
import secrets
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import hydra
from hydra._internal.callbacks import Callbacks
from hydra._internal.hydra import Hydra
from hydra._internal.utils import create_config_search_path, get_args_parser
from hydra.core.config_search_path import SearchPathQuery
from hydra.core.global_hydra import GlobalHydra
from hydra.core.utils import env_override
from hydra.types import HydraContext, RunMode
from omegaconf import DictConfig, OmegaConf, open_dict

from dpmm import InputError

from .overrides import escape_interpolations, expand_user, quote_override
from .settings import use_hydra_config

CONFIG_PATH, CONFIG_NAME, VERSION_BASE = "pkg://dpmm.configs", "config", "1.3"
MAX_NAME_BYTES = 120
# Hydra would write .hydra/ and a log file over existing files, even with a user's primary config.
FORCED_OVERRIDES = ["hydra.output_subdir=null", "hydra/job_logging=none", "hydra/hydra_logging=none"]


def format_job_directory(overrides: str) -> str:
    """Name a job's directory for its settings, not its index, so that an extended sweep finds its finished jobs."""
    name = re.sub(r"[^\w=,.+-]", "_", overrides)
    if name == overrides and 0 < len(name.encode()) <= MAX_NAME_BYTES:
        return name
    prefix = name.encode()[:MAX_NAME_BYTES].decode(errors="ignore")
    return f"{prefix}-{hashlib.sha256(os.fsencode(overrides)).hexdigest()[:8]}".lstrip("-")


OmegaConf.register_new_resolver("job_directory", format_job_directory, replace=True)
OmegaConf.register_new_resolver("random_hex", secrets.token_hex, use_cache=True, replace=True)


def parse_arguments() -> Namespace:
    """Parse the command line. For `--help`, `--cfg` and the like, print the information and exit."""
    arguments = get_args_parser().parse_intermixed_args()
    if arguments.experimental_rerun:
        raise InputError("--experimental-rerun is not supported; use dpmm-repeat")
    flags = ("help", "hydra_help", "cfg", "resolve", "info", "shell_completion")
    if any(getattr(arguments, flag) for flag in flags):
        if not arguments.shell_completion:
            sys.argv[1:] = [quote_override(each, is_sweep=False) for each in sys.argv[1:]]
        with env_override({"HYDRA_FULL_ERROR": "1"}):  # raise, so that errors are reported as for a run
            hydra.main(CONFIG_PATH, CONFIG_NAME, VERSION_BASE)(lambda _: None)()
        sys.exit(0)
    return arguments


@contextmanager
def compose_config(arguments: Namespace) -> Iterator[tuple[DictConfig, HydraContext]]:
    """Yield the config, whose `hydra.mode` says whether it is a sweep, and the context that launchers need."""
    hydra.version.setbase(VERSION_BASE)
    search_path = create_config_search_path(arguments.config_path or CONFIG_PATH)
    if arguments.config_dir:
        if not (directory := Path(expand_user(arguments.config_dir)).absolute()).is_dir():
            raise NotADirectoryError(f"--config-dir {directory} is not a directory")
        search_path.prepend("command-line", f"file://{directory}", SearchPathQuery(provider="schema"))
    loader = Hydra.create_main_hydra2("dpmm", search_path).config_loader

    def load_config(mode: RunMode) -> DictConfig:
        overrides = [quote_override(each, is_sweep=mode == RunMode.MULTIRUN) for each in arguments.overrides]
        # A saved config.yaml has no `overwrite` key, and `++` adds a key that is absent.
        overrides = [f"++{each}" if each.startswith("overwrite=") else each for each in overrides]
        return loader.load_configuration(arguments.config_name or CONFIG_NAME, [*FORCED_OVERRIDES, *overrides], mode)

    try:
        config = load_config(RunMode.MULTIRUN)
        mode = RunMode.MULTIRUN if arguments.multirun else config.hydra.mode or RunMode.RUN
        config = config if mode == RunMode.MULTIRUN else load_config(mode)
        with open_dict(config):
            config.hydra.mode = mode
        with use_hydra_config(config):
            yield config, HydraContext(loader, Callbacks(config))
    finally:
        GlobalHydra.instance().clear()


def get_directory_key(config: DictConfig) -> str:
    return "hydra.sweep.dir" if config.hydra.mode == RunMode.MULTIRUN else "hydra.run.dir"


def resolve_output_path(config: DictConfig) -> Path:
    """Return the absolute output directory, and store it in `config` so that every later use gets the same one."""
    key = get_directory_key(config)
    if not (value := str(OmegaConf.select(config, key, throw_on_missing=True))):
        raise InputError(f"{key} must name a directory, but it is empty")
    path = Path(expand_user(value)).absolute()
    OmegaConf.update(config, key, escape_interpolations(str(path)))
    return path
