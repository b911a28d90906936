"""OB, OOB and UOB, which differ in one rate."""

from typing import Any, ClassVar, NamedTuple

import numpy as np

from skewstream.arrays import DerivedFloats, DerivedInts, Floats, Ints
from skewstream.base.learner import Learner
from skewstream.learners.bagging.weights import OVERSAMPLE, PLAIN, UNDERSAMPLE, draw_weights
from skewstream.learners.committee import Committee
from skewstream.learners.members import new_committee
from skewstream.learners.threads import N_JOBS, share_members
from skewstream.learners.tree.committee import TreeCommittee
from skewstream.online.class_sizes import equal_sizes
from skewstream.parameters import MEGABYTES, N_MEMBERS, Constraints, Number
from skewstream.schema import Label, Schema


class _State(NamedTuple):
    committee: Committee
    members: DerivedInts  # the numbers of all members
    votes: DerivedFloats  # 1 for each
    class_sizes: Floats  # [class], fading
    n_learned: Ints


class OB(Learner):
    """Online bagging: each member learns each row a Poisson(1) number of times.

    It does nothing about imbalance, and so is the baseline for `OOB` and `UOB`.

    Parameters
    ----------
    estimator : classifier, default=None
        The template of the members: any of our learners, a scikit-learn classifier with
        `partial_fit`, or a River classifier. None stands for a Hoeffding tree.
    n_estimators : int, default=15
        The number of members.
    decay : float, default=0.9
        It has no effect here. `OOB` and `UOB` fade the class sizes by it.
    random_state : int, default=None
        The seed of the Poisson draws.
    positive : label, default=None
        The class that matters. By default it is the rarest.
    max_megabytes : float, default=512
        The bound on the memory of all members together. At it, trees stop splitting and their
        leaves go on learning.
    n_jobs : int, default=None
        The number of threads that share the trees, or -1 for one on each core. The results do not
        depend on it.

    References
    ----------
    Oza & Russell (2001), "Online bagging and boosting", Artificial Intelligence and Statistics.

    Examples
    --------
    >>> model = OB(random_state=1).fit([[0.0], [0.1], [0.2], [1.0]] * 20, [0, 0, 0, 1] * 20)
    >>> model.predict([[0.15], [1.0]]).tolist()
    [0, 1]
    """

    _constraints: ClassVar[Constraints] = {
        "n_estimators": N_MEMBERS,
        "decay": Number(0, 0.999999),
        "max_megabytes": MEGABYTES,
        "n_jobs": N_JOBS,
    }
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
        count = self.n_estimators
        committee = new_committee(self.estimator, schema, count, self.seed_, self.max_megabytes)
        sizes = equal_sizes(schema.n_classes)
        return _State(committee, np.arange(count), np.ones(count), sizes, np.zeros(1, np.int64))

    def _score_then_learn(self, X: Floats, y: Ints, w: Floats, scores: Floats) -> None:
        committee, members, votes, sizes, n_learned = self.state_
        weights = np.zeros((len(members), len(y)))
        draw_weights(y, w, self._sampling, float(self.decay), self.seed_, sizes, n_learned, weights)

        def work(share: slice, layers: Floats) -> None:
            committee.vote_then_learn(members[share], votes[share], X, y, weights[share], layers)

        # Other libraries' models run in Python, and may have global state.
        n_jobs = self.n_jobs if isinstance(committee, TreeCommittee) else None
        share_members(work, len(members), n_jobs, scores)


class OOB(OB):
    """Oversampling online bagging: members learn the rows of a scarce class more often.

    The Poisson rate is the largest recent class size over that of the row's class.

    Parameters
    ----------
    estimator : classifier, default=None
        The template of the members: any of our learners, a scikit-learn classifier with
        `partial_fit`, or a River classifier. None stands for a Hoeffding tree.
    n_estimators : int, default=15
        The number of members.
    decay : float, default=0.9
        How much of the recent class sizes is left after each row. The nearer to 1, the more slowly
        the sampling follows a change in the class ratio.
    random_state : int, default=None
        The seed of the Poisson draws.
    positive : label, default=None
        The class that matters. By default it is the rarest.
    max_megabytes : float, default=512
        The bound on the memory of all members together. At it, trees stop splitting and their
        leaves go on learning.
    n_jobs : int, default=None
        The number of threads that share the trees, or -1 for one on each core. The results do not
        depend on it.

    References
    ----------
    Wang, Minku & Yao (2015), "Resampling-based ensemble methods for online class imbalance
    learning", IEEE Transactions on Knowledge and Data Engineering 27(5).

    Examples
    --------
    >>> model = OOB(random_state=1).fit([[0.0], [0.1], [0.2], [1.0]] * 20, [0, 0, 0, 1] * 20)
    >>> model.predict([[0.15], [1.0]]).tolist()
    [0, 1]
    """

    _sampling = OVERSAMPLE


class UOB(OB):
    """Undersampling online bagging: members skip most rows of a common class.

    The Poisson rate is the smallest recent class size over that of the row's class.

    Parameters
    ----------
    estimator : classifier, default=None
        The template of the members: any of our learners, a scikit-learn classifier with
        `partial_fit`, or a River classifier. None stands for a Hoeffding tree.
    n_estimators : int, default=15
        The number of members.
    decay : float, default=0.9
        How much of the recent class sizes is left after each row. The nearer to 1, the more slowly
        the sampling follows a change in the class ratio.
    random_state : int, default=None
        The seed of the Poisson draws.
    positive : label, default=None
        The class that matters. By default it is the rarest.
    max_megabytes : float, default=512
        The bound on the memory of all members together. At it, trees stop splitting and their
        leaves go on learning.
    n_jobs : int, default=None
        The number of threads that share the trees, or -1 for one on each core. The results do not
        depend on it.

    References
    ----------
    Wang, Minku & Yao (2015), "Resampling-based ensemble methods for online class imbalance
    learning", IEEE Transactions on Knowledge and Data Engineering 27(5).

    Examples
    --------
    >>> model = UOB(random_state=1).fit([[0.0], [0.1], [0.2], [1.0]] * 20, [0, 0, 0, 1] * 20)
    >>> model.predict([[0.15], [1.0]]).tolist()
    [0, 1]
    """

    _sampling = UNDERSAMPLE
