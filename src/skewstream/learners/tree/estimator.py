"""The Hoeffding tree as a learner, and as the template of an ensemble's trees."""

import math
from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from skewstream.arrays import Floats, Ints
from skewstream.base.learner import Learner
from skewstream.learners.tree import layout
from skewstream.learners.tree.committee import TreeCommittee
from skewstream.learners.tree.growing import clear_tree
from skewstream.learners.tree.memory import columns_for, limits_within, new_forest
from skewstream.learners.tree.stepping import predict_binary_row, teach
from skewstream.parameters import (
    CONFIDENCE,
    MEGABYTES,
    SHARE,
    Choice,
    Constraints,
    Count,
    Number,
    check_parameters,
)
from skewstream.random import subkey
from skewstream.schema import Label, Schema

_CRITERIA = {
    "info_gain": layout.INFO_GAIN,
    "hellinger": layout.HELLINGER,
    "gaussian_hellinger": layout.GAUSSIAN_HELLINGER,
}
_ONLY_TREE, _WHOLE_VOTE = np.zeros(1, dtype=np.int64), np.ones(1)


class HoeffdingTree(Learner):
    """The very fast decision tree, VFDT, with MOA's default rules.

    A leaf splits once Hoeffding's bound shows that its best feature leads the second best. It
    answers by naive Bayes or by its commonest class, whichever has been right more often. The tree
    never forgets, so it does not follow a drift well.

    Parameters
    ----------
    grace_period : float, default=200
        The weight that a leaf learns between two attempts to split.
    delta : float, default=1e-7
        The chance of a wrong split that Hoeffding's test allows.
    tie_threshold : float, default=0.05
        A leaf splits on its best feature, even without a clear lead, once the bound is below this.
    criterion : {"info_gain", "hellinger", "gaussian_hellinger"}, default="info_gain"
        How splits are compared. The last two give HDVFDT and GHVFDT, which ignore the class ratio.
        With more than two classes they take the mean over the pairs of classes that a leaf has
        seen, which is our own reading.
    max_megabytes : float, default=32
        The bound on its memory. At it, the tree stops splitting and its leaves go on learning.
    max_nodes : int, default=2**20
        A second bound, on the number of its nodes.
    positive : label, default=None
        The class that matters. By default it is the rarest.

    References
    ----------
    Domingos & Hulten (2000), "Mining high-speed data streams", KDD. Lyon et al. (2014), "Hellinger
    distance trees for imbalanced streams", International Conference on Pattern Recognition.

    Examples
    --------
    >>> tree = HoeffdingTree().fit([[0.0], [0.1], [0.9], [1.0]] * 9, ["ok", "ok", "bad", "bad"] * 9)
    >>> tree.predict([[0.95]]).tolist()
    ['bad']
    """

    _constraints: ClassVar[Constraints] = {
        "grace_period": Number(1, math.inf),
        "delta": CONFIDENCE,
        "tie_threshold": SHARE,
        "criterion": Choice(_CRITERIA),
        "max_megabytes": MEGABYTES,
        "max_nodes": Count(1, 2**31),
    }

    def __init__(
        self,
        grace_period: float = 200,
        delta: float = 1e-7,
        tie_threshold: float = 0.05,
        criterion: str = "info_gain",
        max_megabytes: float = 32,
        max_nodes: int = 2**20,
        positive: Label | None = None,
    ) -> None:
        self.grace_period = grace_period
        self.delta = delta
        self.tie_threshold = tie_threshold
        self.criterion = criterion
        self.max_megabytes = max_megabytes
        self.max_nodes = max_nodes
        self.positive = positive

    def plant(
        self, schema: Schema, n_trees: int, key: int, megabytes: float, leaf_features: int = 0
    ) -> TreeCommittee:
        """Make empty trees with this one's rules, as the members of an ensemble.

        Parameters
        ----------
        schema : Schema
            The features and the classes.
        n_trees : int
            The number of trees.
        key : int
            The seed from which the trees draw features.
        megabytes : float
            The bound on the memory of all the trees together.
        leaf_features : int, default=0
            How many features each new leaf draws. With 0 it keeps those of its parent.
        """
        check_parameters(self)
        self.require_supported(schema)

        columns, own_part = columns_for(schema.slots), min(self.max_megabytes, megabytes / n_trees)
        limits = limits_within(own_part, self.max_nodes, columns, schema.n_classes)
        splitting = self.grace_period, -math.log(self.delta), self.tie_threshold
        rules = np.array(
            [(*splitting, _CRITERIA[self.criterion], leaf_features, *limits)], layout.RULES
        )
        forest = new_forest(rules, columns, n_trees, schema.n_classes)
        for tree in range(n_trees):
            forest.trees[tree]["key"] = subkey(key, tree)
            clear_tree(forest, tree)
        return TreeCommittee(forest)

    def _new_state(self, schema: Schema) -> TreeCommittee:
        return self.plant(schema, 1, 0, self.max_megabytes)

    def _score_then_learn(self, X: Floats, y: Ints, w: Floats, scores: Floats) -> None:
        self.state_.vote_then_learn(_ONLY_TREE, _WHOLE_VOTE, X, y, w[None], scores[None])

    # A lone tree takes less time over a row than the block kernel's arguments take to unpack.

    def _score_one(self, x: Floats) -> tuple[Sequence[float], Ints | None]:
        if len(self.encoder_.classes.labels) > 2:
            return super()._score_one(x)
        return predict_binary_row(self.state_.forest, x), None

    def _learn_one(self, x: Floats, y: int, w: float) -> None:
        teach(self.state_.forest, 0, layout.ROOT, x, y, float(w))
