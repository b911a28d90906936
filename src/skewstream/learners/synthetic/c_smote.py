"""Continuous SMOTE."""

from typing import Any, NamedTuple

import numpy as np

from skewstream.adapters.any_model import as_learner
from skewstream.arrays import Floats, Ints, Records
from skewstream.base.learner import Learner
from skewstream.jit import entry_kernel, inlined
from skewstream.jit.stack import stack_array
from skewstream.learners.forest.arf import ARF
from skewstream.learners.watched.members import CHECK_PERIOD, DELTA
from skewstream.online import smote
from skewstream.online.adwin import WINDOW, change_after, restart, validate_windows
from skewstream.parameters import megabytes_of, require_count
from skewstream.random import subkey, uniform
from skewstream.schema import UNLABELLED, Label, Schema

_FEWEST_STORED = 100  # of each class, beyond which rows are made
_ROWS_AT_ONCE = 512  # What the learner has taken in beyond an alarm is wasted.
_LABELS, _ERRORS = range(2)


class _Window(NamedTuple):
    """The latest rows of each class, and what has been made from each."""

    negatives: smote.Store
    positives: smote.Store
    arrivals: Ints  # [class, place]
    offspring: Ints  # [class, place]
    n_made: Ints  # [class], from the rows that are still kept
    n_learned: Ints
    detectors: Records

    def validate(self, schema: Schema) -> None:
        validate_windows(self.detectors)


class _Script(NamedTuple):
    """What the learner gets for each row: that row, any made ones, and then that row unlabelled."""

    X: Floats
    y: Ints
    w: Floats
    firsts: Ints  # where each row's part starts, and where the last ends


class _State(NamedTuple):
    learner: Learner
    window: _Window
    n_resets: Ints


class CSMOTE(Learner):
    """C-SMOTE (Bernardo et al. 2020), for two classes: any learner, with SMOTE rows added.

    The rows are kept for as long as the class ratio stays the same. Once both classes have over 100
    of them, the smaller is topped up until they are level. The learner is emptied when its errors
    rise.

    Parameters
    ----------
    estimator : str or estimator, default=None
        The learner. By default, `ARF` with 10 trees.
    window : int, default=10_000
        The most rows that are kept. The paper has no limit.
    random_state : int, default=None
        The seed of its draws.
    positive : label, default=None
        The class that probabilities are about. By default, the rarest.
    max_megabytes : float, default=512
        The bound on the default forest's trees. An `estimator` that is given keeps its own.

    Examples
    --------
    >>> model = CSMOTE(random_state=1).fit([[0.0], [1.0]] * 9, [0, 1] * 9)
    >>> model.predict([[1.0]]).tolist()
    [1]
    """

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
        require_count(self, window=(1, 10**6))
        negatives, positives = (smote.new_store(self.window, schema) for _ in range(2))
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
        learner = (
            ARF(10, max_megabytes=megabytes_of(self))
            if self.estimator is None
            else as_learner(self.estimator)
        )
        return _State(learner.start(schema, self.seed_), window, np.zeros(1, np.int64))

    def _score_then_learn(self, X: Floats, y: Ints, w: Floats, scores: Floats) -> None:
        window, done = self.state_.window, 0
        size = 3 * min(len(y), _ROWS_AT_ONCE) + window.arrivals.shape[1]
        script = _Script(
            np.empty((size, X.shape[1])),
            np.empty(size, np.int64),
            np.empty(size),
            np.empty(size, np.int64),
        )
        while done < len(y):
            rest = slice(done, done + _ROWS_AT_ONCE)
            n_rows = _write_script(window, self.seed_, X[rest], y[rest], w[rest], script)
            self._play(script, script.firsts[: n_rows + 1], scores[done : done + n_rows])
            done += n_rows

    def _play(self, script: _Script, firsts: Ints, scores: Floats) -> None:
        learner, window, n_resets = self.state_
        while len(scores):
            part, firsts_in_part = slice(firsts[0], firsts[-1]), firsts - firsts[0]
            proba, chosen = learner.process(script.X[part], script.y[part], script.w[part])
            scores[:] = proba[firsts_in_part[:-1]]
            n_done = _rows_until_alarm(window.detectors, script.y[part], chosen, firsts_in_part)
            if not n_done:
                return
            n_resets += 1
            learner.start(self.schema_, subkey(self.seed_, n_resets[0]))
            firsts, scores = firsts[n_done:], scores[n_done:]


@entry_kernel
def _rows_until_alarm(detectors: Records, y: Ints, chosen: Ints, firsts: Ints) -> int:
    """0 if the errors do not rise."""
    for row in range(len(firsts) - 1):
        if y[firsts[row]] != UNLABELLED:
            error = 1.0 * (chosen[firsts[row + 1] - 1] != y[firsts[row]])
            if change_after(detectors[_ERRORS], error, DELTA, CHECK_PERIOD) > 0.0:
                restart(detectors[_ERRORS])
                return row + 1
    return 0


@entry_kernel
def _write_script(window: _Window, key: int, X: Floats, y: Ints, w: Floats, script: _Script) -> int:
    """Returns how many of the rows there was room for."""
    end, most_made = 0, window.arrivals.shape[1]
    fellows = stack_array(smote.N_NEIGHBOURS + 1, np.int64)
    for i in range(len(y)):
        script.firsts[i] = end
        if end + most_made + 2 > len(script.y):
            return i
        end = _append(script, end, X[i], y[i], w[i])
        if y[i] == UNLABELLED:
            continue
        _keep(window, X[i], y[i])
        n_negatives, n_positives = smote.size_of(window.negatives), smote.size_of(window.positives)
        if min(n_negatives, n_positives) > _FEWEST_STORED:
            smaller = int(n_positives < n_negatives)
            store, row_key = _store_of(window, smaller), subkey(key, window.n_learned[0])
            n_lacking = abs(n_negatives - n_positives) + window.n_made[1 - smaller]
            first_seed = int(uniform(row_key, 0) * smote.size_of(store))
            for count in range(min(n_lacking - window.n_made[smaller], most_made)):
                # Seeds are taken in turn, so that none comes twice before all have come.
                seed = (store.span[0] + (first_seed + count) % smote.size_of(store)) % most_made
                smote.find_fellows(store, seed, fellows)
                smote.make_row(store, fellows, subkey(row_key, count + 1), store.made)
                end = _append(script, end, store.made, smaller, 1.0)
                window.offspring[smaller, seed] += 1
                window.n_made[smaller] += 1
        end = _append(script, end, X[i], UNLABELLED, 1.0)
    script.firsts[len(y)] = end
    return len(y)


@inlined
def _append(script: _Script, end: int, x: Floats, y: int, w: float) -> int:
    for j in range(len(x)):
        script.X[end, j] = x[j]
    script.y[end], script.w[end] = y, w
    return end + 1


@inlined
def _store_of(window: _Window, y: int) -> smote.Store:
    return window.positives if y else window.negatives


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
