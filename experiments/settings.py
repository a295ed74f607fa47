"""Resolving a config to built-in types, and constructing the library's objects from the result."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from hydra.core.hydra_config import HydraConfig
from hydra.utils import to_absolute_path
from omegaconf import DictConfig, OmegaConf

import dpmm
from dpmm import InputError

from .overrides import escape_interpolations, expand_user
from .validation import OPTIONAL_SAMPLE_KEYS, SAMPLE_KEYS, check_keywords, check_settings

Settings = dict[str, Any]
QUICK_SCHEDULE = {"draws": 100, "warmup": 50}


@contextmanager
def use_hydra_config(config: DictConfig) -> Iterator[None]:
    """Make `${hydra:...}` interpolations refer to `config`, as they do inside a job."""
    singleton = HydraConfig.instance()
    previous, is_readonly = singleton.cfg, OmegaConf.is_readonly(config.hydra)
    singleton.set_config(config)
    OmegaConf.set_readonly(config.hydra, is_readonly)
    try:
        yield
    finally:
        singleton.cfg = previous


def resolve_settings(config: DictConfig) -> Settings:
    """Return the validated settings as built-in types, with absolute paths."""
    task_config = OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"])
    OmegaConf.copy_cache(config, task_config)
    settings: Any = OmegaConf.to_container(task_config, resolve=True, throw_on_missing=True)
    settings.setdefault("overwrite", False)  # a saved config.yaml omits it
    check_settings(settings)
    for path in list_input_paths(settings):
        settings["dataset"]["path"] = str(path)
    return settings


def list_input_paths(settings: Mapping[str, Any]) -> list[Path]:
    """Return the absolute paths of the files that a run reads. `hydra.job.chdir` does not affect them."""
    dataset = settings["dataset"]
    if not isinstance(dataset, Mapping) or "path" not in dataset:
        return []
    return [Path(to_absolute_path(expand_user(str(dataset["path"]))))]


def format_yaml(settings: Settings) -> str:
    """Return YAML that OmegaConf resolves to exactly these settings, whatever text they hold."""

    def escape(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: escape(each) for key, each in value.items()}
        if isinstance(value, list):
            return list(map(escape, value))
        return escape_interpolations(value) if isinstance(value, str) else value

    return OmegaConf.to_yaml(escape(settings))


def load_data(settings: Settings) -> dpmm.datasets.Dataset:
    arguments = dict(settings["dataset"])
    name = arguments.pop("name")
    loader: Callable[..., dpmm.datasets.Dataset] = dpmm.read_table if name == "file" else get_dataset_loader(name)
    check_keywords("dataset", loader, arguments)
    return loader(**{key: value for key, value in arguments.items() if value is not None or name != "file"})


def split_weights(data: dpmm.datasets.Dataset, sample_weight: Any) -> tuple[dpmm.datasets.Dataset, Any]:
    """If `sample_weight` names a column, return the data without it, and its values."""
    if not isinstance(sample_weight, str):
        return data, sample_weight
    if sample_weight not in data.columns or len(data.columns) == 1:
        raise InputError(
            f"sample_weight={sample_weight!r} must name one of several columns that were read, which are "
            f"{', '.join(map(repr, data.columns))}; if dataset.columns is set, list it there"
        )
    index = data.columns.index(sample_weight)
    columns = data.columns[:index] + data.columns[index + 1 :]
    if sample_weight in data.levels:
        raise InputError(f"sample_weight={sample_weight!r} must name a column of numbers, but that one holds text")
    types = {name: each for name, each in data.column_types.items() if name != sample_weight}
    return replace(data, X=np.delete(data.X, index, axis=1), columns=columns, column_types=types), data.X[:, index]


def get_dataset_loader(name: str) -> Callable[..., dpmm.datasets.Dataset]:
    """Return the function of `dpmm.datasets` that has this name."""
    names = [each for each in dpmm.datasets.__all__ if inspect.isfunction(getattr(dpmm.datasets, each))]
    if name not in names:
        raise InputError(f"there is no data set called {name!r}; choose from {', '.join(names)}")
    return getattr(dpmm.datasets, name)


def build_sample_arguments(settings: Settings) -> dict[str, Any]:
    """Return the keywords of `dpmm.sample`."""
    process, alpha = dict(settings["process"]), settings["alpha"]
    hyperprior = process.pop("alpha_prior", settings["alpha_prior"])
    if isinstance(alpha, str) and alpha != "learn":
        raise InputError(f"alpha must be a number or learn, not {alpha!r}")
    process["alpha"] = hyperprior if alpha == "learn" else alpha
    specifications = {"prior": settings["prior"], "process": process, "sampler": settings["sampler"]}
    arguments = {name: dpmm.from_dict(each) if each["kind"] else None for name, each in specifications.items()}
    arguments |= {name: settings[name] for name in SAMPLE_KEYS}
    arguments |= {name: settings.get(name) for name in OPTIONAL_SAMPLE_KEYS}
    if settings["quick"]:
        arguments |= {name: value for name, value in QUICK_SCHEDULE.items() if arguments[name] is None}
    return arguments
