"""The color and the marker of each cluster."""

from functools import cache

import numpy as np
from matplotlib.colors import to_hex, to_rgba_array

from .._types import Floats

# Okabe and Ito's palette, which is distinguishable under the common color vision deficiencies.
COLORS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#000000")
LINE_COLOR, SECONDARY_COLOR, BAND_COLOR = "#333333", "#888888", "#D5DFE8"
MARKERS = "os^Dv"
PALETTE_SIZE = 100
# In CIELAB. The limits exclude colors that resemble the background, black, or the gray of annotations.
MIN_LIGHTNESS, MAX_LIGHTNESS, MIN_CHROMA, MAX_CHROMA = 28, 82, 18, 85
RGB_TO_XYZ = np.array([[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]])


def get_color(cluster: int) -> str:
    return _build_palette()[cluster % PALETTE_SIZE]


def get_marker(cluster: int) -> str:
    return MARKERS[cluster // len(COLORS) % len(MARKERS)]


@cache
def _build_palette() -> tuple[str, ...]:
    """Extend COLORS by farthest-point sampling in CIELAB, so that a color does not depend on the cluster count."""
    candidates = np.indices((16, 16, 16)).reshape(3, -1).T / 15
    coordinates = _convert_to_lab(candidates)
    lightness, chroma = coordinates[:, 0], np.hypot(*coordinates[:, 1:].T)
    is_allowed = (
        (lightness > MIN_LIGHTNESS) & (lightness < MAX_LIGHTNESS) & (chroma > MIN_CHROMA) & (chroma < MAX_CHROMA)
    )
    candidates, coordinates, palette = candidates[is_allowed], coordinates[is_allowed], [*COLORS]
    initial = _convert_to_lab(to_rgba_array(palette)[:, :3])
    distances = np.linalg.norm(coordinates[:, None] - initial, axis=2).min(axis=1)
    while len(palette) < PALETTE_SIZE:
        index = distances.argmax()
        palette.append(to_hex(candidates[index]))
        distances = np.minimum(distances, np.linalg.norm(coordinates - coordinates[index], axis=1))
    return tuple(palette)


def _convert_to_lab(rgb: Floats) -> Floats:
    linear = np.where(rgb > 0.04045, ((rgb + 0.055) / 1.055) ** 2.4, rgb / 12.92)
    xyz = linear @ RGB_TO_XYZ.T / RGB_TO_XYZ.sum(axis=1)
    x, y, z = np.where(xyz > 0.008856, np.cbrt(xyz), 7.787 * xyz + 16 / 116).T
    return np.column_stack([116 * y - 16, 500 * (x - y), 200 * (y - z)])
