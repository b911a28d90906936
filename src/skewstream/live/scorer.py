"""`LiveModel`, through which Python programs, the commands and the service use a state."""

import os
import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl

from skewstream.adapters.any_model import as_learner
from skewstream.base.encoded import Predictions, named_positive
from skewstream.base.learner import Learner
from skewstream.calls import call_with
from skewstream.disk import AnyPath
from skewstream.durations import AnyDuration, format_duration
from skewstream.encoding.columns import ColumnReader
from skewstream.errors import InputError, InputWarning
from skewstream.formats.options import ReadOptions
from skewstream.formats.table import Table
from skewstream.live.agreement import require_agreement
from skewstream.live.answers import CHANGED_ROW, Answers, Extras
from skewstream.live.by_dicts import Learned, answer_dicts, learn_dicts
from skewstream.live.by_tables import answer_cells, in_turns, learn_table
from skewstream.live.holder import StateHolder
from skewstream.live.monitoring.status import status_of
from skewstream.live.reading.dicts import DictReader
from skewstream.live.reading.tables import TableReader, as_table, with_options_of
from skewstream.live.rehearsal import rehearse
from skewstream.live.setup import Setup
from skewstream.live.state import LIMIT_OF_WAITING_ROWS, State
from skewstream.live.store.replica import Replica
from skewstream.live.store.state_file import StateFile
from skewstream.locks import FairLock, Lock
from skewstream.parameters import Constraints, Count, OrNone, check_parameters
from skewstream.schema import POSITIVE
from skewstream.streams.table import TableStream

_NO_EXTRAS = Extras()


class LiveModel(StateHolder):
    """A model with the rows that await their labels, its running measures, and its alarms.

    The first `learn` settles the features and the classes. `auto` can take further classes later,
    if `learn` is told to.

    Parameters
    ----------
    model : str or estimator, default="auto"
        The model, by its name or as an object. A fresh copy of it is started by the first `learn`.
    max_waiting : int, default=None
        With an `id` column, a predicted row waits for its label until this many newer ones have
        been predicted, and a label can be corrected until as many newer ones have come. By default
        1,000,000, or fewer beyond 33 features.
    seed : int, default=1
        The seed of the model's random draws, if it has no `random_state`.
    delay : int, str or timedelta, default=0
        How late the labels of whole rows come: a number of rows, or a time such as "7d". As in a
        backtest, such a label is held back until a row arrives at or after its time.
    **options
        How rows are read: the fields of `ReadOptions`, such as `target`, `id` and `time`.

    Attributes
    ----------
    notes : tuple of str
        What the latest `learn` has to say about how it read its rows.
    Examples
    --------
    >>> live = LiveModel("vfdt", target="fraud", id="payment")
    >>> _ = live.learn([{"payment": i, "amount": i % 7, "fraud": i % 7 == 6} for i in range(70)])
    >>> live.predict({"payment": 70, "amount": 6})["prediction"].item()
    True
    >>> live.learn({"payment": 70, "fraud": True}), live.learn({"payment": 70, "fraud": True})
    (Counter({'learned': 1}), Counter({'repeated': 1}))
    >>> live.learn({"payment": 70, "fraud": False})
    Counter({'corrected': 1})
    """

    _constraints: ClassVar[Constraints] = {"max_waiting": OrNone(Count(1, LIMIT_OF_WAITING_ROWS))}

    def __init__(
        self,
        model: Any = "auto",
        *,
        max_waiting: int | None = None,
        seed: int = 1,
        delay: AnyDuration = 0,
        **options: Any,
    ) -> None:
        super().__init__()
        self._template, self.seed, self.max_waiting = as_learner(model), seed, max_waiting
        self.options = call_with(ReadOptions, options, "LiveModel")
        self.delay = format_duration(delay)
        self.notes: tuple[str, ...] = ()
        self._dict_reader: DictReader | None = None
        check_parameters(self)

    def learn(self, source: Any, overrule: bool = False, new_classes: bool = False) -> Counter[str]:
        """Learn labelled rows, or the labels of waiting ids. Nothing is learned if any row is bad.

        Another label for an id that has one is a correction. No label of an id is learned twice
        and, without ids, no file or start of a file.

        Parameters
        ----------
        source : path, data frame, stream, dict, or list of dicts
            Whole rows, or just ids and labels.
        overrule : bool, default=False
            Whether to go back to a label that has been corrected. Otherwise that is a conflict, as
            it is most likely an old label that is sent again.
        new_classes : bool, default=False
            Whether a label that is none of the model's classes becomes a further class, which only
            `auto` can take. Otherwise it is refused, as it is most likely mistyped.

        Returns
        -------
        Counter
            How many labels were `learned` or `corrected`; how many were skipped as `repeated`,
            `conflicting`, `too_late` or `unknown`; how many rows were `unlabelled`, `presumed`
            negative or have `expired`; and how many `alarms` were raised.
        """
        is_one_dict = isinstance(source, Mapping)
        is_empty_list = isinstance(source, list) and not source
        if self.is_started and (is_one_dict or is_empty_list):
            rows = [source] if is_one_dict else []
            counts, fates, added = self.learn_each(rows, overrule, new_classes)
            if fates and isinstance(fates[0], InputError):
                raise fates[0]
            self.notes = ()
        else:
            counts, added = self._learn_table(source, overrule, new_classes)
        self.notes += tuple(f"{label!r} is a new class." for label in added)
        if self.options.time and not self.state.setup.time:
            self.notes += ("The state was started without --time, so times play no part in it.",)
        return counts

    def _learn_table(
        self, source: Any, overrule: bool, new_classes: bool
    ) -> tuple[Counter[str], list[Any]]:
        table, is_first = self.table_of(source), not self.is_started
        notes = self._start_from(table) if is_first else ()
        target = self.options.target or self.model.schema_.target
        is_file = isinstance(source, str | os.PathLike | Table)
        is_known_by_content = is_file and not self.state.setup.id
        with ExitStack() as stack:
            if is_known_by_content and self._file:
                # Without this lock, two processes might both find the same file new.
                stack.enter_context(Lock(self._file.path, "learn"))
            if is_first:
                stack.enter_context(self.state.monitor.taking_first_rows())
            self.catch_up()
            table_reader = replace(
                self.table_reader(table), allows_new_classes=new_classes or is_first
            )
            learned = learn_table(self, table_reader, target, is_known_by_content, overrule)
        self.notes = notes or tuple(table.notes)
        return learned

    def predict(self, source: Any, features: bool = False, explain: bool = False) -> pl.DataFrame:
        """Answer rows, which then wait for their labels if they have ids.

        A row whose id waits already gets the answer that it got, and counts once.

        Parameters
        ----------
        source : path, data frame, stream, dict, or list of dicts
            The rows. With an `id` column they wait for their labels.
        features : bool, default=False
            Whether to add the history features that each row was served.
        explain : bool, default=False
            Whether to add a list of up to three `reasons`. Each has a `feature`, its `value`, its
            `effect` on the log odds, and all that as a `text`.

        Returns
        -------
        polars.DataFrame
            Each row's id, its `prediction`, and the `probability` of the positive class. With more
            than two classes, each class has a column of probabilities too.
        """
        extras = Extras(features, explain)
        if isinstance(source, (dict, Mapping)):  # A dict is far quicker to test for.
            with self.turn(only_answers=True):
                answers, errors, changed = answer_dicts(
                    self.dict_reader([source]), [source], extras
                )
            if answers is None:
                raise errors[0]
            frame, n_changed = answers.frame(), len(changed)
        else:
            frame, n_changed = self._predict_table(self.table_of(source, once=True), extras)
        if n_changed:
            warnings.warn(
                InputWarning(f"For {n_changed:,} of the rows, {CHANGED_ROW}"), stacklevel=2
            )
        return frame

    def _predict_table(self, table: Table, extras: Extras) -> tuple[pl.DataFrame, int]:
        table_reader, frames, n_changed = self.table_reader(table), [], 0
        for part in table_reader.parts():
            table_reader.require_columns()
            table_reader.require_rough_order(part)
            for cells in in_turns(part, lambda: extras.rows_per_turn(self.rows_per_turn())):
                answers, n_more = answer_cells(self, table_reader, cells, extras)
                frames.append(answers.frame())
                n_changed += n_more
        return pl.concat(frames or [self.no_answers(extras)], how="vertical_relaxed"), n_changed

    def answer_each(self, rows: Sequence[Any], extras: Extras = _NO_EXTRAS) -> list[dict[str, Any]]:
        """Answer dicts as `predict` does, but let no bad row keep the others back.

        Parameters
        ----------
        rows : sequence of dict
            The rows.
        extras : Extras, default=Extras()
            Whether the answers are to have the history `features`, and their `reasons`.

        Returns
        -------
        list of dict
            An answer for each row. That of a bad row has just its id and an `error`.
        """
        with self.turn(only_answers=True):
            reader = self.dict_reader(rows)
            return answer_dicts(reader, rows, extras).dicts(reader, rows)

    def learn_each(
        self, rows: Sequence[Any], overrule: bool = False, new_classes: bool = False
    ) -> Learned:
        """Learn dicts as `learn` does, but leave out only the bad ones.

        Parameters
        ----------
        rows : sequence of dict
            Whole rows, or just ids and labels.
        overrule : bool, default=False
            Whether to go back to a label that has been corrected.
        new_classes : bool, default=False
            Whether an unknown label becomes a further class of `auto`.

        Returns
        -------
        counts : Counter
            As `learn` returns them.
        fates : list
            For each row, a word such as "learned" or "repeated", or its `InputError`.
        new_classes : list
            The labels that have become classes.
        """
        with self.turn():
            is_named = self.options.positive is not None
            return learn_dicts(self.dict_reader(rows), rows, overrule, new_classes, is_named)

    def measures(self) -> pl.DataFrame:
        """Score the labels against the answers that their rows got.

        Returns
        -------
        polars.DataFrame
            One row for the latest labels, and one for all. A measure that the labels cannot support
            is NaN, and `labelled_share` is the share of the rows that the measures rest on.
        """
        rows = pl.DataFrame(self.status(n_days=1)["measures"]).drop("withheld_because")
        numbers = pl.exclude("span", "labels", "positives").cast(pl.Float64).fill_null(np.nan)
        return rows.with_columns(numbers).select(pl.exclude("labelled_share"), "labelled_share")

    def status(self, n_days: int | None = None) -> dict[str, Any]:
        """Report the counts, measures, alarms, features' drift and figures of each day.

        Parameters
        ----------
        n_days : int, default=None
            How many of the latest days to list. By default, all that are kept.

        Returns
        -------
        dict
            What `skewstream status --json` prints.
        """
        with self.reading() as state:
            return status_of(state, n_days)

    @property
    def model(self) -> Learner:
        """The model itself, which has not been started before the first `learn`."""
        return self.state.model if self.is_started else self._template

    @property
    def alarms(self) -> list[int]:
        """How many labels had come when each of the latest drift alarms was raised."""
        return self.state.monitor.alarms.tolist()

    @property
    def totals(self) -> Counter[str]:
        """What `learn` and `predict` have counted so far."""
        return self.state.totals if self.is_started else Counter()

    @property
    def n_waiting(self) -> int:
        """How many predicted rows wait for their labels."""
        return self.state.timeline.ledger.n_waiting

    @property
    def n_held(self) -> int:
        """How many labels are held back until a row arrives at or after their time."""
        return len(self.state.timeline.queue.held.y)

    @property
    def n_in_line(self) -> int:
        """How many labels the model is to learn once those of earlier rows come or are overdue."""
        return self.state.n_in_line

    @classmethod
    def load(cls, path: AnyPath, delay: AnyDuration | None = None, **options: Any) -> Self:
        """Read a state into memory. The file stays as it is until `save` is called.

        Parameters
        ----------
        path : str or path
            A state file, or the file of any of our models.
        delay : int, str or timedelta, default=None
            If given, it must be the delay that the state was started with.
        **options
            The fields of `ReadOptions`. They must agree with what the state has settled.

        Returns
        -------
        LiveModel
            A copy that no other process sees.
        """
        live, replica = cls(**options), Replica(path)
        replica.close()
        live._state = replica.state
        return live._reconcile(path, delay)

    @classmethod
    def open(
        cls,
        path: AnyPath,
        delay: AnyDuration | None = None,
        on_long_wait: Callable[[], None] | None = None,
        **options: Any,
    ) -> Self:
        """Use a state file in place, together with any other processes and threads.

        Each call sees what others have done, and is on the disk when it returns. Calls on `model`
        itself are not recorded.

        Parameters
        ----------
        path : str or path
            A state file, or the file of any of our models.
        delay : int, str or timedelta, default=None
            If given, it must be the delay that the state was started with.
        on_long_wait : callable, default=None
            It is called, without arguments, if another process keeps the file for seconds.
        **options
            The fields of `ReadOptions`. They must agree with what the state has settled.

        Returns
        -------
        LiveModel
            Use it in a `with` block, or `close` it.
        """
        live = cls(**options)
        live._file = StateFile(path, on_long_wait)
        try:
            live._reconcile(path, delay).catch_up()
        except BaseException:
            live.close()
            raise
        if live._file.is_shared:
            rehearse(live.state)
        return live

    @classmethod
    @contextmanager
    def editing(cls, path: AnyPath, **options: Any) -> Iterator[Self]:
        """Load a state for a `with` block, and save it only if the whole block succeeds.

        Other writers wait until the block ends.

        Parameters
        ----------
        path : str or path
            A state file, or the file of any of our models.
        **options
            As for `load`.
        """
        with FairLock(path):
            live = cls.load(path, **options)
            yield live
            live.save(path)

    def _reconcile(self, path: AnyPath, delay: AnyDuration | None) -> Self:
        """Check the options against the state, and let it take up those that it still lacks.

        Those are an id column and the name of a positive class that has not come yet.
        """
        options, setup, classes = self.options, self.state.setup, self.model.encoder_.classes
        require_agreement(path, setup, self.model.encoder_, options, delay)
        self.max_waiting = self.state.max_waiting
        if options.id and not setup.id:
            with self.turn() as state:
                state.apply({"id": options.id})
        if options.positive not in (None, classes.positive) and classes.labels[POSITIVE] is None:
            with self.turn() as state:
                state.model.encoder_.classes.positive = options.positive
        return self

    # The methods from here on are for the commands and the service.

    def no_answers(self, extras: Extras = _NO_EXTRAS) -> pl.DataFrame:
        """An empty frame with the columns that `predict` would give."""
        schema, ids = self.model.schema_, pl.Series([], dtype=pl.String)
        nothing = Predictions(np.empty((0, schema.n_classes)), np.empty(0, np.int64))
        served = np.empty((0, schema.n_features)) if extras.features else None
        encoder, id_name = self.model.encoder_, self.state.setup.id
        return Answers(
            encoder, id_name, ids, nothing, served, [] if extras.reasons else None
        ).frame()

    def table_of(self, source: Any, once: bool = False) -> Table:
        """Open the source as a table.

        A pipe that is read just `once` gives its rows as they come.
        """
        if not self.is_started:
            self.options = with_options_of(source, self.options)
        options = replace(self.options, decimal=self._decimal_mark)
        return as_table(source, options, once and not options.sort)

    def table_reader(self, table: Table) -> TableReader:
        """A reader that encodes this table by the state's columns and classes."""
        table.decimal_of_text = self._decimal_mark
        reader = ColumnReader(table, self.options, self.model.encoder_.marks)
        return TableReader(reader, self.state, self.options)

    def dict_reader(self, rows: Sequence[Any] = ()) -> DictReader:
        """A reader of dicts, after the state has taken up any blank features that `rows` fill."""
        state, reader = self.state, self._dict_reader
        if not (reader and reader.fits(state)):
            reader = DictReader(state, self.options)
        if state.model.encoder_.blank and reader.take_up_blank_features(rows):
            reader = DictReader(state, self.options)
        self._dict_reader = reader
        return reader

    @property
    def _decimal_mark(self) -> str | None:
        usual = self.model.encoder_.marks.decimal if self.is_started else None
        return self.options.decimal or usual

    def _start_from(self, table: Table) -> tuple[str, ...]:
        """Start the state from a survey of its first table.

        Returns the notes on how it was read.
        """
        options = self.options
        if options.positive is None:
            options = replace(options, positive=named_positive(self.model))
        stream = TableStream(table, options)
        setup, history = Setup.of(stream, self.delay), stream.history
        encoder = stream.survey.model_encoder(history.widened if history else lambda schema: schema)
        self._state = State(self.model.start_with(encoder, self.seed), setup, self.max_waiting)
        self.max_waiting = self._state.max_waiting
        settling_options = options.positive, options.negative, options.negative_after
        is_settled = any(option is not None for option in settling_options)
        self._state.positive_is_confirmed = is_settled or len(stream.schema.classes) < 2
        return stream.notes
