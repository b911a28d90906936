"""One stage of a chain: a concept, and the shares of its classes."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from skewstream.calls import suggestion
from skewstream.errors import InputError
from skewstream.parameters import require_choice, require_count, require_range
from skewstream.schema import MAX_CLASSES, Feature
from skewstream.streams.scenarios.classic.rules import ASSET_VALUES, TREE_VALUES


def _numbers(count: int, first: int = 0) -> tuple[Feature, ...]:
    return tuple(Feature(f"x{j}") for j in range(first, first + count))


def _category(name: str, n_values: int) -> Feature:
    return Feature(name, tuple(f"v{value}" for value in range(n_values)))


class _Generator(NamedTuple):
    n_functions: int = 1
    noise: float = 0.0
    features: tuple[Feature, ...] = ()  # unless the stage says how many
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
    return next((own for own in GENERATORS if own.lower() == str(name).lower()), None)


@dataclass(frozen=True)
class Stage:
    """A concept of one of the classic generators, and the shares of its classes.

    Parameters
    ----------
    generator : str
        Agrawal, AssetNegotiation, Brzezinski, Hyperplane, Mixed, RandomRBF, RandomTree, SEA, Sine
        or Text.
    shares : tuple of float, default=(1, 1)
        A weight for each class. Hyperplane, RandomRBF and RandomTree take more than two.
    function : int, default=1
        The rule of Agrawal or AssetNegotiation (1 to 5), SEA or Sine (1 to 4), or Mixed (1 or 2).
    concept : int, default=1
        For the other generators, stages with the same number have the same random concept.
    noise : float, default=None
        The share of labels that are flipped or, for Agrawal, how far numbers are moved. By default
        it is 0.1 for SEA, 0.05 for Agrawal, AssetNegotiation and Hyperplane, and otherwise 0.
    n_features : int, default=10
        For Hyperplane, RandomRBF and RandomTree.
    n_categorical, depth : int, default=5
        How many of a RandomTree's features are categories, and the depth of its deepest leaves.
    n_centroids : int, default=50
        For RandomRBF.
    moving : bool, default=False
        Whether a Hyperplane's weights move with every row that is drawn.
    n_clusters, borderline, rare : default=1, 0 and 0
        For Brzezinski: the minority's clusters, and its shares of those two types.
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

    def __post_init__(self) -> None:
        if not (name := generator_named(self.generator)):
            hint = (
                suggestion(str(self.generator), GENERATORS)
                or f" There are {', '.join(GENERATORS)}."
            )
            raise InputError(f"there is no generator {self.generator!r}.{hint}")
        object.__setattr__(self, "generator", name)
        object.__setattr__(self, "shares", self._checked_shares())
        require_count(self, function=(1, GENERATORS[name].n_functions), concept=(0, 2**62))
        require_count(self, n_features=(2, 10_000), n_centroids=(len(self.shares), 10**5))
        require_count(self, depth=(1, 12), n_clusters=(1, 200), n_categorical=(0, 10))
        require_range(self, borderline=(0, 1), rare=(0, 1.000001 - self.borderline))
        require_choice(self, moving=(False, True))
        if self.noise is not None:
            require_range(self, noise=(0, 1))
        if name == "RandomTree":
            require_count(self, n_categorical=(0, self.n_features - 1))

    def _checked_shares(self) -> tuple[float, ...]:
        most = MAX_CLASSES if GENERATORS[self.generator].takes_many_classes else 2
        shares = self.shares if isinstance(self.shares, list | tuple) else ()
        are_weights = all(isinstance(own, int | float) and 0 <= own < 1e300 for own in shares)
        if not (2 <= len(shares) <= most and are_weights and sum(shares) > 0):
            count = "two" if most == 2 else "two or more"
            raise InputError(f"{self.generator}: shares must be {count} weights, such as (95, 5)")
        return tuple(shares)

    @property
    def noise_or_default(self) -> float:
        return float(GENERATORS[self.generator].noise if self.noise is None else self.noise)

    @property
    def features(self) -> tuple[Feature, ...]:
        n_categorical = self.n_categorical * (self.generator == "RandomTree")
        categories = (_category(f"x{j}", TREE_VALUES) for j in range(n_categorical))
        own = *categories, *_numbers(self.n_features - n_categorical, n_categorical)
        return GENERATORS[self.generator].features or own

    @property
    def class_shares(self) -> tuple[float, ...]:
        return tuple(weight / sum(self.shares) for weight in self.shares)

    def changes_to(self, other: Stage) -> dict[str, str]:
        """The categories of the drift from this stage to another."""
        changes, before, after = {}, self.class_shares, other.class_shares
        if before != after:
            swaps = before[after.index(max(after))] < max(before) and len(set(after)) > 1
            changes["ratio"] = "swap" if swaps else "dynamic"
        if (self.borderline, self.rare) != (other.borderline, other.rare):
            changes["types"] = "dynamic"
        if (
            replace(self, shares=other.shares, borderline=other.borderline, rare=other.rare)
            != other
        ):
            n_more = other.n_clusters - self.n_clusters
            changes["composition"] = "split" if n_more > 0 else "merge" if n_more else "move"
        return changes
