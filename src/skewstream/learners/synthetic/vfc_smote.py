"""Very fast continuous SMOTE, which draws synthetic rows from a summary of its mistakes."""

from typing import ClassVar, NamedTuple

from skewstream.arrays import Floats, Ints
from skewstream.base.learner import Learner
from skewstream.jit import entry_kernel, inlined
from skewstream.learners.forest import within
from skewstream.learners.forest.arf import ForestState
from skewstream.learners.synthetic import sketch
from skewstream.learners.synthetic.counts import (
    MIN_REAL_ROWS,
    ClassCounts,
    count_row,
    new_counts,
    smaller_class,
)
from skewstream.learners.tree.layout import Forest
from skewstream.learners.watched.members import Rows
from skewstream.online.voting import best_class
from skewstream.parameters import MEGABYTES, N_MEMBERS, Constraints
from skewstream.random import subkey
from skewstream.schema import UNLABELLED, Label, Schema

# A counter beyond all nodes' numbers, so that making a row shares no draws with learning one.
_MAKING_COUNTER = 2**40


class _State(NamedTuple):
    forest: ForestState
    mistakes: sketch.SketchState
    counts: ClassCounts


class VFCSMOTE(Learner):
    """Very fast continuous SMOTE: a forest that also learns synthetic rows, for two classes.

    It stores no rows. A tree summarises those that an `ARF` gets wrong even after learning them.
    Rows of the smaller class are drawn from that tree's leaves, until the forest has learned the
    classes equally often. The forest is emptied when its errors rise.

    Parameters
    ----------
    n_estimators : int, default=10
        The number of trees in the forest.
    random_state : int, default=None
        The seed of the forest and of the synthetic rows.
    positive : label, default=None
        The class that matters. By default it is the rarest.
    max_megabytes : float, default=512
        The bound on the memory of the forest's trees. At it, they stop splitting and their leaves
        go on learning. The summary may take another 32 MB.

    References
    ----------
    Bernardo & Della Valle (2021), "VFC-SMOTE: very fast continuous synthetic minority oversampling
    for evolving data streams", Data Mining and Knowledge Discovery.

    Examples
    --------
    >>> model = VFCSMOTE(random_state=1).fit([[0.0], [1.0]] * 9, [0, 1] * 9)
    >>> model.predict([[1.0]]).tolist()
    [1]
    """

    _constraints: ClassVar[Constraints] = {"n_estimators": N_MEMBERS, "max_megabytes": MEGABYTES}

    def __init__(
        self,
        n_estimators: int = 10,
        random_state: int | None = None,
        positive: Label | None = None,
        max_megabytes: float = 512,
    ) -> None:
        self.n_estimators = n_estimators
        self.random_state = random_state
        self.positive = positive
        self.max_megabytes = max_megabytes

    @property
    def multiclass(self) -> bool:
        return False

    def _new_state(self, schema: Schema) -> _State:
        forest = within.new_forest(self.n_estimators, schema, self.seed_, float(self.max_megabytes))
        return _State(forest, sketch.new_sketch(schema, self.seed_), new_counts())

    def _score_then_learn(self, X: Floats, y: Ints, w: Floats, scores: Floats) -> None:
        forest, mistakes, counts = self.state_
        inner, rows = within.inner_of(forest, self.schema_, self.seed_), Rows(X, y, w, scores)
        _score_then_learn(forest.trees.forest, inner, mistakes.for_kernels(), counts, rows)


@entry_kernel
def _score_then_learn(
    forest: Forest, inner: within.Inner, mistakes: sketch.Sketch, counts: ClassCounts, rows: Rows
) -> None:
    """Score and learn each row, summarise it if the forest still errs, and balance the classes."""
    for i in range(len(rows.y)):
        x, y = rows.X[i], rows.y[i]
        within.score_then_learn(forest, inner, x, y, rows.w[i])
        within.copy_scores(inner, rows.scores[i])
        if y != UNLABELLED:
            within.score(forest, inner, x)
            is_error = best_class(inner.row.scores[0]) != y
            if is_error:
                sketch.learn(mistakes, x, y, rows.w[i], _next_key(inner))
            if count_row(counts, y, is_error):
                within.forget_all(forest, inner)
            _balance_classes(forest, inner, mistakes, counts)


@inlined
def _next_key(inner: within.Inner) -> int:
    """Return a key for the sketch. Its counter is negative, as the forest's are positive."""
    return subkey(inner.key, -1 - inner.members.n_steps[0])


@inlined
def _balance_classes(
    forest: Forest, inner: within.Inner, mistakes: sketch.Sketch, counts: ClassCounts
) -> None:
    """Teach the forest synthetic rows of the smaller class, until it has as many as the other."""
    smaller, real, made = smaller_class(counts), counts.real, counts.made
    if real[smaller] <= MIN_REAL_ROWS:
        return
    while real[smaller] + made[smaller] < real[1 - smaller] + made[1 - smaller]:
        if not sketch.make_row(mistakes, smaller, subkey(_next_key(inner), _MAKING_COUNTER)):
            break
        within.score_then_learn(forest, inner, mistakes.made, smaller, 1.0)
        made[smaller] += 1.0
