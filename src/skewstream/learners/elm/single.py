"""Single ELMs."""

from typing import NamedTuple

from skewstream.arrays import Floats, Ints
from skewstream.learners.elm.base import ELM
from skewstream.learners.elm.networks import Networks, as_scores
from skewstream.learners.elm.store import Store, new_store
from skewstream.online.dense import Densifier, new_densifier
from skewstream.online.recent import RecentRows, new_recent_rows
from skewstream.schema import Label, Schema


class _Sequential(NamedTuple):
    network: Networks
    densifier: Densifier
    recent: RecentRows


class OSELM(ELM):
    """The online sequential ELM (Liang et al. 2006): least squares on the first `n_initial` rows,
    then a recursive step per row.

    >>> OSELM(random_state=1).fit([[0.0], [1.0]] * 99, [0, 1] * 99).predict([[0.9]]).tolist()
    [1]
    """

    period = 10**6  # It has nothing to review.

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

    def _new_state(self, schema: Schema) -> _Sequential:
        densifier = new_densifier(schema)
        network = self._networks(1, densifier, schema, 0)
        return _Sequential(network, densifier, new_recent_rows(self.n_initial, schema))

    def _first_fit(self, Z: Floats, y: Ints, w: Floats) -> None:
        self.state_.network.fit(0, Z, y, w)

    def _run(self, Z: Floats, y: Ints, w: Floats, scores: Floats) -> None:
        scores += as_scores(self.state_.network.run(Z, y, w[None])[0])


class _Weighted(NamedTuple):
    store: Store
    densifier: Densifier
    recent: RecentRows


class WeightedELM(ELM):
    """The weighted ELM (Zong, Huang & Chen 2013), in which every class counts the same in all.

    It is solved again every `period` rows, on all the rows so far.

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

    def _new_state(self, schema: Schema) -> _Weighted:
        densifier = new_densifier(schema)
        store = new_store(self._networks(1, densifier, schema, 0))
        return _Weighted(
            store, densifier, new_recent_rows(max(self.n_initial, self.period), schema)
        )

    def _review(self, Z: Floats, y: Ints, w: Floats) -> None:
        self.state_.store.add(Z, y, w)
        self.state_.store.solve()

    _first_fit = _review

    def _run(self, Z: Floats, y: Ints, w: Floats, scores: Floats) -> None:
        scores += as_scores(self.state_.store.network.run(Z)[0])
