"""The summary that a run prints."""

from pathlib import Path

import numpy as np

import dpmm

from . import provenance
from .json_files import read_json
from .replacement import METRICS_FILE

SCORE_KEYS = {
    "ARI": "ari",
    "leave-one-out log density": "loo_log_density",
    "held-out log density": "heldout_log_density",
}


def format_summary(data: dpmm.datasets.Dataset, posterior: dpmm.Posterior, directory: Path) -> str:
    """Summarize the finished run in `directory`."""
    metrics, record = read_json(directory / METRICS_FILE), provenance.read_record(directory)
    sizes, names = np.bincount(posterior.partition(), posterior.sample_weight).astype(int), posterior.columns
    lines = [
        f"Data       {data.name}: {len(data):,} rows; columns {', '.join(names[:20])}{', ..' * (len(names) > 20)}",
        *(f"Note       {note}" for note in data.notes),
        *(f"Left out   {name}: {reason}" for name, reason in posterior.left_out.items()),
        *(f"{kind.capitalize():10} {description}" for kind, description in posterior.treatments),
        f"Model      {posterior.prior.describe()}, {posterior.process!r}",
        f"Sampler    {posterior.sampler!r}: {posterior.chains} chains × {posterior.draws:,} draws"
        f", thin {posterior.thin}",
        f"Clusters   {len(sizes)}, of sizes {', '.join(map(str, sizes[:12]))}{', ..' * (len(sizes) > 12)}"
        f"; P({len(sizes)} clusters) = {metrics['n_clusters_probability']:.2f}",
        f"Components {metrics['mean_n_clusters']:.2f} on average",
        *(
            f"Score      {label} {metrics[key]:.3f}"
            for label, key in SCORE_KEYS.items()
            if metrics.get(key) is not None
        ),
        *(f"WARNING    {message}" for message in record["warnings"]),
    ]
    if metrics["converged"]:
        diagnostics = f"R-hat {metrics['rhat']:.3f}, ESS {metrics['ess']:.0f}" if metrics["ess"] else "on one partition"
        lines.append(f"Converged  {diagnostics}")
    elif outputs := [output for output in ("density", "clusters") if metrics.get(f"{output}_converged")]:
        lines.append(f"Converged  the {' and the '.join(outputs)}, but not the components")
    return "\n".join([*lines, f"Directory  {directory.resolve()}"])
