"""The live model."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from filelock import FileLock

from skewstream.adapters.any_model import as_learner
from skewstream.base.encoded import Predictions, named_positive
from skewstream.calls import call_with
from skewstream.disk import AnyPath
from skewstream.durations import AnyDuration, format_duration
from skewstream.encoding.columns import ColumnReader
from skewstream.errors import InputError
from skewstream.formats.options import ReadOptions
from skewstream.formats.table import Cells, Table
from skewstream.live.answers import frame_of_answers
from skewstream.live.checking import check_table
from skewstream.live.intake import Intake, as_table, read_row, with_options_of
from skewstream.live.setup import Setup
from skewstream.live.state import LIMIT_OF_WAITING_ROWS, State
from skewstream.parameters import require_count
from skewstream.schema import UNLABELLED
from skewstream.streams.base import Block
from skewstream.streams.table import TableStream


class LiveModel:
    """A model with the rows that await their labels, its running measures, and its drift alarms.

    The first `learn` settles the features and the positive class. Only `auto` takes further classes
    after it.

    Parameters
    ----------
    model : str or estimator, default="auto"
        The model, of which a fresh copy is made.
    max_waiting : int, default=None
        With an `id` column, a predicted row waits for its label until this many newer ones have
        been predicted. By default 1,000,000, or fewer beyond 33 features.
    seed : int, default=1
        Serves if the model has no `random_state`.
    delay : int, str or timedelta, default=0
        How late the labels of whole rows come: a number of rows, or a time such as "7d". As in a
        backtest, such a label is held back until a row arrives at or after its time.
    **options
        The fields of `ReadOptions`.

    Examples
    --------
    >>> live = LiveModel("vfdt", target="fraud", id="payment")
    >>> _ = live.learn([{"payment": i, "amount": i % 7, "fraud": i % 7 == 6} for i in range(70)])
    >>> live.predict({"payment": 70, "amount": 6})["prediction"].item()
    True
    >>> live.learn({"payment": 70, "fraud": True}), live.learn({"payment": 70, "fraud": True})
    (Counter({'learned': 1}), Counter({'repeated': 1}))
    """

    def __init__(
        self,
        model: Any = "auto",
        *,
        max_waiting: int | None = None,
        seed: int = 1,
        delay: AnyDuration = 0,
        **options: Any,
    ) -> None:
        self.model, self.seed, self.max_waiting = as_learner(model), seed, max_waiting
        self.options = call_with(ReadOptions, options, "LiveModel")
        self.delay = format_duration(delay)
        self.notes: tuple[str, ...] = ()  # how the latest `learn` read its rows
        self._state: State | None = None
        if max_waiting is not None:
            require_count(self, max_waiting=(1, LIMIT_OF_WAITING_ROWS))

    def learn(self, source: Any) -> Counter[str]:
        """Learn labelled rows, or the labels of waiting ids.

        No id is learned twice and, without ids, no file. Nothing is learned if any row is bad.

        Parameters
        ----------
        source : path, data frame, stream, dict, or list of dicts
            Whole rows, or just ids and labels.

        Returns
        -------
        Counter
            How many rows were `learned`, `repeated`, `unlabelled` or `unknown` (never predicted, or
            expired), how many older ones have `expired`, and how many `alarms` were raised.
        """
        table = self.open(source)
        notes = () if self._state else self._start_from(table)
        state, intake = self.state, self.intake(table)
        target, has_rows = self.options.target or self.model.schema_.target, intake.has_rows()
        with state.taking_new_classes() as new_classes:
            checked = check_table(intake, state, target, has_rows)
        goes_by_content = isinstance(source, str | os.PathLike | Table) and not state.setup.id

        counts: Counter[str] = Counter()
        if goes_by_content and checked.key in state.timeline.ledger.learned:
            counts["repeated"] = checked.n_rows
            state.totals += counts
        else:
            for cells, y in intake.labelled_parts(target):
                rows = intake.rows(cells, y, True) if has_rows else Block(np.empty((len(y), 0)), y)
                counts += state.learn(rows, intake.id_keys(cells), has_rows)
            if goes_by_content:
                state.timeline.ledger.mark_learned(checked.key)
        self.notes = notes or tuple(table.notes)
        self.notes += tuple(f"{label!r} is a new class." for label in new_classes)
        if self.options.time and not state.setup.time:
            self.notes += ("The state was started without --time, so times play no part in it.",)
        return +counts

    def predict(self, source: Any, features: bool = False) -> pl.DataFrame:
        """Each row's id, predicted class, and probability of the positive class.

        Parameters
        ----------
        source : path, data frame, stream, dict, or list of dicts
            The rows. With an `id` column they wait for their labels.
        features : bool, default=False
            Whether to add the history features that each row was served.
        """
        encoder, setup = self.state.model.encoder_, self.state.setup
        if isinstance(source, Mapping) and not (
            encoder.blank or setup.history or setup.needs_times
        ):
            values, ids, id_keys = read_row(source, encoder, setup.id, self.options)
            rows = Block(encoder.encode_row(values, setup.keeps_rows)[None], np.array([UNLABELLED]))
            return frame_of_answers(encoder, ids, self.state.answer(rows, id_keys)[1])
        intake = self.intake(self.open(source, once=True))
        answers = [self.answer(intake, cells, features) for cells in intake.parts()]
        return pl.concat(answers, how="vertical_relaxed") if answers else self.no_answers(features)

    def no_answers(self, features: bool = False) -> pl.DataFrame:
        """The columns of `predict`, for a source that has no rows."""
        schema, id_column = self.model.schema_, self.state.setup.id
        nothing = Predictions(np.empty((0, schema.n_classes)), np.empty(0, np.int64))
        ids = pl.Series(id_column, [], pl.String) if id_column else None
        served = np.empty((0, schema.n_features)) if features else None
        return frame_of_answers(self.model.encoder_, ids, nothing, served)

    def answer(self, intake: Intake, cells: Cells, features: bool = False) -> pl.DataFrame:
        """`predict`, for one part of a table."""
        id_keys = intake.id_keys(cells)
        served, answers = self.state.answer(intake.questions(cells), id_keys)
        ids, encoder = intake.id_column(cells), self.model.encoder_
        return frame_of_answers(encoder, ids, answers, served if features else None)

    def measures(self) -> pl.DataFrame:
        """Over the latest labels and over all, each scored against the answer that its row got."""
        return self.state.monitor.measures()

    @property
    def alarms(self) -> list[int]:
        """How many labels had come when each of the latest drift alarms was raised."""
        return self.state.monitor.alarms.tolist()

    @property
    def totals(self) -> Counter[str]:
        """What `learn` and `predict` have counted so far."""
        return self._state.totals if self._state else Counter()

    @property
    def n_waiting(self) -> int:
        return len(self.state.timeline.ledger.places)

    @property
    def n_held(self) -> int:
        """How many labels are held back until a row arrives at or after their time."""
        return len(self.state.timeline.queue.held.y)

    @property
    def n_in_line(self) -> int:
        """How many labels the model is to learn once those of earlier rows come or are overdue."""
        return self.state.n_in_line

    @property
    def state(self) -> State:
        if self._state is None:
            raise InputError("the model has not learned any row yet")
        return self._state

    def open(self, source: Any, once: bool = False) -> Table:
        """The source as a table. A pipe that is read just `once` gives its rows as they come."""
        if self._state is None:
            self.options = with_options_of(source, self.options)
        options = replace(self.options, decimal=self._decimal_mark)
        return as_table(source, options, once and not options.sort)

    def intake(self, table: Table) -> Intake:
        table.mark_of_text = self._decimal_mark
        reader = ColumnReader(table, self.options, self.state.model.encoder_.marks)
        return Intake(reader, self.model, self.state.setup, self.options)

    @property
    def _decimal_mark(self) -> str | None:
        return self.options.decimal or (self.model.encoder_.marks.decimal if self._state else None)

    def _start_from(self, table: Table) -> tuple[str, ...]:
        """Returns the notes on how the table was read."""
        options = self.options
        if options.positive is None:
            options = replace(options, positive=named_positive(self.model))
        stream = TableStream(table, options)
        setup, history = Setup.of(stream, self.delay), stream.history
        encoder = stream.survey.model_encoder(history.widened if history else lambda own: own)
        self._take(State(self.model.start_with(encoder, self.seed), setup, self.max_waiting))
        settling_options = options.positive, options.negative, options.negative_after
        is_settled = any(option is not None for option in settling_options)
        self.state.positive_is_confirmed = is_settled or len(stream.schema.classes) < 2
        return stream.notes

    def _take(self, state: State) -> None:
        self._state, self.model, self.max_waiting = state, state.model, state.max_waiting

    def save(self, path: AnyPath) -> None:
        """Write the state to `path`, all or nothing. Where others write too, use `editing`."""
        self.state.save(path)

    @classmethod
    def load(cls, path: AnyPath, delay: AnyDuration | None = None, **options: Any) -> "LiveModel":
        """The state, or any of our models, in the file at `path`.

        `delay` and the fields of `ReadOptions` must agree with what the state has settled.
        """
        live, state = cls(), State.load(path)
        live.options = call_with(ReadOptions, options, "LiveModel")
        state.setup = state.setup.agreed_with(path, state.model.encoder_, live.options, delay)
        live._take(state)
        return live

    @classmethod
    @contextmanager
    def editing(cls, path: AnyPath, **options: Any) -> Iterator["LiveModel"]:
        """Load a state as `load` does, and save it if the block succeeds.

        Other writers wait their turn.
        """
        with lock_on(path):
            live = cls.load(path, **options)
            yield live
            live.save(path)


def lock_on(path: AnyPath) -> FileLock:
    """The system releases it if its holder dies."""
    target = Path(path).resolve()
    return FileLock(target.with_name(f".{target.name}.lock"))
