"""The baseline that practitioners run: a batch classifier, fitted afresh on a schedule."""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, ClassVar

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
from skewstream.parameters import Constraints, Count, Number
from skewstream.random import subkey, uniform
from skewstream.schema import NEGATIVE, UNLABELLED, Label, Schema

_LABELS_FOR_FIRST_FIT = 100
# Without a schedule, a fit is due once the labels have grown by this fraction, and by this many.
_GROWTH, _MIN_GROWTH = 0.1, 1_000
_MAX_KEPT_VALUES = 2**26  # 512 MB
# An estimator that cross-validates may refuse a class with fewer rows. It is tried again later.
_MIN_ROWS_OF_A_CLASS = 10


@kernel
def _uniforms(key: int, counters: Ints) -> Floats:
    """Return the uniform draw of each of the `counters`, of shape (n_draws,)."""
    draws = np.empty(len(counters))
    for i in range(len(counters)):
        draws[i] = uniform(key, counters[i])
    return draws


@dataclass
class _State:
    recent: RecentRows  # the rows for the next fit
    class_counts: Floats  # (n_classes,): the scores until there is a fitted model
    period: Duration | None  # the parameter `every`, parsed
    fitted: Learner | None = None
    n_labels: int = 0
    n_labels_at_fit: int = 0  # at the latest attempt, even if it failed
    n_fits: int = 0
    first_second: float = math.nan  # the time of the first row, from which periods are counted
    n_periods: int = 0  # how many periods had ended at the latest row

    def stored_parts(self) -> dict[str, Any]:
        raise InputError("`retrained` has no model file; pickle it instead")


class Retrained(Learner):
    """The baseline `retrained`: a batch classifier, fitted afresh on the latest labelled rows.

    It gets the same features and labels as every other model, with categories one-hot. Beside its
    schedule, it is fitted after 100 labels and whenever they have doubled since the last fit, so
    that it is not left idle at the start. Until the first fit, it answers by the class counts.

    It cannot be saved as a model file, but it can be pickled.

    Parameters
    ----------
    estimator : str or classifier, default=None
        Anything with scikit-learn's `fit`, such as "lightgbm:LGBMClassifier(n_estimators=120)".
        None stands for scikit-learn's histogram gradient boosting, with 15 leaves.
    every : int, str or timedelta, default=None
        The number of labels between two fits or, in a backtest with times, the time between them,
        such as "7d". By default it is a tenth of the labels so far, and at least 1,000.
    max_rows : int, default=200_000
        How many of the latest rows it is fitted on. It is lowered if they would take over 512 MB.
    negative_share : float, default=1.0
        The share of the commonest class's rows that are kept, so that the others reach further
        back. The probabilities are corrected for that.
    random_state : int, default=None
        The seed of the sampling, and of the estimator unless that has one of its own.
    positive : label, default=None
        The class that probabilities are about. By default it is the rarest.

    Attributes
    ----------
    n_fits_ : int
        How often the estimator has been fitted.

    Examples
    --------
    >>> model = Retrained("sklearn.tree:DecisionTreeClassifier", every=150)
    >>> model.fit([[0.0], [0.0], [1.0]] * 200, [0, 0, 1] * 200).predict([[1.0]]).tolist()
    [1]
    >>> model.n_fits_
    5
    """

    _constraints: ClassVar[Constraints] = {
        "max_rows": Count(2, 10**8),
        "negative_share": Number(1e-6, 1),
    }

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
        period = None if self.every is None else parse_duration(self.every, "every")
        if period and not period.amount:
            raise InputError("Retrained: every must be above 0")
        self._unfitted().require_supported(schema)
        size = min(self.max_rows, _MAX_KEPT_VALUES // schema.n_features)
        return _State(new_recent_rows(size, schema), np.zeros(schema.n_classes), period)

    def _unfitted(self) -> Learner:
        """Return a fresh estimator that, unless told otherwise, is quiet and uses one thread."""
        given = self.estimator
        model = registry.model(given) if isinstance(given, str) else given
        if model is None:
            # With its own defaults, leaves with few rows of a scarce class get extreme values.
            model = HistGradientBoostingClassifier(
                max_leaf_nodes=15, min_samples_leaf=30, l2_regularization=5, early_stopping=False
            )
        if hasattr(model, "get_params"):
            parameters, model = model.get_params(), clone(model)
            # In scikit-learn, `n_jobs=None` means one thread. Elsewhere it may mean all of them.
            is_sklearns = type(model).__module__.split(".")[0] == "sklearn"
            if parameters.get("n_jobs", 1) is None and not is_sklearns:
                model.set_params(n_jobs=1)
            has_verbosity = "verbose" in parameters or "verbosity" in parameters
            if type(model).__name__ == "LGBMClassifier" and not has_verbosity:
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
        bounds = [0, *self._advance_clock(is_arrival, seconds), len(y)]
        scores = np.zeros((len(y), self.schema_.n_classes))
        for number, (start, end) in enumerate(pairwise(bounds)):
            if number > 0 and state.n_labels > state.n_labels_at_fit:
                self._refit()
            rows = slice(start, end)
            self._answer_then_keep(X[rows], y[rows], w[rows], is_arrival[rows], scores[rows])
        return self._predictions_from(scores)

    def _advance_clock(self, is_arrival: Bools, seconds: Floats | None) -> Ints:
        """Return the events at which a new period of time starts, if fits go by the clock."""
        state, period = self.state_, self._seconds_between_fits
        if not (period and is_arrival.any()):
            return np.empty(0, np.int64)
        if seconds is None:
            raise self._lacks_times()
        state.first_second = np.fmin(state.first_second, seconds[0])
        n_ended = np.r_[state.n_periods, (seconds - state.first_second) // period]
        n_ended = np.maximum.accumulate(n_ended)  # A row that is out of order starts no period.
        state.n_periods = n_ended[-1]
        return np.flatnonzero(is_arrival)[np.diff(n_ended) > 0]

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
        """Score the rows and keep the labelled ones, with a fit whenever enough have come."""
        state, start = self.state_, 0
        while start < len(y):
            due = self._labels_at_next_fit()
            end = end_after(y, start, due - state.n_labels)
            rows = slice(start, end)
            if state.fitted is None:
                scores[rows] = self._count_classes(y[rows])
            elif is_asked[rows].any():
                asked = start + np.flatnonzero(is_asked[rows])
                no_labels = np.full(len(asked), UNLABELLED)
                scores[asked] = state.fitted.process(X[asked], no_labels).proba
                scores[asked, NEGATIVE] /= self.negative_share
            self._keep(X[rows], y[rows], w[rows])
            if state.n_labels == due:
                self._refit()
            start = end

    def _count_classes(self, y: Ints) -> Floats:
        """Add these labels to the class counts, and return the counts from just before each row."""
        state = self.state_
        is_of_class = y[:, None] == np.arange(len(state.class_counts))
        counts_after = state.class_counts + is_of_class.cumsum(axis=0)
        state.class_counts = counts_after[-1]
        return counts_after - is_of_class

    def _labels_at_next_fit(self) -> int:
        period, n_labels = self.state_.period, self.state_.n_labels_at_fit
        doubled = max(2 * n_labels, _LABELS_FOR_FIRST_FIT)
        if period is None:
            return min(doubled, n_labels + max(int(_GROWTH * n_labels), _MIN_GROWTH))
        if period.counts_rows:
            return min(doubled, int((n_labels // period.amount + 1) * period.amount))
        return doubled

    def _keep(self, X: Floats, y: Ints, w: Floats) -> None:
        """Keep the labelled rows for the next fit, but only `negative_share` of the negatives."""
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
        _, class_sizes = np.unique(y, return_counts=True)
        if len(class_sizes) < 2:
            return
        fitted = self._unfitted().start(self.schema_, self.seed_)
        # Some estimators fail on a column that is all missing, though they allow NaN.
        X = np.where(np.isnan(X).all(axis=0), 0.0, X)
        try:
            fitted.learn_chunk(X, y, w)
        except ValueError as error:
            if class_sizes.min() < _MIN_ROWS_OF_A_CLASS:
                return
            raise InputError(f"the estimator of `retrained` failed: {error}") from error
        state.fitted = fitted
        state.n_fits += 1

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # scikit-learn's toy data is less than one period.
        return tags
