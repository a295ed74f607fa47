"""Validation of a config's keys and types, so that an invalid setting raises InputError and not a library's error."""

import inspect
import math
from collections.abc import Callable, Mapping
from typing import Any, get_args, get_origin

from dpmm import InputError
from dpmm.summaries.clustering import check_cut

GROUP_KEYS = {"dataset": "name", "prior": "kind", "process": "kind", "sampler": "kind"}  # the key that each requires
SAMPLE_KEYS = ("seed", "draws", "warmup", "thin", "chains", "threads", "resolution")
COLUMN_KEYS = ("column_types", "bounds", "point_masses")
OPTIONAL_SAMPLE_KEYS = (*COLUMN_KEYS, "max_seconds")  # a stored config may lack them
BOOLEAN_KEYS = ("loo", "figures", "quick", "overwrite")
OTHER_KEYS = ("alpha", "alpha_prior", "checkpoint_seconds", "holdout", "study")
TYPE_NAMES = {int: "a positive integer", float: "a finite number", str: "a name"}


def check_settings(settings: Mapping[str, Any]) -> None:
    """Validate the settings that the runner itself reads. The library validates those that are passed on to it."""
    for key in (*GROUP_KEYS, *SAMPLE_KEYS, *BOOLEAN_KEYS, *OTHER_KEYS):
        if key not in settings:
            raise InputError(f"the setting {key} is required, but the config lacks it")
    for group, key in GROUP_KEYS.items():
        _check_group(group, key, settings[group])
    if not ((study := settings["study"]) is None or (isinstance(study, dict) and "name" in study)):
        raise InputError(f"study={study!r} is invalid; select a study with experiment=NAME")
    for key in COLUMN_KEYS:
        if isinstance(mapping := settings.get(key), dict) and not all(isinstance(name, str) for name in mapping):
            raise InputError(f"{key} must identify columns by name, not {mapping!r}")
    if not isinstance(partition := settings.get("partition", {}), dict):
        raise InputError(f"partition={partition!r} is invalid; set partition.n_clusters or partition.merge")
    check_keywords("partition", check_cut, partition)
    check_cut(**partition)
    if settings["threads"] is not None:
        check_type("threads", settings["threads"], int)
    if type(holdout := settings["holdout"]) not in (int, float) or not 0 <= holdout < 1:
        raise InputError(f"holdout must be at least 0 and below 1, not {holdout!r}")
    for key in BOOLEAN_KEYS:
        if not isinstance(settings[key], bool):
            raise InputError(f"{key} must be true or false, not {settings[key]!r}")
    if type(seed := settings["seed"]) is not int or seed < 0:
        raise InputError(f"seed must be a non-negative integer, so that the run can be repeated, not {seed!r}")


def check_keywords(group: str, function: Callable[..., Any], arguments: Mapping[str, Any]) -> None:
    """Raise InputError unless `function` accepts the settings of a config group as its keyword arguments."""
    parameters = inspect.signature(function).parameters
    for key in arguments:
        if key not in parameters:
            raise InputError(f"{group}.{key} is not a setting here; expected {', '.join(parameters) or 'none'}")
    for key, parameter in parameters.items():
        if parameter.default is parameter.empty and key not in arguments:
            raise InputError(f"{group}.{key} needs a value; add ++{group}.{key}=... to the command")


def check_type(key: str, value: Any, annotation: Any) -> None:
    """Validate `value` against `int` (a positive count), `float`, `str`, or a non-empty `list` of one of these."""
    if get_origin(annotation) is list:
        if not isinstance(value, list) or not value:
            raise InputError(f"{key} must be a non-empty list, such as [a,b], not {value!r}")
        for element in value:
            check_type(f"each element of {key}", element, *get_args(annotation))
        return
    if annotation is float:
        is_valid = type(value) in (int, float) and math.isfinite(value)
    else:
        is_valid = type(value) is annotation and (annotation is not int or value > 0)
    if not is_valid:
        raise InputError(f"{key} must be {TYPE_NAMES[annotation]}, not {value!r}")


def _check_group(group: str, key: str, options: Any) -> None:
    if not isinstance(options, dict) or key not in options:
        raise InputError(f"{group}.{key} is required; select an option with {group}=NAME")
    if options[key] is not None or group not in ("prior", "sampler"):
        check_type(f"{group}.{key}", options[key], str)
    elif ignored := [name for name in options if name != key]:
        raise InputError(f"{group}.{ignored[0]} does not apply to {group}=auto; select another with {group}=NAME")
