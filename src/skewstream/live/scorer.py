"""The live model."""

import hashlib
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
from skewstream.arrays import Floats, Ints
from skewstream.base.encoded import Predictions, named_positive
from skewstream.calls import call_with
from skewstream.detectors.class_adwin import ClassADWIN
from skewstream.disk import AnyPath
from skewstream.durations import AnyDuration, format_duration
from skewstream.encoding.classes import is_clearly_fewer
from skewstream.encoding.columns import ColumnReader
from skewstream.encoding.entities import hashed
from skewstream.encoding.times import GOES_BACK
from skewstream.errors import InputError, InvalidStateError
from skewstream.evaluation.measures import ACTUAL
from skewstream.formats.options import ReadOptions
from skewstream.formats.table import Cells, Table
from skewstream.live.intake import Intake, as_table, keys_of_rows, read_row
from skewstream.live.monitor import Monitor
from skewstream.live.setup import Setup
from skewstream.live.timeline import Timeline
from skewstream.parameters import require_count
from skewstream.pipeline.events import Events
from skewstream.pipeline.history.stage import History
from skewstream.pipeline.pipeline import Member, Outcome, Pipeline
from skewstream.schema import POSITIVE, UNLABELLED
from skewstream.storage import models
from skewstream.storage.archive import read_archive, write_archive
from skewstream.storage.states import Stored, arrays_of
from skewstream.streams.base import Block
from skewstream.streams.table import TableStream

_MOST_WAITING_ROWS, _MOST_WAITING_VALUES = 1_000_000, 2**25
_LIMIT_OF_WAITING_ROWS = 10**8
_DETECTOR = "adwin"


class LiveModel:
    """A model with the rows that await their labels, its running measures, and its drift alarms.

    The first `learn` settles the features and the classes.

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
        self.setup = Setup(self.options.id, delay=format_duration(delay))
        self.notes: tuple[str, ...] = ()  # how the latest `learn` read its rows
        self.totals: Counter[str] = Counter()  # what `learn` and `predict` have counted so far
        # False while too few labels have come to be sure that the positive class is the rarest.
        self._positive_is_confirmed = True
        if max_waiting is not None:
            require_count(self, max_waiting=(1, _LIMIT_OF_WAITING_ROWS))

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
        is_first = not self.model.__sklearn_is_fitted__()
        table = self.open(source)
        notes = self._start_from(table) if is_first else ()
        intake, target = self.intake(table), self.options.target or self.model.schema_.target
        has_rows = intake.has_rows()
        n_rows, content = self._check(intake, target, has_rows)
        is_file = isinstance(source, str | os.PathLike | Table)
        file_key = int(hashed([content])[0]) if is_file and not self.setup.id else None

        counts: Counter[str] = Counter()
        if file_key in self.timeline.ledger.learned:
            counts["repeated"] = n_rows
        else:
            for cells, y in intake.labelled_parts(target):
                self._learn_part(intake, cells, y, has_rows, counts)
            if file_key is not None:
                self.timeline.ledger.mark_learned(file_key)
        self.notes = notes or tuple(table.notes)
        if self.options.time and not self.setup.time:
            self.notes += ("The state was started without --time, so times play no part in it.",)
        self.totals += counts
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
        encoder = self._require_started().encoder_
        is_plain = not (encoder.blank or self.setup.history or self.setup.needs_times)
        if isinstance(source, Mapping) and is_plain:
            return self._answer_row(source)
        intake = self.intake(self.open(source, once=True))
        answers = [self.answer(intake, cells, features) for cells in intake.table.parts()]
        return pl.concat(answers, how="vertical_relaxed") if answers else pl.DataFrame()

    def measures(self) -> pl.DataFrame:
        """Over the latest labels and over all, each scored against the answer that its row got."""
        return self.monitor.measures()

    @property
    def alarms(self) -> list[int]:
        """How many labels had come when each of the latest drift alarms was raised."""
        return self.monitor.alarms.tolist()

    @property
    def n_waiting(self) -> int:
        return len(self.timeline.ledger.places)

    @property
    def n_held(self) -> int:
        """How many labels are held back until a row arrives at or after their time."""
        return len(self.timeline.queue.held.y)

    # Reading.

    def open(self, source: Any, once: bool = False) -> Table:
        """The source as a table. A pipe that is read just `once` gives its rows as they come."""
        options = self.options
        if self.model.__sklearn_is_fitted__():
            options = replace(options, decimal=options.decimal or self.model.encoder_.marks.decimal)
        return as_table(source, options, once)

    def intake(self, table: Table) -> Intake:
        model = self._require_started()
        table.mark_of_text = self.options.decimal or model.encoder_.marks.decimal
        reader = ColumnReader(table, self.options, model.encoder_.marks)
        return Intake(reader, model, self.setup, self.options)

    def _require_started(self) -> Any:
        if not self.model.__sklearn_is_fitted__():
            raise InputError("the model has not learned any row yet")
        return self.model

    def _start_from(self, table: Table) -> tuple[str, ...]:
        options = self.options
        if options.positive is None:
            options = replace(options, positive=named_positive(self.model))
        stream = TableStream(table, options)
        setup, history = Setup.of(stream, self.setup.delay), stream.history
        encoder = stream.survey.model_encoder(history.widened if history else lambda own: own)
        self.model.start_with(encoder, self.seed)
        self.setup = setup
        is_named = options.positive is not None or options.negative is not None
        is_settled = len(stream.schema.classes) < 2 or options.negative_after is not None
        self._positive_is_confirmed = is_named or is_settled
        self._start_books()
        return stream.notes

    def _start_books(self) -> None:
        schema = self.model.schema_
        self.max_waiting = self.max_waiting or min(
            _MOST_WAITING_ROWS, _MOST_WAITING_VALUES // schema.n_features
        )
        self._detector = ClassADWIN().start(schema, 0)
        history, members = self.setup.history, [Member(self.model, {_DETECTOR: self._detector})]
        self._stages = [History(history, schema)] if history else []
        self.pipeline = Pipeline(schema.n_features, members, self._stages, len(self.setup.entities))
        self.timeline = Timeline(self.pipeline.waiting, self.setup.schedule, self.max_waiting)
        self.monitor = Monitor(schema.n_classes)

    def _keys(self, id_keys: list[int] | None, rows: Block) -> list[int] | None:
        return keys_of_rows(rows) if id_keys is None and self.setup.keeps_rows else id_keys

    def _advance(self, events: Events, counts: Counter[str]) -> tuple[Floats, Outcome]:
        rows, (outcome,) = self.pipeline.advance(events)
        if n_learned := int(np.count_nonzero(events.y != UNLABELLED)):
            self.monitor.add(events.y, outcome.chosen, outcome.scores, outcome.alarms[_DETECTOR])
            counts.update(learned=n_learned, alarms=len(outcome.alarms[_DETECTOR]))
        counts["expired"] += self.timeline.ledger.expire()
        return rows, outcome

    # Predicting.

    def answer(self, intake: Intake, cells: Cells, features: bool = False) -> pl.DataFrame:
        """`predict`, for one part of a table."""
        intake.require_columns()
        intake.take_up_blank_features(cells, is_learning=False)
        id_keys = intake.id_keys(cells)
        rows = intake.rows(cells, np.full(len(cells), UNLABELLED), self.setup.keeps_rows)
        served, answers = self._serve(rows, id_keys)
        frame = self._frame_of(intake.id_column(cells), answers)
        if not (features and self.setup.history):
            return frame
        n_made = len(self.setup.history.names)
        made = zip(self.model.schema_.names[-n_made:], served.T[-n_made:], strict=True)
        return frame.hstack([pl.Series(name, own, nan_to_null=True) for name, own in made])

    def _answer_row(self, row: Mapping[str, Any]) -> pl.DataFrame:
        encoder = self.model.encoder_
        features, ids, id_text = read_row(row, encoder, self.setup.id, self.options)
        rows = Block(
            encoder.encode_row(features, self.setup.keeps_rows)[None], np.array([UNLABELLED])
        )
        return self._frame_of(ids, self._serve(rows, hashed(id_text).tolist() or None)[1])

    def _serve(self, rows: Block, id_keys: list[int] | None) -> tuple[Floats, Predictions]:
        counts = Counter(predicted=len(rows.y))
        events = self.timeline.of_questions(rows, self._keys(id_keys, rows))
        served, outcome = self._advance(events, counts)
        self.totals += counts
        return served, Predictions(
            outcome.proba[events.is_arrival], outcome.chosen[events.is_arrival]
        )

    def _frame_of(self, ids: pl.Series | None, answers: Predictions) -> pl.DataFrame:
        labels = self.model.encoder_.classes.labels
        known = self.model.encoder_.classes.sorted_labels
        shown = pl.Series(
            "prediction", [known[0] if c is None else c for c in labels], strict=False
        )
        columns = [
            shown.gather(answers.labels),
            pl.Series("probability", answers.proba[:, POSITIVE]),
        ]
        if len(labels) > 2:
            columns += [
                pl.Series(f"probability_{label}", answers.proba[:, code])
                for code, label in enumerate(labels)
            ]
        if ids is not None and ids.name in [column.name for column in columns]:
            ids = ids.alias(f"{ids.name}_id")
        return pl.DataFrame(columns if ids is None else [ids, *columns])

    # Learning.

    def _check(self, intake: Intake, target: str, has_rows: bool) -> tuple[int, str]:
        """Find any bad cell before anything is learned. Returns the rows' number and their hash."""
        digests, n_rows = (hashlib.sha256(), hashlib.sha256()), 0
        class_counts, latest = self.monitor.overall.counts[ACTUAL].copy(), -np.inf
        for cells, y in intake.labelled_parts(target):
            digests[0].update(y.tobytes())
            id_keys = intake.id_keys(cells)
            if has_rows:
                latest = self._require_time_order(intake, cells, y, id_keys, latest)
                intake.take_up_blank_features(cells, is_learning=True)
                digests[1].update(intake.checked_text(cells, is_wanted=not self.setup.id))
            class_counts += np.bincount(y[y != UNLABELLED], minlength=len(class_counts))
            n_rows += len(cells)
        self._confirm_positive(class_counts)
        return n_rows, "".join(digest.hexdigest() for digest in digests)

    def _require_time_order(
        self, intake: Intake, cells: Cells, y: Ints, id_keys: list[int] | None, latest: float
    ) -> float:
        """Of the rows that are new. Returns the latest time so far."""
        times, ledger = intake.timing(cells, y)[0], self.timeline.ledger
        if times is None:
            return latest
        if id_keys is None and ledger.places:
            return latest  # Any of these may be waiting, and their labels can come in any order.
        is_known = [key in ledger.places or key in ledger.learned for key in id_keys or ()]
        times = np.where(is_known or False, np.nan, times)
        so_far = np.fmax.accumulate(np.r_[latest, times])
        cells.reject(
            intake.table.require(str(self.setup.time)), pl.Series(times < so_far[:-1]), GOES_BACK
        )
        return so_far[-1]

    def _confirm_positive(self, class_counts: Ints) -> None:
        """A few first rows can make the usual class look like the rarest."""
        if self._positive_is_confirmed or self.options.positive is not None:
            self._positive_is_confirmed = True
            return
        n_usual, n_positives = class_counts[:2].tolist()
        if is_clearly_fewer(n_usual, n_positives):
            usual, positive = self.model.encoder_.classes.labels[:2]
            raise InputError(
                f"the first rows made {positive!r} the positive class, as their rarest, but "
                f"{usual!r} now proves rarer. Start a new state with --positive {usual}, or pass "
                f"--positive {positive} to go on"
            )
        self._positive_is_confirmed = is_clearly_fewer(n_positives, n_usual)

    def _learn_part(
        self, intake: Intake, cells: Cells, y: Ints, has_rows: bool, counts: Counter[str]
    ) -> None:
        counts["unlabelled"] += int(np.count_nonzero(y == UNLABELLED))
        no_rows = Block(np.empty((len(y), 0)), y)
        rows = intake.rows(cells, y, arriving=True) if has_rows else no_rows
        keys = self._keys(intake.id_keys(cells), rows)
        events = self.timeline.of_lessons(rows, keys, has_rows, bool(self.setup.id), counts)
        self._advance(events, counts)

    # Saving and loading.

    def save(self, path: AnyPath) -> None:
        """Write the state to `path`, all or nothing. Where others write too, use `editing`."""
        manifest, arrays = models.pack(self.model)
        manifest["live"] = {
            "setup": self.setup.described(),
            "max_waiting": self.max_waiting,
            "totals": self.totals,
            "positive_is_confirmed": self._positive_is_confirmed,
        }
        for name, part in self._stored_parts().items():
            arrays.update(arrays_of(part, name))
        write_archive(path, manifest, arrays)

    def _stored_parts(self) -> dict[str, Any]:
        return {
            "timeline": self.timeline,
            "stages": self._stages,
            "monitor": self.monitor,
            "detector": self._detector,
        }

    @classmethod
    def load(cls, path: AnyPath, delay: AnyDuration | None = None, **options: Any) -> "LiveModel":
        """The state, or any of our models, in the file at `path`.

        `delay` and the fields of `ReadOptions` must agree with what the state has settled.
        """
        live = cls()
        live.options = call_with(ReadOptions, options, "LiveModel")
        with read_archive(path) as (manifest, stored):
            live.model = models.unpack(manifest, stored)
            live._restore(manifest.get("live"), replace(stored, schema=live.model.schema_))
        live.setup = live.setup.agreed_with(path, live.model.encoder_, live.options, delay)
        return live

    def _restore(self, facts: Any, stored: Stored) -> None:
        encoder = self.model.encoder_
        match facts:
            case None:  # a model that has not been live. From now on, its classes keep their codes.
                self._positive_is_confirmed = encoder.schema.positive_is_known
                encoder.schema = replace(encoder.schema, positive_is_known=True)
                self._start_books()
            case {
                "setup": setup,
                "max_waiting": int(max_waiting),
                "totals": dict(totals),
                "positive_is_confirmed": bool(is_confirmed),
            } if 1 <= max_waiting <= _LIMIT_OF_WAITING_ROWS:
                self.setup, self.max_waiting = Setup.from_description(setup, encoder), max_waiting
                self.totals = Counter({name: n for name, n in totals.items() if isinstance(n, int)})
                self._positive_is_confirmed = is_confirmed
                self._start_books()
                stored.fill_each(self._stored_parts())
            case _:
                raise InvalidStateError("its live part is incomplete")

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
