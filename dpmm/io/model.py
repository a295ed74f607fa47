"""The stored form of a resolved model, which posteriors and checkpoints share."""

from typing import Any

import numpy as np

from .._extensions import instruction_set
from .._types import Floats, NamedArrays
from ..data.column_types import TYPE_NAMES, ColumnType
from ..data.patterns import Patterns
from ..data.rows import MAX_TOTAL_WEIGHT, RowMap, check_weights
from ..data.special_values import Limit, SpecialValue
from ..families.base import Family
from ..families.context import Preprocessing
from ..inference.model_spec import ModelSpec
from ..model.partition_priors import PartitionPrior
from ..model.samplers import Sampler
from ..model.serialization import from_dict
from .archive import Header, require, require_shape


def encode_declarations(model: ModelSpec) -> dict[str, Any]:
    return {
        "prior": model.family.to_dict(),
        "process": model.partition_prior.to_dict(),
        "sampler": model.sampler.to_dict(),
    }


def encode_model(model: ModelSpec) -> tuple[Header, NamedArrays]:
    """Encode everything but the data. An array that does not apply is omitted."""
    preprocessing, row_map, patterns = model.preprocessing, model.row_map, model.preprocessing.patterns
    header = {
        "model": encode_declarations(model),
        "column_names": model.names,
        "left_out": preprocessing.left_out,
        "automatic": preprocessing.is_automatic,
        "column_types": [
            {
                "column": column,
                "type": each.name,
                "levels": each.levels,
                "labels": each.labels,
                "latent": each.is_latent,
            }
            for column, each in preprocessing.types.items()
        ],
        "limits": [
            _encode_value(each) | {"side": each.side, "threshold": each.threshold, "declared": each.is_declared}
            for each in preprocessing.limits
        ],
        "point_masses": list(map(_encode_value, patterns.masses)) if patterns else [],
    }
    arrays = {
        "columns/indices": preprocessing.modeled_indices,
        "columns/offsets": preprocessing.offsets,
        "columns/scales": preprocessing.scales,
        "columns/steps": preprocessing.steps,
        "columns/relations": preprocessing.relations,
        "cells/margins": preprocessing.margins,
        "patterns/levels": patterns and patterns.levels,
        "patterns/concentrations": patterns and patterns.concentrations,
        "patterns/state_probabilities": patterns and patterns.state_probabilities,
        "rows/weights": row_map and row_map.weights,
        "rows/sources": row_map and row_map.sources,
        "rows/positions": row_map and row_map.positions,
        "rows/frequencies": model.frequencies,
    }
    return header, {key: values for key, values in arrays.items() if values is not None}


def decode_model(header: Header, arrays: NamedArrays, X: Floats, max_threads: int | None) -> ModelSpec:
    """Check the model for consistency, because the compiled code trusts its inputs."""
    declarations = []
    for key, expected_type in (("prior", Family), ("process", PartitionPrior), ("sampler", Sampler)):
        declarations.append(from_dict(header["model"][key]))
        require(isinstance(declarations[-1], expected_type), f"its {key} is not a {expected_type.__name__}")
    family, partition_prior, sampler = declarations
    names = header["column_names"] and tuple(header["column_names"])
    require(X.ndim == 2 and X.size and X.dtype == float and not np.isinf(X).any(), "its data are not a finite table")
    require(not names or len(names) == X.shape[1], "its column names do not match its data")
    row_map = _decode_row_map(arrays, X) if "rows/sources" in arrays else None
    X = X[row_map.sources] if row_map else X
    preprocessing = _decode_preprocessing(header, arrays, X)
    family.check_resolved(len(preprocessing.modeled_indices))
    require(sampler.split_merge is not None, "its sampler has no split_merge")
    return ModelSpec(X, names, preprocessing, family, partition_prior, sampler, instruction_set(), max_threads, row_map)


def _encode_value(special: SpecialValue) -> dict[str, Any]:
    return {"column": special.column, "value": special.value, "width": special.width}


def _decode_value(stored: dict[str, Any], d: int) -> tuple[int, float, float]:
    require(stored["column"] in range(d) and stored["width"] >= 0, "a limit or point mass does not match its data")
    return int(stored["column"]), float(stored["value"]), float(stored["width"])


def _decode_type(stored: dict[str, Any], d: int) -> tuple[int, ColumnType]:
    require(stored["column"] in range(d) and stored["type"] in TYPE_NAMES, "a column's type does not match its data")
    levels, labels = tuple(map(float, stored["levels"])), tuple(map(str, stored["labels"]))
    return int(stored["column"]), ColumnType(stored["type"], levels, labels, bool(stored["latent"]))


def _decode_row_map(arrays: NamedArrays, X: Floats) -> RowMap:
    sources, positions, frequencies = arrays["rows/sources"], arrays["rows/positions"], arrays.get("rows/frequencies")
    require_shape("rows/positions", positions, (len(X),))
    require(
        sources.ndim == 1 and sources.min() >= 0 and positions[sources].min() >= 0, "its rows do not match its data"
    )
    require(positions.dtype.kind == "i" and positions.max() < len(sources), "its rows do not match its data")
    if frequencies is not None:
        require_shape("rows/frequencies", frequencies, sources.shape)
        require(frequencies.min() >= 1 and frequencies.sum() <= MAX_TOTAL_WEIGHT, "its frequencies are out of range")
    return RowMap(X, check_weights(arrays.get("rows/weights"), len(X)), sources, positions, frequencies)


def _decode_preprocessing(header: Header, arrays: NamedArrays, X: Floats) -> Preprocessing:
    indices = arrays["columns/indices"]
    require(len(indices) and X[:1, indices].shape == (1, d := len(indices)), "its column indices do not match its data")
    shapes: dict[str, tuple[int, ...]] = dict.fromkeys(["columns/offsets", "columns/scales", "columns/steps"], (d,))
    if (margins := arrays.get("cells/margins")) is not None:
        shapes["cells/margins"] = 1 if len(margins) == 1 else len(X), d, 2
    if (relations := arrays.get("columns/relations")) is not None:
        shapes["columns/relations"] = len(relations), X.shape[1] + 1
    patterns = None
    if masses := tuple(SpecialValue(*_decode_value(each, d)) for each in header["point_masses"]):
        patterns = Patterns(
            masses, *(arrays[f"patterns/{key}"] for key in ("levels", "concentrations", "state_probabilities"))
        )
        require(patterns.concentrations.min() > 0, "patterns/concentrations is not positive")
        patterns.compute_log_likelihoods(X[:1, indices])  # which raises if the shapes are inconsistent
    for key, shape in shapes.items():
        require_shape(key, arrays[key], shape)
        require(np.isfinite(arrays[key]).all(), f"{key} is not finite")
    return Preprocessing(
        modeled_indices=indices,
        offsets=arrays["columns/offsets"],
        scales=arrays["columns/scales"],
        steps=arrays["columns/steps"],
        left_out=dict(header["left_out"]),
        margins=margins,
        limits=tuple(
            Limit(
                *_decode_value(each, d), 1 if each["side"] > 0 else -1, float(each["threshold"]), bool(each["declared"])
            )
            for each in header["limits"]
        ),
        patterns=patterns,
        relations=relations,
        is_automatic=bool(header["automatic"]),
        types=dict(_decode_type(each, d) for each in header.get("column_types", [])),
    )
