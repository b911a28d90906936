"""Bagging ensembles that differ in their members' Poisson rates."""

from abc import abstractmethod
from typing import NamedTuple

import numpy as np

from skewstream.arrays import DerivedFloats, Floats, Ints
from skewstream.jit import entry_kernel, inlined, plain_int
from skewstream.jit.stack import stack_array
from skewstream.learners.tree.committee import TreeCommittee
from skewstream.learners.tree.growing import all_have_room
from skewstream.learners.tree.layout import Forest
from skewstream.learners.tree.single import teach
from skewstream.learners.tree.stepping import FINISHED
from skewstream.learners.watched.members import (
    Rows,
    Watch,
    WatchedEnsemble,
    new_turn,
    next_key,
    note_error,
    replace_worst,
    take_turn,
    vote_equally,
)
from skewstream.online import smote
from skewstream.parameters import require_count, require_range
from skewstream.random import poisson, subkey
from skewstream.schema import POSITIVE, UNLABELLED, Label, Schema


class _Sampling(NamedTuple):
    rates: DerivedFloats  # [class, member]
    synthetic_rates: DerivedFloats  # [member], for rows of the positive class
    positives: smote.Store  # without places, unless there are synthetic rows


class _State(NamedTuple):
    trees: TreeCommittee
    watch: Watch
    sampling: _Sampling


class _Bagging(WatchedEnsemble):
    @abstractmethod
    def _rates(self, n_classes: int) -> Floats:
        """Anything that broadcasts to [class, member]."""

    def _synthetic(self, schema: Schema) -> tuple[Floats, smote.Store]:
        return np.zeros(self.n_estimators), smote.new_store(0, schema)

    def _new_state(self, schema: Schema) -> _State:
        trees, watch = self._new_members(schema)
        rates = np.ones((schema.n_classes, self.n_estimators)) * self._rates(schema.n_classes)
        return _State(trees, watch, _Sampling(rates, *self._synthetic(schema)))

    def _score_then_learn(self, X: Floats, y: Ints, w: Floats, scores: Floats) -> None:
        trees, watch, sampling = self.state_
        trees.run(_bag, watch, sampling, self.seed_, Rows(X, y, w, scores))


class LeveragingBagging(_Bagging):
    """Leveraging Bagging (Bifet, Holmes & Pfahringer 2010).

    Each tree learns a row with a Poisson weight. When any tree's errors rise, the tree with the
    most errors is emptied. With `rate=1` this is OzaBagADWIN (Bifet et al. 2009).

    Parameters
    ----------
    n_estimators : int, default=10
        The number of trees.
    rate : float, default=6.0
        The mean of the weights.
    random_state : int, default=None
        The seed of its draws.
    positive : label, default=None
        The class that probabilities are about. By default, the rarest.

    Examples
    --------
    >>> model = LeveragingBagging(random_state=1).fit([[0.0], [1.0]] * 9, [0, 1] * 9)
    >>> model.predict([[1.0]]).tolist()
    [1]
    """

    def __init__(
        self,
        n_estimators: int = 10,
        rate: float = 6.0,
        random_state: int | None = None,
        positive: Label | None = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.rate = rate
        self.random_state = random_state
        self.positive = positive

    def _rates(self, n_classes: int) -> Floats:
        require_range(self, rate=(0, 1e6))
        return np.array(self.rate, float)


class UnderOverBagging(_Bagging):
    """Online UnderOverBagging (Wang & Pineau 2016), for two classes.

    Tree i of n learns a negative row with a Poisson weight of mean i / n, so that the trees go from
    undersampling to oversampling. The worst is replaced as in `LeveragingBagging`.

    Parameters
    ----------
    n_estimators : int, default=10
        The number of trees.
    sampling_rate : float, default=2.0
        How many times that a positive row weighs.
    random_state : int, default=None
        The seed of its draws.
    positive : label, default=None
        The class that probabilities are about. By default, the rarest.

    Examples
    --------
    >>> model = UnderOverBagging(random_state=1).fit([[0.0], [1.0]] * 9, [0, 1] * 9)
    >>> model.predict([[1.0]]).tolist()
    [1]
    """

    def __init__(
        self,
        n_estimators: int = 10,
        sampling_rate: float = 2.0,
        random_state: int | None = None,
        positive: Label | None = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.sampling_rate = sampling_rate
        self.random_state = random_state
        self.positive = positive

    @property
    def multiclass(self) -> bool:
        return False

    def _rates(self, n_classes: int) -> Floats:
        require_range(self, sampling_rate=(0, 1e6))
        return np.outer([1.0, self.sampling_rate], self._places)


class SMOTEBagging(_Bagging):
    """Online SMOTEBagging (Wang & Pineau 2016), for two classes.

    Tree i of n gets a positive row with a Poisson weight of mean i / n, and SMOTE rows for the rest
    of 1. So the trees differ more than in bagging, but the classes are not levelled.

    Parameters
    ----------
    n_estimators : int, default=10
        The number of trees.
    store_size : int, default=1_000
        How many of the latest positives are kept as neighbours. The paper keeps all.
    random_state : int, default=None
        The seed of its draws.
    positive : label, default=None
        The class that probabilities are about. By default, the rarest.

    Examples
    --------
    >>> model = SMOTEBagging(random_state=1).fit([[0.0], [1.0]] * 9, [0, 1] * 9)
    >>> model.predict([[1.0]]).tolist()
    [1]
    """

    def __init__(
        self,
        n_estimators: int = 10,
        store_size: int = 1_000,
        random_state: int | None = None,
        positive: Label | None = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.store_size = store_size
        self.random_state = random_state
        self.positive = positive

    @property
    def multiclass(self) -> bool:
        return False

    def _rates(self, n_classes: int) -> Floats:
        return np.stack([np.ones(self.n_estimators), self._places])

    def _synthetic(self, schema: Schema) -> tuple[Floats, smote.Store]:
        require_count(self, store_size=(1, 10**6))
        return 1.0 - self._places, smote.new_store(self.store_size, schema)


@entry_kernel
def _bag(
    forest: Forest, watch: Watch, sampling: _Sampling, key: int, rows: Rows, start: int
) -> int:
    turn, store = new_turn(forest), sampling.positives
    neighbours = stack_array(smote.N_NEIGHBOURS + 1, np.int64)
    for i in range(start, len(rows.y)):
        x, y = rows.X[i], rows.y[i]
        if y != UNLABELLED and not all_have_room(forest):
            return i
        vote_equally(forest, turn, x, rows.scores[i])
        if y == UNLABELLED:
            continue
        row_key, n_fellows = next_key(watch, key), 0
        if y == POSITIVE and smote.capacity(store):
            n_fellows = smote.find_fellows(store, smote.add(store, x), neighbours)
        for member in range(len(forest.trees)):
            n_nodes = forest.trees[member]["n_nodes"]
            weight = poisson(sampling.rates[y, member], row_key, member) * rows.w[i]
            take_turn(forest, turn, member, x, y, weight)
            if n_fellows > 1:
                own_key = subkey(row_key, len(forest.trees) + member)
                fellows = neighbours[:n_fellows]
                _learn_synthetic(forest, sampling, member, fellows, rows.w[i], n_nodes, own_key)
                note_error(forest, turn, member, x, y)
        replace_worst(forest, watch, turn.errors)
    return FINISHED


@inlined
def _learn_synthetic(
    forest: Forest,
    sampling: _Sampling,
    member: int,
    fellows: Ints,
    w: float,
    n_nodes: int,
    key: int,
) -> None:
    store = sampling.positives
    for count in range(int(poisson(sampling.synthetic_rates[member], key, plain_int(0)))):
        smote.make_row(store, fellows, subkey(key, count + 1), store.made)
        teach(forest, member, store.made, plain_int(POSITIVE), w, n_nodes)
