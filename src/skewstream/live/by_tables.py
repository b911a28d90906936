"""Answering and learning a table, a few rows at a time, so that other processes get their turns."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from skewstream.arrays import filled
from skewstream.formats.table import Cells
from skewstream.live.answers import Answers, Extras
from skewstream.live.holder import StateHolder
from skewstream.live.reading.checking import Checked, Fingerprint, check_table, confirm_positive
from skewstream.live.reading.tables import TableReader
from skewstream.live.requests import LABELS_ONLY, TO_ANSWER, TO_LEARN, Request
from skewstream.live.state import State
from skewstream.streams.base import Block


def in_turns(cells: Cells, rows_per_turn: Callable[[], int]) -> Iterator[Cells]:
    """Cut the cells into parts.

    The size is asked for each anew, since other writers come and go.
    """
    start = 0
    while start < len(cells):
        end = start + rows_per_turn()
        yield cells.take(slice(start, end))
        start = end


def answer_cells(
    holder: StateHolder, table_reader: TableReader, cells: Cells, extras: Extras
) -> tuple[Answers, int]:
    """Answer the rows in one turn. Also returns how many have ids that wait with other values."""
    with holder.turn(only_answers=True) as state:
        table_reader.state = state
        id_keys = table_reader.id_keys(cells)
        request = Request(TO_ANSWER, table_reader.read_unlabelled(cells), id_keys, _now(len(cells)))
        answered = state.answer(request)
        return Answers.of(state, *table_reader.ids(cells), answered, extras), len(answered.changed)


def learn_table(
    holder: StateHolder,
    table_reader: TableReader,
    target: str,
    is_known_by_content: bool,
    overrules: bool,
) -> tuple[Counter[str], list[Any]]:
    """Check a whole table, and then learn it. Returns the counts, and any new classes.

    If it `is_known_by_content`, its first rows are skipped as far as an earlier file had the same.
    """
    has_rows = table_reader.has_rows()
    checked = check_table(table_reader, target, has_rows, is_known_by_content)
    with holder.turn() as state:
        new_classes = _prepare_for(state, checked, table_reader.options.positive is not None)
    counts: Counter[str] = Counter()
    fingerprint, n_rows_marked = Fingerprint(), 0
    for part in table_reader.labelled_parts(target):
        n_known = min(max(checked.n_learned_before - fingerprint.n_rows, 0), len(part))
        if n_known:
            known, table_reader.state = part.take(slice(n_known)), state
            fingerprint.add(
                table_reader.labels(known, target),
                table_reader.checked_content(known, is_wanted=True),
            )
        for cells in in_turns(part.take(slice(n_known, None)), holder.rows_per_turn):
            with holder.turn() as state:
                table_reader.state = state
                request = _request_to_learn(table_reader, cells, target, has_rows)._replace(
                    overrules=overrules
                )
                counts += state.learn(request)[0]
                if is_known_by_content:
                    fingerprint.add(
                        request.rows.y, table_reader.checked_content(cells, is_wanted=True)
                    )
                    state.apply(
                        {"file": [int(fingerprint.key[0]), fingerprint.n_rows, n_rows_marked]}
                    )
                    n_rows_marked = fingerprint.n_rows
    return counts + Counter(repeated=checked.n_learned_before), new_classes


def _prepare_for(state: State, checked: Checked, positive_is_named: bool) -> list[Any]:
    """Give the state the features and classes that the check has found. Returns the new classes."""
    confirm_positive(state, checked.class_counts, positive_is_named)
    model, encoder = state.model, state.model.encoder_
    model.settle_blank_features(
        {name: kind for name, kind in checked.kinds.items() if name in encoder.blank}
    )
    for label in checked.labels:  # The check has refused any that must not become a class.
        if label is not None:
            encoder.classes.encode(label, encoder.marks, model.takes_new_classes)
    new_classes = state.take_up_new_classes()
    if checked.n_learned_before:
        state.apply({"repeated": checked.n_learned_before})
    return new_classes


def _request_to_learn(
    table_reader: TableReader, cells: Cells, target: str, has_rows: bool
) -> Request:
    y, id_keys = table_reader.labels(cells, target), table_reader.id_keys(cells)
    # There are no new classes here, unless the file has changed meanwhile.
    table_reader.state.take_up_new_classes()
    if not has_rows:
        return Request(LABELS_ONLY, Block(np.empty((len(y), 0)), y), id_keys, _now(len(y)))
    rows = table_reader.rows(cells, y, arriving=True, timing=table_reader.timing(cells, y))
    return Request(TO_LEARN, rows, id_keys, _now(len(y)))


def _now(n_rows: int) -> np.ndarray:
    return filled(n_rows, time.time())
