"""Bagging ensembles that differ in their members' Poisson rates."""

from abc import abstractmethod
from typing import ClassVar, NamedTuple

import numpy as np

from skewstream.arrays import DerivedFloats, Floats, Ints
from skewstream.jit import entry_kernel, inlined, plain_int
from skewstream.jit.stack import stack_array
from skewstream.learners.tree.committee import TreeCommittee
from skewstream.learners.tree.layout import ROOT, Forest
from skewstream.learners.tree.scores import add_batch_votes, batch_size, clear_lanes
from skewstream.learners.tree.stepping import errs, take_batch, teach
from skewstream.learners.watched.members import (
    ErrorWindows,
    Rows,
    WatchedEnsemble,
    note_errors,
    replace_worst,
    start_batch,
)
from skewstream.online import smote
from skewstream.online.poisson import new_poisson_table, tabled_poisson
from skewstream.parameters import RATE, Constraints, Count
from skewstream.random import poisson, subkey
from skewstream.schema import POSITIVE, UNLABELLED, Label, Schema


class _Sampling(NamedTuple):
    rates: DerivedFloats  # [class, member]
    synthetic_rates: DerivedFloats  # [member], for rows of the positive class
    positives: smote.ClassRows  # without places, unless there are synthetic rows


class _State(NamedTuple):
    trees: TreeCommittee
    watch: ErrorWindows
    sampling: _Sampling


class _Bagging(WatchedEnsemble):
    """Members learn with Poisson weights, and vote equally."""

    @abstractmethod
    def _rates(self, n_classes: int) -> Floats:
        """The Poisson rates, in any shape that broadcasts to (n_classes, n_members)."""

    def _synthetic(self, schema: Schema) -> tuple[Floats, smote.ClassRows]:
        """Each member's Poisson rate of SMOTE rows, and the store that they are made from."""
        return np.zeros(self.n_estimators), smote.new_class_rows(0, schema)

    def _new_state(self, schema: Schema) -> _State:
        trees, watch = self._new_members(schema)
        rates = np.ones((schema.n_classes, self.n_estimators)) * self._rates(schema.n_classes)
        return _State(trees, watch, _Sampling(rates, *self._synthetic(schema)))

    def _score_then_learn(self, X: Floats, y: Ints, w: Floats, scores: Floats) -> None:
        trees, watch, sampling = self.state_
        _bag(trees.forest, watch, sampling, self.seed_, Rows(X, y, w, scores))


class LeveragingBagging(_Bagging):
    """Leveraging Bagging: bagging with larger weights, whose worst tree is replaced on a drift.

    When any tree's errors rise, the tree with the most errors is emptied. With `rate=1` this is
    OzaBagADWIN (Bifet et al. 2009).

    Parameters
    ----------
    n_estimators : int, default=10
        The number of trees.
    rate : float, default=6.0
        The mean of the Poisson weight with which a tree learns a row.
    random_state : int, default=None
        The seed of its random draws.
    positive : label, default=None
        The class that matters. By default it is the rarest.
    max_megabytes : float, default=512
        The bound on the memory of all its trees together. At it, trees stop splitting and their
        leaves go on learning.

    References
    ----------
    Bifet, Holmes & Pfahringer (2010), "Leveraging bagging for evolving data streams", ECML PKDD.

    Examples
    --------
    >>> model = LeveragingBagging(random_state=1).fit([[0.0], [1.0]] * 9, [0, 1] * 9)
    >>> model.predict([[0.0], [1.0]]).tolist()
    [0, 1]
    """

    _constraints: ClassVar[Constraints] = {"rate": RATE}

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
        return np.array(self.rate, float)


class UnderOverBagging(_Bagging):
    """Online UnderOverBagging, for two classes: its trees go from undersampling to oversampling.

    Tree i of n learns a negative row with a Poisson weight of mean i / n. The worst tree is
    replaced as in `LeveragingBagging`.

    Parameters
    ----------
    n_estimators : int, default=10
        The number of trees.
    sampling_rate : float, default=2.0
        How many times as much a positive row weighs as a negative one.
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
    >>> model = UnderOverBagging(random_state=1).fit([[0.0], [1.0]] * 9, [0, 1] * 9)
    >>> model.predict([[0.0], [1.0]]).tolist()
    [0, 1]
    """

    _constraints: ClassVar[Constraints] = {"sampling_rate": RATE}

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
        return np.outer([1.0, self.sampling_rate], self._places)


class SMOTEBagging(_Bagging):
    """Online SMOTEBagging, for two classes: trees learn synthetic positives in place of real ones.

    Tree i of n learns a positive row with a Poisson weight of mean i / n, and SMOTE rows with the
    rest of 1. So the trees differ more than in bagging, but the classes are not levelled.

    Parameters
    ----------
    n_estimators : int, default=10
        The number of trees.
    store_size : int, default=1_000
        How many of the latest positives are kept as neighbours. The paper keeps them all.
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
    >>> model = SMOTEBagging(random_state=1).fit([[0.0], [1.0]] * 9, [0, 1] * 9)
    >>> model.predict([[0.0], [1.0]]).tolist()
    [0, 1]
    """

    _constraints: ClassVar[Constraints] = {"store_size": Count(1, 10**6)}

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

    def _synthetic(self, schema: Schema) -> tuple[Floats, smote.ClassRows]:
        return 1.0 - self._places, smote.new_class_rows(self.store_size, schema)


@entry_kernel
def _bag(forest: Forest, watch: ErrorWindows, sampling: _Sampling, key: int, rows: Rows) -> None:
    """Take the members through the rows, in batches that end where one may be replaced."""
    size, store = batch_size(forest, len(rows.y)), sampling.positives
    log_scores = stack_array(len(sampling.rates) * size, np.float64)
    clear_lanes(log_scores)
    keys, weights = stack_array(size, np.int64), stack_array(size, np.float64)
    errors, neighbours = (
        stack_array(size, np.float64),
        stack_array(smote.N_NEIGHBOURS + 1, np.int64),
    )
    uses_smote, start = smote.capacity(store) > 0, 0

    while start < len(rows.y):
        labels = rows.y[start:]
        if uses_smote:
            labels = labels[: _up_to_first_positive(labels[:size])]
        batch = slice(start, start + start_batch(watch, key, labels, keys))
        X, y, w = rows.X[batch], rows.y[batch], rows.w[batch]
        last, n_neighbours, has_risen = len(y) - 1, 0, False
        if uses_smote and y[last] == POSITIVE:
            n_neighbours = smote.find_neighbourhood(store, smote.add(store, X[last]), neighbours)
        for member in range(len(forest.trees)):
            _draw_weights(sampling.rates, member, keys, y, w, weights)
            take_batch(forest, member, X, y, weights, log_scores, errors)
            add_batch_votes(log_scores, 1.0, rows.scores[batch])
            if n_neighbours > 1:  # The row itself is one of them.
                own_key = subkey(keys[last], len(forest.trees) + member)
                found = neighbours[:n_neighbours]
                _learn_synthetic(forest, sampling, member, found, w[last], own_key)
                errors[last] = errs(forest, member, ROOT, X[last], POSITIVE)
            has_risen |= note_errors(watch, member, y, errors)
        if has_risen:
            replace_worst(forest, watch)
        start += len(y)


@inlined
def _up_to_first_positive(y: Ints) -> int:
    """A batch ends at a positive, since its SMOTE rows depend on the positives up to it."""
    for i in range(len(y)):
        if y[i] == POSITIVE:
            return i + 1
    return len(y)


@entry_kernel
def _draw_weights(
    rates: Floats, member: int, keys: Ints, y: Ints, w: Floats, weights: Floats
) -> None:
    """Fill `weights` with one member's weight for each row. `rates` is (n_classes, n_members)."""
    table = new_poisson_table()
    for i in range(len(y)):
        if y[i] != UNLABELLED:
            weights[i] = tabled_poisson(table, rates[y[i], member], keys[i], member) * w[i]


@inlined
def _learn_synthetic(
    forest: Forest, sampling: _Sampling, member: int, neighbours: Ints, w: float, key: int
) -> None:
    store = sampling.positives
    for count in range(int(poisson(sampling.synthetic_rates[member], key, plain_int(0)))):
        smote.make_row(store, neighbours, subkey(key, count + 1), store.made)
        teach(forest, member, ROOT, store.made, POSITIVE, w)
