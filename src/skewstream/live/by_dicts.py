"""Answering and learning rows that come as dicts. A bad one keeps none of the others back."""

import time
from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from typing import Any, NamedTuple

from skewstream.arrays import filled
from skewstream.errors import InputError
from skewstream.live.answers import CHANGED_ROW, Answers, Extras
from skewstream.live.ids.booking import CORRECTS
from skewstream.live.reading.checking import confirm_positive, count_first_classes
from skewstream.live.reading.dicts import DictReader
from skewstream.live.requests import LABELS_ONLY, TO_ANSWER, TO_LEARN, Request
from skewstream.live.state import SKIPPED
from skewstream.schema import UNLABELLED

FATES = ("learned", "corrected", "unlabelled", *SKIPPED.values())
# What became of a row that was given to be learned: one of FATES, or why it was refused.
Fate = str | InputError


class Replies(NamedTuple):
    """The answers to the good rows among some dicts, and the errors of the others."""

    answers: Answers | None  # of the good rows, if there are any
    errors: dict[int, InputError]  # by the row's index among all
    changed: list[int]  # the good rows whose ids wait with other values, by their index among those

    def dicts(self, reader: DictReader, rows: Sequence[Any]) -> list[dict[str, Any]]:
        """A reply for each of the `rows`. That of a bad one has its id and an `error`."""
        replies = self.answers.dicts() if self.answers else []
        for index in self.changed:
            replies[index]["warning"] = CHANGED_ROW
        for index, error in sorted(self.errors.items()):
            replies.insert(index, reader.id_in(rows[index]) | {"error": str(error)})
        return replies


class Learned(NamedTuple):
    """What learning some dicts has done."""

    counts: Counter[str]  # what the state has added to its totals
    fates: list[Fate]  # of each row
    new_classes: list[Any]  # the labels that have become classes


def answer_dicts(reader: DictReader, rows: Sequence[Any], extras: Extras) -> Replies:
    """Answer the good rows.

    The caller has a turn, and the reader has taken up any blank features.
    """
    state, read = reader.state, reader.read_unlabelled(rows)
    if not (n_rows := len(read.rows.y)):
        return Replies(None, read.errors, [])
    request = Request(TO_ANSWER, read.rows, read.id_keys, filled(n_rows, time.time()))
    answered = state.answer(request)
    answers = Answers.of(state, state.setup.id, read.ids, answered, extras)
    return Replies(answers, read.errors, answered.changed.tolist())


def learn_dicts(
    reader: DictReader,
    rows: Sequence[Any],
    overrules: bool,
    allows_new_classes: bool,
    positive_is_named: bool,
) -> Learned:
    """Learn the good rows, with one request for each run of whole rows or of bare labels.

    The caller has a turn, and the reader has taken up any blank features.
    """
    learned, start = Learned(Counter(), [], []), 0
    for has_rows, group in groupby(list(map(reader.is_whole, rows))):
        end = start + len(list(group))
        run, start = rows[start:end], end
        read = reader.read_labelled(run, has_rows, allows_new_classes)
        fates: list[Fate] = []
        y = read.rows.y
        try:
            learned.new_classes.extend(reader.state.take_up_new_classes())
            if not reader.state.positive_is_confirmed:
                confirm_positive(reader.state, count_first_classes(y), positive_is_named)
        except InputError as error:
            fates = [error] * len(y)
        else:
            if len(y):
                kind = TO_LEARN if has_rows else LABELS_ONLY
                received = filled(len(y), time.time())
                request = Request(kind, read.rows, read.id_keys, received, overrules)
                counts, outcomes = reader.state.learn(request)
                learned.counts.update(counts)
                fates = list(map(_fate_of, outcomes.tolist(), y.tolist(), strict=True))
        for index, row_error in read.errors.items():
            fates.insert(index, row_error)
        learned.fates.extend(fates)
    return learned


def _fate_of(outcome: int, label: int) -> str:
    if label == UNLABELLED:
        return "unlabelled"
    return "corrected" if outcome == CORRECTS else SKIPPED.get(outcome, "learned")
