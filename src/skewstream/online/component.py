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
    """The base class of learners and detectors.

    As in scikit-learn, `__init__` only stores the parameters. `start` checks them against the
    class's `_constraints`, and makes the state.

    Attributes
    ----------
    schema_ : Schema
        The features and the classes that it was started on.
    seed_ : int
        The key of all its random draws.
    state_ : object
        All that it has learned.
    """

    schema_: Schema
    seed_: int
    state_: Any
    _constraints: ClassVar[Constraints] = {}

    @abstractmethod
    def _new_state(self, schema: Schema) -> Any:
        """Return the state before any row has been learned. It is kept as `self.state_`.

        For a model file to hold it, it must nest only NamedTuples, dataclasses, lists, components
        and arrays. Random draws should follow from `self.seed_`, which is already set.

        Parameters
        ----------
        schema : Schema
            The features and the classes of the rows that will come.
        """

    def start(self, schema: Schema, seed: int | None = None) -> Self:
        """Forget everything, and prepare for rows of `schema`.

        Parameters
        ----------
        schema : Schema
            The features and the classes.
        seed : int, default=None
            The seed to use if `random_state` is None. Without either, a fresh one is drawn.

        Returns
        -------
        self
        """
        check_parameters(self)
        chosen = getattr(self, "random_state", None)
        if chosen is None:
            chosen = secrets.randbits(62) if seed is None else seed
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
