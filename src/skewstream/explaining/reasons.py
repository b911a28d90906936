"""The few features that most drove an answer, for any model.

A topic's effect is the mean of two changes in the log odds: that of giving a usual row this row's
values in the topic, and that of taking them from this row. The first finds a cause that others
would stand in for, and the second one that needs others. Where topics interact only in pairs, that
is their Shapley value.
"""

from typing import Any, NamedTuple

import numpy as np
import polars as pl

from skewstream.arrays import Floats, Ints
from skewstream.base.inputs import as_rows
from skewstream.base.learner import Learner
from skewstream.errors import InputError
from skewstream.explaining.quantities import quantities_of, topics_of
from skewstream.schema import NEGATIVE, UNLABELLED, rows_per_block
from skewstream.streams.history_plan import HistoryPlan

MOST_REASONS, N_USUAL_ROWS = 3, 32

REASONS = pl.List(
    pl.Struct({"feature": pl.String, "value": pl.String, "effect": pl.Float64, "text": pl.String})
)

# Each topic is tried against as many usual rows as keeps the number of probes near this.
_PROBES_PER_ROW, _FEWEST_COMPARED, _MOST_COMPARED = 80, 2, 8
_LEAST_PROBABILITY = 1e-9
# An effect is not worth telling below this, or below this part of the greatest.
_LEAST_EFFECT, _LEAST_PART = 0.02, 0.1

Reason = dict[str, Any]  # with the fields of REASONS


class _Usual(NamedTuple):
    compared: Floats  # of shape (n_compared, n_features)
    rows: Floats
    medians: Floats


class Explainer:
    """`history` is the plan that makes the last of the model's features, if any does."""

    def __init__(self, model: Learner, history: HistoryPlan | None = None) -> None:
        self.model, self.schema, encoder = model, model.schema_, model.encoder_
        self._quantities = quantities_of(
            self.schema, history, encoder.vocabularies, encoder.time_styles
        )
        self._topics = list(topics_of(self._quantities).values())
        self._steps = np.array([quantity.step for quantity in self._quantities])
        self._topic_of = np.full(self.schema.n_features, -1)
        for topic, columns in enumerate(self._topics):
            self._topic_of[columns] = topic

    def reasons(self, X: Floats, chosen: Ints, usual_rows: Floats) -> list[list[Reason]]:
        """For each served row and its answer. Without usual rows, missing values stand in."""
        usual = self._usual(usual_rows if len(usual_rows) else np.full((1, X.shape[1]), np.nan))
        n_probes = len(usual.compared) * 2 * (len(self._topics) + 1)
        size, reasons = rows_per_block(X.shape[1]) // n_probes + 1, []
        for start in range(0, len(X), size):
            rows, answers = X[start : start + size], chosen[start : start + size]
            for row, answer, effects in zip(
                rows, answers, self._effects(rows, answers, usual.compared), strict=True
            ):
                reasons.append(self._told(row, answer, effects, usual))
        return reasons

    def _usual(self, rows: Floats) -> _Usual:
        n_compared = _PROBES_PER_ROW // (2 * len(self._topics) + 2)
        n_compared = min(max(n_compared, _FEWEST_COMPARED), _MOST_COMPARED, len(rows))
        middles = (rows == rows).sum(axis=0) // 2  # Missing values are sorted last.
        medians = np.sort(rows, axis=0)[middles, np.arange(rows.shape[1])]
        return _Usual(rows[np.arange(n_compared) * len(rows) // n_compared], rows, medians)

    def _effects(self, X: Floats, chosen: Ints, compared: Floats) -> Floats:
        """Of shape (n_rows, n_topics)."""
        topics = np.arange(len(self._topics) + 1)  # The last has no columns.
        size = max(rows_per_block(X.shape[1]) // (2 * len(X) * len(compared)), 1)
        parts = (topics[start : start + size] for start in range(0, len(topics), size))
        gaps = np.concatenate([self._gaps(X, chosen, compared, own) for own in parts], axis=1)
        return (gaps[:, :-1] - gaps[:, -1:]) / 2

    def _gaps(self, X: Floats, chosen: Ints, compared: Floats, topics: Ints) -> Floats:
        """The log odds with each topic alone from the row, less those with all but that topic."""
        is_in_topic = self._topic_of == topics[:, None]
        is_from_row = np.stack([is_in_topic | (self._topic_of < 0), ~is_in_topic])
        probes = np.where(is_from_row[:, :, None], X[:, None, None, None], compared)
        flat = probes.reshape(-1, X.shape[1])
        proba = self.model.process(flat, np.full(len(flat), UNLABELLED)).proba
        # The usual answer is explained by what speaks for or against all the others.
        own = proba.reshape(len(X), -1, proba.shape[1])[np.arange(len(X)), :, chosen]
        own = own.clip(_LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)
        log_odds = np.log(own / (1 - own)) * np.where(chosen == NEGATIVE, -1, 1)[:, None]
        alone, without = log_odds.reshape(probes.shape[:-1]).mean(axis=-1).swapaxes(0, 1)
        return alone - without

    def _told(self, row: Floats, answer: int, effects: Floats, usual: _Usual) -> list[Reason]:
        weights = np.abs(effects) if answer == NEGATIVE else effects
        least = max(_LEAST_EFFECT, _LEAST_PART * weights.max())
        oddness = np.abs(row - usual.medians) / self._steps
        reasons = []
        for topic in np.argsort(-weights, kind="stable")[:MOST_REASONS].tolist():
            if weights[topic] >= least:
                columns = self._topics[topic]
                column = columns[oddness[columns].argmax()]
                reasons.append(self._reason(column, float(row[column]), effects[topic], usual))
        return reasons

    def _reason(self, column: int, value: float, effect: float, usual: _Usual) -> Reason:
        quantity, typical = self._quantities[column], usual.medians[column]
        if quantity.is_category:
            codes = usual.rows[:, column].tolist()
            typical = max(codes, key=codes.count)
            typical = typical if 2 * codes.count(typical) >= len(codes) else np.nan
        shown, typical_shown = quantity.shown(value), quantity.shown(float(typical))
        text = f"{quantity.phrase} is {shown}"
        if typical == typical and typical_shown != shown:
            text += f" (typically {typical_shown})"
        if effect < 0:
            text += ", which lowers the score"
        return {
            "feature": quantity.feature,
            "value": shown,
            "effect": round(float(effect), 3),
            "text": text,
        }


def explain(model: Learner, rows: Any, usual: Any) -> pl.DataFrame:
    """The main reasons for a fitted model's answer to each row.

    A `LiveModel` keeps usual rows by itself, and gives reasons with `predict(explain=True)`.

    Parameters
    ----------
    model : Learner
        Any of our models, or a subclass of your own.
    rows : data frame, list of dicts, or array-like
        The rows to explain.
    usual : data frame, list of dicts, or array-like
        Some ordinary rows to compare them with, such as the latest that the model has learned.

    Returns
    -------
    DataFrame
        Each row's `prediction`, and a list of up to three `reasons`. A reason has a `feature`, its
        `value`, its `effect` on the log odds, and all that as a `text`.

    Examples
    --------
    >>> from skewstream import UOB
    >>> past = [{"hour": i % 24, "amount": 900 if i % 25 == 0 else i % 7} for i in range(3_000)]
    >>> model = UOB(random_state=1).fit(past, [row["amount"] > 100 for row in past])
    >>> explain(model, [{"hour": 3, "amount": 900}], past)["reasons"][0][0]["text"]
    'amount is 900 (typically 3)'
    """
    if not (isinstance(model, Learner) and model.__sklearn_is_fitted__()):
        raise InputError("only one of skewstream's models that has learned can be explained")

    def answered(source: Any) -> tuple[Floats, Ints]:
        table = as_rows(source, model.encoder_, type(model).__name__)
        X = np.concatenate(list(table.encoded(model.encoder_, False)))
        return X, model.process(X, np.full(len(X), UNLABELLED)).labels

    (X, chosen), (others, their_answers) = answered(rows), answered(usual)
    others = others[their_answers == NEGATIVE] if NEGATIVE in their_answers else others
    picked = np.random.default_rng(0).permutation(len(others))[:N_USUAL_ROWS]
    reasons = Explainer(model).reasons(X, chosen, others[picked])
    labels = pl.Series(model.encoder_.classes.labels, strict=False).gather(chosen)
    return pl.DataFrame({"prediction": labels, "reasons": pl.Series(reasons, dtype=REASONS)})
