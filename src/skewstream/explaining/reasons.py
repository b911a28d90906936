"""The few features that most drove an answer, for any model.

Columns that say the same thing form a topic. The model is asked about probes, which mix the row to
be explained with a usual row, and a topic's effect is the mean of two changes in the log odds:

- that of giving the usual row this row's values in the topic, which finds a cause even if others
  would stand in for it;
- that of taking those values from this row, which finds a cause that works only with others.

Where topics interact only in pairs, that mean is their Shapley value.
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

MAX_REASONS, N_USUAL_ROWS = 3, 32

REASONS = pl.List(
    pl.Struct({"feature": pl.String, "value": pl.String, "effect": pl.Float64, "text": pl.String})
)

# Each topic is tried against as many usual rows as keeps the number of probes near this.
_PROBES_PER_ROW, _MIN_COMPARED, _MAX_COMPARED = 80, 2, 8
_MIN_PROBABILITY = 1e-9  # keeps the log odds of a sure answer finite
# An effect is not worth a reason if it is below this size, or this fraction of the greatest effect.
_MIN_EFFECT, _MIN_FRACTION_OF_GREATEST = 0.02, 0.1
_NO_TOPIC = -1

Reason = dict[str, Any]  # with the fields of REASONS


class _Usual(NamedTuple):
    """The ordinary rows against which a row is explained."""

    rows: Floats  # (n_rows, n_features)
    compared: Floats  # (n_compared, n_features): the few of them that probes are made from
    medians: Floats  # (n_features,)


class Explainer:
    """Gives reasons for a model's answers to encoded rows.

    `history` is the plan that makes the last of the model's features, if there is one.
    """

    def __init__(self, model: Learner, history: HistoryPlan | None = None) -> None:
        self.model, self.schema, encoder = model, model.schema_, model.encoder_
        self._quantities = quantities_of(
            self.schema, history, encoder.vocabularies, encoder.time_styles
        )
        self._topics = list(topics_of(self._quantities).values())
        self._steps = np.array([quantity.step for quantity in self._quantities])
        self._topic_of = np.full(self.schema.n_features, _NO_TOPIC)
        for topic, columns in enumerate(self._topics):
            self._topic_of[columns] = topic

    def reasons(self, X: Floats, chosen: Ints, usual_rows: Floats) -> list[list[Reason]]:
        """Return the reasons for each row of `X`, which the model answered with `chosen`.

        Without any usual rows, a row of missing values stands in for them.
        """
        usual = self._usual(usual_rows if len(usual_rows) else np.full((1, X.shape[1]), np.nan))
        probes_per_row = len(usual.compared) * 2 * (len(self._topics) + 1)
        size = rows_per_block(X.shape[1]) // probes_per_row + 1
        reasons = []
        for start in range(0, len(X), size):
            rows, answers = X[start : start + size], chosen[start : start + size]
            all_effects = self._effects(rows, answers, usual.compared)
            for row, answer, effects in zip(rows, answers, all_effects, strict=True):
                reasons.append(self._main_reasons(row, answer, effects, usual))
        return reasons

    def _usual(self, rows: Floats) -> _Usual:
        n_compared = _PROBES_PER_ROW // (2 * len(self._topics) + 2)
        n_compared = min(max(n_compared, _MIN_COMPARED), _MAX_COMPARED, len(rows))
        middles = (rows == rows).sum(axis=0) // 2  # Missing values are sorted last.
        medians = np.sort(rows, axis=0)[middles, np.arange(rows.shape[1])]
        return _Usual(rows, rows[np.arange(n_compared) * len(rows) // n_compared], medians)

    def _effects(self, X: Floats, chosen: Ints, compared: Floats) -> Floats:
        """Return the effect of each topic on each row, of shape (n_rows, n_topics)."""
        # An extra topic without columns gives the log odds of the usual row less those of this row.
        # Taking that from a topic's contrast leaves the sum of its two changes.
        topics = np.arange(len(self._topics) + 1)
        size = max(rows_per_block(X.shape[1]) // (2 * len(X) * len(compared)), 1)
        parts = [
            self._contrasts(X, chosen, compared, topics[start : start + size])
            for start in range(0, len(topics), size)
        ]
        contrasts = np.concatenate(parts, axis=1)
        return (contrasts[:, :-1] - contrasts[:, -1:]) / 2

    def _contrasts(self, X: Floats, chosen: Ints, compared: Floats, topics: Ints) -> Floats:
        """Return the log odds with only a topic from the row, less those with all but that topic.

        The result has shape (n_rows, n_topics), and is a mean over the compared rows.
        """
        is_in_topic = self._topic_of == topics[:, None]
        is_from_row = np.stack([is_in_topic | (self._topic_of == _NO_TOPIC), ~is_in_topic])
        # The probes have shape (n_rows, 2, n_topics, n_compared, n_features).
        probes = np.where(is_from_row[:, :, None], X[:, None, None, None], compared)
        flat = probes.reshape(-1, X.shape[1])
        proba = self.model.process(flat, np.full(len(flat), UNLABELLED)).proba
        p_chosen = proba.reshape(len(X), -1, proba.shape[1])[np.arange(len(X)), :, chosen]
        p_chosen = p_chosen.clip(_MIN_PROBABILITY, 1 - _MIN_PROBABILITY)
        log_odds = np.log(p_chosen / (1 - p_chosen))
        # The usual answer is explained by what speaks for or against all the other classes.
        log_odds[chosen == NEGATIVE] *= -1
        alone, without = log_odds.reshape(probes.shape[:-1]).mean(axis=-1).swapaxes(0, 1)
        return alone - without

    def _main_reasons(
        self, row: Floats, answer: int, effects: Floats, usual: _Usual
    ) -> list[Reason]:
        """Return a reason for each of the strongest topics, by its most unusual column.

        An alert is explained only by what speaks for it, and a negative answer by either direction.
        """
        strengths = np.abs(effects) if answer == NEGATIVE else effects
        min_strength = max(_MIN_EFFECT, _MIN_FRACTION_OF_GREATEST * strengths.max())
        steps_from_usual = np.abs(row - usual.medians) / self._steps
        reasons = []
        for topic in np.argsort(-strengths, kind="stable")[:MAX_REASONS].tolist():
            if strengths[topic] >= min_strength:
                columns = self._topics[topic]
                column = columns[steps_from_usual[columns].argmax()]
                reasons.append(self._reason(column, float(row[column]), effects[topic], usual))
        return reasons

    def _reason(self, column: int, value: float, effect: float, usual: _Usual) -> Reason:
        quantity, typical = self._quantities[column], usual.medians[column]
        if quantity.is_category:  # A category is typical only if half of the usual rows have it.
            codes = usual.rows[:, column].tolist()
            commonest = max(codes, key=codes.count)
            typical = commonest if 2 * codes.count(commonest) >= len(codes) else np.nan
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
    """Give the main reasons for a fitted model's answer to each row.

    A feature's effect is found by swapping its value between the row and some usual rows, and
    asking the model again. So this works for any model, and the model does not change.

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
    polars.DataFrame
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
        given = as_rows(source, model.encoder_, type(model).__name__)
        X = np.concatenate(list(given.encoded(model.encoder_, arriving=False)))
        return X, model.process(X, np.full(len(X), UNLABELLED)).labels

    X, chosen = answered(rows)
    others, their_answers = answered(usual)
    if NEGATIVE in their_answers:  # A row that the model flags is not a usual one.
        others = others[their_answers == NEGATIVE]
    picked = np.random.default_rng(0).permutation(len(others))[:N_USUAL_ROWS]
    reasons = Explainer(model).reasons(X, chosen, others[picked])
    labels = pl.Series(model.encoder_.classes.labels, strict=False).gather(chosen)
    return pl.DataFrame({"prediction": labels, "reasons": pl.Series(reasons, dtype=REASONS)})
