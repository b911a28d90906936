"""What these ensembles share: a window of each member's errors, and the replacing of the worst.

All windows look for a change after the same rows. Between those, the members can take their turns
one at a time.
"""

from typing import ClassVar, NamedTuple

import numpy as np

from skewstream.arrays import Floats, Ints, Records
from skewstream.base.learner import Learner
from skewstream.jit import entry_kernel, inlined
from skewstream.learners.members import default_tree
from skewstream.learners.tree.committee import TreeCommittee
from skewstream.learners.tree.growing import clear_tree
from skewstream.learners.tree.layout import Forest
from skewstream.online.adwin import WINDOW, change_after, restart, validate_windows
from skewstream.parameters import MEGABYTES, N_MEMBERS, Constraints
from skewstream.random import subkey
from skewstream.schema import UNLABELLED, Schema

# MOA's defaults for ADWIN: its confidence, and the rows between two searches for a change.
DELTA, CHECK_PERIOD = 0.002, 32


class ErrorWindows(NamedTuple):
    """What is kept to notice that members have gone stale."""

    windows: Records  # [member], ADWIN windows of their errors
    n_learned: Ints

    def validate(self, schema: Schema) -> None:
        validate_windows(self.windows)


class Rows(NamedTuple):
    """The arguments of `_score_then_learn`, as one argument of a kernel."""

    X: Floats
    y: Ints
    w: Floats
    scores: Floats


class WatchedEnsemble(Learner):
    """The base of the ensembles of trees that replace their worst member on a drift."""

    n_estimators: int
    max_megabytes: float

    _constraints: ClassVar[Constraints] = {"n_estimators": N_MEMBERS, "max_megabytes": MEGABYTES}

    def _new_members(self, schema: Schema) -> tuple[TreeCommittee, ErrorWindows]:
        watch = ErrorWindows(np.zeros(self.n_estimators, WINDOW), np.zeros(1, np.int64))
        trees = default_tree().plant(schema, self.n_estimators, self.seed_, self.max_megabytes)
        return trees, watch

    @property
    def _places(self) -> Floats:
        """Each member's place in the ensemble, from 1 / n to 1."""
        return np.arange(1, self.n_estimators + 1) / self.n_estimators


@inlined
def start_batch(watch: ErrorWindows, key: int, y: Ints, keys: Ints) -> int:
    """Count the rows up to the windows' next search for a change, and return how many they are.

    Each gets a key for its draws in `keys`, whose length also limits the batch.
    """
    for i in range(min(len(y), len(keys))):
        watch.n_learned[0] += y[i] != UNLABELLED
        keys[i] = subkey(key, watch.n_learned[0])
        if y[i] != UNLABELLED and watch.n_learned[0] % CHECK_PERIOD == 0:
            return i + 1
    return min(len(y), len(keys))


@entry_kernel
def note_errors(watch: ErrorWindows, member: int, y: Ints, errors: Floats) -> bool:
    """Add a batch's errors to the member's window. Returns whether they have risen."""
    has_risen, window = False, watch.windows[member]
    for i in range(len(y)):
        if y[i] != UNLABELLED:
            has_risen |= change_after(window, errors[i], DELTA, CHECK_PERIOD) > 0.0
    return has_risen


@inlined
def replace_worst(forest: Forest, watch: ErrorWindows) -> int:
    """Empty the member that has most errors, and return it."""
    worst, highest = 0, -1.0
    for member, window in enumerate(watch.windows):
        if window["total"] / window["width"] > highest:
            worst, highest = member, window["total"] / window["width"]
    clear_tree(forest, worst)
    restart(watch.windows[worst])
    return worst
