"""One stage of a chain: a concept, and the shares of its classes."""

from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple

from skewstream.calls import suggestion
from skewstream.errors import InputError
from skewstream.parameters import (
    SHARE,
    Constraints,
    Count,
    Number,
    OrNone,
    check_against,
    check_parameters,
)
from skewstream.schema import MAX_CLASSES, Feature
from skewstream.streams.scenarios.classic.rules import ASSET_VALUES, TREE_VALUES
from skewstream.streams.scenarios.limits import FLAG, N_CLUSTERS, SEED

_ALL_AND_ROUNDING = 1.000001  # Shares that add up to 1 on paper may be a little more as floats.
_LARGEST_WEIGHT = 1e300  # The sum of such weights is still finite.


def _numbers(count: int, first: int = 0) -> tuple[Feature, ...]:
    return tuple(Feature(f"x{j}") for j in range(first, first + count))


def _category(name: str, n_values: int) -> Feature:
    return Feature(name, tuple(f"v{value}" for value in range(n_values)))


class _Generator(NamedTuple):
    """What a stage may ask of a generator, and that generator's defaults."""

    n_functions: int = 1
    noise: float = 0.0
    features: tuple[Feature, ...] = ()  # empty if the stage says how many there are
    takes_many_classes: bool = False


_LOAN_APPLICATION = (
    *map(Feature, ("salary", "commission", "age")),
    *map(_category, ("education", "car", "zipcode"), (5, 20, 9), strict=True),
    *map(Feature, ("house_value", "house_years", "loan")),
)
_OFFER = tuple(
    map(_category, ("colour", "price", "payment", "amount", "delivery"), ASSET_VALUES, strict=True)
)

GENERATORS = {
    "Agrawal": _Generator(5, 0.05, _LOAN_APPLICATION),
    "AssetNegotiation": _Generator(5, 0.05, _OFFER),
    "Brzezinski": _Generator(features=_numbers(5)),
    "Hyperplane": _Generator(noise=0.05, takes_many_classes=True),
    "Mixed": _Generator(2, features=(_category("x0", 2), _category("x1", 2), *_numbers(2, 2))),
    "RandomRBF": _Generator(takes_many_classes=True),
    "RandomTree": _Generator(takes_many_classes=True),
    "SEA": _Generator(4, 0.1, _numbers(3)),
    "Sine": _Generator(4, features=_numbers(4)),
    "Text": _Generator(features=tuple(_category(f"x{j}", 2) for j in range(100))),
}


def generator_named(name: str) -> str | None:
    """Return the proper spelling of a generator's name in any case, or None if there is none."""
    return next((known for known in GENERATORS if known.lower() == str(name).lower()), None)


@dataclass(frozen=True)
class Stage:
    """One stage of a `Chain`: a concept of a classic generator, and the shares of its classes.

    A generator ignores the parameters that are not for it.

    Parameters
    ----------
    generator : str
        Agrawal, AssetNegotiation, Brzezinski, Hyperplane, Mixed, RandomRBF, RandomTree, SEA, Sine
        or Text, in any case.
    shares : tuple of float, default=(1, 1)
        A weight for each class. Hyperplane, RandomRBF and RandomTree take more than two.
    function : int, default=1
        The rule of Agrawal or AssetNegotiation (1 to 5), SEA or Sine (1 to 4), or Mixed (1 or 2).
        For the others it must be 1.
    concept : int, default=1
        The other generators have random concepts. Stages with the same number get the same one.
    noise : float, default=None
        The share of labels that are flipped or, for Agrawal, how far numbers are moved. By default
        it is 0.1 for SEA, 0.05 for Agrawal, AssetNegotiation and Hyperplane, and otherwise 0.
        Brzezinski has none.
    n_features : int, default=10
        The number of features of Hyperplane, RandomRBF and RandomTree.
    n_categorical : int, default=5
        How many of a RandomTree's features are categories, each with five values.
    depth : int, default=5
        The depth of a RandomTree's deepest leaves.
    n_centroids : int, default=50
        The number of a RandomRBF's centroids.
    moving : bool, default=False
        Whether a Hyperplane's weights move with every row that is drawn.
    n_clusters : int, default=1
        The number of the minority's clusters, for Brzezinski.
    borderline : float, default=0.0
        The share of the minority that is borderline, for Brzezinski.
    rare : float, default=0.0
        The share of the minority that is rare, for Brzezinski.

    Examples
    --------
    >>> stage = Stage("sea", shares=(95, 5))
    >>> stage.generator, stage.class_shares, len(stage.features)
    ('SEA', (0.95, 0.05), 3)
    """

    generator: str
    shares: tuple[float, ...] = (1, 1)
    function: int = 1
    concept: int = 1
    noise: float | None = None
    n_features: int = 10
    n_categorical: int = 5
    depth: int = 5
    n_centroids: int = 50
    moving: bool = False
    n_clusters: int = 1
    borderline: float = 0.0
    rare: float = 0.0

    _constraints: ClassVar[Constraints] = {
        "concept": SEED,
        "noise": OrNone(SHARE),
        "n_features": Count(2, 10_000),
        "n_categorical": Count(0, 10),
        "depth": Count(1, 12),
        "moving": FLAG,
        "n_clusters": N_CLUSTERS,
        "borderline": SHARE,
    }

    def __post_init__(self) -> None:
        if not (name := generator_named(self.generator)):
            all_names = f" There are {', '.join(GENERATORS)}."
            hint = suggestion(str(self.generator), GENERATORS) or all_names
            raise InputError(f"there is no generator {self.generator!r}.{hint}")
        object.__setattr__(self, "generator", name)
        object.__setattr__(self, "shares", self._checked_shares())
        check_parameters(self)
        check_against(
            self,
            function=Count(1, GENERATORS[name].n_functions),
            n_centroids=Count(len(self.shares), 10**5),
            rare=Number(0, _ALL_AND_ROUNDING - self.borderline),
        )
        if name == "RandomTree":
            check_against(self, n_categorical=Count(0, self.n_features - 1))

    def _checked_shares(self) -> tuple[float, ...]:
        most = MAX_CLASSES if GENERATORS[self.generator].takes_many_classes else 2
        shares = self.shares if isinstance(self.shares, list | tuple) else ()
        are_weights = all(
            isinstance(weight, int | float) and 0 <= weight < _LARGEST_WEIGHT for weight in shares
        )
        if not (2 <= len(shares) <= most and are_weights and sum(shares) > 0):
            count = "two" if most == 2 else "two or more"
            raise InputError(f"{self.generator}: shares must be {count} weights, such as (95, 5)")
        return tuple(shares)

    @property
    def noise_or_default(self) -> float:
        """The `noise`, or the generator's usual noise if that is None."""
        return float(GENERATORS[self.generator].noise if self.noise is None else self.noise)

    @property
    def features(self) -> tuple[Feature, ...]:
        """The features of the stage's rows."""
        if fixed := GENERATORS[self.generator].features:
            return fixed
        n_categorical = self.n_categorical if self.generator == "RandomTree" else 0
        categories = (_category(f"x{j}", TREE_VALUES) for j in range(n_categorical))
        return *categories, *_numbers(self.n_features - n_categorical, first=n_categorical)

    @property
    def class_shares(self) -> tuple[float, ...]:
        """The `shares`, scaled to add up to 1."""
        return tuple(weight / sum(self.shares) for weight in self.shares)

    def changes_to(self, other: Stage) -> dict[str, str]:
        """Return the categories of the drift from this stage to another.

        Parameters
        ----------
        other : Stage
            The stage that follows.

        Returns
        -------
        dict
            How each of "ratio", "types" and "composition" changes, for those that do.
        """
        changes, before, after = {}, self.class_shares, other.class_shares
        if before != after:
            largest = after.index(max(after))
            has_new_majority = before[largest] < max(before) and len(set(after)) > 1
            changes["ratio"] = "swap" if has_new_majority else "dynamic"
        if (self.borderline, self.rare) != (other.borderline, other.rare):
            changes["types"] = "dynamic"
        rest = replace(self, shares=other.shares, borderline=other.borderline, rare=other.rare)
        if other.n_clusters > self.n_clusters:
            changes["composition"] = "split"
        elif other.n_clusters < self.n_clusters:
            changes["composition"] = "merge"
        elif rest != other:
            changes["composition"] = "move"
        return changes
