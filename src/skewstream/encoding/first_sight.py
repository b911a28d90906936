"""The encoder of a model that is fed from Python, whose owner has chosen its columns.

A command's files get a `Survey` instead, which also leaves out ids and times.
"""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from skewstream.encoding.classes import Classes, count_classes, rank_classes
from skewstream.encoding.columns import ColumnReader
from skewstream.encoding.encoder import Encoder
from skewstream.encoding.values import Marks
from skewstream.errors import InputError
from skewstream.formats.table import Cells, Kind
from skewstream.schema import Feature, Label, Schema

Kinds = Mapping[str, Kind | None]  # by column, with None for one that is blank so far


def kinds_in(reader: ColumnReader, parts: Sequence[Cells], names: Collection[str]) -> Kinds:
    """The kind of each of these columns, or None if it is blank. Text is never taken for a time."""
    kinds: dict[str, Kind | None] = {}
    for name in names:
        kinds[name] = next(filter(None, (reader.kind(cells, name) for cells in parts)), None)
        if kinds[name] is Kind.TIME and reader.table.columns[name].kind is Kind.CATEGORY:
            kinds[name] = Kind.CATEGORY
    return kinds


def first_encoder(
    kinds: Kinds,
    label_counts: Mapping[Any, int],
    declared: Sequence[Label] = (),
    positive: Label | None = None,
    more_to_come: bool = True,
) -> Encoder:
    """An encoder that is open to new categories, and to a second class if that is yet to come.

    Parameters
    ----------
    kinds : mapping of str to Kind or None
        The features, with None for those that have no value yet.
    label_counts : mapping
        How often each label stands in the first rows.
    declared : sequence, default=()
        All classes, if the user has listed them.
    positive : label, default=None
        The positive class. By default it is the rarest.
    more_to_come : bool, default=True
        Whether the labels are only the first of a stream.
    """
    if not kinds:
        raise InputError("there are no features to learn from")
    for name, kind in kinds.items():
        if kind in (Kind.TIME, Kind.OTHER):
            what = "times" if kind is Kind.TIME else "lists"
            raise InputError(f"column {name!r} holds {what}, which are not features; drop it")
    named = [label for label in label_counts if label == positive and not declared]
    counts = count_classes(label_counts, Marks(), declared or named)
    if any(isinstance(label, float) and not label.is_integer() for label in counts):
        raise InputError("Unknown label type: continuous. Labels must name classes.")
    if declared:
        counts = Counter({label: counts[label] for label in declared})
    ranking = rank_classes(counts, positive, more_to_come)
    labels = tuple(ranking.labels) if len(ranking.labels) > 1 else ()
    features = tuple(Feature(n, () if kind is Kind.CATEGORY else None) for n, kind in kinds.items())
    schema = Schema(features, labels, positive_is_known=ranking.positive_is_known)
    blank = [name for name, kind in kinds.items() if kind is None]
    encoder = Encoder(schema, classes=Classes(labels, positive), blank=blank)
    for label in ranking.labels:
        encoder.encode_label(label)
    return encoder
