"""Plotting. Each function draws on `ax`, or on a new figure, and returns that Axes. None modifies rcParams."""

from ._chains import n_clusters, traces
from ._colors import COLORS
from ._curves import curves
from ._dendrogram import dendrogram
from ._fit import fit
from ._pairs import pairs
from ._partition import coclustering, uncertainty
from ._prior import prior_data, stick_breaking
from ._profiles import profiles
from ._projection import projection

COLOURS = COLORS
"""tuple of str: The hexadecimal colors of clusters 0 to 6, from Okabe and Ito's palette. Later clusters have others."""

__all__ = [
    "COLOURS",
    "coclustering",
    "curves",
    "dendrogram",
    "fit",
    "n_clusters",
    "pairs",
    "prior_data",
    "profiles",
    "projection",
    "stick_breaking",
    "traces",
    "uncertainty",
]
