"""Migration of posteriors and checkpoints from formats 1 and 2.

Format 1 had only the Gaussian families, and flat arrays. Its layouts are written out here, and must never change.
"""

from typing import Any

import numpy as np
lazy from scipy import sparse
lazy from scipy.spatial import cKDTree

from .._types import Floats, Integers, NamedArrays
from ..families.schema import Schema, count_values, split_fields
from ..inference.initialization import compute_kd_order
from ..inference.model_spec import ModelSpec
from .archive import Header, add_prefix, require, require_shape, select_prefix
from .encoding import compute_digest
from .format_2_model import compute_margins
from .model import encode_declarations

UNKNOWN_INSTRUCTION_SET = "unknown"  # a format-1 checkpoint did not record it
# The keys of each kind of declaration, in the order in which a format-1 checkpoint hashed them.
DECLARATION_KEYS = {
    "NormalWishart": ["hierarchy", "mean", "kappa", "dof", "covariance"],
    "NormalGamma": ["hierarchy", "mean", "kappa", "dof", "variance"],
    "IndependentNormalWishart": ["hierarchy", "mean", "mean_covariance", "dof", "covariance"],
    "KnownCovariance": ["hierarchy", "mean", "mean_covariance", "covariance"],
    "DirichletProcess": ["alpha"],
    "PitmanYor": ["alpha", "discount"],
    "FiniteDirichlet": ["alpha", "components"],
    "MixtureOfFiniteMixtures": ["alpha", "components"],
    "Collapsed": ["split_merge"],
    "Algorithm8": ["m", "auxiliary", "reuse", "split_merge"],
    "Slice": ["split_merge"],
}


def migrate_posterior(header: Header, arrays: NamedArrays) -> tuple[Header, NamedArrays]:
    if header["version"] < 2:
        header, arrays = _migrate_format_1_posterior(header, arrays)
    elif header["version"] > 2:
        return header, arrays
    margins = compute_margins(arrays["columns/steps"])
    return header | {"automatic": False, "limits": [], "point_masses": []}, arrays | (
        {} if margins is None else {"cells/margins": margins}
    )


def _migrate_format_1_posterior(header: Header, arrays: NamedArrays) -> tuple[Header, NamedArrays]:
    migrated_header = {
        "model": {key: header[key] for key in ("prior", "process", "sampler")},
        "column_names": header["names"],
        **{key: header[key] for key in ("left_out", "schedule", "label_stride", "mixture_stride", "seed")},
        "instruction_sets": [header["instruction_set"]],
        "move_statistics": {},
    }
    migrated_arrays = {
        "data": arrays["X"],
        "columns/indices": arrays["modelled"],
        "columns/offsets": arrays["centre"],
        "columns/scales": arrays["scales"],
        "columns/steps": arrays["steps"],
        "labels": arrays["labels"],
        **add_prefix("trace/", select_prefix("trace_", arrays)),
        **_split("components/", arrays["records"], _get_record_schema(header["prior"], len(arrays["modelled"]))),
    }
    return migrated_header, migrated_arrays


def migrate_checkpoint_header(header: Header, model: ModelSpec) -> Header:
    """Format 1 stored only a digest of each declaration. It becomes `model`'s if that matches, and otherwise None."""
    if header["version"] >= 2:
        return header
    settings, declarations = header["settings"], {}
    for key, declaration in encode_declarations(model).items():
        hashed = {name: declaration[name] for name in ["kind", *DECLARATION_KEYS.get(declaration["kind"], [])]}
        declarations[key] = hashed if compute_digest(hashed) == settings[key] else None
    return {
        "inputs": {key: settings[key] for key in ("data", "resolution", "chains", "init")},
        "model": declarations,
        **{key: header[key] for key in ("schedule", "seed")},
        "instruction_sets": [UNKNOWN_INSTRUCTION_SET],
    }


def migrate_checkpoint_arrays(header: Header, arrays: NamedArrays, model: ModelSpec) -> NamedArrays:
    """`header` is as stored, and `model` must be the checkpoint's."""
    if header["version"] >= 2:
        return arrays
    prior, recorded = model.family.to_dict(), model.select_modeled_columns() - model.preprocessing.offsets
    hyperparameter_schema = _get_hyperparameter_schema(prior, model.d)
    trace_schema = dict.fromkeys(["n_clusters", "alpha", "entropy", "log_joint"], ()) | hyperparameter_schema
    row_order = compute_kd_order(model)
    migrated: NamedArrays = {"row_order": row_order}
    for index in range(header["settings"]["chains"]):
        stored = select_prefix(f"{index}_", arrays)
        chain = {
            "sweep_count": stored["sweeps"],
            "labels": stored["labels"],
            "alpha": stored["learned"][0],
            **_split("hyperparameters/", stored["learned"][1:], hyperparameter_schema),
            **_split("parameters/", stored["parameters"], _get_parameter_schema(prior, model.d)),
        }
        if model.has_latent_cells:
            require_shape("rows", stored["rows"], recorded.shape)
            chain["imputed_rows"] = _restore_data_order(stored["rows"], row_order, recorded, model.preprocessing.steps)
        if "strides" in stored:
            chain["draws/label_stride"], chain["draws/mixture_stride"] = stored["strides"]
            chain["draws/labels"] = stored["kept_labels"]
            chain |= _split("draws/trace/", stored["kept_traces"], trace_schema)
            chain |= _split("draws/components/", stored["kept_records"], _get_record_schema(prior, model.d))
        migrated |= add_prefix(f"chains/{index}/", chain)
    return migrated


def _split(prefix: str, flat: Floats, schema: Schema) -> NamedArrays:
    require_shape(prefix.rstrip("/"), flat, (*flat.shape[:-1], count_values(schema)))
    return add_prefix(prefix, split_fields(flat, schema))


def _get_parameter_schema(prior: dict[str, Any], d: int) -> Schema:
    return {"location": (d,), "factor": (d if prior["kind"] == "NormalGamma" else d * (d + 1) // 2,)}


def _get_record_schema(prior: dict[str, Any], d: int) -> Schema:
    parameters = _get_parameter_schema(prior, d)
    predictive = {"dof": (), "kappa": (), **parameters}
    return {"size": (), "weight": ()} | add_prefix("predictive/", predictive) | add_prefix("parameters/", parameters)


def _get_hyperparameter_schema(prior: dict[str, Any], d: int) -> Schema:
    learned = {name: value["kind"] for name, value in prior.items() if isinstance(value, dict)}
    packed_size = d * (d + 1) // 2
    sizes = {
        "dof": 1,
        "covariance": d if learned.get("covariance") == "Gamma" else packed_size,
        "variance": d,
        "mean": d,
        "kappa": 1,
        "mean_covariance": packed_size,
    }
    return {name: (size,) for name, size in sizes.items() if name in learned}


def _restore_data_order(imputed: Floats, row_order: Integers, recorded: Floats, steps: Floats) -> Floats:
    """Return imputed rows in the order of the data.

    Format 1 stored them in a k-d tree order, but not that order, which depends on SciPy's implementation. If
    `row_order` does not reproduce the recorded cells, each row is matched to a stored row that does.
    """
    # Rounded cells are within half a step of the recorded value, and exact cells are equal to it.
    radii = steps / 2 * (1 + 1e-9) + 4 * np.spacing(np.nan_to_num(np.abs(recorded)).max(axis=0) + 1e-100)
    restored = imputed[np.argsort(row_order)]
    if not (np.abs(restored - recorded) > radii).any():
        return restored
    patterns, pattern_indices = np.unique(~np.isnan(recorded), axis=0, return_inverse=True)
    graph = sparse.lil_array((len(recorded), len(recorded)), dtype=bool)
    for index, is_observed in enumerate(patterns):
        rows, scales = np.flatnonzero(pattern_indices == index), is_observed / radii
        neighbors = cKDTree(imputed * scales).query_ball_point(np.nan_to_num(recorded[rows]) * scales, 1, p=np.inf)
        for row, candidates in zip(rows, neighbors, strict=True):
            graph[row, candidates] = True
    matching = sparse.csgraph.maximum_bipartite_matching(graph.tocsr(), perm_type="column")
    require(matching.min() >= 0, "its imputed rows do not match the data")
    return imputed[matching]
