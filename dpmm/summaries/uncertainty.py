"""The uncertainty of a point partition."""

from dataclasses import dataclass

import numpy as np

from .._types import Integers
from .._validation import check_fraction
from .labels import compute_contingency, relabel_by_size
from .point_estimate import tabulate_loss_function


@dataclass(frozen=True, eq=False)
class CredibleBall:
    """The smallest ball around the point partition that has a given posterior probability.

    Attributes
    ----------
    centre : ndarray of shape (n,)
        The point partition.
    level : float
        The probability.
    radius : float
        In nats for the variation of information, and as a share of all pairs of rows for Binder's loss.
    coarsest, finest : ndarray of shape (n,)
        The most distant partition in the ball among those with the fewest clusters, and among those with the most.
    farthest : ndarray of shape (n,)
        The most distant partition in the ball.

    References
    ----------
    Wade & Ghahramani (2018), who introduced these balls and their bounds.
    """

    centre: Integers
    level: float
    radius: float
    coarsest: Integers
    finest: Integers
    farthest: Integers

    def __repr__(self) -> str:
        span = f"{self.coarsest.max() + 1} to {self.finest.max() + 1} clusters"
        return f"<{self.level:.0%} credible ball of radius {self.radius:.3g}, holding partitions of {span}>"


def compute_credible_ball(labels: list[Integers], partition: Integers, level: float, loss: str) -> CredibleBall:
    n, level = len(partition), check_fraction("level", level)
    f = tabulate_loss_function(loss, n)
    tables = (compute_contingency(each, partition) for each in labels)
    distances = np.array([f[t.sum(0)].sum() + f[t.sum(1)].sum() - 2 * f[t].sum() for t in tables]).clip(0)
    distances /= n if loss == "vi" else max(n * (n - 1) / 2, 1)
    radius = np.quantile(distances, level, method="inverted_cdf")
    inside = np.flatnonzero(distances <= radius)
    counts = np.array([labels[index].max() for index in inside])
    subsets = [inside[counts == counts.min()], inside[counts == counts.max()], inside]
    bounds = [relabel_by_size(labels[subset[distances[subset].argmax()]]) for subset in subsets]
    return CredibleBall(partition, level, float(radius), *bounds)
