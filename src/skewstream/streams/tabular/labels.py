"""Reading labels, so that "Yes ", "yes" and "'YES'" are one class, as are 1 and 1.0."""

import re
from collections import Counter

import polars as pl

from skewstream.arrays import Ints
from skewstream.schema import MAX_CLASSES, UNLABELLED, Label, category_text
from skewstream.streams.formats.table import Cells, Table
from skewstream.streams.tabular.cells import as_categories

NO_LABEL_WORDS = ("na", "n/a", "nan", "null", "#n/a")
_USUALLY_POSITIVE = ("1", "true", "yes", "positive")


def _bare(label: object) -> str:
    return re.sub(r"""^(['"])(.+)\1$""", r"\2", category_text(label).strip()).strip()


def label_key(label: object) -> str:
    """What all spellings of one label have in common."""
    key = " ".join(_bare(label).casefold().split())
    return re.sub(r"^(?:\+|(-))?(\d+)(?:[.,]0+(?:e\+?0+)?)?$", r"\1\2", key)


def typed_labels(spellings: list[str]) -> list[Label]:
    """Whole numbers or booleans, if all of them are."""
    keys = [label_key(spelling) for spelling in spellings]
    if all(re.fullmatch(r"0|-?[1-9]\d{0,17}", key) for key in keys):
        return [int(key) for key in keys]
    if set(keys) <= {"true", "false"}:
        return [key == "true" for key in keys]
    return [_bare(spelling) for spelling in spellings]


class LabelReader:
    """`count` all parts, `settle` the classes, and then `encode`."""

    def __init__(self, table: Table, name: str) -> None:
        self.table, self.name = table, name
        self.spellings: Counter[str] = Counter()
        self.counts: Counter[str] = Counter()
        self.codes: dict[str, int] = {}

    def count(self, texts: pl.Series) -> None:
        counts = texts.drop_nulls().rename("label").value_counts()
        if len(counts) <= MAX_CLASSES:
            for spelling, n in sorted(counts.rows()):
                self.spellings[spelling] += n
                self.counts[label_key(spelling)] += n
        if max(len(counts), len(self.counts)) > MAX_CLASSES:
            problem = f"it has over {MAX_CLASSES:,} different labels; name the label with --target"
            raise self.table.error(problem, column=self.name)

    def expect(self, label: Label) -> None:
        """Count a class that has no row yet."""
        self.spellings[category_text(label)] += 0
        self.counts[label_key(label)] += 0

    def is_present(self, cells: Cells) -> pl.Series:
        texts = as_categories(cells.frame[self.name])
        return ~texts.str.to_lowercase().is_in(NO_LABEL_WORDS).fill_null(True)

    def settle(self, positive: Label | None) -> tuple[Label, ...]:
        """The commonest other class, the positive class, and then the rest."""
        keys = [key for key in self.counts if key not in NO_LABEL_WORDS]
        # Beside words for many classes, "NA" is more likely one of them than a missing label.
        if len(keys) > 2 and isinstance(typed_labels(keys)[0], str):
            keys = list(self.counts)
        keys.sort(key=lambda key: (-self.counts[key], key in _USUALLY_POSITIVE, key))
        if positive is not None and label_key(positive) not in keys:
            problem = f"there is no label {positive!r}; the labels are {', '.join(keys[:20])}"
            raise self.table.error(problem, column=self.name)
        if keys:
            keys.insert(1, keys.pop(-1 if positive is None else keys.index(label_key(positive))))
        self.codes = {key: code for code, key in enumerate(keys)}
        usual = {label_key(text): text for text, _ in reversed(self.spellings.most_common())}
        return tuple(typed_labels([usual[key] for key in keys]))

    def encode(self, cells: Cells) -> Ints:
        texts = as_categories(cells.frame[self.name])
        codes = {
            text: self.codes.get(label_key(text), UNLABELLED)
            for text in texts.drop_nulls().unique()
        }
        return texts.replace_strict(codes, default=UNLABELLED, return_dtype=pl.Int64).to_numpy()
