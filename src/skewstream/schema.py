"""What the columns and labels of a stream are, and how they are encoded.

An encoded row is a float64 vector: a number as it is, a category as its index in
`Feature.categories`, a missing value as NaN. An encoded label is its index in `Schema.classes`.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from skewstream.arrays import Ints
from skewstream.errors import InputError

Label = str | int | float | bool

UNLABELLED = -1
NEGATIVE, POSITIVE = 0, 1

MAX_FEATURES = 50_000
MAX_CLASSES = 1_000
LARGEST_NUMBER = 1e100  # so that sums of squares stay finite

# A model tells this many codes of one feature apart; later categories share the last code.
CATEGORY_SLOTS = 256


def rows_per_block(n_features: int) -> int:
    """How many encoded rows take about 8 MB."""
    return min(max(2**20 // max(n_features, 1), 16), 2**16)


@dataclass(frozen=True)
class Feature:
    """One column of a stream, which holds either numbers or categories.

    Parameters
    ----------
    name : str
        The column's name.
    categories : tuple of str, default=None
        The categories in the order of their codes, or None for a numeric feature. With an empty
        tuple, a model numbers them itself as they first appear.
    switch : str, default=None
        The name of another feature that is 0 while this one seems to be of no use. A model is free
        to pass over this one then.

    Examples
    --------
    >>> Feature("amount").categories is None
    True
    >>> Feature("channel", categories=("shop", "web")).slots  # One is for new categories.
    3
    """

    name: str
    categories: tuple[str, ...] | None = None
    switch: str | None = None

    @property
    def slots(self) -> int:
        """How many codes a model keeps room for; 0 if numeric."""
        if self.categories is None:
            return 0
        return min(len(self.categories) + 1, CATEGORY_SLOTS) if self.categories else CATEGORY_SLOTS


@dataclass(frozen=True)
class Schema:
    """The features and classes of a stream. The positive class is `classes[1]`.

    Parameters
    ----------
    features : tuple of Feature
        The columns of an encoded row, in order.
    classes : tuple, default=(0, 1)
        The labels, in the order of their codes.
    target : str, default="y"
        The name of the label's column.
    positive_is_known : bool, default=True
        False if nobody named the positive class and the rows did not show which is the rarest.
        A model whose alerts depend on that class refuses such a schema.

    Examples
    --------
    >>> schema = Schema((Feature("amount"), Feature("channel", ("shop", "web"))), ("ok", "fraud"))
    >>> schema.names, schema.positive
    (['amount', 'channel'], 'fraud')
    """

    features: tuple[Feature, ...]
    classes: tuple[Label, ...] = (0, 1)
    target: str = "y"
    positive_is_known: bool = True

    def __post_init__(self) -> None:
        if len(self.features) > MAX_FEATURES:
            raise InputError(f"{len(self.features):,} features; the limit is {MAX_FEATURES:,}")
        if len(self.classes) > MAX_CLASSES:
            raise InputError(f"{len(self.classes):,} classes; the limit is {MAX_CLASSES:,}")

    @classmethod
    def numeric(cls, n_features: int, classes: tuple[Label, ...] = (0, 1)) -> Schema:
        """Make a schema of numeric features named x0, x1 and so on.

        Parameters
        ----------
        n_features : int
            The number of features.
        classes : tuple, default=(0, 1)
            The labels, in the order of their codes.
        """
        return cls(tuple(Feature(f"x{j}") for j in range(n_features)), classes)

    @property
    def names(self) -> list[str]:
        """The names of the features."""
        return [feature.name for feature in self.features]

    @property
    def n_features(self) -> int:
        """The number of features."""
        return len(self.features)

    @cached_property
    def n_classes(self) -> int:
        """The number of classes: at least two, as a stream may not have shown its second yet."""
        return max(len(self.classes), 2)

    @property
    def positive(self) -> Label:
        """The label of the class that matters."""
        return self.classes[POSITIVE]

    @property
    def switches(self) -> Ints:
        """The place of each feature's switch, or -1."""
        places = {name: j for j, name in enumerate(self.names)}
        return np.array([places.get(feature.switch or "", -1) for feature in self.features])

    @property
    def slots(self) -> Ints:
        """How many codes a model keeps room for in each feature; 0 for a numeric one."""
        return np.array([feature.slots for feature in self.features], dtype=np.int64)
