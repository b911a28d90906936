"""An expert: the boosted trees, which keep their own memory of rows as they came."""

from typing import NamedTuple

from skewstream.arrays import Floats32
from skewstream.learners.boosting.booster import Booster
from skewstream.learners.memory.lessons import Lesson, Recollection

FIRST_WEIGHTS = (0.8,)


class BoostedExpert(NamedTuple):
    booster: Booster

    def opine_then_learn(self, lesson: Lesson, opinions: Floats32, column: int) -> None:
        self.booster.opine_then_learn(lesson.key, lesson.turns, opinions, column)

    def recall(self, memory: Recollection) -> None:
        """Trees need no scales."""
