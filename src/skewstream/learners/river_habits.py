"""What River's pipelines and evaluators expect of a classifier, beyond the `_one` methods."""

import copy
import pickle
import sys
from typing import Any, Self

from sklearn.base import clone


class RiverHabits:
    _supervised = True

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        # River tests for its own base class. We neither need it nor take the time to import it.
        if river_base := sys.modules.get("river.base"):
            river_base.Classifier.register(RiverHabits)
        return super().__new__(cls)

    def clone(
        self, new_params: dict[str, Any] | None = None, include_attributes: bool = False
    ) -> Self:
        """A copy with the same parameters, and with what it has learned only if asked."""
        copied: Any = copy.deepcopy(self) if include_attributes else clone(self)
        return copied.set_params(**new_params or {})

    def _get_params(self) -> dict[str, Any]:
        return self.get_params(deep=False)  # type: ignore[attr-defined]

    @property
    def _multiclass(self) -> bool:
        return self.multiclass  # type: ignore[attr-defined]

    @property
    def _raw_memory_usage(self) -> int:
        return len(pickle.dumps(self))
