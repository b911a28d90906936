"""The pass over a table that finds any bad row before a live model learns the first."""

import copy
import hashlib
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from skewstream.arrays import Floats, Ints
from skewstream.encoding.classes import is_clearly_fewer
from skewstream.encoding.entities import hashed
from skewstream.errors import InputError
from skewstream.evaluation.measures import ACTUAL
from skewstream.formats.table import Cells, Kind
from skewstream.live.ids.ledger import Ledger
from skewstream.live.reading.clock import latest_time
from skewstream.live.reading.tables import NO_ROOM_FOR_CATEGORIES, TableReader
from skewstream.live.state import State
from skewstream.schema import UNLABELLED, Label


class Fingerprint:
    """A hash of a file's rows so far, by which a state without ids knows them again.

    States keep such hashes, so their rule must not change.
    """

    def __init__(self) -> None:
        self._labels, self._rows, self.n_rows = hashlib.sha256(), hashlib.sha256(), 0

    def add(self, y: Ints, content: bytes) -> None:
        self._labels.update(y.tobytes())
        self._rows.update(content)
        self.n_rows += len(y)

    @property
    def key(self) -> Ints:
        return hashed([self._labels.hexdigest() + self._rows.hexdigest()])


class Checked(NamedTuple):
    """What the state must take up before it learns the table."""

    kinds: dict[str, Kind]  # of features that were blank
    labels: list[Label | None]  # by their codes
    class_counts: Ints  # of the first two classes
    n_learned_before: int  # how many of the first rows were learned as a file, or as its start


def check_table(
    table_reader: TableReader, target: str, has_rows: bool, is_known_by_content: bool
) -> Checked:
    """Read the whole table, and raise an `InputError` for the first bad row.

    It works on a copy of the encoder and changes nothing, so other processes need not wait for it.
    """
    state, encoder = table_reader.state, table_reader.state.model.encoder_
    # These are large and stay as they are, so the copy shares them.
    shared = {id(part): part for part in (encoder.first_rows, encoder.schema)}
    table_reader = replace(table_reader, trial_encoder=copy.deepcopy(encoder, shared))
    ledger, fingerprint, n_learned_before = state.timeline.ledger, Fingerprint(), 0
    kinds: dict[str, Kind] = {}
    class_counts = np.zeros(2, np.int64)
    latest_new, latest_of_all = -np.inf, latest_time(state)  # the times of the rows so far
    for cells in table_reader.labelled_parts(target):
        y, id_keys = table_reader.labels(cells, target), table_reader.id_keys(cells)
        class_counts += count_first_classes(y)
        if not has_rows:
            continue
        if (times := table_reader.timing(cells, y)[0]) is not None:
            new_times = _times_of_new_rows(times, id_keys, ledger)
            latest_new = table_reader.require_time_order(cells, new_times, latest_new)
            latest_of_all = table_reader.require_plausible(cells, times, latest_of_all)
        if found := table_reader.blank_kinds(cells):
            for name, kind in found.items():
                if kind is Kind.CATEGORY and encoder.first_rows is None:
                    raise table_reader.table.error(NO_ROOM_FOR_CATEGORIES, column=name)
            table_reader.whole_encoder.settle(found)
            kinds |= found
        if not is_known_by_content:
            table_reader.checked_content(cells, is_wanted=False)
            continue
        for rows in _cut_at(ledger.file_lengths, fingerprint.n_rows, cells):
            fingerprint.add(y[rows], table_reader.checked_content(cells.take(rows), is_wanted=True))
            if ledger.knows(fingerprint.key)[0]:
                n_learned_before = fingerprint.n_rows
    return Checked(kinds, table_reader.whole_encoder.classes.labels, class_counts, n_learned_before)


def _cut_at(lengths: list[int], n_before: int, cells: Cells) -> Iterator[slice]:
    """The rows of a part, cut wherever an earlier file ended."""
    cuts = sorted({n - n_before for n in lengths if 0 < n - n_before < len(cells)})
    return (slice(*ends) for ends in pairwise([0, *cuts, len(cells)]))


def _times_of_new_rows(times: Floats, id_keys: Ints | None, ledger: Ledger) -> Floats:
    """The times, with NaN for rows that may have been here before, which can come in any order."""
    if id_keys is None:
        return np.full(len(times), np.nan) if ledger.n_waiting else times
    return np.where(ledger.knows(id_keys), np.nan, times)


def count_first_classes(y: Ints) -> Ints:
    """How many of the labels have the codes 0 and 1."""
    return np.bincount(y[y != UNLABELLED], minlength=2)[:2]


def confirm_positive(state: State, new_counts: Ints, is_named: bool) -> None:
    """Raise an `InputError` if the class that was taken for the rarest proves to be the usual one.

    A few first rows can mislead. Once the labels are clear, or the user has named the positive
    class, the state is marked as confirmed. `new_counts` are those of the first two classes among
    the labels that are about to be learned.
    """
    if state.positive_is_confirmed:
        return
    counts_so_far = state.monitor.scorecard.overall.counts[ACTUAL, :2]
    n_usual, n_positives = (counts_so_far + new_counts).tolist()
    if is_clearly_fewer(n_usual, n_positives) and not is_named:
        usual, positive = state.model.encoder_.classes.labels[:2]
        raise InputError(
            f"the first rows made {positive!r} the positive class, as their rarest, but "
            f"{usual!r} now proves rarer. Start a new state with --positive {usual}, or pass "
            f"--positive {positive} to go on"
        )
    if is_named or is_clearly_fewer(n_positives, n_usual):
        state.apply({"positive_is_confirmed": True})
