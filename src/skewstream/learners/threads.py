"""Sharing an ensemble's members among threads, with the very results of one thread."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np

from skewstream.arrays import Floats
from skewstream.errors import InputError
from skewstream.online.voting import add_votes

_LEAST_WORK_FOR_A_THREAD = 4_000  # rows times members


def n_threads_for(n_jobs: int | None) -> int:
    """As in scikit-learn, None is one thread and -1 is one for each core."""
    if n_jobs is not None and not (
        isinstance(n_jobs, int | np.integer) and (n_jobs > 0 or n_jobs == -1)
    ):
        raise InputError(f"n_jobs must be a positive whole number, -1 or None, not {n_jobs!r}")
    return os.process_cpu_count() or 1 if n_jobs == -1 else int(n_jobs or 1)


def share_members(
    work: Callable[[slice, Floats], None], n_members: int, n_jobs: int | None, scores: Floats
) -> None:
    """`work` takes some members through the rows, and adds their votes to the layers of scores.

    It gets one layer for all of them, or one for each. A sum depends on its order, so later threads
    keep their members' votes apart, and those are added in turn.
    """
    n_threads = min(
        n_threads_for(n_jobs), n_members, n_members * len(scores) // _LEAST_WORK_FOR_A_THREAD
    )
    if n_threads < 2:
        return work(slice(n_members), scores[None])
    edges = [n_members * number // n_threads for number in range(n_threads + 1)]
    layers = np.zeros((n_members - edges[1], *scores.shape))
    with ThreadPoolExecutor(n_threads - 1) as threads:
        others = [
            threads.submit(work, slice(start, end), layers[start - edges[1] : end - edges[1]])
            for start, end in pairwise(edges[1:])
        ]
        work(slice(edges[1]), scores[None])
    for other in others:
        other.result()
    return add_votes(layers, np.ones(len(layers)), scores)
