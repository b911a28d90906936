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
from skewstream.base.inputs import MixedRows
from skewstream.encoding.first_sight import first_encoder
from skewstream.errors import InputError
from skewstream.formats.series import is_null
from skewstream.schema import MAX_CLASSES, UNLABELLED, Label

# The `w` and the `y` of a single row are made once, since making an array takes a noticeable time.
_UNIT_WEIGHT = np.ones(1)
_LABEL_ARRAYS = {code: np.array([code]) for code in range(UNLABELLED, MAX_CLASSES)}


class RiverMethods(EncodedLearner):
    """The part of `Learner` that takes one row at a time, as a dict."""

    def learn_one(self, x: Mapping[Any, Any], y: Label | None, w: float = 1.0) -> None:
        """Learn one row.

        Parameters
        ----------
        x : dict
            The row. Text and booleans are categories, and an absent key is a missing value. Unless
            `start` was called, the first row's keys become the model's features.
        y : label or None
            Its label. With None, the row only makes its categories known.
        w : float, default=1.0
            How much the row counts. With 0, it is skipped.

        Examples
        --------
        >>> from skewstream import HoeffdingTree
        >>> model = HoeffdingTree()
        >>> for _ in range(100):
        ...     model.learn_one({"amount": 20, "country": "DE"}, False)
        ...     model.learn_one({"amount": 900, "country": "XY"}, True)
        >>> model.predict_one({"amount": 900, "country": "XY"})
        True
        """
        try:
            encoder = self.encoder_
        except AttributeError:
            label = y.item() if isinstance(y, np.generic) else y
            kinds = MixedRows([x], None).kinds()
            encoder = first_encoder(kinds, {label: 1}, (), named_positive(self))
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
                self._keep_first_rows(row[None], _LABEL_ARRAYS[code], np.array([w], np.float64))

    def predict_proba_one(self, x: Mapping[Any, Any]) -> dict[Label, float]:
        """Return the class probabilities of one row, without changing what has been learned.

        Parameters
        ----------
        x : dict
            The row, as in `learn_one`.

        Returns
        -------
        dict
            The probability of each label. It is empty until a class is known.

        Examples
        --------
        >>> from skewstream import NoChange
        >>> model = NoChange().fit([{"amount": 20}, {"amount": 900}], [0, 1])
        >>> model.predict_proba_one({"amount": 35})
        {0: 0.0, 1: 1.0}
        """
        try:
            encoder = self.encoder_
        except AttributeError:
            return {}
        if encoder.blank:
            self._take_up_blanks_in(x, arrives=False)
        scores, _ = self._score_one(encoder.encode_row(x, False))
        codes = encoder.classes.codes
        if len(codes) == 2 and (total := scores[0] + scores[1]):  # a quick way for the usual case
            labels: Any = encoder.classes.labels
            return {labels[0]: scores[0] / total, labels[1]: scores[1] / total}
        # `sum` would round differently from the kernel that normalises many rows.
        total = reduce(operator.add, scores) if len(codes) > 2 else 0.0
        return {label: scores[c] / total if total else 1 / len(codes) for label, c in codes.items()}

    def predict_one(self, x: Mapping[Any, Any]) -> Label | None:
        """Return the class chosen for one row, without changing what has been learned.

        Parameters
        ----------
        x : dict
            The row, as in `learn_one`.

        Returns
        -------
        label or None
            The class, or None until a class is known.
        """
        if (encoder := getattr(self, "encoder_", None)) is None:
            return None
        if encoder.blank:
            self._take_up_blanks_in(x, arrives=False)
        scores, chosen = self._score_one(encoder.encode_row(x, False))
        code = scores.index(max(scores)) if chosen is None else chosen[0]
        label = encoder.classes.labels[code]
        if label is None:  # No row of the chosen class has come yet, so it has no name.
            return next(iter(encoder.classes.codes), None)
        return label

    def _take_up_blanks_in(self, x: Mapping[Any, Any], arrives: bool) -> None:
        """Settle the features that were blank so far, and have a value in this row."""
        row = self.encoder_.by_feature(x)
        filled = {name: row[name] for name in self.encoder_.blank if not is_null(row.get(name))}
        if filled:
            self._take_up_blank_features(MixedRows([filled], None).kinds(), arrives)

    # These two take an encoded row. They avoid `process`, whose checks would take longer than a
    # tree's prediction, and a learner with a still quicker way may override them.

    def _score_one(self, x: Floats) -> tuple[Sequence[float], Ints | None]:
        scores = np.zeros((1, len(self.encoder_.classes.labels)))
        chosen = self._score_then_learn(x[None], _LABEL_ARRAYS[UNLABELLED], _UNIT_WEIGHT, scores)
        return scores.tolist()[0], chosen

    def _learn_one(self, x: Floats, y: int, w: float) -> None:
        weight = _UNIT_WEIGHT if w == 1 else np.array([w], np.float64)
        scores = np.zeros((1, len(self.encoder_.classes.labels)))
        self._score_then_learn(x[None], _LABEL_ARRAYS[y], weight, scores)

    # What River asks of a classifier beyond those methods.

    _supervised = True

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        # River tests for its own base class. We neither need it nor take the time to import it.
        if river_base := sys.modules.get("river.base"):
            river_base.Classifier.register(RiverMethods)
        return super().__new__(cls)

    def clone(
        self, new_params: dict[str, Any] | None = None, include_attributes: bool = False
    ) -> Self:
        """Return a copy with the same parameters, as River's `clone` does.

        Parameters
        ----------
        new_params : dict, default=None
            Parameters to change in the copy.
        include_attributes : bool, default=False
            Whether the copy also gets all that has been learned.

        Examples
        --------
        >>> from skewstream import OOB
        >>> OOB(decay=0.99).clone({"n_estimators": 5})
        OOB(decay=0.99, n_estimators=5)
        """
        copied: Any = copy.deepcopy(self) if include_attributes else clone(self)
        return copied.set_params(**(new_params or {}))

    def _get_params(self) -> dict[str, Any]:
        return self.get_params(deep=False)

    @property
    def _multiclass(self) -> bool:
        return self.multiclass

    @property
    def _raw_memory_usage(self) -> int:
        return len(pickle.dumps(self))
