"""Card payments as a bank's raw log has them: who paid how much, where and when."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from skewstream.arrays import Floats, Ints
from skewstream.durations import SECONDS_IN
from skewstream.formats.options import ReadOptions
from skewstream.parameters import require_count, require_range
from skewstream.streams.base import Block, Outline
from skewstream.streams.scenarios.base import Generated
from skewstream.streams.table import TableStream
from skewstream.streams.writing import FramesTable

NAME = "Payments"

_DAY, _HOUR = SECONDS_IN["d"], SECONDS_IN["h"]
_START = datetime(2026, 1, 5, tzinfo=UTC).timestamp()
_COLUMNS = ReadOptions(
    target="fraud",
    positive=1,
    id="payment",
    time="paid_at",
    label_time="known_at",
    entity=("customer", "terminal"),
)

_PAYMENTS_A_DAY = 2.0  # of the average customer
_USUAL_TERMINALS, _SHARE_ELSEWHERE = 8, 0.1

# Each day a terminal has this chance of being compromised, for so many days. In that spell, this
# share of its payments are frauds, and nothing in a single payment shows it.
_TERMINAL_RISK, _TERMINAL_DAYS, _TERMINAL_FRAUD_SHARE = 0.0004, (14, 35), 0.8
# A stolen card is used this often a day, at any hour, for several times its owner's amounts.
_CARD_RISK, _CARD_DAYS, _THEFTS_A_DAY, _THEFT_FACTOR = 0.001, (1, 6), 3.0, 4.0


class _Town(NamedTuple):
    activity: Floats  # per customer, as are the others
    usual_amounts: Floats
    usual_terminals: Ints


@dataclass(frozen=True)
class Payments(Generated):
    """Customers pay at terminals, some cards and terminals are compromised, and labels come late.

    One payment alone says little. The signal lies in its customer's and its terminal's history.

    Parameters
    ----------
    n_rows : int, default=200_000
        The number of payments.
    n_customers : int, default=1_000
        Each makes about two payments a day, mostly at a few terminals.
    n_terminals : int, default=500
        The number of terminals.
    label_days : float, default=7
        A payment is cleared after this many days, and a fraud is reported at any time until then.
    seed : int, default=1
        The same seed gives the same rows.
    name : str, default="Payments"
        What reports call it.

    Examples
    --------
    >>> [entity.name for entity in Payments(n_rows=2_000).history.entities]
    ['customer', 'terminal']
    """

    n_rows: int = 200_000
    n_customers: int = 1_000
    n_terminals: int = 500
    label_days: float = 7
    seed: int = 1
    name: str = NAME

    options = _COLUMNS
    entities = tuple(_COLUMNS.entity)
    has_times = has_dates = has_label_times = True
    seconds_per_unit = 1.0
    is_benchmark = False  # It stands in for a user's log.

    def __post_init__(self) -> None:
        require_count(self, n_rows=(100, 10**9), seed=(0, 2**63 - 1))
        require_count(self, n_customers=(10, 10**7), n_terminals=(10, 10**7))
        require_range(self, label_days=(0, 3_650))

    @property
    def table(self) -> FramesTable:
        return FramesTable(self.name, self.log)

    @cached_property
    def _stream(self) -> TableStream:
        """It is read like a user's log, so that it equals the file that `generate` writes."""
        return TableStream(self.table, self.options)

    @property
    def schema(self) -> Any:  # type: ignore[override]
        return self._stream.schema

    @property
    def history(self) -> Any:  # type: ignore[override]
        return self._stream.history

    @property
    def notes(self) -> tuple[str, ...]:  # type: ignore[override]
        return tuple(self.history.notes())

    def blocks(self) -> Iterator[Block]:
        return self._stream.blocks()

    def outline(self) -> Outline:
        return self._stream.outline()

    def table_stream(self) -> TableStream:
        return self._stream

    def log(self) -> Iterator[pl.DataFrame]:
        """The raw rows, some days at a time."""
        held, n_held, n_given = [], 0, 0
        for day in self._days():
            held.append(day)
            n_held += len(day)
            if n_held >= min(2**16, self.n_rows - n_given):
                part = pl.concat(held)[: self.n_rows - n_given]
                yield part.select(pl.int_range(pl.len()).alias("payment") + n_given, pl.all())
                held, n_held, n_given = [], 0, n_given + len(part)
            if n_given == self.n_rows:
                return

    def _days(self) -> Iterator[pl.DataFrame]:
        random, n_customers = np.random.default_rng(self.seed), self.n_customers
        town = _Town(
            random.gamma(3, _PAYMENTS_A_DAY / 3, n_customers),
            random.lognormal(3.3, 0.8, n_customers),
            random.integers(self.n_terminals, size=(n_customers, _USUAL_TERMINALS)),
        )
        # How many more days each card and each terminal stays compromised.
        cards, terminals = np.zeros(n_customers, int), np.zeros(self.n_terminals, int)
        for day in range(self.n_rows):
            for days_left, risk, spell in (
                (cards, _CARD_RISK, _CARD_DAYS),
                (terminals, _TERMINAL_RISK, _TERMINAL_DAYS),
            ):
                days_left[days_left > 0] -= 1
                is_hit = random.random(len(days_left)) < risk
                days_left[is_hit] = random.integers(*spell, size=is_hit.sum())
            yield self._day(random, town, day, np.flatnonzero(cards), terminals > 0)

    def _day(
        self, random: np.random.Generator, town: _Town, day: int, stolen: Ints, is_compromised: Any
    ) -> pl.DataFrame:
        owners = np.arange(self.n_customers).repeat(random.poisson(town.activity))
        customers = np.r_[owners, stolen.repeat(random.poisson(_THEFTS_A_DAY, len(stolen)))]
        n_rows = len(customers)
        is_theft = np.arange(n_rows) >= len(owners)
        terminals = np.where(
            is_theft | (random.random(n_rows) < _SHARE_ELSEWHERE),
            random.integers(self.n_terminals, size=n_rows),
            town.usual_terminals[customers, random.integers(_USUAL_TERMINALS, size=n_rows)],
        )
        hours = np.where(is_theft, random.uniform(0, 24, n_rows), random.normal(14, 4, n_rows) % 24)
        amounts = town.usual_amounts[customers] * random.lognormal(0, 0.5, n_rows)
        is_skimmed = is_compromised[terminals] & (random.random(n_rows) < _TERMINAL_FRAUD_SHARE)
        is_fraud = is_theft | is_skimmed
        paid_at = _START + day * _DAY + np.floor(hours * _HOUR)
        waits = self.label_days * _DAY * np.where(is_fraud, random.uniform(0.1, 1, n_rows), 1)
        return pl.DataFrame(
            {
                "paid_at": pl.from_epoch(pl.Series(paid_at).cast(pl.Int64)),
                "customer": customers + 1,
                "terminal": terminals + 1,
                "amount": np.where(is_theft, _THEFT_FACTOR * amounts, amounts).round(2),
                "known_at": pl.from_epoch(pl.Series(paid_at + waits).cast(pl.Int64)),
                "fraud": is_fraud.astype(np.int64),
            }
        ).sort("paid_at", maintain_order=True)
