"""One pass over a table that checks every cell and settles its encoder, before any model runs."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from skewstream.arrays import Floats
from skewstream.encoding.classes import (
    Classes,
    Ranking,
    count_classes,
    find_label,
    label_key,
    rank_against,
    rank_classes,
    rank_with_unreported,
    typed_labels,
)
from skewstream.encoding.columns import ColumnReader, whole_rows
from skewstream.encoding.distinct import Distinct
from skewstream.encoding.encoder import Encoder
from skewstream.encoding.entity_search import EntitySearch, is_named_like_an_entity
from skewstream.encoding.parsed import ParsedPart
from skewstream.encoding.roles import assign_roles, left_out_note
from skewstream.encoding.screening import MAX_CATEGORIES, CategoryProfile, NumberProfiles
from skewstream.encoding.times import TimeReader, TimeStyle
from skewstream.encoding.timing import TimingSurvey
from skewstream.errors import InputError
from skewstream.formats.header import NUMBERED, UNNAMED
from skewstream.formats.options import ReadOptions
from skewstream.formats.series import is_null
from skewstream.formats.spool import SourceSpool
from skewstream.formats.table import Cells, Kind, Table
from skewstream.schema import MAX_CLASSES, Feature, Schema

# Why a column is left out, for the kinds that are never features unasked.
_REASONS = {None: "empty", Kind.TIME: "a time", Kind.OTHER: "neither numbers nor categories"}
_MOST_GUESSED_CLASSES = 30  # With more, the guess at the label's column was probably wrong.


class Survey:
    """What a table holds. A column's kind is settled by the first values that it shows.

    Attributes
    ----------
    roles : Roles
        The part that each column plays, and why those that are no features were left out.
    reader : ColumnReader
        It has the decimal mark that the table has shown.
    timing : TimingSurvey
        What is known of the rows' times.
    n_rows : int
        The number of rows, without a last one that is cut off.
    ranking : Ranking
        The classes and their sizes.
    entities : tuple of str
        The columns that name entities, be they found or named by the user.
    schema : Schema
        The features with all their categories, and the classes.
    """

    def __init__(self, table: Table, options: ReadOptions) -> None:
        self.table, self.options = table, options
        self.roles = roles = assign_roles(table, options)
        self.reader = ColumnReader(table, options)
        self.timing = TimingSurvey(self.reader, roles, options)
        self.n_rows = 0
        self._kinds = dict(roles.candidates)
        self._numbers = NumberProfiles(list(roles.candidates))
        self._categories = {name: CategoryProfile() for name in roles.candidates}
        self._ids = {*roles.entities, *filter(is_named_like_an_entity, table.columns)} - roles.kept
        self._codes_with_letters: set[str] = set()
        self._labels: Counter[str] = Counter()
        self._dates: dict[str, TimeReader] = {}  # for the times that the user keeps as numbers
        searched = roles.candidates.keys() - roles.kept if options.history else ()
        self._search = EntitySearch(c for name, c in table.columns.items() if name in searched)
        self._plain_numeric: set[str] = set()  # the columns whose text is no longer needed
        self._parsed: SourceSpool[ParsedPart] = SourceSpool(table.text_file)
        self._parsed_with: str | None = None  # the decimal mark of what is in the spool

        label_is_last = roles.target == next(reversed(table.columns))
        for cells in whole_rows(table, self._labels if label_is_last else (), self._plain_numeric):
            self._add(cells)
        if not self.n_rows:
            raise table.error("there are no rows of data")

        self.ranking = self._rank_classes()
        self.timing.require_times_of_positives(self.ranking.labels)
        found = self._search.entities(
            self._kinds,
            self._numbers,
            self._categories,
            has_times=bool(self.timing.times),
            has_named_entities=bool(roles.entities),
        )
        self.entities = tuple(n for n in table.columns if n in found or n in roles.entities)
        classes = tuple(typed_labels(self.ranking.labels))
        self.schema = Schema(
            self._choose_features(), classes, roles.target, self.ranking.positive_is_known
        )
        # These may be large, and a stream keeps its survey.
        del self._numbers, self._categories, self._search

    def parsed_parts(self) -> Iterator[Cells] | None:
        """The surveyed rows, for the encoder. None if they must be read from the table again."""
        if not self._parsed.is_usable:
            return None
        return (part.cells(self.table) for part in self._parsed)

    def _add(self, cells: Cells) -> None:
        """Check and profile the next part of the table."""
        labels = self.reader.texts(cells, self.roles.target)
        self._count_labels(labels)
        times = self.timing.add(cells, labels)
        self._settle_kinds(cells)
        numeric = [name for name, kind in self._kinds.items() if kind is Kind.NUMBER]
        X = self.reader.numbers(cells, numeric, order="fortran")
        self._numbers.add(numeric, X)
        self._search.add_numbers(cells, numeric, X, self._numbers)
        spellings = {self.roles.target: labels}
        for name, kind in self._kinds.items():
            if kind is Kind.TIME and name in self.roles.kept:
                style = TimeStyle(None if self.timing.times else self.options.time_format)
                self._dates.setdefault(name, TimeReader(self.reader, name, style)).read(cells)
            if found := self._add_categories(cells, name, kind, times):
                spellings[name] = found
        self.n_rows += len(cells)

        plain = [name for name in numeric if not self._may_name_entities(name)]
        if self.table.text_file:
            self._keep_parsed(cells, numeric, X, spellings, plain)
        self._plain_numeric.clear()
        if self.reader.may_take_points(self.table):
            self._plain_numeric.update(plain)

    def _settle_kinds(self, cells: Cells) -> None:
        for name, kind in self._kinds.items():
            self._kinds[name] = kind or self.reader.kind(cells, name)
            if self._kinds[name] is Kind.NUMBER and self._holds_codes_with_letters(cells, name):
                self._kinds[name] = Kind.CATEGORY
                self._codes_with_letters.add(name)

    def _add_categories(
        self, cells: Cells, name: str, kind: Kind | None, times: Floats | None
    ) -> Distinct | None:
        """Profile a column that is or may be categorical. Returns its spellings if it read them."""
        profile, spellings = self._categories[name], None
        # While its kind is open, a column's "NA" may yet turn out to be a category.
        may_be_text = kind is None and cells[name].dtype == pl.String
        if (kind is Kind.CATEGORY or may_be_text) and not profile.is_over_limit:
            spellings = self.reader.texts(cells, name)
            found = self.reader.categories_of(spellings, cells, name)
            profile.add(found, self.n_rows, times if self.options.sort else None)
        if kind is Kind.CATEGORY:
            self._search.add_categories(cells, name, profile, self.n_rows)
        if profile.is_over_limit and name in self.roles.demanded:
            raise self.table.error(f"it has over {MAX_CATEGORIES:,} categories", column=name)
        return spellings

    def _may_name_entities(self, name: str) -> bool:
        """Such a column is needed as it is written, since 007 and 7 are different keys."""
        return name in self._ids or name in self.roles.entities or self._search.is_watching(name)

    def _keep_parsed(
        self,
        cells: Cells,
        numeric: list[str],
        X: Floats,
        spellings: dict[str, Distinct],
        plain: list[str],
    ) -> None:
        """SourceSpool a part. Of the `plain` columns only the numbers are kept."""
        decimal = self.reader.marks.decimal or "."
        if self._parsed_with not in (None, decimal):  # The earlier rows must be judged again.
            self._parsed.discard()
        self._parsed_with = decimal
        if not self._parsed.is_usable:
            return
        roles = self.roles
        replaced = {*plain, *(name for name in spellings if cells[name].dtype == pl.String)}
        needed = {roles.target, roles.time, roles.label_time, *roles.entities, *roles.candidates}
        raw = [name for name in self.table.columns if name in needed and name not in replaced]
        compact = {name: found.compact() for name, found in spellings.items()}
        self._parsed.add(
            ParsedPart(
                cells.lines, numeric, np.ascontiguousarray(X), compact, raw, cells.select(raw)
            )
        )

    def _holds_codes_with_letters(self, cells: Cells, name: str) -> bool:
        """Whether ids that are mostly digits include one such as "A17", which is no mistake."""
        if name not in self._ids or cells[name].dtype != pl.String:
            return False
        try:
            self.reader.numbers(cells, [name])
        except InputError:
            return True
        return False

    def _count_labels(self, labels: Distinct) -> None:
        counts = labels.counts().items()
        self._labels.update({label: count for label, count in counts if not is_null(label)})
        if len(self._labels) > MAX_CLASSES:
            problem = f"it has over {MAX_CLASSES:,} different labels; name the label with --target"
            raise self.table.error(problem, column=self.roles.target)

    def _rank_classes(self) -> Ranking:
        options, target = self.options, self.roles.target
        declared = self.table.columns[target].categories
        named = [label for label in self._labels if label in (options.positive, options.negative)]
        # The plus drops the classes that have no rows.
        counts = +count_classes(self._labels, self.reader.marks, declared or named)
        is_guessed = not (options.target or declared or self.table.target)
        n_blank = 0 if options.negative_after is None else self.n_rows - counts.total()
        try:
            if options.negative is not None:
                found = find_label(options.negative, counts)
                counts[options.negative if found is None else found] += n_blank
                return rank_against(+counts, options.negative, options.positive)
            if n_blank:
                return rank_with_unreported(counts, n_blank, options.positive)
            if is_guessed and len(counts) > _MOST_GUESSED_CLASSES:
                raise InputError(
                    f"its {len(counts)} values do not look like labels; name the label with "
                    "--target"
                )
            return rank_classes(counts, options.positive)
        except InputError as error:
            raise self.table.error(str(error), column=target) from None

    def _choose_features(self) -> tuple[Feature, ...]:
        """The columns that serve as features. The others join `roles.left_out`."""
        features = []
        for name, kind in self._kinds.items():
            categories = self._categories[name].categories if kind is Kind.CATEGORY else None
            reason = self._reason_to_leave_out(name, kind)
            is_usable = name in self._dates or kind not in (Kind.TIME, Kind.OTHER)
            if reason is None or (is_usable and name in self.roles.demanded):
                features.append(Feature(name, categories))
            else:
                self.roles.left_out[name] = reason
        if not (features or self.entities):
            raise self.table.error(
                f"no column can serve as a feature. {left_out_note(self.table, self.roles)}"
            )
        return tuple(features)

    def _reason_to_leave_out(self, name: str, kind: Kind | None) -> str | None:
        profile = self._categories[name]
        reason: str | None
        if name in self._codes_with_letters:
            reason = "an id"
        elif kind is Kind.NUMBER:
            reason = self._numbers.reason_to_leave_out(name)
        elif kind is not Kind.CATEGORY:
            reason = _REASONS[kind]
        elif profile.first_seen and self.table.columns[name].categories:
            reason = profile.reason_by_name(name)  # Values that a header lists are no free text.
        else:
            reason = profile.reason_to_leave_out(name)
        if name not in self.entities:
            return reason
        # An entity's column may be a feature too, beside its history: if it is categorical, or if
        # only its values suggested codes, since they may be measurements after all.
        is_named = name in self.roles.entities or is_named_like_an_entity(name)
        if reason == "an id" or (is_named and kind is not Kind.CATEGORY):
            return "an entity"
        return reason

    def stream_encoder(self) -> Encoder:
        """An encoder for this very table, all of whose categories are known."""
        classes = Classes(self.schema.classes, None, self.options.negative is not None)
        encoder = Encoder(self.schema, self.reader.marks, classes, most_categories=MAX_CATEGORIES)
        encoder.time_styles = self._time_styles()
        return encoder

    def _time_styles(self) -> dict[str, TimeStyle]:
        readers = [*self._dates.values(), self.timing.times, self.timing.label_times]
        return {reader.name: reader.style for reader in readers if reader}

    def model_encoder(self, widen: Callable[[Schema], Schema]) -> Encoder:
        """An encoder for a model that will see more rows than this table has.

        It is open to new categories, and takes up the columns that are blank so far. `widen` adds
        the features that stages make.
        """
        left_out, kept = self.roles.left_out, {f.name: f for f in self.schema.features}
        blank = [
            name
            for name, kind in self._kinds.items()
            if (left_out.get(name) == "empty" and not name.startswith((UNNAMED, NUMBERED)))
            or (name in kept and kind is None)
        ]
        features = tuple(
            Feature(name, None if name in blank or kept[name].categories is None else ())
            for name in self._kinds
            if name in kept or name in blank
        )
        schema = replace(self.schema, features=features, classes=self._both_classes())
        classes = Classes(schema.classes, None, self.options.negative is not None)
        others = {self.roles.target, *left_out} - set(blank)
        encoder = Encoder(widen(schema), self.reader.marks, classes, blank, others)
        encoder.n_made = len(encoder.names) - len(features)
        encoder.time_styles = self._time_styles()
        return encoder

    def _both_classes(self) -> tuple:
        """A model's classes, of which the positive one must be known even if it has no row yet."""
        seen, positive = self.schema.classes, self.options.positive
        if len(seen) == 1 and positive is None and not isinstance(seen[0], str) and seen[0] <= 0:
            positive = type(seen[0])(1)  # the partner of 0, -1 or False
        if len(seen) == 1 and positive is not None and label_key(positive) != label_key(seen[0]):
            return tuple(typed_labels([seen[0], positive]))
        if len(seen) > 1 and self.schema.positive_is_known:
            return seen
        if not seen:
            problem = "the first rows to learn must have labels"
        elif positive is not None:
            problem = (
                "the first rows to learn must include some that are not positive, unless you name "
                "that other class with --negative"
            )
        else:
            found = f"all are {seen[0]!r}" if len(seen) == 1 else "the rarest classes tie"
            problem = (
                f"the first rows do not show which class is the positive one, as {found}. Name it "
                "with --positive, or name the usual class with --negative"
            )
        raise self.table.error(problem, column=self.roles.target)
