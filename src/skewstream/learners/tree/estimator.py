"""The Hoeffding tree as a learner, and as the template of an ensemble's trees."""

import math
from collections.abc import Sequence

import numpy as np

from skewstream.arrays import Floats, Ints
from skewstream.base.learner import Learner
from skewstream.learners.tree import layout
from skewstream.learners.tree.committee import TreeCommittee
from skewstream.learners.tree.growing import clear_tree
from skewstream.learners.tree.memory import columns_for, limits_within, new_forest
from skewstream.learners.tree.stepping import predict_binary_row, teach
from skewstream.parameters import MOST_MEGABYTES, require_choice, require_count, require_range
from skewstream.random import subkey
from skewstream.schema import Label, Schema

_CRITERIA = {
    "info_gain": layout.INFO_GAIN,
    "hellinger": layout.HELLINGER,
    "gaussian_hellinger": layout.GAUSSIAN_HELLINGER,
}
_ONLY_TREE, _WHOLE_VOTE = np.zeros(1, dtype=np.int64), np.ones(1)


class HoeffdingTree(Learner):
    """The very fast decision tree, VFDT (Domingos & Hulten 2000), with MOA's default rules.

    A leaf splits once Hoeffding's bound says, with confidence 1 - `delta`, that its best feature
    leads, or once the bound is under `tie_threshold`. It tries after every `grace_period` of
    weight. At `max_megabytes` or `max_nodes` the tree stops splitting, and its leaves go on
    learning.

    The `criterion` "hellinger" gives HDVFDT and "gaussian_hellinger" GHVFDT (Lyon et al. 2014).
    Both ignore the class ratio. With more than two classes, a split's merit is its mean over the
    pairs of classes that the leaf has seen, which is our own reading.

    >>> tree = HoeffdingTree().fit([[0.0], [0.1], [0.9], [1.0]] * 9, ["ok", "ok", "bad", "bad"] * 9)
    >>> tree.predict([[0.95]]).tolist()
    ['bad']
    """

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
        """Empty trees with these rules, which together stay within `megabytes`.

        Each new leaf draws `leaf_features` features, if that is not 0.
        """
        require_range(self, grace_period=(1, math.inf), delta=(1e-300, 1), tie_threshold=(0, 1))
        require_range(self, max_megabytes=(0, MOST_MEGABYTES))
        require_count(self, max_nodes=(1, 2**31))
        require_choice(self, criterion=_CRITERIA)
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
        teach(self.state_.forest, 0, 0, x, y, w + 0.0)
