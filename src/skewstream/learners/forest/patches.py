"""Streaming Random Patches."""

import math

from skewstream.arrays import Floats, Ints
from skewstream.learners.forest.arf import AdaptiveForest, ForestState
from skewstream.learners.forest.members import BY_ACCURACY, renew
from skewstream.learners.forest.plans import plain_plan
from skewstream.learners.tree.layout import ROOT
from skewstream.schema import Label, Schema

_MOST_DRAWS = 100  # attempts to find a set of features that no other tree has
_FEWEST_FEATURES = 2


class SRP(AdaptiveForest):
    """Streaming Random Patches: `ARF` with one set of features for each tree, not for each leaf.

    The first trees' sets differ as far as they can, and every later tree draws its own.

    Parameters
    ----------
    n_estimators : int, default=10
        The number of trees.
    max_features : float, default=0.6
        The share of the features that each tree sees.
    rate : float, default=6.0
        The mean of the Poisson weight with which a tree learns a row.
    grace_period : float, default=50
        The weight that a leaf learns between two attempts to split.
    delta : float, default=0.01
        The chance of a wrong split that Hoeffding's test allows.
    warning_delta : float, default=1e-4
        The confidence of the ADWIN window that starts a background tree. Smaller is more cautious.
    drift_delta : float, default=1e-5
        The confidence of the ADWIN window that lets the background tree take over.
    random_state : int, default=None
        The seed of its random draws.
    positive : label, default=None
        The class that matters. By default it is the rarest.
    max_megabytes : float, default=512
        The bound on the memory of all its trees together. At it, trees stop splitting and their
        leaves go on learning.
    n_jobs : int, default=None
        The number of threads that share the trees, or -1 for one on each core. The results do not
        depend on it.

    References
    ----------
    Gomes, Read & Bifet (2019), "Streaming random patches for evolving data stream classification",
    IEEE International Conference on Data Mining.

    Examples
    --------
    >>> model = SRP(random_state=1).fit([[0.0], [1.0]] * 9, [0, 1] * 9)
    >>> model.predict([[0.0], [1.0]]).tolist()
    [0, 1]
    """

    def __init__(
        self,
        n_estimators: int = 10,
        max_features: float = 0.6,
        rate: float = 6.0,
        grace_period: float = 50,
        delta: float = 0.01,
        warning_delta: float = 1e-4,
        drift_delta: float = 1e-5,
        random_state: int | None = None,
        positive: Label | None = None,
        max_megabytes: float = 512,
        n_jobs: int | None = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.max_features = max_features
        self.rate = rate
        self.grace_period = grace_period
        self.delta = delta
        self.warning_delta = warning_delta
        self.drift_delta = drift_delta
        self.random_state = random_state
        self.positive = positive
        self.max_megabytes = max_megabytes
        self.n_jobs = n_jobs

    def _new_state(self, schema: Schema) -> ForestState:
        state = self._new_forest(
            schema,
            weighting=BY_ACCURACY,
            background_is_weighted=True,
            each_tree_draws_features=True,
        )
        forest = state.trees.forest
        size = min(max(self._n_features(schema), _FEWEST_FEATURES), schema.n_features)
        taken: set[bytes] = set()
        for member in range(self.n_estimators):
            if len(taken) == math.comb(schema.n_features, size):
                taken.clear()  # Every possible set is in use, so the next round begins.
            for _ in range(_MOST_DRAWS):
                renew(forest, state.members, member, size, 0)
                if (features := forest.roles[2 * member, ROOT].tobytes()) not in taken:
                    break
            taken.add(features)
        return state

    def _score_then_learn(self, X: Floats, y: Ints, w: Floats, scores: Floats) -> None:
        self._run(self.state_, plain_plan(X, y, w, self.rate, scores))
