"""Learning and predicting one row at a time, as River's pipelines and evaluators expect."""

import copy
import math
import operator
import pickle
import sys
from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from skewstream.arrays import Floats, Ints
from skewstream.base.encoded import EncodedLearner, named_positive
from skewstream.base.inputs import Frame
from skewstream.encoding.first_sight import first_encoder
from skewstream.errors import InputError
from skewstream.formats.frames import is_null
from skewstream.schema import MAX_CLASSES, UNLABELLED, Label

_ONE = np.ones(1)
_CODES = {code: np.array([code]) for code in range(UNLABELLED, MAX_CLASSES)}


class RiverHabits(EncodedLearner):
    def learn_one(self, x: Mapping[Any, Any], y: Label | None, w: float = 1.0) -> None:
        """Learn one row.

        Parameters
        ----------
        x : dict
            The row. Text and booleans are categories, and an absent key is a missing value.
        y : label
            Its label. With None, the row only makes its categories known.
        w : float, default=1.0
            How much the row counts.
        """
        try:
            encoder = self.encoder_
        except AttributeError:
            label = y.item() if isinstance(y, np.generic) else y
            encoder = first_encoder(Frame([x], None).kinds(), {label: 1}, (), named_positive(self))
            self.start_with(encoder)
        code = encoder.classes.codes.get(y)  # type: ignore[arg-type]
        if code is None or encoder.first_rows is not None:
            code = self._encode_label(y)
        if w != 1.0 and not 0 < w < math.inf:
            if w == 0:
                return
            raise InputError(f"a weight must be finite and not negative, not {w!r}")
        if encoder.blank:
            self._take_up_blanks_in(x, arrives=True)
        row = encoder.encode_row(x, True)
        if code != UNLABELLED:
            self._learn_one(row, code, w)
            if encoder.first_rows is not None:
                self._keep_first_rows(row[None], _CODES[code], np.array([w], np.float64))

    def predict_proba_one(self, x: Mapping[Any, Any]) -> dict[Label, float]:
        """The class probabilities of the row `x`; empty until a class is known."""
        try:
            encoder = self.encoder_
        except AttributeError:
            return {}
        if encoder.blank:
            self._take_up_blanks_in(x, arrives=False)
        scores, codes = self._score_one(encoder.encode_row(x, False))[0], encoder.classes.codes
        if len(codes) == 2 and (total := scores[0] + scores[1]):  # the usual case, spelled out
            labels: Any = encoder.classes.labels
            return {labels[0]: scores[0] / total, labels[1]: scores[1] / total}
        total = reduce(operator.add, scores) if len(codes) > 2 else 0.0  # in the kernels' order
        return {label: scores[c] / total if total else 1 / len(codes) for label, c in codes.items()}

    def predict_one(self, x: Mapping[Any, Any]) -> Label | None:
        """The class chosen for the row `x`; None until a class is known."""
        if (encoder := getattr(self, "encoder_", None)) is None:
            return None
        if encoder.blank:
            self._take_up_blanks_in(x, arrives=False)
        scores, chosen = self._score_one(encoder.encode_row(x, False))
        label = encoder.classes.labels[scores.index(max(scores)) if chosen is None else chosen[0]]
        return next(iter(encoder.classes.codes), None) if label is None else label

    def _take_up_blanks_in(self, x: Mapping[Any, Any], arrives: bool) -> None:
        row = self.encoder_.by_feature(x)
        filled = {name: row[name] for name in self.encoder_.blank if not is_null(row.get(name))}
        if filled:
            self._take_up_blank_features(Frame([filled], None).kinds(), arrives)

    # These two avoid `process`, whose checks would take longer than a tree's prediction.

    def _score_one(self, x: Floats) -> tuple[Sequence[float], Ints | None]:
        scores = np.zeros((1, len(self.encoder_.classes.labels)))
        chosen = self._score_then_learn(x[None], _CODES[UNLABELLED], _ONE, scores)
        return scores.tolist()[0], chosen

    def _learn_one(self, x: Floats, y: int, w: float) -> None:
        weight = _ONE if w == 1 else np.array([w], np.float64)
        scores = np.zeros((1, len(self.encoder_.classes.labels)))
        self._score_then_learn(x[None], _CODES[y], weight, scores)

    # What River asks of a classifier beyond those methods.

    _supervised = True

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        # River tests for its own base class. We neither need it nor take the time to import it.
        if river_base := sys.modules.get("river.base"):
            river_base.Classifier.register(RiverHabits)
        return super().__new__(cls)

    def clone(
        self, new_params: dict[str, Any] | None = None, include_attributes: bool = False
    ) -> Self:
        """A copy with the same parameters, and with what it has learned only if asked."""
        copied: Any = copy.deepcopy(self) if include_attributes else clone(self)
        return copied.set_params(**new_params or {})

    def _get_params(self) -> dict[str, Any]:
        return self.get_params(deep=False)

    @property
    def _multiclass(self) -> bool:
        return self.multiclass

    @property
    def _raw_memory_usage(self) -> int:
        return len(pickle.dumps(self))
