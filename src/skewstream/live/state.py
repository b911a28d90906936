"""All that a started live model is, and that its file holds."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from skewstream.arrays import Floats
from skewstream.base.encoded import Predictions
from skewstream.base.learner import Learner
from skewstream.detectors.class_adwin import ClassADWIN
from skewstream.disk import AnyPath
from skewstream.encoding.entities import scrambled
from skewstream.errors import InvalidStateError
from skewstream.live.monitor import Monitor
from skewstream.live.setup import Setup
from skewstream.live.timeline import Timeline
from skewstream.pipeline.events import Events
from skewstream.pipeline.history.stage import History
from skewstream.pipeline.pipeline import Member, Outcome, Pipeline
from skewstream.pipeline.waiting import most_waiting
from skewstream.schema import UNLABELLED, Label
from skewstream.storage import models
from skewstream.storage.archive import read_archive, write_archive
from skewstream.storage.states import arrays_of
from skewstream.streams.base import Block

LIMIT_OF_WAITING_ROWS = 10**8

_DETECTOR = "adwin"


class State:
    """A started model in its pipeline. It takes rows that are encoded, and their ids' hashes."""

    def __init__(self, model: Learner, setup: Setup, max_waiting: int | None) -> None:
        schema = model.schema_
        self.model, self.setup = model, setup
        self.max_waiting = max_waiting or most_waiting(schema.n_features)
        self.totals: Counter[str] = Counter()
        # False while too few labels have come to be sure that the positive class is the rarest.
        self.positive_is_confirmed = True
        self.monitor = Monitor(schema.n_classes)
        self._detector = ClassADWIN().start(schema, 0)
        self._stages = [History(setup.history, schema)] if setup.history else []
        members = [Member(model, {_DETECTOR: self._detector})]
        self._pipeline = Pipeline(schema.n_features, members, self._stages, len(setup.entities))
        self.timeline = Timeline(self._pipeline.waiting, setup.schedule, self.max_waiting)

    @property
    def is_changed_by_answers(self) -> bool:
        return self.setup.keeps_rows or self.model.has_budget

    @property
    def n_in_line(self) -> int:
        return sum(order.n_held for order in self._pipeline.orders.values())

    @contextmanager
    def taking_new_classes(self) -> Iterator[list[Label | None]]:
        """Take up the labels that get further codes within the block, unless that fails.

        The list that it gives has those labels afterwards.
        """
        classes, n_classes = self.model.encoder_.classes, self.model.schema_.n_classes
        added: list[Label | None] = []
        try:
            yield added
        except BaseException:
            classes.keep_first(n_classes)
            raise
        if len(classes.labels) > n_classes:
            self.model.take_up_new_classes()
            added += classes.labels[n_classes:]
            self.monitor.add_classes(len(added))
            self._pipeline.waiting.forget_opinions([self.model.n_opinions])

    def answer(self, rows: Block, id_keys: list[int] | None) -> tuple[Floats, Predictions]:
        """The features that the rows are served, and their answers."""
        counts = Counter(predicted=len(rows.y))
        keys = self._keys(rows, id_keys)
        events = self.timeline.of_questions(rows, keys)
        if keys is None and self.model.has_budget:
            events = events._replace(is_new=None)
        served, outcome = self._advance(events, counts)
        self.totals += counts
        arrivals = events.is_arrival
        return served, Predictions(outcome.proba[arrivals], outcome.chosen[arrivals])

    def learn(self, rows: Block, id_keys: list[int] | None, has_rows: bool) -> Counter[str]:
        """Unless it `has_rows`, the block has only labels."""
        counts = Counter(unlabelled=int(np.count_nonzero(rows.y == UNLABELLED)))
        keys, has_ids = self._keys(rows, id_keys), id_keys is not None
        events = self.timeline.of_lessons(rows, keys, has_rows, has_ids, counts)
        if keys is None and self.model.has_budget and self.totals["predicted"]:
            # Such rows cannot be known again, so the budget counts only those that are predicted.
            events = events._replace(is_new=np.zeros(len(rows.y), bool))
        self._advance(events, counts)
        self.totals += counts
        return counts

    def _keys(self, rows: Block, id_keys: list[int] | None) -> list[int] | None:
        return _keys_of_values(rows) if id_keys is None and self.setup.keeps_rows else id_keys

    def _advance(self, events: Events, counts: Counter[str]) -> tuple[Floats, Outcome]:
        rows, (outcome,) = self._pipeline.advance(events)
        if n_learned := int(np.count_nonzero(events.y != UNLABELLED)):
            alarms = outcome.alarms[_DETECTOR]
            self.monitor.add(events.y, outcome.chosen, outcome.scores, alarms)
            counts.update(learned=n_learned, alarms=len(alarms))
        counts["expired"] += self.timeline.ledger.expire()
        return rows, outcome

    def save(self, path: AnyPath) -> None:
        manifest, arrays = models.pack(self.model)
        manifest["live"] = {
            "setup": self.setup.described(),
            "max_waiting": self.max_waiting,
            "totals": self.totals,
            "positive_is_confirmed": self.positive_is_confirmed,
        }
        for name, part in self._stored_parts().items():
            arrays.update(arrays_of(part, name))
        write_archive(path, manifest, arrays)

    def _stored_parts(self) -> dict[str, Any]:
        return {
            "timeline": self.timeline,
            "orders": list(self._pipeline.orders.values()),
            "stages": self._stages,
            "monitor": self.monitor,
            "detector": self._detector,
        }

    @staticmethod
    def load(path: AnyPath) -> "State":
        with read_archive(path) as (manifest, stored):
            model = models.unpack(manifest, stored)
            encoder = model.encoder_
            match manifest.get("live"):
                case None:  # The model has not been live. From now on its classes keep their codes.
                    state = State(model, Setup(), None)
                    state.positive_is_confirmed = encoder.schema.positive_is_known
                    encoder.schema = replace(encoder.schema, positive_is_known=True)
                case {
                    "setup": setup,
                    "max_waiting": int(max_waiting),
                    "totals": dict(totals),
                    "positive_is_confirmed": bool(is_confirmed),
                } if 1 <= max_waiting <= LIMIT_OF_WAITING_ROWS:
                    state = State(model, Setup.from_description(setup, encoder), max_waiting)
                    state.totals.update({k: n for k, n in totals.items() if isinstance(n, int)})
                    state.positive_is_confirmed = is_confirmed
                    replace(stored, schema=model.schema_).fill_each(state._stored_parts())
                case _:
                    raise InvalidStateError("its live part is incomplete")
        return state


def _keys_of_values(rows: Block) -> list[int]:
    """Without ids, a row that was predicted is known again by its values, entities and time."""
    numbers = rows.X if rows.times is None else np.c_[rows.X, rows.times]
    # NaN has many patterns of bits, and zero has two.
    columns = [*(np.nan_to_num(numbers, nan=np.inf) + 0.0).view(np.int64).T]
    keys = np.zeros(len(rows.y), np.int64)
    for column in columns if rows.entities is None else [*columns, *rows.entities.T]:
        keys = scrambled(keys ^ column)
    return keys.tolist()
