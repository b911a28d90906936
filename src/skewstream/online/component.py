"""What learners and detectors have in common: parameters, a seed, and a state that can be saved."""

import copy
import secrets
from abc import ABC, abstractmethod
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator

from skewstream.errors import InputError
from skewstream.parameters import Constraints, check_parameters
from skewstream.schema import Schema


class Component(BaseEstimator, ABC):
    schema_: Schema
    seed_: int
    state_: Any
    _constraints: ClassVar[Constraints] = {}

    @abstractmethod
    def _new_state(self, schema: Schema) -> Any:
        """Return all that will be learned, as yet empty.

        To be saved, this must nest only NamedTuples, dataclasses, lists, components and arrays.
        Random draws are keyed by `self.seed_`.
        """

    def start(self, schema: Schema, seed: int | None = None) -> Self:
        """Forget everything and prepare for `schema`. `seed` serves if `random_state` is None."""
        check_parameters(self)
        seeds = (getattr(self, "random_state", None), seed, secrets.randbits(62))
        chosen = next(seed for seed in seeds if seed is not None)
        if isinstance(chosen, np.random.RandomState | np.random.Generator):
            chosen = int.from_bytes(chosen.bytes(8))
        if not isinstance(chosen, Integral):
            raise InputError(
                f"random_state must be a whole number, a RandomState or None, not {chosen!r}"
            )
        self.schema_, self.seed_ = schema, int(chosen) % 2**63
        self.state_ = self._new_state(schema)
        return self

    def __setstate__(self, state: dict[str, Any]) -> None:
        # joblib and Dask may unpickle arrays as read-only memory, and kernels write to theirs.
        super().__setstate__(copy.deepcopy(state))
