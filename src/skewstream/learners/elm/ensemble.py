"""ESOS-ELM, an ensemble of ELMs that each learn a balanced part of the stream."""

from typing import ClassVar, NamedTuple

import numpy as np

from skewstream.arrays import Bools, Floats, Ints
from skewstream.jit import entry_kernel
from skewstream.learners.elm.base import ELM
from skewstream.learners.elm.class_sums import ClassSums, new_class_sums
from skewstream.learners.elm.networks import Networks, as_scores
from skewstream.online.dense import Densifier, new_densifier
from skewstream.online.recent import RecentRows, new_recent_rows
from skewstream.online.voting import add_votes, count_hits
from skewstream.parameters import N_MEMBERS, SHARE, Constraints
from skewstream.schema import UNLABELLED, Label, Schema

_SMALLER, _LARGER = range(2)


class _State(NamedTuple):
    members: Networks
    weights: Floats  # (n_members,): the weights of their votes, of which the largest is 1
    may_vote: Bools  # (n_members,): a drift silences members until they are good again
    class_counts: Ints  # (2,): the labelled rows so far
    turns: Ints  # (2,): the copies dealt so far of rows of the _SMALLER class, and of the _LARGER
    hits: Floats  # (n_members + 1, 2): this period's right answers by class, the ensemble's last
    last_gmean: Floats  # (1,): the ensemble's, in the period before
    store: ClassSums  # of the rows since the last drift
    archive: Networks  # a ring with a network for each of the latest concepts
    n_archived: Ints  # (1,): the networks that were ever archived
    densifier: Densifier
    recent: RecentRows


class ESOSELM(ELM):
    """The ensemble of subset online sequential ELMs, for two classes.

    Rows are dealt out so that each member sees the classes about equally often. At the end of each
    period, every member's vote is multiplied by its G-mean. A fall in the ensemble's G-mean counts
    as a drift: the members are silenced until they catch up, and a class-weighted ELM of the rows
    since the last drift replaces the worst of them. That ELM is also archived, and comes back when
    it beats the worst member again.

    Parameters
    ----------
    n_estimators : int, default=15
        The number of members.
    n_hidden : int, default=70
        The number of hidden units in each member.
    n_initial : int, default=1_500
        The number of rows for the first fit, which also fix the scale of the features. Until it
        has them, the model abstains.
    period : int, default=1_000
        The number of labelled rows over which G-means are taken.
    drift_ratio : float, default=0.9
        A G-mean under this multiple of the one before is a drift. With 0 there is none.
    archive_size : int, default=4
        The number of past concepts that are kept.
    random_state : int, default=None
        The seed of the hidden layers.
    positive : label, default=None
        The class that matters. By default it is the rarest.

    References
    ----------
    Mirza, Lin & Liu (2015), "Ensemble of subset online sequential extreme learning machine for
    class imbalance and concept drift", Neurocomputing 149.

    Examples
    --------
    >>> ESOSELM(random_state=1).fit([[0.0], [1.0]] * 800, [0, 1] * 800).predict([[0.9]]).tolist()
    [1]
    """

    _constraints: ClassVar[Constraints] = {
        "n_estimators": N_MEMBERS,
        "drift_ratio": SHARE,
        "archive_size": N_MEMBERS,
    }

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
        n_members, densifier = self.n_estimators, new_densifier(schema)
        return _State(
            members=self._new_networks(n_members, densifier, schema),
            weights=np.ones(n_members),
            may_vote=np.ones(n_members, bool),
            class_counts=np.zeros(2, np.int64),
            turns=np.zeros(2, np.int64),
            hits=np.zeros((n_members + 1, 2)),
            last_gmean=np.zeros(1),
            store=new_class_sums(self._new_networks(1, densifier, schema, subseed=1)),
            archive=self._new_networks(self.archive_size, densifier, schema, subseed=2),
            n_archived=np.zeros(1, np.int64),
            densifier=densifier,
            recent=new_recent_rows(max(self.n_initial, self.period), schema),
        )

    def _first_fit(self, dense: Floats, y: Ints, w: Floats) -> None:
        state = self.state_
        state.class_counts[:] = np.bincount(y, minlength=2)
        dealt = np.zeros((self.n_estimators, len(y)))
        _deal_rows(y, w, state.class_counts, state.turns, True, dealt)
        for member, weights in enumerate(dealt):
            rows = weights > 0
            state.members.fit(member, dense[rows], y[rows], weights[rows])
        state.store.add(dense, y, w)

    def _run(self, dense: Floats, y: Ints, w: Floats, scores: Floats) -> None:
        state, dealt = self.state_, np.zeros((self.n_estimators, len(y)))
        _deal_rows(y, w, state.class_counts, state.turns, False, dealt)
        outputs, votes = state.members.run(dense, y, dealt), state.weights * state.may_vote
        add_votes(outputs, votes / votes.sum(), scores)
        count_hits(outputs, y, w, state.hits[:-1])
        count_hits(scores[None], y, w, state.hits[-1:])
        scores[:] = as_scores(scores)

    def _review(self, dense: Floats, y: Ints, w: Floats) -> None:
        state, totals = self.state_, np.bincount(y, w, minlength=2)
        state.store.add(dense, y, w)
        hits = state.hits.copy()
        state.hits.fill(0.0)
        if not totals.all():  # With a class absent, there is no G-mean to judge by.
            return
        all_gmeans = _gmeans(hits, totals)
        gmeans, ensemble_gmean = all_gmeans[:-1], all_gmeans[-1]
        self._reweigh(gmeans)

        worst = int(gmeans.argmin())
        if ensemble_gmean < self.drift_ratio * state.last_gmean[0]:
            self._react_to_drift(worst, best=int(gmeans.argmax()))
        elif n_archived := min(state.n_archived[0], self.archive_size):
            hits = np.zeros((n_archived, 2))
            count_hits(state.archive.first(n_archived).run(dense), y, w, hits)
            archived_gmeans = _gmeans(hits, totals)
            if archived_gmeans.max() > gmeans[worst]:
                self._replace_from_archive(worst, int(archived_gmeans.argmax()))
        state.last_gmean[0] = ensemble_gmean

    def _reweigh(self, gmeans: Floats) -> None:
        """Scale the votes by G-mean. A member that equals the worst voter may vote again."""
        weights, may_vote = self.state_.weights, self.state_.may_vote
        may_vote |= gmeans >= gmeans[may_vote].min()
        weights *= gmeans
        if not weights[may_vote].any():
            weights.fill(1.0)
        weights /= weights.max()

    def _react_to_drift(self, worst: int, best: int) -> None:
        """Archive the stored ELM, let it alone vote, and start new sums on the best member."""
        state, place = self.state_, self.state_.n_archived[0] % self.archive_size
        state.store.solve()
        state.archive.assign(place, state.store.network, 0)
        state.n_archived[0] += 1
        state.store.network.assign(0, state.members, best)
        state.store.clear()
        state.may_vote.fill(False)
        self._replace_from_archive(worst, place)

    def _replace_from_archive(self, member: int, place: int) -> None:
        state = self.state_
        state.members.assign(member, state.archive, place)
        state.weights[member], state.may_vote[member] = 1.0, True


def _gmeans(hits: Floats, class_totals: Floats) -> Floats:
    return np.sqrt((hits / class_totals).prod(axis=1))


@entry_kernel
def _deal_rows(
    y: Ints, w: Floats, class_counts: Ints, turns: Ints, is_first_fit: bool, dealt: Floats
) -> None:
    """Deal each row of the larger class to the next member, and of the smaller to the next few.

    Their number is the class ratio. In the first fit, the counts already include all the rows, and
    a member may get a row more than once.

    y, w : (n_rows,)
    class_counts, turns : (2,)
    dealt : (n_members, n_rows), to which the weights are added
    """
    for i in range(len(y)):
        if y[i] == UNLABELLED:
            continue
        if not is_first_fit:
            class_counts[y[i]] += 1
        smaller = 0 if class_counts[0] <= class_counts[1] else 1
        ratio = class_counts[1 - smaller] // max(class_counts[smaller], 1)
        if y[i] != smaller:
            side, n_copies = _LARGER, 1
        elif is_first_fit:
            side, n_copies = _SMALLER, ratio
        else:
            side, n_copies = _SMALLER, min(ratio, len(dealt))
        for _ in range(n_copies):
            dealt[turns[side] % len(dealt), i] += w[i]
            turns[side] += 1
