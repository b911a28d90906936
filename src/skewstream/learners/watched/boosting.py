"""Online boosting (Oza & Russell 2001), and its forms for imbalance (Wang & Pineau 2016)."""

from typing import ClassVar, NamedTuple

import numpy as np

from skewstream.arrays import Floats, Ints
from skewstream.learners.tree.committee import TreeCommittee
from skewstream.learners.watched.boosting_steps import (
    ADABOOST,
    ADAC2,
    RUSBOOST,
    TALLY,
    Rule,
    Tallies,
    boost,
)
from skewstream.learners.watched.members import ErrorWindows, Rows, WatchedEnsemble
from skewstream.parameters import Constraints, Number
from skewstream.schema import Label, Schema


class _State(NamedTuple):
    trees: TreeCommittee
    watch: ErrorWindows
    tallies: Tallies


class _Boosting(WatchedEnsemble):
    """The three methods differ only in their `Rule`."""

    def _rule(self) -> Rule:
        return Rule(ADABOOST, 1.0)

    def _new_state(self, schema: Schema) -> _State:
        tallies = Tallies(np.zeros(self.n_estimators, TALLY), np.zeros(schema.n_classes))
        return _State(*self._new_members(schema), tallies)

    def _score_then_learn(self, X: Floats, y: Ints, w: Floats, scores: Floats) -> None:
        trees, watch, tallies = self.state_
        boost(trees.forest, watch, tallies, self._rule(), self.seed_, Rows(X, y, w, scores))


class OnlineAdaBoost(_Boosting):
    """Online AdaBoost: a row weighs more for each tree, the more the trees before it got it wrong.

    The worst tree is replaced as in `LeveragingBagging`, and keeps its tallies. A tree votes with
    the log odds of being right, which is our reading. It learns a row once with a Poisson weight,
    where the paper repeats the row.

    Parameters
    ----------
    n_estimators : int, default=10
        The number of trees.
    random_state : int, default=None
        The seed of its random draws.
    positive : label, default=None
        The class that matters. By default it is the rarest.
    max_megabytes : float, default=512
        The bound on the memory of all its trees together. At it, trees stop splitting and their
        leaves go on learning.

    References
    ----------
    Oza & Russell (2001), "Online bagging and boosting", Artificial Intelligence and Statistics.

    Examples
    --------
    >>> model = OnlineAdaBoost(random_state=1).fit([[0.0], [1.0]] * 9, [0, 1] * 9)
    >>> model.predict([[0.0], [1.0]]).tolist()
    [0, 1]
    """

    def __init__(
        self,
        n_estimators: int = 10,
        random_state: int | None = None,
        positive: Label | None = None,
        max_megabytes: float = 512,
    ) -> None:
        self.n_estimators = n_estimators
        self.random_state = random_state
        self.positive = positive
        self.max_megabytes = max_megabytes


class OnlineAdaC2(_Boosting):
    """Online AdaC2, for two classes: `OnlineAdaBoost` in which negatives lose weight at each tree.

    Parameters
    ----------
    n_estimators : int, default=10
        The number of trees.
    negative_cost : float, default=0.1
        The cost of a negative row, where that of a positive one is 1.
    random_state : int, default=None
        The seed of its random draws.
    positive : label, default=None
        The class that matters. By default it is the rarest.
    max_megabytes : float, default=512
        The bound on the memory of all its trees together. At it, trees stop splitting and their
        leaves go on learning.

    References
    ----------
    Wang & Pineau (2016), "Online bagging and boosting for imbalanced data streams", IEEE
    Transactions on Knowledge and Data Engineering 28(12).

    Examples
    --------
    >>> model = OnlineAdaC2(random_state=1).fit([[0.0], [1.0]] * 9, [0, 1] * 9)
    >>> model.predict([[0.0], [1.0]]).tolist()
    [0, 1]
    """

    _constraints: ClassVar[Constraints] = {"negative_cost": Number(1e-6, 1)}

    def __init__(
        self,
        n_estimators: int = 10,
        negative_cost: float = 0.1,
        random_state: int | None = None,
        positive: Label | None = None,
        max_megabytes: float = 512,
    ) -> None:
        self.n_estimators = n_estimators
        self.negative_cost = negative_cost
        self.random_state = random_state
        self.positive = positive
        self.max_megabytes = max_megabytes

    @property
    def multiclass(self) -> bool:
        return False

    def _rule(self) -> Rule:
        return Rule(ADAC2, float(self.negative_cost))


class OnlineRUSBoost(_Boosting):
    """Online RUSBoost, for two classes: `OnlineAdaBoost` in which each tree undersamples negatives.

    Parameters
    ----------
    n_estimators : int, default=10
        The number of trees.
    sampling_rate : float, default=3.0
        How many negatives a tree learns for each positive.
    random_state : int, default=None
        The seed of its random draws.
    positive : label, default=None
        The class that matters. By default it is the rarest.
    max_megabytes : float, default=512
        The bound on the memory of all its trees together. At it, trees stop splitting and their
        leaves go on learning.

    References
    ----------
    Wang & Pineau (2016), "Online bagging and boosting for imbalanced data streams", IEEE
    Transactions on Knowledge and Data Engineering 28(12).

    Examples
    --------
    >>> model = OnlineRUSBoost(random_state=1).fit([[0.0], [1.0]] * 9, [0, 1] * 9)
    >>> model.predict([[0.0], [1.0]]).tolist()
    [0, 1]
    """

    _constraints: ClassVar[Constraints] = {"sampling_rate": Number(1e-6, 1e6)}

    def __init__(
        self,
        n_estimators: int = 10,
        sampling_rate: float = 3.0,
        random_state: int | None = None,
        positive: Label | None = None,
        max_megabytes: float = 512,
    ) -> None:
        self.n_estimators = n_estimators
        self.sampling_rate = sampling_rate
        self.random_state = random_state
        self.positive = positive
        self.max_megabytes = max_megabytes

    @property
    def multiclass(self) -> bool:
        return False

    def _rule(self) -> Rule:
        return Rule(RUSBOOST, float(self.sampling_rate))
