"""What a team would find if it looked into the highest scores of each day."""

import numpy as np
import polars as pl

from skewstream.arrays import Floats, Records
from skewstream.encoding.entities import NO_ENTITY
from skewstream.evaluation.bootstrap import N_STRETCHES, resampled_ratio
from skewstream.schema import POSITIVE, UNLABELLED


class DailyTop:
    """Measures what is found among the `n_cases` cases with the highest scores of each day.

    A case is a row or, if the rows have entities, all of one entity's rows of a day. It has the
    highest score of its rows, and is positive if any of them is. Of equal scores, the case that
    began first goes first. A day's rows are held until the next day starts.
    """

    def __init__(self, n_cases: int) -> None:
        self._n_cases = n_cases
        self._held: list[pl.DataFrame] = []
        self._daily_sums: list[pl.DataFrame] = []

    def add(self, stretch: int, scored_rows: Records, scores: Floats) -> None:
        """Take the next rows, and count the days that they bring to an end."""
        names, is_positive = scored_rows.dtype.names or (), scored_rows["truth"] == POSITIVE
        rows = pl.DataFrame(
            {name: scored_rows[name].copy() for name in ("day", "entity") if name in names}
            | {
                "score": scores,
                "positive": is_positive,
                "labelled": scored_rows["truth"] != UNLABELLED,
                "amount": is_positive * (scored_rows["amount"] if "amount" in names else 0.0),
                "stretch": np.full(len(scored_rows), stretch, np.int8),
            }
        )
        n_of_earlier_days = int(scored_rows["day"].searchsorted(scored_rows["day"][-1]))
        if n_of_earlier_days or (
            self._held and self._held[-1]["day"][-1] != scored_rows["day"][-1]
        ):
            self._held.append(rows[:n_of_earlier_days])
            self._count_held_days()
        self._held.append(rows[n_of_earlier_days:])

    def _count_held_days(self) -> None:
        cases, self._held = pl.concat(self._held), []
        if "entity" in cases.columns:
            # A row without an entity is a case by itself, so it gets a key of its own.
            alone = pl.when(pl.col("entity") == NO_ENTITY).then(pl.int_range(pl.len()))
            cases = cases.group_by("day", "entity", alone=alone, maintain_order=True).agg(
                pl.max("score", "positive", "labelled", "stretch"), pl.sum("amount")
            )
        is_top = pl.col("score").neg().rank("ordinal").over("day") <= self._n_cases
        top = pl.col("top")
        sums = cases.with_columns(top=is_top).group_by("day", maintain_order=True)
        self._daily_sums.append(
            sums.agg(
                pl.max("stretch"),
                pl.sum("positive", "amount"),
                judged=(top & pl.col("labelled")).sum(),
                found=(top & pl.col("positive")).sum(),
                found_amount=(top * pl.col("amount")).sum(),
            )
        )

    def measures(self) -> dict[str, Floats]:
        """Return each measure followed by its resamples. Call it once, after the last row."""
        self._count_held_days()
        days = pl.concat(self._daily_sums)

        def ratio(*names: str) -> Floats:
            sums = (np.bincount(days["stretch"], days[name], N_STRETCHES) for name in names)
            return resampled_ratio(*sums)

        return {
            "top_precision": ratio("found", "judged"),
            "top_recall": ratio("found", "positive"),
            "top_amount_share": ratio("found_amount", "amount"),
        }
