"""The baseline that looks at no feature."""

from typing import NamedTuple

import numpy as np
from sklearn.utils import Tags

from skewstream.arrays import Floats, Ints
from skewstream.base.learner import Learner
from skewstream.errors import InvalidStateError
from skewstream.schema import NEGATIVE, UNLABELLED, Label, Schema


class _State(NamedTuple):
    last_label: Ints  # (1,)

    def validate(self, schema: Schema) -> None:
        if self.last_label[0] >= schema.n_classes:
            raise InvalidStateError("its last label is none of its classes")


class NoChange(Learner):
    """The baseline `no-change`, which answers the last label that it has been given.

    Where rows are sorted by label, or labels come in runs, this scores well without looking at any
    feature, and so does every model that follows drift. A model is of use only if it does better.

    Parameters
    ----------
    positive : label, default=None
        The class that probabilities are about. By default it is the rarest.

    References
    ----------
    Bifet, Read, Žliobaitė, Pfahringer & Holmes (2013), "Pitfalls in benchmarking data stream
    classification and how to avoid them", ECML PKDD.

    Examples
    --------
    >>> NoChange().fit([[1], [2], [3]], ["ok", "ok", "fraud"]).predict([[1]]).tolist()
    ['fraud']
    """

    def __init__(self, positive: Label | None = None) -> None:
        self.positive = positive

    def _new_state(self, schema: Schema) -> _State:
        return _State(np.array([NEGATIVE]))

    def _score_then_learn(self, X: Floats, y: Ints, w: Floats, scores: Floats) -> None:
        scores[np.arange(len(y)), labels_before(y, self.state_.last_label)] = 1.0

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True
        return tags


def labels_before(y: Ints, last_label: Ints) -> Ints:
    """Return the last known label before each row.

    `last_label`, of shape (1,), carries the latest one from call to call, and is updated.
    """
    is_known = y != UNLABELLED
    known = np.concatenate([last_label, y[is_known]])
    last_label[0] = known[-1]
    return known[is_known.cumsum() - is_known]
