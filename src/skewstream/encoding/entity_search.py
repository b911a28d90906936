"""Finding the columns that name entities: ids that come again, and categories with many values."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from skewstream.arrays import Floats
from skewstream.encoding.screening import (
    CategoryProfile,
    NumberProfiles,
    is_named_like_an_id,
    words_of,
)
from skewstream.formats.header import UNNAMED
from skewstream.formats.table import Cells, Column, Kind
from skewstream.schema import CATEGORY_SLOTS

MOST_FOUND_ENTITIES = 6
# So many first rows settle a log's history features, so that later rows change no earlier answer.
FIRST_ROWS = 1_000

# A column with up to this many values is served well enough as a plain category.
_MOST_PLAIN_CATEGORIES = 30
# A column of whole numbers needs so many values, if its name says that they are ids and if not.
_FEWEST_IDS, _FEWEST_UNNAMED_CODES = 6, 100
_SHORTEST_LONG_CODE = 10**8
# Codes are spread evenly if each tenth of their range has a share of them between these two.
_LEAST_IN_A_TENTH, _MOST_IN_A_TENTH = 0.05, 0.17
_LEAST_SHARE_OF_REPEATS = 0.05
_SAMPLE_SIZE = 4_096

# Whole numbers are codes if their column's name ends in one of these, or in that and a filler.
_ENTITY_WORDS = {
    "account",
    "acct",
    "agent",
    "buyer",
    "card",
    "cardholder",
    "client",
    "cust",
    "customer",
    "device",
    "driver",
    "employee",
    "host",
    "machine",
    "member",
    "merchant",
    "operator",
    "patient",
    "payee",
    "payer",
    "product",
    "sender",
    "recipient",
    "seller",
    "sensor",
    "shop",
    "station",
    "store",
    "supplier",
    "terminal",
    "user",
    "vendor",
}
_FILLER_WORDS = {"no", "nr", "num", "number", "code", "key", "ref"}


class Repetition:
    """Estimates how often a column's values come again, in bounded memory.

    It counts the rows of the values with the lowest hashes, which are a fair sample of all values.
    """

    def __init__(self) -> None:
        self._hashes, self._counts = np.empty(0, np.uint64), np.empty(0)

    def add(self, column: pl.Series) -> None:
        hashes = column.drop_nulls().cast(pl.String).hash(0).to_numpy()
        if len(self._hashes) == _SAMPLE_SIZE:
            hashes = hashes[hashes <= self._hashes[-1]]
        found, places = np.unique(np.r_[self._hashes, hashes], return_inverse=True)
        counts = np.bincount(places, np.r_[self._counts, np.ones(len(hashes))], len(found))
        self._hashes, self._counts = found[:_SAMPLE_SIZE], counts[:_SAMPLE_SIZE].astype(float)

    @property
    def n_sampled(self) -> int:
        """The number of distinct values, up to the sample's size."""
        return len(self._hashes)

    @property
    def share_of_repeats(self) -> float:
        """The share of rows whose value an earlier row had too."""
        return 1 - self.n_sampled / self._counts.sum() if self.n_sampled else 0.0


class EntitySearch:
    """Watches the columns of a table that might name entities."""

    def __init__(self, columns: Iterable[Column]) -> None:
        self._columns = {c.name: c for c in columns if not c.name.startswith(UNNAMED)}
        self._repetitions: dict[str, Repetition] = {}
        self._first_values: dict[str, set] = {}  # of each categorical column
        self._judged: set[str] = set()  # the numeric columns whose first numbers were seen

    def add_numbers(
        self, cells: Cells, names: list[str], X: Floats, profiles: NumberProfiles
    ) -> None:
        """Take in the next rows of the numeric columns. `X` has shape (n_rows, n_names)."""
        for name, numbers in zip(names, X.T, strict=True):
            if name not in self._columns or profiles.has_fractions[profiles.index[name]]:
                continue
            if name not in self._judged:
                self._judged.add(name)
                if is_named_like_an_entity(name) or _look_like_codes(numbers[numbers == numbers]):
                    self._repetitions[name] = Repetition()
            if name in self._repetitions:
                self._repetitions[name].add(cells[name])

    def is_watching(self, name: str) -> bool:
        """Whether this column's values are being sampled, as it may yet prove to be an entity."""
        return name in self._repetitions

    def add_categories(
        self, cells: Cells, name: str, profile: CategoryProfile, n_earlier_rows: int
    ) -> None:
        """Take in the next rows of a categorical column, whose `profile` has them already."""
        if name not in self._columns:
            return
        if n_earlier_rows < FIRST_ROWS:
            first = cells[name][: FIRST_ROWS - n_earlier_rows].drop_nulls()
            self._first_values.setdefault(name, set()).update(first.unique().to_list())
        if self._has_many_categories(name, len(profile.first_seen)):
            self._repetitions.setdefault(name, Repetition()).add(cells[name])

    def _has_many_categories(self, name: str, n_categories: int) -> bool:
        """Whether a column has enough categories to be watched as a possible entity.

        The first rows decide, unless it is named like an id or has more than a model tells apart.
        """
        if n_categories >= (_FEWEST_IDS if is_named_like_an_id(name) else CATEGORY_SLOTS):
            return True
        # A header that lists its categories is a benchmark's, to be taken as it is published.
        is_listed = bool(self._columns[name].categories)
        return not is_listed and len(self._first_values.get(name, ())) > _MOST_PLAIN_CATEGORIES

    def entities(
        self,
        kinds: dict[str, Kind | None],
        numbers: NumberProfiles,
        categories: dict[str, CategoryProfile],
        has_times: bool,
        has_named_entities: bool,
    ) -> list[str]:
        """The columns that name entities, once all rows have been seen.

        If there are too many, those that are named like entities go first, and then those whose
        values come again most.
        """

        def is_entity(name: str) -> bool:
            repetition = self._repetitions[name]
            # A row's own id does not come again, even if a few rows were exported twice.
            if repetition.share_of_repeats <= _LEAST_SHARE_OF_REPEATS:
                return False
            if kinds[name] is Kind.CATEGORY:
                return not categories[name].holds_sentences
            fewest = _FEWEST_IDS if is_named_like_an_entity(name) else _FEWEST_UNNAMED_CODES
            is_whole = not numbers.has_fractions[numbers.index[name]]
            reason = numbers.reason_to_leave_out(name)
            is_code = reason in (None, "an id") and not numbers.counts_rows(name)
            return is_whole and is_code and repetition.n_sampled >= fewest

        names = [name for name in self._columns if name in self._repetitions and is_entity(name)]
        best = sorted(
            names,
            key=lambda n: (not is_named_like_an_entity(n), -self._repetitions[n].share_of_repeats),
        )
        if has_times and (best or has_named_entities):
            # In an event log, things also happen to airports, regions and other groups of entities.
            sizes = {name: len(values) for name, values in self._first_values.items()}
            groups = [n for n, size in sizes.items() if 2 < size <= _MOST_PLAIN_CATEGORIES]
            best += [name for name in sorted(groups, key=lambda n: -sizes[n]) if name not in best]
        return best[:MOST_FOUND_ENTITIES]


def is_named_like_an_entity(name: str) -> bool:
    """Whether this is a name such as "customer", "card no" or "terminal_id"."""
    words = words_of(name)
    last = words[-2] if len(words) > 1 and words[-1] in _FILLER_WORDS else words[-1]
    return is_named_like_an_id(name) or last in _ENTITY_WORDS


def _look_like_codes(numbers: Floats) -> bool:
    """Whether a column's first whole numbers name things rather than measure them.

    Measurements crowd round their usual size. Codes are dealt out evenly over their range, or are
    all very long.
    """
    if not len(numbers) or numbers.min() < 0 or np.ptp(numbers) < _FEWEST_UNNAMED_CODES:
        return False
    if len(np.unique(numbers)) < _FEWEST_UNNAMED_CODES:
        return False
    if numbers.min() >= _SHORTEST_LONG_CODE:
        return True
    tenths = np.histogram(numbers, bins=10)[0] / len(numbers)
    return bool(tenths.min() > _LEAST_IN_A_TENTH and tenths.max() < _MOST_IN_A_TENTH)
