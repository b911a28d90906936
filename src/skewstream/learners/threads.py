"""Sharing an ensemble's members among threads, with the very results of one thread."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from numbers import Integral

import numpy as np

from skewstream.arrays import Floats
from skewstream.online.voting import add_votes

_LEAST_WORK_FOR_A_THREAD = 4_000  # rows times members
_ALL_CORES = -1


class _Jobs:
    """The constraint on `n_jobs`. As in scikit-learn, None is one thread."""

    def allows(self, value: object) -> bool:
        if isinstance(value, Integral):
            return int(value) > 0 or value == _ALL_CORES
        return value is None

    def __str__(self) -> str:
        return "a positive whole number, -1 or None"


N_JOBS = _Jobs()


def share_members(
    work: Callable[[slice, Floats], None], n_members: int, n_jobs: int | None, scores: Floats
) -> None:
    """Call `work` for each thread's share of the members, and add up their votes in `scores`.

    `work` takes those members through the rows. It adds their votes to an array that has one layer
    like `scores` for all of them, or one for each. A sum depends on its order, so the threads after
    the first keep their members' votes apart, and those are added in turn.
    """
    n_wanted = os.process_cpu_count() if n_jobs == _ALL_CORES else n_jobs
    n_threads = min(n_wanted or 1, n_members, n_members * len(scores) // _LEAST_WORK_FOR_A_THREAD)
    if n_threads < 2:
        work(slice(n_members), scores[None])
        return
    edges = [n_members * number // n_threads for number in range(n_threads + 1)]
    n_first = edges[1]
    layers = np.zeros((n_members - n_first, *scores.shape))
    with ThreadPoolExecutor(n_threads - 1) as threads:
        others = [
            threads.submit(work, slice(start, end), layers[start - n_first : end - n_first])
            for start, end in pairwise(edges[1:])
        ]
        work(slice(n_first), scores[None])
    for other in others:
        other.result()
    add_votes(layers, np.ones(len(layers)), scores)
