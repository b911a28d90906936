"""ESOS-ELM."""

from typing import NamedTuple

import numpy as np

from skewstream.arrays import Bools, Floats, Ints
from skewstream.jit import entry_kernel
from skewstream.learners.elm.base import ELM
from skewstream.learners.elm.networks import Networks, as_scores
from skewstream.learners.elm.store import Store, new_store
from skewstream.online.dense import Densifier, new_densifier
from skewstream.online.recent import RecentRows, new_recent_rows
from skewstream.online.voting import add_votes, count_hits
from skewstream.parameters import MAX_MEMBERS, require_count, require_range
from skewstream.schema import UNLABELLED, Label, Schema


class _State(NamedTuple):
    members: Networks
    weights: Floats
    may_vote: Bools
    class_counts: Ints
    turns: Ints  # who is next for a row of the smaller class, and of the larger
    hits: Floats  # [member, or last the ensemble; class] in this period
    last_gmean: Floats
    store: Store
    archive: Networks
    n_archived: Ints
    densifier: Densifier
    recent: RecentRows


class ESOSELM(ELM):
    """The ensemble of subset online sequential ELMs (Mirza, Lin & Liu 2015), for two classes.

    Rows are dealt out so that each member sees the classes about equally. Every `period` rows the
    members are weighed by G-mean. If the ensemble's has fallen under `drift_ratio` times the last,
    a class-weighted ELM of the rows since the last drift takes over, and joins an archive of the
    latest `archive_size`, whose best replaces the worst member whenever it beats it.

    >>> ESOSELM(random_state=1).fit([[0.0], [1.0]] * 800, [0, 1] * 800).predict([[0.9]]).tolist()
    [1]
    """

    def __init__(
        self,
        n_estimators: int = 15,
        n_hidden: int = 70,
        n_initial: int = 1_500,
        period: int = 1_000,
        drift_ratio: float = 0.9,
        archive_size: int = 4,
        random_state: int | None = None,
        positive: Label | None = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.n_hidden = n_hidden
        self.n_initial = n_initial
        self.period = period
        self.drift_ratio = drift_ratio
        self.archive_size = archive_size
        self.random_state = random_state
        self.positive = positive

    @property
    def multiclass(self) -> bool:
        return False

    def _new_state(self, schema: Schema) -> _State:
        require_count(self, n_estimators=(1, MAX_MEMBERS), archive_size=(1, MAX_MEMBERS))
        require_range(self, drift_ratio=(0, 1))
        n, densifier = self.n_estimators, new_densifier(schema)
        return _State(
            members=self._networks(n, densifier, schema, 0),
            weights=np.ones(n),
            may_vote=np.ones(n, bool),
            class_counts=np.zeros(2, np.int64),
            turns=np.zeros(2, np.int64),
            hits=np.zeros((n + 1, 2)),
            last_gmean=np.zeros(1),
            store=new_store(self._networks(1, densifier, schema, 1)),
            archive=self._networks(self.archive_size, densifier, schema, 2),
            n_archived=np.zeros(1, np.int64),
            densifier=densifier,
            recent=new_recent_rows(max(self.n_initial, self.period), schema),
        )

    def _first_fit(self, Z: Floats, y: Ints, w: Floats) -> None:
        state = self.state_
        state.class_counts[:] = np.bincount(y, minlength=2)
        shares = np.zeros((self.n_estimators, len(y)))
        _deal(y, w, state.class_counts, state.turns, True, shares)
        for member, share in enumerate(shares):
            state.members.fit(member, Z[share > 0], y[share > 0], share[share > 0])
        state.store.add(Z, y, w)

    def _run(self, Z: Floats, y: Ints, w: Floats, scores: Floats) -> None:
        state, shares = self.state_, np.zeros((self.n_estimators, len(y)))
        _deal(y, w, state.class_counts, state.turns, False, shares)
        outputs, votes = state.members.run(Z, y, shares), state.weights * state.may_vote
        add_votes(outputs, votes / votes.sum(), scores)
        count_hits(outputs, y, w, state.hits[:-1])
        count_hits(scores[None], y, w, state.hits[-1:])
        scores[:] = as_scores(scores)

    def _review(self, Z: Floats, y: Ints, w: Floats) -> None:
        state, totals = self.state_, np.bincount(y, w, minlength=2)
        state.store.add(Z, y, w)
        hits = state.hits.copy()
        state.hits.fill(0.0)
        if not totals.all():  # G-mean is undefined, so nobody is judged.
            return
        gmeans = np.sqrt((hits / totals).prod(axis=1))
        own, worst = gmeans[:-1], gmeans[:-1].argmin()
        state.may_vote[:] |= own >= own[state.may_vote].min()
        state.weights[:] *= own
        if not state.weights[state.may_vote].any():
            state.weights.fill(1.0)
        state.weights[:] /= state.weights.max()

        if gmeans[-1] < self.drift_ratio * state.last_gmean[0]:
            self._start_anew(worst, best=own.argmax())
        elif n_archived := min(state.n_archived[0], self.archive_size):
            hits = np.zeros((n_archived, 2))
            count_hits(Networks(*(part[:n_archived] for part in state.archive)).run(Z), y, w, hits)
            archived = np.sqrt((hits / totals).prod(axis=1))
            if archived.max() > own[worst]:
                self._seat(state.archive, int(archived.argmax()), worst)
        state.last_gmean[0] = gmeans[-1]

    def _start_anew(self, worst: int, best: int) -> None:
        state, place = self.state_, self.state_.n_archived[0] % self.archive_size
        state.store.solve()
        state.archive.copy(state.store.network, 0, to=place)
        state.n_archived[0] += 1
        state.store.network.copy(state.members, best, to=0)
        state.store.clear()
        state.may_vote.fill(False)
        self._seat(state.archive, place, worst)

    def _seat(self, source: Networks, network: int, member: int) -> None:
        self.state_.members.copy(source, network, to=member)
        self.state_.weights[member], self.state_.may_vote[member] = 1.0, True


@entry_kernel
def _deal(y: Ints, w: Floats, counts: Ints, turns: Ints, is_first: bool, shares: Floats) -> None:
    """A row of the larger class goes to one member, one of the smaller to as many as the ratio."""
    for i in range(len(y)):
        if y[i] == UNLABELLED:
            continue
        counts[y[i]] += not is_first
        smaller = 0 if counts[0] <= counts[1] else 1
        ratio = counts[1 - smaller] // max(counts[smaller], 1)
        side = 0 if y[i] == smaller else 1
        for _ in range(1 if side else ratio if is_first else min(ratio, len(shares))):
            shares[turns[side] % len(shares), i] += w[i]
            turns[side] += 1
