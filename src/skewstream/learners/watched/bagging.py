"""Bagging ensembles that differ in their members' Poisson rates."""

from abc import abstractmethod
from typing import NamedTuple

import numpy as np

from skewstream.arrays import DerivedFloats, Floats, Ints
from skewstream.jit import entry_kernel, inlined, plain_int
from skewstream.jit.stack import stack_array
from skewstream.learners.tree.committee import TreeCommittee
from skewstream.learners.tree.layout import Forest
from skewstream.learners.tree.stepping import (
    add_votes,
    batch_size,
    clear_lanes,
    errs,
    take_batch,
    teach,
)
from skewstream.learners.watched.members import (
    Rows,
    Watch,
    WatchedEnsemble,
    note_errors,
    replace_worst,
    start_batch,
)
from skewstream.online import smote
from skewstream.online.poisson import TABLE_SIZE, count_from, fill_table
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
        _bag(trees.forest, watch, sampling, self.seed_, Rows(X, y, w, scores))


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
    max_megabytes : float, default=512
        The bound on all its trees. A tree that has used its part stops splitting, and goes on
        learning in its leaves.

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
        max_megabytes: float = 512,
    ) -> None:
        self.n_estimators = n_estimators
        self.rate = rate
        self.random_state = random_state
        self.positive = positive
        self.max_megabytes = max_megabytes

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
    max_megabytes : float, default=512
        The bound on all its trees. A tree that has used its part stops splitting, and goes on
        learning in its leaves.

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
    max_megabytes : float, default=512
        The bound on all its trees. A tree that has used its part stops splitting, and goes on
        learning in its leaves.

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
        max_megabytes: float = 512,
    ) -> None:
        self.n_estimators = n_estimators
        self.store_size = store_size
        self.random_state = random_state
        self.positive = positive
        self.max_megabytes = max_megabytes

    @property
    def multiclass(self) -> bool:
        return False

    def _rates(self, n_classes: int) -> Floats:
        return np.stack([np.ones(self.n_estimators), self._places])

    def _synthetic(self, schema: Schema) -> tuple[Floats, smote.Store]:
        require_count(self, store_size=(1, 10**6))
        return 1.0 - self._places, smote.new_store(self.store_size, schema)


@entry_kernel
def _bag(forest: Forest, watch: Watch, sampling: _Sampling, key: int, rows: Rows) -> None:
    batch, store = batch_size(forest, len(rows.y)), sampling.positives
    logs, keys = stack_array(len(sampling.rates) * batch, np.float64), stack_array(batch, np.int64)
    weights, errors = stack_array(batch, np.float64), stack_array(batch, np.float64)
    fellows, start = stack_array(smote.N_NEIGHBOURS + 1, np.int64), 0
    clear_lanes(logs)
    while start < len(rows.y):
        labels = rows.y[start:]
        if smote.capacity(store):
            labels = labels[: _up_to_first_positive(labels[:batch])]
        own = slice(start, start + start_batch(watch, key, labels, keys))
        X, y, w, n_fellows, has_risen = rows.X[own], rows.y[own], rows.w[own], 0, False
        last = len(y) - 1
        if smote.capacity(store) and y[last] == POSITIVE:
            n_fellows = smote.find_fellows(store, smote.add(store, X[last]), fellows)
        for member in range(len(forest.trees)):
            _draw_weights(sampling.rates, member, keys, y, w, weights)
            take_batch(forest, member, X, y, weights, logs, errors)
            add_votes(logs, 1.0, rows.scores[own])
            if n_fellows > 1:
                own_key = subkey(keys[last], len(forest.trees) + member)
                _learn_synthetic(forest, sampling, member, fellows[:n_fellows], w[last], own_key)
                errors[last] = errs(forest, member, 0, X[last], POSITIVE)
            has_risen |= note_errors(watch, member, y, errors)
        if has_risen:
            replace_worst(forest, watch)
        start += len(y)


@inlined
def _up_to_first_positive(y: Ints) -> int:
    """SMOTE rows are made from the positives as they are after each."""
    for i in range(len(y)):
        if y[i] == POSITIVE:
            return i + 1
    return len(y)


@entry_kernel
def _draw_weights(
    rates: Floats, member: int, keys: Ints, y: Ints, w: Floats, weights: Floats
) -> None:
    table, tabled_rate = stack_array(TABLE_SIZE, np.float64), -1.0
    for i in range(len(y)):
        if y[i] != UNLABELLED:
            rate = rates[y[i], member]
            if rate != tabled_rate:
                fill_table(table, rate)
                tabled_rate = rate
            weights[i] = count_from(table, rate, keys[i], member) * w[i]


@inlined
def _learn_synthetic(
    forest: Forest, sampling: _Sampling, member: int, fellows: Ints, w: float, key: int
) -> None:
    store = sampling.positives
    for count in range(int(poisson(sampling.synthetic_rates[member], key, plain_int(0)))):
        smote.make_row(store, fellows, subkey(key, count + 1), store.made)
        teach(forest, member, 0, store.made, POSITIVE, w)
