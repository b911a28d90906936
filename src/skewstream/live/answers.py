"""A live model's answers, as a table or as dicts."""

import math
from typing import Any, NamedTuple

import polars as pl

from skewstream.arrays import Floats
from skewstream.base.encoded import Predictions
from skewstream.encoding.encoder import Encoder
from skewstream.explaining.reasons import REASONS, Reason
from skewstream.formats.series import as_series
from skewstream.live.known_rows import Answered
from skewstream.live.state import State
from skewstream.schema import POSITIVE

CHANGED_ROW = (
    "the id waits already with other values. The answer is for the new values, but the label will "
    "go with the first"
)
# An answer with reasons takes as long as about this many without.
_COST_OF_REASONS = 50


class Extras(NamedTuple):
    """What each answer is to have besides its class and probabilities."""

    features: bool = False  # those that the history made
    reasons: bool = False

    def rows_per_turn(self, usual: int) -> int:
        """Fewer rows than `usual` if they need reasons, so that a turn takes as long."""
        return max(usual // _COST_OF_REASONS, 1) if self.reasons else usual


class Answers(NamedTuple):
    """The answers to some rows, which can be laid out as a frame or as dicts."""

    encoder: Encoder
    id_name: str | None
    ids: pl.Series | list[Any] | None  # as they came
    predictions: Predictions
    served: Floats | None = None  # the whole rows, if their history features are to be shown
    reasons: list[list[Reason]] | None = None

    @staticmethod
    def of(
        state: State, id_name: str | None, ids: Any, answered: Answered, extras: Extras
    ) -> Answers:
        served = answered.served if extras.features else None
        reasons = state.reasons_for(answered) if extras.reasons else None
        return Answers(state.model.encoder_, id_name, ids, answered.answers, served, reasons)

    def _labels(self) -> list[Any]:
        """Each code's label. A code that is still free shows as the one class that is known."""
        classes = self.encoder.classes
        if None not in classes.labels:
            return classes.labels
        return [classes.sorted_labels[0] if label is None else label for label in classes.labels]

    def _numbers(self) -> dict[str, Floats]:
        """The columns of probabilities and history features, by their names."""
        encoder, proba = self.encoder, self.predictions.proba
        numbers, labels = {"probability": proba[:, POSITIVE]}, encoder.classes.labels
        if proba.shape[1] > 2:
            numbers |= {f"probability_{labels[c]}": column for c, column in enumerate(proba.T)}
        if self.served is not None:
            made = range(len(encoder.names) - encoder.n_made, len(encoder.names))
            numbers |= {encoder.names[j]: self.served[:, j] for j in made}
        return numbers

    def _with_ids(self, ids: Any, columns: dict[str, Any]) -> dict[str, Any]:
        if self.id_name is None:
            return columns
        # The user's id column may have the name of one of ours, such as "prediction".
        name = f"{self.id_name}_id" if self.id_name in columns else self.id_name
        return {name: ids, **columns}

    def frame(self) -> pl.DataFrame:
        is_plain = self.served is None and self.reasons is None
        is_one_dict = is_plain and type(self.ids) is list and len(self.ids) == 1
        if is_one_dict and type(self.ids[0]) in (str, int, type(None)):  # type: ignore[index]
            return pl.DataFrame(self.dicts())  # For one row, this takes a quarter of the time.
        chosen = pl.Series(self._labels(), strict=False).gather(self.predictions.labels)
        numbers = {
            name: pl.Series(column, nan_to_null=True) for name, column in self._numbers().items()
        }
        if self.reasons is not None:
            numbers["reasons"] = pl.Series(self.reasons, dtype=REASONS)
        ids = as_series(self.ids)[0] if self.id_name else None
        return pl.DataFrame(self._with_ids(ids, {"prediction": chosen, **numbers}))

    def dicts(self) -> list[dict[str, Any]]:
        """A dict for each row, in which a missing value is None."""
        labels, (proba, chosen) = self._labels(), self.predictions
        ids = [None] * len(chosen) if self.ids is None else self.ids
        rows = [
            self._with_ids(row_id, {"prediction": labels[c], "probability": row_proba[POSITIVE]})
            for row_id, c, row_proba in zip(ids, chosen.tolist(), proba.tolist(), strict=True)
        ]
        if len(labels) > 2 or self.served is not None:
            for name, values in self._numbers().items():
                for row, value in zip(rows, values.tolist(), strict=True):
                    row[name] = None if math.isnan(value) else value
        if self.reasons is not None:
            for row, reasons in zip(rows, self.reasons, strict=True):
                row["reasons"] = reasons
        return rows


def with_reasons_as_text(answers: pl.DataFrame) -> pl.DataFrame:
    """Join each row's reasons into one text, for formats such as CSV that have no lists."""
    if answers.schema.get("reasons") != REASONS:
        return answers
    texts = pl.col("reasons").list.eval(pl.element().struct.field("text"))
    return answers.with_columns(texts.list.join("; "))
