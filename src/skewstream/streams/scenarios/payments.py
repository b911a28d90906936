"""Card payments as a bank's raw log has them: who paid how much, where and when."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np
import polars as pl

from skewstream.arrays import Bools, Floats, Ints
from skewstream.durations import SECONDS_IN
from skewstream.formats.options import ReadOptions
from skewstream.parameters import Constraints, Count, Number, check_parameters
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

_ROWS_PER_FRAME = 2**16

# A customer's mean number of payments a day has a Gamma distribution with this mean and shape.
_PAYMENTS_A_DAY, _ACTIVITY_SHAPE = 2.0, 3
_USUAL_TERMINALS, _SHARE_ELSEWHERE = 8, 0.1
# The logarithm of an amount has this mean, and these deviations between and within customers.
_LOG_AMOUNT, _SPREAD_OF_CUSTOMERS, _SPREAD_OF_PAYMENTS = 3.3, 0.8, 0.5
_BUSIEST_HOUR, _SPREAD_OF_HOURS = 14, 4
_EARLIEST_REPORT = 0.1  # A fraud is known after this part of `label_days` at the soonest.

# Each day a terminal has this chance of being compromised, for so many days. In that spell, this
# share of its payments are frauds, and nothing in a single payment shows it.
_TERMINAL_RISK, _TERMINAL_DAYS, _TERMINAL_FRAUD_SHARE = 0.0004, (14, 35), 0.8
# A stolen card is used this often a day, at any hour, for several times its owner's amounts.
_CARD_RISK, _CARD_DAYS, _THEFTS_A_DAY, _THEFT_FACTOR = 0.001, (1, 6), 3.0, 4.0


class _Habits(NamedTuple):
    """How each customer usually pays."""

    activity: Floats  # (n_customers,): the mean number of payments a day
    usual_amounts: Floats  # (n_customers,)
    usual_terminals: Ints  # (n_customers, _USUAL_TERMINALS)


@dataclass(frozen=True)
class Payments(Generated):
    """A raw log of card payments, in which some cards and terminals are compromised.

    One payment alone says little. The signal lies in its customer's and its terminal's history, and
    labels come late. The columns are `payment`, `paid_at`, `customer`, `terminal`, `amount`,
    `known_at` and `fraud`.

    Parameters
    ----------
    n_rows : int, default=200_000
        The number of payments.
    n_customers : int, default=1_000
        The number of customers. Each makes about two payments a day, mostly at a few terminals.
    n_terminals : int, default=500
        The number of terminals.
    label_days : float, default=7
        An honest payment is cleared after this many days. A fraud is reported at any time from a
        tenth of that until then.
    seed : int, default=1
        The same seed gives the same rows.
    name : str, default="Payments"
        What reports call the stream.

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

    _constraints: ClassVar[Constraints] = {
        "n_rows": Count(100, 10**9),
        "n_customers": Count(10, 10**7),
        "n_terminals": Count(10, 10**7),
        "label_days": Number(0, 3_650),
        "seed": Count(0, 2**63 - 1),
    }

    def __post_init__(self) -> None:
        check_parameters(self)

    @property
    def table(self) -> FramesTable:
        """The raw log as a table, which can be read again and again."""
        return FramesTable(self.name, self.log)

    @cached_property
    def _stream(self) -> TableStream:
        """The log, read like a user's, so that it equals the file that `generate` writes."""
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
        """Return the encoded rows from the start, in blocks."""
        return self._stream.blocks()

    def outline(self) -> Outline:
        return self._stream.outline()

    def table_stream(self) -> TableStream:
        return self._stream

    def log(self) -> Iterator[pl.DataFrame]:
        """Yield the raw log, as Polars frames of some days each.

        Examples
        --------
        >>> pl.concat(Payments(n_rows=500).log()).shape
        (500, 7)
        """
        held, n_held, n_given = [], 0, 0
        for day in self._days():
            held.append(day)
            n_held += len(day)
            if n_held >= min(_ROWS_PER_FRAME, self.n_rows - n_given):
                part = pl.concat(held)[: self.n_rows - n_given]
                yield part.select(pl.int_range(pl.len()).alias("payment") + n_given, pl.all())
                held, n_held, n_given = [], 0, n_given + len(part)
            if n_given == self.n_rows:
                return

    def _days(self) -> Iterator[pl.DataFrame]:
        """Yield each day's payments, for more days than the log needs."""
        random, n_customers = np.random.default_rng(self.seed), self.n_customers
        habits = _Habits(
            random.gamma(_ACTIVITY_SHAPE, _PAYMENTS_A_DAY / _ACTIVITY_SHAPE, n_customers),
            random.lognormal(_LOG_AMOUNT, _SPREAD_OF_CUSTOMERS, n_customers),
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
            yield self._day(random, habits, day, np.flatnonzero(cards), terminals > 0)

    def _day(
        self,
        random: np.random.Generator,
        habits: _Habits,
        day: int,
        stolen: Ints,
        is_compromised: Bools,
    ) -> pl.DataFrame:
        """Return one day's payments in time order.

        stolen : (n_stolen,), the customers whose cards are in a thief's hands
        is_compromised : (n_terminals,)
        """
        owners = np.arange(self.n_customers).repeat(random.poisson(habits.activity))
        customers = np.r_[owners, stolen.repeat(random.poisson(_THEFTS_A_DAY, len(stolen)))]
        n_rows = len(customers)
        is_theft = np.arange(n_rows) >= len(owners)
        terminals = np.where(
            is_theft | (random.random(n_rows) < _SHARE_ELSEWHERE),
            random.integers(self.n_terminals, size=n_rows),
            habits.usual_terminals[customers, random.integers(_USUAL_TERMINALS, size=n_rows)],
        )
        any_hours = random.uniform(0, 24, n_rows)
        usual_hours = random.normal(_BUSIEST_HOUR, _SPREAD_OF_HOURS, n_rows) % 24
        hours = np.where(is_theft, any_hours, usual_hours)
        amounts = habits.usual_amounts[customers] * random.lognormal(0, _SPREAD_OF_PAYMENTS, n_rows)
        is_skimmed = is_compromised[terminals] & (random.random(n_rows) < _TERMINAL_FRAUD_SHARE)
        is_fraud = is_theft | is_skimmed
        paid_at = _START + day * _DAY + np.floor(hours * _HOUR)
        part_of_wait = np.where(is_fraud, random.uniform(_EARLIEST_REPORT, 1, n_rows), 1)
        waits = self.label_days * _DAY * part_of_wait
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
