"""From labels to classes, and which class is the positive one.

"Yes ", "yes." and "'YES'" are one class, as are 1 and 1.0, unless a header or the user declares
them as different ones.
"""

import math
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from skewstream.encoding.values import PLAIN_CHARACTERS, Marks, plain_text
from skewstream.errors import InputError
from skewstream.schema import NEGATIVE, POSITIVE, UNLABELLED, Label

# The keys of labels that usually mean that there is no label.
NO_LABEL_WORDS = ("na", "n/a", "nan", "null", "#n/a")

# Pairs of a negative and a positive label, for when counting cannot tell which is which.
_CONVENTIONS = (("0", "1"), ("-1", "1"), ("false", "true"), ("no", "yes"), ("negative", "positive"))
_USUALLY_POSITIVE = {positive for _, positive in _CONVENTIONS}

# A difference between two counts is clear once it is this many standard deviations wide.
_CLEAR_DEVIATIONS = 3.0
_MOST_LABELS_SHOWN = 20
# A column that brings more new labels than this is hardly that of the classes.
_MOST_CLASSES_BY_GROWTH = 100


def _unquoted(label: object) -> str:
    return re.sub(r"""^(['"])(.+)\1$""", r"\2", plain_text(label) or "").strip()


def label_key(label: object) -> str:
    """What all spellings of one label have in common."""
    key = " ".join(_unquoted(label).translate(PLAIN_CHARACTERS).casefold().split()).removesuffix(
        "."
    )
    # +1, 1.0 and 1,0e+00 are all 1.
    return re.sub(r"^(?:\+|(-))?(\d+)(?:[.,]0+(?:e\+?0+)?)?$", r"\1\2", key)


def find_label(label: Any, among: Collection[Label]) -> Label | None:
    """This very label, or else the only one of `among` that is another spelling of it."""
    alike = [other for other in among if other == label]
    if not alike:
        key = label_key(label)
        alike = [other for other in among if label_key(other) == key]
    return alike[0] if len(alike) == 1 else None


def typed_labels(spellings: Sequence[Label]) -> list[Label]:
    """Labels from a table as whole numbers or as booleans, if all of them are."""
    keys = [label_key(spelling) for spelling in spellings]
    if len(set(keys)) < len(keys):
        return list(spellings)
    if all(re.fullmatch(r"0|-?[1-9]\d{0,17}", key) for key in keys):
        return [int(key) for key in keys]
    if set(keys) <= {"true", "false"}:
        return [key == "true" for key in keys]
    return [_unquoted(spelling) for spelling in spellings]


def follows_convention(labels: Collection[Label]) -> bool:
    """Whether these labels all belong to one customary pair, such as 0 and 1, or no and yes."""
    keys = set(map(label_key, labels))
    return bool(keys) and any(keys <= set(pair) for pair in _CONVENTIONS)


def is_clearly_fewer(count: float, other_count: float) -> bool:
    """Whether the first class was seen, and is rarer than chance alone would have made it."""
    gap = other_count - count
    return count > 0 and gap > _CLEAR_DEVIATIONS * math.sqrt(count + other_count)


def count_classes(
    spellings: Mapping[Any, int], marks: Marks, declared: Sequence[Label] = ()
) -> Counter[Label]:
    """How many rows each class has, under its commonest spelling or its `declared` one."""
    counts: Counter[Label] = Counter(dict.fromkeys(declared, 0))
    by_key = {label_key(label): label for label in reversed(declared)}
    n_alike: Counter[str | None] = Counter()
    for spelling, count in spellings.items():
        n_alike[plain_text(spelling)] += count
    for spelling in sorted(spellings, key=lambda own: (-n_alike[plain_text(own)], str(own))):
        count = spellings[spelling]
        if spelling in counts:
            counts[spelling] += count
        elif marks.category(spelling) is not None:
            counts[by_key.setdefault(label_key(spelling), spelling)] += count
    doubtful = [c for c in counts if label_key(c) in NO_LABEL_WORDS and c not in declared]
    others = [label for label in counts if label not in doubtful]
    # Beside words for many classes, "NA" is more likely one of them than a missing label.
    if len(others) <= 2 or not isinstance(typed_labels(others)[0], str):
        for label in doubtful:
            del counts[label]
    return counts


class Ranking(NamedTuple):
    """The classes in the order of their codes, and how many rows each has."""

    labels: list[Label]
    counts: list[int]
    positive_is_known: bool  # False if the choice of the positive class was a toss-up


def rank_classes(
    counts: Mapping[Label, int], positive: Label | None = None, more_to_come: bool = False
) -> Ranking:
    """The commonest other class, the positive class, and then the rest in the order of their names.

    Parameters
    ----------
    counts : mapping
        The number of rows of each class.
    positive : label, default=None
        The positive class. By default it is the rarest.
    more_to_come : bool, default=False
        Whether these are just the first rows. Then a class must be clearly the rarest to count.
    """

    def commonest_first(label: Label) -> tuple:
        return -counts[label], label_key(label) in _USUALLY_POSITIVE, label_key(label)

    labels = sorted(counts, key=commonest_first)
    if len(labels) < 2:
        is_known = positive is not None or follows_convention(labels)
        return Ranking(labels, [counts[label] for label in labels], is_known)
    fewest, next_fewest = counts[labels[-1]], counts[labels[-2]]
    is_rarest = is_clearly_fewer(fewest, next_fewest) if more_to_come else fewest < next_fewest
    if positive is not None:
        chosen, is_known = require_label(positive, labels), True
    elif is_rarest or not follows_convention(labels):
        chosen, is_known = labels[-1], is_rarest
    else:
        chosen, is_known = max(labels, key=lambda c: label_key(c) in _USUALLY_POSITIVE), True
    commonest, *rest = (label for label in labels if label != chosen)
    labels = [commonest, chosen, *sorted(rest, key=label_key)]
    return Ranking(labels, [counts[label] for label in labels], is_known)


def rank_against(counts: Mapping[Label, int], negative: Label, positive: Label | None) -> Ranking:
    """Two classes: `negative`, and all others together, named `positive` if that is given."""
    found = find_label(negative, counts)
    if positive is not None and label_key(positive) == label_key(negative):
        raise InputError(f"{positive!r} cannot be both the positive and the negative class")
    if found is None and len(counts) > 1:
        require_label(negative, counts)
    name, n_negative = (negative, 0) if found is None else (found, counts[found])
    labels = [name, f"not {typed_labels([name])[0]}" if positive is None else positive]
    return Ranking(labels, [n_negative, sum(counts.values()) - n_negative], True)


def rank_with_unreported(
    counts: Mapping[Label, int], n_unreported: int, positive: Label | None
) -> Ranking:
    """The classes of rows among which those without a label are negative.

    The reported labels alone do not show which class is rare, as mostly positives are reported.
    """
    labels = list(counts)
    if positive is None and follows_convention(labels):
        positive = next((own for own in labels if label_key(own) in _USUALLY_POSITIVE), None)
    if len(labels) == 1 and (positive is not None or not follows_convention(labels)):
        reported = labels[0] if positive is None else positive
        if label_key(reported) == label_key(labels[0]):
            partners = (usual for usual, rare in _CONVENTIONS if rare == label_key(reported))
            negative = next(partners, f"not {_unquoted(reported)}")
            return Ranking([negative, labels[0]], [n_unreported, counts[labels[0]]], True)
    if len(labels) > 1 and positive is None and n_unreported > max(counts.values()):
        raise InputError(
            "most rows have no label, so the others do not show which class is the usual one; name "
            "it with --negative, or the other with --positive"
        )
    ranking = rank_classes(counts, positive if len(labels) > 1 else None)
    if ranking.counts:
        ranking.counts[NEGATIVE] += n_unreported
    return ranking


def require_label(label: Label, among: Collection[Label]) -> Label:
    """As `find_label`, but it is an error if there is no such label."""
    if (found := find_label(label, among)) is None:
        shown = ", ".join(map(str, list(among)[:_MOST_LABELS_SHOWN]))
        raise InputError(f"there is no label {label!r}; the labels are {shown}")
    return found


class Classes:
    """A model's classes by their codes. Of two classes, one or both may be yet to come.

    Parameters
    ----------
    labels : sequence
        Each code's label, or None while that code is free.
    positive : label, default=None
        The label for which a free positive code is kept.
    others_are_positive : bool, default=False
        Whether every label but that of code 0 counts as the positive class.
    """

    def __init__(
        self,
        labels: Sequence[Label | None],
        positive: Label | None = None,
        others_are_positive: bool = False,
    ) -> None:
        self.positive, self.others_are_positive = positive, others_are_positive
        n_free = max(2 - len(labels), 0)
        self.set_labels([*labels, *[None] * n_free])

    def set_labels(self, labels: list[Label | None]) -> None:
        """Replace each code's label. The sorted ones are in the order that users see."""
        self.labels = labels
        self.codes = {label: code for code, label in enumerate(labels) if label is not None}
        self.sorted_labels = sorted(self.codes, key=lambda label: (isinstance(label, str), label))
        self.sorted_codes = [self.codes[label] for label in self.sorted_labels]

    def swap(self) -> None:
        """Make the other one of two classes the positive one."""
        self.set_labels(self.labels[::-1])

    def keep_first(self, n_classes: int) -> None:
        """Forget the classes that were added after the first `n_classes`."""
        self.set_labels(self.labels[:n_classes])

    def encode(self, label: Any, marks: Marks, may_grow: bool = False) -> int | None:
        """The label's code, `UNLABELLED` for a missing one, or None if there is no room for it.

        If the classes `may_grow`, a new label gets a further code once none is free.
        """
        if label in self.codes:
            return self.codes[label]
        if marks.category(label) is None:
            return UNLABELLED
        if (known := find_label(label, self.codes)) is not None:
            return self.codes[known]
        is_named = self.positive is not None and label_key(label) == label_key(self.positive)
        if label_key(label) in NO_LABEL_WORDS and not is_named:
            return UNLABELLED
        return POSITIVE if self.others_are_positive else self._add(label, is_named, may_grow)

    def _add(self, label: Label, is_named: bool, may_grow: bool) -> int | None:
        """Give a new label a code, or None if none is free or its type is not that of the rest."""
        known = self.sorted_labels
        if known and isinstance(label, str) and not isinstance(known[0], str):
            label = typed_labels([label])[0]
        if self.positive is not None:
            wanted = [POSITIVE if is_named else NEGATIVE]
        elif label_key(label) in _USUALLY_POSITIVE:
            wanted = [POSITIVE, NEGATIVE]
        else:
            wanted = [NEGATIVE, POSITIVE]
        code = next((code for code in wanted if self.labels[code] is None), None)
        if may_grow and len(known) == len(self.labels) < _MOST_CLASSES_BY_GROWTH:
            code = len(known)
        if code is None or (known and isinstance(label, str) != isinstance(known[0], str)):
            return None
        self.set_labels([*self.labels[:code], label, *self.labels[code + 1 :]])
        return code

    def refusal(self) -> str:
        """What to say after a label for which there is no room."""
        waiting = self.labels[POSITIVE] is None and self.positive is not None
        names = [*self.sorted_labels, self.positive] if waiting else self.sorted_labels
        return f"is not among the model's classes {names}, which its first rows settled"
