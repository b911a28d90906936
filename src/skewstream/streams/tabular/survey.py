"""One pass over a table that checks every cell and settles its schema, before any model runs."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from skewstream.arrays import Floats
from skewstream.schema import CATEGORY_SLOTS, Feature, Schema
from skewstream.streams.formats.table import Cells, Kind, Table
from skewstream.streams.options import ReadOptions
from skewstream.streams.tabular.labels import LabelReader
from skewstream.streams.tabular.roles import assign_roles
from skewstream.streams.tabular.screening import MAX_CATEGORIES, CategoryProfile, NumberProfiles
from skewstream.streams.tabular.times import TimeReader
from skewstream.streams.tabular.values import ValueReader, whole_rows

_REASONS = {None: "empty", Kind.TIME: "a time", Kind.OTHER: "neither numbers nor categories"}
_MOST_GUESSED_CLASSES = 30


class Survey:
    def __init__(self, table: Table, options: ReadOptions, positive_may_be_absent: bool) -> None:
        self.table, self.options = table, options
        self.roles = roles = assign_roles(table, options)
        self.values = ValueReader(table, dict(roles.candidates), options.decimal)
        self.labels = LabelReader(table, roles.target)
        self.times, self.label_times = (
            TimeReader(table, name, self.values.numbers, options.time_format) if name else None
            for name in (roles.time, roles.label_time)
        )
        self.n_rows = 0
        self.is_sorted = True
        self._latest = -np.inf
        self._numbers = NumberProfiles(list(roles.candidates))
        self._categories = {name: CategoryProfile() for name in roles.candidates}

        is_last = roles.target == next(reversed(table.columns))
        for cells in whole_rows(table, self.labels.spellings if is_last else ()):
            self._add(cells)
        if not self.n_rows:
            raise table.error("there are no rows of data")
        if positive_may_be_absent and options.positive is not None and len(self.labels.counts) == 1:
            self.labels.expect(options.positive)
        self.schema = Schema(self._features(), self._classes(), roles.target)
        del self._numbers, self._categories

    def _add(self, cells: Cells) -> None:
        self.n_rows += len(cells.lines)
        self.values.settle_kinds(cells)
        names = self.values.names_of(Kind.NUMBER)
        self._numbers.add(names, self.values.numbers.read(cells, names))
        for name in self.values.names_of(Kind.CATEGORY):
            if not self._categories[name].is_over_limit:
                self._categories[name].add(self.values.categories(cells, name))
            if self._categories[name].is_over_limit and name in self.roles.demanded:
                raise self.table.error(f"it has over {MAX_CATEGORIES:,} categories", column=name)
        self.labels.count(self.values.categories(cells, self.roles.target))
        if self.times:
            self._check_times(cells, self.times.name, self.times.read(cells))

    def _check_times(self, cells: Cells, name: str, times: Floats) -> None:
        self.table.reject(cells, name, pl.Series(np.isnan(times)), "is no time; each row needs one")
        goes_back = np.diff(times, prepend=self._latest) < 0
        self._latest, self.is_sorted = times[-1], self.is_sorted and not goes_back.any()
        if not self.options.sort:
            problem = "is earlier than the row above; pass --sort to order the rows by time"
            self.table.reject(cells, name, pl.Series(goes_back), problem)
        if self.label_times and self.times:
            known_at, name = self.label_times.read(cells), self.label_times.name
            if self.label_times.is_date not in (None, self.times.is_date):
                raise self.table.error("it must be written like the rows' times", column=name)
            problem = "is earlier than the row's own time"
            self.table.reject(cells, name, pl.Series(known_at < times), problem)
            untimed = pl.Series(np.isnan(known_at)) & self.labels.is_present(cells)
            self.table.reject(cells, name, untimed, "should say when this row's label was known")

    def _features(self) -> tuple[Feature, ...]:
        features = []
        for name, kind in self.values.kinds.items():
            if kind is Kind.CATEGORY:
                profile = self._categories[name]
                reason = profile.reason() if profile.codes else "empty"
                if profile.codes and self.table.columns[name].categories:
                    reason = None
                feature = Feature(name, tuple(profile.codes))
            else:
                reason = self._numbers.reason(name) if kind is Kind.NUMBER else _REASONS[kind]
                feature = Feature(name)
            if reason is None or (
                name in self.roles.demanded and kind not in (Kind.TIME, Kind.OTHER)
            ):
                features.append(feature)
            else:
                self.roles.left_out[name] = reason
        if not features:
            raise self.table.error(f"no column can serve as a feature. {self._left_out_note()}")
        return tuple(features)

    def _classes(self) -> tuple:
        classes = self.labels.settle(self.options.positive)
        declared = self.table.columns[self.roles.target].categories or self.table.target
        if not (self.options.target or declared) and len(classes) > _MOST_GUESSED_CLASSES:
            problem = (
                f"its {len(classes)} values do not look like labels; name the label with --target"
            )
            raise self.table.error(problem, column=self.roles.target)
        return classes

    def _left_out_note(self) -> str:
        left_out = self.roles.left_out
        listed = ", ".join(
            f"{name} ({left_out[name]})" for name in self.table.columns if name in left_out
        )
        return f"Left out: {listed}." if listed else ""

    def notes(self) -> Iterator[str]:
        """What was decided for the user."""
        schema, counts = self.schema, [self.labels.counts[key] for key in self.labels.codes]
        yield from self.table.notes
        guessed = "" if self.options.target else " (choose another with --target)"
        yield f"The label is {schema.target!r}{guessed}."
        if len(counts) > 1:
            why = "" if self.options.positive is not None else ", the rarest (see --positive)"
            yield (
                f"The positive class is {schema.positive!r}{why}: {counts[1]:,} of "
                f"{sum(counts):,} labels, in {len(counts)} classes."
            )
        if unlabelled := self.n_rows - sum(counts):
            yield f"Rows without a label, which are neither scored nor learned: {unlabelled:,}."
        n_categorical = np.count_nonzero(schema.slots)
        yield f"Features: {schema.n_features - n_categorical} numeric, {n_categorical} categorical."
        if self.roles.left_out:
            unasked = set(self.roles.left_out.values()) & {"an id", "a time", "free text"}
            yield self._left_out_note() + " Bring one back with --keep or --categorical." * bool(
                unasked
            )
        for feature in schema.features:
            if len(feature.categories or ()) >= CATEGORY_SLOTS:
                yield (
                    f"{feature.name!r} has {len(feature.categories or ()):,} categories; models "
                    f"tell the first {CATEGORY_SLOTS - 1} apart, and take the others as one."
                )
        if not self.is_sorted:
            yield f"The rows were sorted by {self.roles.time!r}."
