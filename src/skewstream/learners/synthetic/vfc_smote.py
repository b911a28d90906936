"""Very fast continuous SMOTE."""

from typing import NamedTuple

from skewstream.arrays import Floats, Ints
from skewstream.base.learner import Learner
from skewstream.jit import entry_kernel, inlined
from skewstream.learners.forest import within
from skewstream.learners.forest.arf import ForestState
from skewstream.learners.synthetic import sketch
from skewstream.learners.synthetic.counts import (
    FEWEST_TO_MAKE_FROM,
    Counts,
    count,
    new_counts,
    smaller_class,
)
from skewstream.learners.tree.layout import Forest
from skewstream.learners.watched.members import Rows
from skewstream.online.voting import best_class
from skewstream.parameters import megabytes_of
from skewstream.random import subkey
from skewstream.schema import UNLABELLED, Label, Schema


class _State(NamedTuple):
    forest: ForestState
    mistakes: sketch.SketchState
    counts: Counts


class VFCSMOTE(Learner):
    """VFC-SMOTE (Bernardo & Della Valle 2021), for two classes.

    It stores no rows. A tree summarises those that an `ARF` gets wrong even after learning them,
    and rows of the smaller class are drawn from its leaves until the classes are level. The forest
    is emptied when its errors rise.

    Parameters
    ----------
    n_estimators : int, default=10
        The number of trees.
    random_state : int, default=None
        The seed of its draws.
    positive : label, default=None
        The class that probabilities are about. By default, the rarest.
    max_megabytes : float, default=512
        The bound on all its trees. A tree that has used its part stops splitting, and goes on
        learning in its leaves.

    Examples
    --------
    >>> model = VFCSMOTE(random_state=1).fit([[0.0], [1.0]] * 9, [0, 1] * 9)
    >>> model.predict([[1.0]]).tolist()
    [1]
    """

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
        forest = within.new_forest(self.n_estimators, schema, self.seed_, megabytes_of(self))
        return _State(forest, sketch.new_sketch(schema, self.seed_), new_counts())

    def _score_then_learn(self, X: Floats, y: Ints, w: Floats, scores: Floats) -> None:
        forest, mistakes, counts = self.state_
        inner = within.inner_of(forest, self.schema_, self.seed_)
        _level(forest.trees.forest, inner, mistakes.for_kernels(), counts, Rows(X, y, w, scores))


@entry_kernel
def _level(
    forest: Forest, inner: within.Inner, mistakes: sketch.Sketch, counts: Counts, rows: Rows
) -> None:
    for i in range(len(rows.y)):
        x, y = rows.X[i], rows.y[i]
        within.score_then_learn(forest, inner, x, y, rows.w[i])
        within.copy_scores(inner, rows.scores[i])
        if y != UNLABELLED:
            within.score(forest, inner, x)
            is_error = best_class(inner.lesson.scores[0]) != y
            if is_error:
                sketch.learn(mistakes, x, y, rows.w[i], _next_key(inner))
            if count(counts, y, is_error):
                within.forget_all(forest, inner)
            _top_up(forest, inner, mistakes, counts)


@inlined
def _next_key(inner: within.Inner) -> int:
    """It differs from those of the forest's own draws."""
    return subkey(inner.key, -1 - inner.members.n_steps[0])


@inlined
def _top_up(forest: Forest, inner: within.Inner, mistakes: sketch.Sketch, counts: Counts) -> None:
    smaller, real, made = smaller_class(counts), counts.real, counts.made
    while (
        FEWEST_TO_MAKE_FROM < real[smaller] < real[1 - smaller] + made[1 - smaller] - made[smaller]
    ):
        if not sketch.make_row(mistakes, smaller, subkey(_next_key(inner), 2**40)):
            break
        within.score_then_learn(forest, inner, mistakes.made, smaller, 1.0)
        made[smaller] += 1.0
