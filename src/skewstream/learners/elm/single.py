"""The ELMs that have one network: OS-ELM and the weighted ELM."""

from typing import NamedTuple

from skewstream.arrays import Floats, Ints
from skewstream.learners.elm.base import ELM, LONGEST_PERIOD
from skewstream.learners.elm.class_sums import ClassSums, new_class_sums
from skewstream.learners.elm.networks import Networks, as_scores
from skewstream.online.dense import Densifier, new_densifier
from skewstream.online.recent import RecentRows, new_recent_rows
from skewstream.schema import Label, Schema


class _SequentialState(NamedTuple):
    network: Networks
    densifier: Densifier
    recent: RecentRows


class OSELM(ELM):
    """The online sequential extreme learning machine.

    Its hidden layer is random and never trained. The output weights are fitted to the first rows
    by least squares, and then follow each row by a recursive step. It does nothing about imbalance
    or drift.

    Parameters
    ----------
    n_hidden : int, default=70
        The number of hidden units. Learning a row takes time in proportion to its square.
    n_initial : int, default=150
        The number of rows for the first fit, which also fix the scale of the features. Until it
        has them, the model abstains.
    random_state : int, default=None
        The seed of the hidden layer.
    positive : label, default=None
        The class that matters. By default it is the rarest.

    References
    ----------
    Liang, Huang, Saratchandran & Sundararajan (2006), "A fast and accurate online sequential
    learning algorithm for feedforward networks", IEEE Transactions on Neural Networks 17(6).

    Examples
    --------
    >>> OSELM(random_state=1).fit([[0.0], [1.0]] * 99, [0, 1] * 99).predict([[0.9]]).tolist()
    [1]
    """

    period = LONGEST_PERIOD  # It learns row by row, and so has nothing to do when a period ends.

    def __init__(
        self,
        n_hidden: int = 70,
        n_initial: int = 150,
        random_state: int | None = None,
        positive: Label | None = None,
    ) -> None:
        self.n_hidden = n_hidden
        self.n_initial = n_initial
        self.random_state = random_state
        self.positive = positive

    def _new_state(self, schema: Schema) -> _SequentialState:
        densifier = new_densifier(schema)
        network = self._new_networks(1, densifier, schema)
        return _SequentialState(network, densifier, new_recent_rows(self.n_initial, schema))

    def _first_fit(self, dense: Floats, y: Ints, w: Floats) -> None:
        self.state_.network.fit(0, dense, y, w)

    def _run(self, dense: Floats, y: Ints, w: Floats, scores: Floats) -> None:
        scores += as_scores(self.state_.network.run(dense, y, w[None])[0])


class _WeightedState(NamedTuple):
    store: ClassSums
    densifier: Densifier
    recent: RecentRows


class WeightedELM(ELM):
    """The weighted extreme learning machine, in which every class has the same total weight.

    Its hidden layer is random and never trained. The output weights are fitted again at the end of
    each period, to all the rows so far, of which it keeps only sums. It does nothing about drift.

    Parameters
    ----------
    n_hidden : int, default=70
        The number of hidden units.
    n_initial : int, default=150
        The number of rows for the first fit, which also fix the scale of the features. Until it
        has them, the model abstains.
    period : int, default=500
        The number of labelled rows from one fit to the next.
    random_state : int, default=None
        The seed of the hidden layer.
    positive : label, default=None
        The class that matters. By default it is the rarest.

    References
    ----------
    Zong, Huang & Chen (2013), "Weighted extreme learning machine for imbalance learning",
    Neurocomputing 101.

    Examples
    --------
    >>> WeightedELM(random_state=1).fit([[0.0], [1.0]] * 99, [0, 1] * 99).predict([[0.9]]).tolist()
    [1]
    """

    def __init__(
        self,
        n_hidden: int = 70,
        n_initial: int = 150,
        period: int = 500,
        random_state: int | None = None,
        positive: Label | None = None,
    ) -> None:
        self.n_hidden = n_hidden
        self.n_initial = n_initial
        self.period = period
        self.random_state = random_state
        self.positive = positive

    def _new_state(self, schema: Schema) -> _WeightedState:
        densifier = new_densifier(schema)
        sums = new_class_sums(self._new_networks(1, densifier, schema))
        recent = new_recent_rows(max(self.n_initial, self.period), schema)
        return _WeightedState(sums, densifier, recent)

    def _review(self, dense: Floats, y: Ints, w: Floats) -> None:
        self.state_.store.add(dense, y, w)
        self.state_.store.solve()

    def _first_fit(self, dense: Floats, y: Ints, w: Floats) -> None:
        self._review(dense, y, w)

    def _run(self, dense: Floats, y: Ints, w: Floats, scores: Floats) -> None:
        scores += as_scores(self.state_.store.network.run(dense)[0])
