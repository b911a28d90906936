"""How much memory a model takes."""

import io
import math
import pickle
from typing import Any

from skewstream.base.learner import Learner
from skewstream.learners.tree.committee import TreeCommittee
from skewstream.learners.tree.layout import PER_NODE, Forest


class _Weigher(pickle.Pickler):
    """Goes through a state as pickling would, but counts its arrays and copies none."""

    def __init__(self) -> None:
        self.rest, self.n_bytes = io.BytesIO(), 0
        super().__init__(self.rest, protocol=5, buffer_callback=self._count)

    def _count(self, array: pickle.PickleBuffer) -> None:
        self.n_bytes += memoryview(array).nbytes

    def reducer_override(self, part: Any) -> Any:
        if not isinstance(part, TreeCommittee):
            return NotImplemented
        self.n_bytes += _bytes_in_use(part.forest)
        return tuple, ()  # An empty tuple is pickled in its place.


def _bytes_in_use(forest: Forest) -> int:
    node = sum(getattr(forest, name)[0, :1].nbytes for name in PER_NODE)
    n_nodes, n_blocks = forest.trees["n_nodes"].sum(), forest.pools["n_used"].sum()
    return int(n_nodes * node + n_blocks * forest.blocks[0, 0].nbytes)


def megabytes_in(learner: Learner) -> float:
    """The size of what the model has learned, or NaN if that cannot be pickled."""
    weigher = _Weigher()
    try:
        weigher.dump(learner.state_)
    except Exception:  # Other people's models may hold anything.
        return math.nan
    return (weigher.n_bytes + weigher.rest.tell()) / 2**20
