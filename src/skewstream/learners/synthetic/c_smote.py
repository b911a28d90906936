"""Continuous SMOTE, which adds synthetic rows to the stream of any learner.

The synthetic rows do not depend on the learner. So a kernel first makes them for a block of rows,
and the learner then takes that augmented block in one call.
"""

from typing import Any, ClassVar, NamedTuple

import numpy as np

from skewstream.adapters.any_model import as_learner
from skewstream.arrays import Floats, Ints, Records
from skewstream.base.learner import Learner
from skewstream.jit import entry_kernel, inlined
from skewstream.jit.stack import stack_array
from skewstream.learners.forest.arf import ARF
from skewstream.learners.members import bounded
from skewstream.learners.synthetic.counts import MIN_REAL_ROWS
from skewstream.learners.watched.members import CHECK_PERIOD, DELTA
from skewstream.online import smote
from skewstream.online.adwin import WINDOW, change_after, restart, validate_windows
from skewstream.parameters import MEGABYTES, Constraints, Count
from skewstream.random import subkey, uniform
from skewstream.schema import POSITIVE, UNLABELLED, Label, Schema

_N_DEFAULT_TREES = 10
_ROWS_AT_ONCE = 512  # It is small because all that is learned beyond an alarm is wasted.
_ROOM_PER_ROW = 3  # For the row, its unlabelled copy and a synthetic row. A full block ends early.
_LABELS, _ERRORS = range(2)


class _Window(NamedTuple):
    """The latest rows of each class, and how many synthetic rows were made from each."""

    negatives: smote.ClassRows
    positives: smote.ClassRows
    arrivals: Ints  # (2, capacity): the value of `n_learned` when each row came
    offspring: Ints  # (2, capacity): the synthetic rows for which each row was the seed
    n_made: Ints  # (2,): the offspring of the rows that are still kept
    n_learned: Ints  # (1,)
    detectors: Records  # (2,): the ADWIN windows on the _LABELS and on the learner's _ERRORS

    def validate(self, schema: Schema) -> None:
        validate_windows(self.detectors)


class _Augmented(NamedTuple):
    """A block of rows as the learner gets them.

    A labelled row is followed by any synthetic rows, and then by itself without a label. The answer
    to that copy shows whether the learner still gets the row wrong.
    """

    X: Floats  # (room, n_features)
    y: Ints  # (room,)
    w: Floats  # (room,)
    starts: Ints  # where each real row's part starts, and then where the last part ends


class _State(NamedTuple):
    learner: Learner
    window: _Window
    n_resets: Ints


class CSMOTE(Learner):
    """Continuous SMOTE: any learner, which also learns synthetic rows, for two classes.

    It keeps the rows since the class ratio last changed. Once both classes have over 100 of them,
    SMOTE makes rows of the smaller class until the two are level. The learner is emptied when its
    errors rise.

    Parameters
    ----------
    estimator : str or classifier, default=None
        The learner: one of our names or learners, a scikit-learn classifier with `partial_fit`, or
        a River classifier. None stands for an `ARF` of 10 trees.
    window : int, default=10_000
        The most rows that are kept. The paper has no limit.
    random_state : int, default=None
        The seed of the synthetic rows, and of the learner unless that has its own.
    positive : label, default=None
        The class that matters. By default it is the rarest.
    max_megabytes : float, default=512
        The bound on the learner's memory, if it is of a kind that takes one. An `estimator` whose
        own bound is lower keeps that. The window's rows come on top.

    References
    ----------
    Bernardo et al. (2020), "C-SMOTE: continuous synthetic minority oversampling for evolving data
    streams", IEEE International Conference on Big Data.

    Examples
    --------
    >>> model = CSMOTE(random_state=1).fit([[0.0], [1.0]] * 9, [0, 1] * 9)
    >>> model.predict([[1.0]]).tolist()
    [1]
    """

    _constraints: ClassVar[Constraints] = {"window": Count(1, 10**6), "max_megabytes": MEGABYTES}

    def __init__(
        self,
        estimator: Any = None,
        window: int = 10_000,
        random_state: int | None = None,
        positive: Label | None = None,
        max_megabytes: float = 512,
    ) -> None:
        self.estimator = estimator
        self.window = window
        self.random_state = random_state
        self.positive = positive
        self.max_megabytes = max_megabytes

    @property
    def multiclass(self) -> bool:
        return False

    def _new_state(self, schema: Schema) -> _State:
        negatives, positives = (smote.new_class_rows(self.window, schema) for _ in range(2))
        places = 2, len(negatives.distances)
        window = _Window(
            negatives,
            positives,
            arrivals=np.zeros(places, np.int64),
            offspring=np.zeros(places, np.int64),
            n_made=np.zeros(2, np.int64),
            n_learned=np.zeros(1, np.int64),
            detectors=np.zeros(2, WINDOW),
        )
        return _State(self._new_learner().start(schema, self.seed_), window, np.zeros(1, np.int64))

    def _new_learner(self) -> Learner:
        if self.estimator is None:
            return ARF(_N_DEFAULT_TREES, max_megabytes=float(self.max_megabytes))
        return bounded(as_learner(self.estimator), self.max_megabytes)

    def _score_then_learn(self, X: Floats, y: Ints, w: Floats, scores: Floats) -> None:
        window, done = self.state_.window, 0
        # One row may be followed by as many synthetic ones as the window has places.
        room = _ROOM_PER_ROW * min(len(y), _ROWS_AT_ONCE) + window.arrivals.shape[1]
        block = _Augmented(
            X=np.empty((room, X.shape[1])),
            y=np.empty(room, np.int64),
            w=np.empty(room),
            starts=np.empty(room, np.int64),
        )
        while done < len(y):
            rest = slice(done, done + _ROWS_AT_ONCE)
            n_rows = _augment(window, self.seed_, X[rest], y[rest], w[rest], block)
            self._learn_block(block, block.starts[: n_rows + 1], scores[done : done + n_rows])
            done += n_rows

    def _learn_block(self, block: _Augmented, starts: Ints, scores: Floats) -> None:
        """Take the learner through the block. After an alarm, an empty one does the rest again."""
        learner, window, n_resets = self.state_
        while len(scores):
            part, starts_in_part = slice(starts[0], starts[-1]), starts - starts[0]
            proba, chosen = learner.process(block.X[part], block.y[part], block.w[part])
            scores[:] = proba[starts_in_part[:-1]]
            n_done = _rows_until_alarm(window.detectors, block.y[part], chosen, starts_in_part)
            if not n_done:
                return
            n_resets += 1
            learner.start(self.schema_, subkey(self.seed_, n_resets[0]))
            starts, scores = starts[n_done:], scores[n_done:]


@entry_kernel
def _rows_until_alarm(detectors: Records, y: Ints, chosen: Ints, starts: Ints) -> int:
    """Return the number of real rows up to a rise in the errors, or 0 if there is none.

    y, chosen : (n_augmented_rows,), the labels and the learner's predictions
    starts : (n_real_rows + 1,)
    """
    for row in range(len(starts) - 1):
        if y[starts[row]] != UNLABELLED:
            error = 1.0 * (chosen[starts[row + 1] - 1] != y[starts[row]])
            if change_after(detectors[_ERRORS], error, DELTA, CHECK_PERIOD) > 0.0:
                restart(detectors[_ERRORS])
                return row + 1
    return 0


@entry_kernel
def _augment(window: _Window, key: int, X: Floats, y: Ints, w: Floats, block: _Augmented) -> int:
    """Fill `block` from the rows, and return how many of them it had room for.

    X : (n_rows, n_features)
    y, w : (n_rows,)
    """
    end, capacity = 0, window.arrivals.shape[1]
    neighbourhood = stack_array(smote.N_NEIGHBOURS + 1, np.int64)
    for i in range(len(y)):
        block.starts[i] = end
        if end + capacity + 2 > len(block.y):
            return i
        end = _append(block, end, X[i], y[i], w[i])
        if y[i] == UNLABELLED:
            continue
        _keep(window, X[i], y[i])
        n_negatives, n_positives = smote.size_of(window.negatives), smote.size_of(window.positives)
        if min(n_negatives, n_positives) > MIN_REAL_ROWS:
            smaller = int(n_positives < n_negatives)
            store, row_key = _store_of(window, smaller), subkey(key, window.n_learned[0])
            n_lacking = abs(n_negatives - n_positives)
            n_lacking += window.n_made[1 - smaller] - window.n_made[smaller]
            first_seed = int(uniform(row_key, 0) * smote.size_of(store))
            for count in range(min(n_lacking, capacity)):
                # Seeds are taken in turn, so that none comes twice before all have come.
                seed = (store.span[0] + (first_seed + count) % smote.size_of(store)) % capacity
                smote.find_neighbourhood(store, seed, neighbourhood)
                smote.make_row(store, neighbourhood, subkey(row_key, count + 1), store.made)
                end = _append(block, end, store.made, smaller, 1.0)
                window.offspring[smaller, seed] += 1
                window.n_made[smaller] += 1
        end = _append(block, end, X[i], UNLABELLED, 1.0)
    block.starts[len(y)] = end
    return len(y)


@inlined
def _append(block: _Augmented, end: int, x: Floats, y: int, w: float) -> int:
    """Write a row at `end`, and return the new end."""
    for j in range(len(x)):
        block.X[end, j] = x[j]
    block.y[end], block.w[end] = y, w
    return end + 1


@inlined
def _store_of(window: _Window, y: int) -> smote.ClassRows:
    return window.positives if y == POSITIVE else window.negatives


@inlined
def _keep(window: _Window, x: Floats, y: int) -> None:
    """Add a row, and drop those from before the class ratio last changed."""
    detector, size = window.detectors[_LABELS], window.arrivals.shape[1]
    change_after(detector, 1.0 * y, DELTA, CHECK_PERIOD)
    window.n_learned[0] += 1
    last_expired = window.n_learned[0] - min(int(detector["width"]), size)
    for c in range(2):
        span = _store_of(window, c).span
        while span[0] < span[1] and window.arrivals[c, span[0] % size] <= last_expired:
            window.n_made[c] -= window.offspring[c, span[0] % size]
            span[0] += 1
    place = smote.add(_store_of(window, y), x)
    window.arrivals[y, place], window.offspring[y, place] = window.n_learned[0], 0
