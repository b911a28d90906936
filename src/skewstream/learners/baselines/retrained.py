"""The baseline that practitioners run: a batch classifier, fitted afresh on a schedule."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import Tags
lazy from sklearn.ensemble import HistGradientBoostingClassifier

from skewstream import registry
from skewstream.adapters.any_model import as_learner
from skewstream.arrays import Bools, Floats, Ints
from skewstream.base.encoded import Predictions
from skewstream.base.learner import Learner
from skewstream.cores import single_threaded
from skewstream.durations import AnyDuration, Duration, parse_duration
from skewstream.errors import InputError
from skewstream.jit import kernel
from skewstream.online.recent import RecentRows, end_after, new_recent_rows
from skewstream.parameters import require_count, require_range
from skewstream.random import subkey, uniform
from skewstream.schema import NEGATIVE, UNLABELLED, Label, Schema

_LABELS_FOR_FIRST_FIT = 100
# Without a schedule, it is refitted when its labels have grown by this part, and by so many.
_GROWTH, _LEAST_GROWTH = 0.1, 1_000
_MOST_VALUES = 2**26  # 512 MB
# An estimator that cross-validates may refuse fewer rows of a class. It is tried again later.
_FEWEST_OF_A_CLASS = 10


@kernel
def _uniforms(key: int, counters: Ints) -> Floats:
    draws = np.empty(len(counters))
    for i in range(len(counters)):
        draws[i] = uniform(key, counters[i])
    return draws


@dataclass
class _State:
    recent: RecentRows
    class_counts: Floats
    period: Duration | None
    fitted: Learner | None = None
    n_labels: int = 0
    n_labels_at_fit: int = 0
    n_fits: int = 0
    first_second: float = math.nan
    n_periods: int = 0  # how many had ended at the latest row

    def stored_parts(self) -> dict[str, Any]:
        raise InputError("`retrained` has no model file; pickle it instead")


class Retrained(Learner):
    """`retrained`: any batch classifier, fitted afresh on the latest rows whose labels are known.

    It gets the same features and labels as every other model, with categories one-hot. So that it
    is not left idle at the start, it is also refitted whenever its labels have doubled.

    Parameters
    ----------
    estimator : str or estimator, default=None
        Anything with scikit-learn's `fit`, such as "lightgbm:LGBMClassifier(n_estimators=120)".
        By default, scikit-learn's histogram gradient boosting.
    every : int, str or timedelta, default=None
        How many labels come between two fits or, in a backtest with times, how long it is, such
        as "7d". By default, a tenth of the labels so far, and at least 1,000.
    max_rows : int, default=200_000
        How many of the latest rows it is fitted on; fewer if they would take over 512 MB.
    negative_share : float, default=1.0
        The share of the commonest class's rows that are kept, so that the others reach further
        back. The probabilities are corrected for that.
    random_state : int, default=None
        Seeds the sampling, and the estimator unless it has a seed of its own.
    positive : label, default=None
        The class that probabilities are about. By default, the rarest.

    Examples
    --------
    >>> model = Retrained("sklearn.tree:DecisionTreeClassifier", every=150)
    >>> model.fit([[0.0], [0.0], [1.0]] * 200, [0, 0, 1] * 200).predict([[1.0]]).tolist()
    [1]
    >>> model.n_fits_
    5
    """

    def __init__(
        self,
        estimator: Any = None,
        every: AnyDuration | None = None,
        max_rows: int = 200_000,
        negative_share: float = 1.0,
        random_state: int | None = None,
        positive: Label | None = None,
    ) -> None:
        self.estimator = estimator
        self.every = every
        self.max_rows = max_rows
        self.negative_share = negative_share
        self.random_state = random_state
        self.positive = positive

    @property
    def n_fits_(self) -> int:
        return self.state_.n_fits

    def _new_state(self, schema: Schema) -> _State:
        require_count(self, max_rows=(2, 10**8))
        require_range(self, negative_share=(1e-6, 1))
        period = None if self.every is None else parse_duration(self.every, "every")
        if period and not period.amount:
            raise InputError("Retrained: every must be above 0")
        self._unfitted().require_supported(schema)
        size = min(self.max_rows, _MOST_VALUES // schema.n_features)
        return _State(new_recent_rows(size, schema), np.zeros(schema.n_classes), period)

    def _unfitted(self) -> Learner:
        """It is quiet, and keeps to one thread as our models do, unless it is told otherwise."""
        given = self.estimator
        model = registry.model(given) if isinstance(given, str) else given
        if model is None:
            # Its own defaults let the leaves of a scarce class run wild.
            model = HistGradientBoostingClassifier(
                max_leaf_nodes=15, min_samples_leaf=30, l2_regularization=5, early_stopping=False
            )
        if hasattr(model, "get_params"):
            own, model = model.get_params(), clone(model)
            if own.get("n_jobs", 1) is None and type(model).__module__.split(".")[0] != "sklearn":
                model.set_params(n_jobs=1)
            if type(model).__name__ == "LGBMClassifier" and not {"verbose", "verbosity"} & set(own):
                model.set_params(verbose=-1)
        return as_learner(model, incremental=False)

    @property
    def _seconds_between_fits(self) -> float | None:
        period = self.state_.period
        return period.amount if period and not period.counts_rows else None

    def process_events(
        self, X: Floats, y: Ints, is_arrival: Bools, seconds: Floats | None
    ) -> Predictions:
        state, X, w = self.state_, self._within_slots(X), np.ones(len(y))
        starts = np.empty(0, np.int64)
        if (period := self._seconds_between_fits) and is_arrival.any():
            if seconds is None:
                raise self._lacks_times()
            state.first_second = np.fmin(state.first_second, seconds[0])
            periods = np.r_[state.n_periods, (seconds - state.first_second) // period]
            periods = np.maximum.accumulate(periods)
            starts, state.n_periods = np.flatnonzero(is_arrival)[np.diff(periods) > 0], periods[-1]
        scores = np.zeros((len(y), self.schema_.n_classes))
        for number, (start, end) in enumerate(zip([0, *starts], [*starts, len(y)], strict=True)):
            if number and state.n_labels > state.n_labels_at_fit:
                self._refit()
            own = slice(start, end)
            self._answer_then_keep(X[own], y[own], w[own], is_arrival[own], scores[own])
        return self._predictions_from(scores)

    def _lacks_times(self) -> InputError:
        return InputError(
            f"retrained(every={self.every}) needs the rows' times, which it gets from --time and "
            "not from within another model; a bare number counts labels"
        )

    def _score_then_learn(self, X: Floats, y: Ints, w: Floats, scores: Floats) -> None:
        if self._seconds_between_fits and (y != UNLABELLED).any():
            raise self._lacks_times()
        self._answer_then_keep(X, y, w, np.ones(len(y), bool), scores)

    @single_threaded()
    def _answer_then_keep(
        self, X: Floats, y: Ints, w: Floats, is_asked: Bools, scores: Floats
    ) -> None:
        state, done = self.state_, 0
        while done < len(y):
            due = self._labels_at_next_fit()
            rows = slice(done, done := end_after(y, done, due - state.n_labels))
            if state.fitted is None:
                seen = np.eye(len(state.class_counts) + 1)[y[rows], :-1].cumsum(axis=0)
                counts = state.class_counts + np.r_[np.zeros_like(seen[:1]), seen]
                scores[rows], state.class_counts = counts[:-1], counts[-1]
            elif len(asked := rows.start + np.flatnonzero(is_asked[rows])):
                scores[asked] = state.fitted.process(
                    X[asked], np.full(len(asked), UNLABELLED)
                ).proba
                scores[asked, NEGATIVE] /= self.negative_share
            self._keep(X[rows], y[rows], w[rows])
            if state.n_labels == due:
                self._refit()

    def _labels_at_next_fit(self) -> int:
        period, n_labels = self.state_.period, self.state_.n_labels_at_fit
        doubled = max(2 * n_labels, _LABELS_FOR_FIRST_FIT)
        if period is None:
            return min(doubled, n_labels + max(int(_GROWTH * n_labels), _LEAST_GROWTH))
        if period.counts_rows:
            return min(doubled, int((n_labels // period.amount + 1) * period.amount))
        return doubled

    def _keep(self, X: Floats, y: Ints, w: Floats) -> None:
        state, is_labelled = self.state_, y != UNLABELLED
        draws = _uniforms(subkey(self.seed_, 1), state.n_labels + is_labelled.cumsum())
        is_dropped = (y == NEGATIVE) & (draws >= self.negative_share)
        state.recent.add(X, np.where(is_dropped, UNLABELLED, y), w)
        state.n_labels += int(is_labelled.sum())

    @single_threaded()
    def _refit(self) -> None:
        state = self.state_
        X, y, w = state.recent.in_order()
        state.n_labels_at_fit = state.n_labels
        if len(np.unique(y)) > 1:
            fitted = self._unfitted().start(self.schema_, self.seed_)
            # Some estimators fail on a column that is all missing, though they allow NaN.
            X = np.where(np.isnan(X).all(axis=0), 0.0, X)
            try:
                fitted.learn_chunk(X, y, w)
            except ValueError as error:
                if np.bincount(y)[np.unique(y)].min() < _FEWEST_OF_A_CLASS:
                    return
                raise InputError(f"the estimator of `retrained` failed: {error}") from error
            state.fitted, state.n_fits = fitted, state.n_fits + 1

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # scikit-learn's toy data is less than one period.
        return tags
