"""`sample`: from a table to a posterior."""

import math
import time
import warnings
from contextlib import nullcontext
from os import PathLike
from typing import Any

import numpy as np

from ._errors import InputError
from ._resources import check_memory
from ._types import Integers
from ._validation import check_integer, check_positive, convert_labels, encode_labels
from .families.base import Family
from .families.schema import count_values
from .inference.planning import Stage
from .inference.progress import Progress
from .inference.request import Request
from .inference.resolution import resolve_models
from .inference.runner import Runner
from .inference.schedule import Schedule
from .io.checkpointer import Checkpointer
from .model.partition_priors import PartitionPrior
from .model.samplers import Sampler
from .posterior import Posterior
from .stages import Stages

MIN_FRAGMENT_COUNT = 30


def sample(
    X: Any,
    prior: Family | None = None,
    process: PartitionPrior | None = None,
    sampler: Sampler | None = None,
    *,
    draws: int | None = None,
    warmup: int | None = None,
    thin: int | None = None,
    max_seconds: float | None = None,
    chains: int = 4,
    threads: int | None = None,
    seed: int | np.random.Generator | None = None,
    init: Any = None,
    column_types: Any = None,
    sample_weight: Any = None,
    resolution: Any = None,
    bounds: Any = None,
    point_masses: Any = None,
    progress: bool | None = None,
    checkpoint: str | PathLike[str] | None = None,
    checkpoint_seconds: float = 10,
) -> Posterior:
    """Sample from the posterior of a Dirichlet process mixture by MCMC.

    If `draws`, `warmup` and `thin` are all omitted, pilot stages decide them: long enough for the density and the
    clusters to converge, within a limit on the cost, and for the components too while that is cheap.

    Parameters
    ----------
    X : array_like or data frame of shape (n, p) or (n,)
        The rows. NaN or None is a missing cell. Columns may hold numbers, booleans, text or categories.
    prior : Family, optional
        The component family and its base measure. By default, a `Product` of those that suit the columns' types. Its
        Gaussian block is ``NormalWishart()``, or ``NormalGamma()`` for wide data, unless pilot chains show that another
        covariance structure predicts clearly better.
    process : PartitionPrior, optional
        The prior on partitions. By default ``DirichletProcess()``.
    sampler : Sampler, optional
        By default, `Blocked` for a large table, and otherwise the best one for `prior`.
    draws : int, default 1000
        Stored draws per chain.
    warmup : int, optional
        Sweeps before the first draw. By default ``500 * thin``.
    thin : int, default 1
        Sweeps per draw.
    max_seconds : float, optional
        Stop sampling this long after the call, and return the draws so far, with lengths that repeat them. Without a
        `checkpoint`, warm-up ends after half of this time at the latest. Initialization is never cut short.
    chains : int, default 4
        Independent chains. Each starts from its own over-split partition, unless a pilot chain finds a better mode.
    threads : int, optional
        The maximum for sampling and for the result's methods; by default, one per available core. Results do not depend
        on it.
    seed : int or numpy.random.Generator, optional
        With the same seed and instruction set, results are bitwise identical.
    init : array_like of shape (n,) or (chains, n), optional
        Initial labels.
    column_types : str, or mapping of column name or index to str, optional
        "continuous", "categorical", "ordinal" or "count", for all columns or for some. The others' types are inferred
        from their dtypes and values.
    sample_weight : array_like of shape (n,), optional
        Whole-number frequencies. The result is that of the table with its rows repeated, but its per-row outputs have
        the given rows.
    resolution : "auto", float, or array_like of shape (p,) or (n, p), optional
        The step to which each column or cell was rounded, or 0 for exact values. By default "auto", which finds an
        interval for each tied cell, or 0 if `prior` is given in full: with a value or hyperprior for every argument.
    bounds : mapping of column name or index to (lower, upper), optional
        A column's limits, with None for an open end. A cell at a limit is censored, and none can lie outside.
    point_masses : mapping of column name or index to float or list of float, optional
        Values that are not measurements, such as a structural zero or the code -999. In the columns that this and
        `bounds` do not name, point masses and limits are detected, unless `prior` is given in full.
    progress : bool, optional
        Whether to report progress on stderr: as a bar on a terminal, and otherwise as lines, which by default start
        after ten seconds.
    checkpoint : str or path-like, optional
        A file in which the chains are saved as they run and when they stop. If it exists, they resume from it, under
        its instruction set and with any seed or length that is omitted here. A larger `draws` extends them.
    checkpoint_seconds : float, default 10
        The minimum time between saves. It grows if saving would take over a twentieth of the run.

    Returns
    -------
    Posterior

    Raises
    ------
    InputError
        If an argument, the data or the checkpoint is invalid.
    Interrupted
        On Ctrl-C, with the draws so far.

    Warns
    -----
    ConvergenceWarning
        If the density or the clusters have not converged.
    UserWarning
        If most rows have a component of their own.

    Examples
    --------
    >>> posterior = dpmm.sample(dpmm.datasets.faithful(), seed=0)
    >>> len(posterior.clusters())
    2
    """
    deadline = math.inf if max_seconds is None else time.monotonic() + check_positive("max_seconds", max_seconds)
    lengths = {
        name: check_integer(name, value, int(name != "warmup"))
        for name, value in {"draws": draws, "warmup": warmup, "thin": thin}.items()
        if value is not None
    }
    chains = check_integer("chains", chains, 1, 1000)
    request = Request.from_arguments(
        X,
        prior,
        process,
        sampler,
        column_types=column_types,
        sample_weight=sample_weight,
        resolution=resolution,
        bounds=bounds,
        point_masses=point_masses,
        threads=threads,
    )
    given_labels = _check_initial_labels(init, request, chains)
    checkpointer = None if checkpoint is None else Checkpointer(checkpoint, checkpoint_seconds, request, given_labels)
    if checkpointer and checkpointer.path.exists():
        runner = checkpointer.resume(lengths, None if seed is None else resolve_seed(seed))
    else:
        stage = Stage(Schedule.from_lengths(**lengths), is_pilot=False) if lengths else None
        runner = Runner(resolve_models(request), stage, resolve_seed(seed), chains)
    row_map = runner.model.row_map
    initial_labels = [each[row_map.sources] if row_map and each is not None else each for each in given_labels]
    _check_run_memory(runner)

    stages = Stages(runner, Progress(progress), checkpointer, deadline)
    try:
        with checkpointer.save_on_exit(runner) if checkpointer else nullcontext(), runner.manage_threads():
            runner.start_chains(initial_labels)
            posterior = stages.run()
    except KeyboardInterrupt:
        raise Interrupted(stages.build_incomplete_posterior()) from None
    posterior._verdict.is_timed_out, posterior._verdict.has_checkpoint = stages.is_timed_out, bool(checkpointer)
    del runner, stages  # which frees the chains
    posterior._verdict.warn_if_unconverged(["density", "clusters"])
    _warn_if_fragmented(posterior)
    return posterior


class Interrupted(KeyboardInterrupt):
    """Ctrl-C stopped `sample`.

    Attributes
    ----------
    posterior : Posterior or None
        The draws so far, or None if there were none.
    """

    def __init__(self, posterior: Posterior | None) -> None:
        super().__init__(f"the {posterior.draws} draws so far are in this error's .posterior" if posterior else "")
        self.posterior = posterior


def resolve_seed(seed: Any) -> int:
    """Return an integer seed as it is, or draw one from a NumPy generator or, for None, from the operating system."""
    if seed is None or isinstance(seed, np.random.Generator | np.random.RandomState | np.random.SeedSequence):
        source = seed if isinstance(seed, np.random.RandomState) else np.random.default_rng(seed)
        return int.from_bytes(source.bytes(6))
    return check_integer("seed", seed, 0, np.inf)


def _warn_if_fragmented(posterior: Posterior) -> None:
    row_count, component_count = posterior._model.n, posterior.trace["n_clusters"].mean()
    if not isinstance(posterior.process.alpha, float) and component_count > max(row_count / 2, MIN_FRAGMENT_COUNT):
        warnings.warn(
            f"The {row_count:,} rows have {component_count:,.0f} components, so the clusters mean little. The rows "
            f"vary more than one component of {posterior.prior.describe()} can; choose another prior.",
            stacklevel=3,
        )


def _check_run_memory(runner: Runner) -> None:
    model, chain_count = runner.model, runner.chain_count
    trace_bytes = 24 * (6 + count_values(model.family.get_trace_schema(model.d))) * chain_count * runner.schedule.draws
    check_memory("The traces", trace_bytes, "Keep fewer draws, and raise thin instead.")
    state_bytes = chain_count * model.n * (64 + 32 * model.d * model.has_latent_cells) + 48 * model.X.size
    check_memory(f"{chain_count} chains on these data", state_bytes, "Use fewer chains or rows.")


def _check_initial_labels(init: Any, request: Request, chain_count: int) -> list[Integers | None]:
    if init is None:
        return [None] * chain_count
    array, max_components = convert_labels(init), request.partition_prior.max_components
    n = len(request.X)
    if array.shape not in [(n,), (chain_count, n)]:
        raise InputError(f"init must have shape ({n},) or ({chain_count}, {n}), not {array.shape}")
    labels = [encode_labels("init", each) for each in np.atleast_2d(array)]
    if (count := max(each.max() + 1 for each in labels)) > max_components:
        raise InputError(f"init has {count} clusters, but the process allows {max_components}")
    return [*labels] * (chain_count // len(labels))
