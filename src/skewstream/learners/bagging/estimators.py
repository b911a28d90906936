"""OB, OOB and UOB, which differ in one rate."""

from typing import Any, NamedTuple

import numpy as np

from skewstream.arrays import DerivedFloats, DerivedInts, Floats, Ints
from skewstream.base.learner import Learner
from skewstream.learners.bagging.weights import OVERSAMPLE, PLAIN, UNDERSAMPLE, draw_weights
from skewstream.learners.committee import Committee
from skewstream.learners.members import new_committee
from skewstream.learners.threads import share_members
from skewstream.learners.tree.committee import TreeCommittee
from skewstream.online.class_sizes import equal_sizes
from skewstream.parameters import MAX_MEMBERS, megabytes_of, require_count, require_range
from skewstream.schema import Label, Schema


class _State(NamedTuple):
    committee: Committee
    members: DerivedInts
    votes: DerivedFloats
    class_sizes: Floats
    n_learned: Ints


class OB(Learner):
    """Online bagging (Oza & Russell 2001): each member learns each row Poisson(1) times.

    `estimator` is the template of the members: a Hoeffding tree by default, or any of our learners,
    a scikit-learn classifier with `partial_fit`, or a River classifier. `decay` is that of the
    class sizes, which only OOB and UOB use.

    >>> model = OB(random_state=1).fit([[0.0], [0.1], [0.9], [1.0]] * 9, [0, 0, 1, 1] * 9)
    >>> model.predict([[0.95]]).tolist()
    [1]
    """

    _sampling = PLAIN

    def __init__(
        self,
        estimator: Any = None,
        n_estimators: int = 15,
        decay: float = 0.9,
        random_state: int | None = None,
        positive: Label | None = None,
        max_megabytes: float = 512,
        n_jobs: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.n_estimators = n_estimators
        self.decay = decay
        self.random_state = random_state
        self.positive = positive
        self.max_megabytes = max_megabytes
        self.n_jobs = n_jobs

    def _new_state(self, schema: Schema) -> _State:
        require_count(self, n_estimators=(1, MAX_MEMBERS))
        require_range(self, decay=(0, 0.999999))
        n = self.n_estimators
        committee = new_committee(self.estimator, schema, n, self.seed_, megabytes_of(self))
        sizes = equal_sizes(schema.n_classes)
        return _State(committee, np.arange(n), np.ones(n), sizes, np.zeros(1, np.int64))

    def _score_then_learn(self, X: Floats, y: Ints, w: Floats, scores: Floats) -> None:
        committee, members, votes, sizes, n_learned = self.state_
        weights = np.zeros((len(members), len(y)))
        draw_weights(y, w, self._sampling, float(self.decay), self.seed_, sizes, n_learned, weights)

        def work(own: slice, layers: Floats) -> None:
            committee.vote_then_learn(members[own], votes[own], X, y, weights[own], layers)

        # Other libraries' models run in Python, and may have global state.
        n_jobs = self.n_jobs if isinstance(committee, TreeCommittee) else None
        share_members(work, len(members), n_jobs, scores)


class OOB(OB):
    """Oversampling online bagging (Wang, Minku & Yao 2015), with the parameters of `OB`.

    The Poisson rate is the largest recent class size over that of the row's class.
    """

    _sampling = OVERSAMPLE


class UOB(OB):
    """Undersampling online bagging (Wang, Minku & Yao 2015), with the parameters of `OB`.

    The Poisson rate is the smallest recent class size over that of the row's class.
    """

    _sampling = UNDERSAMPLE
