"""Answering and learning rows that come as dicts. A bad one keeps none of the others back."""

import time
from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from skewstream.arrays import filled
from skewstream.errors import InputError
from skewstream.live.answers import CHANGED_ROW, Answers
from skewstream.live.reading.checking import confirm_positive
from skewstream.live.reading.dicts import DictReader
from skewstream.live.requests import LABELS_ONLY, TO_ANSWER, TO_LEARN, Request
from skewstream.live.state import SKIPPED
from skewstream.schema import UNLABELLED


class Replies(NamedTuple):
    answers: Answers | None  # of the good rows, if there are any
    errors: dict[int, InputError]  # by the row's place among all
    changed: list[int]  # places among the good rows of those whose ids wait with other values

    def dicts(self, reader: DictReader, rows: Sequence[Any]) -> list[dict[str, Any]]:
        """One for each row. A bad one has its id and an `error`."""
        replies = self.answers.dicts() if self.answers else []
        for place in self.changed:
            replies[place]["warning"] = CHANGED_ROW
        for place, error in sorted(self.errors.items()):
            replies.insert(place, reader.id_in(rows[place]) | {"error": str(error)})
        return replies


class Learned(NamedTuple):
    counts: Counter[str]
    errors: dict[int, InputError]  # by the row's place
    skipped: dict[int, str]  # the same, with the name under which its label is counted
    new_classes: list[Any]


def answer_dicts(reader: DictReader, rows: Sequence[Any], features: bool = False) -> Replies:
    """The caller has a turn, and the reader has taken up any blank features."""
    state, read = reader.state, reader.questions(rows)
    if not (n_rows := len(read.rows.y)):
        return Replies(None, read.errors, [])
    request = Request(TO_ANSWER, read.rows, read.id_keys, filled(n_rows, time.time()))
    served, predictions, changed = state.answer(request)
    shown = served if features else None
    answers = Answers(state.model.encoder_, state.setup.id, read.ids, predictions, shown)
    return Replies(answers, read.errors, changed.tolist())


def learn_dicts(
    reader: DictReader, rows: Sequence[Any], overrules: bool, positive_is_named: bool
) -> Learned:
    """The caller has a turn, and the reader has taken up any blank features."""
    state, learned, start = reader.state, Learned(Counter(), {}, {}, []), 0
    for has_rows, group in groupby(list(map(reader.is_whole, rows))):
        places = range(start, start := start + len(list(group)))
        read = reader.lessons(rows[places.start : places.stop], has_rows)
        learned.new_classes.extend(state.take_up_new_classes())
        learned.errors.update({places[i]: error for i, error in read.errors.items()})
        if not len(y := read.rows.y):
            continue
        if not state.positive_is_confirmed:
            new_counts = np.bincount(y[y != UNLABELLED], minlength=2)[:2]
            confirm_positive(state, new_counts, positive_is_named)
        kind, received = TO_LEARN if has_rows else LABELS_ONLY, filled(len(y), time.time())
        counts, outcomes = state.learn(Request(kind, read.rows, read.id_keys, received, overrules))
        learned.counts.update(counts)
        good = (place for i, place in enumerate(places) if i not in read.errors)
        for place, outcome in zip(good, outcomes.tolist(), strict=True):
            if outcome in SKIPPED:
                learned.skipped[place] = SKIPPED[outcome]
    return learned
