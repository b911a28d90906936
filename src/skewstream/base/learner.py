"""The base class of every model."""

from skewstream.base.river_habits import RiverHabits
from skewstream.base.scikit_learn_habits import ScikitLearnHabits


class Learner(ScikitLearnHabits, RiverHabits):
    """A classifier that learns row by row, with the methods of scikit-learn and of River.

    A subclass stores its parameters in `__init__`, and writes `_new_state` and `_score_then_learn`.

    Every built-in model takes `positive`, the class that its probabilities, budget and costs are
    about. By default that is the rarest class. Where the first rows do not show which that is, it
    is the 1, True or "yes" of such a pair. Failing that too, a model with an operating point asks
    for `positive`, and any other follows the rarest class over its first 10,000 rows.
    """
