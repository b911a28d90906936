"""The expert "trees": the booster of `boosted`, which keeps unscaled rows in its own memory."""

from typing import NamedTuple

from skewstream.arrays import Floats32
from skewstream.learners.boosting.booster import Booster
from skewstream.learners.memory.expert import ScaledMemory, ScaledTurns

FIRST_WEIGHTS = (0.8,)


class BoostedExpert(NamedTuple):
    """A `Booster` with the methods of an `Expert`."""

    booster: Booster

    def opine_then_learn(self, batch: ScaledTurns, opinions: Floats32, column: int) -> None:
        self.booster.opine_then_learn(batch.key, batch.turns, opinions, column)

    def reload(self, memory: ScaledMemory) -> None:
        """Do nothing, since trees do not depend on the scales."""
