"""The Hoeffding tree as a learner, and as the template of an ensemble's trees."""

import math
from collections.abc import Sequence

import numpy as np

from skewstream.arrays import Floats, Ints
from skewstream.base.learner import Learner
from skewstream.jit.lanes import WIDTH, aligned_zeros, padded
from skewstream.learners.tree import layout
from skewstream.learners.tree.committee import TreeCommittee
from skewstream.learners.tree.growing import clear_tree, enlarged
from skewstream.learners.tree.stepping import learn_row, predict_binary_row
from skewstream.parameters import require_choice, require_count, require_range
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
        self, schema: Schema, n_trees: int, key: int, leaf_features: int = 0
    ) -> TreeCommittee:
        """Empty trees with these rules, whose leaves each draw `leaf_features` features, if any."""
        require_range(self, grace_period=(1, math.inf), delta=(1e-300, 1), tie_threshold=(0, 1))
        require_range(self, max_megabytes=(0, 1e5))
        require_count(self, max_nodes=(1, 2**31))
        require_choice(self, criterion=_CRITERIA)
        self.require_supported(schema)

        slots, n_classes = schema.slots, schema.n_classes
        n_counts = np.where(slots > 0, slots + layout.FIRST_COUNT, 0)
        columns = np.zeros(len(slots), layout.COLUMN)
        columns["slots"], columns["offset"] = slots, np.cumsum(n_counts) - n_counts
        roots, width = (n_trees, 1), padded(len(slots))
        forest = layout.Forest(
            rules=np.zeros(1, layout.RULES),
            columns=columns,
            categoricals=np.flatnonzero(slots).astype(np.uint32),
            branches=aligned_zeros((int(slots.max(initial=2)), n_classes, WIDTH)),
            trees=np.array([(0, subkey(key, t)) for t in range(n_trees)], layout.TREE),
            nodes=np.zeros(roots, layout.NODE),
            classes=np.zeros((*roots, n_classes), layout.CLASS),
            statistics=aligned_zeros((*roots, n_classes, len(layout.STATISTICS), width)),
            counts=np.zeros((*roots, n_classes, n_counts.sum())),
            roles=aligned_zeros((*roots, width)),
        )
        node_bytes = sum(getattr(forest, name)[0].nbytes for name in layout.PER_NODE)
        forest.rules[0] = (
            self.grace_period,
            -math.log(self.delta),
            self.tie_threshold,
            _CRITERIA[self.criterion],
            leaf_features,
            np.clip(self.max_megabytes * 2**20 // node_bytes, 1, self.max_nodes),
            len(forest.branches),
        )
        for tree in range(n_trees):
            clear_tree(forest, tree)
        return TreeCommittee(enlarged(forest))

    def _new_state(self, schema: Schema) -> TreeCommittee:
        return self.plant(schema, 1, key=0)

    def _score_then_learn(self, X: Floats, y: Ints, w: Floats, scores: Floats) -> None:
        self.state_.vote_then_learn(_ONLY_TREE, _WHOLE_VOTE, X, y, w[None], scores[None])

    # A lone tree takes less time over a row than the block kernel's arguments take to unpack.

    def _score_one(self, x: Floats) -> tuple[Sequence[float], Ints | None]:
        if len(self.encoder_.classes.labels) > 2:
            return super()._score_one(x)
        return predict_binary_row(self.state_.forest, x), None

    def _learn_one(self, x: Floats, y: int, w: float) -> None:
        while not learn_row(self.state_.forest, x, y, w + 0.0):
            self.state_.forest = enlarged(self.state_.forest)
