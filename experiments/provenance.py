"""The record of the inputs that determine a run's results, and the comparison of two such records."""

import hashlib
import json
import os
import platform
import subprocess
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np

import dpmm

from .json_files import read_versioned_json
from .settings import Settings

Record = dict[str, Any]

PROVENANCE_FILE = "provenance.json"
FORMAT_VERSION = 1
PACKAGES = ("numpy", "scipy", "arviz-stats", "hydra-core", "matplotlib")
EXECUTION_KEYS = ("threads", "figures", "checkpoint_seconds", "overwrite")  # do not affect the results


def build_record(settings: Settings, data: dpmm.datasets.Dataset | None) -> Record:
    record = {
        "format_version": FORMAT_VERSION,
        "config": select_stored_settings(settings),
        "seed": settings["seed"],
        "data": None if data is None else describe_data(data),
        "versions": _get_library_versions() | {"dpmm": dpmm.__version__},
        "commit": _get_commit(),
        "code_sha256": _hash_code(),
        "instruction_set": dpmm.instruction_set(),
        "python": platform.python_version(),
        "platform": platform.platform(),
    }
    return record | {
        "fingerprint": hashlib.sha256(json.dumps(_get_identity(record), sort_keys=True).encode()).hexdigest()
    }


def read_record(directory: Path) -> Record:
    return read_versioned_json(
        directory / PROVENANCE_FILE, FORMAT_VERSION, config=dict, data=dict | None, fingerprint=str
    )


def select_stored_settings(settings: Settings) -> Settings:
    """Omit `overwrite`, so that a command which reuses a stored config does not inherit it."""
    return {key: value for key, value in settings.items() if key != "overwrite"}


def list_differences(earlier: Record, current: Record) -> list[str]:
    """Return the names of the identity fields that differ between two records.

    The instruction set counts only if DPMM_ISA requests one, because a cluster may assign a job to any of its nodes.
    """
    first, second = _get_identity(earlier), _get_identity(current)
    differences = [name for name in first | second if first.get(name) != second.get(name)]
    is_pinned = bool(os.environ.get("DPMM_ISA"))
    if is_pinned and earlier.get("instruction_set") != current["instruction_set"]:
        differences.append("instruction set")
    return differences


def explain_difference(original: Record, repeated: Record) -> str:
    """Return the probable causes of a difference between the metrics of a run and of its repeat."""
    causes, before, after = [], original.get("instruction_set"), repeated["instruction_set"]
    if before != after:
        is_available = before in dpmm.instruction_sets()
        remedy = f"set DPMM_ISA={before}, and add --overwrite" if is_available else "this machine cannot repeat it"
        causes.append(f"the run used the instruction set {before}, and the repeat {after} ({remedy})")
    for name, version in repeated["versions"].items():
        if (original_version := original.get("versions", {}).get(name)) != version:
            causes.append(f"the run used {name} version {original_version}, and the repeat {version}")
    if original.get("code_sha256") != repeated["code_sha256"]:
        causes.append(f"the run used another build of dpmm (commit {original.get('commit') or 'unknown'})")
    return "; ".join(causes) or "their instruction sets, versions and code are the same, so compare provenance.json"


def describe_data(data: dpmm.datasets.Dataset) -> dict[str, Any]:
    """Return the data's metadata and the hash of its parsed values, which is independent of the file format."""
    digest = hashlib.sha256(data.X.tobytes())
    for names in (data.columns, data.labels, data.ids, *data.levels.values()):
        digest.update(repr(np.asarray(names).tolist()).encode())
    description = {"name": data.name, "columns": data.columns, "citation": data.citation, "notes": data.notes}
    return description | {"sha256": digest.hexdigest()}


def _get_identity(record: Record) -> dict[str, str]:
    """Flatten what defines a run. The data's hash replaces their path, so a project directory can be moved."""
    identity: dict[str, Any] = {}
    for key, value in record["config"].items():
        entries = {f"{key}.{name}": each for name, each in value.items()} if isinstance(value, dict) else {key: value}
        identity |= {name: each for name, each in entries.items() if name not in (*EXECUTION_KEYS, "dataset.path")}
    identity |= {f"{name} version": version for name, version in record.get("versions", {}).items()}
    identity |= {"data": record["data"] and record["data"].get("sha256"), "code": record.get("code_sha256")}
    return {name: repr(_normalize(value)) for name, value in identity.items() if value is not None}


def _normalize(value: Any) -> Any:
    """Make a value equal to its JSON round trip, in which non-finite numbers are null, and make 1 equal to 1.0."""
    if isinstance(value, dict):
        return sorted((key, _normalize(each)) for key, each in value.items())
    if isinstance(value, list):
        return list(map(_normalize, value))
    if isinstance(value, float):
        return None if not np.isfinite(value) else int(value) if value.is_integer() else value
    return value


@cache
def _get_library_versions() -> dict[str, str]:
    return {name: metadata.version(name) for name in PACKAGES}


@cache
def _get_commit() -> str | None:
    """Return the commit of the checkout that dpmm runs from, or of the git URL that it was installed from."""
    root = Path(dpmm.__file__).parent.parent
    if (root / ".git").exists():
        command = "git describe --always --dirty --abbrev=40 --exclude '*'"
        return subprocess.run(command, shell=True, cwd=root, capture_output=True, text=True).stdout.strip() or None
    origin = json.loads(metadata.distribution("dpmm-gibbs").read_text("direct_url.json") or "{}")
    return origin.get("vcs_info", {}).get("commit_id")


@cache
def _hash_code() -> str:
    """Hash the Python sources and extension modules, because different builds can have the same version number."""
    digest = hashlib.sha256()
    for package in (Path(dpmm.__file__).parent, Path(__file__).parent):
        for path in sorted([*package.rglob("*.py"), *package.rglob("*.so")]):
            digest.update(path.read_bytes())
    return digest.hexdigest()
